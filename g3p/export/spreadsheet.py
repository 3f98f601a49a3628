"""CSV in which a spreadsheet takes no text for a formula."""

import csv
import re
from types import SimpleNamespace
from typing import Any

import pandas as pd

from g3p.rules.printing import NUMERAL

_FORMULA = re.compile(r"\s*(=|[+\-@].)|[\t\r]", re.DOTALL)


def safe_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """The table without its index. Text that could start a formula gets an apostrophe before it."""
    return verbatim_csv(table.apply(_escaped_column).rename(columns=_escaped), header=header)


def verbatim_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """The table without its index, with every value as it is."""
    lines: list[str] = []
    # The writer quotes a value with a carriage return only if its own line ending has one.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows([table.columns] * header)
    dates = dict.fromkeys(table.select_dtypes(["datetime", "datetimetz"]), str)  # days print with no 00:00:00
    columns = table.astype(dates).astype(object).where(table.notna(), None).to_numpy().T
    writer.writerows(zip(*columns, strict=True))
    return "".join([f"{line[:-2]}\n" for line in lines])


def _escaped_column(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    firsts = column.str[:1].dropna().unique() if isinstance(column.dtype, pd.StringDtype) else "="
    return column.map(_escaped) if any(_FORMULA.match(f"{first}=") for first in firsts) else column


def _escaped(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not NUMERAL.fullmatch(value)
    return f"'{value}" if risky else value
