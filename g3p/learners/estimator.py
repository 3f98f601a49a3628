"""What every estimator shares, for classes or for numbers: scikit-learn's conventions around a model."""

import copy
import os
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from g3p.data.bags import Bags
from g3p.data.coercion import conform
from g3p.errors import G3PError
from g3p.explaining.explanations import explain
from g3p.export.formats import export
from g3p.learners.origin import settings_of, versions
from g3p.learners.problem import StopLatch
from g3p.learners.targets import training_bags
from g3p.models.base import Origin
from g3p.models.front import pick
from g3p.models.model import Model, schema_of
from g3p.models.predictions import predict_rows
from g3p.models.storage import save_model
from g3p.records import replace


class Estimator(BaseEstimator):
    """A subclass has the parameters listed here."""

    random_state: Any
    n_jobs: int | None

    def predict_rows(self, X: Any) -> pd.DataFrame:
        """What the model says of each row on its own."""
        return predict_rows(self._fitted(), self._conformed(X))

    def explain(self, X: Any, *, detail: bool = False) -> pd.DataFrame:
        """Per bag, the prediction and the rows that caused it, or else the nearest miss."""
        return explain(self._fitted(), self._conformed(X), detail=detail)

    def pick(self, index: int | None = None, **needs: Any) -> Self:
        """A copy that predicts with another kept rule or card: one by its index, or the best for a need."""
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

    def _check_parameters(self) -> None:
        """Raise for a setting that no data could make right."""

    def _training_bags(self, X: Any, y: Any, sample_weight: Any) -> Bags:
        self._check_parameters()
        if self.n_jobs == 0:
            raise G3PError("n_jobs cannot be 0: give 1 or more, or -1 for one per core.")
        return training_bags(X, y, sample_weight)

    def _described(self, model: Model, bags: Bags, seed: int, latch: StopLatch) -> Model:
        """The model with all that it records of its training."""
        origin = Origin(
            learner=type(self).__name__,
            settings=settings_of(self),
            seed=seed,
            reading=dict(bags.reading),
            versions=versions(),
            interrupted=latch.stopped,
        )
        return replace(model, schema=schema_of(model, bags), tabular=bags.tabular, origin=origin)

    def _adopt(self, model: Model) -> Self:
        self.model_, self.n_features_in_ = model, len(model.schema)
        return self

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
