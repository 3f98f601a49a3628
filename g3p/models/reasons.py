"""A case's reasons: the variables of a card that cost it most, in words and with its own values."""

import re
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from g3p.arrays import Array, Integers
from g3p.data.bags import Bags
from g3p.errors import ModelError
from g3p.models.card_model import AnyCard
from g3p.models.card_text import points_text
from g3p.models.model import Model
from g3p.models.variables import Points, Variable, decimals_of, missing_without_rows
from g3p.records import replace
from g3p.rules.conditions import Condition, Quantified
from g3p.rules.editing import as_written
from g3p.rules.printing import condition_text, number_text, span_text, value_text, visible
from g3p.rules.values import Aggregate, Call, Value

_MOST_REASONS = 100
NO_VARIABLES = "the card has no variables"


class Wording(NamedTuple):
    """The reason for one band: `before`, the case's value, and `after`."""

    before: str
    after: str | None = None  # None where `before` is the whole reason
    after_one: str | None = None  # in place of `after`, where the value comes to 1
    decimals: int = 0  # to which a number is rounded, half away from zero; trailing zeros are dropped
    factor: int = 1  # by which it is first multiplied: 100 for a share

    def said(self, value: float | str) -> str:
        if self.after is None:
            return self.before
        if isinstance(value, str):
            return f"{self.before}{visible(value)}{self.after}"
        scale = 10.0**self.decimals
        rounded = np.copysign(np.floor(abs(value * self.factor) * scale + 0.5) / scale, value)
        return f"{self.before}{number_text(rounded)}{(rounded == 1 and self.after_one) or self.after}"


def costs(variable: Variable) -> list[Points]:
    """For each band, the points that it has beyond the variable's lowest."""
    return [type(each)(f"{each - min(variable.points):.12g}") for each in variable.points]


def wording(card: AnyCard, variable: Variable, band: int, *, missing: bool = False) -> Wording:
    """`missing` says whether the case's value is, since that may share a band with other values."""
    subject, cost = variable.subject, f" ({points_text(card, costs(variable)[band])})"
    if variable.is_rule:
        return Wording((variable.name if band else _denial(subject)) + cost)
    if missing:
        empty = missing_without_rows(subject)
        return Wording((f"no {_rows(empty)}" if empty else f"{_words(subject)} is missing") + cost)
    if isinstance(subject, Aggregate) and subject.function == "count":
        return Wording("", f" {_rows(subject)}{cost}", f" {_rows(subject, one=True)}{cost}")
    decimals = decimals_of(*variable.edges) + 1  # one more than tells the bands apart
    if isinstance(subject, Call) and subject.function == "since" and subject.unit:
        ending = f" since {_words(subject.arguments[0])}{cost}"
        return Wording("", f" {subject.unit}{ending}", f" {_singular(subject.unit)}{ending}", decimals)
    if isinstance(subject, Aggregate) and subject.record.percent:
        return Wording(f"{_words(subject)} is ", f"%{cost}", None, max(decimals - 2, 1), 100)
    return Wording(f"{_words(subject)} is ", cost, None, decimals)


def card_of(model: Model, reasons: int = 1) -> AnyCard:
    """The model, if it can give its points and so many reasons."""
    if not isinstance(model, AnyCard):
        raise ModelError("Reasons and points need a single scorecard. `explain` gives any model's reasons.")
    if not 1 <= reasons <= _MOST_REASONS:
        raise ModelError(f"The number of reasons must be from 1 to {_MOST_REASONS}, not {reasons}.")
    return model


def ranked_reasons(card: AnyCard, bags: Bags, count: int) -> tuple[Integers, Array]:
    """Cases × `count`: the places of the variables that cost each case most, and the reasons in words.

    A tie goes to the earlier variable. One that costs nothing has the place -1 and no words, unless it is
    the first, so that there is always a reason.
    """
    places, texts = np.full((len(bags), count), -1), np.full((len(bags), count), "", object)
    if not card.variables:
        texts[:, 0] = NO_VARIABLES
        return places, texts
    values = [each.values(bags) for each in card.variables]
    bands = [each.bands(bags, found) for each, found in zip(card.variables, values, strict=True)]
    lost = np.column_stack([np.take(costs(each), at) for each, at in zip(card.variables, bands, strict=True)])
    order = np.argsort(-lost, axis=1, kind="stable")[:, :count]
    given = (np.take_along_axis(lost, order, 1) > 0) | (np.arange(order.shape[1]) == 0)
    places[:, : order.shape[1]] = np.where(given, order, -1)
    for place, variable in enumerate(card.variables):
        cases, ranks = np.nonzero(places == place)
        texts[cases, ranks] = _said(card, variable, bags, values[place][cases])
    return places, texts


def _said(card: AnyCard, variable: Variable, bags: Bags, values: Array) -> Array:
    """The reason for each of some values of a variable."""
    distinct, places = np.unique(values, return_inverse=True)
    worded = cache(partial(wording, card, variable))
    bands, missing = variable.bands(bags, distinct), np.zeros(len(distinct), bool)
    if not variable.is_rule:
        missing = (column := variable.subject.result(bags.column)).is_missing(distinct)
        distinct = distinct if column.categories is None else np.take([*column.categories, ""], distinct)
    found = zip(distinct.tolist(), bands.tolist(), missing.tolist(), strict=True)
    return np.array([worded(band, missing=lacks).said(value) for value, band, lacks in found], object)[places]


def _denial(condition: Condition) -> str:
    if isinstance(condition, Quantified) and condition.kind in ("some", "no") and not condition.within:
        return condition_text(replace(condition, kind="no" if condition.kind == "some" else "some"))
    return f"not ({condition_text(condition)})"


def _words(value: Value) -> str:
    match value:
        case Call(_, (left, right)) if not isinstance(left, Call) and not isinstance(right, Call):
            return f"{_words(left)} {value.record.words} {_words(right)}"
        case Aggregate(_, of):
            words = value.record.words.format(unit=value.unit or "time").lower()
            what = value_text(of) + _filters(value) if of else _rows(value, one=value.record.gives == "date")
            return f"the {words} {what}"
    return value_text(value)


def _rows(aggregate: Aggregate, *, one: bool = False) -> str:
    """The rows that go into an aggregate."""
    name = visible(aggregate.table or "rows")
    having = f" with {value_text(aggregate.value)}" if aggregate.value else ""
    return (_singular(name) if one else name) + having + _filters(aggregate)


def _filters(aggregate: Aggregate) -> str:
    window, where = aggregate.window, aggregate.where
    recent = f" in the last {span_text(window).lower()}" if window else ""
    return recent + (f" where {condition_text(as_written(where, aggregate.table))}" if where else "")


def _singular(noun: str) -> str:
    return re.sub(r"(?<![isu])s$", "", re.sub(r"ies$", "y", noun))
