"""CSV, TSV and their like. pyarrow parses them as text, so that a whole column decides its type.

It knows neither titles nor line numbers, so `csv` reads the first rows and any block that is not tidy.
The search for the header among the first rows serves worksheets too.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice, pairwise, takewhile, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from g3p.arrays import Integers, offsets_of
from g3p.data.formats.pieces import DELIMITED, PiecedTable
from g3p.data.formats.source import BLOCK, Source
from g3p.data.meaning import MISSING_NUMBERS, decimal_mark, is_number
from g3p.data.options import Options
from g3p.data.stored import arrow_text, from_arrow, piece_of, to_arrow
from g3p.data.table import MAX_LINE, check_shape, unnamed
from g3p.errors import DataError, counted, notice

DELIMITERS = ",;\t|\x01"  # the last is that of Hive and Athena
LARGE_BLOCK = 2**24
END = "\0"  # a last line of ours. Both parsers accept a quote that never closes, but it swallows this
SAMPLE_ROWS = 1000
SAMPLE_VALUES = 20_000
MAX_TITLES = 50

# Our own copy of the parser behind `csv`, whose limit on a value's length is otherwise the whole process's.
_spec: Any = find_spec("_csv")
_spec.loader.exec_module(_csv := module_from_spec(_spec))
_csv.field_size_limit(MAX_LINE)


class TextRow(NamedTuple):
    line: int  # where it starts, from 1
    values: list[str]  # without the spaces around them
    end: int  # the line after it

    @property
    def filled(self) -> int:
        return len(self.values) - self.values.count("")

    @property
    def reach(self) -> int:
        """How many values there are up to the last that is filled."""
        return next((len(self.values) - back for back, value in enumerate(reversed(self.values)) if value), 0)


class Header(NamedTuple):
    names: list[str]
    line: int | None  # None: the names are made up
    start: int  # the line from which the rest is data
    rows: list[TextRow]  # the first rows of that


def find_header(records: Iterable[TextRow], options: Options, source: str) -> Header:
    """Judge the layout by the first records that are not blank."""
    filled = (each for each in records if each.filled and each.line >= int(options.header or 0))
    sample = list(islice(filled, 10))
    fields = max((len(each.values) for each in sample), default=1)
    sample += islice(filled, min(SAMPLE_ROWS, SAMPLE_VALUES // fields))
    if options.header and (not sample or sample[0].line != options.header):
        raise DataError(f"{source} has nothing on line {options.header}, which --header names.")
    if not sample:
        raise DataError(f"{source} is empty.")
    check_shape(source, 0, fields)
    if _has_row_names(sample):
        sample[0].values.insert(0, "")
    if options.header is None and (start := _after_titles(sample, options)):
        notice(f"Skipped the text above line {sample[start].line} of {source}. --header overrides that.")
        sample = sample[start:]
    first, *rest = sample
    # An empty value at the end of the first row is a column only if another row fills it.
    width = min(len(first.values), max(record.reach for record in sample))
    if _is_header(first, rest, options, source) if options.header is None else options.header:
        names = [first.values[0].removeprefix("# "), *first.values[1:width]]  # numpy writes it as a comment
        return Header(names, first.line, first.end, rest)
    if options.header is None:
        notice(f"{source} has no header, so its columns are x1, x2 and so on. --header overrides that.")
    return Header([unnamed(place) for place in range(width)], None, first.line, sample)


def _has_row_names(sample: list[TextRow]) -> bool:
    """R's header has no entry for the first column, whose values name the rows or count them."""
    names, widths = [each.values[0] for each in sample[1:]], {len(each.values) for each in sample[1:]}
    short = any(each.values[-1] for each in sample[1:]) and widths == {len(sample[0].values) + 1}
    # Among few rows, whole numbers may be distinct by chance, and be the halves of decimal commas.
    numbered = all(map(str.isdecimal, names)) and (len(names) >= 20 or names[:3] == ["1", "2", "3"])
    return short and len(set(names)) == len(names) > 2 and (numbered or not any(map(is_number, names)))


