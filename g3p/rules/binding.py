"""Fitting a typed rule to a data set: text alone cannot say whether `bondtype = 7` names a category."""

import math
import re
from collections.abc import Sequence
from typing import Any

from g3p.data.columns import ROWS, Column
from g3p.data.findings import Findings, tell
from g3p.data.table import warn
from g3p.errors import RuleError, suggestion
from g3p.records import replace
from g3p.rules.conditions import (
    INEQUALITIES,
    And,
    CategoricalTerm,
    Compare,
    Condition,
    Contains,
    In,
    IsMissing,
    Near,
    Or,
    Predicate,
    Quantified,
    Rule,
    explicit,
    features_of,
    join,
    thresholds_of,
)
from g3p.rules.names import OF_CASE, endings, with_names
from g3p.rules.parsing import pointing_at
from g3p.rules.printing import NUMERAL, condition_text, name_text, number_text, span_text, value_text
from g3p.rules.values import Aggregate, Call, Value, table_name
from g3p.rules.windows import NO_TIME_COLUMN, unit_misfit

_CURES = {
    "number": "holds numbers: compare it with <=, <, >, >=, = or BETWEEN",
    "level": "holds categories: compare it with =, != or IN",
    "text": "holds text: compare it with CONTAINS, =, != or IN",
    "time": "holds the rows' times: use it through a window or a function such as HOUR OF",
    "date": "holds dates: use it through a function such as DAYS SINCE",
}


def bind_rule(rule: Rule, columns: Sequence[Column]) -> Rule:
    """The rule with full names, and each constant as a category or a number, whichever its column holds.

    An unknown column, or a use that does not suit its column, is a `RuleError`. A category that the column
    lacks draws a warning, since it may be a typo or just absent from this sample.
    """
    binder = _Binder(rule, columns)
    bound = binder.condition(binder.named(rule.condition))
    for node in explicit(bound, features_of(columns)).descendants():
        if isinstance(node, Quantified | Aggregate):
            binder.check_table(node)
    for node in bound.descendants():
        binder.check(node)
    return replace(rule, condition=bound)


def coded_columns(rule: Rule) -> list[str]:
    """The columns whose numbers a rule can only mean as categories, as in `bondtype IN {1, 7}`."""
    listing = (node for node in rule.condition.descendants() if isinstance(node, In | Near))
    uses = [use for node in listing for use in node.uses if use.kind == "level"]
    coded = [use.column for use in uses if use.categories and all(map(NUMERAL.fullmatch, use.categories))]
    counted = {use.column for use in rule.condition.uses if use.kind == "number"}
    return [name for name in dict.fromkeys(coded) if name not in counted]


