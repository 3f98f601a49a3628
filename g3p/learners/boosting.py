"""Gradient boosting with the logistic loss, in which evolved rules and concepts take turns."""

from functools import partial
from random import Random

import numpy as np
from scipy.special import expit, logit

from g3p.grammar.concepts import radii_of
from g3p.grammar.productions import Grammar
from g3p.grammar.thresholds import round_thresholds
from g3p.learners.concept_pool import ConceptPool
from g3p.learners.problem import Problem
from g3p.rules.evaluate import Mask, holds
from g3p.rules.tree import Condition, Near, Quantified, size
from g3p.search.hunt import Hunter
from g3p.search.kernel import Floats
from g3p.search.refinement import refine
from g3p.search.scoring import Programs
from g3p.search.settings import MAX_DEPTH
from g3p.search.simplification import simplify
from g3p.search.space import Space

MAX_RULE_SIZE = 16
_EVOLVED_SIZE = 6
_SHRINKAGE, _RIDGE = 0.3, 1.0
_SUBSAMPLE = 0.7  # of each class, in each round


class Booster:
    def __init__(self, problem: Problem, grammar: Grammar, threads: int) -> None:
        self._problem, self._weights = problem, problem.evidence
        self._random = np.random.default_rng(problem.seed)
        self._pool = ConceptPool(problem)
        self._space = Space(grammar, problem.bags, problem.target, None, self._short_concepts, threads)
        language = self._space.language
        language.check_fits(MAX_DEPTH, MAX_RULE_SIZE)
        largest = max(_EVOLVED_SIZE, language.sizes[language.pset.ret])
        self._hunter = Hunter(self._space, Random(problem.seed), largest)
        self._takes_concepts = "near" in grammar.forms
        self._scores = np.full(len(problem.bags), logit(np.average(problem.target, weights=self._weights)))

    def conditions(self, rounds: int) -> list[Condition]:
        """What the rounds find, with repeats, until they are done or told to stop."""
        found = []
        for number in range(rounds):
            sampled = self._derivatives() * self._subsample()[:, None]
            concept = self._concept(sampled, number % 4 == 1) if number % 2 and self._takes_concepts else None
            found.append(concept or self._evolved(sampled))
            self._newton_step(holds(found[-1], self._problem.bags))
            if self._problem.progress(number + 1, rounds):
                break
        fitting = [condition for condition in found if size(condition) <= MAX_RULE_SIZE]
        return round_thresholds(self._space.values, fitting, self._space.language.fixed)

    def close(self) -> None:
        self._space.close()

    def _derivatives(self) -> Floats:
        """Bags × 2: the weighted residual, and the loss's curvature."""
        chance = expit(self._scores)
        return (
            np.column_stack([self._problem.target - chance, chance * (1 - chance)]) * self._weights[:, None]
        )

    def _subsample(self) -> Mask:
        chosen = np.zeros(len(self._scores), bool)
        for side in (self._problem.target, ~self._problem.target):
            members = np.flatnonzero(side)
            chosen[self._random.choice(members, int(np.ceil(_SUBSAMPLE * len(members))), replace=False)] = (
                True
            )
        return chosen

    def _gain(self, derivatives: Floats, programs: Programs) -> Floats:
        """Twice the loss that a Newton step on each side of a rule would save."""
        total = derivatives.sum(axis=0)
        inside = self._space.scorer.sums(programs, derivatives)
        return _saving(inside) + _saving(total - inside) - _saving(total)

    def _evolved(self, sampled: Floats) -> Condition:
        space, target, derivatives = self._space, self._problem.target, self._derivatives()
        found = self._hunter.best(partial(self._gain, sampled))
        inside, outside = self._steps(holds(found, self._problem.bags))
        refined = refine(space, found, space.language.fixed, target if inside > outside else ~target)
        return simplify(space, [refined], lambda programs: self._gain(derivatives, programs)[:, None])[0]

    def _concept(self, sampled: Floats, positive: bool) -> Condition | None:
        """A concept of the bags that are still wrong, at the radius with the greatest gain."""
        bags, target = self._problem.bags, self._problem.target
        for near in self._pool.local(
            np.abs(sampled[:, 0]), count=1, max_terms=MAX_RULE_SIZE, positive=positive
        ):
            radii = [self._of_some_row(each) for each in (near, *radii_of(near, bags, target))]
            if self._space.deriver.derive(radii[0]):
                return radii[self._gain(sampled, self._space.scorer.compile(radii)).argmax()]
        return None

    def _short_concepts(self) -> list[list[Near]]:
        return [
            [near] for side in (True, False) for near in self._pool.local(count=1, max_terms=4, positive=side)
        ]

    def _of_some_row(self, near: Near) -> Condition:
        return near if self._problem.bags.tabular else Quantified("some", near)

    def _steps(self, fired: Mask) -> tuple[float, float]:
        derivatives = self._derivatives()
        inside, outside = (derivatives[side].sum(axis=0) for side in (fired, ~fired))
        return inside[0] / (inside[1] + _RIDGE), outside[0] / (outside[1] + _RIDGE)

    def _newton_step(self, fired: Mask) -> None:
        self._scores += _SHRINKAGE * np.where(fired, *self._steps(fired))


def _saving(sums: Floats) -> Floats:
    return sums[..., 0] ** 2 / (sums[..., 1] + _RIDGE)
