"""Reading the rows' times, the cases' as-of times and other columns of dates as ticks of a clock."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import time
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.clock import MICROSECONDS, NO_TIME, Clock, Precision, Ticks, in_utc, moved
from g3p.data.columns import Column
from g3p.data.dates import ISO, microseconds, parse_date, read_date, zone_named
from g3p.data.findings import holding
from g3p.data.options import Options, Order
from g3p.data.raw_columns import RawColumn, Text
from g3p.data.table import Table, notice
from g3p.errors import DataError
from g3p.records import replace

EXACT = 2**51  # a double holds a tick of this size with room to round in

_MISSING = numerals.MISSING_NUMBERS | {"NaT"}
_DAY_TICKS = 86_400 * MICROSECONDS
_UNORDERED = re.compile(r"(?:[a-z]+,? )?(\d\d?([-/. ]) ?\d\d?\2 ?(\d{4}|\d\d))(?![\d:])", re.I)
_COMPACT = re.compile(
    r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?|99991231(235959)?"
)
_COMPACT_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[012])|999912")
_NO_DATE = re.compile(r"\D+|-1|0+|9{6,}|0000-00-00( 00:00:00)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(19|20)\d\d-(0\d|1[012])|(\w+,? )?(\d\d?\w*[-./ ]+{_MONTH}|{_MONTH} \d\d?\w*)[-,/ ]+\d{{2,4}}"
    rf"|{_MONTH}[- ]\d{{4}}|\d{{8}}(T\d{{4,6}}Z?|(?=[- ]))|\d{{4}}(-?W\d\d|[- ]?Q[1-4])"
    rf"|\w+ {_MONTH} +\d\d? \d\d:\d\d.* \d{{4}}|(0?[1-9]|1[012])[-/](19|20)\d\d"
)
DATE = re.compile(rf"(?:{_DAY})(([T,:_ +-]+| at )\d\d?[:.h]\d.*|Z)?", re.I)
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|dob|born|birthdate|timestamp|datetime|dt|until|expiry)($|[\W_])"
    r"|[\W_](at|on)$|^valid[\W_]?(from|to)$)|[a-z](Date|At)$"
)
_BIRTH_NAME = re.compile(r"(?i)birth|born|dob|geb")
_END_NAME = re.compile(r"(?i)expir|matur|renew|until|(^|[\W_])(exp|due|end|to|next)($|[\W_])")
_END_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(valid[\W_]?to|(end|clos|cancel|churn|death|discharg|expir)[a-z]*[\W_]?(time|da[yt]e?|month|year))$"
)
_YEARS_AHEAD = 40
_SERIALS = (10_000, 25_569, 73_050)  # 1927, 1970 and 2099 in a spreadsheet
_SECONDS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_PRECISIONS = get_args(Precision)  # the finest first
_OF_PERIODS = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
_EPOCHS = ("", "seconds", "milliseconds", "microseconds", "nanoseconds")
_EPOCH_BOUNDS = np.outer(1000.0 ** np.arange(4), [3e8, 4.2e9]).ravel()  # from 1979 to 2103, in each unit


class _Form(NamedTuple):
    """How a date was written."""

    zone: str | None
    precision: str
    midnight: bool
    iso: bool = True


@dataclass(frozen=True)
class _Dates:
    ticks: Ticks  # in UTC where a value has a zone, and otherwise as written
    codes: NDArray[Any]  # per row, a place in `forms`, or -1
    forms: list[_Form]  # each occurs

    @property
    def zones(self) -> set[str | None]:
        return {form.zone for form in self.forms}

    @property
    def precision(self) -> Any:
        """The finest. Many programs can only write a day as its midnight."""
        days = all(form.midnight for form in self.forms)
        found = ("day" if days and form.precision == "instant" else form.precision for form in self.forms)
        return min(found, key=_PRECISIONS.index, default="instant")


def read_times(
    times: Sequence[RawColumn], as_of: RawColumn | None, known: Clock | None, *, plain: bool
) -> tuple[list[Clock], list[Ticks]]:
    """The clock and the ticks of each table's time, and then of any as-of. A missing value is NO_TIME.

    The clocks differ only in precision. `known` is a model's. With `plain`, 20240105 is a number.
    """
    given = [*times, *filter(None, [as_of])]
    columns, unit = [raw.witnessed() for raw in given], time_unit(given[0].options.time_unit or "", known)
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
    clocks, ticks = (
        _dates(columns, held, len(times), known) if dated else _numbers(columns, held, known, unit)
    )
    return (
        [replace(clock, cut=as_of is not None) for clock in clocks],
        [each[: len(raw.series)] for each, raw in zip(ticks, given, strict=True)],
    )


def time_unit(given: str, known: Clock | None) -> str:
    """What the plain times of new data count. A model's windows are lengths in its own unit."""
    if known and known.unit and given not in ("", known.unit):
        raise DataError(f"The times count {given}, but the model's count {known.unit}. Convert them first.")
    return given or (known.unit if known else "")


