"""SPEA2's fitness and environmental selection (Zitzler, Laumanns & Thiele 2001), and Pareto fronts.

`points` is individuals × objectives, all to be maximised. A lower fitness is better.
"""

import math

import moocore
import numpy as np
from numpy.typing import NDArray

from dd import kernel
from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats
from g3p.search.scoring import BREVITY, PLAINNESS, SENSITIVITY, SPECIFICITY

Dominance = NDArray[np.bool_]  # [i, j]: whether i dominates j


def select(points: Floats, capacity: int) -> Integers:
    """The next archive, best first: the non-dominated, truncated to `capacity` or filled up to it."""
    dominates = dominance(np.ascontiguousarray(points.T))
    raw = raw_fitness(dominates, strength(dominates))
    # Density is below 1, so it only matters to those whose raw fitness gives them a chance.
    hopeful = np.flatnonzero(raw <= np.sort(raw)[:capacity][-1])
    distances = squared_distances(points[hopeful], np.ascontiguousarray(points.T))
    fitness = raw[hopeful] + density(distances)
    if len(hopeful) > capacity and not raw[hopeful].any():
        kept = truncation(distances[:, hopeful], capacity)
        hopeful, fitness = hopeful[kept], fitness[kept]
    return hopeful[np.argsort(fitness, kind="stable")[:capacity]]


@kernel()
def dominance(objectives: Floats) -> Dominance:
    """From objectives × individuals."""
    count = objectives.shape[1]
    dominates, ahead = np.ones((count, count), np.bool_), np.empty(count, np.bool_)
    for one in range(count):
        ahead[:] = False
        for objective in range(len(objectives)):
            own = objectives[objective, one]
            for other in range(count):
                dominates[one, other] &= own >= objectives[objective, other]
                ahead[other] |= own > objectives[objective, other]
        for other in range(count):
            dominates[one, other] &= ahead[other]
    return dominates


def strength(dominates: Dominance) -> NDArray[np.int32]:
    """How many each dominates."""
    return dominates.sum(axis=1, dtype=np.int32)


@kernel()
def raw_fitness(dominates: Dominance, strengths: NDArray[np.int32]) -> Integers:
    """The strengths of those that dominate each, added up."""
    raw = np.zeros(len(strengths), np.int64)
    for one in range(len(strengths)):
        for other in range(len(strengths)):
            raw[other] += dominates[one, other] * strengths[one]
    return raw


@kernel()
def squared_distances(points: Floats, objectives: Floats) -> Floats:
    """From each of some points to all individuals, given as objectives × individuals."""
    distances = np.zeros((len(points), objectives.shape[1]))
    for one in range(len(points)):
        for objective in range(len(objectives)):
            for other in range(objectives.shape[1]):
                distances[one, other] += (points[one, objective] - objectives[objective, other]) ** 2
    return distances


def density(distances: Floats) -> Floats:
    """1 / (2 + the distance to the k-th neighbour), with k the square root of the number of individuals."""
    k = min(math.isqrt(distances.shape[1]), distances.shape[1] - 1)
    return 1 / (2 + np.sqrt(np.partition(distances, k, axis=1)[:, k]))


def truncation(distances: Floats, capacity: int) -> Integers:
    """Those left once the most crowded is removed, time after time."""
    neighbours = np.argsort(distances, axis=1)
    return np.flatnonzero(_survivors(np.take_along_axis(distances, neighbours, 1), neighbours, capacity))


@kernel()
def _survivors(nearest_first: Floats, neighbours: Integers, capacity: int) -> NDArray[np.bool_]:
    alive = np.ones(len(neighbours), np.bool_)
    for _ in range(len(alive) - capacity):
        worst = -1
        for one in range(len(alive)):
            if alive[one] and (worst < 0 or _more_crowded(nearest_first, neighbours, alive, one, worst)):
                worst = one
        alive[worst] = False
    return alive


@kernel(inline="always")
def _more_crowded(
    nearest_first: Floats, neighbours: Integers, alive: NDArray[np.bool_], one: int, other: int
) -> bool:
    """Whether its nearest living neighbour is nearer; on a tie the second nearest decides, and so on."""
    mine = theirs = 0
    while mine < len(alive) and theirs < len(alive):
        if not alive[neighbours[one, mine]]:
            mine += 1
        elif not alive[neighbours[other, theirs]]:
            theirs += 1
        elif nearest_first[one, mine] != nearest_first[other, theirs]:
            return nearest_first[one, mine] < nearest_first[other, theirs]
        else:
            mine, theirs = mine + 1, theirs + 1
    return False


def shortest_at_each_point(points: Floats) -> Integers:
    """One row for each pair of rates: the shortest, then the plainest, then the first."""
    order = np.lexsort(
        [-points[:, PLAINNESS], -points[:, BREVITY], points[:, SPECIFICITY], points[:, SENSITIVITY]]
    )
    rates = points[order, :BREVITY]
    return order[np.append(True, (rates[1:] != rates[:-1]).any(axis=1))[: len(order)]]


def non_dominated(points: Floats) -> Integers:
    """The rows that no other equals or beats in both rates and in brevity."""
    return _best(points, PLAINNESS)


def front(points: Floats) -> Integers:
    """The rows that no other equals or beats in both rates, by rising sensitivity."""
    return _best(points, BREVITY)


def _best(points: Floats, columns: int) -> Integers:
    distinct = shortest_at_each_point(points)
    return distinct[moocore.is_nondominated(points[distinct, :columns], maximise=True)]


def hypervolume(points: Floats) -> float:
    """The area that the points dominate in the square of sensitivity and specificity."""
    return float(moocore.hypervolume(points[:, :BREVITY], ref=[0, 0], maximise=True))
