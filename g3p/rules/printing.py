"""Rules as text, which `parsing` reads back to an equal rule."""

import json
import re
from decimal import Decimal
from typing import Any, assert_never

from g3p.data.bags import Label
from g3p.data.columns import Column
from g3p.rules.row_tests import (
    Between,
    Comparison,
    Contains,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
)
from g3p.rules.timing import Span
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Rule, Summary

WHOLE_NUMBER = re.compile(r"-?[0-9]+")
NUMERAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_PLAIN_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*")
_PLAIN_LEVEL = re.compile(r"[^\W\d]\w*([.-]\w+)*")
_JOINING_WORDS = re.compile("if|then|else|and|or", re.IGNORECASE)
_KEYWORDS = re.compile(
    f"{_JOINING_WORDS.pattern}|some|every|no|at|least|of|rows?|has|have|is|are"
    "|count|mean|sum|near|in|between|missing",
    re.IGNORECASE,
)


def rule_text(rule: Rule) -> str:
    return f"IF {condition_text(rule.condition)}{outcome_text(rule)}"


def outcome_text(rule: Rule) -> str:
    labels = {"THEN": rule.then, "ELSE": rule.otherwise}
    return "".join(f" {word} {label_text(label)}" for word, label in labels.items() if label is not None)


def condition_text(condition: Condition) -> str:
    match condition:
        case And(operands):
            return " AND ".join(map(_operand_text, operands))
        case Or(operands):
            return " OR ".join(map(_operand_text, operands))
        case Followed(first, then):
            last = condition_text(then) if isinstance(then, Followed) else _operand_text(then)
            return f"{_operand_text(first)} {followed_text(condition)} {last}"
        case Quantified():
            return " ".join([quantifier_text(condition), *map(condition_text, condition.parts)])
        case Summary():
            return f"{statistic_text(condition)} {_against(condition.test)}"
        case Comparison(column):
            return f"{name_text(column)} {_against(condition)}"
        case Between(column, low, high):
            return f"{name_text(column)} BETWEEN {number_text(low)} AND {number_text(high)}"
        case OneOf(column, levels):
            return f"{name_text(column)} IN {{{', '.join(map(level_text, levels))}}}"
        case IsMissing(column):
            return f"{name_text(column)} IS MISSING"
        case Contains(column, text):
            return f"{name_text(column)} CONTAINS {quoted(text)}"
        case Near(terms):
            return f"NEAR ({', '.join(map(term_text, terms))})"
        case _:
            assert_never(condition)


def term_text(term: NumericTerm | NominalTerm) -> str:
    if isinstance(term, NominalTerm):
        return f"{name_text(term.column)} = {level_text(term.level)} (else +{number_text(term.penalty)})"
    return f"{name_text(term.column)} = {number_text(term.centre)} ± {number_text(term.width)}"


def statistic_text(summary: Summary) -> str:
    subject = "rows" if summary.column is None else name_text(summary.column)
    filters = [f"IN THE LAST {span_text(summary.window)}"] if summary.window else []
    filters += [f"WHERE {condition_text(summary.where)}"] if summary.where else []
    return f"{summary.statistic.upper()} OF {subject}" + f" ({', '.join(filters)})" * summary.filtered


def quantifier_text(clause: Quantified) -> str:
    """All of a clause that comes before its tests."""
    amount = number_text(clause.amount or 0)
    counts = {"count": f"AT LEAST {amount}", "most": f"AT MOST {amount}", "percent": f"AT LEAST {amount}% OF"}
    plural = clause.kind == "percent" or clause.amount not in (None, 1)
    words = [counts.get(clause.kind, clause.kind.upper()), "rows" if plural else "row"]
    words += [f"WITHIN {span_text(clause.within)}"] if clause.within else []
    words += [f"IN THE LAST {span_text(clause.window)}"] if clause.window else []
    for inner in clause.parts:
        verbs = ("IS", "ARE") if isinstance((inner.parts or [inner])[0], Near) else ("HAS", "HAVE")
        words.append(verbs[plural])
    return " ".join(words)


def followed_text(order: Followed) -> str:
    return f"FOLLOWED WITHIN {span_text(order.within)} BY" if order.within else "FOLLOWED BY"


def span_text(span: Span) -> str:
    unit = (span.unit or "").upper()
    return f"{number_text(span.length)} {unit[:-1] if span.length == 1 else unit}".rstrip()


def cell_text(column: Column, cell: Any) -> str:
    """One stored cell with its column's name, as in `dose = 9`."""
    if column.is_missing(cell):
        return f"{name_text(column.name)} is missing"
    match column.kind:
        case "number":
            shown = number_text(cell)
        case "level" | "text":
            shown = level_text((column.categories or ())[cell])
        case "time" | "date":
            shown = column.clock.shown(int(cell))
        case _:
            assert_never(column.kind)
    return f"{name_text(column.name)} = {shown}"


def number_text(number: float) -> str:
    """The fewest digits that read back as the same float."""
    text = repr(float(number) + 0.0)
    if 1e-7 <= abs(number) < 1e-4:
        return format(Decimal(text), "f")
    return text.removesuffix(".0")


def name_text(name: str) -> str:
    return name if _is_plain(name, _PLAIN_NAME, _KEYWORDS) else quoted(name)


def level_text(level: str) -> str:
    plain = WHOLE_NUMBER.fullmatch(level) or _is_plain(level, _PLAIN_LEVEL, _JOINING_WORDS)
    return level if plain else quoted(level)


def label_text(label: Label) -> str:
    if not isinstance(label, str):
        return str(label)
    plain = label not in ("True", "False") and _is_plain(label, _PLAIN_LEVEL, _JOINING_WORDS)
    return label if plain else quoted(label)


def quoted(text: str) -> str:
    """A JSON string on one line, with every character visible."""
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def visible(text: str) -> str:
    """The text with line breaks, terminal codes and the like spelt out as escapes."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def _is_plain(text: str, shape: re.Pattern[str], reserved: re.Pattern[str]) -> bool:
    return shape.fullmatch(text) is not None and not reserved.fullmatch(text)


def _operand_text(operand: Condition) -> str:
    text = condition_text(operand)
    return f"({text})" if is_enclosed(operand) else text


def is_enclosed(operand: Condition) -> bool:
    """Whether it takes parentheses beside AND or OR."""
    return isinstance(operand, And | Or | Quantified)


def _against(test: Comparison) -> str:
    if isinstance(test.value, str):
        return f"{test.operator} {level_text(test.value)}"
    number = number_text(test.value)
    if not test.bounds and WHOLE_NUMBER.fullmatch(number):
        number += ".0"  # without it, this would read back as a level
    return f"{test.operator} {number}"
