"""The kinds of column, how each stores its values, and what a model keeps of a training column.

Time is whole ticks of a `Clock`, so that the edge of a window is the same in numpy, in Python and in SQL.
"""

import math
from datetime import timedelta, timezone
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, field
from msgspec.structs import force_setattr

from g3p.arrays import Array, Mask, Ticks, pd
from g3p.data.dates import PERIODS, zone_named
from g3p.data.meaning import aliases_of, numerals_of, parse_number
from g3p.data.options import Order
from g3p.records import Record, Share, replace

MICROSECONDS = 1_000_000
_DAY = 86_400 * MICROSECONDS
NO_TIME = np.iinfo(np.int64).min  # a missing value, while a file is being read

Precision = Literal["instant", "day", "week", "month", "quarter", "year"]
Kind = Literal["number", "level", "text", "time", "date"]  # "level" is categorical
Scope = Literal["row", "bag"]
MISSING_CATEGORY = -1
ROWS = "rows"  # the name of the table of rows, where there is only one
WORDS = ".text"  # ends the name of the categories in a column of numbers and words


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
    epoch: str | None = None  # what Unix times count, going by their size; "" for other plain numbers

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


class Spelling(Record, dict=True, omit_defaults=True):
    """How a column's values were written, which settles what new values mean."""

    missing: tuple[str, ...] = ()  # further spellings of a missing value
    decimal: Literal[".", ","] = "."
    plain: bool = True  # False: some number had a decimal comma, grouped digits, brackets or a unit
    unit: str = ""
    # In a schema: those that the model names, and any that resemble them.
    categories: tuple[str, ...] = field(default=(), name="levels")
    complete: bool = False  # whether no other category of training resembles one of `categories`
    last_year: int | None = None  # the latest that a date's two-digit year stood for
    duration: bool = False  # whether it was stored as lengths of time, and is read as their seconds
    float32: bool = False  # whether it was stored in 32 bits, which SQL must read as the same decimals

    @property
    def missing_numbers(self) -> list[float]:
        numbers = (parse_number(marker.replace(",", "."), ".") for marker in self.missing)
        return [number for number in numbers if number is not None]

    @cached_property
    def description(self) -> dict[str, Any]:
        """For `meaning.read_level` and `meaning.read_number`."""
        return {
            "missing": list(self.missing),
            "missing numbers": list(filter(math.isfinite, self.missing_numbers)),
            "decimal": self.decimal,
            "unit": self.unit,
            "levels": dict.fromkeys(self.categories),
            "aliases": aliases_of(self.categories, complete=self.complete),
            "numerals": numerals_of(self.categories, complete=self.complete),
        }


class Phrase(Record):
    text: str
    share: Share  # of the bags, those with a row that contains it
    near: Share = 0  # and those with a row that would, but for spaces and punctuation


class Profile(Record, omit_defaults=True):
    """Enough to tell when new data is unlike the training data. Shares are of values."""

    bags: Annotated[int, Meta(ge=1)]  # how many distinct ones it rests on
    blank: Share = 0
    low: float | None = None
    high: float | None = None
    seen: tuple[int | str, ...] = ()  # checksums of the commonest categories or words; format 2 had the texts
    novel: Share = 0  # the share that ordinary new data should have beyond those
    phrases: tuple[Phrase, ...] = ()  # that rules look for


class Column(Record, dict=True, omit_defaults=True, cache_hash=True):
    """An attribute.

    Numbers are float64 with NaN. Categories and texts are int32 places in `categories`, or
    MISSING_CATEGORY. The time that orders a table is int64 ticks of `clock`, and is never missing. Any other
    date is float64 ticks with NaN.
    """

    name: str
    categories: tuple[str, ...] | None = field(default=None, name="levels")
    kind: Kind = "number"  # "level", if there are categories and no other kind is given
    scope: Scope = "row"  # "bag": a feature of the case, with one value for all its rows
    clock: Clock = Clock()
    spelling: Spelling = Spelling()
    profile: Profile | None = None  # in a schema, of the columns that the model uses
    table: str = ROWS  # that a column of the rows is in
    identifier: bool = False  # categories that are keys: a search counts them as distinct, and no more
    special: tuple[float, ...] = ()  # numbers that the user declared to be codes, such as -9 for "not asked"
    # Its source holds both numbers and words, and is read twice: as numbers, with all else missing, and as
    # categories.
    mixed: bool = False
    shadowed: bool = False  # the bag table has its name too, so it is called `rows.name`

    def __post_init__(self) -> None:
        if self.kind == "number" and self.categories is not None:
            force_setattr(self, "kind", "level")

    def fault(self) -> str | None:
        sound = (self.kind in ("level", "text")) == (self.categories is not None)
        return None if sound else "Only a categorical or text column has categories."

    @property
    def source(self) -> str:
        """Its name in the data."""
        name = self.name.removeprefix(f"{ROWS}.") if self.shadowed else self.name
        return name.removesuffix(WORDS) if self.mixed and self.kind == "level" else name

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories or ())}

    def bare(self) -> "Column":
        """As a model's schema holds it: without the categories."""
        return replace(self, categories=self.categories and ())

    @property
    def missing(self) -> float:
        """What stands for a missing value."""
        return np.nan if self.categories is None else MISSING_CATEGORY

    def is_missing(self, values: Array) -> Mask:
        return np.isnan(values) if self.categories is None else values == MISSING_CATEGORY

    def decoded(self, values: Array) -> Any:
        """The values as a DataFrame holds them."""
        if self.categories is not None:
            return pd.Categorical.from_codes(values, self.categories)
        if self.kind == "number":
            return values
        return self.clock.decoded(np.nan_to_num(values, nan=NO_TIME).astype(np.int64))
