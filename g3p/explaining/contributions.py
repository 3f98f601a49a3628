"""What each part of a model contributes: the predictions that the model would make without it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import assert_never

import numpy as np

from g3p.data.bags import Bags
from g3p.explaining.concept_accounts import merged_log_odds
from g3p.models.concept import ConceptModel
from g3p.models.one_vs_rest import Member
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.editing import reductions
from g3p.rules.node import Mask
from g3p.rules.printing import condition_text, name_text


def without_each_part(model: Member, bags: Bags) -> Iterator[tuple[str, Mask]]:
    """Each part in words, and the bags that are positive without it.

    The parts are a rule's comparisons, a scorecard's rules, a boosted model's concepts, and the columns
    that a lone concept's summary names.
    """
    match model:
        case RuleModel():
            for part, rest in reductions(model.rule.condition):
                yield condition_text(part), np.ones(len(bags), bool) if rest is None else rest.holds(bags)
        case ScorecardModel():
            totals = model.totals(bags)
            for item in model.items:
                rest_of_total = totals - item.points * item.rule.condition.holds(bags)
                yield f"{item.points:+d} {item.rule}", rest_of_total >= model.cutoff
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
