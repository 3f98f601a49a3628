"""Scorecards: variables whose points a person can add up by hand, for two classes or for a number."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.errors import ModelError
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import Errors, HeldOut, HeldOutErrors
from g3p.models.base import BaseModel, Change, FrontEntry, ScoringModel
from g3p.models.variables import Points, Variable
from g3p.records import Record, replace
from g3p.rules.conditions import Rule
from g3p.rules.values import Use


class Item(NamedTuple):
    """One of the overlapping rules that a card's variables come to."""

    rule: Rule  # for classes, `then` is the one that it speaks for
    points: Points


class Training:
    """The cases on which cards get their figures. Cards share values, so each is evaluated only once."""

    def __init__(self, bags: Bags, y: NDArray[Any], weights: NDArray[np.float64] | None = None) -> None:
        self.y, self.weights, self._bags = y, weights, bags
        self._values = cache(lambda subject: Variable(subject, ()).values(bags))

    def bands(self, variable: Variable) -> NDArray[np.intp]:
        return variable.bands(self._bags, self._values(variable.subject))

    def totals(self, variables: Sequence[Variable]) -> NDArray[Any]:
        earned = (np.array(each.points)[self.bands(each)] for each in variables)
        return sum(earned, np.zeros(len(self.y), np.int64))

    def described(self, variables: Sequence[Variable]) -> tuple[Variable, ...]:
        return tuple(each.described(self.bands(each), self.y) for each in variables)


class _CardEntry(FrontEntry):
    variables: tuple[Variable, ...]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(Rule(condition) for each in self.variables for condition, _ in each.steps())

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for each in self.variables for use in each.condition.uses)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.variables)


class CardModel(BaseModel, kw_only=True):
    """What the cards for classes and for numbers share."""

    variables: tuple[Variable, ...]

    @property
    def items(self) -> tuple[Item, ...]:
        steps = (step for each in self.variables for step in each.steps())
        return tuple(
            Item(Rule(each, *self.classes[:: -1 if points > 0 else 1]), points) for each, points in steps
        )

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.variables)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for each in self.variables for use in each.condition.uses)

    @property
    def candidates(self) -> tuple[Any, ...]:
        return self.front  # type: ignore[attr-defined]  # each kind of card declares it, with its own entries

    def with_candidates(self, candidates: tuple[Any, ...]) -> Self:
        return replace(self, front=candidates)

    def with_conditions(self, change: Change) -> Self:
        changed = (replace(each, subject=change(each.subject)) for each in self.variables)
        return replace(self, variables=tuple(changed))

    def totals(self, bags: Bags) -> NDArray[Any]:
        """Per case, the points of its bands."""
        return sum((each.earned(bags) for each in self.variables), np.zeros(len(bags), np.int64))


MAX_POINTS = 100_000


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


class Card(_CardEntry):
    """A scorecard on a front, with its training figures."""

    PREDICTOR = ("variables", "intercept", "slope", "usual_cutoff")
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
        seen, places = np.unique(totals, return_inverse=True)
        weights = np.ones(len(target)) if training.weights is None else training.weights
        surprises = -scipy.special.log_expit(np.where(target, 1, -1) * (intercept + slope * totals))
        # Each class's cases at each total. The weights are scaled so that class weights cancel.
        no, yes = (
            np.bincount(places[k], weights[k] / weights[k].mean(), len(seen)) for k in (~target, target)
        )

        def counts(total: int) -> Counts:
            up = seen >= total
            parts = (float(f"{each.sum():.9g}") for each in (yes[up], no[up], no[~up], yes[~up]))
            return Counts(*(int(part) if part.is_integer() else part for part in parts))

        chances, rate = scipy.special.expit(intercept + slope * seen), np.average(target, weights=weights)
        usual = (
            _usual_cutoff(seen, np.bincount(places, weights), chances, rate)
            if alone and len(seen) > 1
            else None
        )
        return cls(
            variables=training.described(variables),
            usual_cutoff=usual,
            intercept=float(intercept),
            slope=float(slope),
            counts=counts(even_odds(intercept, slope) if usual is None else usual),
            auc=float((yes * (no.cumsum() - no / 2)).sum() / (yes.sum() * no.sum())),
            log_loss=float(np.average(surprises, weights=weights)),
            cutoffs=tuple(Cutoff(total, counts(total)) for total in seen.tolist()),
        )

    @property
    def cutoff(self) -> int:
        return even_odds(self.intercept, self.slope) if self.usual_cutoff is None else self.usual_cutoff

    def fault(self) -> str | None:
        return _card_fault(self)


