"""Time as whole ticks, so that the edge of a window is the same in numpy, in Python and in SQL."""

from datetime import timedelta, timezone
from typing import Any, Literal

import numpy as np

from g3p.arrays import Integers, pd
from g3p.data.dates import PERIODS, zone_named
from g3p.data.options import Order
from g3p.records import Record

MICROSECONDS = 1_000_000
_DAY = 86_400 * MICROSECONDS
NO_TIME = np.iinfo(np.int64).min  # a missing value, while a file is being read

Precision = Literal["instant", "day", "week", "month", "quarter", "year"]
Ticks = Integers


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
            local = local - local % _DAY
        elif self.precision != "instant":
            local = moved(local, self.precision, -1) + 1
        return in_utc(local, self.zone) if self.zoned else local

    def decoded(self, ticks: Ticks) -> Any:
        if not self.dated:
            return ticks / self.per_unit if (ticks % self.per_unit).any() else ticks // self.per_unit
        dates = ticks.view("M8[us]")
        return pd.DatetimeIndex(dates, tz="UTC").tz_convert(zone_named(self.zone)) if self.zoned else dates

    def shown(self, tick: int) -> str:
        """A time as a person would write it."""
        ticks = np.array([tick], np.int64)
        shown = written(ticks, self.zone if self.zoned else None) if self.dated else self.decoded(ticks)
        return str(shown[0]).removesuffix(" 00:00:00")


def written(ticks: Ticks, zone: str | None) -> list[str]:
    """Dates in the form 2024-01-31 14:30:00, followed by the offset of any zone."""
    local = wall_clock(ticks, zone or "")
    moments = list(map(str, local.view("M8[us]").tolist()))
    if zone is None:
        return moments
    offsets = (str(timezone(each)).removeprefix("UTC") for each in (local - ticks).view("m8[us]").tolist())
    return [moment + (offset or "+00:00") for moment, offset in zip(moments, offsets, strict=True)]


def moved(ticks: Ticks, period: str, count: int) -> Ticks:
    days, months = PERIODS[period]
    return (pd.Index(ticks.view("M8[us]")) + pd.DateOffset(days=count * days, months=count * months)).asi8


def wall_clock(ticks: Ticks, zone: str) -> Ticks:
    """What the clocks of a zone show at these times in UTC."""
    if isinstance(named := zone_named(zone), timezone):
        return ticks + named.utcoffset(None) // timedelta(microseconds=1)
    return pd.DatetimeIndex(ticks.view("M8[us]"), tz="UTC").tz_convert(named).tz_localize(None).asi8


def time_of_day(ticks: Ticks, zone: str | None) -> Ticks:
    return wall_clock(ticks, zone or "") % _DAY


def in_utc(ticks: Ticks, zone: str) -> Ticks:
    """The reverse of `wall_clock`. An hour that comes twice is the first, in summer time."""
    if isinstance(named := zone_named(zone), timezone):
        return ticks - named.utcoffset(None) // timedelta(microseconds=1)
    local, summer = pd.Index(ticks.view("M8[us]")), np.ones(len(ticks), bool)
    return local.tz_localize(named, ambiguous=summer, nonexistent="shift_forward").asi8
