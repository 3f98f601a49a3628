"""From boosted rules to a scorecard: keep those that earn their place, and give them whole points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from g3p.rules.evaluate import Mask
from g3p.search.kernel import Floats, Ints

MAX_POINTS = 10
_RIDGE_PER_RULE = 0.1  # so the prior on a bag's total is the same for a card of any length
_LEAST_SAVING = 0.001  # in log-likelihood per bag, for a rule to stay
_FULL_DEMAND_FROM = 600  # bags; with fewer it is less, since weak rules then average out the others' luck
_BAGS_PER_COMPARISON = 20  # with this many, a short card's fit is no accident
_LEAST_SLOPE = 1e-6


@dataclass(frozen=True)
class Card:
    points: Ints  # per rule; 0 for one that is dropped
    intercept: float
    slope: float


@dataclass(frozen=True)
class _Tally:
    """Bags that the same rules hold of are one row, so the cost does not grow with their number."""

    fired: Floats  # patterns × rules
    positive: Floats  # per pattern, the weight of its positive bags
    total: Floats

    def fit(self, features: Floats, ridge: float) -> tuple[Floats, Floats]:
        """Ridge logistic regression: the coefficients, the intercept last, and the loss that each saves."""
        design = np.column_stack([features, np.ones(len(features))])
        penalties = np.append(np.full(features.shape[1], ridge), 1e-6)
        fitted = np.zeros(design.shape[1])
        for _ in range(100):
            chance = expit(design @ fitted)
            hessian = (design.T * (self.total * chance * (1 - chance))) @ design + np.diag(penalties)
            step = np.linalg.solve(
                hessian, design.T @ (self.positive - self.total * chance) - penalties * fitted
            )
            fitted += step / max(np.abs(design @ step).max() / 4, 1)  # a long Newton step can overshoot
            if np.abs(step).max() < 1e-7:
                break
        return fitted, (fitted**2 / np.diag(np.linalg.inv(hessian)))[:-1] / 2

    def faultless(self, kept: Ints, fitted: Floats) -> bool:
        predicted = self.fired[:, kept] @ fitted[:-1] + fitted[-1] > 0
        return bool(np.array_equal(self.positive, self.total * predicted))


def assign_points(
    fired: NDArray[np.bool_], sizes: Ints, target: Mask, weights: Floats, max_rules: int
) -> Card:
    """`fired` is bags × rules, and `sizes` has the rules' sizes."""
    tally = _tally(fired, target, weights)
    kept, fitted = _selected(tally, _distinct(tally.fired, sizes), sizes, max_rules)
    points = np.zeros(len(sizes), np.int64)
    if (largest := np.abs(fitted[:-1]).max(initial=0)) > 1e-9:
        points[kept] = np.round(fitted[:-1] / largest * MAX_POINTS)
        points //= np.gcd.reduce(points)
    ridge = _RIDGE_PER_RULE * max(np.count_nonzero(points) * float(points @ points), 1)
    (slope, intercept), _ = tally.fit(tally.fired @ points[:, None], ridge)
    return Card(points, float(f"{intercept:.4g}"), float(f"{max(slope, _LEAST_SLOPE):.4g}"))


def _tally(fired: NDArray[np.bool_], target: Mask, weights: Floats) -> _Tally:
    packed = np.ascontiguousarray(np.packbits(np.column_stack([fired, np.zeros(len(fired), bool)]), axis=1))
    _, firsts, patterns = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    positive, total = (np.bincount(patterns, each).astype(float) for each in (weights * target, weights))
    return _Tally(fired[firsts].astype(float), positive, total)


def _distinct(fired: Floats, sizes: Ints) -> Ints:
    """Of the rules that part the bags alike, either way round, the shortest; and none that is constant."""
    shortest: dict[bytes, int] = {}
    for rule in np.argsort(sizes, kind="stable").tolist():
        if (parted := fired[:, rule] != fired[0, rule]).any():
            shortest.setdefault(parted.tobytes(), rule)
    return np.array(sorted(shortest.values()), np.int64)


def _selected(tally: _Tally, kept: Ints, sizes: Ints, max_rules: int) -> tuple[Ints, Floats]:
    """Drop the least useful rule, time after time, and take the first card on which each earns its place.

    A shorter card is taken instead if it makes no error, with too few comparisons to overfit.
    """
    evidence, sound = tally.total.sum(), []
    demand = _LEAST_SAVING * evidence * min(evidence / _FULL_DEMAND_FROM, 1)
    while True:
        fitted, savings = tally.fit(tally.fired[:, kept], _RIDGE_PER_RULE * len(kept))
        if len(kept) <= 1 or (len(kept) <= max_rules and savings.min() >= demand):
            sound.append((kept, fitted))
        if len(kept) <= 1:
            break
        kept = np.delete(kept, savings.argmin())
    allowance = max(evidence / _BAGS_PER_COMPARISON, 2)
    exact = (card for card in sound[::-1] if sizes[card[0]].sum() <= allowance and tally.faultless(*card))
    return next(exact, sound[0])
