"""Running programs over bitsets, a generation in one call.

A program is a span of `codes`. Indices are unsigned in the inner loops, since numba's check for negative
ones would stop them from vectorising.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numpy.typing import NDArray

from dd import kernel
from g3p.arrays import Floats, Integers, Mask
from g3p.search import instructions as op
from g3p.search.instructions import Layout, Tables, Words

_ONE = np.uint64(1)
_SCRAMBLER = 6364136223846793005  # the multiplier of Knuth's 64-bit generator
_signed: Any = np.int64
# It counts no references to its arrays, which would double a short call's time.
_uncounted = kernel(_nrt=False, error_model="numpy")


class _Block(NamedTuple):
    """One block of cases, with room for running programs on it."""

    tables: Tables
    layout: Layout
    cases: range
    first: np.uint64  # its first word
    words: int
    base: int  # its first bit
    stack: Words  # the last three lines serve `_run_by_features`
    by_word: Integers
    times: Integers  # of the rows that meet a condition
    bursts: Integers  # of the first so many of those, how many end a burst
    stops: Integers  # per case, where the rows that can start a whole sequence stop


def _ctpop(typing_context: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_ctpop)
_leading_zeros: Any = numbers.leading_zeros
_trailing_zeros: Any = numbers.trailing_zeros


@kernel()
def measure(codes: Integers, bounds: Integers) -> Integers:
    """Six rows: each program's digest, height as DEAP counts it, size, complexity, ornate nodes and flags."""
    measures = np.empty((6, len(bounds) - 1), np.int64)
    heights, flags = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    for program in range(len(bounds) - 1):
        top = digest = size = extra = ornate = 0
        for code in codes[bounds[program] : bounds[program + 1]][::-1]:
            opcode, height, flag = code & op.OPCODE_MASK, 0, code & (op.AGREES | op.OPPOSES)
            for _ in range(_arity(code)):
                top -= 1
                height, flag = max(height, heights[top] + 1), flag | flags[top]
            if opcode == op.NO or opcode == op.MOST:
                flag = (flag & op.AGREES) << 1 | (flag & op.OPPOSES) >> 1
            heights[top], flags[top] = height, flag
            top += 1
            digest = (digest + (digest >> 32) + code) * _SCRAMBLER
            size += code >> op.SIZE_SHIFT & op.SIZE_MASK
            extra += code >> op.EXTRA_SHIFT & op.EXTRA_MASK
            ornate += code & op.ORNATE > 0
        measures[:, program] = digest, heights[0], size, size + extra, ornate, flags[0]
    return measures


@kernel()
def find_clauses(codes: Integers, spans: Integers) -> Integers:
    """The span of each statement about a case: a leaf, or a quantifier with its settings and condition."""
    found, count = np.empty((sum(spans[:, 1] - spans[:, 0]), 2), np.int64), 0
    for program in range(len(spans)):
        end = spans[program, 0]
        while end < spans[program, 1]:
            start, end = end, end + 1
            opcode = codes[start] & op.OPCODE_MASK
            if opcode >= op.SOME or opcode == op.CASE_LEAF:
                wanted = _arity(codes[start])
                while wanted:
                    wanted, end = wanted + _arity(codes[end]) - 1, end + 1
                found[count, 0], found[count, 1] = start, end
                count += 1
    return found[:count]


@kernel(inline="always")
def _arity(code: int) -> int:
    return code >> op.FIRST_SHIFT & op.ARGUMENT_MASK if code & op.OPCODE_MASK >= op.SAME else 0


