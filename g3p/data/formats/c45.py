"""Quinlan's C4.5: rows in a `.data` or `.test` file, declared in the `.names` file beside it."""

import re
from pathlib import Path
from unicodedata import normalize

from g3p.data.formats.arff import Attribute, Rows, numbered_lines
from g3p.data.formats.source import Source, TextSource
from g3p.data.table import Table, notice
from g3p.errors import DataError

# While a line is split, an escaped character hides as a surrogate, which no decoded text holds.
_HIDING = {code: 0xDC00 + code for code in range(128)}
_REVEALING = {hidden: code for code, hidden in _HIDING.items()}


def c45_table(text: TextSource) -> Table | None:
    """The table, or None if no `.names` file declares it."""
    if not (names := _names_file(text.source.origin)):
        return None
    if not (declared := _declarations(TextSource(Source(str(names), names), text.encoding))):
        notice(f"{names} does not declare the columns in C4.5's way, so it is not used.")
        return None
    attributes, label, ignored = declared
    rows = Rows(attributes, text.source.name)
    with numbered_lines(text, _significant) as lines:
        for number, line in lines:
            rows.add(
                [None if each in ("?", "") else each for each in _values(line.removesuffix("."))], number
            )
    if not rows.lines:
        raise DataError(f"{text.source.name} is empty.")
    return Table(
        source=text.source.name,
        names=[attribute.name for attribute in attributes],
        fetch=rows.column,
        line_of=rows.lines.__getitem__,
        label=label,
        ignored=ignored,
        layout={"format": "C4.5", "encoding": text.encoding},
    )


def _names_file(data: Path | None) -> Path | None:
    found = re.fullmatch(r"(.+)\.(?:data|test)(?:\.gz|\.bz2|\.xz|\.zip)?", data.name, re.I) if data else None
    beside = [data.with_name(found[1] + suffix) for suffix in (".names", ".NAMES")] if data and found else []
    return next(filter(Path.is_file, beside), None)


def _declarations(text: TextSource) -> tuple[list[Attribute], str, frozenset[str]] | None:
    """The columns, the label and the columns to ignore; or None for prose, which many `.names` files hold."""
    content = "\n".join(map(_significant, text.lines()))
    # An entry ends at a full stop or, where that was left out, before the next line that declares a name.
    parts = re.split(r"\.(?:\s+|$)|\n(?=[^\n:,]*:)", content)
    classes, *entries = [entry for entry in map(str.strip, parts) if entry] or [""]
    if ":" in classes or not entries or any(entry.count(":") != 1 for entry in entries):
        return None
    kinds = [(_revealed(name), kind.strip()) for name, kind in (entry.split(":") for entry in entries)]
    attributes = [_attribute(name, kind) for name, kind in kinds]
    ignored = frozenset(name for name, kind in kinds if kind in ("ignore", "label"))
    names = {name for name, _ in kinds}
    if _revealed(classes) in names:  # C5.0 names the label, where C4.5 lists its classes
        return attributes, _revealed(classes), ignored
    label = "class" if "class" not in names else "class_"
    return [*attributes, Attribute.nominal(label, _values(classes))], label, ignored


def _attribute(name: str, kind: str) -> Attribute:
    if kind.lower() == "continuous":
        return Attribute(name, "numeric")
    if re.fullmatch(r"ignore|label|date|time|timestamp|discrete\s*\d*", kind):
        return Attribute(name, "text")
    return Attribute.nominal(name, _values(kind))


def _significant(line: str) -> str:
    """A line without its `|` comment, and with escaped characters hidden."""
    hidden = re.sub(r"\\(.)", lambda found: found[1].translate(_HIDING), line)
    return hidden.partition("|")[0].strip()


def _values(text: str) -> list[str]:
    return [_revealed(value) for value in text.split(",")]


def _revealed(text: str) -> str:
    return normalize("NFC", text.strip().translate(_REVEALING))
