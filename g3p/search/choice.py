"""Choosing one of the kept rules, on the training bags alone."""

from collections.abc import Sequence

import numpy as np

from g3p.rules.tree import Condition
from g3p.search.kernel import Floats
from g3p.search.scoring import BREVITY
from g3p.search.settings import Settings
from g3p.search.space import Space


def choose(space: Space, settings: Settings, points: Floats, conditions: Sequence[Condition]) -> int:
    merit = space.scorer.accuracy(points)
    balanced = points[:, :BREVITY].sum(axis=1)
    return int(np.lexsort([-balanced, -points[:, BREVITY], -merit, settings.shortfall(points)])[0])
