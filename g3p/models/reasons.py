"""A case's reasons: the variables of a card that cost it most, in words and with its own values."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.errors import ModelError
from g3p.models.card_description import points_text
from g3p.models.card_model import AnyCard
from g3p.models.model import Model
from g3p.models.variables import Points, Variable
from g3p.records import replace
from g3p.rules.conditions import Condition, Quantified
from g3p.rules.names import as_written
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
    subject: Any = variable.subject
    cost = f" ({points_text(card, costs(variable)[band])})"
    if variable.is_rule:
        return Wording((variable.name if band else _denial(subject)) + cost)
    since = isinstance(subject, Call) and subject.function == "since"
    inner = subject.arguments[0] if since else subject
    if missing:
        return Wording(_absence(inner) + cost)
    if isinstance(subject, Aggregate) and subject.function == "count":
        return Wording("", f" {_rows(subject)}{cost}", f" {_rows(subject, one=True)}{cost}")
    factor = 100 if isinstance(subject, Aggregate) and subject.record.percent else 1
    exponents = (
        Decimal(repr(edge)).scaleb(2 * (factor > 1)).normalize().as_tuple() for edge in variable.edges
    )
    decimals = 1 + max(
        [0, *(-int(each.exponent) for each in exponents)]
    )  # one more than tells the bands apart
    if since and subject.unit:
        ending = f" since {_words(inner)}{cost}"
        return Wording("", f" {subject.unit}{ending}", f" {_singular(subject.unit)}{ending}", decimals)
    return Wording(f"{_words(subject)} is ", "%" * (factor > 1) + cost, None, decimals, factor)


def card_of(model: Model) -> AnyCard:
    if not isinstance(model, AnyCard):
        raise ModelError("Reasons and points need a single scorecard. `explain` gives any model's reasons.")
    return model


def check_count(count: int) -> None:
    if not 1 <= count <= _MOST_REASONS:
        raise ModelError(f"The number of reasons must be from 1 to {_MOST_REASONS}, not {count}.")


def ranked_reasons(card: AnyCard, bags: Bags, count: int) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
    """Cases × `count`: the places of the variables that cost each case most, and the reasons in words.

    A tie goes to the earlier variable. One that costs nothing has the place -1 and no words, unless it is
    the first, so that there is always a reason.
    """
    check_count(count)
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
        texts[cases, ranks] = _said(card, variable, bags, values[place][cases], bands[place][cases])
    return places, texts


def _said(card: AnyCard, variable: Variable, bags: Bags, values: Any, bands: Any) -> NDArray[np.object_]:
    subject: Any = variable.subject
    distinct, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    column = None if variable.is_rule else subject.result(bags.column)
    missing = column.is_missing(distinct) if column else np.zeros(len(distinct), bool)
    shown = (
        distinct
        if column is None or column.categories is None
        else np.take([*column.categories, ""], distinct)
    )
    keys = list(zip(bands[firsts].tolist(), missing.tolist(), strict=True))
    forms = {key: wording(card, variable, key[0], missing=key[1]) for key in set(keys)}
    return np.array([forms[key].said(each) for key, each in zip(keys, shown.tolist(), strict=True)], object)[
        inverse
    ]


def _denial(condition: Condition) -> str:
    if isinstance(condition, Quantified) and condition.kind in ("some", "no") and not condition.within:
        return condition_text(replace(condition, kind="no" if condition.kind == "some" else "some"))
    return f"not ({condition_text(condition)})"


def _absence(value: Value) -> str:
    """Most aggregates are missing only where they have nothing to work on."""
    if not isinstance(value, Aggregate) or value.function in ("gap", "std", "change", "share"):
        return f"{_words(value)} is missing"
    return f"no {_rows(value)}" if value.value is None else f"no {value_text(value.value)}{_filters(value)}"


def _words(value: Value) -> str:
    if (
        isinstance(value, Call)
        and value.arguments[1:]
        and not any(isinstance(each, Call) for each in value.arguments)
    ):
        return f" {value.record.words} ".join(map(_words, value.arguments))
    if not isinstance(value, Aggregate):
        return value_text(value)
    words = value.record.words.format(unit=value.unit or "time").lower()
    if value.value is None:
        return f"the {words} {_rows(value, one=value.record.gives == 'date')}"
    return f"the {words} {value_text(value.value)}{_filters(value)}"


def _rows(aggregate: Aggregate, *, one: bool = False) -> str:
    name = visible(aggregate.table or "rows")
    return (_singular(name) if one else name) + _filters(aggregate)


def _filters(aggregate: Aggregate) -> str:
    window, where = aggregate.window, aggregate.where
    recent = f" in the last {span_text(window).lower()}" if window else ""
    return recent + (f" where {condition_text(as_written(where, aggregate.table))}" if where else "")


def _singular(noun: str) -> str:
    return re.sub(r"(?<![isu])s$", "", re.sub(r"ies$", "y", noun))
