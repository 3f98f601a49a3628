"""The immutable rule tree that learners produce and everything else consumes.

A *test* looks at one row. A *clause* speaks of a bag. Beside a clause, a test is of the bag's own columns.
`holds` and `matches` are the one plain evaluator, which the kernel and the exports must agree with.
"""

import operator
from collections.abc import Container, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import field

from g3p.data.bags import Bags, Label
from g3p.data.ranges import Integers, offsets_of
from g3p.records import Record, replace
from g3p.rules.node import (
    MAX_NESTING,
    REVERSED,
    TOO_DEEP,
    Bound,
    Floats,
    Mask,
    Node,
    Trend,
    Use,
    own_columns,
    per_bag_sum,
)
from g3p.rules.row_tests import (  # noqa: F401
    OPERATORS,
    OPPOSITES,
    TRENDS,
    Between,
    Comparison,
    Inequality,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Operator,
    RowTest,
    Test,
    bounds_of,
    levels_column,
    missing,
    numbers,
)
from g3p.rules.timing import Span, in_window, next_row, run_lengths

if TYPE_CHECKING:
    from g3p.rules.binding import Binder

QuantifierKind = Literal["some", "every", "no", "count", "percent", "most"]
Statistic = Literal["count", "mean", "sum", "last", "change"]
_ONE_ROW = "takes tests of one row, not another statement about the bag."
_PLACE_OF_FOLLOWED = "FOLLOWED BY stands straight after a quantifier, outside any AND, OR or WHERE."
_MAX_ROWS = 2**53


class _Joined(Node):
    operands: "tuple[Condition, ...]"

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return self.operands

    def fault(self) -> str | None:
        if len(self.operands) < 2:
            return "AND and OR join at least two conditions."
        if any(isinstance(operand, Followed) for operand in self.operands):
            return _PLACE_OF_FOLLOWED
        return TOO_DEEP if self.nesting > MAX_NESTING else None

    def opposite(self, bags: Bags) -> "Condition | None":
        opposites = [each for operand in self.operands if (each := operand.opposite(bags))]
        complete = len(opposites) == len(self.operands)
        return join(Or if isinstance(self, And) else And, opposites) if complete else None

    def bound(self, binder: "Binder") -> "Condition":
        bound = super().bound(binder)
        for operand in self.operands if self.speaks_of_bags else ():
            if not operand.speaks_of_bags:
                binder.require_own(operand)
        return bound


class And(_Joined, tag="and"):
    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return join(And, parts)

    def matches(self, bags: Bags) -> Mask:
        return reduce(operator.and_, (operand.matches(bags) for operand in self.operands))

    def needs_one_row(self, own: Container[str]) -> bool:
        """Whether, outside any quantifier, it joins several tests of the rows, which one row must pass."""
        return not self.speaks_of_bags and sum(not operand.is_own(own) for operand in self.operands) > 1

    def holds(self, bags: Bags) -> Mask:
        if self.needs_one_row(own_columns(map(bags.column, self.columns))):
            return super().holds(bags)
        return reduce(operator.and_, (operand.holds(bags) for operand in self.operands))


class Or(_Joined, tag="or"):
    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return join(Or, parts)

    def matches(self, bags: Bags) -> Mask:
        return reduce(operator.or_, (operand.matches(bags) for operand in self.operands))

    def holds(self, bags: Bags) -> Mask:
        return reduce(operator.or_, (operand.holds(bags) for operand in self.operands))


class Followed(Node, tag="followed"):
    """True of a row that meets `first`, if a later row of its bag, at most `within` later, meets `then`."""

    first: "Condition"
    then: "Condition"
    within: Span | None = None

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return self.first, self.then

    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return Followed(parts[0], parts[1], self.within) if parts[1:] else parts[0]

    @property
    def spans(self) -> tuple[Span, ...]:
        return (*filter(None, [self.within]), *super().spans)

    def fault(self) -> str | None:
        if self.speaks_of_bags:
            return f"FOLLOWED BY {_ONE_ROW}"
        if isinstance(self.first, Followed):
            return "Write a series of events without parentheses: a FOLLOWED BY b FOLLOWED BY c."
        return TOO_DEEP if self.nesting > MAX_NESTING else None

    def is_own(self, columns: Container[str]) -> bool:
        return False

    def followers(self, bags: Bags) -> Integers:
        """Per row, the row that meets `then` after it; -1 for a row that does not match."""
        return np.where(self.first.matches(bags), next_row(self.then.matches(bags), self.within, bags), -1)

    def matches(self, bags: Bags) -> Mask:
        return self.followers(bags) >= 0


