"""An entry of a front: a predictor that a model could take for its own, with its figures."""

from abc import abstractmethod
from typing import Any, ClassVar

from g3p.metrics.estimates import Estimate
from g3p.records import Record
from g3p.rules.conditions import Rule


class FrontEntry(Record, kw_only=True):
    """A subclass adds `counts`, its training figures, and the fields that `PREDICTOR` names."""

    PREDICTOR: ClassVar[tuple[str, ...]]  # the model has fields of the same names
    held_out: Estimate | None = None  # what the same choice scored in each fold

    @property
    @abstractmethod
    def rules(self) -> tuple[Rule, ...]: ...

    @property
    def size(self) -> int:
        return sum(rule.size for rule in self.rules)

    @property
    def predictor(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.PREDICTOR}

    def predicts_for(self, model: Any) -> bool:
        return all(getattr(model, name) == value for name, value in self.predictor.items())
