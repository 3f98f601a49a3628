"""How a model did on its training, held-out and test cases, worked out once for every table and figure."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.errors import G3PWarning
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import amount
from g3p.metrics.intervals import Interval, Metrics
from g3p.metrics.tallies import Tally
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import fraction, percent, unit
from g3p.records import replace
from g3p.report.subject import best_by_size
from g3p.tasks.task import Labelled

Kind = Literal["test", "held-out", "training"]

# Each metric's name in full, and at the head of a narrow column.
NAMES = {
    "accuracy": ("Accuracy", "Acc."),
    "balanced_accuracy": ("Balanced accuracy", "Balanced"),
    "sensitivity": ("Sensitivity", "Sens."),
    "specificity": ("Specificity", "Spec."),
    "precision": ("Precision", "Prec."),
    "tp": ("True positives", "TP"),
    "fp": ("False positives", "FP"),
    "auc": ("AUC", "AUC"),
    "log_loss": ("Log loss", "Log loss"),
    "r2": ("R²", "R²"),
    "mae": ("Mean absolute error", "Error"),
    "baseline_mae": ("Error of the mean", "Mean's error"),
    "coverage": ("Within the interval", "In interval"),
}

# Rows × comparisons: a few seconds' work. Beyond it, concepts' training metrics come from a sample.
TRAINING_BUDGET = 200_000_000
_FEWEST_SAMPLED = 200
_RULES_COMPARED = 8


@dataclass(frozen=True, kw_only=True)
class Result(Metrics):
    """Metrics, with the kind of cases that they were measured on."""

    kind: Kind

    @staticmethod
    def of(kind: Kind, source: Any, **more: float) -> "Result":
        """`source` is a tally or a stored result, and `more` are further figures."""
        found = source.metrics
        return Result(found.cases, found.figures | more, found.intervals, found.confusion, kind=kind)

    @property
    def fair(self) -> bool:
        """Whether the cases had no part in the fit."""
        return self.kind != "training"

    @property
    def lead(self) -> str:
        """The figure to give first. Accuracy is optimistic for a model that misses most of one class."""
        one_sided = any(self.figures.get(rate, 1) < 0.5 for rate in ("sensitivity", "specificity"))
        return "auc" if one_sided and "auc" in self.intervals else next(iter(self.intervals))

    @property
    def counts(self) -> Counts:
        assert self.confusion is not None
        return self.confusion.against_rest(1)

    def interval(self, name: str) -> Interval:
        return self.intervals[name]

    def text(self, name: str) -> str:
        figure = self.figures[name]
        if math.isnan(figure):
            return "n/a"
        if name in ("tp", "fp"):
            return f"{figure:,.0f}"
        if name in ("auc", "log_loss", "r2"):
            return fraction(figure).replace("-0.000", "0.000")
        return amount(figure) if name.endswith("mae") else percent(figure)


@dataclass(frozen=True)
class Scored:
    model: Model
    data: Labelled
    kind: Kind = "test"
    sampled_from: int | None = None  # the number of cases of which `data` is a random sample

    @property
    def name(self) -> str:
        return f"{self.kind} {unit(self.model)}s"

    @cached_property
    def tally(self) -> Tally:
        return self.data.tally(self.model)

    @property
    def result(self) -> Result:
        more = self.data.task.on_new_data(self.model, self.tally) if self.kind == "test" else {}
        return Result.of(self.kind, self.tally, **more)


@dataclass(frozen=True)
class Evidence:
    """A model with its results on whatever data there is."""

    model: Model
    training: Scored | None = None
    test: Scored | None = None
    # Only the run that made the model knows these.
    held_out: Tally | None = None
    weights: NDArray[np.float64] | None = None  # the training cases' own, without class weights

    @property
    def scored(self) -> list[Scored]:
        """The fairest first, as in all that follows."""
        return [each for each in (self.test, self.training) if each]

    @property
    def tallies(self) -> dict[Kind, Tally]:
        found: dict[Kind, Tally | None] = {
            "test": self.test.tally if self.test else None,
            "held-out": self.held_out,
            "training": self.training.tally if self.training else None,
        }
        return {kind: each for kind, each in found.items() if each}

    @cached_property
    def results(self) -> list[Result]:
        model, found = self.model, [self.test.result] if self.test else []
        if model.origin.held_out:
            found.append(Result.of("held-out", model.origin.held_out))
        if self.training:
            found.append(self.training.result)
        elif model.training:
            found.append(_stored_result(model.candidate, model.training))
        return found

    def front(self, member: Model) -> dict[Kind, list[Result]]:
        """The results of each of a member's candidates."""
        entries, found = member.candidates, dict[Kind, list[Result]]()
        if self.test:
            found["test"] = [Scored(member.at(index), self.test.data).result for index in range(len(entries))]
        if all(each.held_out for each in entries):
            found["held-out"] = [Result.of("held-out", each.held_out) for each in entries]
        return found | {"training": [_stored_result(each, each.counts) for each in entries]}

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
            weighted = replace(self.training.data, weights=self.weights)
            tallies: Any = (weighted.tally(member.at(index)) for index in range(len(counts)))
            counts = [each.confusion.against_rest(1) for each in tallies]
        share = self.positives_share(member, counts[0])
        return best_by_size(
            member, [each.accuracy if share is None else each.mixed(share) for each in counts]
        )


