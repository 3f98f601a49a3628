import logging

import numpy as np
import pytest

from g3p.data.coercion import as_bags
from g3p.evaluation.held_out import held_out
from g3p.evaluation.learner_names import parse_learner
from g3p.evaluation.splits import make_splits
from tests.evaluation.toys import planted

X, Y = planted()
BAGS = as_bags(X)


def rule():
    return parse_learner("rule:population=40,generations=3,seed=0").set_params(positive="no")


@pytest.fixture(scope="module")
def fitted():
    return rule().fit(BAGS, Y)


@pytest.fixture
def notices(caplog):
    with caplog.at_level(logging.INFO, "g3p"):
        yield caplog


@pytest.mark.parametrize("groups", [None, np.arange(40) // 4])
def test_it_pools_the_predictions_of_fits_that_never_saw_the_bag(fitted, groups):
    y, weights = np.random.default_rng(0).permutation(Y), np.arange(40) % 3 + 1
    predicted = np.empty_like(y)
    for split in make_splits(y, folds=5, repeats=1, seed=2, groups=groups):
        model = rule().fit(BAGS[split.train], y[split.train], weights[split.train])
        predicted[split.test] = model.predict(BAGS[split.test])
    estimate = held_out(fitted, BAGS, y, seed=2, sample_weight=weights, groups=groups)
    order = ("yes", "no")  # the negative class first
    assert estimate.confusion == tuple(tuple(sum((y == a) & (predicted == p)) for p in order) for a in order)
    assert (estimate.folds, estimate.accuracy) == (5, np.mean(predicted == y))


def test_small_data_gets_fewer_folds(fitted, notices):
    assert held_out(fitted, BAGS[:7], Y[:7], seed=0).folds == 3
    assert "uses 3 folds, as there are only 3 bags of the class 'no'" in notices.text


@pytest.mark.parametrize(
    ("n_bags", "options", "notice"),
    [
        (3, {}, "at least 2 bags of the class 'no'"),
        (40, {"groups": ["one"] * 40}, "at least 2 groups"),
        (40, {"groups": Y}, "one class lie in the same fold"),
        (40, {"progress": lambda done, planned: done == 2}, "interrupted"),
    ],
)
def test_no_estimate_comes_with_its_reason(fitted, notices, n_bags, options, notice):
    assert held_out(fitted, BAGS[:n_bags], Y[:n_bags], seed=0, **options) is None
    assert notice in notices.text


def test_the_users_folds_and_no_folds(fitted):
    assert held_out(fitted, BAGS, Y, seed=0, fold_ids=np.arange(40) // 20).folds == 2
    assert held_out(fitted, BAGS, Y, seed=0, folds=0) is None


def test_out_of_fold_probabilities_are_those_behind_the_estimate(fitted):
    y, given = np.random.default_rng(0).permutation(Y), []
    concept = parse_learner("dd:max_terms=2").fit(BAGS, y)
    for estimator in (fitted, concept):  # a rule has no probabilities
        estimate = held_out(estimator, BAGS, y, folds=2, seed=0, scores=lambda *scores: given.append(scores))
    ((tested, probabilities),) = given
    assert sorted(tested) == list(range(40))
    assert np.mean(concept.classes_[probabilities.argmax(axis=1)] == y[tested]) == estimate.accuracy != 0.5
