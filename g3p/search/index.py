"""The bitmap index of the training cases, and the instructions by which rules refer to it."""

import logging
import math
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple, assert_never

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from dd import kernel
from g3p.data.bags import Bags
from g3p.data.ranges import Integers, offsets_of, positions
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import SETTINGS, Grammar, Operation, Role, Verb
from g3p.records import replace
from g3p.rules.conditions import (
    INEQUALITIES,
    And,
    Between,
    Compare,
    Condition,
    Followed,
    In,
    IsMissing,
    Leaf,
    Near,
    Operator,
    Or,
    Predicate,
    Quantified,
    thresholds_of,
)
from g3p.rules.editing import Path
from g3p.rules.functions import Direction
from g3p.rules.rounding import Floats
from g3p.rules.special import guarded
from g3p.rules.values import Call, Field, Value
from g3p.rules.windows import Mask, Span, window_starts
from g3p.search import instructions as op
from g3p.search.kernel import Tables, Words
from g3p.settings import SearchSettings

logger = logging.getLogger(__name__)

INDEX_BYTES = 2 * 2**30
_CLAUSE_BYTES = 2**26  # of the verdicts that are kept, since most clauses come again
_FEWEST_CUTS = 6


class _Ladder(NamedTuple):
    """For each of some limits, the bitset of the rows up to it; or the last bin of the cases up to it."""

    steps: dict[float, int]
    slot: int = -1  # of the bins

    def within(self, opcode: int, low: float, high: float) -> int:
        if opcode == op.LEAF:
            return op.leaf(self.steps[high], self.steps[low])
        return op.case_leaf(opcode, self.slot, self.steps[low] + 1, self.steps[high])


