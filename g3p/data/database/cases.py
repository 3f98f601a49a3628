"""Finding a database's cases, and settling what the schema and the options say of each column."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from g3p.data.database.schema import CASES, Plan, Schema, plan_joins
from g3p.data.database.sources import Database, open_database
from g3p.data.database.tables import Tables
from g3p.data.findings import holding
from g3p.data.formats.frames import frame_table
from g3p.data.options import BAG_NAMES, NONE, Options
from g3p.data.roles import AS_OF_NAME, Roles, as_of_column, listed_markers, prediction_roles, training_roles
from g3p.data.table import Table, notice
from g3p.errors import DataError, suggestion
from g3p.records import replace

_TYPE_OPTIONS = {"nominal": "category", "numeric": "number", "text": "text", "ignore": "excluded"}


def settled_schema(database: Database, options: Options) -> tuple[Schema, str | None]:
    """A model's or the one given; and the table that is the bag table, which is then read in no other way."""
    stored, given = Plan.of(options.remembered), options.bag_table
    written = None if options.schema is None else Schema.load(database.beside(options.schema))
    schema = stored.schema if stored else written or Schema(())
    links = set(replace(written, cases=schema.cases).for_cases().links) if stored and written else None
    if links not in (None, set(schema.links)):
        notice("The model keeps the schema that it was trained with, so --schema is not used.")
    own = database.match(CASES) if given is None else database.table_at(given)
    if given is None and schema.cases:
        own = database.find(schema.cases)
    if own and not stored and (linked := [each for each in schema.tables if database.match(each) == own]):
        schema = replace(schema, cases=linked[0])
    return schema.for_cases(), own


def open_cases(database: Database, schema: Schema, own: str | None, options: Options) -> Table | None:
    given, options = options.bag_table, replace(options.for_bag_table(), attributes=schema.columns(CASES))
    if own:
        return database.open(own, options)
    if isinstance(given, str) and re.fullmatch(r"\w+", given) and not os.path.exists(given):  # noqa: PTH110
        database.find(given)  # which suggests a table
    table = None if given is None else database.load(database.beside(given), options, CASES)
    if (
        table
        and schema.cases
        and not options.remembered.get("database")
        and not all(map(table.match, options.attributes))
    ):
        raise DataError(
            f"The schema says that the cases are {schema.cases}, but the bag table lacks its columns. "
            f"For cases that refer to {schema.cases}, replace that line with a link from `cases` to it."
        )
    return table


def sources_read(source: Any, options: Options) -> list[Any]:
    """A folder's bag table and tables, each as often as joins add to its size; none for another database."""
    if not os.path.isdir(os.path.expanduser(source)):  # noqa: PTH111, PTH112  # Path refuses a long query
        return []
    with open_database(source) as database, holding():
        schema, own = settled_schema(database, options)
        plan = Plan.of(options.remembered) or plan_joins(schema, lambda _: False, lambda _: False)
        paths = {name: database.tables[found][0] for name in schema.tables if (found := database.match(name))}
        paths[CASES] = database.tables[own][0] if own else database.beside(options.bag_table)
        grains = (plan.table(plan.grain(join.name)) for join in plan.joins)
        return [
            paths.get(name)
            for name in (CASES, *grains, *(each.table for each in plan.joins if not each.many))
        ]


def every_entity(tables: Tables) -> Table:
    """In place of a bag table: a case for each row of the table that the cases link to."""
    links = [link for link in tables.schema.parsed if CASES in (link.child, link.parent)]
    link = links[0]
    own, name, keys = (
        (link.keys, link.parent, link.parent_keys) if link.child == CASES else (link.parent_keys, *link[:2])
    )
    frame = pd.DataFrame(
        {
            each: pd.Categorical.from_codes((text := tables.key(name, key)).codes, text.categories)
            for each, key in zip(own, keys, strict=True)
        }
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
