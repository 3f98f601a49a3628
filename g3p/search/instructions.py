"""The kernel's instruction set, and where each row and each case has its bit.

A program is a rule's nodes in prefix order, one 64-bit integer each. From the lowest bit: the opcode, the
node's size, its complexity beyond that, three flags, and two arguments. Ornate nodes are those that say more
than a plain threshold or SOME; of two equally good rules, that with fewer is kept. A leaf agrees or opposes
if it can move with or against a monotonic constraint.
"""

from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.arrays import Integers, offsets_of

Words = NDArray[np.uint64]

# A FEATURE is a condition on the case that stands within a row condition. Operations come after SAME.
LEAF, FEATURE, CASE_LEAF, AMOUNT, WINDOW, WITHIN = range(6)
SAME, AND, OR, FOLLOWED, SOME, EVERY, NO, COUNT, MOST, PERCENT = range(6, 16)
_OPERATIONS = ("same", "and", "or", "followed", "some", "every", "no", "count", "most", "percent")

OPCODE_MASK = 15
SIZE_SHIFT, SIZE_MASK = 4, 127
EXTRA_SHIFT, EXTRA_MASK = 11, 3
ORNATE, AGREES, OPPOSES = 1 << 13, 1 << 14, 1 << 15
FIRST_SHIFT, SECOND_SHIFT, ARGUMENT_MASK = 16, 39, 2**23 - 1
AMOUNT_UNIT = 10_000  # amounts are exact to four decimals
NEVER, ANY_DELAY = 2**63 - 1, 2**62  # the time of a verdict's bit, and a delay that reaches all others

MISSING_BIN = 255

# The bitsets that every index begins with. Those from SCRATCH up to RESERVED hold thresholds on trial.
NOTHING, ALL, VERDICTS, POSITIVES, SCRATCH = range(5)
TRIAL_CUTS = 32
RESERVED = SCRATCH + TRIAL_CUTS + 2
BLOCK_BITS = 512 * 64

packed = Struct("q").pack  # an instruction as part of a program, which is cut and joined as bytes


def instruction(opcode: int, first: int, second: int = 0) -> int:
    """The arguments depend on the opcode.

    A LEAF holds of the rows in the first bitset that are not in the second. A FEATURE or a CASE_LEAF has a
    slot of bins, and its lowest and highest bin in two bytes. A setting has an amount, or the number of a
    window or a delay. An operation has its arity, and a quantifier also the number of its table.
    """
    return opcode | first << FIRST_SHIFT | second << SECOND_SHIFT


def operation(kind: str, arity: int, table: int) -> int:
    opcode, ornate = SAME + _OPERATIONS.index(kind), ORNATE * (kind in ("every", "no", "followed"))
    return instruction(opcode | ornate, arity, table * (opcode >= SOME))


def price(size: int, extra: int, ornate: bool) -> int:
    """The bits that say what a leaf costs."""
    return min(size, SIZE_MASK) << SIZE_SHIFT | min(extra, EXTRA_MASK) << EXTRA_SHIFT | ORNATE * ornate


class Tables(NamedTuple):
    """All that instructions refer to."""

    bits: Words  # slots × words, laid out by rows
    bins: NDArray[np.uint8]  # slots × cases
    windows: Integers  # windows × cases: the first bit in each; window 0 holds all rows
    times: Integers  # of each bit of a row
    delays: Integers


class Layout(NamedTuple):
    """A history's rows lie side by side, followed by a spare bit for each of its cases: that case's verdict.

    A plain table needs no spare bits. Histories are grouped into blocks that start on a word, so that a
    block's slices of the bitsets stay in the processor's cache while a whole generation runs over them.
    Arrays with an entry for each case are in the order of the verdicts.
    """

    cases: Integers  # the place of each among the training cases
    starts: Integers  # the bit of its first row
    stops: Integers  # the bit after its last row
    verdicts: Integers
    block_cases: Integers  # block i holds the cases block_cases[i]:block_cases[i + 1]
    block_words: Integers  # and these words, likewise
    long_bags: bool  # whether some history can fill a whole word
    shared: bool  # whether some history has several cases


def lay_out(lengths: Integers, history: Integers, sizes: Integers, tabular: bool) -> tuple[Layout, Integers]:
    """For histories of these lengths, given each case's history and size. Also gives their first bits."""
    cases, sharing = np.argsort(history, kind="stable"), np.bincount(history, minlength=len(lengths))
    bounds, ranks = offsets_of(lengths + sharing * (not tabular)), offsets_of(sharing)
    blocks = np.append(np.flatnonzero(np.diff(bounds[:-1] // BLOCK_BITS, prepend=-1)), len(lengths))
    block_words = offsets_of(-(-np.diff(bounds[blocks]) // 64))
    firsts = bounds[:-1] + np.repeat(64 * block_words[:-1] - bounds[blocks[:-1]], np.diff(blocks))
    starts = firsts[history[cases]]
    verdicts = starts if tabular else starts + (lengths - ranks[:-1])[history[cases]] + np.arange(len(cases))
    flags = bool(lengths.max() >= 64), bool(sharing.max() > 1)
    return Layout(cases, starts, starts + sizes[cases], verdicts, ranks[blocks], block_words, *flags), firsts
