"""Writing bags as CSV, TSV, Parquet or ARFF, in a form that reads back with no options."""

import bz2
import gzip
import logging
import lzma
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.formats.arff_writing import arff_lines
from g3p.data.numerals import is_number
from g3p.data.options import BAG_NAMES, LABEL_NAMES, WEIGHT_NAME
from g3p.data.table import are_unnamed, listing
from g3p.errors import DataError
from g3p.files import replacing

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
    format = format_of(target, format)
    # Columns that the user ignored would come back as attributes; the others are set aside again.
    aside = bags.aside.drop(columns=bags.reading.get("ignore", []), errors="ignore")
    others = {name.casefold() for name in [*(column.name for column in bags.columns), *aside]}
    label = _label_name(bags.reading.get("label"), others)
    if format == "arff":
        if len(aside.columns):
            log.info("Left out %s, which Weka would learn from.", listing(aside))
        bag = _free_name([bags.reading.get("bag"), "bag_id"], others | {label.casefold(), "bag"})
        with _text_output(target) as file:
            lines = arff_lines(bags, y, relation=Path(target).name.partition(".")[0], bag=bag, label=label)
            file.writelines(line + "\n" for line in lines)
        return
    frame = _flat(bags, y, aside, _bag_name(bags, others | {label.casefold()}), label)
    if format == "parquet":
        with replacing(target) as scratch:
            frame.to_parquet(scratch, index=False)
    else:
        _write_delimited(frame, bags, target, "\t" if format == "tsv" else ",")


def _flat(
    bags: Bags, y: NDArray[Any] | None, aside: pd.DataFrame, bag: str | None, label: str
) -> pd.DataFrame:
    def per_row(name: str | None, per_bag: NDArray[Any] | None) -> pd.DataFrame:
        absent = name is None or per_bag is None
        return pd.DataFrame({} if absent else {name: pd.Series(per_bag).repeat(bags.sizes).array})

    parts = [
        per_row(bag, bags.ids),
        aside,
        bags.to_frame(),
        per_row(WEIGHT_NAME, bags.weights),
        per_row(label, y),
    ]
    return pd.concat([part for part in parts if len(part.columns)], axis=1)


def _write_delimited(frame: pd.DataFrame, bags: Bags, target: str, delimiter: str) -> None:
    if numerals := [column.name for column in bags.columns if any(map(is_number, column.levels or ()))]:
        log.info("Text files keep no types: name %s with --nominal when reading this one.", listing(numerals))
    whole = [
        name for name, cells in frame.items() if cells.dtype.kind == "f" and _are_integers(cells.dropna())
    ]
    with _text_output(target) as file:
        frame.astype(dict.fromkeys(whole, "Int64")).to_csv(
            file, sep=delimiter, index=False, lineterminator="\n"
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
