"""Reading one label for each case, from a column of its rows or from a table of labels."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dd import label_key
from g3p.data import numerals
from g3p.data.bags import Label
from g3p.data.class_names import Cut, find_label, named_class, positive_class
from g3p.data.columns import Kind
from g3p.data.findings import Findings, tell
from g3p.data.formats import open_table
from g3p.data.grouping import Grouping
from g3p.data.guards import NEARLY_ALL
from g3p.data.ids import places_of
from g3p.data.meaning import are_truths
from g3p.data.options import BAG_NAMES, LABEL_NAMES, Options
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Text, spell, stored
from g3p.data.table import Table, counted, listing, notice, warn
from g3p.errors import DataError
from g3p.records import replace

MANY_CLASSES = 20
MANY_FRACTIONS = 5
SCREENED_LABELS = 1000
_NINES = [-99, -999, -999.9, *(sign * (10**digits - 1) for digits in range(4, 11) for sign in (-1, 1))]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    codes: NDArray[Any]  # per bag, a place in `classes`, or -1 if it has no label
    classes: list[Label]  # or the distinct numbers, rising
    positive: Label | None = None
    numeric: bool = False

    @property
    def y(self) -> NDArray[Any]:
        return np.array(self.classes or [np.nan])[self.codes]

    def known(self) -> tuple[NDArray[np.intp] | None, "Labels"]:
        """The places of the cases that have a label, or None if all do; and their labels."""
        kept = np.flatnonzero(self.codes >= 0)
        tell(_say_unlabelled, found=Findings({"cases": len(self.codes), "kept": len(kept)}))
        return (None, self) if len(kept) == len(self.codes) else (kept, replace(self, codes=self.codes[kept]))


def _say_unlabelled(found: Findings) -> None:
    if not found.counts["kept"]:
        raise DataError("No case has a label. Name the column that holds them with --label.")
    if count := found.counts["cases"] - found.counts["kept"]:
        notice(f"Left out {counted(count, 'case')} with no label.")


def bag_labels(
    raw: RawColumn, grouping: Grouping, kind: Kind | None, known: Sequence[Label] | None
) -> Labels:
    """Each bag's label. `kind` is what the user said of the column.

    With `known`, a model's classes, labels must be among them and are spelt alike. No classes means numbers.
    """
    text, options = _without_missing(raw, known, kind), raw.options
    given = known[-1] if known and len(known) == 2 else options.positive
    if cut := _cut(text, options.preferred if given is None else given):
        numbers = raw.as_numbers()
        sides = np.array(cut.classes, dtype=object)[cut.holds(numbers).astype(np.intp)]
        text = Text.of(stored(pd.Series(sides).mask(np.isnan(numbers))))
    elif not known and (known is not None or _is_measurement(raw, text, len(grouping.ids), kind)):
        return _numeric_labels(raw, grouping)
    text = _merge_spellings(text)
    if known:
        classes = [_known_class(raw, text, category, known) for category in range(len(text.categories))]
    else:
        _refuse_cut_label(raw, text)
        classes = _typed(text.categories, raw.stored_as)
    codes = grouping.largest(text.codes)
    if given is None and len(classes) == 2 and raw.options.preferred is not None:
        given = find_label(raw.options.preferred, classes)
    agreed = codes[grouping.bag_of_row]
    if not (disagrees := (text.codes != agreed) & (text.codes >= 0)).any():
        if known:
            return Labels(codes, classes, given if len(known) == 2 else None)
        return Labels(codes, classes, _positive(codes, classes, given))
    if (raw.options.bag_label or raw.table.bag_label) != "any" or len(classes) > 2:
        raise _disagreement(raw, text, grouping, int(disagrees.argmax()))
    positive = positive_class(np.array(classes)[text.codes[text.codes >= 0]], given)
    place = classes.index(positive)
    sides = np.where(grouping.largest(text.codes == place), place, 1 - place)
    return Labels(np.where(codes < 0, -1, sides), classes, positive)


def _cut(text: Text, positive: Any) -> Cut | None:
    """The cut that `positive` makes in numbers. It may instead be a class's name, as `>50` is."""
    cut = Cut.named(positive)
    named = any(Cut.named(category) == cut for category in text.categories[:SCREENED_LABELS])
    return cut if not named and any(map(numerals.is_number, text.categories)) else None


