import logging

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from g3p.data.bags import Examples
from g3p.data.reading import as_bags
from g3p.evaluation.cross_validation import FoldFits
from g3p.evaluation.learner_names import parse_learner
from g3p.evaluation.splits import make_splits
from tests.evaluation.toys import planted

X, Y = planted()
BAGS = as_bags(X)


def rule():
    return parse_learner("rule:population=40,generations=3,seed=0").set_params(positive="no")


def held_out(estimator, bags, y, *, sample_weight=None, progress=None, **design):
    folds = FoldFits(estimator, Examples(bags, y, sample_weight), **design).wait(estimator.model_, progress)
    return folds.assess(estimator.model_)[0].origin.held_out if folds else None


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
    assert "uses 3 folds, as there are only 3 cases of the class 'no'" in notices.text


@pytest.mark.parametrize(
    ("n_bags", "options", "notice"),
    [
        (3, {}, "at least 2 cases of the class 'no'"),
        (40, {"groups": ["one"] * 40}, "at least 2 groups"),
        (40, {"groups": Y}, "one class lie in the same fold"),
        (40, {"fold_ids": ["test"] + ["train"] * 39}, "all have the same label"),
    ],
)
def test_no_estimate_comes_with_its_reason(fitted, notices, n_bags, options, notice):
    assert held_out(fitted, BAGS[:n_bags], Y[:n_bags], seed=0, **options) is None
    assert notice in notices.text


def test_the_users_folds_and_no_folds(fitted):
    assert held_out(fitted, BAGS, Y, seed=0, fold_ids=np.arange(40) // 20).folds == 2
    assert held_out(fitted, BAGS, Y, seed=0, folds=0) is None
    assert held_out(fitted, BAGS, Y, progress=lambda done, planned: done == 2) is None


def test_out_of_fold_probabilities_are_those_behind_the_estimate():
    y = np.random.default_rng(0).permutation(Y)
    concept = parse_learner("dd:max_terms=2,seed=0").fit(BAGS, y)
    splits, probability = make_splits(y, folds=2), np.empty(len(y))
    for split in splits:
        fold = clone(concept)
        probability[split.test] = fold.fit(BAGS[split.train], y[split.train]).predict_proba(BAGS[split.test])[
            :, 1
        ]
    estimate = held_out(concept, BAGS, y, folds=2)
    assert estimate.accuracy == np.mean((probability > 0.5) == (y == "yes")) != 0.5
    assert estimate.auc == pytest.approx(roc_auc_score(y, probability))
    assert estimate.log_loss == pytest.approx(log_loss(y, probability))


def test_each_of_many_classes_has_its_own_fronts_estimates():
    y = np.where(np.arange(40) % 4 == 1, "maybe", Y)
    search = rule().set_params(positive=None).fit(BAGS, y)
    model, _ = FoldFits(search, Examples(BAGS, y), folds=2).wait(search.model_).assess(search.model_)
    sizes = [sum(y == label) for label in model.classes]
    assert [sum(row) for row in model.origin.held_out.confusion] == sizes
    for member, size in zip(model.members, sizes, strict=True):
        assert {sum(each.held_out.confusion[1]) for each in member.candidates} == {size}
