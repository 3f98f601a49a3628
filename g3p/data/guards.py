"""Checks on columns that would make a model look better than it is."""

import math
import re
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.cells import Numbers
from g3p.data.grouping import Grouping
from g3p.data.table import listing
from g3p.data.text import Text
from g3p.errors import DataError, G3PWarning

NEARLY_ALL = 0.9
ENOUGH_ROWS = 8  # fewer all differ by chance
UNLIKELY = math.log(1e-3)
SCREENED_ROWS = 2000  # a look at this many clears almost every column

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|ids|uuid|key|name|serial)$|^id[\W_])|[a-z](Id|ID)$")
_ROW_NUMBER_NAME = re.compile(r"(?i)index|row|unnamed: \d+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|(19|20)\d\d-(0\d|1[012])|(\w+, )?(\d\d?\w*[-. ]+{_MONTH}|{_MONTH} \d\d?\w*)[-, ]+\d{{2,4}}"
)
_DATE = re.compile(rf"(?:{_DAY})([T, ]+\d\d?:\d\d.*)?|(\d+ days )?\d\d?:\d\d:\d\d.*", re.I)


def reason_to_set_aside(name: str, cells: Numbers | Text, grouping: Grouping, *, unnamed: bool) -> str | None:
    """Why nothing should be learnt from a column, if there is a reason."""
    if not isinstance(cells, Text):
        suspect = unnamed or _ID_NAME.search(name) or _ROW_NUMBER_NAME.fullmatch(name)
        if suspect and _is_whole(cells) and _nearly_all(len(pd.unique(cells)), len(cells), 3):
            return "an identifier"
        return None
    some = cells.levels[:SCREENED_ROWS]
    if _nearly_all(sum(_DATE.fullmatch(level) is not None for level in some), len(some), 1):
        return "dates or times"
    enough = 3 if _ID_NAME.search(name) else ENOUGH_ROWS
    if _nearly_all(len(cells.levels), int((cells.codes >= 0).sum()), enough):
        return "an identifier"
    if _nearly_all(len(cells.levels), len(grouping.ids), enough) and not grouping.tabular:
        constant = (grouping.largest(cells.codes)[grouping.bag_of_row] == cells.codes).all()
        return "an identifier of the bags" if constant else None
    return None


def refuse_unnoticed_bags(columns: Mapping[str, Numbers | Text], labels: NDArray[Any], source: str) -> None:
    """Stop if a plain table seems to hold bags, whose rows would land on both sides of a split."""
    for name in sorted(columns, key=lambda name: not _ID_NAME.search(name)):
        if count := _bags_in(name, columns[name], labels):
            raise DataError(
                f"Column {name!r} of {source} looks like a bag id: its {count:,} values repeat, and the "
                f"label is constant within each. Give --bag {shlex.quote(name)} to keep such rows "
                "together, or --bag none if each row stands alone."
            )


def warn_of_leaks(columns: Mapping[str, Numbers | Text], labels: NDArray[Any], grouping: Grouping) -> None:
    """Warn of columns that alone tell the label of every row. `labels` are class codes, one per bag."""
    counts = np.bincount(labels)
    if np.count_nonzero(counts) < 2:
        return
    per_row = labels[grouping.bag_of_row]
    unlikely = UNLIKELY - math.log(len(columns))
    # The chance that random values put the classes in separate ranges.
    ordered = math.lgamma(len(counts) + 1) + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(labels) + 1)
    step = slice(None, None, max(1, len(per_row) // SCREENED_ROWS))

    def leaks(cells: Numbers | Text) -> bool:
        if isinstance(cells, Text):
            chance = _chance_of_agreeing(labels, len(labels) - len(cells.levels))
            return chance < unlikely and _determines(cells.codes + 1, per_row)
        return ordered < unlikely and _separates(cells[step], per_row[step]) and _separates(cells, per_row)

    if found := [name for name, cells in columns.items() if leaks(cells)]:
        warnings.warn(
            f"Column {listing(found)} alone gives away the label. "
            "If it would not be known before the label is, set it aside with --ignore.",
            G3PWarning,
            stacklevel=2,
        )


def _bags_in(name: str, cells: Numbers | Text, labels: NDArray[Any]) -> int:
    """How many bags a column would make, if it looks like their id; otherwise 0."""
    if isinstance(cells, Text):
        codes, count = cells.codes, len(cells.levels)
    elif _is_whole(cells[:SCREENED_ROWS]) and _is_whole(cells):
        codes, distinct = pd.factorize(cells, sort=True)
        count = len(distinct)
    else:
        return 0
    repeats = len(codes) - count
    if count < 3 or codes.min() < 0 or repeats < (1 - NEARLY_ALL) * len(codes):
        return 0
    if labels.min() == labels.max() or not _determines(codes, labels):
        return 0
    if _ID_NAME.search(name):
        return count
    if count < 4 or _chance_of_agreeing(labels, repeats) > UNLIKELY:
        return 0
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == count
    if isinstance(cells, Text):
        numbered = all(re.search(r"\d", level) for level in cells.levels)
        return count if in_runs or numbered or count >= 10 else 0
    # A measurement that decides the label does so at a threshold or two; an id does so haphazardly.
    haphazard = np.count_nonzero(np.diff(_label_of_each(codes, labels))) > labels.max() + 2
    return count if repeats >= count and (in_runs or haphazard) else 0


def _label_of_each(codes: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    seen = np.zeros(codes.max() + 1, dtype=labels.dtype)
    seen[codes] = labels
    return seen


def _determines(codes: NDArray[Any], labels: NDArray[Any]) -> bool:
    return bool((_label_of_each(codes, labels)[codes] == labels).all())


def _separates(numbers: Numbers, labels: NDArray[Any]) -> bool:
    """Whether each class has a range to itself, where being missing counts as a range."""
    numbers = np.where(np.isnan(numbers), np.inf, numbers)
    parts = (numbers[labels == label] for label in np.flatnonzero(np.bincount(labels)))
    lows, highs = np.array(sorted((part.min(), part.max()) for part in parts)).T
    return bool((highs[:-1] < lows[1:]).all())


def _chance_of_agreeing(labels: NDArray[Any], pairs: int) -> float:
    """The log probability that so many pairs of random bags each share a label."""
    return pairs * math.log(((np.bincount(labels) / len(labels)) ** 2).sum())


def _nearly_all(part: int, whole: int, enough: int) -> bool:
    return whole >= enough and part >= NEARLY_ALL * whole


def _is_whole(numbers: Numbers) -> bool:
    return bool((numbers == np.round(numbers)).all())
