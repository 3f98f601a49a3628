"""The radii of a fitted concept among which the search tunes."""

import math

import numpy as np

from g3p.data.bags import Bags
from g3p.records import replace
from g3p.rules.conditions import Near, NumericTerm
from g3p.rules.rounding import Floats
from g3p.rules.row_tests import NominalTerm
from g3p.rules.windows import Mask

_SHARES = np.linspace(0.1, 0.9, 9)  # of the bags that a radius takes in


def radii_of(near: Near, bags: Bags, target: Mask) -> list[Near]:
    """The concept at several radii, rising."""
    radii = _radii(bags.reduce(np.fmin, near.distance(bags), empty=np.nan), target)
    return [Near(tuple(_widened(term, radius) for term in near.terms)) for radius in radii]


def _radii(nearest: Floats, target: Mask) -> list[float]:
    """Squared radii, each halfway between two bags: at even shares, and where the classes part best."""
    order = np.argsort(nearest, kind="stable")[: np.isfinite(nearest).sum()]
    rising = nearest[order]
    gaps = np.flatnonzero(np.diff(rising) > 0)
    if not len(gaps):
        return [1.0]
    lead = np.cumsum(np.where(target, 1 / target.sum(), -1 / (~target).sum())[order])[gaps]
    places = np.minimum(np.searchsorted(gaps, _SHARES * len(rising)), len(gaps) - 1)
    chosen = gaps[np.unique([*places, np.abs(lead).argmax()])]
    return ((rising[chosen] + rising[chosen + 1]) / 2).tolist()


def _widened(term: NumericTerm | NominalTerm, squared_radius: float) -> NumericTerm | NominalTerm:
    if isinstance(term, NominalTerm):
        return replace(term, penalty=_rounded(term.penalty / squared_radius))
    return replace(term, width=_rounded(term.width * math.sqrt(squared_radius)))


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
