import math

import numpy as np
import pytest
from sklearn import metrics as reference

from g3p.errors import G3PError
from g3p.evaluation import metrics


def test_two_classes_take_the_second_as_positive():
    counts = metrics.confusion(list("aaaabbbbbb"), list("aaabbbbbaa"), ("b", "a"))
    assert counts.tolist() == [[4, 2], [1, 3]]
    assert (metrics.sensitivity(counts), metrics.specificity(counts)) == (3 / 4, 4 / 6)
    assert (metrics.accuracy(counts), metrics.balanced_accuracy(counts)) == (0.7, (3 / 4 + 4 / 6) / 2)


def test_more_classes_match_scikit_learn():
    rng = np.random.default_rng(0)
    actual, scores = rng.integers(4, size=90), rng.dirichlet(np.ones(4), size=90)
    predicted = scores.argmax(axis=1)
    counts = metrics.confusion(actual, predicted, range(4))
    specificities = [reference.recall_score(actual != label, predicted != label) for label in range(4)]
    assert metrics.balanced_accuracy(counts) == pytest.approx(
        reference.balanced_accuracy_score(actual, predicted)
    )
    assert metrics.sensitivity(counts) == pytest.approx(
        reference.recall_score(actual, predicted, average="macro")
    )
    assert metrics.specificity(counts) == pytest.approx(np.mean(specificities))
    assert metrics.auc(actual, scores) == pytest.approx(
        reference.roc_auc_score(actual, scores, multi_class="ovr")
    )


def test_a_fold_without_positives_defines_only_some_rates():
    counts = metrics.confusion([0, 0], [0, 1], (0, 1))
    assert metrics.specificity(counts) == metrics.accuracy(counts) == 0.5
    assert math.isnan(metrics.sensitivity(counts))
    assert math.isnan(metrics.balanced_accuracy(counts))
    assert math.isnan(metrics.auc(np.array([0, 0]), np.eye(2)))


def test_a_prediction_that_is_no_class_is_refused():
    with pytest.raises(G3PError, match="5 is not one of the data's classes"):
        metrics.confusion([0, 1], [0, 0.5], (0, 1))
