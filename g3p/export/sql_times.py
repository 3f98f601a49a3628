"""Times as whole ticks. The engines share no function of dates, so a date is taken apart as text."""

from collections.abc import Callable

from g3p.data.clock import MICROSECONDS, Clock
from g3p.export.sql_syntax import double, refusal, whole

Let = Callable[[str], str]
DIGITS = "0123456789"
_DAY = 86_400 * MICROSECONDS


def date_ticks(text: str, clock: Clock, let: Let) -> str:
    """The microseconds since 1970 of a date in digits, with any time of day and offset from UTC."""
    if not clock.iso:
        dashed = " || '-' || ".join(f"SUBSTR({text}, {place})" for place in ("1, 4", "5, 2", "7, 2"))
        compact = f"LENGTH({text}) = 8 AND LTRIM({text}, '{DIGITS}') = ''"
        text = let(f"CASE WHEN {compact} THEN {dashed} ELSE UPPER({text}) END")
    second = _after_number(text)
    third = _after_number(second)
    fields = [let(_leading(each, DIGITS)) for each in (text, let(second), let(third))]
    days, is_day = _days(fields, clock, let)
    ticks, is_time = _time_of_day(let(_after_number(third)), clock, let)
    return (
        f"CASE WHEN {is_day}\n        AND {is_time}\n      THEN {days} * {_DAY}\n        + {ticks}"
        f"\n      WHEN {text} IS NOT NULL THEN {refusal('not a date', text)} END"
    )


def _days(fields: list[str], clock: Clock, let: Let) -> tuple[str, str]:
    """The days since 1970, and whether the fields are a day."""
    year_first = f"LENGTH({fields[0]}) = 4"
    year, month, day = fields
    if clock.order:
        places = zip(fields, map(clock.order.index, "ymd"), strict=True)
        year, month, day = (
            let(f"CASE WHEN {year_first} THEN {iso} ELSE {fields[n]} END") for iso, n in places
        )
    written = f"LENGTH({year}) IN (2, 4)" if clock.order else year_first
    century = f" + CASE WHEN LENGTH({year}) = 4 THEN 0 WHEN {_read(year)} < 69 THEN 2000 ELSE 1900 END"
    month, day = _read(month), _read(day)
    # A year that starts in March has its leap day last.
    y = let(f"{_read(year)}{century if clock.order else ''} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END")
    earlier = let(f"153 * (({month} + 9) % 12) + 2")
    leaps = f"{_divided(y, 4)} - {_divided(y, 100)} + {_divided(y, 400)}"
    days = whole(f"365 * {y} + {leaps}\n        + {_divided(earlier, 5)} + {day} - 719469")
    return days, f"{written} AND {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31"


def _time_of_day(text: str, clock: Clock, let: Let) -> tuple[str, str]:
    """The ticks since midnight in UTC, and whether the text is empty or like 2:30:15.5 PM +01:00."""
    digits, zone = let(_leading(text, f"{DIGITS}:.")), f"LTRIM({text}, '{DIGITS}:.')"
    for word in (" ", ":", "UTC", "Z", *(() if clock.iso else ("GMT", "AM", "PM"))):
        zone = f"REPLACE({zone}, '{word}', '')"
    zone, rest = let(zone), f"LTRIM({digits}, '{DIGITS}')"
    hours = _read(_leading(digits, DIGITS))
    if not clock.iso:
        hours = let(hours)
        halves = f"WHEN {text} LIKE '%PM%' THEN {hours} % 12 + 12 WHEN {text} LIKE '%AM%' THEN {hours} % 12"
        hours = f"CASE {halves} ELSE {hours} END"
    offset = f"{_read(f'SUBSTR({zone}, 2, 2)')} * 60 + {_read(f'SUBSTR({zone}, 4)')}"
    sign = f"CASE WHEN {zone} LIKE '-%' THEN 1 ELSE -1 END"
    minutes = f"{hours} * 60 + {_read(f'SUBSTR({rest}, 2, 2)')}\n        + {sign} * ({offset})"
    seconds = double(f"'0' || SUBSTR({rest}, 5, 9)")
    ticks = f"({minutes}) * {60 * MICROSECONDS}\n        + {whole(f'ROUND({seconds} * {MICROSECONDS})')}"
    is_zone = f"RTRIM({zone}, '{DIGITS}') IN ('+', '-') AND LENGTH({zone}) IN (3, 5)"
    return ticks, f"({text} = '' OR {rest} LIKE ':__%') AND ({zone} = '' OR {is_zone})"


def _leading(text: str, characters: str) -> str:
    return f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH(LTRIM({text}, '{characters}')))"


def _after_number(text: str) -> str:
    return f"LTRIM(LTRIM({text}, '{DIGITS}'), '-/., T')"


def _read(digits: str) -> str:
    return whole(f"'0' || {digits}")


def _divided(number: str, divisor: int) -> str:
    return f"({number} - {number} % {divisor}) / {divisor}"  # DuckDB's / does not round down
