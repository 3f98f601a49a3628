"""What every fitted model is: immutable, free of training data, and able to predict without a learner."""

from abc import abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np

from g3p.arrays import Array, Floats, Integers
from g3p.data.bags import Bags, Label
from g3p.data.columns import Column
from g3p.errors import ModelError
from g3p.metrics.counts import Metrics
from g3p.metrics.tallies import Estimate
from g3p.records import Record, replace
from g3p.rules.conditions import Rule
from g3p.rules.values import Use

Change = Callable[[Any], Any]  # of a condition, or of the value that a card cuts into bands
Respected = Literal["increasing", "decreasing", "special", "class_weight"]

_MAX_WIDTH = 10_000_000
_TEXT_OPTIONS = ("bag", "label", "bag_label", "weight_column", "group", "encoding", "delimiter", "decimal")
_TIME_OPTIONS = ("time", "as_of", "as_of_time", "date_order", "time_zone")
_LIST_OPTIONS = ("nominal", "numeric", "text", "ignore", "missing", "missing_in", "trust")


class Origin(Record):
    """How a model was made: enough to read new data in the same way and to repeat the run."""

    learner: str = ""  # the estimator's class name
    settings: Mapping[str, Any] = {}  # its parameters, ready for JSON
    seed: int | None = None  # the seed in effect, also when none was given
    reading: Mapping[str, Any] = {}  # `Bags.reading`
    versions: Mapping[str, str] = {}
    held_out: Estimate | None = None
    interrupted: bool = False
    question: str = ""  # what the label means, in the user's words

    @property
    def respected(self) -> dict[str, Any]:
        """The settings that any later fit of the same model must keep to."""
        return {name: x for name in get_args(Respected) if (x := self.settings.get(name)) is not None}

    def fault(self) -> str | None:
        texts = _TEXT_OPTIONS + _TIME_OPTIONS
        wrong = [name for name in texts if not isinstance(self.reading.get(name), str | None)]
        wrong += [name for name in _LIST_OPTIONS if not _is_texts(self.reading.get(name, []))]
        if type(width := self.reading.get("width", 0)) is not int or not 0 <= width <= _MAX_WIDTH:
            wrong.append("width")
        return f"The reading option {wrong[0]!r} is damaged." if wrong else None


class _Predictor(Record):
    """What a model shares with the entries of its front."""

    @property
    def terms(self: Any) -> Sequence[Any]:
        """A card's variables, or its rule. Each has a `size` and a `condition`."""
        return self.variables if hasattr(self, "variables") else (self.rule,)

    @property
    def size(self) -> int:
        """The number of comparisons that prediction makes."""
        return sum(each.size for each in self.terms)

    @property
    def uses(self) -> tuple[Use, ...]:
        """The columns that prediction reads, each with the kind that it must be."""
        return tuple(use for each in self.terms for use in each.condition.uses)


class FrontEntry(_Predictor, kw_only=True):
    """A rule or a card that a model could predict by, with its figures.

    A subclass adds `counts`, its training figures, and the fields that `PREDICTOR` names.
    """

    PREDICTOR: ClassVar[tuple[str, ...]]  # the model has fields of the same names
    held_out: Estimate | None = None  # what the same choice scored in each fold

    @property
    def predictor(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.PREDICTOR}

    def metrics_at(self, counts: Any) -> Metrics:
        """Its training metrics, given its counts or those of another cut-off."""
        more = {name: getattr(self, name) for name in ("auc", "log_loss") if hasattr(self, name)}
        return replace(counts.metrics, figures={**counts.metrics.figures, **more})


