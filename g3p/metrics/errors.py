"""How far predicted numbers lie from the true ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.records import Record


class Errors(Record):
    cases: int
    r2: float | None  # None where the labels are all the same
    mae: float  # the mean absolute error
    baseline_mae: float  # that of always answering the mean

    @staticmethod
    def of(
        predicted: NDArray[Any], actual: NDArray[Any], weights: Any = None, *, mean: Any = None
    ) -> "Errors":
        """`mean` is what the baseline answers, for all bags or for each; by default these bags' own mean."""
        own = np.average(actual, weights=weights)
        misses = [actual - answer for answer in (predicted, own, own if mean is None else mean)]
        left, spread, _ = np.average(np.square(misses), axis=1, weights=weights).tolist()
        mae, _, baseline = np.average(np.abs(misses), axis=1, weights=weights).tolist()
        return Errors(len(actual), 1 - left / spread if np.ptp(actual) else None, mae, baseline)
