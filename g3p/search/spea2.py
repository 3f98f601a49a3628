"""SPEA2's fitness and environmental selection (Zitzler, Laumanns & Thiele 2001), and Pareto fronts.

`points` is individuals × objectives, all to be maximised. A lower fitness is better.
"""

import math
from typing import Any

import moocore
import numpy as np

from dd import kernel
from g3p.arrays import Floats, Integers
from g3p.search.scoring import BREVITY, PLAINNESS, SENSITIVITY, SPECIFICITY


def select(points: Floats, capacity: int) -> Integers:
    """The next archive, best first: the non-dominated, truncated to `capacity` or filled up to it."""
    objectives = np.ascontiguousarray(points.T)
    raw = raw_fitness(objectives)
    # Density is below 1, so it only matters to those whose raw fitness gives them a chance.
    hopeful = np.flatnonzero(raw <= np.sort(raw)[:capacity][-1])
    distances: Any = sum((each[hopeful, None] - each) ** 2 for each in objectives)  # squared
    k = min(math.isqrt(len(raw)), len(raw) - 1)
    fitness = raw[hopeful] + 1 / (2 + np.sqrt(np.partition(distances, k, axis=1)[:, k]))
    if len(hopeful) > capacity and not raw[hopeful].any():
        among = distances.take(hopeful, axis=1)
        kept = truncation(among, np.sort(among), capacity)
        hopeful, fitness = hopeful[kept], fitness[kept]
    return hopeful[np.argsort(fitness, kind="stable")[:capacity]]


@kernel()
def raw_fitness(objectives: Floats) -> Integers:
    """From objectives × individuals: for each, how many are dominated by those that dominate it."""
    count = objectives.shape[1]
    raw, behind, ahead = np.zeros(count, np.int64), np.empty(count, np.bool_), np.empty(count, np.bool_)
    for one in range(count):
        behind[:], ahead[:], strength = False, False, 0
        for objective in range(len(objectives)):
            own = objectives[objective, one]
            for other in range(count):
                behind[other] |= own < objectives[objective, other]
                ahead[other] |= own > objectives[objective, other]
        for other in range(count):
            strength += ahead[other] & ~behind[other]
        for other in range(count):
            raw[other] += strength * (ahead[other] & ~behind[other])
    return raw


@kernel()
def truncation(distances: Floats, nearest: Floats, capacity: int) -> Integers:
    """Those left once the most crowded is removed, time after time. `nearest` has each row in rising order.

    That is the one whose nearest neighbour is nearest; on a tie the second nearest decides, and so on.
    """
    alive = list(range(len(distances)))
    while len(alive) > capacity:
        worst = alive[0]
        for one in alive[1:]:
            k = 0
            while k < len(alive) - 1 and nearest[one, k] == nearest[worst, k]:
                k += 1
            worst = one if nearest[one, k] < nearest[worst, k] else worst
        alive.remove(worst)
        for one in alive:
            for k in range(np.searchsorted(nearest[one, : len(alive)], distances[one, worst]), len(alive)):
                nearest[one, k] = nearest[one, k + 1]
    return np.array(alive)


def shortest_at_each_point(points: Floats) -> Integers:
    """One row for each pair of rates: the shortest, then the plainest, then the first."""
    costs = -points.T[[PLAINNESS, BREVITY]].astype(np.int16)  # which numpy sorts in linear time
    order = np.lexsort([*costs, points[:, SPECIFICITY], points[:, SENSITIVITY]])
    rates = points[order, :BREVITY]
    return order[np.append(True, (rates[1:] != rates[:-1]).any(axis=1))[: len(order)]]


def non_dominated(points: Floats, columns: int = PLAINNESS) -> Integers:
    """The rows that no other equals or beats in the first columns, by rising sensitivity."""
    best = np.flatnonzero(raw_fitness(points.T[:columns].copy()) == 0)
    return best[shortest_at_each_point(points[best])]


def hypervolume(points: Floats) -> float:
    """The area that the points dominate in the square of sensitivity and specificity."""
    return float(moocore.hypervolume(points[:, :BREVITY], ref=[0, 0], maximise=True))
