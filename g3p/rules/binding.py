"""Fitting a typed rule to a data set: text alone cannot say whether `bondtype = 7` names a level."""

import math
import warnings
from collections.abc import Sequence

from g3p.data.columns import Column
from g3p.errors import G3PWarning, RuleError, suggestion
from g3p.records import replace
from g3p.rules.printing import condition_text, name_text, number_text, span_text
from g3p.rules.syntax_errors import pointing_at
from g3p.rules.tree import Condition, Or, Rule, join

_CURES = {
    "number": "holds numbers: test it with <=, <, >, >=, = or BETWEEN",
    "level": "holds levels: test it with =, != or IN",
    "text": "holds text: test it with CONTAINS, =, != or IN",
    "date": "holds dates",
    "time": "holds the rows' times, which no test reads",
}


def bind_rule(rule: Rule, columns: Sequence[Column]) -> Rule:
    """The rule with each value as a level or a number, whichever its column holds.

    An unknown column, or a test that does not suit its column, is a `RuleError`. A level that the column
    lacks draws a warning, since it may be a typo or just absent from this sample.
    """
    time = next((column for column in columns if column.kind == "time"), None)
    for span in rule.condition.spans:
        if problem := span.misfit(time):
            text = condition_text(rule.condition)
            raise pointing_at(text, text.find(span_text(span)), problem)
    return replace(rule, condition=Binder(rule, columns).bind(rule.condition))


class Binder:
    """What a node needs in order to fit itself to the columns."""

    def __init__(self, rule: Rule, columns: Sequence[Column]) -> None:
        self._rule = rule
        self._columns = {column.name: column for column in columns}

    def bind(self, condition: Condition) -> Condition:
        bound = condition.bound(self)
        for use in bound.uses if bound.comparisons else ():
            if not use.suits(column := self.column(use.column)):
                raise self.error(column.name, f"Column {column.name!r} {_CURES[column.kind]}.")
        return bound

    def require_own(self, tests: Condition) -> None:
        for name in tests.columns:
            if self.column(name).scope != "bag":
                problem = f"Column {name!r} is the rows', but it is joined with a statement about the bag."
                raise self.error(name, f"{problem} Put a quantifier, such as SOME row HAS, before it.", tests)

    def any_of(self, conditions: Sequence[Condition]) -> Condition:
        return join(Or, list(map(self.bind, conditions)))

    def value(self, name: str, value: float | str) -> float | str:
        if self.column(name).kind != "number":
            return self.level(name, value)
        if (number := _as_number(value)) is None:
            raise self.error(name, f"Column {name!r} holds numbers, but {value!r} is not a number.")
        return number

    def level(self, name: str, value: float | str) -> str:
        column = self.column(name)
        text = value if isinstance(value, str) else number_text(value)
        if not column.categories or (isinstance(value, str) and value in column.codes):
            return text
        equal = [level for level in column.categories if _spells(level, value)]
        if len(equal) > 1:
            raise self.error(name, f"{text} could be any of the levels {equal}. Put one in quotes.")
        if not equal:
            message = f"No row has {text!r} in column {name!r}.{suggestion(text, column.categories)}"
            warnings.warn(message, G3PWarning, stacklevel=2)
        return equal[0] if equal else text

    def column(self, name: str) -> Column:
        if name not in self._columns:
            hint = suggestion(name, self._columns)
            if name.lower() == "count":
                hint = hint or " A bag's size is COUNT OF rows."
            raise self.error(name, f"The data has no attribute {name!r}.{hint}")
        return self._columns[name]

    def error(self, name: str, message: str, part: Condition | None = None) -> RuleError:
        """The caret is under the first use of the column, or under the last copy of `part`."""
        text = condition_text(self._rule.condition)
        if part is not None:
            return pointing_at(text, text.rfind(condition_text(part)), message)
        spaced = f" {text.replace('(', ' ')} "
        return pointing_at(text, spaced.find(f" {name_text(name).replace('(', ' ')} "), message)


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
