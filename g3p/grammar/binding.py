"""Fitting a grammar to one data set: patterns become menus, and what the data cannot serve drops out."""

from contextlib import suppress
from typing import assert_never

from g3p.data.columns import Column, Kind
from g3p.errors import suggestion
from g3p.grammar.menus import Amounts, Listed, Menu, Spans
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
from g3p.grammar.row_tests import FAMILIES
from g3p.grammar.spans import span_of
from g3p.grammar.subjects import Subject
from g3p.grammar.summaries import Rows, Summaries
from g3p.grammar.values import Values
from g3p.records import replace

_KIND_NAMES: dict[Kind, str] = {"number": "numeric", "level": "nominal", "text": "text", "time": "the time"}
_NO_BAGS = "it counts or sums a bag's rows, and the data is a plain table"
_NO_TIME = "it speaks of time or order, and the data has no time column (--time)"


def bind(grammar: Grammar, values: Values) -> list[tuple[Production, Menu | None]]:
    """The productions that survive, the start symbol's first, each leaf with its menu."""
    productions = list(grammar.productions)
    if not (grammar.speaks_of_bags or values.tabular):
        productions.insert(
            0, Production("some row", Operation("some", (grammar.start,)), 1, productions[0].line)
        )
    bound: list[tuple[Production, Menu | None]] = []
    binder, dropped = _Binder(grammar, values), dict[str, None]()
    for production in productions:
        try:
            bound.append(binder.bound(production))
        except Unfit as cause:
            dropped[f"line {production.line}: {cause}"] = None
    ending = least([production for production, _ in bound], depth_of)
    if productions[0].symbol not in ending:
        causes = "".join(f"\n  {cause}" for cause in list(dropped)[:8])
        raise grammar.source.error(productions[0].line, f"no rule of this grammar fits the data.{causes}")
    return [each for each in bound if all(argument in ending for argument in each[0].arguments)]


class _Binder:
    def __init__(self, grammar: Grammar, values: Values) -> None:
        self._source, self._values = grammar.source, values
        self._tests_own = not values.tabular and any(pattern.own for pattern in grammar.patterns)

    def bound(self, production: Production) -> tuple[Production, Menu | None]:
        body, values = production.body, self._values
        if isinstance(body, Pattern):
            return production, self._menu(body)
        if body.verb == "followed" and values.time is None:
            raise Unfit(_NO_TIME)
        if values.tabular and body.verb in ("some", "every"):
            return replace(production, body=Operation("same", body.arguments)), None
        if values.tabular and body.verb not in ("same", "and", "or"):
            raise Unfit(_NO_BAGS)
        return production, None

    def _menu(self, pattern: Pattern) -> Menu:
        if self._values.tabular and (pattern.role != "test" or pattern.form == "rows"):
            raise Unfit(_NO_BAGS)
        match pattern.role:
            case "test" | "clause":
                return Listed([None]) if pattern.form == "rows" else self._tests(pattern)
            case "amount":
                tuned = Amounts(self._values.amounts(pattern.form))
                return tuned if pattern.tuned else Listed(pattern.values[0].numbers)
            case "window" | "within":
                return self._spans(pattern)
            case _:
                assert_never(pattern.role)

    def _spans(self, pattern: Pattern) -> Menu:
        if self._values.time is None:
            raise Unfit(_NO_TIME)
        if pattern.tuned:
            if not self._values.spans(pattern.role):
                raise Unfit("the rows of each bag all have one time")
            return Spans(self._values.spans(pattern.role))
        spans = list(filter(None, map(span_of, pattern.values[0].literals)))
        for problem in filter(None, (span.misfit(self._values.time) for span in spans)):
            raise self._source.error(pattern.values[0].line, problem)
        return Listed(spans)

    def _tests(self, pattern: Pattern) -> Menu:
        family, values, word = FAMILIES[pattern.form], self._values, pattern.column
        if pattern.statistic in ("last", "change") and values.time is None:
            raise Unfit(_NO_TIME)
        rows = Rows(
            self._spans(pattern.window) if pattern.window else None, list(map(self._fitting, pattern.where))
        )
        names = [column.name for column in self._columns(pattern, word)] if word else [None]
        subjects = rows.subjects([Subject(name, pattern.statistic) for name in names], values)
        if not pattern.tuned:
            return Listed(family.spelt(self._source, pattern, subjects, values), len(names) if word else 0)
        menu = family(values, subjects, pattern.operators)
        return Summaries(menu, rows) if pattern.statistic else menu

    def _fitting(self, patterns: tuple[Pattern, ...]) -> list[Menu]:
        menus = []
        for pattern in patterns:
            with suppress(Unfit):
                menus.append(self._menu(pattern))
        return menus

    def _columns(self, pattern: Pattern, word: Word) -> list[Column]:
        values, names = self._values, [column.name for column in self._values.columns]
        for name in word.literals:
            if name not in names:
                raise self._source.error(
                    word.line, f"the data has no attribute {name!r}.{suggestion(name, names)}"
                )
            if pattern.own and name not in values.own:
                raise self._source.error(word.line, f"{name!r} is a column of the rows, not the bag's own.")
        named = {name for name in names if word.spells(name)}
        if not named and not word.placeholders:
            raise self._source.error(word.line, f"no attribute's whole name matches {word}.")
        needed = " or ".join(_KIND_NAMES[kind] for kind in pattern.kinds)
        if word.text is not None and (kind := values.column(word.text).kind) not in pattern.kinds:
            cause = f"{word.text!r} is {_KIND_NAMES[kind]}, but this test needs a {needed} column."
            raise self._source.error(word.line, cause)
        kinds = {kind for placeholder in word.placeholders for kind in COLUMN_PLACEHOLDERS[placeholder]}
        columns = [
            column
            for column in values.columns
            if column.kind in pattern.kinds
            and (column.name in values.own or not pattern.own)
            and (column.name in named or (column.kind in kinds and self._stands_for(pattern, column)))
            and FAMILIES[pattern.form].suits(pattern, values, column)
        ]
        if not columns:
            raise Unfit(f"it needs a {needed} column that fits, and the data has none for {word}")
        return columns

    def _stands_for(self, pattern: Pattern, column: Column) -> bool:
        """Whether a placeholder may. A grammar that can test the bags' own columns plainly does only that."""
        if pattern.own:
            return not pattern.tuned or self._values.relevance(Subject(column.name)) > 0
        return not (self._tests_own and column.name in self._values.own)
