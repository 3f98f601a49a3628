"""Reading the rows' times, the cases' as-of times and other columns of dates as ticks of a clock."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.clock import MICROSECONDS, NO_TIME, Clock
from g3p.data.columns import Column
from g3p.data.dates import microseconds, parse_date
from g3p.data.options import Order
from g3p.data.ranges import Integers
from g3p.data.raw_columns import RawColumn, Text
from g3p.data.table import warn
from g3p.errors import DataError
from g3p.records import replace

log = logging.getLogger(__name__)

EXACT = 2**51  # a double holds a tick of this size with room to round in

_UNORDERED = re.compile(r"(?:[a-z]+,? )?(\d\d?([-/. ]) ?\d\d?\2 ?(\d{4}|\d\d))(?![\d:])", re.I)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])|99991231")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(19|20)\d\d-(0\d|1[012])|(\w+,? )?(\d\d?\w*[-./ ]+{_MONTH}|{_MONTH} \d\d?\w*)[-,/ ]+\d{{2,4}}"
    rf"|{_MONTH}[- ]\d{{4}}|\d{{8}}T\d{{4,6}}Z?|\w+ {_MONTH} +\d\d? \d\d:\d\d.* \d{{4}}"
)
DATE = re.compile(rf"(?:{_DAY})(([T,: ]+| at )\d\d?:\d\d.*)?", re.I)
_DURATION = re.compile(r"(\d+ days )?\d\d?:\d\d:\d\d.*")
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|dob|born|birthdate|timestamp|datetime)($|[\W_]))|[a-z]Date$"
)
_SERIALS = (10_000, 25_569, 73_050)  # 1927, 1970 and 2099 in a spreadsheet
_SECONDS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class _Dates:
    ticks: Integers
    zones: frozenset[bool]  # whether each value has a zone
    shifted: bool = False  # whether some zone is not UTC
    iso: bool = True


def read_times(
    columns: Sequence[RawColumn], known: Clock | None, *, plain: bool
) -> tuple[Clock, list[Integers]]:
    """The clock of some columns, and their values in its ticks, with NO_TIME where one is missing.

    `known` is a model's clock. With `plain`, digits such as 20240105 are a number.
    """
    unit = time_unit(columns[0].options.time_unit or "", known)
    held = [_held(raw, plain or bool(known and not known.dated), unit) for raw in columns]
    filled = [
        (raw, not isinstance(each, np.ndarray))
        for raw, each in zip(columns, held, strict=True)
        if not (isinstance(each, np.ndarray) and np.isnan(each).all())
    ]
    dated = known.dated if known else any(kind for _, kind in filled[:1])
    for raw, kind in filled:
        if kind != dated:
            other = "the model's times" if known else f"the times in {columns[0].name!r}"
            raise DataError(
                f"{raw.table.source}: {raw.name!r} holds {'dates' if kind else 'plain numbers'}, but "
                f"{other} are {'dates' if dated else 'plain numbers'}. Write both in the same way."
            )
    if dated and unit:
        raise DataError(f"--time-unit says what plain numbers count, but {columns[0].name!r} holds dates.")
    if dated:
        return _dates(columns, held, known.order if known else None)
    clock, ticks = _numbers(columns, held, known)
    return replace(clock, unit=unit), ticks


def time_unit(given: str, known: Clock | None) -> str:
    """What the plain times of new data count. A model's windows are lengths in its own unit."""
    if known and known.unit and given not in ("", known.unit):
        raise DataError(f"The times count {given}, but the model's count {known.unit}. Convert them first.")
    return given or (known.unit if known else "")


