"""What an exported Python module reads its input and computes with. Each export copies only what it needs."""

import math
import statistics  # noqa: F401  # for the records of functions
from array import array
from collections.abc import Iterable
from datetime import datetime, timedelta
from fractions import Fraction
from numbers import Number
from typing import Any, NamedTuple, SupportsFloat

from g3p.data.dates import has_passed, microseconds, read_date, zone_named
from g3p.data.meaning import id_key, read_level, read_number
from g3p.data.numerals import MISSING_NUMBERS, is_plain_number


class Row(dict[str, Any]):
    """A row's values. A missing number is NaN, and anything else that is missing is None."""

    def __init__(self, values: dict[str, Any], time: Any) -> None:
        super().__init__(values)
        self.time = time


class Bag(NamedTuple):
    rows: list[Row]  # in order of time
    features: dict[str, Any]
    as_of: Any  # or, if there is none, the time of the last row
    tables: Any = None  # of a database: the same case with the rows of each table


def is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "NaN", "<NA>", "NaT"))


def present(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if not is_missing(value)]


def rounded(value: float, magnitude: float | None = None, digits: int = 13) -> float:
    """Round to so many digits of the inputs' magnitude, so that 4.1 + 16.1 + 9.8 is 30."""
    if not value or not math.isfinite(value):
        return float(value)
    scale = float(f"1e{min(max(digits - 1 - math.floor(math.log10(magnitude or abs(value))), 0), 308)}")
    return round(value * scale) / scale


def add_up(values: list[float]) -> float:
    return rounded(sum(values), sum(map(abs, values)))


def only_row(bag: Bag) -> Row:
    if len(bag.rows) != 1:
        raise ValueError(f"This model takes one row for each case, not {len(bag.rows)}.")
    return bag.rows[0]


def recent(bag: Bag, length: Any) -> list[Row]:
    return [row for row in bag.rows if bag.as_of - row.time <= length]


def followed(rows: list[Row], firsts: list[Row], thens: list[Row], within: Any = None) -> list[Row]:
    """Return those of `firsts` that one of `thens` follows."""
    is_first, is_then = set(map(id, firsts)), set(map(id, thens))
    found, follower = [], None
    for row in reversed(rows):
        if (
            id(row) in is_first
            and follower is not None
            and (not within or follower.time - row.time <= within)
        ):
            found.append(row)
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


def noisy_or(bag: Bag, concept: dict[str, Any]) -> float:
    return 1 - math.prod(1 - belonging(row | bag.features, concept) for row in bag.rows)


def most_likely_cause(bag: Bag, concept: dict[str, Any]) -> float:
    return max((belonging(row | bag.features, concept) for row in bag.rows), default=0.0)


def belonging(row: dict[str, Any], concept: dict[str, Any]) -> float:
    distance = 0.0
    for name, centre, scale, fill, special in concept["numeric"]:
        missing = math.isnan(row[name]) or row[name] in special
        distance += square(scale * ((fill if missing else row[name]) - centre))
    for name, costs, other, missing in concept["categorical"]:
        distance += missing if row[name] is None else costs.get(row[name], other)
    return math.exp(-distance)


def vote(presence: float, n_bags: int) -> float:
    """Return the log-odds of a concept's presence, smoothed by the number of training bags."""
    return math.log((n_bags * presence + 1) / (n_bags * (1 - presence) + 1))


def read_bag(rows: Any, case: Any, as_of: Any, schema: dict[str, Any]) -> Bag:
    """Take the values that the model uses from the raw rows and the case, up to the as-of."""
    rows, time = [rows] if isinstance(rows, dict) else list(rows), schema["time"]
    if not rows and case is None and time is None:
        raise ValueError("A bag needs at least one row.")
    end, timed = None, [(0, row) for row in rows]
    if time is not None:
        end = read_as_of(as_of, rows if case is None else [case], schema)
        timed = [(read_value(row, time, schema, end), row) for row in rows]
        timed = [(when, row) for when, row in timed if when is not None and (end is None or when < end)]
        timed.sort(key=lambda pair: pair[0])
    kept = [
        Row({name: read_value(row, name, schema, end) for name in schema["rows"]}, when)
        for when, row in timed
    ]
    features = {}
    for name in schema["features"]:  # without a bag table, a feature is repeated on each row
        holders = [case] if case is not None else [row for _, row in timed[:1]] or [{name: None}]
        features[name] = read_value(holders[0], name, schema, end)
    return Bag(kept, features, kept[-1].time if end is None and kept else end)


