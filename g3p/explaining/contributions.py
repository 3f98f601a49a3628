"""What each part of a model contributes: the predictions that the model would make without it."""

from collections.abc import Iterator
from itertools import accumulate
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
from g3p.rules.windows import Mask

_Ablations = Iterator[tuple[Condition, Mask | None]]


def margins(model: Member, bags: Bags) -> NDArray[Any]:
    """Per case, a score that ranks it, and is above zero where the model predicts the positive class."""
    if isinstance(model, ScorecardModel):
        return model.totals(bags) - model.cutoff + 0.5
    return model.decide(bags) if isinstance(model, RuleModel) else model.probability(bags) - 0.5


def without_each_part(model: Member, bags: Bags) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each part in words, and the `margins` without it.

    The parts are a rule's comparisons, a scorecard's variables, a boosted model's concepts, and the columns
    that a single concept's summary names.
    """
    match model:
        case RuleModel():
            condition = explicit(model.rule.condition, features_of(bags.columns))
            for part, rest in _without(condition, bags, False):
                yield condition_text(part), np.ones(len(bags), bool) if rest is None else rest
        case ScorecardModel():
            whole = margins(model, bags)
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


def _without(node: Condition, bags: Bags, per_row: bool) -> _Ablations:
    """Each comparison, and where the node is true without it; None if nothing is left.

    No reduced rule is evaluated afresh, so the time is linear in the number of comparisons.
    """
    if isinstance(node, Near):
        before = np.zeros(bags.n_rows if per_row else len(bags))
        after = list(accumulate((term.distance(bags, per_row) for term in node.terms[:0:-1]), initial=before))
        for term in node.terms:
            yield Near((term,)), before + after.pop() <= 1 if node.size > 1 else None
            before = before + term.distance(bags, per_row)
    elif node.comparisons:
        yield node, None
    elif isinstance(node, And | Or):
        neutral = isinstance(node, And)  # what an operand is when it leaves the outcome to the others
        deciding = sum((part.truth(bags, per_row) != neutral).astype(np.int32) for part in node.parts)
        for part in node.parts:
            undecided = deciding == (part.truth(bags, per_row) != neutral)
            for dropped, rest in _without(part, bags, per_row):
                yield dropped, (undecided if rest is None else undecided & (rest == neutral)) == neutral
    else:
        yield from _without_row_conditions(node, bags if per_row else table_of(node, bags), per_row)


def _without_row_conditions(node: Condition, bags: Bags, per_row: bool) -> _Ablations:
    """`_without` for a quantifier or a FOLLOWED BY."""
    # Whether a row starts a whole series of events depends on the as-of, so those rows cannot be shared.
    if bags.shared and (node.depends_on_case(bags) or node.parts[0].is_sequence):
        batches = (list(_without_row_conditions(node, batch, per_row)) for batch in bags.batches())
        for ablations in zip(*batches, strict=True):
            (dropped, *_), rests = zip(*ablations, strict=True)
            yield dropped, None if rests[0] is None else np.concatenate(rests)
        return
    known = [Known(part.matches(bags)) for part in node.parts]
    for place, part in enumerate(node.parts):
        for dropped, rest in _without(part, bags, True):
            kept: list[Any] = [*known[:place], *([] if rest is None else [Known(rest)]), *known[place + 1 :]]
            yield dropped, node.with_parts(kept).truth(bags, per_row) if kept else None
