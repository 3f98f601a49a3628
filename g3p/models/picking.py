"""Taking another rule or card from a saved front, with no new search."""

import re
from typing import Any

from g3p.errors import RuleError, suggestion
from g3p.metrics.counts import Counts
from g3p.models.card import CardModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.scorecard import ScorecardModel
from g3p.records import replace
from g3p.runtime import pd

_RATES = ("sensitivity", "specificity", "precision", "accuracy")
_NEEDS = {f"min_{rate}": rate for rate in _RATES} | {"max_size": "size"}
_Needs = dict[str, float]


def pick(model: Model, index: int | None = None, **needs: float | None) -> Any:
    """The model with another of its candidates: the one at `index`, or the best that meets the needs.

    The needs are `min_sensitivity`, `min_specificity`, `min_precision`, `min_accuracy` and `max_size`, all
    on the training bags. A floor on sensitivity gives the most specific choice, a floor on specificity or
    precision the most sensitive, and anything else the best balanced accuracy. Of cards, `max_size` takes the
    longest that fits, and a floor moves the cut-off. With more than two classes the needs apply to each
    class. The held-out estimate is the new choice's own, if it has one.
    """
    wanted = _checked({name: limit for name, limit in needs.items() if limit is not None})
    if (index is None) == (not wanted):
        raise RuleError("Pick either by an index or by a need, such as min_sensitivity=0.95.")
    return _picked(model, index, wanted, nearest=False)


def pick_nearest(model: Model, needs: _Needs) -> Any:
    """As `pick`, but where nothing meets the needs, what comes nearest."""
    return _picked(model, None, needs, nearest=True)


def _picked(model: Any, index: int | None, wanted: _Needs, nearest: bool) -> Any:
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
    """The index, or the needs, that the text asks for."""
    if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text):
        return int(text)
    needs: dict[str, float] = {}
    for part in re.split(r",|\sand\s", text.lower()):
        found = re.fullmatch(r"\s*([a-z]+)\s*([<>]=)\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", part)
        if not found:
            raise RuleError(
                f"Cannot pick by {part!r}. Give an index, or a need: 'sensitivity>=0.95', 'size<=3'."
            )
        figure, sign, number, percent = found.groups()
        if figure not in _NEEDS.values():
            known = ", ".join(_NEEDS.values())
            raise RuleError(
                f"Cannot pick by {figure!r}, only by {known}.{suggestion(figure, _NEEDS.values())}"
            )
        if (name := f"{'min' if sign == '>=' else 'max'}_{figure}") not in _NEEDS:
            raise RuleError(f"A need for {figure} takes {'<=' if sign == '>=' else '>='}.")
        needs[name] = float(f"{number}e-2" if percent else number)
    return _checked(needs)


def _checked(needs: _Needs) -> _Needs:
    for name, limit in needs.items():
        if name not in _NEEDS:
            raise RuleError(f"There is no need called {name!r}.{suggestion(name, _NEEDS)}")
        if name != "max_size" and not 0 <= limit <= 1:
            raise RuleError(f"A floor on {_NEEDS[name]} is a fraction from 0 to 1, not {limit:g}.")
    return needs


def _at(model: Model, index: int) -> Any:
    """The model itself if the choice is the one that it has, which keeps its estimate."""
    picked = model.at(index)
    return model if replace(picked, origin=model.origin) == model else picked


def _for_each_class(model: OneVsRestModel, needs: _Needs, nearest: bool) -> OneVsRestModel:
    if not needs:
        raise RuleError("Each class has a front of its own, so pick by a need and not by an index.")
    if isinstance(model.members[0], ScorecardModel) and set(needs) != {"max_size"}:
        raise RuleError("The most probable class wins, so these cards have no cut-off to move. Pick by size.")
    members = tuple(_picked(each, None, needs, nearest) for each in model.members)
    if members == model.members:
        return model
    return replace(model, members=members, origin=replace(model.origin, held_out=None))


def _card_meeting(model: Any, needs: _Needs, nearest: bool) -> Any:
    floors = {name: limit for name, limit in needs.items() if name != "max_size"}
    if floors and not isinstance(model, ScorecardModel):
        raise RuleError("A card for a number has no cut-off to move. Pick by size, as in 'size<=8'.")
    if "max_size" in needs:
        fitting = [index for index, card in enumerate(model.front) if card.size <= needs["max_size"]]
        if not fitting and not nearest:
            raise RuleError(
                f"No card has size <= {needs['max_size']:g}. The shortest has {model.front[0].size}."
            )
        model = _at(model, max(fitting, default=0))
    if not floors:
        return model
    if model.candidate is None:
        raise RuleError("This card is not on the model's front, so it has no figures to set a cut-off by.")
    cutoffs = model.candidate.cutoffs
    figures = [_rates(each.counts) for each in cutoffs]
    best = _best(figures, floors)
    if _shortfall(figures[best], floors) and not nearest:
        raise RuleError(f"{_unmet('cut-off', cutoffs[best].total, figures[best], floors)}.")
    return model if cutoffs[best].total == model.cutoff else model.cut_at(cutoffs[best])


def _rates(counts: Counts) -> dict[str, float]:
    return {rate: getattr(counts, rate) for rate in (*_RATES, "balanced_accuracy")}


def _best(figures: list[dict[str, float]], needs: _Needs) -> int:
    aim = _aim(needs)
    ranks = [
        (_shortfall(each, needs), -each[aim], -each["balanced_accuracy"], each.get("size"))
        for each in figures
    ]
    return min(range(len(figures)), key=ranks.__getitem__)


def _unmet(noun: str, number: int, figures: dict[str, float], needs: _Needs) -> str:
    asked = " and ".join(
        f"{_NEEDS[name]} {'<=' if name == 'max_size' else '>='} {needs[name]:g}" for name in needs
    )
    shown = dict.fromkeys(["sensitivity", "specificity", "size", *map(_NEEDS.__getitem__, needs)])
    reached = ", ".join(f"{figure} {figures[figure]:.4g}" for figure in shown if figure in figures)
    return f"No {noun} has {asked}. The nearest is {noun} {number}, with {reached}"


def _aim(needs: _Needs) -> str:
    catching, sparing = "min_sensitivity" in needs, "min_specificity" in needs or "min_precision" in needs
    if catching == sparing:
        return "balanced_accuracy"
    return "specificity" if catching else "sensitivity"


def _shortfall(figures: dict[str, Any], needs: _Needs) -> float:
    """How far a rule is from the needs. Excess size counts roughly as a share of the rule's size."""
    total = 0.0
    for name, limit in needs.items():
        figure = figures[_NEEDS[name]]
        gap = (figure - limit) / (figure + 1) if name == "max_size" else limit - figure
        total += 1 if pd.isna(gap) else max(gap, 0)
    return total
