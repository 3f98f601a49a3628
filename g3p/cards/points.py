"""Whole points for a card's lines, and what rounding to them costs."""

from dataclasses import dataclass

import numpy as np

from g3p.cards.regression import Fit
from g3p.rules.node import Floats
from g3p.search.kernel import Ints
from g3p.tasks.task import Objective

_COARSENESS = 0.4  # the tolls that it is worth to have points e times smaller


@dataclass(frozen=True)
class Points:
    points: Ints  # none is 0
    step: float  # the worth of one
    cost: float  # the loss that rounding adds


def whole_points(fit: Fit, objective: Objective, signs: Ints, toll: float) -> Points:
    """The smallest points that lose little. `signs` has the sign that each must have, or 0."""
    worths = fit.worths[1:]
    if not len(worths):
        return Points(np.zeros(0, np.int64), objective.spread, 0.0)
    curvature = np.linalg.inv(fit.covariance[1:, 1:])  # with the intercept refitted
    sides = np.where(signs != 0, signs, np.where(worths < 0, -1, 1))
    steps = objective.steps(max(np.abs(worths).max(), objective.spread / 1000))
    points = sides * np.clip(np.round(sides * worths / steps[:, None]), 1, objective.MOST_POINTS)
    points = _descended(points, worths / steps[:, None], curvature, objective.MOST_POINTS)
    bent = points @ curvature
    steps = objective.settled_steps(steps, bent @ worths / (bent * points).sum(axis=1))
    errors = points * steps[:, None] - worths
    costs = (errors @ curvature * errors).sum(axis=1) / 2
    best = np.argmin(costs + _COARSENESS * toll * np.log(np.abs(points).max(axis=1)))
    common = np.gcd.reduce(whole := points[best].astype(np.int64))
    return Points(whole // common, float(steps[best] * common), float(costs[best]))


def _descended(points: Floats, exact: Floats, curvature: np.ndarray, most: int) -> Floats:
    """Each row of points after the best changes by one, for as long as they help.

    Lines that overlap make up for each other's rounding, so the nearest points are not always the best.
    """
    rows = np.arange(len(points))
    for _ in range(points.shape[1]):
        slopes = (points - exact) @ curvature
        moved = points - np.sign(slopes)
        savings = np.where((moved != 0) & (np.abs(moved) <= most), np.abs(slopes) - np.diag(curvature) / 2, 0)
        lines = savings.argmax(axis=1)
        if not (helped := savings[rows, lines] > 0).any():
            break
        points[rows[helped], lines[helped]] = moved[rows, lines][helped]
    return points