def _after_titles(sample: list[TextRow], options: Options) -> int:
    """Where the table starts: at the likeliest header above the first full row, or else at the first row."""
    body = sample[len(sample) // 2 :]
    fields = Counter(len(record.values) for record in body).most_common(1)[0][0]
    width = min(fields, sum(map(any, _columns(body))))
    ranks = {}
    for place, (record, following) in enumerate(pairwise(sample[:MAX_TITLES])):
        known, words = _has_known_name(record, body, options), _has_words(record, body)
        if record.filled > width / 2 and (known or words):
            sure, comment = known and words and record.filled >= width - 1, record.values[0].startswith("#")
            ranks[place] = sure, min(record.filled, width), not comment, following.line == record.line + 1
        elif record.filled >= width:
            break
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    rows = (record.filled > (1 if len(record.values) == fields else width / 2) for record in sample)
    return next((place for place, is_row in enumerate(rows) if is_row), 0)


def _is_header(first: TextRow, rest: list[TextRow], options: Options, source: str) -> bool:
    if _has_known_name(first, rest, options) or first.values == list(map(str, range(len(first.values)))):
        return True
    rest = [record for record in rest if record.values != first.values] or rest
    if not rest:
        return not any(map(is_number, first.values))
    pairs = [(value, column) for value, column in zip(first.values, _columns(rest), strict=False) if value]
    recurring = sum(value in column for value, column in pairs)
    if _has_words(first, rest):
        if recurring <= len(pairs) / 2:
            return True
    elif any(_is_numeric(column) for _, column in pairs):
        # Names may be numbers, such as wavelengths; then the label's name is no category of its column.
        few = (column for _, column in pairs if len(set(column)) <= len(column) / 4)
        return not recurring and not all(map(_is_numeric, few))
    elif not recurring or recurring >= len(pairs) / 2:
        return not recurring
    if (before := options.remembered.get("header")) is None:
        problem = f"line {first.line} is ambiguous: it looks partly like column names and partly like values"
        raise DataError(f"{source}, {problem}. Give --header {first.line} or --header none.")
    return bool(before)


def _has_known_name(record: TextRow, body: Sequence[TextRow], options: Options) -> bool:
    """Whether a record holds a name such as `target`, and not as one of its column's values."""
    names, others = options.expected_names, [other for other in body if other.values != record.values]
    return any(
        value.casefold() in names and not any(other.values[place : place + 1] == [value] for other in others)
        for place, value in enumerate(record.values)
    )


def _has_words(record: TextRow, body: Sequence[TextRow]) -> bool:
    """Whether a record has a word above a column of numbers."""
    return any(
        value not in MISSING_NUMBERS and not is_number(value) and _is_numeric(column)
        for value, column in zip(record.values, _columns(body), strict=False)
    )


def _columns(records: Sequence[TextRow]) -> Iterable[tuple[str, ...]]:
    return zip_longest(*(record.values for record in records), fillvalue="")


def _is_numeric(column: Sequence[str]) -> bool:
    filled = [value for value in column if value not in MISSING_NUMBERS][:50]
    return sum(map(is_number, filled)) > len(filled) / 2


class DelimitedFile:
    """The first records settle the layout. The others are read once the table's columns are asked for."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.delimiter = source, options.delimiter or _delimiter(source, options)
        header = find_header(_records(source.lines(), self.delimiter, 1, source.name), options, source.name)
        self.start, self.width = header.start, len(header.names)
        self.fields = max([self.width, *(len(record.values) for record in header.rows)])
        decimal = options.decimal or decimal_mark(dict.fromkeys(chain(*map(self._values, header.rows))))
        layout: Any = {"format": DELIMITED, "encoding": source.encoding, "delimiter": self.delimiter}
        layout |= {"decimal": decimal, "header": header.line}
        about = {"source": source.name, "names": header.names, "named": header.line is not None}
        self.table = PiecedTable(self._pieces, options.missing, layout=layout, **about)

    def _pieces(self, size: int | None) -> Iterator[pa.Table]:
        line = self.start
        with self.source.open(line) as file:
            while block := self.source.read(file, min(size or LARGE_BLOCK, LARGE_BLOCK)):
                self.table.unfinished = not block.endswith("\n")
                end = line + block.count("\n") + self.table.unfinished
                if (piece := self._tidy(f"{block}\n".encode(), line)) is None:
                    lines = chain(io.StringIO(block), iter(partial(self.source.read, file), ""))
                    piece, end = self._untidy(lines, line, end)
                line = end
                if self.table.keyed and _filled(piece.columns[:1]).false_count:
                    piece = piece.filter(_filled(piece.columns[:-1]))
                yield piece

    def _tidy(self, content: bytes, first: int) -> pa.Table | None:
        """None if the rows are uneven, if a quote is left open, or if spaces come before a quote."""
        quoted, spaced = b'"' in content, self.delimiter == " "
        padding = rb"(?<![^ \n]) " if spaced else rb'(?<![^%s\n]) +"' % re.escape(self.delimiter.encode())
        if (spaced or (quoted and b' "' in content)) and re.search(padding, content):
            return None
        names = list(map(str, range(self.fields)))
        with suppress(pa.ArrowInvalid):
            columns = read_csv(
                pa.BufferReader(content + self.delimiter.join(END * self.fields).encode()),
                ReadOptions(column_names=names, block_size=min(self.fields // 16 + 1, 8) * BLOCK),
                ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted),
                ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )[:-1].columns
            surplus = self.fields > self.width and _filled(columns[self.width :]).true_count
            if not surplus and (lines := _first_lines(content, columns)) is not None:
                return piece_of([*columns[: self.width], to_arrow((first + lines).astype(np.uint32))])
        return None

    def _untidy(self, lines: Iterator[str], first: int, stop: int) -> tuple[pa.Table, int]:
        """The records up to the one that reaches the line `stop`, and the line after them."""
        rows, starts, end = [], [], first
        for record in _records(lines, self.delimiter, first, self.source.name):
            rows.append(self._values(record))
            starts.append(record.line)
            if (end := record.end) >= stop:
                break
        columns = [arrow_text([row[place] for row in rows]) for place in range(self.width)]
        return piece_of([*columns, to_arrow(np.array(starts, np.uint32))]), end

    def _values(self, record: TextRow) -> list[str]:
        """One value for each column. A ragged row is refused."""
        count, cure = len(record.values), f"Does a value that holds {self.delimiter!r} lack its quotes?"
        if record.reach > self.width or (count < self.width and record.filled):
            cure = cure if count > self.width else "Is the file truncated, or a quote left open?"
            problem = f"line {record.line} has {counted(count, 'field')}, but the table has {self.width}"
            raise DataError(f"{self.source.name}, {problem}. {cure} See also --delimiter and --header.")
        return record.values[: self.width] + [""] * (self.width - count)


def _records(lines: Iterable[str], delimiter: str, first: int, source: str) -> Iterator[TextRow]:
    """The records of lines that count from `first`, with blank ones such as `,,` but without empty lines."""
    reader, line = _csv.reader(chain(lines, [END]), delimiter=delimiter, skipinitialspace=True), first
    with suppress(_csv.Error):
        for values in takewhile(lambda each: not (each and each[-1].endswith(END)), reader):
            record = TextRow(line, [*map(str.strip, values)], line := first + reader.line_num)
            if len(values) > 1 or record.filled:
                yield record
        if line == first + reader.line_num - 1:  # our last line stood alone
            return
    raise DataError(f"{source}, line {line}: a quote opens and never closes. Is the file truncated?")


def _delimiter(source: Source, options: Options) -> str:
    """The one that cuts most lines alike; and of equals, the one that leaves the plainest values."""
    start = int(options.header or 1)

    def fit(delimiter: str) -> tuple[int, float]:
        rows: list[list[str]] = []
        with suppress(DataError):  # a wrong delimiter may leave a quote open
            records = islice(_records(source.lines(start), delimiter, start, source.name), 100)
            rows.extend(record.values for record in records if len(record.values) > 1)
        values = list(islice(chain.from_iterable(reversed(rows)), 500))
        plain = sum(set(each).isdisjoint(DELIMITERS + '"') or is_number(each) for each in values)
        return max(Counter(map(len, rows)).values(), default=0), plain / max(len(values), 1)

    return max(DELIMITERS + options.remembered.get("delimiter", ""), key=fit)


def _first_lines(content: bytes, columns: Sequence[pa.ChunkedArray]) -> Integers | None:
    """Each row's line, from 0; or None if neither empty lines nor breaks in values explain the others."""
    breaks = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    if len(filled := np.flatnonzero(np.diff(breaks, prepend=-1) > 1)) == len(columns[0]):
        return filled
    lines = offsets_of(sum((from_arrow(pc.count_substring(each, "\n")) for each in columns), np.ones(1, int)))
    return lines[:-1] if lines[-1] == filled[-1] + 1 else None


def _filled(columns: Sequence[pa.ChunkedArray]) -> pa.BooleanArray:
    """Per row, whether any of the columns has more than spaces."""
    filled = (pc.binary_length(pc.utf8_trim_whitespace(each)).cast(pa.bool_()) for each in columns)
    return reduce(pc.or_, filled).combine_chunks()
