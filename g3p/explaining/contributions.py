"""What each part of a model contributes: the predictions that the model would make without it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from g3p.data.bags import Bags
from g3p.explaining.concept_accounts import merged_log_odds
from g3p.models.concept import Boosting, ConceptModel
from g3p.models.model import Model
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.evaluate import Mask, holds
from g3p.rules.printing import condition_text, name_text, term_text
from g3p.rules.tree import And, Condition, Near, Or, Quantified, join


def without_each_part(model: Model, bags: Bags) -> Iterator[tuple[str, Mask]]:
    """Each part in words, and the bags that are positive without it.

    The parts are a rule's comparisons, a scorecard's rules, a boosted model's concepts, and the columns
    that a lone concept's summary names.
    """
    match model:
        case RuleModel():
            for part, rest in _reductions(model.rule.condition):
                yield part, np.ones(len(bags), bool) if rest is None else holds(rest, bags)
        case ScorecardModel():
            totals = model.totals(bags)
            for item in model.items:
                rest_of_total = totals - item.points * holds(item.rule.condition, bags)
                yield f"{item.points:+d} {item.rule}", rest_of_total >= model.cutoff
        case ConceptModel(boosting=None):
            (concept,) = model.concepts
            for name in concept.summary.columns:
                axes = tuple(axis for axis in concept.axes if axis.column != name)
                yield name_text(name), model.presence(replace(concept, axes=axes), bags) > 0.5
        case ConceptModel(boosting=Boosting(prior=prior)):
            merged = model.merged()
            votes = [merged_log_odds(model, concept, bags) for concept in merged]
            total = 2 * prior + sum(votes)
            for number, (concept, vote) in enumerate(zip(merged, votes, strict=True), 1):
                yield f"concept {number}: {concept.summary}", total - vote > 0


def _reductions(condition: Condition) -> Iterator[tuple[str, Condition | None]]:
    """Each comparison, and what is left of the condition without it; None if nothing is."""
    match condition:
        case And(operands) | Or(operands):
            for place, operand in enumerate(operands):
                for part, rest in _reductions(operand):
                    kept = [*operands[:place], *([rest] if rest else []), *operands[place + 1 :]]
                    yield part, join(type(condition), kept)
        case Quantified():
            for part, rest in _reductions(condition.condition):
                yield part, replace(condition, condition=rest) if rest else None
        case Near(terms):
            for place, term in enumerate(terms):
                others = terms[:place] + terms[place + 1 :]
                yield f"NEAR ({term_text(term)})", Near(others) if others else None
        case _:
            yield condition_text(condition), None
