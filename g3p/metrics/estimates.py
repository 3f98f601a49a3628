"""What a way of choosing a model scored on bags that had no part in the choice, pooled over the folds."""

from g3p.metrics.counts import Confusion, Counts
from g3p.records import Record, replace

# Each pair of bags meets twice in cross-validation, once either way round, which can double the variance of
# a pooled result. Allowing for that, a one-sided 1% is the usual 5%.
GUESSING_LEVEL = 0.01
COVERAGE = 0.9  # of the interval around a predicted number


class _Estimate(Record, kw_only=True, omit_defaults=True):
    split: str = ""  # the bags held out, in words, if not every fold in turn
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
        if any(len(row) != len(self.confusion) or min(row) < 0 for row in self.confusion):
            return "The confusion matrix is not a square of counts."
        rates = (self.accuracy, self.balanced_accuracy, self.auc or 0)
        return None if all(0 <= rate <= 1 for rate in rates) else "A rate is not from 0 to 1."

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


class HeldOutErrors(_Estimate, tag="numbers"):
    """An estimate for a numeric label."""

    folds: int
    cases: int
    r2: float
    mae: float
    baseline_mae: float  # that of always answering the training fold's mean
    mae_margin: float  # half the width of the 95% interval of `mae`
    interval: tuple[float, float]  # to add to a prediction, for the ends that hold `COVERAGE` of the labels

    def fault(self) -> str | None:
        return "The interval ends before it begins." if self.interval[0] > self.interval[1] else None

    @property
    def better_than_guessing(self) -> bool | None:
        return super().better_than_guessing and (self.r2 > 0 or self.mae < self.baseline_mae)


Estimate = HeldOut | HeldOutErrors
