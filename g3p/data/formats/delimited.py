"""CSV, TSV and their like.

pyarrow parses the table. It knows neither titles nor line numbers, so the `csv` module reads the first rows,
which settle the layout, and takes over where rows are uneven, to mend them or to name the line at fault.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, compress, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from g3p.data import numerals
from g3p.data.formats.header import Record, find_header, first_records
from g3p.data.formats.source import BLOCK, Source, TextSource
from g3p.data.limits import check_shape
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.data.text import CODED
from g3p.errors import DataError
from g3p.records import replace

TEXT = pa.large_string()
DELIMITERS = ",;\t|"
# Both parsers accept a quote that never closes. It shows by swallowing a last row of ours, which holds this.
END = "\0"
_LONGEST_CELL = 10_000  # lines


def delimited_table(text: TextSource, options: Options) -> Table:
    return _DelimitedFile(text, options).table


def delimited_pieces(text: TextSource, options: Options, size: int) -> Iterator[tuple[Table, int]]:
    """The file as tables of about `size` bytes, each with what to add to the numbers of its lines."""
    whole = _DelimitedFile(text, options)
    if text.source.path.stat().st_size <= size:
        yield whole.table, 0
        return
    header = whole.table.layout["header"] or 0
    layout = replace(options, delimiter=whole.delimiter, decimal=whole.decimal, header=header)
    with text.open() as file, TemporaryDirectory(prefix="g3p-") as folder:
        above, piece, skipped = "".join(islice(text.lines(file), whole.start - 1)), Path(folder, "piece"), 0
        while body := _whole_records(file, size):
            piece.write_text(above + body, "utf-8")
            lines, body = body.count("\n"), ""
            with lines_from(skipped):
                table = delimited_table(TextSource(Source(whole.name, piece), "utf-8"), layout)
            yield table, skipped
            skipped += lines


@contextmanager
def lines_from(skipped: int) -> Iterator[None]:
    """Let a piece's errors name the lines of its whole file."""
    try:
        yield
    except DataError as error:
        if not skipped:
            raise
        raise DataError(
            re.sub(r"(?<=, line )\d+", lambda line: str(int(line[0]) + skipped), str(error))
        ) from None


def _whole_records(file: IO[str], size: int) -> str:
    """About `size` characters that end outside any quotes. One that stays open for long is a stray."""
    lines = [file.read(size) + file.readline()]
    is_open = lines[0].count('"') % 2
    while is_open and len(lines) < _LONGEST_CELL and (line := file.readline()):
        lines.append(line)
        is_open ^= line.count('"') % 2
    return "".join(lines)


