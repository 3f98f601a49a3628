"""Small phrases that explanations and exports share."""

import math

from g3p.rules.model import Model


def percent(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unit(model: Model) -> str:
    """What one example is called."""
    return "row" if model.tabular else "bag"
