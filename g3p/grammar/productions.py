"""A grammar in normal form: each production is one operation on symbols, or one kind of terminal.

Nothing here depends on the data.
"""

import graphlib
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, get_args

from g3p.data.columns import ROWS
from g3p.errors import G3PWarning, GrammarError, suggestion
from g3p.grammar.notation import (
    Alternative,
    Choice,
    Definition,
    Expander,
    Expression,
    Reference,
    Repeat,
    Series,
    Source,
    Word,
    definitions,
    read_source,
)
from g3p.grammar.templates import PLACEHOLDERS, AnyOf, Own, Symbol, is_value, read_template
from g3p.records import replace
from g3p.rules.conditions import And, Followed, Near, Or, Predicate, Quantified, Quantifier
from g3p.rules.values import Aggregate, Call

MAX_SYMBOLS = 500
MAX_PRODUCTIONS = 5000

Verb = Literal["same", "and", "or", "followed"] | Quantifier
Setting = Literal["amount", "window", "within"]  # a terminal that fills the node's field of this name
Role = Literal["row", "case"] | Setting  # the first two are conditions on a row and on a whole case
SETTINGS: tuple[Setting, ...] = get_args(Setting)
_DEFAULTS = {"max_size": r"[1-9]\d{0,2}", "size_objective": "true|false", "prune": "true|false"}
_KINDS = {False: "a row condition", True: "a statement about a bag"}
_Line = tuple[Any, float, int]  # an alternative's template, share and line number


@dataclass(frozen=True)
class Terminal:
    """A family of leaves: a condition with holes, a length of time, or an amount with its quantifier."""

    template: Any  # None stands for a quantifier's lack of a condition
    role: Role
    table: str = ROWS  # whose rows it speaks of, once it is bound to data

    @property
    def size(self) -> int:
        if self.role in SETTINGS or self.template is None:
            return int(self.template is None)
        return 1 + sum(isinstance(each, AnyOf) for each in self.template.descendants())


@dataclass(frozen=True)
class Operation:
    """`same` passes its one argument on; the others take their settings, and then their conditions."""

    verb: Verb
    arguments: tuple[str, ...]
    table: str = ROWS

    @property
    def quantifies(self) -> bool:
        return self.verb in get_args(Quantifier)


@dataclass(frozen=True)
class Production:
    symbol: str
    body: Operation | Terminal
    share: float  # its chance among the symbol's productions
    line: int

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.body.arguments if isinstance(self.body, Operation) else ()


@dataclass(frozen=True)
class Grammar:
    source: Source
    productions: tuple[Production, ...]  # the start symbol's come first
    of_rows: frozenset[str]  # the symbols that stand within a quantifier: row conditions and settings
    defaults: Mapping[str, Any]  # the search settings that the file asks for

    @property
    def aggregated(self) -> bool:
        """If not, the whole rule is a row condition, which is read as SOME."""
        return self.productions[0].symbol not in self.of_rows

    @property
    def joins_clauses(self) -> bool:
        bodies = (each.body for each in self.productions if each.symbol not in self.of_rows)
        return any(isinstance(body, Operation) and body.verb in ("and", "or") for body in bodies)

    @property
    def terminals(self) -> list[Terminal]:
        return [each.body for each in self.productions if isinstance(each.body, Terminal)]

    @property
    def nodes(self) -> list[Any]:
        """Every value and condition in its templates."""
        conditions = (each.template for each in self.terminals if each.role not in SETTINGS and each.template)
        return [node for condition in conditions for node in condition.descendants()]

    @property
    def uses_time(self) -> bool:
        verbs = (each.body.verb for each in self.productions if isinstance(each.body, Operation))
        spans = any(each.role in ("window", "within") for each in self.terminals)
        return spans or "followed" in verbs or any(map(uses_time, self.nodes))

    def has(self, kind: type) -> bool:
        """Whether it can make a node of this class."""
        return any(isinstance(node, kind) for node in self.nodes)


def uses_time(node: Any) -> bool:
    """Whether this one node of a template speaks of time or of order."""
    if isinstance(node, Aggregate):
        return bool(node.window) or node.record.ordered or node.record.takes == "times"
    return isinstance(node, Call) and node.record.from_as_of


def load_grammar(grammar: str | os.PathLike[str]) -> Grammar:
    return compile_grammar(read_source(grammar))


@lru_cache(maxsize=16)
def compile_grammar(source: Source) -> Grammar:
    defined = definitions(source)
    productions = _NormalForm(source, _conditions(source, defined, _uses(source, defined))).productions()
    if len(productions) > MAX_PRODUCTIONS:
        raise source.error(None, f"a grammar may multiply out to at most {MAX_PRODUCTIONS:,} alternatives.")
    _check_ends(source, productions, defined)
    return Grammar(source, productions, _row_symbols(source, productions), _defaults(source))


