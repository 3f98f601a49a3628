"""From a card to decisions: cut-offs, ranked lists, the lender's scale, and reasons."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.errors import G3PError, RuleError
from g3p.export.documents import to_text
from g3p.export.formats import export
from g3p.metrics.counts import Counts
from g3p.models.card_model import Card, Scale, Training
from g3p.models.card_parser import parse_card
from g3p.models.front import pick, pick_by_text, scaled
from g3p.models.predictions import prediction_table
from g3p.models.storage import save_model
from g3p.records import replace
from tests.cli.runs import invoke
from tests.models.cards import BAGS, FRAME, ILL, LABELS, scorecard

MODEL = scorecard()
TOTALS = MODEL.totals(BAGS)
TRIPS = """id,time,spend,store
a,2026-01-10,4.26,north
b,2026-03-31,9,south
b,2026-03-30,9,south
"""
CHURN = """Scorecard for yes, against no
1 BY COUNT OF rows (IN THE LAST 90 DAYS)
  +5 0 to 1
   0 2 or more
2 BY DAYS SINCE LAST row
  -1 up to 14
  +2 over 14
  +7 no rows
3 BY MEAN OF spend
  +3 up to 5, or no rows
   0 over 5
Log-odds: -2 + 0.5 × total
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "run").mkdir()
    save_model(MODEL, folder)
    (folder / "rules.txt").write_text(export(MODEL), "utf-8")
    FRAME.assign(label=LABELS).to_csv("data.csv", index=False)
    return folder


def test_by_default_about_as_many_are_flagged_as_are_positive():
    rare = ILL & (np.arange(len(ILL)) % 4 == 0)
    card = Card.of(MODEL.variables, -4.0, 0.5, Training(BAGS, rare))  # no probability reaches one half
    assert 0.6 < np.sum(card.cutoff <= TOTALS) / rare.sum() < 1.4


def test_with_even_classes_the_default_is_a_probability_of_one_half():
    card = Card.of(MODEL.variables, -4.0, 0.9, Training(BAGS, np.arange(len(ILL)) % 2 == 0))
    assert card.cutoff == 5


def test_a_rule_for_a_rare_class_flags_about_as_many_as_there_are():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(3000), "z": rng.random(3000)})
    y = rng.random(3000) < 0.3 * X["x"] ** 4  # no case is more likely positive than not
    rule = g3p.RuleClassifier(population=100, generations=10, random_state=0).fit(X, y)
    assert 0.6 < rule.predict(X).mean() / y.mean() < 1.4


def test_among_few_cases_a_rule_makes_no_more_errors_just_to_flag_exactly_as_many():
    X, y = pd.DataFrame({"x": np.repeat([1, 2, 3], [6, 3, 51])}), np.isin(range(60), [*range(7), 9, 10])
    rule = g3p.RuleClassifier(max_size=1, population=100, generations=3, random_state=0).fit(X, y)
    assert rule.predict(X).sum() == 6  # with three errors, where flagging nine makes four


@pytest.mark.parametrize("share", [0.1, 0.3, 0.55])
def test_a_share_flags_as_many_as_it_allows(share):
    cutoff = pick_by_text(MODEL, f"top<={share:.0%}").cutoff
    assert cutoff == min(total for total in TOTALS if np.mean(total <= TOTALS) <= share)


@pytest.mark.parametrize("model", [MODEL, parse_card(export(MODEL))], ids=["fitted", "typed"])
def test_a_total_a_probability_and_costs_each_set_the_cutoff(model):
    chances = model.probability(BAGS)
    assert (pick_by_text(model, "total>=-1").decide(BAGS) == (TOTALS >= -1)).all()
    assert (pick(model, probability=0.8).decide(BAGS) == (chances >= 0.8)).all()
    assert (pick_by_text(model, "cost_fn=9, cost_fp=1").decide(BAGS) == (chances >= 0.1)).all()


def test_costs_go_by_the_counts_where_class_weights_have_moved_the_probabilities():
    costs = {t: 4 * (found := Counts.of(t <= TOTALS, ILL)).fp + found.fn for t in np.unique(TOTALS)}
    front = tuple(replace(each, intercept=3.0) for each in MODEL.front)
    assert pick(replace(MODEL, weighted=True, intercept=3.0, front=front), cost_fp=4).cutoff == min(
        costs, key=costs.get
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top<=10", "from 0 to 1"),
        ("top>=10%", "takes <="),
        ("top<=0.1%", "The nearest is cut-off"),
        ("cost_fn=0", "above zero"),
        ("total>=1,top<=10%", "fixes the cut-off"),
    ],
)
def test_a_bad_pick_is_explained(text, message):
    with pytest.raises(RuleError, match=message):
        pick_by_text(MODEL, text)


