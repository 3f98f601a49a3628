"""From predictions to metrics: the tallies that add up, and the results of them that a model stores.

The tallies of two folds, or of two parts of some data, add up with `+`. Weights of an integer type count
cases, as in a sample in which one case stands for several.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import astuple

from g3p.arrays import Floats, Integers, Mask, special
from g3p.metrics.counts import CONFIDENCE, Confusion, Counts, Interval, Metrics, fisher_p_value, known_mean
from g3p.metrics.histograms import Histogram, Ranking
from g3p.records import Record, Share

Addend = TypeVar("Addend")

MAX_EXAMPLES = 1000
_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss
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
    accuracy: Share
    balanced_accuracy: Share
    confusion: tuple[tuple[int, ...], ...]  # [actual][predicted], in the order of the model's classes
    auc: Share | None = None  # these two need probabilities
    log_loss: float | None = None

    def fault(self) -> str | None:
        size = len(self.confusion)
        if not all(len(row) == size and 0 <= min(row) <= max(row) < 2**53 for row in self.confusion):
            return "The confusion matrix is not a square of counts."
        lacking = self.auc is not None and self.log_loss is None
        return "There is an AUC, but no log loss." if lacking else None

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


def added(addends: Iterable[Addend]) -> Addend:
    """The sum of some tallies. Tuples and dicts add up part by part. Names stay, and so does None."""

    def plus(one: Any, other: Any) -> Any:
        if isinstance(one, tuple):
            return tuple(map(plus, one, other))
        if isinstance(one, dict):
            return {key: plus(each, other[key]) for key, each in one.items()}
        return None if one is None or other is None else one if isinstance(one, str) else one + other

    return reduce(plus, addends)


class ClassTally(Record):
    """Predicted classes, and any probabilities, against the actual classes."""

    confusion: Confusion
    squares: Confusion  # the sums of the squared weights, which give the effective numbers of cases
    rankings: tuple[Ranking, ...]  # of each class by its probability; empty if the model gives none
    leanings: tuple[Counts, ...]  # for the test against guessing, of each class that is told from the rest

    @staticmethod
    def of(
        actual: Integers,
        predicted: Integers,
        n_classes: int,
        probabilities: Floats | None = None,
        weights: Any = None,
        independent: Any = slice(None),
    ) -> "ClassTally":
        """Classes are given by their positions. Only `independent` cases count in the test against guessing.

        A probability leans to yes if it is above the mean, since a rare class's may never reach one half.
        """
        confusion = Confusion.of(actual, predicted, n_classes, weights)
        squares = confusion if weights is None else Confusion.of(actual, predicted, n_classes, weights**2)
        scores = [] if probabilities is None else list(probabilities.T)
        rankings = tuple(Ranking.by(each, actual == place, weights) for place, each in enumerate(scores))

        def leaning(place: int) -> Counts:
            leans = scores[place] > rankings[place].mean() if scores else predicted == place
            return Counts.of(leans[independent], actual[independent] == place)

        return ClassTally(confusion, squares, rankings, tuple(map(leaning, positives(n_classes))))

    def __add__(self, other: "ClassTally") -> "ClassTally":
        return ClassTally(*added([astuple(self), astuple(other)]))

    @property
    def of_probabilities(self) -> dict[str, Any]:
        """The metrics that need probabilities."""
        if not self.rankings:
            return {}
        loss = sum(-each.weights[1] @ np.log(each.values.clip(_LEAST_PROBABILITY)) for each in self.rankings)
        auc = known_mean(self.rankings[place].auc for place in positives(len(self.rankings)))
        return {"auc": auc, "log_loss": float(loss / self.confusion.cases)}

    @property
    def metrics(self) -> Metrics:
        return self.confusion.metrics_with(**self.of_probabilities)

    def estimate(self, folds: int, **about: Any) -> HeldOut:
        """With more than two classes, the p-value has Bonferroni's correction."""
        p_value = min(min(map(fisher_p_value, self.leanings)) * len(self.leanings), 1.0)
        about |= self.of_probabilities | HeldOut.decisions(self.confusion)
        return HeldOut(folds, p_value=p_value, **about)


