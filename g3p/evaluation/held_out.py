"""The cross-validated estimate that a learner prints beside its flattering training figures."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from g3p.data.bags import Bags, Label
from g3p.evaluation.estimators import class_codes, class_scores, seeded
from g3p.evaluation.notices import muted
from g3p.evaluation.splits import Split, make_splits
from g3p.learners.problem import Progress
from g3p.metrics.counts import Confusion
from g3p.metrics.estimates import HeldOut
from g3p.parallel import run_all

_Predictions = tuple[NDArray[Any], NDArray[np.float64] | None]  # labels, and any probabilities

logger = logging.getLogger(__name__)


def held_out(
    estimator: Any,
    bags: Bags,
    y: Any,
    *,
    folds: int = 5,
    seed: int,
    sample_weight: Any = None,
    groups: Any = None,
    fold_ids: Any = None,
    jobs: int = 1,
    progress: Progress | None = None,
    scores: Callable[[NDArray[np.intp], NDArray[np.float64]], None] | None = None,
) -> HeldOut | None:
    """Refit copies of a fitted g3p estimator on each training fold, and pool their test predictions.

    Small data gets fewer folds. The result is None for 0 folds and, with a notice, where no estimate can be
    made or `progress`, which is told of the folds done, asks to stop. Weights affect only the fits.
    Where the estimator has probabilities, `scores` is given the positions of the tested bags and their
    out-of-fold probabilities, as bags × `classes_`.
    """
    y = np.asarray(y)
    splits = held_out_splits(y, folds=folds, seed=seed, groups=groups, fold_ids=fold_ids)
    if not splits:
        return None
    predicted: dict[int, _Predictions] = {}

    def stopping(*_: int) -> bool:
        return bool(progress and progress(len(predicted), len(splits)))

    template = clone(estimator).set_params(n_jobs=1)
    weights = None if sample_weight is None else np.asarray(sample_weight)
    predict = partial(_predict, template, bags, y, weights, stopping if jobs == 1 else None)
    with muted(), closing(run_all(predict, splits, jobs=jobs)) as finished:
        while len(predicted) < len(splits) and not stopping():
            predicted.update([next(finished)])
    if stopping():  # the last fit may have been cut short too
        logger.info("No held-out estimate: it was interrupted.")
        return None
    tested = np.concatenate([split.test for split in splits])
    labels, probabilities = zip(*(predicted[index] for index in range(len(splits))), strict=True)
    if scores and probabilities[0] is not None:
        scores(tested, np.concatenate(probabilities))
    return _pooled(y[tested], np.concatenate(labels), estimator.model_.classes, len(splits))


def held_out_splits(
    y: NDArray[Any], *, folds: int, seed: int, groups: Any = None, fold_ids: Any = None
) -> list[Split]:
    """As many of the folds as the data allows, with a notice if that is fewer or none."""
    if folds == 0:
        return []
    counts = pd.Series(y).value_counts()
    limits = [(int(counts.iloc[-1]), f"bags of the class {str(counts.index[-1])!r}")]
    if groups is not None:
        limits.append((pd.Series(groups).nunique(dropna=False), "groups"))
    limit, scarce = min(limits)
    if limit < 2:
        logger.info("No held-out estimate: that needs at least 2 %s.", scarce)
        return []
    if limit < folds and fold_ids is None:
        logger.info("The held-out estimate uses %d folds, as there are only %d %s.", limit, limit, scarce)
    splits = make_splits(y, folds=min(folds, limit), repeats=1, seed=seed, groups=groups, fold_ids=fold_ids)
    if any(len(set(y[split.train])) < len(counts) for split in splits):
        logger.info("No held-out estimate: all the bags of one class lie in the same fold.")
        return []
    return splits


def _predict(
    template: Any,
    bags: Bags,
    y: NDArray[Any],
    weights: NDArray[np.float64] | None,
    progress: Progress | None,
    split: Split,
) -> _Predictions:
    train = split.train
    estimator = seeded(template, split.seed)
    estimator.fit(bags[train], y[train], None if weights is None else weights[train], progress=progress)
    test = bags[split.test]
    return estimator.predict(test), class_scores(estimator, test, tuple(np.unique(y).tolist()))


def _pooled(actual: NDArray[Any], predicted: NDArray[Any], classes: tuple[Label, ...], folds: int) -> HeldOut:
    pooled = Confusion.of(class_codes(actual, classes), class_codes(predicted, classes), len(classes))
    return HeldOut(folds, pooled.accuracy, pooled.balanced_accuracy, pooled.cells)
