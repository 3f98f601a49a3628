"""What a model is, in the fewest words and tables, for exports, pages, notebooks and the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import assert_never

from g3p.data.table import counted
from g3p.metrics.estimates import COVERAGE, amount
from g3p.metrics.intervals import Metrics
from g3p.models import card_description as cards
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel
from g3p.models.concept_model import Concept, ConceptModel
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.models.wording import Table, class_text, figure_text, figures_text, name_in_sentence, percent, unit
from g3p.records import replace
from g3p.rules.conditions import And, Near, Or, Quantified, Rule
from g3p.rules.printing import condition_text, label_text, name_text, number_text, visible

_SAME_ROW = "Everything after one HAS or HAVE must be true of the same row."
_NEAR = (
    "A row is NEAR when the squares of (value - centre) / tolerance, and the stated penalties for other "
    "categories, add up to at most 1."
)


@dataclass(frozen=True)
class Description:
    title: str
    sentences: tuple[str, ...]
    rule: Rule | None = None  # the model itself, where it is one rule
    table: Table | None = None  # or where it is a list: a row for each band, concept or class
    totals: Table | None = None  # a scorecard's probabilities


def describe(model: Model, *, member: bool = False) -> Description:
    """`member`: the model is one class's against the rest, and so does not decide alone."""
    match model:
        case RuleModel():
            size = f"It has {counted(model.size, 'comparison')}."
            said = Description(f"Rule for {class_text(model.classes[1])}", (size,), model.rule)
        case ScorecardModel():
            said = _scorecard(model, member)
        case NumericCardModel():
            base = f"The base value is {number_text(model.base)}."
            said = _card(model, cards.subject(model), cards.one_answer(model) or base)
        case ConceptModel():
            said = _concepts(model) if model.boosting else _concept(model)
        case OneVsRestModel():
            return _one_vs_rest(model)
        case _:
            assert_never(model)
    return replace(said, sentences=(*said.sentences, *how_to_read(model)))


def front_listing(model: Model, found: Mapping[str, Sequence[Metrics]] | None = None) -> Table:
    """The front and the best rule of each size, by index. `found` has their results on each kind."""
    entries, found = model.candidates, found or model.front_metrics
    columns: dict[str, Iterable[object]] = {"Index": range(len(entries))}
    if isinstance(model, CardModel):
        columns["Variables"] = [len(each.variables) for each in model.candidates]
    of_rules = isinstance(model, RuleModel)
    columns["Size"] = [each.size for each in entries]
    names = (
        ("sensitivity", "specificity")
        if of_rules
        else ("auc", "log_loss")
        if model.classes
        else ("r2", "mae")
    )
    for (kind, results), name in product(found.items(), names):
        heading = f"{kind.capitalize()} {name_in_sentence(name, short=True)}"
        columns[heading] = [figure_text(name, each.figures) for each in results]
    noun, notes = "rule" if of_rules else "card", ["Training figures are optimistic."]
    if isinstance(model, RuleModel):
        columns[f"{class_text(model.classes[1])} if"] = [
            condition_text(each.rule.condition) for each in entries
        ]
        notes += [
            f"The rules after {len(model.front) - 1} are off the front, but the best of their size."
        ] * bool(model.shorter)
    if all(each.held_out and not each.held_out.very_model for each in entries):
        notes.append("A held-out figure comes from repeating the same choice in each fold.")
    listed = [*range(len(entries))]
    if isinstance(model, RuleModel):
        listed = sorted({*listed[: len(model.front)], *model.best_by_size, model.chosen or 0})
    rows = [tuple(map(str, row)) for row in zip(*columns.values(), strict=True) if row[0] in listed]
    marked = None if model.chosen is None else listed.index(model.chosen)
    note = " ".join([f"A star marks the chosen {noun}; --pick INDEX takes another.", *notes])
    return Table(f"The front of {noun}s", tuple(columns), rows, note, of_rules, marked)


def how_to_read(model: Model) -> Iterator[str]:
    nodes = [node for rule in model.rules for node in rule.condition.walk()]
    if any(isinstance(node, Quantified) and isinstance(node.condition, And | Or) for node in nodes):
        yield _SAME_ROW
    if any(isinstance(node, Near) for node in nodes):
        yield _NEAR


def _scorecard(model: ScorecardModel, member: bool) -> Description:
    verdict = None if member else cards.one_answer(model) or cards.cutoff_sentence(model)
    closing = verdict, cards.scale_sentence(model), cards.WEIGHTED if model.weighted else None
    said = _card(model, class_text(model.classes[1]), *closing)
    return replace(said, totals=cards.totals_table(model))


