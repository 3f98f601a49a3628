"""What a value's text means: numbers as people write them, and a model's categories in other spellings.

This needs only the standard library, so that an export can carry it.

A `description` is what `Spelling.description` gives: plain data.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

MISSING_NUMBERS = frozenset(
    spelling
    for marker in ("", "?", "-", "--", "–", "—", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None")
    for spelling in (marker, marker.lower(), marker.upper())
) | {"NaT", "\\N", "#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
OTHER_MARK = {".": ",", ",": "."}

_UNIT = re.compile(r"[%$€£¥]")
_NUMBER = r"[+-]?(?:(?:\d+(?:[{0}]\d*)?|[{0}]\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"  # with the decimal mark
_PLAIN = {mark: re.compile(_NUMBER.format(mark), re.I | re.A) for mark in OTHER_MARK}
_GROUPS = r"[+-]?[1-9]\d?\d?([{1} '’\u00a0\u202f\u2009])(?:\d\d\d?\1)*\d\d\d(?:[{0}]\d*)?"  # and the other
_GROUPED = {mark: re.compile(_GROUPS.format(mark, other), re.A) for mark, other in OTHER_MARK.items()}
_CODE = re.compile(r"0\d+|-?(\d{17,}|9\d{15})")
_MEASURE = re.compile(r"[-+−]?[\d.,]*\d ?([^\W\d_]{1,6}[23]?(/\w{1,6})?|°[CF]?|/\w{1,6})")
TRUTH_NUMBERS = {"true": "1", "false": "0"}

_TRUTHS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0"))
_WRITTEN_GAPS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_WORDS = re.compile(r"[^\W\d_]{3,}([\s_-]\w+)*")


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


def id_key(text: str) -> str:
    """The one rule for ids: 7, 7.0, 7.00 and R's 7e+00 are one whole number, and 007 is other text."""
    if ("." in text or "e+" in text) and re.fullmatch(r"-?(0|[1-9]\d*)\.0+|-?\d(\.\d+)?e\+\d\d", text):
        return str(int(number)) if (number := Decimal(text)) == number.to_integral_value() else text
    return text


def read_level(cell: str, description: Mapping[str, Any]) -> str | None:
    """The level that a cell's text stands for, as training spelt it; or None if it is missing."""
    cell = cell.strip()
    if cell in description["levels"]:
        return cell
    if cell in ("", "?") or {cell, cell.removesuffix(".0")} & set(description["missing"]):
        return None
    number = _numeral(cell) if description["numerals"] and not is_code(cell) else None
    return description["numerals"].get(number) or description["aliases"].get(cell, cell)


def read_number(cell: str, description: Mapping[str, Any]) -> float:
    """The number that a cell's text stands for, or NaN. Training's decimal mark settles what is ambiguous."""
    cell, mark = cell.strip(), description["decimal"]
    if cell in MISSING_NUMBERS or cell in description["missing"]:
        return math.nan
    cell = cell.removesuffix(description["unit"]).rstrip()
    for each in (mark, OTHER_MARK[mark]):
        if (number := parse_number(TRUTH_NUMBERS.get(cell.lower(), cell), each)) is not None:
            return math.nan if number in description["missing numbers"] else number
    if (seconds := parse_duration(cell)) is None:
        raise ValueError(f"{cell!r} is not a number.")
    return seconds


def are_truths(words: Iterable[str]) -> bool:
    """Whether these are the likes of yes and no."""
    return {word.lower() for word in words} in map(set, _TRUTHS)


def aliases_of(levels: Sequence[str], *, complete: bool) -> dict[str, str | None]:
    """Other spellings of some levels, and with None of a gap.

    Unless `complete`, training may have had other levels with those spellings, so only the surest count.
    """
    claims: dict[str, set[str | None]] = {gap: {None} for gap in _WRITTEN_GAPS if complete}
    for level in levels:
        forms = {unicodedata.normalize(form, level) for form in ("NFC", "NFD")}
        for word in _synonyms(level, levels, complete=complete):
            forms |= {word, word.lower(), word.upper(), word.title(), word.capitalize()}
        if complete:
            forms |= {level.replace("\xa0", " "), level.replace(" ", "\xa0")}
        for form in forms:
            claims.setdefault(form, set()).add(level)
    sure = (form for form in sorted(claims) if len(claims[form]) == 1 and form not in levels)
    return {form: claims[form].pop() for form in sure}


def numerals_of(levels: Sequence[str], *, complete: bool) -> dict[float, str]:
    """The levels that a number stands for, as 3.0 does for `3`, and 7 for `007`."""
    claims: dict[float, list[str]] = {}
    for level in levels:
        number = _numeral(level)
        if number is not None and abs(number) < 2**53 and (complete or not is_code(level)):
            claims.setdefault(number, []).append(level)
    return {number: meant[0] for number, meant in claims.items() if len(meant) == 1}


def _synonyms(level: str, levels: Sequence[str], *, complete: bool) -> list[str]:
    """The words that mean a level in any letter case. In codes and formulas, like `Co`, case counts."""
    word, words = level.lower(), {each.lower() for each in levels}
    pair = next((pair for pair in _TRUTHS if words <= set(pair)), None)
    if pair and (pair in _TRUTHS[:2] or (complete and len(words) == 2)):
        pairs = _TRUTHS if complete else {pair, _TRUTHS[0], _TRUTHS[-1]}
        found = [each[pair.index(word)] for each in pairs]
        return [*found, *(f"{each}.0" for each in found if each.isdigit())]
    plain = level in (word, level.upper(), level.title(), level.capitalize())
    return [level] if complete and plain and (_WORDS.fullmatch(level) or word == "no") else []


def _numeral(cell: str) -> float | None:
    """A comma is a decimal mark here, unless it might group thousands."""
    written = re.fullmatch(r"[+-]?\d+(\.\d*|,(?!\d{3}$)\d+)?", cell, re.A)
    return float(cell.replace(",", ".")) if written else None
