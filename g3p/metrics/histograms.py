"""Histograms of errors and of scores. They add up, and every metric that needs an order follows from them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.metrics.counts import Counts

Floats = NDArray[np.float64]

MAX_VALUES = 2**16


@dataclass(frozen=True, eq=False)
class Histogram:
    """The weight at each distinct value. Beyond `MAX_VALUES`, close values are merged into their mean."""

    values: Floats  # rising
    weights: Floats  # groups of cases × values

    @classmethod
    def of(cls, values: NDArray[Any], *weights: NDArray[Any]) -> Self:
        """Give the cases' weights once for each group."""
        kept = np.any(weights, axis=0)
        distinct, places = np.unique(values[kept], return_inverse=True)
        sums: Floats = np.array([np.bincount(places, each[kept], len(distinct)) for each in weights], float)
        if len(distinct) <= MAX_VALUES:
            return cls(distinct.astype(float), sums)
        # Even steps keep the bins small where values are dense, and the widest gaps keep outliers apart.
        bins = MAX_VALUES // 4
        widest = np.argpartition(np.diff(distinct), -bins)[-bins:] + 1
        starts = np.union1d(np.arange(bins) * len(distinct) // bins, widest)
        merged = np.add.reduceat(sums, starts, axis=1)
        return cls(np.add.reduceat(distinct * sums.sum(axis=0), starts) / merged.sum(axis=0), merged)

    def __add__(self, other: Self) -> Self:
        return self.of(np.append(self.values, other.values), *np.hstack([self.weights, other.weights]))

    def mean(self, per_value: NDArray[Any] | None = None) -> float:
        """The mean over the cases of the values, or of some function of them."""
        return float(np.average(self.values if per_value is None else per_value, weights=self.totals))

    def ranked(self, ranks: list[int]) -> list[float]:
        """The values of the cases that have these ranks, from 1."""
        return self.values[np.searchsorted(self.totals.cumsum(), ranks)].tolist()

    def shifted(self, amount: float) -> Self:
        return type(self)(self.values + amount, self.weights)

    @property
    def totals(self) -> Floats:
        return self.weights.sum(axis=0)


class Ranking(Histogram):
    """The negative and the positive cases at each score."""

    @classmethod
    def by(cls, scores: NDArray[Any], positive: NDArray[np.bool_], weights: Any = None) -> Self:
        weights = 1 if weights is None else weights
        return cls.of(scores, weights * ~positive, weights * positive)

    @property
    def has_both_classes(self) -> bool:
        return bool(self.weights.any(axis=1).all())

    @property
    def flagged(self) -> Floats:
        """The negatives and the positives at or above each score, from the highest down, after a zero."""
        return np.pad(self.weights[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))

    @property
    def roc(self) -> Floats:
        """The false positive rate and the sensitivity at each cut-off."""
        flagged = self.flagged
        return flagged / flagged[:, -1:]

    @property
    def auc(self) -> float:
        """The area under the ROC curve, or NaN without both classes."""
        if not self.has_both_classes:
            return math.nan
        false_rate, sensitivity = self.roc
        return min(float(np.trapezoid(sensitivity, false_rate)), 1.0)

    def counts_at(self, cutoffs: Any) -> list[Counts]:
        """The whole cases on each side of each cut-off, where a score at or above it predicts positive."""
        flagged = self.flagged.round().astype(np.int64)
        negatives, positives = flagged[:, -1].tolist()
        above = flagged[:, len(self.values) - np.searchsorted(self.values, cutoffs)]
        return [Counts(tp, fp, negatives - fp, positives - tp) for fp, tp in above.T.tolist()]

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        """For each occupied bin of equal width: the mean probability, the rate of positives and the cases."""
        n_bins = min(round(self.totals.sum() ** (1 / 3)), 10)  # this balances a bin's noise and its width
        bins = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], self.values)
        predicted, found, cases = (
            np.bincount(bins, each)[np.unique(bins)]
            for each in (self.values * self.totals, self.weights[1], self.totals)
        )
        return predicted / cases, found / cases, cases.astype(float)
