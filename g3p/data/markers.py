"""Telling `--missing TEXT`, for every column, from `--missing COLUMN=TEXT`."""

import re
import warnings
from collections.abc import Sequence

from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import G3PWarning, suggestion
from g3p.records import replace


def with_markers(options: Options, tables: Sequence[Table]) -> Options:
    """The options with each marker that names a column moved to `missing_in`."""
    everywhere: list[str] = []
    by_column = [_split(marker, tables) for marker in options.remembered.get("missing_in", ())]
    for marker in options.missing:
        settled = marker in options.remembered.get("missing", ())
        if not settled and (found := _split(marker, tables)):
            by_column.append(found)
            continue
        everywhere.append(marker)
        if not settled and (name := re.match(r"(\w[^=<>!]*)=", marker)):
            hint = suggestion(name[1], (each for table in tables for each in table.names))
            message = (
                f"--missing {marker}: there is no column {name[1]!r}, so the whole is taken as the text."
            )
            warnings.warn(message + hint, G3PWarning, stacklevel=2)
    return replace(options, missing=everywhere, missing_in=tuple(dict.fromkeys(filter(None, by_column))))


def _split(marker: str, tables: Sequence[Table]) -> tuple[str, str] | None:
    """A column's name may itself hold `=`, so each is tried, from the last."""
    for sign in reversed(list(re.finditer("=", marker))):
        for table in tables:
            if name := table.match(marker[: sign.start()]):
                return name, marker[sign.end() :].strip()
    return None
