"""Putting the numbers of a condition where they gain the most, as roundly as a little slack allows."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from g3p.grammar.thresholds import round_thresholds
from g3p.rules.editing import leaf_paths, part_at, with_leaf
from g3p.rules.node import Floats
from g3p.rules.tree import Condition, Quantified
from g3p.search.refinement import gain_curve
from g3p.search.space import Space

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
    return _with_best_amounts(space, condition, fixed, gains, slack)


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


def _with_best_amounts(
    space: Space, condition: Condition, fixed: Container[Any], gains: Floats, slack: float
) -> Condition:
    for path in space.index.program(condition)[1]:
        clause = part_at(condition, path)
        if isinstance(clause, Quantified) and clause.amount is not None and clause.amount not in fixed:
            amounts = [clause.amount, *space.values.amounts(clause.kind)]
            trials = [with_leaf(condition, path, replace(clause, amount=amount)) for amount in amounts]
            gained = space.scorer.verdicts(space.scorer.compile(trials)) @ gains
            condition = trials[gained.argmax() if gained.max() - slack > gained[0] else 0]
    return condition
