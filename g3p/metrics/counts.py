"""The confusion matrix, and the rates and intervals that follow from it. A rate over no cases is NaN.

scipy.stats has most of these formulas, but takes longer to import than `g3p score` takes to run.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from g3p.arrays import Array, Floats, Mask
from g3p.records import Record

CONFIDENCE = 0.95
_DEVIATIONS = 1.959963984540054  # of a normal distribution, within which that share lies
_OF_TWO_CLASSES = ("sensitivity", "specificity", "precision", "flagged", "tp", "fp")

Interval = tuple[float, float]


class Metrics(Record):
    """How a model did on some cases. Tallies and stored results all have this as their `metrics`."""

    cases: int
    figures: Mapping[str, float]  # by name; NaN where the cases do not define one
    intervals: Mapping[str, Interval]  # for some of the figures
    confusion: "Confusion | None" = None


class Counts(Record):
    """Numbers of cases, or sums of their weights, for one class against the rest."""

    tp: int | float
    fp: int | float
    tn: int | float
    fn: int | float

    @staticmethod
    def of(predicted: Mask, actual: Mask, weights: Any = None) -> "Counts":
        return Confusion.of(actual, predicted, 2, weights).against_rest(1)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.tn + other.tn, self.fn + other.fn)

    def fault(self) -> str | None:
        sound = all(0 <= each < 2**53 for each in (self.tp, self.fp, self.tn, self.fn))
        return None if sound else "A count is negative, or too large."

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
    def confusion(self) -> "Confusion":
        return Confusion(((self.tn, self.fp), (self.fn, self.tp)))

    @property
    def metrics(self) -> Metrics:
        return self.confusion.metrics_with()

    def intervals(self, squares: "Counts") -> dict[str, Interval]:
        """Wilson's, for each rate. `squares` has the sums of the cases' squared weights."""
        return {
            "sensitivity": wilson(self.tp, self.tp + self.fn, squares.tp + squares.fn),
            "specificity": wilson(self.tn, self.tn + self.fp, squares.tn + squares.fp),
            "precision": wilson(self.tp, self.tp + self.fp, squares.tp + squares.fp),
            "accuracy": wilson(self.tp + self.tn, self.confusion.cases, squares.confusion.cases),
        }


class Confusion(Record):
    """Numbers of cases by [actual][predicted] class. With two classes, the negative comes first."""

    cells: tuple[tuple[Any, ...], ...]  # whole numbers, unless the cases have weights

    @classmethod
    def of(cls, actual: Array, predicted: Array, n_classes: int, weights: Any = None) -> Self:
        """Classes are given by their positions."""
        cells = np.bincount(n_classes * actual + predicted, weights, minlength=n_classes**2)
        cells = cells.astype(np.int64) if np.asarray(weights).dtype.kind == "i" else cells
        return cls(tuple(map(tuple, cells.reshape(n_classes, n_classes).tolist())))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(tuple(map(tuple, np.add(self.cells, other.cells).tolist())))

    def against_rest(self, place: int) -> Counts:
        others = [row for actual, row in enumerate(self.cells) if actual != place]
        tp, fp = self.cells[place][place], sum(row[place] for row in others)
        return Counts(tp, fp, sum(map(sum, others)) - fp, sum(self.cells[place]) - tp)

    @property
    def cases(self) -> int:
        return sum(map(sum, self.cells))

    @property
    def right(self) -> int:
        return sum(row[place] for place, row in enumerate(self.cells))

    @property
    def mean_recall(self) -> float:
        """Over the classes present."""
        return known_mean(self.against_rest(place).sensitivity for place in range(len(self.cells)))

    @property
    def figures(self) -> dict[str, float]:
        """The balanced accuracy needs at least two classes to balance."""
        counts, names = self.against_rest(1), _OF_TWO_CLASSES if len(self.cells) == 2 else ()
        return {
            "accuracy": _share(self.right, self.cases - self.right),
            "balanced_accuracy": self.mean_recall if sum(map(any, self.cells)) > 1 else math.nan,
            **{name: getattr(counts, name) for name in names},
        }

    def metrics_with(self, **of_probabilities: float | None) -> Metrics:
        figures = self.figures | {name: each for name, each in of_probabilities.items() if each is not None}
        intervals, counts = {"accuracy": wilson(self.right, self.cases)}, self.against_rest(1)
        if len(self.cells) == 2:
            intervals = counts.intervals(counts)
            for name in figures.keys() & {"auc", "balanced_accuracy"}:  # the second is the AUC of decisions
                intervals[name] = auc_interval(figures[name], counts)
        return Metrics(round(self.cases), figures, intervals, self)


def known_mean(rates: Iterable[float]) -> float:
    known = [rate for rate in rates if not math.isnan(rate)]
    return math.fsum(known) / len(known) if known else math.nan


def _share(right: float, wrong: float) -> float:
    return right / (right + wrong) if right + wrong else math.nan


def effective_count(weights: Floats) -> float:
    """The number of cases of equal weight that would give a mean as precise as these do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def wilson(right: float, total: float, squares: float = 0) -> Interval:
    """Wilson's score interval. Given the sum of the squared weights, it is for the `effective_count`."""
    scale = total / squares if squares > 0 else 1
    if (count := round(total * scale)) == 0:
        return math.nan, math.nan
    found = round(right * scale)
    middle = found + _DEVIATIONS**2 / 2
    reach = _DEVIATIONS * math.sqrt(found * (count - found) / count + _DEVIATIONS**2 / 4)
    low, high = ((middle + side * reach) / (count + _DEVIATIONS**2) for side in (-1, 1))
    return low if found else 0.0, high if found < count else 1.0


def auc_interval(auc: float, counts: Counts) -> Interval:
    """Two standard errors either way, as Hanley & McNeil give them from the sizes of the classes."""
    positives, negatives = counts.tp + counts.fn, counts.tn + counts.fp
    spread = 1 + (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
    reach = 2 * math.sqrt(max(auc * (1 - auc) * spread, 0) / max(positives * negatives, 1))
    return max(auc - reach, 0), min(auc + reach, 1)


def fisher_p_value(counts: Counts) -> float:
    """Fisher's exact test, one-sided: the chance of so many true positives from shuffled predictions."""
    positives, negatives, flagged = counts.tp + counts.fn, counts.tn + counts.fp, counts.tp + counts.fp
    tp = np.arange(max(flagged - negatives, 0), min(positives, flagged) + 1.0)
    # Each possible count's chance, over that of the one before.
    ratios = (positives - tp[:-1]) * (flagged - tp[:-1]) / (tp[1:] * (negatives - flagged + tp[1:]))
    logs = np.append(0, np.log(ratios).cumsum())
    chances = np.exp(logs - logs.max())
    return min(float(chances[tp >= counts.tp].sum() / chances.sum()), 1.0)
