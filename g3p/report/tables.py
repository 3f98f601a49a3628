"""A model's results as sentences and tables, which the page, the notebook and the terminal each set."""

from collections.abc import Iterator

import numpy as np

from g3p.data.table import counted
from g3p.metrics.histograms import TOP
from g3p.models.card_model import ScorecardModel
from g3p.models.description import interval_sentence
from g3p.models.wording import MAIN, NAMES, Table, amount, class_text, figure_text, percent, unit
from g3p.report.results import Evidence, Kind, Scored
from g3p.rules.printing import label_text

_MOST_CUTOFFS = 16


def headline(evidence: Evidence) -> str:
    """What the model achieves, in one sentence, on the fairest cases."""
    if not evidence.results:
        return ""
    (kind, found), model = next(iter(evidence.results.items())), evidence.model
    figures, units = found.figures, f"{unit(model)}s"
    where = f"Of the {found.cases:,} {kind} {units}"
    if not found.confusion:
        errors = f"{amount(figures['mae'])} on average, against {amount(figures['baseline_mae'])}"
        return f"On the {found.cases:,} {kind} {units}, it is off by {errors} for always predicting the mean."
    if len(model.classes) > 2:
        usual = f"{found.confusion.commonest:.0%} for always predicting the commonest class"
        return f"{where}, it gets {figures['accuracy']:.0%} right, against {usual}."
    counts, those = found.confusion.against_rest(1), f"those that are {class_text(model.classes[1])}"
    if not 0 < (rate := (counts.tp + counts.fn) / found.confusion.cases) < 1:
        return f"{where}, which are all of one class, it flags {percent(counts.flagged)}."
    if "top" in figures and rate < 2.5 * TOP:  # a commoner class could not fit in the top
        return f"{where}, the top {TOP:.0%} holds {figures['top']:.0%} of {those}."
    rates = f"which hold {counts.sensitivity:.0%} of {those} and {1 - counts.specificity:.0%} of the others"
    return f"{where}, it flags {counts.flagged:.0%}, {rates}."


def performance_table(evidence: Evidence) -> Table | None:
    """The main figures, with a row for each kind of cases."""
    if not (found := evidence.results):
        return None
    names = [name for name in MAIN if any(name in each.figures for each in found.values())]
    rows = [
        (_cases_name(kind, evidence), f"{each.cases:,}", *(figure_text(name, each.figures) for name in names))
        for kind, each in found.items()
    ]
    header = ("", f"{unit(evidence.model).title()}s", *(NAMES[name][1] for name in names))
    return Table("Results", header, rows, " ".join(_remarks(evidence)), texts=1)


def metrics_table(evidence: Evidence) -> Table | None:
    """Every figure, with its interval on the cases that had no part in the fit."""
    if not (found := evidence.results):
        return None

    def cell(name: str, kind: Kind) -> str:
        ends = () if kind == "training" else evidence.scored.get(kind, found[kind]).intervals.get(name, ())
        span = " to ".join(figure_text(name, {name: end}) for end in ends)
        return figure_text(name, found[kind].figures) + f" ({span})" * (bool(span) and "n/a" not in span)

    names = [name for name in NAMES if any(name in each.figures for each in found.values())]
    rows = [(f"{unit(evidence.model).title()}s", *(f"{each.cases:,}" for each in found.values()))]
    rows += [(NAMES[name][0], *(cell(name, kind) for kind in found)) for name in names]
    drawn = [each for kind, each in evidence.scored.items() if kind != "training" and each.outcomes]
    notes = ["Brackets hold 95% intervals."] * ([*found] != ["training"])
    notes += [f"For the {' and '.join(each.name for each in drawn)}, they resample whole ids."] * bool(drawn)
    notes += ["A calibration slope below 1 means that predictions are too extreme."] * ("slope" in names)
    header = ("", *(_cases_name(kind, evidence) for kind in found))
    return Table("", header, rows, " ".join([*notes, *_remarks(evidence)]), texts=1)


