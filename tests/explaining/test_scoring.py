import json

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from g3p.cli.main import main
from g3p.errors import DataError, RuleError
from g3p.explaining.score import score, without_each_part
from g3p.metrics.counts import Counts
from g3p.models.model import RuleModel
from g3p.models.wording import fraction, percent
from g3p.records import replace
from g3p.rules.conditions import Rule, explicit, features_of
from g3p.rules.predicates import Compare, Near
from g3p.rules.printing import condition_text
from tests.models.cards import BAGS as CARD_BAGS
from tests.models.cards import FRAME, LABELS, scorecard
from tests.rules.awkward import KINDS, cases
from tests.rules.dated import conditions_and_cases
from tests.rules.doses import RULE, doses, model_of

BAGS, Y = doses()


def test_counts_and_contributions():
    result = score(RULE, BAGS, Y)
    assert result.counts == Counts(tp=1, fp=1, tn=1, fn=1)
    found = [(each.part, each.without, each.gain) for each in result.by_class[0].contributions]
    assert found == [("dose > 5", Counts(1, 2, 0, 1), 0.25), ("arm = 7", Counts(2, 1, 1, 0), -0.25)]
    assert "+0.250   1   2  dose > 5" in str(result)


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
    with pytest.raises(DataError, match="'other' is none of the model's classes"):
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


@pytest.mark.parametrize(("kind", "field"), [("scorecard", "variables"), ("boosted", "concepts")])
def test_a_part_left_out_is_a_smaller_model(kind, field):
    for model, bags in cases(kind, 4):
        y = np.resize(model.classes, len(bags))
        parts = model.variables if kind == "scorecard" else model.merged()
        for place, each in enumerate(score(model, bags, y).by_class[0].contributions):
            smaller = replace(model, **{field: parts[:place] + parts[place + 1 :]})
            assert each.without == Counts.of(smaller.decide(bags) == 1, y == model.classes[1])


def test_a_variable_is_credited_with_the_auc_that_it_adds_whatever_the_cutoff():
    card = replace(scorecard(), moved_cutoff=99)
    totals, ill = card.totals(CARD_BAGS), LABELS == "ill"
    gains = [
        roc_auc_score(ill, totals) - roc_auc_score(ill, totals - each.earned(CARD_BAGS))
        for each in card.variables
    ]
    assert [each.gain for each in score(card, FRAME, LABELS).by_class[0].contributions] == pytest.approx(
        gains
    )
    assert gains[0] > 0.05


def reductions(condition):
    """Each comparison, and what is left of the condition without it; None if nothing is."""
    if isinstance(condition, Near):
        for place, term in enumerate(condition.terms):
            others = condition.terms[:place] + condition.terms[place + 1 :]
            yield Near((term,)), Near(others) if others else None
    elif condition.comparisons:
        yield condition, None
    parts = condition.parts
    for place, part in enumerate(parts):
        for dropped, rest in reductions(part):
            kept = [*parts[:place], *([rest] if rest else []), *parts[place + 1 :]]
            yield dropped, condition.with_parts(kept) if kept else None


def test_leaving_a_comparison_out_is_evaluating_the_rule_without_it():
    plain = [([model.rule.condition], bags) for model, bags in cases("rule", 20)]
    for conditions, bags in [*plain, *conditions_and_cases(20)]:
        for condition in conditions:
            found = without_each_part(RuleModel(classes=(0, 1), rule=Rule(condition)), bags)
            assert [(part, mask.tolist()) for part, mask in found] == [
                (condition_text(part), rest.holds(bags).tolist() if rest else [True] * len(bags))
                for part, rest in reductions(explicit(condition, features_of(bags.columns)))
            ]


def test_each_comparison_is_evaluated_as_often_in_a_long_rule_as_in_a_short_one(monkeypatch):
    calls, truth = [], Compare.truth
    monkeypatch.setattr(Compare, "truth", lambda *arguments: calls.append(1) or truth(*arguments))

    def evaluations(pairs):
        calls.clear()
        score("SOME row HAS " + " OR ".join(f"(dose > {n} AND dose < {n}.5)" for n in range(pairs)), BAGS, Y)
        return len(calls)

    assert evaluations(100) == 20 * evaluations(5)


@pytest.mark.parametrize("subject", ["dose > 4 AND age > 30 THEN ill", scorecard()])
def test_a_weight_counts_as_so_many_copies(subject):
    weights = np.random.default_rng(0).integers(0, 4, len(LABELS))
    weighted = score(subject, FRAME, LABELS, sample_weight=weights)
    copied = score(subject, FRAME.loc[FRAME.index.repeat(weights)], LABELS.repeat(weights))
    assert weighted.confusion == copied.confusion
    assert weighted.by_class[0].contributions == copied.by_class[0].contributions


def test_the_scale_of_the_weights_does_not_narrow_the_intervals():
    plain, heavy = (score("dose > 4 THEN ill", FRAME, LABELS, sample_weight=w) for w in (None, [1000] * 200))
    assert heavy.by_class[0].intervals == plain.by_class[0].intervals
    with pytest.raises(DataError, match="not negative"):
        score(RULE, BAGS, Y, sample_weight=[1, 1, 1, -1])


def test_the_command_honours_weights(tmp_path):
    (tmp_path / "w.csv").write_text("x,w,label\n1,2.5,yes\n0,1,yes\n1,4,no\n0,1,no\n")
    arguments = ["score", "x > 0.5", str(tmp_path / "w.csv"), "--weight-column", "w"]
    assert "tp 2.5, fp 4, tn 1, fn 1" in CliRunner().invoke(main, arguments).stdout


def test_no_rate_rounds_to_none_or_all_unless_it_is():
    shares = [0, 1 / 30_000, 0.0005, 0.5, 0.9996, 1 - 1e-7, 1]
    assert list(map(percent, shares)) == ["0.0%", "0.003%", "0.1%", "50.0%", "99.96%", "99.99999%", "100.0%"]
    assert list(map(fraction, [-0.25, 0.99996, 1])) == ["-0.250", "0.99996", "1.000"]
