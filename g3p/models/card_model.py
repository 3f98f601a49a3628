"""Scorecards: rules whose points a person can add up by hand, for two classes or for a number."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.errors import ModelError
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import Errors, HeldOut, HeldOutErrors
from g3p.models.base import BaseModel, Change, FrontEntry, ScoringModel
from g3p.records import Record, replace
from g3p.rules.conditions import Condition, Rule

Lines = Sequence[tuple[Condition, Any]]  # each with its points or its amount


class Item(Record):
    """A line of a card. One that was typed has no training figures."""

    rule: Rule  # for classes, `then` is the one that it speaks for
    points: int | float  # whole points, above zero for the positive class; or an amount of a numeric label
    counts: Counts | None = None  # on the training cases, taking the class that it speaks for as positive
    cases: int | None = None  # for a numeric label, the training cases of which it holds


class Training:
    """The cases on which cards get their figures. Cards share lines, so each is evaluated only once."""

    def __init__(self, bags: Bags, y: NDArray[Any], weights: NDArray[np.float64] | None = None) -> None:
        self.y, self.weights = y, weights
        self.holds = cache(lambda condition: condition.holds(bags))

    def totals(self, lines: Lines) -> NDArray[Any]:
        return sum((points * self.holds(each) for each, points in lines), np.zeros(len(self.y), np.int64))


class _CardEntry(FrontEntry):
    items: tuple[Item, ...]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)


class CardModel(BaseModel, kw_only=True):
    """What the cards for classes and for numbers share."""

    items: tuple[Item, ...]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)

    @property
    def candidates(self) -> tuple[Any, ...]:
        return self.front  # type: ignore[attr-defined]  # each kind of card declares it, with its own entries

    def with_candidates(self, candidates: tuple[Any, ...]) -> Self:
        return replace(self, front=candidates)

    def with_conditions(self, change: Change) -> Self:
        rules = (replace(rule, condition=change(rule.condition)) for rule in self.rules)
        return replace(self, items=tuple(replace(i, rule=r) for i, r in zip(self.items, rules, strict=True)))

    def totals(self, bags: Bags) -> NDArray[Any]:
        """Per case, the points of the rules that hold."""
        earned = (item.points * item.rule.condition.holds(bags) for item in self.items)
        return sum(earned, np.zeros(len(bags), np.int64))


MAX_POINTS = 100_000


class Cutoff(Record):
    """The outcome of predicting the positive class from this total upwards."""

    total: int
    counts: Counts  # on the training cases
    held_out: Counts | None = None


class Card(_CardEntry):
    """A scorecard on a front, with its training figures."""

    PREDICTOR = ("items", "intercept", "slope")
    intercept: float
    slope: float
    counts: Counts  # at a probability of one half
    auc: float
    log_loss: float
    cutoffs: tuple[Cutoff, ...]  # one for each total of a training case, rising

    @classmethod
    def of(
        cls, lines: Lines, intercept: float, slope: float, classes: tuple[Label, ...], training: Training
    ) -> Self:
        """`training.y` says which cases are positive. Rates follow the cases' weights within each class."""
        target, totals = training.y, training.totals(lines)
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

        items = [
            replace(
                line(each, points, classes), counts=Counts.of(training.holds(each), target == (points > 0))
            )
            for each, points in lines
        ]
        return cls(
            items=tuple(items),
            intercept=float(intercept),
            slope=float(slope),
            counts=counts(even_odds(intercept, slope)),
            auc=float((yes * (no.cumsum() - no / 2)).sum() / (yes.sum() * no.sum())),
            log_loss=float(np.average(surprises, weights=weights)),
            cutoffs=tuple(Cutoff(total, counts(total)) for total in seen.tolist()),
        )

    @property
    def cutoff(self) -> int:
        return even_odds(self.intercept, self.slope)

    def fault(self) -> str | None:
        return _card_fault(self)


