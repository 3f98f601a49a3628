"""How a model did on its training, held-out and test cases, worked out once for every table and figure."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from g3p.data.bags import Bags, Label
from g3p.data.ids import entities
from g3p.data.reading import conform
from g3p.errors import ModelError, warn
from g3p.metrics import bootstrap
from g3p.metrics.bootstrap import Outcomes
from g3p.metrics.counts import Counts, Interval, Metrics
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally, NumberTally, Tally, added
from g3p.models.base import ScoringModel
from g3p.models.card_model import CardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, OneVsRestModel, members_of
from g3p.models.wording import unit
from g3p.records import Record, replace
from g3p.tasks import task_of
from g3p.tasks.task import Labelled

Kind = Literal["test", "held-out", "training"]  # the fairest first
Front = Mapping[str, Sequence[Metrics]]  # for each kind of cases, the results of each candidate

_RULES_COMPARED = 8  # with their stored counts, to recognise the training data


def model_of(fitted: Any) -> Model:
    if not isinstance(model := getattr(fitted, "model_", fitted), Model):
        raise ModelError(f"Expected a fitted g3p estimator, not this {type(fitted).__name__}.")
    return model


def member_of(fitted: Any, label: Label | None) -> Any:
    """The model, or with more than two classes the member that tells `label` from the rest."""
    model = model_of(fitted)
    names = [str(each) for each in model.classes]
    if isinstance(model, OneVsRestModel):
        if label is None or str(label) not in names:
            raise ModelError(f"Say which class to draw, with label= one of {', '.join(names)}.")
        return model.members[names.index(str(label))]
    if label is not None and [str(label)] != names[1:]:
        known = f"positive class is {model.classes[1]!r}" if names else "label is a number"
        raise ModelError(f"The model's {known}, not {label!r}.")
    return model


def columns_shown(model: Model) -> tuple[str, ...]:
    """The columns that the model predicts from, and those of all that can be picked from it."""
    kept = (name for rule in model.kept_rules for name in rule.columns)
    return tuple(dict.fromkeys([*model.columns, *kept]))


def labelled(fitted: Any, X: Any, y: Any, needed: tuple[str, ...] | None = None) -> Labelled:
    """Any input that an estimator takes, with its labels checked against the model's classes."""
    model = model_of(fitted)
    return task_of(model).labelled(conform(X, model.schema, model.columns if needed is None else needed), y)


def front_of(member: Model, test: Labelled | None) -> Front:
    if test is None:
        return member.front_metrics
    tested = [test.tally(member.at(index)).metrics for index in range(len(member.candidates))]
    return member.front_metrics | {"test": tested}


class Scored(Record, dict=True):
    """Labelled cases, in parts that each have their own model, as the folds do."""

    models: Sequence[Any]
    parts: Sequence[Any]  # `Labelled`; of data that did not fit in memory, only their tallies
    very_model: bool = False  # whether the only part tests the model itself, and not one like it
    kind: Kind = "held-out"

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
        return Outcomes(*map(np.concatenate, zip(*map(outcomes_of, self.models, self.parts), strict=True)))

    @cached_property
    def metrics(self) -> Metrics:
        model, more = self.models[0], self.ranking.figures if self.ranking else {}
        if isinstance(self.tally, NumberTally):
            if (cases := self.outcomes) and np.ptp(cases.predicted):
                (spread, shared), _ = np.cov(cases.predicted, cases.actual, aweights=cases.weights, ddof=0)
                more["slope"] = float(shared / spread)
            if self.kind == "test" and model.interval:
                more["coverage"] = self.tally.coverage(model.interval)
        return replace(found := self.tally.metrics, figures={**found.figures, **more})

    @cached_property
    def intervals(self) -> Mapping[str, Interval]:
        """By the bootstrap; or by a formula, where that has no cases to draw or no errors among them."""
        count, ranked = len(self.models[0].classes), self.ranking is not None
        drawn = bootstrap.intervals(self.outcomes, count, probabilities=ranked) if self.outcomes else {}
        return {**self.metrics.intervals, **drawn}


