"""Weka's ARFF, flat or relational, dense or sparse; and KEEL's `.dat`, which is a dialect of it."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from g3p.data.formats.source import TextSource
from g3p.data.options import WEIGHT_NAME
from g3p.data.stored import Stored, Text
from g3p.data.table import Table, check_shape, listing, notice
from g3p.errors import DataError, suggestion

Field = str | None  # None is a missing value
Lines = Iterator[tuple[int, str]]

_MISSING = ("?", "<null>", "")
_QUOTED = r"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+\""""
_VALUE = re.compile(rf"""\s*+((?:{_QUOTED})\s*+|(?!['"])[^,]*+)(,|$)""", re.S)
_SPACED_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^\s,]++)(\s*+,|\s++|$)""", re.S)
_SPARSE_VALUE = re.compile(rf"""\s*+(\d{{1,9}}\s++(?:(?:{_QUOTED})\s*+|(?!['"])[^,]++))(,|$)""", re.S | re.A)
_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(%)")
_DECLARATION = re.compile(rf"""({_QUOTED}|[^\s{{'"][^\s{{]*+)\s*+(.*)""", re.S)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A"}
_JAVA |= {"E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z"}


class LineError(DataError):
    """A fault in the line being read, to which `numbered_lines` adds its number."""


@contextmanager
def numbered_lines(text: TextSource, significant: Callable[[str], str]) -> Iterator[Lines]:
    """The significant part of each line that has one."""
    number = 0

    def lines() -> Lines:
        nonlocal number
        for number, line in enumerate(map(significant, text.lines()), 1):
            if line:
                yield number, line

    try:
        yield lines()
    except LineError as error:
        raise DataError(f"{text.source.name}, line {number}: {error}") from None


@dataclass
class Attribute:
    name: str
    kind: Literal["numeric", "nominal", "text", "relational"]
    codes: dict[str, int] = field(default_factory=dict)  # as declared if nominal, as met if text
    inner: list["Attribute"] = field(default_factory=list)
    pattern: str = ""  # of text that is declared as dates, in Java's notation

    @classmethod
    def nominal(cls, name: str, categories: Iterable[str]) -> "Attribute":
        return cls(name, "nominal", {each: code for code, each in enumerate(dict.fromkeys(categories))})

    def encode(self, value: Field) -> float:
        """A value as a number or as the code of its category."""
        if value is None or self.kind == "relational":
            return math.nan
        try:
            if self.kind == "numeric":
                return float(value.replace("_", "?"))  # Python alone reads 1_0 as ten
            return (
                self.codes[value] if self.kind == "nominal" else self.codes.setdefault(value, len(self.codes))
            )
        except (ValueError, KeyError):
            wanted = (
                "a number." if self.kind == "numeric" else f"a declared value.{suggestion(value, self.codes)}"
            )
            raise LineError(f"column {self.name!r} holds {value[:60]!r}, which is not {wanted}") from None


class Rows:
    """Rows as they are parsed, at eight bytes a value."""

    def __init__(self, attributes: Sequence[Attribute], source: str) -> None:
        self.attributes, self.source = attributes, source
        self.lines, self._cells = array("q"), array("d")
        # What a sparse row leaves out is zero, or the first category.
        self._blank = array("d", (math.nan if each.kind == "text" else 0 for each in attributes))

    def add(self, values: Sequence[Field] | dict[int, Field], line: int) -> None:
        """A row's values in order, or those of a sparse row by their places."""
        row, width = self._blank[:], len(self._blank)
        if not isinstance(values, dict) and len(values) != width:
            cut = " Is the file truncated?" if len(values) < width else ""
            raise LineError(f"the row has {len(values)} values, but {width} are declared.{cut}")
        for place, value in values.items() if isinstance(values, dict) else enumerate(values):
            if place >= width:
                raise LineError(f"there is no attribute {place}; they are numbered from 0 to {width - 1}.")
            row[place] = self.attributes[place].encode(value)
        self.lines.append(line)
        check_shape(self.source, len(self.lines), width)
        self._cells.extend(row)

    def column(self, place: int, as_text: bool = True) -> Stored:
        attribute = self.attributes[place]
        values = np.frombuffer(self._cells).reshape(-1, len(self.attributes))[:, place]
        if attribute.kind == "numeric":
            return values
        codes = np.where(values < len(attribute.codes), values, -1).astype(np.int32)
        text = Text(codes, list(attribute.codes), "categories")[:]
        try:
            return text if as_text else text.renamed(_in_iso(text.categories, attribute.pattern))
        except (ValueError, re.error):
            raise DataError(
                f"Column {attribute.name!r} of {self.source} does not fit its date format "
                f"{attribute.pattern!r}. Mend the one or the other, or name the column with --nominal."
            ) from None


def is_arff(text: TextSource) -> bool:
    first = next((line for line in map(str.strip, text.lines()) if line and line[0] != "%"), "")
    return first.lower().startswith(("@relation", "@attribute"))


def arff_table(text: TextSource) -> Table:
    """In a relational file each line is a bag, whose rows are the lines within one of its values."""
    source, sizes, weighted = text.source.name, list[int](), False
    with numbered_lines(text, _without_comment) as lines:
        declared, inputs, outputs = _header(lines)
        nested = next((place for place, each in enumerate(declared) if each.kind == "relational"), None)
        outer, weights = Rows(declared, source), Rows([Attribute(WEIGHT_NAME, "numeric")], source)
        inner = outer if nested is None else Rows(declared[nested].inner, source)
        for number, line in lines:
            values, weight = _row(line, len(declared))
            outer.add(values, number)
            weights.add([weight or "1"], number)
            weighted |= weight is not None
            if nested is not None:
                sizes.append(_add_bag(inner, values, nested, number))
    if not inner.lines:
        raise DataError(f"{source} has no rows after @data.")
    columns = [(outer, place) for place in range(len(declared))] + [(weights, 0)] * weighted
    if nested is not None:
        columns[nested : nested + 1] = [(inner, place) for place in range(len(inner.attributes))]

    def fetch(place: int, as_text: bool) -> Stored:
        rows, at = columns[place]
        values = rows.column(at, as_text)
        return values if nested is None or rows is inner else values[np.repeat(np.arange(len(sizes)), sizes)]

    table = Table(
        source=source,
        names=[rows.attributes[place].name for rows, place in columns],
        fetch=fetch,
        line_of=inner.lines.__getitem__,
        layout={"format": "KEEL" if outputs else "ARFF", "encoding": text.encoding},
    )
    _follow_keel(table, inputs, outputs)
    if nested is not None:
        _describe_bags(table, outer, nested, sizes)
    return table


def quote(text: str, *, always: bool = False) -> str:
    """A name or a value as ARFF writes it."""
    if not always and re.fullmatch(r"[\w.+-]+", text, re.A):
        return text
    escaped = re.sub(r"""[\\'"%]""", r"\\\g<0>", text)
    for letter, character in _ESCAPES.items():
        escaped = escaped.replace(character, "\\" + letter)
    return f"'{escaped}'"


def _header(lines: Lines) -> tuple[list[Attribute], list[Field], list[Field]]:
    """The attributes, and KEEL's inputs and outputs."""
    declared, inputs, outputs = list[Attribute](), list[Field](), list[Field]()
    current = declared  # or those within the relational attribute
    for _, line in lines:
        keyword, rest = [*line.split(maxsplit=1), ""][:2]
        match keyword.lower().removesuffix("s"):
            case "@attribute":
                current.append(attribute := _attribute(rest))
                if attribute.kind == "relational":
                    if current is not declared or sum(each.kind == "relational" for each in declared) > 1:
                        raise LineError("only one attribute can be relational: the one that holds the rows.")
                    current = attribute.inner
            case "@end":
                current = declared
            case "@input":
                inputs += _split(rest)
            case "@output":
                outputs += _split(rest)
            case "@data" if current is declared and declared:
                return declared, inputs, outputs
            case other if other != "@relation":
                raise LineError(f"expected @attribute, or @data after them all, and not {keyword[:40]!r}.")
    raise LineError("the file ends before @data. Is it truncated?")


def _attribute(text: str) -> Attribute:
    if (found := _DECLARATION.fullmatch(text)) is None:
        raise LineError("@attribute needs a name and a type.")
    name, kind = _unquoted(found[1]), found[2]
    if kind.startswith("{") and kind.endswith("}"):
        return Attribute.nominal(name, (each for each in _split(kind[1:-1].strip()) if each is not None))
    match re.split(r"[\s\[]", kind.lower())[0]:
        case "numeric" | "real" | "integer":
            return Attribute(name, "numeric")
        case "date":
            return Attribute(name, "text", pattern=_unquoted(kind[len("date") :].strip()))
        case "string":
            return Attribute(name, "text")
        case "relational":
            return Attribute(name, "relational")
    raise LineError(
        f"attribute {name!r} has the type {kind[:40]!r}, which is not numeric, string, date, relational or "
        "a {list}. A name with spaces needs quotes."
    )


def _add_bag(inner: Rows, values: list[Field] | dict[int, Field], nested: int, line: int) -> int:
    """Add the rows of a bag, and count them."""
    by_place = values if isinstance(values, dict) else dict(enumerate(values))
    if not (rows := list(filter(None, map(str.strip, (by_place.get(nested) or "").split("\n"))))):
        raise LineError(f"bag {by_place.get(0)!r} is empty. A bag needs at least one row.")
    for row in rows:
        inner.add(_row(row, len(inner.attributes))[0], line)
    return len(rows)


def _follow_keel(table: Table, inputs: list[Field], outputs: list[Field]) -> None:
    """The first output is the label. Nothing is learnt from another, nor from what is not an input."""
    labels = list(filter(None, map(table.match, outputs)))
    table.label, table.outputs = next(iter(labels), None), frozenset(labels)
    # Published files have stray words after a name, as in `X real`.
    wanted = {table.match(name, *name.split()[:1]) for name in inputs if name} - {None}
    if others := frozenset(table.names).difference(wanted or table.names, labels, [WEIGHT_NAME]):
        table.ignored = others
        notice(f"{table.source} does not have {listing(sorted(others))} among its @inputs.")


def _describe_bags(table: Table, outer: Rows, nested: int, sizes: list[int]) -> None:
    """By Weka's convention the id comes first and the class last."""
    table.layout["format"], table.label_last = "relational ARFF", False
    if after := outer.attributes[nested + 1 :]:
        table.label = after[-1].name.strip()
        alike = (
            each for each in after if each.kind == "nominal" and each.codes.keys() == after[-1].codes.keys()
        )
        table.outputs = frozenset([table.label, *(each.name for each in alike)])
    if nested == 0:
        table.sizes = np.array(sizes, np.int64)
        return
    table.bag, ids = table.names[0], Text.of(outer.column(0))
    if (repeated := ids.counts() > 1).any():
        code = int(repeated.argmax())
        line = outer.lines[np.flatnonzero(ids.codes == code)[1]]
        raise DataError(f"{table.source}, line {line}: bag {ids.categories[code]!r} is there twice.")


def _without_comment(line: str) -> str:
    marks = (found.start() for found in (_COMMENT.finditer(line) if "%" in line else ()) if found[1])
    return line[: next(marks, None)].strip()


def _row(line: str, width: int) -> tuple[list[Field] | dict[int, Field], str | None]:
    """Its values, which a sparse row such as `{1 x, 3 'y z'}` has by place; and any `{weight}` after it."""
    start, weight = line.rfind("{"), None
    if start > 0 and (found := re.fullmatch(r"\{([^,'\"}]*)\}", line[start:])):
        line, weight = line[:start].rstrip().removesuffix(","), found[1].strip()
    if not line.startswith("{"):
        return _split(line, width), weight
    if not line.endswith("}"):
        raise LineError("a sparse row lacks its closing brace. Is the file truncated?")
    inside = line[1:-1].strip().removesuffix(",")
    pairs = [each.split(maxsplit=1) for each in _scan(inside, _SPARSE_VALUE)]
    values = {int(place): _value("".join(value)) for place, *value in pairs}
    if len(values) < len(pairs) or (inside and not pairs):
        raise LineError("a sparse row must hold pairs of an index and a value, each index once.")
    return values, weight


def _split(text: str, expected: int | None = None) -> list[Field]:
    """Values between commas or, if those give too few, between spaces too. A last comma may close a row."""
    words = _scan(text, _VALUE) if "'" in text or '"' in text else text.split(",")
    if text.endswith(",") and (expected is None or len(words) == expected + 1):
        words = words[:-1]
    elif len(words) < (expected or 2):
        words = _scan(text.removesuffix(","), _SPACED_VALUE) or words
    if not words:
        raise LineError("a quote is left open, or text follows it. Is the file truncated?")
    return list(map(_value, words))


def _scan(text: str, pattern: re.Pattern[str]) -> list[str]:
    """The values that make up a text, or none if they do not."""
    words, position = [], 0
    while found := pattern.match(text, position):
        words.append(found[1])
        if not found[2]:
            return words
        position = found.end()
    return []


def _value(word: str) -> Field:
    return None if (word := word.strip()) in _MISSING else _unquoted(word)


def _unquoted(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1], flags=re.S)


def _in_iso(values: list[str], pattern: str) -> list[str]:
    """Dates of a pattern in Java's notation, or times if it has no day, in the form of ISO 8601."""

    def translated(found: re.Match[str]) -> str:
        if found[2]:
            return _JAVA.get(found[0]) or _JAVA.get(found[2], "\0")
        return (found[0] if found[1] is None else found[1] or "'").replace("%", "%%")

    fields = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translated, pattern)
    if not fields or "\0" in fields:  # a field that only Java has, so the values must speak for themselves
        return values
    moments, dated = (datetime.strptime(each, fields) for each in values), re.search("%[yYmbBdj]", fields)
    return [
        str((each.astimezone(UTC) if each.tzinfo else each) if dated else each.time()) for each in moments
    ]
