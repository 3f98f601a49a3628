"""What the query makes of the ways in which tables store values, and how it reads."""

import re

import numpy as np
import pandas as pd
import pytest

from g3p.errors import G3PError, G3PWarning
from g3p.export.dialects import DIALECTS
from g3p.export.formats import export
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel
from g3p.models.concept_model import Boosting, ConceptModel
from g3p.models.model import RuleModel
from g3p.records import replace
from g3p.rules.parsing import parse_rule
from g3p.rules.values import MAX_NESTING
from tests.cases import cases
from tests.cli.runs import invoke
from tests.export.engines import (
    DuckDb,
    Postgres,
    Sqlite,
    connected,
    plain_rows,
    python_module,
    rule_on,
    telling_card,
)
from tests.rules.awkward import nested

CHURN = [
    "AT LEAST 2 rows HAVE spend > 0.8",
    "SOME row IN THE LAST 30 DAYS HAS spend <= 1.4",
    "SUM OF spend (IN THE LAST 30 DAYS) <= 6",
    "SUM OF spend > 4.5",
    "plan IS MISSING",
    "SOME row IN THE LAST 14 DAYS",
    "AT MOST 4 rows WITHIN 60 DAYS HAVE spend <= 50",
    "AT LEAST 2 rows IN THE LAST 60 DAYS HAVE spend > 5",
]


def model_of(text, **reading):
    return RuleModel(classes=(0, 1), rule=parse_rule(text), tabular=True, origin=Origin(reading=reading))


def predictions(engine, model, values, kind=None):
    """What SQL predicts for a table of one column, `x`. The Python export must predict the same."""
    engine.load("data", pd.DataFrame({"x": values}), x=kind)
    found, predict = engine.predict(model), python_module(model)["predict"]
    assert [predict({"x": value}) for value in values] == found
    return found


@pytest.mark.parametrize(
    ("text", "kind", "values", "expected"),
    [
        ('x IN {"7", "8"}', "INTEGER", [7, 1, None], [1, 0, 0]),
        ("x = 19.99", "DECIMAL(6, 2)", [19.99, 2.25], [1, 0]),
        ("x / 2 > 1", "INTEGER", [3, 2], [1, 0]),
        ("x * x > 1", "INTEGER", [2_000_000_000, 1], [1, 0]),
        ("NEAR (x = 1 ± 2)", "INTEGER", [3, 4, -1], [1, 0, 1]),
        ("x = Co", None, ["Co", "CO", "Có"], [1, 0, 0]),
        (
            'x IN {"/*/", "\\\\", "\'; --", "a\\n  b"}',
            None,
            ["/*/", "\\", "'; --", "a\n  b", "*"],
            [1, 1, 1, 1, 0],
        ),
        ('x CONTAINS "5%_\\\\!"', None, ["a5%_\\!", "55a\\!", "5%_!"], [1, 0, 0]),
        ('x CONTAINS "École"', None, ["ÉCOLE", "école", "Ecole"], [1, 0, 0]),
    ],
)
def test_values_are_compared_as_predict_compares_them(engine, text, kind, values, expected):
    assert predictions(engine, model_of(text), values, kind) == expected


@pytest.mark.parametrize("kind", [None, "DECIMAL(12, 2)"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SUM OF x > 30", [0, 1, 0, 0]),
        ("SUM OF x >= 30", [1, 1, 0, 1]),
        ("MEAN OF x <= 10", [1, 0, 1, 1]),
        ("SUM OF x = 0", [0, 0, 1, 0]),
        ("1 / SUM OF x IS MISSING", [0, 0, 1, 0]),
        ("CHANGE OF x >= 5.7", [1, 1, 0, 0]),
    ],
)
def test_money_that_lands_on_a_threshold(engine, kind, text, expected):
    amounts = [[4.1, 16.1, 9.8], [4.1, 16.11, 9.8], [0.1, 0.2, -0.3], [87654321.1, 0.2, -87654291.3]]
    rows = pd.DataFrame({"id": np.repeat(range(4), 3), "x": np.ravel(amounts), "step": range(12)})
    model, predicted = rule_on(text, rows)
    engine.load("data", rows, x=kind)
    by_python = [python_module(model)["predict"](plain_rows(own)) for _, own in rows.groupby("id")]
    assert engine.predict(model, order="step") == by_python == predicted == expected


def test_a_tiny_threshold_is_not_rounded_away(engine):
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "x": [1e-12, 2e-12, 1e-12, 3e-12]})
    model, predicted = rule_on("SUM OF x > 3e-12", rows)
    assert engine.predict(model, rows) == predicted == [0, 1]


