"""What a model is, in the fewest words and tables, for exports, pages, notebooks and the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import assert_never

from g3p.errors import counted
from g3p.metrics.counts import Metrics
from g3p.metrics.tallies import COVERAGE
from g3p.models import card_text
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.concept_model import Concept, ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.models.wording import Table, amount, class_text, figure_text, figures_text, percent, unit
from g3p.records import Record
from g3p.rules.conditions import And, Or, Quantified, Rule
from g3p.rules.predicates import Near
from g3p.rules.printing import condition_text, label_text, name_text, visible

_FRONT_FIGURES = {  # with their headings
    RuleModel: [("sensitivity", "sens."), ("specificity", "spec.")],
    ScorecardModel: [("auc", "AUC"), ("log_loss", "loss")],
    NumericCardModel: [("r2", "R²"), ("mae", "error")],
}


class Description(Record):
    title: str
    sentences: tuple[str, ...]
    rule: Rule | None = None  # the model itself, where it is one rule
    table: Table | None = None  # or where it is a list: a row for each band, concept or class
    totals: Table | None = None  # a scorecard's probabilities


def describe(model: Model, *, member: bool = False) -> Description:
    """`member`: the model is one class's against the rest, and so does not decide alone."""
    match model:
        case RuleModel():
            sentences = f"It has {counted(model.size, 'comparison')}.", *how_to_read(model)
            return Description(f"Rule for {class_text(model.classes[1])}", sentences, model.rule)
        case ScorecardModel() | NumericCardModel():
            return _card(model, member)
        case ConceptModel():
            return _concepts(model) if model.boosting else _concept(model)
        case OneVsRestModel():
            return _one_vs_rest(model)
        case _:
            assert_never(model)


def how_to_read(model: Model) -> Iterator[str]:
    nodes = [node for rule in model.rules for node in rule.condition.walk()]
    if any(isinstance(node, Quantified) and isinstance(node.condition, And | Or) for node in nodes):
        yield "Everything after one HAS or HAVE must be true of the same row."
    if any(isinstance(node, Near) for node in nodes):
        yield (
            "A row is NEAR when the squares of (value - centre) / tolerance, and the stated penalties for "
            "other categories, add up to at most 1."
        )


def _card(card: AnyCard, member: bool) -> Description:
    sentences = *card_text.introduction(card, member), *card_text.decision(card, member), *how_to_read(card)
    table = card_text.bands_table(card) if card.variables else None
    totals = card_text.totals_table(card) if isinstance(card, ScorecardModel) else None
    return Description(f"Scorecard for {card_text.subject(card)}", sentences, None, table, totals)


def _concept(model: ConceptModel) -> Description:
    concept, columns = model.concepts[0], counted(len(model.columns), "column")
    sensitivity, specificity, agreement, centre = _figures(concept, model)
    sentences = [f"This rule is a summary. Predictions come from the full concept, over {columns}."]
    if concept.counts:
        sentences.append(
            f"The two agree on {agreement} of the training {unit(model)}s, where the summary has sensitivity "
            f"{sensitivity} and specificity {specificity}."
        )
    sentences += [f"It is centred on training {centre}."] * bool(centre) + [*how_to_read(model)]
    return Description(f"Concept for {label_text(model.classes[1])}", tuple(sentences), concept.summary)


def _concepts(model: ConceptModel) -> Description:
    header, rows = ("No.", "Votes for", "Weight", "Sens.", "Spec.", "Agrees", "Centre", "Summary"), []
    for number, each in enumerate(model.merged(), 1):
        vote = str(number), label_text(model.classes[each.positive]), f"{each.weight:.3g}"
        rows.append((*vote, *_figures(each, model), condition_text(each.summary.condition)))
    note = (
        f"Sensitivity and specificity are the summary's, on the training {unit(model)}s, for the class "
        "that it votes for. The agreement is how often the summary and its full concept give the same answer."
    )
    concepts, columns = counted(len(rows), "concept"), counted(len(model.columns), "column")
    sentences = (
        f"It has {concepts}. Each votes for a class, by its weight and the probability that it is present.",
        f"The rules are summaries: predictions come from the full concepts, over {columns}.",
        *how_to_read(model),
    )
    table = Table("The concepts", header, rows, note, has_rules=True) if rows else None
    return Description(f"Boosted concepts for {label_text(model.classes[1])}", sentences, table=table)


def _figures(concept: Concept, model: Model) -> tuple[str, ...]:
    """Its summary's sensitivity, specificity and agreement, and any training row that it is centred on."""
    owner = "" if model.tabular or concept.bag is None else f", in bag {visible(concept.bag)}"
    counts, centre = concept.counts, "" if concept.row is None else f"row {concept.row + 1}{owner}"
    if counts is None or concept.agreement is None:
        return "n/a", "n/a", "n/a", centre
    return percent(counts.sensitivity), percent(counts.specificity), percent(concept.agreement), centre


