"""Tables of Python objects: pandas, Arrow and Polars frames, matrices, lists of bags, and JSON records."""

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from g3p.arrays import pd
from g3p.data.formats.source import Source
from g3p.data.stored import stored
from g3p.data.table import Table, check_shape, unnamed
from g3p.errors import DataError, listing
from g3p.records import replace

SOURCE = "The data"


def table_of(columns: Mapping[str, Any], source: str = SOURCE) -> Table:
    """From anything that `stored` takes, by name."""
    values = list(columns.values())
    return Table(source=source, names=list(columns), fetch=lambda place, _: stored(values[place]))


def is_frame(data: Any) -> bool:
    """Whether it is a table with named columns, of pandas or of a library that speaks Arrow."""
    kind = type(data)
    return hasattr(kind, "columns") and (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "to_arrow"))


def memory_table(data: Any) -> Table:
    if is_frame(data):
        return frame_table(data)
    if is_sparse(data):
        return matrix_table(data)
    if not isinstance(data, Sequence | pd.Series):
        data = np.asarray(data)
    if isinstance(data, str) or getattr(data, "ndim", 1) == 0:
        raise DataError(f"Expected bags or a table, not {data!r}. A file is read by g3p.read.")
    if len(data) and getattr(data, "ndim", 1) != 2 and _holds_rows(next(iter(data))):
        return bags_table(list(data))
    return matrix_table(_matrix(data, SOURCE))


def frame_table(frame: Any, *, indexed: bool = False) -> Table:
    """If `indexed`, the named levels of an index are excluded columns, which can serve as the bag id."""
    frame = _in_pandas(frame)
    levels = [name for name in frame.index.names if indexed and name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    names = None if list(frame.columns) == list(range(frame.shape[1])) else list(map(str, frame.columns))
    table = _table(SOURCE, "DataFrame", frame.shape, lambda place: frame.iloc[:, place], names)
    table.ignored = frozenset(table.names[: len(levels)])
    return table


def matrix_table(matrix: Any, source: str = SOURCE) -> Table:
    """A dense or sparse matrix, which is never made dense as a whole."""
    if matrix.ndim != 2:
        raise DataError(
            f"{source} has the shape {matrix.shape}, but must be a 2-D table or a list of 2-D bags. "
            "Reshape your data: X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
        )
    if not is_sparse(matrix):
        return _table(source, "array", matrix.shape, lambda place: matrix[:, place])
    columns = cache(matrix.tocsc)  # once its shape has been checked
    return _table(source, "array", matrix.shape, lambda place: columns()[:, [place]].toarray()[:, 0])


def bags_table(bags: Sequence[Any], source: str = SOURCE) -> Table:
    """One matrix or DataFrame per bag."""
    names = [f"{source}: bag {number} (counting from 1)" for number in range(1, len(bags) + 1)]
    framed = all(map(is_frame, bags))
    bags = list(map(_in_pandas, bags) if framed else map(_matrix, bags, names))
    for bag, name in zip(bags, names, strict=True):
        _check_bag(bag, bags[0], name)
    if framed:
        frame_table(bags[0])  # refuses duplicate names, which pandas cannot align
        # Categoricals with different categories stack as plain values, which might then pass for numbers.
        declared = dict.fromkeys(bags[0].select_dtypes("category"), "category")
        table = frame_table(pd.concat(bags, ignore_index=True).astype(declared))
    else:
        table = matrix_table(np.concatenate(bags), source)
    return replace(table, sizes=np.array(list(map(len, bags)), np.int64), label_last=False)


def json_table(source: Source) -> Table | None:
    """From a record on each line, or one list of records. None if the text is not JSON."""
    name, records, line = source.name, [], 0
    with source.open() as file:
        if not (start := re.match(r'(?:\s|(?:#|//).*\n)*+(\[\s*)?\{\s*"', file.read(1000))):
            return None
    try:
        lines = ("\n" if each.startswith(("#", "//")) else each for each in source.lines())  # no comments
        for each in ["".join(lines)] if start[1] else lines:
            records += json.loads(each if start[1] else f"[{each.strip()}]")
            line += 1
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(
            f"{name}, line {line + getattr(error, 'lineno', 1)} is not a JSON record such as "
            '{"age": 40}. Give one record on each line, or one list of them.'
        ) from error
    if odd := [each for each in records if not isinstance(each, dict)]:
        raise DataError(f"{name} holds {str(odd[0])[:60]!r}, which is not a JSON record.")
    if len(records) == 1 and all(isinstance(each, dict | list) for each in records[0].values()):
        raise DataError(f"{name} is one JSON object. Save a list of records, as with orient='records'.")
    keys = dict.fromkeys(key for each in records for key in each)
    check_shape(name, len(records), len(keys))
    columns = {key: [each.get(key) for each in records] for key in keys}
    return replace(table_of(columns, name), layout={"format": "JSON", "encoding": source.encoding})


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def _in_pandas(frame: Any) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame
    table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _table(
    source: str, format: str, shape: Any, column: Callable[[int], Any], names: list[str] | None = None
) -> Table:
    check_shape(source, *shape)
    if not shape[1]:  # as scikit-learn words it
        raise DataError(f"{source} is empty: 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return Table(
        source=source,
        names=names or list(map(unnamed, range(shape[1]))),
        fetch=lambda place, as_text: stored(column(place), as_text),
        named=names is not None,
        layout={"format": format},
    )


def _holds_rows(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return not item or np.ndim(item[0]) > 0
    return is_frame(item) or getattr(item, "ndim", 0) >= 2 or getattr(item, "shape", None) == (0,)


def _matrix(rows: Any, source: str) -> Any:
    if is_sparse(rows):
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
    if is_frame(bag) and (differing := set(bag.columns) ^ set(first.columns)):
        raise DataError(f"{name} and the first differ in the columns {listing(sorted(map(str, differing)))}.")
