"""The scorecards for classes and for numbers, as scikit-learn estimators."""

import logging
import math
import os
import warnings
from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import RegressorMixin
from threadpoolctl import threadpool_limits

from g3p.cards.fitting import Found, Front, Request, fit_cards, refit, sign_of
from g3p.cards.regression import regress
from g3p.data.bags import Bags, Label
from g3p.data.class_names import find_label
from g3p.data.table import counted
from g3p.errors import G3PError, G3PWarning, RuleError
from g3p.grammar.productions import load_grammar
from g3p.learners.classifier import Learner
from g3p.learners.constraints import Names, constraints_of
from g3p.learners.estimator import Estimator
from g3p.learners.near import ConceptPool
from g3p.learners.problem import Problem, Progress, StopLatch, go_on
from g3p.metrics.counts import effective_count
from g3p.models.card_model import Card, Item, NumericCard, NumericCardModel, ScorecardModel, Training
from g3p.models.front import front_table
from g3p.models.model import members_of
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Condition, Near, Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask
from g3p.runtime import uncollected
from g3p.settings import CardSettings, check_range
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared, checked_numbers
from g3p.tasks.task import Objective, checked_weights

Rules = str | Rule | Sequence[str | Rule] | None

_MOST_RULES, _MOST_COMPARISONS = 500, 1000


class CardEstimator(Estimator):
    max_rules: int | None
    max_size: int | None
    grammar: str | os.PathLike[str]
    increasing: Names
    decreasing: Names
    keep: Rules
    only_keep: bool

    @property
    def rules_(self) -> list[Rule]:
        return [item.rule for item in self._items()]

    @property
    def points_(self) -> list[int | float]:
        return [item.points for item in self._items()]

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    def _items(self) -> list[Item]:
        return [item for card in members_of(self._fitted()) for item in card.items]

    def _check_parameters(self) -> None:
        check_range("max_rules", 1 if self.max_rules is None else self.max_rules, Integral, 1, _MOST_RULES)
        check_range("max_size", 1 if self.max_size is None else self.max_size, Integral, 1, _MOST_COMPARISONS)
        load_grammar(self.grammar)
        self._kept()

    def _kept(self) -> list[Rule]:
        given = [self.keep] if isinstance(self.keep, str | Rule) else () if self.keep is None else self.keep
        return [parse_rule(each) if isinstance(each, str) else each for each in given]

    def _front(
        self, bags: Bags, objective: Objective, guide: Mask, kept: list[Rule], seed: int, progress: Progress
    ) -> Front:
        keep = list(dict.fromkeys(bind_rule(rule, bags.columns).condition for rule in kept))
        constraints = constraints_of(self.increasing, self.decreasing, bags)
        for condition in keep:
            sign_of(condition, constraints)
            _check_support(condition, bags)
        settings = CardSettings()
        if self.max_rules:
            room = min(self.max_rules * settings.concept_lengths[-1], _MOST_COMPARISONS)
            settings = replace(settings, max_rules=self.max_rules, max_size=room)
        settings = replace(settings, max_size=self.max_size or settings.max_size)
        threads = effective_n_jobs(self.n_jobs)
        request = Request(load_grammar(self.grammar), settings, keep, constraints, seed, threads, progress)
        # A threaded BLAS sums in an order that varies with its thread count.
        with threadpool_limits(1), uncollected():
            if self.only_keep:
                return refit(bags, objective, request)
            _check_room(request)
            return fit_cards(bags, objective, guide, request, partial(_concepts, settings, seed))


def _concepts(settings: CardSettings, seed: int, bags: Bags, target: Mask, weights: Floats) -> list[Near]:
    pool, search = ConceptPool(Problem.of(bags, target, weights, (0, 1), seed, go_on)), settings.search
    local = pool.local(search.local_concepts, (settings.concept_lengths[0], search.local_length))
    return local + pool.best(settings.concept_lengths)


