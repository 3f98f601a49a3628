"""The scorecards for classes and for numbers, as scikit-learn estimators."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import RegressorMixin
from threadpoolctl import threadpool_limits

from g3p.arrays import Floats, Mask
from g3p.cards.fitting import Front, Request, fit_cards, refit
from g3p.cards.terms import Found
from g3p.data.bags import Bags, Label
from g3p.data.ids import by_id, warn_of_training_ids
from g3p.errors import G3PError, RuleError, counted, muted, notice
from g3p.grammar.productions import load_grammar
from g3p.learners.classifier import Learner
from g3p.learners.constraints import (
    Edges,
    Keep,
    Names,
    Special,
    constraints_of,
    kept_of,
    special_of,
    typed_keep,
)
from g3p.learners.estimator import Estimator
from g3p.learners.near import ConceptPool
from g3p.learners.problem import Problem, Progress, go_on
from g3p.metrics.counts import effective_count
from g3p.models.card_model import Card, NumericCard, NumericCardModel, ScorecardModel, Training
from g3p.models.card_text import bands_frame
from g3p.models.front import front_table, scaled
from g3p.models.model import members_of
from g3p.parallel import uncollected
from g3p.records import replace
from g3p.rules.conditions import Near
from g3p.settings import CardSettings, check_range
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared
from g3p.tasks.task import Objective

_MOST_COMPARISONS = 1000
_MOST = {"max_rules": 500, "max_size": _MOST_COMPARISONS, "max_variables": 500}


@dataclass(eq=False, repr=False)
class CardEstimator(Estimator):
    max_rules: int | None = None
    _: KW_ONLY
    max_variables: int | None = None
    max_size: int | None = None
    grammar: str | os.PathLike[str] = "rich"
    increasing: Names = None
    decreasing: Names = None
    keep: Keep = None
    edges: Edges = None
    special: Special = None
    only_keep: bool = False

    @property
    def points_(self) -> list[int | float]:
        return [points for card in members_of(self._fitted()) for _, points in card.steps]

    @property
    def bands_(self) -> pd.DataFrame:
        return bands_frame(self._fitted())

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    def _check_parameters(self) -> None:
        for name, most in _MOST.items():
            check_range(name, 1 if getattr(self, name) is None else getattr(self, name), Integral, 1, most)
        load_grammar(self.grammar)
        typed_keep(self.keep, self.edges)

    def _front(
        self,
        bags: Bags,
        objective: Objective,
        guide: Mask,
        seed: int,
        progress: Progress,
        own: Label | None = None,
    ) -> Front:
        """`own` is the class that the card is for, if each has one."""
        keep = kept_of(typed_keep(self.keep, self.edges), bags, own)
        constraints, settings = constraints_of(self.increasing, self.decreasing, bags), CardSettings()
        if count := self.max_variables or self.max_rules:
            settings = replace(
                settings, max_size=min(count * settings.concept_lengths[-1], _MOST_COMPARISONS)
            )
        given = {
            name: limit
            for name in ("max_size", "max_variables", "max_rules")
            if (limit := getattr(self, name))
        }
        grammar, special = load_grammar(self.grammar), special_of(self.special, bags)
        settings, threads = replace(settings, **given), effective_n_jobs(self.n_jobs)
        request = Request(grammar, settings, keep, constraints, special, seed, threads, progress)
        # A threaded BLAS sums in an order that varies with its thread count.
        with threadpool_limits(1), uncollected():
            if self.only_keep:
                return refit(bags, objective, request)
            _check_room(request)
            return fit_cards(bags, objective, guide, request, partial(_concepts, settings, seed))


def _concepts(settings: CardSettings, seed: int, bags: Bags, target: Mask, weights: Floats) -> list[Near]:
    with muted():  # the card's other variables read the columns that concepts leave out
        return ConceptPool(Problem.of(bags, target, weights, (0, 1), seed, go_on)).best(
            settings.concept_lengths
        )


def _check_room(request: Request) -> None:
    settings, count = request.settings, len(request.keep)
    size = sum(max(each.variable.size, each.variable.condition.size) for each in request.keep)
    if size > settings.max_size:
        raise RuleError(f"The kept variables have {size} comparisons, but max_size is {settings.max_size}.")
    for name in ("max_variables", "max_rules"):
        if count > getattr(settings, name):
            raise G3PError(f"There are {count} kept variables, but {name} is {getattr(settings, name)}.")


@dataclass(eq=False, repr=False)
class ScorecardClassifier(Learner, CardEstimator):
    """A few variables in bands, each band worth whole points, whose total gives a probability.

    One fit gives a card for each number of variables, and chooses the shortest that validation cannot tell
    from the best.

    Parameters
    ----------
    max_variables, max_size, max_rules
        The most variables, the most comparisons, and the most entries in `rules_`. The limit is 32
        comparisons unless one is given. With more than two classes, they are for each class's card.
    grammar
        What a variable may be: a path or a shipped name. On bags, concepts join in if it allows NEAR.
    increasing, decreasing
        Columns in which the probability of the positive class may only rise, or only fall.
    keep, only_keep
        Rules, or values such as "MEAN OF spend", that every card must have; and whether to add no others.
        With more than two classes, a rule that ends with THEN and a class is for that class's card.
    edges
        For values that every card must have, the edges of their bands, as in {"age": [40, 60]}.
    special
        Codes that are not quantities: a list, or a list by column. By default they are recognised.
    class_weight
        None, "balanced", or a weight for each label. The probabilities are then for the weighted cases.
    positive
        The class that points count towards.
    n_jobs
        Threads that score rules on large data. The result does not depend on it.

    Attributes
    ----------
    bands_
        A DataFrame with each band's variable, points, training cases and rate.
    rules_, points_
        The same card as overlapping rules, about one for each cut, and the points of each.
    front_
        A DataFrame of the card for each number of variables, with training figures. `pick` takes its index.
    """

    def scaled(self, score: float, odds: float, double: float) -> Self:
        """A copy on a lender's scale: `score` at `odds` against positive, which `double` points double."""
        return self._with(scaled(self._fitted(), score, odds, double))

    def _fit_binary(self, problem: Problem) -> ScorecardModel:
        objective = Logistic(problem.target.astype(float), problem.evidence)
        own = None if problem.part is None else problem.classes[1]
        front = self._front(problem.bags, objective, problem.target, problem.seed, problem.progress, own)
        training = Training(problem.bags, problem.target, problem.weights)
        cards = []
        for found in front.cards:
            intercept, slope = (float(f"{each:.4g}") for each in (found.intercept, found.step))
            cards.append(Card.of(found.variables, intercept, slope, training, alone=own is None))
        return ScorecardModel.of(problem.classes, cards, front.chosen, weighted=self.class_weight is not None)


