"""A scorecard in words and tables, and the lines of its text that are the model. The rest is comment."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any

import numpy as np
from msgspec.structs import astuple

from g3p.arrays import pd
from g3p.data.columns import Column
from g3p.errors import counted
from g3p.models.base import Respected
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.model import Model, members_of
from g3p.models.variables import Band, Points, Variable
from g3p.models.wording import Table, aligned, amount, class_text, figures_text, percent, unit
from g3p.records import Record, encode, replace
from g3p.rules.printing import label_text, name_text, number_text

REST = "the rest"
_WEIGHTED = (
    "Class weights have moved the probabilities: they are not the risks in data like the training data."
)
_EXTREMES = {"0.000": "< 0.001", "1.000": "> 0.999"}
_MARGIN = 70  # the figures of shorter lines stand in a column
_MOST_TOTALS = 20  # more are listed in ranges, which end at these probabilities
_PROBABILITIES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class DataLine(Record, omit_defaults=True):
    """What it takes to read new data as the training data was read, and to fit the card again."""

    tabular: bool | None = None
    reading: dict[str, Any] = {}  # noqa: RUF012  # msgspec copies it
    columns: tuple[str | Column, ...] = ()  # a bare name is a column of numbers
    respected: dict[Respected, Any] | None = None  # None: the release that wrote it did not record them
    usual_cutoff: int | None = None  # any other is the user's choice
    picked: tuple[int, dict[str, float]] | None = None
    question: str = ""


def is_card(text: str) -> bool:
    return bool(re.search(r"(?i)(^|[\r\n])[ \t\ufeff]*(scorecard for |log-odds:|base value:)", text))


def subject(card: AnyCard) -> str:
    label = card.origin.reading.get("label") or "label"
    return class_text(card.classes[1]) if card.classes else name_text(label)


def introduction(card: AnyCard, member: bool) -> Iterator[str]:
    """How to use the card. A `member` is one class's against the rest, and so does not decide alone."""
    if card.variables:
        start, what = ("0", "points") if card.classes else ("the base value", "amount")
        variables, size = counted(len(card.variables), "variable"), counted(card.size, "comparison")
        yield f"It has {variables}, with {size} in all."
        yield f"Start from {start}, and add the {what} of the band that applies in each variable."
    else:
        yield "No variable improved the card enough to be included."
    if not member and (answer := _only_answer(card)):
        yield f"This model predicts {answer} for every {unit(card)}."


def decision(card: AnyCard, member: bool) -> Iterator[str]:
    """How the total becomes an answer."""
    if isinstance(card, NumericCardModel):
        yield f"The base value is {number_text(card.base)}."
        return
    if not member and not _only_answer(card):
        negative, positive = map(class_text, card.classes)
        yield f"A total of {card.cutoff} or more means {positive}, and less means {negative}."
    if card.scale:
        yield _scale_sentence(card)
    if card.weighted:
        yield _WEIGHTED


def training_sentence(card: AnyCard) -> str:
    if card.training is None:
        fitted = any(each.cases for each in card.variables)
        return "" if fitted else "It was typed or edited, and has no figures of its own."
    figures = figures_text(card.candidate.metrics_at(card.training).figures)
    return f"On the training {unit(card)}s, where its figures are optimistic: {figures}."


def _only_answer(card: AnyCard) -> str | None:
    if isinstance(card, NumericCardModel):
        return None if card.variables else number_text(card.base)
    sides = {total >= card.cutoff for total in possible_totals(card)}
    return class_text(card.classes[sides.pop()]) if len(sides) == 1 else None


def _scale_sentence(card: ScorecardModel) -> str:
    (start, step), edge = card.scale_terms, number_text(card.score_at(card.cutoff).item())
    return f"The score is {start} − {number_text(-step)} × total, and {edge} or less means {subject(card)}."


def _link(card: ScorecardModel) -> str:
    """The log-odds, exactly."""
    return number_text(card.intercept) + (f" + {number_text(card.slope)} × total" if card.variables else "")


def points_text(card: AnyCard, points: Points) -> str:
    """Amounts line up at the decimal point."""
    if points and isinstance(card, NumericCardModel) and card.decimals <= 9:
        return f"{points:+.{card.decimals}f}"
    return f"{'+' * (points > 0)}{number_text(points)}"


def _band_rows(card: AnyCard, variable: Variable) -> Iterator[tuple[str, ...]]:
    """Each band with its points, and its training cases and their rate if known. A rule shows only `yes`."""
    for text, points, cases, rate in variable.listing()[variable.is_rule :]:
        shown = "" if rate is None else percent(rate) if card.classes else amount(rate)
        yield text, points_text(card, points), "" if cases is None else f"{cases:,}", shown


def bands_table(card: AnyCard) -> Table:
    """The card itself. A variable is named beside its first band."""
    worth, rate = ("Points", "Rate") if card.classes else ("Amount", "Mean")
    rows = [
        ("" if place else each.name, *row)
        for each in card.variables
        for place, row in enumerate(_band_rows(card, each))
    ]
    width = 3 + sum(any(row[column] for row in rows) for column in (3, 4))
    header = ("Variable", "Band", worth, f"{unit(card)}s".title(), rate)[:width]
    rated = f"the rate is the share that are {subject(card)}" if card.classes else "the mean is of labels"
    note = f"The counts are of the training {unit(card)}s in each band{f', and {rated}' * (width > 4)}."
    rows, note = [row[:width] for row in rows], note * (width > 3)
    if isinstance(card, ScorecardModel) and card.scale:
        start, step = card.scale_terms
        header, rows = (*header, "Score"), [(*row, f"{step * int(row[2]):z.12g}") for row in rows]
        note = f"A score starts from {start}. {note}".strip()
    return Table("The scorecard", header, rows, note, texts=2, bars=(4,) * (width > 4))


