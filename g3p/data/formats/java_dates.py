"""Dates in the patterns of Java's SimpleDateFormat, in which ARFF declares them."""

import re

import pandas as pd

_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j"}
_FIELDS |= {"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"}
_FIELDS |= {"z": "%Z", "Z": "%z", "X": "%z"}


def parse_dates(cells: pd.Index, pattern: str) -> pd.Index:
    """Dates or, if the pattern has no day, times since midnight. A misfit is a KeyError or ValueError."""
    if not pattern:
        return pd.to_datetime(
            cells, format="ISO8601", utc=any(re.search(r":.*[Z+-]", cell) for cell in cells)
        )
    fields = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _field, pattern)
    dates = pd.to_datetime(cells, format=fields, utc="%z" in fields.lower())
    return dates if re.search("%[yYmbBdj]", fields) else dates - dates.normalize()


def _field(found: re.Match[str]) -> str:
    if found[2]:
        return _FIELDS.get(found[0]) or _FIELDS[found[2]]
    return (found[0] if found[1] is None else found[1] or "'").replace("%", "%%")
