"""Labels: telling classes apart by name, choosing the positive one, and reading a label for each case."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import dd
from dd import label_key
from g3p.arrays import Array, pd
from g3p.data import meaning
from g3p.data.bags import Label
from g3p.data.columns import Kind
from g3p.data.formats import open_table
from g3p.data.formats.frames import is_frame, table_of
from g3p.data.ids import Grouping, keys_of, places_of
from g3p.data.options import BAG_NAMES, LABEL_NAMES, Options
from g3p.data.raw_columns import NEARLY_ALL, RawColumn
from g3p.data.stored import Text, factorize
from g3p.errors import DataError, Findings, counted, listing, notice, suggestion, tell, warn
from g3p.records import Record, replace

_CUT = re.compile(r"\s*([<>]=?)\s*(\S+)\s*")
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">="}
MANY_CLASSES = 20
MANY_FRACTIONS = 5
SCREENED_LABELS = 1000
_NINES = [-99, -999, -999.9, *(sign * (10**digits - 1) for digits in range(4, 11) for sign in (-1, 1))]


class Cut(NamedTuple):
    """The numbers on one side of a limit. As a class it is called by its text, such as `>=8`."""

    sign: str
    limit: float

    @classmethod
    def named(cls, label: Any) -> "Cut | None":
        found = _CUT.fullmatch(str(label).replace("≥", ">=").replace("≤", "<="))
        limit = meaning.parse_number(found[2], ".") if found else None
        return None if found is None or limit is None else cls(found[1], limit)

    @property
    def classes(self) -> tuple[str, str]:
        """The other side, then this one."""
        limit = repr(self.limit).removesuffix(".0")
        return _OPPOSITE[self.sign] + limit, self.sign + limit

    def holds(self, numbers: Any) -> Any:
        beyond = numbers > self.limit if ">" in self.sign else numbers < self.limit
        return beyond | ((numbers == self.limit) & ("=" in self.sign))


def is_numeric(y: Any) -> bool:
    """Whether labels from `read` are numbers to predict. It never gives classes as floats."""
    return np.asarray(y).dtype.kind == "f"


def as_classes(y: Array, positive: Any) -> Array:
    """Numbers as two classes, if `positive` is a cut such as `>=8`; any other labels as they are."""
    cut = Cut.named(positive)
    if cut is None or y.ndim != 1 or (numbers := np.array(y.tolist())).dtype.kind not in "iuf":
        return y
    return np.array(cut.classes)[cut.holds(numbers).astype(np.intp)]


def find_label(label: Any, classes: Collection[Label]) -> Label | None:
    """The class that a label names, however it is spelt, or that a number falls in; or None."""
    alike = [known for known in classes if label_key(known) == label_key(label)]
    if not alike:
        cuts = {known: cut for known in classes if (cut := Cut.named(known))}
        number = meaning.parse_number(str(label), ".") if len(cuts) == len(classes) else None
        alike = [known for known, cut in cuts.items() if cut == Cut.named(label)]
        alike = alike if number is None else [known for known, cut in cuts.items() if cut.holds(number)]
    return next((known for known in alike if str(known) == str(label)), alike[0] if alike else None)


def class_counts(y: ArrayLike) -> dict[Label, int]:
    """Bags per class, with the classes in order."""
    classes, counts = np.unique(np.asarray(y), return_counts=True)
    return dict(zip(classes.tolist(), counts.tolist(), strict=True))


def positive_class(y: ArrayLike, given: Any = None) -> Label:
    """The class given; else the conventional one; else `X` of `X` and `non-X`; else the rarer."""
    if len(counts := class_counts(y)) < 2:
        raise DataError(f"The labels hold only one class, {listing(counts)}, and learning needs two.")
    return dd.positive_class(counts) if given is None else named_class(given, counts)


def named_class(given: Any, classes: Collection[Label]) -> Label:
    if (found := find_label(given, classes)) is None:
        problem = f"The positive class {given!r} is not among the labels, which are {listing(classes)}."
        raise DataError(problem + suggestion(str(given), map(str, classes)))
    return found


class Labels(Record):
    name: str  # of their column
    codes: Array  # per case, a place in `classes`, or -1 if it has no label
    classes: list[Any]  # or the distinct numbers
    positive: Label | None = None

    @property
    def y(self) -> Array:
        return np.array(self.classes or [np.nan])[self.codes]

    def known(self) -> tuple[Any, "Labels"]:
        """An index of the cases that have a label, and their labels."""
        kept = np.flatnonzero(self.codes >= 0)
        tell(_say_unlabelled, found=Findings({"cases": len(self.codes), "kept": len(kept)}))
        return slice(None) if len(kept) == len(self.codes) else kept, replace(self, codes=self.codes[kept])


def _say_unlabelled(found: Findings) -> None:
    if not found.counts["kept"]:
        raise DataError("No case has a label. Name the column that holds them with --label.")
    if count := found.counts["cases"] - found.counts["kept"]:
        notice(f"Left out {counted(count, 'case')} with no label.")


def labels_in(raw: RawColumn, grouping: Grouping, kind: Kind | None, known: Sequence[Label] | None) -> Labels:
    """`kind` is what the user said of the column. `known` are a model's classes; with none, it is numbers."""
    text, options = _without_missing(raw, known, kind), raw.options
    given = known[-1] if known and len(known) == 2 else options.positive
    if cut := _cut(text, options.preferred if given is None else given):
        numbers = raw.as_numbers()
        text = Text(np.where(np.isnan(numbers), -1, cut.holds(numbers)), list(cut.classes))[:]
    elif not known and (known is not None or _is_measurement(raw, text, len(grouping.ids), kind)):
        return _numeric_labels(raw, grouping)
    text = _merge_spellings(text)
    classes: Any = [find_label(name, known) for name in text.categories] if known else _new_classes(raw, text)
    if known and None in classes:
        raise raw.error(text, classes.index(None), f"which is none of the model's classes, {listing(known)}.")
    if given is None and len(classes) == 2 and options.preferred is not None:
        given = find_label(options.preferred, classes)
    if len(classes) == 2 and (options.bag_label or raw.table.bag_label) == "any":
        codes = grouping.largest(text.codes)
        if (mixed := grouping.largest(text.codes == 0) & (codes == 1)).any():
            given = positive_class(np.array(classes)[text.codes[text.codes >= 0]], given)
            codes[mixed] = classes.index(given)
    else:
        cure = "With --bag-label any, a bag is positive if any of its rows is. That needs two classes."
        codes = grouping.agreed(raw, text.codes, text.codes >= 0, cure)
    if given is not None and len(classes) > 2 and not known:
        raise DataError(
            f"--positive {named_class(given, classes)} needs two classes, but there are {len(classes)}: "
            f"{listing(classes)}. Without it, each class is learnt against the rest."
        )
    if len(classes) != 2 or known:
        return Labels(raw.name, codes, classes)
    given = positive_class(np.array(classes)[codes[codes >= 0]]) if given is None else given
    return Labels(raw.name, codes, classes, named_class(given, classes))


