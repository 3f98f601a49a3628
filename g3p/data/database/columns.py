"""The types of a database's columns, and which of them are identifiers."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.cases import TypedTable
from g3p.data.columns import Column
from g3p.data.database.schema import WORDS
from g3p.data.database.tables import key_text
from g3p.data.guards import ENOUGH_ROWS, NEARLY_ALL, is_prose
from g3p.data.raw_columns import FEW_CATEGORIES, RawColumn, Text
from g3p.data.times import holds_dates
from g3p.records import replace

MANY_KEYS = 30  # an id with no more values than this is a category, such as a type of vote
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID|Key)$")

Typed = tuple[Column, NDArray[Any]]


@dataclass(kw_only=True)
class LinkedTable(TypedTable):
    """The rows of a table that some case has. Whether a column is worth keeping depends on the path to it."""

    types: dict[str, str] = field(default_factory=dict)  # as a schema declares them, or "key" or "own key"
    stems: tuple[str, ...] = ()  # of the tables' names, which make ids of the likes of `patientid`
    mixed: dict[str, Typed] = field(
        default_factory=dict
    )  # the categories of each column of numbers and words

    def _add_as_inferred(self, raw: RawColumn) -> None:
        kind = self.types.get(raw.name)
        if kind == "date":
            self.dates.append(raw)
        elif kind in ("key", "own key", "identifier") or (not kind and self._is_id(raw)):
            self._add_identifier(raw, kind)
        elif kind == "mixed" or _is_mixed(raw):
            self.columns.update([as_mixed(raw)])
            words, codes = raw.as_kind("level")
            self.mixed[raw.name] = replace(words, name=raw.name + WORDS), codes
        else:
            super()._add_as_inferred(raw)

    def _reason_to_exclude(self, raw: RawColumn, typed: Any) -> str | None:
        """A lookup's names are all different, and are still categories of the rows that refer to it."""
        return None if isinstance(typed, Text) else super()._reason_to_exclude(raw, typed)

    def _is_id(self, raw: RawColumn) -> bool:
        name = raw.name.casefold()
        return bool(ID_NAME.search(raw.name)) or (name.endswith("id") and name.startswith(self.stems))

    def _add_identifier(self, raw: RawColumn, kind: str | None) -> None:
        if kind in (None, "own key") and raw.series.nunique() >= NEARLY_ALL * max(
            len(raw.series), ENOUGH_ROWS
        ):
            return self.exclude(raw, "an identifier")
        column, codes = raw.stored(key_text(raw), "level")
        many = kind == "identifier" or len(column.categories or ()) > MANY_KEYS
        return self.columns.update({replace(column, identifier=many): codes})


def as_mixed(raw: RawColumn) -> Typed:
    """The plain numbers in a column, with all else missing."""
    numbers = _plain_numbers(raw.text)
    numbers[np.isinf(numbers) | np.isin(numbers, raw.spelling.missing_numbers)] = np.nan
    return raw.stored(raw.text.spread(numbers, np.nan), "number")


def _plain_numbers(text: Text) -> NDArray[np.float64]:
    return np.array(
        [each if numerals.is_plain_number(each, ".") else "nan" for each in text.categories], float
    )


def _is_mixed(raw: RawColumn) -> bool:
    """Whether readings share a column with words, as in a long table. A word or two are likelier errors."""
    if raw.series.dtype.kind != "O" or isinstance(raw.series.dtype, pd.CategoricalDtype) or holds_dates(raw):
        return False
    text = raw.without_missing(raw.text)
    plain, counts = ~np.isnan(_plain_numbers(text)), text.counts()
    if plain.sum() <= FEW_CATEGORIES or counts[plain].sum() < counts.sum() / 10 or is_prose(raw.name, text):
        return False
    numbers = (each for each, is_plain in zip(text.categories, plain, strict=True) if is_plain)
    words = (each for each, is_plain in zip(text.categories, plain, strict=True) if not is_plain)
    return not any(map(numerals.is_code, numbers)) and sum(not numerals.is_number(each) for each in words) > 2


def compacted(column: Column, codes: NDArray[Any]) -> Typed:
    """With only the categories that occur."""
    categories = column.categories or ()
    used = np.bincount(codes + 1, minlength=len(categories) + 1)[1:] > 0
    if used.all():
        return column, codes
    kept = tuple(categories[code] for code in np.flatnonzero(used).tolist())
    return replace(column, categories=kept), np.append(np.cumsum(used) - 1, -1).astype(np.int32)[codes]
