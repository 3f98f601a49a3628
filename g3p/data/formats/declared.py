"""Files that declare their columns: Weka's ARFF, with its dialect KEEL, and Quinlan's C4.5."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

import numpy as np

from g3p.data.formats.source import Source
from g3p.data.options import WEIGHT_NAME
from g3p.data.stored import Stored, Text
from g3p.data.table import Table, check_shape
from g3p.errors import DataError, listing, notice, suggestion
from g3p.records import replace

Field = str | None  # None is a missing value
Lines = Iterator[tuple[int, str]]

_QUOTED = r"""'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+\""""
_BEFORE_COMMA = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})\s*+|[^,]*+),", re.S)
_INDEXED = re.compile(r"([0-9]{1,9})\s(.+)", re.S)
_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(%)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A"}
_JAVA |= {"E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z"}
# While a line of C4.5 is split, an escaped character hides as a surrogate, which no decoded text holds.
_HIDING = {code: 0xDC00 + code for code in range(128)}
_REVEALING = {hidden: code for code, hidden in _HIDING.items()}


class _LineError(DataError):
    """A fault in the line being read, to which `_numbered_lines` adds its number."""


@dataclass
class _Attribute:
    name: str
    kind: Literal["numeric", "nominal", "text", "relational"]
    codes: dict[str, int] = field(default_factory=dict)  # as declared if nominal, as met if text
    inner: list["_Attribute"] = field(default_factory=list)
    pattern: str = ""  # of text that is declared as dates, in Java's notation

    @classmethod
    def nominal(cls, name: str, categories: Iterable[Any]) -> "_Attribute":
        distinct = dict.fromkeys(each for each in categories if each is not None)
        return cls(name, "nominal", {each: code for code, each in enumerate(distinct)})

    def encode(self, value: Field) -> float:
        """A value as a number or as the code of its category."""
        if value is None or self.kind == "relational":
            return math.nan
        if self.kind == "text":
            return self.codes.setdefault(value, len(self.codes))
        try:  # Python alone reads 1_0 as ten
            return self.codes[value] if self.kind == "nominal" else float(value.replace("_", "?"))
        except (ValueError, KeyError):
            problem = f"column {self.name!r} holds {value[:60]!r}, which does not fit its {self.kind} type."
            raise _LineError(problem + suggestion(value, self.codes)) from None


def is_arff(source: Source) -> bool:
    first = next((line for line in map(str.strip, source.lines()) if line and line[0] != "%"), "")
    return first.lower().startswith(("@relation", "@attribute"))


def arff_table(source: Source) -> Table:
    """In a relational file each line is a bag, whose rows are the lines within one of its values."""
    with _numbered_lines(source, _without_comment) as lines:
        declared, inputs, outputs = _header(lines)
        at = next((place for place, each in enumerate(declared) if each.kind == "relational"), len(declared))
        before, nested, after = declared[:at], declared[at : at + 1], declared[at + 1 :]
        weight, weighted = _Attribute(WEIGHT_NAME, "numeric"), False
        rows = _Rows(source, [*before, *(nested[0].inner if nested else ()), *after, weight])
        sizes: dict[float, int] = {}  # of the bags, by the code of their id or else by their line
        for number, line in lines:
            values, weighs = _row(line, declared)
            outer = [*_encoded(declared, values), weight.encode(weighs or "1")]
            weighted |= weighs is not None
            if not nested:
                rows.add(outer, number)
            elif (key := outer[0] if before else number) in sizes:
                raise _LineError(f"bag {values.get(0)!r} is there twice.")
            else:
                sizes[key] = len(bag := _bag(nested[0].inner, values, at))
                for row in bag:
                    rows.add(outer[:at] + row + outer[at + 1 :], number)
    table = rows.table("relational ARFF" if nested else "KEEL" if outputs else "ARFF")
    table.rename(table.names if weighted else table.names[:-1])
    _follow_keel(table, inputs, outputs)
    if nested:  # by Weka's convention the id comes first and the class last
        table.bag, table.sizes = (table.names[0], None) if before else (None, np.array([*sizes.values()]))
        table.label, table.label_last = table.names[-1 - weighted] if after else None, False
        alike = (each for each in after if each.kind == "nominal" and {*each.codes} == {*after[-1].codes})
        table.outputs = frozenset(each.name for each in (*alike, *after[-1:]))
    return table


