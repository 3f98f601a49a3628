"""Ready-made NEAR concepts, for the rich grammar and the scorecard to choose from."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dd.boosting import WeakLearner, half_log_odds, reweighted
from dd.candidates import brief_limit, candidate_rows
from dd.initial_scale import local_scale, piloted_scale
from dd.kernels import Task
from dd.likelihood import bag_presence
from dd.space import Hypothesis
from g3p.learners.near import Sample
from g3p.learners.problem import Problem
from g3p.rules.tree import Near

Weights = NDArray[np.float64] | None

SCAN_CELLS = 2**30  # that one scan reads: about a tenth of a second
GLOBAL_STEPS = 200
LOCAL_STEPS = 30


class ConceptPool:
    """Fits concepts to one problem's bags again and again; each class's candidates are scanned only once.

    `weights` are per bag, of any scale, and replace the problem's own. A bag may weigh nothing.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sample = Sample.of(problem)
        self._learners: dict[tuple[bool, bool], WeakLearner] = {}

    def best(
        self, weights: Weights = None, *, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[Near]:
        """The concept that best accounts for a whole class, cut to each length; none if no column varies."""
        task = self._task(weights, positive, one_sided=False)
        if not len(task.caps) or not task.weights[task.target].any():
            return []
        found = self._learner(positive, one_sided=False).fit(task.weights, GLOBAL_STEPS)
        (concept,) = self._sample.space.concepts([found])
        return list(dict.fromkeys(self._sample.near(task, concept, length) for length in lengths))

    def local(
        self, weights: Weights = None, *, count: int, max_terms: int = 16, positive: bool = True
    ) -> list[Near]:
        """Up to `count` concepts that each account for part of a class, as rounds of boosting find them."""
        given = self._task(weights, positive, one_sided=True)
        if not len(given.caps) or not given.weights[given.target].any():
            return []
        learner, score = self._learner(positive, one_sided=True), np.zeros(len(given.target))
        tasks, concepts = [], list[Hypothesis]()
        for _ in range(min(count, len(learner.rows))):
            task = _balanced(given, reweighted(given, score)[0])
            found = learner.fit(task.weights, LOCAL_STEPS, avoid=[each.row for each in concepts])
            tasks.append(task)
            concepts.append(found)
            score += half_log_odds(bag_presence(task, found), len(score), one_sided=True) / 2
        pairs = zip(tasks, self._sample.space.concepts(concepts), strict=True)
        return list(dict.fromkeys(self._sample.near(task, concept, max_terms) for task, concept in pairs))

    def _task(self, weights: Weights, positive: bool, *, one_sided: bool) -> Task:
        weights = self._problem.weights if weights is None else weights
        return self._sample.task(self._problem.target == positive, weights, one_sided=one_sided)

    def _learner(self, positive: bool, *, one_sided: bool) -> WeakLearner:
        if (positive, one_sided) not in self._learners:
            task = self._task(None, positive, one_sided=one_sided)
            rows, _ = candidate_rows(task, brief_limit(task, SCAN_CELLS), self._random())
            scale = self._local_scale if one_sided else piloted_scale(task, self._random())
            self._learners[positive, one_sided] = WeakLearner.of(task, rows, scale)
        return self._learners[positive, one_sided]

    def _random(self) -> np.random.RandomState:
        """A fresh one each time, so that no result depends on the order of the calls."""
        return np.random.RandomState(self._problem.seed % 2**32)

    @cached_property
    def _local_scale(self) -> float:
        return local_scale(self._task(None, True, one_sided=True))


def _balanced(task: Task, weights: NDArray[np.float64]) -> Task:
    """Give the classes equal weight. Otherwise a concept of the commoner would just take in every bag."""
    classes = task.target.astype(np.intp)
    totals = np.bincount(classes, weights, 2)
    return task._replace(weights=weights / np.where(totals > 0, totals, 1)[classes] * len(weights) / 2)
