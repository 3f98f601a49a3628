"""A model's front: its table, and picking another rule or card from it with no new search."""

import math
import re
from typing import Any

import numpy as np
from msgspec.structs import asdict

from g3p.arrays import pd
from g3p.data.bags import Bags
from g3p.errors import RuleError, suggestion
from g3p.models.card_model import CardModel, Scale, ScorecardModel
from g3p.models.model import Candidate, Model, OneVsRestModel, members_of
from g3p.records import replace, sound
from g3p.rules.printing import condition_text, number_text

_RATES = ("sensitivity", "specificity", "accuracy", "precision")
_SIZES, _COSTS = {"max_size", "max_variables"}, {"cost_fp", "cost_fn"}
# Each keyword of `pick`, as the command line spells it.
_SPELLINGS = {
    **{f"min_{rate}": (rate, ">=") for rate in _RATES},
    "max_size": ("size", "<="),
    "max_variables": ("variables", "<="),
    "top": ("top", "<="),
    "cutoff": ("total", ">="),
    "probability": ("probability", ">="),
    "cost_fp": ("cost_fp", "="),
    "cost_fn": ("cost_fn", "="),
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
    limits = _checked({name: limit for name, limit in constraints.items() if limit is not None})
    if (index is None) == (not limits):
        raise RuleError("Pick either by an index or by a constraint, such as min_sensitivity=0.95.")
    return pick_nearest(model, limits, exactly=True) if index is None else _at(model, index)


def pick_nearest(model: Any, limits: _Limits, *, exactly: bool = False) -> Any:
    """Like `pick`, but if nothing meets the constraints it takes what comes nearest."""
    on_decisions = {name: limit for name, limit in limits.items() if name not in _SIZES}
    if isinstance(model, OneVsRestModel):
        if on_decisions and isinstance(model.members[0], ScorecardModel):
            raise RuleError("The most probable class wins, so there is no cut-off to move. Pick by size.")
        members = tuple(pick_nearest(each, limits, exactly=exactly) for each in model.members)
        picked = replace(model, members=members, origin=replace(model.origin, held_out=None))
        return model if members == model.members else picked
    if not isinstance(model, CardModel):
        for name in limits.keys() & {"max_variables", "cutoff", "probability"}:
            raise RuleError(f"Only a card can be picked by {_SPELLINGS[name][0]}. For a rule, try 'size<=3'.")
        return _at(model, _best("rule", dict(enumerate(_front(model))), limits, exactly))
    if on_decisions and not model.classes:
        raise RuleError("A card for a number has no cut-off to move. Pick by size, as in 'size<=8'.")
    card: Any = _longest(model, limits, exactly) if limits.keys() & _SIZES else model
    return card.cut_at(_cutoff(card, on_decisions, exactly), **on_decisions) if on_decisions else card


def deciding_like(before: Any, bags: Bags, card: Any) -> Any:
    """A refitted card with the old one's scale, and with a cut-off that meets the same constraints.

    The points may have changed, so a total that was typed becomes the one that changes the fewest decisions.
    """
    if len(before.classes) != 2:
        return card
    card = replace(card, scale=None if card.weighted else before.scale)
    if before.constraints or before.moved_cutoff is None:
        return pick_nearest(card, _checked(before.constraints))
    totals, flagged = card.totals(bags), before.decide(bags)
    choices = [before.cutoff, *np.unique(totals).tolist(), int(totals.max()) + 1]
    return card.cut_at(min(choices, key=lambda total: ((totals >= total) != flagged).sum()))


def scaled(model: Model, score: float, odds: float, double: float) -> ScorecardModel:
    """The card on a lender's scale: `score` at `odds` against the positive class, which `double` doubles."""
    if not isinstance(model, ScorecardModel):
        raise RuleError("Only a scorecard for two classes can be put on a lender's scale.")
    scale = sound(Scale(float(score), float(odds), float(double)), RuleError)
    return sound(replace(model, scale=scale), RuleError)


def pick_by_text(model: Model, text: str) -> Model:
    """`pick` as the command line spells it: `3`, `sensitivity>=0.95`, or `specificity>=90%,size<=3`."""
    choice = parse_pick(text)
    return pick(model, choice) if isinstance(choice, int) else pick(model, None, **choice)


def parse_pick(text: str) -> int | _Limits:
    """The index, or the constraints, that the text asks for."""
    if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text):
        return int(text)
    limits, names = {}, {word: name for name, (word, _) in _SPELLINGS.items()}
    for part in re.split(r",|\sand\s", text.lower()):
        if not (found := re.fullmatch(r"\s*([a-z_]+)\s*([<>]?=)\s*([-+]?[0-9]*\.?[0-9]+)\s*(%?)\s*", part)):
            raise RuleError(f"Cannot pick by {part!r}. Give an index, or a constraint such as 'top<=10%'.")
        word, sign, number, percent = found.groups()
        if word not in names:
            raise RuleError(f"Cannot pick by {word!r}, only by {', '.join(names)}.{suggestion(word, names)}")
        if sign != (expected := _SPELLINGS[names[word]][1]):
            raise RuleError(f"A constraint on {word} takes {expected}.")
        limits[names[word]] = float(f"{number}e-2" if percent else number)
    return _checked(limits)


