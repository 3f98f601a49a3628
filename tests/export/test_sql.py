import math
import sqlite3

import numpy as np
import pytest
from g3p.export.sql_syntax import number

from g3p.errors import G3PError
from g3p.export.formats import export
from g3p.metrics.counts import Counts
from g3p.models.base import Origin
from g3p.models.card_model import ScorecardModel
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NumericAxis
from g3p.models.model import RuleModel
from g3p.rules.parsing import parse_rule
from g3p.rules.values import MAX_NESTING
from tests.export.engines import EMBEDDED, fill, python_module
from tests.rules.awkward import nested


def model_of(text, **reading):
    return RuleModel(classes=(0, 1), rule=parse_rule(text), tabular=True, origin=Origin(reading=reading))


def predictions(connection, model, kind, cells):
    """What SQL predicts for a table of one column, `x`. The Python export must predict the same."""
    fill(connection, {"x": kind}, [[cell] for cell in cells])
    found = [prediction for _, prediction in connection.execute(export(model, "sql")).fetchall()]
    predict = python_module(model)["predict"]
    assert [predict([{"x": cell}]) for cell in cells] == found
    return found


@pytest.mark.parametrize(
    ("text", "kind", "cells", "expected"),
    [
        ("x = 7", "INTEGER", [7, 1, None], [1, 0, 0]),
        ("x != 7", "DOUBLE PRECISION", [7.0, 1.0, None], [0, 1, 0]),
        ('x IN {7, "7.5"}', "DOUBLE PRECISION", [7.0, 7.5, 8.0], [1, 1, 0]),
        ("x = 7", "TEXT", ["7", "007", "7.0", " 7 "], [1, 0, 1, 1]),
        ("x != 7", "DOUBLE PRECISION", [math.nan, 1.0], [0, 1]),
        ('x = "2.5"', "NUMERIC(5, 2)", [2.5, 2.25], [1, 0]),
        ("x <= 0.1", "REAL", [0.1, 0.2], [1, 0]),
        ('x IN {"/*/", "*/"}', "TEXT", ["/*/", "*/", "*"], [1, 1, 0]),
        ("x != a", "TEXT", ["", "?", "NA", "A"], [0, 0, 1, 1]),
        ("x = True", "BOOLEAN", [True, False, None], [1, 0, 0]),
        ("x < 9", "TEXT", ["10", "-1e3", "", "NA", "?"], [0, 1, 0, 0, 0]),
        ("x > 9", "DOUBLE PRECISION", [10.0, math.nan], [1, 0]),
        ("NEAR (x = 1 ± 2)", "INTEGER", [3, 4, -1], [1, 0, 1]),
    ],
)
def test_cells_are_read_however_they_are_stored(connection, text, kind, cells, expected):
    assert predictions(connection, model_of(text), kind, cells) == expected


def test_the_training_data_s_missing_markers_hold(connection):
    model = model_of("x < 0", missing=["-999", "gap"])
    assert predictions(connection, model, "TEXT", ["-999.0", "gap", "-1"]) == [0, 0, 1]


def test_the_deepest_rule_and_a_very_long_one(connection):
    cells = [-64.5, -63.5, -62.5, -1.5, 0.5]
    assert predictions(connection, model_of(nested(MAX_NESTING)), "REAL", cells) == [1, 0, 1, 0, 1]
    long = model_of(" OR ".join(f"x = {value}.5" for value in range(1100)))
    assert predictions(connection, long, "REAL", [1099.5, 3.0]) == [1, 0]


def test_a_hundred_wide_concepts():
    rng, names = np.random.default_rng(0), [f"c{place}" for place in range(230)]
    rows = rng.normal(size=(100, len(names))).round(2).tolist()
    summary = parse_rule("c0 > 0")
    concepts = tuple(
        Concept(
            tuple(map(NumericAxis, names, row, [1] * 230, [0] * 230)),
            place % 2 == 0,
            1,
            summary,
            Counts(1, 1, 1, 1),
            1,
        )
        for place, row in enumerate(rows)
    )
    model = ConceptModel(classes=(0, 1), concepts=concepts, boosting=Boosting(0, 9, True), tabular=True)
    connection = sqlite3.connect(":memory:")
    fill(connection, dict.fromkeys(names, "REAL"), rows[:4])
    assert connection.execute(export(model, "sql")).fetchall() == [(1, 1), (2, 0), (3, 1), (4, 0)]
    connection.close()


def test_models_that_read_no_column(connection):
    shared = {"classes": (0, 1), "tabular": True}
    for model in [
        ScorecardModel(items=(), intercept=1, slope=1, **shared),
        ConceptModel(concepts=(), boosting=Boosting(1, 9, True), **shared),
        model_of("COUNT OF rows > 0"),
    ]:
        assert predictions(connection, model, "REAL", [1.0, 2.0]) == [1, 1]


def test_the_table_and_its_ids_can_be_named(connection):
    fill(connection, {"id": "TEXT", "x": "REAL"}, [["a", 0], ["b", 0], ["a", 2]], '"my table"')
    for name in [f"{'main' if isinstance(connection, EMBEDDED) else 'pg_temp'}.my table", '"my table"']:
        query = export(model_of("x > 1"), "sql", table=name, bag="id")
        assert connection.execute(query).fetchall() == [("a", 1), ("b", 0)]


def test_a_column_that_the_table_lacks_is_an_error(connection):
    fill(connection, {"y": "REAL"}, [[1]])
    with pytest.raises(Exception, match=r't\.x|"x"'):
        connection.execute(export(model_of("x > 1"), "sql"))


def test_literals_are_exact(connection):
    rng = np.random.default_rng(0)
    values = [
        float(f"{rng.normal():.{rng.integers(1, 17)}e}") * 10.0 ** rng.integers(-9, 9) for _ in range(500)
    ]
    query = "SELECT " + ", ".join(f"CAST({number(value)} AS DOUBLE PRECISION)" for value in values)
    assert list(connection.execute(query).fetchone()) == values


def test_what_sql_cannot_say():
    with pytest.raises(G3PError, match="NUL"):
        export(model_of('x = "\\u0000"'), "sql")
    with pytest.raises(G3PError, match="not a table's name"):
        export(model_of("x > 1"), "sql", table="")
