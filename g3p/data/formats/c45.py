"""Quinlan's C4.5: rows in a `.data` or `.test` file, declared in the `.names` file beside it."""

import logging
import re
from pathlib import Path
from unicodedata import normalize

from g3p.data.formats.arff import Attribute, LineError, Rows
from g3p.data.formats.source import Source, TextSource
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import DataError

log = logging.getLogger(__name__)

_ESCAPED = re.compile(r"\\(.)")
# While a line is split, an escaped character hides as a surrogate, which no decoded text holds.
_HIDDEN = 0xDC00


def c45_table(text: TextSource, options: Options) -> Table | None:
    """The table, or None if no `.names` file declares it."""
    names = _names_file(text.source.origin)
    declared = names and _declarations(TextSource.of(Source(str(names), names), options))
    if not declared:
        if names:
            log.info("%s does not declare the columns in C4.5's way, so it is not used.", names)
        return None
    attributes, label, ignored = declared
    rows = Rows(attributes, text.source.name)
    with text.open() as file:
        for number, line in enumerate(map(_significant, text.lines(file)), 1):
            try:
                if line:
                    rows.add(
                        [None if value in ("?", "") else value for value in _cells(line.removesuffix("."))],
                        number,
                    )
            except LineError as error:
                raise DataError(f"{text.source.name}, line {number}: {error}") from None
    if not len(rows):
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
    with text.open() as file:
        content = "\n".join(map(_significant, text.lines(file)))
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
    return [*attributes, Attribute.nominal(label, _cells(classes))], label, ignored


def _attribute(name: str, kind: str) -> Attribute:
    if kind.lower() == "continuous":
        return Attribute(name, "numeric")
    if re.fullmatch(r"ignore|label|date|time|timestamp|discrete\s*\d*", kind):
        return Attribute(name, "text")
    return Attribute.nominal(name, _cells(kind))


def _significant(line: str) -> str:
    """A line without its `|` comment, and with escaped characters hidden."""
    hidden = _ESCAPED.sub(
        lambda found: chr(_HIDDEN + ord(found[1])) if found[1].isascii() else found[1], line
    )
    return hidden.partition("|")[0].strip()


def _cells(text: str) -> list[str]:
    return [_revealed(value) for value in text.split(",")]


def _revealed(text: str) -> str:
    text = text.strip()
    return (
        text
        if text.isascii()
        else normalize("NFC", text.translate({_HIDDEN + code: code for code in range(128)}))
    )
