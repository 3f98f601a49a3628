"""Turning a source, or whatever an estimator is given, into `Bags` for training or for a fitted model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from g3p.arrays import Array
from g3p.data.attributes import as_stored, read_as
from g3p.data.bags import Bags, Label
from g3p.data.cases import Cases, TableCases
from g3p.data.columns import Column
from g3p.data.drift import warn_of_changes
from g3p.data.formats import open_table
from g3p.data.formats.frames import SOURCE, memory_table, table_of
from g3p.data.guards import check_labels, refuse_unnoticed_as_of, warn_of_spellings
from g3p.data.options import BAG_NAMES, ColumnKey, Options, Order
from g3p.data.raw_columns import RawColumn, respelt
from g3p.data.roles import Names, Roles, Training, align, as_remembered, find_roles, lacks_as_of, with_markers
from g3p.data.table import Table
from g3p.data.times import Calendar, refuse_other_epoch, time_unit
from g3p.errors import DataError
from g3p.records import replace

MUSK1 = Path(__file__).with_name("bundled") / "musk1.csv.gz"  # `bundled/README.md` gives its credit


class Understood(NamedTuple):
    """Bags and their labels, with the choices that were made on the way, for `g3p inspect`."""

    bags: Bags
    y: Array | None
    choices: Mapping[str, Any]


def read(
    source: Any,
    *,
    bag: ColumnKey | None = None,
    label: ColumnKey | None = None,
    positive: Label | None = None,
    nominal: Sequence[ColumnKey] = (),
    numeric: Sequence[ColumnKey] = (),
    ignore: Sequence[ColumnKey] = (),
    missing: Sequence[str] | Mapping[str, Any] = (),
    labels: Any = None,
    bag_label: str | None = None,
    weight_column: ColumnKey | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | str | None = None,
    sheet: str | None = None,
    bag_table: Any = None,
    time: ColumnKey | None = None,
    as_of: Any = None,
    text: Sequence[ColumnKey] = (),
    date_order: Order | None = None,
    time_unit: str | None = None,
    time_zone: str | None = None,
    trust: Sequence[ColumnKey] = (),
    schema: Any = None,
    like: Any = None,
) -> tuple[Bags, Any]:
    """Read bags, in order of first appearance or in the bag table's, and an array with one label for each.

    A numeric label comes as floats, and classes never do.

    Columns go by name, in any letter case, or by position from 1. A keyword that is left out is settled
    from the data, and a source that can be read in two ways raises `DataError`.

    Args:
        source: A file, a folder or a glob; "-" or an open file; a DataFrame; or a list of 2-D arrays.
        bag: The bag id; by default `bag` or `bag_id`. With "none", each row stands alone.
        label: By default `label`, `class` or `target`, else the last. With "none", the labels are None.
        positive: The class that rules describe; or a cut such as ">=8", which makes two classes of numbers.
        nominal: Columns that hold categories, even if they look like numbers or identifiers.
        numeric: Columns that hold numbers, even if they look like codes; or the label, even if like classes.
        ignore: Columns that are shown beside a row but never learnt from.
        missing: More spellings of a missing value, such as "-999"; for one column, "plas=0" or {"plas": 0}.
        labels: A path or DataFrame keyed by bag id, a mapping from id to label, or one label per bag.
        bag_label: "same" if the rows of a bag must agree; "any" if one positive row makes it positive.
        weight_column: Each bag's weight, kept as `bags.weights`; by default `bag_weight`.
        encoding: The encoding of text files that are not UTF-8.
        delimiter: The character between fields.
        decimal: The decimal mark, "." or ",".
        header: The line of the column names, from 1, or "none".
        sheet: The worksheet of an Excel file.
        bag_table: A second source with a line for each case: its id, its features and its label.
        time: The rows' time: dates, or plain numbers.
        as_of: A column, one time for all, or "none". A bag holds only the rows from strictly before it.
        text: Columns that hold free text, even if they look like categories or identifiers.
        date_order: "dmy", "mdy" or "ymd", for dates like 01/02/2024.
        time_unit: What a time that is a plain number counts, such as "minutes" or "cycles".
        time_zone: The zone of times that are written without one, such as "Asia/Tokyo" or "+09:00".
        trust: Columns that are right, although a check for leakage or mismatch doubts them.
        schema: A TOML file, or a dict of the same form, that links the tables of a database. The source is
            then a folder, a workbook, a SQLite or DuckDB file, a PostgreSQL URL or a dict of frames.
        like: A fitted estimator, whose training data this is to be read like. It then needs no labels.
    """
    options = {name: given for name, given in locals().items() if name not in ("source", "like")}
    if like is None:
        return understand(source, Options(**options))[:2]
    if (model := getattr(like, "model_", None)) is None:
        raise DataError(f"`like` takes a fitted or loaded estimator, not {like!r}.")
    return read_like(Training.behind(model), source, Options(**options), model.columns, need_labels=False)


def musk1() -> tuple[Bags, Array]:
    """92 molecules, each a bag of its conformations with 166 shape features, labelled musk or non-musk."""
    return read(MUSK1)


def understand(source: Any, options: Options, sample: Training | None = None) -> Understood:
    """What `read` does, with the choices that it made. A part of large data follows those of a `sample`."""
    sample = sample and replace(sample, needed={column.name for column in sample.schema})
    with _cases(source, options) as cases:
        labels = cases.labels(sample)
        bags = cases.bags(labels, sample)
    if labels:
        kept, labels = labels.known()
        bags = bags[kept]
    refuse_unnoticed_as_of(bags, {*cases.roles.ignore, *cases.roles.trust, *cases.roles.kinds})
    if not sample:
        warn_of_spellings(bags)
    if labels and not sample:
        check_labels(bags, labels, cases)
    return Understood(bags, labels.y if labels else None, cases.choices)


def read_like(
    model: Training, source: Any, options: Options, needed: Collection[str], need_labels: bool
) -> tuple[Bags, Array | None]:
    """Read new data as a model's training data was read. Only the `needed` columns must be there.

    Labels are spelt as the model's classes. Unless `need_labels`, they are None where they are absent,
    incomplete or foreign.
    """
    options, model = as_remembered(options, model), replace(model, needed=set(needed))
    with _cases(source, options, model) as cases:
        labels = None
        with nullcontext() if need_labels or options.labels is not None else suppress(DataError):
            labels = cases.labels(model)
        if need_labels and labels is None:
            usual = options.remembered.get("label") or "label"
            cure = "Give --label." if cases.listed else "Give --label or --labels."
            raise DataError(f"{cases.table.source} has no label column {usual!r}. {cure}")
        bags = cases.bags(labels, model)
    explained = {*(each.name for each in model.schema), *model.reading.get("ignore", ())}
    refuse_unnoticed_as_of(bags, explained | cases.roles.trust)
    if labels is None or (not need_labels and (labels.codes < 0).any()):
        return bags, None
    kept, labels = labels.known()
    return bags[kept], labels.y


def read_labels(source: Any, options: Options) -> tuple[Array, Array]:
    """Each case's id and label, without the work of reading its attributes."""
    with _cases(source, options) as cases:
        if (labels := cases.labels()) is None:
            raise DataError(f"{cases.table.source} has no labels. Give --label.")
    kept, labels = labels.known()
    return cases.by_case.ids[kept], labels.y


