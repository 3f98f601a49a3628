import io
import os
import sqlite3
import uuid
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from g3p import DataError
from g3p.cli.main import main
from g3p.data.database.draft import draft_schema
from g3p.data.formats.sql import Connection
from g3p.data.options import Options
from g3p.data.passwords import split_url, without_password
from g3p.data.reading import read
from g3p.export.formats import export
from tests.cli.runs import invoke
from tests.data.tables import excluded
from tests.database.shop import held
from tests.export.engines import rule_on

SQL = """
CREATE TABLE people (id INTEGER PRIMARY KEY, town TEXT, secret TEXT);
CREATE TABLE visits (who INTEGER REFERENCES people (id), "seen at" TIMESTAMP, fee DECIMAL(6, 2), code TEXT);
CREATE TABLE wanted (id INTEGER, as_of DATE, label INTEGER);
INSERT INTO people VALUES (1, 'Ely', 'a'), (2, NULL, 'b'), (3, 'Ely', 'c');
INSERT INTO visits VALUES (1, '2024-01-05 10:00:00', 2, '007'), (NULL, '2024-01-06 10:00:00', 4, '007'),
    (1, '2024-01-07 10:00:00', 1.25, '08'), (2, '2024-03-01 10:00:00', NULL, '08');
INSERT INTO wanted VALUES (1, '2024-02-01', 1), (2, '2024-02-01', 0), (2, '2024-04-01', 1);
"""
SCHEMA = {
    "links": ["cases.id -> people.id", "visits.who -> people.id"],
    "times": {"visits": "seen at"},
    "ignore": ["people.secret"],
}
TIMES = [pd.Timestamp(f"2024-{day} 10:00").value // 1000 for day in ("01-05", "01-07", "03-01")]
EXPECTED = [
    {
        "people.town": ["Ely"],
        "visits.seen at": TIMES[:2],
        "visits.fee": [2, 1.25],
        "visits.code": ["007", "08"],
    },
    {"people.town": [None], "visits.seen at": [], "visits.fee": [], "visits.code": []},
    {"people.town": [None], "visits.seen at": TIMES[2:], "visits.fee": [None], "visits.code": ["08"]},
]


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a #1?.db")) as connection:
        connection.executescript(SQL)
    return str(tmp_path / "a #1?.db")


@pytest.fixture
def duck(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.execute(SQL)
    return str(tmp_path / "a.duckdb")


@pytest.fixture
def postgres():
    """A database of its own, on the server that G3P_TEST_POSTGRES names."""
    if not (server := os.environ.get("G3P_TEST_POSTGRES")):
        pytest.skip("G3P_TEST_POSTGRES is not set")
    import psycopg

    name = f"g3p_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(server, dbname=name) as connection:
            connection.execute(SQL)
        info = admin.info
        yield f"postgresql://{info.user}:{info.password or 'hunter2'}@{info.host}:{info.port}/{name}"
        admin.execute(f"DROP DATABASE {name}")


@pytest.fixture
def frames(sqlite):
    with closing(sqlite3.connect(sqlite)) as connection:
        return {
            name: pd.read_sql(f"SELECT * FROM {name}", connection) for name in ("people", "visits", "wanted")
        }


@pytest.fixture
def polars(frames):
    return {name: pl.from_pandas(frame) for name, frame in frames.items()}


@pytest.fixture
def folder(frames, tmp_path):
    (root := tmp_path / "db", root / "visits")[1].mkdir(parents=True)
    frames["people"].to_parquet(root / "people.parquet")
    frames["wanted"].to_csv(root / "wanted.csv.gz", index=False)
    for part in (0, 2):
        frames["visits"][part : part + 2].to_csv(root / "visits" / f"{part}.csv", index=False)
    return root


@pytest.fixture
def workbook(frames, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return tmp_path / "a.xlsx"


SERVED = ["sqlite", "duck", "postgres"]


@pytest.mark.parametrize("kind", [*SERVED, "frames", "polars", "folder", "workbook"])
def test_every_source_gives_the_same_cases(kind, request):
    bags, y = read(request.getfixturevalue(kind), schema=SCHEMA, bag_table="wanted")
    assert held(bags) == EXPECTED and y.tolist() == [1, 0, 1]


@pytest.mark.parametrize("kind", SERVED)
def test_a_table_or_a_query_serves_as_a_file_does(kind, request):
    source = request.getfixturevalue(kind)
    rows = f"{source}#SELECT who AS id, \"seen at\", fee FROM visits WHERE code <> 'a@b';"
    bags, _ = read(rows, bag_table=f"{source}#wanted", time="seen at", as_of="as_of")
    assert bags.sizes.tolist() == [2, 0, 1]
    with pytest.raises(DataError, match=r"has the tables 'people', 'visits', 'wanted'. Name one"):
        read(source)
    with pytest.raises(DataError, match=r"no table 'visit'. Did you mean 'visits'"):
        read(f"{source}#visit")


@pytest.mark.parametrize("kind", SERVED)
def test_a_connection_cannot_write_and_fetches_only_what_is_needed(kind, request, monkeypatch):
    source, queries, run = request.getfixturevalue(kind), [], Connection._arrow

    def watched(connection, query):
        queries.append((connection, query))
        return run(connection, query)

    monkeypatch.setattr(Connection, "_arrow", watched)
    read(source, schema=SCHEMA, bag_table="wanted")
    fetches = [query for _, query in queries if query.startswith('SELECT "')]
    assert len(fetches) == 3 and "secret" not in str(fetches)
    monkeypatch.setattr(Connection, "_arrow", lambda connection, _: run(connection, "DELETE FROM wanted"))
    with pytest.raises(DataError, match=r"(?i)read.?only"):
        read(f"{source}#wanted")


@pytest.mark.parametrize("kind", SERVED)
def test_a_draft_has_the_declared_keys(kind, request):
    text = draft_schema(request.getfixturevalue(kind), Options(bag_table="wanted"))
    assert '"visits.who -> people.id",  # declared' in text and 'visits = "seen at"' in text


@pytest.mark.parametrize("kind", SERVED[1:])
def test_a_server_s_own_types_keep_their_meaning(kind, request):
    money = "MONEY" if kind == "postgres" else "DECIMAL(6, 2)"
    query = f"""SELECT CAST(1.25 AS {money}) AS fee, INTERVAL '90 minutes' AS stay, ARRAY[id] AS listed,
        CAST(CASE id WHEN 1 THEN 'infinity' ELSE '2024-01-01' END AS TIMESTAMP) AS until
        FROM people ORDER BY id"""
    bags, _ = read(f"{request.getfixturevalue(kind)}#{query}", label="none")
    assert [bags.values(name)[0] for name in ("fee", "stay")] == [1.25, 5400]
    assert bags.to_frame()["until"].isna().tolist() == [True, False, False] and list(excluded(bags)) == [
        "listed"
    ]


def test_a_user_needs_no_right_to_a_column_that_is_ignored(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {(role := f'g3p_{uuid.uuid4().hex}')} LOGIN PASSWORD 'x'")
        admin.execute(
            f"GRANT SELECT ON visits, wanted TO {role}; GRANT SELECT (id, town) ON people TO {role}"
        )
        url = f"postgresql://{role}:x@{postgres.partition('@')[2]}"
        assert held(read(url, schema=SCHEMA, bag_table="wanted")[0]) == EXPECTED
        assert '"visits"' in draft_schema(url, Options())  # a table that is refused does not stop the next
        admin.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_command_fetches_only_what_its_model_needs(sqlite, tmp_path):
    model, predicted = rule_on(
        "people.town = Ely", sqlite, bag=None, schema=SCHEMA, bag_table="wanted", label=None
    )
    (tmp_path / "model.json").write_text(export(model, "json"))
    with closing(sqlite3.connect(sqlite)) as connection:
        connection.execute("ALTER TABLE visits DROP COLUMN who")
    printed = invoke("predict", tmp_path, sqlite, "--bag-table", "wanted").stdout
    assert pd.read_csv(io.StringIO(printed))["prediction"].tolist() == predicted == [1, 0, 0]
    everyone = invoke("predict", tmp_path, sqlite, "--as-of", "2024-05-01").stdout
    assert pd.read_csv(io.StringIO(everyone))["prediction"].tolist() == [1, 0, 1]


def test_a_sqlite_column_may_change_its_type_far_down(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (x, label)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", [(None, 0), *[(1, 0)] * 3000, (2.5, 1)])
    assert read(tmp_path / "a.db", bag="none")[0].values("x")[-1] == 2.5


@pytest.mark.parametrize(
    "url",
    [
        "postgres://ann:hunter2@db:5432/bank",
        "postgresql://ann@db:5432/bank?password=hunter2",
        "postgresql://ann:hunter2#?:@db:5432/bank",
    ],
)
def test_a_password_is_only_in_the_url_that_connects(url):
    name, whole, part = split_url(f"{url}#loans")
    assert (name, part) == ("postgresql://ann@db:5432/bank", "loans") and "hunter2" in whole
    assert without_password(f"--test={url}#loans") == f"--test={name}#loans"
    assert split_url(name)[1] == whole


@pytest.mark.parametrize("password", ["hunter2@x", "x@hunter2", "hunter2/x", "1/hunter2#x"])
def test_a_password_that_needs_escapes_is_refused_unquoted(password):
    with pytest.raises(DataError, match="write @ as %40") as error:
        split_url(f"postgresql://ann:{password}@db/bank")
    assert "hunter2" not in str(error.value)


def test_a_password_reaches_no_output(postgres, tmp_path, monkeypatch):
    password = split_url(postgres)[1].rpartition("=")[2]
    (tmp_path / "s.toml").write_text(f"links = {SCHEMA['links']}\ntimes.visits = 'seen at'")
    common = [postgres, "--schema", str(tmp_path / "s.toml"), "--bag-table", f"{postgres}#wanted"]
    run = [
        "evolve",
        *common,
        "--cv",
        "0",
        "--generations",
        "1",
        "--population",
        "10",
        "--out",
        str(tmp_path / "run"),
    ]
    monkeypatch.setattr("sys.argv", ["g3p", *run])
    results = [
        CliRunner().invoke(main, each)
        for each in (run, ["inspect", postgres + "_absent"], ["inspect", "a", postgres])
    ]
    assert [each.exit_code for each in results] == [0, 1, 2]
    written = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(password.encode() in each for each in [*written, *(each.output_bytes for each in results)])