def least(productions: Iterable[Production], cost: Callable[[Production, list[int]], int]) -> dict[str, int]:
    """Each symbol's cheapest derivation, by fixpoint. A symbol that never ends is absent."""
    productions, best = list(productions)[::-1], dict[str, int]()
    changed = True
    while changed:
        changed = False
        for production in productions:
            if all(argument in best for argument in production.arguments):
                found = cost(production, [best[argument] for argument in production.arguments])
                if production.symbol not in best or found < best[production.symbol]:
                    best[production.symbol], changed = found, True
    return best


def depth_of(production: Production, depths: list[int]) -> int:
    return 1 + max(depths, default=-1)


def size_of(production: Production, sizes: list[int]) -> int:
    return sum(sizes) if isinstance(production.body, Operation) else production.body.size


def _uses(source: Source, defined: dict[str, Definition]) -> dict[str, list[str]]:
    """For each symbol that `start` leads to, the symbols that it names."""
    if len(defined) > MAX_SYMBOLS:
        raise source.error(None, f"a grammar may define at most {MAX_SYMBOLS} symbols, not {len(defined)}.")
    if "start" not in defined:
        raise source.error(1, "the grammar has no rule called start.")
    uses: dict[str, list[str]] = {name: [] for name in defined}
    for name, definition in defined.items():
        for reference in _references(definition.body):
            if reference.symbol in defined:
                uses[name].append(reference.symbol)
            elif reference.symbol not in PLACEHOLDERS:
                hint = suggestion(reference.symbol, defined) or suggestion(reference.symbol, PLACEHOLDERS)
                raise source.error(reference.line, f"{reference.symbol} is not defined.{hint}")
    used = {"start", *_reached("start", uses)}
    for name in (name for name in defined if name not in used):
        warnings.warn(
            str(source.error(defined[name].line, f"{name} is never used.")), G3PWarning, stacklevel=2
        )
    return {name: named for name, named in uses.items() if name in used}


def _references(expression: Expression) -> Iterator[Reference]:
    match expression:
        case Reference():
            yield expression
        case Repeat():
            yield from _references(expression.body)
        case Choice(parts) | Series(parts):
            for part in parts:
                yield from _references(part)


def _reached(name: str, uses: dict[str, list[str]]) -> set[str]:
    reached, frontier = set[str](), set(uses[name])
    while frontier:
        reached |= frontier
        frontier = {named for each in frontier for named in uses[each]} - reached
    return reached


def _conditions(
    source: Source, defined: dict[str, Definition], uses: dict[str, list[str]]
) -> dict[str, list[_Line]]:
    """The symbols that stand for whole conditions. The others, such as a list of columns, are inlined."""
    expander = Expander(source, is_value)
    for name in set(PLACEHOLDERS) - set(defined):
        expander.inlined[name] = [Alternative((Word(placeholders=(name,)),))]
    whole = {"start"} | {name for name in uses if name in _reached(name, uses)}
    needs = {name: [each for each in named if each not in whole] for name, named in uses.items()}
    conditions: dict[str, list[_Line]] = {"start": []}
    for name in graphlib.TopologicalSorter(needs).static_order():
        line = defined[name].line
        alternatives = expander.expand(defined[name].body, line)
        if name in whole or any(_is_condition(source, each) for each in alternatives):
            conditions[name] = _read(source, alternatives, line)
        else:
            expander.inlined[name] = alternatives
    return conditions | {name: _read(source, chain, 0) for name, chain in expander.chains.items()}


def _is_condition(source: Source, alternative: Alternative) -> bool:
    try:
        read_template(source, alternative.items, 0)
    except GrammarError:
        return False
    return True


def _read(source: Source, alternatives: list[Alternative], line: int) -> list[_Line]:
    lines = [each.items[0].line if each.items else line for each in alternatives]
    return [
        (read_template(source, each.items, where), each.share, where)
        for each, where in zip(alternatives, lines, strict=True)
    ]