class NumberTally(Record):
    """Predicted numbers against the actual ones."""

    cases: int
    labels: Histogram
    residuals: Histogram  # actual less predicted
    baseline: Histogram | None  # the residuals of the training mean, where that is known
    leaning: Counts  # for the test against guessing: high predictions against high labels
    examples: Floats  # a random sample of the cases for a figure: a random key, the label and the prediction

    @staticmethod
    def of(
        actual: Floats,
        predicted: Floats,
        mean: float | None = None,
        weights: Any = None,
        independent: Any = slice(None),
    ) -> "NumberTally":
        """`mean` is that of the training labels. `independent` is as for `ClassTally.of`."""
        weights = np.ones(len(actual), np.int64) if weights is None else weights
        labels, kept = Histogram.of(actual, weights), weights > 0
        leans = predicted > np.average(predicted, weights=weights)
        keys = np.random.default_rng(0).exponential(size=kept.sum()) / weights[kept]
        return NumberTally(
            int(weights.sum()) if weights.dtype.kind == "i" else len(actual),
            labels,
            Histogram.of(actual - predicted, weights),
            None if mean is None else labels.shifted(-mean),
            Counts.of(leans[independent], upper_half(actual)[independent]),
            _first_examples(np.column_stack([keys, actual[kept], predicted[kept]])),
        )

    def __add__(self, other: "NumberTally") -> "NumberTally":
        examples = _first_examples(np.vstack([self.examples, other.examples]))
        sums: Any = (*added([astuple(self)[:-1], astuple(other)[:-1]]), examples)
        return NumberTally(*sums)

    @property
    def errors(self) -> Errors:
        """Without the mean of the training labels, the baseline is the mean of these."""
        centred = self.labels.shifted(-self.labels.mean())
        left, spread = (each.mean(each.values**2) for each in (self.residuals, centred))
        mae, baseline = (
            each.mean(np.abs(each.values)) for each in (self.residuals, self.baseline or centred)
        )
        return Errors(self.cases, 1 - left / spread if len(centred.values) > 1 else None, mae, baseline)

    @property
    def mae_margin(self) -> float:
        """Half the width of Student's interval for the mean absolute error."""
        sizes, freedom = np.abs(self.residuals.values), max(self.cases - 1, 1)
        variance = self.residuals.mean((sizes - self.residuals.mean(sizes)) ** 2)
        return math.sqrt(variance / freedom) * float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2))

    @property
    def interval(self) -> Interval:
        """The residuals that a further one falls between with a chance of `COVERAGE`, if there are enough."""
        beyond = max(math.floor(round((self.cases + 1) * (1 - COVERAGE) / 2, 9)), 1)
        places = np.searchsorted(self.residuals.totals.cumsum(), [beyond, self.cases + 1 - beyond])
        return tuple(self.residuals.values[places].tolist())

    def coverage(self, interval: Interval) -> float:
        """The share of the labels within an interval around their predictions, but for rounding errors."""
        residuals = self.residuals.values
        return self.residuals.mean(np.isclose(residuals, residuals.clip(*interval), rtol=1e-9, atol=0))

    @property
    def metrics(self) -> Metrics:
        return self.errors.metrics_with(self.mae_margin)

    def estimate(self, folds: int, **about: Any) -> HeldOutErrors:
        found = self.errors
        figures = found.cases, found.r2 or 0.0, found.mae, found.baseline_mae, self.mae_margin, self.interval
        return HeldOutErrors(folds, *figures, p_value=fisher_p_value(self.leaning), **about)


Tally = ClassTally | NumberTally


def positives(n_classes: int) -> Sequence[int]:
    """The positions of the classes that are told from the rest."""
    return [1] if n_classes == 2 else range(n_classes)


def upper_half(labels: Floats) -> Mask:
    """Which labels are above the median. Those that equal it join the smaller side."""
    above, below = labels > (median := np.median(labels)), labels < median
    return above if above.sum() >= below.sum() else ~below


def _first_examples(examples: Floats) -> Floats:
    return examples[np.argsort(examples[:, 0], kind="stable")[:MAX_EXAMPLES]]
