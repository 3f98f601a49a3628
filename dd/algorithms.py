"""The searches for one concept, under the names that Foulds & Frank give them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from dd.candidates import Map, Rows, log_densities, scan_blocks
from dd.kernels import Doubles, Task
from dd.likelihood import (
    bag_presence,
    fit_point_and_scale,
    fit_scale,
    judged,
    least_per_bag,
    most_likely_causes,
    on_row,
)
from dd.space import Hypothesis

Progress = Callable[[int, int], bool | None]
Optimiser = Callable[[Task, Hypothesis, int], Hypothesis]
Locate = Callable[["Search", Doubles], Hypothesis]

LEAST_GAIN = 1e-6  # relative; an iteration that gains less has converged


def unwatched(done: int, planned: int) -> None:
    """The progress callback of a fit that runs to its end."""


@dataclass(frozen=True)
class Search:
    task: Task
    rows: Rows  # the candidate points, or the starts
    scale: Doubles  # the initial one
    max_steps: int
    spread: Map = map
    progress: Progress = unwatched

    def densities(self, scale: Doubles) -> Doubles:
        return log_densities(scan_blocks(self.task, self.rows, scale, self.spread), self.task.weights)


def best_row(search: Search, scale: Doubles) -> Hypothesis:
    """QuickDD's point: the row of highest diverse density."""
    return on_row(search.task, search.rows[np.argmax(search.densities(scale))], scale)


def pointwise_mean(search: Search, scale: Doubles) -> Hypothesis:
    """PWDD's point: the mean of each positive bag's best row. In a nominal column, their commonest level."""
    task = search.task
    losses = np.full(task.cells.shape[1], np.inf)
    losses[task.members[search.rows]] = -search.densities(scale)
    best = task.members[least_per_bag(losses[task.members], task.offsets)]
    scanned = np.add.reduceat(np.isfinite(losses[task.members]), task.offsets[:-1]) / np.diff(task.offsets)
    voting = task.target & (scanned == scanned[task.target].max())  # of a sample, the bags that it has whole
    points, weights = task.cells[:, best[voting]].astype(np.float64), task.weights[voting]
    point = (points * weights).sum(axis=1) / weights.sum()
    for column in np.flatnonzero(task.caps == 1):
        point[column] = np.bincount(points[column].astype(np.intp), weights).argmax()
    return Hypothesis(point, scale, np.nan)


def no_scaling(search: Search, locate: Locate) -> Hypothesis:
    return judged(search.task, locate(search, search.scale))


def scaling_once(search: Search, locate: Locate) -> Hypothesis:
    """QuickDD's Scaling Once, and PWDD's Scaling Last."""
    return fit_scale(search.task, locate(search, search.scale), search.max_steps)


def iterative(search: Search, locate: Locate, max_iterations: int) -> Hypothesis:
    """Find the point and fit the scale by turns, for as long as the likelihood rises."""
    best = scaling_once(search, locate)
    for done in range(1, max_iterations):
        if search.progress(done, max_iterations):
            break
        found = fit_scale(search.task, locate(search, best.scale), search.max_steps)
        if not _gains(found, best):
            break
        best = found
    return best


def scaling_only(search: Search) -> Hypothesis:
    return _best_restart(search, lambda start: fit_scale(search.task, start, search.max_steps))


def scaling_first(search: Search) -> Hypothesis:
    return judged(search.task, pointwise_mean(search, scaling_only(search).scale))


def max_dd(search: Search) -> Hypothesis:
    return _best_restart(search, lambda start: fit_point_and_scale(search.task, start, search.max_steps))


def em_dd(search: Search, maximise: Optimiser, max_iterations: int) -> Hypothesis:
    """Of all starts, keep the one that ends with the fewest training errors, then with the least loss."""
    task = search.task

    def run(current: Hypothesis) -> Hypothesis:
        current = current._replace(loss=np.inf)
        for _ in range(max_iterations):
            found = maximise(most_likely_causes(task, current), current, search.max_steps)
            if not _gains(found, current):
                break
            current = found
        return judged(task, current)

    def errors(found: Hypothesis) -> tuple[float, float]:
        return task.weights[(bag_presence(task, found) > 0.5) != task.target].sum(), found.loss

    return _best_restart(search, run, errors)


def _gains(new: Hypothesis, old: Hypothesis) -> bool:
    return new.loss + LEAST_GAIN * max(new.loss, 1) < old.loss


def _best_restart(
    search: Search,
    run: Callable[[Hypothesis], Hypothesis],
    cost: Callable[[Hypothesis], tuple[float, float] | float] = attrgetter("loss"),
) -> Hypothesis:
    """Results are taken in the order of their starts, so the thread count cannot break a tie."""
    results = search.spread(lambda row: run(on_row(search.task, row, search.scale)), search.rows)
    return min(_until_stopped(results, len(search.rows), search.progress), key=cost)


def _until_stopped(results: Iterator[Hypothesis], total: int, progress: Progress) -> Iterator[Hypothesis]:
    for done, found in enumerate(results, 1):
        yield found
        if progress(done, total):
            return
