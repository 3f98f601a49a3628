"""The thresholds in a rule, and their rounding to short decimals."""

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from g3p.grammar.menus import subject_of
from g3p.grammar.values import Subject
from g3p.rules.rounding import shortest_between
from g3p.rules.tree import Between, Comparison, Condition, Summary, leaves
from g3p.search.editing import map_leaves
from g3p.search.kernel import Floats
from g3p.search.values import TrainingValues


class Bound(NamedTuple):
    """One threshold of a leaf, seen as `sign × cell <= limit` whatever its operator."""

    field: str
    sign: int
    strict: bool

    def limit(self, leaf: Any) -> float:
        value = self.sign * getattr(leaf, self.field)
        return math.nextafter(value, -math.inf) if self.strict else value

    def moved(self, leaf: Any, limit: float) -> Any:
        value = math.nextafter(limit, math.inf) if self.strict else limit
        return replace(leaf, **{self.field: float(self.sign * value) + 0.0})


def bounds_of(leaf: Any) -> tuple[Bound, ...]:
    if isinstance(leaf, Between):
        return Bound("low", -1, False), Bound("high", 1, False)
    if isinstance(leaf, Comparison | Summary) and leaf.operator not in ("=", "!="):
        return (Bound("value", 1 if "<" in leaf.operator else -1, "=" not in leaf.operator),)
    return ()


def round_thresholds(
    values: TrainingValues, conditions: Sequence[Condition], fixed: Container[Any]
) -> list[Condition]:
    """Each threshold as the shortest decimal near the middle of its gap in the training values."""
    by_subject: dict[Subject, set[Any]] = defaultdict(set)
    for leaf in {leaf for condition in conditions for leaf in leaves(condition)}:
        if bounds_of(leaf) and leaf not in fixed:
            by_subject[subject_of(leaf)].add(leaf)
    rounded: dict[Condition, Condition] = {}
    for subject, tests in by_subject.items():
        rising = np.sort(values.cells(subject))
        rising = rising[: np.searchsorted(rising, np.inf, side="right")]
        rounded |= {leaf: _rounded(leaf, rising) for leaf in tests}
    return [map_leaves(condition, lambda leaf: rounded.get(leaf, leaf)) for condition in conditions]


def _rounded(leaf: Any, rising: Floats) -> Any:
    for bound in bounds_of(leaf) if len(rising) else ():
        ties_below = (
            bound.sign > 0
        ) != bound.strict  # whether a cell on the threshold goes with those under it
        place = int(rising.searchsorted(getattr(leaf, bound.field), "right" if ties_below else "left"))
        below = float(rising[place - 1]) if place else _beyond(float(rising[0]), -1)
        above = float(rising[place]) if place < len(rising) else _beyond(below, 1)
        value = shortest_between(below, above) if ties_below else -shortest_between(-above, -below)
        if leaf.column is None:  # a row count reads best as a whole number
            value = math.floor(value) if ties_below else math.ceil(value)
        leaf = replace(leaf, **{bound.field: value + 0.0})
    return leaf


def _beyond(edge: float, direction: int) -> float:
    return float(np.nan_to_num(edge + direction * max(abs(edge), 1)))
