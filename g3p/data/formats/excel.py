"""Excel workbooks. A sheet is laid out as freely as a CSV file, and its header is found in the same way."""

import logging
import math
import warnings
import zipfile
from typing import Any

import pandas as pd

from g3p.data.formats.header import Record, find_header, first_records
from g3p.data.formats.source import Source, damaged
from g3p.data.limits import check_unpacked
from g3p.data.numerals import MISSING_NUMBERS
from g3p.data.options import Options
from g3p.data.table import Table, listing
from g3p.data.text import spell
from g3p.errors import DataError

log = logging.getLogger(__name__)


class _Number(str):
    """A cell that the workbook stores as a number, whatever decimal mark it shows."""


def excel_table(source: Source, options: Options) -> Table:
    with zipfile.ZipFile(source.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(source.name, source.path.stat().st_size, unpacked)
    sheet, records = _read_sheet(source, options)
    margin = min((next(place for place, cell in enumerate(r.cells) if cell) for r in records), default=0)
    width = max((record.reach for record in records), default=0)
    records = [Record(line, (cells + [""] * width)[margin:width]) for line, cells in records]
    header = find_header(first_records(records, options), options, source.name)
    rows = [record for record in records if record.line >= header.rows[0].line]
    if beyond := next((record for record in rows if record.reach > len(header.names)), None):
        raise DataError(f"{source.name}, line {beyond.line} has a cell to the right of the table.")
    as_text: set[int] = set()
    return Table(
        source=source.name,
        names=header.names,
        named=header.line is not None,
        prepare=as_text.update,
        fetch=lambda place: _column([record.cells[place] for record in rows], place in as_text),
        line_of=lambda row: rows[row].line,
        layout={"format": "Excel", "sheet": sheet, "header": header.line},
    )


def _column(cells: list[str], as_text: bool) -> pd.Series:
    if not as_text and all(isinstance(cell, _Number) or cell in MISSING_NUMBERS for cell in cells):
        return pd.Series([float(cell) if isinstance(cell, _Number) else math.nan for cell in cells])
    return pd.Series([str(cell) for cell in cells], dtype=object)


def _spelt(cell: Any) -> str:
    if cell is None:
        return ""
    return _Number(spell(cell)) if type(cell) in (int, float) else spell(cell)


def _read_sheet(source: Source, options: Options) -> tuple[str, list[Record]]:
    try:
        import openpyxl
    except ImportError as error:
        raise DataError("Excel files need openpyxl: pip install 'g3p[excel]'") from error
    try:
        with source.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            return _first_table({sheet.title: sheet for sheet in sheets}, options, source.name)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise damaged(source, error) from error


def _first_table(sheets: dict[str, Any], options: Options, name: str) -> tuple[str, list[Record]]:
    """The sheet that was asked for, or else the first that holds more than a cover note."""
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise DataError(f"{name} has no sheet {options.sheet!r}. Its sheets are {listing(sheets)}.")
        return options.sheet, _records(sheets[options.sheet])
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    for title in sorted(visible, key=lambda title: title != options.remembered.get("sheet")):
        records = _records(sheets[title])
        if len(visible) == 1:
            return title, records
        if sum(record.filled > 1 for record in records) > 1:
            log.info("Read the sheet %r, of %s. --sheet names another.", title, listing(visible))
            return title, records
    raise DataError(f"No sheet of {name} holds a table. Name one with --sheet: {listing(sheets)}.")


def _records(sheet: Any) -> list[Record]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    records = (Record(line, [_spelt(cell) for cell in row]) for line, row in rows)
    return [record for record in records if record.filled]
