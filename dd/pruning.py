"""Cutting a concept down to the columns that matter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd.kernels import Doubles, Task
from dd.likelihood import fit_scale, judged
from dd.space import Hypothesis

STEPS = 30  # of a refit after many columns have gone
STEPS_AFTER_ONE = 8
SLACK = 0.5  # the log-likelihood that a column must earn: what a column of noise gains on average
SLACK_SHARE = 0.003  # of the loss, on large data, where every trifle is significant


class _Cut(NamedTuple):
    columns: NDArray[np.intp]  # of the whole task
    task: Task
    concept: Hypothesis

    def keeping(self, places: NDArray[np.intp], max_steps: int) -> "_Cut":
        task = self.task._replace(cells=self.task.cells[places], caps=self.task.caps[places])
        start = self.concept._replace(point=self.concept.point[places], scale=self.concept.scale[places])
        return _Cut(self.columns[places], task, fit_scale(task, start, max_steps))

    def by_share(self) -> NDArray[np.intp]:
        """The places of the columns, from the one that adds most to the rows' distances."""
        pairs = zip(self.task.cells, self.concept.point, strict=True)
        squares = [np.minimum((cells - centre) ** 2, 1).mean() for cells, centre in pairs]  # 1 caps outliers
        return np.argsort(-(self.concept.scale**2) * squares, kind="stable")

    def by_strength(self) -> NDArray[np.intp]:
        """The places of the columns, from the one whose loss would cost the most likelihood."""
        without = self.concept.scale * (1 - np.eye(len(self.columns)))
        losses = [judged(self.task, self.concept._replace(scale=scale)).loss for scale in without]
        return np.argsort(np.negative(losses), kind="stable")


def pruned(task: Task, concept: Hypothesis, max_terms: int) -> tuple[NDArray[np.intp], Doubles]:
    """At least one and at most `max_terms` columns, strongest first, and their refitted scales."""
    cut = _Cut(np.arange(len(task.caps)), task, concept)
    cut = cut.keeping(cut.by_share()[: 2 * max_terms], STEPS)
    while len(cut.columns) > max_terms:
        cut = cut.keeping(cut.by_strength()[: max(len(cut.columns) * 3 // 4, max_terms)], STEPS)
    slack = max(SLACK, SLACK_SHARE * cut.concept.loss)
    order = cut.by_strength()
    while len(order) > 1:
        shorter = cut.keeping(order[:-1], STEPS_AFTER_ONE)
        if shorter.concept.loss > cut.concept.loss + slack:
            break
        cut, order = shorter, shorter.by_strength()
    return cut.columns[order], np.abs(cut.concept.scale[order])
