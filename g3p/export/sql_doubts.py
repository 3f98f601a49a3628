"""Where the query may disagree with `predict`, because of what loading can do to a column."""

import re
from collections.abc import Collection, Iterator
from typing import assert_never

from g3p.data.columns import Column
from g3p.data.dates import parse_date
from g3p.data.numerals import is_plain_number
from g3p.export.inputs import Inputs
from g3p.export.sql_cells import BOOLEANS, points_may_group
from g3p.models.model import Model

_AS_TEXT = "Load it as text."
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?")


def doubts(model: Model, inputs: Inputs, *, ordered: bool) -> Iterator[str]:
    """`ordered`: whether the query rests on the order in which the engine reads the rows."""
    if ordered:
        yield (
            f"The model depends on the order of the {'rows of one time' if inputs.time else 'rows'}, and the "
            "query takes them as the engine reads them. If a column holds their order, name it with --order."
        )
    used = [*inputs.rows, *inputs.own, *filter(None, [inputs.time])]
    roles = [inputs.bag, inputs.as_of, model.origin.reading.get("label")]
    names = {*(column.name for column in (*model.schema, *used)), *filter(None, roles)}
    for column in used:
        for problem in _problems(column, names, inputs.named[column.name]):
            yield f"The SQL may disagree with predict on column {column.name!r}: {problem}"


def _problems(column: Column, names: Collection[str], named: Collection[str]) -> Iterator[str]:
    if twins := sorted(name for name in names if name != column.name and name.lower() == column.name.lower()):
        yield f"DuckDB and SQLite cannot tell its name from {twins[0]!r}. Rename one, and train again."
    match column.kind:
        case "number":
            if points_may_group(column):
                yield f"it has decimal commas, so a stored number such as 1.234 is read as 1234. {_AS_TEXT}"
        case "level" | "text":
            if change := _change_to_levels(column, named):
                yield f"{change} {_AS_TEXT}"
        case "time" | "date":
            if not column.clock.iso:
                yield (
                    "its dates are not written as in 2024-01-31. The query stops at the name of a month "
                    "or a zone, and an engine that guesses the format may swap the day and the month. "
                    "Load dates in digits as text, and others with their format."
                )
        case _:
            assert_never(column.kind)


def _change_to_levels(column: Column, named: Collection[str]) -> str | None:
    """What would be lost if the column were given the type that its levels suggest."""
    levels, numerals = {*column.spelling.categories, *named}, column.spelling.description["numerals"].values()
    truths = [sorted(level for level in levels if level.lower() in words) for words in BOOLEANS.values()]
    if sum(map(len, truths)) == len(levels) and len(alike := max(truths, key=len)) > 1:
        return f"as booleans, {alike[0]!r} and {alike[1]!r} would be one level."
    if all(is_plain_number(level, ".") for level in levels):
        lost = sorted(set(named) - set(numerals))
        return f"as a number, the level {lost[0]!r} could not be recognised." if lost else None
    if all(
        _TIME_OF_DAY.fullmatch(level) or parse_date(level, "dmy") or parse_date(level, "mdy")
        for level in levels
    ):
        lost = sorted(
            level for level in named if re.search("[0-9][-/.:][0-9]", level) and not _ISO_DAY.fullmatch(level)
        )
        return f"as a date or a time, the level {lost[0]!r} would be spelt another way." if lost else None
    return None