class _DelimitedFile:
    def __init__(self, text: TextSource, options: Options) -> None:
        self.text, self.name = text, text.source.name
        self.delimiter = options.delimiter or _delimiter(text, options)
        header = find_header(first_records(_records(text, self.delimiter), options), options, self.name)
        above = header.line or header.rows[0].line - 1
        self.start = next(record.line for record in _records(text, self.delimiter) if record.line > above)
        self.sample, self.width = header.rows, len(header.names)
        self.fields = max(self.width, *(len(record.cells) for record in self.sample))
        cells = dict.fromkeys(chain.from_iterable(map(self._cells, self.sample)))
        self.decimal = options.decimal or numerals.decimal_mark(cells)
        self.gaps = numerals.MISSING_NUMBERS | set(options.missing)
        self.columns: dict[int, pd.Series] = {}
        self.kept: pa.ChunkedArray | None = None  # whether each row is filled, if some are not
        self.table = Table(
            source=self.name,
            names=header.names,
            named=header.line is not None,
            prepare=self._load,
            fetch=self.columns.pop,
            line_of=self._line_of,
            layout={
                "format": "delimited text",
                "encoding": text.encoding,
                "delimiter": self.delimiter,
                "decimal": self.decimal,
                "header": header.line,
            },
        )

    def _load(self, as_text: Collection[int]) -> None:
        mark = self.decimal or "."
        seen = {place: self._seen(place) for place in range(self.width) if place not in as_text}
        numeric = {place for place, cells in seen.items() if self._are_plain(cells, mark)}
        # Whole numbers are parsed as text, since codes such as `007` may follow.
        cells = self._parsed({place for place in numeric if mark in "".join(seen[place])}) or self._mended()
        check_shape(self.name, len(cells), self.width)
        self.kept = _filled_rows(cells.columns) if self.table.keyed else None
        if self.kept is not None:
            cells = cells.filter(self.kept)
        columns = dict(enumerate(cells.columns))
        del cells  # so that each column's memory is free once it is converted
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            converted = pool.map(
                lambda place: self._series(columns.pop(place), place in numeric), range(self.width)
            )
            self.columns.update(enumerate(converted))

    def _seen(self, place: int) -> set[str]:
        return {record.cells[place] for record in self.sample} - self.gaps

    def _are_plain(self, cells: set[str], mark: str) -> bool:
        if self.decimal is None and self.delimiter == ";" and any("." in cell for cell in cells):
            return False
        return all(numerals.is_plain_number(cell, mark) and not numerals.is_code(cell) for cell in cells)

    def _parsed(self, fractional: set[int]) -> pa.Table | None:
        """None if the rows are uneven, or later cells belie the first."""
        types = {str(at): pa.float64() if at in fractional else TEXT for at in range(self.fields)}
        size = min(max(16, self.fields), 256) * BLOCK
        blocks = chain(self._body(size), [f"\n{self.delimiter.join([END] * self.fields)}\n"])
        numbers = {"null_values": [END, *self.gaps], "decimal_point": self.decimal or "."}
        with suppress(pa.ArrowInvalid):
            cells = read_csv(
                SimpleNamespace(read=lambda _: next(blocks, "").encode(), closed=False, close=lambda: None),
                ReadOptions(column_names=list(types), block_size=4 * size),
                ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
                ConvertOptions(column_types=types, check_utf8=False, **numbers),
            )
            closed = cells[-1][-1].as_py() in (END, None)
            surplus = any(pc.any(_filled(extra[:-1])).as_py() for extra in cells.columns[self.width :])
            if closed and not surplus and not any(map(_has_padded_quotes, cells.columns)):
                return cells[:-1].select(range(self.width))
        return None

    def _body(self, size: int) -> Iterator[str]:
        with self.text.open() as file:
            for _ in range(self.start - 1):
                file.readline()
            while block := self.text.checked(file.read(size)):
                self.table.unfinished = not block.endswith("\n")
                yield block

    def _mended(self) -> pa.Table:
        rows, schema = map(self._cells, self._rows()), pa.schema((str(at), TEXT) for at in range(self.width))
        batches = iter(lambda: list(islice(rows, 10_000)), [])
        return pa.concat_tables(pa.table(list(zip(*batch, strict=True)), schema=schema) for batch in batches)

    def _series(self, cells: pa.ChunkedArray, numeric: bool) -> pd.Series:
        pa.default_memory_pool().release_unused()
        if cells.type == pa.float64():
            return pd.Series(np.concatenate([part.to_numpy(False) for part in cells.chunks]), copy=False)
        coded = cells.dictionary_encode().combine_chunks()
        if numeric and (numbers := self._numbers(coded.dictionary)) is not None:
            return pd.Series(numbers[coded.indices.to_numpy()], copy=False)
        return pd.Series(coded, dtype=CODED)

    def _numbers(self, cells: pa.Array) -> NDArray[Any] | None:
        """None if a cell is neither a plain number nor a gap, or has digits that a float would lose."""
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, pa.array(list(self.gaps))), None, cells)
        if pc.any(pc.match_substring_regex(cells, r"^-?(0\d+|\d{16,})$")).as_py():
            return None
        if self.decimal == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        whole = pc.all(pc.match_substring_regex(cells, r"^-?\d+$")).as_py()
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64() if whole else pa.float64()).to_numpy(False)
        return None

    def _line_of(self, row: int) -> int:
        rows = self._rows() if self.kept is None else compress(self._rows(), self.kept.to_numpy())
        return next(islice(rows, row, None)).line

    def _rows(self) -> Iterator[Record]:
        return (each for each in _records(self.text, self.delimiter) if each.line >= self.start)

    def _cells(self, record: Record) -> list[str]:
        """One cell for each column. A ragged row is refused."""
        count = len(record.cells)
        if count > self.width and record.reach > self.width:
            cause = f"A cell that holds {self.delimiter!r} needs quotes"
        elif count < self.width and record.filled:
            cause = "Is the file truncated, or a quote left open? A missing cell still needs its delimiter"
        else:
            return record.cells[: self.width] + [""] * (self.width - count)
        raise DataError(
            f"{self.name}, line {record.line} has {count} field{'s' * (count != 1)}, but the table has "
            f"{self.width}. {cause}; see also --delimiter and --header."
        )


def _records(text: TextSource, delimiter: str) -> Iterator[Record]:
    """Every record, including blank ones such as `,,` but not empty lines, which pyarrow skips too."""
    with text.open() as file:
        reader = csv.reader(chain(text.lines(file), [END]), delimiter=delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in iter(reader.__next__, [END]):
                if cells and cells[-1].endswith(END):
                    raise csv.Error("a quote opens and never closes")
                if len(cells) > 1 or (cells and cells[0].strip(" \t")):
                    yield Record(line, [cell.strip() for cell in cells])
                line = reader.line_num + 1
        except csv.Error as error:
            raise DataError(f"{text.source.name}, line {line}: {error}. Is the file truncated?") from error


def _delimiter(text: TextSource, options: Options) -> str:
    """The one that cuts most lines alike; and of equals, the one that leaves the plainest cells."""

    def fit(delimiter: str) -> tuple[int, float]:
        rows: list[list[str]] = []
        with suppress(DataError):  # a wrong delimiter may leave a quote open
            records = (each for each in _records(text, delimiter) if each.line >= int(options.header or 0))
            rows.extend(record.cells for record in islice(records, 100) if len(record.cells) > 1)
        cells = list(islice(chain.from_iterable(reversed(rows)), 500))
        plain = sum(set(cell).isdisjoint(DELIMITERS + '"') or numerals.is_number(cell) for cell in cells)
        return max(Counter(map(len, rows)).values(), default=0), plain / max(len(cells), 1)

    return max(DELIMITERS + options.remembered.get("delimiter", ""), key=fit)


def _has_padded_quotes(cells: pa.ChunkedArray) -> bool:
    """pyarrow takes a quote that follows a space for part of the cell."""
    padded = cells.type == TEXT and pc.any(pc.starts_with(cells, " ")).as_py()
    return bool(padded and pc.any(pc.match_substring_regex(cells, '^ +"')).as_py())


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "") if cells.type == TEXT else cells.is_valid()


def _filled_rows(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """None if that is all of them."""
    filled: Any = False
    for cells in sorted(columns, key=lambda cells: cells.type == TEXT):
        if pc.all(filled := pc.or_(filled, _filled(cells))).as_py():
            return None
    return filled
