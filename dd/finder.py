"""Concepts pruned to a few columns, for a learner that builds its own model out of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd import algorithms
from dd.algorithms import WeakLearner, fit_scale, half_log_odds, judged, reweighted
from dd.instances import FeatureSpace, Hypothesis, Mask, as_instances
from dd.kernels import DensityTask, Doubles
from dd.settings import SETTINGS

Weights = Doubles | None


class ShortConcept(NamedTuple):
    """A few columns, strongest first, each of which adds (scale × (value − centre) / span)² to a distance."""

    columns: list[int]  # their places in the data
    centres: list[float]  # in a categorical column, a category's code; any other category differs by 1
    scales: list[float]
    spans: list[float]
    target: Mask  # per bag of the finder's `sample`, whether it should hold the concept
    weights: Doubles  # and how much it counted


class ConceptFinder:
    """Fits concepts to the same bags again and again; each class's candidates are scanned only once.

    `target` says which bags are positive. Weights are per bag and of any scale, and those given to a method
    replace those given here. `sample` has the places of the bags in use: those that have rows, or a sample
    of each class if they are many. A lone huge bag is left out, as `sample_shares` says.
    """

    def __init__(self, bags: Any, target: Any, weights: Weights = None, *, seed: int = 0) -> None:
        self._target, self._weights, self._seed = np.asarray(target, dtype=bool), weights, seed % 2**32
        instances = as_instances(bags)
        self._announce_omissions = instances.announce_omissions
        self._shares = algorithms.sample_shares(np.diff(instances.offsets), self._target, self._random())
        self.sample = np.flatnonzero(self._shares)
        self._space = FeatureSpace(instances, self._shares > 0, self._target[self.sample])
        self._learners: dict[tuple[bool, bool], WeakLearner] = {}

    def best(
        self, weights: Weights = None, *, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[ShortConcept]:
        """The concept that best accounts for a whole class, cut to each length; none if no column varies."""
        task = self._class_task(weights, positive, one_sided=False)
        if not len(task.caps) or not task.weights[task.target].any():
            return []
        found = self._learner(positive, one_sided=False).fit(task.weights, SETTINGS.full_steps)
        (point,), (scale,) = self._space.concepts([found])
        return [self._short(task, point, scale, length) for length in lengths]

    def local(
        self, weights: Weights = None, *, count: int, lengths: Sequence[int] = (16,), positive: bool = True
    ) -> list[ShortConcept]:
        """Up to `count` concepts of parts of a class, as boosting finds them, each cut to each length."""
        given = self._class_task(weights, positive, one_sided=True)
        if not len(given.caps) or not given.weights[given.target].any():
            return []
        learner, score = self._learner(positive, one_sided=True), np.zeros(len(given.target))
        tasks, found = list[DensityTask](), list[Hypothesis]()
        for _ in range(min(count, len(learner.rows))):
            tasks.append(task := _balanced(given, reweighted(given, score)[0]))
            found.append(learner.fit(task.weights, SETTINGS.brief_steps, avoid=[each.row for each in found]))
            presence = algorithms.bag_presence(task, found[-1])
            score += SETTINGS.finder_shrinkage * half_log_odds(presence, len(score), one_sided=True)
        concepts = zip(tasks, *self._space.concepts(found), strict=True)
        return [self._short(*concept, length) for concept in concepts for length in lengths]

    def shorten(
        self, point: Doubles, scale: Doubles, target: Mask, weights: Weights = None, *, length: int = 16
    ) -> ShortConcept:
        """An estimator's `point_` and `scale_`, cut down and refitted to a target and weights of its own."""
        return self._short(self._task(target, weights), point, scale, length)

    def _short(self, task: DensityTask, point: Doubles, scale: Doubles, length: int) -> ShortConcept:
        if not len(task.caps):
            raise ValueError("Every column is constant in the training bags, so there is no concept to find.")
        places, scales = _pruned(task, self._space.hypothesis(point, scale), length)
        columns, spans = self._space.kept[places].tolist(), self._space.unit[places].tolist()
        centres = point[columns].tolist()
        return ShortConcept(columns, centres, scales.tolist(), spans, task.target, task.weights)

    def _task(self, target: Mask, weights: Weights, *, one_sided: bool = False) -> DensityTask:
        own = (self._shares if weights is None else self._shares * weights)[self.sample]
        task = self._space.task(target[self.sample], own / (own.mean() if own.any() else 1))
        return task._replace(one_sided=one_sided)

    def _class_task(self, weights: Weights, positive: bool, *, one_sided: bool) -> DensityTask:
        weights = self._weights if weights is None else weights
        return self._task(self._target == positive, weights, one_sided=one_sided)

    def _learner(self, positive: bool, *, one_sided: bool) -> WeakLearner:
        if not self._learners:
            self._announce_omissions()
        if (positive, one_sided) not in self._learners:
            task = self._class_task(None, positive, one_sided=one_sided)
            limit, random = algorithms.brief_limit(task, SETTINGS.finder_scan_values), self._random
            rows, _ = algorithms.candidate_rows(task, limit, random())
            scale = algorithms.local_scale(task) if one_sided else algorithms.piloted_scale(task, random())
            self._learners[positive, one_sided] = WeakLearner(task, rows, scale)
        return self._learners[positive, one_sided]

    def _random(self) -> np.random.RandomState:
        """A fresh one each time, so that no result depends on the order of the calls."""
        return np.random.RandomState(self._seed)


def _balanced(task: DensityTask, weights: Doubles) -> DensityTask:
    """Give the classes equal weight. Otherwise a concept of the commoner would just take in every bag."""
    classes = task.target.astype(np.intp)
    totals = np.bincount(classes, weights, 2)
    return task._replace(weights=weights / np.where(totals > 0, totals, 1)[classes] * len(weights) / 2)


def _pruned(task: DensityTask, concept: Hypothesis, max_terms: int) -> tuple[NDArray[np.intp], Doubles]:
    """At least one and at most `max_terms` columns, strongest first, and their refitted scales."""

    def refitted(columns: NDArray[np.intp], scale: Doubles, max_steps: int) -> tuple[Any, Doubles, float]:
        """The columns and their new scales, from the one whose loss would cost the most; and the loss."""
        part = task._replace(values=task.values[columns], caps=task.caps[columns])
        fitted = fit_scale(part, Hypothesis(concept.point[columns], scale, np.nan), max_steps)
        without = fitted.scale * (1 - np.eye(len(columns)))
        losses = np.array([judged(part, fitted._replace(scale=each)).loss for each in without])
        order = np.argsort(-losses, kind="stable")
        return columns[order], fitted.scale[order], fitted.loss

    # At first, columns are ranked by what they add to the rows' distances. The 1 caps outliers.
    pairs = zip(task.values, concept.point, strict=True)
    shares = concept.scale**2 * [np.minimum((values - centre) ** 2, 1).mean() for values, centre in pairs]
    pool = np.argsort(-shares, kind="stable")[: SETTINGS.pruning_pool * max_terms]
    columns, scale, loss = refitted(pool, concept.scale[pool], SETTINGS.brief_steps)
    while len(columns) > max_terms:
        count = max(int(len(columns) * SETTINGS.pruning_kept), max_terms)
        columns, scale, loss = refitted(columns[:count], scale[:count], SETTINGS.brief_steps)
    penalty = max(SETTINGS.term_penalty, SETTINGS.term_penalty_share * loss)
    while len(columns) > 1:
        shorter = refitted(columns[:-1], scale[:-1], SETTINGS.refit_steps)
        if shorter[2] > loss + penalty:
            break
        columns, scale, loss = shorter
    return columns, np.abs(scale)
