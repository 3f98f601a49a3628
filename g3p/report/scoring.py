"""A model's predictions on labelled bags, made once for every table and figure that needs them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Label
from g3p.errors import G3PWarning
from g3p.metrics.counts import Confusion, Counts
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.wording import unit
from g3p.report.subject import Labelled
from g3p.rules.evaluate import holds

# Rows × comparisons: a few seconds' work. A list's training figures beyond it come from a sample of bags.
TRAINING_BUDGET = 200_000_000
_FEWEST_SAMPLED = 200
_RULES_COMPARED = 8


Kind = Literal["test", "held-out", "training"]


@dataclass(frozen=True)
class Forecast:
    """Probabilities beside the truth."""

    kind: Kind
    probabilities: NDArray[np.float64]  # bags × the model's classes
    actual: NDArray[np.intp]  # per bag, the place of its class


@dataclass(frozen=True)
class Scored:
    model: Model
    data: Labelled
    kind: Kind = "test"
    sampled_from: int | None = None  # the number of bags of which `data` is a random sample

    @property
    def name(self) -> str:
        return f"{self.kind} {unit(self.model)}s"

    @property
    def forecast(self) -> Forecast | None:
        return (
            None if self.probabilities is None else Forecast(self.kind, self.probabilities, self.data.actual)
        )

    @cached_property
    def probabilities(self) -> NDArray[np.float64] | None:
        return self.model.probabilities(self.data.bags)

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.of(self.data.actual, self._decisions(), len(self.model.classes))

    @cached_property
    def recounted(self) -> dict[Label, list[Counts]]:
        """By positive class, the counts of each candidate of its search on these bags."""
        searched = [member for member in members_of(self.model) if isinstance(member, RuleModel)]
        return {member.classes[1]: recount(member, self.data) for member in searched}

    def _decisions(self) -> NDArray[np.intp]:
        # A second pass over many concepts is dear; a scorecard's printed cutoff has the last word.
        if self.probabilities is None or isinstance(self.model, ScorecardModel):
            return self.model.decide(self.data.bags)
        return self.probabilities.argmax(axis=1)


@dataclass(frozen=True)
class Evidence:
    """A model with its predictions on whatever data there is."""

    model: Model
    training: Scored | None = None
    test: Scored | None = None
    held_out: Forecast | None = None  # known only to the run that made the estimate

    @property
    def scored(self) -> list[Scored]:
        """The fairest first."""
        return [each for each in (self.test, self.training) if each]

    @property
    def forecasts(self) -> list[Forecast]:
        found = (self.test and self.test.forecast, self.held_out, self.training and self.training.forecast)
        return [each for each in found if each]

    def tested(self, member: Model) -> list[Counts] | None:
        return self.test.recounted[member.classes[1]] if self.test else None


def gather(model: Model, training: Labelled | None, test: Labelled | None) -> Evidence:
    if test and is_training_data(model, test):
        message = "The test data gives exactly the training counts. If it is the training data, it flatters."
        warnings.warn(message, G3PWarning, stacklevel=2)
    return Evidence(
        model, _score_training(model, training) if training else None, Scored(model, test) if test else None
    )


def recount(model: RuleModel, data: Labelled) -> list[Counts]:
    """The counts of each of the model's candidates on other bags."""
    target = data.target(model)
    return [Counts.of(holds(each.rule.condition, data.bags), target) for each in model.candidates]


def _score_training(model: Model, data: Labelled) -> Scored:
    n_bags = len(data.bags)
    affordable = max(_FEWEST_SAMPLED, n_bags * TRAINING_BUDGET // max(model.size * data.bags.n_rows, 1))
    if affordable >= n_bags or isinstance(members_of(model)[0], RuleModel):
        return Scored(model, data, "training")
    sample = np.sort(np.random.default_rng(0).choice(n_bags, affordable, replace=False))
    return Scored(model, data.subset(sample), "training", sampled_from=n_bags)


def is_training_data(model: Model, data: Labelled) -> bool:
    """Whether the bags give the very counts that the model stored, which others all but never do."""
    member = members_of(model)[0]
    if isinstance(member, RuleModel):
        stored = [(each.rule, each.counts) for each in member.candidates]
    else:
        assert isinstance(member, ScorecardModel | ConceptModel)
        parts = member.items if isinstance(member, ScorecardModel) else member.merged()
        stored = list(zip(member.rules, (part.counts for part in parts), strict=True))
    target = data.target(member)
    return bool(stored) and all(
        Counts.of(holds(rule.condition, data.bags), target == (rule.then == member.classes[1])) == counts
        for rule, counts in stored[:: 1 + len(stored) // _RULES_COMPARED]
    )
