"""CSV, TSV and their like.

pandas splits the fields, but knows no line numbers. So the `csv` module reads the first rows, which settle
the layout, and walks the whole file only where there is a fault to locate or a blank row to drop.
"""

import csv
from collections.abc import Collection, Iterator
from itertools import chain, islice

import clevercsv
import numpy as np
import pandas as pd

from g3p.data import numerals
from g3p.data.formats.header import Record, find_header, first_records
from g3p.data.formats.source import BLOCK, TextSource
from g3p.data.formats.splitting import Columns, Splitter, blocks_of, is_numeric
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import DataError

USUAL_DELIMITERS = ",;\t|"
SNIFFED_CHARACTERS = 5000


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
        cells = dict.fromkeys(cell for record in self.sample for cell in record.cells)
        self.decimal = options.decimal or numerals.decimal_mark(cells)
        self.gaps = numerals.MISSING_NUMBERS | set(options.missing)
        self.columns: dict[int, pd.Series] = {}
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
        textual = {place for place in range(self.width) if place in as_text or not self._is_plain(place)}
        columns, regular = self._split(textual)
        if surprising := {place for place, cells in enumerate(columns) if not is_numeric(cells)} - textual:
            del columns  # words came late, when pandas had already read `007` and `NA` as numbers
            columns, regular = self._split(textual | surprising)
        self.columns.update(enumerate(columns))
        if not regular or _any_row_is_empty(columns):
            del columns
            self._drop_blank_rows()

    def _drop_blank_rows(self) -> None:
        """Walk the file, refusing ragged rows on the way."""
        kept = np.array([self._check(record) for record in self._rows()])
        if len(kept) != len(self.columns[0]):
            raise DataError(f"{self.name} has stray quotes, so its rows cannot be told apart.")
        for place, cells in self.columns.items():
            self.columns[place] = cells[kept]

    def _is_plain(self, place: int) -> bool:
        """Whether the first rows suggest that pandas may read a column as numbers, which is much quicker."""
        cells = {record.cells[place] for record in self.sample}.difference(self.gaps)
        if self.decimal is None and self.delimiter == ";" and any("." in cell for cell in cells):
            return False
        mark = self.decimal or "."
        return all(numerals.is_plain_number(cell, mark) and not numerals.is_code(cell) for cell in cells)

    def _split(self, textual: set[int]) -> Columns:
        splitter = Splitter(
            source=self.name,
            delimiter=self.delimiter,
            decimal=self.decimal or ".",
            width=self.width,
            fields=self.fields,
            textual=textual,
            gaps=self.gaps,
            seen_gaps=self.gaps.intersection(chain([""], *(record.cells for record in self.sample))),
        )
        try:
            return splitter.split(blocks_of(self._body()), self._expected_rows())
        except pd.errors.ParserError as error:
            line = max(record.line for record in self._rows() if self._check(record))
            raise DataError(
                f"{self.name}, line {line}: a quote opens and never closes. Is the file truncated?"
            ) from error

    def _expected_rows(self) -> int:
        """A generous guess. Memory that is reserved but never written costs nothing."""
        length = sum(len(cell) + 1 for record in self.sample for cell in record.cells) / len(self.sample)
        return int(1.2 * self.text.source.path.stat().st_size / length)

    def _body(self) -> Iterator[str]:
        """The text from the first row on, in runs of whole lines."""
        with self.text.open() as file:
            for _ in range(self.sample[0].line - 1):
                file.readline()
            while part := self.text.checked(file.read(BLOCK)) + next(self.text.lines(file), ""):
                self.table.unfinished = not part.endswith("\n")
                yield part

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
        if count > self.fields or record.reach > self.width:
            cause = f"A cell that holds {self.delimiter!r} needs quotes"
        elif count < self.width and record.filled:
            cause = "Is the file truncated, or a quote left open? A missing cell still needs its delimiter"
        else:
            return bool(record.filled)
        raise DataError(
            f"{self.name}, line {record.line} has {count} field{'s' * (count != 1)}, but the table has "
            f"{self.width}. {cause}; see also --delimiter and --header."
        )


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


def _any_row_is_empty(columns: list[pd.Series]) -> bool:
    empty = np.ones(len(columns[0]), dtype=bool)
    for cells in sorted(columns, key=is_numeric, reverse=True):
        empty &= (cells.isna() if is_numeric(cells) else cells.str.strip() == "").to_numpy()
        if not empty.any():
            return False
    return True
