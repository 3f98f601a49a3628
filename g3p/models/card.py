"""What the cards for classes and for numbers share: rules whose points are added up."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.base import BaseModel, Change
from g3p.models.front import FrontEntry
from g3p.records import Record, replace
from g3p.rules.conditions import Condition, Rule

Lines = Sequence[tuple[Condition, Any]]  # each with its points or its amount


class Item(Record):
    """A line of a card. One that was typed has no training figures."""

    rule: Rule  # for classes, `then` is the one that it speaks for
    points: int | float  # whole points, above zero for the positive class; or an amount of a numeric label
    counts: Counts | None = None  # on the training bags, taking the class that it speaks for as positive
    cases: int | None = None  # for a numeric label, the training bags of which it holds


class Training:
    """The bags on which cards get their figures. Cards share lines, so each is evaluated only once."""

    def __init__(self, bags: Bags, y: NDArray[Any], weights: NDArray[np.float64] | None = None) -> None:
        self.y, self.weights = y, weights
        self.holds = cache(lambda condition: condition.holds(bags))

    def totals(self, lines: Lines) -> NDArray[Any]:
        return sum((points * self.holds(each) for each, points in lines), np.zeros(len(self.y), np.int64))


class CardEntry(FrontEntry):
    items: tuple[Item, ...]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)


class CardModel(BaseModel, kw_only=True):
    items: tuple[Item, ...]

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(item.rule for item in self.items)

    def with_conditions(self, change: Change) -> Self:
        rules = (replace(rule, condition=change(rule.condition)) for rule in self.rules)
        return replace(self, items=tuple(replace(i, rule=r) for i, r in zip(self.items, rules, strict=True)))

    def totals(self, bags: Bags) -> NDArray[Any]:
        """Per bag, the points of the rules that hold."""
        earned = (item.points * item.rule.condition.holds(bags) for item in self.items)
        return sum(earned, np.zeros(len(bags), np.int64))
