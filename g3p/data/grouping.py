"""Which rows belong to which case: those of its id, from before its as-of."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Histories
from g3p.data.clock import NO_TIME
from g3p.data.ids import is_rounded, places_of
from g3p.data.meaning import id_key
from g3p.data.ranges import Integers, bisect_ranges, offsets_of, reduce_ranges
from g3p.data.stored import Text, factorize
from g3p.data.table import Table
from g3p.errors import DataError

NOT_A_ROW = "Fill it in or, if this is a row of units or totals, delete it."

REASONS = {
    "no_case": "whose id is in no case",
    "no_time": "with no time",
    "from_as_of": "from the as-of time onwards",
}


@dataclass(frozen=True)
class Grouping:
    ids: NDArray[Any]  # per bag, in order of first appearance
    bag_of_row: NDArray[Any]  # per row of the source, a place in `ids`
    tabular: bool = False
    times: NDArray[np.int64] | None = None  # per row, to order each bag's by
    trusted: bool = False  # whether ids that nearly match those of another table are known to differ

    @classmethod
    def by_column(cls, table: Table, name: str, *, unnamed: bool = False) -> "Grouping":
        """With `unnamed`, the rows that have no id are a bag whose id is empty."""
        values = table.take(name)
        text = Text.of(values, {"?"})
        whole = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        if not whole:
            if rounded := next(filter(is_rounded, text.categories), None):
                raise DataError(
                    f"{table.where(text.first_row(text.categories.index(rounded)))}: the id {rounded} in "
                    f"{name!r} has lost its last digits. Save the ids as text or as integers."
                )
            first: dict[str, str] = {}
            text = text.renamed([first.setdefault(id_key(each), each) for each in text.categories])
        if (text.codes < 0).any():
            if unnamed:
                return cls(np.array(["", *text.categories], dtype=object), text.codes + 1)
            where = table.where(int(text.codes.argmin()))
            raise DataError(f"{where}: the bag id in {name!r} is missing. {NOT_A_ROW}")
        ids = factorize(np.asarray(values))[1] if whole else np.array(text.categories, dtype=object)
        return cls(ids, text.codes)

    @classmethod
    def by_sizes(cls, sizes: NDArray[np.int64]) -> "Grouping":
        return cls(np.arange(1, len(sizes) + 1), np.repeat(np.arange(len(sizes)), sizes))

    @classmethod
    def row_by_row(cls, rows: int, numbers: NDArray[np.int64] | None = None) -> "Grouping":
        return cls(
            1 + (np.arange(rows) if numbers is None else numbers[:rows]), np.arange(rows), tabular=True
        )

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return offsets_of(np.bincount(self.bag_of_row, minlength=len(self.ids)))

    @cached_property
    def order(self) -> NDArray[np.int64] | None:
        """The source rows with each bag's side by side, or None if they are so already."""
        if self.times is not None:
            return np.lexsort((self.times, self.bag_of_row))
        if not (self.bag_of_row[1:] < self.bag_of_row[:-1]).any():
            return None
        # A stable argsort, five times as fast.
        return np.sort(self.bag_of_row.astype(np.int64) << 32 | np.arange(len(self.bag_of_row))) & 2**32 - 1

    def arranged(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return per_row if self.order is None else per_row.take(self.order)

    def largest(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """Per bag, the largest value among its rows, passing over NaN."""
        return reduce_ranges(np.fmax, self.arranged(per_row), self.offsets[:-1], self.offsets[1:], empty=0)

    def first_row(self, bag: int) -> int:
        return int(np.argmax(self.bag_of_row == bag))

    def name(self, row: int) -> str:
        """How a message names the bag that holds a row."""
        return "the row" if self.tabular else f"bag {str(self.ids[self.bag_of_row[row]])!r}"


@dataclass(frozen=True)
class Join:
    kept: Integers | None  # the rows of the source that are in some case; None: all
    grouping: Grouping  # those rows, by id and then by time
    sizes: Integers  # per case
    starts: Integers  # per case, its first row in that order
    left_out: dict[str, int]  # rows, by the keys of REASONS

    def histories(self, numbers: Integers | None = None) -> Histories:
        """`numbers` are the rows' places in the whole source, if they are a part of it."""
        places = self.grouping.order if self.kept is None else self.grouping.arranged(self.kept)
        if numbers is not None:
            places = numbers if places is None else numbers[places]
        return Histories(self.starts, self.sizes, len(self.sizes) > len(self.grouping.ids), places)


def join_rows(rows: Grouping, cases: Grouping | None, times: Integers | None, as_of: Integers | None) -> Join:
    """`cases` groups the lines of a bag table by id; without one, each id of the rows is a case."""
    if cases is None and times is None:
        return Join(None, rows, np.diff(rows.offsets), rows.offsets[:-1], {})
    ids = (cases or rows).ids
    id_of_row = (
        rows.bag_of_row
        if ids is rows.ids
        else places_of(rows.ids, ids, trusted=rows.trusted)[rows.bag_of_row]
    )
    id_of_case = np.arange(len(ids)) if cases is None else cases.bag_of_row
    unwanted = {"no_case": id_of_row < 0}
    if times is not None:
        unwanted["no_time"] = (times == NO_TIME) & ~unwanted["no_case"]
    if times is not None and as_of is not None:
        latest = as_of if cases is None else cases.largest(as_of)
        unwanted["from_as_of"] = (times >= np.append(latest, 0)[id_of_row]) & ~unwanted["no_case"]
    kept = np.flatnonzero(~np.any(list(unwanted.values()), axis=0))
    grouping = Grouping(ids, id_of_row[kept], rows.tabular, None if times is None else times[kept])
    starts = grouping.offsets[id_of_case]
    stops = grouping.offsets[id_of_case + 1]
    if grouping.times is not None and as_of is not None:
        stops = bisect_ranges(grouping.arranged(grouping.times), starts, stops, as_of)
    left_out = {reason: int(mask.sum()) for reason, mask in unwanted.items() if mask.any()}
    return Join(None if len(kept) == len(id_of_row) else kept, grouping, stops - starts, starts, left_out)