def _checked(limits: _Limits) -> _Limits:
    for name, limit in limits.items():
        if name not in _SPELLINGS:
            raise RuleError(f"There is no constraint called {name!r}.{suggestion(name, _SPELLINGS)}")
        if name in _COSTS and not 0 < limit < 1e12:
            raise RuleError(f"The cost of an error must be above zero, not {limit:g}.")
        if name == "cutoff" and not abs(limit) < 1e12:
            raise RuleError(f"A cut-off is a number of points, not {limit:g}.")
        if name not in (*_SIZES, *_COSTS, "cutoff") and not 0 <= limit <= 1:
            raise RuleError(f"A limit on {_SPELLINGS[name][0]} is a fraction from 0 to 1, not {limit:g}.")
    return limits


def _front(model: Model) -> tuple[Any, ...]:
    if not model.candidates:
        raise RuleError("This model has no front. Only a fitted rule or scorecard keeps one.")
    return model.candidates


def _at(model: Model, index: int) -> Any:
    if isinstance(model, OneVsRestModel):
        raise RuleError("Each class has a front of its own, so pick by a constraint and not by an index.")
    if index not in range(len(entries := _front(model))):
        noun = "card" if isinstance(model, CardModel) else "rule"
        raise RuleError(f"There is no {noun} {index}: the model keeps {noun}s 0 to {len(entries) - 1}.")
    picked = model.at(index)  # the choice that it already has keeps its estimate
    return model if replace(picked, origin=model.origin) == model else picked


def _longest(model: Any, limits: _Limits, exactly: bool) -> Any:
    size, count = limits.get("max_size", math.inf), limits.get("max_variables", math.inf)
    cards = _front(model)
    fitting = [n for n, card in enumerate(cards) if card.size <= size and len(card.variables) <= count]
    if exactly and not fitting:
        shortest = f"{len(cards[0].variables)} variables, of size {cards[0].size}"
        raise RuleError(f"No card is so short. The shortest has {shortest}.")
    return _at(model, max(fitting, default=0))


def _cutoff(card: Any, limits: _Limits, exactly: bool) -> int:
    if limits.keys() & {"cutoff", "probability"} and len(limits) > 1:
        raise RuleError("A total or a probability fixes the cut-off, so it can go only with a size.")
    if limits.keys() <= _COSTS and not card.weighted:  # the probabilities are less noisy than the counts
        limits = {"probability": limits.get("cost_fp", 1) / sum(limits.get(name, 1) for name in _COSTS)}
    if "cutoff" in limits:
        return math.ceil(limits["cutoff"])
    if "probability" in limits:
        chance = min(max(limits["probability"], 1e-15), 1 - 1e-15)
        return math.ceil(round((math.log(chance / (1 - chance)) - card.intercept) / card.slope, 9))
    if card.candidate is None:
        raise RuleError("This card has no front with training figures. Pick by total, or use `g3p refit`.")
    return _best("cut-off", {each.total: each for each in card.candidate.cutoffs}, limits, exactly)


