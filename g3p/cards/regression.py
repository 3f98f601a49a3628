"""The worth of each line of a card, before it is rounded to points."""

from dataclasses import dataclass

import numpy as np

from g3p.rules.node import Floats
from g3p.tasks.task import Objective

_MOST_STEPS = 50
_LONGEST_STEP = 3  # of a score, in spreads of the prior; a longer Newton step can overshoot


@dataclass(frozen=True)
class Fit:
    worths: Floats  # the intercept first
    covariance: Floats  # of the worths
    scores: Floats
    loss: float  # with the prior's


def regress(
    features: np.ndarray, objective: Objective, start: Floats | None = None, *, within: float = 0.02
) -> Fit:
    """The likeliest worths for bags × features, to `within` so many nats.

    The prior is Cauchy's. Under a ridge, two copies of a strong rule would cost less than one.
    """
    design, spread = with_intercept(features), objective.spread
    worths = np.append(objective.start, np.zeros(features.shape[1])) if start is None else start.copy()
    scores = design @ worths
    for _ in range(_MOST_STEPS):
        residuals, curvatures = objective.derivatives(scores)
        ridges = np.append(0, 2 / (spread**2 + worths[1:] ** 2))
        hessian = (design.T * curvatures) @ design + np.diag(ridges + 1e-9 / spread**2)
        slopes = design.T @ residuals - ridges * worths
        step = np.linalg.solve(hessian, slopes)
        moves = design @ step
        share = 1 / max(np.abs(moves).max() / (_LONGEST_STEP * spread), 1)
        worths, scores = worths + share * step, scores + share * moves
        if step @ slopes < 2 * within:
            break
    loss = objective.losses(scores).sum() + np.log1p((worths[1:] / spread) ** 2).sum()
    return Fit(worths, np.linalg.inv(hessian), scores, float(loss))


def with_intercept(features: np.ndarray) -> Floats:
    design = np.ones((len(features), features.shape[1] + 1))
    design[:, 1:] = features
    return design
