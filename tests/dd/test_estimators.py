import logging
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import dd
from dd import algorithms
from tests.dd import plain

UNSCALED = [dd.QuickDD("none"), dd.PWDD("none")]
SINGLE = [
    *(dd.QuickDD(scaling) for scaling in ("once", "iterative", "only")),
    *(dd.PWDD(scaling) for scaling in ("last", "iterative", "first")),
    dd.QuickDD(model="most-likely-cause"),
    dd.QuickDD(initial_scale="auto"),
    dd.MaxDD(),
    dd.MaxDD(start_bags=3),
    dd.EMDD(),
    dd.EMDD("only"),
]
BOOSTED = [dd.BoostedDD(8), dd.BoostedDD(8, symmetric=False, one_sided=False, model="most-likely-cause")]
ALL = UNSCALED + SINGLE + BOOSTED


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda e: "".join(repr(e).split()))


def fitted(estimator, bags, y, sample_weight=None, **settings):
    return clone(estimator).set_params(**settings).fit(bags, y, sample_weight)


@each(SINGLE + BOOSTED)
def test_a_planted_concept_is_learnt(estimator):
    model = fitted(estimator, *plain.planted(0, width=3), initial_scale=3)
    assert model.score(*plain.planted(1, 200, width=3)) > 0.9


@each([dd.QuickDD(), dd.QuickDD("iterative"), dd.PWDD(), dd.MaxDD(3), dd.EMDD()])
def test_the_maron_target_is_found(estimator):
    model = fitted(estimator, *dd.make_maron(random_state=0), normalize=False)
    assert model.point_ == pytest.approx([50, 50], abs=2.5)


def test_auto_finds_the_maron_target_where_the_papers_scale_misses_it():
    bags, y = dd.make_maron(random_state=0)
    assert dd.QuickDD(initial_scale="auto").fit(bags, y).point_ == pytest.approx([50, 50], abs=2.5)
    assert dd.QuickDD().fit(bags, y).score(bags, y) < 0.7


def test_maron_bags_are_positive_exactly_when_a_row_is_in_the_square():
    bags, y = dd.make_maron(30, 20, bag_size=40, random_state=1)
    assert np.shape(bags) == (50, 40, 2)
    assert y.sum() == 30
    assert [(abs(rows - 50) <= 2.5).all(axis=1).any() for rows in bags] == y.tolist()


@each(UNSCALED + SINGLE)
def test_the_concept_is_in_the_datas_units_and_has_the_stated_likelihood(estimator):
    bags, y = plain.planted()
    bags = [rows * [1, 1000, 0.001, 1, 1] - 7 for rows in bags]
    model = fitted(estimator, bags, y)
    expected = plain.presence(bags, model.point_, model.scale_, model.model)
    assert model.predict_proba(bags) == pytest.approx(np.column_stack([1 - expected, expected]))
    own = np.where(y, expected, 1 - expected)
    assert model.log_likelihood_ == pytest.approx(np.log(np.maximum(own, 1.49e-8)).sum(), abs=1e-2)


def test_quickdd_picks_the_densest_row_and_pwdd_the_mean_of_each_bags_densest():
    bags, y = plain.muddled()
    weights, scale = np.linspace(0.5, 2, len(y)), 2 / np.ptp(np.vstack(bags), axis=0)

    def density(row):
        p = plain.presence(bags, row, scale)
        return weights @ np.log(np.where(y, p, 1 - p))

    best = [max(rows, key=density) for rows, label in zip(bags, y, strict=True) if label]
    quick = dd.QuickDD("none", initial_scale=2).fit(bags, y, weights)
    assert quick.point_.tolist() == max(best, key=density).tolist() == np.vstack(bags)[quick.row_].tolist()
    assert quick.scale_ == pytest.approx(scale)
    pointwise = dd.PWDD("none", initial_scale=2).fit(bags, y, weights)
    assert pointwise.point_ == pytest.approx(np.average(best, axis=0, weights=weights[y == 1]), rel=1e-5)
    assert pointwise.row_ is None


def test_iterative_quickdd_never_lowers_the_likelihood():
    gains = []
    for seed in range(8):
        bags, y = plain.muddled(seed)
        path = [
            dd.QuickDD("none"),
            dd.QuickDD(),
            *(dd.QuickDD("iterative", max_iterations=n) for n in (2, 3, 9)),
        ]
        likelihoods = [estimator.fit(bags, y).log_likelihood_ for estimator in path]
        assert likelihoods == sorted(likelihoods)
        gains.append(likelihoods[-1] - likelihoods[1])
    assert max(gains) > 0.5


