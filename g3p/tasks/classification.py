"""What the tasks of two classes and of many classes share."""

import math
from typing import Any

import numpy as np

from g3p.arrays import Array, Floats, Integers
from g3p.data.bags import Bags, Label
from g3p.data.labels import as_classes, find_label, is_numeric
from g3p.data.stored import factorize
from g3p.errors import DataError, G3PError, suggestion
from g3p.metrics.counts import known_mean
from g3p.metrics.tallies import ClassTally, positives
from g3p.tasks.task import Labelled, Task, checked_labels

MANY_CLASSES, FEW_CASES = 50, 5  # each class takes a whole fit, and so few cases teach nothing
_RATES = ("sensitivity", "specificity")  # with more than two classes, the mean of each against the rest


class Classification(Task):
    """A label is encoded as its position in `classes`."""

    NAME = "classes"
    HEADLINE = ("accuracy",)
    COMPARED = ("accuracy", "balanced_accuracy", *_RATES, "auc")

    def encode(self, labels: Array) -> Integers:
        codes, present = factorize(labels)
        places = {label: place for place, label in enumerate(self.classes)}
        found = [places[each] if each in places else self.place_of(each) for each in present.tolist()]
        return np.array(found, np.intp)[codes]

    def place_of(self, label: Label) -> int:
        """The position of the class that a label names, however it is spelt."""
        if (found := find_label(label, self.classes)) is None:
            names = list(map(str, self.classes))
            hint = suggestion(str(label), names)
            raise DataError(f"The label {label!r} is none of the model's classes: {', '.join(names)}.{hint}")
        return self.classes.index(found)

    def class_sizes(self, actual: Integers) -> dict[Label, int]:
        return dict(zip(self.classes, np.bincount(actual, minlength=len(self.classes)).tolist(), strict=True))

    def compared(self, fitted: Any, cases: Labelled) -> dict[str, float]:
        predicted = self.encode(np.asarray(fitted.predict(cases.bags)))
        tally = ClassTally.of(cases.actual, predicted, len(self.classes), self._scores(fitted, cases.bags))
        counts = [tally.confusion.against_rest(place) for place in positives(len(self.classes))]
        rates = {name: known_mean(getattr(each, name) for each in counts) for name in _RATES}
        return {"auc": math.nan, **tally.metrics.figures, **rates}

    def _scores(self, fitted: Any, bags: Bags) -> Floats | None:
        """Cases × classes, higher for a likelier class; None for an estimator that gives only classes."""
        if hasattr(fitted, "predict_proba"):
            given = fitted.predict_proba(bags)
        elif hasattr(fitted, "decision_function"):
            margins = fitted.decision_function(bags)
            given = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        else:
            return None
        scores = np.zeros((len(bags), len(self.classes)))  # the training fold may have lacked a class
        scores[:, self.encode(np.asarray(fitted.classes_))] = given
        return scores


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
