"""The folds behind the estimate that a learner prints beside its flattering training figures."""

import logging
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import clone

from g3p.data.bags import Bags, Label
from g3p.data.table import counted
from g3p.evaluation.estimators import seeded
from g3p.evaluation.objectives import Numbers
from g3p.evaluation.same_choice import Folds
from g3p.evaluation.splits import Split, make_splits, unit_name, units_of
from g3p.forking import CAN_FORK, Forked
from g3p.learners.problem import Progress
from g3p.models.labelled import Labelled
from g3p.models.model import Model
from g3p.notices import muted
from g3p.parallel import on_one_thread, run_all
from g3p.records import replace

logger = logging.getLogger(__name__)


def held_out_splits(
    bags: Bags, y: NDArray[Any], *, folds: int = 5, seed: int, numeric: bool = False, **design: Any
) -> list[Split]:
    """As many of the folds as the data allows, with a notice if that is fewer or none."""
    if folds == 0:
        return []
    units = units_of(bags.ids, design.get("groups"))
    limit, scarce = int(units.max() + 1), unit_name(units, design.get("groups"))
    if not numeric and (counts := pd.Series(y).value_counts()).iloc[-1] <= limit:
        limit, scarce = int(counts.iloc[-1]), f"bags of the class {str(counts.index[-1])!r}"
    if limit < 2:
        logger.info("No held-out estimate: that needs at least 2 %s.", scarce)
        return []
    if limit < folds and design.get("fold_ids") is None and not design.get("by_time"):
        logger.info("The held-out estimate uses %d folds, as there are only %d %s.", limit, limit, scarce)
    strata = Numbers().strata(y) if numeric else y
    splits = make_splits(strata, folds=min(folds, limit), repeats=1, seed=seed, bags=bags, **design)
    if any(len(set(y[split.train])) < (2 if numeric else len(set(y))) for split in splits):
        logger.info("No held-out estimate: all the bags of one class lie in the same fold.")
        return []
    if len(set(y[np.concatenate([split.test for split in splits])])) < 2:
        logger.info("No held-out estimate: the bags to be held out all have the same label.")
        return []
    return splits


class FoldFits:
    """Copies of a g3p estimator, fitted to each training fold. Weights affect only the fits."""

    def __init__(
        self,
        estimator: Any,
        bags: Bags,
        y: NDArray[Any],
        splits: list[Split],
        sample_weight: NDArray[np.float64] | None = None,
        jobs: int = 1,
        counts: NDArray[np.int64] | None = None,
    ) -> None:
        """In an uneven sample, `counts` has the bags that each stands for."""
        self._bags, self._y, self._splits, self._counts = bags, y, splits, counts
        self._processes = min(effective_n_jobs(jobs), len(splits))
        self._fit = partial(_fit, clone(estimator).set_params(n_jobs=1), bags, y, sample_weight)
        self._forked: Forked[Split, Model] | None = None

    def begin(self) -> None:
        """Start on them beside the caller's own work, if there are cores for that and they can be forked."""
        if self._forked is None and self._processes > 1 and CAN_FORK:
            self._forked = Forked(
                partial(on_one_thread, partial(self._fit, None)), self._splits, self._processes
            )

    def close(self) -> None:
        if self._forked:
            self._forked.close()

    def folds(self, classes: tuple[Label, ...], progress: Progress | None = None) -> Folds | None:
        """`progress` is told of the folds done. If it asks to stop, the result is None."""
        models, splits = dict[int, Model](), self._splits

        def stopping(*_: int) -> bool:
            return bool(progress and progress(len(models), len(splits)))

        fit = partial(self._fit, stopping if self._processes == 1 else None)
        running = self._forked.finished() if self._forked else run_all(fit, splits, jobs=self._processes)
        with closing(running) as finished:
            while len(models) < len(splits) and not stopping():
                models.update([next(finished)])
        if stopping():  # the last fit may have been cut short too
            logger.info("No held-out estimate: it was interrupted.")
            return None
        data = replace(Labelled.of(self._bags, self._y, classes), counts=self._counts)
        tests = [replace(data.subset(each.test), mean=data.actual[each.train].mean()) for each in splits]
        late = splits[0].late
        split = "" if late is None else f"the latest {counted(int(late.sum()), 'case')}"
        return Folds([models[index] for index in range(len(splits))], tests, split)


def fit_folds(
    estimator: Any,
    bags: Bags,
    y: NDArray[Any],
    splits: list[Split],
    *,
    sample_weight: Any = None,
    progress: Any = None,
) -> Folds | None:
    """The folds of an estimator that is already fitted, each with its positive class."""
    classes = estimator.model_.classes
    template = clone(estimator).set_params(**({"positive": classes[1]} if len(classes) == 2 else {}))
    return FoldFits(template, bags, y, splits, sample_weight).folds(classes, progress)


def _fit(template: Any, bags: Bags, y: Any, weights: Any, progress: Progress | None, split: Split) -> Model:
    train, estimator = split.train, seeded(template, split.seed)
    with muted():
        estimator.fit(bags[train], y[train], None if weights is None else weights[train], progress=progress)
    return estimator.model_
