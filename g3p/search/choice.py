"""Choosing one of the kept rules, on the training bags alone."""

import math
from collections.abc import Sequence

import numpy as np

from g3p.rules.conditions import Condition, Near
from g3p.rules.row_tests import OneOf
from g3p.search.kernel import Floats
from g3p.search.scoring import BREVITY
from g3p.search.settings import Settings
from g3p.search.space import Space

_BAGS_PER_NAT = 0.16


def choose(space: Space, settings: Settings, points: Floats, conditions: Sequence[Condition]) -> int:
    """The most accurate that meets the floors, after a toll on each test if pruning.

    Ties go to the shorter rule, then to the higher balanced accuracy.
    """
    merit = space.scorer.accuracy(points)
    if settings.prune:
        merit = merit - _toll(space) * np.array([sum(map(_choices, each.leaves())) for each in conditions])
    balanced = points[:, :BREVITY].sum(axis=1)
    return int(np.lexsort([-balanced, -points[:, BREVITY], -merit, settings.shortfall(points)])[0])


def _choices(leaf: Condition) -> int:
    """How many tolls it pays: each level of a set was chosen, but a concept was chosen whole."""
    return (
        len(leaf.categories) if isinstance(leaf, OneOf) else 1 if isinstance(leaf, Near) else leaf.comparisons
    )


def _toll(space: Space) -> float:
    """The accuracy that one test must add. The more tests there are to choose from, the more luck can add."""
    return _BAGS_PER_NAT * math.log(space.values.n_tests) / space.scorer.evidence
