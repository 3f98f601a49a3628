"""What the classifiers share: labels, class weights, and more than two classes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from g3p.data.bags import Bags, Label
from g3p.data.labels import as_classes, positive_class
from g3p.errors import G3PError
from g3p.learners.estimator import Estimator
from g3p.learners.one_vs_rest import fit_one_vs_rest
from g3p.learners.problem import Problem, Progress, StopLatch
from g3p.learners.targets import bag_weights, checked_labels
from g3p.models.model import Model


class Learner(ClassifierMixin, Estimator):
    """A subclass fits two classes in `_fit_binary`, and has the parameters listed here."""

    class_weight: Any
    positive: Label | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Learn from bags, with one label and optionally one weight for each.

        `X` is `Bags`, a list of 2-D arrays or DataFrames, or one table whose rows are bags of one row.
        `progress` is called with the steps done and planned; it ends the fit early by returning True.
        """
        return self._fit(self._fit_binary, X, y, sample_weight, progress)

    def predict(self, X: Any) -> NDArray[Any]:
        bags = self._conformed(X)
        return self.classes_[self._places()[self.model_.decide(bags)]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        return super().score(X, as_classes(np.asarray(y), self._fitted().classes[-1]), sample_weight)

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Bags × `classes_`."""
        bags = self._conformed(X)
        probabilities = self.model_.probabilities(bags)
        assert probabilities is not None
        return probabilities[:, np.argsort(self._places())]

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
        bags = self._training_bags(X, y, sample_weight)
        labels = checked_labels(y, len(bags), self.positive, numeric=bags.numeric_label)
        weights = bag_weights(labels, sample_weight, self.class_weight)
        if not weights.all():
            bags, labels, weights = bags[weights > 0], labels[weights > 0], weights[weights > 0]
        classes, seed, latch = np.unique(labels), self._seed(), StopLatch(progress)
        if len(classes) > 2:
            if self.positive is not None:
                raise G3PError(f"positive={self.positive!r} needs two classes, but there are {len(classes)}.")
            model = fit_one_vs_rest(fit_binary, bags, labels, weights, seed, latch)
        else:
            pair = self._negative_and_positive(bags, labels)
            model = fit_binary(Problem.of(bags, labels == pair[1], weights, pair, seed, latch))
        return self._adopt(self._described(model, bags, seed, latch), classes)

    def _adopt(self, model: Model, classes: NDArray[Any] | None = None) -> Self:
        self.classes_ = np.unique(model.classes) if classes is None else classes
        return super()._adopt(model)

    def _negative_and_positive(self, bags: Bags, labels: NDArray[Any]) -> tuple[Label, Label]:
        first, second = np.unique(labels).tolist()
        given = bags.positive_in(labels, self.positive)
        if self.positive is None and given not in (first, second):  # the caller has relabelled the bags
            given = None
        return (second, first) if positive_class(labels, given) == first else (first, second)

    def _places(self) -> NDArray[np.intp]:
        """Where each of the model's classes stands in `classes_`."""
        listed = self.classes_.tolist()
        return np.array([listed.index(label) for label in self.model_.classes])
