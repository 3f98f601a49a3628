"""Diverse Density's part in a card: concepts to choose from, and a teacher."""

from functools import cached_property

import numpy as np

import dd
from g3p.cards.sampling import fair_shares
from g3p.data.bags import Bags
from g3p.grammar.concepts import radii_of
from g3p.learners.concept_pool import ConceptPool
from g3p.learners.problem import Problem, go_on
from g3p.rules.conditions import Condition, Near, Quantified
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask

_WHOLE_LENGTHS, _PART_LENGTHS, _PARTS = (3, 5, 8, 12, 16), (3, 6), 3  # for a class, and for parts of either
_ROUNDS, _CANDIDATES = 40, 500
_ROWS, _FEWEST_BAGS = 7000, 100  # that a fit is given: a concept's cost grows with the rows


class CardConcepts:
    def __init__(self, seed: int, bags: Bags, target: Mask, weights: Floats) -> None:
        self._bags, self._target, self._weights, self._seed = bags, target, weights, seed

    def short(self) -> list[list[Near]]:
        return [[near] for near in self._parts if len(near.terms) <= _PART_LENGTHS[0]]

    def lines(self) -> list[Condition]:
        found = [*self._whole, *self._parts]
        nears = [each for near in found for each in (near, *radii_of(near, self._bags, self._target))]
        return list(map(self._line, nears))

    def lone(self) -> Condition | None:
        return self._line(self._whole[-1]) if self._whole else None

    def teach_lone(self, bags: Bags, weights: Floats) -> Floats:
        whole = np.count_nonzero(weights) == len(self._bags)
        found = self._whole[-1:] if whole else self._pool_of(weights[: len(self._bags)]).best()
        return self._line(found[0]).holds(bags).astype(float) if found else np.zeros(len(bags))

    def teach(self, bags: Bags, weights: Floats) -> Floats:
        """Boosted DD's log-odds, for the bags that it did not learn from."""
        places, sampled = self._sample(weights[: len(self._bags)])
        scores = np.zeros(len(bags))
        if self._parts and np.ptp(self._target[places].astype(int)):
            boosted = dd.BoostedDD(_ROUNDS, max_candidates=_CANDIDATES, positive=True, random_state=0)
            boosted.fit(self._bags[places], self._target[places], sampled)
            chances = boosted.predict_proba(bags[weights == 0]).clip(1e-9)
            scores[weights == 0] = np.log(chances[:, 1] / chances[:, 0])
        return scores

    @cached_property
    def _parts(self) -> list[Near]:
        finder, sides = self._pool.finder, (True, False)
        found = (finder.local(count=_PARTS, lengths=_PART_LENGTHS, positive=side) for side in sides)
        return self._pool.nears([concept for concepts in found for concept in concepts])

    @cached_property
    def _whole(self) -> list[Near]:
        return self._pool.best(lengths=_WHOLE_LENGTHS)

    @cached_property
    def _pool(self) -> ConceptPool:
        return self._pool_of(self._weights)

    def _pool_of(self, weights: Floats) -> ConceptPool:
        places, shares = self._sample(weights)
        task = Problem.of(self._bags[places], self._target[places], shares, (0, 1), self._seed, go_on)
        return ConceptPool(task)

    def _line(self, near: Near) -> Condition:
        return near if self._bags.tabular else Quantified("some", near)

    def _sample(self, weights: Floats) -> tuple[np.ndarray, Floats]:
        most = max(_ROWS * len(self._bags) // max(self._bags.n_rows, 1), _FEWEST_BAGS)
        shares = fair_shares(self._target, weights > 0, most, np.random.default_rng(self._seed))
        return np.flatnonzero(shares), (shares * weights)[shares > 0]