class Database:
    """Tables of rows by name. Each is indexed by its keys when it is first joined."""

    def __init__(self, tables: Any) -> None:
        self._tables, self._rows, self._indexes = tables, dict[str, list[Any]](), dict[str, Any]()

    def matches(self, join: dict[str, Any], parent: Any, schema: dict[str, Any]) -> list[Any]:
        """Return the rows that have a parent's keys, each as its time, its place and itself."""
        if (name := join["name"]) not in self._indexes:
            if join["table"] not in self._rows:
                self._rows[join["table"]] = list(look_up(self._tables, join["table"]))
            self._indexes[name], time = {}, f"{name}.{join['time']}"
            for place, row in enumerate(self._rows[join["table"]]):
                when = join["time"] and read_value({time: look_up(row, join["time"])}, time, schema)
                if when is not None or not join["time"]:
                    self._indexes[name].setdefault(key_of(row, join["keys"]), []).append((when, place, row))
        key = None if parent is None else key_of(parent, join["parent_keys"])
        return [] if key is None else self._indexes[name].get(key, [])


def read_case(tables: Any, case: Any, as_of: Any, schema: dict[str, Any]) -> Bag:
    """Follow the joins from a case. At every step, a row counts only if its time is before the as-of."""
    database = tables if isinstance(tables, Database) else Database(tables)
    end = read_as_of(as_of, [case], schema) if schema["time"] else None
    paths: dict[str, list[dict[str, Any]]] = {"cases": [{"cases": (None, 0, case)}]}  # by table of rows
    joins = schema["joins"]

    def is_past(when: Any, name: str) -> bool:
        if when is None or end is None or (precision := joins[name]["precision"]) == "instant":
            return when is None or end is None or when < end
        local = when.replace(tzinfo=zone_named("")).astimezone(
            zone_named(schema["columns"][schema["time"]][1]["zone"])
        )
        start = local.replace(hour=0, minute=0, second=0, microsecond=0) if precision == "day" else local
        return has_passed(start, precision, end)

    for name, join in joins.items():
        above = paths[joins.get(join["parent"], {"rows of": "cases"})["rows of"]]
        paths[join["rows of"]] = []
        for path in above:
            found = [
                each
                for each in database.matches(join, path[join["parent"]][2], schema)
                if is_past(each[0], name)
            ]
            found = found if join["many"] or join["dates"] else found[:1] or [(None, 0, None)]
            paths[join["rows of"]] += [path | {name: each} for each in found]

    def row_of(path: dict[str, Any], names: list[str]) -> Row:
        times = [path[name][0] for name in path.keys() & joins if joins[name]["many"] or joins[name]["dates"]]
        row = Row({}, max(present(times), default=0))
        for name in names:
            join, column = schema["sources"].get(name, (None, None))
            value = path[join][2] and look_up(path[join][2], column) if join else None
            row[name] = read_value({name: value}, name, schema, end) if join else row.time
        return row

    bag = Bag([], row_of(paths["cases"][0], schema["features"]), end, {})
    for table, names in schema["rows"].items():
        in_order = sorted(paths[table], key=lambda path: path[table][1])
        rows = sorted((row_of(path, names) for path in in_order), key=lambda row: row.time)
        rows = [row for row in rows if is_past(row.time or None, table)]
        bag.tables[table] = bag._replace(rows=rows, as_of=rows[-1].time if end is None and rows else end)
    return bag


def key_of(row: Any, names: Iterable[str]) -> tuple[str, ...] | None:
    """7, 7.0 and "7" are one key. One with a missing part is None."""
    parts = ["" if is_missing(each := look_up(row, name)) else str(each).strip() for name in names]
    return tuple(map(id_key, parts)) if all(parts) else None


