"""Arithmetic on ranges of an array, such as each case's rows. Ranges may be empty, and may overlap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def offsets_of(sizes: NDArray[Any]) -> Integers:
    """The running totals, from 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def positions(starts: Integers, sizes: Integers) -> Integers:
    """Every position of every range, one range after another."""
    return np.repeat(starts - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def gathered(values: NDArray[Any], rows: Integers, missing: float) -> NDArray[Any]:
    """The values at some rows, where -1 is no row."""
    found = values.take(rows) if len(values) else np.empty(len(rows), values.dtype)
    found[rows < 0] = missing
    return found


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
    # Each range has a block size: the greatest power of two under its length. Sizes whose ranges together
    # cover the values more than once are reduced by blocks.
    powers = np.frexp(stops - starts - 1)[1]
    crowded = np.bincount(powers, stops - starts) > len(values)
    crowded[0] = False
    direct = ~crowded[powers]
    some = _reduce_each(ufunc, values, starts[direct], stops[direct], dtype)
    found = np.empty((len(starts), *values.shape[1:]), some.dtype)
    found[direct] = some
    for power in np.flatnonzero(crowded).tolist():
        chosen = powers == power
        found[chosen] = _reduce_blocks(ufunc, values, starts[chosen], stops[chosen], power - 1, found.dtype)
    return found


def _reduce_blocks(
    ufunc: np.ufunc, values: NDArray[Any], starts: Integers, stops: Integers, power: int, dtype: Any
) -> NDArray[Any]:
    """Each range is the end of a block of 2 ** power values, perhaps a whole one, and the start of one."""
    padding = values[np.zeros(-len(values) % 2**power, np.intp)]
    blocks = np.concatenate([values, padding]).reshape(-1, 2**power, *values.shape[1:])
    wide = np.longdouble if ufunc is np.add and dtype.kind == "f" else dtype  # running sums gather errors
    rising, falling = (ufunc.accumulate(each, axis=1, dtype=wide) for each in (blocks, blocks[:, ::-1]))
    (first, start), (last, stop) = np.divmod(starts, 2**power), np.divmod(stops - 1, 2**power)
    found, apart = ufunc(falling[first, -1 - start], rising[last, stop]), last - first > 1
    found[apart] = ufunc(found[apart], rising[first[apart] + 1, -1])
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
