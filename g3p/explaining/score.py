"""How a rule or a model does on labelled cases. The scores of two parts of some data add up with `+`."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.data.class_names import as_classes, find_label, positive_class
from g3p.data.ids import by_id
from g3p.data.reading import as_bags, conform
from g3p.data.table import counted
from g3p.errors import G3PError, RuleError, suggestion
from g3p.explaining.contributions import margins, without_each_part
from g3p.metrics.counts import CONFIDENCE, Counts, Interval, wilson
from g3p.metrics.estimates import Errors
from g3p.metrics.histograms import Histogram, Ranking
from g3p.metrics.tallies import ClassTally, NumberTally
from g3p.models.card_model import NumericCardModel
from g3p.models.card_parser import parse_card
from g3p.models.card_text import is_card
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.models.wording import NAMES, aligned, amount, figure_text, percent
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import label_text
from g3p.tasks.binary import Binary
from g3p.tasks.lookup import task_of
from g3p.tasks.task import Labelled, checked_weights, one_label_each


def score(subject: Any, X: Any, y: Any, *, positive: Label | None = None, sample_weight: Any = None) -> Any:
    """The confusion counts, their confidence intervals, and what each comparison contributes.

    `subject` is a rule, its text, a card's text, or a fitted estimator. `positive` is the class that the
    counts take as positive. By default it is the model's, or a rule's THEN label, or else the data's.
    With weights, by default the bags' own, counts are sums. A card for a number gets its errors instead.
    """
    if isinstance(subject, str):
        subject = parse_card(subject) if is_card(subject) else parse_rule(subject)
    model, y, sample_weight = getattr(subject, "model_", subject), by_id(X, y), by_id(X, sample_weight)
    if isinstance(model, Rule):
        bags = as_bags(X)
        labels = as_classes(
            one_label_each(by_id(bags, y), len(bags)), model.then if positive is None else positive
        )
        model = rule_model(model, bags, labels, positive)
        cases = Labelled(bags, (labels == model.classes[1]).astype(np.intp), task_of(model))
    elif isinstance(model, Model):
        cases = task_of(model).labelled(conform(X, model.schema, model.columns), y)
        for rule in () if model.origin.learner else model.rules:
            bind_rule(rule, cases.bags.columns)  # in a card's text, a category that no row has may be a typo
    else:
        raise G3PError(f"Expected a rule, its text or a fitted estimator, not {type(model).__name__}.")
    if (sample_weight := cases.bags.weights if sample_weight is None else sample_weight) is not None:
        cases = replace(cases, weights=checked_weights(by_id(cases.bags, sample_weight), len(cases.bags)))
    if isinstance(model, NumericCardModel):
        return NumericScore.of(model, cases)
    return Score.of(model, cases, positive)


@dataclass(frozen=True)
class Contribution:
    part: str  # a comparison, or one of a larger model's variables or concepts
    without: Any  # the `Counts` or `Errors` of the model without this part
    gain: float  # how much the part raises the AUC, or lowers the mean absolute error


@dataclass(frozen=True)
class ClassScore:
    """One class against the rest."""

    positive: Label
    counts: Counts
    _squares: Counts = field(repr=False)  # the sums of the squared weights
    _parts: tuple[str, ...] = field(repr=False)
    # Of this class's own model, and then without each part.
    _ablations: tuple[tuple[Counts, Ranking], ...] = field(repr=False, compare=False)

    @property
    def contributions(self) -> tuple[Contribution, ...]:
        (_, whole), *others = self._ablations
        pairs = zip(self._parts, others, strict=True)
        return tuple(
            Contribution(part, counts, round(whole.auc - each.auc, 12)) for part, (counts, each) in pairs
        )

    @property
    def intervals(self) -> dict[str, Interval]:
        """95% Wilson intervals for sensitivity, specificity, precision and accuracy."""
        return self.counts.intervals(self._squares)

    def __add__(self, other: "ClassScore") -> "ClassScore":
        sums = self.counts + other.counts, self._squares + other._squares
        pairs = zip(self._ablations, other._ablations, strict=True)
        return ClassScore(
            self.positive, *sums, self._parts, tuple((a + c, b + d) for (a, b), (c, d) in pairs)
        )


@dataclass(frozen=True)
class Score:
    """How a model did. `by_class` has one entry for two classes, and otherwise one for each."""

    rule: Rule | None  # if the model is a single rule
    size: int
    classes: tuple[Label, ...]
    by_class: tuple[ClassScore, ...]
    _tally: ClassTally = field(repr=False, compare=False)

    @staticmethod
    def of(model: Any, cases: Labelled, positive: Label | None) -> "Score":
        tally: Any = cases.tally(model)

        def of_class(place: int, member: Any, side: bool) -> ClassScore:
            """`side` is the outcome by which the two-class `member` predicts this class."""
            actual, parts, ablations = cases.actual == place, [], []
            for part, found in chain(
                [("", margins(member, cases.bags))], without_each_part(member, cases.bags)
            ):
                ranking = Ranking.by(found * (1.0 if side else -1.0), actual, cases.weights)
                parts.append(part)
                ablations.append((Counts.of((found > 0) == side, actual, cases.weights), ranking))
            counts, squares = (each.against_rest(place) for each in (tally.confusion, tally.squares))
            return ClassScore(model.classes[place], counts, squares, tuple(parts[1:]), tuple(ablations))

        if isinstance(model, OneVsRestModel):
            by_class = [of_class(place, member, side=True) for place, member in enumerate(model.members)]
        else:
            place = 1 if positive is None else Binary(model.classes).place_of(positive)
            by_class = [of_class(place, model, side=place == 1)]
        rule = model.rule if isinstance(model, RuleModel) else None
        return Score(rule, model.size, model.classes, tuple(by_class), tally)

    def __add__(self, other: "Score") -> "Score":
        """A typed rule takes the names of its classes from the data, and one part may lack a class."""
        named = max(self, other, key=lambda each: sum(map(any, each.confusion)))
        by_class = tuple(map(operator.add, self.by_class, other.by_class))
        return replace(named, by_class=by_class, _tally=self._tally + other._tally)

    @property
    def confusion(self) -> tuple[tuple[float, ...], ...]:
        """[actual][predicted], in the order of `classes`."""
        return self._tally.confusion.cells

    @property
    def counts(self) -> Counts | None:
        """tp, fp, tn and fn, with their rates; None for more than two classes."""
        return self.by_class[0].counts if len(self.by_class) == 1 else None

    @property
    def accuracy(self) -> float:
        return self._tally.confusion.figures["accuracy"]

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that the data has."""
        return self._tally.confusion.mean_recall

    @property
    def auc(self) -> float | None:
        """None if the model gives no probabilities, or if the data has only one class."""
        return _known(self._tally.of_probabilities.get("auc", math.nan))

    @property
    def log_loss(self) -> float | None:
        """None if the model gives no probabilities."""
        return self._tally.of_probabilities.get("log_loss")

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints. A rate over no cases is None."""
        each = [_class_dict(one) for one in self.by_class]
        overall = {"accuracy": self.accuracy, "intervals": {"accuracy": list(self._interval)}}
        figures = each[0] if self.counts else dict.fromkeys(each[0]) | overall | {"by_class": each}
        head = {"rule": self.rule and str(self.rule), "size": self.size, "classes": list(self.classes)}
        tail = {"balanced_accuracy": self.balanced_accuracy, "confusion": list(map(list, self.confusion))}
        return head | figures | tail | {"auc": self.auc, "log_loss": self.log_loss}

    def __str__(self) -> str:
        paragraphs = [[str(self.rule)]] if self.rule else []
        if self._tally.squares != self._tally.confusion:
            paragraphs.append(["Counts are sums of the cases' weights."])
        paragraphs.append(self._confusion_lines())
        if not self.counts:
            paragraphs.append([f"Accuracy {percent(self.accuracy)} ({_span(self._interval)})"])
        if self.auc is not None:
            paragraphs.append([f"AUC {self.auc:.3f}, log loss {self.log_loss:.3f}"])
        for one in self.by_class:
            paragraphs.extend(_class_paragraphs(one, alone=bool(self.counts)))
        return "\n\n".join(map("\n".join, paragraphs))

    @property
    def _interval(self) -> Interval:
        return wilson(self._tally.confusion.right, self._tally.confusion.cases, self._tally.squares.cases)

    def _confusion_lines(self) -> list[str]:
        names = list(map(label_text, self.classes))
        rows = ([name, *map(_count, row)] for name, row in zip(names, self.confusion, strict=True))
        return aligned([["actual \\ predicted", *names], *rows], ragged=False)


@dataclass(frozen=True)
class NumericScore:
    """How a card for a number did. `baseline_mae` is the error of always predicting these cases' mean."""

    _card: NumericCardModel = field(repr=False)
    _tally: NumberTally = field(repr=False)
    _ablations: tuple[Histogram, ...] = field(repr=False)  # the residuals with each variable left out

    @staticmethod
    def of(card: NumericCardModel, cases: Labelled) -> "NumericScore":
        residuals = cases.actual - card.predict(cases.bags)
        weights = np.ones(len(residuals)) if cases.weights is None else cases.weights
        amounts = (each.earned(cases.bags) for each in card.variables)
        tally: Any = cases.tally(card)
        return NumericScore(card, tally, tuple(Histogram.of(residuals + each, weights) for each in amounts))

    def __add__(self, other: "NumericScore") -> "NumericScore":
        ablations = tuple(map(operator.add, self._ablations, other._ablations))
        return NumericScore(self._card, self._tally + other._tally, ablations)

    size = property(lambda self: self._card.size)
    cases = property(lambda self: self._tally.cases)
    r2 = property(lambda self: self._tally.errors.r2)
    mae = property(lambda self: self._tally.errors.mae)
    baseline_mae = property(lambda self: self._tally.errors.baseline_mae)

    @property
    def coverage(self) -> float | None:
        """The share of the labels within the model's interval, if it has one."""
        return self._tally.coverage(self._card.interval) if self._card.interval else None

    @cached_property
    def contributions(self) -> tuple[Contribution, ...]:
        """Each variable is left out in turn, and every case gets its mean amount instead."""
        found, tally = [], self._tally
        for variable, residuals in zip(self._card.variables, self._ablations, strict=True):
            centred = residuals.shifted(tally.residuals.mean() - residuals.mean())
            without = Errors.summarising(tally.cases, tally.labels, centred)
            found.append(Contribution(variable.name, without, without.mae - self.mae))
        return tuple(found)

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints."""
        figures = {"size": self.size, **structs.asdict(self._tally.errors), "coverage": self.coverage}
        return figures | {"contributions": list(map(_contribution_dict, self.contributions))}

    def __str__(self) -> str:
        found = {
            **self._tally.metrics.figures,
            **({} if self.coverage is None else {"coverage": self.coverage}),
        }
        rows = [[NAMES[name][0], figure_text(name, found)] for name in found]
        lines = [f"On {counted(self.cases, 'case')}:", *aligned(rows, ragged=False, texts=1)]
        parts = [[amount(each.gain, "+"), amount(each.without.mae), each.part] for each in self.contributions]
        if parts:
            lines += [
                "",
                "What each variable takes off the error, and how the card does with its mean instead:",
            ]
            lines += aligned([["gain", "error", "variable left out"], *parts], ragged=True)
        return "\n".join(lines)


def rule_model(rule: Rule, bags: Bags, labels: NDArray[Any], positive: Label | None) -> RuleModel:
    """The rule as a model that tells its THEN class from all the others."""
    present = pd.unique(labels).tolist()
    then, otherwise = (_spelt(label, present) for label in (rule.then, rule.otherwise))
    if then is None and otherwise is not None and len(present) == 2:
        then = present[present.index(otherwise) - 1]
    if then is None:
        if positive is None and bags.positive in present:
            positive = bags.positive
        if positive is None and len(present) != 2:
            raise RuleError(f"Say which of the classes {present} the rule is for: end it with THEN and one.")
        then = positive_class(labels) if positive is None else _spelt(positive, present)
    assert then is not None
    if then == otherwise:
        raise RuleError("THEN and ELSE name the same class.")
    others = [label for label in present if label != then]
    rest = others[0] if len(others) == 1 else f"non-{then}" if others or otherwise is None else otherwise
    bound = replace(bind_rule(rule, bags.columns), then=then, otherwise=rest)
    return RuleModel(classes=(rest, then), rule=bound, tabular=bags.tabular)


def _spelt(label: Label | None, present: list[Label]) -> Label | None:
    """The label as the data spells it. Data of one class, or of many, may lack the other of a pair."""
    if label is None:
        return None
    if (found := find_label(label, present)) is not None:
        return found
    if len(present) == 1 or (len(present) > 2 and str(label).startswith("non-")):
        return label
    hint = suggestion(str(label), map(str, present))
    raise RuleError(f"The data has no class {label!r}, only {present}.{hint}")


def _contribution_dict(each: Contribution) -> dict[str, Any]:
    return {"part": each.part, "without": structs.asdict(each.without), "gain": _known(each.gain)}


def _class_dict(one: ClassScore) -> dict[str, Any]:
    return {
        "positive": one.positive,
        **structs.asdict(one.counts),
        **{rate: _known(getattr(one.counts, rate)) for rate in one.intervals},
        "intervals": {rate: list(map(_known, ends)) for rate, ends in one.intervals.items()},
        "contributions": list(map(_contribution_dict, one.contributions)),
    }


def _count(count: float) -> str:
    return f"{count:.0f}" if count >= 1e5 else f"{count:.6g}"


def _known(rate: float) -> float | None:
    return None if math.isnan(rate) else rate


def _class_paragraphs(one: ClassScore, alone: bool) -> Iterator[list[str]]:
    counts = ", ".join(f"{name} {_count(count)}" for name, count in structs.asdict(one.counts).items())
    rates = [[rate, percent(getattr(one.counts, rate)), _span(ends)] for rate, ends in one.intervals.items()]
    yield [f"With {label_text(one.positive)} as the positive class: {counts}", *aligned(rates, ragged=True)]
    if one.contributions:
        rows = [
            [
                f"{each.gain:+z.3f}".replace("+nan", "n/a"),
                _count(each.without.tp),
                _count(each.without.fp),
                each.part,
            ]
            for each in one.contributions
        ]
        whole = "the model" if alone else "this class's own model"
        yield [
            f"What each part adds to the AUC, and what {whole} flags without it:",
            *aligned([["gain", "tp", "fp", "part left out"], *rows], ragged=True),
        ]


def _span(ends: Interval) -> str:
    return (
        "" if math.isnan(ends[0]) else f"{CONFIDENCE:.0%} interval {percent(ends[0])} to {percent(ends[1])}"
    )
