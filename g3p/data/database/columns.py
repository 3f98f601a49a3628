"""The types of a database's columns, and which of them are identifiers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from g3p.data.cases import TypedTable
from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.data.database.tables import key_text
from g3p.data.guards import ENOUGH_ROWS, NEARLY_ALL
from g3p.data.ranges import gathered
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Text
from g3p.data.times import Calendar
from g3p.errors import DataError
from g3p.records import replace

MANY_KEYS = 30  # an id with no more values than this is a category, such as a type of vote
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID|Key)$")


@dataclass(kw_only=True)
class LinkedTable(TypedTable):
    """The rows that one path brings. Whether a column is worth keeping depends on the path to it."""

    UNTOLD = (*TypedTable.UNTOLD, "an identifier", "an identifier of the bags")
    types: Mapping[str, str]  # as a schema declares them, or "key" or "own key"
    special: Mapping[str, tuple[float, ...]]
    identifiers: set[str]  # of its table's columns, those that any path so far has found to be so
    stems: tuple[str, ...]  # of the tables' names, which make ids of the likes of `patientid`

    def stored(self) -> dict[Column, NDArray[Any]]:
        self.columns = {
            replace(column, special=self.special.get(column.name, column.special)): values
            for column, values in self.columns.items()
        }
        return super().stored()

    def _read_as(self, raw: RawColumn, column: Column, calendar: Calendar) -> tuple[Column, NDArray[Any]]:
        if column.kind == "level" and (column.identifier or self.types.get(raw.name, "").endswith("key")):
            raw = replace(raw, values=key_text(raw))
        found, values = super()._read_as(raw, column, calendar)
        return replace(found, identifier=column.identifier), values

    def _add_as_inferred(self, raw: RawColumn) -> None:
        kind, name = self.types.get(raw.name), raw.name.casefold()
        if kind == "date":
            self.dates.append(raw)
        elif kind == "mixed":
            self._add_mixed(raw)
        elif kind or ID_NAME.search(raw.name) or (name.endswith("id") and name.startswith(self.stems)):
            self._add_identifier(raw, kind)
        else:
            try:
                super()._add_as_inferred(raw)
            except DataError:  # a path may bring too few of a column's words to show that they are no errors
                if not replace(raw, values=self.table.only(None).take(raw.name)).is_mixed():
                    raise
                self._add_mixed(raw)

    def _reason_to_exclude(self, raw: RawColumn, typed: Any) -> str | None:
        """A lookup's names are all different, and are still categories of the rows that refer to it."""
        if isinstance(typed, Text) and self.places is not None:
            typed = Text(gathered(typed.codes, self.places, MISSING_CATEGORY), typed.categories)
        if reason := super()._reason_to_exclude(raw, typed):
            self.identifiers.add(raw.name)
        return reason or ("an identifier" if raw.name in self.identifiers else None)

    def _add_identifier(self, raw: RawColumn, kind: str | None) -> None:
        """One with many values can only be counted, which takes rows and values that repeat among them."""
        rows = len(raw if self.places is None else self.places)
        many = (count := len(raw.text.categories)) > MANY_KEYS or kind == "identifier"
        unique = kind in (None, "own key") and count >= NEARLY_ALL * max(rows, ENOUGH_ROWS)
        if unique or (many and self.rows_of is None):
            return self.exclude(raw, "an identifier")
        text = key_text(raw)
        if not (many and kind) and (reason := self._reason_to_exclude(raw, text)):
            return self.exclude(raw, reason)
        column, codes = raw.stored(text, "level")
        return self.columns.update({replace(column, identifier=many): codes})
