"""Weka's ARFF, flat or relational, dense or sparse; and KEEL's `.dat`, which is a dialect of it."""

import math
import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from g3p.data.formats.source import TextSource
from g3p.data.options import WEIGHT_NAME
from g3p.data.table import Table, check_shape, listing, notice
from g3p.errors import DataError, suggestion

Field = str | None
"""None is a missing value."""
MISSING = ("?", "<null>", "")

_QUOTED = r"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+\""""
_VALUE = re.compile(rf"""\s*+(?:({_QUOTED})\s*+|(?!['"])([^,]*+))(,|$)""", re.S)
_SPACED_VALUE = re.compile(rf"""\s*+(?:({_QUOTED})|(?!['"])([^\s,]++))(\s*+,|\s++|$)""", re.S)
_SPARSE_VALUE = re.compile(
    rf"""\s*+(\d{{1,9}})\s++(?:({_QUOTED})\s*+|(?!['"])([^,]++))(?:,|$)""", re.S | re.A
)
_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(%)")
_DECLARATION = re.compile(rf"""({_QUOTED}|[^\s{{'"][^\s{{]*+)\s*+(.*)""", re.S)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j"}
_FIELDS |= {"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"}
_FIELDS |= {"z": "%Z", "Z": "%z", "X": "%z"}


class LineError(DataError):
    """A fault in the line being read. Whoever knows that line's number adds it."""


@dataclass
class Attribute:
    name: str
    kind: Literal["numeric", "nominal", "text", "relational"]
    codes: dict[str, int] = field(default_factory=dict)  # as declared if nominal, as met if text
    inner: list["Attribute"] = field(default_factory=list)
    pattern: str | None = None  # of text that is declared as dates, in Java's notation; "" is ISO's

    @classmethod
    def nominal(cls, name: str, categories: Iterable[str]) -> "Attribute":
        return cls(
            name, "nominal", {category: code for code, category in enumerate(dict.fromkeys(categories))}
        )

    def encode(self, value: Field) -> float:
        """A value as a number or as the code of its category."""
        if value is None:
            return math.nan
        if self.kind == "numeric":
            try:
                return float(value.replace("_", "?"))  # Python alone reads 1_0 as ten
            except ValueError:
                raise LineError(
                    f"column {self.name!r} holds {value[:60]!r}, which is not a number."
                ) from None
        if self.kind == "nominal" and value not in self.codes:
            hint = suggestion(value, self.codes)
            raise LineError(
                f"column {self.name!r} holds {value[:60]!r}, which is not a declared value.{hint}"
            )
        return self.codes.setdefault(value, len(self.codes))


class Rows:
    """Rows as they are parsed, at eight bytes a value."""

    def __init__(self, attributes: Sequence[Attribute], source: str) -> None:
        self.attributes, self.source = attributes, source
        self.lines = array("q")
        self._cells = array("d")

    def __len__(self) -> int:
        return len(self.lines)

    def add(self, values: Sequence[Field], line: int) -> None:
        if len(values) != len(self.attributes):
            cut = " Is the file truncated?" if len(values) < len(self.attributes) else ""
            raise LineError(
                f"the row has {len(values)} values, but {len(self.attributes)} are declared.{cut}"
            )
        self._append(array("d", map(Attribute.encode, self.attributes, values)), line)

    def add_sparse(self, values: dict[int, Field], line: int) -> None:
        """A value that is left out is zero, or the first category."""
        row = array("d", bytes(8 * len(self.attributes)))
        for place, value in values.items():
            if place >= len(row):
                raise LineError(f"there is no attribute {place}; they are numbered from 0 to {len(row) - 1}.")
            row[place] = self.attributes[place].encode(value)
        for place in self._texts:
            if place not in values:
                row[place] = math.nan
        self._append(row, line)

    def column(self, place: int, as_text: bool = True) -> pd.Series:
        attribute = self.attributes[place]
        values = np.frombuffer(self._cells).reshape(-1, len(self.attributes))[:, place]
        if attribute.kind == "numeric":
            return pd.Series(values, copy=False)
        codes = np.where(values < len(attribute.codes), values, -1).astype(np.int32)
        categories = pd.Index(list(attribute.codes), dtype=object)
        if attribute.pattern is not None and not as_text:
            try:
                return pd.Series(
                    parse_java_dates(categories, attribute.pattern).array.take(codes, allow_fill=True)
                )
            except KeyError:
                pass  # a field that only Java has, so the values must speak for themselves
            except ValueError:
                raise DataError(
                    f"Column {attribute.name!r} of {self.source} does not fit its date format "
                    f"{attribute.pattern!r}. Mend the one or the other, or name the column with --nominal."
                ) from None
        return pd.Series(pd.Categorical.from_codes(codes, categories))

    @cached_property
    def _texts(self) -> list[int]:
        return [place for place, attribute in enumerate(self.attributes) if attribute.kind == "text"]

    def _append(self, row: "array[float]", line: int) -> None:
        check_shape(self.source, len(self) + 1, len(row))
        self._cells.extend(row)
        self.lines.append(line)


