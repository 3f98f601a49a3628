"""Turning a source, or whatever an estimator is given, into `Bags` for training or for a fitted model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd
from numpy.typing import NDArray

from g3p.data.as_of import check_telling_times, refuse_telling_as_of, refuse_unnoticed_as_of
from g3p.data.bags import Bags, Label
from g3p.data.cases import BagsBuilder, Builder, read_as
from g3p.data.class_names import class_counts, is_numeric, named_class
from g3p.data.columns import Column
from g3p.data.database.builder import DatabaseBuilder
from g3p.data.database.schema import Plan
from g3p.data.database.sources import open_database
from g3p.data.drift import warn_of_changes
from g3p.data.formats import open_table
from g3p.data.formats.frames import SOURCE, memory_table
from g3p.data.guards import (
    refuse_contradictions,
    refuse_doubtful_label,
    refuse_rival_label,
    refuse_unnoticed_bags,
    warn_of_copies,
    warn_of_leaks,
    warn_of_spellings,
)
from g3p.data.labels import Labels, bag_labels, separate_labels
from g3p.data.options import BAG_NAMES, LABEL_END, LABEL_NAMES, ColumnKey, Options, Order
from g3p.data.raw_columns import RawColumn, respelt
from g3p.data.roles import (
    Roles,
    align,
    lacks_as_of,
    prediction_roles,
    takes_all_rows,
    training_roles,
    with_markers,
)
from g3p.data.stored import stored
from g3p.data.table import Table
from g3p.data.times import Calendar, refuse_other_epoch, time_unit
from g3p.errors import DataError
from g3p.records import encode, replace


class Fitted(Protocol):
    """What reading needs to know of a model."""

    @property
    def schema(self) -> Sequence[Column]: ...
    @property
    def columns(self) -> Sequence[str]: ...
    @property
    def rules(self) -> Sequence[Any]: ...
    @property
    def kept_rules(self) -> Sequence[Any]: ...
    @property
    def classes(self) -> Sequence[Label]: ...
    @property
    def tabular(self) -> bool: ...
    @property
    def origin(self) -> Any: ...


@dataclass(frozen=True)
class Training:
    """The data that new data is to be read like."""

    schema: Sequence[Column]
    classes: Sequence[Label]  # with two: the negative, then the positive; none for a numeric label
    tabular: bool
    reading: Mapping[str, Any]

    @classmethod
    def of(cls, bags: Bags, y: NDArray[Any] | None) -> "Training":
        found = {} if y is None or is_numeric(y) else class_counts(y)
        classes = sorted(found, key=lambda label: label == bags.positive)
        return cls([column.bare() for column in bags.columns], classes, bags.tabular, bags.reading)

    @classmethod
    def behind(cls, model: Fitted) -> "Training":
        return cls(model.schema, model.classes, model.tabular, model.origin.reading)

    @classmethod
    def needed_by(cls, model: Fitted, front: Collection[str] | None = None) -> "Training":
        """Of a database, only what the model predicts from; or its whole front, which has these columns."""
        whole = cls.behind(model)
        if not (plan := Plan.of(whole.reading)):
            return whole
        needed, rules = (model.columns, model.rules) if front is None else (front, model.kept_rules)
        nodes = (node for rule in rules for node in rule.condition.descendants())
        times = [column for column in model.schema if column.kind == "time"]
        first = times[0].table if times else next((join.name for join in plan.joins if join.many), "")
        ends = {
            node.table or first
            for node in nodes
            if hasattr(node, "table") and (node.table or not node.columns)
        }
        plan = plan.reaching({*ends, *(plan.source(name)[0] for name in needed)})
        schema = [column for column in model.schema if column.name in needed or column in times]
        return replace(whole, schema=schema, reading={**whole.reading, "database": encode(plan)})


@dataclass(frozen=True)
class Understood:
    """Bags and their labels, with the choices that were made on the way."""

    bags: Bags
    y: NDArray[Any] | None
    choices: Mapping[str, Any]  # see `Builder.choices`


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
    keywords = {name: value for name, value in locals().items() if name not in ("source", "like")}
    if like is not None:
        if not hasattr(like, "model_"):
            raise DataError(f"`like` takes a fitted or loaded estimator, not {like!r}.")
        return read_like(
            Training.behind(like.model_), source, Options(**keywords), like.model_.columns, False
        )
    understood = understand(source, Options(**keywords))
    return understood.bags, understood.y


def read_like(
    model: Training, source: Any, options: Options, needed: Collection[str], need_labels: bool
) -> tuple[Bags, NDArray[Any] | None]:
    """Read new data as a model's training data was read. Only the `needed` columns must be there.

    Labels are spelt as the model's classes. Unless `need_labels`, they are None where they are absent,
    incomplete or foreign.
    """
    options = as_remembered(options, model)
    with _builder(source, options, model, needed) as builder:
        try:
            name, labels = _labels(builder, model.classes)
        except DataError:
            if need_labels or options.labels is not None:
                raise
            name, labels = None, None
        if need_labels and labels is None:
            usual = options.remembered.get("label") or "label"
            cure = "Give --label." if options.bag_table is not None else "Give --label or --labels."
            raise DataError(f"{builder.per_case.table.source} has no label column {usual!r}. {cure}")
        builder.follow_schema(model.schema, set(needed))
        reading = builder.reading() | {"label": name}
        bags = builder.bags(positive=model.classes[-1] if len(model.classes) == 2 else None, reading=reading)
    if bags.as_of is None and not (bags.tabular or takes_all_rows(options)):
        refuse_unnoticed_as_of(bags, {*(each.name for each in model.schema), *bags.reading.get("ignore", ())})
    if labels is None or (not need_labels and (labels.codes < 0).any()):
        return bags, None
    kept, labels = labels.known()
    return bags if kept is None else bags[kept], labels.y


def understand(source: Any, options: Options, sample: Training | None = None) -> Understood:
    """What `read` does, with the choices that it made. A part of large data follows those of a `sample`."""
    with _builder(source, options) as builder:
        name, labels = _labels(builder, sample.classes if sample else None)
        if sample:
            builder.follow_schema(sample.schema, {column.name for column in sample.schema})
        else:
            builder.infer_columns()
        reading = builder.reading() | {"label": name}
        y, positive = (labels.y, labels.positive) if labels else (None, None)
        bags = builder.bags(positive=positive, reading=reading, labels=y)
    if labels is not None:
        kept, labels = labels.known()
        bags, y = bags if kept is None else bags[kept], labels.y
    for part in () if sample else _by_table(bags):
        warn_of_spellings(part)
    if bags.as_of is None and not (bags.tabular or takes_all_rows(options)):
        refuse_unnoticed_as_of(bags, builder.roles.ignore | builder.roles.trust)
    if labels is not None and name and not sample:
        _check_labels(bags, name, labels, builder.per_case.table, builder.roles, options)
    return Understood(bags, y, builder.choices())


def _check_labels(
    bags: Bags, name: str, labels: Labels, table: Table, roles: Roles, options: Options
) -> None:
    """Stop if the label or the cases are in doubt, and warn of what seems to give the label away."""
    told, plain = labels.y if labels.numeric else labels.codes, bags.tabular and options.bag is None
    named = options.label is not None or options.labels is not None or name == table.label
    guessed = not named and name.casefold() not in LABEL_NAMES
    if plain and guessed:
        refuse_doubtful_label(bags, name, table, numeric=labels.numeric)
    if plain:
        refuse_unnoticed_bags(bags, labels.codes, table.source)
    if guessed:
        refuse_rival_label(bags, name, labels.classes, table)
    if name not in roles.trust:
        refuse_contradictions(bags, labels.codes, name)
    if roles.as_of and roles.as_of not in roles.trust and not table.match(LABEL_END):
        refuse_telling_as_of(bags, told, roles.as_of)
    for part in _by_table(bags):
        (warn_of_copies if labels.numeric else warn_of_leaks)(part, told, roles.trust)
        if bags.as_of is None and not (bags.tabular or takes_all_rows(options)):
            for column in part.of_kind("time") or part.of_kind("date"):
                check_telling_times(part, column, told)


def _by_table(bags: Bags) -> Iterator[Bags]:
    """The cases with each table's columns alone, less the identifiers. The features go with the first."""
    for name in bags.tables:
        own = (each for each in bags.columns if name == (bags.table if each.scope == "bag" else each.table))
        filled = (each for each in own if each.scope == "bag" or bags.on(name).n_rows)
        yield bags.on(name).only(tuple(each for each in filled if not each.identifier))


