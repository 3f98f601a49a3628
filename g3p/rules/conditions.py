"""Conditions that join or quantify predicates, and the rule: the immutable tree that learners produce."""

import operator
from collections.abc import Container, Sequence
from functools import reduce
from typing import Any, Literal

import numpy as np

from g3p.arrays import Integers, Mask, offsets_of
from g3p.data.bags import Bags, Label
from g3p.records import Record, replace
from g3p.rules import values
from g3p.rules.functions import Direction
from g3p.rules.predicates import Between, Compare, Contains, In, IsMissing, Near, Node
from g3p.rules.values import among, chained, table_of
from g3p.rules.windows import Span, burst_lengths, in_window, next_row, window_starts

Quantifier = Literal["some", "every", "no", "count", "percent", "most"]

_MAX_ROWS = 2**53
_WITHIN_ROWS = "WITHIN takes a length of time, not a number of rows."


class _Joined(Node):
    operands: "tuple[Condition, ...]"

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return self.operands

    def with_parts(self: Any, parts: "Sequence[Condition]") -> "Condition":
        return join(type(self), parts)

    def fault(self) -> str | None:
        if len(self.operands) < 2:
            return "AND and OR join at least two conditions."
        if any(operand.is_sequence for operand in self.operands):
            return values.PLACE_OF_FOLLOWED
        return self.too_deep()


class And(_Joined, tag="and"):
    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return reduce(operator.and_, (operand.truth(bags, per_row) for operand in self.operands))


class Or(_Joined, tag="or"):
    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return reduce(operator.or_, (operand.truth(bags, per_row) for operand in self.operands))


class Followed(Node, tag="followed"):
    """True of a row that meets `first`, if a later row of its bag, at most `within` later, meets `then`."""

    is_sequence = True

    first: "Condition"
    then: "Condition"
    within: Span | None = None

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return self.first, self.then

    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return Followed(parts[0], parts[1], self.within) if parts[1:] else parts[0]

    def fault(self) -> str | None:
        if self.aggregated:
            return f"FOLLOWED BY {values.ONE_ROW}"
        if self.first.is_sequence:
            return "Write a series of events without parentheses: a FOLLOWED BY b FOLLOWED BY c."
        if self.within and not self.within.timed:
            return _WITHIN_ROWS
        return self.too_deep()

    def followers(self, bags: Bags) -> Integers:
        """Per row, the row that meets `then` after it; -1 for a row that does not match."""
        return np.where(self.first.matches(bags), next_row(self.then.matches(bags), self.within, bags), -1)

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return self.followers(bags) >= 0

    def stops(self, bags: Bags) -> Integers:
        """Per case, the row before which matches are complete. A later match ends after the case's as-of."""
        stops = self.then.stops(bags) if isinstance(self.then, Followed) else bags.stops
        events = self.then.matches(bags)
        return np.append(0, np.flatnonzero(events))[offsets_of(events)[stops]]