def holds_dates(raw: RawColumn) -> bool:
    """Whether a column is meant as dates, even if some of its values cannot be read."""
    series = raw.series
    if series.dtype.kind in "iuf":
        first = series.array[:100].to_numpy(np.float64, na_value=np.nan)
        if not _DATE_NAME.search(raw.name) and ((first < 19_000_000) | (first > 99_999_999)).any():
            return False  # without spelling out every number
    elif series.dtype.kind != "O":
        return bool(series.dtype.kind == "M")
    if not (values := _date_text(raw).categories):
        return False
    some = values[:: len(values) // 2000 + 1]
    if not all(map(numerals.is_number, some)):
        dates = [each for each in some if DATE.fullmatch(each)]
        serials = sum(parse_date(each, None) is not None for each in filter(numerals.is_number, some))
        return bool(dates) and len(dates) + serials >= 0.9 * len(some)
    if isinstance(series.dtype, pd.CategoricalDtype):  # these numbers were declared to be categories
        return False
    if all(_COMPACT.fullmatch(each) and parse_date(each, None) for each in values):
        return True
    days = pd.to_numeric(pd.Series(some), errors="coerce")
    serial = (days >= _SERIALS[0]).all() and _SERIALS[1] <= days.max() <= _SERIALS[2]
    return bool(serial and _DATE_NAME.search(raw.name))


def holds_durations(raw: RawColumn) -> bool:
    """Whether a column holds lengths of time, or times of day."""
    some = raw.text.categories[:2000] if raw.series.dtype.kind == "O" else []
    return raw.series.dtype.kind == "m" or sum(map(bool, map(_DURATION.fullmatch, some))) > 0.9 * len(some)


@dataclass(frozen=True)
class Calendar:
    """What the time and the as-of settle for the other columns of dates."""

    order: Order | None = None
    last_year: int | None = None  # the latest that two digits can stand for

    @classmethod
    def of(cls, clock: Clock, ticks: Sequence[Integers]) -> "Calendar":
        latest = max(each.max(initial=NO_TIME) for each in ticks)
        if not clock.dated or latest == NO_TIME:
            return cls(clock.order)
        return cls(clock.order, np.datetime64(int(latest), "us").item().year)


def read_dates(raw: RawColumn, calendar: Calendar) -> tuple[Column, NDArray[np.float64]]:
    """A column of dates other than the time and the as-of. `calendar` settles what its values leave open."""
    held = raw.series if raw.series.dtype.kind == "M" else _date_text(raw)
    # New data from an earlier year must not move a date of training into another century.
    known = raw.known.last_year if raw.known else None
    last_year = max(filter(None, [calendar.last_year, known]), default=None)
    clock, (ticks,) = _dates([raw], [held], calendar.order, last_year)
    spelling = raw.spelling if clock.iso else replace(raw.spelling, last_year=last_year)
    column = Column(raw.name, kind="date", clock=clock, spelling=spelling)
    return column, np.where(ticks == NO_TIME, np.nan, ticks)


def _date_text(raw: RawColumn) -> Text:
    return raw.without_missing(raw.text, numerals.MISSING_NUMBERS | {"NaT"})


def _held(raw: RawColumn, plain: bool, unit: str) -> Any:
    """A column as plain numbers, as the text of dates, or as a Series of dates."""
    series = raw.series
    if series.dtype.kind == "M":
        return series
    if series.dtype.kind == "m":
        if unit not in ("", *_SECONDS):
            raise DataError(f"Column {raw.name!r} holds durations, which cannot be counted in {unit}.")
        return series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan) / _SECONDS.get(unit, 1)
    text = _date_text(raw)
    compact = text.categories and not plain and all(map(_COMPACT.fullmatch, text.categories))
    return text if compact or not all(map(numerals.is_number, text.categories[:3])) else raw.as_numbers()


def _numbers(
    columns: Sequence[RawColumn], held: list[Any], known: Clock | None
) -> tuple[Clock, list[Integers]]:
    largest = max(np.nanmax(np.abs(numbers), initial=0) for numbers in held)
    per_unit = known.per_unit if known else MICROSECONDS
    while per_unit > 1 and largest * per_unit > EXACT:
        per_unit //= 10
    if largest >= 2**62:
        raise DataError(f"{columns[0].table.source}: a time of {largest:g} is too large. Use a longer unit.")
    ticks = [np.nan_to_num(np.floor(numbers * per_unit + 0.5), nan=NO_TIME) for numbers in held]
    return Clock(dated=False, per_unit=per_unit), [each.astype(np.int64) for each in ticks]