@contextmanager
def _builder(
    source: Any, options: Options, model: Training | None = None, needed: Collection[str] = ()
) -> Iterator[Builder]:
    known = model.schema if model else ()
    if options.is_database:
        with open_database(source) as database:
            yield DatabaseBuilder(database, options, known if model else None)
        return
    with open_tables(source, options) as (table, cases):
        yield BagsBuilder(table, cases, *settle_roles(table, cases, options, model, needed), known)


def read_labels(source: Any, options: Options) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each bag's id and label, without the work of reading its attributes."""
    with _builder(source, options) as builder:
        if (labels := _labels(builder)[1]) is None:
            raise DataError(f"{builder.per_case.table.source} has no labels. Give --label.")
        kept, labels = labels.known()
        return builder.per_case.grouping.ids[slice(None) if kept is None else kept], labels.y


def settle_roles(
    table: Table,
    cases: Table | None,
    options: Options,
    model: Training | None = None,
    needed: Collection[str] = (),
) -> tuple[Options, Roles]:
    """What each column is for, from the names alone. With a `model`, they become the names that it knows."""
    table.join_time(options.time or options.remembered.get("time"))
    if model:
        align(table, model.schema, needed, options, cases)
    options = with_markers(options, [table, *filter(None, [cases])])
    if model:
        return options, prediction_roles(table, cases, options, model.schema, tabular=model.tabular)
    return options, training_roles(table, cases, options)


