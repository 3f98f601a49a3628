"""A query's first step: each cell as g3p would read it, however the table stores it."""

from collections.abc import Iterable

from g3p.data.clock import Clock
from g3p.data.columns import Column
from g3p.data.numerals import MISSING_NUMBERS
from g3p.export.sql_syntax import double, identifier, number, string, whole
from g3p.export.sql_times import Let, date_ticks
from g3p.models.model import Model
from g3p.models.usage import missing_markers, missing_numbers, named_levels
from g3p.rules.printing import NUMERAL

# A cell made of nothing but these is a gap. DuckDB would turn a list of the spellings into a join per column.
_GAP_CHARACTERS = "".join(sorted(set(" ".join(MISSING_NUMBERS))))
_STORED_TRUTHS = {"true": "'true', '1'", "false": "'false', '0'"}


class CellSql:
    """Numbers as doubles, levels as text, times as ticks, and NULL for whatever is missing."""

    def __init__(self, model: Model, let: Let) -> None:
        self._model, self._let = model, let

    def cell(self, column: Column) -> str:
        if column.kind == "number":
            return _number(column.name, self._model)
        return _level(column.name, named_levels(self._model)[column.name], self._model)

    def ticks(self, name: str, clock: Clock) -> str:
        if not clock.dated:
            return whole(f"ROUND({_number(name, self._model)} * {clock.per_unit})")
        text = _text(name, ["NaT", *missing_markers(self._model)])
        present = f"TRIM({text}, {string(_GAP_CHARACTERS)}) <> ''"
        return date_ticks(self._let(f"CASE WHEN {present} THEN {text} END"), clock, self._let)


def stored(name: str) -> str:
    return f"t.{identifier(name)}"  # without the `t.`, SQLite takes an unknown name for a string


def _text(name: str, markers: Iterable[str]) -> str:
    return _unless(f"TRIM(CAST({stored(name)} AS TEXT))", map(string, markers))


def _unless(expression: str, literals: Iterable[str]) -> str:
    for literal in literals:
        expression = f"NULLIF({expression}, {literal})"
    return expression


def _number(name: str, model: Model) -> str:
    markers = missing_markers(model)
    text = _text(name, markers) if markers else f"CAST({stored(name)} AS TEXT)"
    present = f"TRIM({text}, {string(_GAP_CHARACTERS)}) <> ''"
    value = _unless(double(stored(name)), map(number, missing_numbers(model)))
    return f"CASE WHEN {present} THEN {value} END"


def _level(name: str, levels: set[str], model: Model) -> str:
    """A level may be stored as a number or a boolean, whose text differs from one engine to the next."""
    cases = []
    for level in sorted(levels, key=lambda level: (len(level), level)):
        if NUMERAL.fullmatch(level) and (level.endswith(".0") or level != repr(float(level))):
            cases.append(f"WHEN {stored(name)} = {string(level)} THEN {string(level)}")
        elif level.lower() in _STORED_TRUTHS and not levels - {level} & {level.lower(), "0", "1"}:
            cases.append(f"WHEN {_text(name, ())} IN ({_STORED_TRUTHS[level.lower()]}) THEN {string(level)}")
    text = _text(name, ["", "?", *missing_markers(model)])
    return f"CASE {' '.join(cases)} ELSE {text} END" if cases else text
