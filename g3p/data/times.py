"""Reading the rows' times, the cases' as-of times and other columns of dates as ticks of a clock."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, get_args

import numpy as np

from g3p.arrays import Floats, Integers, Ticks
from g3p.data import meaning
from g3p.data.columns import MICROSECONDS, NO_TIME, Clock, Column, Precision, in_utc, moved, time_of_day
from g3p.data.dates import ISO, microseconds, parse_date, read_date, zone_named
from g3p.data.options import Options, Order
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Dates, Text, stored, zone_name
from g3p.data.table import Table
from g3p.errors import DataError, holding, notice
from g3p.records import Record, replace

EXACT = 2**51  # a double holds a tick of this size with room to round in

# A day like 01/02/2024, whose order is open.
_UNORDERED = re.compile(r"(?:[a-z]+,? )?(\d\d?([-/. ]) ?\d\d?\2 ?(\d{4}|\d\d))(?![\d:])", re.I)
_DIGITS = r"(19|20)\d\d(0[1-9]|1[012])"  # a year and a month
_COMPACT = re.compile(_DIGITS + r"(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?|99991231(235959)?")
_COMPACT_MONTH = re.compile(_DIGITS + "|999912")
_NO_DATE = re.compile(r"\D+|-1|0+|9{6,}|0000-00-00( 00:00:00)?")
# What is meant as a date. `read_date` takes more, such as 1.2.10, which is likelier a version.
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
_ENDING = r"(end|clos|cancel|churn|death|[a-z]*discharg|expir|terminat|unregist|withdr)[a-z]*"
_WHEN = r"(time|da[yt]e?|month|year|offset)"
_END_TIME_NAME = re.compile(
    rf"(?i)(^|[\W_])(valid[\W_]?to|{_ENDING}[\W_]?{_WHEN}|{_WHEN}(.of)?[\W_]{_ENDING})$"
)
_YEARS_AHEAD = 40
_IN_1927, _IN_1970, _IN_2099 = 10_000, 25_569, 73_050  # a spreadsheet's serial numbers
_SECONDS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_coarseness = get_args(Precision).index
_EPOCHS = ("", "seconds", "milliseconds", "microseconds", "nanoseconds")
_EPOCH_BOUNDS = np.outer(1000.0 ** np.arange(4), [3e8, 4.2e9]).ravel()  # from 1979 to 2103, in each unit


class _DateColumn:
    """A column's dates, grouped by the form in which they were written. Missing values are in no group."""

    def __init__(self, raw: RawColumn, order: Order | None, last_year: int | None = None) -> None:
        self.name, self.size = raw.name, len(raw)
        forms = _parsed(raw, order, last_year)
        filled = (np.flatnonzero(each.ticks != NO_TIME) for each in forms)
        self.groups = [(rows, each[rows]) for rows, each in zip(filled, forms, strict=True) if len(rows)]
        self.zones = {each.zone for _, each in self.groups}
        self.iso = all(each.iso for _, each in self.groups)
        finest: Any = min((each.precision for _, each in self.groups), key=_coarseness, default="instant")
        # Many programs can only write a day as its midnight.
        timed = any(time_of_day(each.ticks, each.zone).any() for _, each in self.groups)
        self.precision: Precision = "day" if finest == "instant" and self.groups and not timed else finest

    def ticks(self, clock: Clock, cut: Precision) -> Ticks:
        """Among finer times, a day or month stands at its end if an as-of of precision `cut` may be in it."""
        ticks = np.full(self.size, NO_TIME)
        for rows, dates in self.groups:
            own = dates.ticks
            if _coarseness(dates.precision) > max(_coarseness(self.precision), _coarseness(cut)):
                ends = moved(own, dates.precision, 1)
                own = ends - 1 if self.precision == "instant" else moved(ends, self.precision, -1)
            ticks[rows] = in_utc(own, clock.zone) if clock.zoned and dates.zone is None else own
        return ticks


