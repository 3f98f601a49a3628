"""A query's first step: each cell as g3p would read it, however the table stores it."""

from collections.abc import Iterable

from g3p.data.numerals import MISSING_NUMBERS
from g3p.export.sql_query import BAG
from g3p.export.sql_syntax import double, identifier, number, string, table_name
from g3p.models.model import Model
from g3p.models.usage import missing_markers, missing_numbers, named_levels, nominal_columns
from g3p.rules.printing import NUMERAL

# A cell made of nothing but these is a gap. DuckDB would turn a list of the spellings into a join per column.
_GAP_CHARACTERS = "".join(sorted(set(" ".join(MISSING_NUMBERS))))
_COMMENT = "/* Numbers as doubles and levels as text, with NULL for gaps such as NA, NaN or no text. */"
_STORED_TRUTHS = {"true": "'true', '1'", "false": "'false', '0'"}


def select_cells(model: Model, table: str, bag: str | None) -> str:
    """The bag id, numbers as doubles, levels as text, and NULL for whatever is missing."""
    if bag is None and not model.tabular:
        bag = str(model.origin.reading.get("bag") or "bag")
    columns = [f"{'ROW_NUMBER() OVER ()' if bag is None else _stored(bag)} AS {BAG}"]
    nominal, levels = nominal_columns(model), named_levels(model)
    for name in model.columns:
        cell = _level(name, levels[name], model) if name in nominal else _number(name, model)
        columns.append(f"{cell} AS {identifier(name)}")
    return f"{_COMMENT}\n  SELECT " + ",\n    ".join(columns) + f"\n  FROM {table_name(table)} AS t"


def _stored(name: str) -> str:
    return f"t.{identifier(name)}"  # without the `t.`, SQLite takes an unknown name for a string


def _text(name: str, markers: Iterable[str]) -> str:
    return _unless(f"TRIM(CAST({_stored(name)} AS TEXT))", map(string, markers))


def _unless(expression: str, literals: Iterable[str]) -> str:
    for literal in literals:
        expression = f"NULLIF({expression}, {literal})"
    return expression


def _number(name: str, model: Model) -> str:
    markers = missing_markers(model)
    text = _text(name, markers) if markers else f"CAST({_stored(name)} AS TEXT)"
    present = f"TRIM({text}, {string(_GAP_CHARACTERS)}) <> ''"
    value = _unless(double(_stored(name)), map(number, missing_numbers(model)))
    return f"CASE WHEN {present} THEN {value} END"


def _level(name: str, levels: set[str], model: Model) -> str:
    """A level may be stored as a number or a boolean, whose text differs from one engine to the next."""
    cases = []
    for level in sorted(levels, key=lambda level: (len(level), level)):
        if NUMERAL.fullmatch(level) and (level.endswith(".0") or level != repr(float(level))):
            cases.append(f"WHEN {_stored(name)} = {string(level)} THEN {string(level)}")
        elif level.lower() in _STORED_TRUTHS and not levels - {level} & {level.lower(), "0", "1"}:
            cases.append(f"WHEN {_text(name, ())} IN ({_STORED_TRUTHS[level.lower()]}) THEN {string(level)}")
    text = _text(name, ["", "?", *missing_markers(model)])
    return f"CASE {' '.join(cases)} ELSE {text} END" if cases else text
