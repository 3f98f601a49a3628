"""What a stored model must satisfy beyond the types of its fields."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from g3p.data.bags import Label
from g3p.metrics.counts import Counts
from g3p.models.concept import Boosting, Concept, ConceptModel, NominalAxis
from g3p.models.model import HeldOut, Model, Origin, ScoringModel
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.usage import column_uses, kept_rules
from g3p.rules.soundness import node_fault
from g3p.rules.tree import Rule

MAX_POINTS = 100_000  # a scorecard's table has a line for each total
_MAX_WIDTH = 10_000_000
_TEXT_OPTIONS = ("bag", "label", "bag_label", "weight_column", "encoding", "delimiter", "decimal")
_LIST_OPTIONS = ("nominal", "numeric", "ignore", "missing")


def fault(part: object) -> str | None:
    """What is wrong with this part of a model, if anything. The parts inside it are taken to be sound."""
    match part:
        case Counts() if min(astuple(part)) < 0:
            return "A count is negative."
        case HeldOut(folds, accuracy, balanced) if folds < 1 or not _are_shares(accuracy, balanced):
            return "The held-out estimate is out of range."
        case NominalAxis(_, costs, other, missing) if min(other, missing, *dict(costs).values()) < 0:
            return "A cost is negative."
        case Concept() if part.weight < 0 or not _are_shares(part.agreement):
            return "The concept's weight or agreement is out of range."
        case Boosting() if not 1 <= part.n_bags < 2**50:
            return "The number of bags is out of range."
        case Origin():
            return _reading_fault(part.reading)
        case Model():
            return _class_fault(part) or _kind_fault(part) or _schema_fault(part)
    return node_fault(part)


def _are_shares(*numbers: float) -> bool:
    return all(0 <= number <= 1 for number in numbers)


def _reading_fault(reading: Mapping[str, Any]) -> str | None:
    wrong = [name for name in _TEXT_OPTIONS if not isinstance(reading.get(name), str | None)]
    wrong += [name for name in _LIST_OPTIONS if not _is_texts(reading.get(name, []))]
    if type(width := reading.get("width", 0)) is not int or not 0 <= width <= _MAX_WIDTH:
        wrong.append("width")
    return f"The reading option {wrong[0]!r} is damaged." if wrong else None


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _class_fault(model: Model) -> str | None:
    count = len(model.classes)
    if count < 2 or (count > 2 and not isinstance(model, OneVsRestModel)):
        return f"This kind of model cannot have {count} classes."
    if len(set(map(str, model.classes))) < count:
        return "A class is listed twice."
    held_out = model.origin.held_out
    if held_out and [len(row) for row in held_out.confusion] != [count] * count:
        return "The held-out confusion matrix does not fit the classes."
    return None


def _kind_fault(model: Model) -> str | None:
    match model:
        case RuleModel() if not all(_has_labels(rule, *model.classes) for rule in kept_rules(model)):
            return "A rule's labels are not the model's classes."
        case ConceptModel() if model.boosting is None and len(model.concepts) != 1:
            return "A model without boosting has exactly one concept."
        case ScorecardModel() if model.slope <= 0 or not abs(model.intercept / model.slope) < 2**53:
            return "The slope must be above zero, and give a finite cut-off."
        case ScorecardModel() if sum(abs(item.points) for item in model.items) > MAX_POINTS:
            return f"The points come to more than {MAX_POINTS:,}."
        case OneVsRestModel():
            return _members_fault(model)
    return None


def _has_labels(rule: Rule, negative: Label, positive: Label) -> bool:
    return rule.then in (None, positive) and rule.otherwise in (None, negative)


def _members_fault(model: OneVsRestModel) -> str | None:
    if len(model.members) != len(model.classes):
        return "There must be one member for each class."
    if len(kinds := set(map(type, model.members))) > 1 or OneVsRestModel in kinds:
        return "The members must be two-class models of one kind."
    if model.default is None and not all(isinstance(member, ScoringModel) for member in model.members):
        return "Members without probabilities need a default class."
    if model.default is not None and model.default not in model.classes:
        return "The default is not one of the classes."
    return None


def _schema_fault(model: Model) -> str | None:
    nominal = {column.name: column.nominal for column in model.schema}
    if len(nominal) < len(model.schema):
        return "The schema lists a column twice."
    if not nominal:
        return None
    for name, as_levels in column_uses(model):
        if name not in nominal:
            return f"Column {name!r} is not in the schema."
        if as_levels is not None and as_levels != nominal[name]:
            return f"Column {name!r} is not of the kind that the schema gives."
    return None