class Calendar(Record):
    """What the time and the as-of settle for the other columns of dates."""

    order: Order | None = None
    last_year: int | None = None  # the latest that two digits can stand for
    clock: Clock = Clock()

    @classmethod
    def of(cls, clock: Clock, ticks: Sequence[Ticks]) -> "Calendar":
        latest = max(each.max(initial=NO_TIME) for each in ticks)
        return cls(clock.order, int(_years(latest)) if clock.dated and latest != NO_TIME else None, clock)


def read_times(
    times: Sequence[RawColumn], as_of: RawColumn | None, known: Clock | None, *, plain: bool
) -> tuple[list[Clock], list[Ticks]]:
    """The clock and the ticks of each table's time, and then of any as-of. A missing value is NO_TIME.

    The clocks differ only in precision. `known` is a model's. With `plain`, 20240105 is a number.
    """
    given = [*times] if as_of is None else [*times, as_of]
    columns, unit = [raw.witnessed() for raw in given], time_unit(given[0].options.time_unit or "", known)
    numbers = [_plain_numbers(raw, plain or bool(known and not known.dated), unit) for raw in columns]
    pairs = zip(columns, numbers, strict=True)
    filled = [(raw, each is None) for raw, each in pairs if each is None or not np.isnan(each).all()]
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
    clocks, ticks = _dated(columns, len(times), known) if dated else _counted(columns, numbers, known, unit)
    own = [each[: len(raw)] for each, raw in zip(ticks, given, strict=True)]
    return [replace(clock, cut=as_of is not None) for clock in clocks], own


def read_dates(raw: RawColumn, calendar: Calendar) -> tuple[Column, Floats]:
    """A column of dates other than the time and the as-of. `calendar` settles what its values leave open."""
    whole, main, spelling = raw.witnessed(), calendar.clock, raw.spelling
    if not raw.known and raw.stored_as != "dates" and (markers := _markers(whole)):
        spelling = replace(spelling, missing=(*spelling.missing, *sorted(markers)))
        whole = replace(whole, known=spelling)
    # New data from an earlier year must not move a date of training into another century.
    known = raw.known.last_year if raw.known else None
    last_year = max(filter(None, [calendar.last_year, known]), default=None)
    (order,) = _orders([whole], calendar.order)
    dates = _DateColumn(whole, order, last_year)
    if last_year and not known and not dates.iso and _looks_ahead(dates, last_year):
        dates = _DateColumn(whole, order, last_year := last_year + _YEARS_AHEAD)
    if main.cut and main.epoch:
        raise DataError(f"{raw.name!r} holds dates, but the as-of is a number. Write both in the same way.")
    if main.cut and main.dated and not main.zoned and dates.zones - {None, "UTC"}:
        raise DataError(f"{raw.name!r} has a time zone, but the as-of has none. Give --time-zone.")
    zoned, zone = bool(dates.zones - {None}), main.zone or _only_zone(dates.zones)
    clock = Clock(zoned=zoned, iso=dates.iso, order=order, zone=zone, precision=dates.precision)
    ticks = dates.ticks(clock, "instant" if main.cut else "year")[: len(raw)]
    spelling = replace(spelling, last_year=None if clock.iso else last_year)
    column = Column(raw.name, kind="date", clock=clock, spelling=spelling)
    return column, np.where(ticks == NO_TIME, np.nan, ticks)


def ticks_on(clock: Clock, name: str, values: Any, *, sure: bool = False) -> Ticks | None:
    """A column in the ticks of a clock, if it holds times of that kind or is `sure` to."""
    if isinstance(values := stored(values), Text):
        values = replace(values, kind="words")
    raw = RawColumn(Table(source="The bag table", names=[name]), name, values, Options(time_zone=clock.zone))
    if sure:
        return read_times([], raw, clock, plain=False)[1][0]
    with suppress(DataError), holding():
        if holds_dates(raw) if clock.dated else clock.epoch and _epoch(raw.as_numbers()) == clock.epoch:
            return read_times([], raw, replace(clock, order=clock.order or "dmy"), plain=False)[1][0]
    return None


def time_unit(given: str, known: Clock | None) -> str:
    """What the plain times of new data count. A model's windows are lengths in its own unit."""
    if known and known.unit and given not in ("", known.unit):
        raise DataError(f"The times count {given}, but the model's count {known.unit}. Convert them first.")
    return given or (known.unit if known else "")


