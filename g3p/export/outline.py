"""What there is to say about a model, as blocks that the text, Markdown and LaTeX exports each set."""

from collections.abc import Iterator
from dataclasses import dataclass

from g3p.metrics.counts import Counts
from g3p.models.concept import Concept, ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.picking import front_table
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.wording import counted, percent, unit
from g3p.rules.printing import label_text, number_text
from g3p.rules.tree import Rule


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: list[tuple[str | Rule, ...]]  # rules, if any, are in the last column

    @property
    def has_rules(self) -> bool:
        return any(isinstance(row[-1], Rule) for row in self.rows)


Block = Heading | Table | Rule | str  # a str is a paragraph


def outline(model: Model, *, alternatives: bool) -> Iterator[Block]:
    """The model and its figures. `alternatives` adds the fronts of single rules."""
    yield Heading(title(model))
    yield from _body(model, alternatives, level=2)
    if held_out := model.origin.held_out:
        yield (
            f"Held-out accuracy, by {held_out.folds}-fold cross-validation: {percent(held_out.accuracy)} "
            f"(balanced: {percent(held_out.balanced_accuracy)})."
        )
    if model.origin.interrupted:
        yield "The run was stopped early. This is the best that it had found."


def title(model: Model) -> str:
    if isinstance(model, OneVsRestModel):
        return f"{len(model.classes)} classes, each against the rest"
    if isinstance(model, ConceptModel):
        kind = "Concept" if model.boosting is None else "Boosted concepts"
    else:
        kind = "Scorecard" if isinstance(model, ScorecardModel) else "Rule"
    return f"{kind} for {label_text(model.classes[1])}"


def _body(model: Model, alternatives: bool, level: int, member: bool = False) -> Iterator[Block]:
    match model:
        case RuleModel():
            yield from _rule(model, alternatives)
        case ScorecardModel():
            yield from _scorecard(model, member)
        case ConceptModel():
            yield from _concepts(model, level, member)
        case OneVsRestModel():
            yield contest(model)
            for each in model.members:
                yield Heading(title(each), level)
                yield from _body(each, alternatives, level + 1, member=True)


def contest(model: OneVsRestModel) -> str:
    if model.default is None:
        return "The class with the highest probability wins. A tie goes to the one listed first."
    return f"The first rule that holds decides. If none holds, the class is {label_text(model.default)}."


def _rule(model: RuleModel, alternatives: bool) -> Iterator[Block]:
    yield model.rule
    if counts := next((each.counts for each in model.candidates if each.rule == model.rule), None):
        yield f"On the training {unit(model)}s, which flatter it: {_rates(counts)}."
    if alternatives and len(model.front) > 1:
        yield "The front, with training figures. A star marks the rule above."
        rows = []
        for index, line in front_table(model).iterrows():
            figures = map(percent, line[["sensitivity", "specificity"]])
            rows.append((f"{'* ' * line['chosen']}{index}", *figures, model.candidates[index].rule))
        yield Table(("Index", "Sens.", "Spec.", "Rule"), rows)


def _scorecard(model: ScorecardModel, member: bool) -> Iterator[Block]:
    negative, positive = map(label_text, model.classes)
    yield "Start from 0, and add the points of each rule that holds."
    if model.items:
        rows: list[tuple[str | Rule, ...]]
        rows = [(str(number), f"{item.points:+d}", item.rule) for number, item in enumerate(model.items, 1)]
        yield Table(("No.", "Points", "Rule"), rows)
    if not member:
        yield f"Cut-off: a total of {model.cutoff} or more means {positive}, and less means {negative}."
    intercept, slope = number_text(model.intercept), number_text(model.slope)
    yield f"The log-odds of {positive} are {intercept} + {slope} × total, which gives:"
    yield Table(("Total", "Probability"), list(probability_rows(model)))


def probability_rows(model: ScorecardModel) -> Iterator[tuple[str, str]]:
    """Each total and its probability. The totals that round to certainty share a line at either end."""
    totals = model.possible_totals
    shown = dict(zip(totals, (f"{p:.3f}" for p in model.probability_at(totals)), strict=True))
    if lowest := [total for total in totals if shown[total] == "0.000"]:
        yield f"{lowest[-1]} or less", "< 0.001"
    yield from ((str(total), text) for total, text in shown.items() if text not in ("0.000", "1.000"))
    if highest := [total for total in totals if shown[total] == "1.000"]:
        yield f"{highest[0]} or more", "> 0.999"


def _concepts(model: ConceptModel, level: int, member: bool) -> Iterator[Block]:
    if not member:
        yield (
            f"Each rule here is a summary. Predictions come from the full model, which weighs "
            f"{counted(len(model.columns), 'column')} and is kept exactly in model.json."
        )
    if model.boosting is None:
        yield from _concept(model.concepts[0], model)
        return
    for number, concept in enumerate(model.merged(), 1):
        side = label_text(model.classes[concept.positive])
        yield Heading(f"Concept {number} votes for {side}, with weight {concept.weight:.4g}", level)
        yield from _concept(concept, model)


def _concept(concept: Concept, model: ConceptModel) -> Iterator[Block]:
    if concept.row is not None:
        owner = "" if model.tabular or concept.bag is None else f", in bag {concept.bag}"
        yield f"Centred on training row {concept.row + 1}{owner}."
    yield (
        f"Summary, on the training {unit(model)}s: {_rates(concept.counts)}; "
        f"agrees with the full concept on {percent(concept.agreement)}."
    )
    yield concept.summary


def _rates(counts: Counts) -> str:
    return f"sensitivity {percent(counts.sensitivity)}, specificity {percent(counts.specificity)}"
