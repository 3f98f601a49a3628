"""A list of rules worth whole points, which a person can add up by hand."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.model import ScoringModel
from g3p.rules.evaluate import holds
from g3p.rules.tree import Rule


@dataclass(frozen=True)
class Item:
    rule: Rule  # `then` is the class that it speaks for
    points: int  # above zero for the positive class, below zero against it
    counts: Counts  # on the training bags, taking the class that it speaks for as positive


@dataclass(frozen=True, kw_only=True)
class ScorecardModel(ScoringModel):
    """Positive where the points of the rules that hold come to `cutoff` or more."""

    items: tuple[Item, ...]
    intercept: float  # the log-odds at a total of zero
    slope: float  # the log-odds per point; above zero

    @property
    def size(self) -> int:
        return sum(item.rule.size for item in self.items)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for item in self.items for name in item.rule.columns))

    @property
    def cutoff(self) -> int:
        """The least total whose probability is above one half."""
        return math.floor(-self.intercept / self.slope) + 1

    @property
    def possible_totals(self) -> range:
        points = [item.points for item in self.items]
        return range(sum(p for p in points if p < 0), sum(p for p in points if p > 0) + 1)

    def totals(self, bags: Bags) -> NDArray[np.int64]:
        earned = (item.points * holds(item.rule.condition, bags) for item in self.items)
        return sum(earned, np.zeros(len(bags), np.int64))

    def probability_at(self, totals: Any) -> NDArray[np.float64]:
        return expit(self.intercept + self.slope * np.asarray(totals))

    def probability(self, bags: Bags) -> NDArray[np.float64]:
        return self.probability_at(self.totals(bags))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return (self.totals(bags) >= self.cutoff).astype(np.intp)
