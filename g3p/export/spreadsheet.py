"""CSV in which a spreadsheet takes no text for a formula.

A table is a DataFrame or a dict of columns, so that `g3p predict` need not import pandas.
"""

import csv
import re
from types import SimpleNamespace
from typing import Any

import numpy as np

from g3p.rules.printing import NUMERAL

_FORMULA = re.compile(r"\s*(=|[+\-@].)|[\t\r]", re.DOTALL)
_UNITS: Any = ("D", "s", "ms", "us", "ns")


def safe_csv(table: Any, *, header: bool = True) -> str:
    """The table without its index. Text that could start a formula gets an apostrophe before it."""
    columns = [map(_escaped, [name] * header + csv_values(column)) for name, column in table.items()]
    lines: list[str] = []
    # The writer quotes a value with a carriage return only if its own line ending has one.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(zip(*columns, strict=True))
    return "".join([f"{line[:-2]}\n" for line in lines])


def csv_values(column: Any) -> list[Any]:
    """Python's own values, with None for a missing one. Dates have no more digits than they need."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        missing = np.isnat(dates := np.asarray(column))
        exact = (unit for unit in _UNITS if (missing | (dates.astype(f"M8[{unit}]") == dates)).all())
        texts = np.datetime_as_string(dates, next(exact)).tolist()
        return [None if each == "NaT" else each.replace("T", " ") for each in texts]
    missing = column.isna() if hasattr(column, "isna") else column != column
    return np.where(missing, np.array(None), np.asarray(column.astype(object))).tolist()


def _escaped(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not NUMERAL.fullmatch(cell)
    return f"'{cell}" if risky else cell
