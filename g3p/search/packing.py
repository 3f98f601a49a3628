"""Kernels that turn columns into bitsets."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from dd import kernel
from g3p.rules.windows import Mask
from g3p.search.kernel import Floats, Ints, Words


class Cells(NamedTuple):
    """Bag b has sizes[b] cells, which begin at values[starts[b]], and whose bits begin at firsts[b]."""

    values: Floats
    starts: Ints
    sizes: Ints
    firsts: Ints


@kernel()
def pack_cuts(cells: Cells, cuts: Floats, bits: Words) -> None:
    """Set in the zeroed bits[i] the cells that are at most cuts[i]. The cuts rise."""
    values, starts, sizes, firsts = cells
    for bag in range(len(sizes)):
        for row in range(sizes[bag]):
            cell, bit, reached = values[starts[bag] + row], firsts[bag] + row, 0
            for cut in range(len(cuts)):  # with no branch to mispredict, this beats bisection
                reached += cell <= cuts[cut]
            if reached:
                bits[len(cuts) - reached, bit >> 6] |= uint64(1) << uint64(bit & 63)
    for cut in range(1, len(cuts)):
        for word in range(bits.shape[1]):
            bits[cut, word] |= bits[cut - 1, word]


@kernel()
def pack_mask(mask: Mask, sizes: Ints, firsts: Ints, bits: Words) -> None:
    """Set in the zeroed `bits` the rows of a mask that covers just these bags."""
    place = 0
    for bag in range(len(sizes)):
        for bit in range(firsts[bag], firsts[bag] + sizes[bag]):
            bits[bit >> 6] |= uint64(mask[place]) << uint64(bit & 63)
            place += 1


@kernel()
def pack_limits(cells: Cells, sign: int, limits: Floats, bits: Words) -> None:
    """Leave in `bits` the cells for which sign × cell is at most their own bag's limit."""
    values, starts, sizes, firsts = cells
    bits[:] = 0
    for bag in range(len(sizes)):
        for row in range(0 if np.isnan(limits[bag]) else sizes[bag]):
            bit = firsts[bag] + row
            bits[bit >> 6] |= uint64(sign * values[starts[bag] + row] <= limits[bag]) << uint64(bit & 63)


@kernel()
def pivots(cells: Cells, sign: int, lows: Floats, highs: Floats) -> Floats:
    """Per bag, the middlemost in order of the signed cells strictly between its low and high; else NaN."""
    values, starts, sizes, _ = cells
    found, between = np.full(len(sizes), np.nan), np.empty(sizes.max() + 1)
    for bag in range(len(sizes)):
        count = 0
        for row in range(sizes[bag] if lows[bag] < highs[bag] else 0):
            between[count] = cell = sign * values[starts[bag] + row]
            count += (lows[bag] < cell) & (cell < highs[bag])
        if count:
            found[bag] = between[count // 2]
    return found
