"""The bitmap index of one table: a bitset for each threshold, category and word, made on first use."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from dd import kernel
from g3p.arrays import Array, Floats, Integers, Mask, positions
from g3p.data.bags import Bags
from g3p.errors import notice
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import Grammar
from g3p.records import replace
from g3p.rules.conditions import Between, Condition
from g3p.rules.special import guarded
from g3p.rules.values import Call, Value
from g3p.rules.windows import Span, window_starts
from g3p.search import instructions as op
from g3p.search.kernel import Tables, Words
from g3p.settings import SearchSettings

INDEX_BYTES = 2 * 2**30
_FEWEST_CUTS = 6


class Ladder(NamedTuple):
    """For each of some limits, the bitset of the rows up to it; or the last bin of the cases up to it."""

    opcode: int
    steps: dict[float, int]
    slot: int = 0  # of the bins

    def within(self, low: float, high: float) -> int:
        """The instruction for low < value <= high."""
        if self.opcode == op.LEAF:
            return op.instruction(op.LEAF, self.steps[high], self.steps[low])
        return op.instruction(self.opcode, self.slot, self.steps[low] + 1 << 8 | self.steps[high])


class Slots:
    """A table that grows by rows in place, so that it is never held twice."""

    def __init__(self, reserved: int, width: int, dtype: Any) -> None:
        self.table: Array = np.zeros((reserved, width), dtype)
        self.used = reserved

    def allocate(self, count: int) -> int:
        slot, self.used = self.used, self.used + count
        if self.used > len(self.table):
            self.table.resize((self.used + self.used // 16 + 8, self.table.shape[1]), refcheck=False)
        return slot


class Bitmaps:
    """A condition on rows is a difference of two bitsets. One on cases is a range of bins, a byte each.

    With `by_case`, it has one bit for each case in place of the rows, as for a plain table.
    """

    def __init__(self, bags: Bags, candidates: Candidates, target: Mask, *, by_case: bool = False) -> None:
        self._bags, self._candidates, ones = bags, candidates, np.ones(len(bags), np.int64)
        lengths = ones if by_case else np.diff(bags.histories)
        cases = (np.arange(len(bags)), ones) if by_case else (bags.history, bags.sizes)
        self.layout, firsts = op.lay_out(lengths, *cases, by_case or bags.tabular)
        self.bits = Slots(op.RESERVED, self.layout.block_words[-1], np.uint64)
        self._bins, self._windows = Slots(1, len(bags), np.uint8), Slots(1, len(bags), np.int64)
        self._runs, self._times, self._delays = (firsts, lengths), ones[:0], ones[:0]
        self._ladder, self._further = cache(self._ladder_of_cuts), cache(self.ladder)
        self.condition = cache(self._condition)
        self.window, self.delay = cache(self._window), cache(self._delay)
        self._windows.table[0], verdicts = self.layout.starts, (self.layout.verdicts, ones)
        for slot, fails, runs in [
            (op.ALL, np.zeros(lengths.sum()), self._runs),
            (op.VERDICTS, np.zeros(len(bags)), verdicts),
            (op.POSITIVES, 1.0 - target[self.layout.cases], verdicts),
        ]:
            pack_cuts(fails, np.zeros(1), *runs, self.bits.table[slot : slot + 1])

    @property
    def tables(self) -> Tables:
        return Tables(self.bits.table, self._bins.table, self._windows.table, self._times, self._delays)

    def close(self) -> None:
        for slots in (self.bits, self._bins, self._windows):
            slots.table = slots.table[:0].copy()
        self._times = self._times[:0].copy()

    def threshold(self, leaf: Any, of_case: bool) -> int:
        """A value's first ladder has all its cuts. Any further threshold gets one of its own."""
        ladder, (low, high) = self._ladder(leaf.value, of_case), interval(leaf)
        if low not in ladder.steps or high not in ladder.steps:
            ladder = self._further(leaf.value, of_case, (low, high))
        return ladder.within(low, high)

    def ladder(self, value: Value, of_case: bool, limits: Sequence[float], *, trial: bool = False) -> Ladder:
        """For these rising limits. One on `trial` lasts only until the next."""
        opcode, found = self._opcode(value, of_case), self._candidates.evaluate(value)
        if opcode == op.LEAF and not self._candidates.per_row(value):
            found = found[self._bags.holders]
        return self._packed(opcode, found, [limit for limit in limits if limit > -math.inf], trial)

    def lay_out_times(self) -> None:
        if not len(self._times):
            self._times = np.full(64 * self.layout.block_words[-1], op.NEVER)
            self._times[positions(*self._runs)] = 0 if self._bags.time is None else self._bags.times

    def _opcode(self, node: Any, of_case: bool) -> int:
        if of_case:
            return op.CASE_LEAF
        return op.FEATURE if self._candidates.differs_by_case(node, self._bags.table) else op.LEAF

    def _ladder_of_cuts(self, value: Value, of_case: bool) -> Ladder:
        cuts = self._candidates.cuts(value)
        ladder = self.ladder(value, of_case, [*cuts.at_most, math.inf])
        for cut, below in zip(cuts.at_most, cuts.below, strict=True):
            ladder.steps.setdefault(math.nextafter(below, -math.inf), ladder.steps[cut])
        return ladder

    def _condition(self, leaf: Condition, of_case: bool) -> int:
        """The instruction of a leaf that has no threshold."""
        opcode = self._opcode(leaf, of_case)
        fails = ~guarded(leaf, self._candidates.specials).truth(self._bags, opcode == op.LEAF)
        return self._packed(opcode, fails.astype(float), [0], False).within(-math.inf, 0)

    def _packed(self, opcode: int, found: Floats, limits: list[float], trial: bool) -> Ladder:
        if opcode != op.LEAF:
            slot = 0 if trial else self._bins.allocate(1)
            bins = np.where(np.isnan(found), op.MISSING_BIN, np.searchsorted(limits, found))
            self._bins.table[slot] = bins[self.layout.cases]
            return Ladder(opcode, {x: place for place, x in enumerate([-math.inf, *limits], -1)}, slot)
        slot = op.SCRATCH if trial else self.bits.allocate(len(limits))
        pack_cuts(found, np.array(limits, float), *self._runs, self.bits.table[slot : slot + len(limits)])
        steps = {-math.inf: op.NOTHING} | {limit: place for place, limit in enumerate(limits, slot)}
        if np.array_equal(self.bits.table[steps[limits[-1]]], self.bits.table[op.ALL]):
            steps[limits[-1]] = op.ALL  # which is always in the processor's cache
        return Ladder(op.LEAF, steps)

    def _window(self, span: Span) -> int:
        skipped, slot = window_starts(span, self._bags) - self._bags.starts, self._windows.allocate(1)
        self._windows.table[slot] = self.layout.starts + skipped[self.layout.cases]
        return slot

    def _delay(self, span: Span) -> int:
        self.lay_out_times()
        self._delays = np.append(self._delays, span.ticks(self._bags))
        return len(self._delays) - 1


