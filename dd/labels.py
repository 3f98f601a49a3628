"""Which bags are positive, and how much each counts."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

CONVENTIONAL = ("1", "1.0", "+1", "true", "yes", "positive", "active", "fail")
NEGATIONS = ("non-", "non_", "non ", "non")


def checked_labels(y: Any, n_bags: int) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_bags:
        raise ValueError(f"There are {n_bags} bags but {len(labels)} labels.")
    if pd.isna(labels).any():
        raise ValueError("A bag's label is missing.")
    return labels


def checked_weights(sample_weight: Any, n_bags: int) -> NDArray[np.float64]:
    weights = np.ones(n_bags) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_bags,):
        raise ValueError(f"sample_weight needs one number for each of the {n_bags} bags.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    return weights


def positive_place(classes: NDArray[Any], counts: NDArray[np.intp], given: Any) -> int:
    """Of two classes: the one given, else a conventional one, else X beside non-X, else the rarer."""
    if given is not None:
        for place, label in enumerate(classes.tolist()):
            if label == given or str(label) == str(given):
                return place
        raise ValueError(f"The positive class {given!r} is not among the labels {classes.tolist()}.")
    places = {str(label).casefold(): place for place, label in enumerate(classes.tolist())}
    conventional = [places[word] for word in CONVENTIONAL if word in places]
    negated = [places[word] for word in places if any(prefix + word in places for prefix in NEGATIONS)]
    return (conventional or negated or [int(counts[1] <= counts[0])])[0]
