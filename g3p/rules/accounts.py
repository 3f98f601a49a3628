"""Each kind of model's account of its prediction for one bag."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from g3p.rules.concept_model import ConceptModel, NumericAxis
from g3p.rules.evidence import Evidence, Finding
from g3p.rules.model import Model
from g3p.rules.multiclass_model import OneVsRestModel
from g3p.rules.printing import label_text, name_text
from g3p.rules.rule_model import RuleModel
from g3p.rules.scorecard_model import ScorecardModel
from g3p.rules.tree import And, Or, speaks_of_bags

_LEADING = 3  # rules or concepts whose rows a one-line explanation shows
_FAINT = 0.005  # log-odds that would print as zero


@dataclass(frozen=True)
class Account:
    reason: str
    leading: list[Finding]  # what most caused the prediction; for a negative, the nearest miss comes first
    others: Callable[[], list[Finding]] = list  # everything else that counted


Accountant = Callable[[int], Account]


def accountant(model: Model, evidence: Evidence) -> Accountant:
    """A function from a bag's place among `evidence.bags` to its account."""
    if isinstance(model, RuleModel):
        return lambda bag: _rule_account(model, evidence, bag)
    if isinstance(model, ScorecardModel):
        return _scorecard_accountant(model, evidence)
    if isinstance(model, ConceptModel):
        return _ConceptAccountant(model, evidence)
    assert isinstance(model, OneVsRestModel)
    return _contest_accountant(model, evidence)


def _rule_account(model: RuleModel, evidence: Evidence, bag: int) -> Account:
    findings = sorted(evidence.findings(model.rule.condition, bag), key=lambda finding: finding.gap)
    if isinstance(model.rule.condition, And | Or) and speaks_of_bags(model.rule.condition):
        return Account("; ".join(f"{each.subject}: {each.note}" for each in findings), findings)
    return Account(findings[0].note, findings)


def _scorecard_accountant(model: ScorecardModel, evidence: Evidence) -> Accountant:
    items = model.items
    holding = [evidence.holds(item.rule.condition) for item in items]

    def findings(place: int, bag: int) -> list[Finding]:
        title = f"rule {place + 1} ({items[place].points:+d}): "
        found = evidence.findings(items[place].rule.condition, bag)
        return [replace(each, title=title) for each in found]

    def account(bag: int) -> Account:
        held = [place for place, mask in enumerate(holding) if mask[bag]]
        total = sum(items[place].points for place in held)
        side = 1 if total >= model.cutoff else -1
        earned = ", ".join(f"{items[place].points:+d} from rule {place + 1}" for place in held)
        reason = f"total {total}, {'reaching' if side > 0 else 'below'} the cut-off {model.cutoff}: {earned or 'no rule holds'}"
        held.sort(key=lambda place: -side * items[place].points)
        top = [place for place in held[:_LEADING] if side * items[place].points > 0]
        leading = [each for place in top for each in findings(place, bag)]
        if side < 0:
            unearned = (
                place for place, item in enumerate(items) if item.points > 0 and not holding[place][bag]
            )
            misses = (findings(place, bag) for place in unearned)
            leading = min(misses, key=lambda found: sum(each.gap for each in found), default=[]) + leading
        return Account(
            reason, leading, lambda: [each for place in held[len(top) :] for each in findings(place, bag)]
        )

    return account