def test_wider_searches_are_at_least_as_likely():
    bags, y = plain.muddled()
    once, only, free = (each.fit(bags, y) for each in (dd.QuickDD(), dd.QuickDD("only"), dd.MaxDD()))
    assert once.log_likelihood_ <= only.log_likelihood_ < free.log_likelihood_
    assert dd.PWDD("first").fit(bags, y).scale_ == pytest.approx(only.scale_)
    assert dd.EMDD("only").fit(bags, y).row_ is not None


def awkward_sets():
    bags, y = plain.planted(n_bags=12)
    yield [np.column_stack([rows, np.full(4, 3.0), np.full(4, np.nan)]) for rows in bags], y
    yield [np.ones((2, 3)) for _ in bags], y
    yield [np.vstack([rows, rows, bags[0]]) for rows in bags], y
    yield [rows * 10.0 ** (25 * place) for place, rows in enumerate(bags)], y
    yield [np.sign(rows - 5) * 1.7e308 for rows in bags], y
    yield [rows * 1e-320 for rows in bags], y
    yield [np.where(rows > 7, np.nan, rows) for rows in bags], y
    yield [rows[:1] for rows in bags[:2]], y[:2]


@each(ALL)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"normalize": False, "initial_scale": 1e6}])
def test_constant_columns_duplicates_and_huge_distances_give_finite_results(estimator, settings):
    for bags, y in awkward_sets():
        model = fitted(estimator, bags, y, **settings)
        probabilities = model.predict_proba([*bags, np.full_like(bags[0], -1e308)])
        assert ((probabilities >= 0) & (probabilities <= 1)).all()
        for name in {"point_", "scale_", "log_likelihood_", "points_", "scales_"} & vars(model).keys():
            assert np.isfinite(getattr(model, name)).all()


@each([dd.QuickDD(max_steps=30), dd.BoostedDD(2, max_steps=10)])
@pytest.mark.parametrize("label", [0, 1])
def test_a_bag_of_100000_rows_gives_finite_results(estimator, label):
    bags, y = plain.planted(width=2)
    bags[label] = np.random.default_rng(0).uniform(0, 5, (100_000, 2))
    model = fitted(estimator, bags, y, max_candidates=64)
    assert np.isfinite(model.predict_proba(bags)).all()
    assert np.isfinite(getattr(model, "log_likelihood_", 0))


@each([dd.QuickDD("iterative"), dd.PWDD(), dd.MaxDD(max_steps=8)])
def test_a_weight_of_two_is_a_repeated_bag(estimator):
    bags, y = plain.muddled()
    weighted = fitted(estimator, bags, y, np.where(np.arange(40) < 10, 2, 1))
    repeated = fitted(estimator, bags + bags[:10], np.append(y, y[:10]))
    assert weighted.predict_proba(bags) == pytest.approx(repeated.predict_proba(bags), abs=0.01)
    assert weighted.predict_proba(bags) != pytest.approx(
        fitted(estimator, bags, y).predict_proba(bags), abs=0.01
    )


@each([dd.QuickDD(), dd.EMDD(), dd.BoostedDD(5)])
def test_a_bag_without_weight_plays_no_part(estimator):
    bags, y = plain.muddled()
    model = fitted(estimator, [bags[0] * 1e6, *bags], [7, *y], [0, *[3] * len(y)])
    assert np.array_equal(model.predict_proba(bags), fitted(estimator, bags, y).predict_proba(bags))


def test_rows_are_numbered_through_all_bags():
    bags, y = plain.planted()
    model = dd.QuickDD().fit(bags, y, np.arange(40) >= 10)
    assert np.vstack(bags)[model.row_].tolist() == model.point_.tolist()


@each(ALL)
def test_threads_and_blocks_change_nothing(estimator, monkeypatch):
    bags, y = plain.muddled()
    alone = fitted(estimator, bags, y).predict_proba(bags)
    monkeypatch.setattr(algorithms, "BLOCK_GAINS", 1)
    assert np.array_equal(fitted(estimator, bags, y, n_jobs=3).predict_proba(bags), alone)


