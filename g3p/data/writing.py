"""Writing bags as CSV, TSV, Parquet or ARFF, in a form that reads back as it was."""

import bz2
import gzip
import logging
import lzma
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.formats.arff_writing import arff_lines
from g3p.data.labels import is_numeric
from g3p.data.numerals import is_number
from g3p.data.options import BAG_NAMES, LABEL_NAMES, WEIGHT_NAME
from g3p.data.table import are_unnamed, counted, listing
from g3p.errors import DataError, G3PWarning
from g3p.files import replacing
from g3p.records import replace

log = logging.getLogger(__name__)

FORMATS = ("csv", "tsv", "parquet", "arff")
_PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_of(target: str, given: str | None = None) -> str:
    """The format to write: the one given, or the one that the suffix names. "-" is standard output."""
    path = Path(target)
    packed = path.suffix.lower() in _PACKERS
    chosen = given or ("csv" if target == "-" else Path(path.stem if packed else path).suffix[1:].lower())
    if chosen not in FORMATS:
        raise DataError(f"The name {target} does not tell a format. End it in one of {listing(FORMATS)}.")
    if chosen == "parquet" and (packed or target == "-"):
        raise DataError("Parquet is written to a plain file, and is compressed within.")
    if target != "-" and not path.parent.is_dir():
        raise DataError(f"There is no folder {path.parent} to write {path.name} in.")
    return chosen


def write(bags: Bags, y: NDArray[Any] | None, target: str, format: str | None = None) -> None:
    """One table holds all: a case's own columns and its as-of are repeated on each of its rows."""
    format = format_of(target, format)
    bags, y = _with_rows(bags.unshared(), y)
    aside = pd.concat(
        [bags.excluded_features.iloc[bags.owners].reset_index(drop=True), bags.excluded], axis=1
    )
    cells = {column: bags.values(column.name) for column in bags.columns}
    # Columns that the user ignored would come back as attributes; the others are set aside again.
    unwanted = {*bags.reading.get("ignore", []), *(column.name for column in cells)}
    aside = aside.loc[:, ~(aside.columns.isin(unwanted) | aside.columns.duplicated())]
    others = {name.casefold() for name in [*(column.name for column in cells), *aside]}
    label, as_of = _label_name(bags.reading.get("label"), others), None
    if bags.time and bags.as_of is not None:
        as_of = _free_name([bags.reading.get("as_of"), "as_of"], others | {label.casefold()})
        cells[replace(bags.time, name=as_of)] = bags.as_of[bags.owners]
    _tell_options(bags, as_of, label if y is not None and is_numeric(y) else None)
    if format == "arff":
        if len(aside.columns):
            log.info("Left out %s, which Weka would learn from.", listing(aside))
        bag = _free_name([bags.reading.get("bag"), "bag_id"], others | {label.casefold(), "bag"})
        names = {"relation": Path(target).name.partition(".")[0], "bag": bag, "label": label}
        with _text_output(target) as file:
            file.writelines(line + "\n" for line in arff_lines(bags, cells, _ids(bags), y, **names))
        return
    first = _per_row(bags, {_bag_name(bags, others | {label.casefold()}): _ids(bags)})
    decoded = {column.name: column.decoded(each) for column, each in cells.items()}
    frame = pd.DataFrame(
        first | dict(aside) | decoded | _per_row(bags, {WEIGHT_NAME: bags.weights, label: y})
    )
    numerals = [column.name for column in bags.of_kind("level") if any(map(is_number, column.codes))]
    if numerals and format != "parquet":
        log.info("Text files keep no types: name %s with --nominal when reading this one.", listing(numerals))
    write_frame(frame, target, format)


def _with_rows(bags: Bags, y: NDArray[Any] | None) -> tuple[Bags, NDArray[Any] | None]:
    if (filled := bags.sizes > 0).all():
        return bags, y
    problem = f"A table of rows cannot hold a case that has none: {listing(bags.ids[~filled].tolist(), 3)}."
    cure = "To keep every case, convert the rows and the bag table one at a time."
    if not filled.any():
        raise DataError(f"{problem} {cure}")
    warnings.warn(f"{problem} Left out {counted(int((~filled).sum()), 'case')}. {cure}", G3PWarning, 2)
    return bags[filled], None if y is None else y[filled]


def _ids(bags: Bags) -> Any:
    """The cases of one id need ids of their own, or they would be read back as one bag."""
    ids = pd.Series(bags.ids)
    if ids.is_unique:
        return bags.ids
    numbered = ids.astype(str) + "#" + (ids.groupby(ids).cumcount() + 1).astype(str)
    warnings.warn(
        f"Some ids are several cases, so each case is numbered, as in {numbered.iloc[-1]!r}. Folds made from "
        "this file will not keep the cases of one id together.",
        G3PWarning,
        stacklevel=2,
    )
    return numbered.to_numpy()


def _per_row(bags: Bags, per_bag: dict[Any, Any]) -> dict[str, Any]:
    return {name: cells[bags.owners] for name, cells in per_bag.items() if name and cells is not None}


def _tell_options(bags: Bags, as_of: str | None, numeric_label: str | None) -> None:
    options = [("--time", bags.time and bags.time.name), ("--as-of", as_of), ("--numeric", numeric_label)]
    options += [("--time-unit", bags.time and bags.time.clock.unit)]
    options += [("--text", column.name) for column in bags.of_kind("text")]
    if words := [word for option in options if option[1] for word in option]:
        log.info("To read this file in the same way, give %s.", shlex.join(map(str, words)))


def write_frame(frame: pd.DataFrame, target: str, format: str) -> None:
    """Write a table as Parquet, CSV or TSV."""
    if format == "parquet":
        with replacing(target) as scratch:
            frame.to_parquet(scratch, index=False)
        return
    whole = [
        name for name, cells in frame.items() if cells.dtype.kind == "f" and _are_integers(cells.dropna())
    ]
    with _text_output(target) as file:
        frame.astype(dict.fromkeys(whole, "Int64")).to_csv(
            file, sep="\t" if format == "tsv" else ",", index=False, lineterminator="\n"
        )


def _are_integers(numbers: pd.Series) -> bool:
    return bool(((numbers == np.round(numbers)) & (numbers.abs() < 2**53)).all())


def _bag_name(bags: Bags, taken: set[str]) -> str | None:
    if bags.tabular:
        return None
    name = _free_name([*BAG_NAMES, bags.reading.get("bag")], taken)
    if name != BAG_NAMES[0]:
        log.info("The bag column is %r: name it with --bag when reading this file.", name)
    return name


def _label_name(before: str | None, taken: set[str]) -> str:
    """Its own name, unless it had none or another column would be taken for the label."""
    keeps = before is not None and not are_unnamed([before]) and taken.isdisjoint(LABEL_NAMES)
    name = _free_name([before if keeps else None, LABEL_NAMES[0], before], taken)
    if LABEL_NAMES[0] in taken:
        log.info("The label column is %r: name it with --label when reading this file.", name)
    return name


def _free_name(candidates: list[str | None], taken: set[str]) -> str:
    names = [name for name in candidates if name]
    while not (free := [name for name in names if name.casefold() not in taken]):
        names = [name + "_" for name in names]
    return free[0]


@contextmanager
def _text_output(target: str) -> Iterator[IO[str]]:
    if target == "-":
        yield sys.stdout
        return
    opener = _PACKERS.get(Path(target).suffix.lower(), open)
    with replacing(target) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as file:
        yield file
