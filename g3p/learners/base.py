"""What the estimators share: scikit-learn's conventions around an immutable model."""

import copy
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from g3p.data.bags import Bags, Label
from g3p.data.coercion import as_bags, conform
from g3p.data.labels import as_classes, positive_class
from g3p.errors import G3PError
from g3p.explaining.tables import explain
from g3p.export.formats import export
from g3p.learners.one_vs_rest import fit_one_vs_rest
from g3p.learners.origin import settings_of, versions
from g3p.learners.problem import Problem, Progress, StopLatch
from g3p.learners.targets import bag_weights, checked_labels
from g3p.models.model import Model, Origin
from g3p.models.picking import pick
from g3p.models.predictions import predict_rows
from g3p.models.storage import save_model


class Learner(ClassifierMixin, BaseEstimator):
    """A subclass fits two classes in `_fit_binary`, and has the parameters listed here."""

    class_weight: Any
    positive: Label | None
    random_state: Any
    n_jobs: int | None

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

    def predict_rows(self, X: Any) -> pd.DataFrame:
        """What the model says of each row on its own."""
        return predict_rows(self._fitted(), self._conformed(X))

    def explain(self, X: Any, *, detail: bool = False) -> pd.DataFrame:
        """Per bag, the prediction and the rows that caused it, or else the nearest miss."""
        return explain(self._fitted(), self._conformed(X), detail=detail)

    def pick(self, index: int | None = None, **needs: Any) -> Self:
        """A copy that predicts with another of the kept rules: one by its index, or the best for a need."""
        picked = copy.copy(self)
        picked.model_ = pick(self._fitted(), index, **needs)
        return picked

    def export(self, format: str = "text", **options: Any) -> str:
        """The model as text, json, python, sql, latex or markdown. SQL takes the option `table`."""
        return export(self._fitted(), format, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that `g3p.load` reads."""
        save_model(self._fitted(), path)

    def report(
        self, X: Any, y: Any, path: str | os.PathLike[str] = "report.html", *, test: Any = None
    ) -> None:
        """Write a self-contained HTML page on how the model does on these bags, and on `test`, an (X, y)."""
        from g3p.report.page import write_report  # fitting needs no matplotlib

        write_report(self._fitted(), X, y, path, test=test)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        if not hasattr(self, "model_"):
            return super()._repr_html_()
        from g3p.report.notebook import model_html

        return model_html(self.model_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _fit_binary(self, problem: Problem) -> Model:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        """Raise for a setting that no data could make right."""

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
        self._check_parameters()
        if self.n_jobs == 0:
            raise G3PError("n_jobs cannot be 0: give 1 or more, or -1 for one per core.")
        bags = as_bags(X)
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
        origin = Origin(
            learner=type(self).__name__,
            settings=settings_of(self),
            seed=seed,
            reading=dict(bags.reading),
            versions=versions(),
            interrupted=latch.stopped,
        )
        schema = tuple(column.bare() for column in bags.columns)
        return self._adopt(replace(model, schema=schema, tabular=bags.tabular, origin=origin), classes)

    def _adopt(self, model: Model, classes: NDArray[Any] | None = None) -> Self:
        self.model_ = model
        self.classes_ = np.unique(model.classes) if classes is None else classes
        self.n_features_in_ = len(model.schema)
        return self

    def _negative_and_positive(self, bags: Bags, labels: NDArray[Any]) -> tuple[Label, Label]:
        first, second = np.unique(labels).tolist()
        given = self.positive
        if given is None and bags.positive in (first, second):  # else the caller has relabelled the bags
            given = bags.positive
        return (second, first) if positive_class(labels, given) == first else (first, second)

    def _seed(self) -> int:
        """None draws from the system, so that the caller's random state stays untouched."""
        if isinstance(self.random_state, int | np.integer):
            if self.random_state < 0:
                raise G3PError(f"The seed must not be negative, but is {self.random_state}.")
            return int(self.random_state)
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        return int(check_random_state(self.random_state).randint(2**31))

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _conformed(self, X: Any) -> Bags:
        model = self._fitted()
        return conform(X, model.schema, model.columns)

    def _places(self) -> NDArray[np.intp]:
        """Where each of the model's classes stands in `classes_`."""
        listed = self.classes_.tolist()
        return np.array([listed.index(label) for label in self.model_.classes])
