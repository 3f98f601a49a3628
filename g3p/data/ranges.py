"""Arithmetic on ranges of an array, such as each case's rows. Ranges may be empty, and may overlap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_BLOCK = 32


def offsets_of(sizes: NDArray[Any]) -> Integers:
    """The running totals, from 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def positions(starts: Integers, sizes: Integers) -> Integers:
    """Every position of every range, one range after another."""
    return np.repeat(starts - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def bisect_ranges(rising: NDArray[Any], starts: Integers, stops: Integers, least: NDArray[Any]) -> Integers:
    """Per sorted range, its first position with a value of `least` or more; or else its stop."""
    low, high = starts, stops
    for _ in range(int((stops - starts).max(initial=0)).bit_length()):
        middle = (low + high) // 2
        short = (rising.take(middle, mode="clip") < least) & (low < high)
        low, high = np.where(short, middle + 1, low), np.where(short, high, middle)
    return low


def reduce_ranges(
    ufunc: np.ufunc, values: NDArray[Any], starts: Integers, stops: Integers, empty: Any, dtype: Any = None
) -> NDArray[Any]:
    """Per range, `ufunc` over its values, or `empty`. The time taken does not grow with the overlap."""
    filled = starts < stops
    if filled.all():
        return _reduce_filled(ufunc, values, starts, stops, dtype)
    found = _reduce_filled(ufunc, values, starts[filled], stops[filled], dtype)
    result = np.full((len(filled), *found.shape[1:]), empty, np.result_type(found, empty))
    result[filled] = found
    return result


def _reduce_filled(
    ufunc: np.ufunc, values: NDArray[Any], starts: Integers, stops: Integers, dtype: Any
) -> NDArray[Any]:
    if np.array_equal(stops[:-1], starts[1:]):
        return ufunc.reduceat(values[: stops.max(initial=0)], starts, dtype=dtype)
    # A long range is a head, some whole blocks and a tail, and each block is reduced only once.
    firsts, lasts = starts // _BLOCK + 1, (stops - 1) // _BLOCK
    long = (firsts < lasts) & ((stops - starts).sum() > 2 * len(values))
    found = _reduce_each(ufunc, values, starts, np.where(long, firsts * _BLOCK, stops), dtype)
    if long.any():
        blocks = ufunc.reduceat(values, np.arange(0, len(values), _BLOCK), dtype=dtype)
        middles = _reduce_filled(ufunc, blocks, firsts[long], lasts[long], dtype)
        tails = _reduce_each(ufunc, values, lasts[long] * _BLOCK, stops[long], dtype)
        found[long] = ufunc(ufunc(found[long], middles), tails)
    return found


def _reduce_each(
    ufunc: np.ufunc, values: NDArray[Any], starts: Integers, stops: Integers, dtype: Any
) -> NDArray[Any]:
    """`reduceat` also reduces what lies between two ranges, which is little once they are in order."""
    order = np.argsort(starts, kind="stable")
    bounds = np.column_stack([starts[order], stops[order]]).ravel()
    in_order = ufunc.reduceat(np.concatenate([values, values[:1]]), bounds, dtype=dtype)[::2]
    found = np.empty_like(in_order)
    found[order] = in_order
    return found
