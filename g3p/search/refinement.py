"""Moving thresholds off the search's few cuts, to the best place among the exact training values.

Each threshold takes in the further bags that it can get right at no cost, lets go of those that it gets wrong
at no cost, and comes to rest midway between the bags that hem it in. Neither rate ever falls.
"""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from g3p.rules.conditions import Condition
from g3p.rules.editing import leaf_paths, part_at, with_leaf
from g3p.rules.rounding import Floats, shortest_between
from g3p.rules.windows import Mask
from g3p.search.space import Space

_DEVIATIONS = 2


def refine(
    space: Space,
    condition: Condition,
    fixed: Container[Any],
    target: Mask | None = None,
    *,
    greedy: bool = False,
) -> Condition:
    """One pass over the thresholds. `target` marks the bags that the condition should hold of.

    With `greedy`, each first goes to where the accuracy is clearly higher, even at the cost of one rate.
    """
    for path in leaf_paths(condition):
        leaf = part_at(condition, path)
        for bound in () if leaf in fixed else leaf.bounds:
            turning, firing = space.scorer.turning_points(condition, path, bound)
            welcome, limit = (space.target if target is None else target) == firing, bound.limit(leaf)
            if greedy:
                limit = _most_accurate(limit, turning, welcome, space.weights)
            leaf = bound.moved(leaf, _best_limit(limit, turning, welcome))
            condition = with_leaf(condition, path, leaf)
    return condition


def gain_curve(turning: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """The limits at which bags turn, rising, and the gains of all that have turned by each."""
    known = np.isfinite(turning)
    limits, places = np.unique(turning[known], return_inverse=True)
    return limits, np.bincount(places, gains[known]).cumsum()


def _most_accurate(limit: float, turning: Floats, welcome: Mask, weights: Floats | None) -> float:
    """The best limit, if a sign test on the bags that it would move puts its gain beyond luck."""
    gains = np.where(welcome, 1.0, -1.0) * (1 if weights is None else weights)
    limits, gained = gain_curve(turning, gains)
    best = float(limits[gained.argmax()]) if len(limits) else limit
    moved = gains * ((turning <= best).astype(int) - (turning <= limit))
    return best if moved.sum() > _DEVIATIONS * np.linalg.norm(moved) else limit


def _best_limit(limit: float, turning: Floats, welcome: Mask) -> float:
    good, bad = turning[welcome & np.isfinite(turning)], turning[~welcome & np.isfinite(turning)]
    low = good.max(where=good < bad.min(where=bad > limit, initial=math.inf), initial=-math.inf)
    high = bad.min(where=bad > low, initial=math.inf)
    return shortest_between(low, high) if math.isfinite(low) and math.isfinite(high) else max(limit, low)