def is_arff(text: TextSource) -> bool:
    with text.open() as file:
        first = next((line for line in map(str.strip, text.lines(file)) if line and line[0] != "%"), "")
    return first.lower().startswith(("@relation", "@attribute"))


def arff_table(text: TextSource) -> Table:
    name = text.source.name
    reader: _Header | _Body = _Header(name)
    with text.open() as file:
        for number, line in enumerate(map(without_comment, text.lines(file)), 1):
            try:
                reader = reader.read(line, number) if line else reader
            except LineError as error:
                raise DataError(f"{name}, line {number}: {error}") from None
    if isinstance(reader, _Header):
        raise DataError(f"{name} ends at line {number}, before @data. Is the file truncated?")
    return reader.table(text.encoding)


class _Header:
    def __init__(self, source: str) -> None:
        self.source = source
        self.attributes: list[Attribute] = []
        self.inputs: list[Field] = []  # KEEL's
        self.outputs: list[Field] = []
        self._open: Attribute | None = None  # the relational attribute that is being declared

    def read(self, line: str, _: int) -> "_Header | _Body":
        keyword, rest = [*line.split(maxsplit=1), ""][:2]
        match keyword.lower():
            case "@attribute":
                self._declare(parse_attribute(rest))
            case "@end":
                self._open = None
            case "@output" | "@outputs":
                self.outputs += split_values(rest)
            case "@input" | "@inputs":
                self.inputs += split_values(rest)
            case "@data":
                if self._open or not self.attributes:
                    raise LineError("@data comes before the attributes are fully declared.")
                return _Body(self)
            case "@relation":
                pass
            case _:
                raise LineError(f"expected @attribute or @data, not {keyword[:40]!r}.")
        return self

    def _declare(self, attribute: Attribute) -> None:
        relational = attribute.kind == "relational"
        if relational and any(other.kind == "relational" for other in self.attributes):
            raise LineError("only one attribute can be relational: the one that holds a bag's rows.")
        (self._open.inner if self._open else self.attributes).append(attribute)
        if relational:
            self._open = attribute


