"""The complexity penalty: what variables cost, and the bands of each that are worth their price."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers
from g3p.cards.bands import BINS, MOST_STEPS, Limits, best_bands
from g3p.cards.pool import Pool
from g3p.models.variables import Variable
from g3p.tasks.task import Objective

Room = tuple[int, int]  # the comparisons and the steps that a variable may have

_NO_STEPS = np.zeros((0, MOST_STEPS))


class Term(NamedTuple):
    """A variable while it is being chosen."""

    candidate: int  # its place in the pool
    steps: Floats  # bins × steps, signed so that each coefficient should be above zero
    fixed: Variable | None = None  # if the user gave its bands

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.steps.shape[1]


class Pricing:
    """That of one run, on the cases that have weight."""

    def __init__(self, pool: Pool, objective: Objective) -> None:
        self.pool, self.objective, self._settings = pool, objective, pool.settings
        weights, upper, settings = objective.weights, objective.target > objective.mean, pool.settings
        target = objective.target
        self._statistics = np.column_stack([weights > 0, weights, weights * target, weights * target**2])
        self._labels = np.zeros((0, BINS, 4))  # the sums of those, by candidate and bin
        self.rarer = min(int(np.count_nonzero(weights[side])) for side in (upper, ~upper))
        support = max(min(settings.support, self.rarer // 2), settings.least_band * self.rarer, 1)
        self.latest = np.inf  # what the card's latest variable gained; beside a weak one, cuts are cheaper
        self.ridge = settings.prior * np.average(objective.derivatives(0 * weights)[1]) / weights.mean()
        self.limits = Limits(
            self.ridge, 0.0, 0.0, 0.0, 0.0, float(support), settings.evidence, settings.bands - 1
        )

    def update(self, scores: Floats) -> None:
        """Set the prices for a card with these scores. A cut or a detail must gain more than luck would."""
        settings, objective = self._settings, self.objective
        self.nat = objective.dispersion(scores)
        least, most = (each * self.nat for each in settings.cut_luck)
        price = float(np.clip(settings.latest_share * self.latest, least, most))
        luck = max(settings.luck * self.pool.luck, 1) * self.nat
        self.detail = settings.least_share * objective.null_loss + luck
        self.limits = self.limits._replace(
            price=price,
            turn=settings.turn * self.detail,
            digit=settings.digit * price,
            category=settings.category * self.detail,
        )

    def size(self, terms: Sequence[Term]) -> int:
        return sum(self.pool.candidates[each.candidate].conditions + each.count for each in terms)

    def room(self, terms: Sequence[Term]) -> Room:
        """What is left beside these terms."""
        steps = sum(each.count for each in terms)
        return self._settings.max_size - self.size(terms), self._settings.max_rules - steps

    def merits(
        self, chosen: Integers, sums: Floats, room: Room, steps: Floats = _NO_STEPS, **changed: Any
    ) -> Floats:
        """What each candidate could save, less all its costs, with any limits `changed`."""
        if len(self._labels) <= chosen.max(initial=-1):
            new = self.pool.sums(range(len(self._labels), len(self.pool)), self._statistics)
            self._labels = np.concatenate([self._labels, new])
        traits, limits = self.pool.traits, self.limits._replace(**changed)
        most = np.minimum(room[0] - traits.conditions[chosen], min(room[1], MOST_STEPS)).clip(0)
        found = best_bands(chosen, sums, self._labels, traits.shapes, traits.digits, most, limits, steps)
        share = traits.shares[chosen].clip(max=0.99) * (found + limits.price).clip(0)
        return found - share - self.detail * traits.costs[chosen]

    def term(self, candidate: int, sums: Floats, room: Room, **changed: Any) -> Term:
        steps = np.zeros((BINS, MOST_STEPS))
        self.merits(np.array([candidate]), sums[None], room, steps, **changed)
        return Term(candidate, steps[:, steps.any(axis=0)])

    def of_details(self, terms: Sequence[Term]) -> float:
        """What these pay for their conditions, windows and other ornaments."""
        return self.detail * sum(self.pool.candidates[each.candidate].cost for each in terms)

    def of_bands(self, term: Term) -> float:
        """What a term pays for its steps, for a turn, and for edges that are not round."""
        own, limits = self.pool.candidates[term.candidate], self.limits
        changes = np.diff(term.steps[: 0 if own.shape[1] else own.shape[0]].sum(axis=1))
        turned = changes.max(initial=0) > 0 > changes.min(initial=0)
        digits = own.digits[: len(changes)] @ np.abs(changes)
        return float(limits.price * term.count + limits.digit * digits + limits.turn * turned)
