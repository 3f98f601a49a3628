"""Data that is already in memory: a DataFrame, a matrix, or a list of either with one per bag."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from g3p.data.formats.arrow import as_frame, is_frame, with_typed_times
from g3p.data.limits import check_shape
from g3p.data.table import NoRowsError, Table, listing, unnamed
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
    as_text: set[int] = set()

    def fetch(place: int) -> pd.Series:
        column = frame.iloc[:, place]
        dense = column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column
        return dense.infer_objects() if place in as_text else with_typed_times(dense.infer_objects())

    return Table(
        source=SOURCE,
        names=names,
        prepare=as_text.update,
        fetch=fetch,
        named=named,
        layout={"format": "DataFrame"},
    )


def indexed_table(frame: pd.DataFrame) -> Table:
    """A frame with its named index levels set aside, where one of them can serve as the bag id."""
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

    def fetch(place: int) -> pd.Series:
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
    # Categoricals with different levels stack as plain values, which might then pass for numbers.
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
    # numpy spells every cell of mixed rows as text, which would make a level of NaN.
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
