"""Which columns a model uses, and how."""

from collections.abc import Iterator

from g3p.rules.concept_model import ConceptModel, NominalAxis
from g3p.rules.model import Model
from g3p.rules.multiclass_model import OneVsRestModel
from g3p.rules.rule_model import RuleModel
from g3p.rules.scorecard_model import ScorecardModel
from g3p.rules.tree import Between, Comparison, Near, NominalTerm, NumericTerm, OneOf, Rule, Summary, leaves


def nominal_columns(model: Model) -> set[str]:
    """The columns that hold levels: by the schema, or for a typed rule by how it tests them."""
    declared = {column.name for column in model.schema if column.nominal}
    return declared | {name for name, as_levels in column_uses(model) if as_levels}


def column_uses(model: Model) -> Iterator[tuple[str, bool | None]]:
    """Each use of a column, and whether it is as levels; None where either kind will do."""
    if isinstance(model, OneVsRestModel):
        yield from (use for member in model.members for use in column_uses(member))
    if isinstance(model, ConceptModel):
        yield from (
            (axis.column, isinstance(axis, NominalAxis)) for each in model.concepts for axis in each.axes
        )
    for leaf in (leaf for rule in kept_rules(model) for leaf in leaves(rule.condition)):
        for part in leaf.terms if isinstance(leaf, Near) else [leaf]:
            match part:
                case Comparison(name, _, str()) | OneOf(name) | NominalTerm(name):
                    yield name, True
                case Comparison(name) | Between(name) | NumericTerm(name) | Summary(_, str(name)):
                    yield name, False
                case _ if part.column is not None:
                    yield part.column, None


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
