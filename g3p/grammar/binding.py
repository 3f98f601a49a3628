"""Fitting a grammar to one data set: templates get samplers, and what the data cannot serve drops out."""

import itertools
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import Any

from g3p.data.columns import ROWS, Column, Kind
from g3p.errors import RuleError, suggestion
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import (
    MAX_PRODUCTIONS,
    Grammar,
    Operation,
    Production,
    Terminal,
    depth_of,
    least,
    uses_time,
)
from g3p.grammar.samplers import Concepts, Listed, Rising, Sampler, Values, events, fill, predicates_of
from g3p.grammar.templates import (
    COLUMN_PLACEHOLDERS,
    ColumnHole,
    column_holes,
    constants_of,
    is_exact_amount,
    spans_of,
)
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Between, Compare, Contains, In, IsMissing, Near, Rule
from g3p.rules.values import Aggregate, Call, Field, table_name
from g3p.rules.windows import BY_ROWS, Span

SOME_ROW = -1  # the number of the production that puts SOME before a grammar of row conditions
_KIND_NAMES: dict[Kind, str] = {
    "number": "numeric",
    "level": "categorical",
    "text": "text",
    "date": "date",
    "time": "time",
}
_NO_BAGS = "it aggregates a bag's rows, and the data is a plain table"
_NO_TIME = "it speaks of time or order, and the data has no time column (--time)"


class _Unfit(Exception):
    """An alternative that this data has no use for."""


def bind(grammar: Grammar, candidates: Candidates) -> dict[int, tuple[Production, Sampler | None]]:
    """The productions that survive, by their place in the grammar, with the start symbol's first."""
    productions, first = dict(enumerate(grammar.productions)), grammar.productions[0]
    if not (grammar.aggregated or candidates.tabular):
        first = Production("some row", Operation("some", (first.symbol,)), 1, first.line)
        productions = {SOME_ROW: first} | productions
    binders = {table: _Binder(grammar, candidates, table) for table in candidates.tables}
    bound, dropped = {}, dict[str, None]()
    for number, production in _for_each_table(productions, grammar.of_rows, candidates.tables):
        try:
            bound[number] = binders[production.body.table].bound(production)
        except _Unfit as cause:
            dropped[f"line {production.line}: {cause}"] = None
    ending = least([production for production, _ in bound.values()], depth_of)
    if first.symbol not in ending:
        causes = "".join(f"\n  {cause}" for cause in list(dropped)[:8])
        raise grammar.source.error(first.line, f"no rule of this grammar fits the data.{causes}")
    return {number: each for number, each in bound.items() if set(each[0].arguments) <= set(ending)}


def _for_each_table(
    productions: dict[int, Production], of_rows: Container[str], tables: Sequence[str]
) -> Iterator[tuple[int, Production]]:
    """Whatever speaks of rows is repeated for each table, with symbols of its own."""
    for number, production in productions.items():
        body, inner = production.body, production.symbol in of_rows
        copies = inner or (body.quantifies if isinstance(body, Operation) else body.template.aggregated)
        for place, table in enumerate(tables if copies else tables[:1]):
            symbol, *arguments = (
                f"{each} of {table}" if place and each in of_rows else each
                for each in (production.symbol, *production.arguments)
            )
            own = replace(body, table=table, **{"arguments": tuple(arguments)} if arguments else {})
            share = production.share / len(tables) if copies and not inner else production.share
            yield number + place * (MAX_PRODUCTIONS + 1), Production(symbol, own, share, production.line)


def _of_table(value: Any, table: str) -> Any:
    """A value's template with the table named wherever no column will name it."""
    if isinstance(value, Call):
        return replace(value, arguments=tuple(_of_table(each, table) for each in value.arguments))
    unnamed = isinstance(value, Aggregate) and value.value is None
    return replace(value, table=table_name(table)) if unnamed else value


