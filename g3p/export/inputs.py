"""What an exported model reads from the raw tables."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from g3p.data.clock import Clock
from g3p.data.columns import Column, Spelling
from g3p.data.dates import microseconds, parse_date
from g3p.data.numerals import parse_number
from g3p.errors import G3PError, G3PWarning
from g3p.models.model import Model
from g3p.rules.timing import Span


@dataclass(frozen=True)
class Inputs:
    rows: tuple[Column, ...]  # the columns of the rows that prediction uses
    own: tuple[Column, ...]  # those of the bag table
    bag: str | None  # the column of ids; None for a plain table
    bag_table: bool
    time: Column | None
    as_of: str | None  # a column of the bag table, or of the rows if there is none
    as_of_time: str | None  # or one time for every bag
    named: dict[str, set[str]]  # by column, the levels that prediction tells apart

    @classmethod
    def of(cls, model: Model, bag: str | None = None, as_of: str | None = None) -> "Inputs":
        """`as_of` is a time if it reads as one, and otherwise a column."""
        reading, known = model.origin.reading, {column.name: column for column in model.schema}
        named, worded = defaultdict[str, set[str]](set), set()
        for use in model.uses:
            named[use.column].update(use.categories)
            worded |= {use.column} if use.kind in ("level", "text") else set()
        used = [known.get(name) or _guessed(name, name in worded, named[name], reading) for name in named]
        own = tuple(column for column in used if column.scope == "bag" and reading.get("bag_table"))
        time = next((column for column in model.schema if column.kind == "time"), None)
        for span in (span for rule in model.rules for span in rule.condition.spans):
            if problem := span.misfit(time):
                raise G3PError(problem)
        if as_of is not None and time is None:
            raise G3PError("An as-of needs a time column, and the model was made without one.")
        if as_of is None:
            column, moment = reading.get("as_of"), reading.get("as_of_time")
        else:
            column, moment = (as_of, None) if time and ticks(as_of, time.clock) is None else (None, as_of)
        if moment and as_of is None:
            message = (
                f"The export sees only the rows from before {moment}, as training did. --as-of sets another."
            )
            warnings.warn(message, G3PWarning, stacklevel=4)
        return cls(
            tuple(column for column in used if column not in own),
            own,
            bag or (None if model.tabular else str(reading.get("bag") or "bag")),
            bool(reading.get("bag_table")),
            time,
            column,
            moment,
            named,
        )

    @property
    def own_names(self) -> set[str]:
        return {column.name for column in self.own}

    @property
    def cut(self) -> bool:
        return self.as_of is not None or self.as_of_time is not None

    @property
    def clock(self) -> Clock:
        return self.time.clock if self.time else Clock()

    def length(self, span: Span) -> int:
        return span.on(self.clock)


def _guessed(name: str, worded: bool, levels: set[str], reading: Mapping[str, Any]) -> Column:
    """A column of a model that has no schema, going by how the model tests it."""
    spelling = Spelling(tuple(reading.get("missing", ())), categories=tuple(sorted(levels)))
    return Column(name, () if worded else None, spelling=spelling)


def ticks(text: str, clock: Clock) -> int | None:
    """The time that some text names, or None."""
    if clock.dated:
        return microseconds(moment) if (moment := parse_date(text, clock.order)) else None
    return None if (number := parse_number(text, ".")) is None else clock.ticks(number)
