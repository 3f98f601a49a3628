"""The best card of each size: a floating search that adds, swaps and drops lines."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from g3p.cards.generator import Generator
from g3p.cards.pool import Pool, Singles
from g3p.cards.regression import Fit, Points, regress, whole_points, with_intercept
from g3p.tasks.task import Objective


@dataclass(frozen=True)
class Draft:
    lines: tuple[int, ...]  # places in the pool
    size: int
    fit: Fit
    points: Points
    loss: float  # with whole points, so that rules, thresholds and points are judged together


class _Proposal(NamedTuple):
    size: int
    hope: float  # the loss that it should reach
    lines: tuple[int, ...]
    coefficients: tuple[float, ...]  # from which to start


class Selection:
    """`penalty` is the loss that a comparison must save. Every card has the `kept` lines."""

    def __init__(
        self, generator: Generator, objective: Objective, penalty: float, kept: tuple[int, ...]
    ) -> None:
        self._generator, self._pool, self._objective, self._penalty = (
            generator,
            generator.pool,
            objective,
            penalty,
        )
        self._settings, self._kept, self._most = generator.settings, kept, generator.settings.max_size
        self._slack = generator.settings.slack * penalty
        self._bars = np.full(self._most + 1, np.inf)  # by size, the least loss of a card no longer than that

    def front(self, stop: Callable[[int], bool | None]) -> list[Draft]:
        """Cards by rising size and falling loss. `stop` is told each size that is reached."""
        best: dict[int, Draft] = {}
        visits, tried = Counter[int](), set[frozenset[int]]()
        waiting = [
            _Proposal(self._size(lines), fit.loss + self._penalty_of(lines), lines, tuple(fit.coefficients))
            for lines, fit in self.boosted()
        ]
        while waiting:
            proposal = heapq.heappop(waiting)
            if not self._promising(proposal) or frozenset(proposal.lines) in tried:
                continue
            tried.add(frozenset(proposal.lines))
            if (draft := self._realised(proposal)) is None:
                continue
            furthest = draft.size > max(best, default=-1)
            best[draft.size] = draft
            self._bars[draft.size :] = np.minimum(self._bars[draft.size :], draft.loss)
            if furthest and len(best) > 1 and stop(draft.size):
                break
            if furthest and draft.size < self._most and len(best) % self._settings.search_every == 0:
                self._generator.evolve(self._objective, draft.fit.scores)
            visits[draft.size] += 1
            if visits[draft.size] <= self._settings.visits:
                for each in self._proposals(draft):
                    heapq.heappush(waiting, each)
        return [draft for size, draft in sorted(best.items()) if draft.loss <= self._bars[size]]

    def boosted(self) -> Iterator[tuple[tuple[int, ...], Fit]]:
        """The lines and their fit after each round of boosting, which finds cards that swaps miss."""
        lines, objective, pool = self._kept, self._objective, self._pool
        settled: Any = lines, regress(pool.fired(lines), objective)
        while (
            settled and self._size(settled[0]) <= self._most and len(settled[0]) <= self._settings.max_rules
        ):
            lines, fit = settled
            yield lines, fit
            if (len(lines) - len(self._kept)) % self._settings.search_every == 0:
                self._generator.evolve(objective, fit.scores)
            merits = moves(pool, objective, lines, fit).savings[0] - self._penalty * (
                pool.sizes + pool.penalties
            )
            if not len(merits) or merits.max() <= 0:
                return
            lines = (*lines, int(merits.argmax()))
            fit = regress(pool.fired(lines), objective, np.append(fit.coefficients, 0))
            settled = self._generator.settle(lines, fit, objective, self._penalty)

    def _size(self, lines: tuple[int, ...]) -> int:
        return int(self._pool.sizes[list(lines)].sum())

    def _penalty_of(self, lines: tuple[int, ...]) -> float:
        return self._penalty * float(self._pool.penalties[list(lines)].sum())

    def _promising(self, proposal: _Proposal) -> bool:
        return proposal.size <= self._most and proposal.hope < self._bars[proposal.size] - self._slack

    def _realised(self, proposal: _Proposal) -> Draft | None:
        """The card, with its new line settled, if it is the best yet."""
        lines = proposal.lines
        fit = regress(self._pool.fired(lines), self._objective, np.array(proposal.coefficients))
        if fit.loss + self._penalty_of(lines) >= self._bars[proposal.size]:
            return None
        if lines:
            if (settled := self._generator.settle(lines, fit, self._objective, self._penalty)) is None:
                return None
            lines, fit = settled
        points = whole_points(
            fit, self._objective, self._pool.signs[list(lines)], self._settings.coarseness * self._penalty
        )
        loss = fit.loss + points.cost + self._penalty_of(lines)
        draft = Draft(lines, self._size(lines), fit, points, loss)
        return draft if draft.size <= self._most and draft.loss < self._bars[draft.size] else None

    def _proposals(self, draft: Draft) -> list[_Proposal]:
        """For each size that one move can reach, the most hopeful move."""
        found: dict[int, tuple[float, int, int | None]] = {}
        for size, saving, out, rule in self._changes(draft):
            if saving > found.get(size, (-np.inf,))[0]:
                found[size] = saving, out, rule
        proposals = []
        for size, (saving, out, rule) in found.items():
            lines, coefficients = list(draft.lines), draft.fit.coefficients.tolist()
            if out:
                del lines[out - 1], coefficients[out]
            if rule is not None:
                lines, coefficients = [*lines, rule], [*coefficients, 0.0]
            proposals.append(_Proposal(size, draft.loss - saving, tuple(lines), tuple(coefficients)))
        return list(filter(self._promising, proposals))

    def _changes(self, draft: Draft) -> Iterator[tuple[int, float, int, int | None]]:
        """The size after a move and its saving, the line that goes (from 1), and the rule that comes."""
        sizes, (savings, costs) = self._pool.sizes, moves(self._pool, self._objective, draft.lines, draft.fit)
        left = (draft.size - np.append(0, sizes[list(draft.lines)])).tolist()
        penalties = np.float32(self._penalty) * self._pool.penalties
        lifted = np.append(0, penalties[list(draft.lines)])
        savings -= penalties
        free = list(range(1 + len(self._kept), len(left)))
        yield from ((left[out], float(lifted[out] - costs[out]), out, None) for out in free)
        outs = [0] * (len(draft.lines) < self._settings.max_rules) + free
        for size in np.unique(sizes).tolist():
            among = np.flatnonzero(sizes == size)
            rules = among[savings[:, among].argmax(axis=1)].tolist()
            saved = (savings[np.arange(len(left)), rules] + lifted).tolist()
            yield from ((left[out] + size, saved[out], out, rules[out]) for out in outs)


class Moves(NamedTuple):
    """By Newton's estimate. Row 0 drops nothing, and row i drops the card's i-th line."""

    savings: Singles  # rows × the pool: for taking that rule in; -inf where it may not be
    costs: Singles  # per row: for taking nothing in


def moves(pool: Pool, objective: Objective, lines: Sequence[int], fit: Fit) -> Moves:
    """One product over the pool serves all rows, since dropping a line is an update of rank one."""
    residuals, curvatures = objective.derivatives(fit.scores)
    sums = pool.sums(np.column_stack([residuals, with_intercept(pool.fired(lines)) * curvatures[:, None]]))
    pulls, overlaps = sums[:, 0], sums[:, 1:].T
    covariance: Any = fit.covariance.astype(np.float32)
    imitations = covariance @ overlaps  # how the card's lines would stand in for each rule
    novelties = np.maximum(overlaps[0] - np.einsum("lr,lr->r", imitations, overlaps), 0)
    variances, coefficients = (
        np.diag(covariance)[:, None],
        np.append(0, fit.coefficients[1:]).astype(np.float32)[:, None],
    )
    shares = imitations / variances
    shares[0] = 0
    pulls = shares * coefficients + pulls
    curved = shares * imitations + (novelties + np.float32(2 / objective.spread**2))
    costs = coefficients**2 / variances / 2
    savings = pulls**2 / curved / 2 - costs
    if pool.signs.any():
        savings[pulls * pool.signs < 0] = -np.inf
    savings[:, list(lines)] = -np.inf
    return Moves(savings, costs[:, 0])
