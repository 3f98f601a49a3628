"""The confusion matrix, and the rates that follow from it. A rate over no cases is NaN."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.metrics.intervals import Metrics, auc_interval, wilson
from g3p.records import Record

_OF_TWO_CLASSES = ("sensitivity", "specificity", "precision", "flagged", "tp", "fp")


class Counts(Record):
    """Numbers of cases, or sums of their weights, for one class against the rest."""

    tp: int | float
    fp: int | float
    tn: int | float
    fn: int | float

    @staticmethod
    def of(predicted: NDArray[np.bool_], actual: NDArray[np.bool_], weights: Any = None) -> "Counts":
        return Confusion.of(actual, predicted, 2, weights).against_rest(1)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.tn + other.tn, self.fn + other.fn)

    def fault(self) -> str | None:
        sound = all(0 <= each < 2**53 for each in (self.tp, self.fp, self.tn, self.fn))
        return None if sound else "A count is negative, or too large."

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

    @property
    def flagged(self) -> float:
        """The share of the cases that are predicted positive."""
        return _share(self.tp + self.fp, self.tn + self.fn)

    @property
    def bases(self) -> dict[str, float]:
        """The cases of which each rate is a share."""
        found = {"sensitivity": self.tp + self.fn, "specificity": self.tn + self.fp}
        return found | {"precision": self.tp + self.fp, "accuracy": sum(found.values())}

    @property
    def metrics(self) -> Metrics:
        return self.confusion.metrics_with()


@dataclass(frozen=True)
class Confusion:
    """Numbers of cases by [actual][predicted] class.

    With two classes the negative comes first. With more, a rate is the mean over each class against the rest.
    """

    cells: tuple[tuple[Any, ...], ...]  # whole numbers, unless the cases have weights

    @classmethod
    def of(cls, actual: NDArray[Any], predicted: NDArray[Any], n_classes: int, weights: Any = None) -> Self:
        """Classes are given by their positions."""
        cells = np.bincount(n_classes * actual + predicted, weights, minlength=n_classes**2)
        cells = cells.astype(np.int64) if np.asarray(weights).dtype.kind == "i" else cells
        return cls(tuple(map(tuple, cells.reshape(n_classes, n_classes).tolist())))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(tuple(map(tuple, np.add(self.cells, other.cells).tolist())))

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
        """The accuracy of always predicting the commonest class."""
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

    @property
    def figures(self) -> dict[str, float]:
        counts, names = self.against_rest(1), _OF_TWO_CLASSES if len(self.cells) == 2 else ()
        overall = {"accuracy": self.accuracy, "balanced_accuracy": self.balanced_accuracy}
        return overall | {name: getattr(counts, name) for name in names}

    def metrics_with(self, **of_probabilities: float | None) -> Metrics:
        intervals = {"accuracy": wilson(self.right, self.cases)}
        known = {name: figure for name, figure in of_probabilities.items() if figure is not None}
        if len(self.cells) == 2:
            counts = self.against_rest(1)
            intervals |= {rate: wilson(getattr(counts, rate) * n, n) for rate, n in counts.bases.items() if n}
            intervals["balanced_accuracy"] = auc_interval(
                self.balanced_accuracy, counts
            )  # it is a rule's AUC
            if not math.isnan(known.get("auc", math.nan)):
                intervals["auc"] = auc_interval(known["auc"], counts)
        return Metrics(round(self.cases), self.figures | known, intervals, self)


def positives(n_classes: int) -> Sequence[int]:
    """The positions of the classes that are told from the rest."""
    return [1] if n_classes == 2 else range(n_classes)


def known_mean(rates: Iterable[float]) -> float:
    return fmean([rate for rate in rates if not math.isnan(rate)] or [math.nan])


def _share(right: float, wrong: float) -> float:
    return right / (right + wrong) if right + wrong else math.nan


def effective_count(weights: NDArray[np.float64]) -> float:
    """The number of cases of equal weight that would give a mean as precise as these do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())
