"""The scorecard for numbers, as a scikit-learn regressor."""

import logging
import math
import os
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from g3p.cards.fitting import Found
from g3p.data.table import counted
from g3p.learners.card_settings import CardEstimator, Rules
from g3p.learners.problem import Progress, StopLatch
from g3p.learners.spaces import Names
from g3p.metrics.counts import effective_count
from g3p.models.card import Training
from g3p.models.numeric_card import NumericCard, NumericCardModel
from g3p.rules.node import Floats, Mask
from g3p.tasks.numeric import Squared, checked_numbers
from g3p.tasks.task import checked_weights

logger = logging.getLogger(__name__)

_TAIL = 0.01  # of the labels, at each end; at least one
_WILD = 10  # times the range of the others, beyond which a label is a slip or a code, not a long tail


class ScorecardRegressor(RegressorMixin, CardEstimator):
    """A base value, and a round amount in the label's units for each rule that holds.

    The parameters are those of `ScorecardClassifier`, less the ones about classes. `increasing` and
    `decreasing` name the columns in which the prediction may only rise, or only fall.

    Attributes
    ----------
    base_, rules_, points_
        The prediction where no rule holds; the rules; and the amount of each.
    front_
        The card of each size as a DataFrame, with figures from the training bags. `pick` takes its index.
    """

    def __init__(
        self,
        max_rules: int | None = None,
        *,
        max_size: int | None = None,
        grammar: str | os.PathLike[str] = "rich",
        increasing: Names = None,
        decreasing: Names = None,
        keep: Rules = None,
        only_keep: bool = False,
        random_state: Any = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.max_rules = max_rules
        self.max_size = max_size
        self.grammar = grammar
        self.increasing = increasing
        self.decreasing = decreasing
        self.keep = keep
        self.only_keep = only_keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None) -> Self:
        """Learn from bags, with one number and optionally one weight for each. See `ScorecardClassifier`."""
        bags = self._training_bags(X, y, sample_weight)
        labels, weights = checked_numbers(y, len(bags)), checked_weights(sample_weight, len(bags))
        if not weights.all():
            bags, labels, weights = bags[weights > 0], labels[weights > 0], weights[weights > 0]
        seed, latch = self._seed(), StopLatch(progress)
        training, (tamed, sane) = Training(bags, labels, weights), _tamed(labels)
        if not np.ptp(tamed):
            model = NumericCardModel.of([NumericCard.of([], tamed[0], training)], 0)
        else:
            objective, unit = _objective(tamed[sane], weights[sane])
            seen = bags if sane.all() else bags[sane]
            front = self._front(seen, objective, _upper_half(tamed[sane]), self._kept(), seed, latch)
            cards = [_card(found, unit, tamed, weights * sane, training) for found in front.cards]
            model = NumericCardModel.of(cards, front.chosen)
        return self._adopt(self._described(model, bags, seed, latch))

    def predict(self, X: Any) -> Floats:
        return self._fitted().predict(self._conformed(X))

    @property
    def base_(self) -> float:
        model = self._fitted()
        assert isinstance(model, NumericCardModel)
        return model.base


def _tamed(labels: Floats) -> tuple[Floats, Mask]:
    """The labels, with any that lies far beyond nearly all the others drawn in; and those to learn from."""
    rising, tail = np.sort(labels), math.ceil(_TAIL * len(labels))
    low, high = rising[min(tail, len(labels) - 1)], rising[-min(tail + 1, len(labels))]
    if low >= high:  # the few that differ are all that there is to learn
        return labels, np.ones(len(labels), bool)
    reach = high / 2 - low / 2
    tamed = labels.clip(low - reach, high + reach)
    sane = np.abs(labels / 2 - tamed / 2) <= _WILD * reach
    said = {
        f"drawn in to the range from {tamed.min():.4g} to {tamed.max():.4g}": sane & (tamed != labels),
        "left out as too far from the rest to be real": ~sane,
    }
    for what, count in ((what, int(which.sum())) for what, which in said.items() if which.any()):
        logger.info(f"For the fit, {counted(count, 'label')} {what}. The errors reported count all in full.")
    return tamed, sane


def _objective(labels: Floats, weights: Floats) -> tuple[Squared, float]:
    """In a unit that is a power of ten, so that round amounts stay round and single precision will do."""
    unit = 10.0 ** math.floor(math.log10(labels.max() / 2 - labels.min() / 2))
    scaled = (labels - np.median(labels)) / unit
    variance = float(np.cov(scaled, aweights=weights, ddof=0))
    evidence = weights * (effective_count(weights) / weights.sum())
    return Squared(scaled, evidence, math.sqrt(variance), variance), unit


def _upper_half(labels: Floats) -> Mask:
    upper = labels > np.median(labels)
    return upper if upper.any() else labels == labels.max()


def _card(found: Found, unit: float, labels: Floats, weights: Floats, training: Training) -> NumericCard:
    """The base is as precise as the amounts, and at least to a twentieth of the labels' deviation."""
    lines = [(condition, float(f"{points * found.step * unit:.12g}")) for condition, points in found.lines]
    base = np.average(labels - training.totals(lines), weights=weights)
    finest = min(float(np.std(labels / unit)) / 10, *[found.step] * bool(lines), 10) * unit
    return NumericCard.of(lines, round(float(base), -math.floor(math.log10(finest) + 1e-9)), training)
