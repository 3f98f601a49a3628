"""Writing data: as CSV, TSV, Parquet or ARFF that reads back as it was, or as typed tables."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pandas as pd

from g3p.arrays import Array
from g3p.data.attributes import Attributes, follow_types, infer_types
from g3p.data.bags import Bags
from g3p.data.cases import group_rows
from g3p.data.columns import NO_TIME, Column
from g3p.data.formats.declared import quote
from g3p.data.formats.source import PACKERS
from g3p.data.ids import CASE_MARK, keys_of
from g3p.data.labels import class_counts, is_numeric
from g3p.data.meaning import is_number
from g3p.data.options import BAG_NAMES, LABEL_END, LABEL_NAMES, WEIGHT_NAME, Options
from g3p.data.reading import open_tables, settle_roles
from g3p.data.roles import Roles, Training, as_remembered
from g3p.data.stored import spell
from g3p.data.table import are_unnamed
from g3p.data.times import Calendar, read_times
from g3p.errors import DataError, counted, listing, notice, warn
from g3p.files import replacing
from g3p.records import replace

FORMATS = ("csv", "tsv", "parquet", "arff")
_DELIMITERS = {"csv": ",", "tsv": "\t"}


def format_of(target: str, given: str | None = None) -> str:
    """The format to write: the one given, or the one that the suffix names. "-" is standard output."""
    path = Path(target)
    packed = path.suffix.lower() in PACKERS
    chosen = given or ("csv" if target == "-" else Path(path.stem if packed else path).suffix[1:].lower())
    if chosen not in FORMATS:
        raise DataError(f"The name {target} does not tell a format. End it in one of {listing(FORMATS)}.")
    if chosen == "parquet" and (packed or target == "-"):
        raise DataError("Parquet is written to a plain file, and is compressed within.")
    if target != "-" and not path.parent.is_dir():
        raise DataError(f"There is no folder {path.parent} to write {path.name} in.")
    return chosen


def write(bags: Bags, y: Any, target: str, format: str | None = None) -> None:
    """One table holds all: a case's features and its as-of are repeated on each of its rows."""
    format, reading = format_of(target, format), bags.reading
    bags, y = _with_rows(bags.unshared(), y, format)
    lines = np.repeat(np.arange(len(bags)), np.maximum(bags.sizes, 1))  # each one's case
    rows = np.where(bags.sizes[lines], np.cumsum(bags.sizes[lines] > 0) - 1, -1)  # and its row, if it has one

    def per_line(column: Column) -> Any:
        if column.scope == "bag":
            return column.decoded(bags.feature(column.name))[lines]
        return pd.Series(column.decoded(bags.values(column.name))).reindex(rows).array

    values = {column: per_line(column) for column in bags.columns}
    # Columns that the user ignored would come back as attributes; the others are excluded again.
    unwanted = {*reading.get("ignore", []), *(column.name for column in values)} - {LABEL_END}
    excluded = {each: per_line(each) for each in bags.exclusions if each.name not in unwanted}
    taken = {column.name.casefold() for column in (*values, *excluded)}
    # The label keeps its name, unless it had none or another column would be taken for it.
    keeps = not are_unnamed([reading.get("label") or "x1"]) and taken.isdisjoint(LABEL_NAMES)
    told = {"--label": LABEL_NAMES[0] in taken, "--numeric": y is not None and is_numeric(y)}
    label = _free_name([keeps and reading["label"], LABEL_NAMES[0], reading.get("label")], taken)
    options = [(option, label) for option in told if told[option]]
    if bags.time and bags.as_of is not None:
        as_of = replace(bags.time, name=_free_name([reading.get("as_of"), "as_of"], taken))
        values[as_of], options = as_of.decoded(bags.as_of)[lines], [("--as-of", as_of.name), *options]
    if format == "arff":
        if excluded:
            notice(f"Left out {listing(each.name for each in excluded)}, which Weka would learn from.")
        bag = _free_name([reading.get("bag"), "bag_id"], {*taken, "bag"})
        text = _arff_lines(bags, values, y, Path(target).name.partition(".")[0], bag, label)
        with _text_output(target) as file:
            file.writelines(f"{line}\n" for line in text)
    else:
        bag = "" if bags.tabular else _free_name([*BAG_NAMES, reading.get("bag")], taken)
        frame = pd.DataFrame({column.name: each for column, each in (excluded | values).items()})
        for name, each in {WEIGHT_NAME: bags.weights, label: y}.items():
            if each is not None:
                frame[name] = each[lines]
        if bag:
            frame.insert(0, bag, _ids(bags)[lines])
        write_frame(frame, target, format)
        coded = (each for each in bags.of_kind("level") if any(map(is_number, each.codes)))
        options += [("--bag", bag)] if bag != BAG_NAMES[0] else []
        options += [("--nominal", each.name) for each in coded if format != "parquet"]  # text keeps no types
    options[:0] = [("--time", bags.time.name), ("--time-unit", bags.time.clock.unit)] if bags.time else []
    options += [("--text", column.name) for column in bags.of_kind("text")]
    if words := [word for option in options if option[1] for word in option]:
        notice(f"To read this file in the same way, give {shlex.join(words)}.")


