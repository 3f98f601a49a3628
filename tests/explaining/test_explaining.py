import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.explaining import explanations
from g3p.explaining.explanations import explain
from g3p.metrics.counts import Counts
from g3p.models.card_model import ScorecardModel
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NumericAxis
from g3p.models.model import OneVsRestModel, RuleModel
from g3p.models.predictions import predict_rows
from g3p.models.variables import Variable
from g3p.rules.conditions import Quantified, Rule
from g3p.rules.parsing import parse_rule
from tests.rules.awkward import KINDS, Awkward, cases
from tests.rules.doses import RULE, doses, model_of

BAGS, _ = doses()
COUNTS = Counts(1, 1, 1, 1)
CLASSES = ("well", "ill")


def line(model, bag, *columns):
    return explain(model, BAGS).set_index("bag").loc[bag, list(columns)].tolist()


def concept(centre, positive=True):
    summary = parse_rule(f"SOME row IS NEAR (dose = {centre} ± 1)")
    return Concept((NumericAxis("dose", centre, 1, 0),), positive, 1, summary, COUNTS, 1)


def test_a_positive_shows_the_rows_that_caused_it():
    assert explain(model_of(RULE), BAGS).iloc[0].to_dict() == {
        "bag": "007",
        "prediction": "ill",
        "reason": "2 of 3 rows match",
        "rows": "1, 5",
        "values": "row 1: dose = 9, arm = 7; row 5: dose = 6, arm = 7",
        "failed": "",
        "time": "t1, t5",
    }


@pytest.mark.parametrize(
    ("text", "bag", "rows", "failed"),
    [
        (RULE, "b", "4", "dose > 5"),
        (RULE, "=c", "7", "arm = 7"),
        ("dose > 20 OR dose < 0.5", "b", "2", "dose < 0.5"),
        ("SOME row HAS dose BETWEEN 3 AND 4 AND arm = 1", "b", "4", "dose BETWEEN 3 AND 4 AND arm = 1"),
        ("AT LEAST 3 rows HAVE dose > 5", "007", "3", "dose > 5"),
        ("AT LEAST 2 rows HAVE dose > 5", "d", "8", "AT LEAST 2 rows HAVE dose > 5"),
        ("EVERY row HAS dose > 3", "b", "2, 6", "dose > 3"),
        ("NO row HAS dose > 5", "007", "1, 5", "NO row HAS dose > 5"),
        ("(SOME row HAS dose > 5) AND MEAN OF dose > 6", "007", "1, 3, 5", "MEAN OF dose > 6"),
        (
            "NEAR (arm = 7, dose = 5.5 ± 0.5)",
            "b",
            "4",
            "NEAR (distance 4, most of all from dose = 5.5 ± 0.5)",
        ),
    ],
)
def test_a_negative_shows_the_nearest_miss(text, bag, rows, failed):
    assert line(model_of(text), bag, "prediction", "rows", "failed") == ["well", rows, failed]


def test_only_the_clauses_that_decide_are_given():
    model = model_of("(SOME row HAS dose > 8) OR COUNT OF rows > 5")
    assert line(model, "007", "reason") == ["SOME row HAS dose > 8: 1 of 3 rows matches"]


def test_detail_has_a_line_for_each_row():
    table = explain(model_of("EVERY row HAS dose > 3"), BAGS[1:2], detail=True)
    assert table[["row", "values", "time"]].to_numpy().tolist() == [
        [2, "dose = 1", "t2"],
        [6, "dose is missing", "t6"],
    ]


def test_a_scorecard_gives_its_reasons_with_their_rows():
    points = {"dose > 5": 3, "dose < 3": -1, "arm = 1": 1}
    items = tuple(Variable.rule(parse_rule(text).condition, worth) for text, worth in points.items())
    model = ScorecardModel(classes=CLASSES, variables=items, intercept=-1.5, slope=1)
    assert line(model, "007", "total", "reason", "rows") == [2, "dose > 5 (+3)", "1, 5"]
    assert line(model, "b", "total", "reason", "failed") == [-1, "not (dose > 5) (0)", "variable 1: dose > 5"]
    assert set(explain(model, BAGS[:1], detail=True)["row"]) >= {1, 5, 3}


def test_a_concept_shows_its_nearest_row():
    model = ConceptModel(classes=CLASSES, concepts=(concept(6),))
    assert line(model, "007", "prediction", "rows") == ["ill", "5"]
    assert line(model, "b", "rows", "failed") == ["4", "distance 2.25, most of all from dose, centred at 6"]


def test_boosted_votes_add_up_with_repeats_merged():
    concepts = (concept(1, positive=False), concept(6), concept(6))
    model = ConceptModel(classes=CLASSES, concepts=concepts, boosting=Boosting(0, 8, one_sided=True))
    reason, rows = line(model, "007", "reason", "rows")
    assert reason == "log-odds +3.79: +4.39 from concept 1, -0.61 from the prior and the rest"
    assert rows == "5"


def test_the_default_class_shows_the_nearest_miss_of_any():
    members = tuple(model_of(text) for text in ["dose > 8.5", "dose > 7.5", "dose > 20"])
    model = OneVsRestModel(classes=("x", "y", "z"), members=members, default="z")
    assert line(model, "=c", "prediction", "reason") == ["y", "the first rule that holds: 1 of 1 row matches"]
    assert line(model, "d", "prediction", "failed") == ["z", "for y: dose > 7.5"]


def test_the_rows_given_are_those_that_match():
    for seed in range(20):
        awkward = Awkward(seed)
        condition, bags = awkward.joined(awkward.test, 2), awkward.bags()
        model = RuleModel(classes=(0, 1), rule=Rule(Quantified("some", condition)))
        table = explain(model, bags, detail=True)
        assert (
            table[table.prediction == 1]["row"].tolist()
            == (np.flatnonzero(condition.matches(bags)) + 1).tolist()
        )
        assert ((table.failed != "") == (table.prediction == 0)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_bag_is_explained_by_its_own_rows(kind, monkeypatch):
    for model, bags in cases(kind, 4):
        table, detailed = explain(model, bags), explain(model, bags, detail=True)
        assert table["prediction"].tolist() == model.predict(bags).tolist()
        assert detailed["bag"].unique().tolist() == bags.ids.tolist()
        located = detailed.dropna(subset="row")
        assert (np.repeat(bags.ids, bags.sizes)[located["row"] - 1] == located["bag"]).all()
    monkeypatch.setattr(explanations, "_BATCH_ROWS", 12)
    assert explain(model, bags).equals(table)


@pytest.mark.parametrize("text", [RULE, "AT LEAST 2 rows HAVE dose > 5 AND arm = 7"])
def test_predictions_per_row(text):
    table = predict_rows(model_of(text), BAGS)
    assert table.columns.tolist() == ["bag", "prediction", "row", "time"]
    assert table[table.prediction == "ill"]["time"].tolist() == ["t1", "t5", "t8"]
    assert table["row"].tolist() == [1, 3, 5, 2, 4, 6, 7, 8]


def test_a_case_is_explained_alike_whatever_other_cases_there_are():
    rows = pd.DataFrame({"bag": range(4), "dose": [1, 2, 1, 900], "age": [30, 50, 10, 31]})
    model, bags = model_of("MAX OF dose > 3 OR MAX OF age > 40"), g3p.read(rows, label="none")[0]
    assert explain(model, bags[:3]).equals(explain(model, bags)[:3])
