"""Each kind of model's account of its prediction for one bag."""

from functools import cache
from operator import attrgetter
from typing import assert_never

from g3p.explaining.concept_accounts import concept_accountant
from g3p.explaining.evidence import LEADING, Account, Accountant, Evidence, Finding
from g3p.models.card_description import AnyCard, points_text
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.conditions import And, Or
from g3p.rules.printing import label_text, number_text


def accountant(model: Model, evidence: Evidence) -> Accountant:
    """A function from a bag's place among `evidence.bags` to its account."""
    match model:
        case RuleModel():
            return _rule_accountant(model, evidence)
        case ScorecardModel() | NumericCardModel():
            return _card_accountant(model, evidence)
        case ConceptModel():
            return concept_accountant(model, evidence.bags)
        case OneVsRestModel():
            return _contest_accountant(model, evidence)
        case _:
            assert_never(model)


def _rule_accountant(model: RuleModel, evidence: Evidence) -> Accountant:
    find = evidence.finder(condition := model.rule.condition)
    joined = isinstance(condition, And | Or) and condition.speaks_of_bags

    def account(bag: int) -> Account:
        if len(findings := find(bag)) == 1 and not joined:
            return Account(findings[0].note, findings)
        findings.sort(key=attrgetter("gap"))
        return Account("; ".join([f"{each.subject}: {each.note}" for each in findings]), findings)

    return account


def _card_accountant(model: AnyCard, evidence: Evidence) -> Accountant:
    items, worth = model.items, [points_text(model, item) for item in model.items]
    predicted = model.predict(evidence.bags) if isinstance(model, NumericCardModel) else ()
    holding = [evidence.holds(item.rule.condition).tolist() for item in items]
    finders = [evidence.finder(item.rule.condition) for item in items]
    titles = [f"rule {number} ({points}): " for number, points in enumerate(worth, 1)]

    def findings(place: int, bag: int) -> list[Finding]:
        return [Finding(*each[:-1], titles[place]) for each in finders[place](bag)]

    def nearest_miss(bag: int) -> list[Finding]:
        unearned = (place for place, item in enumerate(items) if item.points > 0 and not holding[place][bag])
        nearest = min(
            unearned, key=lambda place: sum([each.gap for each in finders[place](bag)]), default=None
        )
        return [] if nearest is None else findings(nearest, bag)

    def account(bag: int) -> Account:
        held = {place: items[place].points for place, mask in enumerate(holding) if mask[bag]}
        earned = ", ".join(f"{worth[place]} from rule {place + 1}" for place in held) or "no rule holds"
        if isinstance(model, NumericCardModel):
            reason = f"{number_text(predicted[bag])}, from the base {number_text(model.base)}: {earned}"
            pull, missed = {place: abs(amount) for place, amount in held.items()}, []
        else:
            total = sum(held.values())
            side, verdict = (1, "reaching") if total >= model.cutoff else (-1, "below")
            reason = f"total {total}, {verdict} the cut-off {model.cutoff}: {earned}" if items else earned
            pull = {place: side * points for place, points in held.items()}
            missed = nearest_miss(bag) if side < 0 else []
        ranked = sorted(held, key=lambda place: -pull[place])
        top = [place for place in ranked[:LEADING] if pull[place] > 0]
        return Account(
            reason,
            missed + [each for place in top for each in findings(place, bag)],
            lambda: [each for place in ranked[len(top) :] for each in findings(place, bag)],
        )

    return account


def _contest_accountant(model: OneVsRestModel, evidence: Evidence) -> Accountant:
    winners = model.decide(evidence.bags)
    member_accountant = cache(lambda place: accountant(model.members[place], evidence))
    claimed = cache(lambda place: model.members[place].decide(evidence.bags))

    def named(place: int, findings: list[Finding]) -> list[Finding]:
        label = label_text(model.classes[place])
        return [each._replace(title=f"for {label}: {each.title}") for each in findings]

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
