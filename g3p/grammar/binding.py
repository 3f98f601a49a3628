"""Fitting a grammar to one data set: templates get samplers, and what the data cannot serve drops out."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from g3p.data.columns import ROWS, Column, Kind
from g3p.errors import RuleError, suggestion
from g3p.grammar import templates
from g3p.grammar.candidates import Candidates
from g3p.grammar.notation import Word
from g3p.grammar.productions import JOINS, MAX_PRODUCTIONS, QUANTIFIERS, Grammar, Production, least_depths
from g3p.grammar.samplers import Intervals, Predicates, Rising, Sampler, Thresholds, Values, events
from g3p.grammar.templates import COLUMN_PLACEHOLDERS, column_holes, constants_of, filters_of, spans_of
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Rule
from g3p.rules.editing import rewritten
from g3p.rules.predicates import Between, Compare, In, IsMissing, Near
from g3p.rules.values import Aggregate, Call, Field, table_name
from g3p.rules.windows import BY_ROWS, Span

_KIND_NAMES = {"number": "numeric", "level": "categorical", "text": "text", "date": "date", "time": "time"}


class _Unfit(Exception):
    """An alternative that this data has no use for."""


def bind(grammar: Grammar, candidates: Candidates) -> dict[int, tuple[Production, Sampler | None]]:
    """The productions that survive, by their place in the grammar, with the start symbol's first."""
    productions, first = dict(enumerate(grammar.productions)), grammar.productions[0]
    if first.symbol in grammar.of_rows and not candidates.tabular:  # a row condition is read as SOME
        first = Production("some", (first.symbol,), symbol="some row", line=first.line)
        productions = {-1: first} | productions
    binders = {table: _Binder(grammar, candidates, table) for table in candidates.tables}
    bound, dropped = {}, dict[str, None]()
    for number, production in _for_each_table(productions, grammar.of_rows, candidates.tables):
        if candidates.tabular and production.kind in ("some", "every") and not production.settings:
            production = replace(production, kind="same")
        try:
            bound[number] = production, binders[production.table].sampler(production)
        except _Unfit as cause:
            dropped[f"\n  line {production.line}: {cause}"] = None
    ending = least_depths(production for production, _ in bound.values())
    if first.symbol not in ending:
        causes = "".join(list(dropped)[:8])
        raise grammar.source.error(first.line, f"no rule of this grammar fits the data.{causes}")
    return {number: each for number, each in bound.items() if set(each[0].arguments) <= set(ending)}


def _for_each_table(
    productions: dict[int, Production], of_rows: Container[str], tables: Sequence[str]
) -> Iterator[tuple[int, Production]]:
    """Whatever speaks of rows is repeated for each table, with symbols of its own."""
    for number, each in productions.items():
        clause = each.kind in QUANTIFIERS or (each.kind == "case" and each.template.aggregated)
        for place, table in enumerate(tables if clause or each.symbol in of_rows else tables[:1]):
            symbols = (each.symbol, *each.arguments)
            symbol, *arguments = (f"{x} of {table}" if place and x in of_rows else x for x in symbols)
            share = each.share / len(tables) if clause else each.share
            copy = replace(each, symbol=symbol, arguments=tuple(arguments), share=share, table=table)
            yield number + place * (MAX_PRODUCTIONS + 1), copy


def _context(node: Call | Aggregate | None) -> str:
    """All that the choice of a column needs to know of the function or the aggregate that it is in."""
    if isinstance(node, Aggregate):
        return "distinct" if node.function == "distinct" else "aggregate"
    return "function" if node else ""


