"""Splitting delimited text into columns, a block of lines at a time.

pandas does the work, on a few threads. Given the whole file at once, it would need much more memory. It pads
a short row in silence, so each block's delimiters are counted.
"""

import io
import os
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from g3p.data.limits import check_shape

BLOCK_BYTES = 2**23
THREADS = min(4, os.cpu_count() or 1)
# Asked for Arrow strings by name, pandas makes no Python object for each cell.
TEXT = "large_string[pyarrow]" if pd.StringDtype().storage == "pyarrow" else "str"


class Columns(NamedTuple):
    cells: list[pd.Series]
    regular: bool  # every row is sure to have had the right number of fields


@dataclass(frozen=True, kw_only=True)
class Splitter:
    source: str
    delimiter: str
    decimal: str
    width: int
    fields: int  # per row: `width`, and the empty ones that some programs add
    textual: Set[int]  # the other columns are numbers, unless a cell is neither a number nor a gap
    gaps: Collection[str]
    seen_gaps: Collection[str]  # those in the first rows; pandas is quicker with fewer

    def split(self, blocks: Iterable[bytes], expected_rows: int) -> Columns:
        columns = [_Column(expected_rows) for _ in range(self.width)]
        regular = True
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            for block in self._split_each(blocks):
                regular &= block.regular
                check_shape(self.source, columns[0].rows + len(block.cells[0]), self.width)
                for column, cells in zip(columns, block.cells, strict=True):
                    column.extend(cells)
        return Columns([column.series() for column in columns], regular)

    def _split_each(self, blocks: Iterable[bytes]) -> Iterator[Columns]:
        pending: deque[Future[Columns]] = deque()
        with ThreadPoolExecutor(THREADS) as pool:
            for block in blocks:
                pending.append(pool.submit(self._split_block, block))
                if len(pending) > THREADS:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _split_block(self, block: bytes) -> Columns:
        cells = self._parse(block, self.seen_gaps)
        if not all(place in self.textual or is_numeric(cells[place]) for place in range(self.width)):
            cells = self._parse(block, self.gaps)
        delimiters = _count(block, self.delimiter)
        if b'"' in block:
            delimiters -= sum(self._quoted_delimiters(cells[place]) for place in self.textual)
        # A first row that is too long becomes pandas' index; a later one is its error.
        shifted = not cells[0].index.equals(pd.RangeIndex(len(cells[0])))
        surplus = shifted or any(series.notna().any() for series in cells[self.width :])
        counted = delimiters == len(cells[0]) * (self.fields - 1)
        return Columns(cells[: self.width], counted and not surplus)

    def _parse(self, block: bytes, gaps: Collection[str]) -> list[pd.Series]:
        missing = {place: gaps for place in range(self.width) if place not in self.textual}
        frame = pd.read_csv(
            io.BytesIO(block),
            sep=self.delimiter,
            decimal=self.decimal,
            header=None,
            names=range(self.fields),
            dtype=dict.fromkeys(self.textual, TEXT),
            keep_default_na=False,
            na_values=missing | dict.fromkeys(range(self.width, self.fields), ("",)),
            skipinitialspace=True,
        )
        return [series for _, series in frame.items()]

    def _quoted_delimiters(self, cells: pd.Series) -> int:
        holders = cells[cells.str.contains(self.delimiter, regex=False).to_numpy()]
        return int(holders.str.count(re.escape(self.delimiter)).sum())


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def blocks_of(parts: Iterable[str]) -> Iterator[bytes]:
    """Runs of whole lines, gathered into blocks of UTF-8 that never end within quotes."""
    block, quotes = io.BytesIO(), 0
    for part in parts:
        block.write(part.encode())
        quotes += part.count('"') if '"' in part else 0
        if block.tell() >= BLOCK_BYTES and quotes % 2 == 0:
            yield block.getvalue()
            block = io.BytesIO()
    if block.tell():
        yield block.getvalue()


def _count(block: bytes, character: str) -> int:
    """`bytes.count`, several times as fast."""
    codes, step = np.frombuffer(block, np.uint8), 2**18
    return sum(
        int(np.count_nonzero(codes[at : at + step] == ord(character))) for at in range(0, len(codes), step)
    )


class _Column:
    """A column that grows. Numbers go straight to their place, so the next block reuses their memory."""

    def __init__(self, expected_rows: int) -> None:
        self.rows, self._expected = 0, expected_rows
        self._numbers = np.empty(0, dtype=np.int64)
        self._texts: list[pd.Series] = []

    def extend(self, cells: pd.Series) -> None:
        start, self.rows = self.rows, self.rows + len(cells)
        if start == self.rows:
            return
        if self._texts or not is_numeric(cells):
            self._texts.append(cells)
            return
        kind = np.promote_types(self._numbers.dtype, cells.dtype)
        if self.rows > len(self._numbers) or kind != self._numbers.dtype:
            before = self._numbers[:start]
            self._numbers = np.empty(max(self._expected, 2 * self.rows if start else self.rows), dtype=kind)
            self._numbers[:start] = before
        self._numbers[start : self.rows] = cells.values

    def series(self) -> pd.Series:
        """The cells. Where words came after numbers, only the fact that it is not numeric can be trusted."""
        if self._texts:
            return pd.concat(self._texts, ignore_index=True).astype("str")
        return pd.Series(self._numbers[: self.rows], copy=False)
