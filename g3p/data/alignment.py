"""Matching the columns of new data to those that a model was trained on."""

from collections.abc import Collection, Sequence

from g3p.data.columns import Column
from g3p.data.options import NONE, Options
from g3p.data.table import Table, are_unnamed, listing, unnamed
from g3p.errors import DataError


def align(
    table: Table,
    schema: Sequence[Column],
    needed: Collection[str],
    options: Options,
    cases: Table | None = None,
) -> None:
    """Give the tables' columns the names that a model knows them by, and check that none is lacking."""
    names = [column.name for column in schema]
    times = [column.name for column in schema if column.kind == "time"]
    if renumbered := _renumbered(table, names):
        table.rename(renumbered)
        table.named = True
    elif not table.named:
        table.rename(_names_by_position(table, names, options))
        table.named = True
    elif are_unnamed(names) and len(names) == len(table.names) and not any(map(table.match, names)):
        table.rename(names)
    known, tables = set(names), [table, *filter(None, [cases])]
    for each in tables:
        exact = set(each.names)
        respelt = {each.match(name): name for name in names if name not in exact}
        each.rename([name if name in known else respelt.get(name, name) for name in each.names])
    present = {name for each in tables for name in each.names}
    wanted = [*(name for name in needed if name not in times), *(times if options.time is None else ())]
    if lacking := [name for name in wanted if name not in present]:
        own = any(column.scope == "bag" for column in schema if column.name == lacking[0])
        holder = cases if own and cases else table
        forgotten = own and not cases and options.remembered.get("bag_table")
        raise DataError(
            f"{holder.source} lacks the column {listing(lacking)}, which the model needs."
            + (" In training it came from a --bag-table." if forgotten else holder.hint(lacking[0], known))
        )


def lacks_as_of(column: str | None = None) -> DataError:
    usual = f"a bag table with the column {column!r}, or " if column else ""
    return DataError(
        "The model was trained with an as-of time and this data has none, so later rows would reach its "
        f"rules. Give {usual}--as-of with a column or a time; in Python, give g3p.read `as_of`."
    )


def _renumbered(table: Table, attributes: list[str]) -> list[str] | None:
    """The model's names for columns that are numbered from 0, as in pandas and scikit-learn."""
    count = len(attributes)
    if not table.named:
        numbers = list(map(str, range(len(table.names))))
        return (
            numbers if table.layout.get("format") == "DataFrame" and set(numbers) == set(attributes) else None
        )
    if attributes != list(map(unnamed, range(count))) or set(attributes) <= set(table.names):
        return None
    for prefix in ("", "x"):
        by_number = {f"{prefix}{place}": unnamed(place) for place in range(count)}
        if f"{prefix}0" in table.names or not (prefix or set(attributes) & set(table.names)):
            names = [by_number.get(name, name) for name in table.names]
            if names != table.names:
                return names
    return None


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
