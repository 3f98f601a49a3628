"""A grammar in normal form: each production is one operation on symbols, or one kind of terminal.

Nothing here depends on the data.
"""

import graphlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, get_args

from g3p.data.columns import ROWS
from g3p.errors import GrammarError, suggestion, warn
from g3p.grammar.notation import Alternative, Expander, Source, definitions, read_source
from g3p.grammar.templates import PLACEHOLDERS, AnyOf, Own, Symbol, filters_of, is_value, read_template
from g3p.records import Record, replace
from g3p.rules.conditions import And, Quantified, Quantifier, join
from g3p.rules.predicates import Near, Predicate
from g3p.rules.values import Aggregate, Call

MAX_SYMBOLS = 500
MAX_PRODUCTIONS = 5000

JOINS = ("same", "and", "or")  # the first only passes its one argument on
QUANTIFIERS: tuple[str, ...] = get_args(Quantifier)
SETTINGS = ("amount", "window", "within")  # terminals that fill the field of this name in their operation
_DEFAULTS = {"max_size": r"[1-9]\d{0,2}", "size_objective": "true|false", "prune": "true|false"}
_ROW, _BAG = "a row condition", "a statement about a bag"
_Line = tuple[Any, float, int]  # an alternative's template, share and line number


class Production(Record):
    """An operation, whose `kind` is a join, a quantifier or "followed"; or else a terminal.

    A terminal is a setting, or a condition with holes in it on a "row" or on a whole "case".
    """

    kind: str
    arguments: tuple[str, ...] = ()  # an operation's symbols: of its settings, and then of its conditions
    settings: tuple[str, ...] = ()
    template: Any = None  # a terminal's. An amount's has its quantifier too; None is the lack of a condition
    symbol: str = ""
    share: float = 1.0  # its chance among the symbol's productions
    line: int = 0
    table: str = ROWS  # whose rows it speaks of, once it is bound to data

    @property
    def nodes(self) -> list[Any]:
        """Every value and condition in its template."""
        return list(self.template.descendants()) if self.template and self.kind not in SETTINGS else []

    @property
    def size(self) -> int:
        """The comparisons that it adds to those of its arguments."""
        return (self.kind in ("row", "case")) + sum(isinstance(node, AnyOf) for node in self.nodes)

    @property
    def uses_time(self) -> bool:
        return self.kind in ("followed", "window", "within") or any(map(_speaks_of_time, self.nodes))


class Grammar(Record):
    source: Source
    productions: tuple[Production, ...]  # the start symbol's come first
    of_rows: frozenset[str]  # the symbols that stand within a quantifier: row conditions and settings
    defaults: Mapping[str, Any]  # the search settings that the file asks for

    @property
    def joins_clauses(self) -> bool:
        return any(each.kind in ("and", "or") for each in self.productions if each.symbol not in self.of_rows)

    def has(self, kind: type) -> bool:
        """Whether it can make a value or a condition of this class."""
        return any(isinstance(node, kind) for each in self.productions for node in each.nodes)


def _speaks_of_time(node: Any) -> bool:
    """Whether this one node of a template needs the rows' time or order."""
    if isinstance(node, Aggregate):
        return bool(node.window) or node.record.ordered or node.record.takes == "times"
    return isinstance(node, Call) and node.record.from_as_of


def operation_of(node: Any) -> tuple[str, dict[str, Any], tuple[Any, ...]]:
    """The kind, the settings and the conditions of an AND, an OR, a FOLLOWED BY or a quantifier."""
    settings = {name: value for name in SETTINGS if (value := getattr(node, name, None)) is not None}
    kind = node.kind if isinstance(node, Quantified) else type(node).__name__.lower()
    return kind, settings, node.parts or (None,)


def least(productions: Iterable[Production], cost: Callable[[Production, list[int]], int]) -> dict[str, int]:
    """Each symbol's cheapest derivation, by fixpoint. A symbol that never ends is absent."""
    productions, best = list(productions)[::-1], dict[str, int]()
    before = None
    while best != before:
        before = best.copy()
        for production in productions:
            if all(argument in best for argument in production.arguments):
                found = cost(production, [best[argument] for argument in production.arguments])
                best[production.symbol] = min(found, best.get(production.symbol, found))
    return best


