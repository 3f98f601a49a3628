"""Running programs over bitsets, a generation in one call.

A program is a span of `codes`. Indices are unsigned in the inner loops, since numba's check for negative
ones would stop them from vectorising.
"""

from typing import Any

import numpy as np
from numba import uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from dd import kernel
from g3p.search import instructions as op
from g3p.search.layout import Layout

Ints = NDArray[np.int64]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]

_ONE = np.uint64(1)


def _ctpop(typing_context: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_ctpop)


@kernel()
def measure(codes: Ints, bounds: Ints) -> Ints:
    """Four rows: each program's height as DEAP counts it, size, number of ornate nodes and trend flags."""
    measures = np.zeros((4, len(bounds) - 1), np.int64)
    heights, trends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    for program in range(len(bounds) - 1):
        top = 0
        for place in range(bounds[program + 1] - 1, bounds[program] - 1, -1):
            code = codes[place]
            opcode, height, trend = code & op.OPCODE_MASK, 0, code & (op.AGREES | op.OPPOSES)
            for _ in range(code >> op.FIRST_SHIFT if opcode >= op.SAME else 0):
                top -= 1
                height, trend = max(height, heights[top] + 1), trend | trends[top]
            if opcode == op.NO:
                trend = (trend & op.AGREES) << 1 | (trend & op.OPPOSES) >> 1
            heights[top], trends[top] = height, trend
            top += 1
            measures[1, program] += code >> op.SIZE_SHIFT & op.SIZE_MASK
            measures[2, program] += code & op.ORNATE > 0
        measures[0, program], measures[3, program] = heights[0], trends[0]
    return measures


@kernel()
def count_fired(
    codes: Ints, spans: Ints, bits: Words, layout: Layout, blocks: Ints, positives: int, depth: int
) -> Floats:
    """Blocks × programs × 2: how many positive and negative bags each holds of. `positives` is a slot."""
    totals, stack = np.empty((len(blocks), len(spans), 2)), _stack(layout, depth)
    for place, block in enumerate(blocks):
        first = uint64(layout.block_words[block])
        for program in range(len(spans)):
            fired = positive = uint64(0)
            for word in range(_run(codes, spans[program, 0], spans[program, 1], bits, layout, block, stack)):
                fired += _popcount(stack[0, word])
                positive += _popcount(stack[0, word] & bits[positives, first + word])
            totals[place, program, 0], totals[place, program, 1] = positive, fired - positive
    return totals


@kernel()
def weigh_fired(
    codes: Ints, spans: Ints, bits: Words, layout: Layout, blocks: Ints, weights: Floats, depth: int
) -> Floats:
    """Blocks × programs × 2: the sums of `weights` (bags × 2) over the bags that each holds of."""
    totals, stack = np.empty((len(blocks), len(spans), 2)), _stack(layout, depth)
    for place, block in enumerate(blocks):
        base = 64 * layout.block_words[block]
        for program in range(len(spans)):
            _run(codes, spans[program, 0], spans[program, 1], bits, layout, block, stack)
            left = right = 0.0
            for bag in range(uint64(layout.block_bags[block]), uint64(layout.block_bags[block + 1])):
                bit = layout.verdicts[bag] - base
                fired = np.int64(stack[0, uint64(bit >> 6)] >> uint64(bit & 63) & _ONE)
                left += fired * weights[bag, 0]
                right += fired * weights[bag, 1]
            totals[place, program, 0], totals[place, program, 1] = left, right
    return totals


@kernel()
def list_fired(
    codes: Ints, spans: Ints, bits: Words, layout: Layout, blocks: Ints, fired: NDArray[np.bool_], depth: int
) -> None:
    """Set in `fired` (programs × bags) whether each holds of each bag of these blocks."""
    stack = _stack(layout, depth)
    for block in blocks:
        base = 64 * layout.block_words[block]
        for program in range(len(spans)):
            _run(codes, spans[program, 0], spans[program, 1], bits, layout, block, stack)
            for bag in range(uint64(layout.block_bags[block]), uint64(layout.block_bags[block + 1])):
                bit = layout.verdicts[bag] - base
                fired[program, bag] = stack[0, uint64(bit >> 6)] >> uint64(bit & 63) & _ONE


