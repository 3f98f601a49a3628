"""The classifiers that learn one concept."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from dd import algorithms
from dd.algorithms import Progress, Search
from dd.base import BagModel, DiverseDensity
from dd.candidates import Map, announce_sample, candidate_limit, candidate_rows
from dd.initial_scale import piloted_scale
from dd.kernels import Doubles, Task
from dd.likelihood import fit_point_and_scale, fit_scale
from dd.sampling import random_source
from dd.space import Hypothesis, Space
from dd.table import Table


class SingleConcept(DiverseDensity):
    """Predicts the probability that a bag holds one concept. Once fitted it has:

    point_, scale_: the concept in the data's units. A constant column has scale 0.
    row_: the training row that the point lies on, counted through all bags from 0; or None.
    log_likelihood_: on the training bags, with their weights scaled to a mean of 1.
    initial_scale_, sampled_: the initial scale in effect, and whether the candidates were a sample.
    """

    def _learn(self, space: Space, task: Task, spread: Map, progress: Progress) -> None:
        random = random_source(self.random_state)
        starts = task._replace(target=self._starting_bags(task, random))
        rows, self.sampled_ = candidate_rows(starts, candidate_limit(task, self.max_candidates), random)
        if self.sampled_:
            announce_sample(len(rows))
        automatic = self.initial_scale == "auto"
        self.initial_scale_ = piloted_scale(task, random) if automatic else float(self.initial_scale)
        scale = np.full(len(task.caps), self.initial_scale_)
        found = self._search(Search(task, rows, scale, int(self.max_steps), spread, progress))
        concept = space.concepts([found])[0]
        self.point_, self.scale_, self.row_ = concept.point, concept.scale, concept.row
        self.log_likelihood_ = -found.loss

    def _starting_bags(self, task: Task, random: np.random.RandomState) -> Any:
        """A mask of the positive bags, or of `start_bags` random ones where that is a parameter."""
        count = getattr(self, "start_bags", None)
        if count is None:
            return task.target
        drawn = random.permutation(np.flatnonzero(task.target))[:count]
        return np.isin(np.arange(len(task.target)), drawn)

    def _probability(self, table: Table) -> Doubles:
        return next(self._presences(table, self.point_[None], self.scale_[None]))

    @abstractmethod
    def _search(self, search: Search) -> Hypothesis: ...


@dataclass(eq=False, repr=False)
class QuickDD(SingleConcept):
    """Foulds & Frank's QuickDD: the concept's point is a row of a positive bag.

    scaling: "none" takes the best row at the initial scale. "once" then fits the scale at that row.
        "iterative" repeats those two steps up to `max_iterations` times. "only" fits a scale at every row.
    """

    scaling: str = "once"
    _: KW_ONLY
    max_iterations: int = 10

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_choice("scaling", ("none", "once", "iterative", "only"))
        self._require_count("max_iterations")

    def _search(self, search: Search) -> Hypothesis:
        match self.scaling:
            case "none":
                return algorithms.no_scaling(search, algorithms.best_row)
            case "once":
                return algorithms.scaling_once(search, algorithms.best_row)
            case "iterative":
                return algorithms.iterative(search, algorithms.best_row, self.max_iterations)
        return algorithms.scaling_only(search)


@dataclass(eq=False, repr=False)
class PWDD(SingleConcept):
    """Maron's Pointwise Diverse Density: the point is the mean of each positive bag's best row.

    scaling: "none" keeps the initial scale. "last" fits the scale at that mean. "iterative" repeats those two
        steps up to `max_iterations` times. "first" takes the best of the scales fitted at every row.
    """

    scaling: str = "last"
    _: KW_ONLY
    max_iterations: int = 10

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_choice("scaling", ("none", "last", "iterative", "first"))
        self._require_count("max_iterations")

    def _search(self, search: Search) -> Hypothesis:
        match self.scaling:
            case "none":
                return algorithms.no_scaling(search, algorithms.pointwise_mean)
            case "last":
                return algorithms.scaling_once(search, algorithms.pointwise_mean)
            case "iterative":
                return algorithms.iterative(search, algorithms.pointwise_mean, self.max_iterations)
        return algorithms.scaling_first(search)


@dataclass(eq=False, repr=False)
class MaxDD(SingleConcept):
    """Maron & Lozano-Pérez's maxDD: the point and the scale are optimised together, from many starts.

    start_bags: start from every row of this many random positive bags; None for all of them.
    """

    start_bags: int | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_count("start_bags", optional=True)

    def _search(self, search: Search) -> Hypothesis:
        return algorithms.max_dd(search)


@dataclass(eq=False, repr=False)
class EMDD(SingleConcept):
    """Zhang & Goldman's EM-DD: by turns, take each bag's nearest row and fit the concept to those rows.

    Its model is the most likely cause. Of its starts it keeps the one with the fewest training errors.

    scaling: "joint" optimises the point and the scale. "only" leaves the point on its starting row.
    start_bags: start from every row of this many random positive bags; None for all of them.
    max_iterations: the most turns from one start.
    """

    scaling: str = "joint"
    _: KW_ONLY
    start_bags: int | None = 3
    max_iterations: int = 10
    model: BagModel = field(default="most-likely-cause", init=False)

    def check_parameters(self) -> None:
        super().check_parameters()
        self._require_choice("scaling", ("joint", "only"))
        self._require_count("start_bags", optional=True)
        self._require_count("max_iterations")

    def _search(self, search: Search) -> Hypothesis:
        maximise = fit_scale if self.scaling == "only" else fit_point_and_scale
        return algorithms.em_dd(search, maximise, self.max_iterations)
