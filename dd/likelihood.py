"""What the algorithms do with a task: judge a concept, improve it, and see which bags hold it."""

import numpy as np
from numpy.typing import NDArray

from dd import kernels
from dd.kernels import LARGEST, Doubles, Task
from dd.space import Hypothesis, padded


def on_row(task: Task, row: int, scale: Doubles) -> Hypothesis:
    """The concept centred on a row of the data, not yet judged."""
    return Hypothesis(task.cells[:, task.members[row]].astype(np.float64), scale, np.nan, int(row))


def fit_scale(task: Task, start: Hypothesis, max_steps: int) -> Hypothesis:
    scale, loss = kernels.minimise(task, start.point, start.scale, max_steps)
    return start._replace(scale=scale, loss=loss)


def fit_point_and_scale(task: Task, start: Hypothesis, max_steps: int) -> Hypothesis:
    free, loss = kernels.minimise(task, start.point, np.concatenate([start.scale, start.point]), max_steps)
    return Hypothesis(free[len(start.scale) :], free[: len(start.scale)], loss)


def judged(task: Task, hypothesis: Hypothesis) -> Hypothesis:
    return fit_scale(task, hypothesis, 0)


def row_distances(task: Task, hypothesis: Hypothesis) -> Doubles:
    """Per row of the data, its squared and scaled distance from the point."""
    factors = np.minimum(hypothesis.scale**2, LARGEST).astype(np.float32)
    distinct = np.empty(task.cells.shape[1], np.float32)
    kernels.distances(task.cells, task.caps, hypothesis.point.astype(np.float32), factors, distinct)
    return distinct[task.members].astype(np.float64)


def presence(distances: Doubles, offsets: NDArray[np.int64], *, noisy_or: bool) -> Doubles:
    """Per bag, the probability that it holds a concept from which its rows lie at these distances."""
    if not noisy_or:
        return np.exp(-np.minimum.reduceat(distances, offsets[:-1]))
    with np.errstate(divide="ignore"):
        return 0.0 - np.expm1(np.add.reduceat(np.log1p(-np.exp(-distances)), offsets[:-1]))


def bag_presence(task: Task, hypothesis: Hypothesis) -> Doubles:
    return presence(row_distances(task, hypothesis), task.offsets, noisy_or=task.noisy_or)


def least_per_bag(values: Doubles, offsets: NDArray[np.int64]) -> NDArray[np.intp]:
    """Per bag, the first of its rows with the least value."""
    least = np.repeat(np.minimum.reduceat(values, offsets[:-1]), np.diff(offsets))
    rows = np.flatnonzero(values == least)
    return rows[np.searchsorted(rows, offsets[:-1])]


def most_likely_causes(task: Task, hypothesis: Hypothesis) -> Task:
    """The task in which each bag keeps only its row nearest to the concept."""
    causes = task.members[least_per_bag(row_distances(task, hypothesis), task.offsets)]
    places = np.arange(len(causes) + 1, dtype=np.int64)
    return task._replace(
        cells=padded(task.cells, causes), members=places[:-1].astype(np.uint32), offsets=places
    )
