"""Dates as people write them. This needs only the standard library, so that an export can carry it."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

# The days and the months in each.
PERIODS = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "quarter": (0, 3), "year": (0, 12)}
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")

_MONTHS = "january february march april may june july august september october november december"
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)t|(?<!\d))(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,](\d+)|:(\d{1,3}))?)?\s*(?:([ap])\.?m\b\.?)?"
    rf"\s*(?:({'|'.join(_ZONE_HOURS)})\b)?(?:([+-])(\d\d?):?(\d\d)?(?: [a-z]{{3,4}}$)?)?"
)
_WITHOUT_COLONS = re.compile(  # a day, and then 14.30.00, 143000, 14h30 or 14
    r"(\d{8}|\d{1,4}([-/.])\w{1,9}\2\d{1,4})[t _,-]+(\d\d?)"
    r"(?:[.h]?(\d\d)\.?(\d\d)(?!\d)|(?:[.h]?(\d\d))?(?![\d:.]))"
)
_DAY_AND_ZONE = re.compile(r"(\d{4}-\d\d-\d\d) ?(z|utc|\+\d\d:\d\d|-(0\d|1[012]):[03]0)")
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def read_date(value: str, order: str | None, last_year: int | None = None) -> tuple[datetime, str] | None:
    """The start of the period that a value names, and its precision: "instant", or one of `PERIODS`.

    `order`, such as "dmy", is for dates like 01/02/2024. A year of two digits is the latest such year that
    is not after `last_year`, by default 2068.
    """
    try:
        if ISO.fullmatch(value):  # of other forms, `fromisoformat` silently drops what it does not know
            return datetime.fromisoformat(value), "day" if len(value) == 10 else "instant"
        return _written(value.lower(), order, last_year or 2068)
    except (ValueError, OverflowError):
        return None


def parse_date(value: str, order: str | None) -> datetime | None:
    return found[0] if (found := read_date(value, order)) else None


def microseconds(moment: datetime) -> int:
    """Since 1970. A moment without a zone is taken to be in UTC."""
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)) // _MICROSECOND


def zone_named(name: str) -> tzinfo | None:
    """The zone of a name such as Asia/Tokyo, or of an offset such as +09:00. No name is UTC."""
    try:
        if name.upper() in ("", "UTC"):
            return UTC
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return None


def _written(text: str, order: str | None, last_year: int) -> tuple[datetime, str] | None:
    if re.fullmatch(r"[1-7][0-9]{4}(\.[0-9]+)?", text):  # a spreadsheet's serial number
        moment = datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86400))
        return moment, "instant" if "." in text else "day"
    if found := re.fullmatch(r"(\d{4})-?w(\d\d)(?:-?(\d))?", text):
        year, week, weekday = (int(each or 1) for each in found.groups())
        return datetime.fromisocalendar(year, week, weekday), "day" if found[3] else "week"
    if found := re.fullmatch(r"(\d{4})[- ]?q([1-4])", re.sub(r"^(q\d)[- ](\d{4})$", r"\2\1", text)):
        return datetime(int(found[1]), 3 * int(found[2]) - 2, 1), "quarter"
    text = re.sub(r"^(\d{8})(\d{4}|\d{6})$", r"\1 \2", text)
    if zoned_day := _DAY_AND_ZONE.fullmatch(text):
        text = f"{zoned_day[1]} 0:00{zoned_day[2]}"
    elif found := _WITHOUT_COLONS.match(text):
        text = f"{found[1]} {found[3]}:{found[4] or found[6] or 0}:{found[5] or 0}{text[found.end() :]}"
    time = _TIME_OF_DAY.search(text)
    day = _day(text[: time.start()] + " " + text[time.end() :] if time else text, order, last_year)
    if not (day and time):
        return day
    return (_at(day[0], *time.groups()), "day" if zoned_day else "instant") if day[1] == "day" else None


@lru_cache(2**14)
def _day(text: str, order: str | None, last_year: int) -> tuple[datetime, str] | None:
    text = re.sub(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?![0-9])", r"\1-\2-\3", text)
    text = re.sub(r"^([0-9]{4})([0-9]{2})$", r"\1-\2", re.sub(r"^(\d\d?)[-/](\d{4})$", r"\2-\1", text))
    parts = re.findall(r"[0-9]+|[^\W0-9]+", _FILLER.sub("", text))
    if words := [part for part in parts if part.isalpha()]:
        months = [n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(words[0])]
        if len(words[0]) < 3 or not months:
            return None
        parts.remove(words[0])
        order = "myd" if parts and len(parts[0]) == 4 else "mdy"
        parts.insert(0, str(months[0]))
    elif parts and len(parts[0]) == 4:
        order = "ymd"
    fields = dict(zip(order or "", parts, strict=False))
    whole = len(parts) == 3 or (len(parts) == 2 and "d" not in fields)
    if not whole or len(fields.get("y", "")) not in (2, 4):
        return None
    year = int(fields["y"])
    year = year if len(fields["y"]) == 4 else last_year - (last_year - year) % 100
    return datetime(year, int(fields["m"]), int(fields.get("d", 1))), "day" if "d" in fields else "month"


def _at(day: datetime, *parts: str | None) -> datetime:
    hour, minute, second, fraction, milliseconds, half, zone, sign, zone_hours, zone_minutes = parts
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    offset = timedelta(hours=_ZONE_HOURS[zone]) if zone else None
    if sign:
        offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0)) * int(sign + "1")
    micros = int((fraction or "")[:6].ljust(6, "0")) + 1000 * int(milliseconds or 0)
    moment = day.replace(hour=hours, minute=int(minute or 0), second=int(second or 0), microsecond=micros)
    return moment if offset is None else moment.replace(tzinfo=timezone(offset))
