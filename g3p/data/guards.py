"""Checks on columns that would make a model look better than it is."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.grouping import Grouping
from g3p.data.meaning import are_truths
from g3p.data.raw_columns import FEW_CATEGORIES, Numbers
from g3p.data.stored import Text, spell
from g3p.data.table import Table, listing, warn
from g3p.data.times import DATE
from g3p.errors import DataError

NEARLY_ALL = 0.9
ENOUGH_ROWS = 8  # fewer all differ by chance
UNLIKELY = math.log(1e-3)
SCREENED_ROWS = 2000  # a look at this many clears almost every column
MANY_SENTENCES = 50  # fewer, repeated, are categories

_WORD = re.compile(r"[^\W\d_]{2,}")
_SPOKEN = re.compile(r"no|(?=.*[^\W\d_]{3})[\w '’-]+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|ids|uuid|key|name|serial)$|^id[\W_])|[a-z](Id|ID)$")
_OUTCOME_NAME = re.compile(
    r"(?i)(^|[\W_])(y|label|class|target|outcome|result|response|diagnosis|status|churn\w*|default\w*|fraud\w*"
    r"|surviv\w+|died|death|fail\w*|bought|converted)($|[\W_])"
)
_ROW_NUMBER_NAME = re.compile(r"(?i)index|row|unnamed: \d+")


def is_prose(name: str, values: Text) -> bool:
    """Whether a column holds sentences or messages, rather than categories, names, addresses or dates."""
    count = len(values.categories)
    varied = count > MANY_SENTENCES or _nearly_all(count, int((values.codes >= 0).sum()), ENOUGH_ROWS)
    if not varied or _ID_NAME.search(name):
        return False
    some = values.categories[:: count // SCREENED_ROWS + 1]
    wordy = (value for value in some if len(value.split()) >= 3 and len(_WORD.findall(value)) >= 2)
    return sum(not value.istitle() and not DATE.fullmatch(value) for value in wordy) >= len(some) / 2


def reason_to_exclude(name: str, values: Numbers | Text, grouping: Grouping, *, unnamed: bool) -> str | None:
    """Why nothing should be learnt from a column, if there is a reason."""
    if not isinstance(values, Text):
        suspect = unnamed or _ID_NAME.search(name) or _ROW_NUMBER_NAME.fullmatch(name)
        if suspect and _is_whole(values) and _nearly_all(len(pd.unique(values)), len(values), 3):
            return "an identifier"
        return None
    enough = 3 if _ID_NAME.search(name) else ENOUGH_ROWS
    if _nearly_all(len(values.categories), int((values.codes >= 0).sum()), enough):
        return "an identifier"
    if _nearly_all(len(values.categories), len(grouping.ids), enough) and not grouping.tabular:
        constant = (grouping.largest(values.codes)[grouping.bag_of_row] == values.codes).all()
        return "an identifier of the bags" if constant else None
    return None


def refuse_unnoticed_bags(bags: Bags, labels: NDArray[Any], source: str) -> None:
    """Stop if a plain table seems to hold bags, whose rows would land on both sides of a split."""
    names = [column.name for column in bags.of_kind("number", "level")]
    for name in sorted(names, key=lambda name: not _ID_NAME.search(name)):
        if count := _bags_in(bags.column(name), bags.values(name), labels):
            raise DataError(
                f"Column {name!r} of {source} looks like a bag id: its {count:,} values repeat, and the "
                f"label is constant within each. Give --bag {shlex.quote(name)} to keep such rows "
                "together, or --bag none if each row stands alone."
            )


def warn_of_spellings(bags: Bags) -> None:
    """Warn of categories that look like one. Short codes, such as `Co` and `CO`, may well be two."""
    for column in bags.of_kind("level"):
        alike = defaultdict(list)
        for category in column.categories or ():
            key = " ".join(category.casefold().split()).rstrip(".")
            if _SPOKEN.fullmatch(key):
                alike[key].append(category)
        if found := [listing(categories) for categories in alike.values() if len(categories) > 1]:
            warn(
                f"Column {column.name!r} has categories that differ only in letter case, spaces or a full "
                f"stop, and are kept apart: {'; '.join(found[:3])}. If they are one, spell them alike."
            )


def refuse_doubtful_label(bags: Bags, label: str, table: Table, *, numeric: bool) -> None:
    """Stop if the last column of a plain table was taken for the label, but one at the front is likelier."""
    front = [each for each in bags.of_kind("number", "level") if each.name in table.names[:2]]
    codes = {each.name: pd.factorize(bags.values(each.name))[0] for each in front}
    few = [name for name, each in codes.items() if each.min() == 0 and 0 < each.max() < FEW_CATEGORIES]
    guess = f"{table.source} names no label, and the last column, {label!r}, may not be it:"
    for classes, ids in product(few, front):
        # Under a header, `patient` and then `sex` are usual, and so are `country` and then `town`.
        suspect = classes == table.names[0] and (ids.kind == "number" or _ID_NAME.search(ids.name))
        finer = codes[ids.name].max() > 2 * codes[classes].max()
        if finer and (suspect or not bags.named) and _bags_in(ids, bags.values(ids.name), codes[classes]):
            raise DataError(
                f"{guess} {ids.name!r} looks like a bag id, and {classes!r} like each bag's label. Give "
                f"{shlex.join(['--label', classes, '--bag', ids.name])}, or --label {shlex.quote(label)}."
            )
    if numeric and not bags.named and table.names[0] in few:
        raise DataError(f"{guess} {few[0]!r} looks like classes. Name the label with --label.")


def refuse_rival_label(bags: Bags, label: str, classes: list[Any], table: Table) -> None:
    """Stop if the last column was taken for the label, but another is as like one in its name and values."""

    def likeness(name: str, values: Any) -> int:
        return 2 * bool(_OUTCOME_NAME.search(name)) + are_truths(map(spell, values))

    own = [each for each in bags.of_kind("number", "level") if each.scope == "bag" or bags.tabular]
    for column in own if bags.named and len(bags) >= ENOUGH_ROWS else ():
        some = pd.unique(pd.Series(column.decoded(bags[:SCREENED_ROWS].feature(column.name))))
        first, score = column.name == table.names[0], likeness(column.name, some)
        few = (score or column.kind == "level") and 1 < len(some) <= (FEW_CATEGORIES if first or score else 2)
        if few and not pd.isna(some).any() and score >= likeness(label, classes[:3]):
            raise DataError(
                f"{table.source} names no label, and it could be {column.name!r} as well as the last column, "
                f"{label!r}. Name it with --label."
            )


def refuse_contradictions(bags: Bags, labels: NDArray[Any], label: str) -> None:
    """Stop if a bag table gives one case two labels, unless its features show that ids do not name cases."""
    keys = pd.DataFrame({"id": bags.ids, "as_of": 0 if bags.as_of is None else bags.as_of})
    if not (again := np.flatnonzero(keys.duplicated(keep=False))).size:
        return
    some, keys = bags[again], keys.iloc[again].reset_index(drop=True)
    features = {each.name: some.feature(each.name) for each in bags.columns if each.scope == "bag"}
    lines = pd.concat(
        [keys.assign(weight=some.weights), pd.DataFrame(features), some.excluded_features], axis=1
    )
    repeated = keys.duplicated()
    if (
        repeated.equals(lines.duplicated())
        and (odd := repeated & ~keys.assign(y=labels[again]).duplicated()).any()
    ):
        raise DataError(
            f"The bag table has the case {str(some.ids[odd.argmax()])!r} twice, with different labels. Keep "
            f"one line for each case or, if these are two cases, give --trust {shlex.quote(label)}."
        )


def warn_of_leaks(bags: Bags, labels: NDArray[Any], trusted: Collection[str]) -> None:
    """Warn of columns that alone tell the label of every row. `labels` are class codes, one per bag."""
    columns, per_row = bags.of_kind("number", "level", "date"), labels[bags.holders]
    # A row that is in cases of different classes cannot tell the label of both.
    agreed = not bags.shared or all(
        (bags.reduce(end, per_row, empty=0) == labels)[bags.sizes > 0].all()
        for end in (np.minimum, np.maximum)
    )
    counts = np.bincount(labels)
    if np.count_nonzero(counts) < 2 or not columns:
        return
    unlikely = UNLIKELY - math.log(len(columns))
    # The chance that random values put the classes in separate ranges.
    ordered = math.lgamma(len(counts) + 1) + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(labels) + 1)

    def leaks(column: Column) -> bool:
        own = column.scope == "bag"
        masked = column.kind == "date" and bags.as_of is not None
        if not own and (masked or not agreed):
            return False
        values, told = (bags.feature(column.name), labels) if own else (bags.values(column.name), per_row)
        if masked:  # a model does not see a date until it has passed
            values = np.where(values < column.clock.cut_at(bags.ends), values, np.nan)
        if column.kind == "level":
            chance = _chance_of_agreeing(labels, len(labels) - len(column.codes))
            return chance < unlikely and told.min() < told.max() and _determines(values + 1, told)
        step = slice(None, None, max(1, len(told) // SCREENED_ROWS))
        screened = ordered < unlikely and _separates(values[step], told[step])
        return screened and told.min() < told.max() and _separates(values, told)

    _warn_of_giving_away([column.name for column in columns if leaks(column)], trusted)


def warn_of_copies(bags: Bags, y: NDArray[np.float64], trusted: Collection[str]) -> None:
    """Warn of columns that put the bags in the order of a numeric label, as a change of unit does."""
    some = bags[:: len(bags) // SCREENED_ROWS + 1]
    told = pd.Series(y[:: len(bags) // SCREENED_ROWS + 1]).rank()
    own = [each.name for each in bags.of_kind("number") if each.scope == "bag" or bags.tabular]
    if len(told) >= ENOUGH_ROWS and own:
        with np.errstate(invalid="ignore", divide="ignore"):
            agreement = pd.DataFrame({name: some.feature(name) for name in own}).rank().corrwith(told).abs()
        _warn_of_giving_away(list(agreement.index[agreement > 0.9999]), trusted)


def _warn_of_giving_away(names: list[str], trusted: Collection[str]) -> None:
    if names := [name for name in names if name not in trusted]:
        warn(
            f"Column {listing(names)} alone gives away the label. "
            "If it would not be known before the label is, exclude it with --ignore; otherwise, --trust it."
        )


def _bags_in(column: Column, values: NDArray[Any], labels: NDArray[Any]) -> int:
    """How many bags a column would make, if it looks like their id; otherwise 0."""
    if column.kind == "level":
        codes, count = values, len(column.codes)
    elif _is_whole(values[:SCREENED_ROWS]) and _is_whole(values):
        codes, distinct = pd.factorize(values, sort=True)
        count = len(distinct)
    else:
        return 0
    repeats = len(codes) - count
    if count < 3 or codes.min() < 0 or repeats < (1 - NEARLY_ALL) * len(codes):
        return 0
    if labels.min() == labels.max() or not _determines(codes, labels):
        return 0
    if _ID_NAME.search(column.name):
        return count
    if count < 4 or _chance_of_agreeing(labels, repeats) > UNLIKELY:
        return 0
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == count
    if column.kind == "level":
        numbered = all(re.search(r"\d", category) for category in column.codes)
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
