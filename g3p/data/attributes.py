"""Settling each attribute's type: as it is declared, as its values show, or as a model has it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.clock import NO_TIME
from g3p.data.columns import MISSING_CATEGORY, ROWS, Column
from g3p.data.grouping import Grouping
from g3p.data.guards import ENOUGH_ROWS, NEARLY_ALL, is_prose, reason_to_exclude
from g3p.data.ids import key_text
from g3p.data.options import Options
from g3p.data.ranges import Integers, gathered
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Dates, Stored, Text, TextKind, factorize
from g3p.data.table import Table, listing, notice
from g3p.data.times import Calendar, holds_dates, holds_other_times, read_dates
from g3p.errors import DataError
from g3p.records import replace

MANY_KEYS = 30  # an id with no more values than this is a category, such as a type of vote
# The types of a database's ids: a declared one, a foreign key, one that is referred to, and one by its name.
_ID_TYPES = ("identifier", "key", "own key", "id")
# Some reasons to exclude a column.
IGNORED, IN_BAG_TABLE, IDENTIFIER = "ignored", "also in the bag table", "an identifier"
UNREADABLE_DATES, OTHER_TIMES = "dates that are ambiguous or unreadable", "times that may lie after the as-of"


@dataclass
class Attributes:
    """Those of one table: the rows, a bag table, or the rows that one path of a database brings."""

    table: Table  # with only the rows that the cases have
    options: Options
    names: list[str]
    types: Mapping[str, str]  # of the columns that are not left to inference; or a reason to exclude one
    owners: Grouping  # of its cases or stored rows
    rows_of: str | None = ROWS  # the table of rows that its columns belong to; None for features
    prefix: str = ""  # of their names there
    shadowed: Collection[str] = ()  # the columns whose names a bag table has too
    places: Integers | None = None  # of a lookup: per case or stored row, its row here or -1
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    identifiers: set[str] | None = None  # in a database, what any path to its table has found to be so

    def __post_init__(self) -> None:
        self.found: dict[str, list[tuple[Column, NDArray[Any]]]] = {name: [] for name in self.names}
        self.excluded: dict[Column, str] = {}

    def take(self, name: str) -> RawColumn:
        return RawColumn(self.table, name, self.table.take(name), self.options)

    def add(self, column: Column, values: NDArray[Any]) -> Column:
        """Keep a column, under the name and in the order that `Bags` has it."""
        source, where = column.source, {"table": self.rows_of} if self.rows_of else {"scope": "bag"}
        special = self.special.get(source, column.special)
        name, shadowed = self._prefix_of(source) + column.name, source in self.shadowed
        column = replace(column, name=name, shadowed=shadowed, special=special, **where)
        self.found[source].append((column, self._placed(values, column.missing)))
        return column

    def exclude(self, raw: RawColumn, reason: str) -> None:
        if raw.stored_as in ("integers", "floats"):
            column = self.add(Column(raw.name), np.array(raw.values))
        else:
            text = Text.of(raw.values)
            column = self.add(Column(raw.name, tuple(text.categories)), text.codes)
        self.excluded[column] = reason

    def infer(self, raw: RawColumn, *, cut: bool) -> RawColumn | None:
        """Keep or exclude a column. Dates are handed back, since other columns bear on how they are read."""
        match self.types.get(raw.name) or _evident_type(raw, cut=cut):
            case "date":
                return raw
            case "number" | "level" | "text" as kind:
                self.add(*raw.as_kind(kind))
            case "mixed":
                self._add_mixed(raw)
            case None:
                self._add_plain(raw)
            case kind if kind in _ID_TYPES:
                self._add_id(raw, kind)
            case reason:
                self.exclude(raw, reason)
        return None

    def follow(self, known: Mapping[str, list[Column]], needed: Collection[str], calendar: Calendar) -> None:
        """Read columns as a model's were. A fault in one that the model does not need stops nothing."""
        for raw in map(self.take, self.names):
            if not (columns := known.get(self._prefix_of(raw.name) + raw.name, [])):
                self.exclude(raw, "not in the model")
            try:
                for column in columns:
                    is_id = column.kind == "level" and self.types.get(raw.name) in _ID_TYPES
                    self.add(*read_as(replace(raw, values=key_text(raw)) if is_id else raw, column, calendar))
            except DataError:
                if any(column.name in needed for column in columns):
                    raise
                self.exclude(raw, "unreadable")

    def _prefix_of(self, name: str) -> str:
        return f"{ROWS}." if name in self.shadowed else self.prefix

    def _placed(self, values: NDArray[Any], missing: float) -> NDArray[Any]:
        return values if self.places is None else gathered(values, self.places, missing)

    def _add_mixed(self, raw: RawColumn) -> None:
        self.add(*raw.as_mixed("number"))
        self.add(*raw.as_mixed("level"))

    def _add_plain(self, raw: RawColumn) -> None:
        """As numbers or as categories."""
        try:
            typed = raw.inferred()
        except DataError:  # a path may bring too few of a column's words to show that they are no errors
            if (
                self.identifiers is None
                or not replace(raw, values=self.table.only(None).take(raw.name)).is_mixed()
            ):
                raise
            return self._add_mixed(raw)
        if raw.name in self.table.blank and not isinstance(typed, Text) and np.isnan(typed).all():
            return None  # a spacer in a spreadsheet
        if reason := self._reason_to_exclude(raw.name, typed):
            return self.exclude(raw, reason)
        self.add(*raw.stored(typed, "level"))
        return None

    def _add_id(self, raw: RawColumn, kind: str) -> None:
        """One with many values can only be counted, which takes rows and values that repeat among them."""
        count = len(raw.text.categories if raw.integers is None else factorize(raw.integers)[1])
        many = count > MANY_KEYS or kind == "identifier"
        unique = kind in ("id", "own key") and count >= NEARLY_ALL * max(len(self.owners.codes), ENOUGH_ROWS)
        if unique or (many and self.rows_of is None):
            return self.exclude(raw, IDENTIFIER)
        text = key_text(raw)
        if (kind == "id" or not many) and (reason := self._reason_to_exclude(raw.name, text)):
            return self.exclude(raw, reason)
        column, codes = raw.stored(text, "level")
        self.add(replace(column, identifier=many), codes)
        return None

    def _reason_to_exclude(self, name: str, typed: Any) -> str | None:
        """A lookup's names are all different, and are still categories of the rows that refer to it."""
        if isinstance(typed, Text):
            typed = Text(self._placed(typed.codes, MISSING_CATEGORY), typed.categories)
        reason = reason_to_exclude(name, typed, self.owners, unnamed=name in self.table.blank)
        if self.identifiers is not None and (reason or name in self.identifiers):
            self.identifiers.add(name)
            return IDENTIFIER
        return reason


