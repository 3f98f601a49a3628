"""The rates of one test fold, for two classes or more. A rate over no bags is NaN.

With two classes, the negative comes first. With more, a rate is the mean over each class against the rest.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from g3p.data.bags import Label
from g3p.errors import G3PError
from g3p.metrics.counts import Counts


def class_codes(labels: Any, classes: Sequence[Label]) -> NDArray[np.intp]:
    """Each label's place in `classes`."""
    places = {label: place for place, label in enumerate(classes)}
    try:
        return np.array([places[label] for label in np.asarray(labels).tolist()], dtype=np.intp)
    except KeyError as error:
        raise G3PError(f"{error.args[0]!r} is not one of the data's classes.") from None


def confusion(actual: Any, predicted: Any, classes: Sequence[Label]) -> NDArray[np.int64]:
    """Numbers of bags, as [actual][predicted]."""
    n = len(classes)
    pairs = n * class_codes(actual, classes) + class_codes(predicted, classes)
    return np.bincount(pairs, minlength=n * n).reshape(n, n)


def accuracy(counts: NDArray[np.int64]) -> float:
    return float(counts.trace() / counts.sum())


def balanced_accuracy(counts: NDArray[np.int64]) -> float:
    """The mean recall of the classes present, of which there must be two."""
    recalls = [_against_rest(counts, place).sensitivity for place, row in enumerate(counts) if row.any()]
    return _mean(recalls) if len(recalls) > 1 else math.nan


def sensitivity(counts: NDArray[np.int64]) -> float:
    return _mean([_against_rest(counts, place).sensitivity for place in _positives(len(counts))])


def specificity(counts: NDArray[np.int64]) -> float:
    return _mean([_against_rest(counts, place).specificity for place in _positives(len(counts))])


def auc(codes: NDArray[np.intp], scores: NDArray[np.float64]) -> float:
    """The area under the ROC curve, from each bag's class code and a score per bag and class."""
    targets = {place: codes == place for place in _positives(scores.shape[1])}
    mixed = {place: target for place, target in targets.items() if 0 < target.sum() < len(target)}
    return _mean([roc_auc_score(target, scores[:, place]) for place, target in mixed.items()])


def _positives(n_classes: int) -> Sequence[int]:
    return [1] if n_classes == 2 else range(n_classes)


def _against_rest(counts: NDArray[np.int64], place: int) -> Counts:
    tp = int(counts[place, place])
    fp, fn = int(counts[:, place].sum()) - tp, int(counts[place].sum()) - tp
    return Counts(tp=tp, fp=fp, tn=int(counts.sum()) - tp - fp - fn, fn=fn)


def _mean(rates: list[float]) -> float:
    known = [rate for rate in rates if not math.isnan(rate)]
    return float(np.mean(known)) if known else math.nan
