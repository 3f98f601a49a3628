"""A part of a large data set, for the steps that need not see all of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from dd.kernels import Doubles, Task
from dd.space import padded
from dd.table import offsets_of, rows_of

MAX_ROWS = 25_000  # of each class
MIN_BAGS = 100  # of each class, however large they are


def random_source(random_state: Any) -> np.random.RandomState:
    """As scikit-learn's `check_random_state`, but None leaves the caller's global state untouched."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def sample_shares(
    sizes: NDArray[np.int64], target: NDArray[np.bool_], random: np.random.RandomState
) -> Doubles:
    """Per bag, how many of its class it stands for in a sample: 0 if left out or empty, 1 on small data."""
    shares = np.zeros(len(target))
    for members in (np.flatnonzero(side & (sizes > 0)) for side in (target, ~target)):
        drawn = random.permutation(members)
        count = max(int(np.searchsorted(np.cumsum(sizes[drawn]), MAX_ROWS, "right")), MIN_BAGS)
        shares[drawn[:count]] = max(len(members) / count, 1)
    return shares


def sampled_task(task: Task, random: np.random.RandomState) -> Task:
    sizes = np.diff(task.offsets)
    shares = sample_shares(sizes, task.target, random)
    if shares.all():
        return task
    bags = np.flatnonzero(shares)
    distinct, members = np.unique(task.members[rows_of(task.offsets, bags)], return_inverse=True)
    return task._replace(
        cells=padded(task.cells, distinct),
        members=members.astype(np.uint32),
        offsets=offsets_of(sizes[bags]),
        target=task.target[bags],
        weights=(task.weights * shares)[bags],
    )