def holds_dates(raw: RawColumn) -> bool:
    """Whether a column is meant as dates, even if some of its values cannot be read."""
    if raw.stored_as in ("dates", "durations", "truths"):
        return raw.stored_as == "dates"
    named = _DATE_NAME.search(raw.name) or re.search(r"(?i)month|period|yyyymm", raw.name)
    if not named and _has_small_numbers(raw):
        return False
    text = raw.filled.without(_markers(raw))
    if not all(map(meaning.is_number, some := text.sample())):
        dates = sum(DATE.fullmatch(each) is not None for each in some)
        serials = sum(parse_date(each, None) is not None for each in filter(meaning.is_number, some))
        return dates > 0 and dates + serials >= 0.9 * len(some)
    if not some or raw.stored_as == "categories":
        return False
    for form in [_COMPACT, _COMPACT_MONTH] if named else [_COMPACT]:
        if all(form.fullmatch(each) and parse_date(each, None) for each in text.categories):
            return True
    days = [meaning.parse_number(each, ".") or 0 for each in some]
    return bool(_DATE_NAME.search(raw.name)) and min(days) >= _IN_1927 and _IN_1970 <= max(days) <= _IN_2099


def holds_other_times(raw: RawColumn) -> bool:
    """Whether plain numbers are times that may lie ahead: Unix times, or the likes of `end_year`."""
    if not isinstance(values := raw.values, np.ndarray) or raw.holds_durations:
        return False
    if _END_TIME_NAME.search(raw.name):
        return True
    named = _DATE_NAME.search(raw.name) or "time" in raw.name.lower()
    if (not named and _has_small_numbers(raw)) or not _epoch(numbers := values[values > 0].astype(float)):
        return False
    leading = numbers / 1000 ** (_epochs(numbers) - 1)
    return bool(named or ((leading > 1e9) & (leading < 2.5e9) & (numbers % 1 == 0)).all())  # 2001 to 2049


def refuse_other_epoch(clock: Clock, known: Clock) -> None:
    """A model's windows are lengths in its own unit. If it does not record that, its ticks show the size."""
    guess = {MICROSECONDS: "seconds", 1000: "milliseconds"}.get(known.per_unit, clock.epoch)
    before = guess if known.epoch is None else known.epoch
    if clock.epoch != before and (known.epoch or clock.epoch not in ("", clock.unit)):
        now = f"Unix times in {clock.epoch}" if clock.epoch else "not Unix times"
        then = f"in {before}" if before else "other numbers"
        raise DataError(f"The times are {now}, but the model's were {then}. Convert them first.")


def time_witnesses(raw: RawColumn) -> list[Any]:
    """A few rows of a column of times, which show all that decides how it is read."""
    if (numbers := _plain_numbers(raw, False, "")) is not None:
        return [*np.unique(_epochs(numbers), return_index=True)[1], np.nan_to_num(np.abs(numbers)).argmax()]
    days = _unordered_days(raw)
    by_readings = {_readings(day): category for day, category in reversed(days.items())}
    found: list[Any] = [raw.filled.first_row(category) for category in by_readings.values()]
    for rows, dates in _DateColumn(raw, raw.options.date_order or _fitting(list(days))[0]).groups:
        found += [rows[0], rows[time_of_day(dates.ticks, dates.zone).argmax()], rows[dates.ticks.argmax()]]
        found += [*rows[np.unique(_years(dates.ticks), return_index=True)[1]]] if days else []
    return found


def _has_small_numbers(raw: RawColumn) -> bool:
    """A quick sign that a column holds neither dates such as 20240131 nor Unix times."""
    first = raw.values[:100] if isinstance(raw.values, np.ndarray) else np.zeros(0)
    return bool(((first < 19_000_000) & ((first > 0) | (first > np.floor(first)))).any())


def _markers(raw: RawColumn) -> list[str]:
    """What stands among dates for one that is not known, such as `open` or 0, if there are only a few."""
    found = list(islice(filter(_NO_DATE.fullmatch, raw.filled.categories), 3))
    return found if len(found) < 3 else []


