"""Choosing the initial scale from the training data."""

import numpy as np

from dd.kernels import Task
from dd.likelihood import on_row, row_distances

PROBES = 64


def auto_scale(task: Task) -> float:
    """The scale at which a typical row lies at distance 1 from its nearest unequal row in another bag."""
    ones, gaps = np.ones(len(task.caps)), []
    for row in np.unique(np.linspace(0, len(task.members) - 1, PROBES).astype(np.intp)):
        distances = row_distances(task, on_row(task, row, ones))
        bag = np.searchsorted(task.offsets, row, "right") - 1
        distances[task.offsets[bag] : task.offsets[bag + 1]] = 0
        if distances.any():
            gaps.append(distances[distances > 0].min())
    return float(np.median(gaps) ** -0.5) if gaps else 1.0