def _card(model: cards.AnyCard, subject: str, *closing: str | None) -> Description:
    opening = (cards.size_sentence(model), cards.working(model)) if model.variables else ()
    table = cards.bands_table(model) if model.variables else None
    return Description(f"Scorecard for {subject}", (*opening, *filter(None, closing)), None, table)


def _concept(model: ConceptModel) -> Description:
    concept = model.concepts[0]
    centre, columns = _centre(concept, model), counted(len(model.columns), "column")
    sentences = [f"This rule is a summary. Predictions come from the full concept, over {columns}."]
    if concept.counts:
        sensitivity, specificity, agreement = _figures(concept)
        sentences.append(
            f"The two agree on {agreement} of the training {unit(model)}s, where the summary has sensitivity "
            f"{sensitivity} and specificity {specificity}."
        )
    if centre:
        sentences.append(f"It is centred on training {centre}.")
    return Description(f"Concept for {label_text(model.classes[1])}", tuple(sentences), concept.summary)


def _concepts(model: ConceptModel) -> Description:
    rows = [
        (
            str(number),
            label_text(model.classes[each.positive]),
            f"{each.weight:.3g}",
            *_figures(each),
            _centre(each, model),
            condition_text(each.summary.condition),
        )
        for number, each in enumerate(model.merged(), 1)
    ]
    header = ("No.", "Votes for", "Weight", "Sens.", "Spec.", "Agrees", "Centre", "Summary")
    note = (
        f"Sensitivity and specificity are the summary's, on the training {unit(model)}s, for the class "
        "that it votes for. The agreement is how often the summary and its full concept give the same answer."
    )
    concepts, columns = counted(len(rows), "concept"), counted(len(model.columns), "column")
    sentences = (
        f"It has {concepts}. Each votes for a class, by its weight and the probability that it is present.",
        f"The rules are summaries: predictions come from the full concepts, over {columns}.",
    )
    table = Table("The concepts", header, rows, note, True) if rows else None
    return Description(f"Boosted concepts for {label_text(model.classes[1])}", sentences, None, table)


def _figures(concept: Concept) -> tuple[str, ...]:
    counts, agreement = concept.counts, concept.agreement
    if counts is None or agreement is None:
        return ("n/a",) * 3
    return percent(counts.sensitivity), percent(counts.specificity), percent(agreement)


def _centre(concept: Concept, model: Model) -> str:
    """The training row that a concept is centred on, counted from 1; or nothing."""
    owner = "" if model.tabular or concept.bag is None else f", in bag {visible(concept.bag)}"
    return "" if concept.row is None else f"row {concept.row + 1}{owner}"


def _one_vs_rest(model: OneVsRestModel) -> Description:
    """Its table has each class's rule, or else how long its list is."""
    if model.default is None:
        sentence = "The class with the highest probability wins. A tie goes to the one listed first."
    else:
        sentence = (
            f"The first rule that holds decides. If none holds, the class is {label_text(model.default)}."
        )
    if isinstance(model.members[0], ScorecardModel):
        sentence += " Each class has a card of its own, and max_size applies to each."
    members = {label_text(member.classes[1]): member for member in model.members}
    if rules := {name: rule for name, member in members.items() if (rule := describe(member).rule)}:
        rows = [(name, str(rule.size), condition_text(rule.condition)) for name, rule in rules.items()]
        title = "A summary of each class's concept" if model.default is None else "The rules, in order"
        table = Table(title, ("Class", "Size", "If"), rows, has_rules=True, texts=1)
    else:
        rows = [
            (name, str(len(getattr(member, "variables", member.rules))), str(member.size))
            for name, member in members.items()
        ]
        parts = "Variables" if isinstance(model.members[0], ScorecardModel) else "Rules"
        table = Table(
            "The classes", ("Class", parts, "Comparisons"), rows, "rules.txt has each class's model.", texts=1
        )
    return Description(f"{len(model.classes)} classes, each against the rest", (sentence,), None, table)


def warnings_of(model: Model) -> list[str]:
    """What a reader must know before anything else."""
    guessing = (
        "This model does not beat guessing. On held-out data, a guess could have done as well: either the "
        "columns say nothing about the label, or there is too little data to tell. Do not rely on it."
    )
    useless = model.origin.held_out and model.origin.held_out.better_than_guessing is False
    stopped = "The run was stopped early. This is the best that it had found."
    return [guessing] * bool(useless) + [stopped] * model.origin.interrupted


def estimate_sentences(model: Model) -> list[str]:
    if (estimate := model.origin.held_out) is None:
        return []
    how = f"on {estimate.split}" if estimate.split else f"by {estimate.folds}-fold cross-validation"
    return [
        f"Held out, {how}: {figures_text(estimate.metrics.figures)}.",
        *interval_sentence(model),
        *recurrence(model),
    ]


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
