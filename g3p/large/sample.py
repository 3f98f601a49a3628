"""Which bags a search is given, and which are held out. A hash of the id decides, so all passes agree."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dd import label_key
from g3p.data.labels import is_numeric
from g3p.large.parts import hashed

NUMBERS = ""  # the one stratum of a numeric label
_MOST_SHARE = 0.8  # of a class, as in one of five folds
_ENOUGH_BAGS = 100_000  # to place a threshold more finely than anyone would write it
_ENOUGH_HELD_OUT = 1000  # of a class, to give its rate to within 3 points at worst
_RARE_ROOM = 0.25  # of the sample, which is shared among the classes whatever their sizes


def strata_of(y: NDArray[Any]) -> Counter[str]:
    """The bags of each class."""
    if is_numeric(y):
        return Counter({NUMBERS: len(y)})
    counts = Counter[str]()
    for label, count in pd.Series(y).value_counts().items():
        counts[label_key(label)] += count
    return counts


def is_plentiful(strata: Mapping[str, int]) -> bool:
    """Whether the bags that one fold holds out would give an estimate that four more could add little to."""
    needed = _ENOUGH_HELD_OUT * (2 if NUMBERS in strata else 1)
    return round(min(strata.values()) * (1 - _MOST_SHARE)) >= needed


@dataclass(frozen=True)
class Plan:
    share: float  # of the ids, from which the sample comes; all the others are held out
    thinning: Mapping[str, int]  # of those, one in so many is taken of each class
    seed: int

    @classmethod
    def of(cls, strata: Mapping[str, int], seed: int, room: float = math.inf) -> Self:
        """For a sample of about `room` bags at most. A rare class is thinned less than the others."""
        total, room = sum(strata.values()), max(min(room, _ENOUGH_BAGS), 1)
        if NUMBERS in strata:
            strata = {NUMBERS: total}
        least = _RARE_ROOM * room / len(strata)
        shares = {key: min(max(room / total, least / count), _MOST_SHARE) for key, count in strata.items()}
        top = max(shares.values())
        return cls(top, {key: round(top / share) for key, share in shares.items()}, seed)

    def weights(self, ids: NDArray[Any], y: NDArray[Any]) -> NDArray[np.int64]:
        """Per bag, how many it stands for in the sample, or 0. The cases of one id go together."""
        codes, labels = pd.factorize(y)
        if NUMBERS in self.thinning or is_numeric(y):
            thinning = np.ones(len(y), np.int64)
        else:
            own = np.array([self.thinning.get(label_key(label), 1) for label in labels.tolist()])[codes]
            thinning = pd.Series(own).groupby(ids).transform("min").to_numpy()
        return np.where(self._draws(ids) * thinning < self.share, thinning, 0)

    def held_out(self, ids: NDArray[Any]) -> NDArray[np.bool_]:
        """These have the classes in their true proportions, whatever the sample has."""
        return self._draws(ids) >= self.share

    def _draws(self, ids: NDArray[Any]) -> NDArray[np.float64]:
        return pd.util.hash_array(hashed(ids) ^ np.uint64(self.seed)) / 2.0**64
