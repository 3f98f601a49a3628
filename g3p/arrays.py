"""Arrays: their types, the libraries for them that load late, and arithmetic on ranges of them.

A range, such as a case's rows, may be empty, and may overlap others.
"""

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Ticks = Integers  # times, as a `Clock` counts them


class _Late:
    """A module that is imported on first use, since that takes longer than all that a quick command does."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import pandas as pd
    from scipy import special
else:
    pd, special = _Late("pandas"), _Late("scipy.special")


def offsets_of(sizes: Array) -> Integers:
    """The running totals, from 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes  # a sum that converts as it goes is ten times slower
    return np.cumsum(offsets, out=offsets)


def positions(starts: Integers, sizes: Integers) -> Integers:
    """Every position of every range, one range after another."""
    return np.repeat(starts - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def gathered(values: Array, rows: Integers, missing: float) -> Array:
    """The values at some rows, where -1 is no row."""
    found = values.take(rows) if len(values) else np.empty(len(rows), values.dtype)
    return np.where(rows < 0, missing, found)


def bisect_ranges(rising: Array, starts: Integers, stops: Integers, least: Array) -> Integers:
    """Per sorted range, its first position with a value of `least` or more; or else its stop."""
    low, high = starts, stops
    for _ in range(int((stops - starts).max(initial=0)).bit_length()):
        middle = (low + high) // 2
        short = (rising.take(middle, mode="clip") < least) & (low < high)
        low, high = np.where(short, middle + 1, low), np.where(short, high, middle)
    return low


def reduce_ranges(
    ufunc: np.ufunc, values: Array, starts: Integers, stops: Integers, empty: Any, dtype: Any = None
) -> Array:
    """Per range, `ufunc` over its values, or `empty`. The time hardly grows with the overlap."""
    filled = starts < stops
    if filled.all():
        return _reduce_filled(ufunc, values, starts, stops, dtype)
    found = _reduce_filled(ufunc, values, starts[filled], stops[filled], dtype)
    result = np.full((len(filled), *found.shape[1:]), empty, np.result_type(found, empty))
    result[filled] = found
    return result


def _reduce_filled(ufunc: np.ufunc, values: Array, starts: Integers, stops: Integers, dtype: Any) -> Array:
    if np.array_equal(stops[:-1], starts[1:]):
        return ufunc.reduceat(values[: stops.max(initial=0)], starts, dtype=dtype)
    values = values.astype(ufunc.reduce(values[:1], dtype=dtype).dtype, copy=False)
    found, rest = values[starts], stops - starts - 1
    doublings = int(rest.max()).bit_length()
    if rest.sum() <= doublings * len(values):
        # `reduceat` also reduces what lies between two ranges, which is little once they are in order.
        order = np.argsort(starts, kind="stable")
        bounds = np.column_stack([starts[order], stops[order]]).ravel()
        found[order] = ufunc.reduceat(np.concatenate([values, values[:1]]), bounds, dtype=found.dtype)[::2]
        return found
    # The rest of each range is made of blocks whose sizes are the binary digits of its length.
    blocks, reached = values, starts + 1
    for size in (2**power for power in range(doublings)):
        chosen = np.flatnonzero(rest & size)
        found[chosen] = ufunc(found[chosen], blocks[reached[chosen]])
        reached[chosen] += size
        blocks = ufunc(blocks[:-size], blocks[size:])
    return found
