"""A card for a numeric label: a base value, and a round amount for each rule that holds."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.errors import ModelError
from g3p.metrics.estimates import Errors, HeldOutErrors
from g3p.models.card import CardEntry, CardModel, Item, Lines, Training
from g3p.records import replace
from g3p.rules.tree import Rule


class NumericCard(CardEntry):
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

    classes: tuple[Label, ...] = ()
    base: float
    front: tuple[NumericCard, ...] = ()  # by rising size

    @classmethod
    def of(cls, front: Sequence[NumericCard], chosen: int) -> Self:
        return cls(front=tuple(front), **front[chosen].predictor)

    @property
    def candidates(self) -> tuple[NumericCard, ...]:
        return self.front

    def with_candidates(self, candidates: tuple[NumericCard, ...]) -> Self:
        return replace(self, front=candidates)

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

    def ends(self, predicted: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """The `low` and `high` ends of the predictions' intervals; nothing if it has no interval."""
        offsets = zip(("low", "high"), self.interval or (), strict=False)
        return {name: _rounded(predicted + end, max(self.decimals, _decimals(end))) for name, end in offsets}

    def decide(self, bags: Bags) -> NDArray[Any]:
        raise ModelError("This model predicts a number, not a class.")

    def _takes_classes(self, count: int) -> bool:
        return count == 0


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(float(number))).normalize().as_tuple().exponent))


def _rounded(sums: NDArray[np.float64], decimals: int) -> NDArray[np.float64]:
    """As on paper, where 0.1 + 0.2 is 0.3."""
    distinct, places = np.unique(sums, return_inverse=True)
    return np.array([round(each, decimals) + 0.0 for each in distinct.tolist()])[places]
