"""A model's front: its table, and picking another rule or card from it with no new search."""

from __future__ import annotations

import math
import re
from typing import Any, assert_never

from msgspec.structs import asdict

from g3p.errors import RuleError, suggestion
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import HeldOut
from g3p.models.card_model import Card, CardModel, NumericCard, ScorecardModel
from g3p.models.model import Candidate, Model, OneVsRestModel, members_of
from g3p.records import replace
from g3p.rules.printing import condition_text, number_text
from g3p.runtime import pd

_TABLE_RATES = ("sensitivity", "specificity", "accuracy")
_RATES = (*_TABLE_RATES, "precision")
_FIGURES = {f"min_{rate}": rate for rate in _RATES} | {"max_size": "size"}
_Limits = dict[str, float]


def pick(model: Model, index: int | None = None, **constraints: float | None) -> Any:
    """The model with another of its candidates: the one at `index`, or the best that meets the constraints.

    These are `min_sensitivity`, `min_specificity`, `min_precision`, `min_accuracy` and `max_size`, all on the
    training cases. A minimum sensitivity gives the most specific choice, a minimum specificity or precision
    the most sensitive, and anything else the best balanced accuracy. For cards, `max_size` takes the longest
    that fits, and a minimum moves the cut-off. With more than two classes the constraints apply to each
    class. The held-out estimate is the new choice's own, if it has one.
    """
    wanted = _checked({name: limit for name, limit in constraints.items() if limit is not None})
    if (index is None) == (not wanted):
        raise RuleError("Pick either by an index or by a constraint, such as min_sensitivity=0.95.")
    return _picked(model, index, wanted, nearest=False)


def pick_nearest(model: Model, limits: _Limits) -> Any:
    """Like `pick`, but if nothing meets the constraints it takes what comes nearest."""
    return _picked(model, None, limits, nearest=True)


def _picked(model: Any, index: int | None, wanted: _Limits, nearest: bool) -> Any:
    if isinstance(model, OneVsRestModel):
        return _for_each_class(model, wanted, nearest)
    if not model.candidates:
        raise RuleError("This model has no front to pick from. Only a fitted rule or scorecard keeps one.")
    noun, count = "card" if isinstance(model, CardModel) else "rule", len(model.candidates)
    if index is not None:
        if not 0 <= index < count:
            raise RuleError(f"There is no {noun} {index}: the model keeps {noun}s 0 to {count - 1}.")
        return _at(model, index)
    if isinstance(model, CardModel):
        return _card_meeting(model, wanted, nearest)
    figures = [_rates(each.counts) | {"size": each.size} for each in model.candidates]
    best = _best(figures, wanted)
    if _shortfall(figures[best], wanted) and not nearest:
        raise RuleError(f"{_unmet('rule', best, figures[best], wanted)}:\n  {model.candidates[best].rule}")
    return _at(model, best)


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
        found = re.fullmatch(r"\s*([a-z]+)\s*([<>]=)\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", part)
        if not found:
            raise RuleError(
                f"Cannot pick by {part!r}. Give an index, or a constraint: 'sensitivity>=0.95', 'size<=3'."
            )
        figure, sign, number, percent = found.groups()
        if figure not in (known := _FIGURES.values()):
            raise RuleError(
                f"Cannot pick by {figure!r}, only by {', '.join(known)}.{suggestion(figure, known)}"
            )
        if (name := f"{'min' if sign == '>=' else 'max'}_{figure}") not in _FIGURES:
            raise RuleError(f"A constraint on {figure} takes {'<=' if sign == '>=' else '>='}.")
        limits[name] = float(f"{number}e-2" if percent else number)
    return _checked(limits)


def _checked(limits: _Limits) -> _Limits:
    for name, limit in limits.items():
        if name not in _FIGURES:
            raise RuleError(f"There is no constraint called {name!r}.{suggestion(name, _FIGURES)}")
        if name != "max_size" and not 0 <= limit <= 1:
            raise RuleError(f"A minimum for {_FIGURES[name]} is a fraction from 0 to 1, not {limit:g}.")
    return limits


def _at(model: Model, index: int) -> Any:
    """The model itself if the choice is the one that it has, which keeps its estimate."""
    picked = model.at(index)
    return model if replace(picked, origin=model.origin) == model else picked


def _for_each_class(model: OneVsRestModel, limits: _Limits, nearest: bool) -> OneVsRestModel:
    if not limits:
        raise RuleError("Each class has a front of its own, so pick by a constraint and not by an index.")
    if isinstance(model.members[0], ScorecardModel) and set(limits) != {"max_size"}:
        raise RuleError("The most probable class wins, so these cards have no cut-off to move. Pick by size.")
    members = tuple(_picked(each, None, limits, nearest) for each in model.members)
    if members == model.members:
        return model
    return replace(model, members=members, origin=replace(model.origin, held_out=None))


