"""The settings of one search, checked."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from g3p.errors import G3PError
from g3p.rules.values import MAX_NESTING
from g3p.search.kernel import Floats
from g3p.search.scoring import BREVITY

MAX_SIZE = 100
MAX_DEPTH = MAX_NESTING  # so that whatever is found can be loaded again
MAX_POPULATION = 20_000  # SPEA2 compares every pair


@dataclass(frozen=True)
class Settings:
    population: int = 1000
    archive: int = 50
    generations: int = 100
    crossover: float = 0.95
    mutation: float = 0.15
    max_depth: int = 15
    max_size: int = MAX_SIZE
    size_objective: bool = False
    prune: bool = False
    patience: int | None = None
    time_budget: float | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None

    def __post_init__(self) -> None:
        check_range("population", self.population, Integral, 2, MAX_POPULATION)
        check_range("archive", self.archive, Integral, 1, MAX_POPULATION)
        check_range("generations", self.generations, Integral, 0)
        check_range("crossover", self.crossover, Real, 0, 1)
        check_range("mutation", self.mutation, Real, 0, 1)
        check_range("max_depth", self.max_depth, Integral, 1, MAX_DEPTH)
        check_range("max_size", self.max_size, Integral, 1, MAX_SIZE)
        check_range("patience", 1 if self.patience is None else self.patience, Integral, 1)
        check_range("time_budget", self.time_budget or 0, Real, 0)
        check_range("min_sensitivity", self.min_sensitivity or 0, Real, 0, 1)
        check_range("min_specificity", self.min_specificity or 0, Real, 0, 1)

    def shortfall(self, points: Floats) -> Floats:
        """Per point, how far it lies under the floors."""
        floors = np.array([self.min_sensitivity or 0, self.min_specificity or 0])
        return np.maximum((floors - points[:, :BREVITY]).round(12), 0).sum(axis=1)


def check_range(name: str, value: Any, kind: type, least: float, most: float = np.inf) -> None:
    if not (isinstance(value, kind) and least <= value <= most):  # type: ignore[operator]
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
        raise G3PError(f"{name} must be a {'whole ' * (kind is Integral)}number {span}, not {value!r}.")
