"""What each change of one line would save, with all the other lines refitted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from g3p.cards.kernel import Singles
from g3p.cards.pool import Pool
from g3p.cards.regression import Fit, with_intercept
from g3p.tasks.task import Objective


class Moves(NamedTuple):
    """By Newton's estimate. Row 0 drops nothing, and row i drops the card's i-th line."""

    savings: Singles  # rows × the pool: for taking that rule in; -inf where it may not be
    costs: Singles  # per row: for taking nothing in


def moves(pool: Pool, objective: Objective, lines: Sequence[int], fit: Fit) -> Moves:
    """One product over the pool serves all rows, since dropping a line is an update of rank one."""
    residuals, curvatures = objective.derivatives(fit.scores)
    sums = pool.sums(np.column_stack([residuals, with_intercept(pool.fired(lines)) * curvatures[:, None]]))
    pulls, overlaps = sums[:, 0], sums[:, 1:].T
    covariance: Any = fit.covariance.astype(np.float32)
    imitations = covariance @ overlaps  # how the card's lines would stand in for each rule
    novelties = np.maximum(overlaps[0] - np.einsum("lr,lr->r", imitations, overlaps), 0)
    variances, worths = np.diag(covariance)[:, None], np.append(0, fit.worths[1:]).astype(np.float32)[:, None]
    shares = imitations / variances
    shares[0] = 0
    pulls = shares * worths + pulls
    curved = shares * imitations + (novelties + np.float32(2 / objective.spread**2))
    costs = worths**2 / variances / 2
    savings = pulls**2 / curved / 2 - costs
    if pool.signs.any():
        savings[pulls * pool.signs < 0] = -np.inf
    savings[:, list(lines)] = -np.inf
    return Moves(savings, costs[:, 0])
