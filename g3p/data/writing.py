"""Writing data: as CSV, TSV, Parquet or ARFF that reads back as it was, or as typed tables."""

import bz2
import gzip
import logging
import lzma
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, assert_never

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.attributes import Attributes, follow_types, infer_types
from g3p.data.bags import Bags
from g3p.data.cases import group_rows
from g3p.data.class_names import class_counts, is_numeric
from g3p.data.clock import MICROSECONDS, NO_TIME
from g3p.data.columns import Column
from g3p.data.formats.declared import quote
from g3p.data.ids import CASE_MARK, keys_of
from g3p.data.numerals import is_number
from g3p.data.options import BAG_NAMES, LABEL_NAMES, WEIGHT_NAME, Options
from g3p.data.reading import open_tables, settle_roles
from g3p.data.roles import Roles
from g3p.data.stored import spell
from g3p.data.table import are_unnamed, counted, listing, warn
from g3p.data.times import Calendar, read_times
from g3p.data.training import Training, as_remembered
from g3p.errors import DataError
from g3p.files import replacing
from g3p.records import replace

log = logging.getLogger(__name__)

FORMATS = ("csv", "tsv", "parquet", "arff")
_PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BLOCK_VALUES = 1_000_000
PerRow = Mapping[Column, NDArray[Any]]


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
    """One table holds all: a case's features and its as-of are repeated on each of its rows."""
    format = format_of(target, format)
    bags, y = _with_rows(bags.unshared(), y, format)
    excluded = pd.concat(
        [bags.excluded_features.iloc[bags.owners].reset_index(drop=True), bags.excluded], axis=1
    )
    values = {column: bags.values(column.name) for column in bags.columns}
    # Columns that the user ignored would come back as attributes; the others are excluded again.
    unwanted = {*bags.reading.get("ignore", []), *(column.name for column in values)}
    excluded = excluded.loc[:, ~(excluded.columns.isin(unwanted) | excluded.columns.duplicated())]
    others = {name.casefold() for name in [*(column.name for column in values), *excluded]}
    label, as_of = _label_name(bags.reading.get("label"), others), None
    if bags.time and bags.as_of is not None:
        as_of = _free_name([bags.reading.get("as_of"), "as_of"], others | {label.casefold()})
        values[replace(bags.time, name=as_of)] = bags.as_of[bags.owners]
    _tell_options(bags, as_of, label if y is not None and is_numeric(y) else None)
    if format == "arff":
        if len(excluded.columns):
            log.info("Left out %s, which Weka would learn from.", listing(excluded))
        bag = _free_name([bags.reading.get("bag"), "bag_id"], others | {label.casefold(), "bag"})
        names = {"relation": Path(target).name.partition(".")[0], "bag": bag, "label": label}
        with _text_output(target) as file:
            file.writelines(line + "\n" for line in arff_lines(bags, values, _ids(bags), y, **names))
        return
    first = _per_row(bags, {_bag_name(bags, others | {label.casefold()}): _ids(bags)})
    decoded = {column.name: column.decoded(each) for column, each in values.items()}
    frame = pd.DataFrame(
        first | dict(excluded) | decoded | _per_row(bags, {WEIGHT_NAME: bags.weights, label: y})
    )
    numerals = [column.name for column in bags.of_kind("level") if any(map(is_number, column.codes))]
    if numerals and format != "parquet":
        log.info("Text files keep no types: name %s with --nominal when reading this one.", listing(numerals))
    write_frame(frame, target, format)


def typed_tables(source: Any, options: Options, model: Any = None) -> list[pd.DataFrame]:
    """The rows and any bag table, whole and in their own order, with each value as a `model` reads it."""
    training, schema = (Training.behind(model), model.schema) if model else (None, ())
    options = as_remembered(options, training) if training else options
    with open_tables(source, options) as (rows, cases):
        options, roles = settle_roles(rows, cases, options, training)
        sides, taken = [], {roles.bag, roles.time, roles.as_of, *roles.ignore}
        for table, own in [(rows, options), *([(cases, options.for_bag_table())] if cases else [])]:
            names, ids = (
                [each for each in table.names if each not in taken],
                group_rows(table, roles, complete=False),
            )
            sides.append(Attributes(table, own, names, roles.kinds, ids))
        sides[0].shadowed = {column.source for column in schema if column.shadowed}
        typed, calendar = _ids_and_times(sides, roles, schema)
        if model:
            follow_types(sides, calendar, schema, model.columns)
        else:
            infer_types(sides, calendar)
    for columns, side in zip(typed, sides, strict=True):
        columns |= {name: column.decoded(each) for name in side.names for column, each in side.found[name]}
    frames = [pd.DataFrame(each).filter(side.table.names) for each, side in zip(typed, sides, strict=True)]
    return [frame.astype(dict.fromkeys(frame.select_dtypes("category"), "string")) for frame in frames]


def _ids_and_times(
    sides: list[Attributes], roles: Roles, schema: Sequence[Column]
) -> tuple[list[Any], Calendar]:
    typed: list[dict[str, Any]] = [{} for _ in sides]
    for columns, side, ids in zip(typed, sides, _joinable([each.owners.ids for each in sides]), strict=True):
        columns |= {roles.bag: ids.take(side.owners.codes, allow_fill=True)} if roles.bag else {}
    if not roles.time:
        return typed, Calendar()
    time, as_of = sides[0].take(roles.time), sides[-1].take(roles.as_of) if roles.as_of else None
    known = next((column.clock for column in schema if column.kind == "time"), None)
    (clock, *_), ticks = read_times([time], as_of, known, plain=roles.kinds.get(roles.time) == "number")
    for columns, name, each in zip((typed[0], typed[-1]), (roles.time, roles.as_of), ticks, strict=False):
        columns[str(name)] = pd.Series(clock.decoded(np.where(each == NO_TIME, 0, each))).mask(
            each == NO_TIME
        )
    return typed, Calendar.of(clock, ticks)


