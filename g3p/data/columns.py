"""The kinds of column, how each stores its values, and what a model keeps of a training column."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import field
from msgspec.structs import force_setattr

from g3p.arrays import Array, Mask, pd
from g3p.data.clock import NO_TIME, Clock
from g3p.data.meaning import aliases_of, numerals_of
from g3p.data.numerals import parse_number
from g3p.records import Record, replace

Kind = Literal["number", "level", "text", "time", "date"]  # "level" is categorical
Scope = Literal["row", "bag"]
MISSING_CATEGORY = -1
ROWS = "rows"  # the name of the table of rows, where there is only one
WORDS = ".text"  # ends the name of the categories in a column of numbers and words


class Spelling(Record, dict=True, omit_defaults=True):
    """How a column's values were written, which settles what new values mean."""

    missing: tuple[str, ...] = ()  # further spellings of a missing value
    decimal: Literal[".", ","] = "."
    plain: bool = True  # False: some number had a decimal comma, grouped digits, brackets or a unit
    unit: str = ""
    # In a schema: those that the model names, and any that resemble them.
    categories: tuple[str, ...] = field(default=(), name="levels")
    complete: bool = False  # whether no other category of training resembles one of `categories`
    last_year: int | None = None  # the latest that a date's two-digit year stood for
    duration: bool = False  # whether it was stored as lengths of time, and is read as their seconds
    float32: bool = False  # whether it was stored in 32 bits, which SQL must read as the same decimals

    @property
    def missing_numbers(self) -> list[float]:
        numbers = (parse_number(marker.replace(",", "."), ".") for marker in self.missing)
        return [number for number in numbers if number is not None]

    @cached_property
    def description(self) -> dict[str, Any]:
        """For `meaning.read_level` and `meaning.read_number`."""
        return {
            "missing": list(self.missing),
            "missing numbers": list(filter(math.isfinite, self.missing_numbers)),
            "decimal": self.decimal,
            "unit": self.unit,
            "levels": dict.fromkeys(self.categories),
            "aliases": aliases_of(self.categories, complete=self.complete),
            "numerals": numerals_of(self.categories, complete=self.complete),
        }


class Phrase(Record):
    text: str
    share: float  # of the bags, those with a row that contains it
    near: float = 0  # and those with a row that would, but for spaces and punctuation


class Profile(Record, omit_defaults=True):
    """Enough to tell when new data is unlike the training data. Shares are of values."""

    bags: int  # how many distinct ones it rests on
    blank: float = 0
    low: float | None = None
    high: float | None = None
    seen: tuple[int | str, ...] = ()  # checksums of the commonest categories or words; format 2 had the texts
    novel: float = 0  # the share that ordinary new data should have beyond those
    phrases: tuple[Phrase, ...] = ()  # that rules look for

    def fault(self) -> str | None:
        shares = (self.blank, self.novel, *(each.share for each in self.phrases))
        sound = self.bags > 0 and all(0 <= share <= 1 for share in shares)
        return None if sound else "A profile rests on at least one bag, and its shares are from 0 to 1."


class Column(Record, dict=True, omit_defaults=True, cache_hash=True):
    """An attribute.

    Numbers are float64 with NaN. Categories and texts are int32 places in `categories`, or
    MISSING_CATEGORY. The time that orders a table is int64 ticks of `clock`, and is never missing. Any other
    date is float64 ticks with NaN.
    """

    name: str
    categories: tuple[str, ...] | None = field(default=None, name="levels")
    kind: Kind = "number"  # "level", if there are categories and no other kind is given
    scope: Scope = "row"  # "bag": a feature of the case, with one value for all its rows
    clock: Clock = Clock()
    spelling: Spelling = Spelling()
    profile: Profile | None = None  # in a schema, of the columns that the model uses
    table: str = ROWS  # that a column of the rows is in
    identifier: bool = False  # categories that are keys: a search counts them as distinct, and no more
    special: tuple[float, ...] = ()  # numbers that the user declared to be codes, such as -9 for "not asked"
    # Its source holds both numbers and words, and is read twice: as numbers, with all else missing, and as
    # categories.
    mixed: bool = False
    shadowed: bool = False  # the bag table has its name too, so it is called `rows.name`

    def __post_init__(self) -> None:
        if self.kind == "number" and self.categories is not None:
            force_setattr(self, "kind", "level")

    def fault(self) -> str | None:
        sound = (self.kind in ("level", "text")) == (self.categories is not None)
        return None if sound else "Only a categorical or text column has categories."

    @property
    def source(self) -> str:
        """Its name in the data."""
        name = self.name.removeprefix(f"{ROWS}.") if self.shadowed else self.name
        return name.removesuffix(WORDS) if self.mixed and self.kind == "level" else name

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories or ())}

    def bare(self) -> "Column":
        """As a model's schema holds it: without the categories."""
        return replace(self, categories=self.categories and ())

    @property
    def missing(self) -> float:
        """What stands for a missing value."""
        return np.nan if self.categories is None else MISSING_CATEGORY

    def is_missing(self, values: Array) -> Mask:
        return np.isnan(values) if self.categories is None else values == MISSING_CATEGORY

    def decoded(self, values: Array) -> Any:
        """The values as a DataFrame holds them."""
        if self.categories is not None:
            return pd.Categorical.from_codes(values, self.categories)
        if self.kind == "number":
            return values
        return self.clock.decoded(np.nan_to_num(values, nan=NO_TIME).astype(np.int64))
