"""Choosing the initial scale from the distances in the training data."""

import numpy as np

from dd.algorithms import Search, best_row, scaling_once
from dd.candidates import brief_limit, candidate_rows
from dd.kernels import Task
from dd.likelihood import on_row, row_distances
from dd.sampling import sampled_task

PROBES = 64  # rows, evenly spaced through the data, from which distances are taken
TYPICAL_BAG = 5.0  # a distance at which a row's probability is under 1%
TYPICAL_ROW = 2.0
FARTHEST = 100  # times the median distance; an outlier counts as no farther
RUNGS = 3
PILOT_STEPS = 30
PILOT_CELLS = 2**28
CLEARLY = 1.5  # times less loss; a smaller gain on the training bags seldom holds on new ones


def local_scale(task: Task) -> float:
    """The scale at which a concept on a typical row just misses the typical bag, and reaches nearer ones."""
    return _scale_range(task)[1]


def piloted_scale(task: Task, random: np.random.RandomState) -> float:
    """The paper's 1, unless a brief Scaling Once does clearly better from another scale.

    The others run from one at which a concept takes in most rows up to `local_scale`.
    """
    task = sampled_task(task, random)
    rows, _ = candidate_rows(task, brief_limit(task, PILOT_CELLS), random)

    def loss(scale: float) -> float:
        search = Search(task, rows, np.full(len(task.caps), scale), PILOT_STEPS)
        return scaling_once(search, best_row).loss * (1 if scale == 1 else CLEARLY)

    broad, local = _scale_range(task)
    return min([1.0, *np.geomspace(min(broad, local / 2), local, RUNGS).tolist()], key=loss)


def _scale_range(task: Task) -> tuple[float, float]:
    ones, to_rows, to_bags = np.ones(len(task.caps)), [], []
    for row in np.unique(np.linspace(0, len(task.members) - 1, PROBES).astype(np.intp)):
        distances = row_distances(task, on_row(task, row, ones))
        # A copy of the row is at distance 0 whatever the scale, so it says nothing about which is right.
        nearest = np.minimum.reduceat(np.where(distances > 0, distances, np.inf), task.offsets[:-1])
        if len(nearest := nearest[np.isfinite(nearest)]):
            to_rows.append(np.minimum(distances, FARTHEST * np.median(distances[distances > 0])).mean())
            to_bags.append(np.median(nearest))
    if not to_bags:
        return 1.0, 1.0
    return float(np.sqrt(TYPICAL_ROW / np.median(to_rows))), float(np.sqrt(TYPICAL_BAG / np.median(to_bags)))
