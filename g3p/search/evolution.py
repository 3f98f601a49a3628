"""The generation loop of MOG3P-MI."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Self

import numpy as np

from g3p.grammar.primitives import Tree
from g3p.search import spea2
from g3p.search.kernel import Floats, Ints
from g3p.search.pareto import hypervolume, non_dominated, shortest_at_each_point
from g3p.search.scoring import BREVITY, PLAINNESS, Programs
from g3p.search.settings import Settings
from g3p.search.space import Space
from g3p.search.variation import breed, make_toolbox

_CLOUD_PER_GENERATION, _MOST_CLOUD = 20, 4000
_SIZE_SCALE = 20  # in density, so many comparisons lie as far apart as the ends of sensitivity


@dataclass(frozen=True)
class Scored:
    """Trees with their table of points."""

    trees: list[Tree] = field(default_factory=list)
    points: Floats = field(default_factory=lambda: np.empty((0, 4)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.trees + other.trees, np.concatenate([self.points, other.points]))

    def __getitem__(self, chosen: Ints) -> Self:
        return type(self)([self.trees[place] for place in chosen.tolist()], self.points[chosen])


class Evolution:
    """One search. Its public attributes are all of its state."""

    def __init__(self, space: Space, settings: Settings, seed: str, seeds: Sequence[Tree] = ()) -> None:
        self.rng = Random(seed)
        self.archive = Scored()  # best first
        self.hall_of_fame = Scored()  # of all that were scored, those that none as short dominates
        self.hypervolume: list[float] = []  # by generation; the first population is generation 0
        self.cloud: list[list[float]] = []
        self._space, self._settings, self._seeds = space, settings, list(seeds)
        self._toolbox = make_toolbox(space.language, self.rng, settings.max_depth, settings.max_size)

    @property
    def generation(self) -> int:
        return len(self.hypervolume) - 1

    @property
    def finished(self) -> bool:
        patience, history = self._settings.patience, self.hypervolume
        stalled = patience is not None and len(history) > patience and history[-1] <= history[-1 - patience]
        return stalled or self.generation >= self._settings.generations

    def step(self) -> None:
        population = self.score(self._next_population())
        # Offspring come first, so that they replace an equal in the archive and the search can drift.
        union = population + self.archive
        union = union[shortest_at_each_point(union.points)]
        self.archive = union[spea2.select(self._objectives(union.points), self._settings.archive)]
        self._remember(union, population)

    def score(self, trees: list[Tree]) -> Scored:
        """Those that keep to the limits and the trends, with their points."""
        programs, settings = Programs.of_trees(trees), self._settings
        small = (programs.heights <= settings.max_depth) & (programs.sizes <= settings.max_size)
        fitting = np.flatnonzero(small & ~programs.opposes)
        return Scored(
            [trees[place] for place in fitting.tolist()], self._space.scorer.points(programs[fitting])
        )

    def _next_population(self) -> list[Tree]:
        settings, toolbox = self._settings, self._toolbox
        if not self.archive.trees:
            return self._seeds + self._space.scouted + toolbox.population(settings.population)
        parents = toolbox.select(self.archive.trees, settings.population)
        return breed(toolbox, self.rng, parents, settings.crossover, settings.mutation)

    def _objectives(self, points: Floats) -> Floats:
        settings = self._settings
        objectives = (points[:, :PLAINNESS] / [1, 1, _SIZE_SCALE])[:, : 2 + settings.size_objective]
        if settings.min_sensitivity or settings.min_specificity:
            # A rule under a floor loses to all above it, and to those that are less far under.
            shortfall = settings.shortfall(points)[:, None]
            return np.where(shortfall > 0, objectives.min(axis=0) - shortfall, objectives)
        return objectives

    def _remember(self, union: Scored, population: Scored) -> None:
        everyone = self.hall_of_fame + union
        self.hall_of_fame = everyone[non_dominated(everyone.points)]
        self.hypervolume.append(hypervolume(self.hall_of_fame.points))
        self.cloud += population.points[-_CLOUD_PER_GENERATION:, :BREVITY].tolist()
        if len(self.cloud) > _MOST_CLOUD:
            self.cloud = self.cloud[::2]
