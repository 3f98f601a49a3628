"""The exported query beside a hand-written one for the same card, on a million made-up rows."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd
import psycopg

import g3p
from g3p.export.formats import export
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel
from g3p.models.variables import Variable
from reports.harness import Study

NAMES = ("duckdb", "postgres")
_ROWS, _IDS = 1_000_000, 20_000
_TYPES = {"i": "BIGINT", "f": "DOUBLE PRECISION", "M": "TIMESTAMP", "O": "TEXT"}
_Execute = Callable[[str], Any]


class Job(NamedTuple):
    card: dict[str, int]  # the points of each rule
    options: dict[str, Any]  # of the export
    by_hand: str  # a query for `bag`, `total` and `probability`


def _by_hand(keys: str, total: str, source: str) -> str:
    totals = f"SELECT {keys}, {total} AS total FROM {source}"
    return f"SELECT *, 1 / (1 + EXP(2.6 - 0.3 * CAST(total AS FLOAT8))) AS probability FROM ({totals}) AS t"


_WINDOWS = {
    "AT LEAST 2 rows HAVE discount > 8": -2,
    "SOME row IN THE LAST 30 DAYS HAS discount <= 1.4": -2,
    "SUM OF discount (IN THE LAST 30 DAYS) <= 6.005": 3,
    "MEAN OF spend > 30.0001": -3,
    "DAYS SINCE LAST row > 14": 2,
    "AT LEAST 2 rows IN THE LAST 60 DAYS HAVE spend > 50": -2,
}
_WINDOWS_TOTAL = """
    CASE WHEN COUNT(*) FILTER (WHERE discount > 8) >= 2 THEN -2 ELSE 0 END
    + CASE WHEN BOOL_OR(time >= {0} - {1} AND discount <= 1.4) THEN -2 ELSE 0 END
    + CASE WHEN COALESCE(SUM(discount) FILTER (WHERE time >= {0} - {1}), 0) <= 6.005 THEN 3 ELSE 0 END
    + CASE WHEN AVG(spend) > 30.0001 THEN -3 ELSE 0 END
    + CASE WHEN MAX(time) < {0} - {3} THEN 2 ELSE 0 END
    + CASE WHEN COUNT(*) FILTER (WHERE time >= {0} - {2} AND spend > 50) >= 2 THEN -2 ELSE 0 END"""
_DAYS = [f"INTERVAL '{days} days'" for days in (30, 60, 14)]
_HOURS = [f"INTERVAL '{24 * days} hours'" for days in (30, 60, 14)]
_AGE = " + CASE WHEN age > 60 THEN 1 ELSE 0 END"
_JOIN = "{0}households AS c LEFT JOIN {0}trips AS r ON r.id = c.id AND r.time < c.as_of"
_GROUPS = " GROUP BY c.id, as_of, age"
_CASES = {"table": "trips", "bag_table": "households"}
JOBS = {
    "windows and recency": Job(
        _WINDOWS | {"age > 60": 1},
        _CASES,
        _by_hand(
            "c.id AS bag, as_of", _WINDOWS_TOTAL.format("as_of", *_DAYS) + _AGE, _JOIN.format("") + _GROUPS
        ),
    ),
    "the same, with time zones": Job(
        _WINDOWS | {"age > 60": 1},
        {"table": "zoned_trips", "bag_table": "zoned_households"},
        _by_hand(
            "c.id AS bag, as_of",
            _WINDOWS_TOTAL.format("as_of", *_HOURS) + _AGE,
            _JOIN.format("zoned_") + _GROUPS,
        ),
    ),
    "one as-of, no bag table": Job(
        _WINDOWS,
        {"table": "trips", "as_of": "2024-12-01"},
        _by_hand(
            "id AS bag",
            _WINDOWS_TOTAL.format("TIMESTAMP '2024-12-01'", *_DAYS),
            "trips WHERE time < TIMESTAMP '2024-12-01' GROUP BY id",
        ),
    ),
    "a burst": Job(
        {"AT LEAST 3 rows WITHIN 2 DAYS HAVE spend > 20": 2, "MAX OF spend > 150": 1},
        _CASES,
        _by_hand(
            "id AS bag, as_of",
            """CASE WHEN BOOL_OR(spend > 20 AND time - second_before <= INTERVAL '2 days') THEN 2 ELSE 0 END
            + CASE WHEN MAX(spend) > 150 THEN 1 ELSE 0 END""",
            f"""(SELECT c.id, as_of, time, spend,
            LAG(time, 2) OVER (PARTITION BY c.id, as_of, spend > 20 ORDER BY time) AS second_before
            FROM {_JOIN.format("")}) AS h GROUP BY id, as_of""",
        ),
    ),
    "a last value": Job(
        {"LAST OF spend > 40": 2, "COUNT OF DISTINCT store >= 8": 1},
        _CASES | {"order": "line"},
        _by_hand(
            "c.id AS bag, as_of",
            """CASE WHEN (ARRAY_AGG(spend ORDER BY time DESC, line DESC))[1] > 40 THEN 2 ELSE 0 END
            + CASE WHEN COUNT(DISTINCT store) >= 8 THEN 1 ELSE 0 END""",
            _JOIN.format("") + _GROUPS,
        ),
    ),
    "a plain table": Job(
        {"spend > 40": 2, "discount <= 1.4 AND store = s3": -1, "discount / spend > 0.25001": 3},
        {"bag_table": "trips", "bag": "line"},
        _by_hand(
            "line AS bag",
            """CASE WHEN spend > 40 THEN 2 ELSE 0 END
            + CASE WHEN discount <= 1.4 AND store = 's3' THEN -1 ELSE 0 END
            + CASE WHEN discount / NULLIF(spend, 0) > 0.25001 THEN 3 ELSE 0 END""",
            "trips",
        ),
    ),
}


def run(study: Study) -> None:
    tables = _tables()
    for engine in study.chosen:
        with {"duckdb": _duckdb, "postgres": _postgres}[engine](tables) as execute:
            for name, job in JOBS.items():
                measure = partial(
                    _seconds, execute, [job.by_hand, _exported(job, tables)], study.repeats or 3
                )
                by_hand, exported = study.saved(engine, name, measure)
                title = {"duckdb": "DuckDB", "postgres": "PostgreSQL"}[engine]
                study.fill(
                    "Speed of the SQL export",
                    [title, name],
                    [f"{each:.2f}" for each in (by_hand, exported, exported / by_hand)],
                )


def _tables() -> dict[str, pd.DataFrame]:
    """A year of trips, and two as-of dates for each household."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, 365 * 86_400, _ROWS))
    trips = pd.DataFrame(
        {
            "id": random.integers(0, _IDS, _ROWS),
            "line": np.arange(_ROWS),
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
            "spend": random.exponential(30, _ROWS).round(2),
            "discount": random.exponential(2, _ROWS).round(2),
            "store": np.char.add("s", random.geometric(0.3, _ROWS).astype(str)),
        }
    )
    as_of = pd.to_datetime(["2024-09-01", "2024-12-01"]).repeat(_IDS)
    households = pd.DataFrame(
        {"id": np.tile(np.arange(_IDS), 2), "as_of": as_of, "age": random.integers(18, 90, 2 * _IDS)}
    )
    return {
        "trips": trips,
        "households": households,
        "zoned_trips": trips.assign(time=trips["time"].dt.tz_localize("UTC")),
        "zoned_households": households.assign(as_of=as_of.tz_localize("UTC")),
    }


