"""What a threshold or a level applies to, and its values in some bags."""

from functools import cache, lru_cache
from typing import Any, NamedTuple, assert_never

import numpy as np

from dd import kernel
from g3p.data.bags import Bags
from g3p.data.ranges import Integers
from g3p.evaluation.comparison import Comparison
from g3p.rules.conditions import Condition
from g3p.rules.node import per_bag_sum
from g3p.rules.rounding import Floats
from g3p.rules.tree import Statistic, Summary
from g3p.rules.windows import Mask, Span, in_window

_ROUNDING = 1e-11


class Subject(NamedTuple):
    """A column's cells, or a summary of each bag."""

    column: Any
    statistic: Statistic | None = None
    where: Condition | None = None
    window: Span | None = None

    def settled(self, values: Floats) -> Floats:
        """Its values, with those that differ only by the rounding of sums raised to the greatest of them.

        No threshold may part these, since another program would add them up with other errors.
        """
        known = np.isfinite(values)
        if self.statistic in (None, "count", "last") or not values[known].any():
            return values
        rising = np.unique(values[known])
        scales = np.maximum(np.abs(rising[1:]), np.median(np.abs(values[known & (values != 0)])))
        tops = rising[np.append(np.diff(rising) > _ROUNDING * scales, True)]
        return np.where(known, tops[tops.searchsorted(values).clip(max=len(tops) - 1)], values)

    def compared(self, operator: Any, value: Any) -> Comparison | Summary:
        if self.statistic:
            return Summary(self.statistic, self.column, operator, value, self.where, self.window)
        return Comparison(self.column, operator, value)


def subject_of(leaf: Any) -> Subject:
    if isinstance(leaf, Summary):
        return Subject(leaf.column, leaf.statistic, leaf.where, leaf.window)
    return Subject(leaf.column)


class Summariser:
    """`Summary.measure` for hundreds of subjects, which share their windows and filters."""

    def __init__(self, bags: Bags) -> None:
        self._bags = bags
        self._too_old = cache(lambda window: bags.sizes - per_bag_sum(in_window(window, bags), bags))
        self._chosen = lru_cache(32)(
            lambda where: where.matches(bags) if where else np.ones(bags.n_rows, bool)
        )

    def measure(self, subject: Subject) -> Floats:
        column, statistic, where, window = subject
        assert statistic
        if statistic == "count":
            return Summary(statistic, None, ">", 0, where, window).measure(self._bags)
        cells, starts = self._bags.stored(column)
        counts, sums, firsts, lasts = tallies(
            cells, starts, self._bags.offsets, self._too_old(window), self._chosen(where)
        )
        with np.errstate(all="ignore"):
            match statistic:
                case "sum":
                    return sums if where or window else np.where(counts > 0, sums, np.nan)
                case "mean":
                    return sums / counts
                case "last":
                    return lasts
                case "change":
                    return lasts - firsts
                case _:
                    assert_never(statistic)


@kernel()
def tallies(cells: Floats, starts: Integers, offsets: Integers, skipped: Integers, chosen: Mask) -> Floats:
    """The count, sum, first and last of each bag's chosen and present cells, after the skipped rows."""
    found = np.empty((4, len(starts)))
    for bag in range(len(starts)):
        count, total, first, last = 0, 0.0, np.nan, np.nan
        for row in range(skipped[bag], offsets[bag + 1] - offsets[bag]):
            cell = cells[starts[bag] + row]
            taken = chosen[offsets[bag] + row] & (cell == cell)
            first, last = first if count else cell, cell if taken else last
            count, total = count + taken, total + (cell if taken else 0.0)
        found[0, bag], found[1, bag], found[2, bag], found[3, bag] = (
            count,
            total,
            first if count else np.nan,
            last,
        )
    return found
