"""What the classifiers add to an estimator: classes in scikit-learn's order, and their probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from g3p.data.class_names import as_classes
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.learners.estimator import Estimator
from g3p.learners.fitting import ClassFitter
from g3p.models.card_model import ScorecardModel


class Learner(ClassifierMixin, Estimator, ClassFitter):
    @property
    def classes_(self) -> NDArray[Any]:
        return np.unique(self._fitted().classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        warn_of_training_ids(self._cases, X)
        labels = as_classes(np.asarray(by_id(X, y)), self._fitted().classes[-1])
        return super().score(X, labels, by_id(X, sample_weight))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Cases × `classes_`."""
        probabilities: Any = self._fitted().probabilities(self._conformed(X))
        return probabilities[:, np.argsort(self.model_.classes)]

    @available_if(lambda self: self._has_probabilities())
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Above zero where `classes_[1]` is predicted. For a card, it is the points beyond the cut-off.

        With more than two classes, it has the log of each one's probability.
        """
        if isinstance(card := self._fitted(), ScorecardModel):
            return card.margins(self._conformed(X)) * (1 if card.classes[1] == self.classes_[1] else -1)
        logs = np.log(self.predict_proba(X).clip(np.finfo(float).tiny))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def _has_probabilities(self) -> bool:
        return True
