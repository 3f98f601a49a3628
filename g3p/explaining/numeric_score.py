"""How a card for a numeric label does on labelled bags."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.table import counted
from g3p.metrics.errors import Errors
from g3p.metrics.estimates import COVERAGE
from g3p.models.assessment import amount
from g3p.models.card_description import points_text
from g3p.models.card_model import NumericCardModel
from g3p.models.wording import aligned, fraction, percent
from g3p.rules.printing import condition_text


@dataclass(frozen=True)
class NumericContribution:
    part: str  # a line of the card
    without: Errors  # of the card with the line's mean amount for every bag in its place
    gain: float  # how much the line lowers the mean absolute error


@dataclass(frozen=True)
class NumericScore:
    size: int
    cases: int
    r2: float | None
    mae: float
    baseline_mae: float  # that of always answering these bags' mean
    coverage: float | None  # the share of labels within the model's interval, if it has one
    contributions: tuple[NumericContribution, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints."""
        return asdict(self) | {"contributions": list(map(asdict, self.contributions))}

    def __str__(self) -> str:
        rows = [["R²", _r2(self.r2)], ["mean absolute error", amount(self.mae)]]
        rows.append(["that of always answering the mean", amount(self.baseline_mae)])
        if self.coverage is not None:
            rows.append([f"labels within the {COVERAGE:.0%} interval", percent(self.coverage)])
        lines = [f"On {counted(self.cases, 'case')}:", *aligned(rows, ragged=True)]
        if parts := [
            [amount(c.gain, "+"), amount(c.without.mae), _r2(c.without.r2), c.part]
            for c in self.contributions
        ]:
            lines += [
                "",
                "What each line takes off the error, and how the card does with its mean in its place:",
            ]
            lines += aligned([["gain", "error", "R²", "line left out"], *parts], ragged=True)
        return "\n".join(lines)


def numeric_score(
    model: NumericCardModel, bags: Bags, y: NDArray[np.float64], weights: NDArray[np.float64] | None
) -> NumericScore:
    predicted = model.predict(bags)
    whole, contributions, coverage = Errors.of(predicted, y, weights), [], None
    for item in model.items:
        earned = item.points * item.rule.condition.holds(bags)
        without = Errors.of(predicted - earned + np.average(earned, weights=weights), y, weights)
        part = f"{points_text(model, item)} IF {condition_text(item.rule.condition)}"
        contributions.append(NumericContribution(part, without, without.mae - whole.mae))
    if ends := model.ends(predicted):
        coverage = float(np.average((ends["low"] <= y) & (y <= ends["high"]), weights=weights))
    return NumericScore(
        model.size, **structs.asdict(whole), coverage=coverage, contributions=tuple(contributions)
    )


def _r2(r2: float | None) -> str:
    return "n/a" if r2 is None else fraction(r2)