def _exported(job: Job, tables: dict[str, pd.DataFrame]) -> str:
    """The query in the default dialect, for a card that was made on the first rows."""
    options = job.options
    rows = tables[options.get("table", "trips")][:2000].drop(columns="line")
    if "table" in options:
        cases = tables[options["bag_table"]] if "bag_table" in options else None
        reading = {"bag": "id", "time": "time", "bag_table": cases, "as_of": options.get("as_of", "as_of")}
    else:
        rows, reading = rows.drop(columns=["id", "time"]), {"bag": "none"}
    bags, _ = g3p.read(rows, label="none", **reading)
    card = ScorecardModel(
        classes=(0, 1),
        variables=tuple(
            Variable.rule(g3p.parse_rule(text).condition, points) for text, points in job.card.items()
        ),
        intercept=-2.6,
        slope=0.3,
        schema=tuple(column.bare() for column in bags.columns),
        tabular=bags.tabular,
        origin=Origin(reading=bags.reading),
    )
    return export(card, "sql", scores=True, **options)


def _seconds(execute: _Execute, queries: list[str], repeats: int) -> list[float]:
    """The median time that each query takes to fill a table. They take turns, and must agree."""
    times: list[list[float]] = [[] for _ in queries]
    for _ in range(repeats):
        for place, query in enumerate(queries):
            execute(f"DROP TABLE IF EXISTS result_{place}")
            began = time.perf_counter()
            execute(f"CREATE TABLE result_{place} AS {query}")
            times[place].append(time.perf_counter() - began)
    totals = [execute(f"SELECT bag, total FROM result_{place} ORDER BY 1, 2").fetchall() for place in (0, 1)]
    if totals[0] != totals[1]:
        raise RuntimeError(f"This query gives other totals than the export: {queries[0]}")
    return list(map(median, times))


@contextmanager
def _duckdb(tables: dict[str, pd.DataFrame]) -> Iterator[_Execute]:
    with duckdb.connect() as connection:
        for name, frame in tables.items():
            connection.from_df(frame).create(name)
        yield connection.execute


@contextmanager
def _postgres(tables: dict[str, pd.DataFrame]) -> Iterator[_Execute]:
    """The tables go into a schema of their own, since temporary tables are never read in parallel."""
    if not (server := os.environ.get("G3P_TEST_POSTGRES")):
        raise SystemExit("Set G3P_TEST_POSTGRES to a connection string, or pass --only duckdb.")
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA g3p_study; SET search_path = g3p_study; SET timezone = 'UTC'")
        try:
            for name in ("trips", "households"):
                frame = tables[name]
                columns = ", ".join(f"{column} {_TYPES[kind.kind]}" for column, kind in frame.dtypes.items())
                connection.execute(f"CREATE TABLE {name} ({columns})")
                with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(frame.to_csv(index=False, header=False))
                connection.execute(
                    f"CREATE TABLE zoned_{name} ({columns.replace('TIMESTAMP', 'TIMESTAMPTZ')})"
                )
                connection.execute(f"INSERT INTO zoned_{name} SELECT * FROM {name}")
                connection.execute(f"VACUUM ANALYZE {name}, zoned_{name}")
            yield connection.execute
        finally:
            connection.execute("DROP SCHEMA g3p_study CASCADE")
