"""Numbers as people write them: either decimal mark, grouped thousands, a currency or percent sign."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

MISSING_NUMBERS = frozenset(
    spelling
    for marker in ("", "?", "-", "--", "–", "—", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None")
    for spelling in (marker, marker.lower(), marker.upper())
) | {"NaT", "#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
OTHER_MARK = {".": ",", ",": "."}

_UNIT = re.compile(r"[%$€£¥]")
_NUMBER = r"[+-]?(?:(?:\d+(?:[{0}]\d*)?|[{0}]\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"  # with the decimal mark
_PLAIN = {mark: re.compile(_NUMBER.format(mark), re.I | re.A) for mark in OTHER_MARK}
_GROUPS = r"[+-]?[1-9]\d?\d?([{1} '’\u00a0\u202f\u2009])(?:\d\d\d?\1)*\d\d\d(?:[{0}]\d*)?"  # and the other
_GROUPED = {mark: re.compile(_GROUPS.format(mark, other), re.A) for mark, other in OTHER_MARK.items()}
_CODE = re.compile(r"0\d+|-?(\d{17,}|9\d{15})")
_MEASURE = re.compile(r"[-+−]?[\d.,]*\d ?([^\W\d_]{1,6}[23]?(/\w{1,6})?|°[CF]?|/\w{1,6})")


def parse_number(cell: str, mark: str) -> float | None:
    """The number in a cell under a decimal mark, or None if it holds none."""
    if not is_plain_number(cell, mark):
        cell = _UNIT.sub("", cell, count=1).strip().replace("−", "-")
        if cell.startswith("(") and cell.endswith(")"):  # an accountant's negative
            cell = "-" + cell[1:-1].strip()
        elif cell.endswith("-") and mark in cell:  # without the mark, `2-` may be a grade
            cell = "-" + cell[:-1]
        if grouped := _GROUPED[mark].fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        if not is_plain_number(cell, mark):
            return None
    return float(cell.replace(mark, "."))


def parse_duration(cell: str) -> float | None:
    """The seconds in the likes of 3 days 08:00:00 and 14:30:05, or None."""
    found = re.fullmatch(r"(?:(-?\d+) days?,? ?\+?)?(?:(\d+):(\d\d):(\d\d(?:\.\d+)?))?", cell, re.A)
    parts = zip(found.groups(), (86400, 3600, 60, 1), strict=True) if found and cell else None
    return None if parts is None else sum(float(part or 0) * seconds for part, seconds in parts)


def is_plain_number(cell: str, mark: str) -> bool:
    return _PLAIN[mark].fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    """Whether a cell holds a number under either decimal mark."""
    return any(parse_number(cell, mark) is not None for mark in OTHER_MARK)


def is_code(cell: str) -> bool:
    """Whether digits would lose something as a number: a leading zero, or more of them than a float holds."""
    return _CODE.fullmatch(cell) is not None


def unit_of(cell: str) -> str:
    """The currency or percent sign in a cell, or nothing."""
    return found[0] if (found := _UNIT.search(cell)) else ""


def common_unit(cells: Sequence[str]) -> str | None:
    """The unit that follows the number in nearly every cell, such as `kg`."""
    units = Counter(found[1] for found in map(_MEASURE.fullmatch, cells) if found)
    return next((unit for unit, count in units.items() if count >= max(3, 0.9 * len(cells))), None)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells call for: `1,5` and `1.234,5` call for a comma, `1,234` for neither."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), 2000)
    lead = sum((parse_number(cell, ",") is None) - (parse_number(cell, ".") is None) for cell in marked)
    return "." if lead > 0 else "," if lead < 0 else None