@pytest.mark.parametrize(
    "text", ["SOME row HAS x > 0.3", "SOME row HAS x < 0.1 OR x > 0.3", "SUM OF x > 0.4"]
)
def test_a_32_bit_float_is_its_shortest_decimal(engine, text):
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "x": [0.1, 0.3, 0.1, 0.30001]})
    model, predicted = rule_on(text, rows)
    engine.load("data", rows, x={"mysql": "FLOAT"}.get(engine.dialect, "REAL"))
    predict = python_module(model)["predict"]
    by_python = [predict([{"x": x} for x in own.to_numpy(np.float32)]) for _, own in rows.groupby("id")["x"]]
    assert engine.predict(model, float32=["x"]) == by_python == predicted == [0, 1]
    trained_on_them, predicted = rule_on(text, rows.astype({"x": "float32"}))
    assert engine.predict(trained_on_them) == predicted == [0, 1]


def test_a_duration_is_its_seconds_whether_it_is_stored_as_an_interval_or_a_number(engine):
    waits = pd.to_timedelta([90.5, 91, 40 * 86_400], "s")
    model, predicted = rule_on("x > 90.5", pd.DataFrame({"x": waits}), bag="none")
    with pytest.warns(G3PWarning, match="g3p convert"):
        assert engine.predict(model, pd.DataFrame({"x": waits.total_seconds()})) == predicted == [0, 1, 1]
        if engine.dialect == "default":
            engine.load("data", pd.DataFrame({"x": waits}), x="INTERVAL")
            assert engine.predict(model) == predicted
        if engine.dialect in ("default", "sqlite"):  # Parquet's durations are loaded as nanoseconds
            with pytest.raises(Exception, match="x must be"):
                engine.predict(model, pd.DataFrame({"x": waits.astype("int64")}))


def test_sqlite_stops_at_text_among_numbers():
    with pytest.raises(Exception, match="x must be REAL"):
        connected(Sqlite, "sqlite").predict(model_of("x > 5"), pd.DataFrame({"x": ["10", ""]}))


def test_the_training_data_s_missing_markers_hold(engine):
    assert predictions(engine, model_of("x < 0", missing=["-999"]), [-999.0, -1.0]) == [0, 1]
    assert predictions(engine, model_of("x != a", missing=["unknown"]), ["unknown", "b"]) == [0, 1]


def test_the_deepest_rule_and_a_very_long_one(engine):
    values = [-64.5, -63.5, -62.5, -1.5, 0.5]
    assert predictions(engine, model_of(nested(MAX_NESTING)), values) == [1, 0, 1, 0, 1]
    long = model_of(" OR ".join(f"x = {value}.5" for value in range(1100)))
    assert predictions(engine, long, [1099.5, 3.0]) == [1, 0]


def test_models_that_read_no_column(engine):
    shared = {"classes": (0, 1), "tabular": True}
    for model in [
        ScorecardModel(variables=(), intercept=1, slope=1, **shared),
        ConceptModel(concepts=(), boosting=Boosting(1, 9, True), **shared),
        model_of("COUNT OF rows > 0"),
    ]:
        assert predictions(engine, model, [1.0, 2.0]) == [1, 1]


def test_extreme_log_odds(engine):
    card = telling_card([parse_rule("age > 0").condition], cases(0, 3))
    card = replace(card, intercept=-1000, slope=2000, origin=Origin(), schema=(), tabular=True)
    found = engine.score(card, pd.DataFrame({"age": [1.0, 0.0]}), scores=True)
    assert found["probability"].tolist() == [1, 0]


@pytest.mark.parametrize("table", ["my table", "history", "points"])
def test_the_table_and_its_ids_can_be_named(engine, table):
    engine.load(table, pd.DataFrame({"id": ["a", "b", "a"], "x": [0.0, 0.0, 2.0]}))
    for name in [table, f'"{table}"']:
        found = engine.score(model_of("x > 1"), table=name, bag="id")
        assert found.to_numpy().tolist() == [["a", 1], ["b", 0]]


def test_a_table_may_be_in_a_schema():
    engine = connected(DuckDb, "default")
    assert engine.predict(model_of("x > 1"), pd.DataFrame({"x": [2.0]}), table="main.data") == [1]


def test_a_plain_table_is_scored_row_by_row_as_a_bag_table(engine):
    table = pd.DataFrame({"id": ["a", "b"], "x": [0.0, 2.0]})
    assert engine.predict(model_of("x > 1"), None, table, bag_table="cases", bag="id") == [0, 1]
    assert "GROUP BY" not in export(model_of("x > 1"), "sql", bag_table="cases", bag="id")