def _best(noun: str, options: dict[int, Any], limits: _Limits, exactly: bool) -> int:
    """The key of the best rule or cut-off that meets the limits, or else of the one that comes nearest."""
    bounds = {_SPELLINGS[name]: limit for name, limit in limits.items() if name not in _COSTS}
    caps_alarms = bool(limits.keys() & {"min_specificity", "min_precision", "top"})
    aim = "sensitivity" if caps_alarms else "specificity"
    aim = "balanced_accuracy" if caps_alarms == ("min_sensitivity" in limits) else aim
    figures = {
        key: each.counts.confusion.figures | {"top": each.counts.flagged, "size": getattr(each, "size", 0)}
        for key, each in options.items()
    }

    def rank(key: int) -> tuple[float, ...]:
        found, counts, shortfall = figures[key], options[key].counts, 0.0
        for (name, sign), limit in bounds.items():
            miss = max(limit - found[name] if sign == ">=" else found[name] - limit, 0)
            # Excess size counts roughly as a share of the rule's size.
            shortfall += 1 if math.isnan(miss) else miss / (found[name] + 1 if name == "size" else 1)
        cost = limits.get("cost_fp", 1) * counts.fp + limits.get("cost_fn", 1) * counts.fn
        loss = cost if limits.keys() & _COSTS else -found[aim]
        return shortfall, loss, -found["balanced_accuracy"], found["size"]

    if rank(key := min(options, key=rank))[0] and exactly:
        asked = " and ".join(f"{name} {sign} {limit:g}" for (name, sign), limit in bounds.items())
        shown = ["sensitivity", "specificity", *["size"] * (noun == "rule"), *(name for name, _ in bounds)]
        reached = ", ".join(f"{name} {figures[key][name]:.4g}" for name in dict.fromkeys(shown))
        ending = f":\n  {options[key].rule}" if noun == "rule" else "."
        raise RuleError(f"No {noun} has {asked}. The nearest is {noun} {key}, with {reached}{ending}")
    return key


def front_columns(model: Model, *, shorter: bool = False, indexed: bool = False) -> dict[str, Any]:
    """Those of front.csv: the front and the chosen candidate, with their figures.

    `shorter` adds the rules that are off the front but the best of their size, and `indexed` the index that
    `pick` takes. With more than two classes the fronts follow one another, and a column names the class.
    """
    rows = []
    for place, member in enumerate(members_of(model)):
        named, chosen = {} if member is model else {"class": model.classes[place]}, member.chosen
        for index, entry in enumerate(_front(member)):
            if shorter or index < len(member.front) or index == chosen:
                row = _training(entry) | {"chosen": index == chosen} | named | _held_out(entry)
                rows.append(row | {"index": index} if indexed else row)
    return {name: np.array([row[name] for row in rows], object) for name in rows[0]}


def front_table(model: Model, *, shorter: bool = False) -> "pd.DataFrame":
    """The `front_columns` by index, with the held-out ones only if there are figures for them."""
    table = pd.DataFrame(front_columns(model, shorter=shorter, indexed=True)).infer_objects()
    table, estimates = table.set_index("index").rename_axis(None), table.filter(like="held_out_")
    return table if estimates.notna().any(axis=None) else table.drop(columns=estimates.columns)


def _training(entry: Any) -> dict[str, Any]:
    if isinstance(entry, Candidate):
        said = {"rule": str(entry.rule), "size": entry.size}
    else:
        steps = [step for each in entry.variables for step in each.steps()]
        text = "; ".join(f"IF {condition_text(each)} ADD {number_text(points)}" for each, points in steps)
        said = {"rule": text or "no rule", "size": entry.size, "n_rules": len(steps)}
        said["n_variables"] = len(entry.variables)
    said |= _named(entry, "base") | _named(entry.counts, *_RATES[:3]) | asdict(entry.counts)
    return said | _named(entry, "cutoff", "auc", "log_loss")


def _held_out(entry: Any) -> dict[str, float]:
    names = _named(entry.counts, *_RATES, "r2", "mae", "baseline_mae") | _named(entry, "auc", "log_loss")
    figures = entry.held_out.metrics.figures if entry.held_out else {}
    return {f"held_out_{name}": figures.get(name, math.nan) for name in names}


def _named(record: Any, *names: str) -> dict[str, Any]:
    """Those of some figures that this kind of record has."""
    return {name: getattr(record, name) for name in names if hasattr(record, name)}
