"""From a column of labels, one per row, to one label per bag."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.bags import Label
from g3p.data.cells import Cells
from g3p.data.grouping import NOT_A_ROW, Grouping
from g3p.data.labels import find_label, label_key, named_class, positive_class
from g3p.data.table import listing
from g3p.data.text import Text
from g3p.errors import DataError, G3PWarning

MANY_CLASSES = 20
MANY_FRACTIONS = 5


@dataclass(frozen=True)
class Labels:
    codes: NDArray[Any]  # per bag, a place in `classes`
    classes: list[Label]
    positive: Label | None = None

    @property
    def y(self) -> NDArray[Any]:
        return np.array(self.classes)[self.codes]


def bag_labels(cells: Cells, grouping: Grouping, *, nominal: bool, known: Sequence[Label] = ()) -> Labels:
    """Each bag's label. With `known`, a model's classes, labels must be among them, and are spelt alike."""
    text = _merge_spellings(_without_gaps(cells, known))
    if known:
        classes = [_known_class(cells, text, level, known) for level in range(len(text.levels))]
    else:
        if not nominal:
            _refuse_measurements(cells, text, len(grouping.ids))
        _refuse_cut_label(cells, text)
        classes = _typed(text.levels, cells.series.dtype.kind)
    codes = grouping.largest(text.codes)
    if codes.min() < 0:
        row = grouping.first_row(int(codes.argmin()))
        where = cells.table.where(row)
        raise DataError(f"{where}: {grouping.name(row)} has no label in {cells.name!r}. {NOT_A_ROW}")
    given = known[-1] if len(known) == 2 else cells.options.positive
    if given is None and len(classes) == 2 and cells.options.preferred is not None:
        given = find_label(cells.options.preferred, classes)
    agreed = codes[grouping.bag_of_row]
    if not (disagrees := (text.codes != agreed) & (text.codes >= 0)).any():
        return Labels(codes, classes, given if len(known) == 2 else _positive(codes, classes, given))
    if (cells.options.bag_label or cells.table.bag_label) != "any" or len(classes) > 2:
        raise _disagreement(cells, text, grouping, int(disagrees.argmax()))
    positive = positive_class(np.array(classes)[text.codes[text.codes >= 0]], given)
    place = classes.index(positive)
    return Labels(np.where(grouping.largest(text.codes == place), place, 1 - place), classes, positive)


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
    gaps = [level for level in text.levels if level in numerals.MISSING_NUMBERS and level not in known]
    others = [level for level in text.levels if level not in gaps]
    if all(map(numerals.is_number, others)):
        return text.renamed([None if level in gaps else level for level in text.levels])
    if gaps and len(others) > 1 and not known:
        where = cells.table.where(text.first_row(text.levels.index(gaps[0])))
        warnings.warn(f"{where}: the label {gaps[0]!r} is taken as a class of its own.", G3PWarning, 2)
    return text


def _merge_spellings(text: Text) -> Text:
    """Every class under its most frequent spelling."""
    keys = [label_key(level) for level in text.levels]
    usual: dict[str, str] = {}
    for place in np.argsort(-text.counts(), kind="stable"):
        usual.setdefault(keys[place], text.levels[place])
    return text.renamed([usual[key] for key in keys])


def _typed(levels: list[str], kind: str) -> list[Label]:
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", level) for level in levels):
        return [int(level) for level in levels]
    if kind == "b":
        return [level == "True" for level in levels]
    return list(levels)


def _known_class(cells: Cells, text: Text, level: int, known: Sequence[Label]) -> Label:
    found = find_label(text.levels[level], known)
    if found is None:
        raise DataError(
            f"{cells.table.where(text.first_row(level))}: the label {text.levels[level]!r} in "
            f"{cells.name!r} is not one of the model's classes, {listing(known)}."
        )
    return found


def _refuse_measurements(cells: Cells, text: Text, bags: int) -> None:
    distinct = len(text.levels)
    numeric = all(map(numerals.is_number, text.levels[:1000])) and cells.series.dtype != "category"
    fractional = numeric and not all(label_key(level).lstrip("-").isdecimal() for level in text.levels)
    most = MANY_FRACTIONS if fractional else MANY_CLASSES if numeric else max(MANY_CLASSES, bags // 2)
    if distinct > most or (numeric and distinct > max(MANY_FRACTIONS, 0.75 * bags)):
        raise DataError(
            f"The label column {cells.name!r} of {cells.table.source} is {'numeric' if numeric else 'text'} "
            f"with {distinct:,} distinct values, too many to be classes. Name the label with --label, or "
            f"turn the values into classes first. If they are classes, add --nominal {cells.name!r}."
        )


def _refuse_cut_label(cells: Cells, text: Text) -> None:
    """A file cut inside its last cell has all its fields, and a class that occurs nowhere else."""
    last = int(text.codes[-1])
    if not cells.table.unfinished or cells.name != cells.table.names[-1] or last < 0:
        return
    label = text.levels[last]
    if text.counts()[last] == 1 and any(other != label and other.startswith(label) for other in text.levels):
        raise DataError(
            f"{cells.table.where(len(text.codes) - 1)}: the file ends in the label {label!r}, which looks "
            "truncated. If it is whole, end the line."
        )


def _disagreement(cells: Cells, text: Text, grouping: Grouping, row: int) -> DataError:
    rows = np.flatnonzero((grouping.bag_of_row == grouping.bag_of_row[row]) & (text.codes >= 0))
    codes = text.codes[rows]
    other = int(np.argmax(codes != codes[0]))
    cure = (
        "With --bag-label any, a bag is positive if any of its rows is."
        if len(text.levels) == 2
        else f"--bag-label any needs two classes, and the labels are {listing(text.levels)}."
    )
    return DataError(
        f"{cells.table.where(int(rows[other]))}: the rows of {grouping.name(row)} disagree on the label "
        f"{cells.name!r}: {text.levels[codes[0]]!r} and {text.levels[codes[other]]!r}. {cure}"
    )