class Quantified(Node, tag="quantified", omit_defaults=True):
    """How many of a case's rows, or of those in a `window`, meet a row condition. With none, all do.

    `amount` is the k of AT LEAST k (`count`) or AT MOST k (`most`), or the p of AT LEAST p% (`percent`),
    which holds when there are rows, and 100 × matching rows >= p × rows. With `within`, what counts is the
    greatest burst: rows of which the last is at most so long after the first.
    """

    aggregated = True

    kind: Quantifier
    condition: "Condition | None"
    amount: float | None = None
    window: Span | None = None
    within: Span | None = None
    table: str | None = None  # None: that of its columns, or else the only one

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return () if self.condition is None else (self.condition,)

    def with_parts(self, parts: "Sequence[Condition]") -> "Quantified":
        return replace(self, condition=parts[0]) if parts else self

    @property
    def comparisons(self) -> int:
        return int(self.condition is None)

    @property
    def forbids(self) -> bool:
        """Whether matching rows count against it."""
        return self.kind in ("no", "most")

    def fault(self) -> str | None:
        if super().aggregated:
            return f"A quantifier {values.ONE_ROW}"
        if self.kind in ("every", "percent") and self.condition is None:
            return "EVERY and a percentage need a condition, as in EVERY row HAS x > 0."
        if self.kind == "every" and isinstance(self.condition, Followed):
            return "EVERY cannot take FOLLOWED BY, since nothing follows the last row."
        if self.within and self.kind not in ("count", "most"):
            return "WITHIN goes with a number of rows, as in AT LEAST 5 rows WITHIN 10 MINUTES."
        if self.within and not self.within.timed:
            return _WITHIN_ROWS
        return self.too_deep() or self._amount_fault()

    def _amount_fault(self) -> str | None:
        amount = self.amount
        if self.kind in ("count", "most"):
            words, least = ("AT LEAST", 1) if self.kind == "count" else ("AT MOST", 0)
            sound = amount is not None and not amount % 1 and least <= amount <= _MAX_ROWS
            return None if sound else f"{words} takes a whole number of rows, {least} or more."
        if self.kind == "percent":
            sound = amount is not None and 0 < amount <= 100
            return None if sound else "AT LEAST takes a percentage above 0 and up to 100."
        return None if amount is None else f"{self.kind.upper()} takes no amount."

    def direction(self, column: str) -> Direction:
        return chained(super().direction(column), "down" if self.forbids else "up")

    def counted(self, bags: Bags) -> Mask:
        """Per row of cases that share none, whether it is in the window and meets the condition."""
        inside = in_window(self.window, bags)
        return inside if self.condition is None else inside & self.condition.matches(bags)

    def needed(self, rows: Integers) -> Integers:
        """Of so many rows, the matches that make the clause true; if it `forbids`, that make it false."""
        if self.kind == "every":
            return rows
        if self.kind == "percent":
            return np.ceil((self.amount or 0) * rows / 100).astype(np.int64).clip(1)
        return np.full(len(rows), 1 if self.amount is None else int(self.amount) + self.forbids)

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        rows = table_of(self, bags)
        if rows.shared and self.depends_on_case(rows):
            return np.concatenate([self.truth(batch, per_row) for batch in rows.batches()])
        mask = np.ones(rows.n_rows, bool) if self.condition is None else self.condition.matches(rows)
        firsts = window_starts(self.window, rows)
        ends = self.condition.stops(rows).clip(firsts) if isinstance(self.condition, Followed) else rows.stops
        (starts, stops), needed = map(among(mask), (firsts, ends)), self.needed(rows.stops - firsts)
        if self.within is None:
            return (stops - starts >= needed) != self.forbids
        bursts = offsets_of(burst_lengths(mask, self.within, rows)[mask] >= needed[:1])
        earliest = np.minimum(starts + needed - 1, stops)  # at which a burst can end
        return (bursts[stops] > bursts[earliest]) != self.forbids


Leaf = Compare | Between | In | IsMissing | Contains | Near
Condition = Leaf | And | Or | Followed | Quantified
values.Condition = Condition  # msgspec looks for an aggregate's WHERE there


class Rule(Record):
    """IF condition THEN then ELSE otherwise. A rule typed without its labels has None for them."""

    condition: Condition
    then: Label | None = None
    otherwise: Label | None = None

    @property
    def size(self) -> int:
        """The number of comparisons. A NEAR counts one for each term."""
        return self.condition.size

    @property
    def columns(self) -> tuple[str, ...]:
        return self.condition.columns

    def __str__(self) -> str:
        from g3p.rules.printing import rule_text  # printing is built on this module

        return rule_text(self)


def join(connective: type[And] | type[Or], operands: Sequence[Condition]) -> Condition:
    """Join conditions in the one flat form that text parses back to."""
    flat = [part for each in operands for part in (each.operands if isinstance(each, connective) else [each])]
    return flat[0] if len(flat) == 1 else connective(tuple(flat))


def features_of(columns: Any) -> set[str]:
    """The names of those of some columns that are the cases' own."""
    return {column.name for column in columns if column.scope == "bag"}


def explicit(condition: Condition, features: Container[str]) -> Condition:
    """The condition as `holds` reads it, with SOME before each part that is about the rows."""
    if condition.only_reads(features) or (condition.aggregated and not isinstance(condition, And | Or)):
        return condition
    if isinstance(condition, And | Or):
        of_rows = sum(not operand.only_reads(features) for operand in condition.operands)
        one_row = isinstance(condition, And) and of_rows > 1  # must pass them all
        if condition.aggregated or (not one_row and any(name in features for name in condition.columns)):
            return condition.with_parts([explicit(part, features) for part in condition.parts])
    return Quantified("some", condition)
