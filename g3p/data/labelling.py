"""From a column of labels, one per row, to one label per bag."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.bags import Label
from g3p.data.cells import Cells
from g3p.data.columns import Kind
from g3p.data.grouping import NOT_A_ROW, Grouping
from g3p.data.guards import NEARLY_ALL
from g3p.data.labels import Cut, find_label, label_key, named_class, positive_class
from g3p.data.table import listing
from g3p.data.text import Text, spell
from g3p.errors import DataError, G3PWarning

MANY_CLASSES = 20
MANY_FRACTIONS = 5
SCREENED_LABELS = 1000


@dataclass(frozen=True)
class Labels:
    codes: NDArray[Any]  # per bag, a place in `classes`
    classes: list[Label]  # or the distinct numbers, rising
    positive: Label | None = None
    numeric: bool = False

    @property
    def y(self) -> NDArray[Any]:
        return np.array(self.classes)[self.codes]


def bag_labels(cells: Cells, grouping: Grouping, kind: Kind | None, known: Sequence[Label] | None) -> Labels:
    """Each bag's label. `kind` is what the user said of the column.

    With `known`, a model's classes, labels must be among them and are spelt alike. No classes means numbers.
    """
    text, options = _without_gaps(cells, known or ()), cells.options
    given = known[-1] if known and len(known) == 2 else options.positive
    if cut := _cut(text, options.preferred if given is None else given):
        numbers = cells.as_numbers()
        sides = np.array(cut.classes, dtype=object)[cut.holds(numbers).astype(np.intp)]
        text = Text.of(pd.Series(sides).mask(np.isnan(numbers)))
    elif not known and (known is not None or _is_measurement(cells, text, len(grouping.ids), kind)):
        return _numbers(cells, grouping)
    text = _merge_spellings(text)
    if known:
        classes = [_known_class(cells, text, level, known) for level in range(len(text.categories))]
    else:
        _refuse_cut_label(cells, text)
        classes = _typed(text.categories, cells.series.dtype.kind)
    codes = _filled(cells, grouping, text.codes)
    if given is None and len(classes) == 2 and cells.options.preferred is not None:
        given = find_label(cells.options.preferred, classes)
    agreed = codes[grouping.bag_of_row]
    if not (disagrees := (text.codes != agreed) & (text.codes >= 0)).any():
        return Labels(
            codes, classes, given if known and len(known) == 2 else _positive(codes, classes, given)
        )
    if (cells.options.bag_label or cells.table.bag_label) != "any" or len(classes) > 2:
        raise _disagreement(cells, text, grouping, int(disagrees.argmax()))
    positive = positive_class(np.array(classes)[text.codes[text.codes >= 0]], given)
    place = classes.index(positive)
    return Labels(np.where(grouping.largest(text.codes == place), place, 1 - place), classes, positive)


def _cut(text: Text, positive: Any) -> Cut | None:
    """The cut that `positive` makes in numbers. It may instead be a class's name, as `>50` is."""
    cut = Cut.named(positive)
    named = any(Cut.named(level) == cut for level in text.categories[:SCREENED_LABELS])
    return cut if not named and any(map(numerals.is_number, text.categories)) else None


def _numbers(cells: Cells, grouping: Grouping) -> Labels:
    if (given := cells.options.positive) is not None:
        raise DataError(
            f"The label {cells.name!r} is numeric, so --positive takes a cut such as '>=8', not {given!r}. "
            f"If its values are classes, add --nominal {cells.name!r}."
        )
    per_row, numbers = pd.factorize(cells.as_numbers(), sort=True)
    codes = _filled(cells, grouping, per_row)
    if (disagrees := (per_row != codes[grouping.bag_of_row]) & (per_row >= 0)).any():
        text = Text(per_row, list(map(spell, numbers)))
        raise _disagreement(
            cells, text, grouping, int(disagrees.argmax()), "A bag has one number as its label."
        )
    return Labels(codes, numbers.tolist(), numeric=True)


def _filled(cells: Cells, grouping: Grouping, per_row: NDArray[Any]) -> NDArray[Any]:
    """Per bag, a code that one of its rows has."""
    codes = grouping.largest(per_row)
    if codes.min() < 0:
        row = grouping.first_row(int(codes.argmin()))
        where = cells.table.where(row)
        raise DataError(f"{where}: {grouping.name(row)} has no label in {cells.name!r}. {NOT_A_ROW}")
    return codes


