"""Reading one column of a table as numbers, categories or text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from g3p.arrays import Array, Floats
from g3p.data import meaning
from g3p.data.columns import WORDS, Column, Kind, Spelling
from g3p.data.options import Options
from g3p.data.stored import Dates, Stored, Text, from_arrow, joined, to_arrow
from g3p.data.table import Table
from g3p.errors import DataError, notice
from g3p.records import replace

FEW_CATEGORIES = 10
NEARLY_ALL = 0.9
_BAND = re.compile(r"([<>≤≥]=? ?)?\d+( ?\+| ?(-|–|to) ?\d+| or (more|less|fewer))?")
_ARRAYS = {"i": "integers", "u": "integers", "f": "floats", "m": "durations"}


class ValueTypeError(DataError, TypeError):
    """A value that is neither text nor a number. scikit-learn expects a TypeError for it."""


@dataclass
class RawColumn:
    """One column of a table, to be read as the type that is asked for or as the one that it shows."""

    table: Table
    name: str
    values: Stored
    options: Options
    known: Spelling | None = None  # as a model's training data had it
    own: int | None = None  # the values before the witnesses, if it has those

    def __post_init__(self) -> None:
        own = [marker for column, marker in self.options.missing_in if column == self.name]
        markers = (*self.options.missing, *own, *(self.known.missing if self.known else ()))
        narrow = isinstance(self.values, np.ndarray) and self.values.dtype == np.float32
        self.spelling = Spelling(tuple(dict.fromkeys(markers)), float32=narrow)  # reading adds what it finds

    def __len__(self) -> int:
        return len(self.values)

    @property
    def stored_as(self) -> str:
        """One of "integers", "floats", "durations" and "dates", or else a `TextKind`."""
        if isinstance(self.values, np.ndarray):
            return _ARRAYS[self.values.dtype.kind]
        return "dates" if isinstance(self.values, Dates) else self.values.kind

    @cached_property
    def text(self) -> Text:
        """`NA` and its like are categories here. An empty value is missing, and so is an undeclared `?`."""
        return Text.of(self.values, {*self.spelling.missing, "" if self.stored_as == "categories" else "?"})

    @cached_property
    def filled(self) -> Text:
        """Its text, without what means a missing value among numbers or dates."""
        return self.text.without(meaning.MISSING_NUMBERS)

    @cached_property
    def holds_durations(self) -> bool:
        """Whether it holds lengths of time, or times of day."""
        some = self.filled.categories[:20] if isinstance(self.values, Text) else []
        found = sum(meaning.parse_duration(each) is not None for each in some)
        return self.stored_as == "durations" or found > len(some) / 2

    def witnessed(self) -> "RawColumn":
        """In a part of large data, the column followed by values that show how the others are written."""
        if (others := self.table.witnessed.get(self.name)) is None or self.own is not None:
            return self
        return replace(self, values=joined(self.values, others), own=len(self))

    def as_kind(self, kind: Kind) -> tuple[Column, Array]:
        if kind == "number":
            return self.stored(self.as_numbers(), kind)
        text = self.text
        if self.known and (self.known.categories or kind == "level"):
            text = text.renamed([respelt(category, self.known) for category in text.categories])
        return self.stored(text, kind)

    def as_mixed(self, kind: Kind) -> tuple[Column, Array]:
        """Its plain numbers, with all else missing; or all its values as categories."""
        readings = kind == "number" and isinstance(self.values, Text)
        column, values = self.stored(self._readings(), kind) if readings else self.as_kind(kind)
        return replace(column, name=self.name + WORDS * (kind != "number"), mixed=True), values

    def is_mixed(self) -> bool:
        """Whether readings share the column with words, as in a long table.

        One word or two rare ones are likelier errors, and words with digits in them are likelier codes.
        """
        if self.stored_as != "words" or not any(map(meaning.is_number, self.filled.sample())):
            return False
        counts = dict(zip(self.filled.categories, self.filled.counts().tolist(), strict=True))
        numbers = [each for each in counts if meaning.is_plain_number(each.replace(",", "."), ".")]
        words = [each for each in counts if not re.search(r"\d", each)]
        readings, wordy, rows = (sum(counts[each] for each in some) for some in (numbers, words, counts))
        varied = len(words) > (1 if wordy >= rows / 10 else 2) and len(numbers) > FEW_CATEGORIES
        common = readings >= rows / 10 and 2 * wordy >= rows - readings
        return varied and common and not any(map(meaning.is_code, numbers))

    def stored(self, typed: Floats | Text, kind_of_words: Kind) -> tuple[Column, Array]:
        if not isinstance(typed, Text):
            return Column(self.name, spelling=self.spelling), typed
        codes, categories = typed.sorted()
        return Column(self.name, categories, kind_of_words, spelling=self.spelling), codes

    def as_numbers(self) -> Floats:
        """A duration is its seconds."""
        if not isinstance(values := self.values, np.ndarray):
            return self._checked(self._seconds() if self.holds_durations else self._parsed())
        if self.holds_durations:
            self.spelling = replace(self.spelling, duration=True)
            return self._checked(values / np.timedelta64(1, "s"))
        if self.spelling.float32:  # its shortest decimal, as CSV would hold it: 0.3, and not 0.30000001192
            values = from_arrow(to_arrow(values).cast("large_string").cast("float64"))
        numbers = self._checked(values)
        if self.table.layout.get("decimal") == ",":
            self.spelling = replace(self.spelling, decimal=",", plain=not (numbers % 1 > 0).any())
        return numbers

    def inferred(self) -> Floats | Text:
        kind = self.stored_as
        if kind == "objects":
            problem = "Each value of an argument must be a string or a number"
            raise ValueTypeError(f"{problem}, but column {self.name!r} also holds lists or records.")
        long = kind == "integers" and (np.abs(np.asarray(self.values)) >= 9 * 10**15).any()  # maybe codes
        if self.holds_durations or kind == "floats" or (kind == "integers" and not long):
            return self.as_numbers()
        if (long or kind == "words") and (self._unit_word() or self._is_numeric(self.witnessed().filled)):
            return self.as_numbers()
        return self.text

    def error(self, text: Text, category: int, problem: str) -> DataError:
        row = text.first_row(category)
        where = self.table.where(row if self.own is None or row < self.own else row - len(self))
        return DataError(f"{where}: column {self.name!r} holds {text.categories[category][:60]!r}, {problem}")

    def _unit_word(self) -> str:
        """The word after every number, as in `89.3 kg`."""
        if self.known and not meaning.unit_of(self.known.unit):
            return self.known.unit
        return meaning.common_unit(self.filled.sample()) or ""

    def _is_numeric(self, text: Text) -> bool:
        """Whether the column is meant as numbers, even if a few values spoil it."""
        if not any(map(meaning.is_number, text.sample())):
            return not text.categories
        is_number = np.array([meaning.is_number(category) for category in text.categories])
        numbers, words = (text.counts()[some].sum() for some in (is_number, ~is_number))
        few, word = is_number.sum() <= FEW_CATEGORIES, text.categories[np.argmin(is_number)]
        if numbers < words:  # many readings beside a common word, such as `<LOD`, are still readings
            return bool(is_number.sum() > FEW_CATEGORIES * (~is_number).sum())
        if code := next(filter(meaning.is_code, text.categories), None) or _dotted_code(text.categories):
            reason = f"it holds codes such as {code!r}"
        elif few and words > max(1, numbers / 10):
            reason = f"{word!r} is common among its numbers"
        elif few and words and all(map(_BAND.fullmatch, text.categories)):
            reason = f"it holds bands such as {word!r}"
        else:
            return True
        notice(f"Column {self.name!r} is categorical, since {reason}. --numeric overrides that.")
        return False

    def _seconds(self) -> Floats:
        text, self.spelling = self.filled, replace(self.spelling, plain=False)
        if None in (seconds := list(map(meaning.parse_duration, text.categories))):
            raise self.error(text, seconds.index(None), "which is not a duration. Name it with --missing.")
        return text.spread(np.array(seconds, np.float64), np.nan)

    def _readings(self) -> Floats:
        """The plain numbers among words, which SQL can read too."""
        text, mark = self.text, self._decimal_mark(self.text)
        self.spelling, other = replace(self.spelling, decimal=mark), meaning.OTHER_MARK[mark]
        for place, each in enumerate(text.categories):
            if other in each and meaning.is_number(each) and not meaning.unit_of(each):
                raise self.error(text, place, f"but numbers among words must be plain, as in 1234{mark}5.")
        plain = [each if meaning.is_plain_number(each, mark) else "nan" for each in text.categories]
        numbers = np.array([each.replace(mark, ".") for each in plain], float)
        return self._checked(text.spread(np.where(np.isinf(numbers), np.nan, numbers), np.nan))

    def _parsed(self) -> Floats:
        text, word = self.filled, self._unit_word()
        if self.known or self.stored_as == "truths":
            text = text.renamed([meaning.TRUTH_NUMBERS.get(each.lower(), each) for each in text.categories])
        text = text.renamed([each.removesuffix(word).rstrip() or each for each in text.categories])
        mark = self._decimal_mark(text)
        if None in (numbers := [meaning.parse_number(category, mark) for category in text.categories]):
            problem = "which is not a number. Mend the value, or name it with --missing"
            if meaning.is_number(text.categories[stray := numbers.index(None)]):
                problem = f"but the decimal mark is {mark!r}. Mend the value, or give --decimal"
            raise self.error(text, stray, f"{problem}. If the column holds categories, give --nominal.")
        units = [meaning.unit_of(category) for category in text.categories]
        if len(set(units) - {""}) > 1 or {"%", ""} <= set(units):
            odd = next(place for place, unit in enumerate(units) if unit != units[0])
            raise self.error(text, odd, f"but {text.categories[0]!r} has another unit. Make them the same.")
        plain = all(meaning.is_plain_number(each, ".") for each in text.categories) and mark == "."
        unit = word or max(units, default="")
        self.spelling = replace(self.spelling, decimal=mark, plain=plain and not word, unit=unit)
        return text.spread(np.array(numbers, np.float64), np.nan)

    def _decimal_mark(self, text: Text) -> Any:
        others = self.witnessed().filled.categories if self.name in self.table.witnessed else ()
        settled = self.options.decimal or self.table.layout.get("decimal")
        mark = str(settled or meaning.decimal_mark([*text.categories, *others]) or self._likely_mark(text))
        if "decimal" in self.table.layout and any(mark in category for category in text.categories):
            self.table.layout["decimal"] = mark
        return mark

    def _likely_mark(self, text: Text) -> str:
        """The mark where every value, such as `1,234`, can be read both ways."""
        if remembered := self.options.remembered.get("decimal"):
            return str(remembered)
        commas, points = ([each for each in text.categories if mark in each] for mark in ",.")
        comma, point = (next(filter(meaning.is_number, some), None) for some in (commas, points))
        semicolons = self.table.layout.get("delimiter") == ";"
        if comma and semicolons:
            return ","  # spreadsheets write semicolons where the comma is taken
        if self.known and not self.known.plain:
            return self.known.decimal
        # Where commas may be the custom, `1.250` beside `980` is as doubtful as `1,250` is anywhere.
        may_group = (semicolons or "sheet" in self.table.layout) and len(points) < len(text.categories)
        if doubtful := comma or (point if may_group else None):
            problem = "which is ambiguous: is that a decimal mark, or does it group thousands?"
            cure = "Give --decimal '.' or --decimal ','."
            raise self.error(text, text.categories.index(doubtful), f"{problem} {cure}")
        return "."

    def _checked(self, values: Array) -> Floats:
        # One layout for every column, so that each kernel compiles once.
        numbers = np.require(values, np.float64, ["C", "W", "O"])
        for marker in self.spelling.missing_numbers:
            numbers = np.where(numbers == marker, np.nan, numbers)
        if (infinite := np.isinf(numbers)).any():
            raise DataError(
                f"{self.table.where(int(infinite.argmax()))}: column {self.name!r} holds an infinity. "
                "Put a finite number there, or read it as missing with --missing inf --missing=-inf."
            )
        return numbers


def respelt(category: str, known: Spelling) -> str | None:
    """A `?` that is still a category was declared as one."""
    return category if category == "?" else meaning.read_level(category, known.description)


def _dotted_code(values: Sequence[str]) -> str | None:
    """A code such as the diagnosis 008.45. Measurements padded with zeros all have equally many decimals."""
    padded = next((each for each in values if each[0] == "0" and re.fullmatch(r"0\d+\.\d+", each)), None)
    return padded if padded and len({len(each.partition(".")[2]) for each in values}) > 1 else None
