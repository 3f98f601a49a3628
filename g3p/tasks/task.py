"""The interface of a task and of its loss, and cases with their labels and weights."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask
from g3p.data.bags import Bags, Label
from g3p.data.ids import by_id, entities
from g3p.data.labels import as_classes, is_numeric
from g3p.data.stored import factorize
from g3p.errors import DataError, G3PError
from g3p.metrics.tallies import Tally
from g3p.models.model import Model
from g3p.models.predictions import Known, KnownValue
from g3p.models.variables import Variable
from g3p.records import replace

MANY_CLASSES, FEW_CASES = 50, 5  # each class takes a whole fit, and so few cases teach nothing


@dataclass(frozen=True)
class Task(ABC):
    """All that evaluation, reports and commands need to know about a kind of label."""

    classes: tuple[Label, ...] = ()

    NAME: ClassVar[str]  # of such labels, in a sentence
    HEADLINE: ClassVar[tuple[str, ...]]  # the main metrics; the first decides a comparison
    COMPARED: ClassVar[tuple[str, ...]]  # the metrics on which learners are compared

    def labelled(self, bags: Bags, y: Any) -> "Labelled":
        """The cases with their labels, checked and encoded."""
        return Labelled(bags, self.encode(checked_labels(y, bags)), self)

    @abstractmethod
    def encode(self, labels: Array) -> Array:
        """The labels as this task computes with them, or a `DataError` for one that does not belong."""

    def strata(self, actual: Array) -> Array:
        """For each case, a group that the folds should share evenly."""
        return actual

    def outcomes(self, actual: Array) -> Array:
        """For each case, the side of the label that the test against guessing asks a model to tell."""
        return actual

    def class_sizes(self, actual: Array) -> dict[Label, int]:
        """The number of cases in each class, if there are classes."""
        return {}

    @abstractmethod
    def tally(self, model: Any, cases: "Labelled") -> Tally:
        """Compare a g3p model's predictions with the labels."""

    @abstractmethod
    def compared(self, fitted: Any, cases: "Labelled") -> dict[str, float]:
        """At least the `COMPARED` metrics of any scikit-learn estimator."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Cases with their labels, on which a model and all of its candidates can be tested."""

    bags: Bags
    actual: Array  # as the task encodes them
    task: Task
    weights: Array | None = None  # integers count the cases that each stands for
    baseline: float | None = None  # the mean of the training labels, for a number
    _truths: dict[Any, Known | KnownValue] = field(default_factory=dict, repr=False)

    def subset(self, places: Integers) -> "Labelled":
        weights = None if self.weights is None else self.weights[places]
        return Labelled(self.bags[places], self.actual[places], self.task, weights, self.baseline)

    def after(self, training: "Labelled") -> "Labelled":
        """The same cases, as the test set of a model that was fitted to `training`."""
        return replace(self, baseline=float(training.actual.mean()))

    def target(self, member: Model) -> Mask:
        """Which cases have the positive class of a two-class model."""
        return self.actual == self.task.classes.index(member.classes[1])

    def tally(self, model: Model) -> Tally:
        return self.task.tally(self.evaluated(model), self)

    def evaluated(self, model: Model) -> Model:
        """The model for just these cases. Candidates share conditions, so each is evaluated only once."""
        return model.with_conditions(self._evaluated)

    @cached_property
    def independent(self) -> Integers:
        """The cases of one id are alike, so one at random stands for all of them with the same outcome."""
        codes, ids = factorize(entities(self.bags.ids))
        counted = np.arange(len(codes)) if self.weights is None else np.flatnonzero(self.weights)
        if len(ids) == len(codes):
            return counted
        order = np.random.default_rng(0).permutation(counted)
        pairs = codes + np.int64(len(ids)) * self.task.outcomes(self.actual)
        return order[np.unique(pairs[order], return_index=True)[1]]

    def _evaluated(self, subject: Any) -> Known | KnownValue:
        if subject not in self._truths:
            variable = Variable(subject, ())
            found = variable.values(self.bags)
            known = Known(found) if variable.is_rule else KnownValue(found, subject.result(self.bags.column))
            self._truths[subject] = known
        return self._truths[subject]


def checked_labels(y: Any, bags: Bags) -> Array:
    """One for each case, from any form that scikit-learn accepts, or from a Series by id."""
    if y is None:
        raise DataError("This requires y to be passed, but the target y is None.")
    if (labels := np.asarray(by_id(bags, y))).shape[1:] == (1,):
        from sklearn.utils.validation import column_or_1d  # for its own warning

        labels = column_or_1d(labels, warn=True)
    if labels.shape != (len(bags),):
        raise DataError(f"Expected one label for each of the {len(bags)} cases, but got {labels.size}.")
    if (missing := factorize(labels)[0] < 0).any():
        raise DataError(f"The label at position {missing.argmax()} is missing (NaN).")
    return labels


