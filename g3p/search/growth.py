"""Growing random trees that keep to the grammar and to a depth.

DEAP's generators fail on a grammar, where some types have no terminal. Here a tree is given `spare`
comparisons beyond the fewest that its type needs, and shares them out among its branches.
"""

from functools import cache
from random import Random

from g3p.grammar.menus import Odds, any_of
from g3p.grammar.primitives import Ephemeral, Language, Node, Operator, Tree

Step = tuple[
    Operator | Ephemeral, int, list[int]
]  # an option, what it spends, and its branches that can grow


class Grower:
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
            Tree(self.grow(start, self._max_depth, number // 2 % ramp, full=number % 2 == 0))
            for number in range(count)
        ]

    def subtree(self, type_: type) -> list[Node]:
        return self.grow(type_, self._max_depth, self._most_spare, full=False)

    def grow(self, type_: type, depth: int, spare: int, full: bool) -> list[Node]:
        option, spent, growing = self._odds(type_, depth, spare, full).draw(self._rng)
        if isinstance(option, Ephemeral):
            return [option.leaf(option.menu.draw(self._rng))]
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
        operators = [option for option in self._language.options if isinstance(option, Operator)]
        elastic = {operator.ret for operator in operators if self._cost(operator)}
        while more := {each.ret for each in operators if elastic.intersection(each.args)} - elastic:
            elastic |= more
        return elastic
