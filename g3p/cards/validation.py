"""Repeating the selection in folds, to learn how many variables help and how far to trust their scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.cards.regression import regress, with_intercept
from g3p.cards.selection import Role, Selection
from g3p.records import replace
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask
from g3p.settings import CardSettings
from g3p.tasks.task import Objective


class Validation:
    """Its lists have an entry for each number of variables beyond the kept ones, from 0."""

    def __init__(
        self,
        selection: Callable[[Floats, Role], Selection],
        objective: Objective,
        ids: NDArray[Any],
        guide: Mask,
        settings: CardSettings,
        random: np.random.Generator,
    ) -> None:
        self.slopes: list[float] = []  # by which the scores must be multiplied to be calibrated
        self._losses: list[Floats] = []  # per held-out case, once calibrated
        units = pd.factorize(ids)[0]
        units = units if units.max() >= 2 * settings.folds else np.arange(len(ids))
        self._tests = _folds(units, guide, settings, random)
        self._runs = [selection(objective.weights * ~test, "fold") for test in self._tests]
        self._scout = selection(objective.weights, "scout").drafts()
        held = np.concatenate([np.flatnonzero(test) for test in self._tests])
        weights = objective.weights[held] / np.bincount(held)[held]  # a case counts once, however often held
        self._objective = replace(objective, target=objective.target[held], weights=weights)
        self._units, self._settings = pd.factorize(units[held])[0], settings

    def run(self, stop: Callable[[int], bool | None]) -> None:
        """All folds advance together, until more variables have clearly ceased to help."""
        paths, by_fold = [run.drafts() for run in self._runs], dict[int, Floats]()
        while not self._losses or self._may_improve():
            next(self._scout, None)
            drafts = [next(path, None) for path in paths]
            if not any(drafts):
                break
            for fold, (run, draft) in enumerate(zip(self._runs, drafts, strict=True)):
                if draft:  # centred, or a fold's own rate would count against it
                    centre = np.average(draft.fit.scores, weights=run.objective.weights)
                    by_fold[fold] = draft.fit.scores[self._tests[fold]] - centre
            scores = np.concatenate(list(by_fold.values()))
            fit = regress(with_intercept(scores), self._objective, self._objective.curvature, within=1e-4)
            slope = max(float(fit.coefficients[1]), 0) if np.ptp(scores) > 1e-9 else 1.0
            self.slopes.append(max(slope, self._settings.least_slope))
            self._losses.append(self._objective.losses(fit.scores if slope else self._objective.start))
            if stop(len(self._losses)) and len(self._losses) > 1:
                break

    @property
    def chosen(self) -> int:
        """The fewest variables whose loss, with a charge for each, is within noise of the best's."""
        return self._as_good(self._settings.errors, self._settings.trifle)[0]

    @property
    def longest(self) -> int:
        """The most variables that are not clearly worse than the best."""
        return max(self._as_good(1, 0)[-1], self.chosen)

    def _as_good(self, errors: float, trifle: float) -> list[int]:
        """Those within so many standard errors of the best, if each variable costs a `trifle` of its gain.

        A dip in the losses may be luck, so a card counts as no better than the next few are on average.
        """
        ahead = (np.mean(self._losses[n : 2 + n + n // 2], axis=0) for n in range(len(self._losses)))
        steady = [max(pair, key=np.sum) for pair in zip(self._losses, ahead, strict=True)]
        sums, objective = np.sum(steady, axis=1), self._objective
        if (gain := sums[0] - sums.min()) <= objective.dispersion(np.full(len(self._units), objective.start)):
            return [0]  # since calibration alone may gain a nat
        best = (sums := sums + trifle * gain * np.arange(len(sums))).argmin()
        margins = [errors * self._error(each - steady[best]) for each in steady]
        return [count for count in range(1, len(sums)) if sums[count] <= sums[best] + margins[count]] or [0]

    def _may_improve(self) -> bool:
        chosen = self.chosen
        if (further := len(self._losses) - 1 - chosen) < self._settings.patience:
            return True
        gains, gained = (
            self._losses[chosen] - self._losses[-1],
            (self._losses[0] - self._losses[chosen]).sum(),
        )
        return bool(chosen and gains.sum() + self._error(gains) > self._settings.trifle * gained * further)

    def _error(self, differences: Floats) -> float:
        """The standard error of their sum, where the cases of one id go together."""
        sums = np.bincount(self._units, differences)
        return float(sums.std() * np.sqrt(len(sums)))


def _folds(
    units: NDArray[np.intp], guide: Mask, settings: CardSettings, random: np.random.Generator
) -> list[Mask]:
    """The cases of one id stay together. As many folds are run as it takes to hold out enough cases."""
    shares = np.bincount(units, guide) / np.bincount(units)
    rarer, folds = max(min(guide.sum(), (~guide).sum()), 1), min(settings.folds, len(shares))
    deals = (np.argsort(np.lexsort([random.random(len(shares)), shares])) for _ in range(settings.repeats))
    tests = [dealt[units] % folds == fold for dealt in deals for fold in range(folds)]
    return tests[: max(math.ceil(settings.held_out * folds / rarer), 2)]