class Quantified(Node, tag="quantified", omit_defaults=True):
    """How many of a bag's rows, or of those in a `window`, meet a row condition. With none, all do.

    `amount` is the k of AT LEAST k (`count`) or AT MOST k (`most`), or the p of AT LEAST p% (`percent`),
    which holds when there are rows, and 100 × matching rows >= p × rows. With `within`, what counts is the
    greatest burst: rows of which the last is at most so long after the first.
    """

    kind: QuantifierKind
    condition: "Condition | None"
    amount: float | None = field(default_factory=lambda: None)  # always stored, as checkpoints expect
    window: Span | None = None
    within: Span | None = None

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return () if self.condition is None else (self.condition,)

    def with_parts(self, parts: "Sequence[Condition]") -> "Quantified":
        return replace(self, condition=parts[0]) if parts else self

    @property
    def comparisons(self) -> int:
        return int(self.condition is None)

    @property
    def speaks_of_bags(self) -> bool:
        return True

    @property
    def spans(self) -> tuple[Span, ...]:
        return (*filter(None, [self.window, self.within]), *super().spans)

    @property
    def forbids(self) -> bool:
        """Whether matching rows count against it."""
        return self.kind in ("no", "most")

    @property
    def stays_true(self) -> bool:
        return self.kind in ("some", "count") and self.window is None

    def fault(self) -> str | None:
        if super().speaks_of_bags:
            return f"A quantifier {_ONE_ROW}"
        if self.kind in ("every", "percent") and self.condition is None:
            return "EVERY and a percentage need a test, as in EVERY row HAS x > 0."
        if self.kind == "every" and isinstance(self.condition, Followed):
            return "EVERY cannot take FOLLOWED BY, since nothing follows the last row."
        if self.within and self.kind not in ("count", "most"):
            return "WITHIN goes with a number of rows, as in AT LEAST 5 rows WITHIN 10 MINUTES."
        return TOO_DEEP if self.nesting > MAX_NESTING else self._amount_fault()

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

    def trend(self, column: str) -> Trend:
        return REVERSED[super().trend(column)] if self.forbids else super().trend(column)

    def opposite(self, bags: Bags) -> "Quantified | None":
        if self.kind in ("every", "percent"):
            failing = self.parts[0].opposite(bags) if self.kind == "every" else None
            return replace(self, kind="some", condition=failing) if failing else None
        if self.amount is None:
            return replace(self, kind="some" if self.forbids else "no")
        if self.forbids:
            return replace(self, kind="count", amount=self.amount + 1)
        if self.amount == 1:
            return Quantified("no", self.condition, window=self.window)
        return replace(self, kind="most", amount=self.amount - 1)

    def counted(self, bags: Bags) -> Mask:
        """Per row, whether it is in the window and meets the condition."""
        return _chosen(self.condition, self.window, bags)

    def tally(self, bags: Bags) -> Integers:
        """Per bag, the rows that count; with `within`, those of the greatest burst."""
        if self.within is None:
            return per_bag_sum(self.counted(bags), bags)
        return bags.reduce(np.maximum, run_lengths(self.counted(bags), self.within, bags), empty=0)

    def rows(self, bags: Bags) -> Integers:
        """Per bag, the rows that it looks at."""
        return bags.sizes if self.window is None else per_bag_sum(in_window(self.window, bags), bags)

    def needed(self, bags: Bags) -> Integers:
        """Per bag, the tally that makes the clause true; if it `forbids`, that makes it false."""
        return self.needed_of(self.rows(bags))

    def needed_of(self, rows: Integers) -> Integers:
        if self.kind == "every":
            return rows
        if self.kind == "percent":
            return np.ceil((self.amount or 0) * rows / 100).astype(np.int64).clip(1)
        return np.full(len(rows), 1 if self.amount is None else int(self.amount) + self.forbids)

    def holds(self, bags: Bags) -> Mask:
        return (self.tally(bags) >= self.needed(bags)) != self.forbids


