"""Turning whatever an estimator is given into `Bags`."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from g3p.data.alignment import align, lacks_as_of
from g3p.data.assembly import Assembly
from g3p.data.bags import Bags
from g3p.data.cells import Cells, respelt
from g3p.data.changes import changes
from g3p.data.columns import Column
from g3p.data.formats.memory import memory_table
from g3p.data.options import BAG_NAMES, Options
from g3p.data.roles import Roles
from g3p.data.sheet import read_as
from g3p.data.table import Table
from g3p.data.times import time_unit
from g3p.errors import DataError, G3PWarning
from g3p.records import replace


def as_bags(X: Any) -> Bags:
    """A list of 2-D arrays or frames, or a 3-D array, as bags; a table as bags of one row."""
    if isinstance(X, Bags):
        return X
    table = memory_table(X)
    if bag := table.match(*BAG_NAMES):
        message = f"Column {bag!r} is taken as an attribute. To group the rows by it, use g3p.read first."
        warnings.warn(message, G3PWarning, stacklevel=3)
    assembly = Assembly(table, None, Options(), Roles())
    assembly.infer_attributes()
    return assembly.bags()


def conform(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Bags whose `needed` columns have the names, kinds and spellings of a model's schema.

    Named columns match by name, in any order; others match by position, and then all must be there. A
    column that is unlike the model's training data draws a warning, once.
    """
    bags = _followed(X, schema, needed)
    described = (each for each in schema if each.name in needed and each.kind != "time")
    unchecked = [column for column in described if column not in bags._store.checked]
    for change in (change for column in unchecked for change in changes(column, bags)):
        warnings.warn(change, G3PWarning, stacklevel=4)
    return bags.with_store(checked=bags._store.checked.union(unchecked))


def _followed(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    time = next((column for column in schema if column.kind == "time"), None)
    if time and time.clock.cut and (not isinstance(X, Bags) or X.as_of is None):
        raise lacks_as_of()
    if not isinstance(X, Bags):
        return _typed(memory_table(X), schema, needed, time)
    if time and (X.time is None or X.time.clock.dated != time.clock.dated):
        held = "dates" if time.clock.dated else "plain numbers"
        raise DataError(f"The model needs the rows' time, as {held}. Give g3p.read time={time.name!r}.")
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
        return column.kind == known.kind == "time"
    return not known.spelling.categories or all(
        respelt(each, known.spelling) == each for each in column.codes
    )


def _typed(table: Table, schema: Sequence[Column], needed: Collection[str], time: Column | None) -> Bags:
    align(table, schema, needed, Options())
    roles = Roles(time=time.name if time else None, kinds={column.name: column.kind for column in schema})
    assembly = Assembly(table, None, Options(), roles, time.clock if time else None)
    assembly.follow_schema(schema, set(needed))
    return assembly.bags()


def _retyped(bags: Bags, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Set-aside columns are candidates too: what few rows made look like an id may be a level."""
    store = bags._store
    held: list[tuple[Column, Any]] = [(column, store.values[column.name]) for column in store.columns]
    for frame, blank in (
        *((rows.excluded, Column("", table=name)) for name, rows in store.tables.items()),
        (store.excluded_features, Column("", scope="bag")),
    ):
        if frame is not None and store.named:
            taken = {column.name for column, _ in held}
            held += [(replace(blank, name=name), frame[name]) for name in frame if name not in taken]

    def fetch(place: int) -> pd.Series:
        column, cells = held[place]
        if isinstance(cells, pd.Series):
            return cells
        series = pd.Series(column.decoded(cells))
        return series.astype(str).where(series.notna()) if column.kind == "date" else series

    table = Table(
        source="The data", names=[column.name for column, _ in held], fetch=fetch, named=store.named
    )
    time = next((column.name for column in store.columns if column.kind == "time"), None)
    align(table, schema, needed, Options(time=time))
    known = {column.name: column for column in schema}
    typed: dict[Column, NDArray[Any]] = {}
    for name, (column, cells) in zip(table.names, held, strict=True):
        wanted = known.get(name, column)
        if _is_alike(column, wanted) and not isinstance(cells, pd.Series):
            typed[replace(column, name=name)] = cells
        elif name in needed:
            found, cells = read_as(Cells(table, name, table.take(name), Options()), wanted)
            spelling = replace(found.spelling, unit=found.spelling.unit or column.spelling.unit)
            typed[replace(found, scope=column.scope, table=column.table, spelling=spelling)] = cells
        elif not isinstance(cells, pd.Series):
            typed[replace(column, name=name)] = cells
    cells = {column.name: each for column, each in typed.items()}
    tables = {
        name: rows
        if rows.excluded is None
        else replace(rows, excluded=rows.excluded.drop(columns=list(cells), errors="ignore"))
        for name, rows in store.tables.items()
    }
    return bags.with_store(columns=tuple(typed), values=cells, tables=tables, named=True)