class _ConceptAccountant:
    def __init__(self, model: ConceptModel, evidence: Evidence) -> None:
        self._model, self._bags = model, evidence.bags
        self._positive = model.decide(self._bags)
        self._distances = [concept.distance(self._bags) for concept in model.concepts]
        self._presences = [model.presence(concept, self._bags) for concept in model.concepts]
        boosted = model.concepts if model.boosting else ()
        self._log_odds = [2 * model.vote(concept, self._bags) for concept in boosted]
        read = set(model.columns)
        self._shown = [
            tuple(name for name in each.summary.columns if name in read) for each in model.concepts
        ]
        self._worst_axes = cache(self._find_worst_axes)

    def __call__(self, bag: int) -> Account:
        if self._model.boosting is None:
            finding = self._finding(0, bag, missed=not self._positive[bag])
            return Account(finding.note, [finding])
        concepts, side = self._model.concepts, 1 if self._positive[bag] else -1
        votes = [each[bag] for each in self._log_odds]
        ranked = sorted(
            (p for p, vote in enumerate(votes) if abs(vote) >= _FAINT), key=lambda p: -side * votes[p]
        )
        top = [place for place in ranked[:_LEADING] if side * votes[place] > 0]
        prior = 2 * self._model.boosting.prior
        parts = [f"{votes[place]:+.2f} from concept {place + 1}" for place in top]
        parts.append(
            f"{prior + sum(votes) - sum(votes[place] for place in top):+.2f} from the prior and the rest"
        )

        def voters(places: list[int]) -> list[Finding]:
            return [self._finding(p, bag, missed=(votes[p] > 0) != concepts[p].positive) for p in places]

        absent = [p for p, each in enumerate(concepts) if each.positive and self._presences[p][bag] <= 0.5]
        nearest = [] if side > 0 else sorted(absent, key=lambda p: -self._presences[p][bag])[:1]
        leading = [self._finding(p, bag, missed=True) for p in nearest] + voters(
            [p for p in top if p not in nearest]
        )
        reason = f"log-odds {prior + sum(votes):+.2f}: {', '.join(parts)}"
        return Account(reason, leading, lambda: voters([p for p in ranked[len(top) :] if p not in nearest]))

    def _finding(self, place: int, bag: int, missed: bool) -> Finding:
        concept = self._model.concepts[place]
        start, end = self._bags.offsets[bag : bag + 2].tolist()
        distances = self._distances[place][start:end]
        order = np.argsort(distances, kind="stable")
        vote = f" {place + 1} ({self._log_odds[place][bag]:+.2f})" if self._log_odds else ""
        subject = f"concept{vote}"
        note = f"the concept is present with probability {self._presences[place][bag]:.3f}"
        shown = self._shown[place]
        if missed and concept.axes:
            row = start + int(order[0])
            axis = concept.axes[self._worst_axes(place)[row]]
            centre = f", centred at {axis.centre:.6g}" if isinstance(axis, NumericAxis) else ""
            failed = f"{subject}: distance {distances.min():.4g}, most of all from {name_text(axis.column)}{centre}"
            return Finding(
                subject, note, (row,), tuple(dict.fromkeys([axis.column, *shown])), failed, distances.min()
            )
        # Under noisy-or, a row counts as a cause if it is at least half as likely to belong as the best.
        close = (
            np.count_nonzero(distances <= distances.min() + np.log(2))
            if self._model.combine == "noisy-or"
            else 1
        )
        return Finding(subject, note, tuple((start + order[:close]).tolist()), shown)

    def _find_worst_axes(self, place: int) -> NDArray[np.intp]:
        """Per row, the axis that adds most to its distance."""
        worst, largest = np.zeros(self._bags.n_rows, np.intp), np.zeros(self._bags.n_rows)
        for index, axis in enumerate(self._model.concepts[place].axes):
            distance = axis.distance(self._bags)
            worst[distance > largest] = index
            largest = np.maximum(largest, distance)
        return worst


def _contest_accountant(model: OneVsRestModel, evidence: Evidence) -> Accountant:
    winners = model.decide(evidence.bags)
    member_accountant = cache(lambda place: accountant(model.members[place], evidence))
    claimed = cache(lambda place: model.members[place].decide(evidence.bags))

    def named(place: int, findings: list[Finding]) -> list[Finding]:
        label = label_text(model.classes[place])
        return [replace(each, title=f"for {label}: {each.title}") for each in findings]

    def account(bag: int) -> Account:
        winner = winners[bag]
        if model.default is not None and not claimed(winner)[bag]:
            places = range(len(model.members))
            misses = [
                each for place in places for each in named(place, member_accountant(place)(bag).leading)
            ]
            misses.sort(key=lambda finding: finding.gap)
            return Account("no rule holds, so this is the default class", misses[:1], lambda: misses[1:])
        own = member_accountant(winner)(bag)
        why = "the most probable class" if model.default is None else "the first rule that holds"
        return Account(
            f"{why}: {own.reason}", named(winner, own.leading), lambda: named(winner, own.others())
        )

    return account