def gather(model: Model, training: Labelled | None, test: Labelled | None) -> Evidence:
    if test and is_training_data(model, test):
        message = (
            "The test data gives exactly the training counts. If it is the training data, these results are "
            "optimistic."
        )
        warnings.warn(message, G3PWarning, stacklevel=2)
    if training and test:
        test = test.after(training)
    return Evidence(
        model, _score_training(model, training) if training else None, Scored(model, test) if test else None
    )


def _stored_result(candidate: Any, counts: Any) -> Result:
    """A card also stores the metrics of its probabilities."""
    more = {name: getattr(candidate, name) for name in ("auc", "log_loss") if hasattr(candidate, name)}
    return Result.of("training", counts, **more)


def _score_training(model: Model, data: Labelled) -> Scored:
    n_cases = len(data.bags)
    affordable = max(_FEWEST_SAMPLED, n_cases * TRAINING_BUDGET // max(model.size * data.bags.n_rows, 1))
    if affordable >= n_cases or members_of(model)[0].candidates:
        return Scored(model, data, "training")
    sample = np.sort(np.random.default_rng(0).choice(n_cases, affordable, replace=False))
    return Scored(model, data.subset(sample), "training", sampled_from=n_cases)


def is_training_data(model: Model, data: Labelled) -> bool:
    """Whether the cases give the very counts that the model stored, which others all but never do."""
    match model:
        case OneVsRestModel():
            return is_training_data(model.members[0], data)
        case NumericCardModel():
            return (
                bool(model.training) and model.training.cases == len(data.bags) and _same_bands(model, data)
            )
        case RuleModel():
            stored: list[tuple[Any, Any]] = [(each.rule, each.counts) for each in model.candidates]
        case ScorecardModel():
            if model.variables:
                return _same_bands(model, data)
            return data.tally(model).metrics.confusion == (model.training and model.training.confusion)
        case ConceptModel():
            stored = [(each.summary, each.counts) for each in model.merged()]
        case _:
            assert_never(model)
    target = data.target(model)
    return bool(stored) and all(
        Counts.of(rule.condition.holds(data.bags), target == (rule.then == model.classes[1])) == counts
        for rule, counts in stored[:: 1 + len(stored) // _RULES_COMPARED]
    )


def _same_bands(model: CardModel, data: Labelled) -> bool:
    counts = (
        (each.cases, np.bincount(each.bands(data.bags), minlength=len(each.points)))
        for each in model.variables
    )
    return all(
        stored and all(a in (None, b) for a, b in zip(stored, now, strict=True)) for stored, now in counts
    )
