"""The totals that a card can come to. Lines that test one quantity depend on one another."""

import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.models.card import CardModel
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    In,
    IsMissing,
    Or,
    Quantified,
    features_of,
    thresholds_of,
)
from g3p.rules.values import Field

_MOST_COMBINATIONS = 100_000  # of related quantities' values; beyond it their lines count as unrelated
_Test = Compare | Between | In | IsMissing
_Atom = tuple[Hashable, _Test]  # a quantity that a bag has one value of, and what is asked of that value
_Line = tuple[Condition, int]


def possible_totals(model: CardModel) -> list[int]:
    """Rising. None that can occur is left out, and different quantities are taken to vary freely."""
    own = features_of(model.schema)
    reader = _Reader(set(model.columns) if model.tabular else own)
    groups: list[tuple[set[Hashable], list[_Line]]] = []
    for item in model.items:
        quantities = {quantity for quantity, _ in reader.atoms(item.rule.condition)}
        lines = [(item.rule.condition, int(item.points))]
        for related in [group for group in groups if group[0] & quantities]:
            groups.remove(related)
            quantities, lines = quantities | related[0], lines + related[1]
        groups.append((quantities, lines))
    totals = {0}
    for sums in (sums for _, lines in groups for sums in reader.sums(lines)):
        totals = {total + each for total in totals for each in sums}
    return sorted(totals)


class _Reader:
    def __init__(self, single: set[str]) -> None:
        self._single = single  # the columns of which a bag has one cell

    def sums(self, lines: list[_Line]) -> list[set[int]]:
        """What related lines can come to together, as one set; or else a set for each line."""
        tests: dict[Hashable, list[_Test]] = {}
        for quantity, test in dict.fromkeys(atom for each, _ in lines for atom in self.atoms(each)):
            tests.setdefault(quantity, []).append(test)
        outcomes = [_outcomes(each) for each in tests.values()]
        if (count := math.prod(map(len, outcomes))) > _MOST_COMBINATIONS:
            return [{0, points} for _, points in lines]
        truth: dict[_Atom, NDArray[np.bool_]] = {}
        combination = np.arange(count)
        for (quantity, asked), table in zip(tests.items(), outcomes, strict=True):
            combination, row = np.divmod(combination, len(table))
            truth |= {(quantity, test): table[row, place] for place, test in enumerate(asked)}
        totals = np.zeros(count, np.int64)
        for each, points in lines:
            totals += points * self._holds(each, truth)
        return [set(np.unique(totals).tolist())]

    def atoms(self, condition: Condition) -> Iterator[_Atom]:
        if self._joins(condition):
            yield from (atom for part in condition.parts for atom in self.atoms(part))
        else:
            yield self._atom(condition)

    def _holds(self, condition: Condition, truth: dict[_Atom, NDArray[np.bool_]]) -> NDArray[np.bool_]:
        if not self._joins(condition):
            return truth[self._atom(condition)] != (
                isinstance(condition, Quantified) and condition.kind == "no"
            )
        combine = operator.and_ if isinstance(condition, And) else operator.or_
        return reduce(combine, (self._holds(part, truth) for part in condition.parts))

    def _joins(self, condition: Condition) -> bool:
        of_bag = condition.aggregated or self._single.issuperset(condition.columns)
        return of_bag and isinstance(condition, And | Or)

    def _atom(self, node: Condition) -> _Atom:
        """For NO, that of SOME. What is not known to be a threshold is a quantity of its own."""
        match node:
            case Compare() | Between() | In() | IsMissing() if node.aggregated or node.only_reads(
                self._single
            ):
                return node.value, node
            case Quantified(kind="no"):
                return self._atom(replace(node, kind="some"))
            case Quantified("some" | "every", Compare() as test) if thresholds_of(
                test
            ):  # of an extreme value
                return replace(node, condition=replace(test, operator=test.operator[0], constant=0)), test
            case Quantified(kind, amount=float() | int() as amount):
                return replace(node, amount=None), Compare(
                    Field(""), "<=" if kind == "most" else ">=", amount
                )
        return node, IsMissing(Field(""))


def _outcomes(tests: Sequence[_Test]) -> NDArray[np.bool_]:
    """The ways in which some conditions on one quantity can turn out, a row for each."""
    plain = [replace(test, value=Field("")) for test in tests]
    named = tuple({category for test in plain for use in test.uses for category in use.categories})
    if named:  # the last code stands for any other category
        column, values = Column("", named), np.arange(MISSING_CATEGORY, len(named) + 1, dtype=float)
    else:
        marks = [getattr(test, name) for test in tests for name in test.thresholds]
        beside = [math.nextafter(mark, way) for mark in marks for way in (-math.inf, math.inf)]
        column, values = Column(""), np.array([math.nan, 0, *marks, *beside])
    return np.unique(np.column_stack([test.passes(values, column) for test in tests]), axis=0)