class _Body:
    """The lines after @data. In a relational file each is a bag, whose rows are lines within one value."""

    def __init__(self, header: _Header) -> None:
        self.header, declared = header, header.attributes
        self.nested = next((place for place, one in enumerate(declared) if one.kind == "relational"), None)
        self.outer = Rows(declared, header.source)
        self.inner = self.outer if self.nested is None else Rows(declared[self.nested].inner, header.source)
        self.sizes: list[int] = []
        self.weights = Rows([Attribute(WEIGHT_NAME, "numeric")], header.source)
        self.weighted = False

    def read(self, line: str, number: int) -> "_Body":
        line, weight = split_weight(line)
        self.weighted |= weight is not None
        self.weights.add([weight or "1"], number)
        if self.nested is None:
            _add(self.outer, line, number)
            return self
        sparse = line.startswith("{")
        values = (
            split_sparse(line) if sparse else dict(enumerate(split_values(line, len(self.outer.attributes))))
        )
        content, values[self.nested] = values.get(self.nested) or "", None
        if sparse:
            self.outer.add_sparse(values, number)
        else:
            self.outer.add(list(values.values()), number)
        rows = [row for row in map(str.strip, content.split("\n")) if row]
        if not rows:
            raise LineError(f"bag {values.get(0)!r} is empty. A bag needs at least one row.")
        for row in rows:
            _add(self.inner, split_weight(row)[0], number)
        self.sizes.append(len(rows))
        return self

    def table(self, encoding: str) -> Table:
        if not len(self.inner):
            raise DataError(f"{self.header.source} has no rows after @data.")
        columns = [(self.outer, place) for place in range(len(self.outer.attributes))]
        if self.nested is not None:
            columns[self.nested : self.nested + 1] = [
                (self.inner, at) for at in range(len(self.inner.attributes))
            ]
        if self.weighted:
            columns.append((self.weights, 0))

        def fetch(place: int, as_text: bool) -> pd.Series:
            rows, at = columns[place]
            values = rows.column(at, as_text)
            return values if self.nested is None or rows is self.inner else values.repeat(self.sizes)

        table = Table(
            source=self.header.source,
            names=[rows.attributes[place].name for rows, place in columns],
            fetch=fetch,
            line_of=self.inner.lines.__getitem__,
            layout={"format": "KEEL" if self.header.outputs else "ARFF", "encoding": encoding},
        )
        self._follow_keel(table)
        if self.nested is not None:
            self._describe_bags(table, self.nested)
        return table

    def _follow_keel(self, table: Table) -> None:
        """The first output is the label. Nothing is learnt from another, nor from what is not an input."""
        outputs = list(filter(None, map(table.match, self.header.outputs)))
        # Published files have stray words after a name, as in `X real`.
        inputs = {table.match(name, name.split()[0]) for name in self.header.inputs if name}
        known = {*(inputs if inputs - {None} else table.names), WEIGHT_NAME}
        table.label, table.outputs = next(iter(outputs), None), frozenset(outputs)
        table.ignored = frozenset(table.names).difference(known, outputs)
        if table.ignored:
            notice(f"{table.source} does not have {listing(sorted(table.ignored))} among its @inputs.")

    def _describe_bags(self, table: Table, nested: int) -> None:
        """By Weka's convention the id comes first and the class last."""
        table.layout["format"], table.label_last = "relational ARFF", False
        if nested < len(self.outer.attributes) - 1:
            table.label = table.names[-1 - self.weighted]
            *others, last = self.outer.attributes[nested + 1 :]
            alike = (
                one.name for one in others if one.kind == "nominal" and one.codes.keys() == last.codes.keys()
            )
            table.outputs = frozenset([*alike, table.label])
        if nested == 0:
            table.sizes = np.array(self.sizes, dtype=np.int64)
            return
        table.bag, ids = table.names[0], self.outer.column(0)
        if (repeated := ids.duplicated() & ids.notna()).any():
            place = int(repeated.argmax())
            raise DataError(
                f"{table.source}, line {self.outer.lines[place]}: bag {ids[place]!r} is there twice."
            )


def _add(rows: Rows, line: str, number: int) -> None:
    if line.startswith("{"):
        rows.add_sparse(split_sparse(line), number)
    else:
        rows.add(split_values(line, len(rows.attributes)), number)


def quote(text: str, *, always: bool = False) -> str:
    """A name or a value as ARFF writes it."""
    if not always and re.fullmatch(r"[\w.+-]+", text, re.A):
        return text
    escaped = re.sub(r"""[\\'"%]""", r"\\\g<0>", text)
    for letter, character in _ESCAPES.items():
        escaped = escaped.replace(character, "\\" + letter)
    return f"'{escaped}'"


def without_comment(line: str) -> str:
    if "%" in line:
        line = line[: next((found.start() for found in _COMMENT.finditer(line) if found[1]), None)]
    return line.strip()


