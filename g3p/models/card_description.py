"""A card in words and tables."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from g3p.data.table import counted
from g3p.metrics.estimates import amount
from g3p.models.card import Item
from g3p.models.numeric_card import NumericCardModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.totals import possible_totals
from g3p.models.wording import Table, class_text, fraction, percent, unit
from g3p.rules.printing import condition_text, name_text, number_text

AnyCard = ScorecardModel | NumericCardModel
WEIGHTED = (
    "Class weights have moved the probabilities: they are not the risks in data like the training data."
)
_MOST_TOTALS = 20  # a longer table goes in bands
_BANDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_UNSHOWN = 0.0005  # a probability this near to 0 or 1 would print as a certainty


def subject(model: NumericCardModel) -> str:
    return name_text(model.origin.reading.get("label") or "label")


def size_sentence(model: AnyCard) -> str:
    return f"It has {counted(len(model.items), 'rule')}, with {counted(model.size, 'comparison')} in all."


def training_sentence(model: AnyCard) -> str:
    figures: Any = model.training
    opening = f"On the training {unit(model)}s, which flatter it:"
    if figures is None:
        fitted = any(item.counts or item.cases is not None for item in model.items)
        return "" if fitted else "It was typed or edited, and has no figures of its own."
    if isinstance(model, NumericCardModel):
        errors = (
            f"{amount(figures.mae)}, against {amount(figures.baseline_mae)} for always answering the mean"
        )
        return f"{opening} R² {fraction(figures.r2 or 0)} and mean absolute error {errors}."
    rates = f"sensitivity {percent(figures.sensitivity)}, specificity {percent(figures.specificity)}"
    return f"{opening} {rates}, AUC {fraction(model.candidate.auc)}, log loss {model.candidate.log_loss:.3f}."


def working(model: AnyCard) -> str:
    if isinstance(model, ScorecardModel):
        return "Start from 0, and add the points of each rule that holds."
    return "Start from the base value, and add the amount of each rule that holds."


def one_answer(model: AnyCard) -> str | None:
    """What there is to say of a card whose answer does not depend on the data."""
    if isinstance(model, NumericCardModel):
        answer = None if model.items else number_text(model.base)
    else:
        sides = {total >= model.cutoff for total in possible_totals(model)}
        answer = class_text(model.classes[sides.pop()]) if len(sides) == 1 else None
    why = "" if model.items else "No rule earned a place on the card. "
    return answer and f"{why}Every {unit(model)} gets one answer, whatever it holds: {answer}."


def cutoff_sentence(model: ScorecardModel) -> str:
    negative, positive = map(class_text, model.classes)
    return f"A total of {model.cutoff} or more means {positive}, and less means {negative}."


def link(model: ScorecardModel) -> str:
    """The log-odds, exactly."""
    return number_text(model.intercept) + (f" + {number_text(model.slope)} × total" if model.items else "")


def points_text(model: AnyCard, item: Item) -> str:
    """Amounts line up at the decimal point."""
    if isinstance(model, NumericCardModel) and model.decimals <= 9:
        return f"{item.points:+.{model.decimals}f}"
    return f"{'+' * (item.points >= 0)}{number_text(item.points)}"


def lines_table(model: AnyCard) -> Table:
    """The lines, with how often each held in training if that is known."""
    support: list[tuple[str, ...]]
    if isinstance(model, NumericCardModel):
        names, support = (
            ("Amount", f"{unit(model).title()}s"),
            [(f"{i.cases:,}",) for i in model.items if i.cases is not None],
        )
        note = f"The count is of the training {unit(model)}s of which the rule holds."
    else:
        names = ("Points", *(f"Of {class_text(label)}" for label in model.classes[::-1]))  # type: ignore[assignment]
        support = [_shares(item) for item in model.items if item.counts]
        note = f"The two shares say how often the rule holds on the training {unit(model)}s of each class."
    known = len(support) == len(model.items)
    rows = [
        (
            str(place + 1),
            points_text(model, item),
            *(support[place] if known else ()),
            condition_text(item.rule.condition),
        )
        for place, item in enumerate(model.items)
    ]
    return Table("The scorecard", ("No.", *(names if known else names[:1]), "Rule"), rows, note * known, True)


def _shares(item: Item) -> tuple[str, ...]:
    assert item.counts
    shares = item.counts.sensitivity, 1 - item.counts.specificity
    return tuple(map(percent, shares if item.points > 0 else shares[::-1]))


def totals_table(model: ScorecardModel) -> Table:
    title = f"From the total to the probability of {class_text(model.classes[1])}"
    return Table(
        title, ("Total", "Probability"), list(probability_rows(model)), f"The log-odds are {link(model)}."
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