@kernel()
def run(codes: Integers, spans: Any, tables: Tables, layout: Layout, weights: Floats, fired: Mask) -> Floats:
    """Programs × 2: how many positive and negative cases each holds of.

    With `weights` (cases × 2, in the layout's order), it is their sums over those cases instead. Or, if
    `fired` (programs × cases) is not empty, the verdicts are set there.
    """
    bounds, depth, totals = layout.block_words, 0, np.zeros((len(spans), 2))
    widest = max(bounds[1:] - bounds[:-1])  # with numpy's diff, max or sum, loading this would import scipy
    for start, end in spans:
        depth = max(depth, end - start)
    stack, by_row = np.zeros((depth + 4, widest + 1), np.uint64), np.empty((3, 64 * widest + 1), np.int64)
    by_word, times, bursts, stops = by_row[0], by_row[1], by_row[2], np.empty_like(layout.stops)
    for number in range(len(bounds) - 1):
        first, words = uint64(bounds[number]), uint64(bounds[number + 1] - bounds[number])
        cases = range(uint64(layout.block_cases[number]), uint64(layout.block_cases[number + 1]))
        base = 64 * bounds[number]
        block = _Block(tables, layout, cases, first, words, base, stack, by_word, times, bursts, stops)
        for program in range(len(spans)):
            nodes = codes[spans[program, 0] : spans[program, 1]]
            if layout.shared and sum(nodes & op.OPCODE_MASK == op.FEATURE):
                _run_by_features(nodes, block)
            else:
                _run(nodes, block, uint64(0))
            if len(fired):
                _list(block, fired[program])
            elif len(weights):
                _weigh(block, weights, totals[program])
            else:
                count = positive = uint64(0)
                for word in range(words):
                    count += _popcount(stack[0, word])
                    positive += _popcount(stack[0, word] & tables.bits[op.POSITIVES, first + word])
                totals[program, 0] += positive
                totals[program, 1] += count - positive
    return totals


@_uncounted
def _list(block: _Block, fired: Mask) -> None:
    line, places, verdicts, base = block.stack[0], block.layout.cases, block.layout.verdicts, block.base
    for case in block.cases:
        fired[uint64(places[case])] = _bit(line, verdicts[case] - base)


@_uncounted
def _weigh(block: _Block, weights: Floats, totals: Floats) -> None:
    """Only the verdicts that are set are visited. A case's number is that of the verdicts before its own."""
    line, verdicts = block.stack[0], block.tables.bits[op.VERDICTS, block.first :]
    before, left, right = uint64(block.cases.start), 0.0, 0.0
    for word in range(block.words):
        held, every = line[word] & verdicts[word], verdicts[word]
        while held:
            case = before + _popcount(every & ~held & (held - _ONE))
            held, left, right = held & held - _ONE, left + weights[case, 0], right + weights[case, 1]
        before += _popcount(every)
    totals[0], totals[1] = totals[0] + left, totals[1] + right


@_uncounted
def _run_by_features(codes: Integers, block: _Block) -> None:
    """A row has one bit however many cases share it. So run once for each way that the features turn out."""
    stack, words, pending, alike, found = block.stack, block.words, -1, -2, -3
    for word in range(words):
        stack[pending, word], stack[found, word] = block.tables.bits[op.VERDICTS, block.first + word], 0
    for case in block.cases:
        if _bit(stack[pending], block.layout.verdicts[case] - block.base):
            for word in range(words):
                stack[alike, word] = stack[pending, word]
            for code in codes:
                if code & op.OPCODE_MASK == op.FEATURE:
                    _scatter(block, 0, code)
                    flip = _in_bins(block.tables.bins, code, case) - _ONE
                    for word in range(words):
                        stack[alike, word] &= stack[0, word] ^ flip
            _run(codes, block, case)
            for word in range(words):
                stack[found, word] |= stack[0, word] & stack[alike, word]
                stack[pending, word] &= ~stack[alike, word]
    for word in range(words):
        stack[0, word] = stack[found, word]