def split_weight(line: str) -> tuple[str, str | None]:
    """A row, and the `{weight}` that may follow it."""
    start = line.rfind("{") if line.endswith("}") else -1
    if start <= 0 or not (found := re.fullmatch(r"\{([^,'\"}]*)\}", line[start:])):
        return line, None
    return line[:start].rstrip().removesuffix(","), found[1].strip()


def split_values(text: str, expected: int | None = None) -> list[Field]:
    """Values between commas or, if those give too few, between spaces too. A last comma may close a row."""
    if "'" not in text and '"' not in text:
        values: list[Field] = [None if word in MISSING else word for word in map(str.strip, text.split(","))]
    else:
        values = _scan(text, _VALUE) or []
    if text.endswith(",") and (expected is None or len(values) == expected + 1):
        return values[:-1]
    if len(values) < (expected or 2):
        values = _scan(text.removesuffix(","), _SPACED_VALUE) or values
    if not values:
        raise LineError("a quote is left open, or text follows it. Is the file truncated?")
    return values


def split_sparse(text: str) -> dict[int, Field]:
    """The values of a row such as `{1 x, 3 'y z'}`, by their place from 0."""
    if not text.endswith("}"):
        raise LineError("a sparse row lacks its closing brace. Is the file truncated?")
    inside, position, values = text[1:-1].strip(), 0, {}
    while position < len(inside):
        found = _SPARSE_VALUE.match(inside, position)
        if found is None or int(found[1]) in values:
            raise LineError("a sparse row must hold pairs of an index and a value, each index once.")
        values[int(found[1])] = _value(found[2], found[3])
        position = found.end()
    return values


def parse_attribute(text: str) -> Attribute:
    """What follows `@attribute`."""
    found = _DECLARATION.fullmatch(text)
    if found is None:
        raise LineError("@attribute needs a name and a type.")
    name, kind = _unquote(found[1]) if found[1][0] in "'\"" else found[1], found[2]
    if kind.startswith("{") and kind.endswith("}"):
        return Attribute.nominal(
            name, (category for category in split_values(kind[1:-1].strip()) if category is not None)
        )
    word = re.split(r"[\s\[]", kind.lower())[0]
    if word in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if word == "date":
        pattern = kind[len(word) :].strip()
        return Attribute(name, "text", pattern=_unquote(pattern) if pattern[:1] in ("'", '"') else pattern)
    if word in ("string", "relational"):
        return Attribute(name, "relational" if word == "relational" else "text")
    raise LineError(
        f"attribute {name!r} has the type {kind[:40]!r}, which is not numeric, string, date, relational or "
        "a {list}. A name with spaces needs quotes."
    )


def _scan(text: str, pattern: re.Pattern[str]) -> list[Field] | None:
    values, position = [], 0
    while found := pattern.match(text, position):
        values.append(_value(found[1], found[2]))
        if not found[3]:
            return values
        position = found.end()
    return None


def _value(quoted: str | None, bare: str) -> Field:
    if quoted is not None:
        return _unquote(quoted)
    return None if bare.strip() in MISSING else bare.strip()


def _unquote(quoted: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), quoted[1:-1], flags=re.S)


def parse_java_dates(values: pd.Index, pattern: str) -> pd.Index:
    """Dates or, if the pattern has no day, times since midnight. A misfit is a KeyError or ValueError."""
    if not pattern:
        return pd.to_datetime(
            values, format="ISO8601", utc=any(re.search(r":.*[Z+-]", value) for value in values)
        )
    fields = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _field, pattern)
    dates = pd.to_datetime(values, format=fields, utc="%z" in fields.lower())
    return dates if re.search("%[yYmbBdj]", fields) else dates - dates.normalize()


def _field(found: re.Match[str]) -> str:
    if found[2]:
        return _FIELDS.get(found[0]) or _FIELDS[found[2]]
    return (found[0] if found[1] is None else found[1] or "'").replace("%", "%%")