def interval(leaf: Any) -> tuple[float, float]:
    """The limits for which a threshold or a range says low < value <= high."""
    if isinstance(leaf, Between):
        return math.nextafter(leaf.low, -math.inf), leaf.high
    limit = leaf.constant if leaf.operator in ("<=", ">") else math.nextafter(leaf.constant, -math.inf)
    return (-math.inf, limit) if leaf.operator[0] == "<" else (limit, math.inf)


def within_budget(settings: SearchSettings, bags: Bags, grammar: Grammar) -> SearchSettings:
    """The settings with as many cuts as keep the rows' bitsets within INDEX_BYTES, and a notice if fewer."""
    bits = 0
    for rows in map(bags.on, bags.tables):
        own = [each for each in rows.columns if each.table == rows.table or each.scope == "bag"]
        numeric = min(sum(each.kind == "number" for each in own), settings.columns)
        numeric += min(numeric * (numeric - 1), settings.row_values) * grammar.has(Call)
        coded = (len(each.categories) for each in own if each.categories and not each.identifier)
        categories = sum(2 * min(count, settings.categories) for count in coded)  # for = and for !=
        bits += ((settings.cuts + 1) * numeric + categories) * (rows.n_rows + len(rows))
    cuts = max((settings.cuts + 1) * 8 * INDEX_BYTES // max(bits, 1) - 1, _FEWEST_CUTS)
    if cuts >= settings.cuts:
        return settings
    notice(
        f"To keep its index near {INDEX_BYTES / 2**30:g} GiB, the search tries {cuts} cuts per column "
        f"instead of {settings.cuts}. The best rules' thresholds are still refined."
    )
    return replace(settings, cuts=cuts, categories=settings.categories * cuts // settings.cuts)


@kernel()
def pack_cuts(values: Floats, cuts: Floats, firsts: Integers, lengths: Integers, bits: Words) -> None:
    """Leave in bits[i] the rows that are at most cuts[i], which rise. Histories start at `firsts`."""
    bits[:], row = 0, 0
    for history in range(len(firsts)):
        for bit in range(firsts[history], firsts[history] + lengths[history]):
            reached = 0
            for cut in range(len(cuts)):  # with no branch to mispredict, this beats bisection
                reached += values[row] <= cuts[cut]
            if reached:
                bits[len(cuts) - reached, bit >> 6] |= uint64(1) << uint64(bit & 63)
            row += 1
    for cut in range(1, len(cuts)):
        for word in range(bits.shape[1]):
            bits[cut, word] |= bits[cut - 1, word]
