"""Data with typed columns: pandas, Arrow and Polars tables, Parquet files, matrices and lists of bags."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy
from pyarrow.parquet import ParquetFile

from g3p.data.formats.source import Source, damaged
from g3p.data.table import NoRowsError, Table, check_shape, listing, unnamed
from g3p.errors import DataError
from g3p.records import replace

SOURCE = "The data"


def memory_table(data: Any) -> Table:
    if isinstance(data := as_frame(data), pd.DataFrame):
        return frame_table(data)
    if scipy.sparse.issparse(data):
        return matrix_table(data)
    if not isinstance(data, Sequence | pd.Series):
        data = np.asarray(data)
    if isinstance(data, str) or getattr(data, "ndim", 1) == 0:
        raise DataError(f"Expected bags or a table, not {data!r}. A file is read by g3p.read.")
    if len(data) and getattr(data, "ndim", 1) != 2 and _holds_rows(next(iter(data))):
        return bags_table(list(map(as_frame, data)))
    return matrix_table(_matrix(data, SOURCE))


def frame_table(frame: pd.DataFrame) -> Table:
    _check_size(frame.shape, SOURCE, list(map(str, frame.columns)))
    named = list(frame.columns) != list(range(frame.shape[1]))
    names = [str(name) if named else unnamed(place) for place, name in enumerate(frame.columns)]

    def fetch(place: int, as_text: bool) -> pd.Series:
        column = frame.iloc[:, place]
        dense = column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column
        return dense.infer_objects() if as_text else with_typed_times(dense.infer_objects())

    return Table(source=SOURCE, names=names, fetch=fetch, named=named, layout={"format": "DataFrame"})


def indexed_table(frame: pd.DataFrame) -> Table:
    """A frame with its named index levels excluded, where one of them can serve as the bag id."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame_table(frame.reset_index(levels))
    table.ignored = frozenset(table.names[: len(levels)])
    return table


def matrix_table(matrix: Any, source: str = SOURCE) -> Table:
    """A dense or sparse matrix, which is never made dense as a whole."""
    if matrix.ndim != 2:
        raise DataError(
            f"{source} has the shape {matrix.shape}, but must be a 2-D table or a list of 2-D bags. "
            "Reshape your data: X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
        )
    _check_size(matrix.shape, source)
    columns = scipy.sparse.csc_array(matrix) if scipy.sparse.issparse(matrix) else None

    def fetch(place: int, _: bool) -> pd.Series:
        column = matrix[:, place] if columns is None else columns[:, [place]].toarray()[:, 0]
        return pd.Series(column, copy=False).infer_objects()

    names = [unnamed(place) for place in range(matrix.shape[1])]
    return Table(source=source, names=names, fetch=fetch, named=False, layout={"format": "array"})


def bags_table(bags: Sequence[Any], source: str = SOURCE) -> Table:
    """One matrix or DataFrame per bag."""
    framed = all(isinstance(bag, pd.DataFrame) for bag in bags)
    if not framed:
        bags = [_matrix(bag, f"{source}: bag {number}") for number, bag in enumerate(bags, 1)]
    for number, bag in enumerate(bags, 1):
        _check_bag(bag, bags[0], f"{source}: bag {number} (counting from 1)")
    table = frame_table(_stacked_frames(bags)) if framed else matrix_table(np.concatenate(bags), source)
    return replace(table, sizes=np.array([len(bag) for bag in bags], dtype=np.int64), label_last=False)


