"""The exports, given the two raw tables, predict what the model does."""

import random
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from g3p.data.reading import read, read_for
from g3p.errors import G3PWarning
from g3p.export.formats import export
from g3p.metrics.counts import Counts
from g3p.models.base import Origin
from g3p.models.card_model import Item, NumericCardModel, ScorecardModel
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import RuleModel
from g3p.models.predictions import prediction_table
from g3p.rules.conditions import Rule
from g3p.rules.parsing import parse_rule
from tests.cases import cases, raw_tables
from tests.export.engines import fill_from, plain_rows, python_module
from tests.rules.dated import conditions_and_cases

BATCH = 16


def made_for(bags):
    return {"schema": tuple(each.bare() for each in bags.columns), "origin": Origin(reading=bags.reading)}


def telling_cards(count):
    """Cards whose total tells which of their lines hold, each with its bags and their tables, shuffled."""
    for conditions, bags in conditions_and_cases(count):
        rows, table = raw_tables(bags)
        blocks = rows.groupby(["id", "time"]).ngroup()  # the rows of one time keep their order
        rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))[blocks].argsort(kind="stable")]
        for start in range(0, count, BATCH):
            items = tuple(Item(Rule(each), 2**n) for n, each in enumerate(conditions[start : start + BATCH]))
            card = ScorecardModel(classes=(0, 1), items=items, intercept=-3, slope=1e-4, **made_for(bags))
            yield card, bags, rows, table


def run(connection, model, rows, table=None, **options):
    fill_from(connection, rows, "data")
    if table is not None:
        fill_from(connection, table, "cases")
    cursor = connection.execute(export(model, "sql", **options))
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


@pytest.mark.filterwarnings("ignore:The model depends on the order")
def test_sql_agrees_on_every_form(connection):
    for card, bags, rows, table in telling_cards(3 * BATCH):
        found, expected = run(connection, card, rows, table, scores=True), prediction_table(card, bags)
        assert set(found) == set(expected)
        for name in ("bag", "total", "prediction", "probability"):
            assert found[name].tolist() == pytest.approx(expected[name].tolist(), abs=1e-12)


def test_python_agrees_on_every_form():
    for card, bags, rows, table in telling_cards(3 * BATCH):
        numeric = NumericCardModel(items=card.items, base=0.0, **made_for(bags))
        found = python_module(numeric)["predict_all"](plain_rows(rows), plain_rows(table))
        assert found == card.totals(bags).tolist()


def test_a_numeric_card_adds_up_as_on_paper(connection):
    bags, amounts = cases(1, 10), {"age > 40": 0.1, "SOME row HAS spend > 50": 0.2, "NO row": -1.25}
    items = tuple(Item(parse_rule(text), amount) for text, amount in amounts.items())
    card, tables = NumericCardModel(items=items, base=0.0, **made_for(bags)), raw_tables(bags)
    assert 0.3 in (expected := card.predict(bags).tolist())
    assert run(connection, card, *tables)["prediction"].tolist() == expected
    assert python_module(card)["predict_all"](*map(plain_rows, tables)) == expected


@pytest.mark.parametrize("combine", ["noisy-or", "most-likely-cause"])
def test_concepts_take_own_columns_and_empty_bags(connection, combine):
    bags = cases(2, 15)
    axes = (NumericAxis("spend", 50, 0.05, 40), NominalAxis("plan", (("gold", 0.0),), 0.7, 0.2))
    concept = Concept(axes, True, 1, parse_rule("spend > 1"), Counts(1, 1, 1, 1), 1)
    shared = {"classes": (0, 1), "combine": combine, **made_for(bags)}
    model, tables = (
        ConceptModel(concepts=(concept,), boosting=Boosting(0, 9, False), **shared),
        raw_tables(bags),
    )
    assert not bags.sizes.all()
    assert run(connection, model, *tables, scores=True)["probability"].tolist() == pytest.approx(
        model.probability(bags)
    )
    assert python_module(model)["predict_all"](*map(plain_rows, tables)) == model.predict(bags).tolist()


def rule_on(text, rows, **options):
    with warnings.catch_warnings(action="ignore"):
        bags, _ = read(rows, bag="id", label="none", **options)
    return RuleModel(classes=(0, 1), rule=parse_rule(text), **made_for(bags))


LAYOUTS = {
    None: ["%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y/%m/%d %I:%M:%S %p", "%Y%m%d"],
    "dmy": ["%d/%m/%Y %H:%M:%S", "%d.%m.%y"],
    "mdy": ["%m/%d/%Y %I:%M %p"],
}


