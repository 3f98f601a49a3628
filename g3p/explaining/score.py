"""How a rule or a model does on labelled cases. The scores of two parts of some data add up with `+`."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import asdict, astuple

from g3p.arrays import Array, Mask
from g3p.data.bags import Bags, Label
from g3p.data.ids import warn_of_training_ids
from g3p.data.labels import as_classes, find_label, positive_class
from g3p.data.reading import as_bags, conform
from g3p.data.stored import factorize
from g3p.errors import G3PError, RuleError, counted, suggestion
from g3p.metrics.counts import CONFIDENCE, Counts, Interval, wilson
from g3p.metrics.histograms import Histogram, Ranking
from g3p.metrics.tallies import added
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.card_text import is_card
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Member, Model, RuleModel, members_of
from g3p.models.predictions import Known
from g3p.models.wording import NAMES, aligned, amount, figure_text, percent
from g3p.records import Record, encode, replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import And, Condition, Or, Rule, explicit, features_of
from g3p.rules.predicates import Near
from g3p.rules.printing import condition_text, label_text, name_text
from g3p.rules.values import table_of
from g3p.tasks import task_of
from g3p.tasks.binary import Binary
from g3p.tasks.task import Labelled, checked_labels, checked_weights


def score(subject: Any, X: Any, y: Any, *, positive: Label | None = None, sample_weight: Any = None) -> Any:
    """The confusion counts, their confidence intervals, and what each comparison contributes.

    `subject` is a rule, its text, a card's text, or a fitted estimator. `positive` is the class that the
    counts take as positive. By default it is the model's, or a rule's THEN label, or else the data's.
    With weights, by default the bags' own, counts are sums. A card for a number gets its errors instead.
    """
    if isinstance(subject, str):
        from g3p.models.card_parser import parse_card  # a saved model needs no parser
        from g3p.rules.parsing import parse_rule

        subject = parse_card(subject) if is_card(subject) else parse_rule(subject)
    model = getattr(subject, "model_", subject)
    if isinstance(model, Rule):
        bags = as_bags(X)
        y = as_classes(checked_labels(y, bags), model.then if positive is None else positive)
        model = rule_model(model, bags, y, positive)
        y = np.array(model.classes, object)[(y == model.classes[1]) * 1]
    elif isinstance(model, Model):
        bags = conform(X, model.schema, model.columns)
        for rule in () if model.origin.learner else model.rules:
            bind_rule(rule, bags.columns)  # in a card's text, a category that no row has may be a typo
    else:
        raise G3PError(f"Expected a rule, its text or a fitted estimator, not {type(model).__name__}.")
    warn_of_training_ids(getattr(subject, "_cases", None), bags)
    cases, weights = task_of(model).labelled(bags, y), checked_weights(sample_weight, bags)
    if sample_weight is not None or bags.weights is not None:
        cases = replace(cases, weights=weights)
    if isinstance(model, NumericCardModel):
        residuals = cases.actual - model.predict(bags)
        without = tuple(Histogram.of(residuals + each.earned(bags), weights) for each in model.variables)
        return NumericScore(model, cases.tally(model), without)
    if len(model.classes) > 2:
        trials = {n: _trials(each, 1, cases.actual == n, cases) for n, each in enumerate(members_of(model))}
    else:
        place = 1 if positive is None else Binary(model.classes).place_of(positive)
        trials = {place: _trials(model, place, cases.actual == place, cases)}
    return Score(model, cases.tally(model), trials)


_Trials = tuple[tuple[str, Counts, Ranking], ...]  # of a two-class model, and then without each named part


def _trials(model: Any, side: int, actual: Mask, cases: Labelled) -> _Trials:
    """`side` is the place of the class that is scored."""
    found = []
    for part, margins in chain([("", model.margins(cases.bags))], without_each_part(model, cases.bags)):
        ranking = Ranking.by(margins * (1.0 if side else -1.0), actual, cases.weights)
        found.append((part, Counts.of((margins > 0) == side, actual, cases.weights), ranking))
    return tuple(found)


def without_each_part(model: Member, bags: Bags) -> Iterator[tuple[str, Array]]:
    """Each part in words, and the model's `margins` without it.

    The parts are a rule's comparisons, a scorecard's variables, a boosted model's concepts, and the columns
    that a single concept's summary names.
    """
    match model:
        case RuleModel():
            condition = explicit(model.rule.condition, features_of(bags.columns))
            for part, rest in _without(condition, bags, per_row=False):
                yield condition_text(part), np.ones(len(bags), bool) if rest is None else rest
        case ScorecardModel():
            whole = model.margins(bags)
            yield from ((each.name, whole - each.earned(bags)) for each in model.variables)
        case ConceptModel(boosting=None):
            (concept,) = model.concepts
            for name in concept.summary.columns:
                axes = tuple(axis for axis in concept.axes if axis.column != name)
                yield name_text(name), model.presence(replace(concept, axes=axes), bags) - 0.5
        case ConceptModel():
            votes = model.merged_log_odds(bags)
            total = model.prior_log_odds + sum(votes)
            for number, (rule, vote) in enumerate(zip(model.rules, votes, strict=True), 1):
                yield f"concept {number}: {rule}", (total - vote).round(12)  # ties must stay ties


def _without(node: Condition, bags: Bags, per_row: bool) -> Iterator[tuple[Condition, Any]]:
    """Each comparison, and where the node is true without it; None if nothing is left."""
    if isinstance(node, Near):
        distances = [term.distance(bags, per_row) for term in node.terms]
        for place, term in enumerate(node.terms):
            others = distances[:place] + distances[place + 1 :]
            yield Near((term,)), sum(others) <= 1 if others else None
        return
    if node.comparisons:
        yield node, None
        return
    of_rows = not isinstance(node, And | Or)
    bags = table_of(node, bags) if of_rows and not per_row else bags
    # Whether a row starts a whole series of events depends on the as-of, so those rows cannot be shared.
    if of_rows and bags.shared and (node.depends_on_case(bags) or node.parts[0].is_sequence):
        for found in zip(*(list(_without(node, batch, per_row)) for batch in bags.batches()), strict=True):
            (dropped, *_), rests = zip(*found, strict=True)
            yield dropped, None if rests[0] is None else np.concatenate(rests)
        return
    known = [Known(part.truth(bags, per_row or of_rows)) for part in node.parts]  # each is evaluated once
    for place, part in enumerate(node.parts):
        for dropped, rest in _without(part, bags, per_row or of_rows):
            kept: list[Any] = [*known[:place], *([] if rest is None else [Known(rest)]), *known[place + 1 :]]
            yield dropped, node.with_parts(kept).truth(bags, per_row) if kept else None


class Contribution(Record):
    part: str  # a comparison, or one of a larger model's variables or concepts
    without: Any  # the `Counts` or `Errors` of the model without this part
    gain: float  # how much the part raises the AUC, or lowers the mean absolute error


class ClassScore(Record):
    """One class against the rest."""

    positive: Label
    counts: Counts
    intervals: dict[str, Interval]  # Wilson's 95% ones, for sensitivity, specificity, precision and accuracy
    contributions: tuple[Contribution, ...]  # to this class's own model

    def to_dict(self) -> dict[str, Any]:
        rates = {rate: getattr(self.counts, rate) for rate in self.intervals}
        more = {"intervals": self.intervals, "contributions": self.contributions}
        return {"positive": self.positive} | asdict(self.counts) | rates | more

    def __str__(self) -> str:
        counts = ", ".join(f"{name} {_count(count)}" for name, count in asdict(self.counts).items())
        rates = [[n, percent(getattr(self.counts, n)), _span(ends)] for n, ends in self.intervals.items()]
        lines = [f"With {label_text(self.positive)} as the positive class: {counts}"]
        lines += aligned(rates, ragged=True)
        rows = [
            ["n/a" if math.isnan(gain) else f"{gain:+z.3f}", _count(without.tp), _count(without.fp), part]
            for part, without, gain in map(astuple, self.contributions)
        ]
        if rows:
            lines += ["", "What each part adds to the AUC, and what its model flags without it:"]
            lines += aligned([["gain", "tp", "fp", "part left out"], *rows], ragged=True)
        return "\n".join(lines)


class Score:
    """How a model did.

    rule, size, classes: the model's; `rule` is None unless it is a single rule.
    confusion: [actual][predicted], in the order of `classes`.
    counts: tp, fp, tn and fn, with their rates; None for more than two classes.
    accuracy, balanced_accuracy: the second is the mean recall of the classes that the data has.
    auc, log_loss: None if the model gives no probabilities; the AUC also if the data has only one class.
    by_class: one entry for two classes, and otherwise one for each.
    """

    def __init__(self, model: Model, tally: Any, trials: dict[int, _Trials]) -> None:
        self._model, self._tally, self._trials = model, tally, trials
        self.rule = model.rule if isinstance(model, RuleModel) else None
        self.size, self.classes, self.confusion = model.size, model.classes, tally.confusion.cells
        self.by_class = tuple(map(self._of_class, trials))
        self.counts = self.by_class[0].counts if len(trials) == 1 else None
        figures = tally.metrics.figures
        self.accuracy, self.balanced_accuracy = figures["accuracy"], tally.confusion.mean_recall
        self.auc = None if math.isnan(auc := figures.get("auc", math.nan)) else auc
        self.log_loss = figures.get("log_loss")
        self._interval = wilson(tally.confusion.right, tally.confusion.cases, tally.squares.cases)

    def _of_class(self, place: int) -> ClassScore:
        counts, squares = (each.against_rest(place) for each in (self._tally.confusion, self._tally.squares))
        (_, _, whole), *others = self._trials[place]
        parts = (Contribution(part, left, round(whole.auc - rest.auc, 12)) for part, left, rest in others)
        return ClassScore(self.classes[place], counts, counts.intervals(squares), tuple(parts))

    def __add__(self, other: "Score") -> "Score":
        """A typed rule takes the names of its classes from the data, and one part may lack a class."""
        model = max(self, other, key=lambda each: sum(map(any, each.confusion)))._model
        return Score(model, self._tally + other._tally, added([self._trials, other._trials]))

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints. A rate over no cases is None."""
        each = [one.to_dict() for one in self.by_class]
        overall = {"accuracy": self.accuracy, "intervals": {"accuracy": self._interval}}
        figures = each[0] if self.counts else dict.fromkeys(each[0]) | overall | {"by_class": each}
        head = {"rule": self.rule and str(self.rule), "size": self.size, "classes": self.classes}
        tail = {"balanced_accuracy": self.balanced_accuracy, "confusion": self.confusion}
        return encode(head | figures | tail | {"auc": self.auc, "log_loss": self.log_loss})

    def __repr__(self) -> str:
        names, paragraphs = list(map(label_text, self.classes)), [str(self.rule)] if self.rule else []
        if self._tally.squares != self._tally.confusion:
            paragraphs.append("Counts are sums of the cases' weights.")
        rows = ([name, *map(_count, row)] for name, row in zip(names, self.confusion, strict=True))
        paragraphs.append("\n".join(aligned([["actual \\ predicted", *names], *rows], ragged=False)))
        if not self.counts:
            paragraphs.append(f"Accuracy {percent(self.accuracy)} ({_span(self._interval)})")
        if self.auc is not None:
            paragraphs.append(f"AUC {self.auc:.3f}, log loss {self.log_loss:.3f}")
        return "\n\n".join([*paragraphs, *map(str, self.by_class)])


