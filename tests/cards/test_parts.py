from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import g3p
from g3p.cards.kernel import fired_sums
from g3p.cards.made_up import with_made_up
from g3p.cards.moves import moves
from g3p.cards.points import whole_points
from g3p.cards.pool import Pool
from g3p.cards.regression import regress
from g3p.cards.sampling import fair_shares
from g3p.cards.teaching import Examination
from g3p.grammar.loading import load_grammar
from g3p.search.space import Space
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared
from tests.cases import cases
from tests.generated import mixed_bags


def test_the_kernel_equals_a_matrix_product():
    random = np.random.default_rng(0)
    fired, values = random.random((96, 37)) < 0.4, random.normal(size=(96, 16)).astype(np.float32)
    np.testing.assert_allclose(fired_sums(np.packbits(fired, axis=0), values), fired.T @ values, atol=1e-4)


def objectives(fired, random):
    scores, weights = fired[:, :3] @ [1.5, -1, 0.5], random.random(len(fired)) + 0.5
    yield Logistic((random.random(len(fired)) < expit(scores)).astype(float), weights)
    yield Squared(scores + random.normal(size=len(fired)), weights, 1.4, 1.0)


def test_the_worths_are_the_likeliest():
    random = np.random.default_rng(0)
    fired = random.random((300, 4)) < 0.4
    for objective in objectives(fired, random):

        def loss(worths, objective=objective):
            prior = np.log1p((worths[1:] / objective.spread) ** 2).sum()
            return objective.losses(worths[0] + fired @ worths[1:]).sum() + prior

        fit, plain = regress(fired, objective, within=1e-9), minimize(loss, np.zeros(5))
        np.testing.assert_allclose(fit.worths, plain.x, atol=1e-3)
        assert fit.loss == pytest.approx(plain.fun)


def pool_of(texts, bags, support=1):
    space = Space(load_grammar("rich"), bags, np.arange(len(bags)) % 2 == 0)
    conditions = [g3p.parse_rule(text).condition for text in texts]
    pool = Pool(space.scorer, len(bags), len(bags), support)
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
    found = whole_points(regress(fired, objective), objective, np.zeros(3, int), toll=0)

    def loss(points):
        return objective.losses(regress((fired @ points)[:, None], objective).scores).sum()

    best = min(loss(np.array(each)) for each in product(range(7, 11), range(-8, -3), range(1, 6)))
    assert loss(found.points) == pytest.approx(best, abs=0.1)


def test_points_keep_the_sign_that_they_must_have():
    random = np.random.default_rng(1)
    fired = random.random((500, 3)) < 0.4
    for objective in objectives(fired, random):
        assert (whole_points(regress(fired, objective), objective, np.ones(3, int), 1).points > 0).all()


@pytest.mark.parametrize("bags", [cases(0), mixed_bags(0, [1, 4, 2] * 10)], ids=["cases", "bags"])
def test_made_up_bags_leave_the_real_ones_alone_and_see_no_future(bags):
    before = bags.fingerprint()
    both, like = with_made_up(bags, np.ones(len(bags)), np.random.default_rng(0))
    assert len(both) > 10 * len(bags)
    assert both[: len(bags)].fingerprint() == bags.fingerprint() == before
    assert both.sizes[bags.sizes[like] > 0].all()
    assert both.as_of is None or (both.times < both.as_of[both.owners]).all()


def test_a_sample_keeps_the_rare_side_and_each_sides_weight():
    guide = np.arange(1000) < 30
    shares = fair_shares(guide, np.ones(1000, bool), 100, np.random.default_rng(0))
    assert (np.count_nonzero(shares), shares[guide].tolist()) == (100, [1] * 30)
    assert shares[~guide].sum() == pytest.approx(970)


def test_a_teacher_that_only_remembers_its_labels_is_not_believed():
    random = np.random.default_rng(0)
    signal = random.normal(size=600)
    target = np.repeat(random.random(150) < expit(signal[:300:2] * 2), 2).astype(float)
    signal[1:300:2] = signal[:300:2]
    objective = Logistic(np.tile(target, 2), np.repeat([1.0, 0.0], 300))
    ids = np.arange(300) // 2  # each id has two cases, with one label

    def parrot(weights):
        return np.tile(np.where(np.bincount(ids, weights[:300])[ids] > 0, 2 * target - 1, 0), 2)

    examination = Examination(objective, objective.weights, ids, random)
    alone, both = (
        examination.taught(examination.opinions(staff, bool), lambda _: np.inf)
        for staff in ([parrot], [parrot, lambda _: signal])
    )
    assert np.ptp(alone.target[300:]) < 0.01
    assert np.corrcoef(both.target[300:], signal[300:])[0, 1] > 0.9
