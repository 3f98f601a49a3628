"""The bitmap index of the training cases, and the instructions by which rules refer to it."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from dd import kernel
from g3p.arrays import Array, Floats, Integers, offsets_of, positions
from g3p.data.bags import Bags
from g3p.errors import notice
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import Grammar, operation_of
from g3p.records import replace
from g3p.rules.conditions import Condition, Quantified
from g3p.rules.functions import Direction
from g3p.rules.predicates import Between, Compare, In, IsMissing, Near, Node, Predicate
from g3p.rules.special import guarded
from g3p.rules.values import Call, Field, Value
from g3p.rules.windows import Span, window_starts
from g3p.search import instructions as op
from g3p.search.instructions import Tables, Words
from g3p.settings import SearchSettings

_CLAUSE_BYTES = 2**26  # of the verdicts that are kept, since most clauses come again
_PARTS_KEPT = 2**15
INDEX_BYTES = 2 * 2**30
_FEWEST_CUTS = 6
HOLE = b"\xff" * 8  # the instruction of a `Hole`, which no others can spell


class Hole(Node):
    """The place in a condition where many alternatives are to be tried."""


class Index:
    """With `by_clause`, each clause is run only once, on its own table, and rules join their verdicts."""

    def __init__(self, candidates: Candidates, constraints: Mapping[str, Direction], by_clause: bool) -> None:
        self._candidates, self._constraints, self.by_clause = candidates, constraints, by_clause
        bags = candidates.bags
        self.rows = {table: Bitmaps(bags.on(table), candidates) for table in bags.tables}
        self.cases = Bitmaps(bags, candidates, by_case=True) if by_clause else self.rows[bags.table]
        self._top = bags.table if bags.tabular else None  # the table of a leaf outside any quantifier
        self._codes, self._prices = lru_cache(_PARTS_KEPT)(self._compile), dict[Any, int]()
        self._clauses, self._on_trial, self._trials = dict[tuple[bytes, int], int](), list[int](), 0

    def encode(self, kind: str, table: str, content: Any) -> bytes:
        """The instruction of a production of this kind, with its leaf, its setting or its arity."""
        bitmaps = self.cases if kind == "case" else self.rows[table]
        match kind:
            case "row" if content is None:
                code = op.instruction(op.LEAF | op.price(1, 0, False), op.ALL)
            case "row" | "case":
                make = bitmaps.threshold if content.thresholds else bitmaps.condition
                code = make(content, kind == "case") | self._price(content)
            case "amount":
                code = op.instruction(op.AMOUNT | op.ORNATE, round(content * op.AMOUNT_UNIT))
            case "window":
                code = op.instruction(op.WINDOW | op.ORNATE, bitmaps.window(content))
            case "within":
                code = op.instruction(op.WITHIN | op.ORNATE, bitmaps.delay(content))
            case _:
                if kind == "followed":
                    bitmaps.lay_out_times()
                code = op.operation(kind, content, list(self.rows).index(table))
        return op.packed(code)

    def codes(self, condition: Condition) -> bytes:
        """The program of a condition such as a grammar makes, in which no SOME is left to be understood."""
        return self._codes(condition, self._top)

    def trials(self, leaf: Any, table: str | None, field: str, thresholds: list[float]) -> list[bytes]:
        """A leaf's instruction at each of some thresholds, good until the next call."""
        bitmaps = self.rows[table] if (table := table or self._top) else self.cases
        intervals = [interval(replace(leaf, **{field: each})) for each in thresholds]
        ladder = bitmaps.ladder(leaf.value, not table, sorted({math.inf}.union(*intervals)), trial=True)
        price = self._price(leaf)
        self._on_trial, self._trials = [ladder.within(*each) | price for each in intervals], self._trials + 1
        return list(map(op.packed, self._on_trial))

    def clause_slots(self, codes: Integers, spans: Integers) -> tuple[Integers, Integers]:
        """The bitset for each clause's verdicts, and the places of the clauses that are new."""
        bits = self.cases.bits
        if len(self._clauses) * bits.table[0].nbytes > _CLAUSE_BYTES:
            self._clauses.clear()
        known, text, bits.used = len(self._clauses), codes.tobytes(), op.RESERVED
        # The instructions on trial meant other thresholds in earlier trials.
        tried = np.diff(offsets_of(np.isin(codes, self._on_trial))[spans]).ravel().clip(max=1) * self._trials
        keys = zip([text[start:end] for start, end in (8 * spans).tolist()], tried.tolist(), strict=True)
        numbers = np.array([self._clauses.setdefault(key, len(self._clauses)) for key in keys], np.int64)
        distinct, places = np.unique(numbers, return_index=True)
        return bits.allocate(len(self._clauses)) + numbers, places[distinct >= known]

    def _compile(self, part: Any, table: str | None) -> bytes:
        if isinstance(part, Hole):
            return HOLE
        if isinstance(part, Predicate | Near | None):
            return self.encode("row", table, part) if table else self.encode("case", "", part)
        kind, settings, parts = operation_of(part)
        table = self._candidates.table_of(part) if isinstance(part, Quantified) else table
        own, nodes = table or next(iter(self.rows)), {kind: len(settings) + len(parts), **settings}
        head = [self.encode(name, own, each) for name, each in nodes.items()]
        return b"".join(head + [self._codes(each, table) for each in parts])

    def _price(self, leaf: Any) -> int:
        """Thresholds are many, and their number changes the price only where it lets a special value pass."""
        alike = (leaf.value, getattr(leaf, "operator", None)) if leaf.thresholds else leaf
        if not (price := self._prices.get(alike) or self._prices.get(leaf)):
            plain = isinstance(getattr(leaf, "value", None), Field)
            special = plain and self._candidates.specials(leaf.value.name)
            price = self._prices[leaf if special else alike] = self._new_price(leaf)
        return price

    def _new_price(self, leaf: Any) -> int:
        """Its size, its further complexity, whether it is ornate, and how it moves with the constraints."""
        plain = isinstance(leaf, Compare | IsMissing) and getattr(leaf, "operator", "") != "!="
        lists: list[Any] = [each.arguments for each in leaf.descendants() if isinstance(each, Call)]
        lists += [each.categories for each in leaf.descendants() if isinstance(each, In)]
        size, extra = guarded(leaf, self._candidates.specials).size, sum(len(each) - 1 for each in lists)
        flags = op.price(size, extra, not (plain and isinstance(leaf.value, Field)))
        for column in self._constraints.keys() & leaf.columns:
            wanted, found = self._constraints[column], leaf.direction(column)
            flags |= op.AGREES * (found in (wanted, "mixed")) | op.OPPOSES * (found not in (wanted, "none"))
        return flags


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

    def __init__(self, bags: Bags, candidates: Candidates, *, by_case: bool = False) -> None:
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
            (op.POSITIVES, 1.0 - candidates.target[self.layout.cases], verdicts),
        ]:
            pack_cuts(fails, np.zeros(1), *runs, self.bits.table[slot : slot + 1])

    @property
    def tables(self) -> Tables:
        return Tables(self.bits.table, self._bins.table, self._windows.table, self._times, self._delays)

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
            self._bins.table[slot] = binned(found, np.array(limits, float), op.MISSING_BIN)[self.layout.cases]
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
def binned(values: Floats, edges: Floats, missing: int) -> Array:
    """Per value, the edges below it. Counting vectorises, and so beats bisection."""
    codes = np.zeros(len(values), np.uint8)
    for start in range(0, len(values), 1024):  # which stay in the processor's cache
        some, own = values[start : start + 1024], codes[start:]
        for edge in edges:
            for case in range(uint64(len(some))):
                own[case] += edge < some[case]
        for case in range(uint64(len(some))):
            own[case] = missing if np.isnan(some[case]) else own[case]
    return codes


@kernel()
def pack_cuts(values: Floats, cuts: Floats, firsts: Integers, lengths: Integers, bits: Words) -> None:
    """Leave in bits[i] the rows that are at most cuts[i], which rise. Histories start at `firsts`."""
    bits[:], codes, row = 0, binned(values, cuts, len(cuts)), 0
    for history in range(len(firsts)):
        for bit in range(firsts[history], firsts[history] + lengths[history]):
            code, row = codes[uint64(row)], row + 1
            bits[min(code, len(cuts) - 1), uint64(bit >> 6)] |= uint64(code < len(cuts)) << uint64(bit & 63)
    for cut in range(1, len(cuts)):
        for word in range(bits.shape[1]):
            bits[cut, word] |= bits[cut - 1, word]
