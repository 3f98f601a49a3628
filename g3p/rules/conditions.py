"""Conditions: the immutable tree that learners produce and everything else consumes.

A *predicate* compares one value. A *clause* speaks of a whole bag, through a quantifier or an aggregate.
`holds` and `matches` are the one plain evaluator, which the kernel and the exports must agree with.
"""

import operator
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any, ClassVar, Literal

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask, offsets_of
from g3p.data.bags import Bags, Label
from g3p.data.columns import Column
from g3p.errors import DataError
from g3p.records import Record, replace
from g3p.rules import values
from g3p.rules.functions import Direction
from g3p.rules.values import Aggregate, Expression, Field, Use, Value, among, chained, numbers, table_of
from g3p.rules.windows import Span, burst_lengths, in_window, next_row, window_starts

Operator = Literal["<=", "<", ">", ">=", "=", "!="]
Quantifier = Literal["some", "every", "no", "count", "percent", "most"]

INEQUALITIES = ("<=", "<", ">", ">=")
OPERATORS: dict[Operator, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_MAX_ROWS = 2**53
_WITHIN_ROWS = "WITHIN takes a length of time, not a number of rows."


class Node(Expression):
    """A condition. The defaults suit one that only joins its parts."""

    is_sequence: ClassVar[bool] = False
    thresholds: ClassVar[tuple[str, ...]] = ()  # the fields that can hold a threshold

    @property
    def parts(self) -> "tuple[Condition, ...]":
        """The conditions that it joins or quantifies. The WHERE of an aggregate is none of them."""
        return ()

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.parts

    def with_parts(self: Any, parts: "Sequence[Condition]") -> "Condition":
        return self

    def walk(self: Any) -> "Iterator[Condition]":
        """This node and all its parts, from the top down and from left to right."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def leaves(self) -> "Iterator[Condition]":
        """The nodes that make a comparison of their own."""
        return (node for node in self.walk() if node.comparisons)

    @property
    def comparisons(self) -> int:
        """What this node adds to the size of its parts."""
        return 0

    @property
    def size(self) -> int:
        return sum(node.comparisons for node in self.walk())

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for part in self.parts for use in part.uses)

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        """For each row or for each case, taking the condition to be of that grain."""
        raise NotImplementedError

    def matches(self, bags: Bags) -> Mask:
        """Per row, whether a row condition is true of it."""
        return self.truth(bags, True)

    def holds(self: Any, bags: Bags) -> Mask:
        """Per case, whether the condition is true of it. A bare condition on the rows reads as SOME."""
        return explicit(self, features_of(map(bags.column, self.columns))).truth(bags, False)

    def only_reads(self, features: Container[str]) -> bool:
        """Whether it looks at no row, but only at these features of the case."""
        return not self.aggregated and not self.is_sequence and all(name in features for name in self.columns)


class Predicate(Node):
    """A condition on one value. On a missing value each is false, but for `IsMissing`."""

    value: Value

    @property
    def children(self) -> tuple[Value]:
        return (self.value,)

    @property
    def wants(self) -> tuple[Any, ...]:
        """The kind that its value must be of, and then any categories and phrases that it looks for."""
        return ("number",)

    @property
    def uses(self) -> tuple[Use, ...]:
        return self.value.uses(*self.wants)

    @property
    def comparisons(self) -> int:
        if isinstance(self.value, Field):
            return 1
        aggregates = (each for each in self.value.descendants() if isinstance(each, Aggregate))
        return 1 + sum(each.where.size for each in aggregates if each.where)

    def direction(self, column: str) -> Direction:
        return chained(self.value.direction(column), "mixed")

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        column = self.value.result(bags.column)
        if not Use(column.name, *self.wants).suits(column):
            raise DataError(f"Column {column.name!r} is not of the kind that the rule takes it for.")
        return self.passes(self.value.evaluate(bags, per_row), column)

    def passes(self, found: Array, column: Column) -> Mask:
        """Which of the value's results meet it. `column` says what they mean."""
        raise NotImplementedError


class Compare(Predicate, tag="compare"):
    """A value against a number, with any operator, or against a category, with = and !=."""

    thresholds = ("constant",)

    operator: Operator
    constant: float | str

    def fault(self) -> str | None:
        wrong = isinstance(self.constant, str) and self.operator in INEQUALITIES
        return f"{self.operator} needs a number, not a category." if wrong else None

    def direction(self, column: str) -> Direction:
        ways: dict[str, Direction] = {"<": "down", ">": "up"}
        return chained(self.value.direction(column), ways.get(self.operator[0], "mixed"))

    def passes(self, found: Array, column: Column) -> Mask:
        constant: Any = self.constant
        code = column.codes.get(constant, np.nan) if isinstance(constant, str) else constant
        return OPERATORS[self.operator](found, code) & ~column.is_missing(found)

    @property
    def wants(self) -> tuple[Any, ...]:
        return ("level", (self.constant,)) if isinstance(self.constant, str) else ("number",)


class Between(Predicate, tag="between"):
    """low <= value <= high."""

    thresholds = ("low", "high")

    low: float
    high: float

    def fault(self) -> str | None:
        return "BETWEEN takes the lower number first." if self.low > self.high else None

    def passes(self, found: Array, column: Column) -> Mask:
        return (self.low <= found) & (found <= self.high)


class In(Predicate, tag="in"):
    categories: tuple[str, ...]

    def fault(self) -> str | None:
        return None if self.categories else "The list is empty."

    def passes(self, found: Array, column: Column) -> Mask:
        return np.isin(found, [column.codes[each] for each in self.categories if each in column.codes])

    @property
    def wants(self) -> tuple[Any, ...]:
        return "level", self.categories


class IsMissing(Predicate, tag="is-missing"):
    wants = (None,)

    def direction(self, column: str) -> Direction:
        return "none" if isinstance(self.value, Field) else super().direction(column)

    def passes(self, found: Array, column: Column) -> Mask:
        return column.is_missing(found)


class Contains(Predicate, tag="contains"):
    """The text occurs in the value, whatever the case of the letters A to Z."""

    text: str

    def fault(self) -> str | None:
        return None if self.text else "CONTAINS needs some text."

    def passes(self, found: Array, column: Column) -> Mask:
        (places, shapes), wanted = shapes_of(column), folded(self.text)
        shape = wanted.translate(_ZEROS)
        passing = np.array([*(shape in each for each in shapes), False])[places[found]]
        if b"0" in shape:
            suspects, copies = np.unique(found[passing], return_inverse=True)
            texts = column.categories or ()
            passing[passing] = np.array([wanted in folded(texts[code]) for code in suspects], bool)[copies]
        return passing

    @property
    def wants(self) -> tuple[Any, ...]:
        return "text", (), (self.text,)


class NumericTerm(Record, tag="numeric"):
    """Adds ((value − centre) / width)² to a row's distance."""

    column: str
    centre: float
    width: float

    @property
    def use(self) -> Use:
        return Use(self.column, "number")

    def fault(self) -> str | None:
        return "The width after ± must be above zero." if self.width <= 0 else None

    def distance(self, bags: Bags, per_row: bool = True) -> Floats:
        with np.errstate(over="ignore"):
            return np.square((numbers(Field(self.column), bags, per_row) - self.centre) / self.width)


class CategoricalTerm(Record, tag="categorical"):
    """Adds `penalty` to a row's distance when its category is another."""

    column: str
    category: str
    penalty: float

    @property
    def use(self) -> Use:
        return Use(self.column, "level", (self.category,))

    def fault(self) -> str | None:
        return "A penalty cannot be negative." if self.penalty < 0 else None

    def distance(self, bags: Bags, per_row: bool = True) -> Floats:
        same, other = (Compare(Field(self.column), sign, self.category) for sign in ("=", "!="))
        return np.select([same.truth(bags, per_row), other.truth(bags, per_row)], [0.0, self.penalty], np.nan)


class Near(Node, tag="near"):
    """The terms, added up in order, come to at most 1. With a missing value it is false."""

    terms: tuple[NumericTerm | CategoricalTerm, ...]

    @property
    def children(self) -> tuple[Field, ...]:
        return tuple(Field(term.column) for term in self.terms)

    @property
    def comparisons(self) -> int:
        return len(self.terms)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(term.use for term in self.terms)

    def fault(self) -> str | None:
        return None if self.terms else "The list is empty."

    def direction(self, column: str) -> Direction:
        return chained(super().direction(column), "mixed")

    def distance(self, bags: Bags, per_row: bool = True) -> Floats:
        """The sum of the terms; NaN where a value is missing."""
        return reduce(operator.add, (term.distance(bags, per_row) for term in self.terms))

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return self.distance(bags, per_row) <= 1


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


def thresholds_of(node: Node) -> tuple[str, ...]:
    """The fields of this node that hold a threshold."""
    return () if isinstance(node, Compare) and node.operator not in INEQUALITIES else node.thresholds


def folded(text: str) -> bytes:
    return text.encode(errors="surrogatepass").lower()  # of bytes, this changes A to Z alone


@lru_cache(maxsize=16)
def shapes_of(column: Column) -> tuple[Integers, list[bytes]]:
    """Each code's place among the texts with every digit as 0. A million log lines have few such shapes."""
    shapes, texts = dict[bytes, int](), column.categories or ()
    places = [shapes.setdefault(folded(text).translate(_ZEROS), len(shapes)) for text in texts]
    return np.array([*places, -1]), list(shapes)