@contextmanager
def open_tables(source: Any, options: Options) -> Iterator[tuple[Table, Table | None]]:
    """The rows, and the bag table if there is one."""
    with ExitStack() as stack:
        rows = stack.enter_context(open_table(source, options, may_be_empty=options.bag_table is not None))
        cases = None
        if options.bag_table is not None:
            cases = stack.enter_context(open_table(options.bag_table, options.for_bag_table()))
            cases.source = "The bag table" if cases.source == SOURCE else cases.source
        yield rows, cases


def _labels(builder: Builder, known: Sequence[Label] | None = None) -> tuple[str | None, Labels | None]:
    roles, per_case = builder.roles, builder.per_case
    if per_case.options.labels is not None:
        return separate_labels(per_case.options, per_case.grouping, roles.bag, known)
    if roles.label is None:
        return None, None
    return roles.label, bag_labels(
        per_case.take(roles.label), per_case.grouping, roles.kinds.get(roles.label), known
    )


def as_remembered(options: Options, model: Training) -> Options:
    before = model.reading
    if options.positive is not None and not model.classes:
        raise DataError("The model predicts a number, so it has no positive class.")
    if options.positive is not None and named_class(options.positive, model.classes) != model.classes[-1]:
        raise DataError(f"The model's positive class is {model.classes[-1]!r}; only training can change it.")
    return replace(
        options,
        positive=None,
        missing=(*options.missing, *before.get("missing", ())),
        bag_label=options.bag_label or before.get("bag_label"),
        time_zone=options.time_zone or before.get("time_zone"),
        attributes=() if "width" in before else [column.source for column in model.schema],
        remembered=before,
    )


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
    builder = BagsBuilder(table, None, Options(), Roles())
    builder.infer_columns()
    return builder.bags()


