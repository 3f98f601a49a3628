"""The crossover and mutation of MOG3P-MI, in a DEAP toolbox.

Both keep to the grammar's types and leave the parents alone. Offspring that are too deep or too large are
found when the generation is scored, and give way to their parents, who are in the archive already.
"""

from collections import defaultdict
from math import sqrt
from random import Random

from deap import base

from g3p.grammar.menus import Odds, any_of
from g3p.grammar.primitives import Language, Leaf, Node, Operator, Tree
from g3p.search.growth import Grower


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
    spans = mother.anatomy[0]
    type_, start, end = spans[int(rng.random() * len(spans))]
    if not (compatible := father.anatomy[1].get(type_)):
        return mother, father
    other_start, other_end = compatible[int(rng.random() * len(compatible))]
    return (
        mother.grafted(start, end, father, other_start, other_end),
        father.grafted(other_start, other_end, mother, start, end),
    )


class Mutation:
    def __init__(self, language: Language, grower: Grower, rng: Random) -> None:
        self._grower, self._rng = grower, rng
        self._makers = {
            type_: Odds(makers, [maker.share for maker in makers])
            for type_, makers in language.pset.terminals.items()
            if makers
        }
        self._alike: dict[tuple[type, ...], list[Operator]] = defaultdict(list)
        for option in language.options:
            if isinstance(option, Operator):
                self._alike[option.ret, *option.args].append(option)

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
            return leaf.maker.leaf(leaf.maker.menu.nudge(leaf.value, self._rng))
        maker = self._makers[leaf.ret].draw(self._rng)
        return maker.leaf(maker.menu.draw(self._rng))