def _plain_numbers(raw: RawColumn, plain: bool, unit: str) -> Floats | None:
    """A column of times as plain numbers, or None if it holds dates."""
    if raw.stored_as == "dates":
        return None
    if raw.holds_durations:
        if unit not in ("", *_SECONDS):
            raise DataError(f"Column {raw.name!r} holds durations, which cannot be counted in {unit}.")
        return raw.as_numbers() / _SECONDS.get(unit, 1)
    values = [] if _has_small_numbers(raw) else raw.filled.categories
    compact = values and not plain and all(map(_COMPACT.fullmatch, values))
    return None if compact or not all(map(meaning.is_number, values[:3])) else raw.as_numbers()


def _counted(
    columns: Sequence[RawColumn], held: list[Any], known: Clock | None, unit: str
) -> tuple[list[Clock], list[Ticks]]:
    """The clocks and ticks of times that are plain numbers."""
    sizes = [np.nanmax(np.abs(numbers), initial=0) for numbers in held]
    largest, per_unit = max(sizes), known.per_unit if known else MICROSECONDS
    while per_unit > 1 and largest * per_unit > EXACT:
        per_unit //= 10
    if largest >= 2**62:
        raise DataError(f"{columns[0].table.source}: a time of {largest:g} is too large. Use a longer unit.")
    _refuse_mixed_epochs([raw.name for raw in columns], epochs := list(map(_epoch, held)), sizes)
    clock = Clock(dated=False, per_unit=per_unit, unit=unit, epoch=epochs[0])
    if known and largest:
        refuse_other_epoch(clock, known)
    ticks = [np.nan_to_num(np.floor(numbers * per_unit + 0.5), nan=NO_TIME) for numbers in held]
    return [clock] * len(held), [each.astype(np.int64) for each in ticks]


