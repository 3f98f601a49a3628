"""Matching the columns of new data to those that a model was trained on."""

from collections.abc import Collection, Sequence

from g3p.data.bags import Column
from g3p.data.options import NONE, Options
from g3p.data.table import Table, are_unnamed, listing, unnamed
from g3p.errors import DataError


def align(table: Table, schema: Sequence[Column], needed: Collection[str], options: Options) -> None:
    """Give a table's columns the names that a model knows them by, and check that none is lacking."""
    names = [column.name for column in schema]
    if not table.named:
        table.rename(_names_by_position(table, names, options))
        table.named = True
    elif are_unnamed(names) and len(names) == len(table.names) and not any(map(table.match, names)):
        table.rename(names)
    exact = set(table.names)
    respelt = {table.match(name): name for name in names if name not in exact}
    known = set(names)
    table.rename([name if name in known else respelt.get(name, name) for name in table.names])
    if lacking := [name for name in needed if name not in table.names]:
        raise DataError(
            f"{table.source} lacks the column {listing(lacking)}, which the model needs."
            + table.hint(lacking[0], besides=known)
        )


def _names_by_position(table: Table, attributes: list[str], options: Options) -> list[str]:
    """Unnamed columns stand as in training, with or without the label, or else are just the attributes."""
    width, before = len(table.names), options.remembered
    trained = [unnamed(place) for place in range(before.get("width", 0))]
    unlabelled = [name for name in trained if name != before.get("label")]
    declared = {name for name in (table.bag, table.label) if name}
    given = (str(key) for key in (options.bag, options.label) if key not in (None, NONE))
    placed = declared | {table.find(key, "--bag or --label") for key in given}
    if not declared and placed <= {before.get("bag"), before.get("label")} and width == len(trained):
        return trained
    if not placed and width == len(unlabelled):
        return unlabelled
    if width - len(placed) != len(attributes):
        raise DataError(
            f"X has {width - len(placed)} features, but g3p is expecting {len(attributes)} features as "
            f"input. {table.source} has no column names, so its columns are matched by position."
        )
    remaining = iter(attributes)
    kept = {name: name if name in declared else f"{name} of the file" for name in placed}
    return [kept.get(name) or next(remaining) for name in table.names]
