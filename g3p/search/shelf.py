"""Bitsets over rows or over bags: one for each cut, level or other test, made when first needed."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from g3p.evaluation.comparison import Comparison
from g3p.grammar.cuts import Cuts
from g3p.grammar.subjects import Subject, subject_of
from g3p.rules.conditions import Between, IsMissing
from g3p.rules.row_tests import RowTest
from g3p.rules.tree import Summary
from g3p.rules.windows import Mask
from g3p.search import instructions as op
from g3p.search.kernel import Floats, Ints
from g3p.search.packing import Cells, pack_cuts, pack_mask


class Shelf:
    """Bag b has sizes[b] bits from firsts[b]. `stored` gives cells and each bag's start among them."""

    def __init__(
        self,
        sizes: Ints,
        firsts: Ints,
        n_words: int,
        truth: Callable[[Any], Mask],
        stored: Callable[[Subject], tuple[Floats, Ints]],
        cuts: Callable[[Subject], Cuts],
    ) -> None:
        self.bits = np.zeros((op.RESERVED, n_words), np.uint64)  # slots × words
        self._sizes, self._firsts, self._used = sizes, firsts, op.RESERVED
        self._truth, self._stored, self._cuts = truth, stored, cuts
        self._ladders: dict[Subject, dict[float, int]] = {}  # the slot of `<= cut`, by subject and cut
        self._masks: dict[Hashable, int] = {}
        pack_mask(np.ones(sizes.sum(), bool), sizes, firsts, self.bits[op.ALL])

    def slots(self, leaf: RowTest | Summary) -> tuple[int, int]:
        """The leaf holds within the first and without the second.

        A test that is not named here gets a bitset of its own, from its plain evaluation.
        """
        if isinstance(leaf, Between):
            return self._at_most(subject_of(leaf), leaf.high), self._below(subject_of(leaf), leaf.low)
        if isinstance(leaf, Comparison | Summary) and not isinstance(leaf.value, str) and leaf.bounds:
            subject = subject_of(leaf)
            lower = (self._at_most if leaf.operator in ("<=", ">") else self._below)(subject, leaf.value)
            return (lower, op.NOTHING) if "<" in leaf.operator else (self._ladders[subject][math.inf], lower)
        if isinstance(leaf, Comparison) and leaf.operator == "!=":
            present = self.mask(leaf.column, lambda column: ~self._truth(IsMissing(column)))
            return present, self.mask(Comparison(leaf.column, "=", leaf.value), self._truth)
        return self.mask(leaf, self._truth), op.NOTHING

    def mask(self, key: Any, truth: Callable[[Any], Mask]) -> int:
        if (slot := self._masks.get(key)) is None:
            mask = truth(key)
            slot = self._masks[key] = self._allocate(1)
            pack_mask(mask, self._sizes, self._firsts, self.bits[slot])
        return slot

    def cells(self, subject: Subject) -> Cells:
        return Cells(*self._stored(subject), self._sizes, self._firsts)

    def _below(self, subject: Subject, value: float) -> int:
        return self._at_most(subject, math.nextafter(value, -math.inf))

    def _at_most(self, subject: Subject, cut: float) -> int:
        try:
            return self._ladders[subject][cut]
        except KeyError:
            others = () if subject in self._ladders else (*self._cuts(subject).distinct, math.inf)
            self._ladders.setdefault(subject, {}).update(self._add_cuts(subject, sorted({cut, *others})))
            return self._ladders[subject][cut]

    def _add_cuts(self, subject: Subject, cuts: list[float]) -> dict[float, int]:
        slot = self._allocate(len(cuts))
        pack_cuts(self.cells(subject), np.array(cuts, float), self.bits[slot : self._used])
        slots = dict(zip(cuts, range(slot, self._used), strict=True))
        if np.array_equal(self.bits[self._used - 1], self.bits[op.ALL]):
            slots[cuts[-1]] = op.ALL  # which is always in the cache
        return slots

    def _allocate(self, count: int) -> int:
        slot, self._used = self._used, self._used + count
        if self._used > len(self.bits):  # in place, so that the index is never held twice
            self.bits.resize((self._used + self._used // 16 + 8, self.bits.shape[1]), refcheck=False)
        return slot
