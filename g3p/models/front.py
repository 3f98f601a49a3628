"""A model's front: its table, and picking another rule or card from it with no new search."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from g3p.errors import RuleError, suggestion
from g3p.models.card_model import Card, CardModel, NumericCard, Scale, ScorecardModel
from g3p.models.model import Candidate, Model, OneVsRestModel, members_of
from g3p.records import replace
from g3p.rules.printing import condition_text, number_text
from g3p.runtime import pd

_TABLE_RATES = ("sensitivity", "specificity", "accuracy")
_RATES = (*_TABLE_RATES, "precision")
_MAXIMUMS = ("max_size", "max_variables")
_COSTS = ("cost_fp", "cost_fn")
_CUTOFFS = ("cutoff", "probability")  # each names a card's cut-off outright
# Each keyword of `pick`, as the command line spells it.
_SPELLINGS = {
    **{f"min_{rate}": (rate, ">=") for rate in _RATES},
    "max_size": ("size", "<="),
    "max_variables": ("variables", "<="),
    "top": ("top", "<="),
    "cutoff": ("total", ">="),
    "probability": ("probability", ">="),
    **{name: (name, "=") for name in _COSTS},
}
_Limits = dict[str, float]


def pick(model: Model, index: int | None = None, **constraints: float | None) -> Any:
    """The model with another of its candidates: the one at `index`, or the best that meets the constraints.

    `min_sensitivity` gives the most specific choice. `min_specificity`, `min_precision` and `top`, the
    greatest share of the cases to flag, give the most sensitive. `cost_fp` and `cost_fn`, the costs of a
    false positive and a false negative, give the cheapest, and anything else the best balanced accuracy. All
    are judged on the training cases. For a card they move the cut-off, as do a `cutoff` in points and a
    `probability`, while `max_size` and `max_variables` take the longest card that fits. With more than two
    classes the constraints apply to each. The held-out estimate is the new choice's own, if it has one.
    """
    wanted = _checked({name: limit for name, limit in constraints.items() if limit is not None})
    if (index is None) == (not wanted):
        raise RuleError("Pick either by an index or by a constraint, such as min_sensitivity=0.95.")
    return _picked(model, index, wanted, nearest=False)


def scaled(model: Model, score: float, odds: float, double: float) -> ScorecardModel:
    """The card on a lender's scale: `score` at `odds` against the positive class, which `double` doubles."""
    if not isinstance(model, ScorecardModel):
        raise RuleError("Only a scorecard for two classes can be put on a lender's scale.")
    scale = Scale(float(score), float(odds), float(double))
    if problem := scale.fault() or (model := replace(model, scale=scale)).fault():
        raise RuleError(problem)
    return model


def pick_nearest(model: Model, limits: _Limits) -> Any:
    """Like `pick`, but if nothing meets the constraints it takes what comes nearest."""
    return _picked(model, None, limits, nearest=True)


def _picked(model: Any, index: int | None, limits: _Limits, nearest: bool) -> Any:
    if isinstance(model, OneVsRestModel):
        return _for_each_class(model, limits, nearest)
    noun = "card" if isinstance(model, CardModel) else "rule"
    if not (entries := model.candidates) and (noun == "rule" or not limits or {*limits} & {*_MAXIMUMS}):
        raise RuleError("This model has no front to pick from. Only a fitted rule or scorecard keeps one.")
    if index is None and noun == "card":
        return _card_meeting(model, limits, nearest)
    if odd := [_SPELLINGS[name][0] for name in ("max_variables", *_CUTOFFS) if name in limits]:
        raise RuleError(
            f"Only a scorecard can be picked by {odd[0]}. For a rule, try 'size<=3' or 'top<=10%'."
        )
    if index is None:
        index = _best(noun, dict(enumerate(entries)), limits, nearest)
    if not 0 <= index < len(entries):
        raise RuleError(f"There is no {noun} {index}: the model keeps {noun}s 0 to {len(entries) - 1}.")
    picked = model.at(index)  # the choice that it already has keeps its estimate
    return model if replace(picked, origin=model.origin) == model else picked


def pick_by_text(model: Model, text: str) -> Model:
    """`pick` as the command line spells it: `3`, `sensitivity>=0.95`, or `specificity>=90%,size<=3`."""
    choice = parse_pick(text)
    return pick(model, choice) if isinstance(choice, int) else pick(model, None, **choice)