class ScorecardRegressor(RegressorMixin, CardEstimator):
    """A base value, and a round amount in the label's units for each band of a few variables.

    The parameters are those of `ScorecardClassifier`, less the ones about classes. `increasing` and
    `decreasing` name the columns in which the prediction may only rise, or only fall.

    Attributes
    ----------
    base_
        What the amounts are added to. The other attributes are those of `ScorecardClassifier`.
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the label's variance that the card explains."""
        warn_of_training_ids(self._cases, X)
        return super().score(X, by_id(X, y), by_id(X, sample_weight))

    def _fit_model(self, bags: Bags, labels: Floats, weights: Floats, seed: int, progress: Progress) -> Any:
        training, (tamed, sane) = Training(bags, labels, weights), _tamed(labels)
        if not np.ptp(tamed):
            return NumericCardModel.of([NumericCard.of([], tamed[0], training)], 0)
        objective, unit = _objective(tamed[sane], weights[sane])
        seen = bags if sane.all() else bags[sane]
        front = self._front(seen, objective, _upper_half(tamed[sane]), seed, progress)
        cards = [_card(found, unit, tamed, weights * sane, training) for found in front.cards]
        return NumericCardModel.of(cards, front.chosen)

    @property
    def base_(self) -> float:
        model = self._fitted()
        assert isinstance(model, NumericCardModel)
        return model.base


def _tamed(labels: Floats) -> tuple[Floats, Mask]:
    """The labels, with any that lies far beyond nearly all the others drawn in; and those to learn from."""
    rising, tail = np.sort(labels), math.ceil(CardSettings.tail * len(labels))
    low, high = rising[min(tail, len(labels) - 1)], rising[-min(tail + 1, len(labels))]
    if low >= high:  # the few that differ are all that there is to learn
        return labels, np.ones(len(labels), bool)
    reach = high / 2 - low / 2
    tamed = labels.clip(low - reach, high + reach)
    sane = np.abs(labels / 2 - tamed / 2) <= CardSettings.wild * reach
    said = {
        f"drawn in to the range from {tamed.min():.4g} to {tamed.max():.4g}": sane & (tamed != labels),
        "left out as too far from the rest to be real": ~sane,
    }
    for what, count in ((what, int(which.sum())) for what, which in said.items() if which.any()):
        notice(f"For the fit, {counted(count, 'label')} {what}. The errors reported count all in full.")
    return tamed, sane


def _objective(labels: Floats, weights: Floats) -> tuple[Squared, float]:
    """In a unit that is a power of ten, so that round amounts stay round and single precision will do."""
    unit = 10.0 ** math.floor(math.log10(labels.max() / 2 - labels.min() / 2))
    scaled = (labels - np.median(labels)) / unit
    variance = float(np.cov(scaled, aweights=weights, ddof=0))
    evidence = weights * (effective_count(weights) / weights.sum())
    return Squared(scaled, evidence, variance), unit


def _upper_half(labels: Floats) -> Mask:
    upper = labels > np.median(labels)
    return upper if upper.any() else labels == labels.max()


def _card(found: Found, unit: float, labels: Floats, weights: Floats, training: Training) -> NumericCard:
    """The base is as precise as the amounts, and at least to a twentieth of the labels' deviation."""
    variables = [
        replace(each, points=tuple(float(f"{points * found.step * unit:.12g}") for points in each.points))
        for each in found.variables
    ]
    base = np.average(labels - training.totals(variables), weights=weights)
    finest = min(float(np.std(labels / unit)) / 10, *[found.step] * bool(variables), 10) * unit
    limits = float(training.y.min()), float(training.y.max())
    return NumericCard.of(
        variables, round(float(base), -math.floor(math.log10(finest) + 1e-9)), training, limits
    )
