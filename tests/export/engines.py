"""Running exported Python and SQL."""

import os
import sqlite3

import duckdb
import pytest

from g3p.export.formats import export
from tests.rules.awkward import BAG_COLUMN, records

EMBEDDED = sqlite3.Connection | duckdb.DuckDBPyConnection
ENGINES = {
    "sqlite": lambda: sqlite3.connect(":memory:"),
    "duckdb": lambda: duckdb.connect(config={"threads": 1}),
    "postgresql": lambda: _postgresql(),
}


def _postgresql():
    """G3P_TEST_POSTGRES names a server, as in `host=/tmp dbname=postgres`. Only temporary tables are made."""
    if not (server := os.environ.get("G3P_TEST_POSTGRES")):
        pytest.skip("set G3P_TEST_POSTGRES to a connection string")
    import psycopg

    return psycopg.connect(
        server, autocommit=True, options="-c search_path=pg_temp", cursor_factory=psycopg.RawCursor
    )


def python_module(model):
    namespace = {}
    exec(export(model, "python"), namespace)
    return namespace


def by_python(model, bags):
    predict, rows = python_module(model)["predict"], records(bags)
    return [predict(rows[start:end]) for start, end in zip(bags.offsets, bags.offsets[1:], strict=False)]


def by_sql(connection, model, bags):
    types = {
        column.name: "TEXT" if column.categories is not None else "DOUBLE PRECISION"
        for column in bags.columns
    }
    rows = [list(row.values()) for row in records(bags)]
    fill(connection, types | {BAG_COLUMN: "INTEGER"}, rows)
    ids, predictions = zip(*connection.execute(export(model, "sql")).fetchall(), strict=True)
    assert list(ids) == bags.ids.tolist()
    return list(predictions)


def fill(connection, types, rows, table="data"):
    columns = ", ".join('"{}" {}'.format(name.replace('"', '""'), kind) for name, kind in types.items())
    connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE TABLE {table} ({columns})")
    if rows:
        places = iter(range(1, len(rows) * len(types) + 1))
        mark = "?" if isinstance(connection, sqlite3.Connection) else "${}"
        marks = ", ".join(f"({', '.join(mark.format(next(places)) for _ in row)})" for row in rows)
        connection.execute(f"INSERT INTO {table} VALUES {marks}", [cell for row in rows for cell in row])


def plain_rows(frame):
    """A frame's rows as dicts of Python's own values, with dates as text."""
    dates = {name: str for name, kind in frame.dtypes.items() if kind.kind == "M"}
    cells = frame.astype(dates).astype(object)
    return cells.where(frame.notna(), None).to_dict("records")


def fill_from(connection, frame, table):
    kinds = {"i": "BIGINT", "f": "DOUBLE PRECISION", "M": "TIMESTAMP"}
    types = {name: kinds.get(kind.kind, "TEXT") for name, kind in frame.dtypes.items()}
    fill(connection, types, [list(row.values()) for row in plain_rows(frame)], table)
