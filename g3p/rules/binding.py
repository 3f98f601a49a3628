"""Fitting a typed rule to a data set: text alone cannot say whether `bondtype = 7` names a category."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from g3p.data.columns import ROWS, Column
from g3p.data.meaning import is_plain_number
from g3p.errors import Findings, RuleError, listing, suggestion, tell, warn
from g3p.records import replace
from g3p.rules.conditions import And, Or, Quantified, Rule, explicit, features_of, join
from g3p.rules.editing import OF_CASE, renamed, rewritten, with_names
from g3p.rules.predicates import CategoricalTerm, Compare, Contains, In, IsMissing, Near, Predicate
from g3p.rules.printing import NUMERAL, condition_text, name_text, number_text, value_text
from g3p.rules.values import Aggregate, Call, Value, table_name, time_misfit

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
    bound = rewritten(rewritten(rule.condition, binder.named), binder.typed)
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
        if self._tables == {ROWS} and not getattr(node, "table", None):
            return None
        if not isinstance(node, Quantified | Aggregate):
            return renamed(node, self._full_name)
        written, value = node.table, getattr(node, "value", None)
        for name in () if written else features_of(filter(None, map(self._columns.get, node.columns))):
            if twins := {f"{table}.{name}" for table in self._tables} & self._columns.keys():
                raise self._error(name, f"{name!r} is a feature of the case. Did you mean {min(twins)!r}?")
        table = written and self._full_table(written)
        table = table or self._table_of(with_names(value or node, self._full_name))
        node = with_names(node, lambda name: self._full_name(name, table, written))
        return node if value or table is None else replace(node, table=table_name(table))

    def typed(self, node: Any) -> Any:
        """With each constant as a number or a category."""
        if isinstance(node, CategoricalTerm):
            if (column := self._column(node.column)).kind == "number":
                cure = "give its term a width, as in 7 ± 2, or read it with --nominal"
                raise self._error(node.column, f"Column {node.column!r} holds numbers: {cure}.")
            return replace(node, category=self._constant(column, node.category))
        if not (isinstance(node, In) or (isinstance(node, Compare) and not node.thresholds)):
            return None
        value = rewritten(node.value, self.typed)
        column = value.result(self._column)
        if isinstance(node, Compare):
            return Compare(value, node.operator, self._constant(column, node.constant))
        constants = tuple(self._constant(column, each) for each in node.categories)
        if column.kind == "number":
            return join(Or, [Compare(value, "=", each) for each in constants])
        return In(value, constants)

    def check(self, node: Any) -> None:
        """Raise if this one node makes no sense on the data."""
        for use in node.uses if isinstance(node, Predicate | Near) else ():
            if not use.suits(column := self._column(use.column)):
                raise self._error(column.name, f"Column {column.name!r} {_CURES[column.kind]}.")
        if problem := time_misfit(node, self._time) or next(self._type_problems(node), None):
            raise self._error(node, problem)
        if isinstance(node, And | Or | Call) and node.aggregated:  # a bare column here must be the case's
            cure = "an aggregate (MEAN OF)" if isinstance(node, Call) else "a quantifier (SOME row HAS)"
            for part in (part for part in node.children if not part.aggregated):
                for name in (name for name in part.columns if self._column(name).scope != "bag"):
                    raise self._error(part, f"Column {name!r} has a value for each row. Put {cure} first.")

    def check_table(self, node: Quantified | Aggregate) -> None:
        """Raise unless it looks at the rows of exactly one table."""
        if (table := self._table_of(node)) is None:
            known = ", ".join(sorted(self._tables))
            raise self._error(node, f"Name one of the tables in place of rows: {known}.")
        for column in map(self._column, node.columns):
            if column.scope == "row" and column.table != table:
                raise self._error(column.name, f"Column {column.name!r} is not in the table {table!r}.")
        clauses = (each for each in node.descendants() if not isinstance(each, Call))
        if self._time and table not in self._times and any(time_misfit(each, None) for each in clauses):
            raise self._error(table, f"The table {table!r} has no time. Name it under [times] in the schema.")

    def _type_problems(self, node: Any) -> Iterator[str]:
        if isinstance(node, Predicate):
            kind = node.value.result(self._column).kind
            share = isinstance(node.value, Aggregate) and node.value.record.percent
            if kind == "date" and not isinstance(node, IsMissing):
                yield "This is a date. Compare the DAYS SINCE it."
            if kind == "number" and isinstance(node, Contains):
                yield "CONTAINS takes text, but this is a number."
            if share and any(getattr(node, name) > 1 for name in node.thresholds):
                yield "A share is at most 1. Write a percentage with %, as in 25%."
        if not isinstance(node, Call):
            return
        for argument, wanted in zip(node.arguments, node.record.takes, strict=True):
            if wanted not in ("any", (column := argument.result(self._column)).kind):
                yield f"{node.record.words.format(unit='TIME')} takes a {wanted}."
            if wanted == "date" and self._time and not self._time.clock.dated:
                dated = bool(column.name) and column.clock.dated  # FIRST row and LAST row have no column
                if dated == node.record.from_as_of:
                    problem = "No time can be counted since a date" if dated else "This needs dates"
                    yield f"{problem}, as the rows' time is a plain number."

    def _full_table(self, name: str) -> str:
        named = self._tables - {ROWS}
        if len(found := _endings(name, named) or _endings(f"{name}s", named)) == 1:
            return found[0]
        hint = suggestion(name, named) if named else " Write row or rows."
        if found:
            hint = f" It could be any of {', '.join(sorted(found))}."
        elif _endings(name, self._columns):
            hint = " It is a column, which goes in an aggregate such as LAST OF x or COUNT OF DISTINCT x."
        raise self._error(name, f"The data has no table {name!r}.{hint}")

    def _full_name(self, name: str, table: str | None = None, written: str | None = None) -> str:
        """`table` is that of the clause that it stands in, which the text calls `written`."""
        if name in self._columns:
            return name
        short = name.removeprefix(f"{written}." if written else OF_CASE)
        own = [each.name for each in self._columns.values() if each.table == table and each.scope == "row"]
        found = _endings(f"{table}.{short}", own) or _endings(short, own) or _endings(short, self._columns)
        if len(found) > 1:
            raise self._error(name, f"{short!r} could be any of {', '.join(found)}. Write its full name.")
        return found[0] if found else name

    def _table_of(self, node: Any) -> str | None:
        """The table that a node names, or else that of its columns, or else the only one."""
        tables = [getattr(node, "table", None)]
        tables += [column.table for column in map(self._column, node.columns) if column.scope == "row"]
        tables += self._tables if len(self._tables) == 1 else self._tables & {ROWS}
        return next(filter(None, tables), None)

    def _constant(self, column: Column, constant: float | str) -> Any:
        text = constant if isinstance(constant, str) else number_text(constant)
        if column.kind == "number" and is_number(text):
            return float(text)
        if column.kind == "number":
            subject = f"Column {column.name!r} holds numbers" if column.name else "This value is a number"
            raise self._error(column.name or text, f"{subject}, but {text!r} is not a number.")
        if not column.categories:
            return text
        spelt = (each for each in column.categories if _spells(each, constant))
        equal = [text] if constant in column.codes else list(spelt)
        if len(equal) > 1:
            raise self._error(column.name, f"{text} could be any of {listing(equal)}. Put one in quotes.")
        hint = None if equal else suggestion(text, column.categories) or None
        tell(_say_if_absent, column.name, text, found=Findings({"found": len(equal)}, hint=hint))
        return equal[0] if equal else text

    def _column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        hint = " Did you mean COUNT OF rows?" if name.lower() == "count" else suggestion(name, self._columns)
        if "-" in name and all(each in self._columns or NUMERAL.fullmatch(each) for each in name.split("-")):
            hint = " To subtract, put a space on each side of the minus sign."
        raise self._error(name, f"The data has no column {name!r}.{hint}")

    def _error(self, subject: Any, message: str) -> RuleError:
        """The caret is under the first use of a name, a value or a condition."""
        from g3p.rules.parsing import pointing_at  # scoring a model need not wait for lark

        if isinstance(subject, str):
            spellings = [name_text(subject.split(".", cut)[-1]) for cut in range(subject.count(".") + 1)]
        else:
            spellings = [value_text(subject) if isinstance(subject, Value) else condition_text(subject)]
        found = re.search(rf"(?<![^ (])({'|'.join(map(re.escape, spellings))})(?![^ )])", self._text)
        return pointing_at(self._text, found.start() if found else 0, message)


def _endings(name: str, known: Collection[str]) -> list[str]:
    """The known names that a user may mean by this one: itself, or else those that end in it."""
    return [name] if name in known else [each for each in known if each.endswith(f".{name}")]


def _say_if_absent(column: str, category: str, found: Findings) -> None:
    if not found.counts["found"]:
        warn(f"No row has {category!r} in column {column!r}.{found.least.get('hint', '')}")


def _spells(category: str, constant: float | str) -> bool:
    """Whether a category is this number. A typed 7 may stand for the category `7.0`, but never for `007`."""
    if isinstance(constant, str):
        return category == f"{constant}.0"
    return is_number(category) and float(category) == constant


def is_number(text: str) -> bool:
    return is_plain_number(text, ".") and math.isfinite(float(text))