def bands_frame(model: Model) -> "pd.DataFrame":
    """A row for each band. With more than two classes, a column says whose card it is on."""
    rows = [
        (card.classes and card.classes[1], each.name, *band)
        for card in members_of(model)
        for each in card.variables
        for band in each.listing()
    ]
    frame = pd.DataFrame(rows, columns=["class", "variable", *Band._fields])
    if isinstance(model, ScorecardModel) and model.scale:
        frame["score"] = (model.scale_terms[1] * frame["points"]).round(12) + 0.0
    return frame if len(model.classes) > 2 else frame.drop(columns="class")


def possible_totals(card: ScorecardModel) -> list[int]:
    """In rising order, if the variables vary freely."""
    lowest, reached = 0, 1  # a bit for each total from the lowest; a set would be slow on a huge card
    for points in ([*map(int, variable.points)] for variable in card.variables):
        lowest += (least := min(points))
        reached = reduce(or_, (reached << (each - least) for each in set(points)))
    return [lowest + place for place, bit in enumerate(reversed(f"{reached:b}")) if bit == "1"]


def totals_table(card: ScorecardModel) -> Table:
    """The totals that can occur, with their probabilities. No range of totals crosses the cut-off."""
    totals, rows = possible_totals(card), []
    chances = card.probability_at(totals)
    shown = (_EXTREMES.get(text := f"{each:.3f}", text) for each in chances.tolist())
    texts = dict(zip(totals, shown, strict=True))
    ranges = dict(zip(totals, np.searchsorted(_PROBABILITIES, chances), strict=True))
    groups = ranges if len(totals) > _MOST_TOTALS else texts
    for _, (first, *others) in groupby(totals, lambda total: (total >= card.cutoff, groups[total])):
        ends = [first, *others[-1:]]
        rows.append((" to ".join(map(str, ends)), " to ".join(dict.fromkeys(texts[end] for end in ends))))
    title = f"From the total to the probability of {subject(card)}"
    return Table(title, ("Total", "Probability"), rows, f"The log-odds are {_link(card)}.")


def paragraphs(card: AnyCard, member: bool) -> list[list[str]]:
    """The lines that say what the card predicts: its title, and then its variables and their link."""
    if isinstance(card, NumericCardModel):
        limits = ["Range: {} to {}".format(*map(number_text, card.limits))] if card.limits else []
        base = [f"Base value: {number_text(card.base)}", *limits]
        return [[f"Scorecard for {subject(card)}"], base, variable_lines(card)]
    (negative, positive), link = map(label_text, card.classes), []
    if not member and (card.moved_cutoff is not None or not _only_answer(card)):
        link.append(f"Cut-off: a total of {card.cutoff} or more means {positive}, and less means {negative}.")
    link += [f"Log-odds: {_link(card)}", *[_WEIGHTED] * card.weighted]
    if card.scale:
        score, odds, double = map(number_text, astuple(card.scale))
        link.append(f"Scale: {score} at odds of {odds} to 1, doubling every {double}")
        link.append(f"# {_scale_sentence(card)}")
    title = f"Scorecard for {positive}, against {REST if member else negative}"
    return [[title], variable_lines(card), link]


def variable_lines(card: AnyCard) -> list[str]:
    """The first is their heading. That and the training figures are comments."""
    _, _, worth, *figures = (each for each in bands_table(card).header if each != "Score")
    rows = [("# No.", worth, "Variable and band", *figures), *_rows(card)]
    lines = aligned([row[:3] for row in rows], ragged=True)
    if figures:
        margin = max(len(line) for line in lines if len(line) <= _MARGIN and " BY " not in line)
        notes = aligned([row[3 : 3 + len(figures)] for row in rows], ragged=False)
        lines = [f"{a:{margin}}  # {b}" if b else a for a, b in zip(lines, notes, strict=True)]
    return lines if card.variables else []


def _rows(card: AnyCard) -> Iterator[tuple[str, ...]]:
    for number, each in enumerate(card.variables, 1):
        if not each.is_rule:
            yield str(number), "", f"BY {each.name}", "", ""
        for text, points, *figures in _band_rows(card, each):
            said = (str(number), points, f"IF {each.name}") if each.is_rule else ("", points, f"  {text}")
            yield *said, *figures


def data_of(model: Model) -> Any:
    """Its `DataLine`, as JSON."""
    schema = (replace(each, profile=None) for each in model.schema)
    columns = tuple(each.name if each == Column(each.name) else each for each in schema)
    origin, cutoffs = model.origin, (getattr(model, name, None) for name in ("usual_cutoff", "picked"))
    data: Any = model.tabular, dict(origin.reading), columns, origin.respected, *cutoffs, origin.question
    return encode(DataLine(*data))


def check(model: Model) -> str:
    """Eight digits that change with any edit that changes a prediction. Released cards hold them too."""
    said = []
    for card in (each for each in members_of(model) if each.variables):
        heading = ("# No.", "Points" if card.classes else "Amount", "Rule")
        lines = aligned([heading, *(row[:3] for row in _rows(card))], ragged=True)
        link = (_link(card), card.cutoff) if card.classes else card.base + 0.0
        said.append((lines, link, *filter(None, [encode(card.scale if card.classes else card.limits)])))
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:8]