@pytest.mark.filterwarnings("ignore::g3p.errors.G3PWarning")
@pytest.mark.parametrize(("order", "layout"), [(key, each) for key, some in LAYOUTS.items() for each in some])
def test_a_row_at_the_as_of_is_never_seen_and_one_just_before_it_is(connection, order, layout):
    rng = random.Random(0)
    days = [
        "2024-03-01",
        "2000-02-29",
        "2023-01-01",
        *(f"{rng.randint(1970, 2060)}-{m}-28" for m in range(1, 13)),
    ]
    ends = pd.to_datetime(days) + pd.to_timedelta([0, 12, *rng.choices(range(24), k=13)], "h")
    step, unit = ("MINUTE", pd.Timedelta(minutes=1)) if "%M" in layout else ("DAY", pd.Timedelta(days=1))
    times = [
        (case, (end + unit * shift).strftime(layout))
        for case, end in enumerate(ends)
        for shift in (0, -1, -2)
    ]
    rows = pd.DataFrame(times, columns=["id", "time"]).assign(x=1.0)
    table = pd.DataFrame({"id": range(len(ends)), "as_of": ends if "%M" in layout else ends.normalize()})
    text = f"COUNT OF rows < 3 AND COUNT OF rows (IN THE LAST 1 {step}) < 2 AND SOME row IN THE LAST 1 {step}"
    model = rule_on(text, rows, bag_table=table, time="time", as_of="as_of", date_order=order)
    assert run(connection, model, rows, table)["prediction"].tolist() == [1] * len(ends)
    assert python_module(model)["predict_all"](plain_rows(rows), plain_rows(table)) == [1] * len(ends)


ZONED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "time": [
            "2024-01-01T13:00:00+01:00",
            "2024-01-01 12:59:59.999999+01:00",
            "2024-01-01 06:30:00-05:30",
            "2024-01-01 17:29:00+05:30",
            None,
        ],
        "as_of": "2024-01-01T12:00:00Z",
        "x": 1.0,
    }
)


@pytest.mark.filterwarnings("ignore::g3p.errors.G3PWarning")
@pytest.mark.parametrize("as_of", ["as_of", "2024-01-01 12:00"])
def test_one_file_with_zones_and_an_as_of(connection, as_of):
    model = rule_on("SOME row", ZONED, time="time", as_of=as_of)
    assert model.predict(read_for(model, ZONED, as_of=as_of)[0]).tolist() == [0, 1, 0, 1, 0]
    found = run(connection, model, ZONED)
    assert (list(found), found["prediction"].tolist()) == (["bag", "as_of", "prediction"], [0, 1, 0, 1, 0])
    assert run(connection, model, ZONED, as_of="2025-01-01")["prediction"].tolist() == [1, 1, 1, 1, 0]
    predict = python_module(model)["predict"]
    assert [predict([row]) for row in plain_rows(ZONED)] == [0, 1, 0, 1, 0]
    assert predict(plain_rows(ZONED)[:1], as_of="2025-01-01") == 1


def test_a_fixed_as_of_is_pointed_out():
    with pytest.warns(G3PWarning, match="before 2024-01-01"):
        export(rule_on("SOME row", ZONED, time="time", as_of="2024-01-01 12:00"), "python")


@pytest.mark.parametrize(
    "change", [{"time": "01/02/2024"}, {"time": "2024-01-01 10:00 CET"}, {"as_of": None}]
)
def test_a_time_that_sql_cannot_read_stops_the_query(connection, change):
    model = rule_on("SOME row", ZONED, time="time", as_of="as_of")
    with pytest.raises(Exception, match=r"not a date|no as-of|integer overflow"):
        run(connection, model, ZONED.assign(**change))


def test_ids_may_be_stored_as_different_types_and_a_column_may_give_the_order(connection):
    rows = pd.DataFrame({"id": [7.0, 7.0, 9.0], "line": [2, 1, 3], "x": [1.0, 2.0, 2.0]})
    table = pd.DataFrame({"id": ["8", "7"]})
    model = rule_on("LAST OF x < 1.5", rows, bag_table=table)
    with pytest.warns(G3PWarning, match="--order"):
        assert run(connection, model, rows, table).to_numpy().tolist() == [["8", 0], ["7", 0]]
    assert run(connection, model, rows, table, order="line")["prediction"].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::g3p.errors.G3PWarning")
@pytest.mark.parametrize("table", [None, ZONED[["id", "as_of"]]])
def test_sqlite_joins_the_tables_through_an_index(table):
    rows = ZONED if table is None else ZONED.drop(columns="as_of")
    model = rule_on("SOME row", rows, bag_table=table, time="time", as_of="as_of")
    with closing(sqlite3.connect(":memory:")) as connection:
        run(connection, model, rows, table)
        plan = connection.execute(f"EXPLAIN QUERY PLAN {export(model, 'sql')}").fetchall()
    assert any(step[-1].startswith("SEARCH r USING AUTOMATIC") for step in plan)
