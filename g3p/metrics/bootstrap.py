"""Metrics with bootstrap intervals, which resample whole entities, since the cases of one are alike."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Array, Floats, special
from g3p.metrics.counts import CONFIDENCE, Confusion, Interval
from g3p.metrics.histograms import Ranking

REPLICATES = 200
_MOST_GROUPS = 500  # entities are pooled into so many, which are just as independent and far quicker to draw


class Outcomes(NamedTuple):
    """What a model said of each case, and what was so. Classes are given by their positions."""

    actual: Array
    predicted: Array
    scores: Floats  # what ranks the cases: the probability of the positive class, or else the prediction
    weights: Floats
    ids: Array

    def among(self, cases: Any) -> "Outcomes":
        return Outcomes(*(each[cases] for each in self))


def intervals(outcomes: Outcomes, n_classes: int, *, probabilities: bool) -> dict[str, Interval]:
    """For each metric that nearly all replicates define. A numeric label has no classes."""
    entities = np.unique(outcomes.ids.astype(str), return_inverse=True)[1]
    random, count = np.random.default_rng(0), min(entities.max() + 1, _MOST_GROUPS)
    groups = random.permutation(entities.max() + 1)[entities] % count
    draws = random.multinomial(count, np.full(count, 1 / count), REPLICATES)

    def replicated(cells: Any, size: int, weights: Any = outcomes.weights) -> Any:
        return draws @ np.bincount(groups * size + cells, weights, count * size).reshape(count, size)

    if n_classes:
        cells = replicated(n_classes * outcomes.actual + outcomes.predicted, n_classes**2)
        found = [Confusion(each).figures for each in cells.reshape(-1, n_classes, n_classes).tolist()]
    else:
        found = _of_numbers(outcomes, replicated)
    if probabilities:
        logits = special.logit(outcomes.scores).clip(-30, 30).round(2)
        values, places = np.unique(special.expit(logits), return_inverse=True)
        weights = replicated(outcomes.actual * len(values) + places, 2 * len(values))
        found = [
            each | Ranking(values, sums.reshape(2, -1)).figures
            for each, sums in zip(found, weights, strict=True)
        ]
    tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    columns = {name: np.array([each.get(name, math.nan) for each in found]) for name in found[0]}
    known = {name: each for name, each in columns.items() if np.isfinite(each).mean() >= CONFIDENCE}
    ends = {name: np.quantile(each[np.isfinite(each)], tails).tolist() for name, each in known.items()}
    # Where no case was wrong, every replicate agrees, and that is no sign of certainty.
    return {name: (low, high) for name, (low, high) in ends.items() if low < high}


def _of_numbers(outcomes: Outcomes, replicated: Callable[..., Floats]) -> list[dict[str, float]]:
    y, p = (each - np.average(outcomes.actual) for each in (outcomes.actual, outcomes.predicted))

    def mean(values: Floats) -> Floats:
        return (replicated(0, 1, outcomes.weights * values) / replicated(0, 1))[:, 0]

    with np.errstate(all="ignore"):
        r2 = 1 - mean((y - p) ** 2) / (mean(y**2) - mean(y) ** 2)
        slope = (mean(y * p) - mean(y) * mean(p)) / (mean(p**2) - mean(p) ** 2)
    return [{"mae": a, "r2": b, "slope": c} for a, b, c in zip(mean(np.abs(y - p)), r2, slope, strict=True)]
