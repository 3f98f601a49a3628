"""From a search's hall of fame to the rules that a model keeps."""

import warnings
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from g3p.errors import G3PWarning
from g3p.grammar.productions import SETTINGS
from g3p.grammar.thresholds import round_thresholds
from g3p.metrics.counts import Counts
from g3p.rules.conditions import Condition
from g3p.search.choice import choose
from g3p.search.extending import extensions
from g3p.search.kernel import Floats, Ints
from g3p.search.pareto import front, non_dominated
from g3p.search.refinement import refine
from g3p.search.scoring import BREVITY, SENSITIVITY, SPECIFICITY, Programs
from g3p.search.settings import Settings
from g3p.search.simplification import simplify
from g3p.search.space import Space
from g3p.search.tuning import tuned

_REFINING_PASSES = 3
_CELLS_TO_REFINE = 1e9  # read in each pass, so that on large data only the most accurate rules are refined


@dataclass(frozen=True)
class Kept:
    conditions: list[Condition]  # the front by rising sensitivity, then the shorter rules by rising size
    counts: list[Counts]
    on_front: int
    chosen: int


def finish(space: Space, settings: Settings, found: Sequence[Condition], seeds: Sequence[Condition]) -> Kept:
    """Simplify, refine, sift and round. The numbers of the grammar and of `seeds` stay as written."""
    written = {node for seed in seeds for node in seed.walk()}
    fixed = (
        space.language.fixed | written | {getattr(node, name, None) for node in written for name in SETTINGS}
    )
    conditions, points = _sifted(space, simplify(space, found))
    settled: set[Condition] = set()
    for _ in range(_REFINING_PASSES):
        conditions, points = _refined(space, conditions, points, fixed, settled)
    if settings.prune:
        chosen_so_far = conditions[choose(space, settings, points, conditions)]
        longer = list(extensions(space, settings, chosen_so_far))
        conditions = conditions + simplify(space, longer) if longer else conditions
    conditions, points = _sifted(space, conditions, by_size=True)
    wanted = _wanted(settings, points, space.scorer.points_of(seeds))
    best = wanted[front(points[wanted])]
    shorter = np.setdiff1d(wanted, best)
    shorter = shorter[np.lexsort([points[shorter, SENSITIVITY], -points[shorter, BREVITY]])]
    order = np.concatenate([best, shorter])
    kept = [conditions[place] for place in order]
    chosen = choose(space, settings, points[order], kept)
    kept = round_thresholds(space.values, kept, fixed)
    return Kept(kept, space.scorer.counts(kept), len(best), chosen)


def _sifted(
    space: Space, conditions: list[Condition], by_size: bool = False
) -> tuple[list[Condition], Floats]:
    """Those that none dominates. The search goes by cost, but whoever picks a rule goes by its size."""
    points = space.scorer.points_of(conditions)
    if by_size:
        points[:, BREVITY] = [-each.size for each in conditions]
    kept = non_dominated(points)
    return [conditions[place] for place in kept], points[kept]


def _refined(
    space: Space, conditions: list[Condition], points: Floats, fixed: Container[Any], settled: set[Condition]
) -> tuple[list[Condition], Floats]:
    """Refine the most accurate rule of each size, then the front. One that gains nothing joins `settled`."""
    by_accuracy = np.argsort(-space.scorer.accuracy(points), kind="stable")
    _, leaders = np.unique(-points[by_accuracy, BREVITY], return_index=True)
    featured = [*by_accuracy[leaders], *by_accuracy[np.isin(by_accuracy, front(points))]]
    places = [place for place in dict.fromkeys(featured) if conditions[place] not in settled]
    cells = np.cumsum([conditions[place].size ** 2 * 64 * space.index.layout.n_words for place in places])
    places = places[: np.searchsorted(cells, _CELLS_TO_REFINE) + 1]
    greedy = set(by_accuracy[leaders])
    moved = [refine(space, conditions[place], fixed, greedy=place in greedy) for place in places]
    harmless = partial(_accuracy_at_no_cost, space)
    moved = [
        tuned(space.scorer, space.values, each, fixed, harmless) if each.spans else each for each in moved
    ]
    refined = simplify(space, moved)
    unmoved = (space.scorer.points_of(refined) == points[places]).all(axis=1)
    settled.update(condition for condition, same in zip(refined, unmoved, strict=True) if same)
    return _sifted(space, refined + conditions)


def _accuracy_at_no_cost(space: Space, programs: Programs) -> Floats:
    """Zero for those that have a lower rate than the first."""
    points = space.scorer.points(programs)
    return space.scorer.accuracy(points) * (points >= points[0]).all(axis=1)


def _wanted(settings: Settings, points: Floats, seed_points: Floats) -> Ints:
    """The rules that meet the floors and do not say the same of every bag, as far as there are any."""
    shortfall = settings.shortfall(points)
    if shortfall.min() > 0:
        warnings.warn(
            "No rule that was found meets the floors. The nearest is chosen.", G3PWarning, stacklevel=2
        )
    meeting = (shortfall == 0) | (shortfall.min() > 0)
    constant = np.abs(points[:, SENSITIVITY] - points[:, SPECIFICITY]) == 1
    wanted = meeting & ~constant if (meeting & ~constant).any() else meeting
    return np.flatnonzero(wanted | (points[:, None, :BREVITY] == seed_points[:, :BREVITY]).all(2).any(1))
