"""`reduce_ranges` in numba, for the thousands of aggregates that a search computes."""

import numpy as np

from dd import kernel
from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats

_WAYS = (np.add, np.minimum, np.maximum)


def reduce_by_tree(
    ufunc: np.ufunc, values: Floats, starts: Integers, stops: Integers, empty: float
) -> Floats:
    """The extremes pass over NaN."""
    return _reduced(_WAYS.index(ufunc), values, starts, stops, empty)


@kernel(inline="always")
def _joined(way: int, left: float, right: float) -> float:
    return left + right if way == 0 else np.fmin(left, right) if way == 1 else np.fmax(left, right)


@kernel()
def _reduced(way: int, values: Floats, starts: Integers, stops: Integers, empty: float) -> Floats:
    """By a segment tree, whose sums are pairwise. Node k joins 2k and 2k + 1, down to the values."""
    count, found = len(values), np.empty(len(starts))
    nodes = np.empty(count)
    for node in range(count - 1, (count - 1) // 2, -1):
        nodes[node] = _joined(way, values[2 * node - count], values[2 * node + 1 - count])
    for node in range((count - 1) // 2, 0, -1):
        nodes[node] = _joined(
            way, nodes[2 * node], values[0] if 2 * node + 1 == count else nodes[2 * node + 1]
        )
    for case in range(len(starts)):
        low, high = starts[case], stops[case]
        if low >= high:
            found[case] = empty
            continue
        total, low = values[low], low + 1
        if low < high and (low + count) & 1:
            total, low = _joined(way, total, values[low]), low + 1
        if low < high and (high + count) & 1:
            total, high = _joined(way, total, values[high - 1]), high - 1
        low, high = (low + count) >> 1, (high + count) >> 1
        while low < high:
            if low & 1:
                total = _joined(way, total, nodes[low])
            if high & 1:
                total = _joined(way, total, nodes[high - 1])
            low, high = (low + 1) >> 1, high >> 1
        found[case] = total
    return found
