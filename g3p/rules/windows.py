"""Lengths of time, and the rows that fall within them."""

from fractions import Fraction

import numpy as np

from g3p.arrays import Integers, Mask, bisect_ranges, offsets_of
from g3p.data.bags import Bags
from g3p.data.columns import Clock, Column
from g3p.errors import DataError, suggestion
from g3p.records import Record

SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800, "years": 31_557_600}
BY_ROWS = "rows"  # the unit of a window that counts rows
NO_TIME_COLUMN = "The rule speaks of time, but the data has no time column. Name it with --time."
_FOREVER = 2**62  # ticks; times lie far enough within ±2⁶³ to take this away


class Span(Record):
    """A length of time, or a number of rows. It needs no unit where time is a plain number."""

    length: float
    unit: str | None = None  # a plural in lower case

    @property
    def timed(self) -> bool:
        return self.unit != BY_ROWS

    def fault(self) -> str | None:
        if self.unit is not None and not self.unit.isalpha():
            return "A unit of time is one word."
        if not self.timed and self.length % 1:
            return "A window takes a whole number of rows."
        return None if self.length > 0 else "A length of time must be above zero."

    def misfit(self, time: Column | None) -> str | None:
        """Why this length means nothing beside that time column, if so."""
        if not self.timed:
            return None
        if self.unit in ("months", "years") and time is not None and time.clock.unit != self.unit:
            return "Months and years differ in length, so give this length of time in DAYS."
        return unit_misfit(self.unit, time)

    def ticks(self, bags: Bags) -> int:
        if problem := self.misfit(bags.time):
            raise DataError(problem)
        return self.on(clock_of(bags))

    def on(self, clock: Clock) -> int:
        """The whole ticks that fit in it."""
        return min(int(Fraction(repr(float(self.length))) * unit_ticks(self.unit, clock)), _FOREVER)


class Horizon(Span):
    """A window that starts at the as-of. Only a label has one, so it is never stored."""

    def fault(self) -> str | None:
        return super().fault() if self.timed else "IN THE NEXT takes a length of time, not a number of rows."


def unit_misfit(unit: str | None, time: Column | None) -> str | None:
    """Why time cannot be counted in this unit, if so."""
    if time is None:
        return NO_TIME_COLUMN
    own = "seconds" if time.clock.dated else time.clock.unit
    if unit is None:
        needs = f"Column {time.name!r} holds dates, so a length of time needs a unit, such as DAYS."
        return needs if time.clock.dated else None
    if not own:
        return (
            f"Column {time.name!r} holds plain numbers, so a length of time takes no unit: write IN THE LAST "
            "20 or TIME SINCE, or declare its unit with --time-unit."
        )
    known = [each.upper() for each in (SECONDS if own in SECONDS else [own])]
    hint = " Months differ in length." if unit == "months" else suggestion(unit, known)
    unknown = f"Time is counted in {', '.join(known)}, not {unit.upper()}.{hint}"
    return None if unit.upper() in known else unknown


def unit_ticks(unit: str | None, clock: Clock) -> Fraction:
    """The ticks in one of a unit that fits the clock. A year has 365.25 days."""
    if unit is None or unit == clock.unit:
        return Fraction(clock.per_unit)
    return Fraction(clock.per_unit * SECONDS[unit], SECONDS[clock.unit or "seconds"])


def time_of(bags: Bags) -> Column | None:
    """The time column of their table, or else of any: all tables keep time by one clock."""
    return bags.time or next(iter(bags.of_kind("time")), None)


def clock_of(bags: Bags) -> Clock:
    if (time := time_of(bags)) is None:
        raise DataError(NO_TIME_COLUMN)
    return time.clock


def window_starts(window: Span | None, bags: Bags) -> Integers:
    """Per case, its first row that is at most `window` before its as-of, or else before its last row."""
    if window is None:
        return bags.starts
    if not window.timed:
        return np.maximum(bags.starts, bags.stops - min(int(window.length), _FOREVER))
    earliest = -window.ticks(bags) + bags.ends - (bags.as_of is None)
    return bisect_ranges(bags.times, bags.starts, bags.stops, earliest)


def in_window(window: Span | None, bags: Bags) -> Mask:
    """Per row of cases that share none, whether it is in its case's window."""
    return np.arange(bags.n_rows) >= window_starts(window, bags)[bags.owners]


def next_row(wanted: Mask, within: Span | None, bags: Bags) -> Integers:
    """Per row, the next wanted row of its history, if that comes soon enough; else -1."""
    following = np.append(np.flatnonzero(wanted), bags.n_rows)[np.cumsum(wanted)]
    following[following >= np.repeat(bags.histories[1:], np.diff(bags.histories))] = -1
    if within is not None:
        length, times = within.ticks(bags), bags.times
        following[times[following] - times > length] = -1
    return following


def burst_lengths(counted: Mask, within: Span, bags: Bags) -> Integers:
    """Per counted row, the counted rows of its history up to it that are at most `within` earlier; else 0."""
    length, times, bounds = within.ticks(bags), bags.times[counted], offsets_of(counted)[bags.histories]
    places, lengths = np.arange(len(times)), np.zeros(bags.n_rows, np.int64)
    firsts = bisect_ranges(times, np.repeat(bounds[:-1], np.diff(bounds)), places, times - length)
    lengths[counted] = places - firsts + 1
    return lengths
