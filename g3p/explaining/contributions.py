"""What each part of a model contributes: the predictions that the model would make without it."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, assert_never

import numpy as np

from g3p.data.bags import Bags
from g3p.explaining.concept_accounts import merged_log_odds
from g3p.models.concept import ConceptModel
from g3p.models.known import Known
from g3p.models.one_vs_rest import Member
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Near, Or
from g3p.rules.node import own_columns, own_rows
from g3p.rules.printing import condition_text, name_text
from g3p.rules.tree import stated
from g3p.rules.windows import Mask

_Reductions = Iterator[tuple[Condition, Mask | None]]


def without_each_part(model: Member, bags: Bags) -> Iterator[tuple[str, Mask]]:
    """Each part in words, and the bags that are positive without it.

    The parts are a rule's comparisons, a scorecard's rules, a boosted model's concepts, and the columns
    that a lone concept's summary names.
    """
    match model:
        case RuleModel():
            for part, rest in _without(
                stated(model.rule.condition, own_columns(bags.columns)), bags, rows=False
            ):
                yield condition_text(part), np.ones(len(bags), bool) if rest is None else rest
        case ScorecardModel():
            totals = model.totals(bags)
            for item in model.items:
                rest_of_total = totals - item.points * item.rule.condition.holds(bags)
                yield (
                    f"{item.points:+d} IF {condition_text(item.rule.condition)}",
                    rest_of_total >= model.cutoff,
                )
        case ConceptModel(boosting=None):
            (concept,) = model.concepts
            for name in concept.summary.columns:
                axes = tuple(axis for axis in concept.axes if axis.column != name)
                yield name_text(name), model.presence(replace(concept, axes=axes), bags) > 0.5
        case ConceptModel():
            assert model.boosting
            merged = model.merged()
            votes = [merged_log_odds(model, concept, bags) for concept in merged]
            total = 2 * model.boosting.prior + sum(votes)
            for number, (concept, vote) in enumerate(zip(merged, votes, strict=True), 1):
                yield f"concept {number}: {concept.summary}", total - vote > 0
        case _:
            assert_never(model)


def _without(node: Condition, bags: Bags, *, rows: bool) -> _Reductions:
    """Each comparison, and where the node is true without it, by row or by bag; None if nothing is left.

    This is `editing.reductions`, evaluated in time linear in the number of comparisons.
    """

    def truth(part: Condition) -> Mask:
        return part.matches(bags) if rows else part.holds(bags)

    if not rows and not node.speaks_of_bags:
        yield from _without(node, own_rows(bags, node.columns), rows=True)
    elif isinstance(node, Near):
        yield from _without_terms(node, bags)
    elif node.comparisons:
        yield node, None
    elif isinstance(node, And | Or):
        idle = isinstance(node, And)  # what an operand is when it leaves the outcome to the others
        deciding = sum((truth(part) != idle).astype(np.int32) for part in node.parts)
        for part in node.parts:
            others_idle = deciding == (truth(part) != idle)
            for dropped, rest in _without(part, bags, rows=rows):
                yield dropped, (others_idle if rest is None else others_idle & (rest == idle)) == idle
    else:
        known = [Known(part.matches(bags)) for part in node.parts]
        for place, part in enumerate(node.parts):
            for dropped, rest in _without(part, bags, rows=True):
                kept: list[Any] = [
                    *known[:place],
                    *([] if rest is None else [Known(rest)]),
                    *known[place + 1 :],
                ]
                yield dropped, truth(node.with_parts(kept)) if kept else None


def _without_terms(near: Near, bags: Bags) -> _Reductions:
    before = np.zeros(bags.n_rows)
    after = list(accumulate((term.distance(bags) for term in near.terms[:0:-1]), initial=before))
    for term in near.terms:
        yield Near((term,)), before + after.pop() <= 1 if near.size > 1 else None
        before = before + term.distance(bags)
