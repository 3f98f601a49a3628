"""Telling classes apart, and choosing the positive one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import dd
from dd import label_key
from g3p.data.bags import Label
from g3p.data.table import listing
from g3p.errors import DataError, suggestion


def find_label(label: Any, classes: Iterable[Label]) -> Label | None:
    """The class that a label names, however it is spelt, or None."""
    alike = [known for known in classes if label_key(known) == label_key(label)]
    return next((known for known in alike if str(known) == str(label)), alike[0] if alike else None)


def class_counts(y: ArrayLike) -> dict[Label, int]:
    """Bags per class, with the classes in order."""
    classes, counts = np.unique(np.asarray(y), return_counts=True)
    return dict(zip(pd.Index(classes).tolist(), counts.tolist(), strict=True))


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
