import math

import numpy as np
import pytest

from g3p.rules.rounding import shortest_between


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
