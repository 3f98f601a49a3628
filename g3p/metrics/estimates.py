"""What a way of choosing a model scored on bags that had no part in the choice, pooled over the folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from g3p.metrics.counts import Confusion, Counts

# Each pair of bags meets twice in cross-validation, once either way round, which can double the variance of
# a pooled result. Allowing for that, a one-sided 1% is the usual 5%.
GUESSING_LEVEL = 0.01
COVERAGE = 0.9  # of the interval around a predicted number


@dataclass(frozen=True)
class _Estimate:
    folds: int
    split: str = field(default="", kw_only=True)  # the bags held out, in words, if not every fold in turn
    p_value: float | None = field(default=None, kw_only=True)  # of doing as well by guessing
    # For each column of the model, the folds whose own choice used it.
    columns: Mapping[str, int] = field(default_factory=dict, kw_only=True)

    @property
    def better_than_guessing(self) -> bool | None:
        return None if self.p_value is None else self.p_value < GUESSING_LEVEL


@dataclass(frozen=True)
class HeldOut(_Estimate):
    """An estimate for classes."""

    accuracy: float
    balanced_accuracy: float
    confusion: tuple[tuple[int, ...], ...]  # [actual][predicted], in the order of the model's classes
    auc: float | None = None  # these two need probabilities
    log_loss: float | None = None

    @property
    def counts(self) -> Counts:
        """Of the positive class, where there are two."""
        return Confusion(self.confusion).against_rest(1)

    def at(self, counts: Counts) -> "HeldOut":
        """The estimate for the same scores under another cut-off."""
        rates = counts.confusion
        return replace(
            self, accuracy=rates.accuracy, balanced_accuracy=rates.balanced_accuracy, confusion=rates.cells
        )


@dataclass(frozen=True)
class HeldOutErrors(_Estimate):
    """An estimate for a numeric label."""

    cases: int
    r2: float
    mae: float
    baseline_mae: float  # that of always answering the training fold's mean
    mae_margin: float  # half the width of the 95% interval of `mae`
    interval: tuple[float, float]  # to add to a prediction, for the ends that hold `COVERAGE` of the labels

    @property
    def better_than_guessing(self) -> bool | None:
        return super().better_than_guessing and (self.r2 > 0 or self.mae < self.baseline_mae)


Estimate = HeldOut | HeldOutErrors
