"""Excel workbooks. A sheet is laid out as freely as a CSV file, and its header is found in the same way."""

import logging
import math
import re
import string
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice, product
from typing import Any
from xml.etree.ElementTree import iterparse

import pandas as pd

from g3p.data.formats.delimited import MAX_TITLES, TextRow, find_header, first_records
from g3p.data.formats.frames import with_typed_times
from g3p.data.formats.source import Source, damaged
from g3p.data.numerals import MISSING_NUMBERS
from g3p.data.options import BAG_NAMES, LABEL_NAMES, Options
from g3p.data.raw_columns import spell
from g3p.data.table import Table, check_shape, check_unpacked, listing
from g3p.errors import DataError
from g3p.runtime import muted

log = logging.getLogger(__name__)

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # the parts of a number format that change no value
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")  # of a character that XML cannot hold


class _Stored(str):
    """The spelling of a cell that the workbook stores as a number, a date or a time."""

    value: Any
    percent: bool


def excel_table(source: Source, options: Options) -> Table:
    try:
        import openpyxl
    except ImportError as error:
        raise DataError("Excel files need openpyxl: pip install 'g3p[excel]'") from error
    with zipfile.ZipFile(source.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(source.name, source.path.stat().st_size, unpacked)
    try:
        with source.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            stale = re.search(rb'fullCalcOnLoad="(1|true)"', book._archive.read("xl/workbook.xml"))
            sheet = _chosen({sheet.title: sheet for sheet in book.worksheets}, options, source.name)
            records, (merged, formulas) = list(_records(sheet)), _hidden_from_openpyxl(sheet)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise damaged(source, error) from error
    # A library that cannot calculate saves no value, or saves 0 and asks for everything to be calculated.
    valued = {cell.rstrip(string.digits) for cell, value in formulas.items() if value != "0" or not stale}
    unsaved = [
        cell for cell, value in formulas.items() if not value or cell.rstrip(string.digits) not in valued
    ]
    bounds = [openpyxl.utils.range_boundaries(cells) for cells in merged]
    return _table(source.name, sheet.title, records, bounds, unsaved, options)


def _table(
    source: str, sheet: str, records: list[TextRow], merged: list[Any], unsaved: list[str], options: Options
) -> Table:
    from openpyxl.utils import coordinate_to_tuple

    margin = min((next(place for place, cell in enumerate(r.values) if cell) for r in records), default=0)
    width = max((record.reach for record in records), default=0)
    records = [TextRow(line, (cells + [""] * width)[margin:width]) for line, cells in records]
    header = find_header(first_records(records, options), options, source)
    lines = range(header.line + 1 if header.line else header.rows[0].line, records[-1].line + 1)
    check_shape(source, len(lines), width - margin)
    rows = {line: cells for line, cells in records if line in lines}
    if beyond := next((line for line, cells in rows.items() if any(cells[len(header.names) :])), None):
        raise DataError(f"{source}, line {beyond} has a cell to the right of the table.")
    ignored = {name.strip().casefold() for key in options.ignore for name in str(key).split(",")}
    used = {margin + place for place, name in enumerate(header.names, 1) if name.casefold() not in ignored}
    if lost := [cell for cell in unsaved if (at := coordinate_to_tuple(cell))[0] in lines and at[1] in used]:
        raise DataError(
            f"{source} has formulas that were never calculated, in {listing(lost, 3)}. Open the workbook in "
            "a spreadsheet program and save it again, or name their columns with --ignore."
        )
    for left, top, right, bottom in merged:
        places = range(left - 1 - margin, min(right - margin, len(header.names)))
        if top in rows and places.start >= 0:
            for line, place in product(range(top, min(bottom + 1, lines.stop)), places):
                rows.setdefault(line, [""] * width)[place] = rows[top][places.start]
    as_shown = options.remembered.get("percent") != "fraction"

    def kept() -> Sequence[int]:
        return sorted(rows) if table.keyed else lines

    def fetch(place: int, as_text: bool) -> pd.Series:
        cells = [rows[line][place] if line in rows else "" for line in kept()]
        return _column(cells, table.names[place], as_text, as_shown)

    table = Table(
        source=source,
        names=header.names,
        named=header.line is not None,
        fetch=fetch,
        line_of=lambda row: kept()[row],
        layout={"format": "Excel", "sheet": sheet, "header": header.line},
    )
    return table


def _column(cells: list[str], name: str, as_text: bool, as_shown: bool) -> pd.Series:
    values: list[Any] = [cell.value if isinstance(cell, _Stored) else None for cell in cells]
    if as_shown and any(isinstance(cell, _Stored) and cell.percent for cell in cells):
        log.info("Column %r is read as it is shown, in percent: 12%% is 12.", name)
        values = [float(Decimal(repr(each)) * 100) if _is_number(each) else each for each in values]
        cells = [
            f"{spell(each)}%" if _is_number(each) else cell for cell, each in zip(cells, values, strict=True)
        ]
    filled = [value for cell, value in zip(cells, values, strict=True) if cell not in MISSING_NUMBERS]
    if not as_text and all(map(_is_number, filled)):
        return pd.Series([math.nan if value is None else value for value in values])
    if (
        not as_text
        and None not in filled
        and (times := with_typed_times(pd.Series(values, dtype=object))).dtype != object
    ):
        return times
    return pd.Series([str(cell) for cell in cells], dtype=object)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _chosen(sheets: dict[str, Any], options: Options, name: str) -> Any:
    """The sheet that was asked for; or else, of those that hold a table, the first with the columns named."""
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise DataError(f"{name} has no sheet {options.sheet!r}. Its sheets are {listing(sheets)}.")
        return sheets[options.sheet]
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return sheets[visible[0]]
    heads = {title: list(islice(_records(sheets[title]), 2 * MAX_TITLES)) for title in visible}
    tables = [title for title in visible if sum(record.filled > 1 for record in heads[title]) > 1]
    if not tables:
        raise DataError(f"No sheet of {name} holds a table. Name one with --sheet: {listing(sheets)}.")
    before = options.remembered.get("sheet")
    title = max(tables, key=lambda title: (_names_found(heads[title], options), title == before))
    log.info("Read the sheet %r, of %s. --sheet names another.", title, listing(visible))
    return sheets[title]


def _names_found(records: list[TextRow], options: Options) -> int:
    """The usual names count only beside one that was asked for: a sheet of notes may well have a `label`."""
    asked = options.expected_names - {*BAG_NAMES, *LABEL_NAMES}
    asked |= {str(key).casefold() for key in (options.bag, options.label) if key}
    with suppress(DataError), muted():
        names = {name.casefold() for name in find_header(first_records(records, options), options, "").names}
        labelled = options.bag_table is None and options.labels is None and not names.isdisjoint(LABEL_NAMES)
        return len(names & asked) and len(names & asked) + labelled
    return 0


def _records(sheet: Any) -> Iterator[TextRow]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    records = (TextRow(line, list(map(_spelt, row))) for line, row in enumerate(sheet.iter_rows(), 1))
    return (record for record in records if record.filled)


def _spelt(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":  # such as #VALUE!
        return ""
    if isinstance(cell.value, str | bool):
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), str(cell.value)).strip()
    stored, shown = _Stored(spell(cell.value)), cell.number_format
    stored.value, stored.percent = cell.value, "%" in shown and "%" in _LITERAL.sub("", shown)
    return stored


def _hidden_from_openpyxl(sheet: Any) -> tuple[list[str], dict[str, str]]:
    """Merged ranges, and the saved value of each formula. To tell of them, it would load every cell twice."""
    merged, values = [], dict[str, str]()
    with sheet._get_source() as xml:
        for _, element in iterparse(xml):
            if element.tag.endswith("}mergeCell"):
                merged.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                formulas = (cell for cell in element.iterfind("{*}c/{*}f/..") if cell.get("t") != "str")
                values |= {cell.get("r", "A1"): cell.findtext("{*}v", "") for cell in formulas}
                element.clear()
    return merged, values
