"""The model of one rule, the model of more than two classes, and `Model`, which is any kind of model."""

import sys
from typing import Any, Self

import numpy as np

from g3p.arrays import Array, Floats, Integers, Mask
from g3p.data.bags import Bags, Label
from g3p.metrics.counts import Counts
from g3p.models.base import BaseModel, Change, FrontEntry, ScoringModel
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.values import Use


class Candidate(FrontEntry):
    PREDICTOR = ("rule",)
    rule: Rule
    counts: Counts  # on the training cases
    alone: tuple[int, ...] = ()  # for each of its alternatives, the training cases that only that one catches


class RuleModel(BaseModel, kw_only=True, tag="rule"):
    """Positive where `rule` holds. A rule typed by hand has no front."""

    rule: Rule
    front: tuple[Candidate, ...] = ()  # by rising sensitivity
    shorter: tuple[Candidate, ...] = ()  # off the front, but beaten by no rule of their size or less
    hypervolume: tuple[float, ...] = ()  # of the training front, by generation
    cloud: tuple[tuple[float, float], ...] = ()  # sensitivity and specificity of a sample of all rules tried

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.front + self.shorter

    @property
    def best_by_size(self) -> list[int]:
        """The indices of the rules, shortest first, that beat every shorter one in balanced accuracy."""
        merits, best = [each.counts.balanced_accuracy for each in self.candidates], list[int]()
        sizes = [each.size for each in self.candidates]
        for index in sorted(range(len(merits)), key=lambda n: (sizes[n], -merits[n])):
            if not best or merits[index] > merits[best[-1]]:
                best.append(index)
        return best

    def with_candidates(self, candidates: tuple[Candidate, ...]) -> Self:
        return replace(self, front=candidates[: len(self.front)], shorter=candidates[len(self.front) :])

    def with_conditions(self, change: Change) -> Self:
        return replace(self, rule=replace(self.rule, condition=change(self.rule.condition)))

    def margins(self, bags: Bags) -> Mask:
        return self.rule.condition.holds(bags)

    def fault(self) -> str | None:
        if problem := super().fault():
            return problem
        (negative, positive), rules = self.classes, [rule for each in self.kept for rule in each.terms]
        sound = all(each.then in (None, positive) and each.otherwise in (None, negative) for each in rules)
        return None if sound else "A rule's labels are not the model's classes."


Member = RuleModel | ScorecardModel | ConceptModel


class OneVsRestModel(BaseModel, kw_only=True, tag="one-vs-rest"):
    """`members[i]` tells `classes[i]` from the rest.

    With rules, the first one that holds decides, and `default` takes a case that none matches. With
    probabilities, the highest wins, a tie goes to the class listed first, and there is no default.
    """

    CLASS_COUNTS = range(2, sys.maxsize)
    members: tuple[Member, ...]
    default: Label | None = None

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def terms(self) -> tuple[Rule, ...]:
        return tuple(rule for member in self.members for rule in member.rules)

    @property
    def kept(self) -> tuple[Any, ...]:
        return tuple(each for member in self.members for each in member.kept)

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(use for member in self.members for use in member.uses)

    @property
    def standing_alone(self) -> tuple[Member, ...]:
        """The members with the columns that they share, as they are shown."""
        return tuple(replace(member, schema=self.schema, tabular=self.tabular) for member in self.members)

    def with_conditions(self, change: Change) -> Self:
        return replace(self, members=tuple(member.with_conditions(change) for member in self.members))

    def decide(self, bags: Bags) -> Integers:
        if self.default is None:
            return self._claims(bags).argmax(axis=1)
        fired = np.column_stack([member.decide(bags) for member in self.members])
        return np.where(fired.any(axis=1), fired.argmax(axis=1), self.classes.index(self.default))

    def probabilities(self, bags: Bags) -> Floats | None:
        if self.default is not None:
            return None
        claims = self._claims(bags) + np.finfo(float).tiny  # no member may claim the case at all
        return claims / claims.sum(axis=1, keepdims=True)

    def answers(self, bags: Bags) -> dict[str, Array]:
        found = self.probabilities(bags)
        columns = {} if found is None else dict(zip(self.classes, found.T, strict=True))
        return super().answers(bags) | {f"probability_{label}": each for label, each in columns.items()}

    def _claims(self, bags: Bags) -> Floats:
        return np.column_stack([member.probability(bags) for member in members_of(self)])

    def fault(self) -> str | None:
        if problem := super().fault():
            return problem
        positives = tuple(member.classes[1] for member in self.members)
        if positives != self.classes or len(set(map(type, self.members))) > 1:
            return "There must be one member for each class, all of one kind."
        if self.default is None and not isinstance(self.members[0], ScoringModel):
            return "Members without probabilities need a default class."
        return None if self.default in (None, *self.classes) else "The default is not one of the classes."


def members_of(model: BaseModel) -> tuple[Any, ...]:
    """The two-class models in a model: one for each class, or just itself."""
    return model.members if isinstance(model, OneVsRestModel) else (model,)


# A union, so that mypy names any `match` that forgets a kind of model.
Model = Member | NumericCardModel | OneVsRestModel
