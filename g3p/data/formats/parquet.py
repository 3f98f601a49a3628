"""Parquet, read a column at a time so that the table is never in memory twice."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from g3p.data.formats.source import Source, damaged
from g3p.data.limits import check_shape
from g3p.data.table import Table
from g3p.errors import DataError


@contextmanager
def parquet_table(source: Source) -> Iterator[Table]:
    faults = (pa.ArrowException, OSError, ValueError)
    try:
        file = ParquetFile(source.path)
        names = file.schema_arrow.names
        # pandas stores its index last, where it would pass for the label.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    except faults as error:
        raise damaged(source, error) from error

    def fetch(place: int) -> pd.Series:
        try:
            column = file.read([names[place]], use_threads=False).column(0)
            column.validate(full=True)
            series = column.to_pandas()
        except faults as error:
            raise damaged(source, error) from error
        if len(series) != file.metadata.num_rows:
            raise DataError(f"{source.name} is damaged: column {names[place]!r} has the wrong length.")
        # Integers with gaps come as floats, which would merge long ids.
        exact = pa.types.is_integer(column.type) and column.null_count
        return column.to_pandas(types_mapper=pd.ArrowDtype) if exact else series

    with file:
        check_shape(source.name, file.metadata.num_rows, len(names))
        if not names:
            raise DataError(f"{source.name} is empty.")
        ignored = frozenset(name for name in names if name in index)
        yield Table(
            source=source.name, names=names, fetch=fetch, ignored=ignored, layout={"format": "Parquet"}
        )
    pa.default_memory_pool().release_unused()
