"""Checking the bags, labels and weights that a fit is given."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from g3p.data.bags import Bags
from g3p.data.coercion import as_bags
from g3p.data.labels import as_classes, is_numeric
from g3p.data.profiling import cells_of
from g3p.errors import DataError, G3PError, G3PWarning


def training_bags(X: Any, *per_bag: Any) -> Bags:
    """What a fit is given, as bags that hold something. `per_bag` are the labels and the weights."""
    bags = as_bags(X)
    if all(each.is_missing(cells_of(each, bags)[0]).all() for each in bags.columns):
        raise DataError("Every cell of every attribute is missing, so there is nothing to learn from.")
    for series in per_bag:
        _warn_of_another_order(bags, series)
    return bags


def _warn_of_another_order(bags: Bags, series: Any) -> None:
    """Labels and weights go by position, which misleads if they are indexed by bag id in another order."""
    if bags.tabular or not isinstance(series, pd.Series | pd.DataFrame) or len(series) != len(bags):
        return
    index = series.index
    keys, ids = index.astype(str).tolist(), bags.ids.astype(str).tolist()
    counting = index.name is None and index.equals(pd.RangeIndex(len(index)))
    named = index.name is not None and index.name == bags.reading.get("bag")
    shared = set(keys) == set(ids) if index.dtype.kind in "iu" else not set(keys).isdisjoint(ids)
    if keys != ids and not counting and (named or shared):
        warnings.warn(
            "The labels or weights are indexed by bag id, in another order than the bags, but are matched by "
            "position. Put them in order with y.loc[bags.ids].",
            G3PWarning,
            stacklevel=6,
        )


def checked_labels(y: Any, n_bags: int, positive: Any = None, *, numeric: bool = False) -> NDArray[Any]:
    """One class for each bag. A `positive` such as ">=8" makes two classes of numbers.

    `numeric` says that floats are numbers even if they are whole.
    """
    labels = as_classes(_one_for_each(y, n_bags), positive)
    kind = type_of_target(labels, input_name="y")
    if kind == "continuous" or (numeric and is_numeric(labels) and len(np.unique(labels)) > 2):
        raise numeric_label_error(labels)
    if kind not in ("binary", "multiclass"):
        raise DataError(f"Unknown label type: {kind}. Labels must be classes: texts or whole numbers.")
    return labels


def checked_numbers(y: Any, n_bags: int) -> NDArray[np.float64]:
    """One finite number for each bag."""
    labels = _one_for_each(y, n_bags)
    numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), dtype=float)
    if (odd := ~np.isfinite(numbers)).any():
        raise DataError(f"The label at position {odd.argmax()} is {labels[odd][0]!s}, not a finite number.")
    return numbers


def _one_for_each(y: Any, n_bags: int) -> NDArray[Any]:
    if y is None:
        raise DataError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_bags:
        raise DataError(f"There are {n_bags} bags but {len(labels)} labels. Give one label for each bag.")
    if (absent := pd.isna(labels)).any():
        raise DataError(f"The label at position {absent.argmax()} is missing (NaN).")
    return labels


def checked_weights(sample_weight: Any, n_bags: int) -> NDArray[np.float64]:
    weights = np.ones(n_bags) if sample_weight is None else np.array(sample_weight, dtype=float)
    if weights.shape != (n_bags,):
        raise DataError(f"There are {n_bags} bags, but sample_weight has the shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("Weights must be finite and not negative.")
    if not weights.any():
        raise DataError("Every weight is zero.")
    return weights


def numeric_label_error(y: NDArray[Any]) -> DataError:
    cut = f">={np.median(y):.3g}"
    return DataError(
        f"The label is a continuous number, from {y.min():g} to {y.max():g}, and this learner needs classes. "
        "To predict the number, use g3p scorecard, or ScorecardRegressor. To make two classes of it, give a "
        f"cut such as --positive '{cut}', or positive=\"{cut}\". If its values are classes, name the label "
        "with --nominal."
    )


def bag_weights(labels: NDArray[Any], sample_weight: Any, class_weight: Any) -> NDArray[np.float64]:
    """Each bag's own weight times its class's. At least two classes are left with some weight."""
    weights = checked_weights(sample_weight, len(labels))
    classes, places = np.unique(labels, return_inverse=True)
    by_class = _class_weights(classes, np.bincount(places, weights), class_weight)
    weights = checked_weights(weights * by_class[places], len(labels))
    if len(left := np.unique(labels[weights > 0]).tolist()) < 2:
        raise DataError(
            f"The training bags have only one class, {left[0]!r}; a rule needs two to tell apart."
        )
    return weights


def _class_weights(classes: NDArray[Any], totals: NDArray[Any], class_weight: Any) -> NDArray[np.float64]:
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(class_weight, dict):
        raise G3PError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    # By text, since the command line and model.json have no other kind of key.
    given, names = {str(label): weight for label, weight in class_weight.items()}, list(map(str, classes))
    weights = [class_weight.get(label, given.get(str(label))) for label in classes.tolist()]
    if None in weights and sum(weight is not None for weight in weights) < len(given):
        stray = next(label for label in given if label not in names)
        raise G3PError(f"class_weight names {stray!r}, but the classes are {', '.join(names)}.")
    return np.array([1 if weight is None else weight for weight in weights], dtype=float)