def _numeric_labels(raw: RawColumn, grouping: Grouping) -> Labels:
    if (given := raw.options.positive) is not None:
        raise DataError(
            f"The label {raw.name!r} is numeric, so --positive takes a cut such as '>=8', not {given!r}. "
            f"If its values are classes, add --nominal {raw.name!r}."
        )
    per_row, numbers = pd.factorize(_without_special(raw), sort=True)
    codes = grouping.largest(per_row)
    if (disagrees := (per_row != codes[grouping.bag_of_row]) & (per_row >= 0)).any():
        text = Text(per_row, list(map(spell, numbers)))
        raise _disagreement(
            raw, text, grouping, int(disagrees.argmax()), "A bag has one number as its label."
        )
    return Labels(codes, numbers.tolist(), numeric=True)


def _without_special(raw: RawColumn) -> NDArray[np.float64]:
    """A row of nines that lies far from all other labels is a code for one that is not known."""
    numbers = raw.witnessed().as_numbers()
    rest = numbers[~np.isin(numbers, _NINES) & ~np.isnan(numbers)]
    trusted = raw.name in (*raw.options.trust, *raw.options.remembered.get("trust", ()))
    for code in np.intersect1d(_NINES, numbers) if len(rest) and not trusted else ():
        if (rest / code).max() < (0.1 if code == -99 else 0.5):
            notice(f"Took {code:.10g} in {raw.name!r} as a code for no label. --trust keeps it as a number.")
            numbers[numbers == code] = np.nan
    return numbers[: len(raw)]


def _positive(codes: NDArray[Any], classes: list[Label], given: Any) -> Label | None:
    if len(classes) == 2:
        return positive_class(np.array(classes)[codes[codes >= 0]], given)
    if given is not None and len(classes) > 2:
        raise DataError(
            f"--positive {named_class(given, classes)} needs two classes, but there are {len(classes)}: "
            f"{listing(classes)}. Without it, each class is learnt against the rest."
        )
    return None


def _without_missing(raw: RawColumn, known: Sequence[Label] | None, kind: Kind | None) -> Text:
    """`None` and a dash may be grades among words, and `NA` may be North America among codes."""
    text = raw.text
    markers = [
        each for each in text.categories if each in numerals.MISSING_NUMBERS and each not in (known or ())
    ]
    others = [each for each in text.categories if each not in markers]
    if known is None and not all(map(numerals.is_number, others)) and not are_truths(others):
        markers = [each for each in markers if each.lower() not in ("none", "-") and kind != "level"]
        if "NA" in markers and all(each.isupper() and len(each) <= 4 for each in others):
            if len(others) == 1:  # or there would be only one class
                return text
            cure = f"Give --missing NA if it means no label, or --nominal {raw.name!r} if it is a class."
            raise raw.error(text, text.categories.index("NA"), f"which is ambiguous. {cure}")
    return raw.without_missing(text, frozenset(markers))


def _merge_spellings(text: Text) -> Text:
    """Every class under its most frequent spelling."""
    keys = [label_key(category) for category in text.categories]
    usual: dict[str, str] = {}
    for place in np.argsort(-text.counts(), kind="stable"):
        usual.setdefault(keys[place], text.categories[place])
    return text.renamed([usual[key] for key in keys])


def _typed(categories: list[str], kind: str) -> list[Label]:
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", category) for category in categories):
        return [int(category) for category in categories]
    if kind == "truths":
        return [category == "True" for category in categories]
    return list(categories)


def _known_class(raw: RawColumn, text: Text, category: int, known: Sequence[Label]) -> Label:
    found = find_label(text.categories[category], known)
    if found is None:
        raise DataError(
            f"{raw.table.where(text.first_row(category))}: the label {text.categories[category]!r} in "
            f"{raw.name!r} is not one of the model's classes, {listing(known)}."
        )
    return found