class _NormalForm:
    """One operation to a production: each nested part of a template gets a symbol of its own."""

    def __init__(self, source: Source, conditions: dict[str, list[_Line]]) -> None:
        self._source, self._conditions = source, conditions
        self._made: dict[Operation | Terminal, Production] = {}

    def productions(self) -> tuple[Production, ...]:
        written = [
            Production(name, self._body(template, line), share, line)
            for name, lines in self._conditions.items()
            for template, share, line in lines
        ]
        return (*written, *self._made.values())

    def _body(self, node: Any, line: int) -> Operation | Terminal:
        match node:
            case Symbol(name):
                return Operation("same", (name,))
            case And(parts) | Or(parts):
                return Operation("and" if isinstance(node, And) else "or", self._symbols(parts, line))
            case Quantified() | Followed():
                given = [(name, value) for name in SETTINGS if (value := getattr(node, name, None))]
                verb: Verb = node.kind if isinstance(node, Quantified) else "followed"
                settings = [
                    Terminal((verb, value) if name == "amount" else value, name) for name, value in given
                ]
                return Operation(verb, self._symbols([*settings, *(node.parts or [None])], line))
            case Terminal():
                return node
            case Own(condition):
                return Terminal(condition, "case")
            case Predicate(value) if value.aggregated:
                return Terminal(replace(node, value=self._with_filters(value, line)), "case")
        return Terminal(node, "row")

    def _symbols(self, nodes: Iterable[Any], line: int) -> tuple[str, ...]:
        def symbol(body: Operation | Terminal) -> str:
            return self._made.setdefault(
                body, Production(f"part {len(self._made) + 1}", body, 1.0, line)
            ).symbol

        return tuple(
            node.name if isinstance(node, Symbol) else symbol(self._body(node, line)) for node in nodes
        )

    def _with_filters(self, value: Any, line: int) -> Any:
        """The value with each condition of a WHERE as the single ones that it may stand for."""
        if isinstance(value, Call):
            return replace(value, arguments=tuple(self._with_filters(each, line) for each in value.arguments))
        if not isinstance(value, Aggregate) or value.where is None:
            return value
        tests = value.where.parts if isinstance(value.where, And) else [value.where]
        choices: Any = tuple(self._single(each, line) for each in tests)
        return replace(value, where=And(choices))

    def _single(self, first: Any, line: int) -> AnyOf:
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
    kinds: dict[str, bool] = {}
    while len(kinds) < len({production.symbol for production in productions}):
        for production in productions:
            if (kind := _kind(production, kinds)) is not None:
                kinds.setdefault(production.symbol, kind)
    for production in productions:
        if fault := _type_fault(production, kinds):
            raise source.error(production.line, fault)
    return frozenset(symbol for symbol, aggregated in kinds.items() if not aggregated)


def _kind(production: Production, kinds: dict[str, bool]) -> bool | None:
    body = production.body
    if not isinstance(body, Operation):
        return body.role == "case"
    return kinds.get(body.arguments[0]) if body.verb in ("same", "and", "or") else body.verb != "followed"


def _type_fault(production: Production, kinds: dict[str, bool]) -> str | None:
    body, kind = production.body, kinds[production.symbol]
    if isinstance(body, Operation):
        if body.verb in ("and", "or") and len({kinds[argument] for argument in body.arguments}) > 1:
            return (
                f"{body.verb.upper()} joins {_KINDS[False]} with {_KINDS[True]}. Give the row condition a "
                'quantifier of its own, and close a quantifier\'s reach with "(" and ")". '
                'Before a condition on a case\'s feature, write "OWN".'
            )
        if body.verb not in ("same", "and", "or") and any(kinds[each] for each in body.arguments):
            what = "FOLLOWED BY" if body.verb == "followed" else "a quantifier"
            return f"{what} needs {_KINDS[False]}, but what it is given is already {_KINDS[True]}."
    if _kind(production, kinds) != kind:
        return (
            f"this alternative is {_KINDS[not kind]}, but another of {production.symbol} is {_KINDS[kind]}."
        )
    return None


def _check_ends(source: Source, productions: tuple[Production, ...], defined: dict[str, Definition]) -> None:
    ending = least(productions, depth_of)
    uses: dict[str, list[str]] = {each.symbol: [] for each in productions if each.symbol not in ending}
    for each in productions:
        if each.symbol in uses:
            uses[each.symbol] += [argument for argument in each.arguments if argument in uses]
    for name in uses:
        if name in defined and name in _reached(name, uses):
            raise source.error(
                defined[name].line,
                f"{name} never ends: it needs an alternative that does not lead back to it.",
            )


def _defaults(source: Source) -> dict[str, int | bool]:
    """The comments of the form `// @default max_size = 12`."""
    defaults: dict[str, int | bool] = {}
    for number, line in enumerate(source.text.split("\n"), 1):
        if found := re.match(r"\s*//\s*@default\b(.*)", line):
            name, _, value = (part.strip() for part in found[1].partition("="))
            if name not in _DEFAULTS or not re.fullmatch(_DEFAULTS[name], value):
                raise source.error(
                    number,
                    "@default takes `max_size = N`, or `size_objective` or `prune` with `= true|false`.",
                )
            defaults[name] = int(value) if value.isdigit() else value == "true"
    return defaults
