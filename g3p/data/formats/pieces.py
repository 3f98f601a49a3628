"""Tables that are read as pieces of Arrow, each with some rows: Parquet files, and those of other readers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from g3p.arrays import Array, Floats, pd
from g3p.data import meaning
from g3p.data.formats.source import Source, damaged
from g3p.data.stored import Stored, from_arrow, piece_of, stored, without
from g3p.data.table import Table, check_shape
from g3p.errors import DataError, listing

DELIMITED = "delimited text"
_LARGE = 2**16  # rows, from which it pays to return a column's memory at once


class PiecedTable(Table):
    """Its pieces are read when a column is first taken, once roles are settled.

    `pieces` takes about the bytes that each may have, or None for any size. After the table's own columns, a
    piece has one with each row's line in its file, which is null for Parquet.
    """

    def __init__(
        self, pieces: Callable[[int | None], Iterable[pa.Table]], missing: Collection[str] = (), **about: Any
    ) -> None:
        columns = cache(self._columns)
        super().__init__(fetch=lambda place, as_text: _handed_over(columns().pop(place), as_text), **about)
        self.pieces, self._missing = pieces, {*meaning.MISSING_NUMBERS, *missing}
        self.line_of = lambda row: columns()[len(self.names)][row].as_py()

    def _columns(self) -> dict[int, Any]:
        parts, rows = {place: list[pa.ChunkedArray]() for place in range(len(self.names) + 1)}, 0
        for piece in self.pieces(None):
            check_shape(self.source, rows := rows + len(piece), len(self.names))
            for place in parts:
                parts[place].append(piece[place])
        piece = None  # so that each column's memory is free once it is converted

        def converted(place: int) -> Any:
            column = _joined(parts.pop(place))
            if self.layout["format"] != DELIMITED or column.type != pa.string() or not rows:
                return column
            numbers = None if (as_text := self.names[place] in self.spelt) else self._numbers(column)
            return _handed_over(column if numbers is None else numbers, as_text)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return dict(enumerate((pool.map if rows > _LARGE else map)(converted, list(parts))))

    def _numbers(self, column: pa.ChunkedArray) -> Array | None:
        """Text as numbers, unless a value is neither a plain number nor missing, or would lose digits."""
        mark, first = str(self.layout["decimal"] or "."), {each or "" for each in column[:10].to_pylist()}
        odd = {each.strip() for each in first if not meaning.is_plain_number(each.strip(), mark)}
        doubtful = mark == "," or (self.layout["decimal"] is None and self.layout["delimiter"] == ";")
        if odd - self._missing or (doubtful and pc.any(pc.match_substring(column, ".")).as_py()):
            return None  # a point may group thousands
        column = pc.replace_substring(column, ",", ".") if mark == "," else column
        if odd or (numbers := _floats(column)) is None:
            column = without(pc.ascii_trim_whitespace(column), self._missing)
            if (numbers := _floats(column)) is None:
                return None
        zeros = column.filter(pc.starts_with(column, "0"))
        zeros = zeros.filter(pc.invert(pc.starts_with(zeros, "0."))).unique()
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


def is_parquet(source: Source) -> bool:
    return source.head().startswith(b"PAR1\x15")


def parquet_table(source: Source) -> PiecedTable:
    with _opened(source) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        names, about = schema.names, schema.pandas_metadata or {}
        # Parquet itself remembers a categorical only if its categories are text.
        declared = {each["name"] for each in about.get("columns", []) if each["pandas_type"] == "categorical"}
    if not names:
        raise DataError(f"{source.name} is empty.")
    if "period[" in str(about):  # pandas registers that type with Arrow only on its first use
        pa.array(pd.array([], "period[D]"))

    def pieces(size: int | None) -> Iterator[pa.Table]:
        check_shape(source.name, 0 if size else rows, len(names))
        count = size and size * rows // parquet_size(source) + 1
        with _opened(source) as file:
            # Read at once, each column has memory of its own, which can be returned when it is converted.
            for batch in file.iter_batches(count, use_threads=False) if count else file.read().to_batches():
                batch.validate(full=True)
                pairs = zip(names, batch.columns, strict=True)
                columns = [each.dictionary_encode() if name in declared else each for name, each in pairs]
                yield piece_of([*columns, pa.nulls(len(batch))])

    # pandas stores its index last, where it would pass for the label.
    indices = frozenset(name for name in names if name in about.get("index_columns", []))
    return PiecedTable(pieces, source=source.name, names=names, ignored=indices, layout={"format": "Parquet"})


def parquet_size(source: Source) -> int:
    """About the bytes that its table takes in memory."""
    with _opened(source) as file:
        groups = range(file.num_row_groups)
        # The file states its sizes as encoded, and a long text that repeats is stored only once.
        ends = () if all(map(pa.types.is_primitive, file.schema_arrow.types)) else {*groups[:1], *groups[-1:]}
        heads = (head for group in ends for head in islice(file.iter_batches(1000, [group]), 1))
        row = max([8 * len(file.schema), *(head.nbytes // len(head) for head in heads)])
        stated = sum(file.metadata.row_group(group).total_byte_size for group in groups)
        return max(row * file.metadata.num_rows, stated, 1)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, Spark's 9999-12-31 would wrap round to 1816. Buffering would hold all of a file at once.
    try:
        with ParquetFile(source.path, coerce_int96_timestamp_unit="us", pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, LookupError) as error:
        raise damaged(source, error) from error
