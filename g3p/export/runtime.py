"""What an exported Python module reads its input and computes with. Each export copies only what it needs."""

import math
import statistics  # noqa: F401  # for the records of functions
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache, cached_property, lru_cache  # noqa: F401  # for the model's steps
from numbers import Number
from typing import Any, SupportsFloat

from g3p.data.dates import PERIODS, microseconds, read_date, zone_named
from g3p.data.meaning import MISSING_NUMBERS, id_key, is_plain_number, read_level, read_number


class Row(dict[str, Any]):
    """A row's values by name. A missing number is NaN, and anything else that is missing is None."""

    time: Any


class Bag(dict[str, list[Row]]):
    """A case's rows in each table, in order of time."""

    features: Row
    as_of: Any
    __hash__ = object.__hash__  # type: ignore[assignment]


def is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaN", "<NA>", "NaT"))


def differs(value: Any, constant: Any) -> bool:
    return value != constant and not is_missing(value)


def present(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if value is not None and value == value]  # NaN differs from itself


def rounded(value: float, magnitude: float | None = None, digits: int = 13) -> float:
    """Round to so many digits of the inputs' magnitude, so that 4.1 + 16.1 + 9.8 is 30."""
    if not value or not math.isfinite(value):
        return float(value)
    scale = float(f"1e{min(max(digits - 1 - math.floor(math.log10(magnitude or abs(value))), 0), 308)}")
    return round(value * scale) / scale


def add_up(values: list[float]) -> float:
    return rounded(sum(values), sum(map(abs, values)))


def only_row(rows: list[Row]) -> Row:
    if len(rows) != 1:
        raise ValueError(f"This model takes one row for each case, not {len(rows)}.")
    return rows[0]


def now(bag: Bag, rows: list[Row]) -> Any:
    """Return the as-of, or else the time of the last row."""
    return rows[-1].time if bag.as_of is None and rows else bag.as_of


def recent(bag: Bag, rows: list[Row], length: Any) -> list[Row]:
    end = now(bag, rows)
    return [row for row in rows if end - row.time <= length]


def followed(rows: list[Row], firsts: list[Row], thens: list[Row], within: Any) -> list[Row]:
    """Return those of `firsts` that one of `thens` follows."""
    is_first, is_then = set(map(id, firsts)), set(map(id, thens))
    found, follower = [], None
    for row in reversed(rows):
        if id(row) in is_first and follower is not None:
            found += [row] * (not within or follower.time - row.time <= within)
        follower = row if id(row) in is_then else follower
    return found[::-1]


def longest_burst(rows: list[Row], within: Any) -> int:
    """Return the most rows of which the last is at most `within` after the first."""
    most = 0
    for place, row in enumerate(rows):
        most += row.time - rows[place - most].time <= within
    return most


def square(number: float) -> float:
    return number * number  # ** would raise an error on overflow


def penalty(value: str | None, category: str, cost: float) -> float:
    return math.nan if value is None else cost * (value != category)


def logistic(log_odds: float) -> float:
    return 0.0 if log_odds < -700 else 1 / (1 + math.exp(-log_odds))


def noisy_or(rows: list[Row], features: Row, concept: dict[str, Any]) -> float:
    return 1 - math.prod(1 - belonging(row | features, concept) for row in rows)


def most_likely_cause(rows: list[Row], features: Row, concept: dict[str, Any]) -> float:
    return max((belonging(row | features, concept) for row in rows), default=0.0)


def belonging(row: dict[str, Any], concept: dict[str, Any]) -> float:
    """Return the probability that a row belongs to a concept."""
    distance = 0.0
    for axis in concept["axes"]:
        value = row[axis["column"]]
        if axis["type"] == "numeric":
            missing = math.isnan(value) or value in axis.get("special", ())
            distance += square(axis["scale"] * ((axis["fill"] if missing else value) - axis["centre"]))
        else:
            distance += axis["missing"] if value is None else dict(axis["costs"]).get(value, axis["other"])
    return math.exp(-distance)


def vote(presence: float, n_bags: int) -> float:
    """Return the log-odds of a concept's presence, smoothed by the number of training bags."""
    return math.log((n_bags * presence + 1) / (n_bags * (1 - presence) + 1))


