"""Ids: reading and matching them, and giving each case the rows of its id from before its as-of.

`meaning.id_key` says when two ids are the same.
"""

import re
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Array, Integers, Mask, bisect_ranges, offsets_of, pd
from g3p.data import meaning
from g3p.data.bags import Bags, Histories
from g3p.data.columns import NO_TIME
from g3p.data.options import BAG_NAMES, Options
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Text, factorize
from g3p.data.table import Table
from g3p.errors import DataError, Findings, counted, listing, tell, warn

CASE_MARK = "#case"  # a table of rows can only hold an id's cases as id#case1, id#case2 and so on
_NUMBERED = re.compile(rf"{CASE_MARK}\d+$")
_AS_FLOAT = re.compile(r"\.0|[eE]\+")
_ROUNDED = re.compile(r"-?\d\.\d+(E\+1[1-9]|e\+(1[6-9]|[2-9]\d))|9\.\d+e\+15")  # by a float or a spreadsheet
REASONS = {
    "no_case": "whose id is in no case",
    "no_time": "with no time",
    "from_as_of": "from the as-of time onwards",
}


def key_text(raw: RawColumn) -> Text:
    """`NA` and `NULL` are missing among numbers, but `NA` may well be a key among words."""
    numbers = all(map(meaning.is_number, raw.filled.categories[:100]))
    return raw.filled if numbers else raw.text.without({"NULL", "\\N"})


def read_ids(raw: RawColumn) -> tuple[Array, Array]:
    """Each row's place among the distinct ids, or -1; and those ids."""
    if raw.stored_as == "integers" and not raw.spelling.missing:
        return factorize(np.asarray(raw.values))
    text = key_text(raw)
    if _AS_FLOAT.search(" ".join(text.categories)):
        if rounded := next(filter(_ROUNDED.fullmatch, text.categories), None):
            problem = "an id that has lost its last digits. Save the ids as text or as integers."
            raise raw.error(text, text.categories.index(rounded), problem)
        first: dict[str, str] = {}
        text = text.renamed([first.setdefault(meaning.id_key(each), each) for each in text.categories])
    return text.codes, np.array(text.categories, object)


def keys_of(ids: Array) -> list[str]:
    texts = list(map(str, ids.tolist()))
    return list(map(meaning.id_key, texts)) if _AS_FLOAT.search(" ".join(texts)) else texts


def entities(ids: Array) -> Array:
    """The ids as they were before `g3p convert` numbered their cases."""
    if ids.dtype.kind != "O" or not _NUMBERED.search(str(ids[0] if len(ids) else "")):
        return ids
    return np.array([_NUMBERED.sub("", each) for each in ids.tolist()], object)


def places_of(wanted: Array, listed: Array, tables: str | None = "The two tables") -> Any:
    """Each wanted id's place among the distinct `listed` ones, or -1.

    Ids that nearly match are an error about the `tables`, unless that is None.
    """
    if wanted.dtype == listed.dtype != object:
        places = factorize(np.concatenate([listed, wanted]))[0][len(listed) :]
        return np.where(places < len(listed), places, -1)
    others = {key: place for place, key in enumerate(keys_of(listed))}
    places = np.fromiter(map(others.get, keys_of(wanted), repeat(-1)), np.int64, len(wanted))
    if tables:
        lost, unfound = wanted[places < 0], np.delete(listed, places[places >= 0])
        tell(_refuse_alike, tables, found=Findings({"lost": keys_of(lost), "unfound": keys_of(unfound)}))
    return places


def _loose_key(key: str) -> str:
    """The same for ids that may be one: without letter case, punctuation, a prefix or leading zeros."""
    return key.lstrip("0") if key.isdecimal() else re.sub(r"^\D*0*(?=\d+$)", "", letters(key)).lstrip("0")


def letters(text: str) -> str:
    """A name or an id without its letter case, spaces, punctuation and any number of its case."""
    return re.sub(r"[\W_]+", "", _NUMBERED.sub("", text).casefold())


def _refuse_alike(tables: str, found: Findings) -> None:
    lost, unfound = set(found.counts["lost"]), set(found.counts["unfound"])
    by_loose = {_loose_key(key): key for key in sorted(unfound)} if lost else {}
    pairs = [(key, other) for key in lost if by_loose and (other := by_loose.get(_loose_key(key)))]
    # A12 and B12 are two ids, but A12 may well be 12.
    alike = [pair for pair in pairs if len({letters(key).rstrip("0123456789") for key in pair} - {""}) < 2]
    if alike:
        problem = f"{tables} spell {counted(len(alike), 'id')} differently, such as {listing(min(alike))}."
        raise DataError(f"{problem} Spell them alike or, if they differ, name their column with --trust.")


