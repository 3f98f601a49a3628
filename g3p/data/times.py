"""Reading the rows' times and the cases' as-of times onto one clock."""

import logging
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.cells import Cells
from g3p.data.clock import MICROSECONDS, NO_TIME, Clock
from g3p.data.dates import microseconds, parse_date
from g3p.data.options import Order
from g3p.data.ranges import Integers
from g3p.data.text import Text
from g3p.errors import DataError, G3PWarning
from g3p.records import replace

log = logging.getLogger(__name__)

EXACT = 2**51  # a double holds a tick of this size with room to round in

_UNORDERED = re.compile(r"(?:[a-z]+,? )?(\d\d?([-/. ]) ?\d\d?\2 ?(\d{4}|\d\d))(?![\d:])", re.I)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class _Dates:
    ticks: Integers
    zones: frozenset[bool]  # whether each cell has a zone
    shifted: bool = False  # whether some zone is not UTC
    iso: bool = True


def read_times(columns: Sequence[Cells], known: Clock | None, *, plain: bool) -> tuple[Clock, list[Integers]]:
    """The clock of some columns, and their cells in its ticks, with NO_TIME where one is missing.

    `known` is a model's clock. With `plain`, digits such as 20240105 are a number.
    """
    held = [_held(cells, plain or bool(known and not known.dated)) for cells in columns]
    filled = [
        (cells, not isinstance(each, np.ndarray))
        for cells, each in zip(columns, held, strict=True)
        if not (isinstance(each, np.ndarray) and np.isnan(each).all())
    ]
    dated = known.dated if known else any(kind for _, kind in filled[:1])
    for cells, kind in filled:
        if kind != dated:
            other = "the model's times" if known else f"the times in {columns[0].name!r}"
            raise DataError(
                f"{cells.table.source}: {cells.name!r} holds {'dates' if kind else 'plain numbers'}, but "
                f"{other} are {'dates' if dated else 'plain numbers'}. Write both in the same way."
            )
    return _dates(columns, held, known) if dated else _numbers(columns, held, known)


def _held(cells: Cells, plain: bool) -> Any:
    """A column as plain numbers, as the text of dates, or as a Series of dates."""
    series = cells.series
    if series.dtype.kind == "M":
        return series
    if series.dtype.kind == "m":
        return series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    text = cells.without_gaps(cells.text, numerals.MISSING_NUMBERS | {"NaT"})
    compact = text.categories and not plain and all(map(_COMPACT.fullmatch, text.categories))
    return text if compact or not all(map(numerals.is_number, text.categories[:3])) else cells.as_numbers()


def _numbers(columns: Sequence[Cells], held: list[Any], known: Clock | None) -> tuple[Clock, list[Integers]]:
    largest = max(np.nanmax(np.abs(numbers), initial=0) for numbers in held)
    per_unit = known.per_unit if known else MICROSECONDS
    while per_unit > 1 and largest * per_unit > EXACT:
        per_unit //= 10
    if largest >= 2**62:
        raise DataError(f"{columns[0].table.source}: a time of {largest:g} is too large. Use a longer unit.")
    ticks = [np.nan_to_num(np.floor(numbers * per_unit + 0.5), nan=NO_TIME) for numbers in held]
    return Clock(dated=False, per_unit=per_unit), [each.astype(np.int64) for each in ticks]


def _dates(columns: Sequence[Cells], held: list[Any], known: Clock | None) -> tuple[Clock, list[Integers]]:
    orders = _orders(columns, held, known.order if known else None)
    read = [
        _parsed(cells, each, order) if isinstance(each, Text) else _typed(pd.to_datetime(pd.Series(each)))
        for cells, each, order in zip(columns, held, orders, strict=True)
    ]
    zones = {zoned for each in read for zoned in each.zones}
    if len(zones) > 1 and any(each.shifted for each in read):
        bare = next(cells.name for cells, each in zip(columns, read, strict=True) if False in each.zones)
        message = f"Some times have a zone, but {bare!r} holds times with none. Those are taken to be in UTC."
        warnings.warn(message, G3PWarning, stacklevel=2)
    clock = Clock(zoned=True in zones, iso=all(each.iso for each in read))
    return replace(clock, order=next(filter(None, orders), None)), [each.ticks for each in read]


def _typed(dates: pd.Series) -> _Dates:
    zone = dates.dt.tz
    universal = dates if zone is None else dates.dt.tz_convert(None)
    ticks: NDArray[Any] = universal.to_numpy("M8[us]")
    return _Dates(ticks.view(np.int64), frozenset({zone is not None}), str(zone) not in ("None", "UTC"))


def _parsed(cells: Cells, text: Text, order: Order | None) -> _Dates:
    moments: list[Any] = [parse_date(level, order) for level in text.categories]
    if None in moments:
        how = f" with the {_ORDERS[order]}" if order else ""
        cure = "Write it as in 2024-01-31 14:30:00+01:00."
        raise cells.error(text, moments.index(None), f"which is not a date{how}. {cure}")
    ticks = np.fromiter(map(microseconds, moments), np.int64, len(moments))
    offsets = set(map(datetime.utcoffset, moments))
    zones = frozenset(offset is not None for offset in offsets)
    return _Dates(text.spread(ticks, NO_TIME), zones, any(offsets), all(map(_ISO.fullmatch, text.categories)))


def _orders(columns: Sequence[Cells], held: list[Any], remembered: Order | None) -> list[Order | None]:
    """Where the day stands in each column. One that leaves it open follows another, or else the model."""
    days = [_unordered_days(each) if isinstance(each, Text) else {} for each in held]
    given = columns[0].options.date_order
    fitting = [([given] if given else _fitting(list(each))) if each else [] for each in days]
    shown = next((orders[0] for orders in fitting if len(orders) == 1), remembered)
    chosen: list[Order | None] = []
    for cells, text, each, orders in zip(columns, held, days, fitting, strict=True):
        doubtful = [day for day in each if len({parse_date(day, order) for order in orders}) > 1]
        if doubtful and shown in orders:
            log.info("Read %r with the %s, like the other dates.", cells.name, _ORDERS[shown])
        elif doubtful:
            options = " or ".join(f"--date-order {order}" for order in orders)
            problem = f"which is ambiguous: the day and the month could be either way round. Give {options}."
            raise cells.error(text, each[doubtful[0]], problem)
        chosen.append(shown if shown in orders else next(iter(orders), None))
    return chosen


def _unordered_days(text: Text) -> dict[str, int]:
    """The days that are written like 01/02/2024, each with a level that holds it."""
    found = map(_UNORDERED.match, text.categories)
    return {match[1]: level for level, match in enumerate(found) if match}


def _fitting(days: list[str]) -> list[Order]:
    """The orders under which the most days exist."""
    year_first = all(re.fullmatch(r"\d\d-\d\d-\d\d", day) for day in days)
    orders = list(_ORDERS)[: 2 + year_first]
    valid = [sum(parse_date(day, order) is not None for day in days) for order in orders]
    return [order for order, count in zip(orders, valid, strict=True) if count == max(valid)]
