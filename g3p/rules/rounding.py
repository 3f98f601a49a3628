"""Rounding: of computed values, so that every program agrees on them, and of thresholds, for the reader."""

import numpy as np
from numpy.typing import ArrayLike

from g3p.arrays import Floats

DIGITS = 13  # of a double's 16, which leaves room for the errors of a long sum
PRODUCT_DIGITS = 11  # fewer than its operands have, so that a mean of 1/6 times 3 is 0.5
_POWERS = np.array([float(f"1e{power}") for power in range(309)])


def significant(values: Floats, magnitudes: Floats | None = None, digits: int = DIGITS) -> Floats:
    """Results as on paper, where 4.1 + 16.1 + 9.8 is 30: to some digits of their inputs' `magnitudes`.

    No whole digit is ever dropped.
    """
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values) if magnitudes is None else magnitudes))
        scales = _POWERS[np.fmin(np.fmax(decimals, 0), len(_POWERS) - 1).astype(np.intp)]
        return np.rint(values * scales) / scales + 0.0


def shortest_between(lows: ArrayLike, highs: ArrayLike) -> Floats:
    """The shortest decimal in the middle half of each gap, so that low <= result < high.

    It is `low` itself only where the two are so close that no other float will do.
    """
    low, high = np.asarray(lows, float), np.asarray(highs, float)
    with np.errstate(all="ignore"):
        middle, reach = low / 2 + high / 2, high / 4 - low / 4  # divided first, so that nothing overflows
        # The middle half holds a multiple of this power of ten, and at most one of the next.
        power = np.fmin(np.fmax(np.floor(np.log10(2 * reach)), -307), 307).astype(np.intp)
        found = low
        for each in (power - 1, power, power + 1):
            scale = _POWERS[np.abs(each)]
            tried = np.where(each < 0, np.rint(middle * scale) / scale, np.rint(middle / scale) * scale)
            found = np.where((np.abs(tried - middle) <= reach) & (low < tried) & (tried < high), tried, found)
    return found + 0.0
