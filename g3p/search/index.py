"""The instructions by which rules refer to the bitmaps of the training cases."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from g3p.arrays import Integers, Mask, offsets_of
from g3p.data.bags import Bags
from g3p.grammar.candidates import Candidates
from g3p.grammar.productions import operation_of
from g3p.records import replace
from g3p.rules.conditions import (
    Compare,
    Condition,
    In,
    IsMissing,
    Near,
    Node,
    Predicate,
    Quantified,
    thresholds_of,
)
from g3p.rules.functions import Direction
from g3p.rules.special import guarded
from g3p.rules.values import Call, Field
from g3p.search import instructions as op
from g3p.search.bitmaps import Bitmaps, interval

_CLAUSE_BYTES = 2**26  # of the verdicts that are kept, since most clauses come again
_PARTS_KEPT = 2**15


class Hole(Node):
    """The place in a condition where many alternatives are to be tried."""


HOLE = b"\xff" * 8  # its instruction, which no others can spell


class Index:
    """With `by_clause`, each clause is run only once, on its own table, and rules join their verdicts."""

    def __init__(
        self,
        bags: Bags,
        candidates: Candidates,
        target: Mask,
        constraints: Mapping[str, Direction],
        by_clause: bool,
    ) -> None:
        self._candidates, self._constraints, self.by_clause = candidates, constraints, by_clause
        self.rows = {table: Bitmaps(bags.on(table), candidates, target) for table in bags.tables}
        self.cases = Bitmaps(bags, candidates, target, by_case=True) if by_clause else self.rows[bags.table]
        self._top = bags.table if bags.tabular else None  # the table of a leaf outside any quantifier
        self._codes, self._prices = lru_cache(_PARTS_KEPT)(self._compile), dict[Any, int]()
        self._clauses, self._on_trial, self._trials = dict[tuple[bytes, int], int](), list[int](), 0

    def close(self) -> None:
        for bitmaps in (self.cases, *self.rows.values()):
            bitmaps.close()

    def encode(self, kind: str, table: str, content: Any) -> bytes:
        """The instruction of a production of this kind, with its leaf, its setting or its arity."""
        bitmaps = self.cases if kind == "case" else self.rows[table]
        match kind:
            case "row" if content is None:
                code = op.instruction(op.LEAF | op.price(1, 0, False), op.ALL)
            case "row" | "case" if thresholds_of(content):
                code = bitmaps.threshold(content, kind == "case") | self._threshold_price(content)
            case "row" | "case":
                code = bitmaps.condition(content, kind == "case") | self._price(content)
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
        price = self._threshold_price(leaf)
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
        own = table or next(iter(self.rows))
        head = [
            self.encode(name, own, each)
            for name, each in {kind: len(settings) + len(parts), **settings}.items()
        ]
        return b"".join(head + [self._codes(each, table) for each in parts])

    def _threshold_price(self, leaf: Any) -> int:
        """Thresholds are many, and their number changes the price only where it lets a special value pass."""
        special = isinstance(leaf.value, Field) and self._candidates.specials(leaf.value.name)
        if (alike := leaf if special else (leaf.value, getattr(leaf, "operator", None))) not in self._prices:
            self._prices[alike] = self._price(leaf)
        return self._prices[alike]

    def _price(self, leaf: Any) -> int:
        """Its size, its further complexity, whether it is ornate, and how it moves with the constraints."""
        plain = isinstance(leaf, Compare | IsMissing) and getattr(leaf, "operator", "") != "!="
        lists = (
            x.categories if isinstance(x, In) else x.arguments
            for x in leaf.descendants()
            if isinstance(x, In | Call)
        )
        size, extra = guarded(leaf, self._candidates.specials).size, sum(len(each) - 1 for each in lists)
        flags = op.price(size, extra, not (plain and isinstance(leaf.value, Field)))
        for column in self._constraints.keys() & leaf.columns:
            wanted, found = self._constraints[column], leaf.direction(column)
            flags |= op.AGREES * (found in (wanted, "mixed")) | op.OPPOSES * (found not in (wanted, "none"))
        return flags