def _positive(codes: NDArray[Any], classes: list[Label], given: Any) -> Label | None:
    if len(classes) == 2:
        return positive_class(np.array(classes)[codes], given)
    if given is not None and len(classes) > 2:
        raise DataError(
            f"--positive {named_class(given, classes)} needs two classes, but there are {len(classes)}: "
            f"{listing(classes)}. Without it, each class is learnt against the rest."
        )
    return None


def _without_gaps(cells: Cells, known: Sequence[Label]) -> Text:
    """`NA` among numbers is a gap. Among words it may be North America, so it stays, with a warning."""
    text = cells.text
    gaps = [level for level in text.categories if level in numerals.MISSING_NUMBERS and level not in known]
    others = [level for level in text.categories if level not in gaps]
    if all(map(numerals.is_number, others)):
        return text.renamed([None if level in gaps else level for level in text.categories])
    if gaps and len(others) > 1 and not known:
        where = cells.table.where(text.first_row(text.categories.index(gaps[0])))
        warnings.warn(f"{where}: the label {gaps[0]!r} is taken as a class of its own.", G3PWarning, 2)
    return text


def _merge_spellings(text: Text) -> Text:
    """Every class under its most frequent spelling."""
    keys = [label_key(level) for level in text.categories]
    usual: dict[str, str] = {}
    for place in np.argsort(-text.counts(), kind="stable"):
        usual.setdefault(keys[place], text.categories[place])
    return text.renamed([usual[key] for key in keys])


def _typed(levels: list[str], kind: str) -> list[Label]:
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in levels):
        return [int(level) for level in levels]
    if kind == "b":
        return [level == "True" for level in levels]
    return list(levels)


def _known_class(cells: Cells, text: Text, level: int, known: Sequence[Label]) -> Label:
    found = find_label(text.categories[level], known)
    if found is None:
        raise DataError(
            f"{cells.table.where(text.first_row(level))}: the label {text.categories[level]!r} in "
            f"{cells.name!r} is not one of the model's classes, {listing(known)}."
        )
    return found


def _is_measurement(cells: Cells, text: Text, bags: int, kind: Kind | None) -> bool:
    """Whether labels are numbers to predict. Text with too many values to be classes is refused."""
    if kind is not None:
        return kind == "number"
    some = text.categories[:SCREENED_LABELS]
    distinct = len(text.categories) - len(some) + len(set(map(label_key, some)))
    numbers = list(filter(numerals.is_number, some))
    if len(numbers) >= NEARLY_ALL * len(some) and cells.series.dtype != "category":
        whole = all(label_key(level).lstrip("-").isdecimal() for level in numbers)
        return distinct > (min(MANY_CLASSES, max(MANY_FRACTIONS, 0.75 * bags)) if whole else MANY_FRACTIONS)
    if distinct > max(MANY_CLASSES, bags // 2):
        raise DataError(
            f"The label column {cells.name!r} of {cells.table.source} is text with {distinct:,} distinct "
            "values, too many to be classes. Name the label with --label, or turn the values into classes "
            f"first. If they are classes, add --nominal {cells.name!r}."
        )
    return False


def _refuse_cut_label(cells: Cells, text: Text) -> None:
    """A file cut inside its last cell has all its fields, and a class that occurs nowhere else."""
    last = int(text.codes[-1])
    if not cells.table.unfinished or cells.name != cells.table.names[-1] or last < 0:
        return
    label = text.categories[last]
    if text.counts()[last] == 1 and any(
        other != label and other.startswith(label) for other in text.categories
    ):
        raise DataError(
            f"{cells.table.where(len(text.codes) - 1)}: the file ends in the label {label!r}, which looks "
            "truncated. If it is whole, end the line."
        )


def _disagreement(cells: Cells, text: Text, grouping: Grouping, row: int, cure: str = "") -> DataError:
    rows = np.flatnonzero((grouping.bag_of_row == grouping.bag_of_row[row]) & (text.codes >= 0))
    codes = text.codes[rows]
    other = int(np.argmax(codes != codes[0]))
    cure = cure or (
        "With --bag-label any, a bag is positive if any of its rows is."
        if len(text.categories) == 2
        else f"--bag-label any needs two classes, and the labels are {listing(text.categories)}."
    )
    return DataError(
        f"{cells.table.where(int(rows[other]))}: the rows of {grouping.name(row)} disagree on the label "
        f"{cells.name!r}: {text.categories[codes[0]]!r} and {text.categories[codes[other]]!r}. {cure}"
    )
