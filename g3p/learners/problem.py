"""The two-class problem that a learner is given, and how it reports its progress."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from g3p.arrays import Floats, Mask
from g3p.data.bags import Bags, Label
from g3p.metrics.counts import effective_count
from g3p.records import Record
from g3p.rules.conditions import Condition, Rule

Progress = Callable[[int, int], bool | None]
"""Called with the steps done and the steps planned. Returning True ends the fit with the best so far."""


def go_on(done: int, planned: int) -> bool:
    return False


class StopLatch:
    """A progress callback that, once told to stop, tells every later part of the fit too."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self.stopped = False

    def __call__(self, done: int, planned: int) -> bool:
        self.stopped = self.stopped or bool(self._progress and self._progress(done, planned))
        return self.stopped


def part_of(progress: Progress, part: int, parts: int) -> Progress:
    """Report one of several equal parts of a fit as progress of the whole."""
    return lambda done, planned: progress(part * planned + done, parts * planned)


class Problem(Record):
    bags: Bags
    target: Mask  # per case, whether it is positive; both kinds occur
    weights: Floats | None  # per case, above zero and with mean 1; None when all are equal
    classes: tuple[Label, Label]  # the negative, then the positive
    seed: int
    progress: Progress
    part: int | None = None  # with more than two classes, which of them this problem tells from the rest
    special: Mapping[str, Sequence[float]] = {}  # that the user declared, by column

    @classmethod
    def of(cls, bags: Bags, target: Mask, weights: Floats, *others: Any) -> Self:
        """A problem with weights of any scale."""
        return cls(bags, target, weights / weights.mean() if np.ptp(weights) else None, *others)

    @property
    def evidence(self) -> Floats:
        """The weights, scaled to add up to the effective number of cases."""
        if self.weights is None:
            return np.ones(len(self.target))
        return self.weights * (effective_count(self.weights) / len(self.weights))

    def rule(self, condition: Condition, *, positive: bool = True) -> Rule:
        """The rule that speaks for the positive class, or for the negative, where a condition holds."""
        return Rule(condition, self.classes[positive], self.classes[not positive])
