"""A column as its source stores it, before it has a role or a type.

That is `Text`, `Dates`, or an array of durations, of floats with NaN, or of integers with none missing.
Nothing here imports pandas, which would double the time of a command on small data. pyarrow imports it in
`array`, `scalar` and `to_numpy`, and in any function that is given a Python value.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from numbers import Real
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from g3p.arrays import Array, Integers, Ticks, pd
from g3p.data.columns import MISSING_CATEGORY, NO_TIME, Precision, written
from g3p.data.dates import zone_named
from g3p.data.meaning import MISSING_NUMBERS
from g3p.errors import DataError
from g3p.records import Record, replace

# "categories" were declared to be so, and "objects" are a mixture of lists and other values.
TextKind = Literal["words", "categories", "truths", "lists", "objects"]
_DAY, _TIME = r"[1-9]\d{3}-\d\d-\d\d", r"[T ]\d\d:[\d:.]+"
_ISO_FORMS = {"date32": _DAY, "timestamp[us]": _DAY + _TIME, pa.timestamp("us", "UTC"): f"{_DAY}{_TIME}Z"}
_LISTS = (list, tuple, dict, set, np.ndarray)
_PERIODS: dict[str, Precision] = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}


class Text(Record):
    codes: Array  # per row, a place in `categories`, or MISSING_CATEGORY
    categories: list[str]  # each occurs
    kind: TextKind = "words"

    @classmethod
    def of(cls, values: "Stored", missing: Collection[str] = ()) -> "Text":
        """Values without the spaces around them, with categories in order of first appearance."""
        text = values if isinstance(values, Text) else _as_text(values)
        names = list(map(str.strip, text.categories))
        if not all(map(str.isascii, names)):  # é is one character or two, depending on who saved it
            first: dict[str, str] = {}
            names = [first.setdefault(unicodedata.normalize("NFC", name), name) for name in names]
        return text.renamed([None if not name or name in missing else name for name in names])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Text":
        codes, used = factorize(self.codes[rows])
        some = replace(self, codes=codes)
        return some.renamed([None if code < 0 else self.categories[code] for code in used.tolist()])

    def renamed(self, names: Sequence[str | None]) -> "Text":
        """Give each category a new name. Equal names merge, and None makes a category missing."""
        if names == self.categories or len({None, *names}) > len(names):  # then the codes stand
            return replace(self, categories=cast(list[str], names))
        places, categories = factorize(np.array(names, object))
        return Text(np.append(places, np.int32(MISSING_CATEGORY))[self.codes], categories.tolist(), self.kind)

    def without(self, markers: Collection[str]) -> "Text":
        """With some categories missing."""
        found = set(markers).intersection(self.categories)
        return self.renamed([None if each in found else each for each in self.categories]) if found else self

    def sorted(self) -> tuple[Array, tuple[str, ...]]:
        """The codes, with the categories in order, so that the order of rows leaves no trace in the codes."""
        order = sorted(range(len(self.categories)), key=self.categories.__getitem__)
        ranks = np.argsort(order).astype(np.int32)
        return self.spread(ranks, MISSING_CATEGORY), tuple(self.categories[place] for place in order)

    def spread(self, per_category: Array, missing: Any) -> Array:
        """Per row, the value of its category."""
        return np.append(per_category, np.array(missing, dtype=per_category.dtype))[self.codes]

    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.categories) + 1)[1:]

    def first_row(self, category: int) -> int:
        return int(np.argmax(self.codes == category))

    def sample(self) -> list[str]:
        """Enough of the categories to judge them by."""
        return self.categories[:: len(self.categories) // 1000 + 1]


class Dates(Record):
    ticks: Ticks  # microseconds since 1970, in UTC if there is a zone; or NO_TIME
    zone: str | None = None
    precision: Precision = "instant"
    iso: bool = True  # False: they were text in another form than 2024-01-31 14:30:00+01:00

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: Any) -> "Dates":
        return replace(self, ticks=self.ticks[rows])


Stored = Array | Text | Dates


def stored(values: Any, as_text: bool = True) -> Stored:
    """From a Series, an array of numpy's or Arrow's, or a list. Unless `as_text`, text may become `Dates`."""
    if isinstance(values, Text | Dates):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        dates = None if as_text else _iso_dates(values)
        return _of_arrow(values) if dates is None else dates
    if isinstance(values, list):
        return _of_objects(values)
    if not isinstance(values, np.ndarray) or values.dtype.kind in "Mm":
        return _of_series(pd.Series(values), as_text)
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported.")
    return values if values.dtype.kind in "iuf" and values.itemsize <= 8 else _of_objects(values.tolist())


def joined(first: Any, second: Any) -> Stored:
    """Two stretches of one column."""
    if isinstance(first, Dates):
        return replace(first, ticks=np.append(first.ticks, second.ticks))
    if not isinstance(first, Text):
        return np.append(first, second)
    later = np.where(second.codes < 0, second.codes, second.codes + len(first.categories))
    return replace(first, codes=np.append(first.codes, later)).renamed(first.categories + second.categories)


def joined_time(columns: Sequence[Stored]) -> Text:
    """One column from a day and a time of day, or from a year, a month, a day and so on."""
    whole, *others = (Text.of(each, MISSING_NUMBERS) for each in columns)
    whole = whole.renamed([each.removesuffix(" 00:00:00") for each in whole.categories])  # a typed day
    for mark, other in zip("-- ::" if len(others) > 1 else " ", others, strict=False):
        longest = max(map(len, other.categories), default=0)  # as a number, the time 0005 has lost its zeros
        digits = longest + longest % 2 if all(map(str.isdecimal, other.categories)) else 0
        ends = ["", *(mark + each.removeprefix("0 days ").zfill(digits) for each in other.categories)]
        codes, pairs = factorize(whole.codes.astype(np.int64) * len(ends) + other.codes + 1)
        places = (divmod(pair, len(ends)) for pair in pairs.tolist())
        names = [None if start < 0 else whole.categories[start] + ends[end] for start, end in places]
        whole = Text(codes, []).renamed(names)
    return whole


def factorize(values: Array) -> tuple[Array, Array]:
    """Each value's code, or -1 if it is missing; and the distinct values, in order of first appearance."""
    if values.dtype.kind not in "iuf":
        items = values.tolist()
        places = dict.fromkeys(items, MISSING_CATEGORY)
        distinct = [each for each in places if not _is_missing(each)]
        places.update(zip(distinct, range(len(distinct)), strict=True))
        codes = np.fromiter(map(places.__getitem__, items), np.int32, len(items))
        return codes, np.fromiter(distinct, values.dtype, len(distinct))
    coded = to_arrow(values).dictionary_encode()
    return from_arrow(coded.indices, MISSING_CATEGORY), from_arrow(coded.dictionary)


