"""Matching the ids of two tables. `meaning.id_key` says when two are the same."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.findings import Findings, tell
from g3p.data.meaning import id_key
from g3p.data.options import BAG_NAMES
from g3p.data.ranges import Integers
from g3p.data.table import counted, warn
from g3p.errors import DataError
from g3p.runtime import pd

CASE_MARK = "#case"  # a table of rows can only hold an id's cases as id#case1, id#case2 and so on
_NUMBERED = re.compile(rf"{CASE_MARK}\d+$")
_ROUNDED = re.compile(r"-?\d\.\d+(E\+1[1-9]|e\+(1[6-9]|[2-9]\d))|9\.\d+e\+15")


def keys_of(ids: NDArray[Any]) -> list[str]:
    texts = list(map(str, ids.tolist()))
    return list(map(id_key, texts)) if re.search(r"\.0|e\+", " ".join(texts)) else texts


def entities(ids: NDArray[Any]) -> NDArray[Any]:
    """The ids as they were before `g3p convert` numbered their cases."""
    if ids.dtype.kind != "O" or not _NUMBERED.search(str(ids[0] if len(ids) else "")):
        return ids
    return np.array([_NUMBERED.sub("", each) for each in ids.tolist()], object)


def is_rounded(text: str) -> bool:
    """Whether a float or a spreadsheet has lost an id's last digits, so that several may have become one."""
    return "+" in text and _ROUNDED.fullmatch(text) is not None


def places_of(
    wanted: NDArray[Any], listed: NDArray[Any], *, trusted: bool = False, tables: str = "The two tables"
) -> Integers:
    """Each wanted id's place among the listed ones, or -1. Unless `trusted`, near misses are reported."""
    keys, others = (pd.Index(keys_of(ids), dtype=object) for ids in (wanted, listed))
    firsts = np.flatnonzero(~others.duplicated())
    places = np.append(firsts, -1)[others[firsts].get_indexer(keys)]
    if not trusted:
        lost, unfound = keys[places < 0], others.delete(places[places >= 0])
        tell(_say_near_misses, tables, found=Findings({"lost": lost.tolist(), "unfound": unfound.tolist()}))
    return places


def _loose_key(key: str) -> str:
    """The same for ids that may be one: without letter case, punctuation, a prefix or leading zeros."""
    return key.lstrip("0") if key.isdecimal() else re.sub(r"^\D*0*(?=\d+$)", "", _plain(key)).lstrip("0")


def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", _NUMBERED.sub("", key).casefold())


def _say_near_misses(tables: str, found: Findings) -> None:
    lost, unfound = set(found.counts["lost"]), set(found.counts["unfound"])
    by_loose = {_loose_key(key): key for key in sorted(unfound)} if len(lost) else {}
    pairs = [
        (key, by_loose[loose]) for key in lost if by_loose and key and (loose := _loose_key(key)) in by_loose
    ]
    # A12 and B12 are two ids, but A12 may well be 12.
    alike = [pair for pair in pairs if len({_plain(key).rstrip("0123456789") for key in pair} - {""}) < 2]
    if alike:
        one, other = min(alike)
        problem = f"{tables} spell {counted(len(alike), 'id')} differently, such as {one!r} and {other!r}."
        if 2 * len(alike) >= min(len(lost), len(unfound)):
            raise DataError(
                f"{problem} Spell them alike or, if they do differ, name their column with --trust."
            )
        warn(f"{problem} These do not match: if they are the same, spell them alike.")


def by_id(bags: Any, given: Any) -> Any:
    """Labels or weights in the order of the cases, if they are indexed by id. Others go by position."""
    if not (
        isinstance(bags, Bags) and bags.reading.get("bag") and isinstance(given, pd.Series | pd.DataFrame)
    ):
        return given
    named = [name for name in given.index.names if name in (bags.reading["bag"], *BAG_NAMES)]
    index = given.index.get_level_values(named[0]) if named else given.index
    if index.nlevels > 1 or (index.name is None and np.array_equal(index, bags._places)):
        return given
    keys, ids = pd.Index(keys_of(index.to_numpy())), keys_of(bags.ids)
    found = keys.isin(keys_of(bags._store.ids))
    counting = isinstance(index, pd.RangeIndex) and index.start == 0
    if not (named or (found.all() and not counting if index.dtype.kind in "iu" else found.any())):
        return given
    if keys.tolist() == ids:
        return given
    if keys.is_unique and (places := keys.get_indexer(ids)).min() >= 0:
        return given.iloc[places]
    odd = (
        f"has {keys[keys.duplicated()][0]!r} twice"
        if keys.has_duplicates
        else f"lacks {min({*ids} - {*keys})!r}"
    )
    raise DataError(
        f"The labels or weights are indexed by id, but the index {odd}. Put them in the order of the cases, "
        "as with y.loc[bags.ids], or pass y.to_numpy() if they are in it already."
    )


def case_hashes(bags: Bags) -> pd.DataFrame | None:
    """Enough to recognise the cases and their ids again. None if no id can have two cases."""
    if bags.as_of is None and not bags.reading.get("bag_table"):
        return None
    ids = pd.util.hash_array(np.array(keys_of(entities(bags.ids)), object))
    return pd.DataFrame({"id": ids, "case": bags._places if bags.as_of is None else bags.as_of})


def warn_of_training_ids(trained: pd.DataFrame | None, bags: Any) -> None:
    """Warn if other cases of the training ids are scored, unless they all come after training."""
    if trained is None or not isinstance(bags, Bags) or (scored := case_hashes(bags)) is None:
        return
    if bags.as_of is not None and scored["case"].min() > trained["case"].max():
        return
    again = pd.MultiIndex.from_frame(scored).isin(pd.MultiIndex.from_frame(trained))
    if count := int((scored["id"].isin(trained["id"]) & ~again).sum()):
        warn(
            f"{count:,} of these {len(bags):,} cases have ids that were in training, so the score may be "
            "optimistic. Cross-validate with cv=g3p.EntityKFold() or cv=g3p.TimeSplit()."
        )
