"""Scorecards: variables whose points a person can add up by hand, for two classes or for a number."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from g3p.arrays import Array, Floats, Integers
from g3p.data.bags import Bags, Label
from g3p.metrics.counts import Counts
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import Errors, HeldOut, NumberTally
from g3p.models.base import BaseModel, Change, FrontEntry, ScoringModel
from g3p.models.variables import Points, Variable, decimals_of
from g3p.records import Record, replace
from g3p.rules.conditions import Condition, Rule

MAX_POINTS = 100_000


class Training:
    """The cases on which cards get their figures. Cards share values, so each is evaluated only once."""

    def __init__(self, bags: Bags, y: Array, weights: Floats | None = None) -> None:
        self.y, self.weights, self._bags = y, weights, bags
        self._values = cache(lambda subject: Variable(subject, ()).values(bags))

    def bands(self, variable: Variable) -> Integers:
        return variable.bands(self._bags, self._values(variable.subject))

    def totals(self, variables: Sequence[Variable]) -> Array:
        earned = (np.array(each.points)[self.bands(each)] for each in variables)
        return sum(earned, np.zeros(len(self.y), np.int64))

    def described(self, variables: Sequence[Variable]) -> tuple[Variable, ...]:
        return tuple(each.described(self.bands(each), self.y) for each in variables)


class CardModel(BaseModel, kw_only=True):
    """What the cards for classes and for numbers share."""

    variables: tuple[Variable, ...]

    @property
    def steps(self) -> list[tuple[Condition, Points]]:
        """The same card as overlapping rules, each with its points."""
        return [step for each in self.variables for step in each.steps()]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(Rule(test, *self.classes[:: -1 if points > 0 else 1]) for test, points in self.steps)

    def with_conditions(self, change: Change) -> Self:
        changed = (replace(each, subject=change(each.subject)) for each in self.variables)
        return replace(self, variables=tuple(changed))

    def totals(self, bags: Bags) -> Array:
        """Per case, the points of its bands."""
        return sum((each.earned(bags) for each in self.variables), np.zeros(len(bags), np.int64))


class Cutoff(Record):
    """The outcome of predicting the positive class from this total upwards."""

    total: int
    counts: Counts  # on the training cases
    held_out: Counts | None = None


class Scale(Record):
    """A lender's scale, on which a higher score is safer."""

    score: float  # the base score
    odds: float  # of the negative class against the positive, at that score
    double: float  # the points that double those odds

    def fault(self) -> str | None:
        sound = abs(self.score) < 1e9 and 0 < self.odds < 1e9 and 0 < self.double < 1e9
        return None if sound else "A scale's odds, and the points that double them, must be above zero."


class Card(FrontEntry):
    """A scorecard on a front, with its training figures."""

    PREDICTOR = ("variables", "intercept", "slope", "usual_cutoff")
    variables: tuple[Variable, ...]
    intercept: float
    slope: float
    counts: Counts  # at its cut-off
    auc: float
    log_loss: float
    cutoffs: tuple[Cutoff, ...]  # one for each total of a training case, rising
    usual_cutoff: int | None = None  # flags about as many as are positive; None: at a probability of one half

    @classmethod
    def of(
        cls,
        variables: Sequence[Variable],
        intercept: float,
        slope: float,
        training: Training,
        alone: bool = True,
    ) -> Self:
        """`training.y` says which cases are positive. Rates follow the cases' weights within each class.

        A card that is one of several classes' does not decide `alone`, and so needs no cut-off.
        """
        target, totals = training.y, training.totals(variables)
        weights = np.ones(len(target)) if training.weights is None else training.weights
        within_class = weights / np.where(target, weights[target].mean(), weights[~target].mean())
        ranking = Ranking.by(totals, target, within_class)
        seen = ranking.values.astype(int).tolist()
        usual = _usual_cutoff(Ranking.by(totals, target, weights), intercept, slope) if alone else None
        losses = np.logaddexp(0, np.where(target, -1, 1) * (intercept + slope * totals))
        return cls(
            variables=training.described(variables),
            usual_cutoff=usual,
            intercept=float(intercept),
            slope=float(slope),
            counts=ranking.counts_at([_cutoff(intercept, slope, usual)])[0],
            auc=ranking.auc,
            log_loss=float(np.average(losses, weights=weights)),
            cutoffs=tuple(map(Cutoff, seen, ranking.counts_at(seen))),
        )

    @property
    def cutoff(self) -> int:
        return _cutoff(self.intercept, self.slope, self.usual_cutoff)

    def fault(self) -> str | None:
        return _card_fault(self)


