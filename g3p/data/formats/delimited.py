"""CSV, TSV and their like.

pandas splits the fields. It pads short rows in silence and knows no line numbers, so where the count of
delimiters shows that something is amiss, the `csv` module walks the file to say what and where.
"""

import csv
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

import clevercsv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.formats.header import Record, find_header, first_records
from g3p.data.formats.source import TextSource
from g3p.data.limits import check_shape
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import DataError

USUAL_DELIMITERS = ",;\t|"
SNIFFED_CHARACTERS = 20_000
CHUNK_CELLS = 2_000_000


def delimited_table(text: TextSource, options: Options) -> Table:
    return _DelimitedFile(text, options).table


class _DelimitedFile:
    def __init__(self, text: TextSource, options: Options) -> None:
        self.text, self.name = text, text.source.name
        self.delimiter = options.delimiter or _delimiter(text, options)
        header = find_header(first_records(self._records(), options), options, self.name)
        self.sample, self.width = header.rows, len(header.names)
        self.fields = max(self.width, *(len(record.cells) for record in self.sample))
        for record in self.sample:
            self._check(record)
        cells = {cell for record in self.sample for cell in record.cells}
        self.decimal = options.decimal or numerals.decimal_mark(cells)
        self.gaps = numerals.MISSING_NUMBERS | set(options.missing)
        self.columns: dict[int, NDArray[Any]] = {}
        self.table = Table(
            source=self.name,
            names=header.names,
            named=header.line is not None,
            prepare=self._load,
            fetch=self._fetch,
            line_of=self._line_of,
            layout={
                "format": "delimited text",
                "encoding": text.encoding,
                "delimiter": self.delimiter,
                "decimal": self.decimal,
                "header": header.line,
            },
        )

    def _fetch(self, place: int) -> pd.Series:
        cells = self.columns.pop(place)
        return pd.Series(cells, dtype=cells.dtype, copy=False)

    def _load(self, as_text: Collection[int]) -> None:
        textual = {place for place in range(self.width) if place in as_text or not self._is_plain(place)}
        regular = self._split(textual)
        surprising = {place for place, cells in self.columns.items() if cells.dtype == object} - textual
        if surprising:  # words further down, where pandas has already read `007` or `NA` as numbers
            regular = self._split(textual | surprising)
        if not regular or _any_row_is_empty(self.columns.values()):
            kept = np.array([self._check(record) for record in self._rows()])
            if len(kept) != len(self.columns[0]):
                raise DataError(
                    f"{self.name} has quotes that do not pair up, so its rows cannot be told apart."
                )
            for place in self.columns:
                self.columns[place] = self.columns[place][kept]

    def _is_plain(self, place: int) -> bool:
        """Whether the first rows suggest that pandas may read a column as numbers, which is much quicker."""
        cells = {record.cells[place] for record in self.sample} - self.gaps
        if self.decimal is None and self.delimiter == ";" and any("." in cell for cell in cells):
            return False
        mark = self.decimal or "."
        return all(numerals.is_plain_number(cell, mark) and not numerals.is_code(cell) for cell in cells)

    def _split(self, textual: set[int]) -> bool:
        """Fill `columns`, and tell whether every row is sure to have had the right number of fields."""
        self.columns.clear()
        pieces: list[list[NDArray[Any]]] = [[] for _ in range(self.width)]
        rows, surplus, quoted = 0, False, 0
        with self.text.open() as file:
            for _ in range(self.sample[0].line - 1):
                file.readline()
            counter = _Counter(self.text, file, self.delimiter)
            for chunk in self._chunks(counter, textual):
                rows += len(chunk)
                check_shape(self.name, rows, self.width)
                for place, series in chunk.items():
                    numeric = series.dtype.kind in "iuf"
                    cells = series.to_numpy(dtype=None if numeric else object)
                    if place >= self.width:
                        surplus |= bool((cells != "").any())
                        continue
                    pieces[place].append(cells)
                    if place in textual and counter.saw_quotes:
                        quoted += "".join(cells).count(self.delimiter)
        for place, parts in enumerate(pieces):
            self.columns[place] = np.concatenate(parts)
            parts.clear()
        self.table.unfinished = not counter.last.endswith("\n")
        return not surplus and counter.delimiters == quoted + rows * (self.fields - 1)

    def _chunks(self, file: Any, textual: set[int]) -> Iterator[pd.DataFrame]:
        places = range(self.fields + 1)  # one to spare, which catches the rows that are too long
        textual = textual | set(places[self.width :])
        try:
            yield from pd.read_csv(
                file,
                sep=self.delimiter,
                decimal=self.decimal or ".",
                header=None,
                names=places,
                index_col=False,
                dtype=dict.fromkeys(textual, object),
                keep_default_na=False,
                na_values={place: self.gaps for place in places if place not in textual},
                skipinitialspace=True,
                chunksize=max(1, CHUNK_CELLS // len(places)),
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            line = max(record.line for record in self._rows() if self._check(record))
            raise DataError(
                f"{self.name}, line {line}: a quote opens and never closes. Is the file truncated?"
            ) from error

    def _records(self) -> Iterator[Record]:
        """Every record, including blank ones such as `,,` but not empty lines, which pandas skips too."""
        with self.text.open() as file:
            reader = csv.reader(self.text.lines(file), delimiter=self.delimiter, skipinitialspace=True)
            line = 1
            try:
                for cells in reader:
                    if len(cells) > 1 or (cells and cells[0].strip(" \t")):
                        yield Record(line, [cell.strip() for cell in cells])
                    line = reader.line_num + 1
            except csv.Error as error:
                raise DataError(f"{self.name}, line {line}: {error}. Is a quote left open?") from error

    def _rows(self) -> Iterator[Record]:
        return (record for record in self._records() if record.line >= self.sample[0].line)

    def _line_of(self, row: int) -> int:
        return next(islice((record.line for record in self._rows() if record.filled), row, None))

    def _check(self, record: Record) -> bool:
        """Refuse a ragged row; tell whether it holds anything."""
        count = len(record.cells)
        if count > self.fields + 1 or record.reach > self.width:
            cause = f"A cell that holds {self.delimiter!r} needs quotes"
        elif count < self.width and record.filled:
            cause = "Is the file truncated, or a quote left open? A missing cell still needs its delimiter"
        else:
            return bool(record.filled)
        raise DataError(
            f"{self.name}, line {record.line} has {count} field{'s' * (count != 1)}, but the table has "
            f"{self.width}. {cause}; see also --delimiter and --header."
        )


class _Counter:
    """A text file that counts the delimiters that are read from it."""

    def __init__(self, text: TextSource, file: IO[str], delimiter: str) -> None:
        self._text, self._file, self._delimiter = text, file, ord(delimiter)
        self.delimiters, self.saw_quotes, self.last = 0, False, ""

    def read(self, size: int = -1) -> bytes:
        block = self._text.checked(self._file.read(size))
        self.saw_quotes |= '"' in block
        self.last = block or self.last
        encoded = block.encode()
        self.delimiters += int(np.count_nonzero(np.frombuffer(encoded, np.uint8) == self._delimiter))
        return encoded

    def __iter__(self) -> Iterator[str]:
        """pandas takes only what is iterable for a file, although it never iterates."""
        return iter(self._file)


def _delimiter(text: TextSource, options: Options) -> str:
    lines: list[str] = []
    with text.open() as file:
        for line in islice(text.lines(file), int(options.header or 1) - 1, None):
            if line.strip():
                lines.append(line if len(line) < SNIFFED_CHARACTERS else line[:1000] + "\n")
            if len(lines) >= 100 or (len(lines) >= 10 and sum(map(len, lines)) > SNIFFED_CHARACTERS):
                break
    candidates = {*USUAL_DELIMITERS, options.remembered.get("delimiter") or ","}
    dialect = clevercsv.Detector().detect("".join(lines), delimiters=sorted(candidates)) if lines else None
    if dialect is None and lines:
        raise DataError(
            f"{text.source.name} is ambiguous: no one delimiter fits its lines. Give --delimiter."
        )
    return (dialect and dialect.delimiter) or ","


def _any_row_is_empty(columns: Collection[NDArray[Any]]) -> bool:
    rows: Any = slice(None)
    for cells in sorted(columns, key=lambda cells: cells.dtype == object):
        some = cells[rows]
        empty = (
            np.array([not cell.strip() for cell in some], bool) if some.dtype == object else np.isnan(some)
        )
        rows = np.flatnonzero(empty) if isinstance(rows, slice) else rows[empty]
        if not len(rows):
            return False
    return True