def c45_table(source: Source) -> Table | None:
    """The rows of a `.data` or `.test` file, or None if no `.names` file beside it declares them."""
    path = Path(source.name).expanduser()
    found = re.fullmatch(r"(.+)\.(?:data|test)(?:\.gz|\.bz2|\.xz|\.zip)?", path.name, re.I)
    beside = [path.with_name(found[1] + suffix) for suffix in (".names", ".NAMES")] if found else []
    if not (names := next((each for each in beside if each.is_file()), None)):
        return None
    content = "\n".join(map(_c45_line, replace(source, name=str(names), path=names).lines()))
    # An entry ends at a full stop or, where that was left out, before the next line that declares a name.
    classes, *entries = [*filter(str.strip, re.split(r"\.(?:\s+|$)|\n(?=[^\n:,]*:)", content))] or [""]
    if ":" in classes or not entries or any(entry.count(":") != 1 for entry in entries):  # it is prose
        notice(f"{names} does not declare the columns in C4.5's way, so it is not used.")
        return None
    kinds = [(_revealed(name), kind.strip()) for name, kind in (entry.split(":") for entry in entries)]
    if (label := _revealed(classes)) not in dict(kinds):  # C5.0 names the label, where C4.5 lists its classes
        kinds.append((label := "class_" if "class" in dict(kinds) else "class", classes))
    rows = _Rows(source, [_c45_attribute(*each) for each in kinds])
    with _numbered_lines(source, _c45_line) as lines:
        for number, line in lines:
            words = map(_revealed, line.removesuffix(".").split(","))
            values = [None if each in ("?", "") else each for each in words]
            rows.add(_encoded(rows.attributes, _dense(values, len(kinds))), number)
    ignored = frozenset(name for name, kind in kinds if kind in ("ignore", "label"))
    return rows.table("C4.5", label=label, ignored=ignored)


def quote(text: str, *, always: bool = False) -> str:
    """A name or a value as ARFF writes it."""
    if not always and re.fullmatch(r"[\w.+-]+", text, re.A):
        return text
    escaped = re.sub(r"""[\\'"%]""", r"\\\g<0>", text)
    return "'" + escaped.translate({ord(each): "\\" + letter for letter, each in _ESCAPES.items()}) + "'"


class _Rows:
    """Rows as they are parsed, at eight bytes a value."""

    def __init__(self, source: Source, attributes: Sequence[_Attribute]) -> None:
        self.source, self.encoding, self.attributes = source.name, source.encoding, attributes
        self.lines, self.values = array("q"), array("d")

    def add(self, row: list[float], line: int) -> None:
        self.lines.append(line)
        check_shape(self.source, len(self.lines), len(row))
        self.values.fromlist(row)

    def table(self, format: str, **about: Any) -> Table:
        about |= {"names": [each.name for each in self.attributes], "line_of": self.lines.__getitem__}
        about["layout"] = {"format": format, "encoding": self.encoding}
        return Table(source=self.source, fetch=self._column, **about)

    def _column(self, place: int, as_text: bool) -> Stored:
        attribute, values = self.attributes[place], np.frombuffer(self.values)[place :: len(self.attributes)]
        if attribute.kind == "numeric":
            return values
        codes = np.where(values < len(attribute.codes), values, -1).astype(np.int32)
        text = Text(codes, list(attribute.codes), "categories")[:]
        try:
            return text if as_text else text.renamed(_in_iso(text.categories, attribute.pattern))
        except (ValueError, re.error):
            problem = f"{attribute.name!r} does not fit its date format {attribute.pattern!r}"
            raise DataError(f"{self.source}: {problem}. Mend either, or give --nominal.") from None