def _epochs(numbers: Floats) -> Integers:
    """Per number, its place in `_EPOCHS`; or -1 if it is missing, or 0 as a missing Unix time often is."""
    bands = np.searchsorted(_EPOCH_BOUNDS, numbers)
    return np.where(np.isnan(numbers) | (numbers == 0), -1, (bands + 1) // 2 * (bands % 2))


def _epoch(numbers: Floats) -> str:
    """What Unix times of this size would count. A counter that only passes through such sizes is not one."""
    found = np.flatnonzero(np.bincount(_epochs(numbers) + 1)[1:])
    return "" if 0 in found else " and ".join(_EPOCHS[place] for place in found)


def _refuse_mixed_epochs(names: list[str], epochs: list[str], sizes: list[float]) -> None:
    """Unix times are compared only with others of their unit, and not with far smaller numbers."""
    columns = list(zip(names, epochs, sizes, strict=True))
    first, epoch, large = next((each for each in columns if each[1]), ("", "", 0))
    if " and " in epoch:
        raise DataError(f"{first!r} mixes Unix times in {epoch}. Use one unit.")
    for name, own, size in columns:
        # One huge --as-of is a way to say "after every row".
        if own not in ("", epoch) or (0 < size < large / 50 and first != "--as-of"):
            other = f"in {own}" if own else f"numbers up to {size:g}"
            problem = f"{first!r} holds Unix times in {epoch}, but those of {name!r} are {other}."
            raise DataError(f"{problem} Convert them to one unit.")


def _dated(columns: Sequence[RawColumn], tables: int, known: Clock | None) -> tuple[list[Clock], list[Ticks]]:
    """The clocks and ticks of dates. The first columns are the times of `tables`; any other is the as-of."""
    orders = _orders(columns, known.order if known else None)
    read = list(map(_DateColumn, columns, orders))
    zones = {zone for each in read for zone in each.zones}
    of_rows = {zone for each in read[:tables] or read for zone in each.zones}
    zone, usual = columns[0].options.time_zone or _only_zone(of_rows), known.zone if known else ""
    if not zone and (not of_rows - {None} or "/" in usual):  # an offset says nothing of another season
        zone = usual
    if zone_named(zone) is None:
        raise DataError(f"--time-zone takes the likes of Asia/Tokyo or +09:00, not {zone!r}.")
    if not zone and None in zones and len(zones) > 1 and of_rows:
        bare, zoned = (next(each for each in read if each.zones & some) for some in ({None}, zones - {None}))
        named = " and ".join(sorted(filter(None, zones))[:2])
        raise DataError(
            f"{zoned.name!r} has times in the zone {named}, but {bare.name!r} has times with none. "
            "Give their zone, as in --time-zone Europe/Berlin or --time-zone UTC."
        )
    iso = all(each.iso for each in read) and (None not in zones or zone in ("", "UTC"))
    order = next(filter(None, orders), None)
    clock = Clock(zoned=bool(zone or zones - {None}), iso=iso, order=order, zone=zone)
    cut = read[-1].precision if len(read) > tables else "year"
    ticks = [each.ticks(clock, cut if place < tables else "year") for place, each in enumerate(read)]
    return [replace(clock, precision=each.precision) for each in read], ticks


def _only_zone(zones: set[str | None]) -> str:
    named = list(filter(None, zones))
    return named[0] if len(named) == 1 else ""


def _years(ticks: Any) -> Any:
    return np.asarray(ticks).astype("M8[us]").astype("M8[Y]").astype(int) + 1970


def _looks_ahead(dates: _DateColumn, year: int) -> bool:
    """Whether two digits may be a year to come: an expiry in 26 is in 2026, though a birth is in 1926."""
    ages = year - np.concatenate([_years(each.ticks) for _, each in dates.groups])
    gap = ages.max() > 85 and not ((ages > 40) & (ages < 80)).any()
    return bool(_END_NAME.search(dates.name) or gap) and not _BIRTH_NAME.search(dates.name)


def _parsed(raw: RawColumn, order: Order | None, last_year: int | None) -> list[Dates]:
    """For each form that its dates have, the whole column with the other forms missing."""
    if isinstance(dates := raw.values, Dates):
        marked = (parse_date(each, None) for each in raw.spelling.missing if ISO.fullmatch(each))
        markers = list(map(microseconds, filter(None, marked)))
        return [replace(dates, ticks=np.where(np.isin(dates.ticks, markers), NO_TIME, dates.ticks))]
    text = raw.filled
    forms = defaultdict[Any, Ticks](lambda: np.full(len(text.categories), NO_TIME))
    for place, value in enumerate(text.categories):
        if (found := read_date(value, order, last_year)) is None:
            how = f" with the {_ORDERS[order]}" if order else ""
            cure = "Write it as in 2024-01-31 14:30:00+01:00, or name it with --missing."
            raise raw.error(text, place, f"which is not a date{how}. {cure}")
        forms[found[0].tzinfo, found[1], ISO.fullmatch(value) is not None][place] = microseconds(found[0])
    return [
        Dates(text.spread(ticks, NO_TIME), zone_name(offset), precision, iso)
        for (offset, precision, iso), ticks in forms.items()
    ]


def _orders(columns: Sequence[RawColumn], remembered: Order | None) -> list[Order | None]:
    """Where the day stands in each column. One that leaves it open follows another, or else the model."""
    days, given = list(map(_unordered_days, columns)), columns[0].options.date_order
    fitting = [([given] if given else _fitting(list(each))) if each else [] for each in days]
    shown = next((orders[0] for orders in fitting if len(orders) == 1), remembered)
    for raw, each, orders in zip(columns, days, fitting, strict=True):
        doubtful = [day for day in each if len({parse_date(day, order) for order in orders}) > 1]
        if doubtful and shown in orders:
            notice(f"Read {raw.name!r} with the {_ORDERS[shown]}, like the other dates.")
        elif doubtful:
            options = " or ".join(f"--date-order {order}" for order in orders)
            problem = f"which is ambiguous: the day and the month could be either way round. Give {options}."
            raise raw.error(raw.filled, each[doubtful[0]], problem)
    return [shown if shown in orders else next(iter(orders), None) for orders in fitting]


def _unordered_days(raw: RawColumn) -> dict[str, int]:
    """The days that are written like 01/02/2024, each with a category that holds it."""
    found = map(_UNORDERED.match, raw.filled.categories if isinstance(raw.values, Text) else ())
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