@contextmanager
def _cases(source: Any, options: Options, model: Training | None = None) -> Iterator[Cases]:
    if options.is_database:
        from g3p.data.database.cases import DatabaseCases
        from g3p.data.database.tables import Tables, open_database

        with open_database(source) as database:
            yield DatabaseCases(Tables(database, options, model), model)
    else:
        with open_tables(source, options) as tables:
            yield TableCases(tables, *settle_roles(tables, options, model), model)


@contextmanager
def open_tables(source: Any, options: Options) -> Iterator[list[Table]]:
    """The rows, and then the bag table if there is one."""
    with open_table(source, options) as rows:
        if options.bag_table is None:
            yield [rows]
            return
        with open_table(options.bag_table, options.for_bag_table()) as cases:
            cases.source = "The bag table" if cases.source == SOURCE else cases.source
            yield [rows, cases]


def settle_roles(tables: list[Table], options: Options, model: Training | None) -> tuple[Options, Roles]:
    """What each column is for, from the names alone. With a `model`, they become the names that it knows."""
    tables[0].join_time(options.time or options.remembered.get("time"))
    if model:
        align(tables, model, options)
    options = with_markers(options, Names(tables))
    return options, find_roles(Names(tables), options, model)


def as_bags(X: Any) -> Bags:
    """A list of 2-D arrays or frames, or a 3-D array, as bags; a table as bags of one row."""
    if isinstance(X, Bags):
        return X
    table = memory_table(X)
    if bag := table.match(*BAG_NAMES):
        raise DataError(
            f"Column {bag!r} looks like a bag id. To group the rows by it, use g3p.read(X) first; if each "
            'row stands alone, use g3p.read(X, bag="none").'
        )
    return TableCases([table], Options(), Roles(), None).bags().with_store(reading={})