@pytest.mark.parametrize(("top", "count"), [("7%", 14), ("0.125", 25), ("3", 3), ("999", 200)])
def test_the_top_is_exactly_so_long_and_ties_keep_their_order(run, top, count):
    listed = pd.read_csv(io.StringIO(invoke("predict", run, "data.csv", "--top", top).stdout))
    assert listed["bag"].tolist() == BAGS.ids[np.argsort(-TOTALS, kind="stable")[:count]].tolist()
    assert listed["rank"].tolist() == list(range(1, count + 1))


def test_a_scale_doubles_the_odds_and_survives_as_text():
    card = scaled(MODEL, 600, 50, 20)
    table = prediction_table(parse_card(export(card)), BAGS)
    odds = (1 - table["probability"]) / table["probability"]
    np.testing.assert_allclose(table["score"], 600 + 20 * np.log2(odds / 50), atol=0.8)
    assert (card.predict(BAGS) == MODEL.predict(BAGS)).all()
    with pytest.raises(RuleError, match="above zero"):
        scaled(MODEL, 600, 0, 20)


def test_the_estimator_has_margins_names_and_points(run):
    card = g3p.load(run)
    assert card.feature_names_in_.tolist() == FRAME.columns.tolist()
    assert (card.classes_[(card.decision_function(FRAME) > 0) * 1] == card.predict(FRAME)).all()
    frame = card.predict_frame(FRAME, points=True)
    assert (frame.filter(like=": points").sum(axis=1) == frame["total"]).all()
    assert (frame["age > 60"] == (FRAME["age"] > 60)).all()
    with pytest.raises(G3PError, match="number of cases"):
        card.predict_frame(FRAME, top=0)


def test_reasons_are_the_costliest_variables_with_the_cases_own_values():
    cases = pd.DataFrame({"id": [*"abc"], "as_of": "2026-04-01"})
    rows = pd.read_csv(io.StringIO(TRIPS))
    bags, _ = g3p.read(rows, bag="id", time="time", as_of="as_of", bag_table=cases, label="none")
    assert prediction_table(parse_card(CHURN), bags, reasons=3).filter(like="reason").to_numpy().tolist() == [
        [
            "1 row in the last 90 days (+5)",
            "81 days since the last row (+3)",
            "the mean of spend is 4.3 (+3)",
        ],
        ["2 rows in the last 90 days (0)", "", ""],
        ["no rows (+8)", "0 rows in the last 90 days (+5)", "no rows with spend (+3)"],
    ]


def test_refit_keeps_the_scale_and_the_decisions_of_a_typed_cutoff(run):
    text = export(scaled(pick(MODEL, top=0.2), 600, 50, 20))
    (run / "rules.txt").write_text(re.sub(r"total of \d+", "total of 1", text), "utf-8")
    invoke("refit", run / "rules.txt", "data.csv", "--out", "again")
    again = g3p.load("again").model_
    assert again.scale == Scale(600, 50, 20) and again.cutoff != again.usual_cutoff
    assert np.mean(again.decide(BAGS) == (TOTALS >= 1)) > 0.9


@pytest.mark.parametrize(("name", "form"), [("model.json", "json"), ("rules.txt", "text")])
def test_refit_meets_the_constraint_that_gave_the_cutoff(run, name, form):
    (run / name).write_text(export(pick(MODEL, min_sensitivity=0.9), form), "utf-8")
    FRAME.assign(label=np.where(ill := FRAME.age > 60, "ill", "well")).to_csv("other.csv", index=False)
    invoke("refit", run / name, "other.csv", "--out", "again")
    again = g3p.load("again").model_
    assert again.constraints == {"min_sensitivity": 0.9} and again.decide(BAGS)[ill].mean() >= 0.9


def test_a_text_remembers_that_its_cutoff_was_picked_even_where_it_is_the_usual_one():
    picked = pick(MODEL, cutoff=MODEL.cutoff)
    assert parse_card(to_text(picked)).moved_cutoff == MODEL.cutoff
    assert parse_card(to_text(MODEL)).moved_cutoff is None