class _Binder:
    def __init__(self, rule: Rule, columns: Sequence[Column]) -> None:
        self._text = condition_text(rule.condition)
        self._columns = {column.name: column for column in columns}
        self._tables = {column.table for column in columns if column.scope == "row"} or {ROWS}
        self._times = {column.table: column for column in columns if column.kind == "time"}
        self._time = next(iter(self._times.values()), None)

    def named(self, node: Any) -> Any:
        """With each column and table as the data calls it. A name may be cut short while it stays unique."""
        match node:
            case Quantified() | Aggregate() if node.table or self._tables != {ROWS}:
                return self._named_in_table(node)
            case Predicate():
                return replace(node, value=self.named(node.value))
            case Call():
                return replace(node, arguments=tuple(map(self.named, node.arguments)))
            case And() | Or():
                return node.with_parts(list(map(self.named, node.parts)))
        return with_names(node, self._full_name) if self._tables != {ROWS} else node

    def _named_in_table(self, node: Quantified | Aggregate) -> Any:
        written, value = node.table, getattr(node, "value", None)
        if written is None:
            for name in features_of(filter(None, map(self._columns.get, node.columns))):
                if twins := [each for table in self._tables if (each := f"{table}.{name}") in self._columns]:
                    raise self._error(
                        name, f"{name!r} is a feature of the case. Did you mean {min(twins)!r}?"
                    )
            table = self._table_of(with_names(value or node, self._full_name))
        else:
            table = self._full_table(written)
        node = with_names(node, lambda name: self._full_name(name, table, written))
        return node if value or table is None else replace(node, table=table_name(table))

    def _full_table(self, name: str) -> str:
        named = self._tables - {ROWS}
        found = endings(name, named) or endings(f"{name}s", named)
        if len(found) != 1:
            hint = suggestion(name, self._tables) if named else " Write row or rows."
            if found:
                hint = f" It could be any of {', '.join(sorted(found))}."
            elif endings(name, self._columns):
                hint = " It is a column, which goes in an aggregate such as LAST OF x or COUNT OF DISTINCT x."
            raise self._error(name, f"The data has no table {name!r}.{hint}")
        return found[0]

    def _full_name(self, name: str, table: str | None = None, written: str | None = None) -> str:
        """`table` is that of the clause that it stands in, which the text calls `written`."""
        if name in self._columns:
            return name
        short = name.removeprefix(f"{written}." if written else OF_CASE)
        own = [each.name for each in self._columns.values() if each.table == table and each.scope == "row"]
        found = endings(f"{table}.{short}", own) or endings(short, own) or endings(short, self._columns)
        if len(found) > 1:
            raise self._error(name, f"{short!r} could be any of {', '.join(found)}. Write its full name.")
        return found[0] if found else name

    def _table_of(self, node: Any) -> str | None:
        """The table that a node names, or else that of its columns, or else the only one."""
        tables = [getattr(node, "table", None)]
        tables += [column.table for column in map(self._column, node.columns) if column.scope == "row"]
        tables += self._tables if len(self._tables) == 1 else self._tables & {ROWS}
        return next(filter(None, tables), None)

    def condition(self, node: Condition) -> Condition:
        if isinstance(node, Near):
            return Near(
                tuple(self._term(each) if isinstance(each, CategoricalTerm) else each for each in node.terms)
            )
        if not isinstance(node, Predicate):
            return node.with_parts(list(map(self.condition, node.parts)))
        value = self._value(node.value)
        column = value.result(self._column)
        if isinstance(node, In) and column.kind == "number":
            return join(Or, [self.condition(Compare(value, "=", each)) for each in node.categories])
        if isinstance(node, In):
            return In(value, tuple(self._category(column, each) for each in node.categories))
        if isinstance(node, Compare) and node.operator not in INEQUALITIES:
            return Compare(value, node.operator, self._constant(column, node.constant))
        return replace(node, value=value)

    def check(self, node: Any) -> None:
        """Raise if this one node makes no sense on the data."""
        for use in node.uses if isinstance(node, Predicate | Near) else ():
            if not use.suits(column := self._column(use.column)):
                raise self._error(column.name, f"Column {column.name!r} {_CURES[column.kind]}.")
        for span in filter(None, (getattr(node, name, None) for name in ("window", "within"))):
            if problem := span.misfit(self._time):
                raise pointing_at(self._text, self._text.find(span_text(span)), problem)
        if problem := self._misfit(node):
            shown = value_text(node) if isinstance(node, Call | Aggregate) else condition_text(node)
            raise pointing_at(self._text, self._text.find(shown), problem)
        if isinstance(node, And | Or | Call) and node.aggregated:
            self._check_features(node)

    def _misfit(self, node: Any) -> str | None:
        """What is wrong with its use of dates and units."""
        if isinstance(node, Predicate):
            return self._predicate_misfit(node)
        if not isinstance(node, Call | Aggregate):
            return None
        if "{unit}" in node.record.words and (problem := unit_misfit(node.unit, self._time)):
            return problem
        if isinstance(node, Aggregate):
            return NO_TIME_COLUMN if node.needs_time and self._time is None else None
        for argument, wanted in zip(node.arguments, node.record.takes, strict=True):
            column = argument.result(self._column)
            if wanted not in ("any", column.kind):
                return f"{node.record.words.format(unit='TIME')} takes a {wanted}."
            # The time of the first or the last row has no column of its own.
            clock = column.clock if column.name or self._time is None else self._time.clock
            needed = self._time.clock.dated if node.record.from_as_of and self._time else True
            if wanted == "date" and clock.dated != needed:
                if needed:
                    return "This needs dates, but the rows' time is a plain number."
                return "No time can be counted since a date, because the rows' time is a plain number."
        return None

    def _predicate_misfit(self, node: Predicate) -> str | None:
        kind = node.value.result(self._column).kind
        if kind == "date" and not isinstance(node, IsMissing):
            return "This is a date. Compare the DAYS SINCE it."
        if kind == "number" and isinstance(node, Contains):
            return "CONTAINS takes text, but this is a number."
        share = isinstance(node.value, Aggregate) and node.value.record.percent
        if share and any(getattr(node, name) > 1 for name in thresholds_of(node)):
            return "A share is at most 1. Write a percentage with %, as in 25%."
        return None

    def check_table(self, node: Quantified | Aggregate) -> None:
        """Raise unless it looks at the rows of exactly one table."""
        if (table := self._table_of(node)) is None:
            message = f"Name one of the tables in place of rows: {', '.join(sorted(self._tables))}."
            raise pointing_at(self._text, self._text.find(" row") + 1, message)
        for column in map(self._column, node.columns):
            if column.scope == "row" and column.table != table:
                raise self._error(column.name, f"Column {column.name!r} is not in the table {table!r}.")
        spans = (getattr(each, name, None) for each in node.descendants() for name in ("window", "within"))
        timed = any(span and span.timed for span in spans)
        timed |= isinstance(node, Aggregate) and node.record.takes == "times"
        if timed and self._time and table not in self._times:
            raise self._error(table, f"The table {table!r} has no time. Name it under [times] in the schema.")

    def _check_features(self, node: And | Or | Call) -> None:
        """Beside a statement about the bag, a bare column must be the case's."""
        for part in (part for part in node.children if not part.aggregated):
            for name in (name for name in part.columns if self._column(name).scope != "bag"):
                joined = isinstance(node, And | Or)
                cure = "a quantifier, such as SOME row HAS," if joined else "an aggregate, such as MEAN OF,"
                problem = f"Column {name!r} has a value for each row, but here one for the case is needed."
                shown = condition_text(part) if joined else value_text(part)  # type: ignore[arg-type]
                raise pointing_at(self._text, self._text.rfind(shown), f"{problem} Put {cure} before it.")

    def _value(self, value: Value) -> Value:
        if isinstance(value, Call):
            return replace(value, arguments=tuple(map(self._value, value.arguments)))
        if isinstance(value, Aggregate) and value.where is not None:
            return replace(value, where=self.condition(value.where))
        return value

    def _term(self, term: CategoricalTerm) -> CategoricalTerm:
        if (column := self._column(term.column)).kind == "number":
            cure = "give its term a width, as in 7 ± 2, or read it with --nominal"
            raise self._error(term.column, f"Column {term.column!r} holds numbers: {cure}.")
        return replace(term, category=self._category(column, term.category))

    def _constant(self, column: Column, constant: float | str) -> float | str:
        if column.kind != "number":
            return self._category(column, constant)
        if (number := _as_number(constant)) is None:
            subject = f"Column {column.name!r} holds numbers" if column.name else "This value is a number"
            raise self._error(column.name or str(constant), f"{subject}, but {constant!r} is not a number.")
        return number

    def _category(self, column: Column, constant: float | str) -> str:
        text = constant if isinstance(constant, str) else number_text(constant)
        if not column.categories:
            return text
        exact = isinstance(constant, str) and constant in column.codes
        equal = [text] if exact else [each for each in column.categories if _spells(each, constant)]
        if len(equal) > 1:
            raise self._error(
                column.name, f"{text} could be any of the categories {equal}. Put one in quotes."
            )
        hint = None if equal else suggestion(text, column.categories) or None
        tell(_say_if_absent, column.name, text, found=Findings({"found": len(equal)}, hint=hint))
        return equal[0] if equal else text

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            hint = suggestion(name, self._columns)
            if name.lower() == "count":
                hint = hint or " A bag's size is COUNT OF rows."
            if "-" in name and all(
                each in self._columns or NUMERAL.fullmatch(each) for each in name.split("-")
            ):
                hint = " To subtract, put a space on each side of the minus sign."
            raise self._error(name, f"The data has no column {name!r}.{hint}")
        return self._columns[name]

    def _error(self, name: str, message: str) -> RuleError:
        """The caret is under the first use of the name."""
        spellings = (name_text(name.split(".", skipped)[-1]) for skipped in range(name.count(".") + 1))
        found = re.search(rf"(?<![^ (])({'|'.join(map(re.escape, spellings))})(?![^ )])", self._text)
        return pointing_at(self._text, found.start() if found else 0, message)


def _say_if_absent(column: str, category: str, found: Findings) -> None:
    if not found.counts["found"]:
        warn(f"No row has {category!r} in column {column!r}.{found.least.get('hint', '')}")


def _spells(category: str, constant: float | str) -> bool:
    """Whether a category is this number. A typed 7 may stand for the category `7.0`, but never for `007`."""
    if isinstance(constant, str):
        return category == f"{constant}.0"
    return _as_number(category) == constant


def _as_number(constant: float | str) -> float | None:
    try:
        number = float(constant)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
