"""What every learner does around its own search. Commands use these classes, which need no scikit-learn."""

import inspect
import math
import os
import platform
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, ClassVar, Self

import numpy as np

from g3p.data.bags import Bags, Label
from g3p.data.columns import Column
from g3p.data.drift import cells_of, described
from g3p.data.ids import case_hashes
from g3p.data.reading import as_bags
from g3p.errors import DataError, G3PError
from g3p.learners.problem import Problem, Progress, StopLatch, part_of
from g3p.models.base import Origin
from g3p.models.model import Model
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.tasks import classifier_task
from g3p.tasks.multiclass import Multiclass, combined
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import case_weights, checked_classes, checked_labels, checked_weights

_PACKAGES = ("g3p", "deap", "numpy", "numba", "scikit-learn", "pandas")


@dataclass(kw_only=True, eq=False, repr=False)
class Fitter:
    """A learner's parameters, and its `fit`, which sets `model_`. A subclass searches in `_fit_model`."""

    random_state: Any = None
    n_jobs: int | None = 1

    ESTIMATOR: ClassVar[str] = ""  # the public class that its models name, unless it is that class
    _cases = None  # of training, by which `score` knows their ids

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Any = None, **more: Any) -> Self:
        """Learn from cases, with one label and optionally one weight for each.

        `X` is `Bags`, a list of 2-D arrays or DataFrames, or one table whose rows are bags of one row.
        `progress` is called with the steps done and planned; it ends the fit early by returning True.
        """
        self._check_parameters()
        if self.n_jobs == 0:
            raise G3PError("n_jobs cannot be 0: give 1 or more, or -1 for one per core.")
        bags, seed, latch = as_bags(X), self._seed(), StopLatch(progress)
        self._cases = case_hashes(bags)
        if all(each.is_missing(cells_of(each, bags)).all() for each in bags.columns):
            raise DataError("Every value of every feature is missing, so there is nothing to learn from.")
        labels, weights = self._labels_and_weights(bags, y, checked_weights(sample_weight, bags))
        if not weights.all():
            bags, labels, weights = bags[weights > 0], labels[weights > 0], weights[weights > 0]
        model = self._fit_model(bags, labels, weights, seed, latch, **more)
        name, reading = self.ESTIMATOR or type(self).__name__, dict(bags.reading)
        origin = Origin(name, settings_of(self), seed, reading, versions(), interrupted=latch.stopped)
        self.model_ = replace(model, schema=schema_of(model, bags), tabular=bags.tabular, origin=origin)
        return self

    def _check_parameters(self) -> None:
        """Raise for a setting that no data could make right."""

    def _labels_and_weights(self, bags: Bags, y: Any, weights: Any) -> tuple[Any, Any]:
        return Numeric().encode(checked_labels(y, bags)), weights

    def _fit_model(self, bags: Bags, labels: Any, weights: Any, seed: int, progress: Progress) -> Model:
        raise NotImplementedError

    def _seed(self) -> int:
        """None draws from the system, so that the caller's random state stays untouched."""
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise G3PError(f"The seed must be a whole number and not negative, but is {self.random_state}.")
        return int(self.random_state)


@dataclass(kw_only=True, eq=False, repr=False)
class ClassFitter(Fitter):
    """A subclass fits two classes in `_fit_binary`. More are each told from the rest."""

    class_weight: Any = None
    positive: Label | None = None

    def _fit_binary(self, problem: Problem) -> Model:
        raise NotImplementedError

    def _labels_and_weights(self, bags: Bags, y: Any, weights: Any) -> tuple[Any, Any]:
        labels = checked_classes(y, bags, self.positive)
        return labels, case_weights(labels, weights, self.class_weight)

    def _fit_model(
        self, bags: Bags, labels: Any, weights: Any, seed: int, progress: Any, **more: Any
    ) -> Model:
        def fit(classes: Any, progress: Progress, part: int | None = None) -> Model:
            problem = Problem.of(bags, labels == classes[1], weights, classes, seed, progress, part)
            return self._fit_binary(problem, **more)

        if not isinstance(task := classifier_task(bags, labels, self.positive), Multiclass):
            return fit(task.classes, progress)
        pairs = [(f"non-{label}", label) for label in task.classes]
        members = [fit(pair, part_of(progress, n, len(pairs)), n) for n, pair in enumerate(pairs)]
        return combined(members, bags, labels, weights / weights.mean())


def schema_of(model: Model, bags: Bags) -> tuple[Column, ...]:
    """Every training column, with a profile of those that the model, or any pick from it, uses."""
    sought = defaultdict[str, tuple[set[str], set[str]]](lambda: (set(), set()))
    for use in (use for each in model.kept for use in each.uses):
        sought[use.column][0].update(use.categories)
        sought[use.column][1].update(use.phrases)
    return tuple(described(c, bags, *sought[c.name]) if c.name in sought else c.bare() for c in bags.columns)


def settings_of(learner: Any) -> dict[str, Any]:
    """The parameters, ready for JSON. One that is an estimator becomes its class's name and its own."""
    names = sorted(inspect.signature(type(learner)).parameters)
    return {name: _plain(getattr(learner, name)) for name in names}


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case (_, Variable() as kept):  # as `refit` gives one, after its class
            return kept.name
        case list() | tuple() | np.ndarray():
            return [_plain(each) for each in value]
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return str(value)  # JSON has no such number
        case Rule() | os.PathLike():
            return str(value)
        case str() | int() | float():
            return value
        case _ if hasattr(value, "get_params"):
            return {"estimator": type(value).__name__, "settings": settings_of(value)}
    return None  # a random generator, whose draw is kept as the seed
