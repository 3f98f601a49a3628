"""`reduce_ranges` in numba, for the thousands of aggregates that a search computes."""

import numpy as np

from dd import kernel
from g3p.arrays import Floats, Integers


def reduce_by_tree(way: np.ufunc, values: Floats, starts: Integers, stops: Integers, empty: float) -> Floats:
    """The extremes pass over NaN."""
    return _reduced((np.add, np.minimum, np.maximum).index(way), values, starts, stops, empty)


@kernel(inline="always")
def _joined(way: int, left: float, right: float) -> float:
    return left + right if way == 0 else np.fmin(left, right) if way == 1 else np.fmax(left, right)


@kernel()
def _reduced(way: int, values: Floats, starts: Integers, stops: Integers, empty: float) -> Floats:
    """By a segment tree, whose sums are pairwise. Node k joins 2k and 2k + 1, down to the values."""
    count, nodes, found = len(values), np.concatenate((values, values)), np.full(len(starts), empty)
    for node in range(count - 1, 0, -1):
        nodes[node] = _joined(way, nodes[2 * node], nodes[2 * node + 1])
    for case in np.arange(len(starts))[starts < stops]:  # np.flatnonzero would import scipy.linalg
        total, low, high = values[starts[case]], starts[case] + count + 1, stops[case] + count
        while low < high:
            total = _joined(way, total, nodes[low]) if low & 1 else total
            total = _joined(way, total, nodes[high - 1]) if high & 1 else total
            low, high = (low + 1) >> 1, high >> 1
        found[case] = total
    return found