@contextmanager
def _numbered_lines(source: Source, significant: Callable[[str], str]) -> Iterator[Lines]:
    """The significant part of each line that has one."""
    number = 0
    try:
        numbered = enumerate(map(significant, source.lines()), 1)
        yield ((number := place, line) for place, line in numbered if line)
    except _LineError as error:
        raise DataError(f"{source.name}, line {number}: {error}") from None


def _header(lines: Lines) -> tuple[list[_Attribute], list[Field], list[Field]]:
    """The attributes, and KEEL's inputs and outputs."""
    declared, lists = list[_Attribute](), {"@input": list[Field](), "@output": []}
    current = declared  # or those within the relational attribute
    for _, line in lines:
        word, rest = [*line.split(maxsplit=1), ""][:2]
        if (keyword := word.lower().removesuffix("s")) == "@attribute":
            current.append(attribute := _attribute(rest))
            if attribute.kind == "relational":
                if any(each.kind == "relational" and each is not attribute for each in declared):
                    raise _LineError("only one attribute can be relational: the one that holds a bag's rows.")
                current = attribute.inner
        elif keyword == "@end":
            current = declared
        elif keyword in lists:
            lists[keyword] += map(_value, _split(rest))
        elif keyword == "@data" and current is declared and declared:
            return declared, lists["@input"], lists["@output"]
        elif keyword != "@relation":
            raise _LineError(f"expected @attribute, or @data after them all, and not {word[:40]!r}.")
    raise _LineError("the file ends before @data. Is it truncated?")


def _attribute(text: str) -> _Attribute:
    if (found := re.fullmatch(rf"({_QUOTED}|[^\s{{]++)\s*+(.+)", text, re.S)) is None:
        raise _LineError("@attribute needs a name and a type.")
    name, kind = _value(found[1]) or found[1], found[2]
    if kind.startswith("{") and kind.endswith("}"):
        return _Attribute.nominal(name, map(_value, _split(kind[1:-1])))
    if (word := re.split(r"[\s\[]", kind.lower())[0]) in ("numeric", "real", "integer", "relational"):
        return _Attribute(name, "relational" if word == "relational" else "numeric")
    if word in ("string", "date"):
        return _Attribute(name, "text", pattern=_value(kind[len(word) :]) or "" if word == "date" else "")
    raise _LineError(f"{name!r} has the unknown type {kind[:40]!r}. A name with spaces needs quotes.")


def _follow_keel(table: Table, inputs: list[Field], outputs: list[Field]) -> None:
    """The first output is the label. Nothing is learnt from another, nor from what is not an input."""
    labels = list(filter(None, map(table.match, outputs)))
    table.label, table.outputs = next(iter(labels), None), frozenset(labels)
    # Published files have stray words after a name, as in `X real`.
    wanted = {table.match(name, *name.split()[:1]) for name in inputs if name} - {None}
    table.ignored = frozenset(table.names).difference(wanted or table.names, labels, [WEIGHT_NAME])
    if table.ignored:
        notice(f"{table.source} does not have {listing(sorted(table.ignored))} among its @inputs.")


def _bag(attributes: list[_Attribute], values: dict[int, Field], place: int) -> list[list[float]]:
    """The rows that a line holds within its value at some place."""
    if not (lines := [*filter(None, map(str.strip, (values.get(place) or "").split("\n")))]):
        raise _LineError(f"bag {values.get(0)!r} is empty. A bag needs at least one row.")
    return [_encoded(attributes, _row(line, attributes)[0]) for line in lines]


def _encoded(attributes: Sequence[_Attribute], values: dict[int, Field]) -> list[float]:
    """What a sparse row leaves out is zero, or the first category."""
    pairs = enumerate(attributes)
    return [each.encode(values.get(at)) if at in values or each.kind == "text" else 0 for at, each in pairs]


