"""What variables cost, and the bands of each that are worth their price."""

from typing import NamedTuple

import numpy as np

from g3p.cards.bands import BINS, MOST_STEPS, Limits, best_bands
from g3p.cards.pool import Pool
from g3p.data.ranges import Integers
from g3p.models.variables import Variable
from g3p.rules.rounding import Floats
from g3p.tasks.task import Objective

_NO_STEPS = np.zeros((0, MOST_STEPS))


class Term(NamedTuple):
    """A variable while it is being chosen."""

    candidate: int  # its place in the pool
    steps: Floats  # bins × steps, signed so that each coefficient should be above zero
    fixed: Variable | None = None  # if the user gave its bands


class Room(NamedTuple):
    size: int  # in comparisons
    steps: int


class Pricing:
    """That of one run, on the cases that have weight."""

    def __init__(self, pool: Pool, objective: Objective) -> None:
        self.pool, self.objective, self._settings = pool, objective, pool.settings
        weights, upper, settings = objective.weights, objective.target > objective.mean, pool.settings
        self._statistics = np.column_stack([weights > 0, weights, weights * objective.target])
        self._labels: dict[int, Floats] = {}
        self.rarer = min(int(np.count_nonzero(weights[side])) for side in (upper, ~upper))
        support = max(min(settings.support, self.rarer // 2), settings.least_band * self.rarer, 1)
        ridge = settings.prior * objective.curvature
        self.limits = Limits(ridge, 0.0, 0.0, 0.0, 0.0, float(support), settings.bands - 1)

    def set_prices(self, scores: Floats, best: float) -> None:
        """A cut or a detail must gain more than luck, and a share of what the `best` comparison does."""
        settings, objective = self._settings, self.objective
        self.nat = objective.dispersion(scores)
        price, self.detail = (
            max(settings.least_share * objective.null_loss + luck * self.nat, settings.rivalry * best)
            for luck in (settings.cut_luck, max(settings.luck * self.pool.luck, 1))
        )
        self.limits = self.limits._replace(
            price=price,
            turn=settings.turn * self.detail,
            digit=settings.digit * price,
            category=settings.category * self.detail,
        )

    def merits(
        self, chosen: Integers, sums: Floats, room: Room, cuts: int, steps: Floats = _NO_STEPS
    ) -> Floats:
        """Candidates × pulls: what each could save with at most so many cuts, less all its costs."""
        candidates = [self.pool.candidates[each] for each in chosen.tolist()]
        if not candidates:
            return np.zeros((0, sums.shape[2] - 1))
        shapes = np.array(
            [
                (*each.shape, max(min(room.size - each.conditions, room.steps, MOST_STEPS), 0))
                for each in candidates
            ]
        )
        digits, limits = np.array([each.digits for each in candidates]), self.limits._replace(cuts=cuts)
        found = best_bands(sums, self._labels_of(chosen.tolist()), shapes, digits, limits, steps)
        fixed, shares = self.costs(chosen)
        return found - shares[:, None] * (found + self.limits.price).clip(0) - fixed[:, None]

    def costs(self, chosen: Integers) -> tuple[Floats, Floats]:
        """Beside its cuts, each candidate pays so many nats, and such a share of what it explains."""
        candidates = map(self.pool.candidates.__getitem__, chosen.tolist())
        costs, shares = np.array([(each.cost, each.share) for each in candidates]).reshape(-1, 2).T
        return self.detail * costs, (shares + self._settings.drift * self.pool.drifts[chosen]).clip(max=0.99)

    def _labels_of(self, chosen: list[int]) -> Floats:
        if new := [each for each in chosen if each not in self._labels]:
            self._labels |= zip(new, self.pool.sums(new, self._statistics), strict=True)
        return np.array([self._labels[each] for each in chosen])

    def term(self, candidate: int, sums: Floats, column: int, room: Room) -> Term:
        steps = np.zeros((BINS, MOST_STEPS))
        self.merits(np.array([candidate]), sums[None, :, [column, -1]].copy(), room, self.limits.cuts, steps)
        return Term(candidate, steps[:, steps.any(axis=0)])

    def rounding(self, term: Term) -> float:
        """What a term pays for a turn, for edges that are not round, and for sorting its categories."""
        own, limits = self.pool.candidates[term.candidate], self.limits
        if own.shape[1]:
            return limits.category * max(own.shape[0] - 3, 0)
        changes = np.diff(term.steps[: own.shape[0]].sum(axis=1))
        turned = changes.max(initial=0) > 0 > changes.min(initial=0)
        return float(limits.digit * own.digits[: len(changes)] @ np.abs(changes) + limits.turn * turned)