def _dates(
    columns: Sequence[RawColumn], held: list[Any], usual: Order | None, last_year: int | None = None
) -> tuple[Clock, list[Integers]]:
    orders = _orders(columns, held, usual)
    read = [
        _parsed(raw, each, order, last_year)
        if isinstance(each, Text)
        else _typed(pd.to_datetime(pd.Series(each)))
        for raw, each, order in zip(columns, held, orders, strict=True)
    ]
    zones = {zoned for each in read for zoned in each.zones}
    if len(zones) > 1 and any(each.shifted for each in read):
        bare = next(raw.name for raw, each in zip(columns, read, strict=True) if False in each.zones)
        message = f"Some times have a zone, but {bare!r} holds times with none. Those are taken to be in UTC."
        warn(message)
    clock = Clock(zoned=True in zones, iso=all(each.iso for each in read))
    return replace(clock, order=next(filter(None, orders), None)), [each.ticks for each in read]


def _typed(dates: pd.Series) -> _Dates:
    zone = dates.dt.tz
    universal = dates if zone is None else dates.dt.tz_convert(None)
    ticks: NDArray[Any] = universal.to_numpy("M8[us]")
    return _Dates(ticks.view(np.int64), frozenset({zone is not None}), str(zone) not in ("None", "UTC"))


def _parsed(raw: RawColumn, text: Text, order: Order | None, last_year: int | None) -> _Dates:
    moments: list[Any] = [parse_date(category, order, last_year) for category in text.categories]
    if None in moments:
        how = f" with the {_ORDERS[order]}" if order else ""
        cure = "Write it as in 2024-01-31 14:30:00+01:00, or name it with --missing."
        raise raw.error(text, moments.index(None), f"which is not a date{how}. {cure}")
    ticks = np.fromiter(map(microseconds, moments), np.int64, len(moments))
    offsets = set(map(datetime.utcoffset, moments))
    zones = frozenset(offset is not None for offset in offsets)
    return _Dates(text.spread(ticks, NO_TIME), zones, any(offsets), all(map(_ISO.fullmatch, text.categories)))


def _orders(columns: Sequence[RawColumn], held: list[Any], remembered: Order | None) -> list[Order | None]:
    """Where the day stands in each column. One that leaves it open follows another, or else the model."""
    days = [_unordered_days(each) if isinstance(each, Text) else {} for each in held]
    given = columns[0].options.date_order
    fitting = [([given] if given else _fitting(list(each))) if each else [] for each in days]
    shown = next((orders[0] for orders in fitting if len(orders) == 1), remembered)
    chosen: list[Order | None] = []
    for raw, text, each, orders in zip(columns, held, days, fitting, strict=True):
        doubtful = [day for day in each if len({parse_date(day, order) for order in orders}) > 1]
        if doubtful and shown in orders:
            log.info("Read %r with the %s, like the other dates.", raw.name, _ORDERS[shown])
        elif doubtful:
            options = " or ".join(f"--date-order {order}" for order in orders)
            problem = f"which is ambiguous: the day and the month could be either way round. Give {options}."
            raise raw.error(text, each[doubtful[0]], problem)
        chosen.append(shown if shown in orders else next(iter(orders), None))
    return chosen


def _unordered_days(text: Text) -> dict[str, int]:
    """The days that are written like 01/02/2024, each with a category that holds it."""
    found = map(_UNORDERED.match, text.categories)
    return {match[1]: category for category, match in enumerate(found) if match}


def _fitting(days: list[str]) -> list[Order]:
    """The orders under which the most days exist."""
    year_first = all(re.fullmatch(r"\d\d-\d\d-\d\d", day) for day in days)
    orders = list(_ORDERS)[: 2 + year_first]
    valid = [sum(parse_date(day, order) is not None for day in days) for order in orders]
    return [order for order, count in zip(orders, valid, strict=True) if count == max(valid)]