class BaseModel(_Predictor, kw_only=True):
    CLASS_COUNTS: ClassVar[Container[int]] = (2,)
    classes: tuple[Label, ...]  # with two classes: the negative, then the positive
    schema: tuple[Column, ...] = ()  # the training columns
    tabular: bool = False
    origin: Origin = Origin()

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules that it shows, in their order."""
        return tuple(self.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(use.column for use in self.uses))

    def margins(self, bags: Bags) -> Array:
        """Per case, a score that ranks it, and is above zero where the positive class is predicted."""
        raise ModelError("This model does not choose between two classes.")

    def decide(self, bags: Bags) -> Integers:
        """Per case, the place of its predicted class in `classes`."""
        return (self.margins(bags) > 0).astype(np.intp)

    def probabilities(self, bags: Bags) -> Floats | None:
        """Cases × classes, or None for a model that gives none."""
        return None

    def predict(self, bags: Bags) -> Array:
        return np.array(self.classes)[self.decide(bags)]

    def answers(self, bags: Bags) -> dict[str, Array]:
        """Per case: the `prediction`, and then any probabilities, total or interval."""
        return {"prediction": self.predict(bags)}

    def with_conditions(self, change: Change) -> Self:
        """The model with a change made to each condition and banded value that it predicts by."""
        return self

    @property
    def candidates(self) -> tuple[Any, ...]:
        """The `FrontEntry`s that can be picked. An entry's index is its place here."""
        return getattr(self, "front", ())

    def with_candidates(self, candidates: tuple[Any, ...]) -> Self:
        """The model with other figures for the same candidates."""
        return replace(self, front=candidates) if candidates else self

    @property
    def kept(self) -> tuple[_Predictor, ...]:
        """Itself, and all that can be picked from it."""
        return self, *self.candidates

    @property
    def kept_rules(self) -> tuple[Rule, ...]:
        return tuple(Rule(term.condition) for each in self.kept for term in each.terms)

    @property
    def chosen(self) -> int | None:
        """The index of the candidate that it predicts by, if it keeps one."""
        for index, each in enumerate(self.candidates):
            if all(getattr(self, name) == value for name, value in each.predictor.items()):
                return index
        return None

    @property
    def candidate(self) -> Any:
        return None if (index := self.chosen) is None else self.candidates[index]

    @property
    def training(self) -> Any:
        """Its `Counts` or `Errors` on the training cases, if it keeps them."""
        return (entry := self.candidate) and entry.counts

    @property
    def front_metrics(self) -> dict[str, list[Metrics]]:
        """Those of each candidate: in training, and held out if all have an estimate."""
        found = {"training": [each.metrics_at(each.counts) for each in self.candidates]}
        if all(each.held_out for each in self.candidates):
            found["held-out"] = [each.held_out.metrics for each in self.candidates]
        return found

    def at(self, index: int) -> Self:
        """The model that predicts by one of the candidates, and carries its estimate."""
        entry = self.candidates[index]
        return replace(self, **entry.predictor, origin=replace(self.origin, held_out=entry.held_out))

    def fault(self) -> str | None:
        if (count := len(self.classes)) not in self.CLASS_COUNTS:
            return f"This kind of model cannot have {count} classes."
        if min(len(set(self.classes)), len(set(map(str, self.classes)))) < count:
            return "A class is listed twice."
        kinds = {(isinstance(label, str), isinstance(label, bool)) for label in self.classes}
        if len(kinds) > 1 and self.classes != (f"non-{self.classes[1]}", self.classes[1]):
            return "The classes must be all text, all numbers, or true and false."
        estimates = filter(None, (each.held_out for each in (self.origin, *self.candidates)))
        if any(len(getattr(each, "confusion", ())) != count for each in estimates):
            return "A held-out estimate does not fit the classes."
        if len(known := {column.name: column for column in self.schema}) < len(self.schema):
            return "The schema lists a column twice."
        for use in (use for each in self.kept for use in each.uses if known):
            if use.column not in known or not use.suits(known[use.column]):
                return f"Column {use.column!r} is not in the schema, or is of another kind there."
        return None


class ScoringModel(BaseModel):
    """A two-class model with a probability."""

    @abstractmethod
    def probability(self, bags: Bags) -> Floats:
        """Per case, the probability of the positive class."""

    def margins(self, bags: Bags) -> Array:
        return self.probability(bags) - 0.5

    def answers(self, bags: Bags) -> dict[str, Array]:
        return super().answers(bags) | {"probability": self.probability(bags)}

    def probabilities(self, bags: Bags) -> Floats:
        positive = self.probability(bags)
        return np.column_stack([1 - positive, positive])


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)
