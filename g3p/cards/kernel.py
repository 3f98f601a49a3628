"""Summing several statistics over the bags that each of many rules holds of."""

import numpy as np
from numpy.typing import NDArray

from dd import kernel

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]

STRIDE, LANES = 4, 8  # `bits` has a multiple of STRIDE lines, and `values` of LANES columns


@kernel(fastmath=True)
def fired_sums(bits: Bytes, values: Singles) -> Singles:
    """Rules × statistics, from bytes × rules in the order of `np.packbits`, and bags × statistics.

    The sums for all 256 values of a byte are tabled once, so that a rule takes one look-up for eight bags.
    """
    width = np.uint64(values.shape[1])
    sums = np.zeros((bits.shape[1], values.shape[1]), np.float32)
    table = np.zeros((STRIDE, 256, values.shape[1]), np.float32)
    for first in range(0, len(bits), STRIDE):
        for part in range(STRIDE):
            for bit in range(8):
                bag, done = np.uint64(8 * (first + part) + 7 - bit), np.uint64(1 << bit)
                for byte in range(done):
                    for k in range(width):
                        table[part, done + byte, k] = table[part, byte, k] + values[bag, k]
        for rule in range(np.uint64(bits.shape[1])):
            a, b, c, d = (
                bits[first, rule],
                bits[first + 1, rule],
                bits[first + 2, rule],
                bits[first + 3, rule],
            )
            for k in range(width):
                sums[rule, k] += (table[0, a, k] + table[1, b, k]) + (table[2, c, k] + table[3, d, k])
    return sums
