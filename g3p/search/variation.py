"""The growth, crossover and mutation of MOG3P-MI, in a DEAP toolbox.

All keep to the grammar's types and leave the parents alone. Offspring that are too deep or too large are
found when the generation is scored, and give way to their parents, who are in the archive already.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from itertools import accumulate
from math import floor, sqrt
from random import Random
from typing import Any

from deap import base

from g3p.grammar.primitives import Graft, Language, Leaf, Node, Operator, Tree
from g3p.grammar.samplers import any_of

# An option; the spare comparisons that it leaves; and each argument, with how many from it on can take some.
Step = tuple[Any, int, list[tuple[type, int]]]


def make_toolbox(language: Language, rng: Random, max_depth: int, max_size: int) -> base.Toolbox:
    grower, toolbox = Grower(language, rng, max_depth, max_size), base.Toolbox()
    toolbox.register("population", grower.ramped_half_and_half)
    toolbox.register("select", binary_tournament, rng)
    toolbox.register("mate", crossover, rng)
    toolbox.register("mutate", grower.mutate)
    return toolbox


def breed(
    toolbox: base.Toolbox, rng: Random, parents: list[Tree], mating: float, mutating: float
) -> list[Tree | Graft]:
    random, mate, mutate = rng.random, toolbox.mate, toolbox.mutate
    offspring = list[Tree | Graft](parents)
    for second in range(1, len(parents), 2):
        if random() < mating:
            offspring[second - 1], offspring[second] = mate(parents[second - 1], parents[second])
    return [mutate(tree.grown()) if random() < mutating else tree for tree in offspring]


def binary_tournament(rng: Random, best_first: list[Tree], count: int) -> list[Tree]:
    """The larger of two uniform draws is distributed as the square root of one."""
    random, best_last, entrants = rng.random, best_first[::-1], len(best_first)
    return [best_last[floor(entrants * sqrt(random()))] for _ in range(count)]


def crossover(rng: Random, mother: Tree, father: Tree) -> tuple[Tree | Graft, Tree | Graft]:
    """Swap a random subtree of the one with a random subtree of the same type in the other."""
    subtrees = mother.subtrees[0]
    type_, start, end = subtrees[floor(rng.random() * len(subtrees))]
    if not (compatible := father.subtrees[1].get(type_)):
        return mother, father
    _, his_start, his_end = compatible[floor(rng.random() * len(compatible))]
    hers, his = mother.codes, father.codes
    daughter = hers[: 8 * start] + his[8 * his_start : 8 * his_end] + hers[8 * end :]
    son = his[: 8 * his_start] + hers[8 * start : 8 * end] + his[8 * his_end :]
    return (
        Graft(daughter, mother, start, end, father, his_start, his_end),
        Graft(son, father, his_start, his_end, mother, start, end),
    )


class Grower:
    """Grows random trees. DEAP's generators fail on a grammar, where some types have no terminal.

    A tree is given `spare` comparisons beyond the fewest that its type needs, and shares them among its
    branches.
    """

    def __init__(self, language: Language, rng: Random, max_depth: int, max_size: int) -> None:
        self._language, self._rng, self._max_depth, start = language, rng, max_depth, language.pset.ret
        self._most_spare = min(max_depth - language.depths[start], max_size - language.sizes[start])
        self._steps, self._alike, operators = cache(self._find_steps), defaultdict(list), language.operators
        for each in operators:
            self._alike[each.ret, *each.args].append(each)
        self._elastic = elastic = {x.ret for x in operators if self._cost(x)}  # have trees of several sizes
        while more := {each.ret for each in operators if elastic.intersection(each.args)} - elastic:
            elastic.update(more)

    def ramped_half_and_half(self, count: int) -> list[Tree]:
        """Trees of each depth in turn, half of them full and half grown freely."""
        start, depth, ramp = self._language.pset.ret, self._max_depth, self._most_spare + 1
        return [Tree.of(self._grow([], start, depth, n // 2 % ramp, n % 2 == 0)) for n in range(count)]

    def mutate(self, tree: Tree) -> Graft:
        """At a random node: another terminal, another function of the same arguments, or a new subtree."""
        rng = self._rng
        node = tree[place := floor(rng.random() * len(tree))]
        if isinstance(node, Leaf):  # the paper's attribute and value in one, so the value alone may move
            if rng.random() < 0.5:
                nudged = node.maker.sampler.nudge(node.value, rng)
                return tree.regrown(place, place + 1, [node.maker.leaf(nudged)])
            return tree.regrown(place, place + 1, self._grow([], node.ret, 0, 0, False))
        others = [each for each in self._alike[node.ret, *node.args] if each is not node]
        if others and rng.random() < 0.5:
            return tree.regrown(place, place + 1, [any_of(others, rng)])
        end = tree.searchSubtree(place).stop
        return tree.regrown(place, end, self._grow([], node.ret, self._max_depth, self._most_spare, False))

    def _grow(self, nodes: list[Node], type_: type, depth: int, spare: int, full: bool) -> list[Node]:
        """Add a random subtree to `nodes`."""
        (bounds, steps), rng = self._steps(type_, depth, spare, full), self._rng
        option, spare, branches = steps[bisect_right(bounds, rng.random())]
        nodes.append(option if branches else option.leaf(option.sampler.draw(rng)))
        for argument, takers in branches:
            share = floor(2 * spare * rng.random() / takers + 0.5) if takers > 1 else spare * takers
            self._grow(nodes, argument, depth - 1, share, full)
            spare -= share
        return nodes

    def _find_steps(self, type_: type, depth: int, spare: int, full: bool) -> tuple[list[float], list[Step]]:
        """The ways in which a subtree can begin, after the bounds between their chances."""
        pset, depths, elastic = self._language.pset, self._language.depths, self._elastic
        options: list[tuple[Any, int, list[type]]] = [(maker, 0, []) for maker in pset.terminals[type_]]
        shallow = (each for each in pset.primitives[type_] if max(map(depths.__getitem__, each.args)) < depth)
        options += [(each, self._cost(each), each.args) for each in shallow]
        limit = max(spare, min(cost for _, cost, _ in options))
        options = [each for each in options if each[1] <= limit]
        if full and spare:
            options = [each for each in options if each[1] or elastic.intersection(each[2])] or options
        *bounds, total = accumulate(option.share for option, _, _ in options)
        steps = [(each, max(spare - cost, 0), self._takers(arguments)) for each, cost, arguments in options]
        return [bound / total for bound in bounds], steps

    def _takers(self, arguments: list[type]) -> list[tuple[type, int]]:
        growing = [each in self._elastic for each in arguments]
        return [(each, growing[place] * sum(growing[place:])) for place, each in enumerate(arguments)]

    def _cost(self, operator: Operator) -> int:
        sizes = self._language.sizes
        return sum(sizes[argument] for argument in operator.args) - sizes[operator.ret]