class _Binder:
    """Binds the productions of one table."""

    def __init__(self, grammar: Grammar, candidates: Candidates, table: str) -> None:
        self._source, self._candidates, self._table = grammar.source, candidates, table
        self._time = candidates.rows(table).time
        plain = (each.template for each in grammar.terminals if each.role == "case")
        self._has_own = not candidates.tabular and any(not template.aggregated for template in plain)
        self._filters: dict[Any, Listed] = {}

    def bound(self, production: Production) -> tuple[Production, Sampler | None]:
        body, tabular = production.body, self._candidates.tabular
        if isinstance(body, Terminal):
            return production, self._sampler(body)
        if body.verb == "followed" and self._time is None:
            raise _Unfit(_NO_TIME)
        if tabular and body.verb in ("some", "every"):
            return replace(production, body=replace(body, verb="same")), None
        if tabular and body.verb not in ("same", "and", "or"):
            raise _Unfit(_NO_BAGS)
        return production, None

    def _sampler(self, terminal: Terminal) -> Sampler:
        template, role, candidates = terminal.template, terminal.role, self._candidates
        if candidates.tabular and (role != "row" or template is None):
            raise _Unfit(_NO_BAGS)
        if role == "amount":
            quantifier, word = template
            amounts = candidates.amounts(quantifier, self._table)
            return Listed(word.numbers) if word.literals else Rising(amounts, _is_amount)
        if role in ("window", "within"):
            return self._spans(template, role)
        if not isinstance(template, Near):
            return Listed([None]) if template is None else self._predicates(template, role == "case")
        concepts = [each for each in candidates.concepts if candidates.table_of(each[0][0]) == self._table]
        if not concepts:
            raise _Unfit("NEAR needs a concept, and none was found")
        return Concepts(concepts)

    def _spans(self, template: Span, role: str) -> Listed:
        if self._time is None:
            raise _Unfit(_NO_TIME)
        word: Any = template.length
        if word.literals:
            for problem in filter(None, (span.misfit(self._time) for span in spans_of(template))):
                raise self._source.error(word.line, problem)
            return Listed(spans_of(template))
        if not (spans := self._candidates.spans(template.unit or role, self._table)):
            raise _Unfit(
                "the bags are too short" if template.unit else "the rows of each bag all have one time"
            )
        return Rising(
            spans, lambda span: isinstance(span, Span) and (span.unit == BY_ROWS) == bool(template.unit)
        )

    def _predicates(self, template: Any, of_case: bool, *, filtering: bool = False) -> Sampler:
        candidates, template = (
            self._candidates,
            replace(template, value=_of_table(template.value, self._table)),
        )
        time = candidates.time if of_case and not template.aggregated else self._time
        if time is None and any(map(uses_time, template.value.descendants())):
            raise _Unfit(_NO_TIME)
        holes = (self._columns(template, hole, of_case, filtering) for hole in column_holes(template))
        slots = list(self._slots(template.value, holes))
        self._check_value(template.value, slots, of_case)
        values = Values(template.value, slots, candidates)
        if any(word.placeholders for word in constants_of(template)):
            return predicates_of(template)(template, values, candidates)
        spelt = Listed(self._spelt(template, values.built))
        spelt.width = len(slots and slots[0].things)
        if not spelt.things:
            raise _Unfit("no column has those categories")
        return spelt

    def _slots(self, value: Any, columns: Iterator[Listed]) -> Iterator[Listed]:
        if isinstance(value, Field):
            yield next(columns)
        elif isinstance(value, Call):
            yield from (slot for each in value.arguments for slot in self._slots(each, columns))
        elif isinstance(value, Aggregate):
            yield from self._slots(value.value, columns)
            yield from [self._spans(value.window, "window")] if value.window else ()
            yield from map(self._filter, value.where.parts) if value.where else ()

    def _check_value(self, template: Any, slots: list[Listed], of_case: bool) -> None:
        """Whether its functions suit the time column, and can be indexed."""
        value = self._candidates.with_units(fill(template, (slot.things[0] for slot in slots)))
        if isinstance(value, Field):
            return
        try:
            bind_rule(Rule(IsMissing(value)), self._candidates.columns)
        except RuleError as error:
            raise _Unfit(str(error).partition("\n")[0]) from None
        if not of_case and self._candidates.differs_by_case(value, self._table):
            raise _Unfit("its value on a row depends on the case, and several cases share each row")

    def _filter(self, choice: Any) -> Listed:
        if choice not in self._filters:
            samplers = []
            for option in choice.options:
                with suppress(_Unfit):
                    near = isinstance(option, Near)
                    samplers.append(
                        self._sampler(Terminal(option, "row"))
                        if near
                        else self._predicates(option, False, filtering=True)
                    )
            found = events(samplers, self._candidates.settings.filters, self._candidates.settings)
            self._filters[choice] = Listed(found, lambda test: any(each.admits(test) for each in samplers))
        if not self._filters[choice].things:
            raise _Unfit("the data has no condition for WHERE")
        return self._filters[choice]

    def _columns(self, template: Any, hole: ColumnHole, of_case: bool, filtering: bool) -> Listed:
        """The names that may fill a hole, the most relevant first."""
        word, candidates = hole.word, self._candidates
        feature = of_case and not isinstance(hole.within, Aggregate)
        named = self._named(hole, feature)
        kinds = {kind for placeholder in word.placeholders for kind in COLUMN_PLACEHOLDERS[placeholder]}
        tuned = any(each.placeholders for each in constants_of(template))

        def is_offered(column: Column) -> bool:
            """A grammar that can compare the features plainly leaves them out of the rows' placeholders."""
            if column.identifier and getattr(hole.within, "function", None) != "distinct":
                return False
            if feature:
                return not tuned or candidates.relevance(Field(column.name)) > 0
            shared = (filtering or hole.within) and candidates.differs_by_case(
                Field(column.name), self._table
            )
            return not (shared or (self._has_own and column.name in candidates.features))

        def is_in_reach(column: Column) -> bool:
            """In a database, an aggregate's columns are what names its table."""
            if column.scope == "row":
                return not feature and column.table == self._table
            return feature or self._table == ROWS or not (filtering or isinstance(hole.within, Aggregate))

        names = [
            column.name
            for column in candidates.columns
            if column.kind in hole.kinds
            and is_in_reach(column)
            and (column.name in named or (column.kind in kinds and is_offered(column)))
            and self._has_constants(template, hole, column)
        ]
        if not names:
            needed = " or ".join(_KIND_NAMES[kind] for kind in hole.kinds)
            raise _Unfit(f"it needs a {needed} column that fits, and the data has none for {word}")
        ranked = candidates.screened(names, named)
        return Listed(
            ranked if hole.within else filter(set(ranked).__contains__, names), set(names).__contains__
        )

    def _named(self, hole: ColumnHole, feature: bool) -> set[str]:
        word, names = hole.word, [column.name for column in self._candidates.columns]
        for name in word.literals:
            if name not in names:
                raise self._source.error(
                    word.line, f"the data has no column {name!r}.{suggestion(name, names)}"
                )
            if feature and name not in self._candidates.features:
                raise self._source.error(
                    word.line, f"{name!r} is a column of the rows, not a case's feature."
                )
        named = {name for name in names if word.spells(name)} if word.literals or word.regexes else set()
        if not named and not word.placeholders:
            raise self._source.error(word.line, f"no column's whole name matches {word}.")
        if word.text is not None and (kind := self._candidates.column(word.text).kind) not in hole.kinds:
            found, needed = _KIND_NAMES[kind], _KIND_NAMES[hole.kinds[0]]
            cause = f"{word.text!r} is a {found} column, but a {needed} one is needed."
            raise self._source.error(word.line, cause)
        return named

    def _has_constants(self, template: Any, hole: ColumnHole, column: Column) -> bool:
        """Whether a column has anything to offer to the placeholder that it is compared with."""
        candidates, tuned = (
            self._candidates,
            {name for word in constants_of(template) for name in word.placeholders},
        )
        if isinstance(template, IsMissing) and hole.word.placeholders and hole.within is None:
            return candidates.has_missing(column.name)
        if "LEVEL" in tuned and column.kind == "text":
            return candidates.repeats(column.name)
        if tuned & {"LEVEL", "LEVELS"}:  # with two categories, a set says no more than =
            fewest = 3 if "LEVELS" in tuned and hole.word.placeholders else 1
            return len(candidates.categories(column.name)) >= fewest
        return "WORD" not in tuned or bool(candidates.words(column.name))

    def _spelt(self, template: Any, values: list[Any]) -> list[Any]:
        """The leaves of a template that leaves no constant to the search."""
        words, columns = constants_of(template), [value.result(self._candidates.column) for value in values]
        if isinstance(template, IsMissing):
            return list(map(IsMissing, values))
        if isinstance(template, Contains):
            return [Contains(value, text) for value in values for text in words[0].literals]
        if isinstance(template, Between):
            ends = itertools.product(values, words[0].numbers, words[1].numbers)
            return list(itertools.starmap(Between, ends))
        self._check_categories(words, columns)
        pairs = list(zip(values, columns, strict=True))
        if isinstance(template, In):
            listed = tuple(word.literals[0] for word in words)
            return [In(value, listed) for value, column in pairs if set(listed) & set(column.codes)]
        operators: Any = [template.operator] if isinstance(template.operator, str) else template.operator
        return [
            Compare(value, operator, constant)
            for value, column in pairs
            for constant in (
                words[0].numbers if column.kind == "number" else filter(words[0].spells, column.codes)
            )
            for operator in operators
        ]

    def _check_categories(self, words: Any, columns: list[Column]) -> None:
        known = [category for column in columns for category in column.codes]
        for word in words if all(column.kind == "level" for column in columns) else ():
            unknown = [text for text in word.literals if text not in known]
            if unknown or not any(map(word.spells, known)):
                name = unknown[0] if unknown else str(word)
                raise self._source.error(
                    word.line, f"the data has no category {name!r} there.{suggestion(name, known)}"
                )


def _is_amount(amount: Any) -> bool:
    return isinstance(amount, float | int) and is_exact_amount(amount)
