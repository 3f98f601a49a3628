import math

import numpy as np
import pytest

from g3p.search import spea2
from g3p.search.spea2 import hypervolume, non_dominated, shortest_at_each_point


def dominates(one, other):
    return all(one >= other) and any(one > other)


def textbook(points, capacity):
    """The archive, and everyone's fitness, as the SPEA2 report defines them."""
    everyone = range(len(points))
    strength = [sum(dominates(one, other) for other in points) for one in points]
    raw = [sum(strength[j] for j in everyone if dominates(points[j], one)) for one in points]

    def distances(i, among):
        return sorted(math.sqrt(((points[i] - points[j]) ** 2).sum()) for j in among if j != i)

    k = math.isqrt(len(points))
    fitness = [raw[i] + 1 / (distances(i, everyone)[k - 1] + 2) for i in everyone]
    archive = [i for i in everyone if fitness[i] < 1]
    while len(archive) > capacity:
        archive.remove(min(archive, key=lambda i: distances(i, archive)))
    if len(archive) < capacity:
        archive = sorted(everyone, key=fitness.__getitem__)[:capacity]
    return sorted(archive, key=fitness.__getitem__)


@pytest.mark.parametrize("seed", range(24))
def test_selection_equals_the_textbook(seed):
    random = np.random.default_rng(seed)
    points = random.integers(0, 24, (40, 2 + seed % 2)).astype(float)  # whole numbers, so that ties are exact
    if seed % 3:  # near a front, so that there is something to truncate
        points[:, 0] = random.integers(0, 3, 40) - points[:, 1:].sum(axis=1)
    capacity = (5, 12, 60, 1)[seed % 4]
    assert spea2.select(points, capacity).tolist() == textbook(points, capacity)


def test_of_two_rules_at_one_point_the_shorter_then_the_plainer_survives():
    points = np.array([[0.5, 0.5, -3, 0], [0.5, 0.5, -2, -1], [0.5, 0.5, -2, 0], [0.4, 0.5, -9, 0]])
    assert sorted(shortest_at_each_point(points)) == [2, 3]


def test_sifting_equals_its_plain_twin():
    points = np.random.default_rng(0).integers(0, 7, (200, 4)) * [1.0, 1, 1, 0]
    points = points[points.sum(axis=1) < 11]
    expected = {tuple(one) for one in points if not any(dominates(other, one) for other in points)}
    assert sorted(map(tuple, points[non_dominated(points)])) == sorted(expected)


def test_hypervolume_is_the_dominated_area():
    assert hypervolume(np.array([[0.5, 1, -1], [1, 0.5, -2], [0.2, 0.2, -1]])) == 0.75
