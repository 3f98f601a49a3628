"""A model's results as sentences and tables, which the page, the notebook and the terminal each set."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from g3p.errors import counted
from g3p.metrics.histograms import TOP
from g3p.models.card_model import ScorecardModel
from g3p.models.description import interval_sentence
from g3p.models.model import Model
from g3p.models.wording import MAIN, NAMES, Table, amount, class_text, figure_text, percent, unit
from g3p.report.results import Kind, Results, Scored
from g3p.rules.printing import label_text

_MOST_CUTOFFS = 16


def table_of(title: str, columns: Mapping[str, Iterable[str]], *notes: str, **more: Any) -> Table:
    return Table(title, tuple(columns), list(zip(*columns.values(), strict=True)), " ".join(notes), **more)


def units(model: Model) -> str:
    """The heading of a column that counts cases."""
    return f"{unit(model).title()}s"


def headline(results: Results) -> str:
    """What the model achieves, in one sentence, on the fairest cases."""
    if not results.metrics:
        return ""
    (kind, found), model = next(iter(results.metrics.items())), results.model
    figures, cases = found.figures, f"the {found.cases:,} {kind} {unit(model)}s"
    if not found.confusion:
        errors = f"{amount(figures['mae'])} on average, against {amount(figures['baseline_mae'])}"
        return f"On {cases}, it is off by {errors} for always predicting the mean."
    if len(model.classes) > 2:
        commonest = max(map(sum, found.confusion.cells)) / found.confusion.cases
        usual = f"{commonest:.0%} for always predicting the commonest class"
        return f"Of {cases}, it gets {figures['accuracy']:.0%} right, against {usual}."
    counts, those = found.confusion.against_rest(1), f"those that are {class_text(model.classes[1])}"
    if not 0 < (rate := (counts.tp + counts.fn) / found.confusion.cases) < 1:
        return f"Of {cases}, which are all of one class, it flags {percent(counts.flagged)}."
    if "top" in figures and rate < 2.5 * TOP:  # a commoner class could not fit in the top
        return f"Of {cases}, the top {TOP:.0%} holds {figures['top']:.0%} of {those}."
    rates = f"which hold {counts.sensitivity:.0%} of {those} and {1 - counts.specificity:.0%} of the others"
    return f"Of {cases}, it flags {counts.flagged:.0%}, {rates}."


def performance_table(results: Results) -> Table | None:
    """The main figures, with a row for each kind of cases."""
    if not (found := results.metrics.values()):
        return None
    columns = {"": [_cases_name(kind, results) for kind in results.metrics]}
    columns[units(results.model)] = [f"{each.cases:,}" for each in found]
    for name in (name for name in MAIN if any(name in each.figures for each in found)):
        columns[NAMES[name][1]] = [figure_text(name, each.figures) for each in found]
    return table_of("", columns, *_remarks(results), texts=1)


def metrics_table(results: Results) -> Table | None:
    """Every figure, with its interval on the cases that had no part in the fit."""
    if not results.metrics:
        return None
    names = [name for name in NAMES if any(name in each.figures for each in results.metrics.values())]
    columns, notes = {"": [units(results.model), *(NAMES[name][0] for name in names)]}, []
    for kind, found in results.metrics.items():
        scored, cells = results.scored.get(kind), [f"{found.cases:,}"]
        intervals = {} if kind == "training" else (scored or found).intervals
        for name in names:
            span = " to ".join(figure_text(name, {name: end}) for end in intervals.get(name, ()))
            text = figure_text(name, found.figures)
            cells.append(f"{text} ({span})" if span and "n/a" not in span else text)
        columns[_cases_name(kind, results)] = cells
        if intervals:
            how = "resample whole ids" if scored and scored.outcomes else "take the cases as independent"
            notes.append(f"The {kind} brackets hold 95% intervals, which {how}.")
    if "slope" in names:
        notes.append("A calibration slope below 1 means that predictions are too extreme.")
    return table_of("", columns, *notes, *_remarks(results), texts=1)


def confusion_table(results: Results) -> Table | None:
    kind, found = next(iter(results.metrics.items()), (None, None))
    if found is None or found.confusion is None:
        return None
    columns = {"Actual": list(map(label_text, results.model.classes))}
    for place, name in enumerate(columns["Actual"]):
        columns[f"Predicted {name}"] = [f"{row[place]:,.0f}" for row in found.confusion.cells]
    return table_of(f"Decisions on the {kind} {unit(results.model)}s", columns, texts=1)


def gains_table(scored: Scored) -> Table | None:
    if (ranking := scored.ranking) is None or len(starts := ranking.band_starts()) < 2:
        return None
    predicted, rates, cases = (each[::-1] for each in ranking.calibration())
    positives, heading = rates * cases, units(scored.models[0])
    columns = {
        "Probability from": map(percent, ranking.values[starts][::-1]),
        heading: map("{:,.0f}".format, cases),
        "Predicted": map(percent, predicted),
        "Rate": map(percent, rates),
        "Lift": map("{:.2f}".format, rates * cases.sum() / positives.sum()),
        f"{heading} so far": map(percent, cases.cumsum() / cases.sum()),
        "Positives so far": map(percent, positives.cumsum() / positives.sum()),
    }
    note = "A band has about a tenth of the cases, as far as ties allow. Lift is its rate over that of all."
    return table_of(f"Gains and lift on the {scored.name}", columns, note, bars=(3,))


def cutoff_table(card: Model) -> Table | None:
    """What comes of the cut-offs that can be picked for the chosen card."""
    if not (isinstance(card, ScorecardModel) and card.variables and card.candidate):
        return None
    cutoffs, step = card.candidate.cutoffs, 1 + len(card.candidate.cutoffs) // _MOST_CUTOFFS
    in_use = next((each for each in cutoffs if each.total >= card.cutoff), None)
    shown = [each for place, each in enumerate(cutoffs) if each is in_use or not place % step][::-1]
    kind = "held-out" if all(each.held_out for each in shown) else "training"
    figures = [(each.counts if kind == "training" else each.held_out).confusion.figures for each in shown]
    if in_use and kind == "held-out" and card.origin.held_out:  # the others have each fold's nearest cut-off
        figures[shown.index(in_use)] = card.origin.held_out.metrics.figures
    columns = {
        "From a total of": [str(each.total) for each in shown],
        "Probability": [percent(card.probability_at(each.total).item()) for each in shown],
    }
    for name in "flagged", "sensitivity", "specificity", "precision":
        columns[NAMES[name][0]] = [figure_text(name, each) for each in figures]
    note = f"The rates are {kind} ones. A star marks the cut-off in use, which --pick 'top<=10%' would move."
    return table_of("Other cut-offs", columns, note, marked=shown.index(in_use) if in_use else None)


def _cases_name(kind: Kind, results: Results) -> str:
    if kind == "held-out" and (estimate := results.model.origin.held_out):
        how = "by time" if estimate.split else counted(estimate.folds, "fold")
        return "Held out" if estimate.very_model else f"Held out, {how}"
    sampled = results.training and results.training.weights is not None
    return "Test data" if kind == "test" else "Training, a sample" if sampled else "Training"


def _remarks(results: Results) -> Iterator[str]:
    if (estimate := results.model.origin.held_out) and estimate.split:
        how = "" if estimate.very_model else ", from fits to earlier ones"
        yield f"Held-out figures are for {estimate.split}{how}."
    if "training" in results.metrics:
        yield "Training figures are optimistic."
    if [*results.metrics] == ["training"]:
        yield "There is no held-out estimate, so expect less on new data."
    yield from interval_sentence(results.model)
