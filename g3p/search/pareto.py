"""Sifting tables of points, whose columns are sensitivity, specificity and brevity."""

import moocore
import numpy as np

from g3p.search.kernel import Floats, Ints
from g3p.search.scoring import BREVITY, SENSITIVITY, SPECIFICITY


def shortest_at_each_point(points: Floats) -> Ints:
    """One row for each pair of sensitivity and specificity: the shortest, and of those the first."""
    order = np.lexsort([-points[:, BREVITY], points[:, SPECIFICITY], points[:, SENSITIVITY]])
    rates = points[order, :BREVITY]
    return order[np.append(True, (rates[1:] != rates[:-1]).any(axis=1))[: len(order)]]


def non_dominated(points: Floats) -> Ints:
    """The rows that no other equals or beats in every column. Of equal rows the first stays."""
    distinct = shortest_at_each_point(points) if points.shape[1] > BREVITY else np.arange(len(points))
    return distinct[moocore.is_nondominated(points[distinct], maximise=True)]


def hypervolume(points: Floats) -> float:
    """The area that the points dominate in the square of sensitivity and specificity."""
    return float(moocore.hypervolume(points[:, :BREVITY], ref=[0, 0], maximise=True))
