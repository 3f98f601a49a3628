"""One reader for each format. The content chooses it, so a wrong suffix or a pipe does no harm."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pandas as pd

from g3p.data.formats.arff import arff_table, is_arff
from g3p.data.formats.c45 import c45_table
from g3p.data.formats.delimited import DelimitedFile
from g3p.data.formats.excel import excel_table
from g3p.data.formats.folders import files_of, folder_table
from g3p.data.formats.frames import as_frame, indexed_table, is_parquet, memory_table, parquet_table
from g3p.data.formats.json_records import json_table
from g3p.data.formats.matlab import is_matlab, matlab_table
from g3p.data.formats.source import ZIP, Source, TextSource, unpacked
from g3p.data.formats.sql import Address, Connection
from g3p.data.options import Options
from g3p.data.table import NoRowsError, Table
from g3p.errors import DataError

_UNREAD: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it first, or pipe it in",
    b"ARROW1": "a Feather file. Save it as Parquet, or pass the table itself to g3p.read",
    b"\x1f\x9d": "packed with Unix compress. Unpack it first, with gunzip",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "a web page. Download the data file itself",
}


@contextmanager
def open_table(given: Any, options: Options, *, may_be_empty: bool = False) -> Iterator[Table]:
    """The table in a file, a folder, a stream or memory. Its columns can be taken within the block."""
    with ExitStack() as stack:
        try:
            table = stack.enter_context(_opened(given, options))
        except NoRowsError as empty:
            if not (may_be_empty and empty.names):
                raise
            table = Table(source=empty.source, names=list(empty.names))
        yield table


@contextmanager
def _opened(given: Any, options: Options) -> Iterator[Table]:
    if isinstance(given, Table):
        yield given
        return
    if address := Address.of(given):
        with closing(Connection(address, given)) as connection:
            yield connection.table(address.part)
        return
    if files := files_of(given):
        yield folder_table(str(given), files, options)
        return
    if isinstance(given := as_frame(given), pd.DataFrame):
        yield indexed_table(given)
        return
    if not isinstance(given, str | os.PathLike) and not hasattr(type(given), "read"):
        yield memory_table(given)
        return
    with unpacked(given) as source:
        if is_parquet(source):
            with parquet_table(source) as table:
                yield table
        else:
            yield _table(source, options)


def _table(source: Source, options: Options) -> Table:
    head = source.head()
    if not head:
        raise DataError(f"{source.name} is empty.")
    for magic, what in _UNREAD.items():
        if head.startswith(magic):
            raise DataError(f"{source.name} is {what}.")
    if head.startswith(ZIP):
        return excel_table(source, options)
    if is_matlab(head):
        return matlab_table(source)
    text = TextSource.of(source, options)
    if is_arff(text):
        return arff_table(text)
    return json_table(text) or c45_table(text, options) or DelimitedFile(text, options).table
