"""Dates as people write them. This needs only the standard library, so that an export can carry it."""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

_MONTHS = "january february march april may june july august september october november december"
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)t|(?<!\d))(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?"
    rf"\s*(?:({'|'.join(_ZONE_HOURS)})\b)?(?:([+-])(\d\d?):?(\d\d)?(?: [a-z]{{3,4}}$)?)?"
)
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def parse_date(cell: str, order: str | None, last_year: int | None = None) -> datetime | None:
    """The moment that a value names, or None. `order`, such as "dmy", is for dates like 01/02/2024.

    A year of two digits is the latest such year that is not after `last_year`, by default 2068.
    """
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        cell = cell.lower()
    if re.fullmatch(r"[1-7][0-9]{4}(\.[0-9]+)?", cell):  # a spreadsheet's serial number
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(cell) * 86400))
    time = _TIME_OF_DAY.search(cell)
    day = _day(cell[: time.start()] + " " + cell[time.end() :] if time else cell, order, last_year or 2068)
    try:
        return _at(day, *time.groups()) if day and time else day
    except ValueError:
        return None


def microseconds(moment: datetime) -> int:
    """Since 1970. A moment without a zone is taken to be in UTC."""
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)) // _MICROSECOND


@lru_cache(2**14)
def _day(text: str, order: str | None, last_year: int) -> datetime | None:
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
    try:
        year = int(fields["y"])
        year = year if len(fields["y"]) == 4 else last_year - (last_year - year) % 100
        return datetime(year, int(fields["m"]), int(fields.get("d", 1)))
    except (ValueError, OverflowError):
        return None


def _at(day: datetime, *parts: str | None) -> datetime:
    hour, minute, second, fraction, half, zone, sign, zone_hours, zone_minutes = parts
    hours, offset = int(hour or 0), None
    if half:
        hours = hours % 12 + 12 * (half == "p")
    if sign:
        offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0)) * int(sign + "1")
    elif zone:
        offset = timedelta(hours=_ZONE_HOURS[zone])
    return day.replace(
        hour=hours,
        minute=int(minute or 0),
        second=int(second or 0),
        microsecond=int((fraction or "")[:6].ljust(6, "0")),
        tzinfo=None if offset is None else timezone(offset),
    )
