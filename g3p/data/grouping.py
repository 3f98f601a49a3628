"""Which rows belong to which case: those of its id, from before its as-of."""

from typing import NamedTuple

import numpy as np

from g3p.arrays import Array, Integers, bisect_ranges, offsets_of
from g3p.data.bags import Histories
from g3p.data.clock import NO_TIME
from g3p.data.ids import read_ids
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import factorize
from g3p.data.table import Table
from g3p.errors import DataError

REASONS = {
    "no_case": "whose id is in no case",
    "no_time": "with no time",
    "from_as_of": "from the as-of time onwards",
}


class Grouping(NamedTuple):
    """The rows of a table, by id."""

    codes: Array  # per row, a place in `ids`, or -1 if it has none
    ids: Array  # in order of first appearance
    tabular: bool = False  # each row stands alone, and its id is its number

    @classmethod
    def of(cls, table: Table, bag: str | None, *, complete: bool = True) -> "Grouping":
        """If `complete`, every row must have an id."""
        if bag is None and table.sizes is not None:
            places = np.arange(len(table.sizes))
            return cls(np.repeat(places, table.sizes), places + 1)
        if bag is None:
            places = np.arange(table.count_rows())
            return cls(places, 1 + (places if table.numbers is None else table.numbers[places]), tabular=True)
        codes, ids = read_ids(RawColumn(table, bag, table.take(bag), Options()))
        if complete and (codes < 0).any():
            raise DataError(
                f"{table.where(int(codes.argmin()))}: the bag id in {bag!r} is missing. Fill it in or, if "
                "this is a row of units or totals, delete it."
            )
        return cls(codes, ids)

    @classmethod
    def of_histories(cls, histories: Histories) -> "Grouping":
        """The stored rows of a table, with each history's start for an id."""
        starts = np.flatnonzero(np.bincount(histories.starts[histories.sizes > 0]))
        lengths = np.diff(starts, append=(histories.starts + histories.sizes).max(initial=0))
        return cls(np.repeat(np.arange(len(starts), dtype=np.int32), lengths), starts)

    def largest(self, per_row: Array) -> Array:
        """Per id, the largest value among its rows, passing over NaN."""
        np.fmax.at(found := self.last(per_row), self.codes, per_row)
        return found

    def last(self, per_row: Array) -> Array:
        """Per id, the value of its last row."""
        found = np.zeros(len(self.ids), per_row.dtype)
        found[self.codes] = per_row
        return found

    def determines(self, per_row: Array) -> bool:
        """Whether the rows of each id have one value."""
        return bool((self.last(per_row)[self.codes] == per_row).all())

    def name(self, row: int) -> str:
        """How a message names the bag that holds a row."""
        return "the row" if self.tabular else f"bag {str(self.ids[self.codes[row]])!r}"


class Cut(NamedTuple):
    """The rows of one table that the cases have."""

    rows: Integers  # their places in the table, by key and then by time
    starts: Integers  # per case, among those
    sizes: Integers
    left_out: dict[str, int]  # how many rows, by the keys of REASONS

    def histories(self, table: Table) -> Histories:
        places = self.rows if table.numbers is None else table.numbers[self.rows]
        return Histories(self.starts, self.sizes, int(self.sizes.sum()) > len(places), places)


def cut_rows(of_row: Integers, cases: Grouping, times: Integers | None, ends: Integers | None) -> Cut:
    """Give each case the rows of its id that are before its end. `of_row` are places in the ids, or -1."""
    unwanted = {"no_case": of_row < 0}
    if times is not None:
        unwanted["no_time"] = (times == NO_TIME) & (of_row >= 0)
    if times is not None and ends is not None:
        unwanted["from_as_of"] = (times >= np.append(cases.largest(ends), 0)[of_row]) & (of_row >= 0)
    rows = np.flatnonzero(~np.any(list(unwanted.values()), axis=0))
    offsets = offsets_of(np.bincount(of_row[rows], minlength=len(cases.ids)))
    starts, stops = offsets[cases.codes], offsets[cases.codes + 1]
    if times is None:  # a stable argsort, five times as fast
        rows = np.sort(of_row[rows].astype(np.int64) << 32 | rows) & 2**32 - 1
    else:
        rows = rows[np.lexsort((times[rows], of_row[rows]))]
        stops = stops if ends is None else bisect_ranges(times[rows], starts, stops, ends)
    return Cut(rows, starts, stops - starts, {reason: int(mask.sum()) for reason, mask in unwanted.items()})


def joint_codes(parts: list[Array]) -> Integers:
    """A code for each combination of the arrays' values. A missing value is one more value."""
    codes = np.zeros(len(parts[0]), np.int64)
    for own, distinct in map(factorize, parts):
        codes = factorize(codes * (len(distinct) + 1) + own + 1)[0].astype(np.int64)
    return codes
