"""Confidence intervals for the rates of a two-class prediction."""

import math

from g3p.metrics.counts import Counts

CONFIDENCE = 0.95


def wilson(right: float, total: float) -> tuple[float, float]:
    """Wilson's score interval for a share; NaN for a share of nothing."""
    from scipy.stats import binomtest  # slow to import, and predicting has no use for it

    if round(total) == 0:
        return math.nan, math.nan
    low, high = binomtest(round(right), round(total)).proportion_ci(CONFIDENCE, method="wilson")
    return float(low), float(high)


def intervals(counts: Counts) -> dict[str, tuple[float, float]]:
    """An interval for each rate, by the name of the rate."""
    tp, fp, tn, fn = counts.tp, counts.fp, counts.tn, counts.fn
    return {
        "sensitivity": wilson(tp, tp + fn),
        "specificity": wilson(tn, tn + fp),
        "precision": wilson(tp, tp + fp),
        "accuracy": wilson(tp + tn, tp + fp + tn + fn),
    }
