"""Which rows make up which bag."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.ranges import offsets_of, reduce_ranges
from g3p.data.table import Table
from g3p.data.text import Text
from g3p.errors import DataError

NOT_A_ROW = "Fill it in or, if this is a row of units or totals, delete it."


@dataclass(frozen=True)
class Grouping:
    ids: NDArray[Any]  # per bag, in order of first appearance
    bag_of_row: NDArray[Any]  # per row of the source, a place in `ids`
    tabular: bool = False
    times: NDArray[np.int64] | None = None  # per row, to order each bag's by

    @classmethod
    def by_column(cls, table: Table, name: str, *, gaps: bool = False) -> "Grouping":
        """With `gaps`, the rows that have no id are a bag whose id is empty."""
        cells = table.take(name)
        text = Text.of(cells, {"?"})
        if (text.codes < 0).any():
            if gaps:
                return cls(np.array(["", *text.categories], dtype=object), text.codes + 1)
            where = table.where(int(text.codes.argmin()))
            raise DataError(f"{where}: the bag id in {name!r} is missing. {NOT_A_ROW}")
        ids = (
            pd.unique(cells.to_numpy())
            if cells.dtype.kind in "iu"
            else np.array(text.categories, dtype=object)
        )
        return cls(ids, text.codes)

    @classmethod
    def by_sizes(cls, sizes: NDArray[np.int64]) -> "Grouping":
        return cls(np.arange(1, len(sizes) + 1), np.repeat(np.arange(len(sizes)), sizes))

    @classmethod
    def row_by_row(cls, rows: int, numbers: NDArray[np.int64] | None = None) -> "Grouping":
        return cls(1 + (np.arange(rows) if numbers is None else numbers), np.arange(rows), tabular=True)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return offsets_of(np.bincount(self.bag_of_row, minlength=len(self.ids)))

    @cached_property
    def order(self) -> NDArray[np.int64] | None:
        """The source rows with each bag's side by side, or None if they are so already."""
        if self.times is not None:
            return np.lexsort((self.times, self.bag_of_row))
        if not (self.bag_of_row[1:] < self.bag_of_row[:-1]).any():
            return None
        # A stable argsort, five times as fast.
        return np.sort(self.bag_of_row.astype(np.int64) << 32 | np.arange(len(self.bag_of_row))) & 2**32 - 1

    def arranged(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return per_row if self.order is None else per_row.take(self.order)

    def all_arranged(self, columns: dict[Any, NDArray[Any]]) -> dict[Any, NDArray[Any]]:
        """Empties `columns` as it goes, so that the table is never in memory twice."""
        if self.order is None:
            return dict(columns)
        with ThreadPoolExecutor(2) as pool:
            return dict(pool.map(lambda key: (key, self.arranged(columns.pop(key))), list(columns)))

    def largest(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """Per bag, the largest value among its rows, passing over NaN."""
        return reduce_ranges(np.fmax, self.arranged(per_row), self.offsets[:-1], self.offsets[1:], empty=0)

    def first_row(self, bag: int) -> int:
        return int(np.argmax(self.bag_of_row == bag))

    def name(self, row: int) -> str:
        """How a message names the bag that holds a row."""
        return "the row" if self.tabular else f"bag {str(self.ids[self.bag_of_row[row]])!r}"