class ScorecardModel(CardModel, ScoringModel, kw_only=True, tag="scorecard"):
    """Positive where the points of the rules that hold come to `cutoff` or more."""

    intercept: float  # the log-odds at a total of zero
    slope: float  # the log-odds per point; above zero
    moved_cutoff: int | None = None  # a cut-off that was picked or typed
    weighted: bool = False  # whether class weights moved the probabilities
    front: tuple[Card, ...] = ()  # by rising size

    @classmethod
    def of(cls, classes: tuple[Label, ...], front: Sequence[Card], chosen: int, *, weighted: bool) -> Self:
        return cls(classes=classes, front=tuple(front), weighted=weighted, **front[chosen].predictor)

    @property
    def cutoff(self) -> int:
        return even_odds(self.intercept, self.slope) if self.moved_cutoff is None else self.moved_cutoff

    def at(self, index: int) -> Self:
        return replace(super().at(index), moved_cutoff=None)

    def cut_at(self, cutoff: Cutoff) -> Self:
        """The model with one of its card's cut-offs, and the estimate for that."""
        estimate = self.candidate.held_out
        moved = estimate.at(cutoff.held_out) if isinstance(estimate, HeldOut) and cutoff.held_out else None
        return replace(self, moved_cutoff=cutoff.total, origin=replace(self.origin, held_out=moved))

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
        return {"prediction": predicted, "probability": self.probability_at(totals), "total": totals}

    def _own_fault(self) -> str | None:
        if abs(self.moved_cutoff or 0) >= 2**53:
            return "The cut-off is out of range."
        return _card_fault(self)


def line(condition: Condition, points: int, classes: tuple[Label, ...]) -> Item:
    """A line of a scorecard. Its rule speaks for the class that its points count towards."""
    favours = bool(points > 0)
    return Item(Rule(condition, classes[favours], classes[not favours]), int(points))


def even_odds(intercept: float, slope: float) -> int:
    """The least total whose probability is above one half."""
    return math.floor(-intercept / slope) + 1


def _card_fault(card: Card | ScorecardModel) -> str | None:
    if card.slope <= 0 or not abs(card.intercept / card.slope) < 2**53:
        return "The slope must be above zero, and give a finite cut-off."
    if any(isinstance(item.points, float) for item in card.items):
        return "Points are whole numbers."
    too_many = sum(abs(item.points) for item in card.items) > MAX_POINTS
    return f"The points come to more than {MAX_POINTS:,}." if too_many else None


class NumericCard(_CardEntry):
    """A numeric card on a front, with its training figures."""

    PREDICTOR = ("items", "base")
    base: float
    counts: Errors

    @classmethod
    def of(cls, lines: Lines, base: float, training: Training) -> Self:
        items = (
            Item(Rule(each), float(amount), cases=int(training.holds(each).sum())) for each, amount in lines
        )
        errors = Errors.of(base + training.totals(lines), training.y, training.weights)
        return cls(items=tuple(items), base=float(base), counts=errors)


class NumericCardModel(CardModel, kw_only=True, tag="numeric-card"):
    """Predicts `base` plus the amounts of the rules that hold. It has no classes."""

    CLASS_COUNTS = (0,)
    classes: tuple[Label, ...] = ()
    base: float
    front: tuple[NumericCard, ...] = ()  # by rising size

    @classmethod
    def of(cls, front: Sequence[NumericCard], chosen: int) -> Self:
        return cls(front=tuple(front), **front[chosen].predictor)

    @property
    def decimals(self) -> int:
        """The decimal places that the base and the amounts take to write."""
        return max(map(_decimals, (self.base, *(item.points for item in self.items))))

    @property
    def interval(self) -> tuple[float, float] | None:
        """What to add to a prediction for the ends of its 90% interval, if there were held-out errors."""
        estimate = self.origin.held_out
        return estimate.interval if isinstance(estimate, HeldOutErrors) else None

    def predict(self, bags: Bags) -> NDArray[np.float64]:
        return _rounded(self.base + self.totals(bags), self.decimals)

    def answers(self, bags: Bags) -> dict[str, NDArray[Any]]:
        found = super().answers(bags)
        for name, end in zip(("low", "high"), self.interval or (), strict=False):
            found[name] = _rounded(found["prediction"] + end, max(self.decimals, _decimals(end)))
        return found

    def decide(self, bags: Bags) -> NDArray[Any]:
        raise ModelError("This model predicts a number, not a class.")


AnyCard = ScorecardModel | NumericCardModel


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(float(number))).normalize().as_tuple().exponent))


def _rounded(sums: NDArray[np.float64], decimals: int) -> NDArray[np.float64]:
    """The sums as they come out on paper, where 0.1 + 0.2 is 0.3."""
    distinct, places = np.unique(sums, return_inverse=True)
    return np.array([round(each, decimals) + 0.0 for each in distinct.tolist()])[places]
