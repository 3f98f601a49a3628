"""Values: what a rule measures. A value is a column, a constant, a call of a function, or an aggregate.

A value that holds an aggregate has one result for each case. Any other is defined on the rows of its columns'
table, or on the cases if all its columns are features.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask, offsets_of, reduce_ranges
from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY, ROWS, Column, Kind
from g3p.errors import DataError
from g3p.records import Record
from g3p.rules.functions import AGGREGATORS, FUNCTIONS, Aggregator, Direction, Function, Groups
from g3p.rules.rounding import significant
from g3p.rules.windows import Span, clock_of, in_window, time_of, unit_misfit, unit_ticks, window_starts

if TYPE_CHECKING:
    from g3p.rules.conditions import Condition

Schema = Callable[[str], Column]  # gives a column by its name
Places = Callable[[Integers], Integers]

MAX_NESTING = 64
ONE_ROW = "takes conditions on one row, not another statement about the bag."
PLACE_OF_FOLLOWED = "FOLLOWED BY stands straight after a quantifier, outside any AND, OR or WHERE."
_NUMBER = Column("")
_ALIKE: dict[Kind, Kind] = {"text": "level", "time": "date"}


class Use(NamedTuple):
    """A column that a node reads, the kind that it needs (None: any), and what it looks for there."""

    column: str
    kind: Kind | None
    categories: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()

    def suits(self, column: Column) -> bool:
        """Categories and text serve for each other. The rows' time serves only as a date."""
        if self.kind is None:
            return column.kind != "time"
        return _ALIKE.get(self.kind, self.kind) == _ALIKE.get(column.kind, column.kind)


class Expression(Record, cache_hash=True):
    """What values and conditions share."""

    @property
    def children(self) -> "tuple[Expression, ...]":
        """The values and the conditions directly within it."""
        return ()

    def descendants(self) -> Iterator[Any]:
        """Itself and every value and condition within it, from the top down and from left to right."""
        yield self
        for child in self.children:
            yield from child.descendants()

    @property
    def nesting(self) -> int:
        return max((1 + child.nesting for child in self.children), default=0)

    def too_deep(self) -> str | None:
        return f"It is nested more than {MAX_NESTING} levels deep." if self.nesting > MAX_NESTING else None

    @property
    def columns(self) -> tuple[str, ...]:
        """In order of first use."""
        return tuple(dict.fromkeys(name for child in self.children for name in child.columns))

    @property
    def aggregated(self) -> bool:
        """Whether it holds an aggregate or a quantifier, and so speaks of a whole bag."""
        return any(child.aggregated for child in self.children)

    @property
    def needs_time(self) -> bool:
        return any(time_misfit(node, None) for node in self.descendants())

    def result(self, schema: Schema) -> Column:
        """Of a value: a column of the kind that it gives."""
        return _NUMBER

    def direction(self, column: str) -> Direction:
        """The way in which it can move as the column's values rise. For a condition, "up" is towards true."""
        return together(child.direction(column) for child in self.children)

    def depends_on_case(self, bags: Bags) -> bool:
        """Whether, on a row that several of these cases share, it can differ between them."""
        columns = list(map(bags.column, self.columns))
        ages = (each for each in self.descendants() if isinstance(each, Call) and each.record.from_as_of)
        varying = (each.scope == "bag" and bags.varies_within_history(each.name) for each in columns)
        return any(ages) or any(each.kind == "date" for each in columns) or any(varying)


class Field(Expression, tag="column"):
    """A column's own values. A date is missing until it has passed, so that none from the future is seen."""

    nesting = -1  # so that a plain comparison has none

    name: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    def result(self, schema: Schema) -> Column:
        column = schema(self.name)
        return Column(self.name, kind="date", clock=column.clock) if column.kind == "time" else column

    def direction(self, column: str) -> Direction:
        return "up" if column == self.name else "none"

    def evaluate(self, bags: Bags, per_row: bool = False) -> Array:
        """Floats with NaN where missing, or category codes with -1; for each case, or for each row."""
        column = bags.column(self.name)
        values = bags.values(self.name) if per_row else bags.feature(self.name)
        if column.kind == "date" and bags.as_of is not None and clock_of(bags).dated:
            ends = column.clock.cut_at(bags.as_of)
            return np.where(values < (ends[bags.owners] if per_row else ends), values, np.nan)
        return values.astype(float) if column.kind == "time" else values


