"""A bound grammar as a strongly typed DEAP primitive set, with one type for each symbol."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, product
from operator import attrgetter
from typing import Any

from deap import gp

from g3p.grammar.binding import bind
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import (
    SETTINGS,
    Grammar,
    Operation,
    Production,
    Role,
    Terminal,
    depth_of,
    least,
    size_of,
)
from g3p.grammar.samplers import Detail, Listed, Sampler, spread
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, join
from g3p.rules.values import table_name

Encoder = Callable[[Any, Role, str], int]  # gives an operation or a leaf of some table its instruction
_LEAVES_KEPT = 2**15
_SIZE = attrgetter("size")


class Operator(gp.Primitive):
    def __init__(
        self,
        number: int,
        production: Production,
        types: dict[str, type],
        roles: dict[str, Role],
        encode: Encoder,
    ) -> None:
        assert isinstance(production.body, Operation)
        self.verb, self.table = production.body.verb, production.body.table
        arguments = [types[symbol] for symbol in production.arguments]
        super().__init__(f"{self.verb}_{number}", arguments, types[production.symbol])
        self.number, self.share = number, production.share
        self.settings = tuple(roles[each] for each in production.arguments if roles.get(each) in SETTINGS)
        self.code = encode(production.body, "case", self.table)


@dataclass(eq=False)
class Ephemeral:
    """A maker of terminals. DEAP's own ephemerals draw from the global state and know nothing of columns."""

    number: int
    role: Role
    table: str  # that it speaks of; any, if it compares features of the case
    size: int
    ret: type
    sampler: Sampler
    share: float
    encode: Encoder

    def __post_init__(self) -> None:
        self.leaf = lru_cache(_LEAVES_KEPT, typed=True)(partial(Leaf, self))


class Leaf(gp.Terminal):
    """Never changed once made, so trees share their leaves."""

    __slots__ = ("code", "maker", "ret", "value")  # DEAP compares terminals by these
    arity, name, conv_fct = 0, "leaf", repr

    def __init__(self, maker: Ephemeral, value: Any) -> None:
        self.maker, self.value, self.ret = maker, value, maker.ret
        self.code = maker.encode(value, maker.role, maker.table)


Node = Operator | Leaf
Nodes = tuple[Node, ...]
# A subtree's type, place and nodes, and the tree's instructions before it, in it and after it.
Branch = tuple[type, slice, list[Node], bytes, bytes, bytes]


class Tree(gp.PrimitiveTree):
    """An individual. Never changed once made, so what is learnt of its shape can be kept."""

    __slots__ = ("codes",)
    __init__ = list.__init__  # DEAP's only adds a call
    codes: bytes  # its instructions, of eight bytes each. A child's are cut from its parents'

    @classmethod
    def of(cls, nodes: Iterable[Node]) -> "Tree":
        tree = cls(nodes)
        tree.codes = _codes(tree)
        return tree

    def end_of(self, start: int) -> int:
        """Where the subtree that begins at `start` ends."""
        end, wanted = start, 1
        while wanted:
            wanted += self[end].arity - 1
            end += 1
        return end

    def regrown(self, start: int, end: int, subtree: list[Node]) -> "Tree":
        """A copy with `subtree` in the place of these nodes."""
        child, own = Tree(self), self.codes
        set_slice(child, slice(start, end), subtree)
        child.codes = own[: 8 * start] + _codes(subtree) + own[8 * end :]
        return child

    @cached_property
    def anatomy(self) -> tuple[list[Branch], dict[type, list[Branch]]]:
        """Each subtree but the whole, and all of them by type. A parent has many children, so it pays."""
        branches, by_type, ends, codes = [], defaultdict(list), list[int](), self.codes
        for start in reversed(range(len(self))):
            node = self[start]
            if node.arity:
                del ends[len(ends) - node.arity + 1 :]
            else:
                ends.append(start + 1)
            place, low, high = slice(start, ends[-1]), 8 * start, 8 * ends[-1]
            branches.append(
                branch := (node.ret, place, self[place], codes[:low], codes[low:high], codes[high:])
            )
            by_type[node.ret].append(branch)
        return branches[:-1] or branches, by_type

    def condition(self) -> Condition:
        return _condition(iter(self))


set_slice = list.__setitem__  # DEAP's recounts the arities


