"""A label that is a number."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask, pd
from g3p.errors import DataError
from g3p.metrics.tallies import NumberTally, upper_half
from g3p.tasks.task import Labelled, Objective, Task

_STRATA = 5
_LEAST_NOISE = 1e-4  # as a share of the label's variance, so that an exact fit has a finite likelihood


@dataclass(frozen=True)
class Squared(Objective):
    """Scores are in the label's units, and errors are measured against its variance."""

    variance: float

    MOST_POINTS = 100

    def losses(self, scores: Floats | float) -> Floats:
        return self.weights * (self.target - scores) ** 2 / (2 * self.variance)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.weights * (self.target - scores) / self.variance, self.weights / self.variance

    def steps(self, largest: float) -> Floats:
        """Round amounts: 1, 2 or 5 times a power of ten."""
        top = math.ceil(math.log10(largest))
        amounts = np.outer(10.0 ** np.arange(top - 3, top + 1), [1, 2, 5]).ravel()
        return amounts[(amounts >= largest / self.MOST_POINTS) & (amounts <= 2 * largest)]

    def dispersion(self, scores: Floats) -> float:
        return max(float(self.losses(scores).sum()) / (self.null_loss or 1), _LEAST_NOISE)


class Numeric(Task):
    NAME = "a numeric label"
    HEADLINE = ("r2", "mae")
    COMPARED = ("r2", "mae", "baseline_mae")

    def encode(self, labels: Array) -> Floats:
        numbers = (labels if labels.dtype.kind in "iuf" else pd.to_numeric(labels, "coerce")).astype(float)
        if (odd := ~np.isfinite(numbers)).any():
            raise DataError(f"The label at position {odd.argmax()} is {labels[odd][0]}, not a finite number.")
        return numbers

    def strata(self, actual: Floats) -> Integers:
        """Bands of equal size, from the lowest labels to the highest."""
        return np.argsort(np.argsort(actual, kind="stable")) * _STRATA // len(actual)

    def outcomes(self, actual: Floats) -> Mask:
        return upper_half(actual)

    def tally(self, model: Any, cases: Labelled) -> NumberTally:
        predicted = np.ravel(model.predict(cases.bags))
        return NumberTally.of(cases.actual, predicted, cases.baseline, cases.weights, cases.independent)

    def compared(self, fitted: Any, cases: Labelled) -> dict[str, float]:
        return dict(self.tally(fitted, cases).errors.metrics.figures)
