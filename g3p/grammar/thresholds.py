"""Rounding thresholds to short decimals."""

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from g3p.grammar.subjects import Subject, subject_of
from g3p.grammar.values import Values
from g3p.records import replace
from g3p.rules.conditions import Condition
from g3p.rules.editing import map_leaves
from g3p.rules.rounding import Floats, shortest_between


def round_thresholds(
    values: Values, conditions: Sequence[Condition], fixed: Container[Any]
) -> list[Condition]:
    """Each threshold as the shortest decimal near the middle of its gap in the training values.

    Among whole numbers it is whole.
    """
    by_subject: dict[Subject, set[Any]] = defaultdict(set)
    for leaf in {leaf for condition in conditions for leaf in condition.leaves()}:
        if leaf.bounds and leaf not in fixed:
            by_subject[subject_of(leaf)].add(leaf)
    rounded: dict[Condition, Condition] = {}
    for subject, tests in by_subject.items():
        rising = np.sort(values.cells(subject))
        rising = rising[: np.searchsorted(rising, np.inf, side="right")]
        settled = subject.settled(rising)
        rounded |= {leaf: _rounded(leaf, rising, settled, values.is_whole(subject)) for leaf in tests}
    return [map_leaves(condition, lambda leaf: rounded.get(leaf, leaf)) for condition in conditions]


def inclusively(values: Values, condition: Condition, fixed: Container[Any]) -> Condition:
    """The condition with `>= 2` for `> 1` and `<= 1` for `< 2`, wherever the values are whole."""

    def respelt(leaf: Any) -> Condition:
        if leaf in fixed or not any(bound.strict for bound in leaf.bounds):
            return leaf
        value = math.floor(leaf.value) + 1 if leaf.operator == ">" else math.ceil(leaf.value) - 1
        whole = values.is_whole(subject_of(leaf)) and float(value) != leaf.value  # a huge float has no next
        return replace(leaf, operator=f"{leaf.operator}=", value=float(value)) if whole else leaf

    return map_leaves(condition, respelt)


def _rounded(leaf: Any, rising: Floats, settled: Floats, whole: bool) -> Any:
    for bound in leaf.bounds if len(rising) else ():
        ties_below = (bound.sign > 0) != bound.strict  # a cell on the threshold goes with those under it
        place = int(rising.searchsorted(getattr(leaf, bound.field), "right" if ties_below else "left"))
        if 0 < place < len(rising) and settled[place - 1] == settled[place]:  # equals all pass together
            place = int(settled.searchsorted(settled[place], "right" if bound.sign > 0 else "left"))
        below = float(rising[place - 1]) if place else _beyond(float(rising[0]), -1)
        above = float(rising[place]) if place < len(rising) else _beyond(below, 1)
        value = shortest_between(below, above) if ties_below else -shortest_between(-above, -below)
        if whole:
            value = math.floor(value) if ties_below else math.ceil(value)
        leaf = replace(leaf, **{bound.field: value + 0.0})
    return leaf


def _beyond(edge: float, direction: int) -> float:
    return float(np.nan_to_num(edge + direction * max(abs(edge), 1)))
