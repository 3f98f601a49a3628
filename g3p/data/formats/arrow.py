"""Arrow's columns: in a Parquet file, or in a table of Arrow, Polars or the like."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from g3p.data.formats.source import Source, damaged
from g3p.data.limits import check_shape
from g3p.data.table import Table
from g3p.errors import DataError


def is_parquet(source: Source) -> bool:
    return source.head().startswith(b"PAR1\x15")


def is_frame(data: Any) -> bool:
    """Whether it is a table with named columns, of pandas or of a library that speaks Arrow."""
    kind = type(data)
    return hasattr(kind, "columns") and (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "to_arrow"))


def as_frame(data: Any) -> Any:
    """Such a table as a DataFrame, and anything else as it is."""
    if isinstance(data, pd.DataFrame) or not is_frame(data):
        return data
    table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
    columns = {place: _series(column) for place, column in enumerate(table.columns)}
    return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)


@contextmanager
def parquet_table(source: Source) -> Iterator[Table]:
    """Read a column at a time, so that the table is never in memory twice."""
    with _opened(source) as file:
        with _intact(source):
            names, nominal, as_text = file.schema_arrow.names, _categoricals(file), set[int]()

        def fetch(place: int) -> pd.Series:
            with _intact(source):
                column = _as_declared(file.read([names[place]], use_threads=False), nominal).column(0)
                series = typed_series(column, as_text=place in as_text)
            if len(series) != file.metadata.num_rows:
                raise DataError(f"{source.name} is damaged: column {names[place]!r} has the wrong length.")
            return series

        def prepare(places: Collection[int]) -> None:
            check_shape(source.name, file.metadata.num_rows, len(names))
            as_text.update(places)

        if not names:
            raise DataError(f"{source.name} is empty.")
        # pandas stores its index last, where it would pass for the label.
        indices = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        yield Table(
            source=source.name,
            names=names,
            prepare=prepare,
            fetch=fetch,
            ignored=frozenset(name for name in names if name in indices),
            layout={"format": "Parquet"},
        )
    pa.default_memory_pool().release_unused()


def parquet_sizes(source: Source) -> list[tuple[int, int]]:
    """Each row group's rows, and about the bytes that it takes in memory."""
    with _opened(source) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [
            (each.num_rows, max(8 * each.num_rows * each.num_columns, each.total_byte_size))
            for each in groups
        ]


def parquet_pieces(source: Source, groups: Sequence[int] | None, size: int) -> Iterator[pa.Table]:
    """Some row groups, or all, in pieces of about `size` bytes."""
    rows, taken = map(sum, zip((1, 1), *parquet_sizes(source), strict=True))
    with _opened(source) as file, _intact(source):
        nominal = _categoricals(file)
        for batch in file.iter_batches(max(size * rows // taken, 1), groups, use_threads=False):
            yield _as_declared(pa.Table.from_batches([batch]), nominal)


def typed_series(column: pa.ChunkedArray, *, as_text: bool) -> pd.Series:
    if as_text:
        return column.to_pandas() if pa.types.is_date(column.type) else _series(column)
    return with_typed_times(_series(column))


@contextmanager
def _intact(source: Source) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(source, error) from error


def _opened(source: Source) -> ParquetFile:
    with _intact(source):
        return ParquetFile(source.path)


def _categoricals(file: ParquetFile) -> set[str]:
    """Parquet itself remembers a categorical only if its levels are text."""
    about = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    return {each.get("name") for each in about if each.get("pandas_type") == "categorical"}


def _as_declared(table: pa.Table, nominal: set[str]) -> pa.Table:
    table.validate(full=True)
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name in nominal:
            table = table.set_column(place, name, column.dictionary_encode())
    return table


def with_typed_times(cells: pd.Series) -> pd.Series:
    """Dates as datetime64, and times of day or durations as timedelta64, in whatever form they are held."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = _series(pa.chunked_array(pa.array(cells)))
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp()
    held = pd.api.types.infer_dtype(cells) if cells.dtype == object else None
    with suppress(ValueError):  # such as a year that pandas 2 cannot hold; the cells are then read as text
        if held in ("date", "datetime"):
            return pd.to_datetime(cells, utc=any(getattr(cell, "tzinfo", None) for cell in cells))
        if held in ("time", "timedelta"):
            return pd.to_timedelta(cells.map(str, na_action="ignore"))
    return cells


def _series(column: pa.ChunkedArray) -> pd.Series:
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pd.Series(pd.arrays.ArrowStringArray(column.cast(pa.large_string())))
    if pa.types.is_dictionary(column.type):  # pandas takes no unsigned codes
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
    # Integers with gaps would come as floats, which merge long ids.
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if column.null_count else {}
    return column.to_pandas(date_as_object=False, types_mapper=exact.get)
