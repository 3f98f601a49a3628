"""Named metrics, their confidence intervals, and the test against guessing.

scipy.stats has most of these formulas, but takes as long to import as `g3p score` takes to run.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import scipy

if TYPE_CHECKING:
    from g3p.metrics.counts import Confusion, Counts

CONFIDENCE = 0.95
_DEVIATIONS = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Interval = tuple[float, float]


@dataclass(frozen=True)
class Metrics:
    """How a model did on some cases. Tallies and stored results all have this as their `metrics`."""

    cases: int
    figures: Mapping[str, float]  # by name; NaN where the cases do not define one
    intervals: Mapping[str, Interval]  # for some of the figures
    confusion: "Confusion | None" = None


def wilson(right: float, total: float) -> Interval:
    """Wilson's score interval for a proportion, or NaN if there are no cases."""
    if (count := round(total)) == 0:
        return math.nan, math.nan
    found = round(right)
    middle = found + _DEVIATIONS**2 / 2
    reach = _DEVIATIONS * math.sqrt(found * (count - found) / count + _DEVIATIONS**2 / 4)
    low, high = ((middle + side * reach) / (count + _DEVIATIONS**2) for side in (-1, 1))
    return low if found else 0.0, high if found < count else 1.0


def mean_margin(variance: float, cases: int) -> float:
    """Half the width of Student's interval for a mean, given the variance about that mean."""
    if cases < 2:
        return 0.0
    return math.sqrt(variance / (cases - 1)) * float(scipy.special.stdtrit(cases - 1, (1 + CONFIDENCE) / 2))


def auc_interval(auc: float, counts: "Counts") -> Interval:
    """Two standard errors either way, as Hanley & McNeil give them from the sizes of the classes."""
    positives, negatives = counts.tp + counts.fn, counts.tn + counts.fp
    spread = 1 + (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
    reach = 2 * math.sqrt(max(auc * (1 - auc) * spread, 0) / max(positives * negatives, 1))
    return max(auc - reach, 0), min(auc + reach, 1)


def fisher_p_value(counts: "Counts") -> float:
    """Fisher's exact test, one-sided: the chance of so many true positives from shuffled predictions."""
    positives, negatives, flagged = counts.tp + counts.fn, counts.tn + counts.fp, counts.tp + counts.fp
    expected = positives * flagged // max(positives + negatives, 1)
    reach = 10 * math.isqrt(int(positives + negatives) + 100)  # 40 deviations, past which a chance underflows
    tp = np.arange(
        max(flagged - negatives, 0, expected - reach), min(positives, flagged, expected + reach) + 1
    )
    tables = np.array([tp, positives - tp, flagged - tp, negatives - flagged + tp])
    chances = scipy.special.softmax(-scipy.special.gammaln(tables + 1).sum(axis=0))
    return min(float(chances[tp >= counts.tp].sum()), 1.0)
