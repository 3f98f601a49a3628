"""Labels for the made-up bags, from teachers that are trusted as far as they predict unseen labels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from operator import call

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from g3p.cards.teachers import Teacher
from g3p.data.ranges import Integers
from g3p.records import replace
from g3p.rules.node import Floats
from g3p.runtime import muted
from g3p.tasks.task import Objective

FOLDS = 3
_LESSON = 6000  # the bags that the made-up ones are worth, if the labels are all noise
_EVENNESS = 2  # the pull of the teachers' shares towards each other, since a few bags cannot tell them apart


class Examination:
    """Folds on which teachers show their worth. The made-up bags follow the real ones, which have `ids`.

    `seen` has the weights from which the teachers learn.
    """

    def __init__(
        self,
        objective: Objective,
        seen: Floats,
        ids: np.ndarray,
        random: np.random.Generator,
        threads: int = 1,
    ) -> None:
        self._objective, self._seen, self.n_bags, self._threads = objective, seen, len(ids), threads
        self._folds = _dealt(ids, objective.target[: len(ids)], random)

    def opinions(self, teachers: Sequence[Teacher], stop: Callable[[], bool | None]) -> Floats | None:
        """Bags × teachers: held-out scores for the real bags. None if it is told to stop.

        On the made-up bags, a fit to all the labels counts as much as the folds' fits together.
        """
        real, found = self.n_bags, np.zeros((len(self._seen), len(teachers)))
        for fold in range(FOLDS + 1):
            held, weights = np.flatnonzero(self._folds == fold), self._seen.copy()
            weights[held] = 0
            if stop():
                return None
            if len(np.unique(self._objective.target[weights > 0])) > 1:
                with muted(), ThreadPoolExecutor(self._threads) as threads:
                    scores = np.column_stack(list(threads.map(call, teachers, repeat(weights))))
                scores -= scores[real:].mean(axis=0)  # a fold's own mean says nothing
                found[held] = scores[held]
                found[real:] += scores[real:] / (2 * FOLDS if fold < FOLDS else 2)
        return found

    def marks(self, opinions: Floats) -> Floats:
        """For each teacher, how its held-out scores correlate with the labels."""
        columns = np.column_stack([self._objective.target, opinions])
        moments = np.cov(columns, rowvar=False, aweights=self._objective.weights)
        return moments[0, 1:] / np.sqrt(moments[0, 0] * np.diag(moments)[1:]).clip(1e-300)

    def taught(self, opinions: Floats, unaided: Callable[[Objective], float]) -> Objective:
        """The objective with a target and a weight for each made-up bag.

        Where the labels have no noise a teacher has nothing to add, so the lesson weighs as much as the
        teachers leave unexplained. Nor has it where a card is sure to do better alone: `unaided` bounds that
        card's loss.
        """
        scores = _blended(opinions, self._objective)
        lesson = _LESSON * min(self._objective.losses(scores).sum() / self._objective.null_loss, 1)
        objective = self._objective.with_noise_of(scores)
        lesson *= expit(unaided(objective) - objective.losses(scores).sum())
        made_up = np.arange(len(scores)) >= self.n_bags
        return replace(
            objective,
            target=np.where(made_up, objective.expected(scores), objective.target),
            weights=np.where(made_up, lesson / made_up.sum(), objective.weights),
        )


def _dealt(ids: np.ndarray, target: Floats, random: np.random.Generator) -> Integers:
    """Per bag, its fold. The cases of one id stay together, and each fold gets labels of every kind."""
    groups = pd.factorize(ids, use_na_sentinel=False)[0]
    means = np.bincount(groups, target) / np.bincount(groups)
    return np.argsort(np.lexsort([random.random(len(means)), means]))[groups] % FOLDS


def _blended(opinions: Floats, objective: Objective) -> Floats:
    """The mixture of the teachers' held-out scores that fits the real labels best, less what luck gives."""
    weights, spread = objective.weights / objective.weights.sum(), objective.spread
    centred = opinions - weights @ opinions
    scaled = centred * spread / np.maximum(np.sqrt(weights @ centred**2), 1e-9 * spread)

    def scores(shares: Floats) -> Floats:
        return objective.start + spread * shares[0] + scaled @ shares[1:]

    def loss(shares: Floats) -> tuple[float, Floats]:
        uneven, residuals = shares[1:] - shares[1:].mean(), objective.derivatives(scores(shares))[0]
        prior = _EVENNESS * uneven @ uneven + shares[1:] @ shares[1:] / 10
        slopes = 2 * _EVENNESS * uneven + shares[1:] / 5 - residuals @ scaled
        return objective.losses(scores(shares)).sum() + prior, np.append(-spread * residuals.sum(), slopes)

    count = opinions.shape[1]
    found = minimize(loss, np.zeros(1 + count), jac=True, bounds=[(None, None), *[(0, None)] * count])
    saving = objective.null_loss - found.fun
    return scores(found.x * (1 - count / 2 / saving if saving > count / 2 else 0))  # James and Stein's factor