class ScorecardModel(CardModel, ScoringModel, kw_only=True, tag="scorecard"):
    """Positive where the points of a case's bands come to `cutoff` or more."""

    intercept: float  # the log-odds at a total of zero
    slope: float  # the log-odds per point; above zero
    usual_cutoff: int | None = None  # as on a `Card`
    moved_cutoff: int | None = None  # a cut-off that was picked or typed
    picked: tuple[int, dict[str, float]] | None = None  # a cut-off, and any constraints that gave it
    weighted: bool = False  # whether class weights moved the probabilities
    scale: Scale | None = None
    front: tuple[Card, ...] = ()  # by rising size

    @classmethod
    def of(cls, classes: tuple[Label, ...], front: Sequence[Card], chosen: int, *, weighted: bool) -> Self:
        return cls(classes=classes, front=tuple(front), weighted=weighted, **front[chosen].predictor)

    @property
    def cutoff(self) -> int:
        given = self.usual_cutoff if self.moved_cutoff is None else self.moved_cutoff
        return _cutoff(self.intercept, self.slope, given)

    def at(self, index: int) -> Self:
        return replace(super().at(index), moved_cutoff=None, picked=None)

    @property
    def constraints(self) -> dict[str, float]:
        """Those of `pick` that gave its cut-off, unless that has been edited since."""
        return self.picked[1] if self.picked and self.picked[0] == self.cutoff else {}

    def cut_at(self, total: int, **constraints: float) -> Self:
        """The model that flags the cases from this total upwards, with the estimate for that."""
        picked = total, {} if "cutoff" in constraints else constraints
        moved, estimate = replace(self, moved_cutoff=total, picked=picked), None
        if total == self.cutoff:
            return moved
        if (outcome := moved._outcome) and outcome.held_out and self.candidate.held_out:
            estimate = replace(self.candidate.held_out, **HeldOut.decisions(outcome.held_out.confusion))
        return replace(moved, origin=replace(self.origin, held_out=estimate))

    @property
    def _outcome(self) -> Cutoff | None:
        """What its cut-off came to in training, if that is known."""
        cutoffs = self.candidate.cutoffs if self.candidate else ()
        return next((each for each in cutoffs if each.total >= self.cutoff), None)

    @property
    def training(self) -> Any:
        return super().training if self.moved_cutoff is None else self._outcome and self._outcome.counts

    def probability_at(self, totals: Any) -> Floats:
        return _expit(self.intercept + self.slope * np.asarray(totals))

    def probability(self, bags: Bags) -> Floats:
        return self.probability_at(self.totals(bags))

    def margins(self, bags: Bags) -> Floats:
        return self.totals(bags) - self.cutoff + 0.5

    def answers(self, bags: Bags) -> dict[str, Array]:
        totals = self.totals(bags)
        predicted = np.array(self.classes)[(totals >= self.cutoff).astype(np.intp)]
        scaled = {"score": self.score_at(totals)} if self.scale else {}
        return {"prediction": predicted, "probability": self.probability_at(totals), "total": totals} | scaled

    @property
    def scale_terms(self) -> tuple[int, float]:
        """On its `scale`: the score at a total of zero, and what each point adds to that."""
        assert self.scale is not None
        factor = self.scale.double / math.log(2)
        start = self.scale.score - factor * (math.log(self.scale.odds) + self.intercept)
        return round(start), float(f"{-factor * self.slope:.3g}")

    def score_at(self, totals: Any) -> Floats:
        start, step = self.scale_terms
        return np.round(start + step * np.asarray(totals), decimals_of(step))

    def fault(self) -> str | None:
        if max(abs(self.moved_cutoff or 0), abs(self.usual_cutoff or 0)) >= 2**53:
            return "The cut-off is out of range."
        if self.scale and self.weighted:
            return "Class weights have moved this card's odds, so it cannot be put on a scale."
        return super().fault() or _card_fault(self)


def _cutoff(intercept: float, slope: float, given: int | None) -> int:
    """Unless one is given, it is the least total whose probability is above one half."""
    return math.floor(-intercept / slope) + 1 if given is None else given