def spell(value: Any) -> str:
    """A value as CSV would hold it. Whole floats lose their point, as a blank makes integers floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 2**53:
        return str(int(value))
    return escaped(value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value))


def escaped(text: str) -> str:
    """Without the spaces around it, and with an escape for each lone surrogate, which no file can hold."""
    return text.encode(errors="backslashreplace").decode().strip()


def from_arrow(column: Any, missing: Any = np.nan) -> Array:
    """Arrow's numbers in a new array, with `missing` for each null."""
    parts, dtype = [], {"float": "f4", "halffloat": "f2"}.get(name := str(column.type), name)
    for chunk in filter(len, getattr(column, "chunks", [column])):
        parts.append(np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :])
    values = np.concatenate([np.zeros(0, dtype), *parts])
    return np.where(from_arrow(column.is_null().cast("u1")), missing, values) if column.null_count else values


def to_arrow(numbers: Array) -> pa.Array:
    """With NaN as null, and -0.0 as 0.0."""
    buffers = map(pa.py_buffer, (np.packbits(numbers == numbers, bitorder="little"), numbers + 0))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), list(buffers))


def arrow_text(values: Collection[str]) -> pa.Array:
    """What `pyarrow.array` would give."""
    encoded = [each.encode(errors="backslashreplace") for each in values]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def piece_of(columns: Sequence[Any]) -> pa.Table:
    """Some rows of a table, whose columns go by their places."""
    return pa.table(list(columns), list(map(str, range(len(columns)))))


def without(text: Any, markers: Collection[str]) -> Any:
    """Arrow's text, with some values as nulls."""
    return pc.if_else(pc.is_in(text, arrow_text(markers)), pa.nulls(len(text), text.type), text)


def zone_name(zone: Any) -> str | None:
    name = str(zone).removeprefix("UTC") or "UTC"
    return zone and (name if zone_named(name) else "UTC")


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType") or bool(value != value)


def _coded(codes: Array, distinct: Any, kind: TextKind = "words") -> Text:
    return Text(codes, [], kind).renamed([None if each is None else spell(each) for each in distinct])


