"""How well scores rank bags, and whether probabilities mean what they say."""

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from g3p.metrics.counts import known_mean, positives

Floats = NDArray[np.float64]


def auc(actual: NDArray[np.intp], scores: Floats, weights: Floats | None = None) -> float:
    """From the place of each bag's class, and bags × classes scores; NaN without two classes."""
    mixed = [place for place in positives(scores.shape[1]) if 0 < np.mean(actual == place) < 1]
    return known_mean(
        roc_auc_score(actual == place, scores[:, place], sample_weight=weights) for place in mixed
    )


def calibration(target: NDArray[np.bool_], probability: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """Per occupied bin of equal width: the mean probability, the share of positives and the bags."""
    n_bins = min(round(len(target) ** (1 / 3)), 10)  # the cube root balances a bin's noise against its width
    found, predicted = calibration_curve(target, probability, pos_label=True, n_bins=n_bins)
    bins = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], probability)
    return predicted, found, np.unique(bins, return_counts=True)[1]
