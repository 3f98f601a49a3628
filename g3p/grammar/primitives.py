"""A bound grammar as a strongly typed DEAP primitive set, with one type for each symbol."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, product
from typing import Any

from deap import gp

from g3p.grammar.binding import bind
from g3p.grammar.menus import Detail, Listed, Menu, Value
from g3p.grammar.productions import (
    SETTINGS,
    Grammar,
    Operation,
    Pattern,
    Production,
    Role,
    depth_of,
    least,
    size_of,
)
from g3p.grammar.values import Values
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, join

Encoder = Callable[[Value | Operation, Role], int]  # gives a node its instruction for the kernel

_LEAVES_KEPT = 2**15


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
        self.verb = production.body.verb
        arguments = [types[symbol] for symbol in production.arguments]
        super().__init__(f"{self.verb}_{number}", arguments, types[production.symbol])
        self.number, self.share = number, production.share
        self.settings = tuple(roles[each] for each in production.arguments if roles.get(each) in SETTINGS)
        self.code = encode(production.body, "clause")


@dataclass(eq=False)
class Ephemeral:
    """A maker of terminals. DEAP's own ephemerals draw from the global state and know nothing of columns."""

    number: int
    role: Role
    ret: type
    menu: Menu
    share: float
    encode: Encoder

    def __post_init__(self) -> None:
        self.leaf = lru_cache(_LEAVES_KEPT, typed=True)(partial(Leaf, self))


class Leaf(gp.Terminal):
    """Never changed once made, so trees share their leaves."""

    __slots__ = ("code", "maker", "ret", "value")  # DEAP compares terminals by these
    arity, name, conv_fct = 0, "leaf", repr

    def __init__(self, maker: Ephemeral, value: Value) -> None:
        self.maker, self.value, self.ret, self.code = maker, value, maker.ret, maker.encode(value, maker.role)


Node = Operator | Leaf


class Tree(gp.PrimitiveTree):
    """An individual. Never changed once made, so what is learnt of its shape can be kept."""

    __init__ = list.__init__  # DEAP's only adds a call

    def end_of(self, start: int) -> int:
        """Where the subtree that begins at `start` ends."""
        end, wanted = start, 1
        while wanted:
            wanted += self[end].arity - 1
            end += 1
        return end

    def grafted(self, start: int, end: int, donor: "Tree", first: int, last: int) -> "Tree":
        """A copy in which the donor's nodes from `first` to `last` replace those from `start` to `end`."""
        child, own = Tree(self), self.codes
        _set_slice(child, slice(start, end), donor[first:last])
        child.codes = own[: 8 * start] + donor.codes[8 * first : 8 * last] + own[8 * end :]
        return child

    def regrown(self, start: int, end: int, subtree: list[Node]) -> "Tree":
        """A copy with `subtree` in the place of these nodes."""
        child, own = Tree(self), self.codes
        _set_slice(child, slice(start, end), subtree)
        child.codes = own[: 8 * start] + _codes(subtree) + own[8 * end :]
        return child

    @cached_property
    def codes(self) -> bytes:
        """Its instructions, of eight bytes each. A child's are cut from its parents', not gathered anew."""
        return _codes(self)

    @cached_property
    def anatomy(self) -> tuple[list[tuple[type, int, int]], dict[type, list[tuple[int, int]]]]:
        """The type and bounds of each subtree but the whole, and the bounds of all of them by type."""
        spans, by_type, ends = [], defaultdict(list), list[int]()
        for start in reversed(range(len(self))):
            node = self[start]
            if node.arity:
                del ends[len(ends) - node.arity + 1 :]
            else:
                ends.append(start + 1)
            spans.append((node.ret, start, ends[-1]))
            by_type[node.ret].append((start, ends[-1]))
        return spans[:-1] or spans, by_type

    def condition(self) -> Condition:
        return _condition(iter(self))


_set_slice = list.__setitem__  # DEAP's recounts the arities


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
    return Quantified(node.verb, parts[0], **settings)


class Language:
    """The rules that one grammar allows on one data set."""

    def __init__(self, grammar: Grammar, values: Values, encode: Encoder) -> None:
        bound = bind(grammar, values)
        productions = [production for production, _ in bound]
        types = {production.symbol: type(production.symbol, (), {}) for production in productions}
        roles = {each.symbol: each.body.role for each in productions if isinstance(each.body, Pattern)}
        self.grammar, self.tabular = grammar, values.tabular
        self.depths = {types[symbol]: depth for symbol, depth in least(productions, depth_of).items()}
        self.sizes = {types[symbol]: size for symbol, size in least(productions, size_of).items()}
        self.pset = gp.PrimitiveSetTyped("rule", [], types[productions[0].symbol])
        self.options: list[Operator | Ephemeral] = []
        for number, (production, menu) in enumerate(bound):
            ret = types[production.symbol]
            if menu is not None and isinstance(body := production.body, Pattern):
                self.options.append(Ephemeral(number, body.role, ret, menu, production.share, encode))
            else:
                self.options.append(Operator(number, production, types, roles, encode))
            (self.pset.primitives if menu is None else self.pset.terminals)[ret].append(self.options[-1])
        for makers in self.pset.terminals.values():
            _share_by_columns([maker for maker in makers if maker.menu.n_columns])

    @cached_property
    def fixed(self) -> frozenset[Value]:
        """The leaves whose values the grammar spells out."""
        menus = self.menus("test", "clause", *SETTINGS)
        return frozenset(value for menu in menus if isinstance(menu, Listed) for value in menu.values)

    def menus(self, *roles: Role) -> list[Menu]:
        return [each.menu for each in self.options if isinstance(each, Ephemeral) and each.role in roles]

    def simplest(self, detail: Detail) -> list[Tree]:
        """Every rule of one comparison, as far as the menus list their values."""
        return list(map(Tree, self._simplest(detail, Leaf)))

    def count_simplest(self, detail: Detail) -> int:
        return sum(1 for _ in self._simplest(detail, lambda maker, value: None))

    def _simplest(self, detail: Detail, leaf: Callable[[Ephemeral, Value], Any]) -> Iterator[list[Any]]:
        leaves = cache(lambda maker: [[leaf(maker, value)] for value in maker.menu.listed(detail)])

        def trees(type_: type, above: set[type]) -> Iterator[list[Any]]:
            for maker in self.pset.terminals[type_]:
                yield from leaves(maker)
            for operator in self.pset.primitives[type_]:
                if sum(self.sizes[each] for each in operator.args) == 1 and above.isdisjoint(operator.args):
                    for branches in product(*(trees(each, {type_, *above}) for each in operator.args)):
                        yield [operator, *chain.from_iterable(branches)]

        return trees(self.pset.ret, set())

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


def _share_by_columns(makers: list[Ephemeral]) -> None:
    """So that one nominal column among a hundred numeric ones does not get half of the draws."""
    total = sum(maker.share for maker in makers)
    weighted = sum(maker.share * maker.menu.n_columns for maker in makers)
    for maker in makers:
        maker.share *= maker.menu.n_columns * total / weighted