def _joinable(tables: list[NDArray[Any]]) -> list[Any]:
    """The distinct ids of each table, in one type, so that a plain join matches those that g3p does."""
    texts = [pd.Series(keys_of(ids), dtype="string").replace("", pd.NA) for ids in tables]
    whole = all(each.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() for each in texts)
    return [(each.astype("int64[pyarrow]").astype("Int64") if whole else each).array for each in texts]


def _with_rows(bags: Bags, y: NDArray[Any] | None, format: str) -> tuple[Bags, NDArray[Any] | None]:
    if (filled := bags.sizes > 0).all():
        return bags, y
    problem = f"A table of rows cannot hold a case that has none: {listing(bags.ids[~filled].tolist(), 3)}."
    cure = "To keep every case, write the bag table apart with --bag-table-output."
    if format != "arff" or not filled.any():  # Weka has no other way
        raise DataError(f"{problem} {cure}")
    warn(f"{problem} Left out {counted(int((~filled).sum()), 'case')}. {cure}")
    return bags[filled], None if y is None else y[filled]


def _ids(bags: Bags) -> Any:
    """The cases of one id need ids of their own, or they would be read back as one bag."""
    ids = pd.Series(bags.ids)
    if ids.is_unique:
        return bags.ids
    numbered = ids.astype(str) + CASE_MARK + (ids.groupby(ids).cumcount() + 1).astype(str)
    log.info("Some ids have several cases, as in %r. g3p keeps those in one fold.", numbered.iloc[-1])
    return numbered.to_numpy()


def _per_row(bags: Bags, per_bag: dict[Any, Any]) -> dict[str, Any]:
    return {name: values[bags.owners] for name, values in per_bag.items() if name and values is not None}


def _tell_options(bags: Bags, as_of: str | None, numeric_label: str | None) -> None:
    options = [("--time", bags.time and bags.time.name), ("--as-of", as_of), ("--numeric", numeric_label)]
    options += [("--time-unit", bags.time and bags.time.clock.unit)]
    options += [("--text", column.name) for column in bags.of_kind("text")]
    if words := [word for option in options if option[1] for word in option]:
        log.info("To read this file in the same way, give %s.", shlex.join(map(str, words)))


def write_frame(frame: pd.DataFrame, target: str, format: str) -> None:
    """Write a table as Parquet, CSV or TSV."""
    if format == "parquet":
        with replacing(target, sparing=True) as scratch:
            frame.to_parquet(scratch, index=False)
        return
    whole = [
        name for name, values in frame.items() if values.dtype.kind == "f" and _are_integers(values.dropna())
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
    with (
        replacing(target, sparing=True) as scratch,
        opener(scratch, "wt", encoding="utf-8", newline="") as file,
    ):
        yield file


def arff_lines(
    bags: Bags,
    per_row: PerRow,
    ids: Sequence[Any],
    y: NDArray[Any] | None,
    *,
    relation: str,
    bag: str,
    label: str,
) -> Iterator[str]:
    """The lines of the file, without their ends. `bag` and `label` name those two attributes."""
    declarations = [
        f"@attribute {quote(column.name)} {_arff_type(column, per_row[column])}" for column in per_row
    ]
    yield f"@relation {quote(relation)}"
    yield ""
    if bags.tabular:
        yield from declarations
    else:
        nested = "rows" if "bag" in (bag, label) else "bag"
        yield f"@attribute {quote(bag)} {_listed(ids)}"
        yield f"@attribute {nested} relational"
        yield from ("  " + declaration for declaration in declarations)
        yield f"@end {nested}"
    if y is not None:
        # Weka's multi-instance learners take the second class as the positive one.
        classes = sorted(class_counts(y), key=lambda label: label == bags.positive)
        yield f"@attribute {quote(label)} {'numeric' if is_numeric(y) else _listed(classes)}"
    yield ""
    yield "@data"
    rows, weights = _arff_rows(per_row, bags.n_rows), bags.weights
    for place, (name, size) in enumerate(zip(ids, bags.sizes, strict=True)):
        content = "\n".join(islice(rows, size))
        values = [content] if bags.tabular else [quote(str(name)), quote(content, always=True)]
        values += [] if y is None else [quote(str(y[place]))]
        values += [] if weights is None else [f"{{{spell(weights[place])}}}"]
        yield ",".join(values)


def _listed(categories: Iterable[Any]) -> str:
    return "{" + ",".join(quote(str(category)) for category in categories) + "}"


def _arff_type(column: Column, values: NDArray[Any]) -> str:
    match column.kind:
        case "number":
            return "numeric"
        case "level":
            return _listed(column.codes)
        case "text":
            return "string"
        case "time" | "date":
            if not column.clock.dated:
                return "numeric"
            pattern = "yyyy-MM-dd HH:mm:ss" + "XXX" * column.clock.zoned
            # Java's patterns end at milliseconds, and would misread six digits.
            return "string" if (values % MICROSECONDS > 0).any() else f"date {quote(pattern)}"
        case _:
            assert_never(column.kind)


def _arff_rows(values: PerRow, count: int) -> Iterator[str]:
    step = max(1, BLOCK_VALUES // len(values))
    for start in range(0, count, step):
        block = (_spelt(column.decoded(each[start : start + step])) for column, each in values.items())
        yield from map(",".join, zip(*block, strict=True))


def _spelt(values: Any) -> list[str]:
    codes, distinct = pd.factorize(values)
    words = [*(quote(spell(value)) for value in distinct.tolist()), "?"]
    return [words[code] for code in codes.tolist()]