class Source:
    """A row as its table holds it, or None where a lookup finds none. It is read when a case first has it."""

    def __init__(self, row: Any, join: dict[str, Any], place: int = 0) -> None:
        self.row, self.join, self.place = row, join, place
        moments: Any = read_value(row, join["time"]) if join.get("time") else (0, 0)
        self.time, self.last_moment = moments

    @cached_property
    def _undated(self) -> dict[str, Any]:
        return {name: read_value(self.row, each) for name, each in self.join["columns"].items()}

    def values(self, as_of: Any) -> dict[str, Any]:
        dates = self.join["dates"].items()
        return self._undated | {name: known_date(self.row, column, as_of) for name, column in dates}


class Database:
    """Tables of rows by name. A table is indexed when it is first joined, and a row read when it joins."""

    def __init__(self, tables: Any, *, one_id: bool = False) -> None:
        self._one_id, self._histories = one_id, dict[Any, list[Source]]()
        self._rows, self._index = cache(lambda table: list(look_up(tables, table))), cache(self._indexed)

    def follow(self, joins: list[dict[str, Any]], start: dict[str, Source], as_of: Any) -> list[Any]:
        """Return each way through the joins, as the row that it takes from each."""
        paths = [start]
        for join in joins:
            found = ((path, self._matches(join, path[join["parent"]].row, as_of)) for path in paths)
            paths = [path | {join["name"]: source} for path, sources in found for source in sources]
        return paths

    def _matches(self, join: dict[str, Any], parent: Any, as_of: Any) -> list[Source]:
        """A row counts only if its time, or the whole day or month that it names, is before the as-of."""
        key = () if self._one_id else key_of(parent, join["parent_keys"])
        found = [] if key is None else self._history(join, key)
        if as_of is not None and join["time"]:
            start, stop = 0, bisect_left(found, as_of, key=lambda each: each.last_moment)
            if "windows" in join:  # earlier rows are in none
                longest, most_rows = join["windows"]
                start = bisect_left(found, -longest, key=lambda each: each.last_moment - as_of)
                start = max(min(start, stop - most_rows), 0)
            found = found[start:stop]
        return (found[:1] or [Source(None, join)]) if join["lookup"] else found

    def _history(self, join: dict[str, Any], key: tuple[str, ...]) -> list[Source]:
        if (id(join), key) not in self._histories:
            rows, places = self._rows(join["table"]), self._index(join["table"], *join["keys"])[key]
            dated = [each for place in places if (each := Source(rows[place], join, place)).time is not None]
            self._histories[id(join), key] = sorted(dated, key=lambda each: (each.last_moment, each.time))
        return self._histories[id(join), key]

    def _indexed(self, table: str, *keys: str) -> dict[Any, list[int]]:
        places = defaultdict(list)
        for place, row in enumerate(self._rows(table)):
            places[() if self._one_id else key_of(row, keys)].append(place)
        return places


def read_bag(rows: Any, case: Any, as_of: Any, schema: dict[str, Any]) -> Bag:
    """Take one id's rows for a database of one table. Without a bag table, its first row has the as-of."""
    if not isinstance(rows, Database):
        rows = [rows] if isinstance(rows, dict) else list(rows)
        if not rows and case is None and not schema["time"]:
            raise ValueError("A bag needs at least one row.")
        case, rows = next(iter(rows), None) if case is None else case, Database({"rows": rows}, one_id=True)
    return read_case(rows, case, as_of, schema)


def read_case(tables: Any, case: Any, as_of: Any, schema: dict[str, Any]) -> Bag:
    """Follow the joins from a case to the values that the model uses, up to the as-of."""
    database, bag = tables if isinstance(tables, Database) else Database(tables), Bag()
    if as_of is None:
        as_of = look_up(case, name) if (name := schema["as-of"]["column"]) else schema["as-of"]["time"]
    bag.as_of = as_of = schema["time"] and read_value({"as_of": as_of}, schema["time"])[0]
    if as_of is None and case is not None and schema["as-of"]["needed"]:
        raise ValueError("This model needs an as-of time for each case. Give one with as_of=.")
    [start] = database.follow(schema["lookups"], {"cases": Source(case, schema["case"])}, as_of)
    bag.features = Row(item for source in start.values() for item in source.values(as_of).items())
    for table, joins in schema["tables"].items():
        bag[table], timed = [], [join["name"] for join in joins if join["time"] and not join["lookup"]]
        for path in sorted(database.follow(joins, start, as_of), key=lambda path: path[table].place):
            bag[table].append(row := Row())
            row.time = max([path[name].time for name in timed], default=0)  # the latest on its path
            for join in joins:
                row.update(path[join["name"]].values(as_of))
        bag[table].sort(key=lambda row: row.time)
    return bag


