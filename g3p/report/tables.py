"""A model's figures as tables of plain text, which the page, the notebook and the terminal each set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from g3p.data.table import counted
from g3p.metrics.estimates import HeldOutErrors
from g3p.models.card_model import ScorecardModel
from g3p.models.model import Model, RuleModel
from g3p.models.wording import Table, class_text, percent, unit
from g3p.report.results import NAMES, Evidence, Kind, Result
from g3p.rules.printing import condition_text
from g3p.tasks.lookup import recurrence
from g3p.tasks.numeric import interval_sentence

# The figures of a front: those for the fairest cases, and those for any others.
_OF_RULES = (
    ("tp", "fp", "sensitivity", "specificity", "precision", "accuracy"),
    ("sensitivity", "specificity"),
)
_OF_CARDS = (*_OF_RULES[0], "auc", "log_loss"), ("accuracy", "auc")
_OF_NUMBERS = ("r2", "mae", "baseline_mae"), ("r2", "mae")
_BANDS: dict[Kind, str] = {"training": "Training", "held-out": "Held out", "test": "Test"}
_COUNTS = "TP and FP are the true and the false positives."
_SAME_CHOICE = "A held-out figure comes from repeating the same choice in each fold of a cross-validation."

_Column = tuple[str, str, list[str]]  # its band, its heading and its entries


@dataclass(frozen=True)
class BandedTable(Table):
    bands: tuple[str, ...] = ()  # for each column, a heading that it shares with its neighbours


def bands(table: Table) -> list[tuple[str, int]]:
    """Each heading above a table's header, with the number of columns under it."""
    return [(band, len(list(run))) for band, run in groupby(getattr(table, "bands", ()))]


def performance_table(evidence: Evidence) -> Table | None:
    if not (found := evidence.results):
        return None
    names = [name for name in NAMES if name not in ("tp", "fp") and name in found[0].figures]
    texts = ([each.text(name) if name in each.figures else "" for name in names] for each in found)
    rows = [
        (_row_name(each, evidence), f"{each.cases:,}", *row) for each, row in zip(found, texts, strict=True)
    ]
    headings = (NAMES[name][len(names) > 5] for name in names)
    header = ("", f"{unit(evidence.model).title()}s", *headings)
    return Table("Performance", header, rows, " ".join(_remarks(evidence.model, found)))


def advice(evidence: Evidence) -> list[str]:
    """Paragraphs on what the figures mean for the use of the model."""
    estimate = evidence.model.origin.held_out
    interval = [interval_sentence(estimate)] if isinstance(estimate, HeldOutErrors) else []
    return [*interval, *(recurrence(estimate) if estimate else []), *class_weight_advice(evidence)]


def class_weight_advice(evidence: Evidence) -> Iterator[str]:
    """Where a class has at most half the commonest one's cases, and most of them are missed."""
    model = evidence.model
    found = evidence.results[0].confusion if evidence.results else None
    if found is None or model.origin.settings.get("class_weight", "unknown") is not None:
        return
    for place, row in enumerate(found.cells):
        if 2 * row[place] < sum(row) <= max(map(sum, found.cells)) / 2:
            few = f"only {row[place]:,.0f}" if row[place] else "none"
            yield (
                f"The model finds {few} of the {sum(row):,.0f} {unit(model)}s of the rare "
                f"class, {class_text(model.classes[place])}, since ignoring it costs little accuracy. "
                "If they matter, try --class-weight balanced, or --pick 'sensitivity>=0.8'."
            )
            return


