"""Finding the header among the first rows of a sheet or a delimited file."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

from g3p.data.limits import check_shape
from g3p.data.numerals import MISSING_NUMBERS, is_number
from g3p.data.options import Options
from g3p.data.table import NoRowsError, unnamed
from g3p.errors import DataError

log = logging.getLogger(__name__)

SAMPLE_ROWS = 1000
SAMPLE_CELLS = 100_000
MAX_TITLES = 50


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # without the spaces around them

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """How many cells there are up to the last that is filled."""
        return next((len(self.cells) - back for back, cell in enumerate(reversed(self.cells)) if cell), 0)


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int | None  # None: the names are made up
    rows: list[Record]  # the first rows of data


def first_records(records: Iterable[Record], options: Options) -> list[Record]:
    """Enough of the records that are not blank to judge the layout by, from the header on if it is given."""
    sample, cells = [], 0
    for record in records:
        if record.filled and record.line >= int(options.header or 0):
            sample.append(record)
            cells += len(record.cells)
        if len(sample) >= SAMPLE_ROWS or (cells > SAMPLE_CELLS and len(sample) >= 10):
            break
    return sample


def find_header(sample: list[Record], options: Options, source: str) -> Header:
    if options.header and (not sample or sample[0].line != options.header):
        raise DataError(f"{source} has nothing on line {options.header}, which --header names.")
    if not sample:
        raise DataError(f"{source} is empty.")
    check_shape(source, 0, max(len(record.cells) for record in sample))
    if options.header is None:
        start = _after_titles(sample, options)
        if start:
            log.info(
                "Skipped the text above line %d of %s. --header overrides that.", sample[start].line, source
            )
        sample = sample[start:]
    first, *rest = sample
    named = _is_header(first, rest, options, source) if options.header is None else bool(options.header)
    if named and not rest:
        raise NoRowsError(f"{source} has a header but no rows of data.", source, first.cells)
    # An empty cell at the end of the first row is a column only if another row fills it.
    width = min(len(first.cells), max(record.reach for record in sample))
    if named:
        names = [first.cells[0].removeprefix("# "), *first.cells[1:width]]  # numpy writes it as a comment
        return Header(names, first.line, rest)
    if options.header is None:
        log.info("%s has no header, so its columns are x1, x2 and so on. --header overrides that.", source)
    return Header([unnamed(place) for place in range(width)], None, sample)


def _after_titles(sample: list[Record], options: Options) -> int:
    """Where the table starts: at the likeliest header above the first full row, or else at the first row."""
    body = sample[len(sample) // 2 :]
    fields = Counter(len(record.cells) for record in body).most_common(1)[0][0]
    width = min(fields, sum(map(any, _columns(body))))
    ranks = {}
    for place, (record, following) in enumerate(pairwise(sample[:MAX_TITLES])):
        known, words = _has_known_name(record, body, options), _has_words(record, body)
        if record.filled > width / 2 and (known or words):
            comment, adjoins = record.cells[0].startswith("#"), following.line == record.line + 1
            ranks[place] = (
                known and words and record.filled >= width - 1,
                min(record.filled, width),
                not comment,
                adjoins,
            )
        elif record.filled >= width:
            break
    if ranks:
        return max(ranks, key=ranks.__getitem__)
    rows = (record.filled > (1 if len(record.cells) == fields else width / 2) for record in sample)
    return next((place for place, is_row in enumerate(rows) if is_row), 0)


def _is_header(first: Record, rest: list[Record], options: Options, source: str) -> bool:
    if _has_known_name(first, rest, options) or first.cells == list(map(str, range(len(first.cells)))):
        return True
    rest = [record for record in rest if record.cells != first.cells] or rest
    if not rest:
        return not any(map(is_number, first.cells))
    pairs = [(cell, column) for cell, column in zip(first.cells, _columns(rest), strict=False) if cell]
    recurring = sum(cell in column for cell, column in pairs)
    if _has_words(first, rest):
        if recurring <= len(pairs) / 2:
            return True
    elif any(_is_numeric(column) for _, column in pairs):
        # Names may be numbers, such as wavelengths; then the label's name is no level of its column.
        return not recurring and any(_is_categorical(column) for _, column in pairs)
    elif not recurring or recurring >= len(pairs) / 2:
        return not recurring
    if options.remembered.get("header") is not None:
        return bool(options.remembered["header"])
    raise DataError(
        f"{source}, line {first.line} is ambiguous: some of its cells look like column names, and some like "
        f"the values below them. Give --header {first.line} or --header none."
    )


def _has_known_name(record: Record, body: Sequence[Record], options: Options) -> bool:
    """Whether a record holds a name such as `target`, and not as one of its column's values."""
    names, others = options.expected_names, [other for other in body if other.cells != record.cells]
    return any(
        cell.casefold() in names and not any(other.cells[place : place + 1] == [cell] for other in others)
        for place, cell in enumerate(record.cells)
    )


def _has_words(record: Record, body: Sequence[Record]) -> bool:
    """Whether a record has a word above a column of numbers."""
    return any(
        cell not in MISSING_NUMBERS and not is_number(cell) and _is_numeric(column)
        for cell, column in zip(record.cells, _columns(body), strict=False)
    )


def _columns(records: Sequence[Record]) -> Iterable[tuple[str, ...]]:
    return zip_longest(*(record.cells for record in records), fillvalue="")


def _is_numeric(column: Sequence[str]) -> bool:
    filled = [cell for cell in column if cell not in MISSING_NUMBERS][:50]
    return sum(map(is_number, filled)) > len(filled) / 2


def _is_categorical(column: Sequence[str]) -> bool:
    return not _is_numeric(column) and len(set(column)) <= len(column) / 4
