"""The bitset index: one bitset for each cut, level and concept, made when a rule first needs it."""

import logging
import math
from collections.abc import Hashable, Mapping
from typing import Any, assert_never

import numpy as np

from g3p.data.bags import Bags
from g3p.grammar.menus import Value
from g3p.grammar.productions import Grammar, Operation
from g3p.grammar.values import CUTS, LEVELS_PER_CUT, Subject, Values, subject_of
from g3p.rules.editing import Path
from g3p.rules.node import Mask, Trend
from g3p.rules.row_tests import Between, Comparison, IsMissing, RowTest
from g3p.rules.tree import And, Condition, Or, Quantified, Summary
from g3p.search import instructions as op
from g3p.search.layout import lay_out
from g3p.search.packing import Cells, pack_cuts, pack_mask

logger = logging.getLogger(__name__)

INDEX_BYTES = 2 * 2**30
_FEWEST_CUTS, _CONCEPT_SLOTS = 6, 500


class Index:
    def __init__(self, bags: Bags, values: Values, trends: Mapping[str, Trend]) -> None:
        self.layout = lay_out(bags.sizes, bags.tabular)
        self.bits = np.zeros((0, self.layout.n_words), np.uint64)  # slots × words
        self._bags, self._values, self._trends, self._used = bags, values, trends, 0
        self._ones = np.ones(len(bags), np.int64)
        self._ladders: dict[Subject, dict[float, int]] = {}  # the slot of `<= cut`, by subject and cut
        self._masks: dict[Hashable, int] = {}
        self._allocate(1)
        self._add_rows(np.ones(bags.n_rows, bool))
        self.add_verdicts(np.ones(len(bags), bool))
        self._allocate(1)

    def encode(self, node: Value | Operation) -> int:
        """The instruction of one node."""
        match node:
            case RowTest() | Summary():
                return self._leaf(node) | (self._trend_flags(node) if self._trends else 0)
            case Operation(verb, arguments):
                return op.operation(verb, len(arguments))
            case float() | int():
                return op.amount(node)
            case _:
                assert_never(node)

    def program(self, condition: Condition) -> tuple[list[int], dict[Path, slice]]:
        """A condition's instructions, and where each of its parts lies among them."""
        codes = [] if self._bags.tabular or condition.speaks_of_bags else [op.operation("some", 1)]
        places: dict[Path, slice] = {}

        def add(part: Condition, path: Path) -> None:
            places[path] = start = slice(len(codes))
            codes.extend(self._head(part))
            for place, inner in enumerate(part.parts):
                add(inner, (*path, place))
            places[path] = slice(start.stop, len(codes))

        add(condition, ())
        return codes, places

    def cells(self, subject: Subject) -> Cells:
        if subject.statistic:
            cells = self._values.cells(subject)
            return Cells(cells, np.arange(len(cells)), self._ones, self.layout.verdicts)
        return Cells(*self._bags.stored(subject.column), self._bags.sizes, self.layout.firsts)

    def add_verdicts(self, mask: Mask) -> int:
        """The slot of a new bitset, from one truth value for each bag."""
        slot = self._allocate(1)
        pack_mask(mask, self._ones, self.layout.verdicts, self.bits[slot])
        return slot

    def _head(self, part: Condition) -> list[int]:
        match part:
            case And(operands) | Or(operands):
                return [op.operation("and" if isinstance(part, And) else "or", len(operands))]
            case Quantified(kind, _, amount):
                amounts = [] if amount is None else [op.amount(amount)]
                return [op.operation(kind, 1 + len(amounts)), *amounts]
            case RowTest() | Summary():
                return [self.encode(part)]
            case _:
                assert_never(part)

    def _leaf(self, leaf: RowTest | Summary) -> int:
        """A test that is not named here gets a bitset of its own, from its plain evaluation."""
        ornate = op.ORNATE * (not isinstance(leaf, Comparison | IsMissing))
        if isinstance(leaf, Between):
            subject = Subject(leaf.column)
            return op.leaf(self._at_most(subject, leaf.high), self._below(subject, leaf.low)) | ornate
        if isinstance(leaf, Comparison | Summary) and leaf.bounds:
            return self._threshold(leaf) | ornate
        if isinstance(leaf, Comparison) and leaf.operator == "!=":
            return op.leaf(self._present(leaf.column), self._mask(Comparison(leaf.column, "=", leaf.value)))
        return op.leaf(self._mask(leaf), size=min(leaf.size, op.SIZE_MASK)) | ornate

    def _trend_flags(self, leaf: RowTest | Summary) -> int:
        flags = 0
        for column in self._trends.keys() & leaf.columns:
            wanted, found = self._trends[column], leaf.trend(column)
            flags |= op.AGREES * (found in (wanted, "mixed")) | op.OPPOSES * (found not in (wanted, "none"))
        return flags

    def _add_rows(self, mask: Mask) -> int:
        slot = self._allocate(1)
        pack_mask(mask, self._bags.sizes, self.layout.firsts, self.bits[slot])
        return slot

    def _mask(self, test: Any) -> int:
        if (slot := self._masks.get(test)) is None:
            slot = self._masks[test] = self._add_rows(test.matches(self._bags))
        return slot

    def _present(self, column: str) -> int:
        if column not in self._masks:
            self._masks[column] = self._add_rows(~IsMissing(column).matches(self._bags))
        return self._masks[column]

    def _threshold(self, leaf: Any) -> int:
        subject, operator, value = subject_of(leaf), leaf.operator, leaf.value
        lower = self._at_most(subject, value) if operator in ("<=", ">") else self._below(subject, value)
        return op.leaf(lower) if operator[0] == "<" else op.leaf(self._ladders[subject][math.inf], lower)

    def _below(self, subject: Subject, value: float) -> int:
        return self._at_most(subject, math.nextafter(value, -math.inf))

    def _at_most(self, subject: Subject, cut: float) -> int:
        try:
            return self._ladders[subject][cut]
        except KeyError:
            others = () if subject in self._ladders else (*self._values.cuts(subject).distinct, math.inf)
            self._ladders.setdefault(subject, {}).update(self._add_cuts(subject, sorted({cut, *others})))
            return self._ladders[subject][cut]

    def _add_cuts(self, subject: Subject, cuts: list[float]) -> dict[float, int]:
        slot = self._allocate(len(cuts))
        pack_cuts(self.cells(subject), np.array(cuts, float), self.bits[slot : self._used])
        slots = dict(zip(cuts, range(slot, self._used), strict=True))
        if np.array_equal(self.bits[self._used - 1], self.bits[op.ALL_ROWS]):
            slots[cuts[-1]] = op.ALL_ROWS  # which is always in the cache
        return slots

    def _allocate(self, count: int) -> int:
        slot, self._used = self._used, self._used + count
        if self._used > len(self.bits):  # in place, so that the index is never held twice
            self.bits.resize((self._used + self._used // 16 + 8, self.layout.n_words), refcheck=False)
        return slot


def cuts_within_budget(bags: Bags, grammar: Grammar) -> int:
    """The cuts per column that keep the index within INDEX_BYTES, with a notice if they are fewer."""
    forms = grammar.forms
    ladders = 1 + (0 if bags.tabular else len(forms & {"mean", "sum"}))
    slots = INDEX_BYTES * 8 // (bags.n_rows + (0 if bags.tabular else len(bags)))

    def needed(cuts: int) -> int:
        return _CONCEPT_SLOTS * ("near" in forms) + sum(
            ladders * (cuts + 1)
            if column.kind == "number"
            else min(len(column.levels or ()), cuts * LEVELS_PER_CUT) + 1
            for column in bags.columns
        )

    cuts = next((cuts for cuts in range(CUTS, _FEWEST_CUTS, -1) if needed(cuts) <= slots), _FEWEST_CUTS)
    if cuts < CUTS:
        logger.info(
            f"To keep its index near {INDEX_BYTES / 2**30:g} GiB, the search tries {cuts} cuts per column "
            f"instead of {CUTS}. The best rules' thresholds are still refined on the exact values."
        )
    return cuts
