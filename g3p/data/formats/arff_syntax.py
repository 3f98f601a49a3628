"""The words of ARFF and of KEEL, its dialect: quoting, lists of values, and declarations."""

import re

from g3p.data.formats.declared import Attribute, Cell, LineError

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


def split_values(text: str, expected: int | None = None) -> list[Cell]:
    """Values between commas or, if those give too few, between spaces too. A last comma may close a row."""
    if "'" not in text and '"' not in text:
        values: list[Cell] = [None if word in MISSING else word for word in map(str.strip, text.split(","))]
    else:
        values = _scan(text, _VALUE) or []
    if text.endswith(",") and (expected is None or len(values) == expected + 1):
        return values[:-1]
    if len(values) < (expected or 2):
        values = _scan(text.removesuffix(","), _SPACED_VALUE) or values
    if not values:
        raise LineError("a quote is left open, or text follows it. Is the file truncated?")
    return values


def split_sparse(text: str) -> dict[int, Cell]:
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
            name, (level for level in split_values(kind[1:-1].strip()) if level is not None)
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


def _scan(text: str, pattern: re.Pattern[str]) -> list[Cell] | None:
    values, position = [], 0
    while found := pattern.match(text, position):
        values.append(_value(found[1], found[2]))
        if not found[3]:
            return values
        position = found.end()
    return None


def _value(quoted: str | None, bare: str) -> Cell:
    if quoted is not None:
        return _unquote(quoted)
    return None if bare.strip() in MISSING else bare.strip()


def _unquote(quoted: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), quoted[1:-1], flags=re.S)
