"""What the classifiers share: labels, class weights, and more than two classes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from g3p.data.bags import Bags, Label
from g3p.data.class_names import as_classes
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.learners.estimator import Estimator
from g3p.learners.problem import Problem, Progress, StopLatch, part_of
from g3p.models.base import ScoringModel
from g3p.models.card_model import ScorecardModel
from g3p.models.model import Model, OneVsRestModel
from g3p.tasks.classification import case_weights, checked_classes
from g3p.tasks.lookup import classifier_task
from g3p.tasks.multiclass import Multiclass


class Learner(ClassifierMixin, Estimator):
    """A subclass fits two classes in `_fit_binary`, and has the parameters listed here."""

    class_weight: Any
    positive: Label | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Learn from cases, with one label and optionally one weight for each.

        `X` is `Bags`, a list of 2-D arrays or DataFrames, or one table whose rows are bags of one row.
        `progress` is called with the steps done and planned; it ends the fit early by returning True.
        """
        return self._fit(self._fit_binary, X, y, sample_weight, progress)

    def predict(self, X: Any) -> NDArray[Any]:
        bags = self._conformed(X)
        return self.classes_[self._places()[self.model_.decide(bags)]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        warn_of_training_ids(self._cases, X)
        labels = as_classes(np.asarray(by_id(X, y)), self._fitted().classes[-1])
        return super().score(X, labels, by_id(X, sample_weight))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Cases × `classes_`."""
        bags = self._conformed(X)
        probabilities = self.model_.probabilities(bags)
        assert probabilities is not None
        return probabilities[:, np.argsort(self._places())]

    @available_if(lambda self: self._has_probabilities())
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Above zero where `classes_[1]` is predicted. For a card, it is the points beyond the cut-off.

        With more than two classes, it has the log of each one's probability.
        """
        if isinstance(card := self._fitted(), ScorecardModel):
            return (card.totals(self._conformed(X)) - card.cutoff + 0.5) * (1 if self._places()[1] else -1)
        logs = np.log(self.predict_proba(X).clip(np.finfo(float).tiny))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def _fit_binary(self, problem: Problem) -> Model:
        raise NotImplementedError

    def _has_probabilities(self) -> bool:
        return True

    def _fit(
        self,
        fit_binary: Callable[[Problem], Model],
        X: Any,
        y: Any,
        sample_weight: Any,
        progress: Progress | None,
    ) -> Self:
        bags, y, sample_weight = self._training_cases(X, y, sample_weight)
        labels = checked_classes(y, bags, self.positive)
        weights = case_weights(labels, sample_weight, self.class_weight)
        if not weights.all():
            bags, labels, weights = bags[weights > 0], labels[weights > 0], weights[weights > 0]
        task, seed, latch = classifier_task(bags, labels, self.positive), self._seed(), StopLatch(progress)

        def fit(classes: Any, progress: Progress, part: int | None = None) -> Model:
            return fit_binary(Problem.of(bags, labels == classes[1], weights, classes, seed, progress, part))

        if isinstance(task, Multiclass):
            members = [
                fit(each.classes, part_of(latch, part, len(task.classes)), part)
                for part, each in enumerate(task.against_rest)
            ]
            model: Model = _combined(members, bags, labels, weights / weights.mean())
        else:
            model = fit(task.classes, latch)
        return self._adopt(self._described(model, bags, seed, latch), np.unique(labels))

    def _adopt(self, model: Model, classes: NDArray[Any] | None = None) -> Self:
        self.classes_ = np.unique(model.classes) if classes is None else classes
        return super()._adopt(model)

    def _places(self) -> NDArray[np.intp]:
        """Where each of the model's classes stands in `classes_`."""
        listed = self.classes_.tolist()
        return np.array([listed.index(label) for label in self.model_.classes])


def _combined(members: list[Any], bags: Bags, labels: NDArray[Any], weights: NDArray[Any]) -> OneVsRestModel:
    """Rules are tried from the most precise. A case that none matches gets the commonest class of those."""
    classes = [member.classes[1] for member in members]
    if isinstance(members[0], ScoringModel):
        return OneVsRestModel(classes=tuple(classes), members=tuple(members))
    actual = np.array([labels == label for label in classes])
    fired = np.array([member.decide(bags) for member in members], dtype=bool)
    precision = ((fired & actual) @ weights + 1) / (fired @ weights + 2)
    order = np.argsort(-precision, kind="stable")
    commonest = np.lexsort([-(actual @ weights), -((actual & ~fired.any(axis=0)) @ weights)])[0]
    return OneVsRestModel(
        classes=tuple(classes[place] for place in order),
        members=tuple(members[place] for place in order),
        default=classes[commonest],
    )
