"""Kernels that turn columns into bitsets. Bag b's cells begin at starts[b], and its bits at firsts[b]."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from dd import kernel
from g3p.search.kernel import Floats, Ints, Words


@kernel()
def pack_cuts(cells: Floats, starts: Ints, sizes: Ints, firsts: Ints, cuts: Floats, bits: Words) -> None:
    """Set in the zeroed bits[i] the cells that are at most cuts[i]. The cuts rise."""
    for bag in range(len(sizes)):
        for row in range(sizes[bag]):
            cell, bit, reached = cells[starts[bag] + row], firsts[bag] + row, 0
            for cut in range(len(cuts)):  # with no branch to mispredict, this beats bisection
                reached += cell <= cuts[cut]
            if reached:
                bits[len(cuts) - reached, bit >> 6] |= uint64(1) << uint64(bit & 63)
    for cut in range(1, len(cuts)):
        for word in range(bits.shape[1]):
            bits[cut, word] |= bits[cut - 1, word]


@kernel()
def pack_mask(mask: NDArray[np.bool_], sizes: Ints, firsts: Ints, bits: Words) -> None:
    """Set in the zeroed `bits` the rows of a mask that covers just these bags."""
    place = 0
    for bag in range(len(sizes)):
        for bit in range(firsts[bag], firsts[bag] + sizes[bag]):
            bits[bit >> 6] |= uint64(mask[place]) << uint64(bit & 63)
            place += 1
