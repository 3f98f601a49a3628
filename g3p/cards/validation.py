"""Repeating the selection in folds, to learn how many variables help and how far to trust their scores."""

import math
from collections.abc import Callable, Sequence
from operator import is_not

import numpy as np
from numpy.typing import NDArray

from g3p.cards.pricing import Term
from g3p.cards.regression import regress, with_intercept
from g3p.cards.selection import Draft, Selection
from g3p.records import replace
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask
from g3p.settings import CardSettings


class Validation:
    """Its lists have an entry for each number of variables beyond the kept ones, from 0."""

    def __init__(
        self, whole: Selection, kept: Sequence[Term], guide: Mask, random: np.random.Generator
    ) -> None:
        """The folds choose among the candidates of the `whole` run, which alone searches for rules."""
        self.slopes: list[float] = []  # by which the scores must be multiplied to be calibrated
        self._losses: list[Floats] = []  # per held-out case, once calibrated
        pool, objective, self._whole = whole.pool, whole.objective, whole
        units, self._settings = np.unique(pool.bags.ids, return_inverse=True)[1], pool.settings
        units = units if units.max() >= 2 * pool.settings.folds else np.arange(len(units))
        self._tests = _folds(units, guide, pool.settings, random)
        trainings = (replace(objective, weights=objective.weights * ~test) for test in self._tests)
        self._runs = [Selection(pool, each, kept) for each in trainings]
        held = np.concatenate([np.flatnonzero(test) for test in self._tests])
        weights = objective.weights[held] / np.bincount(held)[held]  # a case counts once, however often held
        self._objective = replace(objective, target=objective.target[held], weights=weights)
        self._units = np.unique(units[held], return_inverse=True)[1]

    def run(self, stop: Callable[[int], bool | None]) -> None:
        """All runs advance together, until more variables have clearly ceased to help."""
        judged: list[list[Draft]] = []
        while (not judged or self._may_improve()) and self._whole.grow(count := len(judged)):
            for run in self._runs:
                run.grow(count)
            judged.append([])
            for each in range(count + 1):  # a run that drops a variable changes its shorter cards too
                drafts = [run.drafts[min(each, len(run.drafts) - 1)] for run in self._runs]
                if not judged[each] or any(map(is_not, drafts, judged[each])):
                    judged[each] = drafts
                    self._judge(each, drafts)
            if stop(count + 1) and count:
                break
        del self._losses[len(self._whole.drafts) :]

    def _judge(self, count: int, drafts: list[Draft]) -> None:
        # Scores are centred, or a fold's own rate would count against it.
        folds = zip((each.fit.scores for each in drafts), self._runs, self._tests, strict=True)
        scores = np.concatenate(
            [own[test] - np.average(own, weights=run.objective.weights) for own, run, test in folds]
        )
        fit = regress(with_intercept(scores), self._objective, self._objective.curvature, within=1e-4)
        slope = max(float(fit.coefficients[1]), 0) if np.ptp(scores) > 1e-9 else 1.0
        self.slopes[count : count + 1] = [max(slope, self._settings.least_slope)]
        self._losses[count : count + 1] = [
            self._objective.losses(fit.scores if slope else self._objective.start)
        ]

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
