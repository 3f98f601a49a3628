"""Histograms of errors and of scores. They add up, and every metric that needs an order follows from them."""

import math
from typing import Any, Self

import numpy as np

from g3p.arrays import Array, Floats, Mask, special
from g3p.metrics.counts import Counts
from g3p.records import Record

MAX_VALUES = 2**16
TOP, FEWEST_IN_BAND = 0.1, 20


class Histogram(Record, eq=False):
    """The weight at each distinct value. Beyond `MAX_VALUES`, close values are merged into their mean."""

    values: Floats  # rising
    weights: Floats  # groups of cases × values

    @classmethod
    def of(cls, values: Array, *weights: Array) -> Self:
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

    def mean(self, per_value: Array | None = None) -> float:
        """The mean over the cases of the values, or of some function of them."""
        return float(np.average(self.values if per_value is None else per_value, weights=self.totals))

    def shifted(self, amount: float) -> Self:
        return type(self)(self.values + amount, self.weights)

    @property
    def totals(self) -> Floats:
        return self.weights.sum(axis=0)


class Ranking(Histogram):
    """The negative and the positive cases at each score."""

    @classmethod
    def by(cls, scores: Array, positive: Mask, weights: Any = None) -> Self:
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
        """The cases on each side of each cut-off, where a score at or above it predicts positive."""
        flagged = self.flagged
        fp, tp = flagged[:, len(self.values) - np.searchsorted(self.values, cutoffs)]
        counts = np.column_stack([tp, fp, flagged[0, -1] - fp, flagged[1, -1] - tp]).round(6).tolist()
        return [Counts(*(each if each % 1 else int(each) for each in row)) for row in counts]

    def band_starts(self) -> list[int]:
        """The place of each band's lowest score. A band has about a tenth of the cases, and never few."""
        above, stops = self.flagged.sum(axis=0), [0]
        while above[-1] - above[stops[-1]] >= 1.5 * (size := max(above[-1] / 10, FEWEST_IN_BAND)):
            first = np.searchsorted(above, above[stops[-1]] + FEWEST_IN_BAND)
            stop = int(first + np.abs(above[first:] - above[stops[-1]] - size).argmin())
            if above[-1] - above[stop] < FEWEST_IN_BAND:
                break
            stops.append(stop)
        return [0, *(len(self.values) - stop for stop in stops[:0:-1])]

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        """For each band, from the lowest: the mean probability, the rate of positives and the cases."""
        sums = np.array([self.values * self.totals, self.weights[1], self.totals])
        predicted, found, cases = np.add.reduceat(sums, self.band_starts(), axis=1)
        return predicted / cases, found / cases, cases

    @property
    def figures(self) -> dict[str, float]:
        """Of probabilities. `top` is the share of the positives that are in the `TOP` of the cases."""
        brier = float((self.weights * (self.values - [[0], [1]]) ** 2).sum() / self.totals.sum())
        if not self.has_both_classes:
            return {"brier": brier}
        (false_rate, sensitivity), above, auc = self.roc, self.flagged.sum(axis=0), self.auc
        top = float(np.interp(TOP * above[-1], above, sensitivity))  # a tie counts in proportion
        ks = float(np.abs(sensitivity - false_rate).max())
        return {"auc": auc, "gini": 2 * auc - 1, "ks": ks, "top": top, "brier": brier, "slope": self._slope()}

    def _slope(self) -> float:
        """The calibration slope, of a logistic regression on the log-odds. NaN if that does not settle."""
        logits = special.logit(self.values.clip(1e-9, 1 - 1e-9))
        design, fit = np.array([np.ones(len(logits)), logits]), np.zeros(2)
        for _ in range(25):
            chances = special.expit(fit @ design)
            curvature = (design * self.totals * chances * (1 - chances)) @ design.T
            if not np.linalg.det(curvature) > 1e-9 * curvature.trace() ** 2 > 0:
                break
            fit += (step := np.linalg.solve(curvature, design @ (self.weights[1] - self.totals * chances)))
            if np.abs(step).max() < 1e-6:
                return float(fit[1])
        return math.nan
