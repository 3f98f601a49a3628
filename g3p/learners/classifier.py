"""What the classifiers add to an estimator: classes in scikit-learn's order, and their probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from g3p.arrays import Array, Floats
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.data.labels import as_classes
from g3p.learners.estimator import Estimator
from g3p.learners.fitting import ClassFitter
from g3p.learners.rule import RuleSearch
from g3p.models.card_model import ScorecardModel
from g3p.models.front import front_table
from g3p.models.model import RuleModel
from g3p.rules.conditions import Rule


class Learner(ClassifierMixin, Estimator, ClassFitter):
    @property
    def classes_(self) -> Array:
        return np.unique(self._fitted().classes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. If the classes were cut from a number, `y` may hold the numbers."""
        warn_of_training_ids(self._cases, X)
        labels = as_classes(np.asarray(by_id(X, y)), self._fitted().classes[-1])
        return super().score(X, labels, by_id(X, sample_weight))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> Floats:
        """Cases × `classes_`."""
        probabilities: Any = self._fitted().probabilities(self._conformed(X))
        return probabilities[:, np.argsort(self.model_.classes)]

    @available_if(lambda self: self._has_probabilities())
    def decision_function(self, X: Any) -> Floats:
        """Above zero where `classes_[1]` is predicted. For a card, it is the points beyond the cut-off.

        With more than two classes, it has the log of each one's probability.
        """
        if isinstance(card := self._fitted(), ScorecardModel):
            return card.margins(self._conformed(X)) * (1 if card.classes[1] == self.classes_[1] else -1)
        logs = np.log(self.predict_proba(X).clip(np.finfo(float).tiny))
        return logs if len(self.classes_) > 2 else logs[:, 1] - logs[:, 0]

    def _has_probabilities(self) -> bool:
        return True


class RuleClassifier(Learner, RuleSearch):
    """One readable rule, chosen from a Pareto front of sensitivity against specificity.

    The defaults are those of Zafra & Ventura (2007). `fit` also takes `checkpoint`, a `g3p.Checkpoint`, with
    which the search saves itself and can be resumed.

    Parameters
    ----------
    grammar
        The path of a `.lark` file, or the name of a shipped one: mi, conjunctive, dnf, rich or alert.
    population, archive, generations, crossover, mutation, max_depth
        SPEA2's sizes and length, the operators' probabilities, and the greatest height of a tree.
    max_size, size_objective, prune
        A cap on the comparisons in a rule; whether brevity is a third objective; and whether each comparison
        of the chosen rule must pay for itself. None leaves each to the grammar's `@default`.
    patience, time_budget
        Stop once the hypervolume has not grown for so many generations, or after so many seconds of search.
    seed_rules
        Rules or their texts, which join the first population.
    min_sensitivity, min_specificity
        The least that a rule must reach on the training cases, from 0 to 1.
    increasing, decreasing
        Numeric columns in which a higher value can only speak for the positive class, or only against it.
    special
        Codes that are not quantities: a list, or a list for each column. None recognises them.
    restarts, n_jobs, scheduler
        Independent searches whose fronts are merged. They run in `n_jobs` processes or on the Dask scheduler
        at this address. A single search uses `n_jobs` threads. The result does not depend on either.
    class_weight
        None, "balanced", or a weight for each label.
    positive
        The class that the rule describes.

    Attributes
    ----------
    rule_
        The chosen rule. With more than two classes there is one for each, in `rules_`.
    front_
        The front as a DataFrame, with figures from the training cases. `pick` takes its index.
    candidates_
        The front, and after it the rules that no other of their size or less dominates.
    """

    @property
    def rule_(self) -> Rule:
        if not isinstance(model := self._fitted(), RuleModel):
            raise AttributeError("With more than two classes there is a rule for each: see rules_.")
        return model.rule

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    @property
    def candidates_(self) -> pd.DataFrame:
        return front_table(self._fitted(), shorter=True)

    def _has_probabilities(self) -> bool:
        return False
