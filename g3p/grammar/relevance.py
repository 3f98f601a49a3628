"""How well one thing alone tells the classes apart, on one scale for numbers, levels and words."""

from typing import Any

import numpy as np

from dd import kernel
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask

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


def leaning(positive: Any, negative: Any, target: Mask) -> Any:
    """`separation`, with its sign, of what is found in so many positive and negative bags."""
    positive, negative = positive / target.sum(), negative / (~target).sum()
    share = (positive + negative) / 2
    return (positive - negative) / np.sqrt(share * (1 - share) + FAINT)
