"""A brief search for the rules with the greatest gain, as a card's next line needs."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from g3p.grammar.primitives import Tree
from g3p.search.kernel import Floats
from g3p.search.scoring import Programs
from g3p.search.settings import MAX_DEPTH
from g3p.search.space import Space
from g3p.search.variation import breed, make_toolbox

Gain = Callable[[Programs], Floats]  # in nats

_STOCK, _DRAWN = 1000, 300  # growing a tree costs more than scoring it, so all hunts draw on one stock
_POPULATION, _ELITE = 80, 20
_CROSSOVER = _MUTATION = 0.6
_DISCOUNT = 0.93  # of the gain, for each comparison
_PATIENCE, _MOST_GENERATIONS = 3, 100
_PROGRESS_NATS, _PROGRESS_SHARE = 2, 0.02  # of the best gain


class Hunter:
    def __init__(self, space: Space, rng: Random, max_size: int) -> None:
        self._rng, self._max_size = rng, max_size
        self._toolbox = make_toolbox(space.language, rng, MAX_DEPTH, max_size)
        self._stock: list[Tree] = self._toolbox.population(_STOCK)
        self._programs = Programs.of_trees(self._stock)

    def best(self, gain: Gain, leads: Sequence[Tree] = ()) -> list[Tree]:
        """It goes on while it makes progress that is beyond luck, so more data buys more generations."""
        drawn = self._rng.sample(range(_STOCK), _DRAWN)
        trees = [self._stock[place] for place in drawn]
        elite, merits = _elite(trees, self._merits(gain, self._programs[np.array(drawn)]))
        offspring, mark, idle = list(leads), -np.inf, 0
        for _ in range(_MOST_GENERATIONS):
            scored = self._merits(gain, Programs.of_trees(offspring))
            elite, merits = _elite(offspring + elite, np.append(scored, merits))
            progressed = merits[0] - mark > max(_PROGRESS_NATS, _PROGRESS_SHARE * merits[0])
            mark, idle = (merits[0], 0) if progressed else (mark, idle + 1)
            if idle == _PATIENCE:
                break
            parents = self._toolbox.select(elite, _POPULATION)
            offspring = breed(self._toolbox, self._rng, parents, _CROSSOVER, _MUTATION)
        return [tree for tree, merit in zip(elite, merits, strict=True) if merit > 0]

    def _merits(self, gain: Gain, programs: Programs) -> Floats:
        discounted = np.maximum(gain(programs), 0) * _DISCOUNT ** (programs.sizes + programs.frills / 10)
        return np.where(programs.sizes <= self._max_size, discounted, -programs.sizes)


def _elite(trees: list[Tree], merits: Floats) -> tuple[list[Tree], Floats]:
    """The best, one for each merit, so that copies of a rule do not crowd out the rest."""
    best = np.unique(-merits, return_index=True)[1][:_ELITE]
    return [trees[place] for place in best], merits[best]
