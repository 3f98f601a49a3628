import math

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from g3p.evaluation.comparison import corrected_t_test

# Ten folds. The mean is 0.03, and the squared deviations add up to 0.006, so s² = 0.006 / 9.
DIFFERENCES = [0.05, 0.01, 0.03, 0.07, -0.01, 0.04, 0.02, 0.06, 0.00, 0.03]


def test_worked_example():
    # t = 0.03 / sqrt((1/10 + 1/9) × 0.006 / 9) = 0.03 / 0.0118634. In the tables for 9 degrees of freedom
    # that lies between 2.398 (p = 0.04) and 2.574 (p = 0.03).
    t, p = corrected_t_test(DIFFERENCES, test_to_train=1 / 9)
    assert t == pytest.approx(2.5288, abs=1e-4)
    assert p == pytest.approx(0.0323, abs=1e-4)


def test_without_overlap_it_is_the_paired_t_test():
    plain = ttest_1samp(DIFFERENCES, 0)
    assert corrected_t_test(DIFFERENCES, 0) == pytest.approx((plain.statistic, plain.pvalue))


def test_repeating_the_same_evidence_does_not_make_it_significant():
    differences = np.tile(np.subtract(DIFFERENCES, 0.015), 10)
    assert ttest_1samp(differences, 0).pvalue < 1e-6
    assert corrected_t_test(differences, 1 / 9)[1] > 0.05


@pytest.mark.parametrize(
    ("differences", "expected"),
    [([0, 0, 0], (0, 1)), ([-1, -1], (-math.inf, 0)), ([0.2], (math.nan,) * 2), ([], (math.nan,) * 2)],
)
def test_differences_without_spread(differences, expected):
    assert corrected_t_test(differences, 1 / 9) == pytest.approx(expected, nan_ok=True)
