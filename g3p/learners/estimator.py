"""What every estimator shares, for classes or for numbers: scikit-learn's conventions around a model."""

import copy
import math
import os
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from g3p.data.bags import Bags
from g3p.data.drift import cells_of
from g3p.data.ids import by_id, case_hashes
from g3p.data.reading import as_bags, conform
from g3p.errors import DataError, G3PError
from g3p.explaining.explanations import explain
from g3p.export.formats import export
from g3p.files import write_text
from g3p.learners.problem import StopLatch
from g3p.models.base import Origin
from g3p.models.front import pick
from g3p.models.model import Model, schema_of
from g3p.models.predictions import check_ranks, predict_rows, predictions, top_of
from g3p.models.storage import save_model
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import Rule

_PACKAGES = ("g3p", "deap", "numpy", "numba", "scikit-learn", "pandas")


class Estimator(BaseEstimator):
    """A subclass has the parameters listed here."""

    random_state: Any
    n_jobs: int | None

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The training columns, if they had names."""
        names = [column.name for column in self._fitted().schema]
        if names == [f"x{number}" for number in range(1, len(names) + 1)]:
            raise AttributeError("The training columns had no names.")
        return np.array(names, object)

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

    _cases: Any = None  # of training, by which `score` knows their ids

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

    def _check_parameters(self) -> None:
        """Raise for a setting that no data could make right."""

    def _training_cases(self, X: Any, y: Any, sample_weight: Any) -> tuple[Bags, Any, Any]:
        self._check_parameters()
        if self.n_jobs == 0:
            raise G3PError("n_jobs cannot be 0: give 1 or more, or -1 for one per core.")
        bags = as_bags(X)
        self._cases = case_hashes(bags)
        if all(each.is_missing(cells_of(each, bags)[0]).all() for each in bags.columns):
            raise DataError("Every value of every feature is missing, so there is nothing to learn from.")
        return bags, by_id(bags, y), bags.weights if sample_weight is None else by_id(bags, sample_weight)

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

    def _with(self, model: Model) -> Self:
        other = copy.copy(self)
        other.model_ = model
        return other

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


def settings_of(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters, ready for JSON. One that is an estimator becomes its class's name and its own."""
    return {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}}


_version = cache(version)


def _plain(value: Any) -> Any:
    match value:
        case BaseEstimator():
            return {"estimator": type(value).__name__, "settings": settings_of(value)}
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case list() | tuple() | np.ndarray():
            return [_plain(each) for each in value]
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return str(value)  # JSON has no such number
        case Variable():
            return value.name
        case Rule() | os.PathLike():
            return str(value)
        case str() | int() | float():
            return value
    return None  # a random generator, whose draw is kept as the seed
