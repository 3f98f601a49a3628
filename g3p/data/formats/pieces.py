"""From Arrow tables that each hold some rows, of one file or of many, to the columns of the whole."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from g3p.arrays import Array, Floats
from g3p.data import numerals
from g3p.data.stored import Stored, from_arrow, stored, without
from g3p.data.table import Table, check_shape
from g3p.errors import DataError, listing

DELIMITED = "delimited text"
_LARGE = 2**16  # rows, from which it pays to return a column's memory at once


class PiecedTable(Table):
    """Its pieces are read when a column is first taken, once roles are settled.

    `pieces` takes about the bytes that each may have, or None for any size.
    """

    def __init__(
        self, pieces: Callable[[int | None], Iterable[pa.Table]], missing: Collection[str] = (), **about: Any
    ) -> None:
        columns = cache(self._columns)
        super().__init__(fetch=lambda place, as_text: _handed_over(columns().pop(place), as_text), **about)
        self.pieces, self._missing = pieces, {*numerals.MISSING_NUMBERS, *missing}

    def _columns(self) -> dict[int, Any]:
        parts, rows = {place: list[pa.ChunkedArray]() for place in range(len(self.names))}, 0
        for piece in self.pieces(None):
            check_shape(self.source, rows := rows + len(piece), len(parts))
            for place in parts:
                parts[place].append(piece[place])
        piece = None  # so that each column's memory is free once it is converted

        def converted(place: int) -> Any:
            column = _joined(parts.pop(place))
            if self.layout["format"] != DELIMITED or column.type != pa.string():
                return column
            numbers = None if (as_text := self.names[place] in self.spelt) else self._numbers(column)
            return _handed_over(column if numbers is None else numbers, as_text)

        with ThreadPoolExecutor(pa.cpu_count() if rows > _LARGE else 1) as pool:
            return dict(enumerate(pool.map(converted, range(len(self.names)))))

    def _numbers(self, column: pa.ChunkedArray) -> Array | None:
        """Text as numbers, unless a value is neither a plain number nor missing, or would lose digits."""
        mark, first = str(self.layout["decimal"] or "."), {each or "" for each in column[:10].to_pylist()}
        odd = {each.strip() for each in first if not numerals.is_plain_number(each.strip(), mark)}
        doubtful = mark == "," or (self.layout["decimal"] is None and self.layout["delimiter"] == ";")
        if odd - self._missing or (doubtful and pc.any(pc.match_substring(column, ".")).as_py()):
            return None  # a point may group thousands
        column = pc.replace_substring(column, ",", ".") if mark == "," else column
        if odd or (numbers := _floats(column)) is None:
            column = without(pc.ascii_trim_whitespace(column), self._missing)
            if (numbers := _floats(column)) is None:
                return None
        zeros = column.filter(pc.and_not(pc.starts_with(column, "0"), pc.starts_with(column, "0."))).unique()
        padded = any(each[1:2].isdigit() for each in zeros.to_pylist())
        large = np.fmax.reduce(np.abs(numbers), initial=0) >= 1e15
        if padded or (large and pc.any(pc.match_substring_regex(column, r"^-?\d{16,}$")).as_py()):
            return None
        whole = not large and all((some == np.floor(some)).all() for some in (numbers[:100], numbers))
        return numbers.astype(np.int64) if whole else numbers


def _handed_over(values: Any, as_text: bool) -> Stored:
    if len(values) > _LARGE:
        pa.default_memory_pool().release_unused()
    return stored(values, as_text)


def _floats(column: pa.ChunkedArray) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        return from_arrow(column.cast(pa.float64()))
    return None


def _joined(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A column of several pieces. Where they hold it as different types, it is text."""
    if len({part.type for part in parts}) > 1:  # a piece with no value has no say in the type
        parts = [part if part.null_count < len(part) else pa.nulls(len(part)) for part in parts]
        parts = [part.cast("string").cast("double") if part.type == "float" else part for part in parts]
    tables = [pa.table([part], ["x"]) for part in parts]
    with suppress(pa.ArrowException):
        return pa.concat_tables(tables, promote_options="permissive")[0]
    try:
        return pa.chunked_array([part.cast("string") for part in parts], pa.string())
    except pa.ArrowException:
        kinds = listing(dict.fromkeys(str(part.type) for part in parts))
        raise DataError(f"The files hold one column as different types: {kinds}.") from None