def by_id(bags: Any, given: Any) -> Any:
    """Labels or weights in the order of the cases, if they are indexed by id. Others go by position."""
    if not (isinstance(bags, Bags) and bags.reading.get("bag") and hasattr(given, "iloc")):
        return given
    named = [name for name in given.index.names if name in (bags.reading["bag"], *BAG_NAMES)]
    index = given.index.get_level_values(named[0]) if named else given.index
    if index.nlevels > 1 or (index.name is None and np.array_equal(index, bags._places)):
        return given
    keys, ids = pd.Index(keys_of(index.to_numpy())), keys_of(bags.ids)
    found = keys.isin(keys_of(bags._store.ids))
    counting = isinstance(index, pd.RangeIndex) and index.start == 0
    holds_ids = named or (found.all() and not counting if index.dtype.kind in "iu" else found.any())
    if not holds_ids or keys.tolist() == ids:
        return given
    if keys.is_unique and (places := keys.get_indexer(ids)).min() >= 0:
        return given.iloc[places]
    twice = keys[keys.duplicated()]
    odd = f"has {twice[0]!r} twice" if len(twice) else f"lacks {min({*ids} - {*keys})!r}"
    raise DataError(
        f"The labels or weights are indexed by id, but the index {odd}. Put them in the order of the cases, "
        "as with y.loc[bags.ids], or pass y.to_numpy() if they are in it already."
    )


def case_hashes(bags: Bags) -> "pd.DataFrame | None":
    """Enough to recognise the cases and their ids again. None if no id can have two cases."""
    if bags.as_of is None and not bags.reading.get("bag_table"):
        return None
    ids = pd.util.hash_array(np.array(keys_of(entities(bags.ids)), object))
    return pd.DataFrame({"id": ids, "case": bags._places if bags.as_of is None else bags.as_of})


def warn_of_training_ids(trained: "pd.DataFrame | None", bags: Any) -> None:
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

    def agreed(self, raw: RawColumn, per_row: Array, known: Mask, cure: str = "") -> Array:
        """Per id, its value in a column. One row is enough to carry it, and no other may disagree."""
        found = self.largest(per_row)
        if (odd := known & (per_row != found[self.codes])).any():
            own = self.codes[row := int(odd.argmax())]
            other = int(np.argmax((self.codes == own) & (per_row == found[own])))
            values = listing(raw.text.categories[raw.text.codes[each]] for each in sorted([row, other]))
            where = f"{raw.table.where(max(row, other))}: the rows of bag {str(self.ids[own])!r}"
            raise DataError(f"{where} disagree on {raw.name!r}: {values}. {cure}".rstrip())
        return found


def cut_rows(of_row: Integers, cases: Grouping, times: Any, ends: Any) -> tuple[Histories, dict[str, int]]:
    """Give each case the rows of its id that are before its end, and count the others by their REASONS.

    `of_row` are places in the ids, or -1. The rows' `times` and the cases' `ends` are ticks, or None.
    """
    unwanted = {"no_case": of_row < 0}
    if times is not None:
        unwanted["no_time"] = (times == NO_TIME) & (of_row >= 0)
    if ends is not None:
        unwanted["from_as_of"] = (times >= np.append(cases.largest(ends), 0)[of_row]) & (of_row >= 0)
    rows = np.flatnonzero(~np.any(list(unwanted.values()), axis=0))
    offsets = offsets_of(np.bincount(of_row[rows], minlength=len(cases.ids)))
    starts, stops = offsets[cases.codes], offsets[cases.codes + 1]
    if times is None:  # a stable argsort, five times as fast
        rows = np.sort(of_row[rows].astype(np.int64) << 32 | rows) & 2**32 - 1
    else:
        rows = rows[np.lexsort((times[rows], of_row[rows]))]
        stops = stops if ends is None else bisect_ranges(times[rows], starts, stops, ends)
    histories = Histories(starts, stops - starts, int((stops - starts).sum()) > len(rows), rows)
    return histories, {reason: int(mask.sum()) for reason, mask in unwanted.items()}


def joint_codes(parts: list[Array]) -> Integers:
    """A code for each combination of the arrays' values. A missing value is one more value."""
    codes = np.zeros(len(parts[0]), np.int64)
    for own, distinct in map(factorize, parts):
        codes = factorize(codes * (len(distinct) + 1) + own + 1)[0].astype(np.int64)
    return codes
