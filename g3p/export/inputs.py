"""What the SQL and Python exports share: the columns that a model reads, and names for what it computes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from g3p.data.clock import Clock
from g3p.data.columns import ROWS, Column, Kind, Spelling
from g3p.data.database.schema import Plan
from g3p.data.dates import microseconds, parse_date, zone_named
from g3p.data.numerals import parse_number
from g3p.errors import G3PError
from g3p.models.model import Model
from g3p.models.variables import Variable
from g3p.rules.conditions import Compare, Condition, In, IsMissing, Or, Quantified, features_of, join
from g3p.rules.printing import number_text
from g3p.rules.values import Aggregate, Call, Field
from g3p.rules.windows import SECONDS, Span, unit_misfit

PARAMETER = "?"  # the as-of that is bound when a query runs
_LONGEST_NAME = 40
_WORDS = {"add": "plus", "subtract": "minus", "multiply": "times", "divide": "per"}
_WORDS |= {"first_time": "first", "last_time": "last"}


@dataclass(frozen=True)
class Inputs:
    columns: dict[str, Column]  # those that prediction uses, and each table's time
    features: set[str]  # those of them that are the cases' own
    bag: str | None  # the column of ids; None for a plain table
    bag_table: bool
    time: Column | None  # of the first table; all keep time by one clock
    has_as_of: bool
    as_of_column: str | None  # in the bag table, or in the rows if there is none
    as_of_time: str | None  # one time for all, or PARAMETER; with neither, whoever runs the export says
    plan: Plan | None  # of a database

    @classmethod
    def of(cls, model: Model, bag: str | None = None, as_of: str | None = None) -> "Inputs":
        """`as_of` is a time if it reads as one, and otherwise a column."""
        reading, columns = model.origin.reading, _columns(model)
        time = next((column for column in columns.values() if column.kind == "time"), None)
        nodes = (node for rule in model.rules for node in rule.condition.descendants())
        if problem := next((each for node in nodes for each in _time_problems(node, time) if each), None):
            raise G3PError(problem)
        column, moment = reading.get("as_of"), None
        if as_of is not None:
            if time is None:
                raise G3PError("An as-of needs a time column, and the model was made without one.")
            is_time = as_of == PARAMETER or ticks(as_of, time.clock) is not None
            column, moment = (None, as_of) if is_time else (as_of, None)
        bag_table = bool(reading.get("bag_table"))
        return cls(
            columns,
            set() if model.tabular and not bag_table else features_of(columns.values()),
            bag or reading.get("bag") or (None if model.tabular else "bag"),
            bag_table,
            time,
            bool(column or moment or reading.get("as_of_time")),
            column,
            moment,
            Plan.of(reading),
        )

    @property
    def clock(self) -> Clock:
        return self.time.clock if self.time else Clock()

    def table_of(self, node: Any) -> str:
        """Return the table whose rows an aggregate or a quantifier looks at, or else the first."""
        own = (self.columns[name].table for name in node.columns if name not in self.features)
        return getattr(node, "table", None) or next(own, self.time.table if self.time else ROWS)


class Names:
    """Gives out names that differ from each other and from those that are `taken`, even in letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str) -> str:
        """Return a name of plain letters, digits and underscores that is as near as can be to `wanted`."""
        letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode().lower()
        name = "_".join(re.findall("[a-z0-9]+", letters))[:_LONGEST_NAME].rstrip("_")
        name = name if name[:1].isalpha() else f"value_{name}".rstrip("_")
        numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
        self._taken.add(found := next(each for each in numbered if each not in self._taken))
        return found


def variable_name(node: Any) -> str:
    """Return words that tell what a value or a burst of rows measures, such as `sum spend 90d`."""
    match node:
        case Field(name):
            return name
        case Call(function, arguments, unit):
            names = list(map(variable_name, arguments))
            return " ".join([unit or "", *names[:-1], _WORDS.get(function, function), names[-1]])
        case Aggregate() | Quantified():
            function = node.function if isinstance(node, Aggregate) else "bursts"
            uses = node.where.uses if isinstance(node, Aggregate) and node.where else ()
            named = {
                use.column: use.categories[0]
                for use in uses
                if re.match("[A-Za-z]{3}", "".join(use.categories[:1]))
            }
            subject = [named.get(name, name) for name in node.columns[:2]]
            subject = subject or [node.table or ("row" if function in _WORDS else "rows")]
            return " ".join([_WORDS.get(function, function), *subject, span_name(node.window)])
    return number_text(node.number)


def band_tests(variable: Variable) -> tuple[list[tuple[Condition, int]], int]:
    """Return conditions to try in turn, each with the band that it gives, and the band of all other cases."""
    subject: Any = variable.subject
    if variable.is_rule:
        return [(subject, 1)], 0
    last = len(variable.edges)
    apart = variable.missing != last and not variable.is_count
    tests: list[tuple[Condition, int]] = [(IsMissing(subject), variable.missing)] * apart
    for band in dict.fromkeys(band for _, band in variable.listed):
        members = variable.members(band)
        each = join(Or, [Compare(subject, "=", member) for member in members])
        tests.append((In(subject, members) if variable.is_categorical and members[1:] else each, band))
    return tests + [(Compare(subject, "<=", edge), band) for band, edge in enumerate(variable.edges)], last


def span_name(span: Span | None) -> str:
    if span is None:
        return ""
    unit = span.unit or ""
    return number_text(span.length) + (unit[0] if unit in SECONDS else f" {unit}")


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


def _time_problems(node: Any, time: Column | None) -> Iterator[str | None]:
    for span in filter(None, (getattr(node, name, None) for name in ("window", "within"))):
        yield span.misfit(time)
    if isinstance(node, Call | Aggregate) and (
        "{unit}" in node.record.words or (node.needs_time and not time)
    ):
        yield unit_misfit(node.unit, time)
