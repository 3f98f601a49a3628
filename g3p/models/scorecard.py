"""A list of rules worth whole points, which a person can add up by hand."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import HeldOut
from g3p.models.base import ScoringModel
from g3p.models.card import CardEntry, CardModel, Item, Lines, Training
from g3p.records import Record, replace
from g3p.rules.conditions import Condition, Rule

MAX_POINTS = 100_000


class Cutoff(Record):
    """What comes of calling a bag positive from this total upwards."""

    total: int
    counts: Counts  # on the training bags
    held_out: Counts | None = None


class Card(CardEntry):
    """A scorecard on a front, with its training figures."""

    PREDICTOR = ("items", "intercept", "slope")
    intercept: float
    slope: float
    counts: Counts  # at a probability of one half
    auc: float
    log_loss: float
    cutoffs: tuple[Cutoff, ...]  # one for each total of a training bag, rising

    @classmethod
    def of(
        cls, lines: Lines, intercept: float, slope: float, classes: tuple[Label, ...], training: Training
    ) -> Self:
        """`training.y` says which bags are positive. Rates follow the bags' weights within each class."""
        from sklearn.metrics import auc  # predicting needs no scikit-learn

        target, totals = training.y, training.totals(lines)
        seen, places = np.unique(totals, return_inverse=True)
        weights = np.ones(len(target)) if training.weights is None else training.weights
        sides = [~target, target]
        surprises = -scipy.special.log_expit(np.where(target, 1, -1) * (intercept + slope * totals))
        negatives, positives = (_running(places[side], weights[side], len(seen)) for side in sides)

        def counts(total: int) -> Counts:
            place = np.searchsorted(seen, total)
            (tn, fp), (fn, tp) = (_parted(running, place) for running in (negatives, positives))
            return Counts(tp, fp, tn, fn)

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
            auc=float(auc(positives / positives[-1], negatives / negatives[-1])),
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

    @property
    def candidates(self) -> tuple[Card, ...]:
        return self.front

    def with_candidates(self, candidates: tuple[Card, ...]) -> Self:
        return replace(self, front=candidates)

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

    def _own_fault(self) -> str | None:
        if abs(self.moved_cutoff or 0) >= 2**53:
            return "The cut-off is out of range."
        return _card_fault(self)


def line(condition: Condition, points: int, classes: tuple[Label, ...]) -> Item:
    """Its rule speaks for the class that its points count towards."""
    favours = bool(points > 0)
    return Item(Rule(condition, classes[favours], classes[not favours]), int(points))


def even_odds(intercept: float, slope: float) -> int:
    """The least total whose probability is above one half."""
    return math.floor(-intercept / slope) + 1


def _running(places: NDArray[np.intp], weights: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """One class's bags below each total, and in all. The weights are scaled so that class weights cancel."""
    return np.append(0, np.bincount(places, weights / weights.mean(), count).cumsum())


def _parted(running: NDArray[np.float64], place: Any) -> list[int | float]:
    parts = (float(f"{part:.9g}") for part in (running[place], running[-1] - running[place]))
    return [int(part) if part.is_integer() else part for part in parts]


def _card_fault(card: Card | ScorecardModel) -> str | None:
    if card.slope <= 0 or not abs(card.intercept / card.slope) < 2**53:
        return "The slope must be above zero, and give a finite cut-off."
    if any(isinstance(item.points, float) for item in card.items):
        return "Points are whole numbers."
    too_many = sum(abs(item.points) for item in card.items) > MAX_POINTS
    return f"The points come to more than {MAX_POINTS:,}." if too_many else None
