"""What each part of a model contributes: the predictions that the model would make without it."""

from collections.abc import Iterator
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.models.card_model import ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Member, RuleModel
from g3p.models.predictions import Known
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Near, Or, explicit, features_of
from g3p.rules.printing import condition_text, name_text
from g3p.rules.values import table_of


def without_each_part(model: Member, bags: Bags) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each part in words, and the model's `margins` without it.

    The parts are a rule's comparisons, a scorecard's variables, a boosted model's concepts, and the columns
    that a single concept's summary names.
    """
    match model:
        case RuleModel():
            condition = explicit(model.rule.condition, features_of(bags.columns))
            for part, rest in _without(condition, bags, per_row=False):
                yield condition_text(part), np.ones(len(bags), bool) if rest is None else rest
        case ScorecardModel():
            whole = model.margins(bags)
            yield from ((each.name, whole - each.earned(bags)) for each in model.variables)
        case ConceptModel(boosting=None):
            (concept,) = model.concepts
            for name in concept.summary.columns:
                axes = tuple(axis for axis in concept.axes if axis.column != name)
                yield name_text(name), model.presence(replace(concept, axes=axes), bags) - 0.5
        case ConceptModel():
            votes = model.merged_log_odds(bags)
            total = model.prior_log_odds + sum(votes)
            for number, (rule, vote) in enumerate(zip(model.rules, votes, strict=True), 1):
                yield f"concept {number}: {rule}", (total - vote).round(12)  # ties must stay ties
        case _:
            assert_never(model)


def _without(node: Condition, bags: Bags, per_row: bool) -> Iterator[tuple[Condition, Any]]:
    """Each comparison, and where the node is true without it; None if nothing is left."""
    if isinstance(node, Near):
        distances = [term.distance(bags, per_row) for term in node.terms]
        for place, term in enumerate(node.terms):
            others = distances[:place] + distances[place + 1 :]
            yield Near((term,)), sum(others) <= 1 if others else None
        return
    if node.comparisons:
        yield node, None
        return
    of_rows = not isinstance(node, And | Or)
    bags = table_of(node, bags) if of_rows and not per_row else bags
    # Whether a row starts a whole series of events depends on the as-of, so those rows cannot be shared.
    if of_rows and bags.shared and (node.depends_on_case(bags) or node.parts[0].is_sequence):
        for found in zip(*(list(_without(node, batch, per_row)) for batch in bags.batches()), strict=True):
            dropped, rests = zip(*found, strict=True)
            yield dropped[0], None if rests[0] is None else np.concatenate(rests)
        return
    known = [Known(part.truth(bags, per_row or of_rows)) for part in node.parts]  # each is evaluated once
    for place, part in enumerate(node.parts):
        for dropped, rest in _without(part, bags, per_row or of_rows):
            kept: list[Any] = [*known[:place], *([] if rest is None else [Known(rest)]), *known[place + 1 :]]
            yield dropped, node.with_parts(kept).truth(bags, per_row) if kept else None
