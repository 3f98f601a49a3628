"""More than two classes, as one two-class model for each against the rest."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.models.base import BaseModel, Change, ScoringModel
from g3p.models.concept import ConceptModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.values import Use

Member = RuleModel | ScorecardModel | ConceptModel


class OneVsRestModel(BaseModel, kw_only=True, tag="one-vs-rest"):
    """`members[i]` tells `classes[i]` from the rest.

    With rules, the first one that holds decides, and `default` takes a bag that none matches. With
    probabilities, the highest wins, a tie goes to the class listed first, and there is no default.
    """

    members: tuple[Member, ...]
    default: Label | None = None

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(rule for member in self.members for rule in member.rules)

    @property
    def kept_rules(self) -> tuple[Rule, ...]:
        return tuple(rule for member in self.members for rule in member.kept_rules)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for member in self.members for use in member.uses)

    @property
    def standing_alone(self) -> tuple[Member, ...]:
        """The members with the columns that they share, as they are shown."""
        return tuple(replace(member, schema=self.schema, tabular=self.tabular) for member in self.members)

    def with_conditions(self, change: Change) -> Self:
        return replace(self, members=tuple(member.with_conditions(change) for member in self.members))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        if self.default is None:
            return self._claims(bags).argmax(axis=1)
        fired = np.column_stack([member.decide(bags) for member in self.members])
        return np.where(fired.any(axis=1), fired.argmax(axis=1), self.classes.index(self.default))

    def probabilities(self, bags: Bags) -> NDArray[np.float64] | None:
        if self.default is not None:
            return None
        claims = self._claims(bags) + np.finfo(float).tiny  # no member may claim the bag at all
        return claims / claims.sum(axis=1, keepdims=True)

    def _claims(self, bags: Bags) -> NDArray[np.float64]:
        scoring = [member for member in self.members if isinstance(member, ScoringModel)]
        return np.column_stack([member.probability(bags) for member in scoring])

    def _takes_classes(self, count: int) -> bool:
        return count >= 2

    def _own_fault(self) -> str | None:
        if (
            tuple(member.classes[1] for member in self.members) != self.classes
            or len(set(map(type, self.members))) > 1
        ):
            return "There must be one member for each class, all of one kind."
        if self.default is None and not isinstance(self.members[0], ScoringModel):
            return "Members without probabilities need a default class."
        return None if self.default in (None, *self.classes) else "The default is not one of the classes."


def members_of(model: BaseModel) -> tuple[Any, ...]:
    """The two-class models in a model: one for each class, or just itself."""
    return model.members if isinstance(model, OneVsRestModel) else (model,)
