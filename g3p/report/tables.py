"""A model's figures as tables of plain text, which the page, the notebook and the terminal each set."""

from collections.abc import Sequence
from dataclasses import dataclass

from g3p.data.bags import Label
from g3p.export.outline import probability_rows
from g3p.metrics.counts import Confusion, Counts
from g3p.metrics.intervals import wilson
from g3p.models.concept import Concept, ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.wording import counted, percent, unit
from g3p.report.scoring import Evidence, Kind
from g3p.report.subject import rules_of
from g3p.rules.printing import condition_text, label_text, visible


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    note: str = ""
    has_rules: bool = False  # whether the last column holds rule text
    marked: int | None = None  # the row of the chosen rule


@dataclass(frozen=True)
class Result:
    """How a model did on one set of bags."""

    kind: Kind
    name: str
    confusion: Confusion

    @property
    def fair(self) -> bool:
        """Whether the bags had no part in the fit."""
        return self.kind != "training"

    @property
    def interval(self) -> tuple[float, float]:
        """Of the accuracy, at 95%."""
        return wilson(self.confusion.right, self.confusion.cases)

    @property
    def rates(self) -> dict[str, float]:
        names = ("Accuracy", "Balanced accuracy", "Sensitivity", "Specificity")
        shown = names if len(self.confusion.cells) == 2 else names[:2]
        return {name: getattr(self.confusion, name.lower().replace(" ", "_")) for name in shown}


def class_text(label: Label) -> str:
    """A label for a sentence, in which a bare number would read as a quantity."""
    return label_text(label) if isinstance(label, str) else f"class {label}"


def results(evidence: Evidence) -> list[Result]:
    """The fairest first: test data, the held-out estimate, the training data."""
    model, found = evidence.model, []
    if evidence.test:
        found.append(Result("test", "Test data", evidence.test.confusion))
    if estimate := model.origin.held_out:
        found.append(
            Result("held-out", f"Held out, {counted(estimate.folds, 'fold')}", Confusion(estimate.confusion))
        )
    if evidence.training:
        name = "Training, a sample" if evidence.training.sampled_from else "Training"
        found.append(Result("training", name, evidence.training.confusion))
    elif isinstance(model, RuleModel):
        own = [each.counts for each in model.candidates if each.rule == model.rule]
        found += [Result("training", "Training", counts.confusion) for counts in own[:1]]
    return found


def performance_table(model: Model, found: Sequence[Result]) -> Table | None:
    if not found:
        return None
    rows = [(each.name, f"{each.confusion.cases:,}", *map(percent, each.rates.values())) for each in found]
    notes = []
    if not found[-1].fair:
        notes.append(f"Training figures flatter the model, which was fitted to those very {unit(model)}s.")
    if model.origin.held_out:
        notes.append(f"Held-out figures repeat the whole fit without the {unit(model)}s that they score.")
    elif not found[0].fair:
        notes.append("There is no held-out estimate, so expect less on new data.")
    notes.append(f"Always answering the commonest class would score {percent(found[0].confusion.commonest)}.")
    return Table("Performance", ("", f"{unit(model).title()}s", *found[0].rates), rows, " ".join(notes))


def front_table(model: RuleModel, tested: Sequence[Counts] | None = None) -> Table:
    """Every kept rule, under the index that picks it: the front, then the shorter ones off it."""
    header = (
        "Index",
        "Size",
        "Sens.",
        "Spec.",
        "Acc.",
        *(("Test sens.", "Test spec.", "Test acc.") if tested else ()),
    )
    rows = [
        (
            str(index),
            str(each.rule.size),
            *_rates(each.counts),
            *(_rates(tested[index]) if tested else ()),
            condition_text(each.rule.condition),
        )
        for index, each in enumerate(model.candidates)
    ]
    marked = next((index for index, each in enumerate(model.candidates) if each.rule == model.rule), None)
    title = "The front, with training and test figures" if tested else "The front, with training figures"
    note = "A star marks the chosen rule; --pick INDEX takes another."
    if model.shorter:
        note += f" The front ends at index {len(model.front) - 1}. No rule as short beats a later one."
    return Table(title, (*header, f"{class_text(model.classes[1])} if"), rows, note, True, marked)


def scorecard_table(model: ScorecardModel) -> Table:
    rows = [
        (
            str(number),
            f"{item.points:+d}",
            *(percent(share) for share in _fires_on(item.counts)[:: 1 if item.points > 0 else -1]),
            condition_text(item.rule.condition),
        )
        for number, item in enumerate(model.items, 1)
    ]
    negative, positive = map(class_text, model.classes)
    note = f"The two shares say how often the rule holds on the training {unit(model)}s of each class."
    return Table(
        "The scorecard", ("No.", "Points", f"Of {positive}", f"Of {negative}", "Rule"), rows, note, True
    )


def totals_table(model: ScorecardModel) -> Table:
    title = f"From the total to the probability of {class_text(model.classes[1])}"
    return Table(title, ("Total", "Probability"), list(probability_rows(model)))


def concepts_table(model: ConceptModel) -> Table:
    rows = [
        (
            str(number),
            label_text(model.classes[concept.positive]),
            f"{concept.weight:.3g}",
            *_rates(concept.counts)[:2],
            percent(concept.agreement),
            centre(concept, model),
            condition_text(concept.summary.condition),
        )
        for number, concept in enumerate(model.merged(), 1)
    ]
    header = ("No.", "Votes for", "Weight", "Sens.", "Spec.", "Agrees", "Centre", "Summary")
    note = (
        f"Sensitivity and specificity are the summary's, on the training {unit(model)}s, for the class "
        "that it votes for. It agrees that often with its full concept."
    )
    return Table("The concepts", header, rows, note, True)


def classes_table(model: OneVsRestModel) -> Table:
    """Each class's rule, or else how long its list is."""
    listed = [(label_text(each.classes[1]), rules_of(each)) for each in model.members]
    first = model.members[0]
    if isinstance(first, ScorecardModel) or (isinstance(first, ConceptModel) and first.boosting):
        header = ("Class", "Rules" if isinstance(first, ScorecardModel) else "Concepts")
        return Table("The classes", header, [(label, str(len(rules))) for label, rules in listed])
    rows = [(label, str(rule.size), condition_text(rule.condition)) for label, (rule,) in listed]
    title = "The rules, in order" if isinstance(first, RuleModel) else "A summary of each class's concept"
    return Table(title, ("Class", "Size", "If"), rows, has_rules=True)


def centre(concept: Concept, model: Model) -> str:
    """The training row that a concept is centred on, counted from 1; or nothing."""
    if concept.row is None:
        return ""
    owner = "" if model.tabular or concept.bag is None else f", in bag {visible(concept.bag)}"
    return f"row {concept.row + 1}{owner}"


def _rates(counts: Counts) -> tuple[str, str, str]:
    return percent(counts.sensitivity), percent(counts.specificity), percent(counts.accuracy)


def _fires_on(counts: Counts) -> tuple[float, float]:
    """The shares of a rule's own class, and of the other, on which it holds."""
    return counts.sensitivity, 1 - counts.specificity
