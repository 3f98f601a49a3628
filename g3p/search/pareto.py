"""Sifting tables of points, whose columns are sensitivity, specificity, brevity and plainness."""

import moocore
import numpy as np

from g3p.search.kernel import Floats, Ints
from g3p.search.scoring import BREVITY, PLAINNESS, SENSITIVITY, SPECIFICITY


def shortest_at_each_point(points: Floats) -> Ints:
    """One row for each pair of rates: the shortest, then the plainest, then the first."""
    order = np.lexsort(
        [-points[:, PLAINNESS], -points[:, BREVITY], points[:, SPECIFICITY], points[:, SENSITIVITY]]
    )
    rates = points[order, :BREVITY]
    return order[np.append(True, (rates[1:] != rates[:-1]).any(axis=1))[: len(order)]]


def non_dominated(points: Floats) -> Ints:
    """The rows that no other equals or beats in both rates and in brevity."""
    return _best(points, PLAINNESS)


def front(points: Floats) -> Ints:
    """The rows that no other equals or beats in both rates, by rising sensitivity."""
    return _best(points, BREVITY)


def _best(points: Floats, columns: int) -> Ints:
    distinct = shortest_at_each_point(points)
    return distinct[moocore.is_nondominated(points[distinct, :columns], maximise=True)]


def hypervolume(points: Floats) -> float:
    """The area that the points dominate in the square of sensitivity and specificity."""
    return float(moocore.hypervolume(points[:, :BREVITY], ref=[0, 0], maximise=True))
