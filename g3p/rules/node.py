"""What every node of a rule can say of itself."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column, Kind
from g3p.records import Record, replace

if TYPE_CHECKING:
    from g3p.rules.binding import Binder
    from g3p.rules.timing import Span
    from g3p.rules.tree import Condition

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Trend = Literal["up", "down", "none", "mixed"]
REVERSED: dict[Trend, Trend] = {"up": "down", "down": "up", "none": "none", "mixed": "mixed"}
MAX_NESTING = 64
TOO_DEEP = f"The rule is nested more than {MAX_NESTING} levels deep."


class Use(NamedTuple):
    """A column that a node reads, the kind that it needs (None: any), and what it looks for there."""

    column: str
    kind: Kind | None
    categories: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()

    def suits(self, column: Column) -> bool:
        """Levels and text serve for each other. Times are no attribute."""
        worded = ("level", "text")
        if self.kind is None:
            return column.kind != "time"
        return column.kind in (worded if self.kind in worded else (self.kind,))


class Bound(NamedTuple):
    """One threshold of a node, seen as `sign × cell <= limit` whatever its operator."""

    field: str
    sign: int
    strict: bool

    def limit(self, node: Any) -> float:
        value = self.sign * getattr(node, self.field)
        return math.nextafter(value, -math.inf) if self.strict else value

    def moved(self, node: Any, limit: float) -> Any:
        value = math.nextafter(limit, math.inf) if self.strict else limit
        return replace(node, **{self.field: float(self.sign * value) + 0.0})


class Node(Record):
    """The defaults suit a node that only joins its parts."""

    @property
    def parts(self) -> "tuple[Condition, ...]":
        return ()

    def with_parts(self: Any, parts: "Sequence[Condition]") -> "Condition":
        return self

    def walk(self: Any) -> "Iterator[Condition]":
        """This node and all within it, from the top down and from left to right."""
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
    def nesting(self) -> int:
        return max((1 + part.nesting for part in self.parts), default=0)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for part in self.parts for use in part.uses)

    @property
    def columns(self) -> tuple[str, ...]:
        """In order of first use."""
        return tuple(dict.fromkeys(use.column for use in self.uses))

    @property
    def speaks_of_bags(self) -> bool:
        return any(part.speaks_of_bags for part in self.parts)

    @property
    def spans(self) -> "tuple[Span, ...]":
        """The lengths of time in it. With any, it needs a time column."""
        return tuple(span for part in self.parts for span in part.spans)

    @property
    def stays_true(self) -> bool:
        """Whether, once true of a bag, it stays so whatever rows and time are added."""
        return all(part.stays_true for part in self.parts)

    @property
    def bounds(self) -> tuple[Bound, ...]:
        """The thresholds of this node itself."""
        return ()

    def trend(self, column: str) -> Trend:
        """Which way the truth can move as the column's cells rise: "up" is from false to true only."""
        return together(part.trend(column) for part in self.parts)

    def opposite(self, bags: Bags) -> "Condition | None":
        """What is true just where this is false, on these bags, if that can be said at the same size."""
        return None

    def bound(self, binder: "Binder") -> "Condition":
        """The node with each value as a level or a number, whichever its column holds."""
        return self.with_parts([binder.bind(part) for part in self.parts])

    def matches(self, bags: Bags) -> Mask:
        """Per row, whether a row condition is true of it."""
        raise TypeError(f"{self} is not a row condition")

    def is_own(self, columns: Container[str]) -> bool:
        """Whether it tests no row, but only these columns, which are the bags' own."""
        return not self.speaks_of_bags and all(name in columns for name in self.columns)

    def holds(self, bags: Bags) -> Mask:
        """Per bag, whether the condition is true of it. A test of the rows reads as SOME."""
        if self.is_own(own_columns(map(bags.column, self.columns))):
            return self.matches(own_rows(bags, self.columns))
        return per_bag_sum(self.matches(bags), bags) > 0


def own_columns(columns: Iterable[Column]) -> set[str]:
    return {column.name for column in columns if column.scope == "bag"}


def own_rows(bags: Bags, names: Sequence[str]) -> Bags:
    """One row for each bag, empty or not, with these columns of its own."""
    cells = {name: bags.feature(name) for name in names}
    return Bags(Store(tuple(map(bags.column, names)), cells, one_table(np.arange(len(bags) + 1)), bags.ids))


def together(trends: Iterable[Trend]) -> Trend:
    moving = {trend for trend in trends if trend != "none"}
    return "mixed" if len(moving) > 1 else next(iter(moving), "none")


def per_bag_sum(mask: Mask, bags: Bags) -> NDArray[np.int64]:
    return bags.reduce(np.add, mask, empty=0, dtype=np.int64)
