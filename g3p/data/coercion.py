"""Turning whatever an estimator is given into `Bags`."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from g3p.data.alignment import align
from g3p.data.assembly import Assembly
from g3p.data.bags import Bags, Column
from g3p.data.formats.memory import memory_table
from g3p.data.options import BAG_NAMES, Options
from g3p.data.roles import Roles
from g3p.data.table import Table
from g3p.errors import G3PWarning


def as_bags(X: Any) -> Bags:
    """A list of 2-D arrays or frames, or a 3-D array, as bags; a table as bags of one row."""
    if isinstance(X, Bags):
        return X
    table = memory_table(X)
    if bag := table.match(*BAG_NAMES):
        message = f"Column {bag!r} is taken as an attribute. To group the rows by it, use g3p.read first."
        warnings.warn(message, G3PWarning, stacklevel=3)
    assembly = Assembly(table, Options(), Roles())
    assembly.infer_attributes()
    return assembly.bags()


def conform(X: Any, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    """Bags whose `needed` columns have the names and kinds of a model's schema.

    Named columns match by name, in any order; others match by position, and then all must be there.
    """
    kinds = {column.name: column.kind for column in schema}
    if not isinstance(X, Bags):
        return _typed(memory_table(X), schema, needed)
    present = {column.name: column.kind for column in X.columns}
    aligned = X.named or not schema or list(present) == list(kinds)
    alike = {name for name, kind in present.items() if kinds.get(name, kind) == kind}
    return (
        X if aligned and alike.issuperset(needed) else X.with_cells_of(_typed(_as_table(X), schema, needed))
    )


def _typed(table: Table, schema: Sequence[Column], needed: Collection[str]) -> Bags:
    align(table, schema, needed, Options())
    kinds = {column.name: column.kind for column in schema}
    roles = Roles(kinds=kinds, ignore=frozenset(table.names).difference(kinds))
    assembly = Assembly(table, Options(), roles)
    assembly.follow_schema(set(needed))
    return assembly.bags()


def _as_table(bags: Bags) -> Table:
    """The attributes, and the set-aside columns too: what few rows made look like an id may be a level."""
    attributes, aside = [column.name for column in bags.columns], bags.aside
    names = [*attributes, *aside] if bags.named else attributes

    def fetch(place: int) -> pd.Series:
        name = names[place]
        return bags.to_frame([name])[name] if place < len(attributes) else aside[name]

    return Table(source="The data", names=names, fetch=fetch, named=bags.named)
