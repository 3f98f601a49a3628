"""The task of a model, of some labels or of an estimate; and what an estimate says in that task's words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.data.class_names import is_numeric
from g3p.errors import DataError
from g3p.metrics.estimates import Estimate, HeldOut
from g3p.models.model import Model
from g3p.rules.printing import name_text
from g3p.runtime import pd
from g3p.tasks.binary import Binary
from g3p.tasks.multiclass import Multiclass
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Task


def task_of(model: Model) -> Task:
    return _with_classes(model.classes)


def task_of_labels(y: NDArray[Any]) -> Task:
    """The task for labels as `read` gives them. Its classes are in no particular order."""
    return _with_classes(() if is_numeric(y) else tuple(pd.unique(y).tolist()))


def classifier_task(bags: Bags, labels: NDArray[Any], positive: Label | None) -> Binary | Multiclass:
    """The task that a classifier is fitted to, given labels that are known to be classes."""
    if len(classes := np.unique(labels).tolist()) <= 2:
        return Binary.of(bags, labels, positive)
    if positive is not None:
        raise DataError(f"positive={positive!r} needs two classes, but there are {len(classes)}.")
    return Multiclass(tuple(classes))


def _with_classes(classes: tuple[Label, ...]) -> Task:
    return (Numeric if not classes else Binary if len(classes) == 2 else Multiclass)(classes)


def _task_of_estimate(estimate: Estimate) -> Task:
    return _with_classes(tuple(range(len(estimate.confusion))) if isinstance(estimate, HeldOut) else ())


def estimate_warning(estimate: Estimate | None) -> str | None:
    """The warning that comes before all else about a model that may have learnt nothing."""
    if estimate is None or estimate.better_than_guessing is not False:
        return None
    return (
        f"This model does not beat guessing. On held-out data, {_task_of_estimate(estimate).GUESS} could "
        "have done as well: either the columns say nothing about the label, or there is too little data to "
        "tell. Do not rely on it."
    )


def estimate_sentences(estimate: Estimate | None) -> list[str]:
    """A paragraph on the metrics, and one on the columns that recurred."""
    if estimate is None:
        return []
    how = f"on {estimate.split}" if estimate.split else f"by {estimate.folds}-fold cross-validation"
    return [" ".join(_task_of_estimate(estimate).describe(estimate, how)), *recurrence(estimate)]


def recurrence(estimate: Estimate) -> list[str]:
    """How often the folds' own models used each of the model's columns. One fold shows too little."""
    if estimate.folds == 1 or not estimate.columns:
        return []
    by_folds: dict[int, list[str]] = {}
    for name, folds in sorted(estimate.columns.items(), key=lambda pair: -pair[1]):
        by_folds.setdefault(folds, []).append(name_text(name))
    parts = (f"in {folds} of {estimate.folds}: {', '.join(names)}" for folds, names in by_folds.items())
    return [f"Columns that recurred in the folds' own models, {'; '.join(parts)}."]
