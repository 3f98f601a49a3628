"""Boosted QuickDD: Real AdaBoost with Scaling Once as the weak learner."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from dd.algorithms import (
    Map,
    Progress,
    Rows,
    bag_presence,
    fit_scale,
    local_scale,
    log_densities,
    on_row,
    scan_blocks,
)
from dd.estimators import DiverseDensity
from dd.instances import FeatureSpace, Hypothesis, Instances, random_source
from dd.kernels import DensityTask, Doubles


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
    return logit((n_bags * probability + 1) / (n_bags + 2)) / 2


def reweighted(task: DensityTask, score: Doubles) -> tuple[Doubles, float]:
    """AdaBoost's weights for these half log-odds, with mean 1, and the logarithm of its exponential loss."""
    exponents = np.where(task.target, -score, score)
    weights = task.weights * np.exp(exponents - exponents.max())
    return weights / weights.mean(), float(np.log(weights.sum()) + exponents.max())


@dataclass(eq=False, repr=False)
class BoostedDD(DiverseDensity):
    """A sum of concepts, each of which votes for one class. Round 0 is the class prior.

    rounds: the most concepts.
    shrinkage: the share of each concept's half log-odds that is added, above 0 and at most 1.
    early_stop: end before the first round that would raise the exponential loss on the training bags.
    symmetric: seek a concept for either class in each round, and keep the likelier.
    one_sided: let a concept abstain on bags that are far from it, rather than vote against its class.

    Once fitted it has, with one entry for each round:

    points_, scales_, rows_: the concepts in the data's units, and the training rows that they lie on.
    votes_: 1 for a concept of the positive class, −1 for one of the negative.

    and `prior_` (round 0's half log-odds), `accuracy_` (on the training bags, from round 0), `n_bags_`,
    `initial_scale_` and `sampled_`.
    """

    rounds: int = 100
    shrinkage: float = 0.5
    _: KW_ONLY
    initial_scale: float | str = "auto"
    max_steps: int = 30
    early_stop: bool = True
    symmetric: bool = True
    one_sided: bool = True

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """The predictions after round 0, round 1 and so on."""
        return (self._labelled(expit(2 * score)) for score in self._scores(self._instances(X)))

    def check_parameters(self) -> None:
        super().check_parameters()
        if not (isinstance(self.shrinkage, Real) and 0 < self.shrinkage <= 1):
            raise ValueError(f"shrinkage must be above 0 and at most 1, not {self.shrinkage!r}.")

    def _learn(
        self, space: FeatureSpace, task: DensityTask, numbers: Rows, spread: Map, progress: Progress
    ) -> None:
        task = task._replace(one_sided=bool(self.one_sided))
        self.n_bags_ = len(task.target)
        self.prior_ = float(logit((task.weights[task.target].sum() + 1) / (self.n_bags_ + 2)) / 2)
        self.initial_scale_ = local_scale(task) if self.initial_scale == "auto" else float(self.initial_scale)
        sides = {
            vote: task._replace(target=task.target == (vote > 0))
            for vote in ((1, -1) if self.symmetric else (1,))
        }
        candidates = self._candidates(list(sides.values()), random_source(self.random_state), kept=True)
        learners = {
            vote: WeakLearner(own, rows, self.initial_scale_, spread)
            for (vote, own), rows in zip(sides.items(), candidates, strict=True)
        }
        score = np.full(self.n_bags_, self.prior_)
        weights, loss = reweighted(task, score)
        found, votes, accuracy = [], [], [np.mean(task.target == (score > 0))]
        for done in range(1, self.rounds + 1):
            fit = partial(WeakLearner.fit, weights=weights, max_steps=int(self.max_steps))
            rivals = zip(learners, spread(fit, learners.values()), strict=True)
            vote, concept = min(rivals, key=lambda rival: rival[1].loss)
            score, before = score + self._added(vote, bag_presence(task, concept)), loss
            weights, loss = reweighted(task, score)
            if self.early_stop and done > 1 and loss >= before:
                break
            found.append(concept)
            votes.append(vote)
            accuracy.append(np.mean(task.target == (score > 0)))
            if progress(done, self.rounds):
                break
        self.points_, self.scales_ = space.concepts(found)
        self.rows_ = numbers[np.array([each.row for each in found])]
        self.votes_, self.accuracy_ = np.array(votes), np.array(accuracy)

    def _added(self, vote: int, presence: Doubles) -> Doubles:
        return vote * self.shrinkage * half_log_odds(presence, self.n_bags_, one_sided=self.one_sided)

    def _scores(self, instances: Instances) -> Iterator[Doubles]:
        added = map(self._added, self.votes_, self._presences(instances, self.points_, self.scales_))
        return accumulate(added, initial=np.full(len(instances), self.prior_))

    def _probability(self, instances: Instances) -> Doubles:
        return expit(2 * deque(self._scores(instances), maxlen=1)[0])
