"""A model's values, conditions and concepts as SQL."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from sqlglot import exp

from g3p.export.dialects import case
from g3p.export.inputs import variable_name
from g3p.export.query import Constants, Query, Step
from g3p.export.translator import Form, Stage, Translator, chained
from g3p.models.concept_model import Concept, ConceptModel, NumericAxis
from g3p.models.model import Model
from g3p.rules.conditions import Condition, Followed, Quantified
from g3p.rules.values import Aggregate, Call, Field, Value, table_name
from g3p.rules.windows import Span, unit_ticks

_USUAL_SIZE = 100.0  # of a column whose range is not known; it gives nine decimals


class SqlTranslator(Translator):
    def __init__(self, query: Query) -> None:
        super().__init__(query.inputs)
        self.query, self._dialect = query, query.dialect

    def write(self, form: Form, *parts: str) -> str:
        return self._dialect.sql(form.sql, *parts)

    def literal(self, constant: Any) -> str:
        return self._dialect.literal(constant)

    def define(self, stage: Stage, name: str, code: str, comment: str = "") -> str:
        return self.query.stages[stage].add(name, code, comment)

    def choice(self, choices: Sequence[tuple[str, str]], otherwise: str) -> str:
        return case(choices, otherwise)

    def rounded(self, value: str, decimals: int) -> str:
        return self._dialect.rounded(value, decimals)

    def labels(self, model: Model) -> Sequence[Any]:
        """A column has one type."""
        worded = any(isinstance(label, str) for label in model.classes)
        return list(map(str, model.classes)) if worded else model.classes

    def condition(self, condition: Condition, table: str | None) -> str:
        if not isinstance(condition, Followed):
            return super().condition(condition, table)
        query, rows, within = self.query, self.query.history(str(table)), condition.within
        then = case([(self.condition(condition.then, table), rows.time if within else "1")])
        later = f"ORDER BY {rows.order('DESC')} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        name = " ".join(["next", *condition.then.columns[:2]])
        follower = rows.over(name, f"MIN({then}) OVER (PARTITION BY {query.key} {later})")
        soon = f"{rows.time} >= {query.earlier(follower, within)}" if within else f"{follower} IS NOT NULL"
        return f"{self.operand(condition.first, table)} AND {soon}"

    def has_burst(self, clause: Quantified, table: str, least: int) -> str:
        """A row ends a burst of k if the (k - 1)th matching row before it is recent enough."""
        assert clause.within is not None
        rows, counted = self.query.history(table), self._counted(table, clause.condition, clause.window)
        among = ", ".join([self.query.key, *[" AND ".join(counted)] * bool(counted)])
        lag = f"LAG({rows.time}, {min(least, 2**31) - 1}) OVER (PARTITION BY {among} ORDER BY {rows.time})"
        counted.append(f"{rows.over('burst_start', lag)} >= {self.query.earlier(rows.time, clause.within)}")
        bursts = rows.aggregates.add(f"bursts {table}", f"COUNT({_only(counted)})")
        return f"COALESCE({bursts}, 0) {'=' if clause.forbids else '>'} 0"

    def contains(self, value: str, wanted: str) -> str:
        if all(char.isascii() or char.lower() == char.upper() for char in wanted):
            value = f"LOWER({value})"
        else:  # LOWER would change more than the letters A to Z
            for letter in (letter for letter in ascii_uppercase if letter.lower() in wanted):
                value = f"REPLACE({value}, '{letter}', '{letter.lower()}')"
        if not re.search(r"[%_\\]", wanted):
            return f"{value} LIKE {self.literal(f'%{wanted}%')}"
        return f"REPLACE({value}, {self.literal(wanted)}, '') <> {value}"  # engines differ on escapes in LIKE

    def compared(self, value: Value, table: str | None, *thresholds: float | str) -> str:
        """The rounding drops the error of adding doubles, but no digit of a threshold."""
        numbers, decimals = [abs(each) for each in thresholds if not isinstance(each, str)], 0
        if not numbers or _is_exact(value):
            return self.value(value, table)
        for number in numbers:
            digits = Decimal(f"{number or 1:.12e}").normalize()
            own = max(6 - digits.adjusted(), 1 - int(digits.as_tuple().exponent))
            decimals = max(decimals, own, 11 - math.floor(math.log10(max(self._size(value), number))))
        return self.rounded(self.value(value, table), min(decimals, 300))

    def measured(self, value: Field | Call | Aggregate, table: str | None) -> str:
        if not isinstance(value, Field):
            return self._call(value, table) if isinstance(value, Call) else self._aggregate(value)
        if not table and not self.inputs.is_of_cases(value.name):  # all the case's rows have its one value
            return self._aggregate(Aggregate("max", value))
        if table and self.inputs.columns[value.name].kind == "time":
            return self.query.in_utc(self.query.history(table).time)
        return self.query.columns[value.name]

    def probability(self, model: ConceptModel, suffix: str) -> str:
        """A case that has no rows has none of the concepts."""
        if (boosting := model.boosting) is None:
            presence, _, aggregates = self._presences(model, suffix)
            found = aggregates.add(f"presence {suffix}", f"MAX({presence})")
            return self.define("variables", f"probability {suffix}", f"COALESCE({found}, 0)")
        log_odds, n = self._dialect.double(self.literal(2 * boosting.prior)), boosting.n_bags
        if model.concepts:
            presence, weight, aggregates = self._presences(model, suffix)
            presence = f"((1 + {presence}) / 2)" if boosting.one_sided else presence
            vote = f"{weight} * LN(({n} * {presence} + 1) / ({n} * (1 - {presence}) + 1))"
            weights = sum(each.signed_weight for each in model.concepts)
            absent = self.literal(0 if boosting.one_sided else -weights * math.log(n + 1))
            log_odds += f" + COALESCE({aggregates.add(f'votes {suffix}', f'SUM({vote})')}, {absent})"
        most = 2 * abs(boosting.prior) + math.log(n + 1) * sum(each.weight for each in model.concepts)
        return self.logistic(self.define("variables", f"log_odds {suffix}", log_odds), most)

    def _call(self, call: Call, table: str | None) -> str:
        query, arguments = self.query, [self.value(each, table) for each in call.arguments]
        named = {"divisor": f"NULLIF({arguments[-1]}, 0)"}
        if not _is_exact(last := call.arguments[-1]) and not _is_product(last):  # zero may have become 1e-17
            named["divisor"] = case([(f"{self.compared(last, table, 0)} <> 0", arguments[-1])])
        if call.record.from_as_of and (table or query.end):
            named["as_of"] = query.in_utc(query.history(table).now() if table else query.end)
        elif call.record.from_as_of:
            own = table_name(self.inputs.table_of(call.arguments[0]))
            named["as_of"] = self._aggregate(Aggregate("last_time", table=own))
        return self._applied(call, None, *arguments, **named)

    def _aggregate(self, node: Aggregate) -> str:
        rows = self.query.history(table := self.inputs.table_of(node))
        value = self.query.in_utc(rows.time) if node.record.takes == "times" else None
        value = self.value(node.value, table) if node.value else value
        named = {"case": self.query.key}
        if node.record.needs_rows:
            named["rows"] = f"COUNT({_only(self._counted(table, None, node.window))})"
        if node.record.ordered:
            named |= {"order": rows.order(), "backwards": rows.order("DESC")}
        counted = _only(self._counted(table, node.where, node.window), value)
        column = rows.aggregates.add(variable_name(node), self._applied(node, rows, counted, **named))
        never_missing = not (node.record.needs_rows or math.isnan(node.empty))
        return f"COALESCE({column}, {self.literal(node.empty)})" if never_missing else column

    def _applied(self, node: Call | Aggregate, rows: Any, /, *arguments: str, **named: str) -> str:
        """Return the SQL of a function's record. A window function in it becomes a column of the rows."""
        sql, clock, text = self._dialect.sql, self.inputs.clock, node.record.sql

        def expanded(part: exp.Expr) -> exp.Expr:
            if isinstance(part, exp.Window):
                return exp.var(rows.over(f"row {variable_name(node)}", sql(part, *arguments, **named)))
            if not (isinstance(part, exp.Anonymous) and part.name == "ELAPSED"):
                return part
            ends = (sql(each, *arguments, **named) for each in part.expressions)
            length = sql(self._dialect.seconds if clock.dated else "CAST({1} - {0} AS DOUBLE)", *ends)
            unit = float(unit_ticks(node.unit, clock) / clock.per_unit)
            return exp.var(length if unit == 1 else f"{length} / {self.literal(unit)}")

        if isinstance(text, Mapping):
            text = text.get("default" if self._dialect.portable else self._dialect.syntax, text["default"])
        return sql(self._dialect.parsed(text).transform(expanded), *arguments, **named)

    def _counted(self, table: str, where: Condition | None, window: Span | None) -> list[str]:
        """Return the conditions on the rows that count."""
        recent = [self.query.history(table).in_window(window)] if window else []
        return recent + ([self.operand(where, table)] if where else [])

    def _size(self, value: Any) -> float:
        """Return how large the numbers are that a value adds up."""
        if isinstance(value, Field):
            profile = (column := self.inputs.columns[value.name]).profile
            ends = (profile.low, profile.high) if profile and column.kind == "number" else ()
            return max((abs(end) for end in ends if end and math.isfinite(end)), default=_USUAL_SIZE)
        inner = () if _is_product(value) else (each for each in value.children if isinstance(each, Value))
        return max(map(self._size, inner), default=_USUAL_SIZE)

    def _presences(self, model: ConceptModel, suffix: str) -> tuple[str, str, Step]:
        """Return a concept's presence in a case, its weight, and the step that adds up a case's concepts.

        The centres and scales are a table with a row for each concept, since engines take minutes to plan an
        expression for each. The CASEs keep clear of underflow, on which PostgreSQL raises an error.
        """
        query, concepts = self.query, model.concepts
        rows = query.history(self.inputs.table_of(concepts[0].summary.condition))
        table = query.constants(f"concepts {suffix}")
        number = table.add("concept", range(1, len(concepts) + 1))
        weight = table.add("weight", [each.signed_weight for each in concepts])
        terms = list(self._distances(concepts, table)) or [self._dialect.double("0")]
        distances = query.step(f"distances {suffix}", query.key, number, weight)
        distances.source, distances.hint = f"{rows.step.name} CROSS JOIN {table.name}", "MATERIALIZED"
        distance = distances.add("distance", chained("+", terms))
        presences = query.step(f"presences {suffix}", *distances.kept, grouped=True)
        if model.combine == "most-likely-cause":
            least = presences.add("least_distance", f"MIN({distance})")
            presence = f"CASE WHEN {least} > 700 THEN 0.0 ELSE EXP(-{least}) END"
        else:
            total = "SUM(CASE WHEN {0} > 40 THEN 0 WHEN {0} < 1e-15 THEN -40 ELSE LN(1 - EXP(-{0})) END)"
            absence = presences.add("log_absence", total.format(distance))
            presence = f"CASE WHEN {absence} < -40 THEN 1.0 ELSE 1 - EXP({absence}) END"
        aggregates = query.step(f"presence {suffix}", query.key, grouped=True)
        rows.branches.append([distances, presences, aggregates])
        return presence, weight, aggregates

    def _distances(self, concepts: Sequence[Concept], table: Constants) -> Iterator[str]:
        """Yield a term for each column. A concept that does not use the column has zeros for it."""
        shared = defaultdict[Any, list[Any]](lambda: [None] * len(concepts))  # each concept's axis
        for place, concept in enumerate(concepts):
            seen = Counter[Any]()
            for axis in (each for each in concept.axes if abs(getattr(each, "scale", 1)) > 1e-100):
                numeric = (axis.fill, axis.special) if isinstance(axis, NumericAxis) else None
                seen[axis.column] += 1
                shared[axis.column, numeric, seen[axis.column]][place] = axis
        for (name, numeric, _), axes in shared.items():
            value = self.query.columns[name]
            first, second = (
                table.add(f"{field} {name}", [getattr(axis, field, 0) for axis in axes])
                for field in (("scale", "centre") if numeric else ("missing", "other"))
            )
            if numeric:
                filled = f"COALESCE({self._dialect.without(value, numeric[1])}, {self.literal(numeric[0])})"
                yield f"POWER({first} * ({filled} - {second}), 2)"
                continue
            choices = [(f"{value} IS NULL", first)]
            for category in dict.fromkeys(category for each in axes if each for category, _ in each.costs):
                costs = [dict(each.costs).get(category, each.other) if each else 0 for each in axes]
                choices.append((f"{value} = {self.literal(category)}", table.add(f"cost {category}", costs)))
            yield case(choices, second)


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
