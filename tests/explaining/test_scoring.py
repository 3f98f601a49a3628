import json
from dataclasses import replace

import numpy as np
import pytest

from g3p.errors import DataError, RuleError
from g3p.explaining.scoring import score
from g3p.metrics.counts import Counts
from tests.rules.awkward import KINDS, cases
from tests.rules.doses import RULE, doses, model_of

BAGS, Y = doses()


def test_counts_and_contributions():
    result = score(RULE, BAGS, Y)
    assert result.counts == Counts(tp=1, fp=1, tn=1, fn=1)
    found = [(each.part, each.without, each.gain) for each in result.by_class[0].contributions]
    assert found == [("dose > 5", Counts(1, 2, 0, 1), 0.25), ("arm = 7", Counts(2, 1, 1, 0), -0.25)]
    assert "+25.0   1   2        50.0%         0.0%  dose > 5" in str(result)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("dose > 5", {"dose > 5": 4}),
        ("(NO row HAS arm = 1) AND COUNT OF rows > 1", {"arm = 1": 2, "COUNT OF rows > 1": 3}),
        ("NEAR (dose = 8 ± 0.5, arm = 7)", {"NEAR (dose = 8 ± 0.5)": 3, "NEAR (arm = 7 (else +2))": 1}),
    ],
)
def test_what_is_left_without_a_comparison(text, parts):
    contributions = score(text, BAGS, Y).by_class[0].contributions
    assert {each.part: each.without.tp + each.without.fp for each in contributions} == parts


@pytest.mark.parametrize(
    ("ending", "positive", "counts"),
    [
        ("", None, Counts(2, 1, 1, 0)),
        ("", "well", Counts(1, 2, 0, 1)),
        ("THEN WELL", None, Counts(1, 2, 0, 1)),
        ("ELSE ill", None, Counts(1, 2, 0, 1)),
        ("THEN well", "ill", Counts(0, 1, 1, 2)),
    ],
)
def test_which_class_is_positive(ending, positive, counts):
    assert score(f"dose > 5 {ending}", BAGS, Y, positive=positive).counts == counts


def test_a_rule_takes_one_class_against_the_rest():
    y = ["a", "b", "c", "a"]
    assert score("dose > 5 THEN a ELSE non-a", BAGS, y).counts == Counts(2, 1, 1, 0)
    with pytest.raises(RuleError, match="end it with THEN"):
        score("dose > 5", BAGS, y)


def test_data_of_one_class_gives_null_rates():
    figures = score(RULE, BAGS, ["well"] * 4).to_dict()
    assert (figures["sensitivity"], figures["specificity"]) == (None, 0.5)


def test_wrong_labels():
    with pytest.raises(RuleError, match="Did you mean 'ill'"):
        score("dose > 5 THEN il", BAGS, Y)
    with pytest.raises(RuleError, match="same class"):
        score("dose > 5 THEN ill ELSE ill", BAGS, Y)
    with pytest.raises(DataError, match="no class 'other'"):
        score(model_of(RULE), BAGS, ["other"] * 4)
    with pytest.raises(DataError, match="one label for each"):
        score(RULE, BAGS, Y[:3])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_is_scored(kind):
    for model, bags in cases(kind, 3):
        y = np.resize(model.classes, len(bags))
        result = score(model, bags, y)
        figures = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert figures["accuracy"] == np.mean(model.predict(bags) == y)
        assert {"tp", "fp", "tn", "fn", "sensitivity", "specificity"} <= set(figures)
        assert all(line.isprintable() for line in str(result).split("\n"))


@pytest.mark.parametrize(("kind", "field"), [("scorecard", "items"), ("boosted", "concepts")])
def test_a_part_left_out_is_a_smaller_model(kind, field):
    for model, bags in cases(kind, 4):
        y = np.resize(model.classes, len(bags))
        parts = model.items if kind == "scorecard" else model.merged()
        for place, each in enumerate(score(model, bags, y).by_class[0].contributions):
            smaller = replace(model, **{field: parts[:place] + parts[place + 1 :]})
            assert each.without == Counts.of(smaller.decide(bags) == 1, y == model.classes[1])
