"""A model's answers beside the truth, for classes or for numbers. All figures on data follow from these."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import log_loss

from g3p.metrics.counts import Confusion, positives
from g3p.metrics.curves import Floats, auc
from g3p.metrics.errors import Errors
from g3p.metrics.estimates import COVERAGE, HeldOut, HeldOutErrors
from g3p.metrics.intervals import margin

Calls = Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]
"""Yes-or-no questions about each bag: the truth, and the side to which the model leans."""


@dataclass(frozen=True)
class Decisions:
    actual: NDArray[np.intp]  # per bag, the place of its class
    predicted: NDArray[np.intp]
    n_classes: int
    probabilities: Floats | None = None  # bags × classes

    @cached_property
    def tally(self) -> Confusion:
        return Confusion.of(self.actual, self.predicted, self.n_classes)

    @cached_property
    def of_scores(self) -> dict[str, Any]:
        """The figures that need probabilities."""
        if self.probabilities is None:
            return {}
        loss = log_loss(self.actual, self.probabilities, labels=range(self.n_classes))
        return {"auc": auc(self.actual, self.probabilities), "log_loss": float(loss)}

    def calls(self) -> Calls:
        """A probability leans to yes if it is above the mean, as a rare class's may never reach a half."""
        for place in positives(self.n_classes):
            scores = None if self.probabilities is None else self.probabilities[:, place]
            yield self.actual == place, self.predicted == place if scores is None else scores > scores.mean()

    def estimate(self, folds: int, **about: Any) -> HeldOut:
        tally = self.tally
        return HeldOut(folds, tally.accuracy, tally.balanced_accuracy, tally.cells, **self.of_scores, **about)


@dataclass(frozen=True)
class Amounts:
    actual: Floats
    predicted: Floats
    mean: Floats  # per bag, the answer of a model that knows only the mean

    @cached_property
    def tally(self) -> Errors:
        return Errors.of(self.predicted, self.actual, mean=self.mean)

    @property
    def mae_margin(self) -> float:
        return margin(np.abs(self.actual - self.predicted))

    @property
    def interval(self) -> tuple[float, float]:
        """The errors that a further one falls between with a chance of `COVERAGE`, if there are enough."""
        errors = np.sort(self.actual - self.predicted)
        beyond = max(math.floor(round((len(errors) + 1) * (1 - COVERAGE) / 2, 9)), 1)
        return float(errors[beyond - 1]), float(errors[-beyond])

    def calls(self) -> Calls:
        middle = np.median(self.actual)  # the labels that equal it join the smaller side
        above, below = self.actual > middle, self.actual < middle
        yield above if above.sum() >= below.sum() else ~below, self.predicted > self.predicted.mean()

    def estimate(self, folds: int, **about: Any) -> HeldOutErrors:
        found = self.tally
        figures = found.cases, found.r2 or 0.0, found.mae, found.baseline_mae, self.mae_margin, self.interval
        return HeldOutErrors(folds, *figures, **about)


Answers = Decisions | Amounts


def pooled(folds: Sequence[Answers]) -> Answers:
    """The answers of all the folds, one after another."""
    arrays = [each.name for each in fields(folds[0]) if np.ndim(getattr(folds[0], each.name))]
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(fold, name) for fold in folds]) for name in arrays
    }
    return replace(folds[0], **joined)
