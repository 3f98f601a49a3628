"""Conditions as SQL. Nothing is ever negated, so a comparison with NULL acts as false."""

import re
from string import ascii_lowercase
from typing import assert_never

from g3p.evaluation.comparison import Comparison
from g3p.export.sql_bags import BagSql
from g3p.export.sql_query import BAG, END, TIME, Workings
from g3p.export.sql_syntax import chained, double, number, string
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
from g3p.rules.printing import span_text
from g3p.rules.row_tests import NominalTerm, OneOf
from g3p.rules.tree import Summary, stated
from g3p.rules.windows import Span

_DEEP = 8
_LETTERS_AT_ONCE = 13  # SQLite's parser cannot hold 26 nested calls and a rule around them


class RuleSql:
    """`workings` gains what a row needs to know of the other rows of its bag."""

    def __init__(self, bags: BagSql, workings: Workings) -> None:
        self._bags, self._let, self._cell = bags, workings.let, bags.names.__getitem__

    def of_bag(self, condition: Condition) -> str:
        """An aggregate over a bag's rows that is true where the condition holds."""
        return self._statement(stated(condition, self._bags.inputs.own_names))

    def _statement(self, condition: Condition) -> str:
        if condition.speaks_of_bags:
            return self._expression(condition)
        # A test of the bag's own columns. A bag with no rows has a line too.
        return f"COUNT(CASE WHEN {self._expression(condition)} THEN 1 END) > 0"

    def _expression(self, condition: Condition) -> str:
        match condition:
            case And() | Or():
                return self._joined(condition)
            case Followed():
                return self._followed(condition)
            case Quantified():
                return self._clause(condition)
            case Summary():
                return _compared(self._statistic(condition), condition.test)
            case Comparison(column):
                return _compared(self._cell(column), condition)
            case Between(column, low, high):
                return f"{self._cell(column)} BETWEEN {number(low)} AND {number(high)}"
            case OneOf(column, levels):
                return f"{self._cell(column)} IN ({', '.join(map(string, levels))})"
            case IsMissing(column):
                return f"{self._cell(column)} IS NULL"
            case Contains(column, text):
                return self._contains(self._cell(column), folded(text).decode())
            case Near(terms):
                return "(" + "\n      + ".join(map(self._term, terms)) + ") <= 1"
            case _:
                assert_never(condition)

    def _joined(self, condition: And | Or) -> str:
        # SQLite's parser holds 100 pending symbols, so a deep rule opens with its deepest part.
        deep = condition.nesting > _DEEP
        operands = sorted(condition.operands, key=lambda each: -each.nesting) if deep else condition.operands
        enclosed, text = (
            Or if deep else And | Or,
            self._statement if condition.speaks_of_bags else self._expression,
        )
        parts = [f"({text(each)})" if isinstance(each, enclosed) else text(each) for each in operands]
        return chained(parts, " AND " if isinstance(condition, And) else " OR ")

    def _followed(self, order: Followed) -> str:
        backwards = ", ".join(f"{key} DESC" for key in self._bags.order())
        later = f"ORDER BY {backwards} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        soonest = self._over(f"MIN({self._where(order.then, None, TIME if order.within else '1')})", later)
        soon = f"<= {TIME} + {self._length(order.within)}" if order.within else "IS NOT NULL"
        return f"({self._expression(order.first)}) AND {soonest} {soon}"

    def _clause(self, clause: Quantified) -> str:
        rows = f"COUNT({self._where(None, clause.window, self._bags.row)})"
        tally = f"COUNT({self._where(clause.condition, clause.window, self._bags.row)})"
        if clause.within:
            run = f"ORDER BY {TIME} RANGE BETWEEN {self._length(clause.within)} PRECEDING AND CURRENT ROW"
            tally = f"MAX({self._over(tally, run)})"
        if clause.amount is None:
            return tally + {"some": " > 0", "every": f" = {rows}", "no": " = 0"}[clause.kind]
        if clause.kind == "percent":
            return f"{tally} >= {number(clause.amount)} * {double(f'NULLIF({rows}, 0)')} / 100"
        return f"{tally} {'<=' if clause.forbids else '>='} {int(clause.amount)}"

    def _statistic(self, summary: Summary) -> str:
        cell = self._bags.row if summary.column is None else self._cell(summary.column)
        if summary.column in self._bags.inputs.own_names:
            cell = f"CASE WHEN {self._bags.row} IS NOT NULL THEN {cell} END"
        cells = self._where(summary.where, summary.window, cell)
        match summary.statistic:
            case "count":
                return f"COUNT({cells})"
            case "sum":
                return f"COALESCE(SUM({cells}), 0)" if summary.filtered else f"SUM({cells})"
            case "mean":
                return f"SUM({cells}) / NULLIF(COUNT({cells}), 0)"
            case "last":
                return self._end("MAX", cells)
            case "change":
                return f"{self._end('MAX', cells)} - {self._end('MIN', cells)}"
            case _:
                assert_never(summary.statistic)

    def _end(self, which: str, cells: str) -> str:
        """The first (MIN) or the last (MAX) of the cells that are not NULL."""
        place = self._over("ROW_NUMBER()", f"ORDER BY {', '.join(self._bags.order())}")
        end = self._over(f"{which}(CASE WHEN {cells} IS NOT NULL THEN {place} END)")
        return f"MAX(CASE WHEN {place} = {end} THEN {cells} END)"

    def _where(self, condition: Condition | None, window: Span | None, value: str) -> str:
        """The value on the rows that count, and NULL on the others."""
        tests = [] if condition is None else [self._expression(condition)]
        if window:
            end = END if self._bags.inputs.cut else self._over(f"MAX({TIME})")
            tests = [f"{TIME} >= {end} - {self._length(window)}", *(f"({test})" for test in tests)]
        return f"CASE WHEN {' AND '.join(tests)} THEN {value} END" if tests else value

    def _over(self, function: str, frame: str = "") -> str:
        return self._let(f"{function}\n      OVER ({f'PARTITION BY {BAG} {frame}'.rstrip()})")

    def _length(self, span: Span) -> str:
        return f"{self._bags.inputs.length(span)} /* {span_text(span)} */"

    def _contains(self, cell: str, wanted: str) -> str:
        # LOWER would change more than A to Z, and not the same on every engine.
        for count, letter in enumerate(sorted(set(wanted) & set(ascii_lowercase))):
            cell = self._let(cell) if count == _LETTERS_AT_ONCE else cell
            cell = f"REPLACE({cell}, '{letter.upper()}', '{letter}')"
        pattern = re.sub("[%_!]", r"!\g<0>", wanted)
        return self._let(f"{cell}\n      LIKE {string(f'%{pattern}%')} ESCAPE '!'")

    def _term(self, term: NumericTerm | NominalTerm) -> str:
        cell = self._cell(term.column)
        if isinstance(term, NominalTerm):
            cases = f"WHEN {cell} IS NULL THEN NULL WHEN {cell} = {string(term.level)} THEN 0"
            return f"CASE {cases} ELSE {double(number(term.penalty))} END"
        # PostgreSQL raises an error where a product overflows or underflows.
        offset, width = f"({cell} - {number(term.centre)})", number(term.width)
        guards = f"WHEN ABS{offset} > {width} * 2 THEN 4 WHEN ABS{offset} <= {term.width * 1e-20:.0e} THEN 0"
        return f"CASE {guards} ELSE {offset} / {width} * ({offset} / {width}) END"


def _compared(subject: str, test: Comparison) -> str:
    value = string(test.value) if isinstance(test.value, str) else number(test.value)
    return f"{subject} {test.operator} {value}"