def parse_pick(text: str) -> int | dict[str, float]:
    """The index, or the constraints, that the text asks for."""
    if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text):
        return int(text)
    limits: dict[str, float] = {}
    for part in re.split(r",|\sand\s", text.lower()):
        found = re.fullmatch(r"\s*([a-z_]+)\s*([<>]?=)\s*([-+]?[0-9]*\.?[0-9]+)\s*(%?)\s*", part)
        if not found:
            raise RuleError(
                f"Cannot pick by {part!r}. Give an index, or a constraint: 'sensitivity>=0.95', 'top<=10%'."
            )
        figure, sign, number, percent = found.groups()
        if figure not in (known := {word: name for name, (word, _) in _SPELLINGS.items()}):
            raise RuleError(
                f"Cannot pick by {figure!r}, only by {', '.join(known)}.{suggestion(figure, known)}"
            )
        if sign != (expected := _SPELLINGS[known[figure]][1]):
            raise RuleError(f"A constraint on {figure} takes {expected}.")
        limits[known[figure]] = float(f"{number}e-2" if percent else number)
    return _checked(limits)


def _checked(limits: _Limits) -> _Limits:
    for name, limit in limits.items():
        if name not in _SPELLINGS:
            raise RuleError(f"There is no constraint called {name!r}.{suggestion(name, _SPELLINGS)}")
        if name in _COSTS and not 0 < limit < 1e12:
            raise RuleError(f"The cost of an error must be above zero, not {limit:g}.")
        if name == "cutoff" and not abs(limit) < 1e12:
            raise RuleError(f"A cut-off is a number of points, not {limit:g}.")
        if name not in (*_MAXIMUMS, *_COSTS, "cutoff") and not 0 <= limit <= 1:
            raise RuleError(f"A limit on {_SPELLINGS[name][0]} is a fraction from 0 to 1, not {limit:g}.")
    return limits


def _for_each_class(model: OneVsRestModel, limits: _Limits, nearest: bool) -> OneVsRestModel:
    if not limits:
        raise RuleError("Each class has a front of its own, so pick by a constraint and not by an index.")
    if isinstance(model.members[0], ScorecardModel) and set(limits) - {*_MAXIMUMS}:
        raise RuleError("The most probable class wins, so these cards have no cut-off to move. Pick by size.")
    members = tuple(_picked(each, None, limits, nearest) for each in model.members)
    if members == model.members:
        return model
    return replace(model, members=members, origin=replace(model.origin, held_out=None))


def _card_meeting(model: Any, limits: _Limits, nearest: bool) -> Any:
    minimums = {name: limit for name, limit in limits.items() if name not in _MAXIMUMS}
    if minimums and not isinstance(model, ScorecardModel):
        raise RuleError("A card for a number has no cut-off to move. Pick by size, as in 'size<=8'.")
    if len(minimums) < len(limits):
        size, count = (limits.get(name, math.inf) for name in _MAXIMUMS)
        fitting = [
            n for n, card in enumerate(model.front) if card.size <= size and len(card.variables) <= count
        ]
        if not fitting and not nearest:
            variables, comparisons = len(model.front[0].variables), model.front[0].size
            raise RuleError(
                f"No card is so short. The shortest has {variables} variables, of size {comparisons}."
            )
        model = _picked(model, max(fitting, default=0), {}, nearest)
    if not minimums:
        return model
    return model.cut_at(_cutoff_meeting(model, minimums, nearest))


def _cutoff_meeting(card: ScorecardModel, limits: _Limits, nearest: bool) -> int:
    if {*limits} & {*_CUTOFFS} and len(limits) > 1:
        raise RuleError("A total or a probability fixes the cut-off, so it can go only with a size.")
    if "cutoff" in limits:
        return math.ceil(limits["cutoff"])
    if "probability" in limits:
        return card.total_for(min(max(limits["probability"], 1e-15), 1 - 1e-15))
    if {*limits} <= {*_COSTS} and not card.weighted:  # the probabilities are then less noisy than the counts
        false_alarm, miss = (limits.get(name, 1) for name in _COSTS)
        return _cutoff_meeting(card, {"probability": false_alarm / (false_alarm + miss)}, nearest)
    if card.candidate is None:
        raise RuleError("This card has no front with training figures. Pick by total, or use `g3p refit`.")
    return _best("cut-off", {each.total: each for each in card.candidate.cutoffs}, limits, nearest)