def _cut(text: Text, positive: Any) -> Cut | None:
    """The cut that `positive` makes in numbers. It may instead be a class's name, as `>50` is."""
    cut = Cut.named(positive)
    named = any(Cut.named(category) == cut for category in text.categories[:SCREENED_LABELS])
    return cut if not named and any(map(meaning.is_number, text.categories)) else None


def _numeric_labels(raw: RawColumn, grouping: Grouping) -> Labels:
    """A row of nines that lies far from all other labels is a code for one that is not known."""
    if (given := raw.options.positive) is not None:
        raise DataError(
            f"The label {raw.name!r} is numeric, so --positive takes a cut such as '>=8', not {given!r}. "
            f"If its values are classes, add --nominal {raw.name!r}."
        )
    numbers = raw.witnessed().as_numbers()
    nines = np.isin(numbers, _NINES)
    rest = numbers[~nines & ~np.isnan(numbers)]
    trusted = raw.name in (*raw.options.trust, *raw.options.remembered.get("trust", ()))
    for code in np.unique(numbers[nines]) if len(rest) and not trusted else ():
        if (rest / code).max() < (0.1 if code == -99 else 0.5):
            notice(f"Took {code:.10g} in {raw.name!r} as a code for no label. --trust keeps it as a number.")
            numbers[numbers == code] = np.nan
    per_row, distinct = factorize(numbers[: len(raw)])
    return Labels(raw.name, grouping.agreed(raw, per_row, per_row >= 0), distinct.tolist())


def _without_missing(raw: RawColumn, known: Sequence[Label] | None, kind: Kind | None) -> Text:
    """`None` and a dash may be grades among words, and `NA` may be North America among codes."""
    text = raw.text
    markers = meaning.MISSING_NUMBERS.intersection(text.categories).difference(known or ())
    others = [each for each in text.categories if each not in markers]
    if known is None and not all(map(meaning.is_number, others)) and not meaning.are_truths(others):
        markers = frozenset(each for each in markers if each.lower() not in ("none", "-") and kind != "level")
        if "NA" in markers and all(each.isupper() and len(each) <= 4 for each in others):
            if len(others) == 1:  # or there would be only one class
                return text
            cure = f"Give --missing NA if it means no label, or --nominal {raw.name!r} if it is a class."
            raise raw.error(text, text.categories.index("NA"), f"which is ambiguous. {cure}")
    return text.without(markers)


