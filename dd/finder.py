"""Short concepts on demand, for a learner that builds its own model out of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd.boosting import WeakLearner, half_log_odds, reweighted
from dd.candidates import brief_limit, candidate_rows
from dd.initial_scale import local_scale, piloted_scale
from dd.kernels import Doubles, Task
from dd.likelihood import bag_presence
from dd.pruning import pruned
from dd.sampling import sample_shares
from dd.space import Concept, Hypothesis, Space
from dd.table import as_table

Mask = NDArray[np.bool_]
Weights = Doubles | None

SCAN_CELLS = 2**30  # that one scan reads: about a tenth of a second
GLOBAL_STEPS = 200
LOCAL_STEPS = 30


class ShortConcept(NamedTuple):
    """A few columns, strongest first, each of which adds (scale × (cell − centre) / span)² to a distance."""

    columns: list[int]  # their places in the data
    centres: list[float]  # in a nominal column, a level's code; any other level differs by 1
    scales: list[float]
    spans: list[float]
    target: Mask  # per bag of the finder's `sample`, whether it should hold the concept
    weights: Doubles  # and how much it counted


class ConceptFinder:
    """Fits concepts to the same bags again and again; each class's candidates are scanned only once.

    `target` says which bags are positive. Weights are per bag and of any scale, and those given to a method
    replace those given here. `sample` has the places of the bags in use: those that have rows, or a fair part
    of them if they are many.
    """

    def __init__(self, bags: Any, target: Any, weights: Weights = None, *, seed: int = 0) -> None:
        self._target, self._weights, self._seed = np.asarray(target, dtype=bool), weights, seed % 2**32
        table = as_table(bags)
        self._announce_omissions = table.announce_omissions
        self._shares = sample_shares(np.diff(table.offsets), self._target, self._random())
        self.sample = np.flatnonzero(self._shares)
        self._space = Space.of(table.only(self._shares > 0), self._target[self.sample])
        self._learners: dict[tuple[bool, bool], WeakLearner] = {}

    def best(
        self, weights: Weights = None, *, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[ShortConcept]:
        """The concept that best accounts for a whole class, cut to each length; none if no column varies."""
        task = self._class_task(weights, positive, one_sided=False)
        if not len(task.caps) or not task.weights[task.target].any():
            return []
        found = self._learner(positive, one_sided=False).fit(task.weights, GLOBAL_STEPS)
        (concept,) = self._space.concepts([found])
        return [self._short(task, concept, length) for length in lengths]

    def local(
        self, weights: Weights = None, *, count: int, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[ShortConcept]:
        """Up to `count` concepts of parts of a class, as boosting finds them, each cut to each length."""
        given = self._class_task(weights, positive, one_sided=True)
        if not len(given.caps) or not given.weights[given.target].any():
            return []
        learner, score = self._learner(positive, one_sided=True), np.zeros(len(given.target))
        tasks, found = list[Task](), list[Hypothesis]()
        for _ in range(min(count, len(learner.rows))):
            tasks.append(task := _balanced(given, reweighted(given, score)[0]))
            found.append(learner.fit(task.weights, LOCAL_STEPS, avoid=[each.row for each in found]))
            score += half_log_odds(bag_presence(task, found[-1]), len(score), one_sided=True) / 2
        pairs = zip(tasks, self._space.concepts(found), strict=True)
        return [self._short(task, concept, length) for task, concept in pairs for length in lengths]

    def shorten(
        self, point: Doubles, scale: Doubles, target: Mask, weights: Weights = None, *, length: int = 16
    ) -> ShortConcept:
        """An estimator's `point_` and `scale_`, cut down and refitted to a target and weights of its own."""
        return self._short(self._task(target, weights), Concept(point, scale), length)

    def _short(self, task: Task, concept: Concept, length: int) -> ShortConcept:
        if not len(task.caps):
            raise ValueError("Every column is constant in the training bags, so there is no concept to find.")
        places, scales = pruned(task, self._space.hypothesis(concept), length)
        columns, spans = self._space.kept[places].tolist(), self._space.unit[places].tolist()
        centres = concept.point[columns].tolist()
        return ShortConcept(columns, centres, scales.tolist(), spans, task.target, task.weights)

    def _task(self, target: Mask, weights: Weights, *, one_sided: bool = False) -> Task:
        own = (self._shares if weights is None else self._shares * weights)[self.sample]
        return self._space.task(
            target[self.sample], own / (own.mean() if own.any() else 1), one_sided=one_sided
        )

    def _class_task(self, weights: Weights, positive: bool, *, one_sided: bool) -> Task:
        weights = self._weights if weights is None else weights
        return self._task(self._target == positive, weights, one_sided=one_sided)

    def _learner(self, positive: bool, *, one_sided: bool) -> WeakLearner:
        if not self._learners:
            self._announce_omissions()
        if (positive, one_sided) not in self._learners:
            task = self._class_task(None, positive, one_sided=one_sided)
            rows, _ = candidate_rows(task, brief_limit(task, SCAN_CELLS), self._random())
            scale = self._local_scale if one_sided else piloted_scale(task, self._random())
            self._learners[positive, one_sided] = WeakLearner.of(task, rows, scale)
        return self._learners[positive, one_sided]

    def _random(self) -> np.random.RandomState:
        """A fresh one each time, so that no result depends on the order of the calls."""
        return np.random.RandomState(self._seed)

    @cached_property
    def _local_scale(self) -> float:
        return local_scale(self._class_task(None, True, one_sided=True))


def _balanced(task: Task, weights: Doubles) -> Task:
    """Give the classes equal weight. Otherwise a concept of the commoner would just take in every bag."""
    classes = task.target.astype(np.intp)
    totals = np.bincount(classes, weights, 2)
    return task._replace(weights=weights / np.where(totals > 0, totals, 1)[classes] * len(weights) / 2)