class Summary(Node, tag="summary", omit_defaults=True):
    """A statistic of a bag's rows, or of those in a `window` that meet `where`, against a value.

    `count` has no column. The others are of a column's present cells: `change` is the last less the first.
    With no such cell they are missing, so that the summary is false; but a sum is 0 if it has a window or a
    `where`. Only `last` takes a level, with = or !=.

    It is one leaf: `where` is none of its `parts`.
    """

    statistic: Statistic
    column: str | None
    operator: Operator
    value: float | str
    where: "Condition | None" = None
    window: Span | None = None

    @property
    def comparisons(self) -> int:
        return 1 + (self.where.size if self.where else 0)

    @property
    def uses(self) -> tuple[Use, ...]:
        return (
            *(self.test.uses if self.column is not None else ()),
            *(self.where.uses if self.where else ()),
        )

    @property
    def test(self) -> Comparison:
        """What the statistic must pass, as if it were a cell."""
        return Comparison(self.column or "", self.operator, self.value)

    @property
    def speaks_of_bags(self) -> bool:
        return True

    @property
    def spans(self) -> tuple[Span, ...]:
        return (self.window,) if self.window else ()

    @property
    def filtered(self) -> bool:
        return self.where is not None or self.window is not None

    @property
    def stays_true(self) -> bool:
        return self.statistic == "count" and self.window is None and ">" in self.operator

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return bounds_of(self.operator)

    def fault(self) -> str | None:
        if (self.statistic == "count") != (self.column is None):
            return "MEAN, SUM, LAST and CHANGE take a column, and COUNT takes none."
        if not self.bounds and self.statistic != "last":
            return f"{self.statistic.upper()} takes <=, <, > or >=."
        if self.where and self.where.speaks_of_bags:
            return f"WHERE {_ONE_ROW}"
        return _PLACE_OF_FOLLOWED if isinstance(self.where, Followed) else self.test.fault()

    def trend(self, column: str) -> Trend:
        rows = self.where.trend(column) if self.where else "none"
        if self.statistic == "count":
            return rows if ">" in self.operator else REVERSED[rows]
        if rows != "none" or (self.statistic == "change" and column == self.column):
            return "mixed"
        return self.test.trend(column)

    def opposite(self, bags: Bags) -> "Summary | None":
        return (
            None if np.isnan(self.measure(bags)).any() else replace(self, operator=OPPOSITES[self.operator])
        )

    def bound(self, binder: "Binder") -> "Summary":
        return replace(
            self, value=self.test.bound(binder).value, where=self.where and binder.bind(self.where)
        )

    def counted(self, bags: Bags) -> Mask:
        """Per row, whether it goes into the statistic."""
        chosen = _chosen(self.where, self.window, bags)
        return chosen if self.column is None else chosen & ~missing(bags, self.column)

    def cells(self, bags: Bags) -> Floats:
        """Per row, what the statistic is of; for a level, its code."""
        if self.column is None:
            return np.ones(bags.n_rows)
        return bags.values(self.column) if isinstance(self.value, str) else numbers(bags, self.column)

    def measure(self, bags: Bags) -> Floats:
        """Per bag, the statistic, or NaN. Cells are added in row order."""
        counted = self.counted(bags)
        cells, offsets = self.cells(bags)[counted], offsets_of(per_bag_sum(counted, bags))
        sums = np.bincount(bags.owners[counted], cells, len(bags)).astype(float)
        return self.measure_of(cells, offsets[:-1], offsets[1:], sums)

    def measure_of(self, cells: Floats, starts: Integers, ends: Integers, sums: Floats) -> Floats:
        """The statistic of each run of the counted cells, given their sums."""
        if self.statistic == "count" or (self.statistic == "sum" and self.filtered):
            return sums
        if self.statistic in ("last", "change"):
            padded = np.append(cells, np.nan)
            found = padded[ends - 1] - (padded[starts] if self.statistic == "change" else 0)
        else:
            found = sums / (ends - starts).clip(1) if self.statistic == "mean" else sums
        return np.where(starts < ends, found, np.nan)

    def passes(self, measures: Floats, bags: Bags) -> Mask:
        value = self.value
        if isinstance(value, str):
            value = levels_column(bags, self.test.column).codes.get(value, np.nan)
        return OPERATORS[self.operator](measures, value) & ~np.isnan(measures)

    def holds(self, bags: Bags) -> Mask:
        return self.passes(self.measure(bags), bags)


Clause = Quantified | Summary
Condition = Test | Clause | And | Or | Followed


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


def stated(condition: Condition, own: Container[str]) -> Condition:
    """The condition as `holds` reads it, with SOME before the tests that are not of the `own` columns."""
    if isinstance(condition, Clause) or condition.is_own(own):
        return condition
    apart = isinstance(condition, Or) or (isinstance(condition, And) and not condition.needs_one_row(own))
    if apart and (condition.speaks_of_bags or any(name in own for name in condition.columns)):
        return condition.with_parts([stated(part, own) for part in condition.parts])
    return Quantified("some", condition)


def _chosen(condition: Condition | None, window: Span | None, bags: Bags) -> Mask:
    inside = in_window(window, bags)
    return inside if condition is None else inside & condition.matches(bags)