def holds_dates(raw: RawColumn) -> bool:
    """Whether a column is meant as dates, even if some of its values cannot be read."""
    series = raw.series
    named = _DATE_NAME.search(raw.name) or re.search(r"(?i)month|period|yyyymm", raw.name)
    if series.dtype.kind in "iuf":
        first = series.array[:100].to_numpy(np.float64, na_value=np.nan)
        if not named and ((first > 0) & (first < 19_000_000)).any():
            return False  # without spelling out every number
    elif series.dtype.kind != "O" or _is_typed(series):
        return _is_typed(series)
    markers = _markers(raw)
    if not (values := [each for each in _date_text(raw).categories if each not in markers]):
        return False
    some = values[:: len(values) // 2000 + 1]
    if not all(map(numerals.is_number, some)):
        dates = [each for each in some if DATE.fullmatch(each)]
        serials = sum(parse_date(each, None) is not None for each in filter(numerals.is_number, some))
        return bool(dates) and len(dates) + serials >= 0.9 * len(some)
    if isinstance(series.dtype, pd.CategoricalDtype):  # these numbers were declared to be categories
        return False
    forms = [_COMPACT, _COMPACT_MONTH] if named else [_COMPACT]
    if any(all(form.fullmatch(each) and parse_date(each, None) for each in values) for form in forms):
        return True
    days = pd.to_numeric(pd.Series(some), errors="coerce")
    serial = (days >= _SERIALS[0]).all() and _SERIALS[1] <= days.max() <= _SERIALS[2]
    return bool(serial and _DATE_NAME.search(raw.name))


def _markers(raw: RawColumn) -> list[str]:
    """What stands among dates for one that is not known, such as `open` or 0, if there are only a few."""
    found = list(islice(filter(_NO_DATE.fullmatch, _date_text(raw).categories), 3))
    return found if len(found) < 3 else []


def holds_other_times(raw: RawColumn) -> bool:
    """Whether plain numbers are times that may lie ahead: Unix times, or the likes of `end_year`."""
    if raw.series.dtype.kind not in "iuf":
        return False
    if _END_TIME_NAME.search(raw.name):
        return True
    named = _DATE_NAME.search(raw.name) or "time" in raw.name.lower()
    numbers = raw.series.to_numpy(np.float64, na_value=np.nan)
    if (not named and (numbers[:100] < 1e9).sum() > (numbers[:100] <= 0).sum()) or not _epoch(
        numbers := numbers[numbers > 0]
    ):
        return False
    leading = numbers / 1000 ** (_epochs(numbers) - 1)
    return bool(named or ((leading > 1e9) & (leading < 2.5e9) & (numbers % 1 == 0)).all())  # 2001 to 2049


@dataclass(frozen=True)
class Calendar:
    """What the time and the as-of settle for the other columns of dates."""

    order: Order | None = None
    last_year: int | None = None  # the latest that two digits can stand for
    clock: Clock = field(default_factory=Clock)

    @classmethod
    def of(cls, clock: Clock, ticks: Sequence[Ticks]) -> "Calendar":
        latest = max(each.max(initial=NO_TIME) for each in ticks)
        if not clock.dated or latest == NO_TIME:
            return cls(clock.order, None, clock)
        return cls(clock.order, int(_years(latest)), clock)


def read_dates(raw: RawColumn, calendar: Calendar) -> tuple[Column, NDArray[np.float64]]:
    """A column of dates other than the time and the as-of. `calendar` settles what its values leave open."""
    whole, main = raw.witnessed(), calendar.clock
    markers = [] if raw.known or _is_typed(whole.series) else _markers(whole)
    if (held := _uniform(whole, markers)) is None:
        held = whole.without_missing(_date_text(whole), frozenset(markers))
    # New data from an earlier year must not move a date of training into another century.
    known = raw.known.last_year if raw.known else None
    last_year = max(filter(None, [calendar.last_year, known]), default=None)
    (order,) = _orders([whole], [held], calendar.order)
    dates = _read(whole, held, order, last_year)
    if last_year and not known and isinstance(held, Text) and _looks_ahead(raw.name, dates, last_year):
        dates = _read(whole, held, order, last_year := last_year + _YEARS_AHEAD)
    if main.cut and main.epoch:
        raise DataError(f"{raw.name!r} holds dates, but the as-of is a number. Write both in the same way.")
    if main.cut and main.dated and not main.zoned and dates.zones - {None, "UTC"}:
        raise DataError(f"{raw.name!r} has a time zone, but the as-of has none. Give --time-zone.")
    zoned, zone = bool(dates.zones - {None}), main.zone or _only_zone(dates.zones)
    clock = Clock(zoned=zoned, iso=all(form.iso for form in dates.forms), order=order, zone=zone)
    ticks = _ticks(dates, clock, "instant" if main.cut else "year")[: len(raw.series)]
    missing = (*raw.spelling.missing, *sorted(markers))
    spelling = replace(raw.spelling, missing=missing, last_year=None if clock.iso else last_year)
    column = Column(raw.name, kind="date", clock=replace(clock, precision=dates.precision), spelling=spelling)
    return column, np.where(ticks == NO_TIME, np.nan, ticks)


def _looks_ahead(name: str, dates: _Dates, year: int) -> bool:
    """Whether two digits may be a year to come: an expiry in 26 is in 2026, though a birth is in 1926."""
    ages = year - _years(dates.ticks[dates.ticks != NO_TIME])
    if all(form.iso for form in dates.forms) or _BIRTH_NAME.search(name):
        return False
    lifetimes = ((ages > 40) & (ages < 80)).any()
    return bool(_END_NAME.search(name) or (ages.max(initial=0) > 85 and not lifetimes))


def _years(ticks: Any) -> Any:
    return np.asarray(ticks).astype("M8[us]").astype("M8[Y]").astype(int) + 1970


def ticks_on(clock: Clock, values: pd.Series, *, sure: bool = False) -> Ticks | None:
    """Named values in the ticks of a clock, if they are times of its kind or are `sure` to be so."""
    table = Table(source="The bag table", names=[str(values.name)])
    values = values.astype(object) if isinstance(values.dtype, pd.CategoricalDtype) else values
    raw = RawColumn(table, table.names[0], values, Options(time_zone=clock.zone))
    if sure:
        return read_times([], raw, clock, plain=False)[1][0]
    with suppress(DataError), holding():
        if holds_dates(raw) if clock.dated else clock.epoch and _epoch(raw.as_numbers()) == clock.epoch:
            return read_times([], raw, replace(clock, order=clock.order or "dmy"), plain=False)[1][0]
    return None


def time_witnesses(raw: RawColumn) -> list[int]:
    """A few rows of a column of times, which show all that decides how it is read."""
    rows: list[Any] = []
    with suppress(DataError):  # the part that has the faulty value reports it
        if isinstance(held := _held(raw, False, ""), np.ndarray):
            codes, sizes = _epochs(held), np.nan_to_num(np.abs(held))
        else:
            days = _unordered_days(held) if isinstance(held, Text) else {}
            by_readings = {_readings(day): category for day, category in reversed(days.items())}
            rows = [held.first_row(category) for category in by_readings.values()]
            dates = _read(raw, held, raw.options.date_order or _fitting(list(days))[0], None)
            codes, sizes = dates.codes, dates.ticks
            rows += list(pd.Series(_years(sizes)).drop_duplicates().index) if days else []
        rows += [*pd.Series(codes).drop_duplicates().index, sizes.argmax()]
    return rows


def _is_typed(series: pd.Series) -> bool:
    return series.dtype.kind == "M" or isinstance(series.dtype, pd.PeriodDtype)


def _date_text(raw: RawColumn) -> Text:
    return raw.without_missing(raw.text, _MISSING)


def _held(raw: RawColumn, plain: bool, unit: str) -> Any:
    """A column as plain numbers, as the text of dates, or as a Series of dates."""
    if (dates := _uniform(raw)) is not None:
        return dates
    if raw.holds_durations:
        if unit not in ("", *_SECONDS):
            raise DataError(f"Column {raw.name!r} holds durations, which cannot be counted in {unit}.")
        return raw.as_numbers() / _SECONDS.get(unit, 1)
    text = _date_text(raw)
    compact = text.categories and not plain and all(map(_COMPACT.fullmatch, text.categories))
    return text if compact or not all(map(numerals.is_number, text.categories[:3])) else raw.as_numbers()


def _numbers(
    columns: Sequence[RawColumn], held: list[Any], known: Clock | None, unit: str
) -> tuple[list[Clock], list[Ticks]]:
    largest = max(np.nanmax(np.abs(numbers), initial=0) for numbers in held)
    per_unit = known.per_unit if known else MICROSECONDS
    while per_unit > 1 and largest * per_unit > EXACT:
        per_unit //= 10
    if largest >= 2**62:
        raise DataError(f"{columns[0].table.source}: a time of {largest:g} is too large. Use a longer unit.")
    clock = Clock(dated=False, per_unit=per_unit, unit=unit, epoch=_common_epoch(columns, held))
    if known and largest:
        refuse_other_epoch(clock, known)
    ticks = [np.nan_to_num(np.floor(numbers * per_unit + 0.5), nan=NO_TIME) for numbers in held]
    return [clock] * len(held), [each.astype(np.int64) for each in ticks]


def _epochs(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """Per number, its place in `_EPOCHS`; or -1 if it is missing, or 0 as a missing Unix time often is."""
    bands = np.searchsorted(_EPOCH_BOUNDS, numbers)
    return np.where(np.isnan(numbers) | (numbers == 0), -1, (bands + 1) // 2 * (bands % 2))


def _epoch(numbers: NDArray[np.float64]) -> str:
    """What Unix times of this size would count. A counter that only passes through such sizes is not one."""
    found = np.flatnonzero(np.bincount(_epochs(numbers) + 1)[1:])
    return "" if 0 in found else " and ".join(_EPOCHS[place] for place in found)


def _common_epoch(columns: Sequence[RawColumn], held: list[Any]) -> str:
    """Unix times are compared only with others of their unit, and not with far smaller numbers."""
    epochs, sizes = list(map(_epoch, held)), [np.nanmax(np.abs(each), initial=0) for each in held]
    if not (epoch := next(filter(None, epochs), "")):
        return ""
    first = columns[epochs.index(epoch)]
    if " and " in epoch:
        raise DataError(f"{first.table.source}: {first.name!r} mixes Unix times in {epoch}. Use one unit.")
    for raw, own, size in zip(columns, epochs, sizes, strict=True):
        # One huge --as-of is a way to say "after every row".
        small = 0 < size < sizes[epochs.index(epoch)] / 50 and first.name != "--as-of"
        if own not in ("", epoch) or small:
            other = f"in {own}" if own else f"numbers up to {size:g}"
            raise DataError(
                f"{first.name!r} holds Unix times in {epoch}, but those of {raw.name!r} are {other}. "
                "Convert them to one unit."
            )
    return epochs[0]


def refuse_other_epoch(clock: Clock, known: Clock) -> None:
    """A model's windows are lengths in its own unit. If it does not record that, its ticks show the size."""
    before = known.epoch or {MICROSECONDS: "seconds", 1000: "milliseconds"}.get(known.per_unit, clock.epoch)
    if clock.epoch != before and (known.epoch or clock.epoch not in ("", clock.unit)):
        now = f"Unix times in {clock.epoch}" if clock.epoch else "not Unix times"
        then = f"in {before}" if known.epoch or before != "seconds" else "in seconds, or smaller numbers"
        raise DataError(f"The times are {now}, but the model's were {then}. Convert them first.")


def _dates(
    columns: Sequence[RawColumn], held: list[Any], tables: int, known: Clock | None
) -> tuple[list[Clock], list[Ticks]]:
    """The first columns are the times of so many `tables`, and any other is the as-of."""
    orders = _orders(columns, held, known.order if known else None)
    read = [_read(*each, None) for each in zip(columns, held, orders, strict=True)]
    zones = {zone for each in read for zone in each.zones}
    of_rows = {zone for each in read[:tables] or read for zone in each.zones}
    zone, usual = columns[0].options.time_zone or _only_zone(of_rows), known.zone if known else ""
    if not zone and (not of_rows - {None} or "/" in usual):  # an offset says nothing of another season
        zone = usual
    if zone_named(zone) is None:
        raise DataError(
            f"--time-zone takes a name such as Asia/Tokyo or an offset like +09:00, not {zone!r}."
        )
    if not zone and None in zones and len(zones) > 1 and of_rows:
        bare, zoned = (
            next(raw.name for raw, each in zip(columns, read, strict=True) if each.zones & wanted)
            for wanted in ({None}, zones - {None})
        )
        raise DataError(
            f"{zoned!r} has times in the zone {' and '.join(sorted(filter(None, zones))[:2])}, but {bare!r} "
            "has times with none. Give their zone, as in --time-zone Europe/Berlin or --time-zone UTC."
        )
    iso = all(form.iso for each in read for form in each.forms) and (None not in zones or zone in ("", "UTC"))
    clock = Clock(
        zoned=bool(zone or zones - {None}), iso=iso, order=next(filter(None, orders), None), zone=zone
    )
    cut = read[-1].precision if len(read) > tables else "year"
    ticks = [_ticks(each, clock, cut if place < tables else "year") for place, each in enumerate(read)]
    return [replace(clock, precision=each.precision) for each in read], ticks


def _only_zone(zones: set[str | None]) -> str:
    named = list(filter(None, zones))
    return named[0] if len(named) == 1 else ""


def _ticks(dates: _Dates, clock: Clock, cut: str) -> Ticks:
    """Among finer times, a day or a month stands at its end if an as-of of precision `cut` may fall in it."""
    ticks, finest = dates.ticks.copy(), max(dates.precision, cut, key=_PRECISIONS.index)
    for period in {form.precision for form in dates.forms} & {*_PRECISIONS[_PRECISIONS.index(finest) + 1 :]}:
        coarse = np.array([*(form.precision == period for form in dates.forms), False])[dates.codes]
        last = moved(ticks[coarse], period, 1)
        ticks[coarse] = last - 1 if dates.precision == "instant" else moved(last, dates.precision, -1)
    if clock.zoned and None in dates.zones:
        bare = np.array([*(form.zone is None for form in dates.forms), False])[dates.codes]
        ticks[bare] = in_utc(ticks[bare], clock.zone)
    return ticks


def _read(raw: RawColumn, held: Any, order: Order | None, last_year: int | None) -> _Dates:
    if not isinstance(held, Text):
        return _typed(held if isinstance(held, pd.Series) else pd.Series(pd.to_datetime(held)))
    dates = _parsed(raw, held, order, last_year)
    return _Dates(held.spread(dates.ticks, NO_TIME), held.spread(dates.codes, -1), dates.forms)


def _typed(dates: pd.Series) -> _Dates:
    precision = "instant"
    if isinstance(dates.dtype, pd.PeriodDtype):
        unit = dates.array.freqstr.partition("-")[0]
        precision, dates = _OF_PERIODS.get(unit, precision), dates.dt.start_time
    zone, local = None, dates.dt.tz_localize(None).to_numpy("M8[us]").view(np.int64)
    if dates.dt.tz is not None:
        zone, dates = _zone_name(dates.dt.tz), dates.dt.tz_convert(None)
    codes = np.where(local == NO_TIME, -1, local % _DAY_TICKS == 0).astype(np.int8)
    found = [midnight for midnight in (False, True) if (codes == midnight).any()]
    forms = [_Form(zone, precision, midnight) for midnight in found]
    return _Dates(dates.to_numpy("M8[us]").view(np.int64), np.minimum(codes, len(forms) - 1), forms)


@cache
def _zone_name(zone: Any) -> str:
    name = str(zone).removeprefix("UTC") or "UTC"
    return name if zone_named(name) else "UTC"


def _uniform(raw: RawColumn, markers: Sequence[str] = ()) -> pd.Series | None:
    """Dates that are typed, or all in one usual form of ISO 8601, which pyarrow reads quickly."""
    if _is_typed(raw.series) or raw.series.dtype.kind != "O":
        return raw.series if _is_typed(raw.series) else None
    with suppress(pa.ArrowException, ValueError):
        coded = pa.chunked_array(pa.array(raw.series)).dictionary_encode().combine_chunks()
        text = pc.utf8_trim_whitespace(coded.dictionary)
        text = pc.if_else(pc.is_in(text, pa.array([*_MISSING, *raw.spelling.missing, *markers])), None, text)
        for rest, zone in ("", None), (r"[T ]\d\d:[\d:.]+", None), (r"[T ]\d\d:[\d:.]+Z", "UTC"):
            form = rf"^\d{{4}}-\d\d-\d\d{rest}$"
            if all(
                pc.all(pc.match_substring_regex(some, form)).as_py() for some in (text.drop_null()[:1], text)
            ):
                return text.cast(pa.timestamp("us", zone)).take(coded.indices).to_pandas()
    return None


def _parsed(raw: RawColumn, text: Text, order: Order | None, last_year: int | None) -> _Dates:
    found: list[Any] = [read_date(category, order, last_year) for category in text.categories]
    if None in found:
        how = f" with the {_ORDERS[order]}" if order else ""
        cure = "Write it as in 2024-01-31 14:30:00+01:00, or name it with --missing."
        raise raw.error(text, found.index(None), f"which is not a date{how}. {cure}")
    places: dict[Any, int] = {}
    forms = (
        (moment.tzinfo, precision, moment.time() == time.min, ISO.fullmatch(value) is not None)
        for value, (moment, precision) in zip(text.categories, found, strict=True)
    )
    codes = np.fromiter((places.setdefault(form, len(places)) for form in forms), np.int16, len(found))
    ticks = np.fromiter((microseconds(moment) for moment, _ in found), np.int64, len(found))
    return _Dates(ticks, codes, [_Form(zone and _zone_name(zone), *rest) for zone, *rest in places])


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
            notice(f"Read {raw.name!r} with the {_ORDERS[shown]}, like the other dates.")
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


def _readings(day: str) -> tuple[Any, ...]:
    """Under which orders a day exists, and in how many ways."""
    found = [parse_date(day, order) for order in _ORDERS]
    return *map(bool, found), len(set(found)), len(day)


def _fitting(days: list[str]) -> list[Order]:
    """The orders under which the most days exist."""
    year_first = all(re.fullmatch(r"\d\d-\d\d-\d\d", day) for day in days)
    orders = list(_ORDERS)[: 2 + year_first]
    valid = [sum(parse_date(day, order) is not None for day in days) for order in orders]
    return [order for order, count in zip(orders, valid, strict=True) if count == max(valid)]