def least_depths(productions: Iterable[Production]) -> dict[str, int]:
    return least(productions, lambda _, depths: 1 + max(depths, default=-1))


def load_grammar(grammar: str | os.PathLike[str]) -> Grammar:
    return compile_grammar(read_source(grammar))


@lru_cache(maxsize=16)
def compile_grammar(source: Source) -> Grammar:
    defined = definitions(source)
    uses = _uses(source, defined)
    recursive = [name for name in uses if name in _reached(name, uses)]
    productions = _NormalForm(source, _conditions(source, defined, uses, {"start", *recursive})).productions
    if len(productions) > MAX_PRODUCTIONS:
        raise source.error(None, f"a grammar may multiply out to at most {MAX_PRODUCTIONS:,} alternatives.")
    ending = least_depths(productions)
    for name in (name for name in recursive if name not in ending):
        cause = f"{name} never ends: it needs an alternative that does not lead back to it."
        raise source.error(defined[name].meta.line, cause)
    return Grammar(source, productions, _row_symbols(source, productions), _defaults(source))


def _uses(source: Source, defined: dict[str, Any]) -> dict[str, list[str]]:
    """For each symbol that `start` leads to, the symbols that it names."""
    if len(defined) > MAX_SYMBOLS:
        raise source.error(None, f"a grammar may define at most {MAX_SYMBOLS} symbols, not {len(defined)}.")
    if "start" not in defined:
        raise source.error(1, "the grammar has no rule called start.")
    uses: dict[str, list[str]] = {name: [] for name in defined}
    for name, definition in defined.items():
        for node in definition.find_data("name"):
            if (symbol := str(node.children[0])) in defined:
                uses[name].append(symbol)
            elif symbol not in PLACEHOLDERS:
                hint = suggestion(symbol, defined) or suggestion(symbol, PLACEHOLDERS)
                raise source.error(node.meta.line, f"{symbol} is not defined.{hint}")
    used = {"start", *_reached("start", uses)}
    for name in (name for name in defined if name not in used):
        warn(str(source.error(defined[name].meta.line, f"{name} is never used.")))
    return {name: named for name, named in uses.items() if name in used}


def _reached(name: str, uses: dict[str, list[str]]) -> set[str]:
    reached, frontier = set[str](), set(uses[name])
    while frontier:
        reached |= frontier
        frontier = {named for each in frontier for named in uses[each]} - reached
    return reached


def _conditions(
    source: Source, defined: dict[str, Any], uses: dict[str, list[str]], whole: set[str]
) -> dict[str, list[_Line]]:
    """The symbols that stand for conditions, as all in `whole` must. Others, such as columns, are inlined."""

    def read(alternative: Alternative, line: int = 0) -> _Line:
        line = alternative.items[0].line if alternative.items else line
        return read_template(source, alternative.items, line), alternative.share, line

    def is_condition(alternative: Alternative) -> bool:
        try:
            return bool(read(alternative))
        except GrammarError:
            return False

    expander, conditions = Expander(source, defined, is_value), {"start": list[_Line]()}
    needs = {name: [each for each in named if each not in whole] for name, named in uses.items()}
    for name in graphlib.TopologicalSorter(needs).static_order():
        alternatives = expander.expand(defined[name].children[-1])
        if name in whole or any(map(is_condition, alternatives)):
            conditions[name] = [read(each, defined[name].meta.line) for each in alternatives]
        else:
            expander.inlined[name] = alternatives
    return conditions | {name: list(map(read, chain)) for name, chain in expander.chains.items()}