def _codes(nodes: list[Node]) -> bytes:
    return array("q", [node.code for node in nodes]).tobytes()


def _condition(nodes: Iterator[Node]) -> Any:
    node = next(nodes)
    if isinstance(node, Leaf):
        return node.value
    arguments = [_condition(nodes) for _ in range(node.arity)]
    if node.verb == "and" or node.verb == "or":
        return join(And if node.verb == "and" else Or, arguments)
    if node.verb == "same":
        return arguments[0]
    settings, parts = (
        dict[str, Any](zip(node.settings, arguments, strict=False)),
        arguments[len(node.settings) :],
    )
    if node.verb == "followed":
        return Followed(*parts, **settings)
    return Quantified(node.verb, parts[0], table=table_name(node.table), **settings)


class Language:
    """The rules that one grammar allows on one data set."""

    def __init__(self, grammar: Grammar, candidates: Candidates, encode: Encoder) -> None:
        bound = bind(grammar, candidates)
        productions = [production for production, _ in bound.values()]
        types = {production.symbol: type(production.symbol, (), {}) for production in productions}
        roles = {each.symbol: each.body.role for each in productions if isinstance(each.body, Terminal)}
        self.grammar = grammar
        self.depths = {types[symbol]: depth for symbol, depth in least(productions, depth_of).items()}
        self.sizes = {types[symbol]: size for symbol, size in least(productions, size_of).items()}
        self.pset = gp.PrimitiveSetTyped("rule", [], types[productions[0].symbol])
        self.options: dict[int, Operator | Ephemeral] = {}  # by their place in the grammar
        for number, (production, sampler) in bound.items():
            ret = types[production.symbol]
            if sampler is not None and isinstance(body := production.body, Terminal):
                self.options[number] = Ephemeral(
                    number, body.role, body.table, body.size, ret, sampler, production.share, encode
                )
            else:
                self.options[number] = Operator(number, production, types, roles, encode)
            listed = self.pset.primitives if sampler is None else self.pset.terminals
            listed[ret].append(self.options[number])
        self.operators = [each for each in self.options.values() if isinstance(each, Operator)]
        self.makers = [each for each in self.options.values() if isinstance(each, Ephemeral)]
        for makers in self.pset.terminals.values():
            _share_by_width([maker for maker in makers if maker.sampler.width])
        self.derive = Deriver(self, candidates).derive

    @cached_property
    def fixed(self) -> frozenset[Any]:
        """The leaves, amounts and lengths that the grammar spells out."""
        samplers = (maker.sampler for maker in self.makers)
        return frozenset(
            leaf for each in samplers if isinstance(each, Listed) and each.fixed for leaf in each.things
        )

    def samplers(self, role: Role, table: str | None = None) -> list[Sampler]:
        """Those of one table, or of all."""
        return [each.sampler for each in self.makers if each.role == role and table in (None, each.table)]

    def simplest(self, detail: Detail, most: int, without: Container[Ephemeral] = ()) -> list[Tree]:
        """Every rule of one comparison, as far as samplers list their leaves; or an even share of them."""
        leaves = cache(
            lambda maker: [[(maker, each)] for each in maker.sampler.listed(detail)] if maker.size < 2 else []
        )

        def trees(type_: type, above: set[type]) -> Iterator[list[Any]]:
            for maker in self.pset.terminals[type_]:
                yield from () if maker in without else leaves(maker)
            for operator in self.pset.primitives[type_]:
                if sum(self.sizes[each] for each in operator.args) == 1 and above.isdisjoint(operator.args):
                    for branches in product(*(trees(each, {type_, *above}) for each in operator.args)):
                        yield [operator, *chain.from_iterable(branches)]

        chosen = spread(list(trees(self.pset.ret, set())), most)  # before any leaf is made, which indexes it
        return [
            Tree.of(Leaf(*node) if isinstance(node, tuple) else node for node in nodes) for nodes in chosen
        ]

    def stands_alone(self, maker: Ephemeral) -> bool:
        """Whether one of its leaves can be a whole rule."""
        reached = [self.pset.ret]
        for type_ in reached:
            same = (each.args[0] for each in self.pset.primitives[type_] if each.verb == "same")
            reached += [each for each in same if each not in reached]
        return maker.ret in reached

    def check_fits(self, max_depth: int, max_size: int) -> None:
        """Raise unless some rule keeps within both limits."""
        start = self.pset.ret
        for what, needed, limit in [
            ("depth", self.depths[start], max_depth),
            ("size", self.sizes[start], max_size),
        ]:
            if needed > limit:
                raise self.grammar.source.error(
                    self.grammar.productions[0].line,
                    f"the smallest rule has a {what} of {needed:,}, but max_{what} is {limit}.",
                )


