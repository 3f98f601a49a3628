"""The corrected resampled t-test of Nadeau & Bengio (2003)."""

import math
from typing import Any

import numpy as np
from scipy.stats import t as student

ALPHA = 0.05


def corrected_t_test(differences: Any, test_to_train: float) -> tuple[float, float]:
    """The statistic t and its two-sided p-value, from two learners' differences on the same folds.

    Training folds overlap, so the n differences are not independent. The variance of their mean is taken as
    (1/n + test_to_train) s² rather than s²/n, where `test_to_train` is the ratio of the folds' sizes.
    Fewer than two differences give NaN.
    """
    differences = np.asarray(differences, dtype=float)
    n = len(differences)
    if n < 2:
        return math.nan, math.nan
    mean = float(differences.mean())
    error = math.sqrt((1 / n + test_to_train) * differences.var(ddof=1))
    if error == 0:
        return (0.0, 1.0) if mean == 0 else (math.copysign(math.inf, mean), 0.0)
    return mean / error, float(2 * student.sf(abs(mean / error), n - 1))
