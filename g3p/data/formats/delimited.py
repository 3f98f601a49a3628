"""CSV, TSV and their like. pyarrow parses them as text, so that a whole column decides its type.

It knows no line numbers, so the `csv` module reads the first rows, and any block whose rows are uneven.
The search for the header among the first rows serves worksheets too.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise, takewhile, zip_longest
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from g3p.data.formats.pieces import DELIMITED, PiecedTable
from g3p.data.formats.source import BLOCK, Source
from g3p.data.meaning import MISSING_NUMBERS, decimal_mark, is_number
from g3p.data.options import Options
from g3p.data.stored import arrow_text
from g3p.data.table import MAX_LINE, NoRowsError, check_shape, unnamed
from g3p.errors import DataError, counted, notice

DELIMITERS = ",;\t|"
LARGE_BLOCK = 2**24
# Both parsers accept a quote that never closes. It shows by swallowing a last line of ours, which holds this.
END = "\0"
SAMPLE_ROWS = 1000
SAMPLE_VALUES = 20_000
MAX_TITLES = 50


class TextRow(NamedTuple):
    line: int  # where it starts, from 1
    values: list[str]  # without the spaces around them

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
    rows: list[TextRow]  # the first rows of data


def first_records(records: Iterable[TextRow], options: Options) -> list[TextRow]:
    """Enough of the records that are not blank to judge the layout by, from the header on if it is given."""
    filled = (each for each in records if each.filled and each.line >= int(options.header or 0))
    first = list(islice(filled, 10))
    width = max((len(each.values) for each in first), default=1)
    return first + list(islice(filled, min(SAMPLE_ROWS, SAMPLE_VALUES // width)))


def find_header(sample: list[TextRow], options: Options, source: str) -> Header:
    if options.header and (not sample or sample[0].line != options.header):
        raise DataError(f"{source} has nothing on line {options.header}, which --header names.")
    if not sample:
        raise DataError(f"{source} is empty.")
    check_shape(source, 0, max(len(record.values) for record in sample))
    if options.header is None and (start := _after_titles(sample, options)):
        notice(f"Skipped the text above line {sample[start].line} of {source}. --header overrides that.")
        sample = sample[start:]
    first, *rest = sample
    named = _is_header(first, rest, options, source) if options.header is None else bool(options.header)
    if named and not rest:
        raise NoRowsError(f"{source} has a header but no rows of data.", source, first.values)
    # An empty value at the end of the first row is a column only if another row fills it.
    width = min(len(first.values), max(record.reach for record in sample))
    if named:
        names = [first.values[0].removeprefix("# "), *first.values[1:width]]  # numpy writes it as a comment
        return Header(names, first.line, rest)
    if options.header is None:
        notice(f"{source} has no header, so its columns are x1, x2 and so on. --header overrides that.")
    return Header([unnamed(place) for place in range(width)], None, sample)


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
        self.source = source
        self.delimiter = options.delimiter or _delimiter(source, options)
        sample = first_records(_records(source, self.delimiter), options)
        header = find_header(_with_row_names(sample), options, self.source.name)
        above = header.line or header.rows[0].line - 1
        self.start = next(record.line for record in _records(source, self.delimiter) if record.line > above)
        self.width = len(header.names)
        self.fields = max(self.width, *(len(record.values) for record in header.rows))
        decimal = options.decimal or decimal_mark(dict.fromkeys(chain(*map(self._values, header.rows))))
        layout = {"format": DELIMITED, "encoding": source.encoding, "delimiter": self.delimiter}
        self.table = PiecedTable(
            self._pieces,
            options.missing,
            source=self.source.name,
            names=header.names,
            named=header.line is not None,
            line_of=self._line_of,
            layout=layout | {"decimal": decimal, "header": header.line},
        )

    def _pieces(self, size: int | None) -> Iterator[pa.Table]:
        line = self.start
        with self.source.open(line) as file:
            while block := self.source.read(file, min(size or LARGE_BLOCK, LARGE_BLOCK)):
                self.table.unfinished = not block.endswith("\n")
                end = line + block.count("\n") + self.table.unfinished
                if (piece := self._parsed(block.encode())) is None:
                    lines = chain(io.StringIO(block), iter(partial(self.source.read, file), ""))
                    piece, end = self._mended(lines, line, end)
                line = end
                yield _without_blank_rows(piece) if self.table.keyed else piece

    def _parsed(self, content: bytes) -> pa.Table | None:
        """None if the rows are uneven, if a quote is left open, or if spaces come before a quote."""
        quoted, spaced = b'"' in content, self.delimiter == " "
        padding = rb"(?<![^ \n]) " if spaced else rb'(?<![^%s\n]) +"' % re.escape(self.delimiter.encode())
        if (spaced or (quoted and b' "' in content)) and re.search(padding, content):
            return None
        names, last = list(map(str, range(self.fields))), self.delimiter.join([END] * self.fields)
        with suppress(pa.ArrowInvalid):
            piece = read_csv(
                pa.BufferReader(content + f"\n{last}\n".encode()),
                ReadOptions(column_names=names, block_size=min(self.fields // 16 + 1, 8) * BLOCK),
                ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted),
                ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
            surplus = any(pc.any(_is_filled(extra[:-1])).as_py() for extra in piece.columns[self.width :])
            if piece[-1][-1].as_py() == END and not surplus:
                return piece[:-1].select(range(self.width))
        return None

    def _mended(self, lines: Iterator[str], first: int, stop: int) -> tuple[pa.Table, int]:
        """The records that start before the line `stop`, and the line after them."""
        rows, end = [], first
        for record, end in _split(lines, self.delimiter, first, self.source.name):
            rows += [self._values(record)] if record.values else []
            if end >= stop:
                break
        columns = [arrow_text([row[place] for row in rows]) for place in range(self.width)]
        return pa.Table.from_arrays(columns, self.table.names), end

    def _line_of(self, row: int) -> int:
        records = _records(self.source, self.delimiter, self.start)
        return next(islice((each for each in records if each.filled or not self.table.keyed), row, None)).line

    def _values(self, record: TextRow) -> list[str]:
        """One value for each column. A ragged row is refused."""
        count, cure = len(record.values), f"Does a value that holds {self.delimiter!r} lack its quotes?"
        if record.reach > self.width or (count < self.width and record.filled):
            cure = cure if count > self.width else "Is the file truncated, or a quote left open?"
            problem = f"line {record.line} has {counted(count, 'field')}, but the table has {self.width}"
            raise DataError(f"{self.source.name}, {problem}. {cure} See also --delimiter and --header.")
        return record.values[: self.width] + [""] * (self.width - count)


def _with_row_names(sample: list[TextRow]) -> list[TextRow]:
    """R's header has no entry for the first column, whose values name the rows or count them."""
    names, widths = [each.values[0] for each in sample[1:]], {len(each.values) for each in sample[1:]}
    short = any(each.values[-1] for each in sample[1:]) and widths == {len(sample[0].values) + 1}
    # Among few rows, whole numbers may be distinct by chance, and be the halves of decimal commas.
    numbered = all(map(str.isdecimal, names)) and (len(names) >= 20 or names[:3] == ["1", "2", "3"])
    if short and len(set(names)) == len(names) > 2 and (numbered or not any(map(is_number, names))):
        return [sample[0]._replace(values=["", *sample[0].values]), *sample[1:]]
    return sample