def _share_by_width(makers: list[Ephemeral]) -> None:
    """So that one categorical column among a hundred numeric ones does not get half of the draws."""
    total = sum(maker.share for maker in makers)
    weighted = sum(maker.share * maker.sampler.width for maker in makers)
    for maker in makers:
        maker.share *= maker.sampler.width * total / weighted


class Deriver:
    """Finds whether a grammar allows a given condition, and by which tree.

    Operands may come in any order: as given, by size, or with any one of them first or last.
    """

    def __init__(self, language: Language, candidates: Candidates) -> None:
        self._pset, self._table_of = language.pset, candidates.table_of
        self._routes = cache(self._find_routes)
        self._whole = cache(self._derive_whole)
        self._group = cache(self._derive_group)

    def derive(self, condition: Condition) -> Tree | None:
        nodes = self._whole(condition, self._pset.ret)
        return None if nodes is None else Tree.of(nodes)

    def _find_routes(self, type_: type) -> list[tuple[Nodes, type]]:
        """The types that can stand in for this one, each with the `same` nodes that lead to it."""
        routes: list[tuple[Nodes, type]] = [((), type_)]
        seen = {type_}
        for route, reached in routes:
            for operator in self._pset.primitives[reached]:
                if operator.verb == "same" and operator.args[0] not in seen:
                    seen.add(operator.args[0])
                    routes.append(((*route, operator), operator.args[0]))
        return routes

    def _operators(self, type_: type, verb: str) -> Iterator[tuple[Nodes, Operator]]:
        for route, reached in self._routes(type_):
            yield from ((route, each) for each in self._pset.primitives[reached] if each.verb == verb)

    def _derive_whole(self, part: Any, type_: type) -> Nodes | None:
        if isinstance(part, And | Or):
            verb = "and" if isinstance(part, And) else "or"
            return next(
                filter(None, (self._group(verb, order, type_) for order in _orders(part.operands))), None
            )
        if isinstance(part, Quantified | Followed):
            settings = {name: value for name in SETTINGS if (value := getattr(part, name, None)) is not None}
            parts = (*settings.values(), *(part.parts or [None]))
            table = self._table_of(part) if isinstance(part, Quantified) else None
            return self._applied(getattr(part, "kind", "followed"), parts, type_, tuple(settings), table)
        for route, reached in self._routes(type_):
            for maker in self._pset.terminals[reached]:
                if maker.sampler.admits(part):
                    return (*route, Leaf(maker, part))
        return None

    def _derive_group(self, verb: str, parts: tuple[Any, ...], type_: type) -> Nodes | None:
        return self._whole(parts[0], type_) if len(parts) == 1 else self._applied(verb, parts, type_)

    def _applied(
        self,
        verb: str,
        parts: tuple[Any, ...],
        type_: type,
        settings: tuple[str, ...] = (),
        table: str | None = None,
    ) -> Nodes | None:
        for route, operator in self._operators(type_, verb):
            fits = operator.settings == settings and table in (None, operator.table)
            if fits and (arguments := self._shared_out(verb, parts, operator.args)):
                return (*route, operator, *arguments)
        return None

    def _shared_out(self, verb: str, parts: tuple[Any, ...], types: list[type]) -> Nodes | None:
        """Split the parts into one run for each type."""
        reached: dict[int, Nodes] = {0: ()}
        for left, type_ in zip(reversed(range(len(types))), types, strict=True):
            last = len(parts) - left
            reached = {
                end: (*nodes, *run)
                for start, nodes in reached.items()
                for end in range(start + 1 if left else last, last + 1)
                if (run := self._group(verb, parts[start:end], type_))
            }
        return reached.get(len(parts))


def _orders(operands: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
    yield operands
    yield tuple(sorted(operands, key=_SIZE))
    for place, operand in enumerate(operands):
        others = sorted(operands[:place] + operands[place + 1 :], key=_SIZE)
        yield (operand, *others)
        yield (*others, operand)
