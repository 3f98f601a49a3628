"""Conditions as Python expressions over `rows`."""

from typing import assert_never

from g3p.errors import G3PError
from g3p.rules.row_tests import (
    Between,
    Comparison,
    Contains,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    folded,
)
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Summary


def of_bag(condition: Condition) -> str:
    return _expression(condition if condition.speaks_of_bags else Quantified("some", condition))


def _expression(condition: Condition) -> str:
    """A missing number is NaN, which fails every inequality, and a missing level is None."""
    match condition:
        case Followed() | Quantified("most") | Quantified(_, None) | Summary("last" | "change"):
            raise G3PError("This rule cannot be exported yet.")
        case Quantified() | Summary() if condition.spans or getattr(condition, "where", None):
            raise G3PError("This rule cannot be exported yet.")
        case And(operands) | Or(operands):
            parts = (
                f"({_expression(each)})" if isinstance(each, And | Or) else _expression(each)
                for each in operands
            )
            return (" and " if isinstance(condition, And) else " or ").join(parts)
        case Quantified():
            return _clause(condition)
        case Summary(statistic, column, sign, value):
            subject = "len(rows)" if column is None else f"_{statistic}(rows, {column!r})"
            return f"{subject} {sign} {number(value)}"
        case Comparison(column, sign, str(level)):
            return (
                f"row[{column!r}] == {level!r}"
                if sign == "="
                else f"row[{column!r}] not in ({level!r}, None)"
            )
        case Comparison(column, "!=", value):
            return f"abs(row[{column!r}] - {number(value)}) > 0"
        case Comparison(column, sign, value):
            return f"row[{column!r}] {'==' if sign == '=' else sign} {number(value)}"
        case Between(column, low, high):
            return f"{number(low)} <= row[{column!r}] <= {number(high)}"
        case OneOf(column, levels):
            return f"row[{column!r}] in {levels!r}"
        case IsMissing(column):
            return f"_is_missing(row[{column!r}])"
        case Contains(column, text):
            return f"{folded(text)!r} in (row[{column!r}] or '').encode().lower()"
        case Near(terms):
            return f"_added([{', '.join(map(_term, terms))}]) <= 1"
        case _:
            assert_never(condition)


def _clause(clause: Quantified) -> str:
    rows = f"({_expression(clause.parts[0])} for row in rows)"
    if clause.amount is None:
        return {"some": "any", "every": "all", "no": "not any"}[clause.kind] + rows
    needed = int(clause.amount) if clause.kind == "count" else f"{number(clause.amount)} * len(rows) / 100"
    return f"sum{rows} >= {needed}"


def _term(term: NumericTerm | NominalTerm) -> str:
    if isinstance(term, NominalTerm):
        return f"_penalty(row[{term.column!r}], {term.level!r}, {number(term.penalty)})"
    return f"_square((row[{term.column!r}] - {number(term.centre)}) / {number(term.width)})"


def number(value: float | str) -> str:
    return repr(float(value))
