"""Time as whole ticks, so that the edge of a window is the same in numpy, in Python and in SQL."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from g3p.data.dates import PERIODS, zone_named
from g3p.data.options import Order
from g3p.records import Record
from g3p.runtime import pd

MICROSECONDS = 1_000_000
NO_TIME = np.iinfo(np.int64).min  # a missing value, while a file is being read

Precision = Literal["instant", "day", "week", "month", "quarter", "year"]
Ticks = NDArray[np.int64]


class Clock(Record, omit_defaults=True):
    """A date is its microseconds since 1970, in UTC if it has a zone. A number x is round(x * per_unit)."""

    dated: bool = True
    per_unit: int = MICROSECONDS  # ticks in a second, or in 1 of a plain number
    zoned: bool = False  # whether the dates came with a zone
    iso: bool = True  # False: some were text in another form than 2024-01-31 14:30:00+01:00
    order: Order | None = None  # of the day, month and year in dates like 01/02/2024
    cut: bool = False  # whether each bag ends at an as-of
    unit: str = ""  # what plain numbers count, if the user has said: a plural in lower case, such as "cycles"
    precision: Precision = "instant"  # a date is the start of such a period
    zone: str = ""  # of the dates that are written without one, such as "+09:00" or "Asia/Tokyo"
    epoch: str = ""  # what plain numbers count, if their size shows them to be Unix times

    def fault(self) -> str | None:
        if self.zone and zone_named(self.zone) is None:
            return f"There is no time zone {self.zone!r}."
        return None if 1 <= self.per_unit <= MICROSECONDS else "A unit of time has 1 to 1000000 ticks."

    def ticks(self, length: float) -> int:
        """A length of time, given in seconds or in the plain number's own unit."""
        return round(length * self.per_unit)

    def cut_at(self, as_of: Ticks) -> Ticks:
        """The first of these ticks that has not passed at each as-of. A day passes only when it is over."""
        if self.precision == "instant" and (self.zoned or not self.zone):
            return as_of
        local = wall_clock(as_of, self.zone)
        if self.precision == "day":
            local = local - local % (86_400 * MICROSECONDS)
        elif self.precision != "instant":
            local = moved(local, self.precision, -1) + 1
        return in_utc(local, self.zone) if self.zoned else local

    def decoded(self, ticks: Ticks) -> Any:
        if not self.dated:
            return ticks / self.per_unit if (ticks % self.per_unit).any() else ticks // self.per_unit
        return _in_zone(ticks, self.zone) if self.zoned else _dates(ticks)

    def shown(self, tick: int) -> str:
        """A time as a person would write it."""
        return str(self.decoded(np.array([tick], np.int64))[0]).removesuffix(" 00:00:00")


def moved(ticks: Ticks, period: str, count: int) -> Ticks:
    days, months = PERIODS[period]
    return (_dates(ticks) + pd.DateOffset(days=count * days, months=count * months)).asi8


def wall_clock(ticks: Ticks, zone: str) -> Ticks:
    """What the clocks of a zone show at these times in UTC."""
    return _in_zone(ticks, zone).tz_localize(None).asi8


def in_utc(ticks: Ticks, zone: str) -> Ticks:
    """The reverse of `wall_clock`. An hour that comes twice is the first, in summer time."""
    summer = np.ones(len(ticks), bool)
    return _dates(ticks).tz_localize(zone_named(zone), ambiguous=summer, nonexistent="shift_forward").asi8


def _dates(ticks: Ticks) -> Any:
    return pd.DatetimeIndex(ticks.view("M8[us]"))


def _in_zone(ticks: Ticks, zone: str) -> Any:
    return _dates(ticks).tz_localize("UTC").tz_convert(zone_named(zone))