class NumericScore:
    """How a card for a number did.

    size, cases, r2, mae: the last is the mean absolute error.
    baseline_mae: that of always predicting these cases' mean.
    coverage: the share of the labels within the card's interval, if it has one.
    contributions: each variable is left out in turn, and every case gets its mean amount instead.
    """

    def __init__(self, card: NumericCardModel, tally: Any, without: tuple[Histogram, ...]) -> None:
        self._card, self._tally, self._without, self.size = card, tally, without, card.size
        self.cases, self.r2, self.mae, self.baseline_mae = astuple(tally.errors)
        self.coverage = tally.coverage(card.interval) if card.interval else None
        self.contributions = tuple(map(self._contribution, card.variables, without))

    def _contribution(self, variable: Any, residuals: Histogram) -> Contribution:
        centred = residuals.shifted(self._tally.residuals.mean() - residuals.mean())
        without = replace(self._tally, residuals=centred).errors
        return Contribution(variable.name, without, without.mae - self.mae)

    def __add__(self, other: "NumericScore") -> "NumericScore":
        return NumericScore(self._card, self._tally + other._tally, added([self._without, other._without]))

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints."""
        figures = {"size": self.size, **asdict(self._tally.errors), "coverage": self.coverage}
        return encode(figures | {"contributions": self.contributions})

    def __repr__(self) -> str:
        found = self._tally.errors.metrics.figures
        found |= {"coverage": self.coverage} if self._card.interval else {}
        rows = [[NAMES[name][0], figure_text(name, found)] for name in found]
        lines = [f"On {counted(self.cases, 'case')}:", *aligned(rows, ragged=False, texts=1)]
        if parts := [[amount(x.gain, "+"), amount(x.without.mae), x.part] for x in self.contributions]:
            lines += ["", "What each variable takes off the error, and the error with its mean instead:"]
            lines += aligned([["gain", "error", "variable left out"], *parts], ragged=True)
        return "\n".join(lines)


def rule_model(rule: Rule, bags: Bags, labels: Array, positive: Label | None) -> RuleModel:
    """The rule as a model that tells its THEN class from all the others."""
    present = factorize(labels)[1].tolist()
    then, otherwise = (_spelt(label, present) for label in (rule.then, rule.otherwise))
    if then is None and otherwise is not None and len(present) == 2:
        then = present[present.index(otherwise) - 1]
    if then is None:
        then = _spelt(bags.positive if positive is None and bags.positive in present else positive, present)
    if then is None and len(present) != 2:
        raise RuleError(f"Say which of the classes {present} the rule is for: end it with THEN and one.")
    then = positive_class(labels) if then is None else then
    if then == otherwise:
        raise RuleError("THEN and ELSE name the same class.")
    others = [label for label in present if label != then]
    rest = others[0] if len(others) == 1 else f"non-{then}" if others or otherwise is None else otherwise
    bound = replace(bind_rule(rule, bags.columns), then=then, otherwise=rest)
    return RuleModel(classes=(rest, then), rule=bound, tabular=bags.tabular)


def _spelt(label: Label | None, present: list[Label]) -> Label | None:
    """The label as the data spells it. Data of one class, or of many, may lack the other of a pair."""
    if label is not None and (found := find_label(label, present)) is not None:
        return found
    if label is None or len(present) == 1 or (len(present) > 2 and str(label).startswith("non-")):
        return label
    hint = suggestion(str(label), map(str, present))
    raise RuleError(f"The data has no class {label!r}, only {present}.{hint}")


def _count(count: float) -> str:
    return f"{count:.0f}" if count >= 1e5 else f"{count:.6g}"


def _span(ends: Interval) -> str:
    return "" if math.isnan(ends[0]) else f"{CONFIDENCE:.0%} interval {' to '.join(map(percent, ends))}"
