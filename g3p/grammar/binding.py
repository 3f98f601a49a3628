"""Fitting a grammar to one data set: patterns become menus, and what the data cannot serve drops out."""

import itertools
from dataclasses import replace
from typing import Any

from g3p.data.bags import Column
from g3p.errors import suggestion
from g3p.grammar import menus
from g3p.grammar.menus import Listed, Menu, Value
from g3p.grammar.phrases import is_number
from g3p.grammar.productions import (
    SUMMARIES,
    Grammar,
    Operation,
    Pattern,
    Production,
    Word,
    depth_of,
    least,
)
from g3p.grammar.source import Source
from g3p.grammar.values import Subject, Values
from g3p.rules.tree import Between, Comparison, IsMissing, OneOf

_PERCENTS = [float(percent) for percent in range(5, 100, 5)]
_NO_BAGS = "it counts or sums a bag's rows, and the data is a plain table"


class _Unfit(Exception):
    """An alternative that this data has no use for."""


def bind(grammar: Grammar, values: Values) -> list[tuple[Production, Menu | None]]:
    """The productions that survive, the start symbol's first, each leaf with its menu."""
    productions = list(grammar.productions)
    if not (grammar.speaks_of_bags or values.tabular):
        productions.insert(
            0, Production("some row", Operation("some", (grammar.start,)), 1, productions[0].line)
        )
    bound: list[tuple[Production, Menu | None]] = []
    dropped: dict[str, None] = {}
    for production in productions:
        try:
            bound.append(_bound(grammar.source, production, values))
        except _Unfit as cause:
            dropped[f"line {production.line}: {cause}"] = None
    ending = least([production for production, _ in bound], depth_of)
    if productions[0].symbol not in ending:
        causes = "".join(f"\n  {cause}" for cause in list(dropped)[:8])
        raise grammar.source.error(productions[0].line, f"no rule of this grammar fits the data.{causes}")
    return [each for each in bound if all(argument in ending for argument in each[0].arguments)]


def _bound(source: Source, production: Production, values: Values) -> tuple[Production, Menu | None]:
    body = production.body
    if isinstance(body, Pattern):
        return production, _menu(source, body, values)
    if values.tabular and body.verb in ("some", "every"):
        return replace(production, body=Operation("same", body.arguments)), None
    if values.tabular and body.verb in ("no", "count", "percent"):
        raise _Unfit(_NO_BAGS)
    return production, None


def _menu(source: Source, pattern: Pattern, values: Values) -> Menu:
    if values.tabular and pattern.form in (*SUMMARIES, "k", "p"):
        raise _Unfit(_NO_BAGS)
    tuned = bool(pattern.values and pattern.values[0].placeholders)
    if pattern.form in ("k", "p"):
        rising = values.row_counts() if pattern.form == "k" else _PERCENTS
        return menus.Amounts(rising) if tuned else Listed(_numbers(pattern.values[0]))
    if pattern.form == "near":
        if not values.concepts():
            raise _Unfit("NEAR needs a concept, and none was found")
        return menus.Concepts(values.concepts())
    columns = [] if pattern.column is None else _columns(source, pattern, pattern.column, values)
    statistic: Any = pattern.form if pattern.form in SUMMARIES else None
    subjects = [Subject(column.name, statistic) for column in columns] or [Subject(None, statistic)]
    if not tuned:
        return Listed(_fixed(source, pattern, columns, subjects), len(columns))
    match pattern.form:
        case "between":
            return menus.Intervals(values, subjects)
        case "in":
            return menus.LevelSets(values, subjects)
        case "equality":
            return menus.Levels(values, subjects, pattern.operators)
    return menus.Thresholds(values, subjects, pattern.operators)


def _columns(source: Source, pattern: Pattern, word: Word, values: Values) -> list[Column]:
    names = [column.name for column in values.columns]
    for name in word.literals:
        if name not in names:
            raise source.error(word.line, f"the data has no attribute {name!r}.{suggestion(name, names)}")
    kinds = {"COLUMN": (False, True), "NUMERIC": (False,), "NOMINAL": (True,)}
    any_of_kind = {nominal for placeholder in word.placeholders for nominal in kinds[placeholder]}
    named = [column for column in values.columns if column.nominal in any_of_kind or word.spells(column.name)]
    if not named and not word.placeholders:
        raise source.error(word.line, f"no attribute's whole name matches {word}.")
    nominal = needs_levels(pattern)
    fitting = [column for column in named if nominal in (None, column.nominal)]
    if not fitting and word.text is not None:
        kind, needed = ("numeric", "nominal") if nominal else ("nominal", "numeric")
        raise source.error(word.line, f"{word.text!r} is {kind}, but this test needs a {needed} column.")
    if nominal and pattern.values[0].placeholders:
        fewest = 3 if pattern.form == "in" and word.placeholders else 1  # with two, a set says no more than =
        fitting = [column for column in fitting if len(values.levels(column.name)) >= fewest]
    if pattern.form == "missing" and word.placeholders:
        fitting = [column for column in fitting if values.has_missing(column.name)]
    if not fitting:
        wanted = {None: "a column that fits", True: "a nominal column", False: "a numeric column"}[nominal]
        raise _Unfit(f"it needs {wanted}, and the data has none for {word}")
    return fitting


def needs_levels(pattern: Pattern) -> bool | None:
    """None where either kind of column will do."""
    if pattern.form == "equality":
        value = pattern.values[0]
        return None if value.literals and all(map(is_number, value.literals)) else True
    return None if pattern.form == "missing" else pattern.form == "in"


def _fixed(source: Source, pattern: Pattern, columns: list[Column], subjects: list[Subject]) -> list[Value]:
    """The leaves of a pattern whose values the grammar spells out."""
    operators: Any = pattern.operators
    match pattern.form:
        case "missing":
            return [IsMissing(column.name) for column in columns]
        case "between":
            ends = list(itertools.product(*map(_numbers, pattern.values)))
            if any(low > high for low, high in ends):
                raise source.error(pattern.values[0].line, "BETWEEN takes the lower number first.")
            return [Between(column.name, low, high) for column in columns for low, high in ends]
        case "in":
            _check_levels(source, pattern, columns)
            levels = tuple(word.literals[0] for word in pattern.values)
            return [OneOf(column.name, levels) for column in columns if set(levels) & set(column.codes)]
        case "equality":
            _check_levels(source, pattern, columns)
            return [
                Comparison(column.name, operator, value)
                for column in columns
                for value in _equals(pattern.values[0], column)
                for operator in operators
            ]
    numbers = _numbers(pattern.values[0])
    return [menus.threshold(*each) for each in itertools.product(subjects, operators, numbers)]


def _equals(word: Word, column: Column) -> list[str] | list[float]:
    return list(filter(word.spells, column.codes)) if column.nominal else _numbers(word)


def _check_levels(source: Source, pattern: Pattern, columns: list[Column]) -> None:
    if all(column.nominal for column in columns):
        levels = [level for column in columns for level in column.codes]
        for word in pattern.values:
            unknown = [text for text in word.literals if text not in levels]
            if unknown or not any(map(word.spells, levels)):
                name = unknown[0] if unknown else str(word)
                raise source.error(
                    word.line, f"{pattern.column} has no level {name!r}.{suggestion(name, levels)}"
                )


def _numbers(word: Word) -> list[float]:
    return [float(text) for text in word.literals]
