"""A scorecard in words and tables, with the totals that it can come to."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.data.table import counted
from g3p.metrics.estimates import amount
from g3p.models.card_model import AnyCard, CardModel, Item, NumericCardModel, ScorecardModel
from g3p.models.wording import Table, class_text, fraction, percent, unit
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    In,
    IsMissing,
    Or,
    Quantified,
    explicit,
    features_of,
    thresholds_of,
)
from g3p.rules.printing import condition_text, name_text, number_text
from g3p.rules.values import Field

WEIGHTED = (
    "Class weights have moved the probabilities: they are not the risks in data like the training data."
)
_MOST_TOTALS = 20  # a longer table goes in bands
_BANDS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_UNSHOWN = 0.0005  # a probability this near to 0 or 1 would print as a certainty
_MOST_COMBINATIONS = 100_000  # of related quantities' values; beyond it their lines count as unrelated
_Simple = Compare | Between | In | IsMissing
_Line = tuple[Condition, int]


def subject(model: NumericCardModel) -> str:
    return name_text(model.origin.reading.get("label") or "label")


def size_sentence(model: AnyCard) -> str:
    return f"It has {counted(len(model.items), 'rule')}, with {counted(model.size, 'comparison')} in all."


def training_sentence(model: AnyCard) -> str:
    figures: Any = model.training
    opening = f"On the training {unit(model)}s, where its figures are optimistic:"
    if figures is None:
        fitted = any(item.counts or item.cases is not None for item in model.items)
        return "" if fitted else "It was typed or edited, and has no figures of its own."
    if isinstance(model, NumericCardModel):
        errors = (
            f"{amount(figures.mae)}, against {amount(figures.baseline_mae)} for always predicting the mean"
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
    why = "" if model.items else "No rule improved the card enough to be included. "
    return answer and f"{why}This model predicts {answer} for every {unit(model)}."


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
    cases, columns = f"{unit(model)}s", dict[str, list[str]]()
    if isinstance(model, NumericCardModel):
        columns[cases.title()] = [f"{item.cases:,}" for item in model.items if item.cases is not None]
        note = f"The count is the number of training {cases} for which the rule holds."
    else:
        for positive in (True, False):
            columns[f"Of {class_text(model.classes[positive])}"] = [
                percent(
                    item.counts.sensitivity if (item.points > 0) == positive else 1 - item.counts.specificity
                )
                for item in model.items
                if item.counts
            ]
        note = f"The two shares say how often the rule holds on the training {cases} of each class."
    if any(len(each) < len(model.items) for each in columns.values()):
        columns, note = {}, ""
    rows = [
        (str(number), points_text(model, item), *figures, condition_text(item.rule.condition))
        for number, (item, *figures) in enumerate(zip(model.items, *columns.values(), strict=True), 1)
    ]
    header = ("No.", "Amount" if isinstance(model, NumericCardModel) else "Points", *columns, "Rule")
    return Table("The scorecard", header, rows, note, True)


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
    """In rising order. Lines about one quantity depend on each other; different quantities vary freely."""
    features = model.columns if model.tabular else features_of(model.schema)
    groups: list[tuple[set[Hashable], list[_Line]]] = []
    for item in model.items:
        condition = explicit(item.rule.condition, features)
        quantities, lines = {quantity for quantity, _ in _atoms(condition)}, [(condition, int(item.points))]
        for related in [group for group in groups if group[0] & quantities]:
            groups.remove(related)
            quantities, lines = quantities | related[0], lines + related[1]
        groups.append((quantities, lines))
    totals = {0}
    for sums in (sums for _, lines in groups for sums in _sums(lines)):
        totals = {total + each for total in totals for each in sums}
    return sorted(totals)


def _sums(lines: list[_Line]) -> list[set[int]]:
    """What related lines can come to together, as one set; or else a set for each line."""
    predicates: dict[Hashable, list[_Simple]] = {}
    for quantity, predicate in dict.fromkeys(atom for each, _ in lines for atom in _atoms(each)):
        predicates.setdefault(quantity, []).append(predicate)
    outcomes = [_outcomes(each) for each in predicates.values()]
    if (count := math.prod(map(len, outcomes))) > _MOST_COMBINATIONS:
        return [{0, points} for _, points in lines]
    truth, combination = dict[Hashable, NDArray[np.bool_]](), np.arange(count)
    for (quantity, asked), table in zip(predicates.items(), outcomes, strict=True):
        combination, row = np.divmod(combination, len(table))
        truth |= {(quantity, each): table[row, place] for place, each in enumerate(asked)}

    def holds(node: Condition) -> Any:
        if isinstance(node, And | Or):
            return reduce(np.logical_and if isinstance(node, And) else np.logical_or, map(holds, node.parts))
        return truth[_atoms(node)[0]] != (isinstance(node, Quantified) and node.kind == "no")

    return [set(np.unique(sum(points * holds(each) for each, points in lines)).tolist())]


def _atoms(node: Condition) -> list[tuple[Hashable, _Simple]]:
    """The quantities with one value per case that a condition depends on, each with a predicate on it."""
    match node:
        case And() | Or():
            return [atom for part in node.parts for atom in _atoms(part)]
        case Compare() | Between() | In() | IsMissing():
            return [(node.value, node)]
        case Quantified(kind="no"):
            return _atoms(replace(node, kind="some"))
        case Quantified("some" | "every", Compare() as inner) if thresholds_of(inner):  # of an extreme
            return [(replace(node, condition=replace(inner, operator=inner.operator[0], constant=0)), inner)]
        case Quantified(kind, amount=float() | int() as number):
            return [
                (replace(node, amount=None), Compare(Field(""), "<=" if kind == "most" else ">=", number))
            ]
    return [(node, IsMissing(Field("")))]  # it is its own quantity, which is true or false


def _outcomes(predicates: Sequence[_Simple]) -> NDArray[np.bool_]:
    """The ways in which some predicates on one quantity can turn out, a row for each."""
    plain = [replace(each, value=Field("")) for each in predicates]
    named = tuple({category for each in plain for use in each.uses for category in use.categories})
    if named:  # the last code stands for any other category
        column, values = Column("", named), np.arange(MISSING_CATEGORY, len(named) + 1, dtype=float)
    else:
        marks = [getattr(each, name) for each in predicates for name in each.thresholds]
        beside = [math.nextafter(mark, way) for mark in marks for way in (-math.inf, math.inf)]
        column, values = Column(""), np.array([math.nan, 0, *marks, *beside])
    return np.unique(np.column_stack([each.passes(values, column) for each in predicates]), axis=0)