def _is_measurement(raw: RawColumn, text: Text, bags: int, kind: Kind | None) -> bool:
    """Whether labels are numbers to predict. Text with too many values to be classes is refused."""
    if kind is not None or raw.holds_durations:
        return kind in (None, "number")
    some = text.categories[:SCREENED_LABELS]
    distinct = len(text.categories) - len(some) + len(set(map(label_key, some)))
    numbers = list(filter(numerals.is_number, some))
    if len(numbers) >= NEARLY_ALL * len(some) and raw.stored_as != "categories":
        whole = all(label_key(category).lstrip("-").isdecimal() for category in numbers)
        return distinct > (min(MANY_CLASSES, max(MANY_FRACTIONS, 0.75 * bags)) if whole else MANY_FRACTIONS)
    if distinct > max(MANY_CLASSES, bags // 2):
        raise DataError(
            f"The label column {raw.name!r} of {raw.table.source} is text with {distinct:,} distinct "
            "values, too many to be classes. Name the label with --label, or turn the values into classes "
            f"first. If they are classes, add --nominal {raw.name!r}."
        )
    return False


def _refuse_cut_label(raw: RawColumn, text: Text) -> None:
    """A file cut inside its last value has all its fields, and a class that occurs nowhere else."""
    last = int(text.codes[-1]) if len(text.codes) else -1
    if not raw.table.unfinished or raw.name != raw.table.names[-1] or last < 0:
        return
    label = text.categories[last]
    if text.counts()[last] == 1 and any(
        other != label and other.startswith(label) for other in text.categories
    ):
        raise DataError(
            f"{raw.table.where(len(text.codes) - 1)}: the file ends in the label {label!r}, which looks "
            "truncated. If it is whole, end the line."
        )


def _disagreement(raw: RawColumn, text: Text, grouping: Grouping, row: int, cure: str = "") -> DataError:
    rows = np.flatnonzero((grouping.bag_of_row == grouping.bag_of_row[row]) & (text.codes >= 0))
    codes = text.codes[rows]
    other = int(np.argmax(codes != codes[0]))
    cure = cure or (
        "With --bag-label any, a bag is positive if any of its rows is."
        if len(text.categories) == 2
        else f"--bag-label any needs two classes, and the labels are {listing(text.categories)}."
    )
    return DataError(
        f"{raw.table.where(int(rows[other]))}: the rows of {grouping.name(row)} disagree on the label "
        f"{raw.name!r}: {text.categories[codes[0]]!r} and {text.categories[codes[other]]!r}. {cure}"
    )


def separate_labels(
    options: Options, grouping: Grouping, bag: str | None, known: Sequence[Label] | None
) -> tuple[str, Labels]:
    """The name of the label column in `options.labels`, and its labels in the order of the bags."""
    source = options.labels
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = _keyed(source, grouping)
    elif grouping.tabular:
        raise DataError("--labels are matched by bag id, but the data has no bag column. Name it with --bag.")
    # The layout options describe the data file; the labels may have been saved in another way.
    own = Options(label=options.label, encoding=options.encoding, remembered={"bag": bag})
    with open_table(source, own) as table:
        key, name = _columns(table, options, bag)
        if ignored := [other for other in table.names if other not in (key, name)]:
            message = "--labels ignores %s in %s. To learn from them, give the file as --bag-table."
            log.info(message, listing(ignored), table.source)
        table.spelt = (key, name)
        listed = Grouping.by_column(table, key)
        raw = RawColumn(table, name, table.take(name), replace(options, decimal=None))
        kind: Kind | None = (
            "level" if name in options.nominal else "number" if name in options.numeric else None
        )
        labels = bag_labels(raw, listed, kind, known)
    return name, replace(labels, codes=np.append(labels.codes, -1)[_places(grouping, listed, table.source)])


def _keyed(labels: Any, grouping: Grouping) -> pd.DataFrame:
    if isinstance(labels, Mapping | pd.Series) and not isinstance(getattr(labels, "index", 0), pd.RangeIndex):
        return pd.DataFrame(list(labels.items()), columns=["bag", "label"])
    if np.shape(labels) != grouping.ids.shape:
        raise DataError(f"There are {len(grouping.ids)} bags, but the labels have shape {np.shape(labels)}.")
    return pd.DataFrame({"bag": grouping.ids, "label": np.asarray(labels)})


def _columns(table: Table, options: Options, bag: str | None) -> tuple[str, str]:
    key = table.match(bag, *BAG_NAMES) or table.names[0]
    others = [name for name in table.names if name != key]
    if options.label is not None:
        name = table.find(options.label, "--label")
    else:
        name = table.match(options.remembered.get("label"), *LABEL_NAMES) or [key, *others][-1]
    if key == name:
        raise DataError(f"{table.source} needs a column of bag ids and another of labels.")
    return key, name


def _places(grouping: Grouping, listed: Grouping, source: str) -> Any:
    places = places_of(grouping.ids, listed.ids)
    if (places < 0).all():
        raise DataError(f"{source} has no label for bag {listing(grouping.ids.astype(str).tolist())}.")
    if empty := np.delete(listed.ids, places[places >= 0]).astype(str).tolist():
        message = f"{source} has a label for bag {listing(empty)}, but the data has no such rows: left out."
        warn(f"{message} --bag-table keeps a case without rows.")
    return places
