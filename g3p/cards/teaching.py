"""Labels for the made-up bags, from teachers that are trusted as far as they predict unseen labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from g3p.cards.objective import Objective
from g3p.cards.teachers import Teacher
from g3p.data.bags import Integers
from g3p.rules.node import Floats

FOLDS = 3
_LESSON = 6000  # the bags that the made-up ones are worth, if the labels are all noise
_EVENNESS = 2  # the pull of the teachers' shares towards each other, since a few bags cannot tell them apart


def taught(
    objective: Objective,
    seen: Floats,
    ids: np.ndarray,
    teachers: Sequence[Teacher],
    unaided: Callable[[Objective], float],
    random: np.random.Generator,
    stop: Callable[[], bool | None],
) -> Objective:
    """The objective with a target and a weight for each made-up bag; those follow the real ones, of `ids`.

    `seen` has the weights from which the teachers learn. Where the labels have no noise a teacher has nothing
    to add, so the lesson weighs as much as the teachers leave unexplained. Nor has it where a card is sure to
    do better alone: `unaided` bounds that card's loss.
    """
    real, folds = len(ids), _dealt(ids, objective.target[: len(ids)], random)
    opinions = np.zeros((len(seen), len(teachers)))
    for fold in range(FOLDS):
        held = np.flatnonzero(folds == fold)
        weights = seen.copy()
        weights[held] = 0
        if len(np.unique(objective.target[weights > 0])) < 2:
            continue
        for teacher, opinion in zip(teachers, opinions.T, strict=True):
            if stop():
                return objective
            scores = teacher(weights)
            scores = scores - np.average(scores, weights=objective.weights)  # a fold's own mean says nothing
            opinion[held] = scores[held]
            opinion[real:] += scores[real:] / FOLDS
    scores = _blended(opinions, objective)
    lesson = _LESSON * min(objective.losses(scores).sum() / objective.null_loss, 1)
    objective = objective.with_noise_of(scores)
    lesson *= expit(unaided(objective) - objective.losses(scores).sum())
    made_up = np.arange(len(seen)) >= real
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
