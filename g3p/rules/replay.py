"""Playing each bag back row by row, to find when a condition first held. It takes one pass."""

from functools import reduce

import numpy as np

from g3p.data.bags import Bags
from g3p.data.ranges import Integers, offsets_of
from g3p.records import replace
from g3p.rules.node import Mask, own_columns
from g3p.rules.timing import Span, run_lengths
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Summary, stated


def first_held(condition: Condition, bags: Bags) -> Integers:
    """Per bag, the first row after which the condition was true of the rows so far, or -1.

    Rows of one time arrive together, and windows end at the row just arrived.
    """
    held = _so_far(stated(condition, own_columns(bags.columns)), bags)
    if bags.time is not None:
        held[:-1] &= (np.diff(bags.times) != 0) | (np.diff(bags.owners) != 0)
    places = np.where(held, np.arange(bags.n_rows), bags.n_rows)
    first = bags.reduce(np.minimum, places, empty=bags.n_rows)
    return np.where(first < bags.n_rows, first, -1)


def _so_far(condition: Condition, bags: Bags) -> Mask:
    """Per row, whether the condition holds of its bag if that ends there."""
    if isinstance(condition, And | Or):
        combine = np.logical_and if isinstance(condition, And) else np.logical_or
        return reduce(combine, (_so_far(operand, bags) for operand in condition.operands))
    if isinstance(condition, Quantified):
        return _enough(condition, bags) != condition.forbids
    return _summarised(condition, bags) if isinstance(condition, Summary) else condition.matches(bags)


def _enough(clause: Quantified, bags: Bags) -> Mask:
    counted, starts = replace(clause, window=None).counted(bags), _starts(clause.window, bags)
    rows = np.arange(bags.n_rows)
    needed = clause.needed_of(rows + 1 - starts)
    # By its place among the counted rows: the first in each window, and the first that is yet to count.
    first = offsets_of(counted)[starts]
    end = np.searchsorted(_completing(clause.condition, bags)[counted], rows, "right")
    if clause.within is not None:
        long_enough = run_lengths(counted, clause.within, bags)[counted] >= needed[counted]
        end = np.maximum.accumulate(np.append(False, long_enough) * np.arange(len(long_enough) + 1))[end]
    return (end - first).clip(0) >= needed


def _completing(condition: Condition | None, bags: Bags) -> Integers:
    """Per row that matches, the row on whose arrival it does."""
    if isinstance(condition, Followed):
        return _completing(condition.then, bags)[condition.followers(bags)]
    return np.arange(bags.n_rows)


def _summarised(summary: Summary, bags: Bags) -> Mask:
    counted = replace(summary, window=None).counted(bags)
    before = offsets_of(counted)
    first, end = before[_starts(summary.window, bags)], before[1:]
    cells = summary.cells(bags)[counted]
    totals = np.append(0, np.cumsum(cells, dtype=np.longdouble))
    sums = (totals[end] - totals[first]).round(9).astype(float)  # or earlier bags would leave their rounding
    return summary.passes(summary.measure_of(cells, first, end, sums), bags)


def _starts(window: Span | None, bags: Bags) -> Integers:
    """Per row, the first row of the window that ends with it."""
    if window is None:
        return np.repeat(bags.offsets[:-1], bags.sizes)
    return np.arange(1, bags.n_rows + 1) - run_lengths(np.ones(bags.n_rows, bool), window, bags)
