"""The best card of each size: a floating search that adds, swaps and drops lines."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from g3p.cards.boosting import boosted
from g3p.cards.moves import moves
from g3p.cards.points import Points, whole_points
from g3p.cards.regression import Fit, regress
from g3p.cards.scout import Scout
from g3p.tasks.task import Objective

_LINES_VISITED, _MOST_VISITS = 96, 6  # at each size: one line matters less the more there are
_HUNT_EVERY = 4  # sizes
_WORTH_TRYING = 0.15  # tolls; the front goes on past the size that the data supports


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
    worths: tuple[float, ...]  # from which to start


class Selection:
    """`toll` is the loss that a comparison must save to earn its place. Every card has the `kept` lines."""

    def __init__(
        self,
        scout: Scout,
        objective: Objective,
        toll: float,
        kept: tuple[int, ...],
        most: int,
        most_lines: int,
    ) -> None:
        self._scout, self._pool, self._objective, self._toll = scout, scout.pool, objective, toll
        self._kept, self._most, self._most_lines = kept, most, most_lines
        self._slack = _WORTH_TRYING * toll
        self._bars = np.full(most + 1, np.inf)  # by size, the least loss of a card no longer than that

    def front(self, stop: Callable[[int], bool | None]) -> list[Draft]:
        """Cards by rising size and falling loss. `stop` is told each size that is reached."""
        best: dict[int, Draft] = {}
        visits, tried = Counter[int](), set[frozenset[int]]()
        waiting, leisure = list(self._openings()), self._scout.leisure
        hunt_every = math.ceil(_HUNT_EVERY / leisure)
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
            if furthest and draft.size < self._most and len(best) % hunt_every == 0:
                self._scout.hunt(self._objective, draft.fit.scores)
            visits[draft.size] += 1
            if visits[draft.size] <= leisure * np.clip(_LINES_VISITED // max(draft.size, 1), 1, _MOST_VISITS):
                for each in self._proposals(draft):
                    heapq.heappush(waiting, each)
        return [draft for size, draft in sorted(best.items()) if draft.loss <= self._bars[size]]

    def _openings(self) -> Iterator[_Proposal]:
        """The rounds of boosting. They reach cards of long lines, to which no good short card may lead."""
        for lines, fit in boosted(self._scout, self._objective, self._toll, self._kept):
            size = int(self._pool.sizes[list(lines)].sum())
            if size > self._most or len(lines) > self._most_lines:
                return
            yield _Proposal(size, fit.loss + self._burden(lines), lines, tuple(fit.worths))

    def _burden(self, lines: tuple[int, ...]) -> float:
        return self._toll * float(self._pool.burdens[list(lines)].sum())

    def _promising(self, proposal: _Proposal) -> bool:
        return proposal.size <= self._most and proposal.hope < self._bars[proposal.size] - self._slack

    def _realised(self, proposal: _Proposal) -> Draft | None:
        """The card, with its new line settled, if it is the best yet."""
        lines = proposal.lines
        fit = regress(self._pool.fired(lines), self._objective, np.array(proposal.worths))
        if fit.loss + self._burden(lines) >= self._bars[proposal.size]:
            return None
        if lines:
            if (settled := self._scout.settle(lines, fit, self._objective, self._slack)) is None:
                return None
            lines, fit = settled
        points = whole_points(fit, self._objective, self._pool.signs[list(lines)], self._toll)
        loss = fit.loss + points.cost + self._burden(lines)
        draft = Draft(lines, int(self._pool.sizes[list(lines)].sum()), fit, points, loss)
        return draft if draft.size <= self._most and draft.loss < self._bars[draft.size] else None

    def _proposals(self, draft: Draft) -> list[_Proposal]:
        """For each size that one move can reach, the most hopeful move."""
        found: dict[int, tuple[float, int, int | None]] = {}
        for size, saving, out, rule in self._changes(draft):
            if saving > found.get(size, (-np.inf,))[0]:
                found[size] = saving, out, rule
        proposals = []
        for size, (saving, out, rule) in found.items():
            lines, worths = list(draft.lines), draft.fit.worths.tolist()
            if out:
                del lines[out - 1], worths[out]
            if rule is not None:
                lines, worths = [*lines, rule], [*worths, 0.0]
            proposals.append(_Proposal(size, draft.loss - saving, tuple(lines), tuple(worths)))
        return list(filter(self._promising, proposals))

    def _changes(self, draft: Draft) -> Iterator[tuple[int, float, int, int | None]]:
        """The size after a move and its saving, the line that goes (from 1), and the rule that comes."""
        sizes, (savings, costs) = self._pool.sizes, moves(self._pool, self._objective, draft.lines, draft.fit)
        left = (draft.size - np.append(0, sizes[list(draft.lines)])).tolist()
        burdens = np.float32(self._toll) * self._pool.burdens
        lifted = np.append(0, burdens[list(draft.lines)])
        savings -= burdens
        free = list(range(1 + len(self._kept), len(left)))
        yield from ((left[out], float(lifted[out] - costs[out]), out, None) for out in free)
        outs = [0] * (len(draft.lines) < self._most_lines) + free
        for size in np.unique(sizes).tolist():
            among = np.flatnonzero(sizes == size)
            rules = among[savings[:, among].argmax(axis=1)].tolist()
            saved = (savings[np.arange(len(left)), rules] + lifted).tolist()
            yield from ((left[out] + size, saved[out], out, rules[out]) for out in outs)
