"""Diverse Density models as SQL.

Centres and scales are tables with a row per concept, since the engines are slow to plan an expression for
each. The CASEs keep clear of overflow and underflow, on which PostgreSQL raises an error.
"""

import sys
from collections import Counter
from collections.abc import Sequence

from g3p.export.sql_bags import BagSql
from g3p.export.sql_query import Step
from g3p.export.sql_syntax import chained, double, number, string
from g3p.models.concept import Concept, ConceptModel, NominalAxis, NumericAxis

_KEYS = ("concept", "model", "weight")
_JOINS = " CROSS JOIN g3p_centres JOIN g3p_scales USING (concept)"
_Slot = tuple[str, float, int]  # a column, its fill, and how often the concept has used the two before


class ConceptSql:
    """The tables and steps that take rows to each concept's presence in each bag."""

    def __init__(self, models: Sequence[ConceptModel], bags: BagSql) -> None:
        self._models, self._names = list(models), bags.names
        self._concepts = [(place, each) for place, model in enumerate(models) for each in model.concepts]
        self._axes = [_numeric_axes(concept) for _, concept in self._concepts]
        self._slots = list(dict.fromkeys(slot for axes in self._axes for slot in axes))
        keys = (*bags.keys, *_KEYS)
        self._filled = Step("filled", bags.keys)
        self._distances = Step("distance", keys, joins=_JOINS)
        self._gathered = Step("gathered", keys, grouped=True)
        self._presences = Step("presence", keys)
        distance = chained(self._terms(), "\n      + ") or double("0")
        if bags.joined:  # the line of a bag with no rows is far from every concept
            distance = f"CASE WHEN {self._filled.add(bags.row)} IS NULL THEN 1000 ELSE {distance} END"
        self._distance = self._distances.add(distance)

    def steps(self) -> list[Step]:
        return [self._filled, self._distances, self._gathered, self._presences] if self._concepts else []

    def tables(self) -> dict[str, str]:
        """Each table's name and columns, and its VALUES."""
        centres, scales = [], []
        for index, ((place, concept), axes) in enumerate(zip(self._concepts, self._axes, strict=True)):
            used = [axes.get(slot, NumericAxis("", 0, 0, 0)) for slot in self._slots]
            weight = concept.weight if concept.positive else -concept.weight
            centres.append(_row([index, place], [weight, *(axis.centre for axis in used)], typed=not index))
            scales.append(_row([index], [axis.scale for axis in used], typed=not index))
        numbers = range(1, len(self._slots) + 1)
        heads = (
            f"g3p_centres ({', '.join([*_KEYS, *(f'centre_{n}' for n in numbers)])})",
            f"g3p_scales ({', '.join(['concept', *(f'scale_{n}' for n in numbers)])})",
        )
        pairs = zip(heads, (centres, scales), strict=True)
        return {head: "VALUES " + ",\n    ".join(rows) for head, rows in pairs if rows}

    def probability(self, model: ConceptModel, per_bag: Step) -> str:
        """The probability of the positive class, over what this adds to `per_bag`."""
        place, p = self._models.index(model), self._presence(model)
        if model.boosting is None:
            return per_bag.add(f"MAX(CASE WHEN model = {place} THEN {p} END)")
        total = double(number(2 * model.boosting.prior))
        if model.concepts:
            n, p = model.boosting.n_bags, f"((1 + {p}) / 2)" if model.boosting.one_sided else p
            vote = f"weight * LN(({n} * {p} + 1) / ({n} * (1 - {p}) + 1))"
            total += f" + SUM(CASE WHEN model = {place} THEN {vote} END)"
        return logistic(per_bag.add(total))

    def _presence(self, model: ConceptModel) -> str:
        distance = self._distance
        if model.combine == "most-likely-cause":
            least = self._gathered.add(f"MIN({distance})")
            return self._presences.add(f"CASE WHEN {least} > 745 THEN 0.0 ELSE EXP(-{least}) END")
        cases = f"WHEN {distance} > 40 THEN 0.0 WHEN {distance} < 1e-15 THEN -40.0"
        log_absence = self._gathered.add(f"SUM(CASE {cases} ELSE LN(1 - EXP(-{distance})) END)")
        return self._presences.add(f"CASE WHEN {log_absence} < -40 THEN 1.0 ELSE 1 - EXP({log_absence}) END")

    def _terms(self) -> list[str]:
        terms = [
            f"POWER(scale_{n} * ({self._cell(slot)} - centre_{n}) + 1e-99, 2)"
            for n, slot in enumerate(self._slots, 1)
        ]
        cases = [
            f"\n        WHEN {index} THEN {chained(costs, ' + ')}"
            for index, (_, concept) in enumerate(self._concepts)
            if (costs := [self._cost(axis) for axis in concept.axes if isinstance(axis, NominalAxis)])
        ]
        return [*terms, double(f"CASE concept{''.join(cases)}\n        ELSE 0 END")] if cases else terms

    def _cell(self, slot: _Slot) -> str:
        """The cell with its gap filled, and no larger than it takes to be far from every concept."""
        used = (axes[slot] for axes in self._axes if slot in axes)
        reach = max(2 * abs(axis.centre) + 100 / abs(axis.scale) for axis in used)
        cell, fill, far = self._names[slot[0]], number(slot[1]), number(min(reach, sys.float_info.max / 4))
        cases = f"WHEN {cell} IS NULL THEN {fill} WHEN ABS({cell}) > {far} THEN {far}"
        return self._filled.add(f"CASE {cases} ELSE {cell} END")

    def _cost(self, axis: NominalAxis) -> str:
        cell = self._filled.add(self._names[axis.column])
        cases = [f"WHEN {cell} IS NULL THEN {number(axis.missing)}"]
        cases += [f"WHEN {cell} = {string(level)} THEN {number(cost)}" for level, cost in axis.costs]
        return double(f"CASE {' '.join(cases)} ELSE {number(axis.other)} END")


def logistic(log_odds: str) -> str:
    cases = f"WHEN {log_odds} < -700 THEN 0.0 WHEN {log_odds} > 40 THEN 1.0"
    return f"CASE {cases} ELSE 1 / (1 + EXP(-({log_odds}))) END"


def _numeric_axes(concept: Concept) -> dict[_Slot, NumericAxis]:
    axes, uses = {}, Counter[tuple[str, float]]()
    for axis in concept.axes:
        if isinstance(axis, NumericAxis) and axis.scale:
            axes[axis.column, axis.fill, uses[axis.column, axis.fill]] = axis
            uses[axis.column, axis.fill] += 1
    return axes


def _row(keys: list[int], values: list[float], typed: bool) -> str:
    """The first row is `typed`, which makes its columns doubles."""
    literals = [double(number(value)) if typed else number(value) for value in values]
    return f"({', '.join([*map(str, keys), *literals])})"