def _records(source: Source, delimiter: str, line: int = 1) -> Iterator[TextRow]:
    """The records from a line onwards, with blank ones such as `,,` but without empty lines."""
    return (each for each, _ in _split(source.lines(line), delimiter, line, source.name) if each.values)


def _split(lines: Iterable[str], delimiter: str, first: int, source: str) -> Iterator[tuple[TextRow, int]]:
    """Each record of the lines, which count from `first`, and the line after it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))  # the whole process shares it
    reader, line = csv.reader(chain(lines, [END]), delimiter=delimiter, skipinitialspace=True), first
    with suppress(csv.Error):
        for values in takewhile(lambda each: not (each and each[-1].endswith(END)), reader):
            empty = len(values) == 1 and not values[0].strip(" \t")
            yield TextRow(line, [] if empty else [*map(str.strip, values)]), (line := first + reader.line_num)
        if line == first + reader.line_num - 1:  # our last line stood alone
            return
    raise DataError(f"{source}, line {line}: a quote opens and never closes. Is the file truncated?")


def _delimiter(source: Source, options: Options) -> str:
    """The one that cuts most lines alike; and of equals, the one that leaves the plainest values."""
    start = int(options.header or 1)
    head = "".join(islice(source.lines(start), 200))

    def fit(delimiter: str) -> tuple[int, float]:
        rows: list[list[str]] = []
        with suppress(DataError):  # a wrong delimiter may leave a quote open
            records = islice(_records(source, delimiter, start), 100)
            rows.extend(record.values for record in records if len(record.values) > 1)
        values = list(islice(chain.from_iterable(reversed(rows)), 500))
        plain = sum(set(each).isdisjoint(DELIMITERS + '"') or is_number(each) for each in values)
        return max(Counter(map(len, rows)).values(), default=0), plain / max(len(values), 1)

    candidates = [each for each in DELIMITERS + options.remembered.get("delimiter", "") if each in head]
    return max(candidates, key=fit) if len(candidates) > 1 else next(iter(candidates), ",")


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_length(pc.utf8_trim_whitespace(column)).cast(pa.bool_())


def _without_blank_rows(piece: pa.Table) -> pa.Table:
    filled = _is_filled(piece[0])
    for column in piece.columns[1:]:
        if pc.all(filled).as_py() is not False:
            return piece
        filled = pc.or_(filled, _is_filled(column))
    return piece.filter(filled)
