"""What every fitted model is: immutable, free of training data, and able to predict without a learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Column, Label


@dataclass(frozen=True)
class HeldOut:
    """A cross-validated estimate for the learner and settings that made a model."""

    folds: int
    accuracy: float
    balanced_accuracy: float
    confusion: tuple[tuple[int, ...], ...]  # [actual][predicted] over all folds, in the order of `classes`


@dataclass(frozen=True)
class Origin:
    """How a model was made: enough to read new data in the same way and to repeat the run."""

    learner: str = ""  # the estimator's class name
    settings: Mapping[str, Any] = field(default_factory=dict)  # its parameters, ready for JSON
    seed: int | None = None  # the seed in effect, also when none was given
    reading: Mapping[str, Any] = field(default_factory=dict)  # `Bags.reading`
    versions: Mapping[str, str] = field(default_factory=dict)
    held_out: HeldOut | None = None
    interrupted: bool = False


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    classes: tuple[Label, ...]  # with two classes: the negative, then the positive
    schema: tuple[Column, ...] = ()  # the training attributes; a nominal one's `levels` is empty
    tabular: bool = False
    origin: Origin = field(default_factory=Origin)

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of comparisons and terms that prediction uses."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The columns that prediction reads."""

    @abstractmethod
    def decide(self, bags: Bags) -> NDArray[np.intp]:
        """Per bag, the place of its predicted class in `classes`."""

    def probabilities(self, bags: Bags) -> NDArray[np.float64] | None:
        """Bags × classes, or None for a model that only says yes or no."""
        return None

    def predict(self, bags: Bags) -> NDArray[Any]:
        return np.array(self.classes)[self.decide(bags)]


@dataclass(frozen=True, kw_only=True)
class ScoringModel(Model):
    """A two-class model with a probability."""

    @abstractmethod
    def probability(self, bags: Bags) -> NDArray[np.float64]:
        """Per bag, the probability of the positive class."""

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return (self.probability(bags) > 0.5).astype(np.intp)

    def probabilities(self, bags: Bags) -> NDArray[np.float64]:
        positive = self.probability(bags)
        return np.column_stack([1 - positive, positive])
