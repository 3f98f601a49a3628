"""What users ask a model to respect: kept variables, edges and special values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from g3p.cards.terms import Kept
from g3p.data.bags import Bags, Label
from g3p.data.labels import find_label
from g3p.errors import G3PError, RuleError, suggestion, warn
from g3p.models.card_parser import bound_variable, parse_value
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.parsing import parse_rule
from g3p.settings import CardSettings

Keep = str | Rule | Sequence[Any] | None  # `refit` gives pairs of a class and a card's variable
Edges = Mapping[str, Sequence[float]] | None
Special = Sequence[float] | Mapping[str, Sequence[float]] | None


def typed_keep(keep: Keep, edges: Edges) -> list[tuple[Label | None, Kept]]:
    """Each kept variable, after the class whose card it is for if it names one."""
    found = list(map(_typed, [keep] if isinstance(keep, str | Rule) else () if keep is None else keep))
    for text, numbers in (edges or {}).items():
        if not (rising := _numbers(numbers, f"The edges of {text!r}")):
            raise G3PError(f"The edges of {text!r} must be at least one number.")
        cut = Variable(parse_value(text), (0,) * (len(rising) + 1), rising)
        found = [each for each in found if each[1].variable.subject != cut.subject]
        found.append((None, Kept(cut, only_edges=True)))
    return found


def kept_of(typed: list[tuple[Label | None, Kept]], bags: Bags, own: Any) -> list[Kept]:
    """Those for the card of one class, or for the only card, fitted to the data's columns."""
    wanted = (x for label, x in typed if None in (own, label) or find_label(label, [own]) is not None)
    bound = (x._replace(variable=bound_variable(x.variable, bags.columns, bags.tabular)) for x in wanted)
    kept = list(dict.fromkeys(bound))
    for variable in (each.variable for each in kept if each.variable.is_rule):
        held = int(variable.values(bags).sum())
        if min(held, len(bags) - held) < min(CardSettings.support, len(bags) / 10):
            share = f"{held:,} of the {len(bags):,} training {'rows' if bags.tabular else 'cases'}"
            message = f"The kept rule {variable.name!r} holds of {share}, so its points mean little."
            warn(message)
    return kept


def special_of(special: Special, bags: Bags) -> dict[str, Sequence[float]]:
    """By column. A plain list is for every numeric column, so an empty one turns recognition off."""
    numeric = [column.name for column in bags.of_kind("number")]
    if special is None:
        return {}
    given = special if isinstance(special, Mapping) else dict.fromkeys(numeric, special)
    for name in given.keys() - numeric:
        raise G3PError(f"special names {name!r}, which is no numeric column.{suggestion(name, numeric)}")
    return {name: _numbers(codes, "Special values") for name, codes in given.items()}


def _typed(given: Any) -> tuple[Label | None, Kept]:
    if isinstance(given, tuple):
        return given[0], Kept(replace(given[1], cases=(), rates=()))
    if isinstance(given, str):
        with suppress(RuleError):  # the error of a rule is the more telling
            return None, Kept(Variable(parse_value(given), ()))
    rule = parse_rule(given) if isinstance(given, str) else given
    return rule.then, Kept(Variable.rule(rule.condition, 1))


def _numbers(given: Any, what: str) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        if np.isfinite(numbers := np.unique(np.array(given, float))).all():
            return tuple(numbers.tolist())
    raise G3PError(f"{what} must be finite numbers, not {given!r}.")