def outcomes_of(model: Any, cases: Labelled) -> Outcomes:
    bags, model = cases.bags, cases.evaluated(model)
    predicted = cases.task.encode(model.predict(bags))  # a fold has its own order of classes
    scores = model.probability(bags) if isinstance(model, ScoringModel) else predicted
    weights = np.ones(len(bags)) if cases.weights is None else cases.weights
    return Outcomes(cases.actual, predicted, scores, weights, entities(bags.ids))


class Results(Record, dict=True):
    """A model with whatever data there is."""

    model: Model
    training: Labelled | None = None
    test: Labelled | None = None
    held_out: Scored | None = None  # only the run that made the model has these
    new: Bags | None = None  # cases without labels
    by: Sequence[str] = ()  # columns by which to break the results down
    peers: Any = None  # `Peers`, if they were fitted beforehand

    @cached_property
    def scored(self) -> dict[Kind, Scored]:
        """The cases at hand, the fairest first."""
        test = self.test.after(self.training) if self.test and self.training else self.test
        training = self.training and Scored([self.model], [self.training], kind="training")
        found = test and Scored([self.model], [test], True, "test"), self.held_out, training
        return {each.kind: each for each in found if each}

    @property
    def fair(self) -> list[Scored]:
        """The cases that had no part in the fit, or else the training cases."""
        return [each for kind, each in self.scored.items() if kind != "training"] or [*self.scored.values()]

    @property
    def apart(self) -> Scored | None:
        """The cases on which this very model was tested, if they are at hand."""
        return next((each for each in self.scored.values() if each.very_model and each.outcomes), None)

    @cached_property
    def metrics(self) -> dict[Kind, Metrics]:
        """Those of the cases at hand, or else those that the model stores; the fairest first."""
        model, estimate = self.model, self.model.origin.held_out
        stored: dict[Kind, Any] = {
            "test": None,
            "held-out": estimate and estimate.metrics,
            "training": model.training and model.candidate.metrics_at(model.training),
        }
        found = stored | {kind: each.metrics for kind, each in self.scored.items()}
        return {kind: each for kind, each in found.items() if each}


def results_on(model: Model, data: Any, test: Any = None, by: Any = (), question: Any = None) -> Results:
    """From pairs of cases and labels, or None. Where the last has no labels, its cases are new ones.

    Without `test`, the data is shown as test data unless it proves to be the model's training data.
    """
    model = replace(model, origin=replace(model.origin, question=question or model.origin.question))
    pairs, new = [pair for pair in (data, test) if pair], None
    if pairs and pairs[-1][1] is None:
        new = conform(pairs.pop()[0], model.schema, model.columns)
    first, second = [*(labelled(model, X, y, columns_shown(model)) for X, y in pairs), None, None][:2]
    warn_if_training_data(model, second)
    if first and not test and not _is_training_data(model, first):
        first, second = None, first
    return Results(model, first, second, new=new, by=[by] if isinstance(by, str) else list(by))


def warn_if_training_data(model: Model, test: Labelled | None) -> None:
    if test and _is_training_data(model, test):
        warn("The test data gives exactly the training counts. If it is that data, it is no fair test.")


def _is_training_data(model: Model, data: Labelled) -> bool:
    """Whether the cases give the very counts that the model stored, which others all but never do."""
    member, weights = members_of(model)[0], data.bags.weights
    data = data if weights is None else data.subset(np.flatnonzero(weights))  # as the fit took them
    if isinstance(member, CardModel):
        if not member.variables:
            return bool(member.candidate) and member.candidate.counts.metrics.cases == len(data.bags)
        return all(
            each.cases and all(old in (None, now) for old, now in zip(each.cases, counts, strict=True))
            for each in member.variables
            for counts in [np.bincount(each.bands(data.bags), minlength=len(each.points))]
        )
    stored = [(each.rule, each.counts) for each in member.candidates]
    if isinstance(member, ConceptModel):
        stored = [(each.summary, each.counts) for each in member.merged()]
    return bool(stored) and all(
        Counts.of(rule.condition.holds(data.bags), data.target(member) == (rule.then == member.classes[1]))
        == counts
        for rule, counts in stored[:: 1 + len(stored) // _RULES_COMPARED]
    )
