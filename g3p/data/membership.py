"""Which rows belong to which case: those of its id, from before its as-of."""

import logging
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.clock import NO_TIME
from g3p.data.grouping import Grouping
from g3p.data.ranges import Integers
from g3p.data.table import counted
from g3p.errors import G3PWarning

log = logging.getLogger(__name__)

REASONS = {
    "no_case": "whose id is in no case",
    "no_time": "with no time",
    "from_as_of": "from the as-of time onwards",
}


@dataclass(frozen=True)
class Membership:
    kept: Integers | None  # the rows of the source that are in some case; None: all
    grouping: Grouping  # those rows, by id and then by time
    sizes: Integers  # per case
    starts: Integers | None  # per case, its first row in that order; None where each id is one case
    left_out: dict[str, int]  # rows, by the keys of REASONS

    def tell(self, source: str) -> None:
        for reason, count in self.left_out.items():
            message = f"Left out {counted(count, 'row')} of {source} {REASONS[reason]}."
            if reason == "no_time":
                warnings.warn(message, G3PWarning, stacklevel=2)
            else:
                log.info("%s", message)


def membership(
    rows: Grouping, cases: Grouping | None, times: Integers | None, as_of: Integers | None
) -> Membership:
    """`cases` groups the lines of a bag table by id; without one, each id of the rows is a case."""
    if cases is None and times is None:
        return Membership(None, rows, np.diff(rows.offsets), None, {})
    ids = (cases or rows).ids
    id_of_row = rows.bag_of_row if cases is None else places_of(rows.ids, ids)[rows.bag_of_row]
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
    stops = grouping.offsets[id_of_case + 1] if as_of is None else _stops(grouping, id_of_case, as_of)
    return Membership(
        None if len(kept) == len(id_of_row) else kept,
        grouping,
        stops - starts,
        None if len(id_of_case) == len(ids) else starts,
        {reason: int(mask.sum()) for reason, mask in unwanted.items() if mask.any()},
    )


def places_of(wanted: NDArray[Any], listed: NDArray[Any]) -> Integers:
    """Each wanted id's place among the listed ones, or -1. `7.0` is `7`, since one gap makes ids floats."""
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
        warnings.warn(
            f"The two tables spell {counted(len(alike), 'id')} differently, such as {alike[0]!r} and "
            f"{by_loose[loose(alike[0])]!r}. These do not match: if they are the same, spell them alike.",
            G3PWarning,
            stacklevel=2,
        )


def _stops(rows: Grouping, id_of_case: Integers, as_of: Integers) -> Integers:
    """Per case, the place in `rows` of the first one of its id that is not before its as-of."""
    assert rows.times is not None
    cuts, ranks = np.unique(as_of, return_inverse=True)
    keys = rows.bag_of_row.astype(np.int64) * len(cuts) + np.searchsorted(cuts, rows.times, "right")
    return np.searchsorted(rows.arranged(keys), id_of_case.astype(np.int64) * len(cuts) + ranks, "right")
