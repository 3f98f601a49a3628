"""The confusion matrix, and the rates that follow from it. A rate over no bags is NaN."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.records import Record


class Counts(Record):
    """Numbers of bags, or sums of their weights, for one class against the rest."""

    tp: int | float
    fp: int | float
    tn: int | float
    fn: int | float

    @staticmethod
    def of(predicted: NDArray[np.bool_], actual: NDArray[np.bool_], weights: Any = None) -> "Counts":
        return Confusion.of(actual, predicted, 2, weights).against_rest(1)

    def fault(self) -> str | None:
        return "A count is negative." if min(self.tp, self.fp, self.tn, self.fn) < 0 else None

    @property
    def confusion(self) -> "Confusion":
        return Confusion(((self.tn, self.fp), (self.fn, self.tp)))

    @property
    def sensitivity(self) -> float:
        return _share(self.tp, self.fn)

    @property
    def specificity(self) -> float:
        return _share(self.tn, self.fp)

    @property
    def precision(self) -> float:
        return _share(self.tp, self.fp)

    @property
    def accuracy(self) -> float:
        return _share(self.tp + self.tn, self.fp + self.fn)

    @property
    def balanced_accuracy(self) -> float:
        return (self.sensitivity + self.specificity) / 2

    def mixed(self, share: float) -> float:
        """The accuracy if the positive class had this share of the weight."""
        return share * self.sensitivity + (1 - share) * self.specificity


@dataclass(frozen=True)
class Confusion:
    """Numbers of bags by [actual][predicted] class.

    With two classes the negative comes first. With more, a rate is the mean over each class against the rest.
    """

    cells: tuple[tuple[Any, ...], ...]  # whole numbers, unless the bags were weighed

    @classmethod
    def of(cls, actual: NDArray[Any], predicted: NDArray[Any], n_classes: int, weights: Any = None) -> Self:
        """From each bag's two places among the classes."""
        cells = np.bincount(n_classes * actual + predicted, weights, minlength=n_classes**2)
        cells = cells.astype(np.int64) if np.asarray(weights).dtype.kind == "i" else cells
        return cls(tuple(map(tuple, cells.reshape(n_classes, n_classes).tolist())))

    @property
    def cases(self) -> int:
        return sum(map(sum, self.cells))

    @property
    def right(self) -> int:
        return sum(row[place] for place, row in enumerate(self.cells))

    @property
    def accuracy(self) -> float:
        return _share(self.right, self.cases - self.right)

    @property
    def commonest(self) -> float:
        """The accuracy of always answering the commonest class."""
        return max(map(sum, self.cells)) / self.cases

    @property
    def mean_recall(self) -> float:
        """Over the classes present."""
        return known_mean(self.against_rest(place).sensitivity for place in range(len(self.cells)))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall, where there are at least two classes to balance."""
        return self.mean_recall if sum(map(any, self.cells)) > 1 else math.nan

    @property
    def sensitivity(self) -> float:
        return known_mean(self.against_rest(place).sensitivity for place in positives(len(self.cells)))

    @property
    def specificity(self) -> float:
        return known_mean(self.against_rest(place).specificity for place in positives(len(self.cells)))

    def against_rest(self, place: int) -> Counts:
        others = [row for actual, row in enumerate(self.cells) if actual != place]
        tp, fp = self.cells[place][place], sum(row[place] for row in others)
        return Counts(tp, fp, sum(map(sum, others)) - fp, sum(self.cells[place]) - tp)


def positives(n_classes: int) -> Sequence[int]:
    """The places of the classes that are told from the rest."""
    return [1] if n_classes == 2 else range(n_classes)


def known_mean(rates: Iterable[float]) -> float:
    return fmean([rate for rate in rates if not math.isnan(rate)] or [math.nan])


def _share(right: float, wrong: float) -> float:
    return right / (right + wrong) if right + wrong else math.nan


def effective_count(weights: NDArray[np.float64]) -> float:
    """How many bags of equal weight would give a mean as precise as these do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())
