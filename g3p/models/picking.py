"""Taking another rule from a saved front, with no new search."""

import re
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from g3p.errors import RuleError, suggestion
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import Candidate, RuleModel

_RATES = ("sensitivity", "specificity", "precision", "accuracy")
_NEEDS = {f"min_{rate}": rate for rate in _RATES} | {"max_size": "size"}
_FRONT_COLUMNS = ["rule", "size", "sensitivity", "specificity", "accuracy", "tp", "fp", "tn", "fn", "chosen"]


def pick(model: Model, index: int | None = None, **needs: float | None) -> Any:
    """The model with another of its kept rules: the one at `index`, or the best that meets the needs.

    The needs are `min_sensitivity`, `min_specificity`, `min_precision`, `min_accuracy` and `max_size`, all
    on the training bags. A floor on sensitivity gives the most specific rule, a floor on specificity or
    precision the most sensitive, and anything else the best balanced accuracy. With more than two classes
    the needs apply to each class's rule. The held-out estimate was for the old choice, so it is dropped.
    """
    wanted = _checked({name: limit for name, limit in needs.items() if limit is not None})
    if (index is None) == (not wanted):
        raise RuleError("Pick a rule either by its index or by a need, such as min_sensitivity=0.95.")
    if isinstance(model, OneVsRestModel):
        if index is not None:
            raise RuleError("Each class has a front of its own, so pick by a need and not by an index.")
        picked = replace(model, members=tuple(pick(each, None, **wanted) for each in model.members))
        changed = picked != model
        return replace(picked, origin=replace(model.origin, held_out=None)) if changed else model
    if not model.candidates:
        raise RuleError("This model has no front to pick from. Only a search for one rule keeps one.")
    place = _meeting(model.candidates, wanted) if index is None else _at(model.candidates, index)
    return model if place == model.chosen else model.at(place)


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


def front_table(model: Model, *, shorter: bool = False) -> pd.DataFrame:
    """The front and the chosen rule, with their training figures, indexed as `pick` takes them.

    `shorter` adds the rules that are off the front but the best of their size. With more than two classes
    the fronts follow one another, and a last column names the class.
    """
    if isinstance(model, OneVsRestModel):
        pairs = zip(model.classes, model.members, strict=True)
        return pd.concat(
            front_table(member, shorter=shorter).assign(**{"class": label}) for label, member in pairs
        )
    if not isinstance(model, RuleModel):
        raise RuleError("This model has no front. Only a search for one rule keeps one.")
    rows = {
        index: _figures(each) | {"rule": str(each.rule), "chosen": each.rule == model.rule}
        for index, each in enumerate(model.candidates)
        if shorter or index < len(model.front) or each.rule == model.rule
    }
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=_FRONT_COLUMNS)


def _figures(candidate: Candidate) -> dict[str, Any]:
    rates = {rate: getattr(candidate.counts, rate) for rate in (*_RATES, "balanced_accuracy")}
    return {"size": candidate.rule.size} | rates | asdict(candidate.counts)


def _checked(needs: dict[str, float]) -> dict[str, float]:
    for name, limit in needs.items():
        if name not in _NEEDS:
            raise RuleError(f"There is no need called {name!r}.{suggestion(name, _NEEDS)}")
        if name != "max_size" and not 0 <= limit <= 1:
            raise RuleError(f"A floor on {_NEEDS[name]} is a fraction from 0 to 1, not {limit:g}.")
    return needs


def _at(candidates: tuple[Candidate, ...], index: int) -> int:
    if not 0 <= index < len(candidates):
        raise RuleError(f"There is no rule {index}: the model keeps rules 0 to {len(candidates) - 1}.")
    return index


def _meeting(candidates: tuple[Candidate, ...], needs: dict[str, float]) -> int:
    figures = [_figures(candidate) for candidate in candidates]
    aim = _aim(needs)

    def rank(index: int) -> tuple[float, ...]:
        each = figures[index]
        return _shortfall(each, needs), -each[aim], -each["balanced_accuracy"], each["size"]

    best = min(range(len(candidates)), key=rank)
    if _shortfall(figures[best], needs) == 0:
        return best
    asked = " and ".join(
        f"{_NEEDS[name]} {'<=' if name == 'max_size' else '>='} {needs[name]:g}" for name in needs
    )
    shown = dict.fromkeys(["sensitivity", "specificity", "size", *map(_NEEDS.__getitem__, needs)])
    reached = ", ".join(f"{figure} {figures[best][figure]:.4g}" for figure in shown)
    raise RuleError(
        f"No rule has {asked}. The nearest is rule {best}, with {reached}:\n  {candidates[best].rule}"
    )


def _aim(needs: dict[str, float]) -> str:
    catching, sparing = "min_sensitivity" in needs, "min_specificity" in needs or "min_precision" in needs
    if catching == sparing:
        return "balanced_accuracy"
    return "specificity" if catching else "sensitivity"


def _shortfall(figures: dict[str, Any], needs: dict[str, float]) -> float:
    """How far a rule is from the needs. Excess size counts roughly as a share of the rule's size."""
    total = 0.0
    for name, limit in needs.items():
        figure = figures[_NEEDS[name]]
        gap = (figure - limit) / (figure + 1) if name == "max_size" else limit - figure
        total += 1 if pd.isna(gap) else max(gap, 0)
    return total
