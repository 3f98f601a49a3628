"""Repeating the selection in folds, to learn how many variables help and how far to trust their scores."""

import math
from collections.abc import Callable, Sequence
from operator import is_not

import numpy as np
from numpy.random import Generator

from g3p.arrays import Floats, Integers, Mask
from g3p.cards.regression import regress, with_intercept
from g3p.cards.selection import Draft, Selection
from g3p.data.bags import Bags
from g3p.data.ids import entities
from g3p.records import replace
from g3p.settings import CardSettings


def fair_shares(guide: Mask, most: int, random: Generator) -> Floats:
    """Per case, how many it stands for in a sample of at most `most`: 0 if left out, and 1 if all fit.

    The rarer side of `guide` may fill half of the sample, so that it is not thinned before the other is.
    """
    shares, room = np.zeros(len(guide)), most
    sides = sorted((np.flatnonzero(guide == side) for side in (True, False)), key=len)
    for sides_left, members in zip((2, 1), sides, strict=True):
        if count := min(len(members), room // sides_left):
            shares[random.permutation(members)[:count]] = len(members) / count
        room -= count
    return shares


def held_out_cases(bags: Bags, guide: Mask, settings: CardSettings, random: Generator) -> list[Mask]:
    """Those of each fold. Only as many folds are run as it takes to hold out enough cases."""
    units = _units(bags, settings)
    shares = np.bincount(units, guide) / np.bincount(units)
    rarer, folds = max(min(guide.sum(), (~guide).sum()), 1), min(settings.folds, len(shares))
    dealt = np.argsort(np.lexsort([random.random(len(shares)), shares]))[units] % folds
    return [dealt == fold for fold in range(folds)][: max(math.ceil(settings.held_out * folds / rarer), 2)]


def _units(bags: Bags, settings: CardSettings) -> Integers:
    """The cases of one id stay together, unless there are too few ids."""
    units = np.unique(entities(bags.ids), return_inverse=True)[1]
    return units if units.max() >= 2 * settings.folds else np.arange(len(units))


class Validation:
    """Its lists have an entry for each number of variables beyond the kept ones, from 0."""

    def __init__(self, whole: Selection, folds: Sequence[Selection], tests: Sequence[Mask]) -> None:
        self.slopes: list[float] = []  # by which the scores must be multiplied to be calibrated
        self._losses: list[np.ndarray] = []  # per held-out id, once calibrated
        self._whole, self._folds, self._tests, self._settings = whole, folds, tests, whole.pool.settings
        objective, held = whole.objective, np.concatenate([np.flatnonzero(test) for test in tests])
        self._objective = replace(objective, target=objective.target[held], weights=objective.weights[held])
        self._units = np.unique(_units(whole.pool.bags, self._settings)[held], return_inverse=True)[1]

    def run(self, stop: Callable[[int], bool | None]) -> None:
        """All runs advance together, until more variables have ceased to help."""
        judged: list[list[Draft]] = []
        while (not judged or self._may_improve()) and self._whole.grow(count := len(judged)):
            for fold in self._folds:
                fold.grow(count)
            judged.append([])
            for each in range(count + 1):  # a run that drops a variable changes its shorter cards too
                drafts = [fold.drafts[min(each, len(fold.drafts) - 1)] for fold in self._folds]
                if not judged[each] or any(map(is_not, drafts, judged[each])):
                    judged[each] = drafts
                    self._judge(each, drafts)
            if stop(count + 1) and count:
                break
        del self._losses[len(self._whole.drafts) :]

    def _judge(self, count: int, drafts: list[Draft]) -> None:
        # Each fold's scores are centred, or its own rate would count against it.
        runs, objective = zip(drafts, self._folds, self._tests, strict=True), self._objective
        own = ((draft.fit.scores, fold.objective.weights, test) for draft, fold, test in runs)
        scores = np.concatenate([each[test] - np.average(each, weights=w) for each, w, test in own])
        fit = regress(with_intercept(scores), objective, objective.curvature, within=1e-4)
        slope = max(float(fit.coefficients[1]), 0) if np.ptp(scores) > 1e-9 else 1.0
        losses = objective.losses(fit.scores if slope else objective.start)
        self.slopes[count : count + 1] = [max(slope, self._settings.least_slope)]
        self._losses[count : count + 1] = [np.bincount(self._units, losses)]

    @property
    def chosen(self) -> int:
        """The number of variables with the least loss, once each doubling of them has been charged for."""
        return int(self._excess(self._settings.doubling)[0].argmin())

    @property
    def longest(self) -> int:
        """The most variables that are not clearly worse than the best."""
        excess, errors = self._excess(0)
        return max(int(np.flatnonzero(excess <= errors)[-1]), self.chosen)

    def _may_improve(self) -> bool:
        excess, errors = self._excess(self._settings.doubling)
        least, most = self._settings.patience
        return len(excess) - 1 - self.chosen < (least if excess[-1] > errors[-1] else most)

    def _excess(self, charge: float) -> tuple[np.ndarray, Floats]:
        """How far the logarithm of each card's loss is above the best's, and the standard error of that.

        A card twice as long is charged a share of what the best gains.
        """
        losses, counts, objective = np.array(self._losses), np.arange(len(self._losses)), self._objective
        sums = _smoothed(losses, self._settings.smoothing)
        if sums[0] - sums.min() <= objective.dispersion(np.full(len(self._units), objective.start)):
            return counts * 1.0, np.zeros(len(counts))  # calibration alone may gain a nat
        sums += self._settings.negligible * sums[0]
        logs = np.log(sums) + charge * np.log(sums[0] / sums.min()) * np.log2(2 + counts)
        best = logs.argmin()
        return logs - logs[best], _errors(losses - losses[best]) / sums[best] * (counts > 0)


def _smoothed(losses: Floats, width: float) -> Floats:
    """A dip may be luck, so each card's total moves towards those of like length, as far as noise allows."""
    lengths = np.arange(len(losses)) + 1e-3
    weights = np.exp(-((np.log(lengths[:, None] / lengths) / width) ** 2) / 2) / lengths
    moves = weights @ losses / weights.sum(axis=1, keepdims=True) - losses
    return losses.sum(axis=1) + moves.sum(axis=1).clip(-2 * _errors(moves), 2 * _errors(moves))


def _errors(differences: Floats) -> Floats:
    """The standard error of each row's sum."""
    return differences.std(axis=1) * np.sqrt(differences.shape[1])
