"""Excel workbooks. A sheet is laid out as freely as a CSV file, and its header is found in the same way."""

import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from itertools import islice, product
from string import digits
from typing import Any
from xml.etree.ElementTree import iterparse

from g3p.data.formats.delimited import MAX_TITLES, TextRow, find_header
from g3p.data.formats.source import Source, damaged
from g3p.data.meaning import MISSING_NUMBERS
from g3p.data.options import BAG_NAMES, LABEL_NAMES, Options
from g3p.data.stored import Stored, spell, stored
from g3p.data.table import Table, check_shape, check_unpacked
from g3p.errors import DataError, holding, listing, notice

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # the parts of a number format that change no value
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")  # of a character that XML cannot hold


class _Number(str):
    """The spelling of a cell that the workbook stores as a number."""


class _Fraction(_Number):
    """One that it shows as a percentage."""


@contextmanager
def open_workbook(source: Source) -> Iterator[Any]:
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise DataError("Excel files need openpyxl: pip install 'g3p[excel]'") from error
    with zipfile.ZipFile(source.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(source.name, source.path.stat().st_size, unpacked)
    try:
        with source.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that are not read
            yield load_workbook(file, read_only=True, data_only=True)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML and zip readers raise
        raise damaged(source, error) from error


def excel_table(source: Source, options: Options) -> Table:
    with open_workbook(source) as book:
        sheet = _chosen({sheet.title: sheet for sheet in book.worksheets}, options, source.name)
        records, (merged, unsaved) = list(_records(sheet)), _hidden_from_openpyxl(sheet)
    margin = min((next(place for place, cell in enumerate(r.values) if cell) for r in records), default=0)
    width = max((record.reach for record in records), default=0)
    records = [each._replace(values=(each.values + [""] * width)[margin:width]) for each in records]
    header = find_header(records, options, source.name)
    lines = range(header.start, records[-1].end)
    check_shape(source.name, len(lines), width - margin)
    rows = {line: cells for line, cells, _ in records if line in lines}
    if beyond := next((line for line, cells in rows.items() if any(cells[len(header.names) :])), None):
        raise DataError(f"{source.name}, line {beyond} has a cell to the right of the table.")
    ignored = {name.strip().casefold() for key in options.ignore for name in str(key).split(",")}
    used = {margin + place for place, name in enumerate(header.names, 1) if name.casefold() not in ignored}
    if lost := [cell for cell, (line, column) in unsaved.items() if line in lines and column in used]:
        raise DataError(
            f"{source.name} has formulas that were never calculated, in {listing(lost, 3)}. Open it in a "
            "spreadsheet program and save it again, or name their columns with --ignore."
        )
    for left, top, right, bottom in merged:
        places = range(left - 1 - margin, min(right - margin, len(header.names)))
        if top in rows and places.start >= 0:
            for line, place in product(range(top, min(bottom + 1, lines.stop)), places):
                rows.setdefault(line, [""] * width)[place] = rows[top][places.start]

    def kept() -> Sequence[int]:
        return sorted(rows) if table.keyed else lines

    def fetch(place: int, as_text: bool) -> Stored:
        cells = [rows[line][place] if line in rows else "" for line in kept()]
        numeric = not as_text and all(isinstance(each, _Number) or each in MISSING_NUMBERS for each in cells)
        if _Fraction in set(map(type, cells)) and options.remembered.get("percent") != "fraction":
            notice(f"Column {table.names[place]!r} is read as it is shown, in percent: 12% is 12.")
            cells = [_percent(each, "" if numeric else "%") for each in cells]
        if not numeric:
            return stored(cells)
        return stored([json.loads(each) if isinstance(each, _Number) else None for each in cells])

    layout: Any = {"format": "Excel", "sheet": sheet.title, "header": header.line}
    table = Table(source=source.name, names=header.names, named=bool(header.line), fetch=fetch, layout=layout)
    table.line_of = lambda row: kept()[row]
    return table


def _percent(cell: str, sign: str) -> str:
    return _Number(spell(float(Decimal(cell) * 100)) + sign) if isinstance(cell, _Number) else cell


def _chosen(sheets: dict[str, Any], options: Options, name: str) -> Any:
    """The sheet that was asked for; or else, of those that hold a table, the first with the columns named."""
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise DataError(f"{name} has no sheet {options.sheet!r}. Its sheets are {listing(sheets)}.")
        return sheets[options.sheet]
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"] or list(sheets)
    merits = {title: _merit(sheets[title], options) for title in visible}
    title = max(visible, key=lambda title: (merits[title], title == options.remembered.get("sheet")))
    if list(merits.values()).count(merits[title]) > 1:
        notice(f"Read the sheet {title!r}, of {listing(visible)}. --sheet names another.")
    return sheets[title]


def _merit(sheet: Any, options: Options) -> tuple[bool, int]:
    """Whether a sheet holds a table, and how many of the columns that were asked for."""
    records, names = list(islice(_records(sheet), 2 * MAX_TITLES)), set[str]()
    with suppress(DataError), holding():
        names = {name.casefold() for name in find_header(records, options, "").names}
    asked = options.expected_names - {*BAG_NAMES, *LABEL_NAMES}
    found = len(names & {*asked, *(str(key).casefold() for key in (options.bag, options.label) if key)})
    # The usual names count only beside one that was asked for: a sheet of notes may well have a `label`.
    labelled = options.bag_table is None and options.labels is None and not names.isdisjoint(LABEL_NAMES)
    return sum(record.filled > 1 for record in records) > 1, found and found + labelled


def _records(sheet: Any) -> Iterator[TextRow]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    records = (TextRow(line, [*map(_spelt, row)], line + 1) for line, row in enumerate(sheet.rows, 1))
    return (record for record in records if record.filled)


def _spelt(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":  # such as #VALUE!
        return ""
    if type(cell.value) in (int, float):
        return (_Fraction if "%" in _LITERAL.sub("", cell.number_format) else _Number)(spell(cell.value))
    if isinstance(cell.value, timedelta):
        return f"0 days {cell.value}" if cell.value.days == 0 else str(cell.value)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), str(cell.value)).strip()


def _hidden_from_openpyxl(sheet: Any) -> tuple[list[Any], dict[str, Any]]:
    """Merged ranges, and formulas that were never calculated. To tell of them, it would load every cell."""
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    merged, values = [], dict[str, str]()
    with sheet._get_source() as xml:
        for _, element in iterparse(xml):
            if element.tag.endswith("}mergeCell"):
                merged.append(range_boundaries(element.attrib["ref"]))
            elif element.tag.endswith("}row"):
                formulas = (cell for cell in element.iterfind("{*}c/{*}f/..") if cell.get("t") != "str")
                values |= {cell.get("r", "A1"): cell.findtext("{*}v", "") for cell in formulas}
                element.clear()
    # A library that cannot calculate saves no value, or saves 0 and asks for everything to be calculated.
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', sheet.parent._archive.read("xl/workbook.xml"))
    valued = {cell.rstrip(digits) for cell, value in values.items() if value != "0" or not stale}
    unsaved = (cell for cell, value in values.items() if not value or cell.rstrip(digits) not in valued)
    return merged, {cell: coordinate_to_tuple(cell) for cell in unsaved}