def front_table(evidence: Evidence, member: Model) -> BandedTable:
    """Every candidate, under the index that picks it."""
    entries, front = member.candidates, evidence.front(member)
    columns = [_column("Index", range(len(entries))), _column("Size", (each.size for each in entries))]
    if isinstance(member, RuleModel):
        texts = (condition_text(each.rule.condition) for each in member.candidates)
        columns += [*_banded(front, *_OF_RULES), _column(f"{class_text(member.classes[1])} if", texts)]
        ending = f"The front ends at index {len(member.front) - 1}; the later rules are shorter ones."
        noun, remarks = "rule", [_COUNTS, *[ending] * bool(member.shorter)]
    else:
        columns.append(_column("Rules", (len(each.rules) for each in entries)))
        columns += _banded(front, *(_OF_CARDS if member.classes else _OF_NUMBERS))
        noun, remarks = "card", [_COUNTS if member.classes else "An error is the mean absolute error."]
        if isinstance(member, ScorecardModel) and member.moved_cutoff is not None:
            remarks.append("These figures are from before the cut-off was moved.")
    notes = [f"A star marks the chosen {noun}; --pick INDEX takes another."]
    by_folds = all(each.held_out and not each.held_out.very_model for each in entries)
    notes += [*[_SAME_CHOICE] * by_folds, *remarks]
    title = f"The front of {noun}s" + ", with training figures" * (len(front) == 1)
    return _table(title, columns, notes, noun == "rule", member.chosen)


def cutoff_table(card: ScorecardModel) -> BandedTable:
    """What comes of each cut-off that can be picked for the chosen card."""
    cutoffs = card.candidate.cutoffs
    found: dict[Kind, list[Result]] = {"training": [Result.of("training", each.counts) for each in cutoffs]}
    if all(each.held_out for each in cutoffs):
        found["held-out"] = [Result.of("held-out", each.held_out) for each in cutoffs]
    columns = [_column("From a total of", (each.total for each in cutoffs)), *_banded(found, *_OF_RULES)]
    marked = next((place for place, each in enumerate(cutoffs) if each.total >= card.cutoff), None)
    note = "A star marks the cut-off in use; --pick 'sensitivity>=0.9' moves it."
    return _table("Other cut-offs", columns, [note, _COUNTS], False, marked)


def _row_name(result: Result, evidence: Evidence) -> str:
    if result.kind == "held-out" and (estimate := evidence.model.origin.held_out):
        if estimate.very_model:
            return "Held out"
        return f"Held out, {'by time' if estimate.split else counted(estimate.folds, 'fold')}"
    training = evidence.training
    sampled = training and (training.sampled_from or training.data.weights is not None)
    return "Test data" if result.fair else "Training, a sample" if sampled else "Training"


def _remarks(model: Model, found: Sequence[Result]) -> Iterator[str]:
    first, units = found[0], f"{unit(model)}s"
    if len(model.classes) == 2:
        counts, where = first.counts, "Held out," if first.kind == "held-out" else f"On the {first.kind} data"
        yield (
            f"{where} it found {first.text('tp')} of the {counts.tp + counts.fn:,.0f} positives, with "
            f"{counted(round(counts.fp), 'false alarm')}."
        )
    if not found[-1].fair:
        yield f"Training figures are optimistic, since the model was fitted to those {units}."
    if (estimate := model.origin.held_out) and estimate.very_model:
        yield f"Held-out figures are counted on {estimate.split}."
    elif estimate and estimate.split:
        yield f"Held-out figures are for {estimate.split}, from fits to earlier ones."
    elif estimate:
        yield f"Held-out figures repeat the whole fit without the {units} that they score."
    elif not first.fair:
        yield "There is no held-out estimate, so expect less on new data."
    if first.confusion:
        yield f"Always answering the commonest class would score {percent(first.confusion.commonest)}."
    else:
        yield "The error of the mean is that of always answering it."


def _banded(found: Mapping[Kind, list[Result]], full: Sequence[str], brief: Sequence[str]) -> list[_Column]:
    fairest = next(kind for kind in ("held-out", "test", "training") if kind in found)
    return [
        (band, NAMES[name][1], [each.text(name) for each in found[kind]])
        for kind, band in _BANDS.items()
        if kind in found
        for name in (full if kind == fairest else brief)
    ]


def _column(heading: str, cells: Any) -> _Column:
    return "", heading, list(map(str, cells))


def _table(
    title: str, columns: list[_Column], notes: list[str], rules: bool, marked: int | None
) -> BandedTable:
    bands, header, cells = zip(*columns, strict=True)
    return BandedTable(
        title, header, list(zip(*cells, strict=True)), " ".join(notes), rules, marked, bands=bands
    )
