"""The searches for one concept, under the names that Foulds & Frank give them.

The likelihood of a concept comes first, then the candidate points, the searches, and the initial scale.
Boosting's parts are here too, so that `ConceptFinder` has them without scikit-learn.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dd import kernels
from dd.instances import LANES, Hypothesis, Mask, offsets_of, padded, rows_of
from dd.kernels import DensityTask, Doubles, Singles
from dd.settings import SETTINGS

Rows = NDArray[np.intp]
Map = Callable[..., Iterator[Any]]
Progress = Callable[[int, int], bool | None]
Optimiser = Callable[[DensityTask, Hypothesis, int], Hypothesis]
Locate = Callable[["Search", Doubles], Hypothesis]

# The size of a scan's blocks changes no result.
BLOCK_GAINS = 2**24  # the most entries, of four bytes, in one block
BLOCK_VALUES = 2**16  # a block's candidates should stay in the processor's cache


def on_row(task: DensityTask, row: int, scale: Doubles) -> Hypothesis:
    """The concept centred on a row of the data, not yet judged."""
    return Hypothesis(task.values[:, task.members[row]].astype(np.float64), scale, np.nan, int(row))


def fit_scale(task: DensityTask, start: Hypothesis, max_steps: int) -> Hypothesis:
    scale, loss = kernels.minimise(task, start.point, start.scale, max_steps)
    return start._replace(scale=scale, loss=loss)


def fit_point_and_scale(task: DensityTask, start: Hypothesis, max_steps: int) -> Hypothesis:
    free, loss = kernels.minimise(task, start.point, np.concatenate([start.scale, start.point]), max_steps)
    return Hypothesis(free[len(start.scale) :], free[: len(start.scale)], loss)


def judged(task: DensityTask, hypothesis: Hypothesis) -> Hypothesis:
    return fit_scale(task, hypothesis, 0)


def row_distances(task: DensityTask, hypothesis: Hypothesis) -> Doubles:
    """Per row of the data, its squared and scaled distance from the point."""
    factors = np.minimum(hypothesis.scale**2, kernels.LARGEST).astype(np.float32)
    distinct = np.empty(task.values.shape[1], np.float32)
    kernels.distances(task.values, task.caps, hypothesis.point.astype(np.float32), factors, distinct)
    return distinct[task.members].astype(np.float64)


def presence(distances: Doubles, offsets: NDArray[np.int64], *, noisy_or: bool) -> Doubles:
    """Per bag, the probability that it holds a concept from which its rows lie at these distances."""
    if not noisy_or:
        return np.exp(-np.minimum.reduceat(distances, offsets[:-1]))
    with np.errstate(divide="ignore"):
        return 0.0 - np.expm1(np.add.reduceat(np.log1p(-np.exp(-distances)), offsets[:-1]))


def bag_presence(task: DensityTask, hypothesis: Hypothesis) -> Doubles:
    return presence(row_distances(task, hypothesis), task.offsets, noisy_or=task.noisy_or)


def least_per_bag(values: Doubles, offsets: NDArray[np.int64]) -> NDArray[np.intp]:
    """Per bag, the first of its rows with the least value."""
    least = np.repeat(np.minimum.reduceat(values, offsets[:-1]), np.diff(offsets))
    rows = np.flatnonzero(values == least)
    return rows[np.searchsorted(rows, offsets[:-1])]


def most_likely_causes(task: DensityTask, hypothesis: Hypothesis) -> DensityTask:
    """The task in which each bag keeps only its row nearest to the concept."""
    causes = task.members[least_per_bag(row_distances(task, hypothesis), task.offsets)]
    return _of_rows(task, causes, np.ones(len(causes), np.int64))


def _of_rows(task: DensityTask, members: NDArray[np.uint32], sizes: NDArray[np.int64]) -> DensityTask:
    """The task with only these rows, in bags of these sizes."""
    distinct, places = np.unique(members, return_inverse=True)
    values = padded(task.values, distinct)
    return task._replace(values=values, members=places.astype(np.uint32), offsets=offsets_of(sizes))


def candidate_limit(task: DensityTask, *, kept: bool) -> int:
    """A limit that keeps a scan's time linear in the rows, and its memory bounded."""
    limit = max(SETTINGS.scan_pairs // len(task.members), SETTINGS.min_candidates)
    return min(limit, max(SETTINGS.kept_scan_entries // len(task.target), LANES)) if kept else limit


def brief_limit(task: DensityTask, values: int) -> int:
    """A limit for a scan that should read about so many values, but that still has room for a typical bag."""
    least = np.clip(np.median(np.diff(task.offsets)), SETTINGS.min_brief_candidates, SETTINGS.min_candidates)
    return int(max(values // (len(task.members) * (len(task.caps) + SETTINGS.row_cost)), least))


def distinct_rows(task: DensityTask, bags: NDArray[np.intp]) -> Rows:
    """The rows of the given bags, in that order, less those that repeat an earlier one."""
    rows = rows_of(task.offsets, bags)
    return rows[np.sort(np.unique(task.members[rows], return_index=True)[1])]


def candidate_rows(task: DensityTask, limit: int, random: np.random.RandomState) -> tuple[Rows, bool]:
    """The distinct rows of the positive bags, or a sample of them; and whether it is a sample.

    Half of a sample is whole bags, since each is sure to hold a row of the concept, however rare those are.
    The rest is drawn row by row, for variety.
    """
    bags = np.flatnonzero(task.target)
    rows = distinct_rows(task, bags)
    if len(rows) <= limit:
        return rows, False
    drawn = distinct_rows(task, random.permutation(bags))
    owners = np.searchsorted(task.offsets, drawn, "right")
    whole = np.flatnonzero(owners == owners[limit // 2])[-1] + 1
    ordered = np.concatenate([random.permutation(drawn[:whole]), random.permutation(drawn[whole:])])
    return np.sort(ordered[:limit]), True


def scan_blocks(task: DensityTask, rows: Rows, scale: Doubles, spread: Map = map) -> Iterator[Singles]:
    """`kernels.scan` of the rows, block by block. The blocks do not depend on how they are `spread`."""
    fitting = min(BLOCK_GAINS // len(task.target), max(BLOCK_VALUES // max(len(scale), 1), 4 * LANES))
    size = max(fitting // LANES, 1) * LANES

    def block(start: int) -> Singles:
        members = task.members[rows[start : start + size]]
        return kernels.scan(task, padded(task.values, members), scale)[:, : len(members)].copy()

    return spread(block, range(0, len(rows), size))


def log_densities(blocks: Iterable[Singles], weights: Doubles) -> Doubles:
    """Per candidate of a scan, the logarithm of its diverse density: its weighted log-likelihood."""
    return np.concatenate([kernels.weighted_sum(gains, weights) for gains in blocks])


def sample_shares(sizes: NDArray[np.int64], target: Mask, random: np.random.RandomState) -> Doubles:
    """Per bag, how many of its class it stands for in a sample: 0 if left out or empty, 1 on small data.

    A bag that would alone exceed the sample, among far smaller ones, is left out: it has only one label.
    """
    shares = np.zeros(len(target))
    for members in filter(len, (np.flatnonzero(side & (sizes > 0)) for side in (target, ~target))):
        most = max(SETTINGS.sample_rows, SETTINGS.min_sample_bags * np.median(sizes[members]))
        drawn = random.permutation(members[sizes[members] <= most])
        fitting = int(np.searchsorted(np.cumsum(sizes[drawn]), SETTINGS.sample_rows, "right"))
        drawn = drawn[: max(fitting, SETTINGS.min_sample_bags)]
        shares[drawn] = len(members) / len(drawn)
    return shares


@dataclass(frozen=True)
class Search:
    task: DensityTask
    rows: Rows  # the candidate points, or the starts
    scale: Doubles  # the initial one
    max_steps: int
    spread: Map = map
    progress: Progress = lambda done, planned: None

    def densities(self, scale: Doubles) -> Doubles:
        return log_densities(scan_blocks(self.task, self.rows, scale, self.spread), self.task.weights)


def best_row(search: Search, scale: Doubles) -> Hypothesis:
    """QuickDD's point: the row of highest diverse density."""
    return on_row(search.task, search.rows[np.argmax(search.densities(scale))], scale)


def pointwise_mean(search: Search, scale: Doubles) -> Hypothesis:
    """PWDD's point: the mean of each positive bag's best row. In a categorical column, it is their mode."""
    task = search.task
    losses = np.full(task.values.shape[1], np.inf)
    losses[task.members[search.rows]] = -search.densities(scale)
    best = task.members[least_per_bag(losses[task.members], task.offsets)]
    scanned = np.add.reduceat(np.isfinite(losses[task.members]), task.offsets[:-1]) / np.diff(task.offsets)
    voting = task.target & (scanned == scanned[task.target].max())  # of a sample, the bags that it has whole
    points, weights = task.values[:, best[voting]].astype(np.float64), task.weights[voting]
    point = (points * weights).sum(axis=1) / weights.sum()
    for column in np.flatnonzero(task.caps == 1):
        point[column] = np.bincount(points[column].astype(np.intp), weights).argmax()
    return Hypothesis(point, scale, np.nan)


def iterative(search: Search, locate: Locate, max_iterations: int = 1) -> Hypothesis:
    """Find the point and fit the scale by turns, for as long as the likelihood rises.

    One turn is QuickDD's Scaling Once, and PWDD's Scaling Last.
    """
    best = fit_scale(search.task, locate(search, search.scale), search.max_steps)
    for done in range(1, max_iterations):
        if search.progress(done, max_iterations):
            break
        found = fit_scale(search.task, locate(search, best.scale), search.max_steps)
        if not _gains(found, best):
            break
        best = found
    return best


def from_every_row(search: Search, optimise: Optimiser, cost: Any = attrgetter("loss")) -> Hypothesis:
    """QuickDD's Scaling Only, or maxDD if the point is optimised too. The start of least `cost` wins."""

    def results() -> Iterator[Hypothesis]:  # in the order of their starts, so that threads break no tie
        starts = (on_row(search.task, row, search.scale) for row in search.rows)
        ends = search.spread(lambda start: optimise(search.task, start, search.max_steps), starts)
        for done, found in enumerate(ends, 1):
            yield found
            if search.progress(done, len(search.rows)):
                return

    return min(results(), key=cost)


def em_dd(search: Search, maximise: Optimiser, max_iterations: int) -> Hypothesis:
    """Of all starts, keep the one that ends with the fewest training errors, then with the least loss."""

    def run(task: DensityTask, current: Hypothesis, max_steps: int) -> Hypothesis:
        current = current._replace(loss=np.inf)
        for _ in range(max_iterations):
            found = maximise(most_likely_causes(task, current), current, max_steps)
            if not _gains(found, current):
                break
            current = found
        return judged(task, current)

    def errors(found: Hypothesis) -> tuple[float, float]:
        wrong = (bag_presence(search.task, found) > 0.5) != search.task.target
        return search.task.weights[wrong].sum(), found.loss

    return from_every_row(search, run, errors)


def _gains(new: Hypothesis, old: Hypothesis) -> bool:
    return new.loss + SETTINGS.iteration_tolerance * max(new.loss, 1) < old.loss


class WeakLearner:
    """Scaling Once for one class. The scan does not depend on the weights, so every round shares it."""

    def __init__(self, task: DensityTask, rows: Rows, scale: float, spread: Map = map) -> None:
        self.task, self.rows, self.scale = task, rows, np.full(len(task.caps), scale)
        self.gains = list(scan_blocks(task, rows, self.scale, spread))

    def fit(self, weights: Doubles, max_steps: int, avoid: Sequence[int | None] = ()) -> Hypothesis:
        """The likeliest concept under these bag weights that lies on no row in `avoid`."""
        densities = log_densities(self.gains, weights)
        densities[np.isin(self.rows, np.array(avoid))] = -np.inf
        start = on_row(self.task, self.rows[np.argmax(densities)], self.scale)
        return fit_scale(self.task._replace(weights=weights), start, max_steps)


def half_log_odds(presence: Doubles, n_bags: int, *, one_sided: bool) -> Doubles:
    """A concept's vote for its own class, smoothed so that it stays finite."""
    probability = (1 + presence) / 2 if one_sided else presence
    return np.log((n_bags * probability + 1) / (n_bags * (1 - probability) + 1)) / 2


def reweighted(task: DensityTask, score: Doubles) -> tuple[Doubles, float]:
    """AdaBoost's weights for these half log-odds, with mean 1, and the logarithm of its exponential loss."""
    exponents = np.where(task.target, -score, score)
    weights = task.weights * np.exp(exponents - exponents.max())
    return weights / weights.mean(), float(np.log(weights.sum()) + exponents.max())


def local_scale(task: DensityTask) -> float:
    """The scale at which a concept on a typical row just misses the typical bag, and reaches nearer ones."""
    return _scale_range(task)[1]


def piloted_scale(task: DensityTask, random: np.random.RandomState) -> float:
    """The paper's 1, unless a brief Scaling Once does clearly better from another scale.

    The others run from one at which a concept takes in most rows up to `local_scale`.
    """
    shares = sample_shares(sizes := np.diff(task.offsets), task.target, random)
    if len(bags := np.flatnonzero(shares)) < len(shares):
        task = _of_rows(task, task.members[rows_of(task.offsets, bags)], sizes[bags])
        task = task._replace(target=task.target[bags], weights=(task.weights * shares)[bags])
    rows, _ = candidate_rows(task, brief_limit(task, SETTINGS.pilot_scan_values), random)

    def loss(scale: float) -> float:
        search = Search(task, rows, np.full(len(task.caps), scale), SETTINGS.brief_steps)
        return iterative(search, best_row).loss * (1 if scale == 1 else SETTINGS.pilot_margin)

    broad, local = _scale_range(task)
    others = np.geomspace(min(broad, local / 2), local, SETTINGS.pilot_scales)
    return min([1.0, *others.tolist()], key=loss)


def _scale_range(task: DensityTask) -> tuple[float, float]:
    ones, to_rows, to_bags = np.ones(len(task.caps)), [], []
    for row in np.unique(np.linspace(0, len(task.members) - 1, SETTINGS.probe_rows).astype(np.intp)):
        distances = row_distances(task, on_row(task, row, ones))
        # A copy of the row is at distance 0 whatever the scale, so it says nothing about which is right.
        nearest = np.minimum.reduceat(np.where(distances > 0, distances, np.inf), task.offsets[:-1])
        if len(nearest := nearest[np.isfinite(nearest)]):
            apart = distances[distances > 0]
            cap = SETTINGS.distance_cap * np.median(apart[:: len(apart) // SETTINGS.probe_distances + 1])
            to_rows.append(np.minimum(distances, cap).mean())
            to_bags.append(np.median(nearest))
    if not to_bags:
        return 1.0, 1.0
    broad, local = SETTINGS.row_distance / np.median(to_rows), SETTINGS.bag_distance / np.median(to_bags)
    return float(np.sqrt(broad)), float(np.sqrt(local))
