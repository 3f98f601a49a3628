"""Every form of a model predicts what the model does, on every case."""

import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot

from g3p.data.reading import read
from g3p.export.dialects import DIALECTS
from g3p.export.formats import export
from g3p.models.card_model import NumericCardModel, Scale
from g3p.models.card_parser import parse_value
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NominalAxis, NumericAxis
from g3p.models.predictions import prediction_table
from g3p.models.storage import load_model
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text
from g3p.rules.values import Aggregate, Call
from tests import cases as dated_cases
from tests.export.engines import (
    Sqlite,
    assert_same_table,
    connected,
    in_order_of,
    made_for,
    plain_rows,
    python_module,
    telling_card,
)
from tests.rules import awkward
from tests.rules.awkward import BAG_COLUMN, KINDS, records
from tests.rules.dated import SETTINGS, DatedRules, with_dates

BATCH = 16


@cache
def many(kind):
    with pytest.MonkeyPatch.context() as patch:  # PostgreSQL refuses to square a number beyond 1e±154
        patch.setattr(awkward, "NUMBERS", [{1e200: 1e99, 1e-200: 1e-99}.get(n, n) for n in awkward.NUMBERS])
        return list(awkward.cases(kind, 16 if kind == "rule" else 2 if "rest" in kind else 4))


def frame_of(bags):
    return bags.to_frame().assign(**{BAG_COLUMN: np.repeat(bags.ids, bags.sizes)})


@pytest.mark.parametrize("kind", KINDS)
def test_the_cases_are_not_one_sided(kind):
    mixed = [len(set(model.decide(bags))) > 1 for model, bags in many(kind)]
    assert sum(mixed) >= len(mixed) / 2


def test_reparsed_text_agrees():
    for model, _ in many("rule"):
        assert replace(model, rule=parse_rule(export(model, "text"))) == model


@pytest.mark.parametrize("kind", KINDS)
def test_reloaded_json_agrees(kind, tmp_path):
    for model, bags in many(kind):
        (tmp_path / "model.json").write_text(export(model, "json"), encoding="utf-8")
        reloaded = load_model(tmp_path)
        assert reloaded == model
        assert list(map(repr, reloaded.predict(bags))) == list(map(repr, model.predict(bags)))