class Constant(Expression, tag="constant"):
    number: float

    def evaluate(self, bags: Bags, per_row: bool = False) -> Floats:
        return np.full(bags.n_rows if per_row else len(bags), float(self.number))


class Call(Expression, tag="call", omit_defaults=True):
    function: str
    arguments: "tuple[Value, ...]"
    unit: str | None = None  # of the result, where that is a length of time

    @property
    def record(self) -> Function:
        return FUNCTIONS[self.function]

    @property
    def children(self) -> "tuple[Value, ...]":
        return self.arguments

    def fault(self) -> str | None:
        if self.function not in FUNCTIONS or len(self.arguments) != len(self.record.takes):
            return f"There is no function {self.function!r} of {len(self.arguments)} values."
        return self.too_deep()

    def direction(self, column: str) -> Direction:
        pairs = zip(self.arguments, self.record.monotonic, strict=True)
        return together(chained(each.direction(column), outer) for each, outer in pairs)

    def evaluate(self, bags: Bags, per_row: bool = False) -> Floats:
        pairs = zip(self.arguments, self.record.takes, strict=True)
        return self.applied([numbers(each, bags, per_row, wanted) for each, wanted in pairs], bags, per_row)

    def applied(self, arguments: list[Any], bags: Bags, per_row: bool = False) -> Floats:
        if self.record.from_as_of:
            rows = bags if per_row else table_of(self.arguments[0], bags)
            now = np.where(rows.sizes > 0, rows.ends - 1, np.nan) if bags.as_of is None else bags.as_of
            arguments.insert(0, now[bags.owners] if per_row else now)
        with np.errstate(all="ignore"):
            return _in_unit(self, self.record.compute(*arguments), bags)


class Aggregate(Expression, tag="aggregate", omit_defaults=True):
    """A function of a case's rows: of all of them, or of those in a `window` that meet `where`."""

    aggregated = True

    function: str
    value: "Value | None" = None
    where: "Condition | None" = None
    window: Span | None = None
    table: str | None = None  # None: that of its columns, or else the only one. With a value, always None
    unit: str | None = None  # of the result, where that is a length of time

    @property
    def record(self) -> Aggregator:
        return AGGREGATORS[self.function]

    @property
    def children(self) -> "tuple[Value | Condition, ...]":
        return tuple(each for each in (self.value, self.where) if each is not None)

    @property
    def empty(self) -> float:
        """Its result for a case with no values."""
        other = self.record.filtered_empty if self.where or self.window else None
        return self.record.empty if other is None else other

    def fault(self) -> str | None:
        if self.function not in AGGREGATORS:
            return f"There is no aggregate {self.function!r}."
        if (self.record.takes in ("rows", "times")) != (self.value is None):
            return f"The aggregate {self.function!r} takes {'a' if self.value is None else 'no'} value."
        if self.value is not None and self.value.aggregated:
            return "An aggregate takes a value of one row, not another aggregate."
        if self.where is not None and (self.where.aggregated or self.where.is_sequence):
            return f"WHERE {ONE_ROW}" if self.where.aggregated else PLACE_OF_FOLLOWED
        return self.too_deep()

    def result(self, schema: Schema) -> Column:
        if self.record.gives == "any" and self.value is not None:
            return self.value.result(schema)
        return Column("", kind="date") if self.record.gives == "date" else _NUMBER

    def direction(self, column: str) -> Direction:
        values = self.value.direction(column) if self.value else "none"
        rows = self.where.direction(column) if self.where else "none"
        more_rows: Direction = "up" if self.record.counts else "mixed"
        return together([chained(values, self.record.monotonic), chained(rows, more_rows)])

    def counted(self, bags: Bags) -> Mask:
        """Per row of cases that share none, whether it goes into the aggregate."""
        return self.inputs(bags)[1] & in_window(self.window, bags)

    def inputs(self, bags: Bags) -> tuple[Array, Mask]:
        """Per row, what is aggregated, and whether that is present and meets the WHERE."""
        mask = np.ones(bags.n_rows, bool) if self.where is None else self.where.matches(bags)
        if self.value is None:
            return bags.times if self.record.takes == "times" else mask, mask
        values = numbers(self.value, bags, True, self.record.takes)
        return values, mask & ~self.value.result(bags.column).is_missing(values)

    def selected(self, bags: Bags) -> tuple[Floats, Places]:
        """Just the values that are aggregated, and where each row stands among them."""
        values, mask = self.inputs(bags)
        return (values if mask.all() else values.compress(mask)).astype(float, copy=False), among(mask)

    def evaluate(self, bags: Bags, per_row: bool = False) -> Array:
        rows = table_of(self, bags)
        if rows.shared and self.depends_on_case(rows):
            return np.concatenate([self.evaluate(batch) for batch in rows.batches()])
        return self.reduce(*self.selected(rows), window_starts(self.window, rows), rows)

    def reduce(
        self, values: Floats, places: Places, firsts: Integers, bags: Bags, reducer: Any = reduce_ranges
    ) -> Array:
        """The result for what is `selected` and the starts of its windows, which aggregates can share."""
        starts, stops = places(firsts), places(bags.stops)
        found, rows = np.full(len(bags), float(self.empty)), bags.stops - firsts
        if (filled := starts < stops).any():
            with np.errstate(all="ignore"):
                results = self.record.compute(Groups(values, starts, stops, rows, reducer))
                np.copyto(found, _in_unit(self, results, bags), where=filled)
        if self.record.needs_rows:
            found[rows == 0] = np.nan
        coded = self.result(bags.column).categories is not None
        return np.nan_to_num(found, nan=MISSING_CATEGORY).astype(np.int32) if coded else found


