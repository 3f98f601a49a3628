"""What is predicted: two classes, many classes or a number. Each is a `Task` in a file of its own."""

import numpy as np

from g3p.arrays import Array
from g3p.data.bags import Bags, Label
from g3p.data.labels import is_numeric, positive_class
from g3p.data.stored import factorize
from g3p.errors import DataError
from g3p.models.model import Model
from g3p.tasks.binary import Binary
from g3p.tasks.multiclass import Multiclass
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Task


def task_of(model: Model) -> Task:
    return _with_classes(model.classes)


def task_of_labels(y: Array) -> Task:
    """The task for labels as `read` gives them. Its classes are in no particular order."""
    return _with_classes(() if is_numeric(y) else tuple(factorize(y)[1].tolist()))


def classifier_task(bags: Bags, labels: Array, positive: Label | None) -> Binary:
    """The positive one of two classes is the one given, or else the one that `read` settled on."""
    if len(classes := np.unique(labels).tolist()) > 2:
        if positive is not None:
            raise DataError(f"positive={positive!r} needs two classes, but there are {len(classes)}.")
        return Multiclass(tuple(classes))
    given = bags.positive_in(labels, positive)
    chosen = positive_class(labels, None if positive is None and given not in classes else given)
    return Binary(tuple(sorted(classes, key=lambda label: label == chosen)))


def _with_classes(classes: tuple[Label, ...]) -> Task:
    return (Numeric if not classes else Binary if len(classes) == 2 else Multiclass)(classes)
