"""Settling each attribute's type: as it is declared, as its values show, or as a model has it."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from g3p.arrays import Array, gathered
from g3p.data.columns import MISSING_CATEGORY, NO_TIME, ROWS, Column
from g3p.data.ids import Grouping, key_text
from g3p.data.options import Options
from g3p.data.raw_columns import NEARLY_ALL, RawColumn
from g3p.data.roles import Training
from g3p.data.stored import Dates, Stored, Text, TextKind, factorize
from g3p.data.table import Table
from g3p.data.times import DATE, Calendar, holds_dates, holds_other_times, read_dates
from g3p.errors import DataError, listing, notice
from g3p.records import replace

ENOUGH_ROWS = 8  # fewer all differ by chance
MANY_SENTENCES = 50  # fewer, repeated, are categories
MANY_KEYS = 30  # an id with no more values than this is a category, such as a type of vote
# Some reasons to exclude a column.
IGNORED, IN_BAG_TABLE, IDENTIFIER = "ignored", "also in the bag table", "an identifier"
UNREADABLE_DATES, OTHER_TIMES = "dates that are ambiguous or unreadable", "times that may lie after the as-of"
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|ids|uuid|key|name|serial)$|^id[\W_])|[a-z](Id|ID)$")

_ROW_NUMBER_NAME = re.compile(r"(?i)index|row|unnamed: \d+")
# The types of a database's ids: a declared one, a foreign key, one that is referred to, and one by its name.
_ID_TYPES = ("identifier", "key", "own key", "id")

Typed = list[tuple[Column, Array]]  # one column; or two, of a source that has numbers and words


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
    places: Array | None = None  # of a lookup: per case or stored row, its row here or -1
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    identifiers: set[str] | None = None  # in a database, what any path to its table has found to be so

    def __post_init__(self) -> None:
        self.found: dict[str, Typed] = {name: [] for name in self.names}
        self.excluded: dict[Column, str] = {}

    def take(self, name: str) -> RawColumn:
        return RawColumn(self.table, name, self.table.take(name), self.options)

    def prefix_of(self, name: str) -> str:
        return f"{ROWS}." if name in self.shadowed else self.prefix

    def keep(self, raw: RawColumn, typed: Typed | str) -> None:
        """Hold a column with the name and the order that it has in `Bags`. A string is why it is excluded."""
        where: dict[str, Any] = {"table": self.rows_of} if self.rows_of else {"scope": "bag"}
        where |= {"shadowed": raw.name in self.shadowed, "special": self.special.get(raw.name, ())}
        for own, values in [_as_it_stands(raw)] if isinstance(typed, str) else typed:
            column = replace(own, name=self.prefix_of(raw.name) + own.name, **where)
            self.found[raw.name].append((column, self._placed(values, column.missing)))
            if isinstance(typed, str):
                self.excluded[column] = typed

    def typed(self, raw: RawColumn, kind: Any) -> Typed | str:
        """A column as one of the `types`, or with None as numbers or categories; or why it is excluded."""
        if kind in ("number", "level", "text"):
            return [raw.as_kind(kind)]
        if kind == "mixed":
            return [raw.as_mixed("number"), raw.as_mixed("level")]
        if kind is not None:
            return self._as_id(raw, kind) if kind in _ID_TYPES else kind
        try:
            values = raw.inferred()
        except DataError:  # a path may bring too few of a column's words to show that they are no errors
            whole = self.table.only(None)
            if self.identifiers is not None and replace(raw, values=whole.take(raw.name)).is_mixed():
                return self.typed(raw, "mixed")
            raise
        if raw.name in self.table.blank and not isinstance(values, Text) and np.isnan(values).all():
            return []  # a spacer in a spreadsheet
        return self._identifies(raw.name, values) or [raw.stored(values, "level")]

    def _as_id(self, raw: RawColumn, kind: str) -> Typed | str:
        """One with many values can only be counted, which takes rows and values that repeat among them."""
        count = len(factorize(raw.values)[1] if isinstance(raw.values, np.ndarray) else raw.text.categories)
        many = count > MANY_KEYS or kind == "identifier"
        unique = kind in ("id", "own key") and count >= NEARLY_ALL * max(len(self.owners.codes), ENOUGH_ROWS)
        if unique or (many and self.rows_of is None):
            return IDENTIFIER
        text = key_text(raw)
        if (kind == "id" or not many) and self._identifies(raw.name, text):
            return IDENTIFIER
        column, codes = raw.stored(text, "level")
        return [(replace(column, identifier=many), codes)]

    def _identifies(self, name: str, values: Any) -> str | None:
        """A reason to exclude a column whose values differ for nearly all rows, or for nearly all bags."""
        named, owners, reason = ID_NAME.search(name), self.owners, None
        if isinstance(values, Text):
            # A lookup's names are all different, and are still categories of the rows that refer to it.
            codes, enough = self._placed(values.codes, MISSING_CATEGORY), 3 if named else ENOUGH_ROWS
            if _all_differ(values.categories, int((codes >= 0).sum()), enough):
                reason = IDENTIFIER
            elif _all_differ(values.categories, len(owners.ids), enough) and owners.determines(codes):
                reason = f"{IDENTIFIER} of the bags"
        elif named or _ROW_NUMBER_NAME.fullmatch(name) or name in self.table.blank:
            whole = (values == np.round(values)).all()
            reason = IDENTIFIER if whole and _all_differ(factorize(values)[1], len(values), 3) else None
        if self.identifiers is not None and (reason or name in self.identifiers):
            self.identifiers.add(name)
            return IDENTIFIER
        return reason

    def _placed(self, values: Array, missing: float) -> Array:
        return values if self.places is None else gathered(values, self.places, missing)


def infer_types(sides: Sequence[Attributes], calendar: Calendar) -> None:
    """Settle every column's type from its values, unless it is declared, and say which are excluded."""
    for side, raw in ((each, each.take(name)) for each in sides for name in each.names):
        if (kind := side.types.get(raw.name) or _evident_type(raw, cut=calendar.clock.cut)) != "date":
            side.keep(raw, side.typed(raw, kind))
            continue
        try:
            side.keep(raw, [read_dates(raw, calendar)])
        except DataError as error:
            notice(f"Excluded {raw.name!r}, whose dates cannot be read. {error}")
            side.keep(raw, UNREADABLE_DATES)
    unasked = defaultdict(list)
    for side in sides:
        routine = (IGNORED, IN_BAG_TABLE, UNREADABLE_DATES, None if side.identifiers is None else IDENTIFIER)
        for column in (each for each in side.excluded if side.excluded[each] not in routine):
            unasked[side.excluded[column]].append(column.name)
    for reason, names in unasked.items():
        notice(f"Excluded {listing(names)} as {reason}. --nominal, --numeric or --text keeps a column.")


