"""Putting the numbers of a condition where they gain the most, as roundly as a little slack allows."""

import math
from collections.abc import Container
from typing import Any

import numpy as np

from g3p.grammar.thresholds import round_thresholds
from g3p.records import replace
from g3p.rules.conditions import Condition
from g3p.rules.editing import leaf_paths, part_at, with_leaf
from g3p.rules.rounding import Floats
from g3p.search.refinement import gain_curve
from g3p.search.scoring import Programs
from g3p.search.space import Space
from g3p.search.tuning import tuned

_MOST_DIGITS = 15


def place_thresholds(
    space: Space, condition: Condition, fixed: Container[Any], gains: Floats, slack: float
) -> Condition:
    """One pass over the numbers, ready to print. `gains` is, per bag, what is won if the condition holds."""
    for path in list(leaf_paths(condition)):
        leaf = part_at(condition, path)
        for bound in () if leaf in fixed else leaf.bounds:
            turning, firing = space.scorer.turning_points(condition, path, bound)
            value = _roundest(*gain_curve(turning, gains if firing else -gains), bound.strict, slack)
            if value is None:
                (leaf,) = round_thresholds(space.values, [leaf], ())
            else:
                leaf = replace(leaf, **{bound.field: bound.sign * value + 0.0})
            condition = with_leaf(condition, path, leaf)

    def merits(programs: Programs) -> Floats:
        gained = space.scorer.verdicts(programs) @ gains
        gained[0] += slack
        return gained

    return tuned(space.scorer, space.values, condition, fixed, merits)


def _roundest(limits: Floats, gained: Floats, strict: bool, slack: float) -> float | None:
    """The roundest number that lies between two limits and gains nearly the most; of such, the best."""
    lows, highs, gained = limits[:-1], limits[1:], gained[:-1]
    if not len(gained):
        return None
    good = np.flatnonzero(gained >= gained.max() - slack)
    good = good[np.argsort(-gained[good], kind="stable")]
    lows, highs = lows[good], highs[good]
    top = math.ceil(math.log10(max(-lows.min(), highs.max())))
    for power in range(min(top, 307), max(top - _MOST_DIGITS, -307), -1):
        for digit in (10, 5):
            below = np.floor((lows / 2 + highs / 2) / (digit * 10.0**power))
            counts = digit * np.column_stack([below, below + 1])
            tried = counts * 10.0**power if power >= 0 else counts / 10.0**-power
            fits = (lows[:, None] <= tried) & (tried <= highs[:, None])
            fits &= tried != (lows if strict else highs)[:, None]
            if fits.any():
                return float(f"{counts[fits][0]:.0f}e{power}")
    return None
