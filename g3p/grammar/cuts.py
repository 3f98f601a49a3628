"""Choosing the few dozen thresholds of a column that the search tries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd import kernel
from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats, shortest_between

_SAMPLE = 200_000  # quantiles of more values than this gain nothing


class Cuts(NamedTuple):
    """Thresholds for `<=`, rising. `common` repeats each as often as it deserves to be drawn."""

    distinct: list[float]
    common: list[float]


@kernel()
def extremes(cells: Floats, starts: Integers, sizes: Integers) -> tuple[Floats, Floats]:
    """Each bag's least and greatest cell; NaN where all are missing."""
    lows, highs = np.empty(len(sizes)), np.empty(len(sizes))
    for bag in range(len(sizes)):
        low, high = np.inf, -np.inf
        for row in range(starts[bag], starts[bag] + sizes[bag]):
            low = cells[row] if cells[row] < low else low
            high = cells[row] if cells[row] > high else high
        lows[bag], highs[bag] = (low, high) if low <= high else (np.nan, np.nan)
    return lows, highs


def choose_cuts(cells: Floats, lows: Floats, highs: Floats, target: NDArray[np.bool_], count: int) -> Cuts:
    """At most `count` cuts: a third from the rows, the rest from each class's bag minima and maxima.

    SOME and EVERY depend on a bag's extremes, which the rows' quantiles miss when bags are large.
    """
    rows, share = _sorted(cells), max(count // 6, 1)
    if not len(rows):
        return Cuts([0.0], [0.0])
    drawn = [_quantiles(rows, max(count - 4 * share, 1))]
    drawn += [_quantiles(_sorted(ends[side]), share) for ends in (lows, highs) for side in (target, ~target)]
    common = np.concatenate(drawn)
    distinct = rows[np.append(True, rows[1:] != rows[:-1])]
    if (room := count - len(set(common.tolist()))) > 0:  # a sparse column's quantiles are nearly all zero
        common = np.append(common, distinct if len(distinct) <= room else _quantiles(distinct, room))
    # No cell lies above the greatest, so the cut just under it takes its place.
    top = np.fmax.reduce(highs)
    under = distinct[max(np.searchsorted(distinct, top) - 1, 0)]
    listed = np.sort(np.where(common < top, common, under)).tolist()
    return Cuts(list(dict.fromkeys(listed)), listed)


def round_quantiles(cells: Floats, whole: bool) -> list[float]:
    """Short numbers near the median, the upper and lower tenths, and the quartiles."""
    rising = _sorted(cells)
    if not len(rising := rising[np.isfinite(rising)]):
        return []
    ends = np.quantile(
        rising, [(0.4, 0.6), (0.85, 0.95), (0.05, 0.15), (0.7, 0.8), (0.2, 0.3)], method="lower"
    )
    under = rising[max(np.searchsorted(rising, rising[-1]) - 1, 0)]  # no cell lies above the greatest
    cuts = [shortest_between(min(low, under), high) for low, high in ends]
    return [float(np.floor(cut)) if whole else cut for cut in cuts]


def _sorted(values: Floats) -> Floats:
    rising = np.sort(values[:: len(values) // _SAMPLE + 1])
    return rising[: np.searchsorted(rising, np.inf, side="right")]  # without NaN, which sorts last


def _quantiles(rising: Floats, count: int) -> Floats:
    """Evenly spaced, from the first to the last."""
    if not len(rising):
        return rising
    return rising[np.arange(count) * (len(rising) - 1) // (count - 1) if count > 1 else [len(rising) // 2]]
