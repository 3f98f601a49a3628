"""Two classes, the negative and then the positive; and what more classes share with them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from g3p.arrays import Array, Floats, Integers, special
from g3p.data.bags import Bags, Label
from g3p.data.labels import find_label
from g3p.data.stored import factorize
from g3p.errors import DataError, suggestion
from g3p.metrics.counts import known_mean
from g3p.metrics.tallies import ClassTally, positives
from g3p.tasks.task import Labelled, Objective, Task

_RATES = ("sensitivity", "specificity")  # with more than two classes, the mean of each against the rest


@dataclass(frozen=True)
class Logistic(Objective):
    """Scores are log-odds. A target is 0, 1 or a probability."""

    MOST_POINTS = 10

    def losses(self, scores: Floats | float) -> Floats:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return self.weights * (softplus - self.target * scores)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        chances = special.expit(scores)
        return self.weights * (self.target - chances), self.weights * chances * (1 - chances)

    @property
    def start(self) -> float:
        return float(special.logit(np.clip(self.mean, 1e-12, 1 - 1e-12)))

    def steps(self, largest: float) -> Floats:
        return largest / np.arange(1, self.MOST_POINTS + 0.5, 0.5)

    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        return np.where(best > 0, best, tried)


class Binary(Task):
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

    def tally(self, model: Any, cases: Labelled) -> ClassTally:
        """The cases may have more classes, of which the model tells one from the rest."""
        predicted, chances = model.decide(cases.bags), model.probabilities(cases.bags)
        return ClassTally.of(cases.target(model) * 1, predicted, 2, chances, cases.weights, cases.independent)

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
