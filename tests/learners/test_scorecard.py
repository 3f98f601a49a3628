import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import g3p
from g3p.learners.points import _tally, assign_points
from g3p.rules.evaluate import holds
from g3p.rules.tree import Near, leaves
from tests.generated import mixed_bags, planted

SIGNS = {"SOME row HAS a > 0.85": 3, "NO row HAS colour = red": -2.5, "COUNT OF rows > 5": -2}


def additive(seed):
    """Bags, labels drawn from three rules' log-odds, and each bag's true probability."""
    bags = mixed_bags(seed, np.random.default_rng(seed).integers(2, 9, 1500))
    chance = expit(
        sum(weight * holds(g3p.parse_rule(text).condition, bags) for text, weight in SIGNS.items())
    )
    return bags, (np.random.default_rng(seed + 1).random(len(bags)) < chance).astype(int), chance


@pytest.fixture(scope="module")
def card():
    return g3p.ScorecardClassifier(max_rules=8, random_state=0).fit(*additive(0)[:2])


def test_the_prediction_follows_from_the_printed_points(card):
    bags = additive(2)[0]
    totals = sum(
        points * holds(g3p.parse_rule(str(rule)).condition, bags)
        for rule, points in zip(card.rules_, card.points_, strict=True)
    )
    assert all(isinstance(points, int) and 0 < abs(points) <= 10 for points in card.points_)
    assert np.array_equal(card.predict(bags), totals >= card.model_.cutoff)
    assert np.array_equal(card.predict_proba(bags)[:, 1], card.model_.probability_at(totals))


def test_a_card_is_short_and_has_rules_for_and_against(card):
    assert 3 <= len(card.rules_) <= 8
    assert max(rule.size for rule in card.rules_) <= 16
    assert [rule.then for rule in card.rules_] == [int(points > 0) for points in card.points_]
    assert {rule.then for rule in card.rules_} == {0, 1}


def test_its_probabilities_are_near_the_true_ones(card):
    bags, _, chance = additive(2)
    assert np.abs(card.predict_proba(bags)[:, 1] - chance).mean() < 0.1


def test_clean_data_gets_a_card_of_one_rule():
    data = planted("SOME row HAS a > 0.7 AND b <= 0.35", sizes=[5] * 400)
    model = g3p.ScorecardClassifier(random_state=0).fit(*data)
    assert (len(model.rules_), model.score(*data)) == (1, 1)


def test_concepts_join_in_only_where_the_grammar_allows():
    data = planted("SOME row IS NEAR (a = 0.5 ± 0.2, b = 0.5 ± 0.2)", sizes=[5] * 200)
    for grammar, expected in (("rich", True), ("mi", False)):
        model = g3p.ScorecardClassifier(grammar=grammar, random_state=0).fit(
            *data, progress=lambda done, _: done == 8
        )
        assert (
            any(isinstance(leaf, Near) for rule in model.rules_ for leaf in leaves(rule.condition))
            == expected
        )
        assert model.model_.origin.interrupted


def test_repeats_opposites_constants_and_noise_are_dropped():
    random = np.random.default_rng(0)
    strong, weak, noise = random.random((3, 20_000)) < 0.5
    target = random.random(20_000) < expit(3 * strong - 1.5 * weak - 0.75)
    fired = np.column_stack([strong, strong, ~strong, weak, noise, np.ones(20_000, bool)])
    card = assign_points(fired, np.array([3, 1, 2, 1, 1, 1]), target, np.ones(20_000), 60)
    assert card.points.tolist() == [0, 2, 0, -1, 0, 0]
    assert (card.slope, card.intercept) == pytest.approx((1.5, -0.75), abs=0.06)


def test_with_no_useful_rule_the_card_is_the_prior():
    card = assign_points(np.ones((8, 1), bool), np.array([1]), np.arange(8) < 2, np.ones(8), 60)
    assert (card.points.tolist(), expit(card.intercept)) == ([0], pytest.approx(0.25, abs=1e-3))


def test_the_refit_equals_scikit_learns():
    random = np.random.default_rng(0)
    fired, target, weights = random.random((300, 4)) < 0.4, random.random(300) < 0.3, random.random(300)
    tally = _tally(fired, target, weights)
    plain = LogisticRegression(C=0.5, tol=1e-10).fit(fired, target, weights)
    np.testing.assert_allclose(tally.fit(tally.fired, 2)[0], [*plain.coef_[0], *plain.intercept_], atol=1e-5)