def _best(noun: str, options: dict[int, Any], limits: _Limits, nearest: bool) -> int:
    """The key of the best rule or cut-off that meets the limits, or else of the one that comes `nearest`."""
    bounds = {_SPELLINGS[name]: limit for name, limit in limits.items() if name not in _COSTS}
    lean = bool({"min_specificity", "min_precision", "top"} & {*limits}) - ("min_sensitivity" in limits)
    aim = ("balanced_accuracy", "sensitivity", "specificity")[lean]

    def reached(key: int, figure: str) -> float:
        if figure == "size":
            return getattr(options[key], "size", 0)
        return getattr(options[key].counts, "flagged" if figure == "top" else figure)

    def rank(key: int) -> tuple[float, ...]:
        counts, size = options[key].counts, reached(key, "size")
        misses = (  # excess size counts roughly as a share of the rule's size
            (reached(key, figure) - limit) / (-1 if sign == ">=" else size + 1 if figure == "size" else 1)
            for (figure, sign), limit in bounds.items()
        )
        shortfall = sum(1 if math.isnan(each) else max(each, 0) for each in misses)
        cost = limits.get("cost_fp", 1) * counts.fp + limits.get("cost_fn", 1) * counts.fn
        loss = cost if len(bounds) < len(limits) else -getattr(counts, aim)
        return shortfall, loss, -counts.balanced_accuracy, size

    if rank(key := min(options, key=rank))[0] and not nearest:
        asked = " and ".join(f"{figure} {sign} {limit:g}" for (figure, sign), limit in bounds.items())
        shown = ["sensitivity", "specificity", *["size"] * (noun == "rule"), *(each for each, _ in bounds)]
        figures = ", ".join(f"{name} {reached(key, name):.4g}" for name in dict.fromkeys(shown))
        ending = f":\n  {options[key].rule}" if noun == "rule" else "."
        raise RuleError(f"No {noun} has {asked}. The nearest is {noun} {key}, with {figures}{ending}")
    return key


def front_table(model: Model, *, shorter: bool = False, padded: bool = False) -> pd.DataFrame:
    """The front and the chosen candidate, with their figures, indexed as `pick` takes them.

    `shorter` adds the rules that are off the front but the best of their size. With more than two classes
    the fronts follow one another, and a column names the class. Held-out figures come last; where there are
    none, their columns are there only if `padded`.
    """
    tables = []
    for place, member in enumerate(members_of(model)):
        if not member.candidates:
            raise RuleError("This model has no front. Only a fitted rule or scorecard keeps one.")
        named = {"class": model.classes[place]} if isinstance(model, OneVsRestModel) else {}
        chosen = member.chosen
        rows = {
            index: _training(each) | {"chosen": index == chosen} | named | _held_out(each)
            for index, each in enumerate(member.candidates)
            if shorter or index < len(member.front) or index == chosen
        }
        tables.append(pd.DataFrame(list(rows.values()), index=list(rows)))
    table = pd.concat(tables)
    estimates = table.filter(like="held_out_")
    return table if padded or estimates.notna().any(axis=None) else table.drop(columns=estimates.columns)


def _training(entry: Any) -> dict[str, Any]:
    said = {"rule": str(entry.rule) if isinstance(entry, Candidate) else _lines(entry), "size": entry.size}
    if not isinstance(entry, Candidate):
        said["n_rules"] = len(entry.rules)
        said["n_variables"] = len(entry.variables)
    said |= _named(entry, ["base"]) | _named(entry.counts, _TABLE_RATES) | asdict(entry.counts)
    return said | _named(entry, ["cutoff", "auc", "log_loss"])


def _named(record: Any, names: Iterable[str]) -> dict[str, Any]:
    """Those of some figures that this kind of record has."""
    return {name: getattr(record, name) for name in names if hasattr(record, name)}


def _lines(card: Card | NumericCard) -> str:
    steps = (step for each in card.variables for step in each.steps())
    lines = (f"IF {condition_text(each)} ADD {number_text(points)}" for each, points in steps)
    return "; ".join(lines) or "no rule"


def _held_out(entry: Any) -> dict[str, Any]:
    names = (
        ["r2", "mae", "baseline_mae"]
        if isinstance(entry, NumericCard)
        else [*_RATES, *_named(entry, ["auc", "log_loss"])]
    )
    known = _named(entry.held_out, names) | _named(getattr(entry.held_out, "counts", None), names)
    return {f"held_out_{name}": math.nan if known.get(name) is None else known[name] for name in names}
