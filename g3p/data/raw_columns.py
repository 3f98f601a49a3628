"""Reading one column of a table as numbers, categories or text."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.columns import MISSING_CATEGORY, WORDS, Column, Kind, Spelling
from g3p.data.meaning import TRUTH_NUMBERS, read_level
from g3p.data.options import Options
from g3p.data.table import Table, notice
from g3p.errors import DataError
from g3p.records import replace

# Text with no missing values that a reader has factorized, on its own threads. It is not thereby categorical.
CODED = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.large_string()))

Numbers = NDArray[np.float64]
FEW_CATEGORIES = 10
_BAND = re.compile(r"([<>≤≥]=? ?)?\d+( ?\+| ?(-|–|to) ?\d+| or (more|less|fewer))?")


class ValueTypeError(DataError, TypeError):
    """A value that is neither text nor a number. scikit-learn expects a TypeError for it."""


@dataclass(frozen=True)
class Text:
    codes: NDArray[np.int32]  # per row, a place in `categories`, or MISSING_CATEGORY
    categories: list[str]  # each occurs

    @classmethod
    def of(cls, values: pd.Series, missing: Collection[str] = ()) -> "Text":
        """Values without the spaces around them, with categories in order of first appearance."""
        codes, spelt = _factorized(values)
        if not all(map(str.isascii, spelt)):  # é is one character or two, depending on who saved it
            first: dict[str, str] = {}
            spelt = [first.setdefault(unicodedata.normalize("NFC", value), value) for value in spelt]
        return cls(codes.astype(np.int32), spelt).renamed(
            [None if not value or value in missing else value for value in spelt]
        )

    def renamed(self, names: list[str | None] | list[str]) -> "Text":
        """Give each category a new name. Equal names merge, and None makes a category missing."""
        if len({None, *names}) > len(names):  # nothing merged or went missing, so the codes stand
            return Text(self.codes, cast(list[str], names))
        places, categories = pd.factorize(np.array(names, dtype=object))
        return Text(self.spread(places.astype(np.int32), MISSING_CATEGORY), categories.tolist())

    def sorted(self) -> tuple[NDArray[Any], tuple[str, ...]]:
        """The codes, with the categories in order, so that the order of rows leaves no trace in the codes."""
        order = sorted(range(len(self.categories)), key=self.categories.__getitem__)
        ranks = np.argsort(order).astype(np.int32)
        return self.spread(ranks, MISSING_CATEGORY), tuple(self.categories[place] for place in order)

    def spread(self, per_category: NDArray[Any], missing: Any) -> NDArray[Any]:
        """Per row, the value of its category."""
        return np.append(per_category, np.array(missing, dtype=per_category.dtype))[self.codes]

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.categories) + 1)[1:]

    def first_row(self, category: int) -> int:
        return int(np.argmax(self.codes == category))

    def to_series(self) -> pd.Series:
        return pd.Series(pd.Categorical.from_codes(self.codes, self.categories))


def _factorized(values: pd.Series) -> tuple[NDArray[Any], list[str]]:
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype == CODED and not values.hasnans:
        coded = pa.chunked_array(pa.array(values)).combine_chunks()
        codes, used = pd.factorize(coded.indices.to_numpy())  # some of the rows may have been left out
        return codes, list(map(str.strip, coded.dictionary.take(used).to_pylist()))
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise ValueTypeError(f"Each value of an argument must be a string or a number: {error}.") from error
    as_text = (
        str.strip if isinstance(values.dtype, pd.StringDtype) else str if values.dtype.kind in "iu" else spell
    )
    return codes, list(map(as_text, distinct.tolist()))


def spell(value: Any) -> str:
    """A value as CSV would hold it. Whole floats lose their point, as a blank makes integers floats."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return str(value)