@each([dd.QuickDD(initial_scale=3), dd.PWDD(initial_scale=3), dd.BoostedDD(5)])
def test_above_the_limit_candidates_are_sampled_with_a_notice(estimator, monkeypatch, caplog):
    bags, y = plain.planted(width=2)
    with caplog.at_level(logging.INFO, "dd"):
        assert not fitted(estimator, bags, y).sampled_
        plain.with_budgets(monkeypatch, scan_pairs=160 * 30, min_candidates=1)
        model = fitted(estimator, bags, y)
    assert model.sampled_
    assert model.score(bags, y) > 0.9
    assert ["a sample of 30 rows" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("limit", [1, 10, 75])
def test_a_sample_of_candidates_holds_distinct_rows_of_positive_bags(limit):
    task = plain.random_task(0)
    rows, sampled = algorithms.candidate_rows(task, limit, np.random.RandomState(0))
    assert sampled
    assert len(set(task.members[rows])) == limit
    assert np.repeat(task.target, np.diff(task.offsets))[rows].all()


def test_a_sample_keeps_a_witness_that_is_one_row_in_500():
    bags, y = plain.planted(n_bags=10, size=500, width=2)
    for seed in range(5):
        model = dd.QuickDD(initial_scale=10, max_candidates=500, random_state=seed).fit(bags, y)
        assert model.point_ == pytest.approx([8, 2], abs=1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_progress_can_end_the_restarts(n_jobs):
    calls = []
    model = dd.MaxDD(n_jobs=n_jobs).fit(*plain.planted(), progress=lambda *c: calls.append(c) or c[0] == 3)
    assert calls == [(1, 80), (2, 80), (3, 80)]
    assert np.isfinite(model.log_likelihood_)


def test_scikit_learn_can_search_and_pickle_them():
    bags, y = plain.planted()
    search = GridSearchCV(dd.QuickDD(), {"scaling": ["none", "once"]}, cv=3, scoring="neg_log_loss")
    best = search.fit(bags, y).best_estimator_
    assert best.scaling == "once"
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict_proba(bags), best.predict_proba(bags))


def test_a_fit_leaves_the_global_random_state_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    dd.EMDD(random_state=None).fit(*dd.make_maron(3, 3, bag_size=5))
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("where", ["threads", "fork", "spawn"])
def test_fits_work_from_threads_and_other_processes(where):
    bags, y = plain.muddled()
    estimator = dd.BoostedDD(10, n_jobs=2)
    expected = fitted(estimator, bags, y).scales_
    if where == "threads":
        pool = ThreadPoolExecutor(2)
    else:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(where))
    with pool:
        futures = [pool.submit(clone(estimator).fit, bags, y) for _ in range(2)]
        assert all(np.array_equal(future.result(300).scales_, expected) for future in futures)


def test_dd_stands_without_g3p():
    code = "import sys, dd; sys.exit('g3p' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def spoiled(bags, column, value, count):
    values = np.array(bags)
    values[np.arange(count) * 7, 0, column] = value
    return list(values)


@pytest.mark.parametrize("estimator", [dd.QuickDD(initial_scale="auto"), dd.BoostedDD(5)], ids=repr)
@pytest.mark.parametrize(
    ("column", "value", "count"), [(0, 99999, 1), (1, 60, 1), (0, -1e12, 1), (1, -9999, 10), (4, 1e300, 2)]
)
def test_outliers_do_not_hide_the_concept(estimator, column, value, count):
    (bags, y), new = plain.planted(n_bags=80), plain.planted(1, 200)
    clean = estimator.fit(bags, y).score(*new)
    assert estimator.fit(spoiled(bags, column, value, count), y).score(*new) >= clean - 0.03 > 0.9
    assert estimator.fill_[column] == pytest.approx(np.mean(bags, axis=(0, 1))[column], abs=0.2)


def test_the_papers_scaling_spans_the_outliers_too():
    bags, y = plain.planted()
    bags = spoiled(bags, 0, 99999, 1)
    spans = [1 / dd.QuickDD("none", normalize=how).fit(bags, y).scale_[0] for how in (True, "robust")]
    assert spans == pytest.approx([99999, 10], rel=0.05)


def test_far_values_that_mark_a_rare_class_are_no_outliers():
    random = np.random.default_rng(0)
    bags, y = random.normal(size=(200, 20, 2)), np.arange(200) < 12
    bags[y, 0, 0] = random.normal(1000, 100, 12)
    robust, whole = (dd.QuickDD(normalize=how).fit(bags, y) for how in ("robust", True))
    assert np.array_equal(robust.scale_, whole.scale_)
    assert robust.predict(bags[y]).mean() > 0.9
