"""Fitting a grammar to one data set: patterns become menus, and what the data cannot serve drops out."""

from dataclasses import replace
from typing import Any

from g3p.data.columns import Column, Kind
from g3p.errors import suggestion
from g3p.grammar.menus import Amounts, Listed, Menu
from g3p.grammar.productions import (
    COLUMN_PLACEHOLDERS,
    Grammar,
    Operation,
    Pattern,
    Production,
    Unfit,
    Word,
    depth_of,
    least,
)
from g3p.grammar.row_tests import FAMILIES, Thresholds
from g3p.grammar.source import Source
from g3p.grammar.values import Subject, Values

_KIND_NAMES: dict[Kind, str] = {"number": "numeric", "level": "nominal", "text": "text", "time": "the time"}
_NO_BAGS = "it counts or sums a bag's rows, and the data is a plain table"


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
        except Unfit as cause:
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
        raise Unfit(_NO_BAGS)
    return production, None


def _menu(source: Source, pattern: Pattern, values: Values) -> Menu:
    if values.tabular and pattern.role != "test":
        raise Unfit(_NO_BAGS)
    if pattern.role == "amount":
        rising = values.amounts(pattern.form)
        return Amounts(rising) if pattern.tuned else Listed(pattern.values[0].numbers)
    family = FAMILIES.get(pattern.form, Thresholds)
    statistic: Any = None if pattern.form in FAMILIES else pattern.form
    subjects = [Subject(None, statistic)]
    if word := pattern.column:
        columns = [
            each for each in _columns(source, pattern, word, values) if family.suits(pattern, values, each)
        ]
        if not columns:
            raise Unfit(
                f"it needs a {_kind_name(pattern)} column that fits, and the data has none for {word}"
            )
        subjects = [Subject(column.name, statistic) for column in columns]
    if pattern.tuned:
        return family(values, subjects, pattern.operators)
    return Listed(family.spelt(source, pattern, subjects, values), len(subjects) if word else 0)


def _columns(source: Source, pattern: Pattern, word: Word, values: Values) -> list[Column]:
    names = [column.name for column in values.columns]
    for name in word.literals:
        if name not in names:
            raise source.error(word.line, f"the data has no attribute {name!r}.{suggestion(name, names)}")
    kinds = {kind for placeholder in word.placeholders for kind in COLUMN_PLACEHOLDERS[placeholder]}
    named = [column for column in values.columns if column.kind in kinds or word.spells(column.name)]
    if not named and not word.placeholders:
        raise source.error(word.line, f"no attribute's whole name matches {word}.")
    if word.text is not None and named[0].kind not in pattern.kinds:
        kind, needed = _KIND_NAMES[named[0].kind], _kind_name(pattern)
        raise source.error(word.line, f"{word.text!r} is {kind}, but this test needs a {needed} column.")
    return [column for column in named if column.kind in pattern.kinds]


def _kind_name(pattern: Pattern) -> str:
    return " or ".join(_KIND_NAMES[kind] for kind in pattern.kinds)
