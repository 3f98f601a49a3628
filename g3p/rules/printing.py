"""Rules as text, which `parsing` reads back to an equal rule."""

import json
import re
from decimal import Decimal
from typing import assert_never

from g3p.data.bags import Label
from g3p.rules.row_tests import Between, Comparison, IsMissing, Near, NominalTerm, NumericTerm, OneOf
from g3p.rules.tree import And, Condition, Or, Quantified, Rule, Summary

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
        case Quantified():
            return f"{quantifier_text(condition)} {condition_text(condition.condition)}"
        case Summary(_, _, sign, value):
            return f"{statistic_text(condition)} {sign} {number_text(value)}"
        case Comparison(column, sign, str(level)):
            return f"{name_text(column)} {sign} {level_text(level)}"
        case Comparison(column, sign, value):
            number = number_text(float(value))
            if sign in ("=", "!=") and WHOLE_NUMBER.fullmatch(number):
                number += ".0"  # without it, this would read back as a level
            return f"{name_text(column)} {sign} {number}"
        case Between(column, low, high):
            return f"{name_text(column)} BETWEEN {number_text(low)} AND {number_text(high)}"
        case OneOf(column, levels):
            return f"{name_text(column)} IN {{{', '.join(map(level_text, levels))}}}"
        case IsMissing(column):
            return f"{name_text(column)} IS MISSING"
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
    return f"{summary.statistic.upper()} OF {subject}"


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


def quantifier_text(clause: Quantified) -> str:
    amount = number_text(clause.amount or 0)
    if clause.kind == "percent":
        subject, plural = f"AT LEAST {amount}% OF rows", True
    elif clause.kind == "count":
        plural = clause.amount != 1
        subject = f"AT LEAST {amount} {'rows' if plural else 'row'}"
    else:
        subject, plural = f"{clause.kind.upper()} row", False
    inner = clause.condition
    first = inner.operands[0] if isinstance(inner, And | Or) else inner
    verbs = ("IS", "ARE") if isinstance(first, Near) else ("HAS", "HAVE")
    return f"{subject} {verbs[plural]}"
