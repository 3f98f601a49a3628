"""The coefficient of each step of a card, and the whole points that it is rounded to."""

from collections.abc import Sequence

import numpy as np

from g3p.arrays import Floats, Integers
from g3p.records import Record
from g3p.settings import CardSettings
from g3p.tasks.task import Objective

_MOST_STEPS = 60


class Fit(Record):
    coefficients: Floats  # the intercept first
    scores: Floats
    loss: float  # with the prior's
    derivatives: Floats  # cases × the loss's first, negated, and its second
    hessian: Floats

    def losses_without(self) -> Floats:
        """Newton's estimate of what is lost without each feature, once the others are refitted."""
        return self.coefficients**2 / np.diag(np.linalg.inv(self.hessian)) / 2

    def gains_from_refitting(self, design: Floats, additions: Sequence[Floats], ridge: float) -> Floats:
        """How much more each set of new features saves if all are refitted, and not just the intercept."""
        (residuals, curvatures), inverse = self.derivatives.T, np.linalg.inv(self.hessian)
        gains = np.zeros(len(additions))
        for place, new in enumerate(additions):
            weighted, pulls = new * curvatures, new @ residuals
            own, shared = weighted @ new.T + ridge * np.eye(len(new)), weighted @ design
            alone = own - np.outer(shared[:, 0], shared[:, 0]) / self.hessian[0, 0]
            steps = np.linalg.solve([own - shared @ inverse @ shared.T, alone], pulls[:, None])[..., 0]
            gains[place] = (steps[0] - steps[1]) @ pulls / 2
        return gains


def regress(
    design: Floats, objective: Objective, ridge: float, near: Fit | None = None, *, within: float = 0.02
) -> Fit:
    """The best coefficients for cases × features, to `within` so many nats. The first feature is all ones.

    The prior is Student's t: a ridge that eases for a large coefficient, so a strong rule needs no copies.
    Newton's method starts from the scores of a fit that is `near`, which may have had other features.
    """
    degrees = CardSettings.degrees
    priors = np.append(1e-9 * objective.curvature, [ridge] * (design.shape[1] - 1))
    tried = start = np.append(objective.start, np.zeros(len(priors) - 1))
    fit = Fit(start, design @ start, objective.null_loss + 1e-6, design, np.diag(priors))
    if near:
        residuals, curvatures = near.derivatives.T
        weighted = design.T * curvatures
        gram, pulls = weighted @ design, weighted @ near.scores + residuals @ design
        for _ in range(2):
            tried = np.linalg.solve(gram + np.diag(priors / (1 + priors * tried**2 / degrees)), pulls)
    for _ in range(_MOST_STEPS):
        scores, spreads = design @ tried, 1 + priors * tried**2 / degrees
        loss = float(objective.losses(scores).sum() + degrees * np.log(spreads[1:]).sum() / 2)
        if loss > fit.loss:  # Newton's step overshot
            tried = (tried + fit.coefficients) / 2
            continue
        (residuals, curvatures), ridges = objective.derivatives(scores), priors / spreads
        hessian = (design.T * curvatures) @ design + np.diag(ridges)
        fit = Fit(tried, scores, loss, np.column_stack([residuals, curvatures]), hessian)
        slopes = residuals @ design - ridges * tried
        step = np.linalg.solve(hessian, slopes)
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
    shared = fit.hessian[0, 1:]  # with the intercept, which is refitted
    curvature = fit.hessian[1:, 1:] - np.outer(shared, shared) / fit.hessian[0, 0]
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