def _evident_type(raw: RawColumn, *, cut: bool) -> str | None:
    """A type or a reason to exclude a column, unless it is plain numbers or categories."""
    if raw.stored_as == "lists":
        return "lists or records"
    if holds_dates(raw):
        return "date"
    if cut and holds_other_times(raw):
        return OTHER_TIMES
    if raw.stored_as not in ("words", "categories"):
        return None
    if raw.holds_durations and "day" not in "".join(raw.text.categories):
        return "times of day"
    return "text" if is_prose(raw.name, raw.text) else "mixed" if raw.is_mixed() else None


def infer_types(sides: Sequence[Attributes], calendar: Calendar) -> None:
    """A column of dates that leaves the order of day and month open follows any that settles it."""
    inferred = (
        (side, side.infer(side.take(name), cut=calendar.clock.cut)) for side in sides for name in side.names
    )
    order, waiting = calendar.order, []
    for side, raw in [(side, raw) for side, raw in inferred if raw is not None]:
        try:
            clock = side.add(*read_dates(raw, calendar)).clock
            order = order or clock.order
        except DataError:
            waiting.append((side, raw))
    for side, raw in waiting:
        try:
            side.add(*read_dates(raw, replace(calendar, order=order)))
        except DataError as error:
            notice(f"Excluded {raw.name!r}, whose dates cannot be read. {error}")
            side.exclude(raw, UNREADABLE_DATES)
    unasked = defaultdict(list)
    for side in sides:
        routine = (IGNORED, IN_BAG_TABLE, UNREADABLE_DATES, None if side.identifiers is None else IDENTIFIER)
        for column, reason in side.excluded.items():
            unasked[reason] += [] if reason in routine else [column.name]
    for reason in filter(unasked.get, unasked):
        notice(
            f"Excluded {listing(unasked[reason])} as {reason}. --nominal, --numeric or --text keeps a column."
        )


def follow_types(
    sides: Sequence[Attributes], calendar: Calendar, schema: Sequence[Column], needed: Collection[str]
) -> None:
    known = defaultdict(list)  # a column of numbers and words is in a schema twice
    for column in (each for each in schema if each.kind != "time"):
        known[f"{ROWS}." * column.shadowed + column.source].append(column)
    for side in sides:
        side.follow(known, set(needed), calendar)


def read_as(raw: RawColumn, known: Column, calendar: Calendar) -> tuple[Column, NDArray[Any]]:
    """Read a column as a model's was."""
    raw = replace(raw, known=known.spelling)
    if known.kind == "date":
        return read_dates(raw, replace(calendar, order=known.clock.order or calendar.order))
    column, values = (raw.as_mixed if known.mixed else raw.as_kind)(known.kind)
    return replace(column, identifier=known.identifier), values


def as_stored(column: Column, values: NDArray[Any], kind: TextKind = "words") -> Stored:
    """A column of `Bags` as a source would hold it, so that it can be read again."""
    if column.categories is not None:
        return Text(values, list(column.categories), kind)[:]
    if column.kind == "number" or not column.clock.dated:
        return column.decoded(values)
    zone = (column.clock.zone or "UTC") if column.clock.zoned else None
    return Dates(np.nan_to_num(values, nan=NO_TIME).astype(np.int64), zone, column.clock.precision)
