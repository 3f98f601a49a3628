"""The results that a model stores: its training errors, and its held-out estimate, pooled over the folds."""

import math
from typing import Any

import numpy as np

from g3p.metrics.counts import Confusion, Counts, Metrics
from g3p.metrics.histograms import Floats, Histogram
from g3p.records import Record

# Each pair of cases meets twice in cross-validation, once either way round, which can double the variance of
# a pooled result. Allowing for that, a one-sided 1% is the usual 5%.
GUESSING_LEVEL = 0.01
COVERAGE = 0.9  # of the interval around a predicted number


class Errors(Record):
    """How far predicted numbers lie from the actual ones."""

    cases: int
    r2: float | None  # None where the labels are all the same
    mae: float  # the mean absolute error
    baseline_mae: float  # that of always predicting the mean

    @staticmethod
    def of(predicted: Floats, actual: Floats, weights: Any = None) -> "Errors":
        weights = np.ones(len(actual)) if weights is None else weights
        labels, residuals = (Histogram.of(each, weights) for each in (actual, actual - predicted))
        return Errors.summarising(len(actual), labels, residuals)

    @staticmethod
    def summarising(
        cases: int, labels: Histogram, residuals: Histogram, baseline: Histogram | None = None
    ) -> "Errors":
        """`baseline` has the residuals of the training mean. Without it, the labels' own mean is used."""
        centred = labels.shifted(-labels.mean())
        left, spread = (each.mean(each.values**2) for each in (residuals, centred))
        mae, baseline_mae = (each.mean(np.abs(each.values)) for each in (residuals, baseline or centred))
        return Errors(cases, 1 - left / spread if len(labels.values) > 1 else None, mae, baseline_mae)

    @property
    def metrics(self) -> Metrics:
        return self.metrics_with(math.nan)

    def metrics_with(self, mae_margin: float) -> Metrics:
        figures = {"r2": math.nan if self.r2 is None else self.r2, "mae": self.mae}
        interval = max(self.mae - mae_margin, 0), self.mae + mae_margin
        return Metrics(self.cases, figures | {"baseline_mae": self.baseline_mae}, {"mae": interval})


class _Estimate(Record, kw_only=True, omit_defaults=True):
    split: str = ""  # a description of the held-out cases, unless they are every fold in turn
    very_model: bool = False  # whether they tested this model itself, and not others fitted in the same way
    p_value: float | None = None  # of doing as well by guessing
    columns: dict[str, int] = {}  # noqa: RUF012  # for each of the model's, the folds whose choice used it too

    @property
    def better_than_guessing(self) -> bool | None:
        return None if self.p_value is None else self.p_value < GUESSING_LEVEL


class HeldOut(_Estimate, tag="classes"):
    """An estimate for classes."""

    folds: int
    accuracy: float
    balanced_accuracy: float
    confusion: tuple[tuple[int, ...], ...]  # [actual][predicted], in the order of the model's classes
    auc: float | None = None  # these two need probabilities
    log_loss: float | None = None

    def fault(self) -> str | None:
        size = len(self.confusion)
        if not all(len(row) == size and 0 <= min(row) <= max(row) < 2**53 for row in self.confusion):
            return "The confusion matrix is not a square of counts."
        if self.auc is not None and self.log_loss is None:
            return "There is an AUC, but no log loss."
        rates = (self.accuracy, self.balanced_accuracy, self.auc or 0)
        return None if all(0 <= rate <= 1 for rate in rates) else "A rate is not from 0 to 1."

    @property
    def counts(self) -> Counts:
        """Of the positive class, where there are two."""
        return Confusion(self.confusion).against_rest(1)

    @staticmethod
    def decisions(confusion: Confusion) -> dict[str, Any]:
        """The fields that depend on the cut-off."""
        rates = {name: confusion.figures[name] for name in ("accuracy", "balanced_accuracy")}
        return rates | {"confusion": confusion.cells}

    @property
    def metrics(self) -> Metrics:
        return Confusion(self.confusion).metrics_with(auc=self.auc, log_loss=self.log_loss)


class HeldOutErrors(_Estimate, tag="numbers"):
    """An estimate for a numeric label."""

    folds: int
    cases: int
    r2: float
    mae: float
    baseline_mae: float  # that of always predicting the training fold's mean
    mae_margin: float  # half the width of the 95% interval of `mae`
    interval: tuple[float, float]  # to add to a prediction, for the ends that hold `COVERAGE` of the labels

    def fault(self) -> str | None:
        return "The interval ends before it begins." if self.interval[0] > self.interval[1] else None

    @property
    def better_than_guessing(self) -> bool | None:
        return super().better_than_guessing and (self.r2 > 0 or self.mae < self.baseline_mae)

    @property
    def metrics(self) -> Metrics:
        return Errors(self.cases, self.r2, self.mae, self.baseline_mae).metrics_with(self.mae_margin)


Estimate = HeldOut | HeldOutErrors
