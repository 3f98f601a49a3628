"""Reading a variable from the texts of its bands, and fitting it to the columns of a data set."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

from g3p.data.columns import Column
from g3p.errors import RuleError
from g3p.models.variables import MISSING, OTHER, Variable
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import IsMissing, Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import NUMERAL, visible
from g3p.rules.values import Value

LABEL = r'"(?:\\.|[^"\\])*"|[^\s,"#]+?'
UNSIGNED = r"(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
SIGN = "[-+−–]"
NUMBER = rf"(?:{SIGN}\s*)?{UNSIGNED}"

_EDGE = rf"{NUMBER}%?"
_UNCOMMENTED = re.compile(r'(?:"(?:\\.|[^"\\])*"|[^"#])*+')
_PART = re.compile(r'\s*(?:or\s+)?((?:"(?:\\.|[^"\\])*"|[^",])++)(?:,|$)', re.IGNORECASE)
_RANGES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"up to (?P<high>{_EDGE})",
        rf"over (?P<low>{_EDGE})(?: to (?P<high>{_EDGE}))?",
        rf"(?P<least>{_EDGE}) (?:or more|to (?P<high>{_EDGE}))",
    )
]
_Range = tuple[float, float]  # over the one, and up to the other


def parse_number(text: str) -> float:
    plain = re.sub(r"\s", "", re.sub("[−–]", "-", text))
    number = float(plain.removesuffix("%"))
    if not math.isfinite(number):
        raise RuleError(f"The number {text} is too large.")
    return float(Decimal(repr(number)).scaleb(-2)) if plain.endswith("%") else number


def parse_value(text: str) -> Value:
    """Read a value such as `COUNT OF rows (IN THE LAST 30 DAYS)`."""
    condition = parse_rule(f"{_uncommented(text)} IS MISSING").condition
    if not isinstance(condition, IsMissing):
        raise RuleError(f"{visible(text)!r} is a rule, and only a value such as MEAN OF spend has bands.")
    return condition.value


def parse_bands(value: Value, bands: Sequence[tuple[float, str]]) -> Variable:
    """The variable with these points and bands, which may come in any order."""
    counts = Variable(value, ()).is_count
    parts = [(place, part) for place, (_, text) in enumerate(bands) for part in _parts(text)]
    others = [place for place, part in parts if part.lower() in (OTHER, "any value")]
    missing = [place for place, part in parts if re.fullmatch(rf"{MISSING}|no \S+", part, re.IGNORECASE)]
    counts &= not any(part.lower().startswith(("up to", "over", "any")) for _, part in parts)
    ranges, listed = list[tuple[_Range, int]](), list[tuple[Any, int]]()
    for place, part in parts:
        if found := _range(f"{part} to {part}" if counts and part.isdecimal() else part):
            ranges.append((found, place))
        elif not re.fullmatch(rf"{OTHER}|any value|{MISSING}|no \S+", part, re.IGNORECASE):
            listed.append((part, place))
    ranges.sort()
    if bool(ranges) + len(others) != 1:
        raise RuleError(
            f"Bands are either ranges, such as 'up to 5' and 'over 5', or have one for '{OTHER}'."
        )
    spans = [span for span, _ in ranges] or [(-math.inf, math.inf)]
    gap = any(below[1] != above[0] for below, above in pairwise(spans))
    if gap or spans[0][0] > (-1 if counts else -math.inf) or spans[-1][1] < math.inf:
        raise RuleError("The bands must cover every number once: each starts where the one below it ends.")
    order = [place for _, place in ranges] + others
    if len(set(order)) < len(order):
        raise RuleError("A band holds one range. Give the other a line of its own.")
    if len(missing) > 1 or not (missing or Variable(value, ()).is_count):
        raise RuleError(f"Exactly one band must say '{MISSING}', as in 'over 5, or {MISSING}'.")
    order += [place for place in range(len(bands)) if place not in order]
    variable = Variable(
        value,
        tuple(bands[place][0] for place in order),
        tuple(high for _, high in spans[:-1]),
        tuple(
            sorted(
                ((_member(part, bool(ranges)), order.index(place)) for part, place in listed),
                key=lambda each: each[1],
            )
        ),
        order.index(missing[0]) if missing else 0,
    )
    if problem := variable.fault():
        raise RuleError(problem)
    return variable


def bound_variable(variable: Variable, columns: Sequence[Column], tabular: bool) -> Variable:
    """The variable with what it lists as categories or as numbers, whichever its column holds."""
    by_name, subject = {each.name: each for each in columns}, variable.subject
    if variable.is_categorical and all(NUMERAL.fullmatch(str(each)) for each, _ in variable.listed):
        plain: Any = bind_rule(Rule(replace(variable, listed=()).condition), columns).condition
        if plain.value.result(by_name.__getitem__).kind == "number":
            variable = replace(variable, listed=tuple((float(each), band) for each, band in variable.listed))
    bound: Any = bind_rule(Rule(variable.condition), columns).condition
    of_rows = not (variable.is_rule or subject.aggregated) and any(
        by_name[each].scope == "row" for each in bound.columns
    )
    if of_rows and not tabular:
        raise RuleError(f"{variable.name} has a value for each row. Aggregate it, as with MEAN OF or MAX OF.")
    return replace(variable, subject=bound if variable.is_rule else bound.value)


def _uncommented(text: str) -> str:
    kept = _UNCOMMENTED.findall(text)[0]
    return kept.strip() if text[len(kept) :].startswith("#") else text


def _parts(text: str) -> list[str]:
    text = _uncommented(text)
    if _PART.sub("", text):
        raise RuleError(f"Cannot read the band {visible(text[:60])!r}.")
    return [part.strip() for part in _PART.findall(text)]


def _range(text: str) -> _Range | None:
    if not (found := next(filter(None, (each.fullmatch(text) for each in _RANGES)), None)):
        return None
    ends = {name: parse_number(each) for name, each in found.groupdict().items() if each}
    return ends.get("low", ends.get("least", -math.inf) - 1), ends.get("high", math.inf)


def _member(text: str, numeric: bool) -> float | str:
    if numeric and re.fullmatch(_EDGE, text, re.IGNORECASE):
        return parse_number(text)
    if numeric or not re.fullmatch(LABEL, text):
        raise RuleError(
            f"Cannot read the band {visible(text[:60])!r}. Write a range as 'over 5 to 10', and put a "
            "category that has spaces in double quotes."
        )
    listing: Any = parse_rule(f"x IN {{{text}}}").condition
    return listing.categories[0]
