"""What a cell of new data means to a model. This needs only `numerals`, so that an export can carry it.

A `description` is what `Spelling.description` gives: plain data.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from g3p.data.numerals import MISSING_NUMBERS, OTHER_MARK, is_code, parse_duration, parse_number

TRUTH_NUMBERS = {"true": "1", "false": "0"}

_TRUTHS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("1", "0"))
_WRITTEN_GAPS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_WORDS = re.compile(r"[^\W\d_]{3,}([\s_-]\w+)*")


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