def read_as_of(given: Any, heads: list[Any], schema: dict[str, Any]) -> Any:
    """Return the as-of that was given, or else the one in the first of `heads`."""
    if given is None and heads and schema["as-of column"]:
        given = look_up(heads[0], schema["as-of column"])
    end = read_value(
        {schema["time"]: schema["as-of time"] if given is None else given}, schema["time"], schema
    )
    if end is None and heads and schema["needs as-of"]:
        raise ValueError("This model needs an as-of time for each case. Give one with as_of=.")
    return end


def read_value(row: Any, name: str, schema: dict[str, Any], end: Any = None) -> Any:
    """A date is missing until it has passed."""
    reader, spelling = schema["columns"][name]
    value = look_up(row, name if name in row else spelling.get("source", name))
    if reader is not as_date or not isinstance(end, datetime):
        return reader(value, spelling)
    if not spelling["orders rows"]:  # a year of two digits is not in the future
        spelling = spelling | {"last year": max(spelling["last year"] or 0, end.year)}
    return as_date(value, spelling, end)


def look_up(row: Any, name: str) -> Any:
    """A name may differ in letter case, or have spaces or a byte order mark around it."""
    if name in row:
        return row[name]
    tidy = {str(key).lstrip("\ufeff").strip(): value for key, value in row.items()}
    for found in [name, *(key for key in tidy if key.casefold() == name.casefold())]:
        if found in tidy:
            return tidy[found]
    raise KeyError(name)


def rows_of_cases(rows: Any, cases: Any, bag: str) -> list[tuple[list[Any], Any]]:
    by_id: dict[Any, list[Any]] = {}
    for row in rows:
        by_id.setdefault(key_of(row, [bag]), []).append(row)
    return [(by_id.get(key_of(case, [bag]), []), case) for case in cases]


def as_category(value: Any, spelling: dict[str, Any]) -> str | None:
    whole = isinstance(value, Number) and str(value).endswith(".0")  # one missing value makes integers floats
    return None if is_missing(value) else read_level(str(value)[: -2 if whole else None], spelling)


def as_number(value: Any, spelling: dict[str, Any]) -> float:
    if is_missing(value):
        return math.nan
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str) or not isinstance(value, SupportsFloat):
        return read_number(str(value), spelling)
    number = float(str(value) if type(value).__name__ == "float32" else value)  # as its shortest decimal
    if spelling.get("float32") and array("f", [number])[0] == number:  # a frame's `to_dict` widens them
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        number = next(each for each in shorter if array("f", [each])[0] == number)
    return math.nan if number in spelling["missing numbers"] else number


def as_mixed(value: Any, spelling: dict[str, Any]) -> float:
    """Among numbers and words, whatever is not a plain number is missing."""
    return as_number(value, spelling) if is_plain_number(str(value).strip(), ".") else math.nan


def as_date(value: Any, spelling: dict[str, Any], end: datetime | None = None) -> datetime | None:
    """Return a time without a zone, in UTC if it had one; or None if its period is not over by `end`."""
    if is_missing(value) or (text := str(value).strip()) in (*MISSING_NUMBERS, "NaT", *spelling["missing"]):
        return None
    if (found := read_date(text, spelling["order"], spelling["last year"])) is None:
        raise ValueError(f"{value!r} is not a date.")
    moment, precision = found
    if spelling["precision"] != "instant" and precision == "instant" and moment.time() == datetime.min.time():
        precision = spelling["precision"]  # a typed column holds a day as its midnight
    local = moment if moment.tzinfo else moment.replace(tzinfo=zone_named(spelling["zone"]))
    if end is not None and not has_passed(local, precision, end):
        return None
    return datetime(1970, 1, 1) + timedelta(microseconds=microseconds(local if spelling["zoned"] else moment))


def as_plain_time(value: Any, spelling: dict[str, Any]) -> Fraction | None:
    """Return an exact fraction, so that no row falls on the wrong side of a window's edge."""
    number, ticks = as_number(value, spelling), spelling["ticks per unit"]
    number /= spelling["seconds per unit"] if isinstance(value, timedelta) else 1
    return None if math.isnan(number) else Fraction(math.floor(number * ticks + 0.5), ticks)