@_uncounted
def _run(codes: Integers, block: _Block, case: Any) -> None:
    """Leave a program's verdicts on a block in the stack's first line, with the features of `case`."""
    tables, layout, stack = block.tables, block.layout, block.stack
    bits, first, words = tables.bits, block.first, block.words
    top, pushed, amount, window, delay, stops = -1, True, 0.0, 0, -1, layout.stops
    for place in range(len(codes) - 1, -1, -1):
        code = codes[place]
        opcode = code & op.OPCODE_MASK
        if opcode <= op.FEATURE:
            within, without = code >> op.FIRST_SHIFT & op.ARGUMENT_MASK, code >> op.SECOND_SHIFT
            if opcode == op.FEATURE:
                within, without = op.ALL if _in_bins(tables.bins, code, case) else op.NOTHING, op.NOTHING
            parent = codes[place - 1] & op.OPCODE_MASK if place else op.SAME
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
        elif opcode == op.CASE_LEAF:
            top += 1
            _scatter(block, top, code)
        elif opcode == op.AMOUNT:
            amount = (code >> op.FIRST_SHIFT) / op.AMOUNT_UNIT
        elif opcode == op.WINDOW:
            window = code >> op.FIRST_SHIFT
        elif opcode == op.WITHIN:
            delay = tables.delays[code >> op.FIRST_SHIFT]
        elif opcode == op.FOLLOWED:
            if layout.shared:
                _stop_at_last(block, top - 1, stops)
            _followed(block, top, op.ANY_DELAY if delay < 0 else delay)
            top, delay, stops = top - 1, -1, block.stops if layout.shared else stops
        elif opcode != op.SAME:
            if opcode >= op.COUNT or window or layout.shared:
                _count(block, top, opcode, amount, window, delay, stops)
            else:
                _some(block, top, opcode)
            window, delay, stops = 0, -1, layout.stops
        pushed = True


@_uncounted
def _scatter(block: _Block, top: int, code: int) -> None:
    """Put what a leaf says of each case in the bit of its verdict."""
    line, bins, verdicts, base = block.stack[top], block.tables.bins, block.layout.verdicts, block.base
    for word in range(block.words):
        line[word] = 0
    for case in block.cases:
        _set(line, verdicts[case] - base, _in_bins(bins, code, case))


@kernel(inline="always")
def _some(block: _Block, top: int, opcode: int) -> None:
    """SOME; NO, as its opposite; or EVERY, as no row failing.

    Adding a run of ones to a bag's rows carries into its spare bit exactly when one of them is set. The
    carries between words go through the stack's next line, so that the loops vectorise.
    """
    flip_rows, flip_verdicts = uint64(0) - uint64(opcode == op.EVERY), uint64(0) - uint64(opcode != op.SOME)
    stack, bits, first, words, carries = block.stack, block.tables.bits, block.first, block.words, top + 1
    stack[carries, 0] = 0
    for word in range(words):
        rows = bits[op.ALL, first + word]
        total = ((stack[top, word] ^ flip_rows) & rows) + rows
        stack[top, word], stack[carries, word + _ONE] = total, total < rows
    if block.layout.long_bags:  # only a word that lies wholly within a bag can pass a carry on
        for word in range(words):
            stack[carries, word + _ONE] |= stack[carries, word] & uint64(stack[top, word] == ~uint64(0))
    for word in range(words):
        total = stack[top, word] + stack[carries, word]
        stack[top, word] = (total ^ flip_verdicts) & bits[op.VERDICTS, first + word]


@_uncounted
def _count(block: _Block, top: int, opcode: int, amount: float, window: int, delay: int, stops: Any) -> None:
    """Any quantifier, on each case's own range of bits, as a difference of running counts."""
    layout, before, bursts, base = block.layout, block.by_word, block.bursts, block.base
    line, rows, every = block.stack[top], block.stack[top + 1], block.tables.bits[op.ALL, block.first :]
    forbids, total, starts = opcode == op.NO or opcode == op.MOST, 0, block.tables.windows[window]
    for word in range(block.words):
        rows[word], line[word], before[word] = line[word] & every[word], 0, total
        total += _signed(_popcount(rows[word]))
    least = _signed(amount) + forbids if opcode >= op.COUNT else 1
    if delay >= 0:
        _count_bursts(block, rows, least, delay)
    for case in block.cases:
        start = starts[case]
        low, high = _rank(rows, before, start - base), _rank(rows, before, max(stops[case], start) - base)
        if delay >= 0:
            held = bursts[uint64(high)] > bursts[uint64(min(low + least - 1, high))]
        elif opcode == op.PERCENT:
            held = high - low >= max(amount * (layout.stops[case] - start) / 100, 1.0)
        else:
            held = high - low >= (layout.stops[case] - start if opcode == op.EVERY else least)
        _set(line, layout.verdicts[case] - base, held != forbids)