Value = Field | Constant | Call | Aggregate


class KnownValue(Expression):
    """A value whose results have been worked out already."""

    aggregated = True

    results: Array
    column: Column

    def result(self, schema: Schema) -> Column:
        return self.column

    def evaluate(self, bags: Bags, per_row: bool = False) -> Array:
        return self.results


def among(mask: Mask) -> Places:
    """From places among all rows, to places among only those that are in the mask."""
    return np.asarray if mask.all() else offsets_of(mask).take


def table_of(node: Any, bags: Bags) -> Bags:
    """The cases with the rows that an aggregate, a quantifier or a row condition looks at."""
    if (table := getattr(node, "table", None)) is not None or len(bags.tables) == 1:
        return bags.on(table)
    tables = (each.table for each in map(bags.column, node.columns) if each.scope == "row")
    return bags.on(next(tables, ROWS if ROWS in bags.tables else bags.tables[0]))


def tables_in(node: Expression, bags: Bags) -> list[str]:
    """The tables whose rows a value or a condition looks at, in order of first use."""
    clauses = (each for each in node.descendants() if hasattr(each, "table"))
    own = (each.table for each in map(bags.column, node.columns) if each.scope == "row")
    return list(dict.fromkeys([*(table_of(each, bags).table for each in clauses), *own]))


def table_name(table: str) -> str | None:
    """What a node that names its table holds: None where the text says `rows`."""
    return None if table == ROWS else table


def time_misfit(node: Any, time: Column | None) -> str | None:
    """Why the lengths and units of time in this one node mean nothing beside that time column, if so."""
    problems = [span.misfit(time) for name in ("window", "within") if (span := getattr(node, name, None))]
    if isinstance(node, Call | Aggregate):
        timed = "{unit}" in node.record.words or (node.record.takes == "times" and time is None)
        problems.append(unit_misfit(node.unit, time) if timed else None)
    return next(filter(None, problems), None)


def may_be_categorical(value: Value) -> bool:
    """Whether only the data can tell that it is a number."""
    if isinstance(value, Aggregate) and value.record.gives == "any" and value.value is not None:
        return may_be_categorical(value.value)
    return isinstance(value, Field)


def together(directions: Iterable[Direction]) -> Direction:
    moving = {direction for direction in directions if direction != "none"}
    return "mixed" if len(moving) > 1 else next(iter(moving), "none")


def chained(inner: Direction, outer: Direction) -> Direction:
    """The direction of a function of something that moves with a column."""
    if inner == "none" or outer == "up":
        return inner
    if outer == "down" and inner != "mixed":
        return "up" if inner == "down" else "down"
    return "none" if outer == "none" else "mixed"


def numbers(value: Value, bags: Bags, per_row: bool, wanted: str = "number") -> Array:
    """A value's results, which must be of the type that is `wanted`."""
    if wanted not in ("any", (column := value.result(bags.column)).kind):
        raise DataError(f"The rule takes column {column.name!r} for {wanted}s, but it holds something else.")
    return value.evaluate(bags, per_row)


def _in_unit(node: Call | Aggregate, found: Floats, bags: Bags) -> Floats:
    if "{unit}" not in node.record.words:
        return found
    if problem := unit_misfit(node.unit, time_of(bags)):
        raise DataError(problem)
    return significant(found / float(unit_ticks(node.unit, clock_of(bags))))
