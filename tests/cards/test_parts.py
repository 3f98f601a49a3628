from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import g3p
from g3p.cards.fitting import fair_shares
from g3p.cards.pool import Pool, fired_sums
from g3p.cards.regression import regress, whole_points
from g3p.cards.selection import moves
from g3p.settings import CardSettings
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared
from tests.generated import mixed_bags, space_of


def test_the_kernel_equals_a_matrix_product():
    random = np.random.default_rng(0)
    fired, values = random.random((96, 37)) < 0.4, random.normal(size=(96, 16)).astype(np.float32)
    np.testing.assert_allclose(fired_sums(np.packbits(fired, axis=0), values), fired.T @ values, atol=1e-4)


def objectives(fired, random):
    scores, weights = fired[:, :3] @ [1.5, -1, 0.5], random.random(len(fired)) + 0.5
    yield Logistic((random.random(len(fired)) < expit(scores)).astype(float), weights)
    yield Squared(scores + random.normal(size=len(fired)), weights, 1.4, 1.0)


def test_the_coefficients_are_the_likeliest():
    random = np.random.default_rng(0)
    fired = random.random((300, 4)) < 0.4
    for objective in objectives(fired, random):

        def loss(coefficients, objective=objective):
            prior = np.log1p((coefficients[1:] / objective.spread) ** 2).sum()
            return objective.losses(coefficients[0] + fired @ coefficients[1:]).sum() + prior

        fit, plain = regress(fired, objective, within=1e-9), minimize(loss, np.zeros(5))
        np.testing.assert_allclose(fit.coefficients, plain.x, atol=1e-3)
        assert fit.loss == pytest.approx(plain.fun)


def pool_of(texts, bags, support=1):
    space = space_of("rich", bags)
    conditions = [g3p.parse_rule(text).condition for text in texts]
    pool = Pool(space.scorer, len(bags), support, CardSettings())
    return pool, pool.add(space.scorer.compile(conditions), conditions.__getitem__)


def test_each_move_saves_what_a_refit_does():
    texts = [f"SOME row HAS {name} > {cut}" for cut in (0.7, 0.8, 0.9) for name in "ab"]
    pool, _ = pool_of(texts, mixed_bags(0, [3] * 2000))
    *_, objective = objectives(pool.fired(range(6)), np.random.default_rng(0))
    lines = (0, 3)
    fit = regress(pool.fired(lines), objective, within=1e-9)
    savings, costs = moves(pool, objective, lines, fit)
    for out, rest in enumerate([lines, lines[1:], lines[:1]]):
        assert costs[out] == pytest.approx(regress(pool.fired(rest), objective).loss - fit.loss, abs=2)
        for rule in set(range(6)) - set(lines):
            saved = fit.loss - regress(pool.fired([*rest, rule]), objective).loss
            assert savings[out, rule] == pytest.approx(saved, abs=2)


def test_the_pool_takes_one_of_each_parting_and_none_that_few_bags_rest_on():
    texts = ["SOME row HAS a > 0.8 AND a > 0.1", "NO row HAS a > 0.8", "SOME row HAS a > 0.8"]
    pool, places = pool_of([*texts, "SOME row HAS a > 0.999"], mixed_bags(0, [3] * 200), support=10)
    assert places.tolist() == [0, 0, 0, -1]
    assert pool.conditions == [g3p.parse_rule(texts[2]).condition]


def test_whole_points_lose_as_little_as_any_could():
    random = np.random.default_rng(1)
    fired = random.random((3000, 3)) < 0.4
    objective = next(objectives(fired, random))
    found = whole_points(regress(fired, objective), objective, np.zeros(3, int), coarseness=0)

    def loss(points):
        return objective.losses(regress((fired @ points)[:, None], objective).scores).sum()

    best = min(loss(np.array(each)) for each in product(range(7, 11), range(-8, -3), range(1, 6)))
    assert loss(found.points) == pytest.approx(best, abs=0.1)


def test_points_keep_the_sign_that_they_must_have():
    random = np.random.default_rng(1)
    fired = random.random((500, 3)) < 0.4
    for objective in objectives(fired, random):
        assert (whole_points(regress(fired, objective), objective, np.ones(3, int), 1).points > 0).all()


def test_a_sample_keeps_the_rare_side_and_each_sides_weight():
    guide = np.arange(1000) < 30
    shares = fair_shares(guide, 100, np.random.default_rng(0))
    assert (np.count_nonzero(shares), shares[guide].tolist()) == (100, [1] * 30)
    assert shares[~guide].sum() == pytest.approx(970)
