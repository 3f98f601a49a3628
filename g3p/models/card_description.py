"""A scorecard in words and tables, with the totals that it can come to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from g3p.data.table import counted
from g3p.metrics.estimates import amount
from g3p.models.card_model import AnyCard, CardModel, NumericCardModel, ScorecardModel
from g3p.models.model import Model, OneVsRestModel, members_of
from g3p.models.variables import Band, Points, Variable
from g3p.models.wording import Table, class_text, figures_text, percent, unit
from g3p.rules.printing import name_text, number_text
from g3p.runtime import pd

WEIGHTED = (
    "Class weights have moved the probabilities: they are not the risks in data like the training data."
)
_MOST_TOTALS = 20  # a longer table goes in variable.listing()
_BANDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_UNSHOWN = 0.0005  # a probability this near to 0 or 1 would print as a certainty


def subject(model: NumericCardModel) -> str:
    return name_text(model.origin.reading.get("label") or "label")


def size_sentence(model: AnyCard) -> str:
    variables = counted(len(model.variables), "variable")
    return f"It has {variables}, with {counted(model.size, 'comparison')} in all."


def training_sentence(model: AnyCard) -> str:
    if model.training is None:
        fitted = any(each.cases for each in model.variables)
        return "" if fitted else "It was typed or edited, and has no figures of its own."
    figures = figures_text(model.candidate.metrics_at(model.training).figures)
    return f"On the training {unit(model)}s, where its figures are optimistic: {figures}."


def working(model: AnyCard) -> str:
    start, what = ("0", "points") if isinstance(model, ScorecardModel) else ("the base value", "amount")
    return f"Start from {start}, and add the {what} of the band that applies in each variable."


def one_answer(model: AnyCard) -> str | None:
    """What there is to say of a card whose answer does not depend on the data."""
    if isinstance(model, NumericCardModel):
        answer = None if model.variables else number_text(model.base)
    else:
        sides = {total >= model.cutoff for total in possible_totals(model)}
        answer = class_text(model.classes[sides.pop()]) if len(sides) == 1 else None
    why = "" if model.variables else "No variable improved the card enough to be included. "
    return answer and f"{why}This model predicts {answer} for every {unit(model)}."


def cutoff_sentence(model: ScorecardModel) -> str:
    negative, positive = map(class_text, model.classes)
    return f"A total of {model.cutoff} or more means {positive}, and less means {negative}."


def scale_sentence(model: ScorecardModel) -> str | None:
    if not model.scale:
        return None
    (start, step), edge = model.scale_terms, number_text(model.score_at(model.cutoff).item())
    return (
        f"The score is {start} − {number_text(-step)} × total, and a score of {edge} or less means "
        f"{class_text(model.classes[1])}."
    )


def link(model: ScorecardModel) -> str:
    """The log-odds, exactly."""
    return number_text(model.intercept) + (
        f" + {number_text(model.slope)} × total" if model.variables else ""
    )


def points_text(model: AnyCard, points: Points) -> str:
    """Amounts line up at the decimal point."""
    if not points:
        return "0"
    if isinstance(model, NumericCardModel) and model.decimals <= 9:
        return f"{points:+.{model.decimals}f}"
    return f"{'+' * (points > 0)}{number_text(points)}"


def band_rows(model: AnyCard, variable: Variable) -> list[tuple[str, str, str, str]]:
    """Each band with its points, and its training cases and their rate if known. A rule shows only `yes`."""
    rate_text = amount if isinstance(model, NumericCardModel) else percent
    return [
        (
            text,
            points_text(model, points),
            "" if cases is None else f"{cases:,}",
            "" if rate is None else rate_text(rate),
        )
        for text, points, cases, rate in variable.listing()
    ][variable.is_rule :]


def bands_table(model: AnyCard) -> Table:
    """The card itself. A variable is named beside its first band."""
    numeric = isinstance(model, NumericCardModel)
    header: tuple[str, ...] = (
        "Variable",
        "Band",
        "Amount" if numeric else "Points",
        f"{unit(model)}s".title(),
        "Mean" if numeric else "Rate",
    )
    rows: list[tuple[str, ...]] = [
        ("" if place else each.name, *row)
        for each in model.variables
        for place, row in enumerate(band_rows(model, each))
    ]
    width = 3 + sum(any(row[column] for row in rows) for column in (3, 4))
    rate = (
        "mean is that of their labels"
        if numeric
        else f"rate is the share that are {class_text(model.classes[1])}"
    )
    note = f"The counts are of the training {unit(model)}s in each band{f', and the {rate}' * (width > 4)}."
    header, rows, note = header[:width], [row[:width] for row in rows], note * (width > 3)
    if isinstance(model, ScorecardModel) and model.scale:
        start, step = model.scale_terms
        scores = (f"{step * int(row[2]):z.12g}" for row in rows)
        header, rows = (*header, "Score"), [(*row, each) for row, each in zip(rows, scores, strict=True)]
        note = f"A score starts from {start}. {note}".strip()
    return Table("The scorecard", header, rows, note, texts=2, bars=(4,) * (width > 4))


def bands_frame(model: Model) -> pd.DataFrame:
    """A row for each band. With more than two classes, a column says whose card it is on."""
    rows = [
        (*card.classes[1:] * (card is not model), each.name, *band)
        for card in members_of(model)
        for each in card.variables
        for band in each.listing()
    ]
    frame = pd.DataFrame(
        rows, columns=["class"] * isinstance(model, OneVsRestModel) + ["variable", *Band._fields]
    )
    if isinstance(model, ScorecardModel) and model.scale:
        frame["score"] = (model.scale_terms[1] * frame["points"]).round(12) + 0.0
    return frame


def totals_table(model: ScorecardModel) -> Table:
    title = f"From the total to the probability of {class_text(model.classes[1])}"
    return Table(
        title, ("Total", "Probability"), [*probability_rows(model)], f"The log-odds are {link(model)}."
    )


def probability_rows(model: ScorecardModel) -> Iterator[tuple[str, str]]:
    """The totals that can occur, with their probabilities. No band crosses the cut-off."""
    totals = possible_totals(model)
    chances = dict(zip(totals, model.probability_at(totals).tolist(), strict=True))

    def band(total: int) -> tuple[bool, float]:
        if len(totals) > _MOST_TOTALS:
            return total >= model.cutoff, int(np.searchsorted(_BANDS, chances[total]))
        certain = not _UNSHOWN <= chances[total] < 1 - _UNSHOWN
        return total >= model.cutoff, np.copysign(np.inf, chances[total] - 0.5) if certain else total

    for _, grouped in groupby(totals, band):
        first, *_ = within = list(grouped)
        ends = dict.fromkeys([first, within[-1]])
        yield " to ".join(map(str, ends)), " to ".join(dict.fromkeys(_chance(chances[end]) for end in ends))


def _chance(probability: float) -> str:
    return {"0.000": "< 0.001", "1.000": "> 0.999"}.get(text := f"{probability:.3f}", text)


def possible_totals(model: CardModel) -> list[int]:
    """In rising order, if the variables vary freely."""
    totals = {0}
    for variable in model.variables:
        totals = {total + int(each) for total in totals for each in variable.points}
    return sorted(totals)
