"""Running exported Python and SQL. An engine that needs a server is skipped unless a variable names one."""

import os
import sqlite3
import tempfile
import warnings
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from g3p.data.reading import read
from g3p.export.dialects import DIALECTS
from g3p.export.formats import export
from g3p.learners.fitting import schema_of
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel
from g3p.models.model import RuleModel
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.parsing import parse_rule

ZONE = "America/New_York"  # of the sessions, so that a query which depends on that gives itself away


class Engine:
    """A connection, and the dialect that is exported for it."""

    quote, mark = '"', "?"

    def __init__(self, dialect):
        self.dialect, self.types = dialect, DIALECTS[dialect].types
        self.keeps_order = DIALECTS[dialect].keeps_order

    def load(self, table, frame, **types):
        """Make a table with the types that the dialect asks for, except for those that are given."""
        frame = frame if self.keeps_order else frame.assign(line=range(1, len(frame) + 1))
        kinds = {name: types.get(name) or self._type(column) for name, column in frame.items()}
        self._fill(self.quoted(table), frame, {self.quoted(name): kind for name, kind in kinds.items()})

    def quoted(self, name):
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def query(self, sql, *parameters):
        cursor = self.connection.cursor()
        cursor.execute(sql, *[parameters] * bool(parameters))
        return pd.DataFrame(list(cursor.fetchall()), columns=[column[0] for column in cursor.description])

    def score(self, model, rows=None, cases=None, **options):
        """Load any tables that are given, and run the model's query. Some engines need the rows numbered."""
        for table, frame in {"data": rows, "cases": cases}.items():
            if frame is not None:
                self.load(table, frame)
        if not self.keeps_order:
            unnamed = model.tabular and not model.origin.reading.get("bag")
            options = {"order": "line", "bag": "line" if unnamed else None} | options
        elif "order" not in options:
            options["order"] = "none"
        return in_order_of(self, self.query(export(model, "sql", dialect=self.dialect, **options)))

    def predict(self, *arguments, **options):
        return self.score(*arguments, **options)["prediction"].tolist()

    def _type(self, column):
        if column.dtype.kind in "iM":
            return "BIGINT" if column.dtype.kind == "i" else self._time_type(column.dt.tz is not None)
        return self.types["number" if column.dtype.kind == "f" else "text"]

    def _time_type(self, zoned):
        return self.types["zoned" if zoned else "time"].split()[0]

    def _fill(self, table, frame, kinds):
        cursor = self.connection.cursor()
        cursor.execute(f"DROP TABLE IF EXISTS {table}")
        cursor.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, kinds.items()))})")
        rows = [list(map(self._stored, row.values())) for row in plain_rows(frame)]
        cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([self.mark] * len(kinds))})", rows)

    def _stored(self, value):
        return value


class Sqlite(Engine):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.connection = sqlite3.connect(":memory:")

    def _stored(self, value):
        return value.isoformat() if isinstance(value, datetime) else value


class DuckDb(Engine):
    def __init__(self, dialect):
        super().__init__(dialect)
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute(f"SET GLOBAL TimeZone = '{ZONE}'")

    def query(self, sql, *parameters):
        return self.connection.execute(sql, parameters).df()

    def _fill(self, table, frame, kinds):
        self.connection.register("given", _arrow(frame))
        self.connection.execute(f"CREATE OR REPLACE TABLE {table} AS {_casts(kinds)} FROM given")


class Postgres(Engine):
    """G3P_TEST_POSTGRES is such as `host=127.0.0.1 user=postgres`. Only temporary tables are made."""

    mark = "%s"

    def __init__(self, dialect):
        super().__init__(dialect)
        server = _setting("G3P_TEST_POSTGRES")
        import psycopg

        options = f"-c search_path=pg_temp -c timezone={ZONE} -c jit=off"
        self.connection = psycopg.connect(server, autocommit=True, options=options)

    def query(self, sql, *parameters):
        import psycopg

        cursor = psycopg.RawCursor(self.connection).execute(sql, parameters)
        return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])


