"""Each cell as the model's description of its column reads it, however the table stores it.

This follows `data.meaning`. Every cell is read through its text, the one type that all can be cast to.
"""

from collections.abc import Collection, Iterable
from typing import assert_never

from g3p.data.columns import Column, Spelling
from g3p.data.meaning import TRUTH_NUMBERS
from g3p.data.numerals import MISSING_NUMBERS
from g3p.export.sql_syntax import double, identifier, number, refusal, string, table_name, whole
from g3p.export.sql_times import DIGITS, Let, date_ticks
from g3p.rules.printing import number_text

BOOLEANS = {"true": {"true", "t", "yes", "y", "on", "1"}, "false": {"false", "f", "no", "n", "off", "0"}}

_SPACES = " \t\n\r\xa0\u2009\u202f\u3000"
_CONSTANTS = {
    "g3p_spaces": string(_SPACES),
    # A cell of nothing but these is a gap. DuckDB would turn a list of the spellings into a join per column.
    "g3p_gaps": string("".join(sorted(set("".join(MISSING_NUMBERS))))),
    "g3p_sqlite": "'a' LIKE 'A'",
}
_ORNAMENTS = "%$€£¥ '’\xa0\u2009\u202f"
_INFINITIES = ("inf", "Inf", "Infinity")  # as DuckDB, SQLite and PostgreSQL write it


def source(table: str) -> str:
    """A table as the other functions expect to find it."""
    constants = ", ".join(f"{value} AS {name}" for name, value in _CONSTANTS.items())
    return f"(SELECT *, {constants}\n    FROM {table_name(table)}) AS t"


def stored(name: str) -> str:
    return f"t.{identifier(name)}"  # without the `t.`, SQLite takes an unknown name for a string


def trimmed(name: str) -> str:
    return f"TRIM(CAST({stored(name)} AS TEXT), g3p_spaces)"


def cell(column: Column, named: Collection[str], let: Let) -> str:
    """Numbers as doubles, levels as text, times as ticks, and NULL for a gap. Only `named` levels matter."""
    match column.kind:
        case "number":
            return _number(column, let)
        case "level" | "text":
            return _level(column, named, let)
        case "time" if column.clock.dated:
            return date_ticks(
                let(_present(column.name, ["NaT", *column.spelling.missing])), column.clock, let
            )
        case "time" | "date":
            return whole(f"ROUND({_number(column, let)} * {column.clock.per_unit})")
        case _:
            assert_never(column.kind)


def points_may_group(column: Column) -> bool:
    """Whether 1.250 may stand for 1250 in a column, going by training."""
    ends = (column.profile.low, column.profile.high) if column.profile else (None,)
    return column.spelling.decimal == "," and any(end is None or abs(end) >= 1000 for end in ends)


def _number(column: Column, let: Let) -> str:
    spelling = column.spelling
    plain = spelling.plain and spelling.decimal == "."
    value = _plain_number(column) if plain else _written_number(column, let)
    return _unless(value, map(number, spelling.description["missing numbers"]))


def _plain_number(column: Column) -> str:
    text, value = trimmed(column.name), double(trimmed(column.name))
    cases = {_is_gap(column.name, _markers(column.spelling)): "NULL"}
    flag = column.profile is not None and (column.profile.low, column.profile.high) == (0, 1)
    if flag:  # it may be stored as a boolean, which PostgreSQL cannot cast
        cases |= {f"LOWER({text}) = '{word}'": digit for word, digit in TRUTH_NUMBERS.items()}
    cases[_is_no_number(text)] = refusal("not a number", text)
    if (
        not flag
    ):  # SQLite's text of a double drops digits, whereas the others' text of a REAL is what was typed
        cases[f"g3p_sqlite AND {text} = CAST({stored(column.name)} AS TEXT)"] = double(stored(column.name))
    return _case(cases, value)