@_uncounted
def _count_bursts(block: _Block, line: Words, count: int, delay: int) -> None:
    """Fill `block.bursts`, for runs of `count` of a line's rows within the delay."""
    times, met, bursts, seen = block.tables.times[block.base :], block.times, block.bursts, uint64(0)
    for word in range(block.words):
        rows = line[word]
        while rows:
            met[seen] = times[(word << uint64(6)) + _trailing_zeros(rows)]
            rows, seen = rows & rows - _ONE, seen + _ONE
    back, total = uint64(max(count - 1, 0)), 0
    for row in range(min(back, seen) + _ONE):
        bursts[row] = 0
    for row in range(back, seen):
        total += met[row] - met[row - back] <= delay
        bursts[row + _ONE] = total


@_uncounted
def _stop_at_last(block: _Block, line: int, stops: Integers) -> None:
    """Move each case's stop back to the last of a line's rows before it. No later row is followed in time."""
    stack, last = block.stack, -1
    for word in range(block.words):
        stack[line, word] &= block.tables.bits[op.ALL, block.first + word]
        block.by_word[word] = last
        if stack[line, word]:
            last = 64 * _signed(word) + 63 - _signed(_leading_zeros(stack[line, word]))
    for case in block.cases:
        bit = max(stops[case] - block.base, 0)
        earlier = stack[line, bit >> 6] & ((_ONE << uint64(bit & 63)) - _ONE)
        last = (bit | 63) - _signed(_leading_zeros(earlier)) if earlier else block.by_word[bit >> 6]
        block.stops[case] = block.base + last


@_uncounted
def _followed(block: _Block, top: int, delay: int) -> None:
    """Leave in stack[top - 1] the rows of stack[top] that one of its own rows follows soon enough.

    A verdict's bit stands as such a row that never comes, so that nothing reaches into the next history.
    """
    stack, first, words = block.stack, block.first, block.words
    bits, times, coming = block.tables.bits, block.tables.times, op.NEVER
    for back in range(words):
        word = words - _ONE - back
        base = (first + word) << uint64(6)
        rows, found = stack[top, word], uint64(0)
        stops = stack[top - 1, word] | bits[op.VERDICTS, first + word]
        if not stack[top - 1, word] and coming == op.NEVER:
            continue
        while rows:
            row = rows & (~rows + _ONE)
            rows ^= row
            later = stops & ~(row | (row - _ONE))
            time = times[base + _trailing_zeros(later)] if later else coming
            found |= row * uint64(time <= times[base + _trailing_zeros(row)] + delay)
        stack[top - 1, word] = found
        if stops:
            coming = times[base + _trailing_zeros(stops)]


@kernel(inline="always")
def _in_bins(bins: NDArray[np.uint8], code: int, case: int) -> np.uint64:
    found, ends = bins[code >> op.FIRST_SHIFT & op.ARGUMENT_MASK, case], code >> op.SECOND_SHIFT
    return uint64((found >= ends >> 8) & (found <= ends & 255))


@kernel(inline="always")
def _rank(line: Words, before: Integers, bit: int) -> int:
    """How many of a line's bits are set before this one."""
    word = uint64(bit >> 6)
    return before[word] + _signed(_popcount(line[word] & ((_ONE << uint64(bit & 63)) - _ONE)))


@kernel(inline="always")
def _bit(line: Words, bit: int) -> np.uint64:
    return line[uint64(bit >> 6)] >> uint64(bit & 63) & _ONE


@kernel(inline="always")
def _set(line: Words, bit: int, value: Any) -> None:
    line[uint64(bit >> 6)] |= uint64(value) << uint64(bit & 63)
