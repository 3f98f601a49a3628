"""The tests of one row. On a missing cell each is false, but for `IsMissing`."""

import operator
from abc import abstractmethod
from collections.abc import Callable
from functools import cache, lru_cache, reduce
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from msgspec import field
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.errors import DataError
from g3p.records import Record, replace
from g3p.rules.node import Bound, Floats, Mask, Node, Trend, Use
from g3p.runtime import pd

if TYPE_CHECKING:
    from g3p.rules.binding import Binder
    from g3p.rules.tree import Condition

Inequality = Literal["<=", "<", ">", ">="]
Operator = Inequality | Literal["=", "!="]
Deviation = Callable[[str], float]  # a column's typical deviation
OPERATORS = {
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
OPPOSITES: dict[Operator, Any] = {"<=": ">", "<": ">=", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
TRENDS: dict[Operator, Trend] = {
    "<=": "down",
    "<": "down",
    ">": "up",
    ">=": "up",
    "=": "mixed",
    "!=": "mixed",
}
_ZEROS = bytes.maketrans(b"123456789", b"000000000")


class RowTest(Node):
    @property
    def comparisons(self) -> int:
        return 1

    @property
    @abstractmethod
    def uses(self) -> tuple[Use, ...]: ...

    @abstractmethod
    def matches(self, bags: Bags) -> Mask: ...

    def trend(self, column: str) -> Trend:
        return "mixed" if column in self.columns else "none"

    def miss(self, bags: Bags, deviation: Deviation) -> Floats:
        """Per row, how far it is from passing. This orders the rows that fail."""
        return np.ones(bags.n_rows)


class Comparison(RowTest, tag="comparison"):
    """A cell against a number (any operator) or a level (`=` and `!=`)."""

    column: str
    operator: Operator
    value: float | str

    @property
    def uses(self) -> tuple[Use, ...]:
        level = self.value
        return (
            Use(self.column, "level", (level,)) if isinstance(level, str) else Use(self.column, "number"),
        )

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return bounds_of(self.operator)

    def fault(self) -> str | None:
        wrong = isinstance(self.value, str) and self.bounds
        return f"{self.operator} needs a number, not a level." if wrong else None

    def trend(self, column: str) -> Trend:
        return TRENDS[self.operator] if column == self.column else "none"

    def opposite(self, bags: Bags) -> "Comparison | None":
        column = bags.column(self.column)
        gaps = column.is_missing(
            bags.feature(column.name) if column.scope == "bag" else bags.values(column.name)
        )
        return None if gaps.any() else replace(self, operator=OPPOSITES[self.operator])

    def bound(self, binder: "Binder") -> "Comparison":
        return self if self.bounds else replace(self, value=binder.value(self.column, self.value))

    def matches(self, bags: Bags) -> Mask:
        if isinstance(self.value, str):
            passes = has_level(bags, self.column, (self.value,)) == (self.operator == "=")
        else:
            passes = OPERATORS[self.operator](numbers(bags, self.column), self.value)
        return passes & ~missing(bags, self.column)

    def miss(self, bags: Bags, deviation: Deviation) -> Floats:
        if isinstance(self.value, str):
            return super().miss(bags, deviation)
        return np.abs(numbers(bags, self.column) - self.value) / deviation(self.column)


class Between(RowTest, tag="between"):
    """low <= cell <= high."""

    column: str
    low: float
    high: float

    @property
    def uses(self) -> tuple[Use, ...]:
        return (Use(self.column, "number"),)

    @property
    def bounds(self) -> tuple[Bound, ...]:
        return Bound("low", -1, False), Bound("high", 1, False)

    def fault(self) -> str | None:
        return "BETWEEN takes the lower number first." if self.low > self.high else None

    def matches(self, bags: Bags) -> Mask:
        cells = numbers(bags, self.column)
        return (self.low <= cells) & (cells <= self.high)

    def miss(self, bags: Bags, deviation: Deviation) -> Floats:
        cells = numbers(bags, self.column)
        return np.abs(cells - cells.clip(self.low, self.high)) / deviation(self.column)


class OneOf(RowTest, tag="one-of"):
    column: str
    categories: tuple[str, ...] = field(name="levels")

    @property
    def uses(self) -> tuple[Use, ...]:
        return (Use(self.column, "level", self.categories),)

    def fault(self) -> str | None:
        return None if self.categories else "The list is empty."

    def bound(self, binder: "Binder") -> "Condition":
        if binder.column(self.column).kind == "number":
            return binder.any_of([Comparison(self.column, "=", level) for level in self.categories])
        return replace(self, categories=tuple(binder.level(self.column, level) for level in self.categories))

    def matches(self, bags: Bags) -> Mask:
        return has_level(bags, self.column, self.categories)


class IsMissing(RowTest, tag="is-missing"):
    column: str

    @property
    def uses(self) -> tuple[Use, ...]:
        return (Use(self.column, None),)

    def trend(self, column: str) -> Trend:
        return "none"

    def matches(self, bags: Bags) -> Mask:
        return missing(bags, self.column)


class Contains(RowTest, tag="contains"):
    """The text occurs in the cell, whatever the case of the letters A to Z."""

    column: str
    text: str

    @property
    def uses(self) -> tuple[Use, ...]:
        return (Use(self.column, "text", phrases=(self.text,)),)

    def fault(self) -> str | None:
        return None if self.text else "CONTAINS needs some text."

    def matches(self, bags: Bags) -> Mask:
        column, codes, wanted = levels_column(bags, self.column), bags.values(self.column), folded(self.text)
        places, shapes = shapes_of(column)
        shape = wanted.translate(_ZEROS)
        found = np.array([*(shape in each for each in shapes), False])[places[codes]]
        if b"0" in shape:
            suspects, copies = np.unique(codes[found], return_inverse=True)
            texts = column.categories or ()
            found[found] = np.array([wanted in folded(texts[code]) for code in suspects], bool)[copies]
        return found


class NumericTerm(Record, tag="numeric"):
    """Adds ((cell − centre) / width)² to a row's distance."""

    column: str
    centre: float
    width: float

    @property
    def use(self) -> Use:
        return Use(self.column, "number")

    def fault(self) -> str | None:
        return "The width after ± must be above zero." if self.width <= 0 else None

    def bound(self, binder: "Binder") -> "NumericTerm":
        return self

    def distance(self, bags: Bags) -> Floats:
        with np.errstate(over="ignore"):
            return np.square((numbers(bags, self.column) - self.centre) / self.width)


class NominalTerm(Record, tag="nominal"):
    """Adds `penalty` to a row's distance when its level is another."""

    column: str
    level: str
    penalty: float

    @property
    def use(self) -> Use:
        return Use(self.column, "level", (self.level,))

    def fault(self) -> str | None:
        return "A penalty cannot be negative." if self.penalty < 0 else None

    def bound(self, binder: "Binder") -> "NominalTerm":
        if binder.column(self.column).kind == "number":
            cure = "give its term a width, as in 7 ± 2, or read it as nominal"
            raise binder.error(self.column, f"Column {self.column!r} holds numbers: {cure}.")
        return replace(self, level=binder.level(self.column, self.level))

    def distance(self, bags: Bags) -> Floats:
        penalties = np.where(has_level(bags, self.column, (self.level,)), 0.0, self.penalty)
        return np.where(missing(bags, self.column), np.nan, penalties)


class Near(RowTest, tag="near"):
    """The terms, added up in order, come to at most 1."""

    terms: tuple[NumericTerm | NominalTerm, ...]

    @property
    def comparisons(self) -> int:
        return len(self.terms)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(term.use for term in self.terms)

    def fault(self) -> str | None:
        return None if self.terms else "The list is empty."

    def bound(self, binder: "Binder") -> "Near":
        return Near(tuple(term.bound(binder) for term in self.terms))

    def distance(self, bags: Bags) -> Floats:
        """Per row, the sum of the terms; NaN where a cell is missing."""
        return reduce(operator.add, (term.distance(bags) for term in self.terms))

    def matches(self, bags: Bags) -> Mask:
        return self.distance(bags) <= 1

    def miss(self, bags: Bags, deviation: Deviation) -> Floats:
        return np.sqrt(self.distance(bags))


Test = Comparison | Between | OneOf | IsMissing | Contains | Near


@cache
def bounds_of(sign: Operator) -> tuple[Bound, ...]:
    return () if sign in ("=", "!=") else (Bound("value", 1 if "<" in sign else -1, "=" not in sign),)


def missing(bags: Bags, name: str) -> Mask:
    return bags.column(name).is_missing(bags.values(name))


def numbers(bags: Bags, name: str) -> NDArray[Any]:
    if bags.column(name).kind != "number":
        raise DataError(f"Column {name!r} holds levels, but the rule compares it with a number.")
    return bags.values(name)


def levels_column(bags: Bags, name: str) -> Column:
    if not Use(name, "level").suits(column := bags.column(name)):
        raise DataError(f"Column {name!r} holds numbers, but the rule compares it with a level.")
    return column


def has_level(bags: Bags, name: str, levels: tuple[str, ...]) -> Mask:
    codes = levels_column(bags, name).codes
    return np.isin(bags.values(name), [codes[level] for level in levels if level in codes])


def folded(text: str) -> bytes:
    return text.encode(errors="surrogatepass").lower()  # of bytes, this changes A to Z alone


@lru_cache(maxsize=16)
def shapes_of(column: Column) -> tuple[NDArray[np.intp], list[bytes]]:
    """Each code's place among the texts with every digit as 0. A million log lines have few such shapes."""
    shapes = [folded(text).translate(_ZEROS) for text in column.categories or ()]
    places, distinct = pd.factorize(np.array(shapes, object))
    return np.append(places, -1), distinct.tolist()
