"""The immutable rule tree that learners produce and everything else consumes.

A *test* looks at one row. A *clause* speaks of a bag. `And` and `Or` join tests or clauses, never a mixture.
A rule whose condition has no clause belongs to a plain table; on larger bags it reads as SOME.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from g3p.data.bags import Label

Inequality = Literal["<=", "<", ">", ">="]
Operator = Inequality | Literal["=", "!="]
QuantifierKind = Literal["some", "every", "no", "count", "percent"]
Statistic = Literal["count", "mean", "sum"]


@dataclass(frozen=True)
class Comparison:
    """A cell against a number (any operator) or a level (`=` and `!=`). False on a missing cell."""

    column: str
    operator: Operator
    value: float | str


@dataclass(frozen=True)
class Between:
    """low <= cell <= high."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class OneOf:
    column: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class IsMissing:
    column: str


@dataclass(frozen=True)
class NumericTerm:
    """Adds ((cell − centre) / width)² to a row's distance."""

    column: str
    centre: float
    width: float


@dataclass(frozen=True)
class NominalTerm:
    """Adds `penalty` to a row's distance when its level is another."""

    column: str
    level: str
    penalty: float


@dataclass(frozen=True)
class Near:
    """The terms, added up in order, come to at most 1. False if any of their cells is missing."""

    terms: tuple[NumericTerm | NominalTerm, ...]


@dataclass(frozen=True)
class And:
    operands: "tuple[Condition, ...]"


@dataclass(frozen=True)
class Or:
    operands: "tuple[Condition, ...]"


@dataclass(frozen=True)
class Quantified:
    """How many of a bag's rows meet a row condition.

    `amount` is the k of AT LEAST k (`count`), or the p of AT LEAST p% (`percent`), which holds when
    100 × matching rows >= p × rows.
    """

    kind: QuantifierKind
    condition: "Condition"
    amount: float | None = None


@dataclass(frozen=True)
class Summary:
    """A bag's row count, or the mean or sum of a column's present cells, against a number.

    False for a bag with no present cell. `column` is None for the row count.
    """

    statistic: Statistic
    column: str | None
    operator: Inequality
    value: float


Test = Comparison | Between | OneOf | IsMissing | Near
Clause = Quantified | Summary
Condition = Test | Clause | And | Or


@dataclass(frozen=True)
class Rule:
    """IF condition THEN then ELSE otherwise. A rule typed without its labels has None for them."""

    condition: Condition
    then: Label | None = None
    otherwise: Label | None = None

    @property
    def size(self) -> int:
        return size(self.condition)

    @property
    def columns(self) -> tuple[str, ...]:
        return columns(self.condition)

    def __str__(self) -> str:
        from g3p.rules.printing import rule_text  # printing is built on this module

        return rule_text(self)


def join(connective: type[And] | type[Or], operands: "list[Condition] | tuple[Condition, ...]") -> Condition:
    """Join conditions in the one flat form that text parses back to."""
    flat = [part for each in operands for part in (each.operands if isinstance(each, connective) else [each])]
    return flat[0] if len(flat) == 1 else connective(tuple(flat))


def leaves(condition: Condition) -> Iterator[Test | Summary]:
    """The tests and summaries, from left to right."""
    match condition:
        case And(operands) | Or(operands):
            for operand in operands:
                yield from leaves(operand)
        case Quantified():
            yield from leaves(condition.condition)
        case _:
            yield condition


def size(condition: Condition) -> int:
    """The number of comparisons. A NEAR counts one for each term."""
    return sum(len(leaf.terms) if isinstance(leaf, Near) else 1 for leaf in leaves(condition))


def columns(condition: Condition) -> tuple[str, ...]:
    """The columns that a condition reads, in order of first use."""
    parts = (
        part for leaf in leaves(condition) for part in (leaf.terms if isinstance(leaf, Near) else [leaf])
    )
    return tuple(dict.fromkeys(part.column for part in parts if part.column is not None))


def speaks_of_bags(condition: Condition) -> bool:
    if isinstance(condition, And | Or):
        return speaks_of_bags(condition.operands[0])
    return isinstance(condition, Quantified | Summary)
