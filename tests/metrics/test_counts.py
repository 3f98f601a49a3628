import math
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics as reference

from g3p.metrics.counts import Confusion, Counts, wilson
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally
from g3p.tasks.multiclass import Multiclass
from tests.models.cards import BAGS


def auc(actual, scores):
    return ClassTally.of(actual, scores.argmax(axis=1), scores.shape[1], scores).metrics.figures["auc"]


def test_two_classes_take_the_second_as_positive():
    found = Confusion.of(np.repeat([1, 0], [4, 6]), np.repeat([1, 0, 1], [3, 5, 2]), 2)
    assert found.cells == ((4, 2), (1, 3))
    assert found.against_rest(1) == Counts(tp=3, fp=2, tn=4, fn=1)
    assert found.against_rest(1).confusion == found
    assert (found.figures["sensitivity"], found.figures["specificity"]) == (3 / 4, 4 / 6)
    assert (found.figures["accuracy"], found.figures["balanced_accuracy"]) == (0.7, (3 / 4 + 4 / 6) / 2)


def test_more_classes_match_scikit_learn():
    rng = np.random.default_rng(0)
    actual, scores = rng.integers(4, size=90), rng.dirichlet(np.ones(4), size=90)
    predicted = scores.argmax(axis=1)
    fitted = SimpleNamespace(predict=lambda _: predicted, predict_proba=lambda _: scores, classes_=range(4))
    task = Multiclass((0, 1, 2, 3))
    found = SimpleNamespace(**task.compared(fitted, task.labelled(BAGS[:90], actual)))
    specificities = [reference.recall_score(actual != label, predicted != label) for label in range(4)]
    assert found.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(actual, predicted))
    assert found.sensitivity == pytest.approx(reference.recall_score(actual, predicted, average="macro"))
    assert found.specificity == pytest.approx(np.mean(specificities))
    assert found.auc == pytest.approx(reference.roc_auc_score(actual, scores, multi_class="ovr"))


def test_a_fold_without_positives_defines_only_some_rates():
    found = SimpleNamespace(**Confusion.of(np.array([0, 0]), np.array([0, 1]), 2).figures)
    assert found.specificity == found.accuracy == 0.5
    assert math.isnan(found.sensitivity) and math.isnan(found.balanced_accuracy)
    assert math.isnan(auc(np.array([0, 0]), np.eye(2)))


def test_calibration_skips_empty_bins_and_keeps_certainty():
    curve = Ranking.by(np.tile([0, 0.1, 0.9, 1.0], 10), np.tile([False, True, True, True], 10)).calibration()
    np.testing.assert_allclose(curve, [[0.05, 0.95], [0.5, 1], [20, 20]])


def test_wilsons_interval_has_the_textbook_ends():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (wilson(0, 5)[0], wilson(5, 5)[1]) == (0, 1) and np.isnan(wilson(0, 0)).all()
