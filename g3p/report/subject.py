"""What a figure or a page is about: a model, one class of it, and labelled bags."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.data.coercion import conform
from g3p.data.labels import find_label
from g3p.errors import DataError, ModelError, suggestion
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel

Kind = TypeVar("Kind", bound=Model)


def model_of(fitted: Any) -> Model:
    model = getattr(fitted, "model_", fitted)
    if not isinstance(model, Model):
        raise ModelError(f"Expected a fitted g3p estimator, not this {type(fitted).__name__}.")
    return model


def two_class(fitted: Any, label: Label | None) -> Model:
    """The model, or with more than two classes the member that tells `label` from the rest."""
    model = model_of(fitted)
    if not isinstance(model, OneVsRestModel):
        if label is not None and str(label) != str(model.classes[1]):
            raise ModelError(f"The model's positive class is {model.classes[1]!r}, not {label!r}.")
        return model
    names = [str(each) for each in model.classes]
    if label is None or str(label) not in names:
        raise ModelError(f"Say which class to draw, with label= one of {', '.join(names)}.")
    return model.members[names.index(str(label))]


def of_kind(model: Model, kind: type[Kind], needs: str) -> Kind:
    if not isinstance(model, kind):
        raise ModelError(f"This figure needs {needs}.")
    return model


def weightiest(model: Model) -> list[int]:
    """The places in `model.rules`, the rule that counts most first."""
    if isinstance(model, ScorecardModel):
        return sorted(range(len(model.items)), key=lambda place: -abs(model.items[place].points))
    return list(range(len(model.rules)))


def best_by_size(model: RuleModel) -> list[int]:
    """The indices of the kept rules, shortest first, that are more accurate than every shorter one."""
    ranked = sorted((each.rule.size, -each.counts.accuracy, i) for i, each in enumerate(model.candidates))
    best = ranked[:1]
    for entry in ranked:
        if entry[1] < best[-1][1]:
            best.append(entry)
    return [index for *_, index in best]


def columns_shown(model: Model) -> tuple[str, ...]:
    """The columns that the model predicts from, and those of its other kept rules."""
    kept = [each.rule for one in members_of(model) if isinstance(one, RuleModel) for each in one.candidates]
    return tuple(dict.fromkeys([*model.columns, *(name for rule in kept for name in rule.columns)]))


@dataclass(frozen=True)
class Labelled:
    bags: Bags
    actual: NDArray[np.intp]  # per bag, the place of its label in `classes`
    classes: tuple[Label, ...]

    def target(self, member: Model) -> NDArray[np.bool_]:
        """Per bag, whether it has a two-class model's positive class."""
        return self.actual == self.classes.index(member.classes[1])

    def sample(self, rows: int, bags: int) -> "Labelled":
        """Random bags of each class: at most `bags`, and no more than hold `rows` rows, but at least 20."""
        order = np.random.default_rng(0).permutation(len(self.actual))
        chosen = []
        for place in range(len(self.classes)):
            drawn = order[self.actual[order] == place][:bags]
            chosen.append(drawn[: max(20, int(np.searchsorted(self.bags.sizes[drawn].cumsum(), rows)))])
        return self.subset(np.sort(np.concatenate(chosen)))

    def subset(self, places: NDArray[np.intp]) -> "Labelled":
        if len(places) == len(self.actual):
            return self
        return Labelled(self.bags[places], self.actual[places], self.classes)


def labelled(fitted: Any, X: Any, y: Any, needed: tuple[str, ...] | None = None) -> Labelled:
    """Any input that an estimator takes, with its labels checked against the model's classes."""
    model = model_of(fitted)
    bags = conform(X, model.schema, model.columns if needed is None else needed)
    if np.shape(y) != (len(bags),) or pd.isna(np.asarray(y)).any():
        raise DataError(f"Expected one label for each of the {len(bags)} bags.")
    labels, actual = np.asarray(y), np.full(len(bags), -1, np.intp)
    while len(left := np.flatnonzero(actual < 0)):  # a pass for each class, and no object for each bag
        place = _place(labels[left[:1]].tolist()[0], model.classes)
        actual[labels == labels[left[0]]] = place
    return Labelled(bags, actual, model.classes)


def _place(label: Label, classes: tuple[Label, ...]) -> int:
    names = [str(each) for each in classes]
    if (found := find_label(label, classes)) is None:
        hint = suggestion(str(label), names)
        raise DataError(f"The label {label!r} is none of the model's classes: {', '.join(names)}.{hint}")
    return classes.index(found)