class Index:
    """A condition on rows is a difference of two bitsets. One on cases is a range of bins, a byte each.

    With `by_clause`, each table has an index of its own in `parts`, on which a clause is run only once. The
    whole then has one bit for each case, as for a plain table.
    """

    def __init__(
        self,
        bags: Bags,
        candidates: Candidates,
        target: Mask,
        constraints: Mapping[str, Direction],
        *,
        by_clause: bool = False,
    ) -> None:
        self._bags, self._candidates, self._constraints = bags, candidates, constraints
        tables = map(bags.on, bags.tables if by_clause else ())
        self.parts = [Index(each, candidates, target, constraints) for each in tables]
        if self.parts:
            lengths = np.ones(len(bags), np.int64)
            self.layout, firsts = op.lay_out(lengths, np.arange(len(bags)), lengths, True)
        else:
            lengths = np.diff(bags.histories)
            self.layout, firsts = op.lay_out(lengths, bags.history, bags.sizes, bags.tabular)
        self._runs, self._clauses = (firsts, lengths), dict[tuple[bytes, int], int]()
        self._on_trial, self._trials = list[int](), 0
        self._bits = _Slots(op.RESERVED, self.layout.n_words, np.uint64)
        self._bins = _Slots(1, len(bags), np.uint8)  # the first is for thresholds on trial
        self._windows = _Slots(1, len(bags), np.int64)
        self._times, self._delays = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._ladders: dict[tuple[Value, bool], list[_Ladder]] = {}
        self._mask, self._case_mask = cache(self._add_mask), cache(self._add_case_mask)
        self._encoded, self._is_mixed = cache(self.encode), cache(self._mixes_row_and_case)
        self._clause_codes = lru_cache(2**14)(lambda clause: self.program(clause)[0])
        self._thresholds = cache(self._encode_cuts)
        self._window, self._delay = cache(self._add_window), cache(self._add_delay)
        bits, verdicts = self._bits.table, (self.layout.verdicts, np.ones(len(bags), np.int64))
        self._windows.table[0] = self.layout.starts
        pack_mask(np.ones(lengths.sum(), bool), *self._runs, bits[op.ALL])
        pack_mask(np.ones(len(bags), bool), *verdicts, bits[op.VERDICTS])
        pack_mask(target[self.layout.cases], *verdicts, bits[op.POSITIVES])
        bits[op.EVERYTHING] = bits[op.ALL] | bits[op.VERDICTS]

    @property
    def tables(self) -> Tables:
        return Tables(self._bits.table, self._bins.table, self._windows.table, self._times, self._delays)

    def close(self) -> None:
        for slots in (self._bits, self._bins, self._windows):
            slots.table = slots.table[:0].copy()
        self._times = self._times[:0].copy()
        for part in self.parts:
            part.close()

    def encode(self, node: Any, role: Role, table: str) -> int:
        """The instruction of one operation or leaf."""
        if type(node) is Compare and node.operator in INEQUALITIES:  # most are, and there are many
            known = self._thresholds(node.value, node.operator, role, table)
            if (code := known.get(node.constant)) is not None:
                return code
        own = self if role == "case" else self._of(table)
        match node:
            case Predicate() | Near():
                return own._leaf(node, role) | self._price(node)
            case Operation(verb, arguments):
                return self._operation(verb, len(arguments), table)
            case Span() if role == "window":
                return op.setting(op.WINDOW, own._window(node))
            case Span():
                return op.setting(op.WITHIN, own._delay(node))
            case None:
                return op.leaf(op.ALL) | op.price(1, 0, False)
        return op.setting(op.AMOUNT, round(node * op.AMOUNT_UNIT))

    def codes(self, condition: Condition) -> list[int]:
        """A condition's instructions. Those of its clauses are kept, since most come again."""
        if not (isinstance(condition, And | Or) and condition.aggregated):
            return self._clause_codes(condition)
        head = self._head(condition, "case", self._bags.table)
        return [*head, *chain.from_iterable(map(self.codes, condition.parts))]

    def program(self, condition: Condition) -> tuple[list[int], dict[Path, slice]]:
        """A condition's instructions, and where each of its parts lies among them."""
        codes, places = list[int](), dict[Path, slice]()

        def add(part: Condition, path: Path, role: Role, table: str) -> None:
            places[path] = start = slice(len(codes))
            clause = Quantified("some", part) if role == "case" and self._reads_as_some(part) else part
            table = self._candidates.table_of(clause) if isinstance(clause, Quantified) else table
            opaque = isinstance(clause, Quantified) and not self._of(table)._can_run(clause)
            if clause is not part and not opaque:
                codes.append(self._operation("some", 1, table))
                role, start = "row", slice(len(codes))
            if opaque:
                codes.append(self._case_mask(clause, op.CASE_LEAF) | self._price(clause))
            else:
                codes.extend(self._head(part, role, table))
                for place, inner in enumerate(part.parts):
                    add(inner, (*path, place), "row" if isinstance(part, Quantified) else role, table)
            places[path] = slice(start.stop, len(codes))

        add(condition, (), "row" if self._bags.tabular else "case", self._bags.table)
        return codes, places

    def trials(self, codes: list[int], at: int, leaf: Any, field: str, thresholds: list[float]) -> list[int]:
        """What the instruction of the leaf `at` a place would be at each threshold, until the next call."""
        code, intervals = codes[at], [_interval(replace(leaf, **{field: each})) for each in thresholds]
        opcode, limits = code & op.OPCODE_MASK, {limit for interval in intervals for limit in interval}
        own = self
        if self.parts and opcode != op.CASE_LEAF:  # it is of the table of the last quantifier before it
            quantifiers = (each for each in reversed(codes[:at]) if each & op.OPCODE_MASK >= op.SOME)
            own = self.parts[next(quantifiers) >> op.SECOND_SHIFT]
        ladder = own._packed(leaf.value, opcode == op.LEAF, sorted(limits | {math.inf}), trial=True)
        price = code & (1 << op.FIRST_SHIFT) - 1 & ~op.OPCODE_MASK
        self._on_trial = [ladder.within(opcode, *interval) | price for interval in intervals]
        self._trials += 1
        return self._on_trial

    def clause_slots(self, codes: Integers, spans: Integers) -> tuple[Integers, Integers]:
        """The bitset for each clause's verdicts, and the places of the clauses that are new."""
        if len(self._clauses) * self._bits.table[0].nbytes > _CLAUSE_BYTES:
            self._clauses.clear()
        known, text, self._bits.used = len(self._clauses), codes.tobytes(), op.RESERVED
        # The instructions on trial meant other thresholds in earlier trials.
        tried = np.diff(offsets_of(np.isin(codes, self._on_trial))[spans]).ravel().clip(max=1) * self._trials
        keys = zip((text[a:b] for a, b in (8 * spans).tolist()), tried.tolist(), strict=True)
        numbers = [self._clauses.setdefault(key, len(self._clauses)) for key in keys]
        distinct, places = np.unique(numbers, return_index=True)
        slots = self._bits.allocate(len(self._clauses)) + np.array(numbers, np.int64)
        return slots, places[distinct >= known]

    def _encode_cuts(self, value: Value, operator: Operator, role: Role, table: str) -> dict[Any, int]:
        """The instruction of a comparison with each of a value's own cuts."""
        own, cuts = self if role == "case" else self._of(table), self._candidates.cuts(value)
        leaf = Compare(value, operator, cuts.at_most[0])
        opcode, price = own._opcode(leaf, role), self._price(leaf)
        ladder = own._ladder(value, opcode == op.LEAF, -math.inf, cuts.at_most[0])
        ends = ((-math.inf, each) if operator[0] == "<" else (each, math.inf) for each in cuts.at_most)
        return {
            cut: ladder.within(opcode, *each) | price
            for cut, each in zip(cuts.of(operator), ends, strict=True)
        }

    def _opcode(self, leaf: Any, role: Role) -> int:
        return op.CASE_LEAF if role == "case" else op.FEATURE if self._differs_by_case(leaf) else op.LEAF

    def _of(self, table: str) -> "Index":
        return self.parts[self._bags.tables.index(table)] if self.parts else self

    def _reads_as_some(self, part: Condition) -> bool:
        """Whether a part outside any quantifier is about one row, as `holds` reads it."""
        if part.aggregated or isinstance(part, Or):
            return False
        if isinstance(part, And):
            return sum(not each.only_reads(self._candidates.features) for each in part.parts) > 1
        return not part.only_reads(self._candidates.features)

    def _can_run(self, clause: Quantified) -> bool:
        """Whether each of its leaves has a bit for each row of this table, or else a bin for each case."""
        return not (self._bags.shared and any(map(self._is_mixed, clause.leaves())))

    def _mixes_row_and_case(self, leaf: Condition) -> bool:
        return not leaf.only_reads(self._candidates.features) and self._differs_by_case(leaf)

    def _differs_by_case(self, leaf: Condition) -> bool:
        return self._candidates.differs_by_case(leaf, self._bags.table)

    def _head(self, part: Condition, role: Role, table: str) -> list[int]:
        match part:
            case And(operands) | Or(operands):
                return [op.operation("and" if isinstance(part, And) else "or", len(operands))]
            case Quantified() | Followed():
                given = [(getattr(part, name, None), name) for name in SETTINGS]
                codes = [self._encoded(value, name, table) for value, name in given if value is not None]
                codes += [] if part.parts else [self.encode(None, "row", table)]
                verb: Any = part.kind if isinstance(part, Quantified) else "followed"
                return [self._operation(verb, len(codes) + len(part.parts), table), *codes]
            case Predicate() | Near():
                return [self._encoded(part, role, table)]
            case _:
                assert_never(part)

    def _leaf(self, leaf: Any, role: Role) -> int:
        opcode = self._opcode(leaf, role)
        if thresholds_of(leaf):
            low, high = _interval(leaf)
            return self._ladder(leaf.value, opcode == op.LEAF, low, high).within(opcode, low, high)
        if opcode != op.LEAF:
            return self._case_mask(leaf, opcode)
        if isinstance(leaf, Compare) and leaf.operator == "!=":  # which then needs no bitset of its own
            present = self._mask(IsMissing(leaf.value), False)
            return op.leaf(present, self._mask(replace(leaf, operator="="), True))
        return op.leaf(self._mask(leaf, True))

    def _price(self, leaf: Any) -> int:
        """Its size, its further complexity, whether it is ornate, and how it moves with the constraints."""
        plain = isinstance(leaf, Compare | IsMissing) and getattr(leaf, "operator", "") != "!="
        flags = op.price(
            guarded(leaf, self._candidates.specials).size,
            sum(_extras(leaf)),
            not (plain and isinstance(leaf.value, Field)),
        )
        for column in self._constraints.keys() & leaf.columns if self._constraints else ():
            wanted, found = self._constraints[column], leaf.direction(column)
            flags |= op.AGREES * (found in (wanted, "mixed")) | op.OPPOSES * (found not in (wanted, "none"))
        return flags

    def _ladder(self, value: Value, per_row: bool, low: float, high: float) -> _Ladder:
        """One with both limits. A value's first has all its cuts; a further threshold gets one of its own."""
        if (ladders := self._ladders.get((value, per_row))) is None:
            cuts = self._candidates.cuts(value)
            ladder = self._packed(value, per_row, [*cuts.at_most, math.inf])
            strict = {
                _under(below): ladder.steps[cut] for cut, below in zip(cuts.at_most, cuts.below, strict=True)
            }
            ladders = self._ladders[value, per_row] = [ladder._replace(steps=strict | ladder.steps)]
        for ladder in ladders:
            if low in ladder.steps and high in ladder.steps:
                return ladder
        ladders.append(self._packed(value, per_row, sorted({low, high})))
        return ladders[-1]

    def _packed(self, value: Value, per_row: bool, limits: list[float], *, trial: bool = False) -> _Ladder:
        limits, found = [limit for limit in limits if limit > -math.inf], self._candidates.evaluate(value)
        if not per_row:
            slot = 0 if trial else self._bins.allocate(1)
            bins = np.where(np.isnan(found), op.MISSING_BIN, np.searchsorted(limits, found))
            self._bins.table[slot] = bins[self.layout.cases]
            return _Ladder({-math.inf: -1} | {limit: place for place, limit in enumerate(limits)}, slot)
        slot = op.SCRATCH if trial else self._bits.allocate(len(limits))
        rows = found if self._candidates.per_row(value) else found[self._bags.holders]
        pack_cuts(rows, np.array(limits, float), *self._runs, self._bits.table[slot : slot + len(limits)])
        steps = {-math.inf: op.NOTHING} | {limit: slot + place for place, limit in enumerate(limits)}
        if np.array_equal(self._bits.table[steps[limits[-1]]], self._bits.table[op.ALL]):
            steps[limits[-1]] = op.ALL  # which is always in the cache
        return _Ladder(steps)

    def _add_mask(self, leaf: Leaf, truth: bool) -> int:
        mask, slot = (
            guarded(leaf, self._candidates.specials).matches(self._bags) == truth,
            self._bits.allocate(1),
        )
        pack_mask(mask, *self._runs, self._bits.table[slot])
        return slot

    def _add_case_mask(self, condition: Condition, opcode: int) -> int:
        mask, slot = (
            guarded(condition, self._candidates.specials).truth(self._bags, False),
            self._bins.allocate(1),
        )
        self._bins.table[slot] = mask[self.layout.cases]
        return op.case_leaf(opcode, slot, 1, 1)

    def _add_window(self, span: Span) -> int:
        skipped, slot = window_starts(span, self._bags) - self._bags.starts, self._windows.allocate(1)
        self._windows.table[slot] = self.layout.starts + skipped[self.layout.cases]
        return slot

    def _add_delay(self, span: Span) -> int:
        self._lay_out_times()
        self._delays = np.append(self._delays, span.ticks(self._bags))
        return len(self._delays) - 1

    def _operation(self, verb: Verb, arity: int, table: str) -> int:
        if verb == "followed":
            self._of(table)._lay_out_times()
        return op.operation(verb, arity, self._bags.tables.index(table))

    def _lay_out_times(self) -> None:
        if not len(self._times):
            self._times = np.full(64 * self.layout.n_words, op.NEVER)
            self._times[positions(*self._runs)] = 0 if self._bags.time is None else self._bags.times


