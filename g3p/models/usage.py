"""Which columns a model uses, and how."""

import math
from collections import defaultdict
from collections.abc import Iterator

from g3p.data.options import Options
from g3p.models.concept import ConceptModel, NominalAxis
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.printing import NUMERAL
from g3p.rules.tree import (
    Between,
    Comparison,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Rule,
    Summary,
    leaves,
)

_Use = tuple[str, bool | None]  # a column, and whether it is used as levels; None where either kind will do


def nominal_columns(model: Model) -> set[str]:
    """The columns that hold levels: by the schema, or for a typed rule by how it tests them."""
    declared = {column.name for column in model.schema if column.nominal}
    return declared | {name for name, as_levels in column_uses(model) if as_levels}


def named_levels(model: Model) -> defaultdict[str, set[str]]:
    """By column, the levels that prediction tells apart."""
    levels = defaultdict(set)
    for member in members_of(model):
        for part in _predicting_parts(member):
            match part:
                case Comparison(name, _, str(level)) | NominalTerm(name, level):
                    levels[name].add(level)
                case OneOf(name, listed):
                    levels[name].update(listed)
                case NominalAxis(name, costs):
                    levels[name].update(dict(costs))
    return levels


def missing_markers(model: Model) -> list[str]:
    """The further spellings of a missing cell that the model was trained with."""
    return list(Options(missing=model.origin.reading.get("missing", ())).missing)


def missing_numbers(model: Model) -> list[float]:
    """Those of the markers that are numbers, such as -999."""
    numbers = (marker.replace(",", ".") for marker in missing_markers(model))
    return [number for number in map(float, filter(NUMERAL.fullmatch, numbers)) if math.isfinite(number)]


def coded_columns(rule: Rule) -> list[str]:
    """The columns whose numbers a rule can only mean as levels, as in `bondtype IN {1, 7}`."""
    coded = []
    for part in _parts(rule):
        match part:
            case OneOf(name, levels) if all(map(NUMERAL.fullmatch, levels)):
                coded.append(name)
            case NominalTerm(name, level) if NUMERAL.fullmatch(level):
                coded.append(name)
    return [name for name in dict.fromkeys(coded) if (name, False) not in _rule_uses(rule)]


def column_uses(model: Model) -> Iterator[_Use]:
    if isinstance(model, OneVsRestModel):
        for member in model.members:
            yield from column_uses(member)
    if isinstance(model, ConceptModel):
        for concept in model.concepts:
            yield from ((axis.column, isinstance(axis, NominalAxis)) for axis in concept.axes)
    for rule in kept_rules(model):
        yield from _rule_uses(rule)


def kept_rules(model: Model) -> list[Rule]:
    """Every rule in a two-class model, whether or not prediction uses it."""
    match model:
        case RuleModel():
            return [model.rule, *(candidate.rule for candidate in model.candidates)]
        case ConceptModel():
            return [concept.summary for concept in model.concepts]
        case ScorecardModel():
            return [item.rule for item in model.items]
    return []


def _rule_uses(rule: Rule) -> Iterator[_Use]:
    for part in _parts(rule):
        match part:
            case Comparison(name, _, str()) | OneOf(name) | NominalTerm(name):
                yield name, True
            case Comparison(name) | Between(name) | NumericTerm(name) | Summary(_, str(name)):
                yield name, False
            case IsMissing(name):
                yield name, None


def _predicting_parts(model: Model) -> Iterator[object]:
    if isinstance(model, ConceptModel):
        return (axis for concept in model.concepts for axis in concept.axes)
    rules = [model.rule] if isinstance(model, RuleModel) else kept_rules(model)
    return (part for rule in rules for part in _parts(rule))


def _parts(rule: Rule) -> Iterator[object]:
    for leaf in leaves(rule.condition):
        yield from leaf.terms if isinstance(leaf, Near) else [leaf]
