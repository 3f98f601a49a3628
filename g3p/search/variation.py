"""The growth, crossover and mutation of MOG3P-MI, in a DEAP toolbox.

All keep to the grammar's types and leave the parents alone. Offspring that are too deep or too large are
found when the generation is scored, and give way to their parents, who are in the archive already.
"""

from collections import defaultdict
from functools import cache
from math import sqrt
from random import Random

from deap import base

from g3p.grammar.primitives import Ephemeral, Language, Leaf, Node, Operator, Tree, set_slice
from g3p.grammar.samplers import Odds, any_of

Step = tuple[
    Operator | Ephemeral, int, list[int]
]  # an option, what it spends, and its branches that can grow


def make_toolbox(language: Language, rng: Random, max_depth: int, max_size: int) -> base.Toolbox:
    grower = Grower(language, rng, max_depth, max_size)
    toolbox = base.Toolbox()
    toolbox.register("population", grower.ramped_half_and_half)
    toolbox.register("select", binary_tournament, rng)
    toolbox.register("mate", crossover, rng)
    toolbox.register("mutate", Mutation(language, grower, rng).mutate)
    return toolbox


def breed(
    toolbox: base.Toolbox, rng: Random, parents: list[Tree], mating: float, mutating: float
) -> list[Tree]:
    random, mate, mutate = rng.random, toolbox.mate, toolbox.mutate
    offspring = parents.copy()
    for second in range(1, len(parents), 2):
        if random() < mating:
            offspring[second - 1], offspring[second] = mate(parents[second - 1], parents[second])
    return [mutate(tree) if random() < mutating else tree for tree in offspring]


def binary_tournament(rng: Random, best_first: list[Tree], count: int) -> list[Tree]:
    """The larger of two uniform draws is distributed as the square root of one."""
    random, best_last, entrants = rng.random, best_first[::-1], len(best_first)
    return [best_last[int(entrants * sqrt(random()))] for _ in range(count)]


def crossover(rng: Random, mother: Tree, father: Tree) -> tuple[Tree, Tree]:
    """Swap a random subtree of the one with a random subtree of the same type in the other."""
    branches = mother.anatomy[0]
    type_, place, nodes, head, middle, tail = branches[int(rng.random() * len(branches))]
    if not (compatible := father.anatomy[1].get(type_)):
        return mother, father
    _, his_place, his_nodes, his_head, his_middle, his_tail = compatible[int(rng.random() * len(compatible))]
    daughter, son = Tree(mother), Tree(father)
    set_slice(daughter, place, his_nodes)
    set_slice(son, his_place, nodes)
    daughter.codes, son.codes = head + his_middle + tail, his_head + middle + his_tail
    return daughter, son


class Mutation:
    def __init__(self, language: Language, grower: "Grower", rng: Random) -> None:
        self._grower, self._rng = grower, rng
        self._makers = {
            type_: Odds(makers, [maker.share for maker in makers])
            for type_, makers in language.pset.terminals.items()
            if makers
        }
        self._alike: dict[tuple[type, ...], list[Operator]] = defaultdict(list)
        for operator in language.operators:
            self._alike[operator.ret, *operator.args].append(operator)

    def mutate(self, tree: Tree) -> Tree:
        """At a random node: another terminal, another function of the same arity, or a new subtree."""
        place = int(self._rng.random() * len(tree))
        node = tree[place]
        if isinstance(node, Leaf):
            return tree.regrown(place, place + 1, [self._other_terminal(node)])
        others = [each for each in self._alike[node.ret, *node.args] if each is not node]
        if others and self._rng.random() < 0.5:
            return tree.regrown(place, place + 1, [any_of(others, self._rng)])
        return tree.regrown(place, tree.end_of(place), self._grower.subtree(node.ret))

    def _other_terminal(self, leaf: Leaf) -> Node:
        """A leaf is the paper's attribute and value in one, so half the time only its value moves."""
        if self._rng.random() < 0.5:
            return leaf.maker.leaf(leaf.maker.sampler.nudge(leaf.value, self._rng))
        maker = self._makers[leaf.ret].draw(self._rng)
        return maker.leaf(maker.sampler.draw(self._rng))


class Grower:
    """Grows random trees. DEAP's generators fail on a grammar, where some types have no terminal.

    A tree is given `spare` comparisons beyond the fewest that its type needs, and shares them among its
    branches.
    """

    def __init__(self, language: Language, rng: Random, max_depth: int, max_size: int) -> None:
        self._language, self._rng, self._max_depth = language, rng, max_depth
        start = language.pset.ret
        self._most_spare = min(max_depth - language.depths[start], max_size - language.sizes[start])
        self._elastic = self._elastic_types()
        self._odds = cache(self._find_odds)

    def ramped_half_and_half(self, count: int) -> list[Tree]:
        """Trees of each depth in turn, half of them full and half grown freely."""
        start, ramp = self._language.pset.ret, self._most_spare + 1
        return [
            Tree.of(self.grow(start, self._max_depth, number // 2 % ramp, full=number % 2 == 0))
            for number in range(count)
        ]

    def subtree(self, type_: type) -> list[Node]:
        return self.grow(type_, self._max_depth, self._most_spare, full=False)

    def grow(self, type_: type, depth: int, spare: int, full: bool) -> list[Node]:
        option, spent, growing = self._odds(type_, depth, spare, full).draw(self._rng)
        if isinstance(option, Ephemeral):
            return [option.leaf(option.sampler.draw(self._rng))]
        spares = [0] * option.arity
        if len(growing) == 1:
            spares[growing[0]] = max(spare - spent, 0)
        elif growing:
            for _ in range(spare - spent):
                spares[any_of(growing, self._rng)] += 1
        nodes: list[Node] = [option]
        for argument, share in zip(option.args, spares, strict=True):
            nodes += self.grow(argument, depth - 1, share, full)
        return nodes

    def _find_odds(self, type_: type, depth: int, spare: int, full: bool) -> Odds[Step]:
        pset, depths = self._language.pset, self._language.depths
        steps: list[Step] = [(maker, 0, []) for maker in pset.terminals[type_]]
        for operator in pset.primitives[type_]:
            if all(depths[argument] < depth for argument in operator.args):
                growing = [place for place, argument in enumerate(operator.args) if argument in self._elastic]
                steps.append((operator, self._cost(operator), growing))
        limit = max(spare, min(spent for _, spent, _ in steps))
        steps = [step for step in steps if step[1] <= limit]
        if full and spare:
            steps = [step for step in steps if step[1] or step[2]] or steps
        return Odds(steps, [option.share for option, _, _ in steps])

    def _cost(self, operator: Operator) -> int:
        sizes = self._language.sizes
        return sum(sizes[argument] for argument in operator.args) - sizes[operator.ret]

    def _elastic_types(self) -> set[type]:
        """The types that have trees of more than one size."""
        operators = self._language.operators
        elastic = {operator.ret for operator in operators if self._cost(operator)}
        while more := {each.ret for each in operators if elastic.intersection(each.args)} - elastic:
            elastic |= more
        return elastic
