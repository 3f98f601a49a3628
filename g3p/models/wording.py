"""Phrases and columns of text that explanations, scores and exports share."""

import math
from collections.abc import Sequence

from g3p.data.describing import counted
from g3p.models.model import Model

__all__ = ["aligned", "counted", "percent", "unit"]


def percent(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{share:.1%}"


def unit(model: Model) -> str:
    """What one example is called."""
    return "row" if model.tabular else "bag"


def aligned(rows: Sequence[Sequence[str]], *, ragged: bool) -> list[str]:
    """Lines with each column set to the right, except the last one if that is `ragged`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if ragged:
        widths[-1] = 0
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]
