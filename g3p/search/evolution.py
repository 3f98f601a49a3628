"""The generation loop of MOG3P-MI."""

import time
from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers
from g3p.errors import RuleError
from g3p.grammar.primitives import Graft, Tree
from g3p.rules.conditions import Condition, Quantified, explicit
from g3p.rules.printing import condition_text
from g3p.search import spea2
from g3p.search.scoring import BREVITY, PLAINNESS, Programs, Space
from g3p.search.variation import breed, make_toolbox
from g3p.settings import SearchSettings

_CLOUD_PER_GENERATION, _MOST_CLOUD = 20, 4000


class Scored(NamedTuple):
    """Trees, or grafts until they are `grown`, with their table of points."""

    trees: list[Any]
    points: Floats

    def plus(self, other: "Scored") -> "Scored":
        return Scored(self.trees + other.trees, np.concatenate([self.points, other.points]))

    def take(self, chosen: Integers) -> "Scored":
        return Scored([self.trees[place] for place in chosen.tolist()], self.points[chosen])

    def grown(self) -> "Scored":
        return Scored([tree.grown() for tree in self.trees], self.points)


class Evolution:
    """One search. Its public attributes are all of its state."""

    def __init__(self, space: Space, seed: str, seeds: Sequence[Tree] = (), points: Any = None) -> None:
        """`points` may stand in for `Scorer.points`. It then sees to any monotonic constraints."""
        settings, self._points = space.settings, points or space.scorer.points
        self.rng, self.seconds = Random(seed), 0.0
        self.archive = Scored([], np.empty((0, 4)))  # best first
        self.hall_of_fame = self.archive  # of all that were scored, those that none as short dominates
        self.hypervolume: list[float] = []  # by generation; the first population is generation 0
        self.cloud: list[list[float]] = []  # a sample of the rates of all that were scored
        self._settings, self._seeds, self._constrained = settings, list(seeds), points is None
        self._toolbox = make_toolbox(space.language, self.rng, settings.max_depth, settings.max_size)

    @property
    def generation(self) -> int:
        return len(self.hypervolume) - 1

    @property
    def finished(self) -> bool:
        patience, budget, history = self._settings.patience, self._settings.time_budget, self.hypervolume
        stalled = patience is not None and len(history) > patience and history[-1] <= history[-1 - patience]
        late = budget is not None and self.seconds > budget
        return stalled or late or self.generation >= self._settings.generations

    def step(self) -> None:
        settings, toolbox, started = self._settings, self._toolbox, time.perf_counter()
        if self.archive.trees:
            parents = toolbox.select(self.archive.trees, settings.population)
            trees = breed(toolbox, self.rng, parents, settings.crossover, settings.mutation)
        else:
            trees = self._seeds + toolbox.population(settings.population)
        population = self.score(trees)
        # Offspring come first, so that they replace an equal in the archive and the search can drift.
        union = population.plus(self.archive)
        union = union.take(spea2.shortest_at_each_point(union.points))
        if union.trees:  # the constraints may have forbidden every one
            self.archive = union.take(spea2.select(self._objectives(union.points), settings.archive)).grown()
        everyone = self.hall_of_fame.plus(union)
        self.hall_of_fame = everyone.take(spea2.non_dominated(everyone.points)).grown()
        self.hypervolume.append(spea2.hypervolume(self.hall_of_fame.points))
        self.cloud += population.points[-_CLOUD_PER_GENERATION:, :BREVITY].tolist()
        self.cloud = self.cloud[::2] if len(self.cloud) > _MOST_CLOUD else self.cloud
        self.seconds += time.perf_counter() - started

    def score(self, trees: Sequence[Tree | Graft]) -> Scored:
        """The first of any twins, if it keeps to the limits and the monotonic constraints, with its point."""
        programs, settings = Programs.of_trees(trees), self._settings
        small = (programs.heights <= settings.max_depth) & (programs.sizes <= settings.max_size)
        firsts = np.sort(np.unique(programs.digests, return_index=True)[1])
        fitting = firsts[(small & ~(programs.opposes & self._constrained))[firsts]]
        return Scored([trees[place] for place in fitting.tolist()], self._points(programs.take(fitting)))

    def _objectives(self, points: Floats) -> Floats:
        settings = self._settings
        objectives = (points[:, :PLAINNESS] / [1, 1, settings.size_scale])[:, : 2 + settings.size_objective]
        if settings.min_sensitivity or settings.min_specificity:
            # A rule under a minimum loses to all above it, and to those that are less far under.
            shortfall = shortfalls(settings, points)[:, None]
            return np.where(shortfall > 0, objectives.min(axis=0) - shortfall, objectives)
        return objectives


def shortfalls(settings: SearchSettings, points: Floats) -> Floats:
    """Per point, how far it lies under the minimum rates."""
    least = np.array([settings.min_sensitivity or 0, settings.min_specificity or 0])
    return np.maximum((least - points[:, :BREVITY]).round(12), 0).sum(axis=1)


def seed_tree(space: Space, condition: Condition) -> Tree:
    """The tree by which the grammar derives one of the user's own rules."""
    settings, tabular = space.settings, space.candidates.tabular
    named = f"The seed rule {condition_text(condition)!r}"
    if condition.size > settings.max_size:
        raise RuleError(f"{named} has size {condition.size}, but max_size is {settings.max_size}.")
    match condition:
        case Quantified("some" | "every", test, window=None) if test and tabular:
            condition = test
    readings = [condition] if tabular else [explicit(condition, space.candidates.features)]
    if not condition.aggregated:  # a grammar without OWN compares the features within the rows
        readings.append(Quantified("some", condition))
    tree = next(filter(None, map(space.language.derive, readings)), None)
    if tree is None:
        raise RuleError(
            f"{named} is not one that the grammar {space.language.grammar.source.name} can make. "
            "`g3p grammar` shows what it can; dnf allows an OR of ANDs, and rich every kind of condition."
        )
    if tree.height > settings.max_depth:
        raise RuleError(f"{named} needs a depth of {tree.height}, but max_depth is {settings.max_depth}.")
    if Programs.of_trees([tree]).opposes[0]:
        raise RuleError(f"{named} can move against a column that was declared increasing or decreasing.")
    return tree