def _usual_cutoff(totals: Ranking, intercept: float, slope: float) -> int | None:
    """The one with the fewest errors, after a penalty for flagging more or fewer cases than are positive.

    With even classes there is no penalty, so this is a probability of one half. The rarer a class, the more
    the number flagged decides. The lowest total is no choice, since it would give one answer to all.
    """
    shares, rate = totals.totals / totals.totals.sum(), totals.weights[1].sum() / totals.totals.sum()
    errors = shares * (1 - 2 * _expit(intercept + slope * totals.values))  # that flagging each total adds
    flagged, errors = (each[::-1].cumsum()[::-1] for each in (shares, errors))
    costs = errors + abs(1 - 2 * rate) * np.abs(flagged - rate)
    return int(totals.values[1 + costs[1:].argmin()]) if len(costs) > 1 else None


def _card_fault(card: Card | ScorecardModel) -> str | None:
    if card.slope <= 0 or not abs(card.intercept / card.slope) < 2**53:
        return "The slope must be above zero, and give a finite cut-off."
    if any(isinstance(points, float) for each in card.variables for points in each.points):
        return "Points are whole numbers."
    too_many = sum(max(map(abs, each.points)) for each in card.variables) > MAX_POINTS
    return f"The points come to more than {MAX_POINTS:,}." if too_many else None


class NumericCard(FrontEntry):
    """A numeric card on a front, with its training figures."""

    PREDICTOR = ("variables", "base", "limits")
    variables: tuple[Variable, ...]
    base: float
    counts: Errors
    limits: tuple[float, float] | None = None

    @classmethod
    def of(cls, variables: Sequence[Variable], base: float, training: Training, limits: Any = None) -> Self:
        predicted = np.clip(base + training.totals(variables), *(limits or (-np.inf, np.inf)))
        errors = NumberTally.of(training.y, predicted, weights=training.weights).errors
        return cls(variables=training.described(variables), base=float(base), counts=errors, limits=limits)


class NumericCardModel(CardModel, kw_only=True, tag="numeric-card"):
    """Predicts `base` plus the amounts of a case's bands, kept within any `limits`. It has no classes."""

    CLASS_COUNTS = (0,)
    classes: tuple[Label, ...] = ()
    base: float
    limits: tuple[float, float] | None = None  # the least and the greatest training label
    front: tuple[NumericCard, ...] = ()  # by rising size

    @classmethod
    def of(cls, front: Sequence[NumericCard], chosen: int) -> Self:
        return cls(front=tuple(front), **front[chosen].predictor)

    @property
    def decimals(self) -> int:
        """The decimal places that the base and the amounts take to write."""
        return decimals_of(self.base, *(points for each in self.variables for points in each.points))

    @property
    def interval(self) -> tuple[float, float] | None:
        """What to add to a prediction for the ends of its 90% interval, if there were held-out errors."""
        return getattr(self.origin.held_out, "interval", None)

    def predict(self, bags: Bags) -> Floats:
        return self._sum(self.totals(bags), self.base)

    def answers(self, bags: Bags) -> dict[str, Array]:
        predicted, ends = self.predict(bags), zip(("low", "high"), self.interval or (), strict=False)
        return {"prediction": predicted} | {name: self._sum(predicted, end) for name, end in ends}

    def _sum(self, numbers: Floats, added: float) -> Floats:
        """As it comes out on paper, where 0.1 + 0.2 is 0.3, and within the limits."""
        decimals = max(self.decimals, decimals_of(added))
        sums = _of_each(lambda each: round(each, decimals) + 0.0, numbers + added)
        return sums.clip(*self.limits) if self.limits else sums

    def fault(self) -> str | None:
        falling = self.limits and self.limits[0] > self.limits[1]
        return "The range runs from the lower number." if falling else super().fault()


AnyCard = ScorecardModel | NumericCardModel


def _expit(log_odds: Any) -> Floats:
    """To the last digit as scipy gives it, which is slow to import."""
    return _of_each(lambda each: 1 / (1 + math.exp(min(-each, 709))), log_odds)


def _of_each(function: Callable[[float], float], numbers: Any) -> Floats:
    """A card's totals are few, so this calls the function only once for each."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array(list(map(function, distinct.tolist())), float)[places].reshape(np.shape(numbers))