def _check_support(condition: Condition, bags: Bags) -> None:
    held = int(condition.holds(bags).sum())
    if min(held, len(bags) - held) < min(CardSettings.support, len(bags) / 10):
        share = f"{held:,} of the {len(bags):,} training {'rows' if bags.tabular else 'cases'}"
        message = f"The kept rule {condition_text(condition)!r} holds of {share}, so its points mean little."
        warnings.warn(message, G3PWarning, stacklevel=2)


def _check_room(request: Request) -> None:
    if (size := sum(condition.size for condition in request.keep)) > request.settings.max_size:
        raise RuleError(
            f"The kept rules have {size} comparisons, but max_size is {request.settings.max_size}."
        )
    if len(request.keep) > request.settings.max_rules:
        raise G3PError(
            f"There are {len(request.keep)} kept rules, but max_rules is {request.settings.max_rules}."
        )


_LEAST_SLOPE = 0.001


class ScorecardClassifier(Learner, CardEstimator):
    """A short list of rules worth whole points, whose total gives a probability.

    One fit gives the best card of each size, and chooses the longest that the data supports.

    Parameters
    ----------
    max_rules, max_size
        The most lines on the card, and the most comparisons in all of them: 32, unless `max_rules` alone is
        given. With more than two classes, both are for each class's card.
    grammar
        What a line may say: a path or a shipped name. On bags, concepts join in if it allows NEAR.
    increasing, decreasing
        Columns in which the probability of the positive class may only rise, or only fall.
    keep, only_keep
        Rules or their texts that are lines of every card; and whether to add no others, which refits a card.
        With more than two classes, a rule that ends with THEN and a class is for that class's card.
    class_weight
        None, "balanced", or a weight for each label. The probabilities are then for the weighted cases.
    positive
        The class that points count towards.
    n_jobs
        Threads that score rules on large data. The result does not depend on it.

    Attributes
    ----------
    rules_, points_
        The rules, and the points of each: above zero for the positive class, below zero against it.
    front_
        The card of each size as a DataFrame, with figures from the training cases. `pick` takes its index.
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
        class_weight: Any = None,
        positive: Label | None = None,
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
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_binary(self, problem: Problem) -> ScorecardModel:
        objective = Logistic(problem.target.astype(float), problem.evidence)
        kept = [rule for rule in self._kept() if _is_for(rule, problem)]
        front = self._front(problem.bags, objective, problem.target, kept, problem.seed, problem.progress)
        training = Training(problem.bags, problem.target, problem.weights)
        cards = [
            Card.of(found.lines, *_link(found, front.objective), problem.classes, training)
            for found in front.cards
        ]
        return ScorecardModel.of(problem.classes, cards, front.chosen, weighted=self.class_weight is not None)


def _is_for(rule: Rule, problem: Problem) -> bool:
    return problem.part is None or rule.then is None or find_label(rule.then, problem.classes[1:]) is not None


def _link(found: Found, objective: Objective) -> tuple[float, float]:
    """The log-odds at a total of zero, and for each point."""
    slope, intercept = 1.0, objective.start
    if found.lines:
        typical = np.sqrt(np.mean([points**2 for _, points in found.lines]))  # the prior is for one line
        intercept, coefficient = regress(found.totals[:, None] / typical, objective, within=1e-6).coefficients
        slope = coefficient / typical
        if slope < _LEAST_SLOPE:  # the lines were forced, and the labels do not bear them out
            slope = _LEAST_SLOPE
            intercept = objective.start - slope * np.average(found.totals, weights=objective.weights)
    return float(f"{intercept:.4g}"), float(f"{slope:.4g}")


logger = logging.getLogger(__name__)


class ScorecardRegressor(RegressorMixin, CardEstimator):
    """A base value, and a round amount in the label's units for each rule that holds.

    The parameters are those of `ScorecardClassifier`, less the ones about classes. `increasing` and
    `decreasing` name the columns in which the prediction may only rise, or only fall.

    Attributes
    ----------
    base_, rules_, points_
        The prediction where no rule holds; the rules; and the amount of each.
    front_
        The card of each size as a DataFrame, with figures from the training cases. `pick` takes its index.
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