class _Slots:
    """A table that grows by rows in place, so that it is never held twice."""

    def __init__(self, reserved: int, width: int, dtype: Any) -> None:
        self.table: NDArray[Any] = np.zeros((reserved, width), dtype)
        self.used = reserved

    def allocate(self, count: int) -> int:
        slot, self.used = self.used, self.used + count
        if self.used > len(self.table):
            self.table.resize((self.used + self.used // 16 + 8, self.table.shape[1]), refcheck=False)
        return slot


def within_budget(settings: SearchSettings, bags: Bags, grammar: Grammar) -> SearchSettings:
    """The settings with as many cuts as keep the rows' bitsets within INDEX_BYTES, and a notice if fewer."""

    def reduced(cuts: int) -> SearchSettings:
        return replace(settings, cuts=cuts, categories=settings.categories * cuts // settings.cuts)

    def bits(settings: SearchSettings, rows: Bags) -> int:
        own = [each for each in rows.columns if each.table == rows.table or each.scope == "bag"]
        numeric = sum(each.kind == "number" for each in own)
        numeric += min(numeric * (numeric - 1), settings.row_values) * grammar.has(Call)
        coded = (each.categories for each in own if each.categories is not None and not each.identifier)
        categories = sum(min(len(each), settings.categories) + 1 for each in coded)
        return ((settings.cuts + 1) * numeric + categories) * (rows.n_rows + len(rows))

    def fits(settings: SearchSettings) -> bool:
        return sum(bits(settings, bags.on(table)) for table in bags.tables) <= 8 * INDEX_BYTES

    found = next(filter(fits, map(reduced, range(settings.cuts, _FEWEST_CUTS, -1))), None) or reduced(
        _FEWEST_CUTS
    )
    if found.cuts < settings.cuts:
        logger.info(
            f"To keep its index near {INDEX_BYTES / 2**30:g} GiB, the search tries {found.cuts} cuts per "
            f"column instead of {settings.cuts}. The best rules' thresholds are still refined."
        )
    return found


def complexity(condition: Condition) -> int:
    """The choices that went into it. Each category and operand was one, but a concept was chosen whole."""
    return sum(
        1 if isinstance(leaf, Near) else leaf.comparisons + sum(_extras(leaf)) for leaf in condition.leaves()
    )


def _extras(condition: Condition) -> Iterator[int]:
    for node in condition.descendants():
        if isinstance(node, In | Call):
            yield len(node.categories if isinstance(node, In) else node.arguments) - 1


def _interval(leaf: Any) -> tuple[float, float]:
    """The limits for which it says low < value <= high."""
    if isinstance(leaf, Between):
        return _under(leaf.low), leaf.high
    limit = leaf.constant if leaf.operator in ("<=", ">") else _under(leaf.constant)
    return (-math.inf, limit) if leaf.operator[0] == "<" else (limit, math.inf)


def _under(number: float) -> float:
    return math.nextafter(number, -math.inf)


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


@kernel()
def pack_mask(mask: Mask, firsts: Integers, lengths: Integers, bits: Words) -> None:
    """Set in the zeroed `bits` the rows of a mask."""
    row = 0
    for history in range(len(firsts)):
        for bit in range(firsts[history], firsts[history] + lengths[history]):
            bits[bit >> 6] |= uint64(mask[row]) << uint64(bit & 63)
            row += 1
