"""From files as users save them: each engine loads the training file with its own importer."""

import csv
import sqlite3
import warnings

import duckdb
import pytest

import g3p
from g3p.errors import G3PWarning
from g3p.export.formats import export
from g3p.models.base import Origin
from g3p.models.model import RuleModel, schema_of
from g3p.records import replace
from g3p.rules.binding import bind_rule
from tests.export.engines import EMBEDDED, fill, python_module

LEVELS = {"nominal": ["x"]}
# A rule; the cells that pass it and those that do not; reading options; other types for them in PostgreSQL.
JOBS = {
    "yes and no": ("x = yes", ["yes"], ["no", ""], {}, ["BOOLEAN"]),
    "t and f": ("x != t", ["f"], ["t"], {}, ["BOOLEAN"]),
    "Y and N": ("x = Y", ["Y"], ["N"], {}, ["BOOLEAN"]),
    "on and off": ("x = on", ["on"], ["off"], {}, ["BOOLEAN"]),
    "TRUE and FALSE": ("x != FALSE", ["TRUE"], ["FALSE", ""], {}, ["BOOLEAN"]),
    "a flag": ("x > 0", ["1"], ["0", ""], {}, ["BOOLEAN", "INTEGER"]),
    "commas": ("x > 1.5", ["2,41", "10,5", "1,875"], ["1,44", "-2,7", "1,125"], {"delimiter": ";"}, []),
    "grouped digits": ("x > 1000", ["1,234.5", "12,000", "1 500"], ["980", "0.5", "-1,300.25"], {}, []),
    "money": ("x > 10", ["$12", "$1,200.50"], ["$3", "($40)", "-$20", "N/A"], {}, []),
    "per cent": ("x > 50", ["97%", "50.5 %"], ["9%", "−80%"], {}, []),
    "padded numbers": ("x > 5", [" 7", "8\t", "\xa09"], ["1 ", " NA", "?"], {}, []),
    "padded levels": ("x = red", ["red\t", "red\xa0", " red", "red\n"], ["blue", "green "], {}, []),
    "numerals": ("x IN {2.5, 10}", ["2.5", "10"], ["1", "0.25", ""], LEVELS, ["NUMERIC(5,2)", "REAL"]),
    "zeros": ("x IN {2.50, 3.00}", ["2.50", "3.00"], ["1.00", "0.25"], LEVELS, ["DOUBLE PRECISION"]),
    "codes": ("x = 007", ["007"], ["012", "100"], {}, ["INTEGER"]),
    "a missing code": ("x < 1", ["-5", "0"], ["5", "-9999", "-9999.0"], {"missing": ["-9999"]}, ["REAL"]),
    "infinity as a gap": ("x > 2", ["5", "6"], ["1", "inf"], {"missing": ["inf"]}, ["DOUBLE PRECISION"]),
}


