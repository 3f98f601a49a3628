"""Ready-made NEAR concepts, for the rich grammar and the scorecard to choose from."""

from collections.abc import Sequence

import dd
from g3p.learners.near import Floats, near_of
from g3p.learners.problem import Problem
from g3p.rules.conditions import Near


class ConceptPool:
    """`dd.ConceptFinder` on a problem's bags, with its concepts as NEAR conditions and without repeats."""

    def __init__(self, problem: Problem) -> None:
        self.finder = dd.ConceptFinder(problem.bags, problem.target, problem.weights, seed=problem.seed)
        whole = len(self.finder.sample) == len(problem.bags)
        self._bags = problem.bags if whole else problem.bags[self.finder.sample]

    def best(
        self, weights: Floats | None = None, *, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[Near]:
        return self.nears(self.finder.best(weights, lengths=lengths, positive=positive))

    def local(
        self, weights: Floats | None = None, *, count: int, max_terms: int = 16, positive: bool = True
    ) -> list[Near]:
        return self.nears(self.finder.local(weights, count=count, lengths=[max_terms], positive=positive))

    def nears(self, concepts: Sequence[dd.ShortConcept]) -> list[Near]:
        return list(dict.fromkeys(near_of(concept, self._bags) for concept in concepts))
