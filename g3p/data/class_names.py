"""Telling classes apart by name, and choosing the positive one."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import dd
from dd import label_key
from g3p.arrays import Array
from g3p.data.bags import Label
from g3p.data.numerals import parse_number
from g3p.errors import DataError, listing, suggestion

_CUT = re.compile(r"\s*([<>]=?)\s*(\S+)\s*")
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">="}


class Cut(NamedTuple):
    """The numbers on one side of a limit. As a class it is called by its text, such as `>=8`."""

    sign: str
    limit: float

    @classmethod
    def named(cls, label: Any) -> "Cut | None":
        found = _CUT.fullmatch(str(label).replace("≥", ">=").replace("≤", "<="))
        limit = parse_number(found[2], ".") if found else None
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


def find_label(label: Any, classes: Iterable[Label]) -> Label | None:
    """The class that a label names, however it is spelt, or that a number falls in; or None."""
    classes = list(classes)
    alike = [known for known in classes if label_key(known) == label_key(label)]
    if not alike:
        cuts = {known: cut for known in classes if (cut := Cut.named(known))}
        number = parse_number(str(label), ".") if len(cuts) == len(classes) else None
        alike = [
            known
            for known, cut in cuts.items()
            if (cut.holds(number) if number is not None else cut == Cut.named(label))
        ]
    return next((known for known in alike if str(known) == str(label)), alike[0] if alike else None)


def class_counts(y: ArrayLike) -> dict[Label, int]:
    """Bags per class, with the classes in order."""
    classes, counts = np.unique(np.asarray(y), return_counts=True)
    return dict(zip(classes.tolist(), counts.tolist(), strict=True))


def positive_class(y: ArrayLike, given: Any = None) -> Label:
    """The class given; else the conventional one; else `X` of `X` and `non-X`; else the rarer."""
    counts = class_counts(y)
    if len(counts) < 2:
        raise DataError(f"The labels hold only one class, {listing(counts)}, and learning needs two.")
    return dd.positive_class(counts) if given is None else named_class(given, counts)


def named_class(given: Any, classes: Iterable[Label]) -> Label:
    classes = list(classes)
    found = find_label(given, classes)
    if found is None:
        raise DataError(
            f"The positive class {given!r} is not among the labels, which are {listing(classes)}."
            + suggestion(str(given), map(str, classes))
        )
    return found
