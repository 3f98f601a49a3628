"""Bags with their labels, on which a model, and all that can be picked from it, can be put to the test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, assert_never

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.data.labels import find_label
from g3p.errors import DataError, suggestion
from g3p.metrics.answers import Amounts, Answers, Decisions
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel, Training
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.records import replace


@dataclass(frozen=True)
class Labelled:
    bags: Bags
    actual: NDArray[Any]  # per bag, the place of its label in `classes`; or with no classes, its number
    classes: tuple[Label, ...]
    mean: float | None = None  # of a numeric label in training, where that is known
    counts: NDArray[np.int64] | None = None  # in an uneven sample, the bags that each stands for

    @staticmethod
    def of(bags: Bags, y: Any, classes: tuple[Label, ...]) -> "Labelled":
        if np.shape(y) != (len(bags),) or pd.isna(labels := np.asarray(y)).any():
            raise DataError(f"Expected one label for each of the {len(bags)} bags.")
        if not classes:
            return Labelled(bags, _numbers(labels), ())
        codes, present = pd.factorize(labels)
        return Labelled(bags, np.array([_place(each, classes) for each in present.tolist()])[codes], classes)

    def subset(self, places: NDArray[np.intp]) -> "Labelled":
        counts = None if self.counts is None else self.counts[places]
        return replace(self, bags=self.bags[places], actual=self.actual[places], counts=counts)

    @property
    def ids(self) -> NDArray[Any]:
        return self.bags.ids

    def target(self, member: Model) -> NDArray[np.bool_]:
        """Per bag, whether it has a two-class model's positive class."""
        return self.actual == self.classes.index(member.classes[1])

    def totals(self, card: CardModel) -> NDArray[Any]:
        return self._remembering.totals([(item.rule.condition, item.points) for item in card.items])

    def answers(self, model: Model) -> Answers:
        """Those of the whole model, or of one class's member."""
        return replace(self._answers(model), counts=self.counts)

    def _answers(self, model: Model) -> Answers:
        match model:
            case RuleModel():
                return self._two_class(model, self._remembering.holds(model.rule.condition))
            case ScorecardModel():
                totals = self.totals(model)
                said = self._two_class(model, totals >= model.cutoff, model.probability_at(totals))
                return replace(said, totals=totals)
            case ConceptModel():
                probability = model.probability(self.bags)
                return self._two_class(model, probability > 0.5, probability)
            case OneVsRestModel():
                return self._many_classes(model)
            case NumericCardModel():
                mean = np.full(len(self.actual), self.actual.mean() if self.mean is None else self.mean)
                return Amounts(self.actual, model.base + self.totals(model), mean)
            case _:
                assert_never(model)

    @cached_property
    def _remembering(self) -> Training:
        return Training(self.bags, self.actual)

    def _two_class(self, model: Model, said: NDArray[np.bool_], chance: Any = None) -> Decisions:
        probabilities = None if chance is None else np.column_stack([1 - chance, chance])
        return Decisions(self.target(model).astype(np.intp), said.astype(np.intp), 2, probabilities)

    def _many_classes(self, model: OneVsRestModel) -> Decisions:
        places = np.array([self.classes.index(label) for label in model.classes])  # a fold has its own order
        if (given := model.probabilities(self.bags)) is None:
            return Decisions(self.actual, places[model.decide(self.bags)], len(places))
        return Decisions(self.actual, places[given.argmax(axis=1)], len(places), given[:, places.argsort()])


def _place(label: Label, classes: tuple[Label, ...]) -> int:
    names = [str(each) for each in classes]
    if (found := find_label(label, classes)) is None:
        hint = suggestion(str(label), names)
        raise DataError(f"The label {label!r} is none of the model's classes: {', '.join(names)}.{hint}")
    return classes.index(found)


def _numbers(labels: NDArray[Any]) -> NDArray[np.float64]:
    numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), dtype=float)
    if not (fit := np.isfinite(numbers)).all():
        raise DataError(f"The model predicts a number, and the label {str(labels[fit.argmin()])!r} is none.")
    return numbers