def confusion_table(evidence: Evidence) -> Table | None:
    kind, found = next(iter(evidence.results.items()), (None, None))
    if found is None or found.confusion is None:
        return None
    names = list(map(label_text, evidence.model.classes))
    rows = [
        (name, *(f"{each:,.0f}" for each in row))
        for name, row in zip(names, found.confusion.cells, strict=True)
    ]
    header = ("Actual", *(f"Predicted {name}" for name in names))
    return Table(f"Decisions on the {kind} {unit(evidence.model)}s", header, rows, texts=1)


def gains_table(scored: Scored) -> Table | None:
    if (ranking := scored.ranking) is None or len(starts := ranking.band_starts()) < 2:
        return None
    predicted, rates, cases = (each[::-1] for each in ranking.calibration())
    lowest, found = ranking.values[starts][::-1], rates * cases
    shares = lowest, predicted, rates, cases.cumsum() / cases.sum(), found.cumsum() / found.sum()
    low, *others = ([percent(each) for each in column] for column in shares)
    lifts = (f"{each:.2f}" for each in rates * cases.sum() / found.sum())
    rows = list(zip(low, (f"{each:,.0f}" for each in cases), *others[:2], lifts, *others[2:], strict=True))
    units = f"{unit(scored.models[0]).title()}s"
    header = ("Probability from", units, "Predicted", "Rate", "Lift", f"{units} so far", "Positives so far")
    note = (
        "Each band has about a tenth of the cases, as far as ties allow. Lift is its rate over that of all."
    )
    return Table(f"Gains and lift on the {scored.name}", header, rows, note, bars=(3,))


def cutoff_table(card: ScorecardModel) -> Table:
    """What comes of the cut-offs that can be picked for the chosen card."""
    cutoffs = card.candidate.cutoffs
    in_use = next((each for each in cutoffs if each.total >= card.cutoff), None)
    shown = [
        each
        for n, each in enumerate(cutoffs)
        if each is in_use or not n % (1 + len(cutoffs) // _MOST_CUTOFFS)
    ]
    kind, names = "held-out" if all(each.held_out for each in shown) else "training", MAIN[2:6]
    rows = [
        (
            str(each.total),
            percent(card.probability_at(each.total).item()),
            *(figure_text(n, found) for n in names),
        )
        for each in shown[::-1]
        for found in [(each.counts if kind == "training" else each.held_out).confusion.figures]
    ]
    marked = shown[::-1].index(in_use) if in_use else None
    note = f"The rates are {kind} ones. A star marks the cut-off in use, which --pick 'top<=10%' would move."
    header = ("From a total of", "Probability", *(NAMES[name][0] for name in names))
    return Table("Other cut-offs", header, rows, note, marked=marked)


def bar_lengths(table: Table) -> dict[int, list[int]]:
    """For each column that is drawn, its numbers in percent of the width. All have one scale."""
    texts = [
        [row[column].rstrip("%").replace(",", "") or "nan" for row in table.rows] for column in table.bars
    ]
    numbers = np.array(texts, float)
    low, high = np.nanmin(numbers, initial=0), np.nanmax(numbers, initial=0)
    lengths = np.nan_to_num(100 * (numbers - low) / (high - low or 1)).round().astype(int)
    return dict(zip(table.bars, lengths.tolist(), strict=True))


def _cases_name(kind: Kind, evidence: Evidence) -> str:
    if kind == "held-out" and (estimate := evidence.model.origin.held_out):
        how = "by time" if estimate.split else counted(estimate.folds, "fold")
        return "Held out" if estimate.very_model else f"Held out, {how}"
    training = evidence.training
    sampled = training and (training.sampled_from or training.data.weights is not None)
    return "Test data" if kind == "test" else "Training, a sample" if sampled else "Training"


def _remarks(evidence: Evidence) -> Iterator[str]:
    estimate = evidence.model.origin.held_out
    if estimate and estimate.split:
        how = "" if estimate.very_model else ", from fits to earlier ones"
        yield f"Held-out figures are for {estimate.split}{how}."
    if [*evidence.results] == ["training"]:
        yield "Training figures are optimistic. There is no held-out estimate, so expect less on new data."
    elif "training" in evidence.results:
        yield "Training figures are optimistic."
    yield from interval_sentence(evidence.model)
