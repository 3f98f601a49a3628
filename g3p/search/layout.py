"""Where each row and each bag has its bit.

A bag's rows lie side by side, followed by a spare bit that holds whatever is said of the whole bag: its
verdict. A plain table needs no spare bits. Bags are grouped into blocks that start on a word, so that a
block's slices of the bitsets stay in the processor's cache while a whole generation runs over them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK_BITS = 512 * 64


class Layout(NamedTuple):
    firsts: NDArray[np.int64]  # per bag, the bit of its first row
    verdicts: NDArray[np.int64]  # per bag, the bit of its verdict
    block_bags: NDArray[np.int64]  # block i holds the bags block_bags[i]:block_bags[i + 1]
    block_words: NDArray[np.int64]  # and these words, likewise
    long_bags: bool  # whether some bag can fill a whole word

    @property
    def n_words(self) -> int:
        return int(self.block_words[-1])


def lay_out(sizes: NDArray[np.int64], tabular: bool) -> Layout:
    widths = sizes + (not tabular)
    bounds = np.concatenate([[0], np.cumsum(widths)])
    block_bags = np.append(np.flatnonzero(np.diff(bounds[:-1] // BLOCK_BITS, prepend=-1)), len(sizes))
    block_words = np.concatenate([[0], np.cumsum(-(-np.diff(bounds[block_bags]) // 64))])
    padding = 64 * block_words[:-1] - bounds[block_bags[:-1]]
    firsts = bounds[:-1] + np.repeat(padding, np.diff(block_bags))
    return Layout(firsts, firsts + widths - 1, block_bags, block_words, bool(sizes.max() >= 64))