@kernel()
def _stack(layout: Layout, depth: int) -> Words:
    widest = 0
    for block in range(len(layout.block_words) - 1):
        widest = max(widest, layout.block_words[block + 1] - layout.block_words[block])
    return np.empty((depth + 1, widest + 1), np.uint64)


@kernel()
def _run(codes: Ints, start: int, end: int, bits: Words, layout: Layout, block: int, stack: Words) -> int:
    """Leave one program's verdicts on one block in stack[0], and return the number of words."""
    first = uint64(layout.block_words[block])
    words = uint64(layout.block_words[block + 1]) - first
    top, amount, pushed = -1, 0.0, True
    for place in range(end - 1, start - 1, -1):
        code = codes[place]
        opcode = code & op.OPCODE_MASK
        if opcode == op.LEAF:
            within, without = code >> op.FIRST_SHIFT & op.ARGUMENT_MASK, code >> op.SECOND_SHIFT
            parent = codes[place - 1] & op.OPCODE_MASK if place > start else op.SAME
            pushed = parent != op.AND and parent != op.OR  # else it is joined at once, which saves a pass
            if parent == op.AND:
                for word in range(words):
                    stack[top, word] &= bits[within, first + word] & ~bits[without, first + word]
            elif parent == op.OR:
                for word in range(words):
                    stack[top, word] |= bits[within, first + word] & ~bits[without, first + word]
            else:
                top += 1
                for word in range(words):
                    stack[top, word] = bits[within, first + word] & ~bits[without, first + word]
            continue
        if opcode == op.AND or opcode == op.OR:
            for _ in range((code >> op.FIRST_SHIFT) - 2 + pushed):
                top -= 1
                for word in range(words):
                    left, right = stack[top + 1, word], stack[top, word]
                    stack[top, word] = left & right if opcode == op.AND else left | right
        elif opcode == op.AMOUNT:
            amount = (code >> op.FIRST_SHIFT) / op.AMOUNT_UNIT
        elif opcode >= op.COUNT:
            _at_least(stack, top, words, layout, block, amount, opcode == op.PERCENT)
        elif opcode != op.SAME:
            _some(stack, top, words, bits, first, opcode, layout.long_bags)
        pushed = True
    return words


@kernel(inline="always")
def _some(stack: Words, top: int, words: int, bits: Words, first: int, opcode: int, long_bags: bool) -> None:
    """SOME; NO, as its opposite; or EVERY, as no row failing.

    Adding a run of ones to a bag's rows carries into its spare bit exactly when one of them is set. The
    carries between words go through the stack's next line, so that the loops vectorise.
    """
    flip_rows, flip_verdicts = uint64(0) - uint64(opcode == op.EVERY), uint64(0) - uint64(opcode != op.SOME)
    carries = top + 1
    stack[carries, 0] = 0
    for word in range(words):
        rows = bits[op.ALL_ROWS, first + word]
        total = ((stack[top, word] ^ flip_rows) & rows) + rows
        stack[top, word], stack[carries, word + _ONE] = total, total < rows
    if long_bags:  # only a word that lies wholly within a bag can pass a carry on
        for word in range(words):
            stack[carries, word + _ONE] |= stack[carries, word] & uint64(stack[top, word] == ~uint64(0))
    for word in range(words):
        total = stack[top, word] + stack[carries, word]
        stack[top, word] = (total ^ flip_verdicts) & bits[op.ALL_VERDICTS, first + word]


@kernel(inline="always")
def _at_least(
    stack: Words, top: int, words: int, layout: Layout, block: int, amount: float, percent: bool
) -> None:
    bag, last, base = layout.block_bags[block], layout.block_bags[block + 1], layout.block_words[block]
    matching = uint64(0)
    for word in range(words):
        rows, verdicts = stack[top, word], uint64(0)
        while bag < last and layout.verdicts[bag] >> 6 == base + np.int64(word):
            verdict = _ONE << uint64(layout.verdicts[bag] & 63)
            matching += _popcount(rows & (verdict - _ONE))
            needed = amount * (layout.verdicts[bag] - layout.firsts[bag]) / 100 if percent else amount
            verdicts |= verdict * uint64(matching >= needed)
            rows &= ~(verdict - _ONE)
            matching = uint64(0)
            bag += 1
        matching += _popcount(rows)
        stack[top, word] = verdicts
