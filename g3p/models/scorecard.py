"""A list of rules worth whole points, which a person can add up by hand."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.base import Change, ScoringModel
from g3p.records import Record
from g3p.rules.tree import Rule

MAX_POINTS = 100_000


class Item(Record):
    rule: Rule  # `then` is the class that it speaks for
    points: int  # above zero for the positive class, below zero against it
    counts: Counts  # on the training bags, taking the class that it speaks for as positive


class ScorecardModel(ScoringModel, kw_only=True, tag="scorecard"):
    """Positive where the points of the rules that hold come to `cutoff` or more."""

    items: tuple[Item, ...]
    intercept: float  # the log-odds at a total of zero
    slope: float  # the log-odds per point; above zero

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)

    def with_conditions(self, change: Change) -> Self:
        rules = (replace(rule, condition=change(rule.condition)) for rule in self.rules)
        return replace(self, items=tuple(replace(i, rule=r) for i, r in zip(self.items, rules, strict=True)))

    @property
    def cutoff(self) -> int:
        """The least total whose probability is above one half."""
        return math.floor(-self.intercept / self.slope) + 1

    @property
    def possible_totals(self) -> range:
        points = [item.points for item in self.items]
        return range(sum(p for p in points if p < 0), sum(p for p in points if p > 0) + 1)

    def totals(self, bags: Bags) -> NDArray[np.int64]:
        earned = (item.points * item.rule.condition.holds(bags) for item in self.items)
        return sum(earned, np.zeros(len(bags), np.int64))

    def probability_at(self, totals: Any) -> NDArray[np.float64]:
        return expit(self.intercept + self.slope * np.asarray(totals))

    def probability(self, bags: Bags) -> NDArray[np.float64]:
        return self.probability_at(self.totals(bags))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return (self.totals(bags) >= self.cutoff).astype(np.intp)

    def _own_fault(self) -> str | None:
        if self.slope <= 0 or not abs(self.intercept / self.slope) < 2**53:
            return "The slope must be above zero, and give a finite cut-off."
        too_many = sum(abs(item.points) for item in self.items) > MAX_POINTS
        return f"The points come to more than {MAX_POINTS:,}." if too_many else None
