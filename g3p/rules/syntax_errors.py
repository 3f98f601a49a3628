"""Faults in rule text, shown with a caret and, where there is one, a suggestion."""

import re
from collections.abc import Collection

from lark import Lark, Token

from g3p.errors import RuleError, suggestion
from g3p.rules.printing import visible

_CONTEXT = 60  # characters shown on each side of the caret
_DESCRIPTIONS = {
    "WORD": "a name",
    "STRING": "a name",
    "NUMBER": "a number",
    "INEQUALITY": "<=, <, >, >=",
    "EQUALS": "=",
    "DIFFERS": "!=",
    "_PLUS_MINUS": "±",
    "UNIT": "SECONDS, MINUTES, HOURS, DAYS, WEEKS",
    "$END": "the end",
}
_OPENERS = ("IF", "SOME", "EVERY", "NO", "AT", "COUNT", "MEAN", "SUM", "LAST", "CHANGE", "NEAR")
_HABITS = {  # what people bring from other languages, and what it is here
    "&": "AND",
    "|": "OR",
    "any": "SOME",
    "exists": "SOME",
    "all": "EVERY",
    "each": "EVERY",
    "none": "NO",
    "avg": "MEAN",
    "average": "MEAN",
    "null": "MISSING",
    "with": "HAS",
    "fi": "IF",
}


def pointing_at(text: str, position: int, message: str) -> RuleError:
    """An error that shows the line with a caret under `position`."""
    before = re.split(r"[\r\n]", text[:position])[-1]
    after = re.split(r"[\r\n]", text[position:])[0]
    before = "..." + before[-_CONTEXT:] if len(before) > _CONTEXT else before
    after = after[:_CONTEXT] + "..." if len(after) > _CONTEXT else after
    before, after = (visible(part.replace("\t", " ")) for part in (before, after))
    return RuleError(f"{message}\n  {before}{after}\n  {' ' * len(before)}^")


def unexpected(
    text: str, position: int, previous: Token | None, accepted: Collection[str], parser: Lark
) -> RuleError:
    """The error for text that cannot go on at `position`, where the terminals `accepted` could."""
    found = match.group() if (match := re.match(r"[\w.-]{1,40}|\S", text[position:])) else ""
    wanted = sorted({_DESCRIPTIONS.get(name) or parser.get_terminal(name).pattern.value for name in accepted})
    keywords = [word for word in wanted if word.isalpha()]
    if "NEAR" in accepted and "WORD" in accepted:
        wanted = ["a condition"]
    elif "WORD" in accepted:
        wanted = [word for word in wanted if word not in _OPENERS]
    hint = _keyword_hint(found, keywords)
    after_name = "INEQUALITY" in accepted and previous is not None and previous.type == "WORD"
    if after_name and not hint and previous is not None:
        if misspelt := _keyword_hint(previous, _OPENERS):  # it passed for a column's name
            return pointing_at(text, previous.start_pos or 0, f"Unknown word {str(previous)!r}.{misspelt}")
        if found[:1].isalnum():
            hint = " Put a name with spaces in double quotes."
    if found in ('"', "'") and "STRING" in accepted:
        return pointing_at(text, position, "This quote is never closed.")
    if found in ("<", ">") and previous == "=":
        hint = f" Did you mean '{found}='?"
    if found == "," and previous is not None and previous.type == "NUMBER":
        hint = " Numbers take a decimal point and no thousands separator."
    if "UNIT" in accepted and found.lower().rstrip("s") in ("month", "year"):
        hint = " Months and years differ in length: give the DAYS."
    options = wanted[0] if len(wanted) == 1 else f"one of: {', '.join(wanted)}"
    problem = f"Unexpected {found!r}" if found else "The rule ends too soon"
    return pointing_at(text, position, f"{problem}; expected {options}.{hint}")


def _keyword_hint(word: str, keywords: Collection[str]) -> str:
    return suggestion(_HABITS.get(word.lower(), word), keywords)
