"""Confidence intervals for rates and for means."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from g3p.metrics.counts import Counts

CONFIDENCE = 0.95
_DEVIATIONS = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def wilson(right: float, total: float) -> tuple[float, float]:
    """Wilson's score interval for a share; NaN for a share of nothing.

    scipy.stats has it too, but would take as long to import as the rest of `g3p score` takes to run.
    """
    if (count := round(total)) == 0:
        return math.nan, math.nan
    found = round(right)
    middle = found + _DEVIATIONS**2 / 2
    reach = _DEVIATIONS * math.sqrt(found * (count - found) / count + _DEVIATIONS**2 / 4)
    low, high = ((middle + side * reach) / (count + _DEVIATIONS**2) for side in (-1, 1))
    return low if found else 0.0, high if found < count else 1.0


def intervals(counts: Counts) -> dict[str, tuple[float, float]]:
    """An interval for each rate, by the name of the rate."""
    tp, fp, tn, fn = counts.tp, counts.fp, counts.tn, counts.fn
    return {
        "sensitivity": wilson(tp, tp + fn),
        "specificity": wilson(tn, tn + fp),
        "precision": wilson(tp, tp + fp),
        "accuracy": wilson(tp + tn, tp + fp + tn + fn),
    }


def margin(values: NDArray[np.float64], counts: NDArray[np.int64] | None = None) -> float:
    """Half the width of Student's interval for their mean. Each may stand for several."""
    from scipy.special import stdtrit

    if (count := len(values) if counts is None else counts.sum()) < 2:
        return 0.0
    return math.sqrt(np.cov(values, fweights=counts) / count) * float(
        stdtrit(count - 1, (1 + CONFIDENCE) / 2)
    )


def mixed_interval(counts: Counts, share: float) -> tuple[float, float]:
    """Of `share` × sensitivity + the rest × specificity, from the Wilson interval of each (Zou & Donner)."""
    rates, weights = np.array([counts.sensitivity, counts.specificity]), np.array([share, 1 - share])
    ends = np.array([wilson(counts.tp, counts.tp + counts.fn), wilson(counts.tn, counts.tn + counts.fp)])
    below, above = np.linalg.norm(weights * (ends.T - rates), axis=1)
    return float(weights @ rates - below), float(weights @ rates + above)


def auc_interval(auc: float, counts: Counts) -> tuple[float, float]:
    """Two standard errors either way, as Hanley & McNeil give them from the sizes of the classes."""
    positives, negatives = counts.tp + counts.fn, counts.tn + counts.fp
    spread = 1 + (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
    reach = 2 * math.sqrt(auc * (1 - auc) * spread / max(positives * negatives, 1))
    return max(auc - reach, 0), min(auc + reach, 1)