def checked_weights(sample_weight: Any, bags: Bags) -> Floats:
    """One for each case: those that are given, or else the data's own, or else ones."""
    given = bags.weights if sample_weight is None else by_id(bags, sample_weight)
    weights = np.ones(len(bags)) if given is None else np.array(given, dtype=float)
    if weights.shape != (len(bags),):
        raise DataError(f"There are {len(bags)} cases, but sample_weight has the shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("Weights must be finite and not negative.")
    if not weights.any():
        raise DataError("Every weight is zero.")
    return weights


def checked_classes(y: Any, bags: Bags, positive: Any = None) -> Array:
    """The class of each training case. A `positive` such as ">=8" makes two classes of numbers."""
    labels = as_classes(checked_labels(y, bags), positive)
    codes, classes = factorize(labels)
    may_be_codes = len(classes) <= 2 or not bags.numeric_label
    if is_numeric(labels) and not (may_be_codes and all(each.is_integer() for each in classes.tolist())):
        cut = f">={np.median(labels):.3g}"
        raise DataError(
            f"The label is a continuous number, from {labels.min():g} to {labels.max():g}, and this learner "
            "needs classes. To predict the number, use g3p scorecard, or ScorecardRegressor. To make two "
            f"classes of it, give a cut such as --positive '{cut}', or positive=\"{cut}\". If its values are "
            "classes, name the label with --nominal."
        )
    if labels.dtype.kind not in "biufU" and not all(isinstance(each, str) for each in classes):
        raise DataError("Unknown label type. Labels must be classes: texts or whole numbers.")
    if len(classes) > MANY_CLASSES and np.median(np.bincount(codes)) < FEW_CASES:
        raise DataError(
            f"The label has {len(classes):,} classes, most of them with fewer than {FEW_CASES} cases, as an "
            "id or free text would. Name the label with --label, or merge its classes."
        )
    return labels


def case_weights(labels: Array, weights: Floats, class_weight: Any) -> Floats:
    """Each case's own weight times that of its class. At least two classes are left with some weight."""
    classes, places = np.unique(labels, return_inverse=True)
    by_class = _class_weights(classes, np.bincount(places, weights), class_weight)
    if (
        not ((by_class >= 0) & np.isfinite(by_class)).all()
        or not (weights := weights * by_class[places]).any()
    ):
        raise DataError("Class weights must be finite and not negative, and not every one can be zero.")
    if len(left := np.unique(labels[weights > 0]).tolist()) < 2:
        raise DataError(f"The training cases have only one class, {left[0]!r}, and learning needs two.")
    return weights


def _class_weights(classes: Array, totals: Array, class_weight: Any) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, dict):
        raise G3PError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    # By text, since the command line and model.json have no other kind of key.
    given, names = {str(label): weight for label, weight in class_weight.items()}, list(map(str, classes))
    weights = [class_weight.get(label, given.get(str(label))) for label in classes.tolist()]
    if None in weights and sum(weight is not None for weight in weights) < len(given):
        stray = next(label for label in given if label not in names)
        raise G3PError(f"class_weight names {stray!r}, but the classes are {', '.join(names)}.")
    return np.array([1 if weight is None else weight for weight in weights], dtype=float)


@dataclass(frozen=True)
class Objective(ABC):
    """A card's loss in nats. A case's score is the intercept plus the coefficients of its bands."""

    target: Floats
    weights: Floats  # they add up to the effective number of cases, and may be zero

    MOST_POINTS: ClassVar[int]

    @abstractmethod
    def losses(self, scores: Floats | float) -> Floats: ...

    @abstractmethod
    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each case, how fast the loss falls as the score rises, and its curvature."""

    @property
    def start(self) -> float:
        """The best score for a card with no variables."""
        return self.mean

    @abstractmethod
    def steps(self, largest: float) -> Floats:
        """What one point might be worth, on a card whose largest coefficient is this."""

    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        """What a point is worth once the points are whole, given what would fit them best."""
        return tried

    def dispersion(self, scores: Floats) -> float:
        """What one nat of evidence comes to in this loss, once scores can come this near."""
        return 1.0

    def intercept(self, scores: Floats) -> float:
        """What is best added to these scores."""
        added = self.start - float(np.average(scores, weights=self.weights))
        for _ in range(100):
            residuals, curvatures = self.derivatives(scores + added)
            added += (step := residuals.sum() / (curvatures.sum() + abs(residuals.sum())))
            if abs(step) < 1e-9:
                break
        return float(added)

    @cached_property
    def curvature(self) -> float:
        """That of an average case, on a card with no variables."""
        return float(self.derivatives(np.full(len(self.target), self.start))[1].sum() / self.weights.sum())

    @cached_property
    def null_loss(self) -> float:
        return float(self.losses(self.start).sum())

    @property
    def mean(self) -> float:
        return float(np.average(self.target, weights=self.weights))