class ScorecardModel(CardModel, ScoringModel, kw_only=True, tag="scorecard"):
    """Positive where the points of a case's bands come to `cutoff` or more."""

    intercept: float  # the log-odds at a total of zero
    slope: float  # the log-odds per point; above zero
    usual_cutoff: int | None = None  # as on a `Card`
    moved_cutoff: int | None = None  # a cut-off that was picked or typed
    weighted: bool = False  # whether class weights moved the probabilities
    scale: Scale | None = None
    front: tuple[Card, ...] = ()  # by rising size

    @classmethod
    def of(cls, classes: tuple[Label, ...], front: Sequence[Card], chosen: int, *, weighted: bool) -> Self:
        return cls(classes=classes, front=tuple(front), weighted=weighted, **front[chosen].predictor)

    @property
    def cutoff(self) -> int:
        given = (each for each in (self.moved_cutoff, self.usual_cutoff) if each is not None)
        return next(given, even_odds(self.intercept, self.slope))

    def at(self, index: int) -> Self:
        return replace(super().at(index), moved_cutoff=None)

    def cut_at(self, total: int) -> Self:
        """The model that flags the cases from this total upwards, with the estimate for that."""
        card = self.candidate
        counts = card and next((each.held_out for each in card.cutoffs if each.total >= total), None)
        moved = card.held_out.at(counts) if counts and isinstance(card.held_out, HeldOut) else None
        origin = self.origin if total == self.cutoff else replace(self.origin, held_out=moved)
        return replace(self, moved_cutoff=total, origin=origin)

    def total_for(self, probability: float) -> int:
        """The least total whose probability is at least this."""
        return math.ceil(round((math.log(probability / (1 - probability)) - self.intercept) / self.slope, 9))

    @property
    def training(self) -> Counts | None:
        if self.moved_cutoff is None or (card := self.candidate) is None:
            return super().training
        return next((each.counts for each in card.cutoffs if each.total >= self.moved_cutoff), None)

    def probability_at(self, totals: Any) -> NDArray[np.float64]:
        return scipy.special.expit(self.intercept + self.slope * np.asarray(totals))

    def probability(self, bags: Bags) -> NDArray[np.float64]:
        return self.probability_at(self.totals(bags))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return (self.totals(bags) >= self.cutoff).astype(np.intp)

    def answers(self, bags: Bags) -> dict[str, NDArray[Any]]:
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

    def score_at(self, totals: Any) -> NDArray[np.float64]:
        start, step = self.scale_terms
        return np.round(start + step * np.asarray(totals), _decimals(step))

    def _own_fault(self) -> str | None:
        if max(abs(self.moved_cutoff or 0), abs(self.usual_cutoff or 0)) >= 2**53:
            return "The cut-off is out of range."
        if self.scale and self.weighted:
            return "Class weights have moved this card's odds, so it cannot be put on a scale."
        return _card_fault(self)


def _usual_cutoff(totals: NDArray[Any], weights: Any, chances: Any, rate: float) -> int:
    """The one with the fewest errors, after a penalty for flagging other than the `rate` of positives.

    With even classes there is no penalty, so this is a probability of one half. The rarer a class, the more
    the number flagged decides. The lowest total is no choice, since it would give one answer to all.
    """
    flagged, errors = (
        (each / weights.sum())[::-1].cumsum()[::-1] for each in (weights, weights * (1 - 2 * chances))
    )
    return int(totals[1 + (errors + abs(1 - 2 * rate) * np.abs(flagged - rate))[1:].argmin()])


def even_odds(intercept: float, slope: float) -> int:
    """The least total whose probability is above one half."""
    return math.floor(-intercept / slope) + 1


def _card_fault(card: Card | ScorecardModel) -> str | None:
    if card.slope <= 0 or not abs(card.intercept / card.slope) < 2**53:
        return "The slope must be above zero, and give a finite cut-off."
    if any(isinstance(points, float) for each in card.variables for points in each.points):
        return "Points are whole numbers."
    too_many = sum(max(map(abs, each.points)) for each in card.variables) > MAX_POINTS
    return f"The points come to more than {MAX_POINTS:,}." if too_many else None


class NumericCard(_CardEntry):
    """A numeric card on a front, with its training figures."""

    PREDICTOR = ("variables", "base", "limits")
    base: float
    counts: Errors
    limits: tuple[float, float] | None = None

    @classmethod
    def of(cls, variables: Sequence[Variable], base: float, training: Training, limits: Any = None) -> Self:
        predicted = np.clip(base + training.totals(variables), *(limits or (-np.inf, np.inf)))
        errors = Errors.of(predicted, training.y, training.weights)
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
        return max(
            map(_decimals, (self.base, *(points for each in self.variables for points in each.points)))
        )

    @property
    def interval(self) -> tuple[float, float] | None:
        """What to add to a prediction for the ends of its 90% interval, if there were held-out errors."""
        estimate = self.origin.held_out
        return estimate.interval if isinstance(estimate, HeldOutErrors) else None

    def predict(self, bags: Bags) -> NDArray[np.float64]:
        return self._limited(_rounded(self.base + self.totals(bags), self.decimals))

    def answers(self, bags: Bags) -> dict[str, NDArray[Any]]:
        found = super().answers(bags)
        for name, end in zip(("low", "high"), self.interval or (), strict=False):
            found[name] = self._limited(
                _rounded(found["prediction"] + end, max(self.decimals, _decimals(end)))
            )
        return found

    def decide(self, bags: Bags) -> NDArray[Any]:
        raise ModelError("This model predicts a number, not a class.")

    def _limited(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        return numbers.clip(*self.limits) if self.limits else numbers

    def _own_fault(self) -> str | None:
        return (
            "The range runs from the lower number."
            if self.limits and self.limits[0] > self.limits[1]
            else None
        )


AnyCard = ScorecardModel | NumericCardModel


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(float(number))).normalize().as_tuple().exponent))


def _rounded(sums: NDArray[np.float64], decimals: int) -> NDArray[np.float64]:
    """The sums as they come out on paper, where 0.1 + 0.2 is 0.3."""
    distinct, places = np.unique(sums, return_inverse=True)
    return np.array([round(each, decimals) + 0.0 for each in distinct.tolist()])[places]
