"""How a model did on its training, held-out and test cases, worked out once for every table and figure."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.ids import entities
from g3p.errors import G3PWarning
from g3p.metrics import bootstrap
from g3p.metrics.bootstrap import Outcomes
from g3p.metrics.counts import Counts, Interval, Metrics
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally, NumberTally, Tally, added
from g3p.models.base import ScoringModel
from g3p.models.card_model import CardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, RuleModel, members_of
from g3p.models.wording import unit
from g3p.records import replace
from g3p.tasks.task import Labelled

Kind = Literal["test", "held-out", "training"]

# Rows × comparisons: a few seconds' work. Beyond it, concepts' training metrics come from a sample.
TRAINING_BUDGET = 200_000_000
_FEWEST_SAMPLED = 200
_RULES_COMPARED = 8


@dataclass(frozen=True)
class Scored:
    """Labelled cases, in parts that each have their own model, as the folds do."""

    kind: Kind
    models: Sequence[Any]
    parts: Sequence[Any]  # `Labelled`; of data that did not fit in memory, only their tallies
    sampled_from: int | None = None  # the number of cases of which these are a random sample

    @property
    def data(self) -> Labelled:
        return self.parts[0]

    @property
    def name(self) -> str:
        return f"{self.kind} {unit(self.models[0])}s"

    @cached_property
    def tally(self) -> Tally:
        return added(part.tally(model) for model, part in zip(self.models, self.parts, strict=True))

    @property
    def ranking(self) -> Ranking | None:
        """By the probability, if there is one, of the positive one of two classes that both occur."""
        rankings = self.tally.rankings if isinstance(self.tally, ClassTally) else ()
        return rankings[1] if len(rankings) == 2 and rankings[1].has_both_classes else None

    @cached_property
    def outcomes(self) -> Outcomes | None:
        if not isinstance(self.data, Labelled):
            return None
        return Outcomes(*map(np.concatenate, zip(*map(_outcomes, self.models, self.parts), strict=True)))

    @cached_property
    def metrics(self) -> Metrics:
        found, model, more = self.tally.metrics, self.models[0], {}
        if self.ranking:
            more = self.ranking.figures
        elif not model.classes and (cases := self.outcomes) and np.ptp(cases.predicted):
            (spread, shared), _ = np.cov(cases.predicted, cases.actual, aweights=cases.weights, ddof=0)
            more = {"slope": float(shared / spread)}
        if self.kind == "test" and isinstance(self.tally, NumberTally) and model.interval:
            more["coverage"] = self.tally.coverage(model.interval)
        return replace(found, figures={**found.figures, **more})

    @cached_property
    def intervals(self) -> Mapping[str, Interval]:
        """By the bootstrap; or by a formula, where that has no cases to draw or no errors among them."""
        count, ranked = len(self.models[0].classes), self.ranking is not None
        drawn = bootstrap.intervals(self.outcomes, count, probabilities=ranked) if self.outcomes else {}
        return {**self.metrics.intervals, **drawn}


def scores_of(model: Model, bags: Bags) -> NDArray[Any]:
    """What ranks the cases: the probability, the predicted number, or else the place of the class."""
    if isinstance(model, ScoringModel):
        return model.probability(bags)
    return model.decide(bags) if model.classes else model.predict(bags)


def _outcomes(model: Any, cases: Labelled) -> Outcomes:
    bags, model = cases.bags, cases.evaluated(model)
    predicted = cases.task.encode(model.predict(bags))  # a fold has its own order of classes
    scores = model.probability(bags) if isinstance(model, ScoringModel) else predicted
    weights = np.ones(len(bags)) if cases.weights is None else cases.weights
    return Outcomes(cases.actual, predicted, scores, weights, entities(bags.ids))


@dataclass(frozen=True)
class Evidence:
    """A model with whatever data there is."""

    model: Model
    training: Scored | None = None
    test: Scored | None = None
    held_out: Scored | None = None  # only the run that made the model has these
    new: Bags | None = None  # cases without labels
    by: Sequence[str] = ()  # columns by which to break the results down

    @property
    def scored(self) -> dict[Kind, Scored]:
        """The fairest first, as in all that follows."""
        return {each.kind: each for each in (self.test, self.held_out, self.training) if each}

    @property
    def fairest(self) -> Scored | None:
        """The cases that the first of the `results` is of, if they are at hand."""
        return self.scored.get(next(iter(self.results), "test"))

    @cached_property
    def results(self) -> dict[Kind, Metrics]:
        model, found = self.model, dict[Kind, Any]()
        found["test"] = None
        found["held-out"] = model.origin.held_out and model.origin.held_out.metrics
        found["training"] = model.training and model.candidate.metrics_at(model.training)
        found |= {kind: each.metrics for kind, each in self.scored.items()}
        return {kind: each for kind, each in found.items() if each}

    def with_folds(self, model: Model, held_out: Scored) -> "Evidence":
        """`model` is the same one, with its estimates."""
        test = self.test and replace(self.test, models=[model])  # a numeric card now has an interval
        return replace(self, model=model, test=test, held_out=held_out)

    def front(self, member: Model) -> dict[str, list[Metrics]]:
        """The results of each of a member's candidates."""
        tested = (
            self.test.data.tally(member.at(n)).metrics for n in range(len(member.candidates)) if self.test
        )
        return member.front_metrics | ({"test": list(tested)} if self.test else {})


def gather(model: Model, training: Labelled | None, test: Labelled | None, **more: Any) -> Evidence:
    if test and is_training_data(model, test):
        message = (
            "The test data gives exactly the training counts. If it is the training data, these results are "
            "optimistic."
        )
        warnings.warn(message, G3PWarning, stacklevel=2)
    tested = Scored("test", [model], [test.after(training) if training else test]) if test else None
    return Evidence(model, _score_training(model, training) if training else None, tested, **more)


def _score_training(model: Model, data: Labelled) -> Scored:
    n_cases = len(data.bags)
    affordable = max(_FEWEST_SAMPLED, n_cases * TRAINING_BUDGET // max(model.size * data.bags.n_rows, 1))
    if affordable >= n_cases or members_of(model)[0].candidates:
        return Scored("training", [model], [data])
    sample = np.sort(np.random.default_rng(0).choice(n_cases, affordable, replace=False))
    return Scored("training", [model], [data.subset(sample)], n_cases)


def is_training_data(model: Model, data: Labelled) -> bool:
    """Whether the cases give the very counts that the model stored, which others all but never do."""
    stored: list[tuple[Any, Any]] = []
    match model := members_of(model)[0]:
        case CardModel() if model.variables:
            counts = (
                (each.cases, np.bincount(each.bands(data.bags), None, len(each.points)))
                for each in model.variables
            )
            return all(
                old and all(a in (None, b) for a, b in zip(old, now, strict=True)) for old, now in counts
            )
        case CardModel():
            return model.candidate is not None and model.candidate.counts.metrics.cases == len(data.bags)
        case RuleModel():
            stored = [(each.rule, each.counts) for each in model.candidates]
        case ConceptModel():
            stored = [(each.summary, each.counts) for each in model.merged()]
    target = data.target(model)
    return bool(stored) and all(
        Counts.of(rule.condition.holds(data.bags), target == (rule.then == model.classes[1])) == counts
        for rule, counts in stored[:: 1 + len(stored) // _RULES_COMPARED]
    )
