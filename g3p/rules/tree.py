"""The immutable rule tree that learners produce and everything else consumes.

A *test* looks at one row. A *clause* speaks of a bag. `And` and `Or` join tests or clauses, never a mixture.
`holds` and `matches` are the one plain evaluator, which the kernel and the exports must agree with.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.records import Record
from g3p.rules.node import MAX_NESTING, REVERSED, TOO_DEEP, Bound, Floats, Mask, Node, Trend, Use, per_bag_sum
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
    RowTest,
    Test,
    bounds_of,
    numbers,
)

QuantifierKind = Literal["some", "every", "no", "count", "percent"]
Statistic = Literal["count", "mean", "sum"]
_MAX_ROWS = 2**53


class _Joined(Node):
    operands: "tuple[Condition, ...]"

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return self.operands

    def fault(self) -> str | None:
        if len(self.operands) < 2:
            return "AND and OR join at least two conditions."
        if len({operand.speaks_of_bags for operand in self.operands}) > 1:
            return "A test of one row is joined with a statement about the bag."
        return TOO_DEEP if self.nesting > MAX_NESTING else None

    def opposite(self, bags: Bags) -> "Condition | None":
        opposites = [each for operand in self.operands if (each := operand.opposite(bags))]
        complete = len(opposites) == len(self.operands)
        return join(Or if isinstance(self, And) else And, opposites) if complete else None


class And(_Joined, tag="and"):
    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return join(And, parts)

    def matches(self, bags: Bags) -> Mask:
        return reduce(operator.and_, (operand.matches(bags) for operand in self.operands))

    def holds(self, bags: Bags) -> Mask:
        if not self.speaks_of_bags:  # one row must pass them all
            return super().holds(bags)
        return reduce(operator.and_, (operand.holds(bags) for operand in self.operands))


class Or(_Joined, tag="or"):
    def with_parts(self, parts: "Sequence[Condition]") -> "Condition":
        return join(Or, parts)

    def matches(self, bags: Bags) -> Mask:
        return reduce(operator.or_, (operand.matches(bags) for operand in self.operands))

    def holds(self, bags: Bags) -> Mask:
        return reduce(operator.or_, (operand.holds(bags) for operand in self.operands))


class Quantified(Node, tag="quantified"):
    """How many of a bag's rows meet a row condition.

    `amount` is the k of AT LEAST k (`count`), or the p of AT LEAST p% (`percent`), which holds when
    100 × matching rows >= p × rows.
    """

    kind: QuantifierKind
    condition: "Condition"
    amount: float | None = None

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return (self.condition,)

    def with_parts(self, parts: "Sequence[Condition]") -> "Quantified":
        return replace(self, condition=parts[0])

    @property
    def speaks_of_bags(self) -> bool:
        return True

    def fault(self) -> str | None:
        amount = self.amount
        if self.condition.speaks_of_bags:
            return "A quantifier takes tests of one row, not another statement about the bag."
        if self.kind == "count" and (amount is None or amount % 1 or not 1 <= amount <= _MAX_ROWS):
            return "AT LEAST takes a whole number of rows, 1 or more."
        if self.kind == "percent" and (amount is None or not 0 < amount <= 100):
            return "AT LEAST takes a percentage above 0 and up to 100."
        if self.kind not in ("count", "percent") and amount is not None:
            return f"{self.kind.upper()} takes no amount."
        return TOO_DEEP if self.nesting > MAX_NESTING else None

    def trend(self, column: str) -> Trend:
        return REVERSED[super().trend(column)] if self.kind == "no" else super().trend(column)

    def opposite(self, bags: Bags) -> "Quantified | None":
        if self.kind == "every":
            failing = self.condition.opposite(bags)
            return replace(self, kind="some", condition=failing) if failing else None
        if self.kind == "no":
            return replace(self, kind="some")
        return replace(self, kind="no") if self.kind == "some" else None

    def tally(self, bags: Bags) -> NDArray[np.int64]:
        """Per bag, the rows that count."""
        return per_bag_sum(self.condition.matches(bags), bags)

    def needed(self, bags: Bags) -> NDArray[np.int64]:
        """Per bag, the tally that makes the clause true; for NO, that makes it false."""
        if self.kind == "every":
            return bags.sizes
        if self.kind == "percent":
            return np.ceil((self.amount or 0) * bags.sizes / 100).astype(np.int64)
        return np.full(len(bags), int(self.amount or 1))

    def holds(self, bags: Bags) -> Mask:
        return (self.tally(bags) >= self.needed(bags)) != (self.kind == "no")


class Summary(Node, tag="summary"):
    """A bag's row count, or the mean or sum of a column's present cells, against a number.

    False for a bag with no present cell. `column` is None for the row count.
    """

    statistic: Statistic
    column: str | None
    operator: Inequality
    value: float

    @property
    def comparisons(self) -> int:
        return 1

    @property
    def uses(self) -> tuple[Use, ...]:
        return () if self.column is None else (Use(self.column, "number"),)

    @property
    def speaks_of_bags(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return bounds_of(self.operator)

    def fault(self) -> str | None:
        wrong = (self.statistic == "count") != (self.column is None)
        return "MEAN and SUM take a column, and COUNT takes none." if wrong else None

    def trend(self, column: str) -> Trend:
        return TRENDS[self.operator] if column == self.column else "none"

    def opposite(self, bags: Bags) -> "Summary | None":
        return (
            None if np.isnan(self.measure(bags)).any() else replace(self, operator=OPPOSITES[self.operator])
        )

    def measure(self, bags: Bags) -> Floats:
        """Per bag, the statistic; NaN where no cell is present. Cells are added in row order."""
        if self.column is None:
            return bags.sizes.astype(float)
        cells = numbers(bags, self.column)
        present = ~np.isnan(cells)
        counts = per_bag_sum(present, bags)
        sums = np.where(counts > 0, np.bincount(bags.owners[present], cells[present], len(bags)), np.nan)
        return sums / np.maximum(counts, 1) if self.statistic == "mean" else sums

    def holds(self, bags: Bags) -> Mask:
        return OPERATORS[self.operator](self.measure(bags), self.value)


Clause = Quantified | Summary
Condition = Test | Clause | And | Or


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


size = operator.attrgetter("size")
columns = operator.attrgetter("columns")
speaks_of_bags = operator.attrgetter("speaks_of_bags")
leaves = operator.methodcaller("leaves")
