"""What every format's reader gives: named columns with no role or type yet, within limits of size."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np

from g3p.arrays import Integers
from g3p.data.stored import Stored, escaped, joined_time
from g3p.errors import DataError, listing, suggestion

MAX_VALUES = 2_000_000_000
MAX_COLUMNS = 100_000
MAX_LINE = 2**27  # characters; a relational ARFF file keeps a whole bag on one line
MAX_UNPACKED = 32 * 2**30
ALWAYS_UNPACKED = 256 * 2**20  # mostly-zero tables pack far better than MAX_EXPANSION
MAX_EXPANSION = 100


@dataclass(kw_only=True)
class Table:
    source: str  # how messages name it
    names: list[str]
    # A column by position, asked for once, and whether it must keep its spelling.
    fetch: Callable[[int, bool], Stored] = lambda *_: np.zeros(0)
    line_of: Callable[[int], int | None] = lambda _: None  # a row's line in a text file, from 1
    layout: dict[str, str | int | None] = field(default_factory=dict)  # the format, and each choice made
    named: bool = True  # False: the source has no column names, and these are x1, x2, ...
    bag: str | None = None  # the bag and label columns, where the format declares them
    label: str | None = None
    label_last: bool = True  # whether the last column is the label when no name says otherwise
    bag_label: str = "same"
    ignored: frozenset[str] = frozenset()  # columns that the format itself excludes
    outputs: frozenset[str] = frozenset()  # declared outcomes, or the like: all but the label are excluded
    keyed: bool = True  # whether each row has an id or a label. If not, a row of blank values is a row
    spelt: Collection[str | None] = ()  # columns that keep their spelling, even if they look like numbers
    unwanted: Collection[str] = ()  # columns that will not be taken, which a reader may skip
    sizes: Integers | None = None  # rows per bag, where the source is a list of bags
    numbers: Integers | None = None  # for a part of a source, each row's place in the whole, from 0
    locate: Callable[[int], tuple[str, int]] | None = None  # of several files: a row's own, and its row there
    witnesses: int = 0  # in such a part, how many last rows are not its own. See `RawColumn.witnessed`
    unfinished: bool = False  # the last line has no end, so its last value may have been cut

    def __post_init__(self) -> None:
        check_shape(self.source, 0, len(self.names))
        given = list(map(escaped, self.names))
        used = set(given)
        spare = (unnamed(place) + "_" * (unnamed(place) in used) for place in range(len(given)))
        self.rename([name or other for name, other in zip(given, spare, strict=True)])
        self._rows: Integers | None = None  # see `only`
        self.witnessed: dict[str, Stored] = {}  # the witnesses' values, in the columns that were taken
        self.blank = set(self.names) - used  # the columns whose header value is empty

    def rename(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._places = {name: place for place, name in enumerate(names)}
        if len(self._places) < len(names):
            name = Counter(names).most_common(1)[0][0]
            first, second, *_ = (place + 1 for place, other in enumerate(names) if other == name)
            line = f", line {self.layout['header']}" if self.layout.get("header") else ""
            raise DataError(
                f"{self.source}{line}: duplicate column name {name!r}, in columns {first} and {second}. "
                "Rename one of them."
            )
        spellings = Counter(map(_folded, names))
        self._by_folded = {_folded(name): name for name in names if spellings[_folded(name)] == 1}

    def respell(self, wanted: Collection[str]) -> None:
        """Give these names to the columns that have them in another letter case."""
        spelt = {self.match(name): name for name in wanted}
        self.rename([name if name in wanted else spelt.get(name, name) for name in self.names])

    def take(self, name: str) -> Stored:
        """Hand a column over, so that the table need keep no copy of it."""
        values = self.fetch(self._places[name], name in self.spelt)
        if self.witnesses:
            self.witnessed[name], values = values[np.arange(-self.witnesses, 0)], values[: -self.witnesses]
        return values if self._rows is None else values[self._rows]

    def count_rows(self) -> int:
        self._keep({0})
        return len(self.take(self.names[0]))

    def _keep(self, places: Collection[int]) -> None:
        """Let some columns be taken more than once."""
        fetch, kept = self.fetch, cache(self.fetch)
        self.fetch = lambda place, as_text: (kept if place in places else fetch)(place, as_text)

    def join_time(self, key: str | int | None) -> None:
        """Make the one column that `--time Date,Time` or `--time year,month,day,hour` names."""
        names = [self.match(part.strip()) for part in str(key).split(",")]
        if self.match(str(key)) or len(names) < 2 or None in names:
            return
        self._keep(places := [self._places[str(name)] for name in names])
        fetch = self.fetch

        def with_time(place: int, as_text: bool) -> Stored:
            if place == places[0]:
                return joined_time([fetch(each, True) for each in places])
            return fetch(place, as_text or place in places)

        self.fetch, self.ignored = with_time, self.ignored.union(map(str, names[1:]))
        self.rename([str(key) if name == names[0] else name for name in self.names])

    def only(self, rows: Integers | None) -> Self:
        """Some of the rows, or with None all. Messages still give their places in the source."""
        part = copy.copy(self)
        part._rows = rows
        return part

    def match(self, *candidates: str | None) -> str | None:
        """The column that the first matching candidate names, in whatever letter case."""
        for name in filter(None, candidates):
            if found := name if name in self._places else self._by_folded.get(_folded(name)):
                return found
        return None

    def find(self, key: str | int, option: str) -> str:
        """The column that a user means by a name or by a position from 1."""
        text = str(key).strip()
        if found := self.match(text if isinstance(key, str) else None):
            return found
        if not text.isdecimal():
            raise DataError(f"{self.source} has no column {text!r} for {option}.{self.hint(text)}")
        if not 1 <= int(text) <= len(self.names):
            raise DataError(f"{option} {text}: the columns of {self.source} go from 1 to {len(self.names)}.")
        return self.names[int(text) - 1]

    def hint(self, name: str, besides: Collection[str] = ()) -> str:
        """A sentence for a user who asked for a column that is not there."""
        if not self.named:
            return " It has no header, so its columns are x1, x2 and so on; see --header."
        candidates = (other for other in self.names if other not in besides)
        return suggestion(name, candidates) or f" Its columns are {listing(self.names)}."

    def where(self, row: int) -> str:
        """A data row, counted from 0, as the user would find it. The witnesses count from -1."""
        row = row if self._rows is None or row < 0 else int(self._rows[row])
        line, (file, row) = self.line_of(row), self.locate(row) if self.locate else (self.source, row)
        return f"{file}, line {line} (row {row + 1})" if line else f"{file}, row {row + 1}"


def unnamed(place: int) -> str:
    """What a column without a name is called, from its place counted from 0."""
    return f"x{place + 1}"


def are_unnamed(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"x\d+", name) for name in names)


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_VALUES:
        raise DataError(f"{source} has {rows:,} × {columns:,} values, and the limit is {MAX_VALUES:,}.")


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    """Refuse compressed input that grows out of all proportion. Sizes are in bytes."""
    limit = min(max(ALWAYS_UNPACKED, MAX_EXPANSION * packed), MAX_UNPACKED)
    if unpacked > limit:
        raise DataError(
            f"{source} unpacks to more than {limit // 2**20:,} MB, the limit for a file of its size. "
            "If that is expected, unpack it first."
        )