def conform(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Bags whose `needed` columns have the names, kinds and spellings of a model's schema.

    Named columns match by name, in any order; others match by position, and then all must be there. A
    column that is unlike the model's training data draws a warning, once.
    """
    model = Training(schema, needed=set(needed))
    if (time := model.time) and time.clock.cut and (not isinstance(X, Bags) or X.as_of is None):
        raise lacks_as_of()
    if isinstance(X, Bags):
        bags = _retyped(_on_clock(X, time) if time else X, model)
    else:
        align(tables := [memory_table(X)], model, Options())
        roles = Roles(time=time.name if time else None, kinds={each.source: each.kind for each in schema})
        bags = TableCases(tables, Options(), roles, model).bags(like=model).with_store(reading={})
    described = (each for each in schema if each.name in model.needed and each.kind != "time")
    unchecked = [column for column in described if column not in bags._store.checked]
    for column in unchecked:
        warn_of_changes(column, bags)
    return bags.with_store(checked=bags._store.checked.union(unchecked))


def _on_clock(bags: Bags, known: Column) -> Bags:
    """The bags, whose times must be of the model's kind, with its unit."""
    if (time := bags.time) is None or time.clock.dated != known.clock.dated:
        held = "dates" if known.clock.dated else "plain numbers"
        raise DataError(f"The model needs the rows' time, as {held}. Give g3p.read time={known.name!r}.")
    if not known.clock.dated:
        refuse_other_epoch(time.clock, known.clock)
    counted = replace(time, clock=replace(time.clock, unit=time_unit(time.clock.unit, known.clock)))
    return bags.with_store(columns=tuple(counted if each is time else each for each in bags.columns))


def _is_alike(column: Column, known: Column) -> bool:
    """Whether reading a column as the model does would leave it as it is."""
    if column.kind != known.kind or not set(known.spelling.missing) <= set(column.spelling.missing):
        return column.kind == "time" and known.kind in ("time", "date")
    categories = column.codes if known.spelling.categories else ()
    return all(respelt(each, known.spelling) == each for each in categories)


def _retyped(bags: Bags, model: Training) -> Bags:
    """Excluded columns are candidates too: what few rows made look like an id may be a category."""
    store, needed, known = bags._store, model.needed, {column.name: column for column in model.schema}
    wanted = [each for each in bags.columns if each.name in needed]
    aligned = bags.named or not known or [each.name for each in bags.columns] == list(known)
    if aligned and sum(_is_alike(each, known.get(each.name, each)) for each in wanted) == len(needed):
        return bags
    held = [*bags.columns, *(bags.exclusions if bags.named else ())]
    table = table_of({each.name: as_stored(each, store.values[each.name], "categories") for each in held})
    table.named = bags.named
    align([table], model, Options(time=bags.time.name if bags.time else None))
    calendar = Calendar.of(bags.time.clock, [bags.ends]) if bags.time else Calendar()
    columns, values, excluded = [], dict(store.values), dict(store.excluded)
    for name, column in zip(table.names, held, strict=True):
        found, own, like = replace(column, name=name), store.values[column.name], known.get(name, column)
        if name in needed and (excluded.pop(column, "") or not _is_alike(column, like)):
            found, own = read_as(RawColumn(table, name, table.take(name), Options()), like, calendar)
            spelling = replace(found.spelling, unit=found.spelling.unit or column.spelling.unit)
            found = replace(found, name=name, scope=column.scope, table=column.table, spelling=spelling)
        if column not in excluded:
            columns.append(found)
            values[name] = own
    return bags.with_store(columns=tuple(columns), values=values, excluded=excluded, named=True)
