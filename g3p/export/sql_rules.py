"""Conditions as SQL. Nothing is ever negated, so a comparison with NULL acts as false."""

import re
from string import ascii_lowercase
from typing import assert_never

from g3p.errors import G3PError
from g3p.export.sql_syntax import chained, double, identifier, number, string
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

_DEEP = 8


def of_bag(condition: Condition) -> str:
    """An aggregate over a bag's rows that is true where the condition holds."""
    return _expression(condition if condition.speaks_of_bags else Quantified("some", condition))


def _expression(condition: Condition) -> str:
    match condition:
        case Followed() | Quantified("most") | Quantified(_, None) | Summary("last" | "change"):
            raise G3PError("This rule cannot be exported yet.")
        case Quantified() | Summary() if condition.spans or getattr(condition, "where", None):
            raise G3PError("This rule cannot be exported yet.")
        case And() | Or():
            return _joined(condition)
        case Quantified():
            return _clause(condition)
        case Summary():
            return f"{_statistic(condition)} {condition.operator} {number(condition.value)}"
        case Comparison(column, sign, value):
            return f"{identifier(column)} {sign} {string(value) if isinstance(value, str) else number(value)}"
        case Between(column, low, high):
            return f"{identifier(column)} BETWEEN {number(low)} AND {number(high)}"
        case OneOf(column, levels):
            return f"{identifier(column)} IN ({', '.join(map(string, levels))})"
        case IsMissing(column):
            return f"{identifier(column)} IS NULL"
        case Contains(column, text):
            cell, wanted = identifier(column), folded(text).decode()
            for letter in sorted(set(wanted) & set(ascii_lowercase)):  # LOWER would change more than A to Z
                cell = f"REPLACE({cell}, '{letter.upper()}', '{letter}')"
            pattern = re.sub("[%_!]", r"!\g<0>", wanted)
            return f"{cell} LIKE {string(f'%{pattern}%')} ESCAPE '!'"
        case Near(terms):
            return "(" + "\n      + ".join(map(_term, terms)) + ") <= 1"
        case _:
            assert_never(condition)


def _joined(condition: And | Or) -> str:
    # SQLite's parser holds 100 pending symbols, so a deep rule opens with its deepest part.
    deep = condition.nesting > _DEEP
    operands = (
        sorted(condition.operands, key=lambda each: each.nesting, reverse=True)
        if deep
        else condition.operands
    )
    enclosed = Or if deep else And | Or
    texts = ((_expression(each), isinstance(each, enclosed)) for each in operands)
    parts = [f"({text})" if enclose else text for text, enclose in texts]
    return chained(parts, " AND " if isinstance(condition, And) else " OR ")


def _clause(clause: Quantified) -> str:
    matching = f"COUNT(CASE WHEN {_expression(clause.parts[0])} THEN 1 END)"
    if clause.amount is None:
        return matching + {"some": " > 0", "every": " = COUNT(*)", "no": " = 0"}[clause.kind]
    if clause.kind == "count":
        return f"{matching} >= {int(clause.amount)}"
    return f"{matching} >= {number(clause.amount)} * {double('COUNT(*)')} / 100"


def _statistic(summary: Summary) -> str:
    if summary.column is None:
        return "COUNT(*)"
    cell = identifier(summary.column)
    return f"SUM({cell})" if summary.statistic == "sum" else f"SUM({cell}) / NULLIF(COUNT({cell}), 0)"


def _term(term: NumericTerm | NominalTerm) -> str:
    cell = identifier(term.column)
    if isinstance(term, NominalTerm):
        cases = f"WHEN {cell} IS NULL THEN NULL WHEN {cell} = {string(term.level)} THEN 0"
        return f"CASE {cases} ELSE {double(number(term.penalty))} END"
    # PostgreSQL raises an error where a product overflows or underflows.
    offset, width = f"({cell} - {number(term.centre)})", number(term.width)
    guards = f"WHEN ABS{offset} > {width} * 2 THEN 4 WHEN ABS{offset} <= {term.width * 1e-20:.0e} THEN 0"
    return f"CASE {guards} ELSE {offset} / {width} * ({offset} / {width}) END"
