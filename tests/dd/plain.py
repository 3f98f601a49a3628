"""Slow and obvious twins of the kernels, and seeded data to try them on."""

from dataclasses import replace

import numpy as np

from dd import algorithms
from dd.instances import FeatureSpace, Instances, offsets_of
from dd.kernels import FLOOR

MODELS = [(noisy_or, one_sided) for noisy_or in (True, False) for one_sided in (True, False)]


def with_budgets(monkeypatch, **budgets):
    """Lower the limits beyond which data counts as large."""
    monkeypatch.setattr(algorithms, "SETTINGS", replace(algorithms.SETTINGS, **budgets))


def random_task(seed, noisy_or=True, one_sided=False, width=7):
    """Weighted bags of 1 to 70 rows, some repeated, whose last column is categorical."""
    random = np.random.default_rng(seed)
    sizes = [70, 70, 1, 1, *random.integers(1, 6, 12)]
    rows = random.random((sum(sizes), width))
    rows[:, -1] = random.integers(0, 4, len(rows))
    rows[-5:] = rows[:5]
    categories = (*[None] * (width - 1), tuple("abcd"))
    target, weights = np.arange(len(sizes)) % 2 == 0, random.uniform(0.2, 2, len(sizes))
    instances = Instances(lambda place: rows[:, place], offsets_of(sizes), categories)
    space = FeatureSpace(instances, instances.occupied, target)
    return space.task(target, weights, noisy_or)._replace(one_sided=one_sided)


def distances(task, point, scale):
    differences = task.values[:, task.members].T.astype(float) - point
    return (scale**2 * np.where(task.caps == 1, differences != 0, differences**2)).sum(axis=1)


def log_probabilities(task, point, scale):
    """Per bag, of its own label."""
    outside = np.maximum(-np.expm1(-distances(task, point, scale)), FLOOR)
    result = []
    for rows, positive in zip(np.split(outside, task.offsets[1:-1]), task.target, strict=True):
        absent = np.log(rows).sum() if task.noisy_or else np.log(rows.min())
        absent += np.log(0.5) if task.one_sided else 0
        result.append(np.log(max(-np.expm1(absent), FLOOR)) if positive else absent)
    return np.array(result)


def loss(task, point, scale):
    return -task.weights @ log_probabilities(task, point, scale)


def presence(bags, point, scale, model="noisy-or"):
    belongs = [np.exp(-(((rows - point) * scale) ** 2).sum(axis=1)) for rows in bags]
    return np.array([1 - np.prod(1 - p) if model == "noisy-or" else p.max() for p in belongs])


def planted(seed=0, n_bags=40, size=4, width=5):
    """Each positive bag has one row near (8, 2) in the first two columns. The rest is noise in [0, 10]."""
    random = np.random.default_rng(seed)
    bags, y = random.uniform(0, 10, (n_bags, size, width)), np.arange(n_bags) % 2
    bags[np.hypot(bags[..., 0] - 8, bags[..., 1] - 2) < 2.5, 0] -= 5.5
    bags[y == 1, -1, :2] = random.normal((8, 2), 0.25, (y.sum(), 2))
    return list(bags), y


def muddled(seed=0, n_bags=40):
    """Planted bags with every fifth label flipped."""
    bags, y = planted(seed, n_bags)
    return bags, y ^ (np.arange(n_bags) % 5 == 0)
