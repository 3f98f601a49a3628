"""A model's figures as tables of plain text, which the page, the notebook and the terminal each set."""

from collections.abc import Sequence
from dataclasses import dataclass

from g3p.metrics.counts import Confusion, Counts
from g3p.metrics.intervals import wilson
from g3p.models.model import Model
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, class_text, counted, percent, unit
from g3p.report.scoring import Evidence, Kind
from g3p.rules.printing import condition_text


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
    marked = model.chosen
    title = "The front, with training and test figures" if tested else "The front, with training figures"
    note = "A star marks the chosen rule; --pick INDEX takes another."
    if model.shorter:
        note += f" The front ends at index {len(model.front) - 1}. No rule as short beats a later one."
    return Table(title, (*header, f"{class_text(model.classes[1])} if"), rows, note, True, marked)


def _rates(counts: Counts) -> tuple[str, str, str]:
    return percent(counts.sensitivity), percent(counts.specificity), percent(counts.accuracy)
