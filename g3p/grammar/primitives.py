"""A bound grammar as a strongly typed DEAP primitive set, with one type for each symbol."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, product
from operator import attrgetter
from typing import Any

from deap import gp

from g3p.grammar.binding import bind
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import Grammar, Production, least, least_depths, operation_of
from g3p.grammar.samplers import Detail, Sampler, spread
from g3p.records import Record
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, join
from g3p.rules.values import table_name

Encoder = Callable[[str, str, Any], bytes]  # from a kind, a table and a leaf or an arity, to its instruction
_LEAVES_KEPT = 2**15


class Operator(gp.Primitive):
    def __init__(self, number: int, production: Production, types: dict[str, type], encode: Encoder) -> None:
        arguments = [types[symbol] for symbol in production.arguments]
        super().__init__(f"{production.kind}_{number}", arguments, types[production.symbol])
        self.number, self.kind, self.table = number, production.kind, production.table
        self.share, self.settings = production.share, production.settings
        self.code = encode(self.kind, self.table, self.arity)


class Ephemeral:
    """A maker of terminals. DEAP's own ephemerals draw from the global state and know nothing of columns."""

    def __init__(
        self, number: int, production: Production, ret: type, sampler: Sampler, encode: Encoder
    ) -> None:
        self.number, self.kind, self.table = number, production.kind, production.table
        self.share, self.size, self.ret, self.sampler = production.share, production.size, ret, sampler
        self.encode = partial(encode, self.kind, self.table)
        self.leaf = lru_cache(_LEAVES_KEPT, typed=True)(partial(Leaf, self))


class Leaf(gp.Terminal):
    """Never changed once made, so trees share their leaves."""

    __slots__ = ("code", "maker", "ret", "value")  # DEAP compares terminals by these
    arity, name, conv_fct = 0, "leaf", repr

    def __init__(self, maker: Ephemeral, value: Any) -> None:
        self.maker, self.value, self.ret, self.code = maker, value, maker.ret, maker.encode(value)


Node = Operator | Leaf
Nodes = tuple[Node, ...]
Subtree = tuple[type, int, int]  # its type, and where its nodes start and end


class Tree(gp.PrimitiveTree):
    """An individual. Never changed once made, so what is learnt of its shape can be kept."""

    __slots__ = ("codes",)
    __init__, __setitem__ = list.__init__, list.__setitem__  # DEAP's add a call, and recount the arities
    codes: bytes  # its nodes' instructions, of eight bytes each. A child's are cut from its parents'

    @staticmethod
    def of(nodes: Iterable[Node]) -> "Tree":
        tree = Tree(nodes)
        tree.codes = b"".join([node.code for node in tree])
        return tree

    def regrown(self, start: int, end: int, subtree: list[Node]) -> "Graft":
        codes = b"".join([self.codes[: 8 * start], *[x.code for x in subtree], self.codes[8 * end :]])
        return Graft(codes, self, start, end, subtree)

    def grown(self) -> "Tree":
        return self

    @cached_property
    def subtrees(self) -> tuple[list[Subtree], dict[type, list[Subtree]]]:
        """Each but the whole, and all of them by type. A parent has many children, so they are kept."""
        found, by_type, ends, start = [], defaultdict(list), list[int](), len(self)
        for node in reversed(self):
            if not node.arity:
                ends.append(start)
            elif node.arity > 1:  # it ends where its last argument does
                del ends[1 - node.arity :]
            start -= 1
            found.append(subtree := (node.ret, start, ends[-1]))
            by_type[node.ret].append(subtree)
        return found[:-1] or found, by_type

    def condition(self) -> Condition:
        return _condition(iter(self))


class Graft(Record, gc=False):
    """A child: `stock` with donor[first:last] for [start:end]. Few survive, and only those become trees."""

    codes: bytes
    stock: Tree
    start: int
    end: int
    donor: list[Node]
    first: int = 0
    last: int | None = None

    def grown(self) -> Tree:
        child = Tree(self.stock)
        child[self.start : self.end], child.codes = self.donor[self.first : self.last], self.codes
        return child


def _condition(nodes: Iterator[Node]) -> Any:
    if isinstance(node := next(nodes), Leaf):
        return node.value
    settings = {name: _condition(nodes) for name in node.settings}
    parts = [_condition(nodes) for _ in range(node.arity - len(settings))]
    match node.kind:
        case "same" | "and" | "or":
            return join(Or if node.kind == "or" else And, parts)
        case "followed":
            return Followed(*parts, **settings)
    return Quantified(node.kind, parts[0], table=table_name(node.table), **settings)  # type: ignore[arg-type]


