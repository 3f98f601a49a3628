"""Confidence intervals for the rates of a two-class prediction."""

import math
from statistics import NormalDist

from g3p.metrics.counts import Counts

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def wilson(right: int, total: int) -> tuple[float, float]:
    """Wilson's score interval for a share; NaN for a share of nothing."""
    if total == 0:
        return math.nan, math.nan
    centre = right + _Z**2 / 2
    reach = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    low, high = (centre - reach) / (total + _Z**2), (centre + reach) / (total + _Z**2)
    return (low if right > 0 else 0.0), (high if right < total else 1.0)


def intervals(counts: Counts) -> dict[str, tuple[float, float]]:
    """An interval for each rate, by the name of the rate."""
    tp, fp, tn, fn = counts.tp, counts.fp, counts.tn, counts.fn
    return {
        "sensitivity": wilson(tp, tp + fn),
        "specificity": wilson(tn, tn + fp),
        "precision": wilson(tp, tp + fp),
        "accuracy": wilson(tp + tn, tp + fp + tn + fn),
    }