def _stacked_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    frame_table(frames[0])  # refuses duplicate names, which pandas cannot align
    stacked = pd.concat(frames, ignore_index=True)
    # Categoricals with different categories stack as plain values, which might then pass for numbers.
    nominal = [name for name, kind in frames[0].dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    return stacked.astype(dict.fromkeys(nominal, "category"))


def _holds_rows(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return not item or np.ndim(item[0]) > 0
    return is_frame(item) or getattr(item, "ndim", 0) >= 2 or getattr(item, "shape", None) == (0,)


def _matrix(rows: Any, source: str) -> Any:
    if scipy.sparse.issparse(rows):
        check_shape(source, *rows.shape)
        return rows.toarray()
    try:
        matrix = np.asarray(rows)
    except ValueError as error:
        raise DataError(f"{source} has rows of different lengths.") from error
    # numpy spells every value of mixed rows as text, which would make a category of NaN.
    return np.array(rows, dtype=object) if matrix.dtype.kind in "US" else matrix


def _check_bag(bag: Any, first: Any, name: str) -> None:
    if bag.ndim and not len(bag):
        raise DataError(f"{name} is empty. A bag needs at least one row.")
    if bag.ndim != 2:
        raise DataError(f"{name} has the shape {bag.shape}, but must be 2-D: rows × columns.")
    if bag.shape[1] != first.shape[1]:
        raise DataError(f"{name} has {bag.shape[1]} columns, but the first has {first.shape[1]}.")
    if isinstance(bag, pd.DataFrame) and not bag.columns.equals(first.columns):
        differing = set(bag.columns) ^ set(first.columns)
        if differing:
            raise DataError(
                f"{name} and the first differ in the columns {listing(sorted(map(str, differing)))}."
            )


def _check_size(shape: tuple[int, int], source: str, names: Sequence[str] = ()) -> None:
    check_shape(source, *shape)
    for count, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if not count:
            message = f"{source} is empty: 0 {what} (shape={shape}) while a minimum of 1 is required."
            raise NoRowsError(message, source, names)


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
            names, nominal = file.schema_arrow.names, _categoricals(file)

        def fetch(place: int, as_text: bool) -> pd.Series:
            check_shape(source.name, file.metadata.num_rows, len(names))
            with _intact(source):
                column = _as_declared(file.read([names[place]], use_threads=False), nominal).column(0)
                series = typed_series(column, as_text=as_text)
            if len(series) != file.metadata.num_rows:
                raise DataError(f"{source.name} is damaged: column {names[place]!r} has the wrong length.")
            return series

        if not names:
            raise DataError(f"{source.name} is empty.")
        # pandas stores its index last, where it would pass for the label.
        indices = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        yield Table(
            source=source.name,
            names=names,
            fetch=fetch,
            ignored=frozenset(name for name in names if name in indices),
            layout={"format": "Parquet"},
        )
    pa.default_memory_pool().release_unused()


def parquet_sizes(source: Source, chosen: Sequence[int] | None = None) -> list[tuple[int, int]]:
    """The rows of some row groups, or of all, and about the bytes that each group takes in memory."""
    with _opened(source) as file, _intact(source):
        chosen = range(file.num_row_groups) if chosen is None else chosen
        # The file states its sizes as encoded, and a long text that repeats is stored only once.
        heads = (
            head
            for each in {*chosen[:1], *chosen[-1:]}
            for head in islice(file.iter_batches(1000, [each]), 1)
        )
        row = max([8 * len(file.schema), *(head.nbytes // len(head) for head in heads)])
        groups = map(file.metadata.row_group, chosen)
        return [(each.num_rows, max(row * each.num_rows, each.total_byte_size)) for each in groups]


def parquet_pieces(source: Source, groups: Sequence[int] | None, size: int) -> Iterator[pa.Table]:
    """Some row groups, or all, in pieces of about `size` bytes."""
    rows, taken = map(sum, zip((1, 1), *parquet_sizes(source, groups), strict=True))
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
    pa.array(pd.array([], "period[D]"))  # pandas registers its types with Arrow only on their first use
    with _intact(source):  # in nanoseconds, Spark's 9999-12-31 would wrap round to 1816
        return ParquetFile(source.path, coerce_int96_timestamp_unit="us")


def _categoricals(file: ParquetFile) -> set[str]:
    """Parquet itself remembers a categorical only if its categories are text."""
    about = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    return {each.get("name") for each in about if each.get("pandas_type") == "categorical"}


def _as_declared(table: pa.Table, nominal: set[str]) -> pa.Table:
    table.validate(full=True)
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name in nominal:
            table = table.set_column(place, name, column.dictionary_encode())
    return table


def with_typed_times(values: pd.Series) -> pd.Series:
    """Dates as datetime64, and durations as timedelta64, in whatever form they are held."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = _series(pa.chunked_array(pa.array(values)))
    held = pd.api.types.infer_dtype(values) if values.dtype == object else None
    with suppress(ValueError):  # such as a year that pandas 2 cannot hold; the values are then read as text
        if held in ("date", "datetime"):
            return pd.to_datetime(values, utc=any(getattr(value, "tzinfo", None) for value in values))
        if held == "timedelta":
            return pd.to_timedelta(values)
    return values


def _series(column: pa.ChunkedArray) -> pd.Series:
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pd.Series(pd.arrays.ArrowStringArray(column.cast(pa.large_string())))
    if pa.types.is_dictionary(column.type):  # pandas takes no unsigned codes
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
    # Integers with missing values would come as floats, which merge long ids.
    if column.null_count and column.type in (pa.int64(), pa.uint64()):
        return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
    return column.to_pandas(date_as_object=False)
