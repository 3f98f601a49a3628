"""Rows of formats that declare their attributes first: ARFF, KEEL and C4.5."""

import math
import warnings
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from g3p.data.formats.java_dates import parse_dates
from g3p.data.limits import check_shape
from g3p.errors import DataError, G3PWarning, suggestion

Cell = str | None
"""None is a missing cell."""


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
    def nominal(cls, name: str, levels: Iterable[str]) -> "Attribute":
        return cls(name, "nominal", {level: code for code, level in enumerate(dict.fromkeys(levels))})

    def encode(self, cell: Cell) -> float:
        """A cell as a number or as the code of its level."""
        if cell is None:
            return math.nan
        if self.kind == "numeric":
            try:
                return float(cell.replace("_", "?"))  # Python alone reads 1_0 as ten
            except ValueError:
                raise LineError(f"column {self.name!r} holds {cell[:60]!r}, which is not a number.") from None
        if self.kind == "nominal" and cell not in self.codes:
            hint = suggestion(cell, self.codes)
            raise LineError(f"column {self.name!r} holds {cell[:60]!r}, which is not a declared value.{hint}")
        return self.codes.setdefault(cell, len(self.codes))


class Rows:
    """Rows as they are parsed, at eight bytes a cell."""

    def __init__(self, attributes: Sequence[Attribute], source: str) -> None:
        self.attributes, self.source = attributes, source
        self.lines = array("q")
        self._cells = array("d")

    def __len__(self) -> int:
        return len(self.lines)

    def add(self, cells: Sequence[Cell], line: int) -> None:
        if len(cells) != len(self.attributes):
            cut = " Is the file truncated?" if len(cells) < len(self.attributes) else ""
            raise LineError(f"the row has {len(cells)} values, but {len(self.attributes)} are declared.{cut}")
        self._append(array("d", map(Attribute.encode, self.attributes, cells)), line)

    def add_sparse(self, cells: dict[int, Cell], line: int) -> None:
        """A cell that is left out is zero, or the first level."""
        row = array("d", bytes(8 * len(self.attributes)))
        for place, cell in cells.items():
            if place >= len(row):
                raise LineError(f"there is no attribute {place}; they are numbered from 0 to {len(row) - 1}.")
            row[place] = self.attributes[place].encode(cell)
        for place in self._texts:
            if place not in cells:
                row[place] = math.nan
        self._append(row, line)

    def column(self, place: int, as_text: bool = True) -> pd.Series:
        attribute = self.attributes[place]
        cells = np.frombuffer(self._cells).reshape(-1, len(self.attributes))[:, place]
        if attribute.kind == "numeric":
            return pd.Series(cells, copy=False)
        codes = np.where(cells < len(attribute.codes), cells, -1).astype(np.int32)
        levels = pd.Index(list(attribute.codes), dtype=object)
        if attribute.pattern is not None and not as_text:
            try:
                return pd.Series(parse_dates(levels, attribute.pattern).array.take(codes, allow_fill=True))
            except (KeyError, ValueError):
                message = f"Column {attribute.name!r} of {self.source} does not fit its date format"
                warnings.warn(f"{message} {attribute.pattern!r}, and is read as text.", G3PWarning, 2)
        return pd.Series(pd.Categorical.from_codes(codes, levels))

    @cached_property
    def _texts(self) -> list[int]:
        return [place for place, attribute in enumerate(self.attributes) if attribute.kind == "text"]

    def _append(self, row: "array[float]", line: int) -> None:
        check_shape(self.source, len(self) + 1, len(row))
        self._cells.extend(row)
        self.lines.append(line)