def _one_vs_rest(model: OneVsRestModel) -> Description:
    """Its table has each class's rule, or else how long its list is."""
    first, members = model.members[0], {label_text(each.classes[1]): each for each in model.members}
    sentence = "The class with the highest probability wins. A tie goes to the one listed first."
    if model.default is not None:
        default = label_text(model.default)
        sentence = f"The first rule that holds decides. If none holds, the class is {default}."
    if isinstance(first, ScorecardModel):
        sentence += " Each class has a card of its own, and max_size applies to each."
    if rules := {name: rule for name, each in members.items() if (rule := describe(each).rule)}:
        rows = [(name, str(rule.size), condition_text(rule.condition)) for name, rule in rules.items()]
        title = "A summary of each class's concept" if model.default is None else "The rules, in order"
        table = Table(title, ("Class", "Size", "If"), rows, has_rules=True, texts=1)
    else:
        rows = [(name, str(len(each.terms)), str(each.size)) for name, each in members.items()]
        header = "Class", "Variables" if isinstance(first, ScorecardModel) else "Rules", "Comparisons"
        table = Table("The classes", header, rows, "rules.txt has each class's model.", texts=1)
    return Description(f"{len(model.classes)} classes, each against the rest", (sentence,), table=table)


def front_listing(model: Model, found: Mapping[str, Sequence[Metrics]] | None = None) -> Table:
    """The front and the best rule of each size, by index. `found` has their results on each kind of cases."""
    entries, of_rules = model.candidates, isinstance(model, RuleModel)
    noun, listed = "rule" if of_rules else "card", [*range(len(entries))]
    notes = [f"A star marks the chosen {noun}; --pick INDEX takes another. Training figures are optimistic."]
    columns: dict[str, Iterable[object]] = {"Index": range(len(entries))}
    columns |= {} if of_rules else {"Variables": [len(each.terms) for each in entries]}
    columns["Size"] = [each.size for each in entries]
    for kind, results in (found or model.front_metrics).items():
        for name, heading in _FRONT_FIGURES[type(model)]:
            columns[f"{kind.capitalize()} {heading}"] = [figure_text(name, each.figures) for each in results]
    if isinstance(model, RuleModel):
        texts = [condition_text(each.rule.condition) for each in entries]
        columns[f"{class_text(model.classes[1])} if"], last = texts, len(model.front) - 1
        listed = sorted({*range(len(model.front)), *model.best_by_size, model.chosen or 0})
        if model.shorter:
            notes.append(f"The rules after {last} are off the front, but the best of their size.")
    if all(each.held_out and not each.held_out.very_model for each in entries):
        notes.append("A held-out figure comes from repeating the same choice in each fold.")
    rows = [tuple(map(str, row)) for row in zip(*columns.values(), strict=True) if row[0] in listed]
    marked = None if model.chosen is None else listed.index(model.chosen)
    return Table(f"The front of {noun}s", tuple(columns), rows, " ".join(notes), of_rules, marked)


def warnings_of(model: Model) -> list[str]:
    """What a reader must know before anything else."""
    guessing = (
        "This model does not beat guessing. On held-out data, a guess could have done as well: either the "
        "columns say nothing about the label, or there is too little data to tell. Do not rely on it."
    )
    useless = model.origin.held_out and model.origin.held_out.better_than_guessing is False
    stopped = "The run was stopped early. This is the best that it had found."
    return [guessing] * bool(useless) + [stopped] * model.origin.interrupted


def estimate_sentences(model: Model) -> Iterator[str]:
    if estimate := model.origin.held_out:
        how = f"on {estimate.split}" if estimate.split else f"by {estimate.folds}-fold cross-validation"
        yield f"Held out, {how}: {figures_text(estimate.metrics.figures)}."
        yield from (*interval_sentence(model), *recurrence(model))


def interval_sentence(model: Model) -> Iterator[str]:
    if isinstance(model, NumericCardModel) and model.interval:
        low, high = (amount(end, sign="+") for end in model.interval)
        yield f"The {COVERAGE:.0%} interval for a label runs from {low} to {high} around its prediction."


def recurrence(model: Model) -> Iterator[str]:
    """How often the folds' own models used each of the model's columns. One fold shows too little."""
    if (estimate := model.origin.held_out) and estimate.folds > 1 and estimate.columns:
        ranked = sorted(estimate.columns.items(), key=lambda pair: -pair[1])
        parts = (
            f"in {folds} of {estimate.folds}: {', '.join(name_text(name) for name, _ in names)}"
            for folds, names in groupby(ranked, lambda pair: pair[1])
        )
        yield f"Columns that recurred in the folds' own models, {'; '.join(parts)}."
