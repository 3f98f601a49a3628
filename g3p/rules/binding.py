"""Fitting a typed rule to a data set: text alone cannot say whether `bondtype = 7` names a level."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

from g3p.data.bags import Column
from g3p.errors import G3PWarning, RuleError, suggestion
from g3p.rules.printing import condition_text, name_text, number_text
from g3p.rules.syntax_errors import pointing_at
from g3p.rules.tree import (
    And,
    Between,
    Comparison,
    Condition,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Or,
    Quantified,
    Rule,
    Summary,
    join,
)


def bind_rule(rule: Rule, columns: Sequence[Column]) -> Rule:
    """The rule with each value as a level or a number, whichever its column holds.

    An unknown column, or a test that does not suit its column, is a `RuleError`. A level that the column
    lacks draws a warning, since it may be a typo or just absent from this sample.
    """
    return replace(rule, condition=_Binder(rule, columns).bind(rule.condition))


class _Binder:
    def __init__(self, rule: Rule, columns: Sequence[Column]) -> None:
        self._rule = rule
        self._columns = {column.name: column for column in columns}

    def bind(self, condition: Condition) -> Condition:
        match condition:
            case And(operands) | Or(operands):
                return join(type(condition), [self.bind(operand) for operand in operands])
            case Quantified():
                return replace(condition, condition=self.bind(condition.condition))
            case Comparison(name, "=" | "!=", value):
                return replace(condition, value=self._value(name, value))
            case OneOf(name, levels) if self._column(name).nominal:
                return OneOf(name, tuple(self._level(name, level) for level in levels))
            case OneOf(name, levels):
                return join(Or, [Comparison(name, "=", self._value(name, level)) for level in levels])
            case Near(terms):
                return Near(tuple(map(self._term, terms)))
            case IsMissing(name):
                self._column(name)
            case Comparison(name) | Between(name) | Summary(_, str(name)):
                self._require_numbers(name)
        return condition

    def _term(self, term: NumericTerm | NominalTerm) -> NumericTerm | NominalTerm:
        if isinstance(term, NumericTerm):
            self._require_numbers(term.column)
            return term
        if not self._column(term.column).nominal:
            cure = "give its term a width, as in 7 ± 2, or read it as nominal"
            raise self._error(term.column, f"Column {term.column!r} holds numbers: {cure}.")
        return replace(term, level=self._level(term.column, term.level))

    def _value(self, name: str, value: float | str) -> float | str:
        if self._column(name).nominal:
            return self._level(name, value)
        if (number := _as_number(value)) is None:
            raise self._error(name, f"Column {name!r} holds numbers, but {value!r} is not a number.")
        return number

    def _level(self, name: str, value: float | str) -> str:
        column = self._column(name)
        text = value if isinstance(value, str) else number_text(value)
        if not column.levels or (isinstance(value, str) and value in column.codes):
            return text
        equal = [level for level in column.levels if _spells(level, value)]
        if len(equal) > 1:
            raise self._error(name, f"{text} could be any of the levels {equal}. Put one in quotes.")
        if not equal:
            message = f"No row has {text!r} in column {name!r}.{suggestion(text, column.levels)}"
            warnings.warn(message, G3PWarning, stacklevel=2)
        return equal[0] if equal else text

    def _require_numbers(self, name: str) -> None:
        if self._column(name).nominal:
            raise self._error(name, f"Column {name!r} holds levels: test it with =, != or IN.")

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            hint = suggestion(name, self._columns)
            if name.lower() == "count":
                hint = hint or " A bag's size is COUNT OF rows."
            raise self._error(name, f"The data has no attribute {name!r}.{hint}")
        return self._columns[name]

    def _error(self, name: str, message: str) -> RuleError:
        text = condition_text(self._rule.condition)
        return pointing_at(
            text, f" {text.replace('(', ' ')} ".find(f" {name_text(name).replace('(', ' ')} "), message
        )


def _spells(level: str, value: float | str) -> bool:
    """Whether a level is this number. A typed 7 may stand for the level `7.0`, but never for `007`."""
    if isinstance(value, str):
        return level == f"{value}.0"
    return _as_number(level) == value


def _as_number(value: float | str) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
