"""How an exported Python module reads its input. `python_source` copies what it needs of this."""

import math
from numbers import Number
from typing import Any, SupportsFloat

from g3p.data.dates import microseconds, parse_date
from g3p.data.meaning import read_level, read_number
from g3p.data.numerals import MISSING_NUMBERS

Row = dict[Any, Any]


def _read(rows: Any, columns: dict[str, Any]) -> list[Row]:
    read = [_typed(row, columns) for row in ([rows] if isinstance(rows, dict) else rows)]
    if not read:
        raise ValueError("A bag needs at least one row.")
    return read


def _typed(row: Row, columns: dict[str, Any]) -> Row:
    return {name: _as_cell(_cell(row, name), spelling) for name, spelling in columns.items()}


def _read_timed(rows: Any, columns: dict[str, Any], time: dict[str, Any], end: int | None) -> list[Row]:
    """The rows from before `end`, in order of time. Under the key None, each has its ticks before the end."""
    timed = [(_ticks(_cell(row, time["name"]), time), row) for row in rows]
    kept = [(tick, row) for tick, row in timed if tick is not None and (end is None or tick < end)]
    kept.sort(key=lambda pair: pair[0])
    return [
        {**_typed(row, columns), None: (kept[-1][0] if end is None else end) - tick} for tick, row in kept
    ]


def _end(as_of: Any, heads: list[Row], time: dict[str, Any]) -> int | None:
    """The ticks of the as-of that was given, or else of the one in the first of `heads`."""
    if as_of is None and heads and time["as-of column"]:
        as_of = _cell(heads[0], time["as-of column"])
    end = _ticks(time["as-of time"] if as_of is None else as_of, time)
    if end is None and heads and (time["as-of column"] or time["as-of time"]):
        raise ValueError("This model needs an as-of time for each case.")
    return end


def _ticks(cell: Any, time: dict[str, Any]) -> int | None:
    if not time["dated"]:
        number = _as_cell(cell, time)
        return None if math.isnan(number) else math.floor(number * time["ticks per unit"] + 0.5)
    if _is_missing(cell) or (text := str(cell).strip()) in (*MISSING_NUMBERS, "NaT", *time["missing"]):
        return None
    if (moment := parse_date(text, time["order"])) is None:
        raise ValueError(f"{cell!r} is not a date.")
    return microseconds(moment)


def _by_case(rows: Any, cases: Any, bag: str) -> list[tuple[list[Row], Row]]:
    def key(row: Row) -> str:
        return str(_cell(row, bag)).strip().removesuffix(".0")

    by_id: dict[str, list[Row]] = {}
    for row in rows:
        by_id.setdefault(key(row), []).append(row)
    return [(by_id.get(key(case), []), case) for case in cases]


def _cell(row: Row, name: str) -> Any:
    """A name may differ in letter case, or have spaces or a byte order mark around it."""
    if name in row:
        return row[name]
    tidy = {str(key).lstrip("\ufeff").strip(): cell for key, cell in row.items()}
    for found in [name, *(key for key in tidy if key.casefold() == name.casefold())]:
        if found in tidy:
            return tidy[found]
    raise KeyError(name)


def _as_cell(cell: Any, description: dict[str, Any]) -> Any:
    if "levels" in description:
        whole = isinstance(cell, Number) and str(cell).endswith(".0")  # one gap makes integers floats
        return None if _is_missing(cell) else read_level(str(cell)[: -2 if whole else None], description)
    if _is_missing(cell):
        return math.nan
    if isinstance(cell, str) or not isinstance(cell, SupportsFloat):
        return read_number(str(cell), description)
    return math.nan if float(cell) in description["missing numbers"] else float(cell)


def _is_missing(cell: Any) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaN", "<NA>", "NaT"))