def _row(line: str, attributes: Sequence[_Attribute]) -> tuple[dict[int, Field], str | None]:
    """Its values by place, as a sparse row such as `{1 x, 3 'y z'}` has them; and any `{weight}` after it."""
    start, weight, width = line.rfind("{"), None, len(attributes)
    if start > 0 and (found := re.fullmatch(r"\{([^,'\"}]*)\}", line[start:])):
        line, weight = line[:start].rstrip().removesuffix(","), found[1].strip()
    if not line.startswith("{"):
        return _dense(list(map(_value, _split(line, width))), width), weight
    pairs = [_INDEXED.fullmatch(each.strip()) for each in _split(line[1:-1], 0) if each]
    values = {int(pair[1]): _value(pair[2]) for pair in pairs if pair}
    if not line.endswith("}") or len(values) < len(pairs):
        raise _LineError("a sparse row is like {0 a, 3 b}, with each index once. Is the file truncated?")
    if max(values, default=0) >= width:
        raise _LineError(f"there is no attribute {max(values)}; they are numbered from 0 to {width - 1}.")
    return values, weight


def _dense(values: list[Field], width: int) -> dict[int, Field]:
    if len(values) != width:
        cut = " Is the file truncated?" * (len(values) < width)
        raise _LineError(f"the row has {len(values)} values, but {width} are declared.{cut}")
    return dict(enumerate(values))


def _split(text: str, least: int = 2) -> list[str]:
    """Values between commas or, if those give too few, between spaces too. A last comma may close a row."""
    words = _BEFORE_COMMA.findall(text + ",") if "'" in text or '"' in text else text.split(",")
    count = len(words) - (not words[-1])
    if count < least <= len(spaced := re.findall(rf"{_QUOTED}|[^\s,]+", text, re.S)):
        return spaced
    return words[: max(count, least)]


def _value(word: str) -> Field:
    if not (word := word.strip()).startswith(("'", '"')):
        return None if word in ("?", "<null>", "") else word
    if not re.fullmatch(_QUOTED, word, re.S):
        raise _LineError("a quote is left open, or text follows it. Is the file truncated?")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1], flags=re.S)


def _without_comment(line: str) -> str:
    marks = (found.start() for found in (_COMMENT.finditer(line) if "%" in line else ()) if found[1])
    return line[: next(marks, None)].strip()


def _in_iso(values: list[str], pattern: str) -> list[str]:
    """Dates of a pattern in Java's notation, or times if it has no day, in the form of ISO 8601."""

    def translated(found: re.Match[str]) -> str:
        if found[2]:
            return _JAVA.get(found[0]) or _JAVA.get(found[2], "\0")
        return (found[0] if found[1] is None else found[1] or "'").replace("%", "%%")

    fields = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translated, pattern)
    if not fields or "\0" in fields:  # a field that only Java has, so the values must speak for themselves
        return values
    moments = (datetime.strptime(each, fields) for each in values)
    if not re.search("%[yYmbBdj]", fields):
        return [str(each.time()) for each in moments]
    return [str(each.astimezone(UTC) if each.tzinfo else each) for each in moments]


def _c45_attribute(name: str, kind: str) -> _Attribute:
    if kind.lower() == "continuous":
        return _Attribute(name, "numeric")
    if re.fullmatch(r"ignore|label|date|time|timestamp|discrete\s*\d*", kind):
        return _Attribute(name, "text")
    return _Attribute.nominal(name, map(_revealed, kind.split(",")))


def _c45_line(line: str) -> str:
    """A line without its `|` comment, and with escaped characters hidden."""
    return re.sub(r"\\(.)", lambda found: found[1].translate(_HIDING), line).partition("|")[0].strip()


def _revealed(text: str) -> str:
    return normalize("NFC", text.strip().translate(_REVEALING))
