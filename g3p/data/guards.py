"""Checks on columns that would make a model look better than it is."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.grouping import Grouping, joint_codes
from g3p.data.meaning import are_truths
from g3p.data.raw_columns import FEW_CATEGORIES, Numbers
from g3p.data.stored import Text, factorize, spell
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
    if _ID_NAME.search(name) or not (
        len(values.categories) > MANY_SENTENCES or _all_differ(values, ENOUGH_ROWS)
    ):
        return False
    some = values.categories[:: len(values.categories) // SCREENED_ROWS + 1]
    wordy = (value for value in some if len(value.split()) >= 3 and len(_WORD.findall(value)) >= 2)
    return sum(not value.istitle() and not DATE.fullmatch(value) for value in wordy) >= len(some) / 2


def reason_to_exclude(name: str, values: Numbers | Text, owners: Grouping, *, unnamed: bool) -> str | None:
    """Whether a column identifies its rows or their bags, in words."""
    if not isinstance(values, Text):
        suspect = (unnamed or _ID_NAME.search(name) or _ROW_NUMBER_NAME.fullmatch(name)) and _is_whole(values)
        return (
            "an identifier" if suspect and len(factorize(values)[1]) >= NEARLY_ALL * len(values) > 2 else None
        )
    enough = 3 if _ID_NAME.search(name) else ENOUGH_ROWS
    if _all_differ(values, enough):
        return "an identifier"
    many = len(owners.ids) >= enough and len(values.categories) >= NEARLY_ALL * len(owners.ids)
    return "an identifier of the bags" if many and _determines(owners.codes, values.codes) else None


def warn_of_spellings(bags: Bags) -> None:
    """Warn of categories that look like one. Short codes, such as `Co` and `CO`, may well be two."""
    for column in (each for each in bags.of_kind("level") if not each.identifier):
        alike = defaultdict(list)
        for category in column.codes:
            alike[" ".join(category.casefold().split()).rstrip(".")].append(category)
        if found := [
            listing(each) for key, each in alike.items() if len(each) > 1 and _SPOKEN.fullmatch(key)
        ]:
            warn(
                f"Column {column.name!r} has categories that differ only in letter case, spaces or a full "
                f"stop, and are kept apart: {'; '.join(found[:3])}. If they are one, spell them alike."
            )


def refuse_unnoticed_bags(bags: Bags, labels: NDArray[Any], source: str) -> None:
    """Stop if a plain table seems to hold bags, whose rows would land on both sides of a split."""
    for column in sorted(bags.of_kind("number", "level"), key=lambda each: not _ID_NAME.search(each.name)):
        if _is_bag_id(column, bags.values(column.name), labels):
            raise DataError(
                f"Column {column.name!r} of {source} looks like a bag id: its values repeat, and the label "
                f"is constant within each. Give --bag {shlex.quote(column.name)} to keep such rows together, "
                "or --bag none if each row stands alone."
            )


def refuse_doubtful_label(bags: Bags, label: str, table: Table) -> None:
    """Stop if the last column of a plain table was taken for the label, but one at the front is likelier."""
    front = [each for each in bags.of_kind("number", "level") if each.name in table.names[:2]]
    codes = {each.name: factorize(bags.values(each.name))[0] for each in front}
    few = [name for name, each in codes.items() if each.min() == 0 and 0 < each.max() < FEW_CATEGORIES]
    guess = f"{table.source} names no label, and the last column, {label!r}, may not be it:"
    for classes, ids in product(few, front):
        # Under a header, `patient` and then `sex` are usual, and so are `country` and then `town`.
        suspect = classes == table.names[0] and (ids.kind == "number" or _ID_NAME.search(ids.name))
        finer = codes[ids.name].max() > 2 * codes[classes].max()
        if finer and (suspect or not bags.named) and _is_bag_id(ids, bags.values(ids.name), codes[classes]):
            raise DataError(
                f"{guess} {ids.name!r} looks like a bag id, and {classes!r} like each bag's label. Give "
                f"{shlex.join(['--label', classes, '--bag', ids.name])}, or --label {shlex.quote(label)}."
            )
    if bags.numeric_label and not bags.named and table.names[0] in few:
        raise DataError(f"{guess} {few[0]!r} looks like classes. Name the label with --label.")


def refuse_rival_label(bags: Bags, label: str, classes: list[Any], table: Table) -> None:
    """Stop if the last column was taken for the label, but another is as like one in its name and values."""

    def likeness(name: str, values: Any) -> int:
        return 2 * bool(_OUTCOME_NAME.search(name)) + are_truths(map(spell, values))

    own = [each for each in bags.of_kind("number", "level") if each.scope == "bag" or bags.tabular]
    screened = bags[:SCREENED_ROWS]
    for column in own if bags.named and len(bags) >= ENOUGH_ROWS else ():
        some = np.unique(screened.feature(column.name))
        if not 1 < len(some) <= FEW_CATEGORIES or column.is_missing(some).any():
            continue
        score = likeness(column.name, np.array(column.categories)[some] if column.categories else some)
        like_classes = column.kind == "level" and (len(some) == 2 or column.name == table.names[0])
        if (score or like_classes) and score >= likeness(label, classes[:3]):
            raise DataError(
                f"{table.source} names no label, and it could be {column.name!r} as well as the last column, "
                f"{label!r}. Name it with --label."
            )


def refuse_contradictions(bags: Bags, labels: NDArray[Any], label: str) -> None:
    """Stop if a bag table gives one case two labels, unless its features show that ids do not name cases."""
    cases = joint_codes([bags.ids] if bags.as_of is None else [bags.ids, bags.as_of])
    if not (odd := _last_of_each(cases, labels)[cases] != labels).any():
        return
    features = [bags.feature(each.name) for each in (*bags.columns, *bags.exclusions) if each.scope == "bag"]
    if joint_codes([cases, *features, cases if bags.weights is None else bags.weights]).max() == cases.max():
        raise DataError(
            f"The bag table has the case {str(bags.ids[odd.argmax()])!r} twice, with different labels. Keep "
            f"one line for each case or, if these are two cases, give --trust {shlex.quote(label)}."
        )


def warn_of_leaks(bags: Bags, labels: NDArray[Any], trusted: Collection[str]) -> None:
    """Warn of columns that alone tell the label. `labels` are class codes, or numbers."""
    columns = [each for each in bags.of_kind("number", "level", "date") if not each.identifier]
    found = _copies(bags, labels) if bags.numeric_label else _telling(bags, columns, labels)
    if names := [column.name for column in found if column.name not in trusted]:
        warn(
            f"Column {listing(names)} alone gives away the label. "
            "If it would not be known before the label is, exclude it with --ignore; otherwise, --trust it."
        )


def _telling(bags: Bags, columns: list[Column], labels: NDArray[Any]) -> list[Column]:
    """Those that tell the class of every row, beyond what chance explains."""
    counts, unlikely = np.bincount(labels), UNLIKELY - math.log(len(columns) or 1)
    # The chance that random values put the classes in separate ranges.
    ordered = math.lgamma(len(counts) + 1) + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(labels) + 1)
    told: dict[str | None, NDArray[Any]] = {None: labels}
    for rows in map(bags.on, bags.tables):
        # A row that is in cases of different classes cannot tell the label of both.
        per_row = labels[rows.holders]
        ends = (rows.reduce(end, per_row, empty=0) for end in (np.minimum, np.maximum))
        if not rows.shared or all((each == labels)[rows.sizes > 0].all() for each in ends):
            told[rows.table] = per_row
    told = {table: each for table, each in told.items() if len(each) and np.ptp(each)}

    def tells(column: Column) -> bool:
        own, masked = column.scope == "bag", column.kind == "date" and bags.as_of is not None
        if (classes := told.get(None if own else column.table)) is None or (masked and not own):
            return False
        values = bags.feature(column.name) if own else bags.values(column.name)
        if masked:  # a model does not see a date until it has passed
            values = np.where(values < column.clock.cut_at(bags.ends), values, np.nan)
        if column.kind == "level":
            chance = _chance_of_agreeing(labels, len(labels) - len(column.codes))
            return chance < unlikely and _determines(values + 1, classes)
        step = slice(None, None, max(1, len(classes) // SCREENED_ROWS))
        return ordered < unlikely and _separates(values[step], classes[step]) and _separates(values, classes)

    return list(filter(tells, columns))


def _copies(bags: Bags, y: Numbers) -> list[Column]:
    """Those that put the cases in the order of a numeric label, as a change of unit does."""
    step = slice(None, None, len(bags) // SCREENED_ROWS + 1)
    some = bags[step]

    def copies(column: Column) -> bool:
        known = ~np.isnan(values := some.feature(column.name))
        ranks = [np.sort(each[known]).searchsorted(each[known]) for each in (values, y[step])]
        return (
            known.sum() >= ENOUGH_ROWS and all(map(np.any, ranks)) and abs(np.corrcoef(ranks)[0, 1]) > 0.9999
        )

    return [each for each in bags.of_kind("number") if (each.scope == "bag" or bags.tabular) and copies(each)]


def _is_bag_id(column: Column, values: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether its values repeat, each with one label, in a way that a measurement's would not."""
    if column.kind == "number" and not (_is_whole(values[:SCREENED_ROWS]) and _is_whole(values)):
        return False
    codes, distinct = factorize(values)
    count, repeats = len(distinct), len(codes) - len(distinct)
    if count < 3 or column.is_missing(distinct).any() or repeats < (1 - NEARLY_ALL) * len(codes):
        return False
    if not np.ptp(labels) or not _determines(codes, labels):
        return False
    if _ID_NAME.search(column.name):
        return True
    if count < 4 or _chance_of_agreeing(labels, repeats) > UNLIKELY:
        return False
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == count
    if column.kind == "level":
        return in_runs or count >= 10 or all(re.search(r"\d", category) for category in column.codes)
    # A measurement that decides the label does so at a threshold or two; an id does so haphazardly.
    changes = np.count_nonzero(np.diff(_last_of_each(codes, labels)[np.argsort(distinct)]))
    return repeats >= count and (in_runs or changes > labels.max() + 2)


def _last_of_each(codes: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    found = np.zeros(codes.max(initial=0) + 1, values.dtype)
    found[codes] = values
    return found


def _determines(codes: NDArray[Any], values: NDArray[Any]) -> bool:
    return bool((_last_of_each(codes, values)[codes] == values).all())


def _separates(numbers: Numbers, labels: NDArray[Any]) -> bool:
    """Whether each class has a range to itself, where being missing counts as a range."""
    numbers = np.where(np.isnan(numbers), np.inf, numbers)
    parts = (numbers[labels == label] for label in np.flatnonzero(np.bincount(labels)))
    lows, highs = np.array(sorted((part.min(), part.max()) for part in parts)).T
    return bool((highs[:-1] < lows[1:]).all())


def _chance_of_agreeing(labels: NDArray[Any], pairs: int) -> float:
    """The log probability that so many pairs of random bags each share a label."""
    return pairs * math.log(((np.bincount(labels) / len(labels)) ** 2).sum())


def _all_differ(values: Text, enough: int) -> bool:
    filled = int((values.codes >= 0).sum())
    return filled >= enough and len(values.categories) >= NEARLY_ALL * filled


def _is_whole(numbers: Numbers) -> bool:
    return bool((numbers == np.round(numbers)).all())
