"""Running programs over bitsets, a generation in one call.

A program is a span of `codes`. Indices are unsigned in the inner loops, since numba's check for negative
ones would stop them from vectorising.
"""

from typing import Any, NamedTuple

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


class Tables(NamedTuple):
    """All that instructions refer to."""

    bits: Words  # slots × words, laid out by rows
    bag_bits: Words  # slots × words, with bag b at bit b
    times: Ints  # of each bit of a row
    delays: Ints


def _ctpop(typing_context: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_ctpop)


@kernel()
def measure(codes: Ints, bounds: Ints) -> Ints:
    """Five rows: each program's height as DEAP counts it, size, cost, ornate nodes and trend flags."""
    measures = np.zeros((5, len(bounds) - 1), np.int64)
    heights, trends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    for program in range(len(bounds) - 1):
        top = 0
        for place in range(bounds[program + 1] - 1, bounds[program] - 1, -1):
            code = codes[place]
            opcode, height, trend = code & op.OPCODE_MASK, 0, code & (op.AGREES | op.OPPOSES)
            for _ in range(code >> op.FIRST_SHIFT if opcode >= op.SAME else 0):
                top -= 1
                height, trend = max(height, heights[top] + 1), trend | trends[top]
            if opcode == op.NO or opcode == op.MOST:
                trend = (trend & op.AGREES) << 1 | (trend & op.OPPOSES) >> 1
            heights[top], trends[top] = height, trend
            top += 1
            measures[1, program] += code >> op.SIZE_SHIFT & op.SIZE_MASK
            measures[2, program] += code >> op.EXTRA_SHIFT & op.EXTRA_MASK
            measures[3, program] += code & op.ORNATE > 0
        measures[2, program] += measures[1, program]
        measures[0, program], measures[4, program] = heights[0], trends[0]
    return measures


@kernel()
def count_fired(
    codes: Ints, spans: Ints, tables: Tables, layout: Layout, blocks: Ints, positives: int, depth: int
) -> Floats:
    """Blocks × programs × 2: how many positive and negative bags each holds of. `positives` is a slot."""
    totals, stack = np.empty((len(blocks), len(spans), 2)), _stack(layout, depth)
    for place, block in enumerate(blocks):
        first = uint64(layout.block_words[block])
        for program in range(len(spans)):
            fired = positive = uint64(0)
            for word in range(
                _run(codes, spans[program, 0], spans[program, 1], tables, layout, block, stack)
            ):
                fired += _popcount(stack[0, word])
                positive += _popcount(stack[0, word] & tables.bits[positives, first + word])
            totals[place, program, 0], totals[place, program, 1] = positive, fired - positive
    return totals


@kernel()
def weigh_fired(
    codes: Ints, spans: Ints, tables: Tables, layout: Layout, blocks: Ints, weights: Floats, depth: int
) -> Floats:
    """Blocks × programs × 2: the sums of `weights` (bags × 2) over the bags that each holds of."""
    totals, stack = np.empty((len(blocks), len(spans), 2)), _stack(layout, depth)
    for place, block in enumerate(blocks):
        base = 64 * layout.block_words[block]
        for program in range(len(spans)):
            _run(codes, spans[program, 0], spans[program, 1], tables, layout, block, stack)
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
    codes: Ints,
    spans: Ints,
    tables: Tables,
    layout: Layout,
    blocks: Ints,
    fired: NDArray[np.bool_],
    depth: int,
) -> None:
    """Set in `fired` (programs × bags) whether each holds of each bag of these blocks."""
    stack = _stack(layout, depth)
    for block in blocks:
        base = 64 * layout.block_words[block]
        for program in range(len(spans)):
            _run(codes, spans[program, 0], spans[program, 1], tables, layout, block, stack)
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
def _run(codes: Ints, start: int, end: int, tables: Tables, layout: Layout, block: int, stack: Words) -> int:
    """Leave one program's verdicts on one block in stack[0], and return the number of words."""
    bits, first = tables.bits, uint64(layout.block_words[block])
    words = uint64(layout.block_words[block + 1]) - first
    top, pushed, amount, window, delay = -1, True, 0.0, op.ALL, -1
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
        elif opcode == op.BAG_LEAF:
            top += 1
            _scatter(stack, top, words, tables.bag_bits, layout, block, code)
        elif opcode == op.AMOUNT:
            amount = (code >> op.FIRST_SHIFT) / op.AMOUNT_UNIT
        elif opcode == op.WINDOW:
            window = code >> op.FIRST_SHIFT
        elif opcode == op.WITHIN:
            delay = tables.delays[code >> op.FIRST_SHIFT]
        elif opcode == op.FOLLOWED:
            _followed(stack, top, words, tables, first, op.ANY_DELAY if delay < 0 else delay)
            top, delay = top - 1, -1
        elif opcode != op.SAME:
            if delay >= 0:
                _bursts(stack, top, words, tables, first, window, int(amount) + (opcode == op.MOST), delay)
                opcode = op.NO if opcode == op.MOST else op.SOME
            if opcode >= op.COUNT:
                _count(stack, top, words, bits, window, layout, block, amount, opcode)
            else:
                _some(stack, top, words, bits, window, first, opcode, layout.long_bags)
            window, delay = op.ALL, -1
        pushed = True
    return words


