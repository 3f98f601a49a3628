"""The bitset index: one bitset for each cut, level and concept, made when a rule first needs it."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.grammar.menus import Value
from g3p.grammar.productions import Operation
from g3p.grammar.values import Cuts, Subject
from g3p.rules.evaluate import matches, summarise
from g3p.rules.tree import (
    And,
    Between,
    Comparison,
    Condition,
    IsMissing,
    Near,
    OneOf,
    Or,
    Quantified,
    Summary,
    size,
)
from g3p.search import instructions as op
from g3p.search.layout import lay_out
from g3p.search.packing import pack_cuts, pack_mask


class Index:
    def __init__(self, bags: Bags, cuts: Callable[[Subject], Cuts]) -> None:
        self.layout = lay_out(bags.sizes, bags.tabular)
        self.bits = np.zeros((0, self.layout.n_words), np.uint64)  # slots × words
        self._bags, self._cuts, self._used = bags, cuts, 0
        self._ones = np.ones(len(bags), np.int64)
        self._ladders: dict[
            tuple[Any, Any], dict[float, int]
        ] = {}  # the slot of `<= cut`, by subject and cut
        self._masks: dict[Hashable, int] = {}
        self._allocate(1)
        self._add_rows(np.ones(bags.n_rows, bool))
        self.add_verdicts(np.ones(len(bags), bool))

    def encode(self, node: Value | Operation) -> int:
        """The instruction of one node."""
        if isinstance(node, Comparison) and node.operator not in ("=", "!="):
            return self._threshold((node.column, None), node.operator, node.value)
        match node:
            case Summary(statistic, column, operator, value):
                return self._threshold((column, statistic), operator, value) | op.ORNATE
            case Between(column, low, high):
                return (
                    op.leaf(self._at_most((column, None), high), self._below((column, None), low)) | op.ORNATE
                )
            case Comparison(column, "!=", level):
                return op.leaf(self._present(column), self._mask(Comparison(column, "=", level)))
            case Operation(verb, arguments):
                return op.operation(verb, len(arguments))
            case float() | int():
                return op.amount(node)
        ornate = op.ORNATE * isinstance(node, OneOf | Near)
        return op.leaf(self._mask(node), size=min(size(node), op.SIZE_MASK)) | ornate

    def program(self, condition: Condition) -> list[int]:
        """The instructions of a condition that speaks of bags, or on a plain table, of rows."""
        match condition:
            case And(operands) | Or(operands):
                codes = [op.operation("and" if isinstance(condition, And) else "or", len(operands))]
                for operand in operands:
                    codes += self.program(operand)
                return codes
            case Quantified(kind, rows, None):
                return [op.operation(kind, 1), *self.program(rows)]
            case Quantified(kind, rows, amount):
                return [op.operation(kind, 2), op.amount(amount or 0), *self.program(rows)]
        return [self.encode(condition)]

    def add_verdicts(self, mask: NDArray[np.bool_]) -> int:
        """The slot of a new bitset, from one truth value for each bag."""
        slot = self._allocate(1)
        pack_mask(mask, self._ones, self.layout.verdicts, self.bits[slot])
        return slot

    def _add_rows(self, mask: NDArray[np.bool_]) -> int:
        slot = self._allocate(1)
        pack_mask(mask, self._bags.sizes, self.layout.firsts, self.bits[slot])
        return slot

    def _mask(self, test: Any) -> int:
        if (slot := self._masks.get(test)) is None:
            slot = self._masks[test] = self._add_rows(matches(test, self._bags))
        return slot

    def _present(self, column: str) -> int:
        if column not in self._masks:
            self._masks[column] = self._add_rows(~matches(IsMissing(column), self._bags))
        return self._masks[column]

    def _threshold(self, subject: tuple[Any, Any], operator: str, value: Any) -> int:
        lower = self._at_most(subject, value) if operator in ("<=", ">") else self._below(subject, value)
        return op.leaf(lower) if operator[0] == "<" else op.leaf(self._ladders[subject][math.inf], lower)

    def _below(self, subject: tuple[Any, Any], value: float) -> int:
        return self._at_most(subject, math.nextafter(value, -math.inf))

    def _at_most(self, subject: tuple[Any, Any], cut: float) -> int:
        try:
            return self._ladders[subject][cut]
        except KeyError:
            named = Subject(*subject)
            cuts = [cut] if subject in self._ladders else sorted({cut, *self._cuts(named).distinct, math.inf})
            self._ladders.setdefault(subject, {}).update(self._add_cuts(named, cuts))
            return self._ladders[subject][cut]

    def _add_cuts(self, subject: Subject, cuts: list[float]) -> dict[float, int]:
        if subject.statistic:
            cells = summarise(subject.statistic, subject.column, self._bags)
            source = cells, np.arange(len(cells)), self._ones, self.layout.verdicts
        else:
            source = *self._bags.stored(str(subject.column)), self._bags.sizes, self.layout.firsts
        slot = self._allocate(len(cuts))
        pack_cuts(*source, np.array(cuts, float), self.bits[slot : self._used])
        slots = dict(zip(cuts, range(slot, self._used), strict=True))
        if np.array_equal(self.bits[self._used - 1], self.bits[op.ALL_ROWS]):
            slots[cuts[-1]] = op.ALL_ROWS  # which is always in the cache
        return slots

    def _allocate(self, count: int) -> int:
        slot, self._used = self._used, self._used + count
        if self._used > len(self.bits):  # in place, so that the index is never held twice
            self.bits.resize((self._used + self._used // 16 + 8, self.layout.n_words), refcheck=False)
        return slot
