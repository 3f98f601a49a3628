"""From a search's hall of fame to the rules that a model keeps, and the choice of one."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers
from g3p.errors import warn
from g3p.grammar.productions import SETTINGS
from g3p.metrics.counts import Counts
from g3p.rules.conditions import Condition
from g3p.rules.predicates import Near
from g3p.search import instructions as op
from g3p.search.evolution import shortfalls
from g3p.search.local_search import LocalSearch, luck
from g3p.search.scoring import BREVITY, SENSITIVITY, SPECIFICITY, Programs, Space
from g3p.search.spea2 import non_dominated


class Kept(NamedTuple):
    conditions: list[Condition]  # the front by rising sensitivity, then the shorter rules by rising size
    counts: list[Counts]
    on_front: int
    chosen: int


def select_rules(space: Space, found: Sequence[Condition], seeds: Sequence[Condition]) -> Kept:
    """Simplify, refine and sift. The numbers of the grammar and of `seeds` stay as written."""
    nodes = {node for seed in seeds for node in seed.walk()}
    search = LocalSearch(space, nodes | {getattr(node, name, None) for node in nodes for name in SETTINGS})
    simplified = partial(search.simplified, merit=partial(cases_gained, space, np.inf))
    conditions, points = _sifted(space, [simplified(each, brief=True) for each in found])
    # Trading some of one rate for accuracy is a choice among thresholds, which luck can win.
    merit, settled = partial(cases_gained, space, luck(op.TRIAL_CUTS)), set[Condition]()
    for _ in range(space.settings.refinements):
        leaders = [conditions[place] for place in _leaders(space, points) if conditions[place] not in settled]
        refined = [simplified(search.tuned(each, merit)) for each in leaders]
        same = (space.scorer.points_of(refined) == space.scorer.points_of(leaders)).all(axis=1)
        settled.update(each for each, unmoved in zip(refined, same, strict=True) if unmoved)
        conditions, points = _sifted(space, refined + conditions)
    if space.settings.prune and space.settings.additions:
        # The chosen rule may be a dead end, which a shorter one with one more comparison would beat.
        shortest = _leaders(space, points)[: space.settings.extended]
        for place in dict.fromkeys([_choose(space, points, conditions), *shortest]):
            best = conditions[place]
            while longer := search.extended(best, partial(cases_gained, space, 0)):
                conditions.append(best := simplified(search.tuned(longer, merit)))
    conditions, points = _sifted(space, conditions, by_size=True)
    wanted = _wanted(space, points, space.scorer.points_of(seeds))
    on_front = wanted[non_dominated(points[wanted], BREVITY)]
    shorter = np.setdiff1d(wanted, on_front)
    shorter = shorter[np.lexsort([points[shorter, SENSITIVITY], -points[shorter, BREVITY]])]
    order = np.concatenate([on_front, shorter])
    kept = [conditions[place] for place in order]
    return Kept(kept, space.scorer.counts(kept), len(on_front), _choose(space, points[order], kept))


def _choose(space: Space, points: Floats, conditions: Sequence[Condition]) -> int:
    """The most accurate that meets the minimum rates, after a complexity penalty if pruning.

    Accuracy alone would ignore a rare class. So, the more uneven the classes are, the more a rule loses for
    flagging fewer or more cases than are positive, beyond the standard error of that share. Ties go to the
    shorter rule, then to balanced accuracy.
    """
    settings, positive = space.settings, space.scorer.prevalence
    flagged = positive * points[:, SENSITIVITY] + (1 - positive) * (1 - points[:, SPECIFICITY])
    gap = np.abs(flagged - positive) - np.sqrt(positive * (1 - positive) / space.scorer.evidence)
    merit = (space.scorer.accuracy(points) - abs(1 - 2 * positive) * gap.clip(0)).round(12)
    if settings.prune:
        penalty = settings.penalty * luck(space.candidates.n_conditions) / space.scorer.evidence
        # Each comparison, category and operand was a choice, but a concept was chosen whole.
        terms = [sum(x.size - 1 for x in each.leaves() if isinstance(x, Near)) for each in conditions]
        merit = merit - penalty * (space.scorer.compile(conditions).complexities - terms)
    balanced = points[:, :BREVITY].sum(axis=1)
    return int(np.lexsort([-balanced, -points[:, BREVITY], -merit, shortfalls(settings, points)])[0])


def cases_gained(space: Space, price: float, programs: Programs) -> Floats:
    """The cases that each gets right, less `price` if it has a lower rate than the first program."""
    points = space.scorer.points(programs)
    right = space.scorer.accuracy(points) * space.scorer.evidence
    lowered = (points[:, :BREVITY] < points[0, :BREVITY]).any(axis=1)
    return np.where(programs.opposes, -np.inf, np.where(lowered, right - price, right))


def _leaders(space: Space, points: Floats) -> list[int]:
    """The rules that are more accurate, or nearer to the minimum rates, than all that are shorter."""
    ranks = np.column_stack([shortfalls(space.settings, points), -space.scorer.accuracy(points)])
    leaders = list[int]()
    for place in np.lexsort([ranks[:, 1], ranks[:, 0], -points[:, BREVITY]]).tolist():
        if not leaders or tuple(ranks[place]) < tuple(ranks[leaders[-1]]):
            leaders.append(place)
    return leaders


def _sifted(space: Space, rules: list[Condition], by_size: bool = False) -> tuple[list[Condition], Floats]:
    """Those that none dominates. The search goes by complexity, but whoever picks a rule goes by its size."""
    points = space.scorer.points(programs := space.scorer.compile(rules))
    if by_size:
        points[:, BREVITY] = -programs.sizes
    kept = non_dominated(points)
    return [rules[place] for place in kept], points[kept]


def _wanted(space: Space, points: Floats, seed_points: Floats) -> Integers:
    """The rules that meet the minimum rates and do not say the same of every case, if there are any."""
    shortfall = shortfalls(space.settings, points)
    if shortfall.min() > 0:
        message = "No rule that was found reaches the minimum sensitivity or specificity."
        warn(f"{message} The nearest is chosen.")
    meeting = (shortfall == 0) | (shortfall.min() > 0)
    constant = np.abs(points[:, SENSITIVITY] - points[:, SPECIFICITY]) == 1
    wanted = meeting & ~constant if (meeting & ~constant).any() else meeting
    return np.flatnonzero(wanted | (points[:, None, :BREVITY] == seed_points[:, :BREVITY]).all(2).any(1))
