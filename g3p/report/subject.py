"""What a figure or a page is about: a model, one class of it, and labelled cases."""

from typing import Any, TypeVar

from g3p.data.bags import Label
from g3p.data.reading import conform
from g3p.errors import ModelError
from g3p.models.model import Model, OneVsRestModel
from g3p.tasks.lookup import task_of
from g3p.tasks.task import Labelled

_Model = TypeVar("_Model", bound=Model)


def model_of(fitted: Any) -> Model:
    model = getattr(fitted, "model_", fitted)
    if not isinstance(model, Model):
        raise ModelError(f"Expected a fitted g3p estimator, not this {type(fitted).__name__}.")
    return model


def member_of(fitted: Any, label: Label | None) -> Model:
    """The model, or with more than two classes the member that tells `label` from the rest."""
    model = model_of(fitted)
    names = [str(each) for each in model.classes]
    if not isinstance(model, OneVsRestModel):
        if label is not None and [str(label)] != names[1:]:
            known = f"positive class is {model.classes[1]!r}" if names else "label is a number"
            raise ModelError(f"The model's {known}, not {label!r}.")
        return model
    if label is None or str(label) not in names:
        raise ModelError(f"Say which class to draw, with label= one of {', '.join(names)}.")
    return model.members[names.index(str(label))]


def of_kind(model: Model, kind: type[_Model], needs: str) -> _Model:
    if not isinstance(model, kind):
        raise ModelError(f"This figure needs {needs}.")
    return model


def columns_shown(model: Model) -> tuple[str, ...]:
    """The columns that the model predicts from, and those of all that can be picked from it."""
    return tuple(
        dict.fromkeys([*model.columns, *(name for rule in model.kept_rules for name in rule.columns)])
    )


def labelled(fitted: Any, X: Any, y: Any, needed: tuple[str, ...] | None = None) -> Labelled:
    """Any input that an estimator takes, with its labels checked against the model's classes."""
    model = model_of(fitted)
    return task_of(model).labelled(conform(X, model.schema, model.columns if needed is None else needed), y)
