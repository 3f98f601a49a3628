import math
from decimal import Decimal

import numpy as np
import pytest

from g3p.rules.rounding import shortest_between, significant


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (3, 4, 3.5),
        (-96, -92, -94),
        (0.1234, 0.4871, 0.3),
        (99, 200, 150),
        (-3, 5, 0),
        (1.00001, 1.00002, 1.000015),
        (1.1e308, 1.7e308, 1.4e308),
        (-1.7e308, 1.7e308, 0),
        (1, math.nextafter(1, 2), 1),
        (-5e-324, 0, -5e-324),
    ],
)
def test_known_gaps(low, high, expected):
    assert shortest_between(low, high) == expected


def test_the_result_splits_the_pair_near_the_middle():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        low = rng.normal() * 10.0 ** rng.integers(-20, 20)
        high = low + abs(low) * 10 ** rng.uniform(-12, 2)
        assert 0.249 < (shortest_between(low, high) - low) / (high - low) < 0.751


def test_no_shorter_decimal_lies_in_the_middle_half():
    rng = np.random.default_rng(0)
    lows = rng.normal(size=500) * 10.0 ** rng.integers(-8, 8, 500)
    highs = lows + np.abs(lows) * 10 ** rng.uniform(-6, 1, 500)
    for low, high, found in zip(lows, highs, shortest_between(lows, highs).tolist(), strict=True):
        coarser = round((low + high) / 2, -Decimal(repr(found)).normalize().as_tuple().exponent - 1)
        assert found == 0 or abs(coarser - (low + high) / 2) > (high - low) / 4


@pytest.mark.parametrize(
    ("value", "magnitude", "expected"),
    [
        (4.1 + 16.1 + 9.8, None, 30),
        (-2 / 3, None, -0.6666666666667),
        (0.1 + 0.2 - 0.3, 0.6, 0),
        (1e6 + 0.1 - 1e6, 2e6, 0.1),
        (2.0**53 - 1, None, 2.0**53 - 1),
        (1e308, None, 1e308),
        (-0.0, None, 0),
        (math.inf, None, math.inf),
        (math.nan, None, math.nan),
    ],
)
def test_results_are_as_on_paper(value, magnitude, expected):
    assert repr(float(significant(np.array([value]), magnitude)[0])) == repr(float(expected))


def test_short_decimals_add_up_and_multiply_exactly():
    rng = np.random.default_rng(0)
    pairs = [
        [Decimal(int(rng.integers(-99_999, 99_999))).scaleb(-int(rng.integers(6))) for _ in "ab"]
        for _ in range(999)
    ]
    left, right = np.array(pairs, float).T
    assert significant(left + right, abs(left) + abs(right)).tolist() == [float(a + b) for a, b in pairs]
    assert significant(left * right).tolist() == [float(a * b) for a, b in pairs]