def write_frame(frame: pd.DataFrame, target: str, format: str) -> None:
    """Write a table as Parquet, CSV or TSV."""
    if format == "parquet":
        with replacing(target, sparing=True) as scratch:
            return frame.to_parquet(scratch, index=False)
    floats = frame.select_dtypes("float").fillna(0)
    whole = dict.fromkeys(floats.columns[((floats % 1 == 0) & (floats.abs() < 2**53)).all()], "Int64")
    with _text_output(target) as file:
        return frame.astype(whole).to_csv(file, sep=_DELIMITERS[format], index=False, lineterminator="\n")


def typed_tables(source: Any, options: Options, model: Any = None) -> list[pd.DataFrame]:
    """The rows and any bag table, whole and in their own order, with each value as a `model` reads it."""
    training, schema = (Training.behind(model), model.schema) if model else (None, ())
    options = as_remembered(options, training) if training else options
    with open_tables(source, options) as tables:
        options, roles = settle_roles(tables, options, training)
        sides, taken = [], {roles.bag, roles.time, roles.as_of, *roles.ignore}
        for table, own in zip(tables, (options, options.for_bag_table()), strict=False):
            names = [each for each in table.names if each not in taken]
            sides.append(Attributes(table, own, names, roles.kinds, group_rows(table, roles, complete=False)))
        sides[0].shadowed = {column.source for column in schema if column.shadowed}
        typed, calendar = _ids_and_times(sides, roles, schema)
        if training:
            follow_types(sides, calendar, replace(training, needed=model.columns))
        else:
            infer_types(sides, calendar)
    for columns, side in zip(typed, sides, strict=True):
        columns |= {name: column.decoded(each) for name in side.names for column, each in side.found[name]}
    frames = [pd.DataFrame(each).filter(side.table.names) for each, side in zip(typed, sides, strict=True)]
    return [frame.astype(dict.fromkeys(frame.select_dtypes("category"), "string")) for frame in frames]


def _ids_and_times(sides: list[Attributes], roles: Roles, schema: Sequence[Column]) -> tuple[Any, Calendar]:
    """The ids of all tables have one type, so that a plain join matches those that g3p does."""
    ids = [pd.Series(keys_of(side.owners.ids), dtype="string").replace("", pd.NA) for side in sides]
    if all(each.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all() for each in ids):
        ids = [each.astype("int64[pyarrow]").astype("Int64") for each in ids]
    pairs = zip(ids, sides, strict=True)
    typed = [{roles.bag: each.array.take(side.owners.codes, allow_fill=True)} for each, side in pairs]
    if not roles.time:
        return typed, Calendar()
    time, as_of = sides[0].take(roles.time), sides[-1].take(roles.as_of) if roles.as_of else None
    known = next((column.clock for column in schema if column.kind == "time"), None)
    (clock, *_), ticks = read_times([time], as_of, known, plain=roles.kinds.get(roles.time) == "number")
    for columns, name, each in zip((typed[0], typed[-1]), (roles.time, roles.as_of), ticks, strict=False):
        columns[name] = pd.Series(clock.decoded(each * (each != NO_TIME))).mask(each == NO_TIME)
    return typed, Calendar.of(clock, ticks)


