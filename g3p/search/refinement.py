"""Moving thresholds off the search's few cuts, to the best place among the exact training values.

Each threshold takes in the further bags that it can get right at no cost, lets go of those that it gets wrong
at no cost, and comes to rest midway between the bags that hem it in. Neither rate ever falls.
"""

import math
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from g3p.grammar.menus import subject_of
from g3p.rules.evaluate import Mask, holds, matches, per_bag_sum, rows_needed
from g3p.rules.rounding import shortest_between
from g3p.rules.tree import And, Between, Condition, Or, Quantified, Summary, join, speaks_of_bags
from g3p.search.editing import Path, leaf_paths, part_at, parts_of, with_leaf
from g3p.search.kernel import Floats
from g3p.search.space import Space
from g3p.search.thresholds import Bound, bounds_of


def refine(
    space: Space,
    condition: Condition,
    fixed: Container[Any],
    target: Mask | None = None,
    *,
    greedy: bool = False,
) -> Condition:
    """One pass over the thresholds. `target` marks the bags that the condition should hold of.

    With `greedy`, each first goes to where the accuracy is highest, even at the cost of one rate.
    """
    whole = condition if speaks_of_bags(condition) else Quantified("some", condition)
    for path in leaf_paths(whole):
        leaf = part_at(whole, path)
        for bound in () if leaf in fixed else bounds_of(leaf):
            turning, firing = _turning_points(space, whole, path, bound)
            welcome, limit = (space.target if target is None else target) == firing, bound.limit(leaf)
            if greedy:
                limit = _most_accurate(limit, turning, welcome, space.weights)
            leaf = bound.moved(leaf, _best_limit(limit, turning, welcome))
            whole = with_leaf(whole, path, leaf)
    return whole if speaks_of_bags(condition) else parts_of(whole)[0]


def _most_accurate(limit: float, turning: Floats, welcome: Mask, weights: Floats | None) -> float:
    gains, known = np.where(welcome, 1.0, -1.0) * (1 if weights is None else weights), np.isfinite(turning)
    limits, places = np.unique(turning[known], return_inverse=True)
    return float(limits[np.bincount(places, gains[known]).cumsum().argmax()]) if len(limits) else limit


def _best_limit(limit: float, turning: Floats, welcome: Mask) -> float:
    good, bad = turning[welcome & np.isfinite(turning)], turning[~welcome & np.isfinite(turning)]
    low = good.max(where=good < bad.min(where=bad > limit, initial=math.inf), initial=-math.inf)
    high = bad.min(where=bad > low, initial=math.inf)
    return shortest_between(low, high) if math.isfinite(low) and math.isfinite(high) else max(limit, low)


def _turning_points(space: Space, whole: Condition, path: Path, bound: Bound) -> tuple[Floats, bool]:
    """Per bag, the limit from which the verdict is another, or NaN; and what that verdict is."""
    bags, leaf = space.bags, part_at(whole, path)
    cells = bound.sign * space.values.cells(subject_of(leaf))
    depth = next(
        n for n in range(len(path) + 1) if isinstance(part_at(whole, path[:n]), Quantified | Summary)
    )
    clause = part_at(whole, path[:depth])
    open_bags = _decides(whole, path[:depth], lambda part: holds(part, bags), len(bags))
    if isinstance(clause, Summary):
        return np.where(open_bags, cells, np.nan), True
    open_rows = _decides(clause.condition, path[depth + 1 :], lambda part: matches(part, bags), bags.n_rows)
    if isinstance(leaf, Between):
        open_rows &= matches(bound.moved(leaf, math.inf), bags)
    needed = rows_needed(clause, bags.sizes) - per_bag_sum(matches(clause.condition, bags) & ~open_rows, bags)
    turning = _kth_least(np.where(open_rows, cells, np.nan), bags.offsets, needed)
    return np.where(open_bags, turning, np.nan), clause.kind != "no"


def _decides(condition: Condition, path: Path, truth: Callable[[Condition], Mask], count: int) -> Mask:
    """Where the part at `path` settles the condition: all that is ANDed with it holds, and nothing ORed."""
    siblings: dict[type, list[Condition]] = {And: [], Or: []}
    for place in path:
        parts = parts_of(condition)
        siblings[type(condition)] += parts[:place] + parts[place + 1 :]
        condition = parts[place]
    decides = truth(join(And, siblings[And])) if siblings[And] else np.ones(count, bool)
    return decides & ~truth(join(Or, siblings[Or])) if siblings[Or] else decides


def _kth_least(cells: Floats, offsets: Any, k: Any) -> Floats:
    """Per bag, counting from 1 and skipping NaN; NaN where there is no such cell."""
    if k.max() <= 1:
        return np.where(k == 1, np.fmin.reduceat(cells, offsets[:-1]), np.nan)
    sizes = np.diff(offsets)
    rising = cells[np.lexsort([cells, np.repeat(np.arange(len(sizes)), sizes)])]
    return np.where((k >= 1) & (k <= sizes), rising[offsets[:-1] + np.clip(k, 1, sizes) - 1], np.nan)