def key_of(row: Any, names: Iterable[str]) -> tuple[str, ...] | None:
    """7, 7.0 and "7" are one key. One with a missing part is None."""
    parts = [as_text(look_up(row, name)) for name in names]
    return tuple(map(id_key, parts)) if all(parts) else None


def read_value(row: Any, column: dict[str, Any]) -> Any:
    return column["reader"](look_up(row, column["name"]), column)


def known_date(row: Any, column: dict[str, Any], as_of: Any) -> Any:
    """A date is missing until it has passed, and a year of two digits is not in the future."""
    if not isinstance(as_of, datetime):
        return read_value(row, column)[0]
    date, last_moment = read_value(row, column | {"last year": max(column["last year"] or 0, as_of.year)})
    return date if date and last_moment < as_of else None


def look_up(row: Any, name: str) -> Any:
    """A name may differ in letter case, or have spaces or a byte order mark around it."""
    if row is None or name in row:
        return row and row[name]
    tidy = {str(key).lstrip("\ufeff").strip(): value for key, value in row.items()}
    for found in [name, *(key for key in tidy if key.casefold() == name.casefold())]:
        if found in tidy:
            return tidy[found]
    if "," not in name:
        raise KeyError(name)
    first, *rest = (as_text(look_up(row, part.strip())) for part in name.split(","))  # as in --time Date,Time
    ends = zip("-- ::" if rest[1:] else " ", rest, strict=False)
    end = "".join(mark + part.removeprefix("0 days ") for mark, part in ends if part not in MISSING_NUMBERS)
    return None if first in MISSING_NUMBERS else first.removesuffix(" 00:00:00") + end


def as_text(value: Any) -> str:
    """One missing value makes a frame's integers floats, so 7.0 is `7`."""
    text = "" if is_missing(value) else str(value).strip()
    return text.removesuffix(".0") if isinstance(value, Number) else text


def as_category(value: Any, spelling: dict[str, Any]) -> str | None:
    return None if is_missing(value) else read_level(as_text(value), spelling)


def as_number(value: Any, spelling: dict[str, Any]) -> float:
    """In a column of numbers and words, whatever is not a plain number is missing."""
    is_word = spelling["mixed"] and not is_plain_number(str(value).strip().replace(",", "."), ".")
    if is_missing(value) or is_word:
        return math.nan
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str) or not isinstance(value, SupportsFloat):
        return read_number(str(value), spelling)
    number = float(str(value) if type(value).__name__ == "float32" else value)  # as its shortest decimal
    if spelling["float32"] and array("f", [number])[0] == number:  # a frame's `to_dict` widens them
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        number = next(each for each in shorter if array("f", [each])[0] == number)
    return math.nan if number in spelling["missing numbers"] else number


def as_date(value: Any, spelling: dict[str, Any]) -> tuple[Any, Any]:
    """Return a time, in UTC if it had a zone, and the last moment of the day or month that it may name."""
    if is_missing(value) or (text := str(value).strip()) in (*MISSING_NUMBERS, "NaT", *spelling["missing"]):
        return None, None
    if (found := read_date(text, spelling["order"], spelling["last year"])) is None:
        raise ValueError(f"{value!r} is not a date.")
    (moment, precision), zone, epoch = found, zone_named(spelling["zone"]), datetime(1970, 1, 1)
    start = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    time = epoch + timedelta(microseconds=microseconds(start if spelling["zoned"] else moment))
    try:
        if precision in ("instant", "day") and (trained := spelling["precision"]) != "instant":
            # A typed column holds a day as its midnight. In a database, the coarsest time on a path counts.
            midnight = (local := start.astimezone(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
            if (precision == "instant" and local == midnight) or spelling.get("on a path"):
                start, precision = midnight if trained == "day" else local, trained
        days, months = PERIODS.get(precision, (0, 0))
        years, month = divmod(start.month - 1 + months, 12)
        end = start.replace(year=start.year + years, month=month + 1) + timedelta(days)
        return time, epoch + timedelta(microseconds=microseconds(end) - (precision != "instant"))
    except (ValueError, OverflowError):  # 9999-12-31 never ends
        return time, datetime.max


def as_plain_time(value: Any, spelling: dict[str, Any]) -> tuple[Any, Any]:
    """Return an exact fraction, so that no row falls on the wrong side of a window's edge. See `as_date`."""
    number, ticks = as_number(value, spelling), spelling["per_unit"]
    number /= spelling["seconds"] if isinstance(value, timedelta) else 1
    time = None if math.isnan(number) else Fraction(math.floor(number * ticks + 0.5), ticks)
    return time, time