def _written_number(column: Column, let: Let) -> str:
    """A number with either decimal mark, grouped digits, a unit, or an accountant's brackets."""
    bare = text = let(_present(column.name, _markers(column.spelling)))
    for ornament in dict.fromkeys(filter(None, [column.spelling.unit, *_ORNAMENTS])):
        bare = f"REPLACE({bare}, {string(ornament)}, '')"
    bare = let(f"REPLACE({bare}, '−', '-')")
    digits = let(f"TRIM({bare}, '()+-')")
    no_points, no_commas = (f"REPLACE({digits}, '{mark}', '')" for mark in ".,")
    marked = {
        _is_decimal(digits, ",", may_group=column.spelling.decimal == "."): f"REPLACE({no_points}, ',', '.')",
        _is_decimal(digits, ".", may_group=points_may_group(column)): no_commas,
    }
    plain = let(_case(marked, f"REPLACE({no_points}, ',', '')"))
    cases = {
        f"{plain} = '' OR {_is_no_number(plain)}": refusal("not a number", text),
        f"{bare} LIKE '-%' OR {bare} LIKE '%-' OR {bare} LIKE '(%)'": f"-{double(plain)}",
    }
    return _case(cases, double(plain))


def _is_decimal(digits: str, mark: str, *, may_group: bool) -> str:
    """Whether a mark comes last and only once; and, if it `may_group`, not as in 1,250."""
    last = f"RTRIM({digits}, '{DIGITS}eE+-') LIKE '%{mark}' AND {digits} NOT LIKE '%{mark}%{mark}%'"
    ungrouped = f"{digits} NOT LIKE '%{mark}___' OR {digits} LIKE '0%' OR {digits} LIKE '%____{mark}%'"
    return f"{last}\n        AND ({ungrouped})" if may_group else last


def _level(column: Column, named: Collection[str], let: Let) -> str:
    text, spelling = let(trimmed(column.name)), column.spelling
    meanings = {
        **{
            gap: None for gap in ("", "?", "nan", "NaN") if gap not in spelling.categories
        },  # NaN, if stored as a number
        **{marker + end: None for marker in spelling.missing for end in ("", ".0")},
        **_stored_truths(spelling.categories),
        **spelling.description["aliases"],
    }
    cases = {}
    for level in [None, *sorted(named)]:
        if forms := [form for form, meant in meanings.items() if meant == level and form != level]:
            cases[" OR ".join(f"{text} = {string(form)}" for form in forms)] = (
                "NULL" if level is None else string(level)
            )
    for value, level in spelling.description["numerals"].items():
        if level in named:
            cases[f"{_shortened(text, let)} = {string(number_text(value))}"] = string(level)
    return _case(cases, text)


def _stored_truths(levels: Collection[str]) -> dict[str, str]:
    """The level that each value of a boolean column stands for, if these levels could be stored as one."""
    meant = {truth: [each for each in levels if each.lower() in words] for truth, words in BOOLEANS.items()}
    boolean = sum(map(len, meant.values())) == len(levels)
    return {truth: some[0] for truth, some in meant.items() if boolean and len(some) == 1}


def _shortened(text: str, let: Let) -> str:
    """A numeral without the zeros that a DOUBLE or a NUMERIC gives it, so that 2.50 is 2.5."""
    pointed = f"CASE WHEN {text} LIKE '%,___' THEN {text} ELSE REPLACE(LTRIM({text}, '+'), ',', '.') END"
    text = let(pointed)
    return let(f"CASE WHEN {text} LIKE '%.%' THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END")


def _markers(spelling: Spelling) -> list[str]:
    """The spellings of a gap that are no finite number."""
    words = [marker for marker in spelling.missing if marker.strip(f"{DIGITS}.+-")]
    signs = [marker[:-3] for marker in words if marker.lower() in ("inf", "-inf")]
    return list(dict.fromkeys([*words, *(sign + form for sign in signs for form in _INFINITIES)]))


def _is_gap(name: str, markers: Iterable[str]) -> str:
    return " OR ".join(
        [f"TRIM({trimmed(name)}, g3p_gaps) = ''", *(f"{trimmed(name)} = {string(each)}" for each in markers)]
    )


def _is_no_number(text: str) -> str:
    return f"LTRIM({text}, '{DIGITS}.eE+-') <> ''"


def _present(name: str, markers: Iterable[str]) -> str:
    return _case({_is_gap(name, markers): "NULL"}, trimmed(name))


def _unless(expression: str, literals: Iterable[str]) -> str:
    for literal in literals:
        expression = f"NULLIF({expression}, {literal})"
    return expression


def _case(cases: dict[str, str], otherwise: str) -> str:
    listed = "".join(f"WHEN {test} THEN {value}\n      " for test, value in cases.items())
    return f"CASE {listed}ELSE {otherwise} END"
