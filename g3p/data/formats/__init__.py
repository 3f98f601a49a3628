"""One reader for each format. The content chooses it, so a wrong suffix or a pipe does no harm."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from g3p.data.formats.declared import arff_table, c45_table, is_arff
from g3p.data.formats.delimited import DelimitedFile
from g3p.data.formats.excel import excel_table
from g3p.data.formats.folders import folder_table, is_several
from g3p.data.formats.frames import frame_table, is_frame, json_table, memory_table
from g3p.data.formats.matlab import MATLAB, matlab_table
from g3p.data.formats.pieces import is_parquet, parquet_table
from g3p.data.formats.source import ZIP, Source, unpacked
from g3p.data.formats.sql import Address, Connection
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import DataError

_UNREAD: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it first, or pipe it in",
    b"MATLAB 7.3": "in MATLAB's version 7.3 format. Save it again with the option '-v7'",
    b"ARROW1": "a Feather file. Save it as Parquet, or pass the table itself to g3p.read",
    b"\x1f\x9d": "packed with Unix compress. Unpack it first, with gunzip",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "a web page. Download the data file itself",
}


@contextmanager
def open_table(given: Any, options: Options) -> Iterator[Table]:
    """The table in a file, a folder, a stream or memory. Its columns can be taken within the block."""
    if isinstance(given, Table):
        yield given
    elif address := Address.of(given):
        with closing(Connection(address, given)) as connection:
            yield connection.table(address.part)
    elif is_several(given):
        yield folder_table(str(given), options)
    elif isinstance(given, str | os.PathLike) or hasattr(type(given), "read"):
        with unpacked(given, options.encoding) as source:
            yield _file_table(source, options)
    else:
        yield frame_table(given, indexed=True) if is_frame(given) else memory_table(given)


def _file_table(source: Source, options: Options) -> Table:
    if not (head := source.head()):
        raise DataError(f"{source.name} is empty.")
    for magic, what in _UNREAD.items():
        if head.startswith(magic):
            raise DataError(f"{source.name} is {what}.")
    if is_parquet(source):
        return parquet_table(source)
    if head.startswith(ZIP):
        return excel_table(source, options)
    if MATLAB.match(head):
        return matlab_table(source)
    if is_arff(source):
        return arff_table(source)
    return json_table(source) or c45_table(source) or DelimitedFile(source, options).table
