"""One rule, with the alternatives that its search found."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.base import BaseModel, Change
from g3p.models.front import FrontEntry
from g3p.records import replace
from g3p.rules.conditions import Rule


class Candidate(FrontEntry):
    PREDICTOR = ("rule",)
    rule: Rule
    counts: Counts  # on the training bags
    alone: tuple[int, ...] = ()  # for each of its alternatives, the training bags that only that one catches

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.rule,)


class RuleModel(BaseModel, kw_only=True, tag="rule"):
    """Positive where `rule` holds. A rule typed by hand has no front."""

    rule: Rule
    front: tuple[Candidate, ...] = ()  # by rising sensitivity
    shorter: tuple[Candidate, ...] = ()  # off the front, but beaten by no rule of their size or less
    hypervolume: tuple[float, ...] = ()  # of the training front, by generation
    cloud: tuple[tuple[float, float], ...] = ()  # sensitivity and specificity of a sample of all rules tried

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.rule,)

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.front + self.shorter

    def with_candidates(self, candidates: tuple[Candidate, ...]) -> Self:
        return replace(self, front=candidates[: len(self.front)], shorter=candidates[len(self.front) :])

    def with_conditions(self, change: Change) -> Self:
        return replace(self, rule=replace(self.rule, condition=change(self.rule.condition)))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return self.rule.condition.holds(bags).astype(np.intp)

    def _own_fault(self) -> str | None:
        negative, positive = self.classes
        if all(
            rule.then in (None, positive) and rule.otherwise in (None, negative) for rule in self.kept_rules
        ):
            return None
        return "A rule's labels are not the model's classes."
