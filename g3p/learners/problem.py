"""The two-class task that a learner is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.rules.tree import Condition, Rule

Progress = Callable[[int, int], bool | None]
"""Called with the steps done and the steps planned. Returning True ends the fit with the best so far."""


@dataclass(frozen=True)
class Problem:
    bags: Bags
    target: NDArray[np.bool_]  # per bag, whether it is positive; both kinds occur
    weights: NDArray[np.float64] | None  # per bag, above zero and with mean 1; None when all are equal
    classes: tuple[Label, Label]  # the negative, then the positive
    seed: int
    progress: Progress

    def rule(self, condition: Condition, *, positive: bool = True) -> Rule:
        """The rule that speaks for the positive class, or for the negative, where a condition holds."""
        return Rule(condition, self.classes[positive], self.classes[not positive])
