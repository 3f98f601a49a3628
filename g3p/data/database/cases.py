"""Finding a database's cases, and settling what the schema and the options say of each column."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from g3p.data.database.schema import CASES, Plan, Schema
from g3p.data.database.sources import Database
from g3p.data.database.tables import Tables
from g3p.data.formats.frames import frame_table
from g3p.data.options import BAG_NAMES, NONE, Options
from g3p.data.roles import AS_OF_NAME, Roles, as_of_column, listed_markers, prediction_roles, training_roles
from g3p.data.table import Table
from g3p.errors import DataError, suggestion
from g3p.records import replace

_TYPE_OPTIONS = {"nominal": "category", "numeric": "number", "text": "text", "ignore": "excluded"}


def with_cases(database: Database, schema: Schema, options: Options) -> tuple[Schema, Table | None]:
    """The bag table, if there is one. A table that serves as it is no longer read in any other way."""
    given = options.bag_table
    own = database.match(CASES) if given is None else database.table_at(given)
    if given is None and schema.cases:
        own = database.find(schema.cases)
    if own and not options.remembered:
        schema = replace(
            schema, cases=next((each for each in schema.tables if database.match(each) == own), own)
        )
    schema = schema.for_cases()
    options = replace(options.for_bag_table(), attributes=schema.columns(CASES))
    if own:
        return schema, database.open(own, options)
    return schema, None if given is None else database.load(database.beside(given), options, "of cases")


def every_entity(tables: Tables) -> Table:
    """In place of a bag table: a case for each row of the table that the cases link to."""
    links = [link for link in tables.schema.parsed if CASES in (link.child, link.parent)]
    link = links[0]
    own, name, keys = (
        (link.keys, link.parent, link.parent_keys) if link.child == CASES else (link.parent_keys, *link[:2])
    )
    frame = pd.DataFrame(
        {each: tables.key(name, key).to_series() for each, key in zip(own, keys, strict=True)}
    )
    if lacking := sorted(tables.schema.keys(CASES) - set(own)):
        raise DataError(f"The schema's cases have the key {lacking[0]!r} too, so they need a --bag-table.")
    table = frame_table(frame.dropna().drop_duplicates())
    table.source, table.label_last = tables[name].source, False
    return table


def case_roles(table: Table, schema: Schema, options: Options, known: Sequence[Any] | None) -> Roles:
    """The id is `id` or else the first key, and the as-of is `as_of` or else the cases' own time."""
    before = options.remembered
    first = next(link for link in schema.parsed if CASES in (link.child, link.parent))
    key = (first.keys if first.child == CASES else first.parent_keys)[-1]
    bag = options.bag or table.match(before.get("bag"), *BAG_NAMES, "id") or key
    usual = table.match(
        before.get("as_of"), schema.times.get(CASES), *filter(AS_OF_NAME.fullmatch, table.names)
    )
    if options.as_of is not None:
        usual = None if options.as_of == NONE else as_of_column(table, options)
    aside = [*schema.keys(CASES), *filter(None, [usual])]
    unset: dict[str, Any] = dict.fromkeys(["as_of", "time", "time_unit", "bag_table"])
    own: dict[str, Any] = {
        option: [key for key in _keys(getattr(options, option), table) if table.match(key)]
        for option in (*_TYPE_OPTIONS, "trust")
    }
    plain = replace(options, **unset, **own, bag=bag, remembered={**before, "time": None, "as_of": None})
    if known is not None:
        return replace(prediction_roles(table, None, plain, known, tabular=False), as_of=usual)
    roles = training_roles(table, None, replace(plain, ignore=[*plain.ignore, *aside]))
    return replace(
        roles, as_of=usual, ignore=roles.ignore - (set(aside) - set(map(table.match, own["ignore"])))
    )


def with_options(plan: Plan, tables: Tables, options: Options) -> Schema:
    """The schema, with what the options say of columns in place of what it does."""
    schema, cases = plan.schema, tables[CASES]

    def meant(option: str) -> list[str]:
        keys = _keys(getattr(options, option), cases)
        return [name for key in keys for name in _columns_meant(key, plan, tables, option)]

    types: dict[str, Any] = {name: kind for option, kind in _TYPE_OPTIONS.items() for name in meant(option)}
    missing = dict(schema.missing)
    for key, _, markers in (each.rpartition("=") for each in options.missing if "=" in each):
        for name in _columns_meant(key, plan, tables, "missing"):
            missing[name] = (*missing.get(name, ()), *listed_markers(markers, options, cases))
    return replace(
        schema, types={**schema.types, **types}, missing=missing, trust=(*schema.trust, *meant("trust"))
    )


def _columns_meant(key: str, plan: Plan, tables: Tables, option: str) -> list[str]:
    """A feature, or any column whose name ends so, as a schema names it."""
    if own := tables[CASES].match(key):
        return [f"{CASES}.{own}"]
    named = {
        f"{prefix}.{column}": f"{join.table}.{column}"
        for join in plan.joins
        for prefix in (join.name, join.table)
        for column in tables[join.table].names
    }
    ending = f".{key}".casefold()
    found = {source for name, source in named.items() if f".{name}".casefold().endswith(ending)}
    if found or tables.options(CASES).remembered.get("database"):  # a model may not read its table at all
        return sorted(found)
    hint = suggestion(key, [*tables[CASES].names, *named, *(name.rpartition(".")[2] for name in named)])
    raise DataError(f"The database has no column {key!r} for --{option}.{hint}")


def _keys(given: Sequence[Any], cases: Table) -> Iterator[str]:
    for key in map(str, given):
        yield from [key] if cases.match(key) else filter(None, map(str.strip, key.split(",")))