def _as_text(values: Array | Dates) -> Text:
    if not isinstance(values, Dates):
        codes, distinct = factorize(values)
        if values.dtype.kind in "iu":
            return Text(codes, list(map(str, distinct.tolist())))
        return _coded(codes, distinct if values.dtype == np.float32 else distinct.tolist())
    codes, ticks = factorize(values.ticks)
    length = None if values.precision == "instant" else 7 if values.precision == "month" else 10
    names = zip(ticks, written(np.where(ticks == NO_TIME, 0, ticks), values.zone), strict=True)
    return _coded(codes, [None if tick == NO_TIME else name[:length] for tick, name in names])


def _of_series(series: Any, as_text: bool) -> Stored:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _coded(series.cat.codes.to_numpy(), series.cat.categories.tolist(), "categories")[:]
    if isinstance(series.dtype, pd.PeriodDtype):
        # A period of any other length, such as an hour, stands at its end, since only then is it over.
        precision = _PERIODS.get(series.array.freqstr.partition("-")[0], "instant")
        moments = series.dt.end_time if precision == "instant" else series.dt.start_time
        return Dates(moments.to_numpy("M8[us]").view(np.int64), precision=precision)
    is_text = series.dtype == object and pd.api.types.infer_dtype(series) == "string"
    with suppress(UnicodeEncodeError):
        series = series.astype("string") if is_text else series.infer_objects()
        if series.dtype.kind in "Mm" or hasattr(series.array, "__arrow_array__"):
            return stored(pa.array(series), as_text)
    return stored(np.asarray(series))


def _iso_dates(column: Any) -> Stored | None:
    """Text that is all in one usual form of ISO 8601, which Arrow reads far faster than Python would."""
    some = column.drop_null()[:100].to_pylist() if column.type in (pa.string(), pa.large_string()) else []
    first = next((each for each in some if each not in MISSING_NUMBERS), "")
    for kind, form in _ISO_FORMS.items():
        if re.fullmatch(form, first):
            column = without(column, MISSING_NUMBERS)
            with suppress(pa.ArrowInvalid):
                if pc.all(pc.match_substring_regex(column, f"^{form}$")).as_py():
                    return _of_arrow(column.cast(kind))
    return None


def _of_arrow(column: Any) -> Stored:
    kind, column = column.type, pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if isinstance(kind, pa.BaseExtensionType):
        values = column.to_pandas()
        return stored(values) if isinstance(values.dtype, pd.PeriodDtype) else _of_objects(values.tolist())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        ticks = from_arrow(column.cast(pa.timestamp("us"), safe=False).cast("int64"), NO_TIME)
        return Dates(ticks, None, "day") if pa.types.is_date(kind) else Dates(ticks, zone_name(kind.tz))
    if pa.types.is_duration(kind):
        return from_arrow(column.cast(pa.duration("us"), safe=False).cast("int64"), NO_TIME).view("m8[us]")
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if pa.types.is_nested(kind):
        return _of_objects(column.to_pylist())
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        numbers = from_arrow(column)
        # Integers with missing values come as floats, which would merge long ids.
        if not (pa.types.is_integer(kind) and column.null_count and np.nanmax(np.abs(numbers)) >= 9e15):
            return numbers
    words = kind in (pa.string(), pa.large_string(), pa.string_view())
    coded = (column.cast(pa.large_string()) if words else column).dictionary_encode().combine_chunks()
    codes, distinct = from_arrow(coded.indices.cast("int32"), MISSING_CATEGORY), coded.dictionary.to_pylist()
    what: TextKind = "categories" if pa.types.is_dictionary(kind) else "truths" if kind == "bool" else "words"
    return Text(codes, distinct) if words else _coded(codes, distinct, what)[:]


def _of_objects(values: list[Any]) -> Stored:
    """Anything but numbers and durations becomes text, from which dates are then read."""
    if any(issubclass(kind, _LISTS) for kind in set(map(type, values))):
        mixed = not all(isinstance(each, _LISTS) or _is_missing(each) for each in values)
        spelt = [str(each) if isinstance(each, _LISTS) else each for each in values]
        return _coded(*factorize(np.array(spelt, object)), "objects" if mixed else "lists")
    codes, distinct = factorize(np.fromiter(values, object, len(values)))
    if all(issubclass(kind, (Real, np.bool_, timedelta)) for kind in set(map(type, distinct))):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return _of_arrow(pa.array(values, from_pandas=True))
    return _coded(codes, distinct)
