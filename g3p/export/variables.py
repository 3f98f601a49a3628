"""Conditions and values as SQL, with one named column for each value that is measured of a case.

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

from g3p.export.dialects import Sql, chained, filled
from g3p.export.inputs import band_tests, variable_name
from g3p.export.steps import History, Steps
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    CategoricalTerm,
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
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, table_name
from g3p.rules.windows import BY_ROWS, Span, unit_ticks

_DEEP = 8
_USUAL_SIZE = 100.0  # of a column whose range is not known; it gives nine decimals


class Variables:
    def __init__(self, steps: Steps, variant: str) -> None:
        """`variant` is the key by which a function's record may give a dialect its own SQL."""
        self._steps, self._variant, self._dialect = steps, variant, steps.dialect
        self._sql, self._literal = steps.dialect.sql, steps.dialect.literal
        self.derived = steps.step("derived", "*")  # the values that are computed from others
        self._banded: dict[Value, Sql] = {}  # the column of the variable whose bands are being written

    def value(self, variable: Variable) -> Sql:
        """Return the column of a value that is cut into bands, rounded once for all of them."""
        subject: Any = variable.subject
        limits = [*variable.edges, *(each for each, _ in variable.listed if not isinstance(each, str))]
        if not limits or _is_exact(subject):
            return self._value(subject, None)
        decimals = max(self._decimals(subject, each) for each in limits)
        if isinstance(subject, Aggregate):
            return self._aggregate(subject, variable_name(subject), decimals)
        found = self._dialect.rounded(self._call(subject, None), decimals)
        return self._steps.add(self.derived, variable_name(subject), found)

    def by_band(self, variable: Variable, results: Sequence[Sql]) -> Sql:
        """Return a CASE that gives one of the results, for the band that a case is in."""
        subject: Any = variable.subject
        tests, other = band_tests(variable)
        if variable.is_rule:
            choices = [exp.If(this=self.holds(subject), true=results[1])]
        else:
            self._banded = {subject: self.value(variable)}
            choices = [exp.If(this=self._condition(test, None), true=results[n].copy()) for test, n in tests]
        self._banded = {}
        return exp.Case(ifs=choices, default=results[other].copy())

    def holds(self, condition: Condition) -> Sql:
        """Return an expression that is true of the cases that meet a condition."""
        return self._condition(explicit(condition, self._steps.inputs.features), None)

    def _condition(self, condition: Condition, rows: History | None) -> Sql:
        sql, literal = self._sql, self._literal
        match condition:
            case And(operands) | Or(operands):
                if condition.nesting > _DEEP:  # SQLite's parser holds few open parentheses that follow a sign
                    operands = tuple(sorted(operands, key=lambda each: -each.nesting))
                parts = [self._condition(each, rows) for each in operands]
                return chained(exp.And if isinstance(condition, And) else exp.Or, parts)
            case Followed():
                assert rows is not None
                return self._followed(condition, rows)
            case Quantified():
                return self._quantified(condition)
            case Compare(value, operator, constant):
                found = self._compared(value, constant, rows)
                return sql(f"{{0}} {operator} {{1}}", found, literal(constant))
            case Between(value, low, high):
                found = self._compared(value, min(low, high, key=lambda end: abs(end) or 1), rows)
                return sql("{0} BETWEEN {1} AND {2}", found, literal(low), literal(high))
            case In(value, categories):
                return exp.In(this=self._value(value, rows), expressions=list(map(literal, categories)))
            case IsMissing(value):
                return sql("{0} IS NULL", self._value(value, rows))
            case Contains(value, text):
                return self._contains(self._value(value, rows), folded(text).decode())
            case Near(terms):
                return sql("{0} <= 1", chained(exp.Add, [self._term(term, rows) for term in terms]))
            case _:
                assert_never(condition)

    def _value(self, value: Value, rows: History | None, *, named: bool = True) -> Sql:
        steps = self._steps
        match value:
            case _ if value in self._banded:
                return self._banded[value].copy()
            case Constant(number):
                return self._literal(number)
            case Field(name) if steps.inputs.columns[name].kind == "time":
                return steps.in_utc(steps.column(name))
            case Field(name) if rows:
                return steps.column(name)
            case Field(name) if steps.is_of_cases(name):
                return steps.carry(steps.column(name))
            case Field(name):  # without a bag table, a feature is repeated on each of the case's rows
                return self._aggregate(Aggregate("max", value), f"case {name}")
            case Call():
                found = self._call(value, rows)
                return steps.add(self.derived, variable_name(value), found) if named and not rows else found
            case Aggregate():
                return self._aggregate(value, variable_name(value))
            case _:
                assert_never(value)

    def _call(self, call: Call, rows: History | None) -> Sql:
        steps, arguments = self._steps, [self._value(each, rows, named=False) for each in call.arguments]
        named = {"divisor": self._sql("NULLIF({0}, 0)", arguments[-1])}
        if not _is_exact(last := call.arguments[-1]) and self._size(last):  # zero may have become 1e-17
            rounded = self._dialect.rounded(arguments[-1], self._decimals(last, 0))
            named["divisor"] = self._sql("CASE WHEN {0} <> 0 THEN {1} END", rounded, arguments[-1])
        if call.record.from_as_of and (rows or steps.as_of):
            named["as_of"] = steps.in_utc(rows.end() if rows else steps.carry(steps.end()))
        elif call.record.from_as_of:
            table = table_name(steps.inputs.table_of(call.arguments[0]))
            named["as_of"] = self._value(Aggregate("last_time", table=table), None)
        return filled(self._template(call), *arguments, **named)

    def _aggregate(self, node: Aggregate, name: str, decimals: int | None = None) -> Sql:
        steps, template, rows = self._steps, self._template(node), self._rows_of(node)
        values = [] if node.value is None else [self._value(node.value, rows)]
        values += [steps.in_utc(rows.time())] if node.record.takes == "times" else []
        on_rows = node.record.takes == "times" or (node.value is not None and self._is_of_rows(node.value))
        counted = self._counted(rows, node.where, node.window, on_rows=on_rows)
        if template.find(exp.Order, exp.Star):  # these do not pass over NULL by themselves
            counted += [self._sql("{0} IS NOT NULL", value) for value in values]
        where = chained(exp.And, counted) if counted else None
        found = filled(template, *values)
        for window in list(found.find_all(exp.Window)):
            window.replace(rows.over(f"row {variable_name(node)}", window, where))
        found = self._only(rows.ordered(found), where)
        if found.find(exp.Placeholder):
            found = filled(found, rows=self._count(self._counted(rows, None, node.window)))
        found = found if decimals is None else self._dialect.rounded(found, decimals)
        empty = math.nan if node.record.needs_rows else node.empty
        if not (math.isnan(empty) or isinstance(template, exp.Count)):
            found = self._sql("COALESCE({0}, {1})", found, self._literal(empty))
        return rows.measure(name, found, empty)

    def _rows_of(self, node: Aggregate | Quantified) -> History:
        return self._steps.history(self._steps.inputs.table_of(node))

    def _template(self, node: Call | Aggregate) -> Sql:
        """Return the SQL of a function's record, with ELAPSED(start, end) spelt out in the node's unit."""

        def elapsed(part: Sql) -> Sql:
            if not (isinstance(part, exp.Anonymous) and part.name == "ELAPSED"):
                return part
            clock = self._steps.inputs.clock
            length = self._sql(
                self._dialect.seconds if clock.dated else "CAST({1} - {0} AS DOUBLE)", *part.expressions
            )
            unit = float(unit_ticks(node.unit, clock) / clock.per_unit)
            return length if unit == 1 else self._sql("{0} / {1}", length, self._literal(unit))

        text = node.record.sql
        text = text.get(self._variant, text["default"]) if isinstance(text, Mapping) else text
        return self._dialect.template(text).transform(elapsed)

    def _counted(
        self, rows: History, where: Condition | None, window: Span | None, *, on_rows: bool = False
    ) -> list[Sql]:
        """Return the conditions on the rows that count. `on_rows` says that a row of NULLs adds nothing."""
        rows.windows.append(window)
        on_rows = on_rows or bool(window and window.unit != BY_ROWS) or bool(where and self._needs_row(where))
        found = rows.is_visible() + ([] if on_rows else rows.is_real())
        found += [rows.in_window(window)] if window else []
        return found + ([self._condition(where, rows)] if where else [])

    def _only(self, expression: Sql, where: Sql | None) -> Sql:
        """Make each aggregate function in an expression look only at some rows."""
        if where is None:
            return expression
        return expression.transform(
            lambda part: self._dialect.filtered(part, where) if isinstance(part, exp.AggFunc) else part
        )

    def _count(self, counted: list[Sql]) -> Sql:
        return self._only(self._sql("COUNT(*)"), chained(exp.And, counted) if counted else None)

    def _quantified(self, clause: Quantified) -> Sql:
        sql, steps, least = self._sql, self._steps, int(clause.amount or 0) + clause.forbids
        rows, counting = self._rows_of(clause), Aggregate("count", None, None, clause.window, clause.table)
        if clause.within and least > 1:
            # A row ends a burst of k if the (k - 1)th matching row before it is recent enough.
            counted, time = self._counted(rows, clause.condition, clause.window), rows.time()
            lag = sql(f"LAG({{0}}, {min(least, 2**31) - 1}) OVER (ORDER BY {{0}})", time)
            start = rows.over("burst_start", lag, chained(exp.And, counted) if counted else None)
            bursts = self._count([*counted, sql("{0} >= {1}", start, steps.earlier(time, clause.within))])
            return sql(
                "{0} = 0" if clause.forbids else "{0} > 0", rows.measure(variable_name(clause), bursts, 0)
            )
        matches = self._value(replace(counting, where=clause.condition), None)
        if clause.kind in ("every", "percent"):
            share = "{0} >= {2} * CAST(NULLIF({1}, 0) AS DOUBLE) / 100" if clause.amount else "{0} = {1}"
            return sql(share, matches, self._value(counting, None), self._literal(clause.amount or 0))
        test = {"some": "> 0", "no": "= 0", "count": f">= {least}", "most": f"<= {least - 1}"}[clause.kind]
        return sql(f"{{0}} {test}", matches)

    def _followed(self, node: Followed, rows: History) -> Sql:
        sql, steps = self._sql, self._steps
        later = "ORDER BY {order} DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        mark = rows.time() if node.within else self._literal(1)
        then = chained(exp.And, [*rows.is_visible(), self._condition(node.then, rows)])
        window = sql(f"MIN(CASE WHEN {{0}} THEN {{1}} END) OVER ({later})", then, mark)
        follower = rows.over(" ".join(["next", *node.then.columns[:2]]), window)
        soon = sql("{0} IS NOT NULL", follower)
        if node.within:
            soon = sql("{0} >= {1}", mark, steps.earlier(follower, node.within))
        return chained(exp.And, [self._condition(node.first, rows), soon])

    def _contains(self, text: Sql, wanted: str) -> Sql:
        if all(char.isascii() or char.lower() == char.upper() for char in wanted):
            text = self._sql("LOWER({0})", text)
        else:  # LOWER would change more than the letters A to Z
            for letter in (letter for letter in ascii_uppercase if letter.lower() in wanted):
                text = self._sql(f"REPLACE({{0}}, '{letter}', '{letter.lower()}')", text)
        if not re.search(r"[%_\\]", wanted):
            return self._sql("{0} LIKE {1}", text, self._literal(f"%{wanted}%"))
        if self._variant != "default":
            return self._sql("{0} > 0", exp.StrPosition(this=text, substr=self._literal(wanted)))
        pattern = re.sub("[%_!]", r"!\g<0>", wanted)
        return self._sql("{0} LIKE {1} ESCAPE '!'", text, self._literal(f"%{pattern}%"))

    def _term(self, term: NumericTerm | CategoricalTerm, rows: History | None) -> Sql:
        """The terms of a NEAR are doubles, so that they add up exactly as in `predict`."""
        value = self._value(Field(term.column), rows)
        if isinstance(term, NumericTerm):
            text, numbers = "POWER((CAST({0} AS DOUBLE) - {1}) / {2}, 2)", (term.centre, term.width)
            return self._sql(text, value, *map(self._literal, numbers))
        text = "CAST(CASE WHEN {0} = {1} THEN 0 WHEN {0} <> {1} THEN {2} END AS DOUBLE)"
        return self._sql(text, value, self._literal(term.category), self._literal(term.penalty))

    def _compared(self, value: Value, threshold: float | str, rows: History | None) -> Sql:
        found = self._value(value, rows)
        if isinstance(threshold, str) or _is_exact(value) or value in self._banded:
            return found
        return self._dialect.rounded(found, self._decimals(value, threshold))

    def _decimals(self, value: Value, threshold: float) -> int:
        """Return the decimals that drop the error of adding doubles, and keep the threshold's own digits."""
        size, threshold = self._size(value) or _USUAL_SIZE, abs(threshold)
        digits = Decimal(f"{threshold or 1:.12e}").normalize()
        fewest = max(6 - digits.adjusted(), 1 - int(digits.as_tuple().exponent), 0)
        return min(max(11 - math.floor(math.log10(max(size, threshold))), fewest), 300)

    def _size(self, value: Value) -> float | None:
        """Return how large the numbers are that a value adds up, or None for a product or a ratio."""
        match value:
            case Field(name) if profile := self._steps.inputs.columns[name].profile:
                ends = [abs(end) for end in (profile.low, profile.high) if end and math.isfinite(end)]
                return (
                    max(ends) if ends and self._steps.inputs.columns[name].kind == "number" else _USUAL_SIZE
                )
            case Call(_, arguments) if "mixed" in value.record.monotonic and len(arguments) > 1:
                return None
            case Call(_, arguments):
                return max(self._size(each) or _USUAL_SIZE for each in arguments)
            case Aggregate(_, inner) if inner is not None:
                return self._size(inner) or _USUAL_SIZE
        return _USUAL_SIZE

    def _is_of_rows(self, node: Value | Condition) -> bool:
        return not all(map(self._steps.is_of_cases, node.columns))

    def _needs_row(self, condition: Condition) -> bool:
        """Return whether a condition is sure to fail on a row of NULLs."""
        if isinstance(condition, And | Or):
            return (any if isinstance(condition, And) else all)(map(self._needs_row, condition.operands))
        return isinstance(condition, Followed) or (
            self._is_of_rows(condition) and not isinstance(condition, IsMissing)
        )


def _is_exact(value: Value) -> bool:
    if isinstance(value, Call):
        return value.record.exact and all(map(_is_exact, value.arguments))
    if isinstance(value, Aggregate):
        return value.record.exact and (value.record.counts or value.value is None or _is_exact(value.value))
    return True
