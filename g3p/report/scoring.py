"""A model's answers on labelled bags, made once for every table and figure that needs them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.errors import G3PWarning
from g3p.metrics.answers import Answers
from g3p.metrics.counts import Counts
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.labelled import Labelled
from g3p.models.model import Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import unit
from g3p.records import replace
from g3p.report.results import Kind, Result, from_answers, from_estimate, from_training
from g3p.report.subject import best_by_size

# Rows × comparisons: a few seconds' work. Concepts' training figures beyond it come from a sample of bags.
TRAINING_BUDGET = 200_000_000
_FEWEST_SAMPLED = 200
_RULES_COMPARED = 8


@dataclass(frozen=True)
class Scored:
    model: Model
    data: Labelled
    kind: Kind = "test"
    sampled_from: int | None = None  # the number of bags of which `data` is a random sample

    @property
    def name(self) -> str:
        return f"{self.kind} {unit(self.model)}s"

    @cached_property
    def answers(self) -> Answers:
        return self.data.answers(self.model)


@dataclass(frozen=True)
class Evidence:
    """A model with its answers on whatever data there is."""

    model: Model
    training: Scored | None = None
    test: Scored | None = None
    # Only the run that made the model knows these.
    held_out: Answers | None = None
    weights: NDArray[np.float64] | None = None  # the training bags' own, without their classes'

    @property
    def scored(self) -> list[Scored]:
        """The fairest first, as in all that follows."""
        return [each for each in (self.test, self.training) if each]

    @property
    def answers(self) -> dict[Kind, Answers]:
        found: dict[Kind, Answers | None] = {
            "test": self.test.answers if self.test else None,
            "held-out": self.held_out,
            "training": self.training.answers if self.training else None,
        }
        return {kind: each.drawn() for kind, each in found.items() if each}

    @cached_property
    def results(self) -> list[Result]:
        model, found = self.model, []
        if self.test:
            found.append(from_answers("test", self.test.answers, model))
        if model.origin.held_out:
            found.append(from_estimate(model.origin.held_out))
        if self.training:
            found.append(from_answers("training", self.training.answers, model))
        elif model.training:
            found.append(from_training(model.candidate, model.training))
        return found

    def front(self, member: Model) -> dict[Kind, list[Result]]:
        """The results of each of a member's candidates."""
        entries, found = member.candidates, dict[Kind, list[Result]]()
        if self.test:
            picked = [member.at(index) for index in range(len(entries))]
            found["test"] = [from_answers("test", self.test.data.answers(each), each) for each in picked]
        if len(estimates := [from_estimate(each.held_out) for each in entries if each.held_out]) == len(
            entries
        ):
            found["held-out"] = estimates
        return found | {"training": [from_training(each, each.counts) for each in entries]}

    def positives_share(self, member: Model, counts: Counts) -> float | None:
        """The positive class's share of the weight, if class weights were in use."""
        given = self.model.origin.settings.get("class_weight")
        if not isinstance(given, Mapping):
            return 1 / len(self.model.classes) if given == "balanced" else None
        others = [given.get(str(label), 1) for label in self.model.classes if label != member.classes[1]]
        positives = given.get(str(member.classes[1]), 1) * (counts.tp + counts.fn)
        return positives / (positives + float(np.mean(others)) * (counts.tn + counts.fp))

    def short_rules(self, member: RuleModel) -> list[int]:
        """The indices of the best rule of each size, by the weights that the search had."""
        counts = [each.counts for each in member.candidates]
        if self.training and self.weights is not None:
            said: Any = (self.training.data.answers(member.at(index)) for index in range(len(counts)))
            counts = [Counts.of(each.predicted, each.actual, self.weights) for each in said]
        share = self.positives_share(member, counts[0])
        return best_by_size(
            member, [each.accuracy if share is None else each.mixed(share) for each in counts]
        )


def gather(model: Model, training: Labelled | None, test: Labelled | None) -> Evidence:
    if test and is_training_data(model, test):
        message = "The test data gives exactly the training counts. If it is the training data, it flatters."
        warnings.warn(message, G3PWarning, stacklevel=2)
    if training and test:
        test = replace(test, mean=training.actual.mean())
    return Evidence(
        model, _score_training(model, training) if training else None, Scored(model, test) if test else None
    )


def _score_training(model: Model, data: Labelled) -> Scored:
    n_bags = len(data.bags)
    affordable = max(_FEWEST_SAMPLED, n_bags * TRAINING_BUDGET // max(model.size * data.bags.n_rows, 1))
    if affordable >= n_bags or members_of(model)[0].candidates:
        return Scored(model, data, "training")
    sample = np.sort(np.random.default_rng(0).choice(n_bags, affordable, replace=False))
    return Scored(model, data.subset(sample), "training", sampled_from=n_bags)


def is_training_data(model: Model, data: Labelled) -> bool:
    """Whether the bags give the very counts that the model stored, which others all but never do."""
    match model:
        case OneVsRestModel():
            return is_training_data(model.members[0], data)
        case NumericCardModel():
            alike = (item.rule.condition.holds(data.bags).sum() == item.cases for item in model.items)
            return bool(model.training) and model.training.cases == len(data.bags) and all(alike)
        case RuleModel():
            stored: list[tuple[Any, Any]] = [(each.rule, each.counts) for each in model.candidates]
        case ScorecardModel():
            stored = [(item.rule, item.counts) for item in model.items]
            if not stored:
                return data.answers(model).tally == (model.training and model.training.confusion)
        case ConceptModel():
            stored = [(each.summary, each.counts) for each in model.merged()]
        case _:
            assert_never(model)
    target = data.target(model)
    return bool(stored) and all(
        Counts.of(rule.condition.holds(data.bags), target == (rule.then == model.classes[1])) == counts
        for rule, counts in stored[:: 1 + len(stored) // _RULES_COMPARED]
    )