@kernel(inline="always")
def _scatter(
    stack: Words, top: int, words: int, bag_bits: Words, layout: Layout, block: int, code: int
) -> None:
    """Move what a leaf says of each bag to the bit of its verdict."""
    within, without = code >> op.FIRST_SHIFT & op.ARGUMENT_MASK, code >> op.SECOND_SHIFT
    base = 64 * layout.block_words[block]
    for word in range(words):
        stack[top, word] = 0
    for bag in range(uint64(layout.block_bags[block]), uint64(layout.block_bags[block + 1])):
        place, bit = bag >> uint64(6), layout.verdicts[bag] - base
        held = (bag_bits[within, place] & ~bag_bits[without, place]) >> (bag & uint64(63)) & _ONE
        stack[top, uint64(bit >> 6)] |= held << uint64(bit & 63)


@kernel(inline="always")
def _some(
    stack: Words, top: int, words: int, bits: Words, window: int, first: int, opcode: int, long_bags: bool
) -> None:
    """SOME; NO, as its opposite; or EVERY, as no row failing.

    Adding a run of ones to a bag's rows carries into its spare bit exactly when one of them is set. The
    carries between words go through the stack's next line, so that the loops vectorise.
    """
    flip_rows, flip_verdicts = uint64(0) - uint64(opcode == op.EVERY), uint64(0) - uint64(opcode != op.SOME)
    carries = top + 1
    stack[carries, 0] = 0
    for word in range(words):
        rows = bits[op.ALL, first + word]
        total = ((stack[top, word] ^ flip_rows) & bits[window, first + word]) + rows
        stack[top, word], stack[carries, word + _ONE] = total, total < rows
    if long_bags:  # only a word that lies wholly within a bag can pass a carry on
        for word in range(words):
            stack[carries, word + _ONE] |= stack[carries, word] & uint64(stack[top, word] == ~uint64(0))
    for word in range(words):
        total = stack[top, word] + stack[carries, word]
        stack[top, word] = (total ^ flip_verdicts) & bits[op.VERDICTS, first + word]


@kernel(inline="always")
def _count(
    stack: Words,
    top: int,
    words: int,
    bits: Words,
    window: int,
    layout: Layout,
    block: int,
    amount: float,
    opcode: int,
) -> None:
    """AT LEAST or AT MOST so many of the window's rows, or at least such a percentage of them."""
    bag, last, base = layout.block_bags[block], layout.block_bags[block + 1], layout.block_words[block]
    matching = seen = uint64(0)
    most = opcode == op.MOST
    for word in range(words):
        inside, verdicts = bits[window, uint64(base) + word], uint64(0)
        rows = stack[top, word]
        while bag < last and layout.verdicts[bag] >> 6 == base + np.int64(word):
            verdict = _ONE << uint64(layout.verdicts[bag] & 63)
            matching += _popcount(rows & inside & (verdict - _ONE))
            seen += _popcount(inside & (verdict - _ONE))
            needed = max(amount * seen / 100, 1.0) if opcode == op.PERCENT else amount + most
            verdicts |= verdict * uint64((matching >= needed) != most)
            inside &= ~(verdict - _ONE)
            matching = seen = uint64(0)
            bag += 1
        matching += _popcount(rows & inside)
        seen += _popcount(inside)
        stack[top, word] = verdicts


@kernel()
def _followed(stack: Words, top: int, words: int, tables: Tables, first: int, delay: int) -> None:
    """Leave in stack[top - 1] the rows of stack[top] that one of its own rows follows soon enough.

    A verdict's bit stands as such a row that never comes, so that nothing reaches into the next bag.
    """
    bits, times, coming = tables.bits, tables.times, op.NEVER
    for back in range(words):
        word = words - _ONE - back
        base = (first + word) << uint64(6)
        rows, stops, found = (
            stack[top, word],
            stack[top - 1, word] | bits[op.VERDICTS, first + word],
            uint64(0),
        )
        if not stack[top - 1, word] and coming == op.NEVER:
            continue
        while rows:
            row = rows & (~rows + _ONE)
            rows ^= row
            later = stops & ~(row | (row - _ONE))
            time = times[base + _lowest(later)] if later else coming
            found |= row * uint64(time <= times[base + _lowest(row)] + delay)
        stack[top - 1, word] = found
        if stops:
            coming = times[base + _lowest(stops)]


@kernel()
def _bursts(
    stack: Words, top: int, words: int, tables: Tables, first: int, window: int, count: int, delay: int
) -> None:
    """Keep of stack[top] the rows that end a run of `count` of them within the window and the delay."""
    bits, times = tables.bits, tables.times
    earlier, seen = np.empty(64 * np.int64(words), np.int64), 0
    for word in range(words):
        verdicts, found = bits[op.VERDICTS, first + word], uint64(0)
        events = stack[top, word] & bits[window, first + word] | verdicts
        while events:
            event = events & (~events + _ONE)
            events ^= event
            earlier[seen] = time = times[((first + word) << uint64(6)) + _lowest(event)]
            seen = 0 if event & verdicts else seen + 1
            if seen >= count:
                found |= event * uint64(time - earlier[seen - count] <= delay)
        stack[top, word] = found


@kernel(inline="always")
def _lowest(word: np.uint64) -> np.uint64:
    """The place of the lowest bit that is set."""
    return _popcount(~word & (word - _ONE))
