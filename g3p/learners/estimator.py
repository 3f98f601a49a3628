"""What every estimator shares, for classes or for numbers: scikit-learn's conventions around a model."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from g3p.arrays import Array
from g3p.data.bags import Bags
from g3p.data.reading import conform
from g3p.explaining.explanations import explain
from g3p.export.formats import export
from g3p.files import write_text
from g3p.learners.fitting import Fitter
from g3p.models.front import pick
from g3p.models.model import Model
from g3p.models.predictions import check_ranks, predict_rows, predictions, top_of
from g3p.models.storage import save_model
from g3p.rules.conditions import Rule


class Estimator(BaseEstimator, Fitter):
    @property
    def rules_(self) -> list[Rule]:
        """The model's rules, in the order in which they are printed."""
        return list(self._fitted().rules)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted().schema)

    @property
    def feature_names_in_(self) -> Array:
        """The training columns, if they had names."""
        names = [column.name for column in self._fitted().schema]
        if names == [f"x{number}" for number in range(1, len(names) + 1)]:
            raise AttributeError("The training columns had no names.")
        return np.array(names, object)

    def predict(self, X: Any) -> Array:
        return self._fitted().predict(self._conformed(X))

    def predict_frame(
        self, X: Any, *, top: int | float | None = None, reasons: int = 0, points: bool = False
    ) -> pd.DataFrame:
        """What `g3p predict` writes: each case's id, prediction, and any probability and total.

        `top` keeps a count or a share of the cases, ranked. A card can add so many `reasons`, and each
        variable's value and `points`.
        """
        if top is not None:
            check_ranks(self._fitted())
        columns = predictions(self._fitted(), self._conformed(X), reasons=reasons, points=points)
        return pd.DataFrame(columns if top is None else top_of(columns, top))

    def predict_rows(self, X: Any) -> pd.DataFrame:
        """What the model says of each row on its own."""
        return predict_rows(self._fitted(), self._conformed(X))

    def explain(self, X: Any, *, detail: bool = False) -> pd.DataFrame:
        """For each case, the prediction and the rows that caused it, or else the nearest miss."""
        return explain(self._fitted(), self._conformed(X), detail=detail)

    def pick(self, index: int | None = None, **constraints: Any) -> Self:
        """A copy that uses another kept rule or card: one by its index, or the best within constraints."""
        return self._with(pick(self._fitted(), index, **constraints))

    def export(self, format: str = "text", **options: Any) -> str:
        """The model as text, json, python, sql, latex or markdown. SQL takes the option `table`."""
        return export(self._fitted(), format, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON file that `g3p.load` reads."""
        save_model(self._fitted(), path)

    def report(
        self,
        X: Any,
        y: Any = None,
        path: str | os.PathLike[str] = "report.html",
        *,
        test: Any = None,
        by: str | Sequence[str] = (),
        question: str | None = None,
    ) -> None:
        """Write a self-contained HTML page on how the model does on these cases, and on `test`, an (X, y).

        Cases without labels get a report of their drift. `by` names columns to break the results down by, and
        `question` says what the label means.
        """
        from g3p.report.page import page_html  # fitting needs no jinja2
        from g3p.report.results import results_on

        write_text(path, page_html(results_on(self._fitted(), (X, y), test, by, question)))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        if not hasattr(self, "model_"):
            return super()._repr_html_()
        from g3p.report.page import model_html

        return model_html(self.model_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _with(self, model: Model) -> Self:
        other = copy.copy(self)
        other.model_ = model
        return other

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _conformed(self, X: Any) -> Bags:
        model = self._fitted()
        return conform(X, model.schema, model.columns)
