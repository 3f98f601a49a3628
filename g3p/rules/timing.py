"""Lengths of time, and the rows that fall within them."""

from decimal import Decimal
from typing import Literal

import numpy as np

from g3p.data.bags import Bags
from g3p.data.clock import Clock
from g3p.data.columns import Column
from g3p.data.ranges import Integers
from g3p.errors import DataError
from g3p.records import Record
from g3p.rules.node import Mask

Unit = Literal["seconds", "minutes", "hours", "days", "weeks"]
SECONDS: dict[Unit, int] = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_FOREVER = 2**62  # ticks; times lie far enough within ±2⁶³ to take this away


class Span(Record):
    """A length of time. It has no unit where time is a plain number."""

    length: float
    unit: Unit | None = None

    def fault(self) -> str | None:
        return None if self.length > 0 else "A length of time must be above zero."

    def misfit(self, time: Column | None) -> str | None:
        """Why this length means nothing beside that time column, if so."""
        if time is None:
            return "The rule speaks of time, but the data has no time column. Name it with --time."
        if time.clock.dated == (self.unit is not None):
            return None
        if time.clock.dated:
            return f"Column {time.name!r} holds dates, so a length of time needs a unit, such as DAYS."
        return f"Column {time.name!r} holds plain numbers, so a length of time takes no unit."

    def ticks(self, bags: Bags) -> int:
        if problem := self.misfit(bags.time):
            raise DataError(problem)
        assert bags.time is not None
        return self.on(bags.time.clock)

    def on(self, clock: Clock) -> int:
        """The whole ticks that fit in it."""
        ticks = Decimal(repr(float(self.length))) * SECONDS[self.unit or "seconds"] * clock.per_unit
        return min(int(ticks), _FOREVER)


def in_window(window: Span | None, bags: Bags) -> Mask:
    """Per row, whether it is at most `window` before its bag's as-of, or else before the bag's last row."""
    if window is None:
        return np.ones(bags.n_rows, bool)
    length = window.ticks(bags)
    return bags.times >= np.repeat(bags.ends - (bags.as_of is None) - length, bags.sizes)


def next_row(wanted: Mask, within: Span | None, bags: Bags) -> Integers:
    """Per row, the next wanted row of its bag, if that comes soon enough; else -1."""
    places = np.append(np.flatnonzero(wanted), bags.n_rows)
    following = places[np.cumsum(wanted)]
    following[following >= np.repeat(bags.offsets[1:], bags.sizes)] = -1
    if within is not None:
        length, times = within.ticks(bags), bags.times
        following[times[following] - times > length] = -1
    return following


def run_lengths(counted: Mask, within: Span, bags: Bags) -> Integers:
    """Per counted row, the counted rows of its bag up to it that are at most `within` earlier; else 0."""
    length, times = within.ticks(bags), bags.times[counted]
    # Complex numbers are ordered by their real part first, so one search serves all the bags.
    keys = bags.owners[counted] + 1j * (times - times[:1])
    runs = np.zeros(bags.n_rows, np.int64)
    runs[counted] = np.arange(1, len(keys) + 1) - np.searchsorted(keys, keys - 1j * length)
    return runs