@pytest.mark.parametrize("kind", KINDS)
def test_python_agrees_on_awkward_names_and_numbers(kind):
    for model, bags in awkward.cases(kind, 16 if kind == "rule" else 2):
        module, rows, ends = python_module(model), records(bags), np.cumsum(bags.sizes)
        each = [rows[end - size : end] for end, size in zip(ends, bags.sizes, strict=True)]
        assert list(map(module["predict"], each)) == model.predict(bags).tolist()
        if kind in ("concept", "boosted", "scorecard"):
            assert list(map(module["probability"], each)) == pytest.approx(model.probability(bags), abs=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_sql_agrees_on_awkward_names_and_numbers(kind, engine):
    for model, bags in many(kind):
        frame = frame_of(bags)
        if engine.dialect == "mysql" and "😀" in frame:  # no column there can have this name
            continue
        assert_same_table(engine, engine.score(model, frame, scores=True), prediction_table(model, bags))


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_dialect_runs_on_sqlite_where_there_is_no_time(kind):
    engine = connected(Sqlite, "default")
    for model, bags in many(kind):
        if "STD OF" not in export(model):
            assert engine.predict(model, frame_of(bags)) == model.predict(bags).tolist()


def tables_of(bags):
    """The rows and the bag table. The rows are shuffled, but those of one time keep their order."""
    rows, table = dated_cases.raw_tables(bags.unshared())
    blocks = rows.groupby(["id", "time"]).ngroup()
    return rows.iloc[np.random.default_rng(0).permutation(len(rows))[blocks].argsort(kind="stable")], table


def records_used(condition):
    return {node.function for node in condition.descendants() if isinstance(node, Call | Aggregate)}


@cache
def random_cards(place):
    """For one of SETTINGS: bags, and cards of random conditions that between them use every record."""
    bags = with_dates(dated_cases.cases(place, 15, **SETTINGS[place]))
    rules = DatedRules(place, bags=bags)
    conditions = [rules.condition() for _ in range(BATCH + 4)]
    for name in (*FUNCTIONS, *AGGREGATORS):
        drawn = (rules.measured() if n % 2 else rules.own_test() for n in range(5000))
        telling = (each for each in drawn if name in records_used(each) and len(set(each.holds(bags))) > 1)
        conditions.append(next(telling))
    starts = range(0, len(conditions), BATCH)
    return bags, [telling_card(conditions[start : start + BATCH], bags) for start in starts]


def assert_same_totals(card, found, expected):
    wrong = np.bitwise_or.reduce(np.array(found, int) ^ np.array(expected))
    assert [condition_text(each) for each, points in card.steps if points & wrong] == []


@pytest.mark.parametrize("place", range(len(SETTINGS)))
def test_sql_agrees_on_every_function_and_form(every_engine, place):
    bags, cards = random_cards(place)
    rows, table = tables_of(bags)
    every_engine.load("data", rows)
    every_engine.load("cases", table)
    for card in cards:
        found, expected = every_engine.score(card, scores=True), prediction_table(card, bags)
        assert_same_totals(card, found["total"], in_order_of(every_engine, expected)["total"])
        assert_same_table(every_engine, found, expected)


@pytest.mark.parametrize("zoned", [False, True])
def test_sql_agrees_without_a_bag_table(engine, zoned):
    """Here no join leaves out the later rows, so that each aggregate and window must."""
    bags, cards = random_cards(0)
    rows, table = tables_of(bags)
    rows = rows.merge(table.drop_duplicates("id"), on="id").sort_values(
        "id", kind="stable", ignore_index=True
    )
    rows.loc[::9, "time"] = None
    if zoned:
        rows = rows.assign(
            **{name: rows[name].dt.tz_localize("UTC") for name in rows.select_dtypes("datetime")}
        )
    with warnings.catch_warnings(action="ignore"):
        bags, _ = read(rows, bag="id", time="time", as_of="as_of", label="none", text=["message"])
    engine.load("data", rows)
    for card in (replace(card, **made_for(bags)) for card in cards):
        assert_same_totals(card, engine.score(card, scores=True)["total"], card.totals(bags))


@pytest.mark.parametrize("place", range(len(SETTINGS)))
def test_python_agrees_on_every_function_and_form(place):
    bags, cards = random_cards(place)
    for card in cards:
        module = python_module(NumericCardModel(variables=card.variables, base=0.0, **made_for(bags)))
        assert_same_totals(card, module["predict_all"](*map(plain_rows, tables_of(bags))), card.totals(bags))


def test_sql_gives_the_reasons_and_the_scaled_score_of_predict(engine):
    bags = dated_cases.cases(1, 15)
    texts = ["plan", "COUNT OF rows", "SHARE OF rows (WHERE spend > 50)"]
    plan, count, share = map(parse_value, texts)
    variables = (
        Variable(plan, (0, 2), listed=(("gold", 1),)),
        Variable(count, (2, 0), (1.0,)),
        Variable(share, (0, 1, 0), (0.5,), missing=2),
        Variable.rule(parse_rule("age > 40").condition, 1),
    )
    card = replace(telling_card([], bags), variables=variables, slope=0.5, scale=Scale(600, 50, 20))
    found = engine.score(card, *tables_of(bags), scores=True, reasons=5)
    expected = prediction_table(card, bags, reasons=5)
    assert_same_table(engine, found.assign(**found.filter(like="reason").astype(object).fillna("")), expected)
    assert expected["reason_1"].str.endswith("(0)").any() and (expected["reason_2"] != "").any()


def test_bands_whose_edges_are_the_values_themselves(engine):
    bags, cards = random_cards(0)
    nodes = (node for card in cards for each in card.variables for node in each.subject.descendants())
    measured = {
        node.function: node for node in nodes if isinstance(node, Call | Aggregate) and node.aggregated
    }
    variables = []
    for value in (each for each in measured.values() if each.result(bags.column).kind == "number"):
        edges = np.unique(np.round(np.nan_to_num(value.evaluate(bags)), 2))[:4].tolist()
        variables.append(Variable(value, tuple(range(len(edges) + 1)), tuple(edges), missing=1))
    card, tables = replace(cards[0], variables=tuple(variables)), tables_of(bags)
    assert len(variables) > 12
    found, expected = (
        engine.score(card, *tables, scores=True, reasons=4),
        prediction_table(card, bags, reasons=4),
    )
    assert_same_table(engine, found.fillna({f"reason_{n}": "" for n in range(5)}), expected)
    module = python_module(NumericCardModel(variables=card.variables, base=0.0, **made_for(bags)))
    assert module["predict_all"](*map(plain_rows, tables)) == card.totals(bags).tolist()


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_the_dialects_that_are_never_run_at_least_parse(dialect):
    for model in [*random_cards(0)[1], many("boosted-vs-rest")[0][0]]:
        query = export(model, "sql", dialect=dialect, order="line", scores=True)
        assert isinstance(sqlglot.parse_one(query, DIALECTS[dialect].syntax), sqlglot.exp.Select)
        assert not re.search(r"FILTER ?\(|::|\bEPOCH\b|ISODOW|MATERIALIZED", query)


@pytest.mark.parametrize("limits", [None, (-1.0, 0.3)])
def test_a_numeric_card_adds_up_as_on_paper(engine, limits):
    bags, amounts = (
        dated_cases.cases(1, 10),
        {"age > 40": 0.1, "SOME row HAS spend > 50": 0.2, "NO row": -1.25},
    )
    items = tuple(Variable.rule(parse_rule(text).condition, amount) for text, amount in amounts.items())
    card, tables = (
        NumericCardModel(variables=items, base=0.0, limits=limits, **made_for(bags)),
        tables_of(bags),
    )
    assert 0.3 in (expected := card.predict(bags).tolist())
    assert not limits or min(expected) == -1
    assert (
        engine.predict(card, *tables)
        == in_order_of(engine, prediction_table(card, bags))["prediction"].tolist()
    )
    assert python_module(card)["predict_all"](*map(plain_rows, tables)) == expected


@pytest.mark.parametrize("combine", ["noisy-or", "most-likely-cause"])
def test_concepts_take_features_and_empty_histories(engine, combine):
    bags = dated_cases.cases(2, 15)
    special = tuple(np.unique(bags.values("spend"))[:30:10].tolist())
    spend = [NumericAxis("spend", centre, 0.05, 40, special) for centre in (50, 45)]
    axes = (*spend, NominalAxis("plan", (("gold", 0.0),), 0.7, 0.2))
    concept = Concept(axes, True, 1, parse_rule("spend > 1"), None, 1)
    shared = {"classes": (0, 1), "combine": combine, **made_for(bags)}
    model, tables = (
        ConceptModel(concepts=(concept,), boosting=Boosting(0, 9, False), **shared),
        tables_of(bags),
    )
    assert not bags.sizes.all()
    assert_same_table(engine, engine.score(model, *tables, scores=True), prediction_table(model, bags))
    assert python_module(model)["predict_all"](*map(plain_rows, tables)) == model.predict(bags).tolist()


def test_wide_concepts(engine):
    rng, names = np.random.default_rng(0), [f"c{place}" for place in range(230)]
    rows = pd.DataFrame(rng.normal(size=(8, len(names))).round(2), columns=names)
    concepts = tuple(
        Concept(
            tuple(map(NumericAxis, names, row, [1] * 230, [0] * 230)),
            n % 2 == 0,
            1,
            parse_rule("c0 > 0"),
            None,
            1,
        )
        for n, row in enumerate(rows.to_numpy().tolist())
    )
    model = ConceptModel(classes=(0, 1), concepts=concepts, boosting=Boosting(0, 9, True), tabular=True)
    assert engine.predict(model, rows[:4]) == [1, 0, 1, 0]
