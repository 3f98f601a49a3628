"""Predicates, which compare one value and are the leaves of a rule, and what all conditions share.

`holds` and `matches` are the one plain evaluator, which the kernel and the exports must agree with.
"""

import operator
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.errors import DataError
from g3p.records import Record
from g3p.rules.functions import Direction
from g3p.rules.values import Aggregate, Call, Expression, Field, Use, Value, chained, numbers

if TYPE_CHECKING:
    from g3p.rules.conditions import Condition

Operator = Literal["<=", "<", ">", ">=", "=", "!="]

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


class Node(Expression):
    """A condition. The defaults suit one that only joins its parts."""

    is_sequence: ClassVar[bool] = False
    thresholds: ClassVar[tuple[str, ...]] = ()  # the fields that hold a threshold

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
        return tuple(_uses(self))

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        """For each row or for each case, taking the condition to be of that grain."""
        raise NotImplementedError

    def matches(self, bags: Bags) -> Mask:
        """Per row, whether a row condition is true of it."""
        return self.truth(bags, True)

    def holds(self: Any, bags: Bags) -> Mask:
        """Per case, whether the condition is true of it. A bare condition on the rows reads as SOME."""
        from g3p.rules.conditions import explicit, features_of  # which is built on this module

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

    operator: Operator
    constant: float | str

    @property
    def thresholds(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("constant",) if self.operator in INEQUALITIES else ()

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

    def fault(self) -> str | None:
        return None if self.terms else "The list is empty."

    def direction(self, column: str) -> Direction:
        return chained(super().direction(column), "mixed")

    def distance(self, bags: Bags, per_row: bool = True) -> Floats:
        """The sum of the terms; NaN where a value is missing."""
        return reduce(operator.add, (term.distance(bags, per_row) for term in self.terms))

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return self.distance(bags, per_row) <= 1


def _uses(node: Any, kind: Any = None, *sought: tuple[str, ...]) -> list[Use]:
    """What a node reads, if its result must be of that kind and is searched for categories or phrases."""
    match node:
        case Field(name) | NumericTerm(name):
            return [Use(name, None if kind == "any" else kind, *sought)]
        case Call(_, arguments):
            return [use for each in map(_uses, arguments, node.record.takes) for use in each]
        case Aggregate(_, value, where):
            wanted = (kind, *sought) if node.record.gives == "any" else (node.record.takes,)
            return _uses(value, *wanted) + _uses(where)
        case Predicate(value):
            return _uses(value, *node.wants)
        case Near(terms):
            return [use for term in terms for use in _uses(term, "number")]
        case CategoricalTerm(name, category):
            return [Use(name, "level", (category,))]
    return [use for part in getattr(node, "parts", ()) for use in _uses(part)]


def folded(text: str) -> bytes:
    return text.encode(errors="surrogatepass").lower()  # of bytes, this changes A to Z alone


@lru_cache(maxsize=16)
def shapes_of(column: Column) -> tuple[Integers, list[bytes]]:
    """Each code's place among the texts with every digit as 0. A million log lines have few such shapes."""
    shapes, texts = dict[bytes, int](), column.categories or ()
    places = [shapes.setdefault(folded(text).translate(_ZEROS), len(shapes)) for text in texts]
    return np.array([*places, -1]), list(shapes)
