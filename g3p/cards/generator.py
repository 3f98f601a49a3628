"""Generating candidate rules for a card's pool, and making one fit to print."""

import math
from collections.abc import Iterable
from itertools import count, islice
from typing import Any

import numpy as np

from g3p.cards.pool import Pool
from g3p.cards.regression import Fit, regress
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import Grammar, Operation
from g3p.grammar.samplers import Detail
from g3p.records import replace
from g3p.rules.conditions import Compare, Condition, Near, Quantified, thresholds_of
from g3p.rules.editing import map_leaves
from g3p.rules.rounding import Floats
from g3p.rules.values import Call
from g3p.search.evolution import Evolution
from g3p.search.local_search import LocalSearch, Merit, luck
from g3p.search.scoring import BREVITY, Programs, Space
from g3p.settings import CardSettings
from g3p.tasks.task import Objective


def one_idea(grammar: Grammar) -> Grammar:
    """The grammar without its open-ended chains of OR. On a card, each alternative is a line of its own."""
    kept = (
        each
        for each in grammar.productions
        if not (isinstance(each.body, Operation) and each.body.verb == "or" and each.symbol in each.arguments)
    )
    return replace(grammar, productions=tuple(kept))


class Generator:
    """Its pool begins with every rule of one comparison, and grows by searches for what a card gets wrong."""

    def __init__(self, space: Space, pool: Pool, settings: CardSettings, seed: int) -> None:
        self.pool, self.settings, self._space, self._search = pool, settings, space, LocalSearch(space)
        self._seeds = (f"{seed}/{number}" for number in count())
        trees = space.language.simplest(Detail(24, 4, 8), settings.simplest) + self._search.starting_rules()
        places = self._add_trees(trees)
        self._simplest, firsts = np.unique(places[places >= 0], return_index=True)
        self._trees = [trees[number] for number in np.flatnonzero(places >= 0)[firsts]]

    def offer(self, conditions: Iterable[Condition]) -> None:
        """Add those that the grammar allows."""
        allowed = list(filter(self._space.language.derive, conditions))
        self.pool.add(self._space.scorer.compile(allowed), allowed.__getitem__)

    def evolve(self, objective: Objective, scores: Floats) -> None:
        """Evolve rules for what these scores still get wrong, starting from the best of the simplest."""
        statistics, space = np.column_stack(objective.derivatives(scores)), self._space
        total, ridge = statistics.sum(axis=0), 2 / objective.spread**2

        def gain(programs: Programs) -> Floats:
            inside = space.scorer.sums(programs, statistics)
            rising = inside[:, 0] * total[1] > total[0] * inside[:, 1]
            return _gains(inside, total, ridge) * ~np.where(rising, programs.opposes, programs.agrees)

        def points(programs: Programs) -> Floats:
            gains = gain(programs).clip(0)
            return np.column_stack([gains, np.ones(len(gains)), -programs.complexities, -programs.ornaments])

        ranked = np.argsort(-_gains(self.pool.sums(statistics)[self._simplest], total, ridge), kind="stable")
        leads = [self._trees[number] for number in ranked[: 2 * space.settings.archive]]
        evolution = Evolution(space, next(self._seeds), leads, points)
        while not evolution.finished:
            evolution.step()
        self._add_trees(evolution.archive.trees)
        # On the search's few cuts, a rule with several thresholds looks worse than it is.
        hall, simplest = evolution.hall_of_fame, (tree.condition() for tree in leads)
        merits = hall.points[:, 0] + luck(len(self.pool)) * hall.points[:, BREVITY]
        evolved = (hall.trees[place].condition() for place in np.argsort(-merits))
        # A count of loosely chosen rows may stand in for one row that meets several conditions.
        counted = (Quantified("some", each.parts[0]) for each in simplest if each.parts and _is_plain(each))
        for start in [*islice(filter(_is_plain, evolved), 1), *islice(counted, 2)]:
            best: Condition | None = start
            while best := best and self._search.extended(best, gain):
                self.offer([best := self._tuned(best, gain, 0)])
            self.offer([self._tuned(start, gain, 0)])

    def settle(
        self, lines: tuple[int, ...], fit: Fit, objective: Objective, penalty: float
    ) -> tuple[tuple[int, ...], Fit] | None:
        """The card with its last line simplified and its numbers rounded, if it is then still fit.

        Each detail must save the `penalty` of a comparison.
        """
        *others, last = lines
        if last in self.pool.settled:
            return lines, fit
        without = fit.scores - fit.coefficients[-1] * self.pool.fired([last])[:, 0]
        gains = objective.losses(without) - objective.losses(without + fit.coefficients[-1])
        both = np.column_stack([gains, gains])

        def merit(programs: Programs) -> Floats:
            return self._space.scorer.sums(programs, both)[:, 0]

        simplest = self._search.simplified(self.pool.conditions[last], merit, penalty)
        condition = self._tuned(simplest, merit, self.settings.slack * penalty)
        if (last := self.pool.add_settled(map_leaves(condition, self._inclusive))) < 0 or last in others:
            return None
        return (*others, last), regress(self.pool.fired([*others, last]), objective, fit.coefficients)

    def _tuned(self, condition: Condition, merit: Merit, slack: float) -> Condition:
        """Thresholds hem each other in, so several take several passes."""
        several = sum(len(thresholds_of(leaf)) for leaf in condition.leaves()) > 1
        for _ in range(self._space.settings.refinements if several else 1):
            before, condition = condition, self._search.tuned(condition, merit, slack)
            if condition == before:
                break
        return condition

    def _inclusive(self, leaf: Any) -> Condition:
        """`>= 2` for `> 1`, where the values are whole."""
        if (
            not thresholds_of(leaf)
            or getattr(leaf, "operator", None) != ">"
            or leaf in self._space.language.fixed
        ):
            return leaf
        least = float(math.floor(leaf.constant) + 1)  # a huge float has no next
        return (
            Compare(leaf.value, ">=", least)
            if self._space.candidates.cuts(leaf.value).whole and least > leaf.constant
            else leaf
        )

    def _add_trees(self, trees: list[Tree]) -> np.ndarray:
        return self.pool.add(Programs.of_trees(trees), lambda number: trees[number].condition())


def _is_plain(condition: Condition) -> bool:
    return not any(isinstance(node, Near | Call) for node in condition.descendants())


def _gains(inside: np.ndarray, total: Floats, ridge: float) -> Floats:
    """The loss that a Newton step on each side of a rule would save, from the sums of the derivatives."""

    def saving(sums: np.ndarray) -> Floats:
        return sums[..., 0] ** 2 / (np.maximum(sums[..., 1], 0) + ridge) / 2

    return saving(inside) + saving(total - inside) - saving(total)