@dataclass
class RawColumn:
    """One column of a table, to be read as the type that is asked for or as the one that it shows."""

    table: Table
    name: str
    series: pd.Series
    options: Options
    known: Spelling | None = None  # as a model's training data had it
    own: int | None = None  # the values before the witnesses, if it has those

    def __post_init__(self) -> None:
        own = [marker for column, marker in self.options.missing_in if column == self.name]
        markers = (*self.options.missing, *own, *(self.known.missing if self.known else ()))
        narrow = self.name in self.table.float32
        self.spelling = Spelling(tuple(dict.fromkeys(markers)), float32=narrow)  # reading adds what it finds

    def witnessed(self) -> "RawColumn":
        """In a part of large data, the column followed by values that show how the others are written."""
        if (others := self.table.witnessed.get(self.name)) is None:
            return self
        return replace(self, series=pd.concat([self.series, others], ignore_index=True), own=len(self.series))

    def as_kind(self, kind: Kind) -> tuple[Column, NDArray[Any]]:
        if kind == "number":
            return self.stored(self.as_numbers(), kind)
        text = self.text
        if self.known and (self.known.categories or kind == "level"):
            text = text.renamed([respelt(category, self.known) for category in text.categories])
        return self.stored(text, kind)

    def as_mixed(self, kind: Kind) -> tuple[Column, NDArray[Any]]:
        """Its plain numbers, with all else missing; or all its values as categories."""
        if kind == "number":
            plain = [each if numerals.is_plain_number(each, ".") else "nan" for each in self.text.categories]
            numbers = np.nan_to_num(np.array(plain, float), nan=np.nan, posinf=np.nan, neginf=np.nan)
            column, values = self.stored(self._checked(self.text.spread(numbers, np.nan)), kind)
        else:
            column, values = self.as_kind(kind)
        return replace(column, name=self.name + WORDS * (kind != "number"), mixed=True), values

    def is_mixed(self) -> bool:
        """Whether readings share the column with words, as in a long table.

        A word or two are likelier errors, and words with digits in them are likelier codes.
        """
        if self.series.dtype.kind != "O" or isinstance(self.series.dtype, pd.CategoricalDtype):
            return False
        text = self.without_missing(self.text)
        if not any(map(numerals.is_number, text.categories[:: len(text.categories) // 1000 + 1])):
            return False
        plain = np.array([numerals.is_plain_number(each, ".") for each in text.categories])
        words = ~pd.Index(text.categories).str.contains(r"\d")
        counts, numbers = text.counts(), np.array(text.categories, object)[plain]
        common = counts[plain].sum() >= counts.sum() / 10 and 2 * counts[words].sum() >= counts[~plain].sum()
        return (
            common
            and words.sum() > 2
            and len(numbers) > FEW_CATEGORIES
            and not any(map(numerals.is_code, numbers))
        )

    def stored(self, typed: Numbers | Text, kind_of_words: Kind) -> tuple[Column, NDArray[Any]]:
        if not isinstance(typed, Text):
            return Column(self.name, spelling=self.spelling), typed
        codes, categories = typed.sorted()
        return Column(self.name, categories, kind_of_words, spelling=self.spelling), codes

    @cached_property
    def text(self) -> Text:
        """`NA` and its like are categories here. An empty value is missing, and so is an undeclared `?`."""
        declared = isinstance(self.series.dtype, pd.CategoricalDtype)
        return Text.of(self.series, {*self.spelling.missing, *([] if declared else ["?"])})

    @cached_property
    def holds_durations(self) -> bool:
        """Whether it holds lengths of time, or times of day."""
        some = self.without_missing(self.text).categories[:20] if self.series.dtype.kind == "O" else []
        found = sum(numerals.parse_duration(each) is not None for each in some)
        return self.series.dtype.kind == "m" or found > len(some) / 2

    def as_numbers(self) -> Numbers:
        """A duration is its seconds."""
        if self.series.dtype.kind == "m":
            self.spelling = replace(self.spelling, duration=True)
            return self._checked(self.series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
        if self.holds_durations:
            text, self.spelling = self.without_missing(self.text), replace(self.spelling, plain=False)
            text = self.without_missing(text, frozenset({"NaT"}))
            if None in (seconds := list(map(numerals.parse_duration, text.categories))):
                raise self.error(
                    text, seconds.index(None), "which is not a duration. Name it with --missing."
                )
            return self._checked(text.spread(np.array(seconds, np.float64), np.nan))
        if self.series.dtype.kind in "iufb":
            plain = self.series.dtype == np.float64  # then a reader's own array need not be copied
            held = (
                np.asarray(self.series.array) if plain else self.series.to_numpy(np.float64, na_value=np.nan)
            )
            numbers = self._checked(held)
            if self.table.layout.get("decimal") == ",":
                self.spelling = replace(self.spelling, decimal=",", plain=not (numbers % 1 > 0).any())
            return numbers
        text = self.without_missing(self.text)
        if self.known:
            text = text.renamed(
                [TRUTH_NUMBERS.get(category.lower(), category) for category in text.categories]
            )
        return self._parsed(text)

    def inferred(self) -> Numbers | Text:
        if self.series.dtype.kind == "c":
            raise DataError(f"Complex data not supported: column {self.name!r} of {self.table.source}.")
        if self.holds_durations or (self.series.dtype.kind in "iuf" and not self._has_long_codes()):
            return self.as_numbers()
        text = self.text
        if self.series.dtype.kind not in "Oiu" or isinstance(self.series.dtype, pd.CategoricalDtype):
            return text
        filled = self.without_missing(text)
        numeric = self._unit_word(filled) or self._is_numeric(self.without_missing(self.witnessed().text))
        return self._parsed(filled) if numeric else text

    def _unit_word(self, text: Text) -> str:
        """The word after every number, as in `89.3 kg`."""
        if self.known and not numerals.unit_of(self.known.unit):
            return self.known.unit
        return numerals.common_unit(text.categories[:: len(text.categories) // 1000 + 1]) or ""

    def _has_long_codes(self) -> bool:
        whole = self.series.dropna() if self.series.dtype.kind in "iu" else ()
        return bool(len(whole)) and any(numerals.is_code(str(end)) for end in (np.min(whole), np.max(whole)))

    def _is_numeric(self, text: Text) -> bool:
        """Whether the column is meant as numbers, even if a few values spoil it."""
        some = text.categories[:: len(text.categories) // 1000 + 1]
        if some and not any(map(numerals.is_number, some)):
            return False
        is_number = np.array([numerals.is_number(category) for category in text.categories], dtype=bool)
        counts = text.counts()
        numbers, words = counts[is_number].sum(), counts[~is_number].sum()
        if numbers < words:  # many readings beside a common word, such as `<LOD`, are still readings
            return bool(is_number.sum() > FEW_CATEGORIES * (~is_number).sum())
        if code := next(filter(numerals.is_code, text.categories), None) or _dotted_code(text.categories):
            return self._categorical_because(f"it holds codes such as {code!r}")
        if words > max(1, numbers / 10) and is_number.sum() <= FEW_CATEGORIES:
            return self._categorical_because(
                f"{text.categories[np.argmin(is_number)]!r} is common among its numbers"
            )
        if words and is_number.sum() <= FEW_CATEGORIES and all(map(_BAND.fullmatch, text.categories)):
            return self._categorical_because(
                f"it holds bands such as {text.categories[np.argmin(is_number)]!r}"
            )
        return True

    def _categorical_because(self, reason: str) -> bool:
        notice(f"Column {self.name!r} is categorical, since {reason}. --numeric overrides that.")
        return False

    def without_missing(self, text: Text, markers: frozenset[str] = numerals.MISSING_NUMBERS) -> Text:
        if markers.isdisjoint(text.categories):
            return text
        return text.renamed([None if category in markers else category for category in text.categories])

    def _parsed(self, text: Text) -> Numbers:
        if word := self._unit_word(text):
            text = text.renamed([each.removesuffix(word).rstrip() or each for each in text.categories])
        mark = self._decimal_mark(text)
        numbers = [numerals.parse_number(category, mark) for category in text.categories]
        if None in numbers:
            raise self._stray(text, numbers.index(None), mark)
        units = [numerals.unit_of(category) for category in text.categories]
        if len(set(units) - {""}) > 1 or {"%", ""} <= set(units):
            odd = next(place for place, unit in enumerate(units) if unit != units[0])
            raise self.error(
                text, odd, f"but {text.categories[0]!r} has another unit. Give them all the same."
            )
        plain = all(numerals.is_plain_number(category, ".") for category in text.categories) and mark == "."
        decimal: Any = mark
        self.spelling = replace(
            self.spelling, decimal=decimal, plain=plain and not word, unit=word or max(units, default="")
        )
        return self._checked(text.spread(np.array(numbers, dtype=np.float64), np.nan))

    def _decimal_mark(self, text: Text) -> str:
        others = self.witnessed().text.categories if self.name in self.table.witnessed else ()
        settled = self.options.decimal or self.table.layout.get("decimal")
        mark = str(settled or numerals.decimal_mark([*text.categories, *others]) or self._likely_mark(text))
        if "decimal" in self.table.layout and any(mark in category for category in text.categories):
            self.table.layout["decimal"] = mark
        return mark

    def _likely_mark(self, text: Text) -> str:
        """The mark where every value, such as `1,234`, can be read both ways."""
        if remembered := self.options.remembered.get("decimal"):
            return str(remembered)
        commas, points = (_numbers_with(mark, text.categories) for mark in ",.")
        semicolons = self.table.layout.get("delimiter") == ";"
        if commas and semicolons:
            return ","  # spreadsheets write semicolons where the comma is taken
        if self.known and not self.known.plain:
            return self.known.decimal
        # Where commas may be the custom, `1.250` beside `980` is as doubtful as `1,250` is anywhere.
        may_group = (semicolons or "sheet" in self.table.layout) and len(points) < len(text.categories)
        doubtful = commas or (points if may_group else [])
        if doubtful:
            problem = "which is ambiguous: is that a decimal mark, or does it group thousands?"
            raise self.error(text, doubtful[0], f"{problem} Give --decimal '.' or --decimal ','.")
        return "."

    def _stray(self, text: Text, category: int, mark: str) -> DataError:
        if numerals.is_number(text.categories[category]):
            cure = f"but the decimal mark is {mark!r}. Mend the value, or give --decimal"
        else:
            cure = "which is not a number. Mend the value, or name it with --missing"
        return self.error(text, category, f"{cure}; if the column holds categories, name it with --nominal.")

    def error(self, text: Text, category: int, problem: str) -> DataError:
        row = text.first_row(category)
        where = self.table.where(row if self.own is None or row < self.own else row - len(self.series))
        return DataError(f"{where}: column {self.name!r} holds {text.categories[category][:60]!r}, {problem}")

    def _checked(self, numbers: Numbers) -> Numbers:
        # One layout for every column, so that each kernel compiles once.
        numbers = np.require(numbers, requirements=["C", "W", "O"])
        for marker in self.spelling.missing_numbers:
            numbers[numbers == marker] = np.nan
        if (infinite := np.isinf(numbers)).any():
            raise DataError(
                f"{self.table.where(int(infinite.argmax()))}: column {self.name!r} holds an infinity. "
                "Put a finite number there, or read it as missing with --missing inf --missing=-inf."
            )
        return numbers


def respelt(category: str, known: Spelling) -> str | None:
    """A `?` that is still a category was declared as one."""
    return category if category == "?" else read_level(category, known.description)


def _dotted_code(values: Sequence[str]) -> str | None:
    """A code such as the diagnosis 008.45. Measurements padded with zeros all have equally many decimals."""
    padded = next((each for each in values if each[0] == "0" and re.fullmatch(r"0\d+\.\d+", each)), None)
    return padded if padded and len({len(each.partition(".")[2]) for each in values}) > 1 else None


def _numbers_with(mark: str, categories: Sequence[str]) -> list[int]:
    return [
        place
        for place, category in enumerate(categories)
        if mark in category and numerals.is_number(category)
    ]