def follow_types(sides: Sequence[Attributes], calendar: Calendar, model: Training) -> None:
    """Read every column as a model's was. A fault in one that the model does not need stops nothing."""
    known = defaultdict(list)
    for column in (each for each in model.schema if each.kind != "time"):
        known[f"{ROWS}." * column.shadowed + column.source].append(column)
    for side, raw in ((each, each.take(name)) for each in sides for name in each.names):
        columns = known[side.prefix_of(raw.name) + raw.name]
        is_id = side.types.get(raw.name) in _ID_TYPES and any(each.kind == "level" for each in columns)
        try:
            source = replace(raw, values=key_text(raw)) if is_id else raw
            side.keep(raw, [read_as(source, each, calendar) for each in columns] or "not in the model")
        except DataError:
            if any(column.name in model.needed for column in columns):
                raise
            side.keep(raw, "unreadable")


def read_as(raw: RawColumn, known: Column, calendar: Calendar) -> tuple[Column, Array]:
    """Read a column as a model's was."""
    raw = replace(raw, known=known.spelling)
    if known.kind == "date":
        return read_dates(raw, replace(calendar, order=known.clock.order or calendar.order))
    column, values = (raw.as_mixed if known.mixed else raw.as_kind)(known.kind)
    return replace(column, identifier=known.identifier), values


def as_stored(column: Column, values: Array, kind: TextKind = "words") -> Stored:
    """A column of `Bags` as a source would hold it, so that it can be read again."""
    if column.categories is not None:
        return Text(values, list(column.categories), kind)[:]
    if column.kind == "number" or not column.clock.dated:
        return column.decoded(values)
    zone = (column.clock.zone or "UTC") if column.clock.zoned else None
    return Dates(np.nan_to_num(values, nan=NO_TIME).astype(np.int64), zone, column.clock.precision)


def _as_it_stands(raw: RawColumn) -> tuple[Column, Array]:
    if raw.stored_as in ("integers", "floats"):
        return Column(raw.name), np.array(raw.values)
    return Column(raw.name, tuple(raw.text.categories)), raw.text.codes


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
    return "text" if _is_prose(raw.name, raw.text) else "mixed" if raw.is_mixed() else None


def _is_prose(name: str, text: Text) -> bool:
    """Whether a column holds sentences or messages, rather than categories, names, addresses or dates."""
    filled, some = int((text.codes >= 0).sum()), text.sample()
    varied = len(text.categories) > MANY_SENTENCES or _all_differ(text.categories, filled, ENOUGH_ROWS)
    wordy = (each for each in some if len(each.split()) >= 3 and len(re.findall(r"[^\W\d_]{2,}", each)) >= 2)
    sentences = (each for each in wordy if not each.istitle() and not DATE.fullmatch(each))
    return varied and not ID_NAME.search(name) and len(list(sentences)) >= len(some) / 2


def _all_differ(distinct: Collection[Any], among: int, enough: int) -> bool:
    return among >= enough and len(distinct) >= NEARLY_ALL * among
