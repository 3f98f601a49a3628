"""What cross-validation asks of an estimator, be it ours or any other that follows scikit-learn."""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from g3p.data.bags import Bags, Label
from g3p.evaluation.bag_summary import BagSummary

# No tag tells an estimator of tables from one of bags: scikit-learn marks them all as taking a 2-D array.
_TABLE_PACKAGES = {"sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "scipy", "numpy", "builtins"}
_OUR_PACKAGES = {"g3p", "dd"}


def package_of(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or type(thing).__module__).partition(".")[0]


def for_bags(estimator: Any, bags: Bags, positive: Label | None) -> Any:
    """An unfitted copy that takes these bags, and whose positive class no fold can flip."""
    estimator = clone(estimator)
    settings = estimator.get_params()
    undecided = _unset(settings, "positive")
    if undecided:
        estimator.set_params(**{min(undecided, key=len): positive})
    parts = [estimator, *(part for part in settings.values() if hasattr(part, "fit") or callable(part))]
    packages = {package_of(part) for part in parts}
    if not (packages.isdisjoint(_OUR_PACKAGES) if bags.tabular else packages <= _TABLE_PACKAGES):
        return estimator
    reads_columns = bags.tabular and any(isinstance(part, ColumnTransformer) for part in parts)
    table = FunctionTransformer(Bags.to_frame) if reads_columns else BagSummary()
    return Pipeline([("table", table), ("learner", estimator)])


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with this seed wherever it has none."""
    return clone(estimator).set_params(**dict.fromkeys(_unset(estimator.get_params(), "random_state"), seed))


def _unset(settings: dict[str, Any], name: str) -> list[str]:
    return [path for path, value in settings.items() if path.rpartition("__")[2] == name and value is None]


def weight_parameter(estimator: Any) -> str | None:
    """The name under which `fit` takes bag weights, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (inner := weight_parameter(last)) and f"{step}__{inner}"
    takes_weights = has_fit_parameter(estimator, "sample_weight") or has_fit_parameter(estimator, "params")
    return "sample_weight" if takes_weights else None


def model_size(fitted: Any) -> float:
    """Comparisons and terms: a tree has one for each split. NaN for a model that has no such parts."""
    if isinstance(fitted, Pipeline):
        return model_size(fitted[-1])
    if hasattr(fitted, "best_estimator_"):
        return model_size(fitted.best_estimator_)
    if package_of(getattr(fitted, "model_", None)) == "g3p":
        return fitted.model_.size
    if hasattr(fitted, "tree_"):
        return fitted.tree_.node_count // 2
    if hasattr(fitted, "estimators_"):
        rows = (row if isinstance(row, np.ndarray) else [row] for row in fitted.estimators_)
        return sum(model_size(member) for row in rows for member in row)
    return math.nan
