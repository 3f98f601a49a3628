"""How well one thing alone tells the classes apart, on one scale for numbers, categories and words."""

from typing import Any

import numpy as np
import scipy

from dd import kernel
from g3p.arrays import Floats, Integers, Mask
from g3p.data.bags import Bags

FAINT = 1e-9  # the relevance of what varies, but alike in both classes


@kernel()
def separation(values: Floats, target: Mask) -> float:
    """The distance between the classes' means, in standard deviations of an even mixture of the two."""
    counts, means, squares = np.zeros(2), np.zeros(2), np.zeros(2)
    for bag in range(len(values)):
        if not np.isnan(values[bag]):
            side, step = int(target[bag]), values[bag] - means[int(target[bag])]
            counts[side] += 1
            means[side] += step / counts[side]
            squares[side] += step * (values[bag] - means[side])
    if counts[0] == 0 or counts[1] == 0:
        return 0.0
    gap = abs(means[1] - means[0])
    variance = (squares[0] / counts[0] + squares[1] / counts[1]) / 2 + gap * gap / 4
    return gap / np.sqrt(variance) if 0 < variance < np.inf else 0.0


class Presence:
    """Counts the cases of each class that have a category or a word, in any row or else in a feature.

    Cases that share a history are each taken to have all of it, which is near enough for a ranking.
    """

    def __init__(self, bags: Bags, target: Mask, *, of_rows: bool) -> None:
        self.rarer = min(target.sum(), (~target).sum())
        self.entries = bags.values if of_rows else bags.feature
        lengths = np.diff(bags.histories) if of_rows else np.ones(len(bags), np.int64)
        self._owners = np.repeat(np.arange(len(lengths)), lengths)
        cases = np.flatnonzero(bags.sizes) if of_rows else self._owners
        histories = self._owners[bags.starts[cases]] if of_rows else cases
        self._cases = np.array(
            [np.bincount(histories, side[cases], len(lengths)) for side in (target, ~target)]
        )
        self._classes = np.array([[target.sum()], [(~target).sum()]])

    def leanings(self, codes: Integers, count: int, parts: Any = None) -> tuple[Floats, Floats]:
        """Per code, its `separation` with a sign, and the cases that have it. A code of -1 is none.

        With `parts`, which is codes × parts, the same for each part.
        """
        held = incidence(self._owners[codes >= 0], codes[codes >= 0], (self._cases.shape[1], count))
        counts = self._cases @ (held if parts is None else held @ parts)
        positive, negative = counts / self._classes
        share = (positive + negative) / 2
        return (positive - negative) / np.sqrt(share * (1 - share) + FAINT), counts.sum(axis=0)


def incidence(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)
