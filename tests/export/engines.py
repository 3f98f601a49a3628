"""Running exported Python and SQL."""

import sqlite3

import duckdb

from g3p.export.formats import export
from tests.rules.awkward import BAG_COLUMN, records

ENGINES = {
    "sqlite": lambda: sqlite3.connect(":memory:"),
    "duckdb": lambda: duckdb.connect(config={"threads": 1}),
}


def python_module(model):
    namespace = {}
    exec(export(model, "python"), namespace)
    return namespace


def by_python(model, bags):
    predict, rows = python_module(model)["predict"], records(bags)
    return [predict(rows[start:end]) for start, end in zip(bags.offsets, bags.offsets[1:], strict=False)]


def by_sql(connection, model, bags):
    types = {column.name: "TEXT" if column.nominal else "DOUBLE PRECISION" for column in bags.columns}
    rows = [list(row.values()) for row in records(bags)]
    fill(connection, types | {BAG_COLUMN: "INTEGER"}, rows)
    ids, predictions = zip(*connection.execute(export(model, "sql")).fetchall(), strict=True)
    assert list(ids) == bags.ids.tolist()
    return list(predictions)


def fill(connection, types, rows, table="data"):
    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items())
    connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE TABLE {table} ({columns})")
    marks = ", ".join([f"({', '.join('?' * len(types))})"] * len(rows))
    connection.execute(f"INSERT INTO {table} VALUES {marks}", [cell for row in rows for cell in row])
