"""The artificial data set of Foulds & Frank, after Maron & Lozano-Pérez."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dd.sampling import random_source

SIDE = 100.0
TARGET_SIDE = 5.0


def make_maron(
    n_positive: int = 25, n_negative: int = 25, *, bag_size: int = 50, random_state: Any = None
) -> tuple[list[NDArray[np.float64]], NDArray[np.int64]]:
    """Bags of points drawn uniformly from [0, 100]², and their labels: the 1s, then the 0s.

    A bag is positive when one of its points lies in the 5 × 5 square around (50, 50). The paper fits this
    set with `normalize=False`.
    """
    if bag_size < 1 or min(n_positive, n_negative) < 0:
        raise ValueError("A bag needs at least one row, and the numbers of bags cannot be negative.")
    random = random_source(random_state)
    labels = np.repeat([1, 0], [n_positive, n_negative])
    return [_bag(bool(label), bag_size, random) for label in labels], labels


def _bag(positive: bool, size: int, random: np.random.RandomState) -> NDArray[np.float64]:
    """Draw whole bags until one is positive; for a negative one, draw its points in the target again."""
    rows = random.uniform(0, SIDE, (size, 2))
    while (inside := (np.abs(rows - SIDE / 2) <= TARGET_SIDE / 2).all(axis=1)).any() != positive:
        again = inside | positive
        rows[again] = random.uniform(0, SIDE, (again.sum(), 2))
    return rows
