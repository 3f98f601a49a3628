"""What every estimator shares: checking its input, its threads, and prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from dd.algorithms import Progress, unwatched
from dd.candidates import Map
from dd.kernels import Doubles, Task, add_squares
from dd.labels import label_key, positive_class
from dd.likelihood import presence
from dd.space import Normalize, Space, filled
from dd.table import Table, as_table

BagModel = Literal["noisy-or", "most-likely-cause"]


@dataclass(eq=False, repr=False, kw_only=True)
class DiverseDensity(ClassifierMixin, BaseEstimator, ABC):
    """A two-class classifier of bags. Its subclasses all take these parameters:

    initial_scale: the scale of every column before optimising, or "auto" to choose it from the data.
    max_steps: the most quasi-Newton steps in one optimisation.
    model: "noisy-or" or "most-likely-cause", the way from the rows' probabilities to the bag's.
    normalize: "robust" maps each numeric column's training range, less its outliers, to [0, 1]. True maps the
        whole range, as the papers do, and False leaves the data's units.
    max_candidates: the most rows to try as a concept's point. None samples only on large data.
    positive: the positive label. None takes the data's own, else a conventional one, else the rarer.
    random_state: draws the starting bags, and the candidates where they are sampled.
    n_jobs: the number of threads. The result is the same for any number.
    """

    initial_scale: float | str = 1.0
    max_steps: int = 200
    model: BagModel = "noisy-or"
    normalize: Normalize = "robust"
    max_candidates: int | None = None
    positive: Any = None
    random_state: Any = 0
    n_jobs: int | None = 1

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Learn from a `g3p.Bags`, a list of 2-D arrays or one table, with a label and a weight for each bag.

        `progress` is called with the rounds or restarts done and planned. If it returns True, the fit ends
        with the best so far.
        """
        self.check_parameters()
        table = as_table(X)
        labels, weights = _labels(y, len(table)), _weights(sample_weight, len(table))
        table.announce_omissions()
        counted = (weights > 0) & table.occupied
        wanted = X.positive_in(labels, self.positive) if hasattr(X, "positive_in") else self.positive
        target = self._settle_classes(labels[counted], wanted)
        space = Space.of(table.only(counted), target, self.normalize)
        relative = weights[counted] / weights.max()
        task = space.task(target, relative / relative.mean(), noisy_or=self.model == "noisy-or")
        self.n_features_in_, self.fill_, self._levels = len(table.levels), space.fill, table.levels
        self._names = table.names
        with _threads(self.n_jobs) as spread:
            self._learn(space, task, spread, progress or unwatched)
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """Bags × classes, in the order of `classes_`."""
        positive = self._probability(self._table(X))
        return np.column_stack([1 - positive, positive][:: 1 if self._positive_place else -1])

    def predict(self, X: Any) -> NDArray[Any]:
        return self._labelled(self._probability(self._table(X)))

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if self._names is None:
            raise AttributeError("The training bags had no column names.")
        return np.array(self._names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    @abstractmethod
    def _learn(self, space: Space, task: Task, spread: Map, progress: Progress) -> None: ...

    @abstractmethod
    def _probability(self, table: Table) -> Doubles:
        """Per bag, the probability of the positive class."""

    def check_parameters(self) -> None:
        """Raise ValueError for a setting that no data could make right."""
        self._require_choice("model", get_args(BagModel))
        self._require_choice("normalize", ("robust", True, False))
        self._require_count("max_steps", least=0)
        self._require_count("max_candidates", optional=True)
        scale = self.initial_scale
        if scale != "auto" and not (isinstance(scale, Real) and 0 < float(scale) < 1e15):
            raise ValueError(f"initial_scale must be 'auto' or a number between 0 and 1e15, not {scale!r}.")

    def _require_choice(self, name: str, choices: tuple[Any, ...]) -> None:
        if (value := getattr(self, name)) not in choices:
            options = ", ".join(map(repr, choices))
            raise ValueError(f"{type(self).__name__}'s {name} must be one of {options}, not {value!r}.")

    def _require_count(self, name: str, *, least: int = 1, optional: bool = False) -> None:
        value = getattr(self, name)
        if not (optional and value is None) and not (isinstance(value, Integral) and int(value) >= least):
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")

    def _settle_classes(self, labels: NDArray[Any], given: Any) -> NDArray[np.bool_]:
        """Per bag, whether it is positive."""
        classes, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
        known = classes.tolist()
        if len(known) < 2:
            raise ValueError(f"Diverse Density needs rows of two classes, but got {len(known)} class.")
        if len(known) > 2:
            check_classification_targets(labels)
            raise ValueError("Only binary classification is supported. g3p.ConceptClassifier takes more.")
        named = [label for label in known if label == given or str(label) == str(given)]
        named += [label for label in known if label_key(label) == label_key(given)]
        if not named and self.positive is not None:  # the data's own is absent if the bags were relabelled
            raise ValueError(f"The positive class {given!r} is not among the labels {known}.")
        usual = positive_class(dict(zip(known, counts, strict=True)))
        self.classes_, self.positive_ = classes, named[0] if named and given is not None else usual
        self._positive_place = known.index(self.positive_)
        return places == self._positive_place

    def _table(self, X: Any) -> Table:
        check_is_fitted(self, "initial_scale_")
        return as_table(X).like(self._levels, self._names, type(self).__name__)

    def _labelled(self, probability: Doubles) -> NDArray[Any]:
        return self.classes_[np.where(probability > 0.5, self._positive_place, 1 - self._positive_place)]

    def _presences(self, table: Table, points: Doubles, scales: Doubles) -> Iterator[Doubles]:
        """Per concept and bag, the probability that the bag holds it, in double precision."""
        size = max(2**21 // int(table.offsets[-1] + 1), 1)  # concepts that share one reading of the columns
        occupied, offsets = table.occupied, np.unique(table.offsets)
        for start in range(0, len(points), size):
            group = slice(start, start + size)
            for distances in self._distances(table, points[group], scales[group]):
                held = np.zeros(len(table))
                held[occupied] = presence(distances, offsets, noisy_or=self.model == "noisy-or")
                yield held

    def _distances(self, table: Table, points: Doubles, scales: Doubles) -> Doubles:
        """Concepts × rows."""
        distances = np.zeros((len(points), table.offsets[-1]))
        for place in np.flatnonzero(scales.any(axis=0)).tolist():
            cells, nominal = filled(table.column(place), self.fill_[place]), table.levels[place] is not None
            add_squares(cells, points[:, place].copy(), scales[:, place].copy(), nominal, distances)
        return distances


def _labels(y: Any, n_bags: int) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_bags:
        raise ValueError(f"There are {n_bags} bags but {len(labels)} labels.")
    if pd.isna(labels).any():
        raise ValueError("A bag's label is missing.")
    return labels


def _weights(sample_weight: Any, n_bags: int) -> Doubles:
    weights = np.ones(n_bags) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_bags,):
        raise ValueError(f"sample_weight needs one number for each of the {n_bags} bags.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and not all zero.")
    return weights


@contextmanager
def _threads(n_jobs: int | None) -> Iterator[Map]:
    """A `map` on that many threads. They end with the fit, so a later fork inherits none."""
    if (count := effective_n_jobs(n_jobs)) == 1:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
