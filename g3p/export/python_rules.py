"""Conditions as Python expressions over `rows`, and over `case` for the bag table's columns."""

from typing import assert_never

from g3p.evaluation.comparison import Comparison
from g3p.export.inputs import Inputs
from g3p.rules.conditions import (
    And,
    Between,
    Condition,
    Contains,
    Followed,
    IsMissing,
    Near,
    NumericTerm,
    Or,
    Quantified,
    folded,
)
from g3p.rules.row_tests import NominalTerm, OneOf
from g3p.rules.tree import Summary, stated
from g3p.rules.windows import Span


class RulePython:
    """A missing number is NaN, which fails every inequality, and a missing level is None."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    def of_bag(self, condition: Condition) -> str:
        return self._expression(stated(condition, self._inputs.own_names))

    def _expression(self, condition: Condition) -> str:
        match condition:
            case And(operands) | Or(operands):
                texts = ((self._expression(each), isinstance(each, And | Or)) for each in operands)
                word = " and " if isinstance(condition, And) else " or "
                return word.join(f"({text})" if enclose else text for text, enclose in texts)
            case Followed():
                return self._expression(Quantified("some", condition))
            case Quantified():
                return self._clause(condition)
            case Summary():
                return _compared(self._statistic(condition), condition.test)
            case Comparison(column):
                return _compared(self._cell(column), condition)
            case Between(column, low, high):
                return f"{number(low)} <= {self._cell(column)} <= {number(high)}"
            case OneOf(column, levels):
                return f"{self._cell(column)} in {levels!r}"
            case IsMissing(column):
                return f"_is_missing({self._cell(column)})"
            case Contains(column, text):
                return f"{folded(text)!r} in ({self._cell(column)} or '').encode().lower()"
            case Near(terms):
                return f"_added([{', '.join(map(self._term, terms))}]) <= 1"
            case _:
                assert_never(condition)

    def _cell(self, name: str) -> str:
        return f"{'case' if name in self._inputs.own_names else 'row'}[{name!r}]"

    def _rows(self, condition: Condition | None, window: Span | None) -> str:
        """A list of the rows that count."""
        rows = f"_recent(rows, {self._inputs.length(window)})" if window else "rows"
        if isinstance(condition, Followed):
            first, then = (self._rows(part, window) for part in condition.parts)
            within = condition.within and self._inputs.length(condition.within)
            return f"_followed(rows, {first}, {then}, {within})"
        return rows if condition is None else f"[row for row in {rows} if {self._expression(condition)}]"

    def _clause(self, clause: Quantified) -> str:
        rows, counted = f"len({self._rows(None, clause.window)})", self._rows(clause.condition, clause.window)
        tally = (
            f"_burst({counted}, {self._inputs.length(clause.within)})" if clause.within else f"len({counted})"
        )
        if clause.amount is None:
            return tally + {"some": " > 0", "every": f" == {rows}", "no": " == 0"}[clause.kind]
        if clause.kind == "percent":
            return f"{tally} >= max({number(clause.amount)} * {rows} / 100, 1)"
        return f"{tally} {'<=' if clause.forbids else '>='} {int(clause.amount)}"

    def _statistic(self, summary: Summary) -> str:
        rows = self._rows(summary.where, summary.window)
        if summary.column is None:
            return f"len({rows})"
        cells = f"_present({self._cell(summary.column)} for row in {rows})"
        if isinstance(summary.value, str):
            return f"[None, *{cells}][-1]"
        return (
            f"_{'added' if summary.statistic == 'sum' and summary.filtered else summary.statistic}({cells})"
        )

    def _term(self, term: NumericTerm | NominalTerm) -> str:
        if isinstance(term, NominalTerm):
            return f"_penalty({self._cell(term.column)}, {term.level!r}, {number(term.penalty)})"
        return f"_square(({self._cell(term.column)} - {number(term.centre)}) / {number(term.width)})"


def _compared(subject: str, test: Comparison) -> str:
    if isinstance(test.value, str):
        return (
            f"{subject} == {test.value!r}"
            if test.operator == "="
            else f"{subject} not in {(test.value, None)}"
        )
    if test.operator == "!=":
        return f"abs({subject} - {number(test.value)}) > 0"
    return f"{subject} {'==' if test.operator == '=' else test.operator} {number(test.value)}"


def number(value: float | str) -> str:
    return repr(float(value))
