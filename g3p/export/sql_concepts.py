"""Diverse Density models as SQL, guarded where PostgreSQL would raise an error on overflow or underflow."""

import sys
from collections.abc import Iterable

from g3p.export.sql_query import Query
from g3p.export.sql_syntax import chained, double, identifier, number, string
from g3p.rules.concept_model import Boosting, Concept, ConceptModel, NominalAxis, NumericAxis

_PLUS = "\n      + "


class ConceptSql:
    """Adds the steps of concept models to a query. Models in one query share their filled cells."""

    def __init__(self, query: Query, models: Iterable[ConceptModel]) -> None:
        self._query = query
        self._far: dict[str, float] = {}  # per column: past this size, a cell is far from every concept
        for axis in (axis for model in models for concept in model.concepts for axis in concept.axes):
            if isinstance(axis, NumericAxis) and axis.scale:
                far = min(2 * abs(axis.centre) + 100 / abs(axis.scale), sys.float_info.max / 4)
                self._far[axis.column] = max(far, self._far.get(axis.column, 0))

    def probability(self, model: ConceptModel) -> str:
        """The probability of the positive class, over the columns of the step `score`."""
        presences = [self._presence(concept, model) for concept in model.concepts]
        if model.boosting is None:
            return self._query.score.add(presences[0])
        votes = [_vote(*pair, model.boosting) for pair in zip(presences, model.concepts, strict=True)]
        total = chained([double(number(model.boosting.prior)), *votes], _PLUS)
        return logistic(f"2 * {self._query.score.add(total)}")

    def _presence(self, concept: Concept, model: ConceptModel) -> str:
        query = self._query
        terms = [self._term(axis) for axis in concept.axes if isinstance(axis, NominalAxis) or axis.scale]
        distance = query.distance.add(chained(terms, _PLUS) or double("0"))
        if model.combine == "most-likely-cause":
            least = query.per_bag.add(f"MIN({distance})")
            return query.presence.add(f"CASE WHEN {least} > 745 THEN 0.0 ELSE EXP(-{least}) END")
        cases = f"WHEN {distance} > 40 THEN 0.0 WHEN {distance} < 1e-15 THEN -40.0"
        log_absence = query.per_bag.add(f"SUM(CASE {cases} ELSE LN(1 - EXP(-{distance})) END)")
        return query.presence.add(f"CASE WHEN {log_absence} < -40 THEN 1.0 ELSE 1 - EXP({log_absence}) END")

    def _term(self, axis: NumericAxis | NominalAxis) -> str:
        cell = identifier(axis.column)
        if isinstance(axis, NominalAxis):
            return _cost(self._query.filled.add(cell), axis)
        far = number(self._far[axis.column])
        cases = f"WHEN {cell} IS NULL THEN {number(axis.fill)} WHEN ABS({cell}) > {far} THEN {far}"
        cell = self._query.filled.add(f"CASE {cases} ELSE {cell} END")
        return f"POWER({number(axis.scale)} * ({cell} - {number(axis.centre)}) + 1e-99, 2)"


def logistic(log_odds: str) -> str:
    cases = f"WHEN {log_odds} < -700 THEN 0.0 WHEN {log_odds} > 40 THEN 1.0"
    return f"CASE {cases} ELSE 1 / (1 + EXP(-({log_odds}))) END"


def _cost(cell: str, axis: NominalAxis) -> str:
    cases = [f"WHEN {cell} IS NULL THEN {number(axis.missing)}"]
    cases += [f"WHEN {cell} = {string(level)} THEN {number(cost)}" for level, cost in axis.costs]
    return double(f"CASE {' '.join(cases)} ELSE {number(axis.other)} END")


def _vote(presence: str, concept: Concept, boosting: Boosting) -> str:
    p = f"((1 + {presence}) / 2)" if boosting.one_sided else presence
    n, weight = boosting.n_bags, concept.weight if concept.positive else -concept.weight
    return f"{number(weight / 2)} * LN(({n} * {p} + 1) / ({n} * (1 - {p}) + 1))"