def _with_rows(bags: Bags, y: Array | None, format: str) -> tuple[Bags, Array | None]:
    """A line with no time stands for a case with no rows, so without a time nothing can."""
    if (filled := bags.sizes > 0).all() or bags.time:
        return bags, y
    problem = f"With no time, a table cannot hold a case with no rows: {listing(bags.ids[~filled].tolist())}."
    cure = "To keep every case, write the bag table apart with --bag-table-output."
    if format != "arff" or not filled.any():  # Weka has no other way
        raise DataError(f"{problem} {cure}")
    warn(f"{problem} Left out {counted(int((~filled).sum()), 'case')}. {cure}")
    return bags[filled], None if y is None else y[filled]


def _ids(bags: Bags) -> Any:
    """The cases of one id need ids of their own, or they would be read back as one bag."""
    if (ids := pd.Series(bags.ids)).is_unique:
        return bags.ids
    numbered = ids.astype(str) + CASE_MARK + (ids.groupby(ids).cumcount() + 1).astype(str)
    notice(f"Some ids have several cases, as in {numbered.iloc[-1]!r}. g3p keeps those in one fold.")
    return numbered.to_numpy()


def _free_name(candidates: list[Any], taken: set[str]) -> str:
    """The first that no column has in any letter case. It is then `taken`."""
    names = list(filter(None, candidates))
    while not (free := [name for name in names if name.casefold() not in taken]):
        names = [name + "_" for name in names]
    taken.add(free[0].casefold())
    return free[0]


@contextmanager
def _text_output(target: str) -> Iterator[IO[str]]:
    if target == "-":
        cast(Any, sys.stdout).reconfigure(encoding="utf-8", newline="")  # whatever the locale
        yield sys.stdout
        return
    opener = PACKERS.get(Path(target).suffix.lower(), open)
    with replacing(target, sparing=True) as path, opener(path, "wt", encoding="utf-8", newline="") as file:
        yield file


def _arff_lines(
    bags: Bags, values: Mapping[Column, Any], y: Any, relation: str, bag: str, label: str
) -> Iterator[str]:
    """The lines of the file, without their ends. `bag` and `label` name those two attributes."""
    declared = [f"@attribute {quote(column.name)} {_arff_type(column, values[column])}" for column in values]
    ids, weights, nested = _ids(bags), bags.weights, "rows" if label == "bag" else "bag"
    if not bags.tabular:
        opening = f"@attribute {quote(bag)} {_listed(ids)}", f"@attribute {nested} relational"
        declared = [*opening, *(f"  {each}" for each in declared), f"@end {nested}"]
    if y is not None:  # Weka's multi-instance learners take the second class as the positive one
        classes = () if is_numeric(y) else sorted(class_counts(y), key=lambda each: each == bags.positive)
        declared.append(f"@attribute {quote(label)} {_listed(classes) if classes else 'numeric'}")
    yield from (f"@relation {quote(relation)}", "", *declared, "", "@data")
    rows = map(",".join, zip(*map(_spelt, values.values()), strict=True))
    for place, size in enumerate(bags.sizes):
        content = "\n".join(islice(rows, max(size, 1)))
        fields = [content] if bags.tabular else [quote(str(ids[place])), quote(content, always=True)]
        fields += [] if y is None else [quote(str(y[place]))]
        yield ",".join(fields if weights is None else [*fields, f"{{{spell(weights[place])}}}"])


def _listed(categories: Iterable[Any]) -> str:
    return "{" + ",".join(quote(str(category)) for category in categories) + "}"


def _arff_type(column: Column, values: Any) -> str:
    if column.categories is not None:
        return _listed(column.categories) if column.kind == "level" else "string"
    if column.kind == "number" or not column.clock.dated:
        return "numeric"
    pattern = "yyyy-MM-dd HH:mm:ss" + "XXX" * column.clock.zoned
    # Java's patterns end at milliseconds, and would misread six digits.
    return "string" if (pd.Series(values).dt.microsecond > 0).any() else f"date {quote(pattern)}"


def _spelt(values: Any) -> Iterator[str]:
    return ("?" if pd.isna(each) else quote(spell(each)) for each in pd.Series(values))
