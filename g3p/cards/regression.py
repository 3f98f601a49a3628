"""The coefficient of each line of a card, and the whole points that it is rounded to."""

from dataclasses import dataclass

import numpy as np

from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats
from g3p.tasks.task import Objective

_MOST_STEPS = 50
_LONGEST_STEP = 3  # of a score, in spreads of the prior; a longer Newton step can overshoot


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # the intercept first
    covariance: Floats  # of the coefficients
    scores: Floats
    loss: float  # with the prior's


def regress(
    features: np.ndarray, objective: Objective, start: Floats | None = None, *, within: float = 0.02
) -> Fit:
    """The likeliest coefficients for bags × features, to `within` so many nats.

    The prior is Cauchy's. Under a ridge, two copies of a strong rule would cost less than one.
    """
    design, spread = with_intercept(features), objective.spread
    coefficients = np.append(objective.start, np.zeros(features.shape[1])) if start is None else start.copy()
    scores = design @ coefficients
    for _ in range(_MOST_STEPS):
        residuals, curvatures = objective.derivatives(scores)
        ridges = np.append(0, 2 / (spread**2 + coefficients[1:] ** 2))
        hessian = (design.T * curvatures) @ design + np.diag(ridges + 1e-9 / spread**2)
        slopes = design.T @ residuals - ridges * coefficients
        step = np.linalg.solve(hessian, slopes)
        moves = design @ step
        share = 1 / max(np.abs(moves).max() / (_LONGEST_STEP * spread), 1)
        coefficients, scores = coefficients + share * step, scores + share * moves
        if step @ slopes < 2 * within:
            break
    loss = objective.losses(scores).sum() + np.log1p((coefficients[1:] / spread) ** 2).sum()
    return Fit(coefficients, np.linalg.inv(hessian), scores, float(loss))


def with_intercept(features: np.ndarray) -> Floats:
    design = np.ones((len(features), features.shape[1] + 1))
    design[:, 1:] = features
    return design


@dataclass(frozen=True)
class Points:
    points: Integers  # none is 0
    step: float  # the coefficient of one
    cost: float  # the loss that rounding adds


def whole_points(fit: Fit, objective: Objective, signs: Integers, coarseness: float) -> Points:
    """The smallest points that lose little. `signs` has the sign that each must have, or 0.

    `coarseness` is the loss that it is worth to have points e times smaller.
    """
    coefficients = fit.coefficients[1:]
    if not len(coefficients):
        return Points(np.zeros(0, np.int64), objective.spread, 0.0)
    curvature = np.linalg.inv(fit.covariance[1:, 1:])  # with the intercept refitted
    sides = np.where(signs != 0, signs, np.where(coefficients < 0, -1, 1))
    steps = objective.steps(max(np.abs(coefficients).max(), objective.spread / 1000))
    points = sides * np.clip(np.round(sides * coefficients / steps[:, None]), 1, objective.MOST_POINTS)
    points = _descended(points, coefficients / steps[:, None], curvature, objective.MOST_POINTS)
    bent = points @ curvature
    steps = objective.settled_steps(steps, bent @ coefficients / (bent * points).sum(axis=1))
    errors = points * steps[:, None] - coefficients
    costs = (errors @ curvature * errors).sum(axis=1) / 2
    best = np.argmin(costs + coarseness * np.log(np.abs(points).max(axis=1)))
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
