"""Parquet files, whole or piece by piece."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa

from g3p.arrays import pd
from g3p.data.formats.pieces import PiecedTable
from g3p.data.formats.source import Source, damaged
from g3p.data.table import check_shape
from g3p.errors import DataError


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
        count = (size or 2**25) * rows // parquet_size(source) + 1
        with _opened(source) as file:
            for batch in file.iter_batches(count, use_threads=False):
                batch.validate(full=True)
                pairs = zip(names, batch.columns, strict=True)
                columns = [each.dictionary_encode() if name in declared else each for name, each in pairs]
                yield pa.table(columns, names)

    # pandas stores its index last, where it would pass for the label.
    indices = frozenset(name for name in names if name in about.get("index_columns", []))
    return PiecedTable(pieces, source=source.name, names=names, ignored=indices, layout={"format": "Parquet"})


def parquet_size(source: Source) -> int:
    """About the bytes that its table takes in memory."""
    with _opened(source) as file:
        groups = range(file.num_row_groups)
        # The file states its sizes as encoded, and a long text that repeats is stored only once.
        ends = {*groups[:1], *groups[-1:]}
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
