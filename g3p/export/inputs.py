"""What the SQL and Python exports share: the tables that a model reads, and names for what it computes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from g3p.data.columns import ROWS, Clock, Column, Kind, Spelling
from g3p.data.database.schema import CASES, Join, Plan, Schema
from g3p.data.dates import microseconds, parse_date, zone_named
from g3p.data.meaning import parse_number
from g3p.errors import G3PError
from g3p.models.model import Model, members_of
from g3p.records import replace
from g3p.rules.conditions import Quantified, explicit, features_of
from g3p.rules.printing import value_text
from g3p.rules.values import Aggregate, Field, Value, time_misfit
from g3p.rules.windows import Span

PARAMETER = "?"  # the as-of that is bound when a query runs
_LONGEST_NAME = 40
_SIGNS = {"+": "plus", "-": "minus", "*": "times", "/": "per"}


class Inputs:
    """One table of rows is taken for a database with one join, so that both are exported in one way."""

    def __init__(self, model: Model, bag: str | None = None, as_of: str | None = None) -> None:
        """`as_of` is a time if it reads as one, and otherwise a column."""
        reading = model.origin.reading
        self.columns = _columns(model)  # those that prediction uses, and each table's time
        self.bag_table = bool(reading.get("bag_table"))
        self.features = set() if model.tabular and not self.bag_table else features_of(self.columns.values())
        self.bag = bag or reading.get("bag") or (None if model.tabular else "bag")  # the column of ids
        self.time = next((column for column in self.columns.values() if column.kind == "time"), None)
        self.clock = self.time.clock if self.time else Clock()  # which all tables share

        variables = [each for member in members_of(model) for each in getattr(member, "variables", ())]
        conditions = (explicit(each.condition, self.features) for each in variables or model.rules)
        self._nodes = [node for condition in conditions for node in condition.descendants()]
        if problem := next(filter(None, (time_misfit(node, self.time) for node in self._nodes)), None):
            raise G3PError(problem)

        if as_of is not None and self.time is None:
            raise G3PError("An as-of needs a time column, and the model was made without one.")
        is_time = as_of == PARAMETER or (as_of and ticks(as_of, self.clock) is not None)
        self.as_of_time = as_of if is_time else None  # with no column either, whoever runs the export says
        self.as_of_column = None if is_time else as_of or reading.get("as_of")
        self.has_as_of = bool(as_of or reading.get("as_of") or reading.get("as_of_time"))

        keys, time = (self.bag or "",), self.time.source if self.time else None
        rows = Join(ROWS, CASES, ROWS, keys, keys, many=True, time=time, precision=self.clock.precision)
        self.database = Plan.of(reading)
        self.plan = self.database or Plan(Schema(()), (rows,))

    def table_of(self, node: Any) -> str:
        """Return the table whose rows an aggregate or a quantifier looks at, or else the first."""
        own = (self.columns[name].table for name in set(node.columns) & set(self.columns) - self.features)
        return getattr(node, "table", None) or next(own, self.time.table if self.time else ROWS)

    def time_of(self, table: str) -> Column | None:
        return next(
            (each for each in self.columns.values() if (each.kind, each.table) == ("time", table)), None
        )

    def is_of_cases(self, name: str) -> bool:
        """Without a bag table, a feature is repeated on each of its case's rows."""
        return self.bag_table and name in self.features

    def columns_of(self, table: str) -> list[Column]:
        """Return the columns of a table of rows or of CASES, with those of its lookups but not its time."""
        columns = (column for column in self.columns.values() if column.kind != "time")
        return [each for each in columns if table == (CASES if self.is_of_cases(each.name) else each.table)]

    def source(self, column: Column) -> tuple[str, str]:
        """Return the join that brings a column, and its name in that join's table."""
        if self.database:
            return self.database.source(column.source)
        return CASES if self.is_of_cases(column.name) else ROWS, column.source

    def joins(self, table: str, below: Iterable[str] = ()) -> list[Join]:
        """Return the joins from a case to a table's rows. For CASES, they also serve the tables `below`."""
        plan, timed = self.plan, self.plan.timed(table)
        ends = [table, *below, *(join.name for join in timed)]
        ends += [self.source(column)[0] for column in self.columns_of(table)]
        needed = {join.name for end in ends for join in plan.path(end)}
        return [
            replace(join, precision=plan.by_name[table].precision) if join in timed else join
            for join in plan.joins
            if join.name in needed and (plan.grain(join.name) == CASES) == (table == CASES)
        ]

    def windows(self, table: str) -> list[Span]:
        """Return the windows on a table, if no row that is in none of them can matter to a case."""
        clauses = (node for node in self._nodes if isinstance(node, Aggregate | Quantified))
        windows: list[Any] = [node.window for node in clauses if self.table_of(node) == table]
        return windows if all(windows) and self.has_as_of and (self.bag_table or not self.features) else []


class Names:
    """Gives out names that differ from each other and from those that are `taken`, even in letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, name: str) -> str:
        """Return the name if it is a short identifier, and else the nearest in plain letters and digits."""
        plain = name.isidentifier() and name[0].isalpha() and unicodedata.is_normalized("NFKC", name)
        if not plain or len(name.encode()) > _LONGEST_NAME:
            letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
            name = "_".join(re.findall("[a-z0-9]+", letters))[:_LONGEST_NAME].rstrip("_")
            name = name if name[:1].isalpha() else f"value_{name}".rstrip("_")
        numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
        found = next(each for each in numbered if each.lower() not in self._taken)
        self._taken.add(found.lower())
        return found


def variable_name(value: Value) -> str:
    """Return words that tell what a value measures, such as `sum spend 90 days`."""
    if isinstance(value, Field):
        return value.name
    words = re.sub(r"\b(OF|IN THE LAST|WHERE)\b", "", value_text(value)).split()
    return " ".join(_SIGNS.get(word, word) for word in words)


def was_interpreted(column: Column) -> bool:
    """Return whether training read it from another form than a typed table has, such as `$1,200`."""
    spelling = column.spelling
    return not (spelling.plain and column.clock.iso) or bool(spelling.unit) or spelling.duration


def ticks(text: str, clock: Clock) -> int | None:
    """Return the time that some text names, or None."""
    if clock.dated:
        moment, zone = parse_date(text, clock.order), zone_named(clock.zone)
        return None if moment is None else microseconds(moment.replace(tzinfo=moment.tzinfo or zone))
    return None if (number := parse_number(text, ".")) is None else clock.ticks(number)


def _columns(model: Model) -> dict[str, Column]:
    """A model without a schema shows the kinds of its columns by how it uses them."""
    known, uses = {column.name: column for column in model.schema}, defaultdict(list)
    for use in model.uses:
        uses[use.column].append(use)
    columns = {column.name: column for column in model.schema if column.kind == "time"}
    for name, used in uses.items():
        kind: Kind = next((use.kind for use in used if use.kind), "number")
        categories = tuple(sorted({category for use in used for category in use.categories}))
        spelling = Spelling(tuple(model.origin.reading.get("missing", ())), categories=categories)
        guess = Column(name, () if kind in ("level", "text") else None, kind, spelling=spelling)
        columns[name] = known.get(name, guess)
    return columns