class _Binder:
    """Binds the productions of one table."""

    def __init__(self, grammar: Grammar, candidates: Candidates, table: str) -> None:
        self._error, self._candidates, self._table = grammar.source.error, candidates, table
        self._time = candidates.rows(table).time
        self._has_own = any(x.kind == "case" and not x.template.aggregated for x in grammar.productions)
        self._filter, self._columns = cache(self._conditions_of_filter), cache(self._columns_of_hole)

    def sampler(self, production: Production) -> Sampler | None:
        """That of a terminal. An operation is only checked."""
        kind, template, candidates = production.kind, production.template, self._candidates
        if candidates.tabular and kind not in JOINS and (kind != "row" or template is None):
            raise _Unfit("it aggregates a bag's rows, and the data is a plain table")
        of_features = kind == "case" and not template.aggregated
        if production.uses_time and (candidates.time if of_features else self._time) is None:
            raise _Unfit("it speaks of time or order, and the data has no time column (--time)")
        if kind == "amount":
            quantifier, word = template
            amounts = candidates.amounts(quantifier, self._table)
            return Sampler(word.numbers) if word.literals else Rising(amounts, templates.is_exact_amount)
        if kind in ("window", "within"):
            return self._spans(template, kind)
        if isinstance(template, Near):
            return self._concepts()
        if template is None:
            return None if production.arguments else Sampler([None])
        return self._predicates(replace(template, value=rewritten(template.value, self._with_table)), kind)

    def _with_table(self, node: Any) -> Any:
        """An aggregate with its table named, if no column will name it."""
        unnamed = isinstance(node, Aggregate) and not node.value
        return replace(node, table=table_name(self._table)) if unnamed else None

    def _concepts(self) -> Sampler:
        own = [each for each in self._candidates.concepts if self._candidates.table_of(each) == self._table]
        if not own:
            raise _Unfit("NEAR needs a concept, and none was found")
        return Rising(own, lambda leaf: isinstance(leaf, Near) and not self._candidates.differs_by_case(leaf))

    def _spans(self, template: Any, role: str) -> Sampler:
        if template.length.literals:
            for problem in filter(None, (span.misfit(self._time) for span in spans_of(template))):
                raise self._error(template.length.line, problem)
            return Sampler(spans_of(template))
        by_rows = template.unit == BY_ROWS
        if not (spans := self._candidates.spans(BY_ROWS if by_rows else role, self._table)):
            raise _Unfit("the bags are too short" if by_rows else "the rows of each bag all have one time")
        return Rising(spans, lambda span: isinstance(span, Span) and (span.unit == BY_ROWS) == by_rows)

    def _predicates(self, template: Any, role: str) -> Sampler:
        """Conditions on a "case", on a "row", or in a "filter"."""
        candidates, words = self._candidates, constants_of(template)
        tuned = {name for word in words for name in word.placeholders}
        columns = (
            self._columns(word, kinds, _context(within), role, *sorted(tuned))
            for word, kinds, within in column_holes(template)
        )
        values = Values(template.value, list(self._slots(template.value, columns)), candidates)
        if not isinstance(values.first, Field):
            try:  # its functions must suit the time column
                bind_rule(Rule(IsMissing(values.first)), candidates.columns)
            except RuleError as error:
                raise _Unfit(str(error).partition("\n")[0]) from None
            if role != "case" and candidates.differs_by_case(values.first, self._table):
                raise _Unfit("its value on a row depends on the case, and several cases share each row")
        if isinstance(template, Compare | In) and not tuned:
            self._check_categories(words, [value.result(candidates.column) for value in values.listed])
        kind = Intervals if isinstance(template, Between) else Thresholds
        sampler = (kind if "NUMBER" in tuned else Predicates)(template, values, candidates)
        if not sampler.things:
            raise _Unfit("no column has such categories, words or missing values")
        return sampler

    def _slots(self, value: Any, columns: Iterator[Sampler]) -> Iterator[Sampler]:
        if isinstance(value, Field):
            yield next(columns)
        elif isinstance(value, Call):
            yield from (slot for each in value.arguments for slot in self._slots(each, columns))
        elif isinstance(value, Aggregate):
            yield from self._slots(value.value, columns)
            yield from [self._spans(value.window, "window")] if value.window else ()
            yield from map(self._filter, filters_of(value))

    def _conditions_of_filter(self, choice: Any) -> Sampler:
        samplers, settings = list[Any](), self._candidates.settings
        for option in choice.options:
            with suppress(_Unfit):
                samplers.append(self.sampler(Production("filter", template=option)))
        if not (found := events(samplers, settings.filters, settings.rarity)):
            raise _Unfit("the data has no condition for WHERE")
        return Sampler(found, lambda test: any(each.admits(test) for each in samplers))

    def _columns_of_hole(
        self, word: Word, kinds: tuple[Kind, ...], within: str, role: str, *tuned: str
    ) -> Sampler:
        """The names that may fill a hole `within` its `_context`, the most relevant first."""
        candidates, aggregated = self._candidates, within in ("aggregate", "distinct")
        feature = role == "case" and not aggregated
        named = self._named(word, kinds, feature)
        wanted = {kind for placeholder in word.placeholders for kind in COLUMN_PLACEHOLDERS[placeholder]}
        takes_codes = "level" in wanted and "LEVEL" in tuned and not within

        def is_in_reach(column: Column) -> bool:
            """In a database, an aggregate's columns are what names its table."""
            if column.scope == "row":
                return not feature and column.table == self._table
            return feature or self._table == ROWS or not (role == "filter" or aggregated)

        def is_offered(column: Column) -> bool:
            if column.kind not in wanted or column.kind not in kinds:
                return takes_codes and bool(candidates.specials(column.name))
            if column.kind == "text" and "LEVEL" in tuned and not candidates.repeats(column.name):
                return False
            return not column.identifier or within == "distinct"

        def is_apt(column: Column) -> bool:
            """A grammar that can compare the features plainly leaves them out of the rows' placeholders."""
            if feature:
                return not tuned or candidates.relevance(Field(column.name)) > 0
            if self._has_own and column.scope == "bag" and not candidates.tabular:
                return False
            computed = role == "filter" or within
            return not (computed and candidates.differs_by_case(Field(column.name), self._table))

        names = [
            each.name
            for each in filter(is_in_reach, candidates.columns)
            if (each.name in named and each.kind in kinds) or (is_offered(each) and is_apt(each))
        ]
        if not names:
            needed = " or ".join(_KIND_NAMES[kind] for kind in kinds)
            raise _Unfit(f"it needs a {needed} column that fits, and the data has none for {word}")
        return Sampler(candidates.screened(names, named), set(names).__contains__)

    def _named(self, word: Word, kinds: tuple[Kind, ...], feature: bool) -> set[str]:
        """The columns that a word names or matches."""
        names = [column.name for column in self._candidates.columns]
        for name in word.literals:
            if name not in names:
                raise self._error(word.line, f"the data has no column {name!r}.{suggestion(name, names)}")
            if feature and name not in self._candidates.features:
                raise self._error(word.line, f"{name!r} is a column of the rows, not a case's feature.")
            if word.text and (kind := self._candidates.column(name).kind) not in kinds:
                found, needed = _KIND_NAMES[kind], _KIND_NAMES[kinds[0]]
                raise self._error(word.line, f"{name!r} is a {found} column, but a {needed} one is needed.")
        named = set(filter(word.spells, names if word.regexes else word.literals))
        if not named and not word.placeholders:
            raise self._error(word.line, f"no column's whole name matches {word}.")
        return named

    def _check_categories(self, words: Sequence[Word], columns: list[Column]) -> None:
        known = [category for column in columns for category in column.codes]
        for word in words if all(column.kind == "level" for column in columns) else ():
            unknown = [text for text in word.literals if text not in known]
            if unknown or not any(map(word.spells, known)):
                name = unknown[0] if unknown else str(word)
                hint = suggestion(name, known)
                raise self._error(word.line, f"the data has no category {name!r} there.{hint}")
