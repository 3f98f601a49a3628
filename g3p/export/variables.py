"""Conditions and values as SQL, with one named column for each variable.

Nothing is ever negated, so a comparison with NULL acts as false, as one with a missing value does in a rule.
Where a method takes `rows`, it speaks of one row of that history, or of the case if that is None.
"""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from string import ascii_uppercase
from typing import Any, assert_never

from sqlglot import exp

from g3p.export.dialects import case, chained
from g3p.export.inputs import band_tests, variable_name
from g3p.export.query import History, Query
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    Contains,
    Followed,
    In,
    IsMissing,
    Near,
    NumericTerm,
    Or,
    Quantified,
    explicit,
    folded,
)
from g3p.rules.printing import condition_text
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, table_name
from g3p.rules.windows import Span, unit_ticks

_DEEP = 8
_USUAL_SIZE = 100.0  # of a column whose range is not known; it gives nine decimals


class Variables:
    def __init__(self, query: Query) -> None:
        self._query, self._inputs, self._dialect = query, query.inputs, query.dialect
        self._sql, self._literal = query.dialect.sql, query.dialect.literal

    def rule(self, name: str, condition: Condition) -> str:
        """Return a column that is true of the cases that meet a condition."""
        holds = self._condition(explicit(condition, self._inputs.features), None)
        return self._query.variables.add(name, holds, condition_text(condition))

    def column(self, variable: Variable, name: str) -> str:
        """Return the column of a card's variable. `name` serves if it is a rule."""
        subject: Any = variable.subject
        if variable.is_rule:
            return self.rule(name, subject)
        value = self._compared(subject, None, *variable.edges, *(each for each, _ in variable.listed))
        comment = "" if isinstance(subject, Field) else variable.name
        return self._query.variables.add(variable_name(subject), value, comment)

    def by_band(self, variable: Variable, column: str, results: Sequence[Any]) -> str:
        """Return a CASE that gives one of these constants, for the band that a case is in."""
        results, choices = list(map(self._literal, results)), []
        if variable.is_rule:
            return case([(column, results[1])], results[0])
        for test, band in band_tests(variable):
            if isinstance(test, tuple):
                choices.append((self._among(column, test), results[band]))
            else:
                sign = "IS NULL" if test is None else f"<= {self._literal(test)}"
                choices.append((f"{column} {sign}", results[band]))
        return case(choices, results[len(variable.edges)])

    def _condition(self, condition: Condition, rows: History | None) -> str:
        literal = self._literal
        match condition:
            case And(operands) | Or(operands):
                if condition.nesting > _DEEP:  # SQLite's parser holds few open parentheses that follow a sign
                    operands = tuple(sorted(operands, key=lambda each: -each.nesting))
                sign = "AND" if isinstance(condition, And) else "OR"
                return chained(sign, [self._operand(each, rows, And | Or) for each in operands])
            case Followed():
                assert rows is not None
                return self._followed(condition, rows)
            case Quantified():
                return self._quantified(condition)
            case Compare(value, operator, constant):
                return f"{self._compared(value, rows, constant)} {operator} {literal(constant)}"
            case Between(value, low, high):
                return f"{self._compared(value, rows, low, high)} BETWEEN {literal(low)} AND {literal(high)}"
            case In(value, categories):
                return self._among(self._value(value, rows), categories)
            case IsMissing(value):
                return f"{self._value(value, rows)} IS NULL"
            case Contains(value, text):
                return self._contains(self._value(value, rows), folded(text).decode())
            case Near(terms):
                return chained("+", [self._term(term, rows) for term in terms]) + " <= 1"
            case _:
                assert_never(condition)

    def _operand(self, condition: Condition, rows: History | None, enclosed: Any = Or) -> str:
        text = self._condition(condition, rows)
        return f"({text})" if isinstance(condition, enclosed) else text

    def _among(self, value: str, constants: Sequence[Any]) -> str:
        listed = ", ".join(map(self._literal, constants))
        return f"{value} IN ({listed})" if constants[1:] else f"{value} = {listed}"

    def _value(self, value: Value, rows: History | None) -> str:
        match value:
            case Constant(number):
                return self._literal(number)
            case Field(name) if rows and self._inputs.columns[name].kind == "time":
                return self._query.in_utc(rows.time)
            case Field(name) if rows or self._inputs.is_of_cases(name):
                return self._query.columns[name]
            case Field():  # without a bag table, a feature is repeated on each of the case's rows
                return self._aggregate(Aggregate("max", value))
            case Call():
                return self._call(value, rows)
            case Aggregate():
                return self._aggregate(value)
            case _:
                assert_never(value)

    def _call(self, call: Call, rows: History | None) -> str:
        query, arguments = self._query, [self._value(each, rows) for each in call.arguments]
        named = {"divisor": f"NULLIF({arguments[-1]}, 0)"}
        if not _is_exact(last := call.arguments[-1]) and not _is_product(last):  # zero may have become 1e-17
            named["divisor"] = case([(f"{self._compared(last, rows, 0)} <> 0", arguments[-1])])
        if call.record.from_as_of and (rows or query.end):
            named["as_of"] = query.in_utc(rows.now() if rows else query.end)
        elif call.record.from_as_of:
            table = table_name(self._inputs.table_of(call.arguments[0]))
            named["as_of"] = self._aggregate(Aggregate("last_time", table=table))
        return self._applied(call, rows, *arguments, **named)

    def _aggregate(self, node: Aggregate) -> str:
        rows = self._query.history(self._inputs.table_of(node))
        value = self._query.in_utc(rows.time) if node.record.takes == "times" else None
        value = self._value(node.value, rows) if node.value else value
        named = {"case": self._query.key}
        if node.record.needs_rows:
            named["rows"] = f"COUNT({_only(self._counted(rows, None, node.window))})"
        if node.record.ordered:
            named |= {"order": rows.order(), "backwards": rows.order("DESC")}
        found = self._applied(node, rows, _only(self._counted(rows, node.where, node.window), value), **named)
        column = rows.aggregates.add(variable_name(node), found)
        never_missing = not (node.record.needs_rows or math.isnan(node.empty))
        return f"COALESCE({column}, {self._literal(node.empty)})" if never_missing else column

    def _applied(self, node: Call | Aggregate, rows: Any, /, *arguments: str, **named: str) -> str:
        """Return the SQL of a function's record. A window function in it becomes a column of the rows."""
        sql, clock, text = self._sql, self._inputs.clock, node.record.sql

        def expanded(part: exp.Expr) -> exp.Expr:
            if isinstance(part, exp.Window):
                return exp.var(rows.over(f"row {variable_name(node)}", sql(part, *arguments, **named)))
            if not (isinstance(part, exp.Anonymous) and part.name == "ELAPSED"):
                return part
            ends = (sql(each, *arguments, **named) for each in part.expressions)
            length = sql(self._dialect.seconds if clock.dated else "CAST({1} - {0} AS DOUBLE)", *ends)
            unit = float(unit_ticks(node.unit, clock) / clock.per_unit)
            return exp.var(length if unit == 1 else f"{length} / {self._literal(unit)}")

        if isinstance(text, Mapping):
            text = (
                text["default"] if self._dialect.portable else text.get(self._dialect.syntax, text["default"])
            )
        return sql(self._dialect.parsed(text).transform(expanded), *arguments, **named)

    def _counted(self, rows: History, where: Condition | None, window: Span | None) -> list[str]:
        """Return the conditions on the rows that count."""
        recent = [rows.in_window(window)] if window else []
        return recent + ([self._operand(where, rows)] if where else [])

    def _quantified(self, clause: Quantified) -> str:
        query, least = self._query, int(clause.amount or 0) + clause.forbids
        if clause.within and least > 1:
            # A row ends a burst of k if the (k - 1)th matching row before it is recent enough.
            rows = query.history(self._inputs.table_of(clause))
            counted = self._counted(rows, clause.condition, clause.window)
            among = ", ".join([query.key, *[" AND ".join(counted)] * bool(counted)])
            lag = (
                f"LAG({rows.time}, {min(least, 2**31) - 1}) OVER (PARTITION BY {among} ORDER BY {rows.time})"
            )
            counted.append(f"{rows.over('burst_start', lag)} >= {query.earlier(rows.time, clause.within)}")
            bursts = rows.aggregates.add(variable_name(clause), f"COUNT({_only(counted)})")
            return f"COALESCE({bursts}, 0) {'=' if clause.forbids else '>'} 0"
        counting = Aggregate("count", None, None, clause.window, table_name(self._inputs.table_of(clause)))
        matches = self._aggregate(replace(counting, where=clause.condition))
        if clause.kind in ("every", "percent"):
            share = "{0} >= {2} * CAST(NULLIF({1}, 0) AS DOUBLE) / 100" if clause.amount else "{0} = {1}"
            return self._sql(share, matches, self._aggregate(counting), self._literal(clause.amount or 0))
        tests = {"some": "> 0", "no": "= 0", "count": f">= {least}", "most": f"<= {least - 1}"}
        return f"{matches} {tests[clause.kind]}"

    def _followed(self, node: Followed, rows: History) -> str:
        then = case([(self._condition(node.then, rows), rows.time if node.within else "1")])
        later = f"ORDER BY {rows.order('DESC')} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        name = " ".join(["next", *node.then.columns[:2]])
        follower = rows.over(name, f"MIN({then}) OVER (PARTITION BY {self._query.key} {later})")
        soon = node.within and f"{rows.time} >= {self._query.earlier(follower, node.within)}"
        return f"{self._operand(node.first, rows)} AND {soon or f'{follower} IS NOT NULL'}"

    def _contains(self, text: str, wanted: str) -> str:
        if all(char.isascii() or char.lower() == char.upper() for char in wanted):
            text = f"LOWER({text})"
        else:  # LOWER would change more than the letters A to Z
            for letter in (letter for letter in ascii_uppercase if letter.lower() in wanted):
                text = f"REPLACE({text}, '{letter}', '{letter.lower()}')"
        if not re.search(r"[%_\\]", wanted):
            return f"{text} LIKE {self._literal(f'%{wanted}%')}"
        return f"REPLACE({text}, {self._literal(wanted)}, '') <> {text}"  # engines differ on escapes in LIKE

    def _term(self, term: Any, rows: History | None) -> str:
        """The terms of a NEAR are doubles, so that they add up exactly as in `predict`."""
        value, literal, double = self._value(Field(term.column), rows), self._literal, self._dialect.double
        if isinstance(term, NumericTerm):
            return f"POWER(({double(value)} - {literal(term.centre)}) / {literal(term.width)}, 2)"
        same, other = (f"{value} {sign} {literal(term.category)}" for sign in ("=", "<>"))
        return double(case([(same, "0"), (other, literal(term.penalty))]))

    def _compared(self, value: Value, rows: History | None, *thresholds: float | str) -> str:
        """Return a value, rounded so as to drop the error of adding doubles but no digit of a threshold."""
        found, numbers = (
            self._value(value, rows),
            [abs(each) for each in thresholds if not isinstance(each, str)],
        )
        if not numbers or _is_exact(value):
            return found
        decimals, size = 0, self._size(value)
        for number in numbers:
            digits = Decimal(f"{number or 1:.12e}").normalize()
            own = max(6 - digits.adjusted(), 1 - int(digits.as_tuple().exponent))
            decimals = max(decimals, own, 11 - math.floor(math.log10(max(size, number))))
        return self._dialect.rounded(found, min(decimals, 300))

    def _size(self, value: Any) -> float:
        """Return how large the numbers are that a value adds up."""
        if isinstance(value, Field):
            profile = (column := self._inputs.columns[value.name]).profile
            ends = (profile.low, profile.high) if profile and column.kind == "number" else ()
            return max((abs(end) for end in ends if end and math.isfinite(end)), default=_USUAL_SIZE)
        inner = () if _is_product(value) else (each for each in value.children if isinstance(each, Value))
        return max(map(self._size, inner), default=_USUAL_SIZE)


def _only(counted: list[str], value: str | None = None) -> str:
    """Return the argument of an aggregate function that looks only at some rows. It may just count them."""
    return case([(" AND ".join(counted), value or "1")]) if counted else value or "*"


def _is_product(value: Value) -> bool:
    """A product or a ratio is as accurate as its operands, whereas a sum may cancel."""
    return isinstance(value, Call) and value.record.monotonic == ("mixed", "mixed")


def _is_exact(value: Value) -> bool:
    if isinstance(value, Call):
        return value.record.exact and all(map(_is_exact, value.arguments))
    if isinstance(value, Aggregate):
        return value.record.exact and (value.record.counts or value.value is None or _is_exact(value.value))
    return True
