"""What a model is, in the fewest words and tables. Pages, notebooks and the terminal all lead with it."""

from dataclasses import dataclass

from g3p.export.outline import contest, title
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.wording import counted, percent, unit
from g3p.report import tables
from g3p.rules.tree import And, Near, Or, Quantified, Rule, leaves, speaks_of_bags

_NEAR = (
    "A row is NEAR when the squares of (value - centre) / tolerance, and the stated penalties for other "
    "levels, add up to at most 1."
)


@dataclass(frozen=True)
class Statement:
    title: str
    sentences: tuple[str, ...]
    rule: Rule | None = None
    table: tables.Table | None = None  # the model itself, where it is a list
    totals: tables.Table | None = None  # a scorecard's probabilities


def statement(model: Model, *, member: bool = False) -> Statement:
    """`member`: the model is one class's against the rest, and so does not decide alone."""
    match model:
        case RuleModel():
            return Statement(title(model), _reading(model), model.rule)
        case ScorecardModel():
            listed = tables.scorecard_table(model) if model.items else None
            return Statement(title(model), _adding(model, member), None, listed, tables.totals_table(model))
        case ConceptModel(boosting=None):
            return Statement(title(model), _summarising(model), model.concepts[0].summary)
        case ConceptModel():
            listed = tables.concepts_table(model) if model.concepts else None
            return Statement(title(model), _voting(model), None, listed)
    assert isinstance(model, OneVsRestModel)
    return Statement(title(model), (contest(model),), None, tables.classes_table(model))


def _reading(model: RuleModel) -> tuple[str, ...]:
    condition = model.rule.condition
    sentences = [f"It has {counted(model.size, 'comparison')}."]
    if not model.tabular and speaks_of_bags(condition):
        clauses = condition.operands if isinstance(condition, And | Or) else (condition,)
        if any(isinstance(each, Quantified) and isinstance(each.condition, And | Or) for each in clauses):
            sentences.append("Everything after one HAS or HAVE must be true of the same row.")
    if any(isinstance(leaf, Near) for leaf in leaves(condition)):
        sentences.append(_NEAR)
    return tuple(sentences)


def _adding(model: ScorecardModel, member: bool) -> tuple[str, ...]:
    negative, positive = map(tables.class_text, model.classes)
    sentences = [
        f"It has {counted(len(model.items), 'rule')}, with {counted(model.size, 'comparison')} in all.",
        "Start from 0, and add the points of each rule that holds.",
    ]
    if not member:
        sentences.append(f"A total of {model.cutoff} or more means {positive}, and less means {negative}.")
    if any(isinstance(leaf, Near) for item in model.items for leaf in leaves(item.rule.condition)):
        sentences.append(_NEAR)
    return tuple(sentences)


def _summarising(model: ConceptModel) -> tuple[str, ...]:
    concept = model.concepts[0]
    centre, columns = tables.centre(concept, model), counted(len(model.columns), "column")
    return (
        f"This rule is a summary. Predictions come from the full concept, over {columns}.",
        f"The two agree on {percent(concept.agreement)} of the training {unit(model)}s, where the summary "
        f"has sensitivity {percent(concept.counts.sensitivity)} and specificity "
        f"{percent(concept.counts.specificity)}.",
        *([f"It is centred on training {centre}."] if centre else []),
        _NEAR,
    )


def _voting(model: ConceptModel) -> tuple[str, ...]:
    concepts, columns = counted(len(model.merged()), "concept"), counted(len(model.columns), "column")
    return (
        f"It has {concepts}. Each votes for a class, by its weight and how surely a {unit(model)} holds it.",
        f"The rules are summaries: predictions come from the full concepts, over {columns}.",
        _NEAR,
    )
