"""What a model keeps of a training column: how it was spelt, and what it held."""

import math
from functools import cached_property
from typing import Any, Literal

from msgspec import field

from g3p.data.meaning import aliases_of, numerals_of
from g3p.data.numerals import parse_number
from g3p.records import Record


class Spelling(Record, dict=True, omit_defaults=True):
    """How a column's cells were written, which settles what new cells mean."""

    missing: tuple[str, ...] = ()  # further spellings of a gap
    decimal: Literal[".", ","] = "."
    plain: bool = True  # False: some number had a decimal comma, grouped digits, brackets or a unit
    unit: str = ""
    # In a schema: those that the model names, and any that resemble them.
    categories: tuple[str, ...] = field(default=(), name="levels")
    complete: bool = False  # whether no other level of training resembles one of `levels`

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
            "levels": dict.fromkeys(self.categories),
            "aliases": aliases_of(self.categories, complete=self.complete),
            "numerals": numerals_of(self.categories, complete=self.complete),
        }


class Phrase(Record):
    text: str
    share: float  # of the bags, those with a row that contains it
    near: float = 0  # and those with a row that would, but for spaces and punctuation


class Profile(Record, omit_defaults=True):
    """Enough to tell when new data is unlike the training data. Shares are of cells."""

    bags: int  # how many distinct ones it rests on
    blank: float = 0
    low: float | None = None
    high: float | None = None
    seen: tuple[str, ...] = ()  # the commonest levels, or words of a text
    novel: float = 0  # the share that ordinary new data should have beyond those
    phrases: tuple[Phrase, ...] = ()  # that rules look for

    def fault(self) -> str | None:
        shares = (self.blank, self.novel, *(each.share for each in self.phrases))
        sound = self.bags > 0 and all(0 <= share <= 1 for share in shares)
        return None if sound else "A profile rests on at least one bag, and its shares are from 0 to 1."