class MySql(Engine):
    """G3P_TEST_MYSQL is such as `mysql://root@127.0.0.1:3306/test`. Tables in that database are replaced."""

    quote, mark = "`", "%s"

    def __init__(self, dialect):
        super().__init__(dialect)
        url = urlsplit(_setting("G3P_TEST_MYSQL"))
        import pymysql

        login = {"user": url.username, "password": url.password or "", "database": url.path[1:]}
        self.connection = pymysql.connect(host=url.hostname, port=url.port or 3306, autocommit=True, **login)

    def query(self, sql, *parameters):
        return super().query(sql.replace("?", "%s") if parameters else sql, *parameters)

    def _stored(self, value):
        return value.tz_convert(None) if isinstance(value, datetime) and value.tzinfo else value


class Spark(Engine):
    """G3P_TEST_SPARK is Spark's master, such as `local[1]`."""

    quote = "`"

    def __init__(self, dialect):
        super().__init__(dialect)
        master = _setting("G3P_TEST_SPARK")
        from pyspark.sql import SparkSession

        settings = {
            "spark.sql.session.timeZone": ZONE,
            "spark.sql.shuffle.partitions": 1,
            "spark.ui.enabled": False,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
        }
        self.session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
        self._folder = tempfile.TemporaryDirectory()

    def query(self, sql, *parameters):
        found = self.session.sql(sql, dict(zip(["as_of"], parameters, strict=False)))
        return pd.DataFrame(list(map(tuple, found.collect())), columns=found.columns)

    def _fill(self, table, frame, kinds):
        from pyarrow.parquet import write_table

        path = Path(tempfile.mkdtemp(dir=self._folder.name), "table.parquet")
        write_table(_arrow(frame), path)
        self.session.sql(f"CREATE OR REPLACE TEMP VIEW {table} AS {_casts(kinds)} FROM parquet.`{path}`")


ENGINES = {
    "duckdb-default": (DuckDb, "default"),
    "duckdb": (DuckDb, "duckdb"),
    "sqlite": (Sqlite, "sqlite"),
    "postgres-default": (Postgres, "default"),
    "mysql": (MySql, "mysql"),
    "spark": (Spark, "spark"),
}


@cache
def connected(kind, dialect):
    return kind(dialect)


def _setting(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


def _arrow(frame):
    plain = frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))
    return pa.table(
        {f"c{n}": pa.array(column, from_pandas=True) for n, (_, column) in enumerate(plain.items())}
    )


def _casts(kinds):
    return "SELECT " + ", ".join(
        f"CAST(c{n} AS {kind}) AS {name}" for n, (name, kind) in enumerate(kinds.items())
    )


def plain_rows(frame):
    """A frame's rows as dicts of Python's own values, with None for a missing one."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def python_module(model, **options):
    namespace = {}
    exec(export(model, "python", **options), namespace)
    return namespace


def made_for(bags):
    return {"schema": tuple(each.bare() for each in bags.columns), "origin": Origin(reading=bags.reading)}


def telling_card(conditions, bags):
    """A card whose total tells which of the conditions hold."""
    items = tuple(Variable.rule(each, 2**n) for n, each in enumerate(conditions))
    return ScorecardModel(classes=(0, 1), variables=items, intercept=-3, slope=1e-4, **made_for(bags))


def rule_on(text, rows, bag="id", **options):
    """A typed rule with the description of its columns that fitting would store, and what it predicts."""
    with warnings.catch_warnings(action="ignore"):
        bags, _ = read(rows, bag=bag, **{"label": "none"} | options)
    rule = bind_rule(parse_rule(text), bags.columns)
    model = RuleModel(classes=(0, 1), rule=rule, tabular=bags.tabular, origin=Origin(reading=bags.reading))
    return replace(model, schema=schema_of(model, bags)), model.predict(bags).tolist()


def in_order_of(engine, table):
    """The table as it is, or sorted for an engine that keeps no order. Two cases may have the same as-of."""
    keys = [key for key in ("bag", "as_of", "total", "probability", "prediction") if key in table]
    return table if engine.keeps_order else table.sort_values(keys)


def assert_same_table(engine, found, expected):
    assert set(found) == set(expected)
    expected = in_order_of(engine, expected)
    for name in expected.columns.drop("as_of", errors="ignore"):
        numbers = expected[name].dtype.kind in "fib"
        values = (found[name].astype(float) if numbers else found[name]).tolist()
        assert values == pytest.approx(expected[name].astype(float if numbers else object).tolist(), abs=1e-9)