class _NormalForm:
    """One operation to a production: each nested part of a template gets a symbol of its own."""

    def __init__(self, source: Source, conditions: dict[str, list[_Line]]) -> None:
        self._source, self._conditions = source, conditions
        self._parts: dict[Production, Production] = {}  # each with its symbol and line
        written = [
            replace(self._production(template, line), symbol=name, share=share, line=line)
            for name, lines in conditions.items()
            for template, share, line in lines
        ]
        self.productions = (*written, *self._parts.values())

    def _production(self, node: Any, line: int) -> Production:
        match node:
            case Symbol(name):
                return Production("same", (name,))
            case Own(condition):
                return Production("case", template=condition)
            case Predicate(value) if value.aggregated:
                return Production("case", template=replace(node, value=self._with_filters(value, line)))
            case Predicate() | Near() | None:
                return Production("row", template=node)
        kind, settings, parts = operation_of(node)
        symbols = [
            self._symbol(Production(name, template=(kind, value) if name == "amount" else value), line)
            for name, value in settings.items()
        ]
        for part in parts:
            named = isinstance(part, Symbol)
            symbols.append(part.name if named else self._symbol(self._production(part, line), line))
        return Production(kind, tuple(symbols), tuple(settings))

    def _symbol(self, part: Production, line: int) -> str:
        named = replace(part, symbol=f"part {len(self._parts)}", line=line)
        return self._parts.setdefault(part, named).symbol

    def _with_filters(self, value: Any, line: int) -> Any:
        """The value with each condition of a WHERE as the single ones that it may stand for."""
        if isinstance(value, Call):
            return replace(value, arguments=tuple(self._with_filters(each, line) for each in value.arguments))
        if not isinstance(value, Aggregate) or value.where is None:
            return value
        return replace(value, where=join(And, [self._single(each, line) for each in filters_of(value)]))

    def _single(self, first: Any, line: int) -> Any:
        found = [first]
        for node in found:
            if isinstance(node, Symbol):
                found += [each for each, _, _ in self._conditions[node.name] if each not in found]
            elif not isinstance(node, Predicate | Near) or node.aggregated:
                cause = 'WHERE takes single conditions on a row, or choices of them, with "AND" between.'
                raise self._source.error(line, cause)
        return AnyOf(tuple(node for node in found if not isinstance(node, Symbol)))


def _row_symbols(source: Source, productions: tuple[Production, ...]) -> frozenset[str]:
    """The type check: each symbol speaks of one row or of a whole bag. Gives those of the first kind."""

    def is_of_rows(production: Production, arguments: list[int]) -> int:
        return arguments[0] if production.kind in JOINS else production.kind not in ("case", *QUANTIFIERS)

    of_rows = least(productions, is_of_rows)
    for each in productions:
        arguments = [of_rows[argument] for argument in each.arguments]
        if each.kind in JOINS and len(set(arguments)) > 1:
            raise source.error(
                each.line,
                f"{each.kind.upper()} joins {_ROW} with {_BAG}. Give the row condition a quantifier of its "
                'own, and close a quantifier\'s reach with "(" and ")". '
                'Before a condition on a case\'s feature, write "OWN".',
            )
        if each.kind not in JOINS and not all(arguments):
            what = "FOLLOWED BY" if each.kind == "followed" else "a quantifier"
            raise source.error(each.line, f"{what} needs {_ROW}, but what it is given is already {_BAG}.")
        if is_of_rows(each, arguments) > of_rows[each.symbol]:
            cause = f"this alternative is {_ROW}, but another of {each.symbol} is {_BAG}."
            raise source.error(each.line, cause)
    return frozenset(filter(of_rows.get, of_rows))


def _defaults(source: Source) -> dict[str, int | bool]:
    """The comments of the form `// @default max_size = 12`."""
    defaults: dict[str, int | bool] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        if found := re.match(r"\s*//\s*@default\b(.*)", line):
            name, _, value = (part.strip() for part in found[1].partition("="))
            if name not in _DEFAULTS or not re.fullmatch(_DEFAULTS[name], value):
                cause = "@default takes `max_size = N`, or `size_objective` or `prune` with `= true|false`."
                raise source.error(number, cause)
            defaults[name] = int(value) if value.isdigit() else value == "true"
    return defaults
