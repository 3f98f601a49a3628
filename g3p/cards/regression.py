"""The coefficient of each step of a card, and the whole points that it is rounded to."""

from dataclasses import dataclass

import numpy as np

from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats
from g3p.tasks.task import Objective

_MOST_STEPS = 60


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # the intercept first
    hessian: Floats
    scores: Floats
    loss: float  # with the ridge's


def regress(
    design: Floats, objective: Objective, ridge: float, start: Floats | None = None, *, within: float = 0.02
) -> Fit:
    """The best coefficients for cases × features, to `within` so many nats. The first feature is all ones."""
    ridges = np.append(1e-9 * objective.curvature, np.full(design.shape[1] - 1, ridge))
    tried = np.append(objective.start, np.zeros(len(ridges) - 1)) if start is None else start
    fit = Fit(tried, np.diag(ridges), design @ tried, np.inf)
    for _ in range(_MOST_STEPS):
        scores = design @ tried
        loss = float(objective.losses(scores).sum() + ridges @ tried**2 / 2)
        if loss > fit.loss:  # Newton's step overshot
            tried = (tried + fit.coefficients) / 2
            continue
        residuals, curvatures = objective.derivatives(scores)
        fit = Fit(tried, (design.T * curvatures) @ design + np.diag(ridges), scores, loss)
        slopes = design.T @ residuals - ridges * tried
        step = np.linalg.solve(fit.hessian, slopes)
        if step @ slopes < 2 * within:
            break
        tried = tried + step
    return fit


def with_intercept(*features: np.ndarray) -> Floats:
    return np.column_stack([np.ones(len(features[0])), *features])


def whole_points(
    fit: Fit, objective: Objective, least: Integers, coarseness: float
) -> tuple[Integers, float]:
    """The smallest points that lose little, each at `least` so many; and the coefficient of one point.

    `coarseness` is the loss that it is worth to have points e times smaller.
    """
    coefficients, most = fit.coefficients[1:], objective.MOST_POINTS
    if not len(coefficients):
        return np.zeros(0, np.int64), 1.0
    shared = fit.hessian[0, 1:]
    curvature = (
        fit.hessian[1:, 1:] - np.outer(shared, shared) / fit.hessian[0, 0]
    )  # with the intercept refitted
    steps = objective.steps(max(coefficients.max(), 1e-4 / np.sqrt(objective.curvature)))
    exact = coefficients / steps[:, None]
    points = _descended(np.clip(np.round(exact), least, most), exact, curvature, least, most)
    bent = points @ curvature
    steps = objective.settled_steps(steps, bent @ coefficients / (bent * points).sum(axis=1).clip(1e-300))
    errors = points * steps[:, None] - coefficients
    costs = (errors @ curvature * errors).sum(axis=1) / 2
    best = np.argmin(costs + coarseness * np.log(points.max(axis=1).clip(1)))
    common = max(np.gcd.reduce(whole := points[best].astype(np.int64)), 1)
    return whole // common, float(steps[best] * common)


def _descended(points: Floats, exact: Floats, curvature: Floats, least: Integers, most: int) -> Floats:
    """Each row of points after the best changes by one, for as long as they help.

    Steps that overlap make up for each other's rounding, so the nearest points are not always the best.
    """
    rows = np.arange(len(points))
    for _ in range(points.shape[1]):
        slopes = (points - exact) @ curvature
        moved = points - np.sign(slopes)
        savings = np.where((least <= moved) & (moved <= most), np.abs(slopes) - np.diag(curvature) / 2, 0)
        lines = savings.argmax(axis=1)
        if not (helped := savings[rows, lines] > 0).any():
            break
        points[rows[helped], lines[helped]] = moved[rows, lines][helped]
    return points
