from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

from g3p.cards.regression import regress, whole_points, with_intercept
from g3p.cards.validation import fair_shares, held_out_cases
from g3p.data.reading import read
from g3p.data.writing import write
from g3p.models.card_parser import parse_value
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, value_text
from g3p.rules.special import guarded, recognised
from g3p.settings import CardSettings
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared


def objectives(fired, random):
    scores, weights = fired[:, :3] @ [1.5, -1, 0.5], random.random(len(fired)) + 0.5
    yield Logistic((random.random(len(fired)) < expit(scores)).astype(float), weights)
    yield Squared(scores + random.normal(size=len(fired)), weights, 1.4)


def test_the_coefficients_are_the_likeliest():
    random = np.random.default_rng(0)
    design = with_intercept(*random.random((4, 300)) < 0.4)
    prior = stats.t(7, scale=(8 / 7 / 3) ** 0.5)  # whose curvature at 0 is the ridge, 3
    for objective in objectives(design[:, 1:], random):

        def loss(coefficients, objective=objective):
            return (
                objective.losses(design @ coefficients).sum()
                - prior.logpdf(coefficients[1:]).sum()
                + 4 * prior.logpdf(0)
            )

        fit, plain = regress(design, objective, 3, within=1e-9), minimize(loss, np.zeros(5))
        np.testing.assert_allclose(fit.coefficients, plain.x, atol=2e-3)
        assert fit.loss == pytest.approx(plain.fun)


def test_whole_points_lose_as_little_as_any_could():
    random = np.random.default_rng(1)
    fired = random.random((3000, 3)) < 0.4
    objective, fired = next(objectives(fired, random)), fired * [1, -1, 1]
    points, _ = whole_points(regress(with_intercept(*fired.T), objective, 0), objective, np.ones(3, int), 0)

    def loss(points):
        return regress(with_intercept(fired @ points), objective, 0, within=1e-6).loss

    best = min(loss(np.array(each)) for each in product(range(7, 11), range(4, 9), range(1, 6)))
    assert loss(points) == pytest.approx(best, abs=0.1)


def test_no_step_is_rounded_away_or_changes_its_sign():
    random = np.random.default_rng(1)
    design = with_intercept(*random.random((3, 500)) < 0.4)
    for objective in objectives(design[:, 1:], random):
        assert (whole_points(regress(design, objective, 1), objective, np.ones(3, int), 1)[0] > 0).all()


@pytest.mark.parametrize(
    ("ordinary", "others", "special"),
    [
        (range(100), [-9, -8, -7], True),
        (range(100), [-999], True),
        (range(100), [99999999], True),
        (range(90), [999, 998], True),
        (range(98), [99], False),
        (range(100), [-1], False),
        (range(-20, 100), [-25], False),
    ],
)
def test_special_values_are_codes_that_stand_apart(ordinary, others, special):
    assert recognised(np.array([*ordinary, *others * 5, np.nan])) == tuple(sorted(others)) * special


def test_no_aggregate_or_comparison_takes_a_special_value_for_a_quantity():
    def safe(node):
        return guarded(node, lambda name: [-9.0] * (name == "a"))

    assert value_text(safe(parse_value("MEAN OF a"))) == "MEAN OF a (WHERE a != -9.0)"
    assert condition_text(safe(parse_rule("a <= 3").condition)) == "a <= 3 AND a != -9.0"
    assert safe(parse_rule("a > 3").condition) == parse_rule("a > 3").condition
    assert condition_text(safe(parse_rule("a / b > 1").condition)) == "a / b > 1 AND a != -9.0"


def test_a_sample_keeps_the_rare_side_and_each_sides_weight():
    guide = np.arange(1000) < 30
    shares = fair_shares(guide, 100, np.random.default_rng(0))
    assert (np.count_nonzero(shares), shares[guide].tolist()) == (100, [1] * 30)
    assert shares[~guide].sum() == pytest.approx(970)


def test_the_cases_of_an_id_stay_in_one_fold_after_they_are_converted(tmp_path):
    random, ids = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    rows = pd.DataFrame({"id": ids, "time": 0, "x": random.random(90)})
    cases = pd.DataFrame({"id": ids, "as_of": [1, 2, 3] * 30, "label": random.integers(0, 2, 90)})
    write(*read(rows, bag_table=cases, time="time"), str(path := tmp_path / "cases.csv"))
    bags, y = read(path, time="time")
    folds = held_out_cases(bags, y == 1, CardSettings(), random)
    assert len(set(bags.ids)) == 90 and len(folds) > 1
    assert all(held.any() and set(ids[held]).isdisjoint(ids[~held]) for held in folds)
