"""The confusion counts of a two-class prediction, and the rates that follow from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Counts:
    """Numbers of bags. A rate over no bags is NaN."""

    tp: int
    fp: int
    tn: int
    fn: int

    @classmethod
    def of(cls, predicted: NDArray[np.bool_], actual: NDArray[np.bool_]) -> Self:
        tn, fn, fp, tp = np.bincount(2 * predicted + actual, minlength=4).tolist()
        return cls(tp, fp, tn, fn)

    @property
    def sensitivity(self) -> float:
        return _share(self.tp, self.fn)

    @property
    def specificity(self) -> float:
        return _share(self.tn, self.fp)

    @property
    def precision(self) -> float:
        return _share(self.tp, self.fp)

    @property
    def accuracy(self) -> float:
        return _share(self.tp + self.tn, self.fp + self.fn)

    @property
    def balanced_accuracy(self) -> float:
        return (self.sensitivity + self.specificity) / 2


def _share(right: int, wrong: int) -> float:
    return right / (right + wrong) if right + wrong else float("nan")


def effective_count(weights: NDArray[np.float64]) -> float:
    """How many bags of equal weight would give a mean as precise as these do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())
