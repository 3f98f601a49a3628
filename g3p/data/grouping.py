"""Which rows belong to which case: those of its id, from before its as-of."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.clock import NO_TIME
from g3p.data.ranges import Integers, bisect_ranges, offsets_of, reduce_ranges
from g3p.data.raw_columns import Text
from g3p.data.table import Table, counted, warn
from g3p.errors import DataError

NOT_A_ROW = "Fill it in or, if this is a row of units or totals, delete it."
log = logging.getLogger(__name__)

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

    @classmethod
    def by_column(cls, table: Table, name: str, *, unnamed: bool = False) -> "Grouping":
        """With `unnamed`, the rows that have no id are a bag whose id is empty."""
        values = table.take(name)
        text = Text.of(values, {"?"})
        if (text.codes < 0).any():
            if unnamed:
                return cls(np.array(["", *text.categories], dtype=object), text.codes + 1)
            where = table.where(int(text.codes.argmin()))
            raise DataError(f"{where}: the bag id in {name!r} is missing. {NOT_A_ROW}")
        ids = (
            pd.unique(values.to_numpy())
            if values.dtype.kind in "iu"
            else np.array(text.categories, dtype=object)
        )
        return cls(ids, text.codes)

    @classmethod
    def by_sizes(cls, sizes: NDArray[np.int64]) -> "Grouping":
        return cls(np.arange(1, len(sizes) + 1), np.repeat(np.arange(len(sizes)), sizes))

    @classmethod
    def row_by_row(cls, rows: int, numbers: NDArray[np.int64] | None = None) -> "Grouping":
        return cls(1 + (np.arange(rows) if numbers is None else numbers), np.arange(rows), tabular=True)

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

    def all_arranged(self, columns: dict[Any, NDArray[Any]]) -> dict[Any, NDArray[Any]]:
        """Empties `columns` as it goes, so that the table is never in memory twice."""
        if self.order is None:
            return dict(columns)
        with ThreadPoolExecutor(2) as pool:
            return dict(pool.map(lambda key: (key, self.arranged(columns.pop(key))), list(columns)))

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
    starts: Integers | None  # per case, its first row in that order; None where each id is one case
    left_out: dict[str, int]  # rows, by the keys of REASONS

    def tell(self, source: str) -> None:
        for reason, count in self.left_out.items():
            message = f"Left out {counted(count, 'row')} of {source} {REASONS[reason]}."
            if reason == "no_time":
                warn(message)
            else:
                log.info("%s", message)


def join_rows(rows: Grouping, cases: Grouping | None, times: Integers | None, as_of: Integers | None) -> Join:
    """`cases` groups the lines of a bag table by id; without one, each id of the rows is a case."""
    if cases is None and times is None:
        return Join(None, rows, np.diff(rows.offsets), None, {})
    ids = (cases or rows).ids
    id_of_row = rows.bag_of_row if ids is rows.ids else places_of(rows.ids, ids)[rows.bag_of_row]
    id_of_case = np.arange(len(ids)) if cases is None else cases.bag_of_row
    unwanted = {"no_case": id_of_row < 0}
    if times is not None:
        unwanted["no_time"] = (times == NO_TIME) & ~unwanted["no_case"]
    if times is not None and as_of is not None:
        latest = as_of if cases is None else cases.largest(as_of)
        unwanted["from_as_of"] = (times >= latest[id_of_row]) & ~unwanted["no_case"]
    kept = np.flatnonzero(~np.any(list(unwanted.values()), axis=0))
    grouping = Grouping(ids, id_of_row[kept], rows.tabular, None if times is None else times[kept])
    starts = grouping.offsets[id_of_case]
    stops = grouping.offsets[id_of_case + 1]
    if grouping.times is not None and as_of is not None:
        stops = bisect_ranges(grouping.arranged(grouping.times), starts, stops, as_of)
    return Join(
        None if len(kept) == len(id_of_row) else kept,
        grouping,
        stops - starts,
        None if len(id_of_case) == len(ids) else starts,
        {reason: int(mask.sum()) for reason, mask in unwanted.items() if mask.any()},
    )


def places_of(wanted: NDArray[Any], listed: NDArray[Any]) -> Integers:
    """Each wanted id's place among the listed ones, or -1. `7.0` is `7`, as a blank makes ids floats."""
    keys, others = (pd.Index(ids.astype(str), dtype=object) for ids in (wanted, listed))
    places = others.get_indexer(keys)
    if len(lost := np.flatnonzero(places < 0)):
        whole = {other.removesuffix(".0"): place for place, other in enumerate(others)}
        places[lost] = [whole.get(key.removesuffix(".0"), -1) for key in keys[lost]]
        _warn_of_lookalikes(keys[places < 0], others.delete(places[places >= 0]))
    return places


def _warn_of_lookalikes(lost: pd.Index, unfound: pd.Index) -> None:
    def loose(key: str) -> str:
        return re.sub(r"^0+|\s", "", key.casefold())

    by_loose = {loose(key): key for key in unfound}
    if alike := [key for key in lost if by_loose and loose(key) in by_loose]:
        warn(
            f"The two tables spell {counted(len(alike), 'id')} differently, such as {alike[0]!r} and "
            f"{by_loose[loose(alike[0])]!r}. These do not match: if they are the same, spell them alike."
        )