def conform(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Bags whose `needed` columns have the names, kinds and spellings of a model's schema.

    Named columns match by name, in any order; others match by position, and then all must be there. A
    column that is unlike the model's training data draws a warning, once.
    """
    bags = _followed(X, schema, needed)
    described = (each for each in schema if each.name in needed and each.kind != "time")
    unchecked = [column for column in described if column not in bags._store.checked]
    for column in unchecked:
        warn_of_changes(column, bags)
    return bags.with_store(checked=bags._store.checked.union(unchecked))


def _followed(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    time = next((column for column in schema if column.kind == "time"), None)
    if time and time.clock.cut and (not isinstance(X, Bags) or X.as_of is None):
        raise lacks_as_of()
    if not isinstance(X, Bags):
        return _from_table(memory_table(X), schema, needed, time)
    if time and (X.time is None or X.time.clock.dated != time.clock.dated):
        held = "dates" if time.clock.dated else "plain numbers"
        raise DataError(f"The model needs the rows' time, as {held}. Give g3p.read time={time.name!r}.")
    if time and X.time and not time.clock.dated:
        refuse_other_epoch(X.time.clock, time.clock)
    if time and X.time and (unit := time_unit(X.time.clock.unit, time.clock)) != X.time.clock.unit:
        counted = replace(X.time, clock=replace(X.time.clock, unit=unit))
        X = X.with_store(columns=tuple(counted if each is X.time else each for each in X.columns))
    known = {column.name: column for column in schema}
    aligned = X.named or not schema or [column.name for column in X.columns] == list(known)
    alike = {each.name for each in X.columns if _is_alike(each, known.get(each.name, each))}
    if aligned and alike.issuperset(needed):
        return X
    return _retyped(X, schema, needed)


def _is_alike(column: Column, known: Column) -> bool:
    """Whether reading a column as the model does would leave it as it is."""
    if column.kind != known.kind or not set(known.spelling.missing) <= set(column.spelling.missing):
        return column.kind == "time" and known.kind in ("time", "date")
    return not known.spelling.categories or all(
        respelt(each, known.spelling) == each for each in column.codes
    )


def _from_table(table: Table, schema: Sequence[Column], needed: Collection[str], time: Column | None) -> Bags:
    align(table, schema, needed, Options())
    roles = Roles(time=time.name if time else None, kinds={column.source: column.kind for column in schema})
    builder = BagsBuilder(table, None, Options(), roles, schema)
    builder.follow_schema(schema, set(needed))
    return builder.bags()


def _retyped(bags: Bags, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Excluded columns are candidates too: what few rows made look like an id may be a category."""
    store = bags._store
    held: list[tuple[Column, Any]] = [(column, store.values[column.name]) for column in store.columns]
    for frame, blank in (
        *((rows.excluded, Column("", table=name)) for name, rows in store.tables.items()),
        (store.excluded_features, Column("", scope="bag")),
    ):
        if frame is not None and store.named:
            taken = {column.name for column, _ in held}
            held += [(replace(blank, name=name), frame[name]) for name in frame if name not in taken]

    def fetch(place: int, _: bool) -> Any:
        column, values = held[place]
        if isinstance(values, pd.Series):
            return stored(values)
        series = pd.Series(column.decoded(values))
        return stored(series.astype(str).where(series.notna()) if column.kind == "date" else series)

    table = Table(
        source="The data", names=[column.name for column, _ in held], fetch=fetch, named=store.named
    )
    time = next((column.name for column in store.columns if column.kind == "time"), None)
    align(table, schema, needed, Options(time=time))
    known = {column.name: column for column in schema}
    typed: dict[Column, NDArray[Any]] = {}
    calendar = Calendar.of(bags.time.clock, [bags.ends]) if bags.time else Calendar()
    for name, (column, values) in zip(table.names, held, strict=True):
        wanted = known.get(name, column)
        if _is_alike(column, wanted) and not isinstance(values, pd.Series):
            typed[replace(column, name=name)] = values
        elif name in needed:
            found, values = read_as(RawColumn(table, name, table.take(name), Options()), wanted, calendar)
            spelling = replace(found.spelling, unit=found.spelling.unit or column.spelling.unit)
            typed[replace(found, scope=column.scope, table=column.table, spelling=spelling)] = values
        elif not isinstance(values, pd.Series):
            typed[replace(column, name=name)] = values
    values = {column.name: each for column, each in typed.items()}
    tables = {
        name: rows
        if rows.excluded is None
        else replace(rows, excluded=rows.excluded.drop(columns=list(values), errors="ignore"))
        for name, rows in store.tables.items()
    }
    return bags.with_store(columns=tuple(typed), values=values, tables=tables, named=True)