class Language:
    """The rules that one grammar allows on one data set."""

    def __init__(self, grammar: Grammar, candidates: Candidates, encode: Encoder) -> None:
        bound = bind(grammar, candidates)
        productions = [production for production, _ in bound.values()]
        types = {production.symbol: type(production.symbol, (), {}) for production in productions}
        sizes = least(productions, lambda production, sizes: production.size + sum(sizes))
        self.grammar, self._table_of = grammar, candidates.table_of
        self.depths = {types[symbol]: depth for symbol, depth in least_depths(productions).items()}
        self.sizes = {types[symbol]: size for symbol, size in sizes.items()}
        self.pset = gp.PrimitiveSetTyped("rule", [], types[productions[0].symbol])
        self.options: dict[int, Operator | Ephemeral] = {  # by their place in the grammar
            number: Ephemeral(number, each, types[each.symbol], sampler, encode)
            if sampler
            else Operator(number, each, types, encode)
            for number, (each, sampler) in bound.items()
        }
        self.operators = [each for each in self.options.values() if isinstance(each, Operator)]
        self.makers = [each for each in self.options.values() if isinstance(each, Ephemeral)]
        for each in self.options.values():
            listed = self.pset.primitives if isinstance(each, Operator) else self.pset.terminals
            listed[each.ret].append(each)
        for makers in self.pset.terminals.values():
            _share_by_width([maker for maker in makers if maker.sampler.width])
        self.choices, self._derived = cache(self._find_choices), cache(self._derive)
        self._grouped = cache(self._derive_group)

    def spells(self, leaf: Any) -> bool:
        """Whether the grammar spells out this condition, amount or length, so that it may not be tuned."""
        return any(maker.sampler.spelt and maker.sampler.admits(leaf) for maker in self.makers)

    def simplest(self, detail: Detail, most: int, without: Container[Ephemeral] = ()) -> list[Tree]:
        """Every rule of one comparison, as far as samplers list their leaves; or an even share of them."""
        leaves = cache(lambda maker: [((maker, each),) for each in maker.sampler.listed(detail)])

        def trees(type_: type) -> Iterator[tuple[Any, ...]]:
            for route, option in self.choices(type_):
                if isinstance(option, Ephemeral):
                    listed = leaves(option) if option.size < 2 and option not in without else ()
                    yield from (route + leaf for leaf in listed)
                elif sum(self.sizes[each] for each in option.args) == 1:
                    yield from ((*route, option, *chain(*each)) for each in product(*map(trees, option.args)))

        chosen = spread(list(trees(self.pset.ret)), most)  # before any leaf is made, which indexes it
        return [Tree.of(Leaf(*x) if isinstance(x, tuple) else x for x in nodes) for nodes in chosen]

    def check_fits(self, max_depth: int, max_size: int) -> None:
        """Raise unless some rule keeps within both limits."""
        for what, least_needed, limit in ("depth", self.depths, max_depth), ("size", self.sizes, max_size):
            if (needed := least_needed[self.pset.ret]) > limit:
                cause = f"the smallest rule has a {what} of {needed:,}, but max_{what} is {limit}."
                raise self.grammar.source.error(self.grammar.productions[0].line, cause)

    def derive(self, condition: Condition) -> Tree | None:
        """The tree by which the grammar allows a condition, if it does."""
        nodes = self._derived(condition, self.pset.ret)
        return Tree.of(nodes) if nodes else None

    def _find_choices(self, type_: type) -> list[tuple[Nodes, Any]]:
        """All that can make a type, each after the `same` nodes that lead to it."""
        routes: list[tuple[Nodes, type]] = [((), type_)]
        choices = []
        for route, reached in routes:
            for option in (*self.pset.terminals[reached], *self.pset.primitives[reached]):
                if option.kind != "same":
                    choices.append((route, option))
                elif all(option.args[0] is not seen for _, seen in routes):
                    routes.append(((*route, option), option.args[0]))
        return choices

    def _derive(self, part: Any, type_: type) -> Nodes | None:
        if isinstance(part, And | Or):
            tried = (self._grouped(operation_of(part)[0], order, type_) for order in _orders(part.parts))
            return next(filter(None, tried), None)
        if isinstance(part, Quantified | Followed):
            kind, settings, parts = operation_of(part)
            table = self._table_of(part) if isinstance(part, Quantified) else None
            return self._grouped(kind, (*settings.values(), *parts), type_, tuple(settings), table)
        for route, option in self.choices(type_):
            if isinstance(option, Ephemeral) and option.sampler.admits(part):
                return (*route, option.leaf(part))
        return None

    def _derive_group(
        self, kind: str, parts: Sequence[Any], type_: type, settings: Any = (), table: str | None = None
    ) -> Nodes | None:
        """An operation of this kind, among whose arguments the parts are shared out in runs."""
        for route, option in self.choices(type_):
            if option.kind != kind or option.settings != settings or table not in (None, option.table):
                continue
            reached = {0: (*route, option)}  # by the number of parts that the arguments so far take
            for left, argument in zip(reversed(range(option.arity)), option.args, strict=True):
                last = len(parts) - left
                reached = {
                    end: (*nodes, *run)
                    for start, nodes in reached.items()
                    for end in range(start + 1 if left else last, last + 1)
                    if (run := self._derive_run(kind, parts[start:end], argument))
                }
            if len(parts) in reached:
                return reached[len(parts)]
        return None

    def _derive_run(self, kind: str, parts: Sequence[Any], type_: type) -> Nodes | None:
        return self._derived(parts[0], type_) if len(parts) == 1 else self._grouped(kind, parts, type_)


def _share_by_width(makers: list[Ephemeral]) -> None:
    """So that one categorical column among a hundred numeric ones does not get half of the draws."""
    total = sum(maker.share for maker in makers)
    weighted = sum(maker.share * maker.sampler.width for maker in makers)
    for maker in makers:
        maker.share *= maker.sampler.width * total / weighted


def _orders(operands: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
    """As given, by size, and with each one first or last."""
    yield operands
    yield (rising := tuple(sorted(operands, key=attrgetter("size"))))
    for place, operand in enumerate(rising):
        others = rising[:place] + rising[place + 1 :]
        yield from ((operand, *others), (*others, operand))
