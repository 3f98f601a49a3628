"""A fair part of many bags, for the steps whose cost should not grow with them."""

import numpy as np

from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask


def fair_shares(guide: Mask, among: Mask, most: int, random: np.random.Generator) -> Floats:
    """Per bag, how many it stands for in a sample of at most `most`: 0 if left out, and 1 if all fit.

    The rarer side of `guide` may fill half of the sample, so that it is not thinned before the other is.
    """
    shares, room = np.zeros(len(guide)), most
    sides = sorted((np.flatnonzero(among & (guide == side)) for side in (True, False)), key=len)
    for sides_left, members in zip((2, 1), sides, strict=True):
        if count := min(len(members), room // sides_left):
            shares[random.permutation(members)[:count]] = len(members) / count
        room -= count
    return shares
