"""Whether held-out answers have anything to do with the truth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from g3p.metrics.answers import Answers, pooled
from g3p.metrics.counts import Counts


def chance_of_guessing(folds: Sequence[Answers], ids: NDArray[np.intp] | int) -> float:
    """The chance that answers dealt at random would be right as often: Fisher's exact test, on one side.

    It holds however rare a class is. `ids` number the folds' bags, one fold after another; for merged
    answers, it is how many ids they have. With more than two classes each is tested against the rest, and the
    least chance is multiplied by their number.
    """
    chances = []
    for question in zip(*(fold.calls() for fold in folds), strict=True):
        truth, said = map(np.concatenate, zip(*question, strict=True))
        if isinstance(ids, int):
            counts = pooled(folds).counts
            assert counts is not None
            table = np.round(Counts.of(said, truth, counts * ids / counts.sum()).confusion.cells).tolist()
        else:
            kept = _one_each(2 * ids + truth) if ids.max() + 1 < len(ids) else slice(None)
            table = Counts.of(said[kept], truth[kept]).confusion.cells
        chances.append(float(fisher_exact(table, alternative="greater").pvalue))
    return min(1.0, min(chances) * len(chances))


def _one_each(kinds: NDArray[np.intp]) -> NDArray[np.intp]:
    """The cases of one id are alike, so one at random stands for all of them that have the same truth."""
    order = np.random.default_rng(0).permutation(len(kinds))
    return order[np.unique(kinds[order], return_index=True)[1]]