def saved(path, header, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    return path


def trained(path, text, **options):
    """A rule with the description that fitting would store, and the file's labels, which it predicts."""
    with warnings.catch_warnings(action="ignore"):
        bags, y = g3p.read(path, bag="none", **options)
    model = RuleModel(
        classes=("well", "ill"), rule=bind_rule(g3p.parse_rule(text), bags.columns), tabular=True
    )
    assert model.predict(bags).tolist() == y.tolist()
    return replace(model, schema=schema_of(model, bags), origin=Origin(reading=bags.reading)), y.tolist()


def imported(connection, path, delimiter=",", kinds=("TEXT", "TEXT")):
    """Load `data` as `.import`, `read_csv` or COPY does. PostgreSQL must be told the types."""
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    if isinstance(connection, sqlite3.Connection):
        fill(connection, dict.fromkeys(header, "TEXT"), rows)  # the shell's .import keeps every cell as text
    elif isinstance(connection, duckdb.DuckDBPyConnection):
        connection.execute("CREATE OR REPLACE TABLE data AS FROM read_csv($1, header = true)", [str(path)])
    else:
        fill(connection, dict(zip(header, kinds, strict=True)), [])
        with connection.cursor().copy(
            f"COPY data FROM STDIN (FORMAT csv, HEADER, DELIMITER '{delimiter}')"
        ) as copy:
            copy.write(path.read_bytes())


def by_sql(connection, model):
    return [prediction for _, prediction in connection.execute(export(model, "sql")).fetchall()]


def by_python(model, path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(map(python_module(model)["predict"], csv.DictReader(file, delimiter=delimiter)))


def two_classes(path, ill, well, delimiter=",", header=("x", "label")):
    rows = [*([cell, "ill"] for cell in ill), *([cell, "well"] for cell in well)]
    return saved(path, header, rows * 12, delimiter)


@pytest.fixture(scope="module", params=JOBS)
def job(request, tmp_path_factory):
    text, ill, well, options, kinds = JOBS[request.param]
    delimiter = options.get("delimiter", ",")
    path = two_classes(tmp_path_factory.mktemp("job") / "train.csv", ill, well, delimiter)
    return path, delimiter, kinds, *trained(path, text, **options)


@pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")
def test_sql_agrees_on_the_training_file(job, connection):
    path, delimiter, kinds, model, labels = job
    typed = not isinstance(connection, EMBEDDED)
    for kind in ["TEXT", *kinds * typed]:
        imported(connection, path, delimiter, (kind, "TEXT"))
        assert by_sql(connection, model) == labels


def test_python_agrees_on_the_training_file(job):
    path, delimiter, _, model, labels = job
    assert by_python(model, path, delimiter) == labels


def test_python_takes_padded_names_and_a_byte_order_mark(tmp_path):
    path = two_classes(tmp_path / "padded.csv", [" 5"], [" 1"], header=("\ufeffdose ", " label"))
    model, labels = trained(path, "dose > 2")
    assert by_python(model, path) == labels


@pytest.mark.parametrize(
    ("text", "ill", "well", "new", "kind"),
    [
        ("x = True", ["True"], ["False"], ["TRUE", "0"], "TEXT"),
        ("x = North", ["North"], ["South"], ["NORTH", "south"], "TEXT"),
        ("x > 2", ["2,5"], ["1,5"], [2.875, 1.125], "DOUBLE PRECISION"),
        ("x > 30", ["1,200.5"], ["3.5", "0.25"], ["1.200,5", "3,5"], "TEXT"),
    ],
)
def test_new_data_that_is_spelt_another_way(connection, tmp_path, text, ill, well, new, kind):
    model, _ = trained(two_classes(tmp_path / "train.csv", ill, well), text)
    fill(connection, {"x": kind}, [[cell] for cell in new])
    assert by_sql(connection, model) == ["ill", "well"]
    assert [python_module(model)["predict"]({"x": cell}) for cell in new] == ["ill", "well"]


@pytest.mark.parametrize("cells", [["1", "5"], ["$1", "$5"]])
def test_a_word_among_numbers_stops_the_query(connection, tmp_path, cells):
    model, _ = trained(two_classes(tmp_path / "train.csv", cells[:1], cells[1:]), "x < 2")
    fill(connection, {"x": "TEXT"}, [["<5"]])
    with pytest.raises(Exception, match=r"not a number|integer overflow"):
        by_sql(connection, model)


@pytest.mark.parametrize(
    ("ill", "well", "options", "doubt"),
    [
        (["2.5"], ["2.50"], LEVELS, "as a number"),
        (["1e3"], ["2e3"], LEVELS, "as a number"),
        (["yes"], ["Y", "no"], LEVELS, "as booleans"),
        (["1/2/2024"], ["3/2/2024"], LEVELS, "as a date"),
        (["9:30"], ["12:00"], LEVELS, "as a date or a time"),
        (["1.250,5"], ["980,5"], {}, "decimal commas"),
    ],
)
def test_export_says_where_loading_can_lose_a_level_or_a_number(tmp_path, ill, well, options, doubt):
    text = f'x = "{ill[0]}"' if options else "x > 1000"
    model, _ = trained(two_classes(tmp_path / "train.csv", ill, well), text, **options)
    with pytest.warns(G3PWarning, match=f"column 'x': .*{doubt}"):
        export(model, "sql")


def test_names_that_differ_only_in_case(connection, tmp_path):
    rows = [[t, big, "ill" if t and big else "well"] for t in (0, 2) for big in (0, 2)] * 9
    path = saved(tmp_path / "train.csv", ["t", "T", "label"], rows)
    model, labels = trained(path, "t > 1 AND T > 1")
    with pytest.warns(G3PWarning, match="column '[tT]': DuckDB and SQLite cannot tell its name"):
        query = export(model, "sql")
    assert by_python(model, path) == labels
    if not isinstance(connection, EMBEDDED):
        imported(connection, path, kinds=("REAL", "REAL", "TEXT"))
        assert [prediction for _, prediction in connection.execute(query).fetchall()] == labels