def _merge_spellings(text: Text) -> Text:
    """Every class under its most frequent spelling."""
    keys = [label_key(category) for category in text.categories]
    usual: dict[str, str] = {}
    for place in np.argsort(-text.counts(), kind="stable"):
        usual.setdefault(keys[place], text.categories[place])
    return text.renamed([usual[key] for key in keys])


def _new_classes(raw: RawColumn, text: Text) -> list[Any]:
    names, last = text.categories, text.codes[-1] if len(text) and raw.table.unfinished else -1
    if raw.name == raw.table.names[-1]:
        problem = "which ends the file and looks truncated. If it is whole, end the line."
        end = None if last < 0 else (names[last], str(raw.error(text, last, problem)))
        tell(
            _refuse_truncated, found=Findings(dict(zip(names, text.counts().tolist(), strict=True)), end=end)
        )
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return list(map(int, names))
    return [name == "True" for name in names] if raw.stored_as == "truths" else list(names)


def _refuse_truncated(found: Findings) -> None:
    """A file that is cut inside its last value has all its fields, and a class that occurs nowhere else."""
    last, problem = found.least.get("end", (None, ""))
    if found.counts[last] == 1 and sum(name.startswith(last) for name in found.counts) > 1:
        raise DataError(problem)


def _is_measurement(raw: RawColumn, text: Text, bags: int, kind: Kind | None) -> bool:
    """Whether labels are numbers to predict. Text with too many values to be classes is refused."""
    if kind is not None or raw.holds_durations:
        return kind in (None, "number")
    some = text.categories[:SCREENED_LABELS]
    distinct = len(text.categories) - len(some) + len(set(map(label_key, some)))
    numbers = list(filter(meaning.is_number, some))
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


def _is_indexed_by(ids: Array, labels: Any) -> bool:
    """Whether a Series has ids for its index. pandas stores evenly spaced ids as a range, like positions."""
    if not hasattr(labels, "iloc") or labels.ndim != 1:
        return False
    counts = isinstance(index := labels.index, pd.RangeIndex) and index.name is None
    return not counts or (index.start != 0 and {*keys_of(ids)} <= {*map(str, index)})


def separate_labels(options: Options, cases: Grouping, bag: str | None, known: Any) -> Labels:
    """Those of `options.labels`, in the order of the cases."""
    source = options.labels
    if isinstance(source, Mapping) or (bag and _is_indexed_by(cases.ids, source)):
        source = table_of({"bag": list(source.keys()), "label": [each for _, each in source.items()]})
    elif not (isinstance(source, str | os.PathLike) or is_frame(source)):
        if np.shape(source) != cases.ids.shape:
            raise DataError(f"There are {len(cases.ids)} bags, but the labels have shape {np.shape(source)}.")
        source = table_of({"bag": cases.ids, "label": np.asarray(source)})
    elif cases.tabular:
        raise DataError("--labels are matched by bag id, but the data has no bag column. Name it with --bag.")
    # The layout options describe the data file; the labels may have been saved in another way.
    own = Options(label=options.label, encoding=options.encoding, remembered={"bag": bag})
    with open_table(source, own) as table:
        key = table.match(bag, *BAG_NAMES) or table.names[0]
        if not (others := [name for name in table.names if name != key]):
            raise DataError(f"{table.source} needs a column of bag ids and another of labels.")
        usual = table.match(options.remembered.get("label"), *LABEL_NAMES) or others[-1]
        name = usual if options.label is None else table.find(options.label, "--label")
        if ignored := listing(other for other in others if other != name):
            notice(f"--labels ignores {ignored} in {table.source}. A --bag-table is learnt from.")
        table.spelt = (key, name)
        kind: Any = "level" if name in options.nominal else "number" if name in options.numeric else None
        listed = Grouping.of(table, key)
        raw = RawColumn(table, name, table.take(name), replace(options, decimal=None))
        labels = labels_in(raw, listed, kind, known)
    if ((places := places_of(cases.ids, listed.ids)) < 0).all():
        raise DataError(f"{table.source} has no label for bag {listing(map(str, cases.ids))}.")
    if empty := listing(map(str, np.delete(listed.ids, places[places >= 0]))):
        problem = f"{table.source} has a label for bag {empty}, but the data has no such rows: left out."
        warn(f"{problem} --bag-table keeps a case without rows.")
    return replace(labels, codes=np.append(labels.codes, -1)[places])