def test_a_column_may_have_the_name_of_any_keyword_or_of_any_column_of_the_query(engine):
    words = connected(DuckDb, "default").query("SELECT keyword_name FROM duckdb_keywords()")["keyword_name"]
    own = ["bag", "as_of", "prediction", "rule", "case_number", "row_id", "count_rows", "c", "r", "_0", " x"]
    names = sorted({*words, *own, "user", "autoincrement", "indexed", "regexp", "session_user", "raise"})
    text = " AND ".join(f'"{name}" > 1' for name in names)
    assert engine.predict(model_of(text), pd.DataFrame({name: [2.0, 0.0] for name in names})) == [1, 0]


def test_a_column_that_the_table_lacks_is_an_error(engine):
    with pytest.raises(Exception, match="Dose"):
        engine.predict(model_of("Dose != a"), pd.DataFrame({"y": [1.0]}))


def test_literals_are_exact(engine):
    rng, dialect = np.random.default_rng(0), DIALECTS[engine.dialect]
    values = [
        float(f"{rng.normal():.{rng.integers(1, 17)}e}") * 10.0 ** rng.integers(-9, 9) for _ in range(500)
    ]
    casts = (dialect.double(dialect.literal(value)) for value in values)
    query = "SELECT " + ", ".join(f"{cast} AS v{n}" for n, cast in enumerate(casts))
    assert engine.query(query).iloc[0].tolist() == values


def test_names_that_differ_only_in_case():
    table = pd.DataFrame({"t": [0.0, 2.0, 2.0], "T": [2.0, 0.0, 2.0]})
    with pytest.raises(G3PError, match="only in letter case"):
        export(model := model_of("t > 1 AND T > 1"), "sql")
    assert list(map(python_module(model)["predict"], plain_rows(table))) == [0, 0, 1]
    assert connected(Postgres, "postgres").predict(model, table) == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "options", "problem"),
    [
        ('x = "\\u0000"', {}, "NUL"),
        ("x > 1", {"table": ""}, "not a table's name"),
        ("x > 1", {"dialect": "postgre"}, "Did you mean 'postgres'"),
        ("x > 1", {"dialect": "bigquery"}, "Name an id with --bag"),
        ("LAST OF x > 1", {}, "--order, or give --order none"),
        ("x > 1", {"float32": ["y"]}, "no column 'y'"),
        ("x > 1", {"as_of": "2024-01-01"}, "needs a time column"),
        ("SOME row", {"bag_table": "cases"}, "Name it with --bag"),
        ("SOME row IN THE LAST 3 DAYS", {}, "no time column"),
        ('x = "${env:HOME}"', {"dialect": "spark", "bag": "id"}, "for a variable"),
    ],
)
def test_what_cannot_be_exported_is_a_clear_error(text, options, problem):
    with pytest.raises(G3PError, match=problem):
        export(model_of(text), "sql", **options)


def test_a_card_of_eight_lines_reads_as_a_person_would_write_it(tmp_path):
    card = telling_card([parse_rule(text).condition for text in CHURN], cases(0, 3))
    (tmp_path / "model.json").write_text(export(card, "json"), "utf-8")
    options = ["--format", "sql", "--table", "trips", "--bag-table", "households", "--scores"]
    query = invoke("export", tmp_path, *options).stdout
    assert len(query.splitlines()) <= 60
    assert "--   households (id, as_of TIMESTAMP, plan TEXT)\n" in query
    assert '--   trips (id, "time" TIMESTAMP, spend DOUBLE PRECISION)\n' in query
    assert 'JOIN trips AS r ON r.id = c.id AND r."time" < c.as_of\n' in query
    assert """"time" >= as_of - INTERVAL '14 DAYS' THEN 1 END) AS count_rows_14_days""" in query
    assert all(f"-- {text}\n" in query for text in CHURN)
    assert re.findall(r"(\w+) AS (?:MATERIALIZED )?\(", query) == [
        "population",
        "history",
        "sequences",
        "aggregates",
        "variables",
        "points",
        "totals",
    ]
    assert "JULIANDAY" in invoke("export", tmp_path, *options, "--dialect", "SQLite").stdout


def test_readings_among_words_may_have_decimal_commas(engine):
    results = [*map(str, range(12)), "4,25", "11,5", "low", "high", "trace"]
    rows = pd.DataFrame({"id": range(len(results)), "result": results})
    model, expected = rule_on("SOME row HAS result > 10.5", rows)
    assert np.flatnonzero(expected).tolist() == [11, 13]
    assert engine.predict(model, rows) == expected
    assert [python_module(model)["predict"]([row]) for row in plain_rows(rows)] == expected