def _card_meeting(model: Any, limits: _Limits, nearest: bool) -> Any:
    minimums = {name: limit for name, limit in limits.items() if name != "max_size"}
    if minimums and not isinstance(model, ScorecardModel):
        raise RuleError("A card for a number has no cut-off to move. Pick by size, as in 'size<=8'.")
    if "max_size" in limits:
        fitting = [index for index, card in enumerate(model.front) if card.size <= limits["max_size"]]
        if not fitting and not nearest:
            raise RuleError(
                f"No card has size <= {limits['max_size']:g}. The shortest has {model.front[0].size}."
            )
        model = _at(model, max(fitting, default=0))
    if not minimums:
        return model
    if model.candidate is None:
        raise RuleError("This card is not on the model's front, so it has no figures to set a cut-off by.")
    cutoffs = model.candidate.cutoffs
    figures = [_rates(each.counts) for each in cutoffs]
    best = _best(figures, minimums)
    if _shortfall(figures[best], minimums) and not nearest:
        raise RuleError(f"{_unmet('cut-off', cutoffs[best].total, figures[best], minimums)}.")
    return model if cutoffs[best].total == model.cutoff else model.cut_at(cutoffs[best])


def _rates(counts: Counts) -> dict[str, float]:
    return {rate: getattr(counts, rate) for rate in (*_RATES, "balanced_accuracy")}


def _best(figures: list[dict[str, float]], limits: _Limits) -> int:
    aim = _aim(limits)
    ranks = [
        (_shortfall(each, limits), -each[aim], -each["balanced_accuracy"], each.get("size"))
        for each in figures
    ]
    return min(range(len(figures)), key=ranks.__getitem__)


def _unmet(noun: str, number: int, figures: dict[str, float], limits: _Limits) -> str:
    signs = {"min": ">=", "max": "<="}
    asked = " and ".join(f"{_FIGURES[name]} {signs[name[:3]]} {limit:g}" for name, limit in limits.items())
    shown = dict.fromkeys(["sensitivity", "specificity", "size", *map(_FIGURES.__getitem__, limits)])
    reached = ", ".join(f"{figure} {figures[figure]:.4g}" for figure in shown if figure in figures)
    return f"No {noun} has {asked}. The nearest is {noun} {number}, with {reached}"


def _aim(limits: _Limits) -> str:
    on_positives, on_negatives = (
        "min_sensitivity" in limits,
        "min_specificity" in limits or "min_precision" in limits,
    )
    if on_positives == on_negatives:
        return "balanced_accuracy"
    return "specificity" if on_positives else "sensitivity"


def _shortfall(figures: dict[str, Any], limits: _Limits) -> float:
    """How far a candidate is from the limits. Excess size counts roughly as a share of the rule's size."""
    total = 0.0
    for name, limit in limits.items():
        figure = figures[_FIGURES[name]]
        excess = (figure - limit) / (figure + 1) if name == "max_size" else limit - figure
        total += 1 if math.isnan(excess) else max(excess, 0)
    return total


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


def _training(entry: Candidate | Card | NumericCard) -> dict[str, Any]:
    match entry:
        case Candidate():
            return {"rule": str(entry.rule), "size": entry.size, **_counted(entry)}
        case Card():
            scores = {"cutoff": entry.cutoff, "auc": entry.auc, "log_loss": entry.log_loss}
            return _lines(entry) | _counted(entry) | scores
        case NumericCard():
            return _lines(entry) | {"base": entry.base} | asdict(entry.counts)
        case _:
            assert_never(entry)


def _counted(entry: Candidate | Card) -> dict[str, Any]:
    return {rate: getattr(entry.counts, rate) for rate in _TABLE_RATES} | asdict(entry.counts)


def _lines(card: Card | NumericCard) -> dict[str, Any]:
    lines = (
        f"IF {condition_text(item.rule.condition)} ADD {number_text(item.points)}" for item in card.items
    )
    return {"rule": "; ".join(lines) or "no rule", "size": card.size, "n_rules": len(card.items)}


def _held_out(entry: Candidate | Card | NumericCard) -> dict[str, Any]:
    estimate = entry.held_out
    sources: dict[str, Any]
    if isinstance(entry, NumericCard):
        sources = dict.fromkeys(("r2", "mae", "baseline_mae"), estimate)
    else:
        sources = dict.fromkeys(_RATES, isinstance(estimate, HeldOut) and estimate.counts)
        sources |= dict.fromkeys(("auc", "log_loss") if isinstance(entry, Card) else (), estimate)
    figures = {name: getattr(source, name) if source else None for name, source in sources.items()}
    return {f"held_out_{name}": float("nan") if each is None else each for name, each in figures.items()}
