"""A model's front as a DataFrame, which is also front.csv."""

from __future__ import annotations

from typing import Any, assert_never

from msgspec.structs import asdict

from g3p.errors import RuleError
from g3p.metrics.estimates import HeldOut
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCard
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import Candidate
from g3p.models.scorecard import Card
from g3p.rules.printing import condition_text, number_text
from g3p.runtime import pd

_RATES = ("sensitivity", "specificity", "accuracy")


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
    return {rate: getattr(entry.counts, rate) for rate in _RATES} | asdict(entry.counts)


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
        sources = dict.fromkeys((*_RATES, "precision"), isinstance(estimate, HeldOut) and estimate.counts)
        sources |= dict.fromkeys(("auc", "log_loss") if isinstance(entry, Card) else (), estimate)
    figures = {name: getattr(source, name) if source else None for name, source in sources.items()}
    return {f"held_out_{name}": float("nan") if each is None else each for name, each in figures.items()}
