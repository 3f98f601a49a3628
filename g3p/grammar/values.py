"""The thresholds, levels, counts and concepts that the training bags offer to a grammar."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from dd import kernel
from g3p.data.bags import Bags
from g3p.data.columns import MISSING_LEVEL
from g3p.grammar.concepts import radii_of
from g3p.grammar.cuts import Cuts, choose_cuts, extremes
from g3p.rules.node import Floats, Mask
from g3p.rules.row_tests import Comparison, Near, missing
from g3p.rules.tree import Statistic, Summary

ConceptSource = Callable[[], Sequence[Sequence[Near]]]  # gives each concept at several lengths, rising

CUTS, LEVELS_PER_CUT = 48, 5
_FAINT = 1e-9  # the relevance of a column that varies, but alike in both classes


class Subject(NamedTuple):
    """What a test applies to: a column's cells, or a summary of each bag."""

    column: Any
    statistic: Statistic | None = None

    def compared(self, operator: Any, value: Any) -> Comparison | Summary:
        if self.statistic:
            return Summary(self.statistic, self.column, operator, value)
        return Comparison(self.column, operator, value)


def subject_of(leaf: Any) -> Subject:
    return Subject(leaf.column, leaf.statistic if isinstance(leaf, Summary) else None)


class Values:
    def __init__(self, bags: Bags, target: Mask, n_cuts: int, concepts: ConceptSource) -> None:
        self.columns, self.column, self.tabular = bags.columns, bags.column, bags.tabular
        self.n_tests = 2 * len(bags.columns) * min(bags.n_rows, CUTS)
        self._bags, self._target, self._n_cuts, self._fit_concepts = bags, target, n_cuts, concepts
        self.cuts, self.relevance, self.amounts = (
            cache(self._cuts),
            cache(self._relevance),
            cache(self._amounts),
        )
        self.is_whole = cache(lambda subject: not (np.abs(np.modf(self.cells(subject))[0]) > 0).any())
        self._level_scores = cache(self._score_levels)
        self.levels = cache(lambda column: list(self._level_scores(column)))

    def has_missing(self, column: str) -> bool:
        return bool(missing(self._bags, column).any())

    def _amounts(self, verb: str) -> list[float]:
        """The numbers worth trying in a quantifier, rising."""
        if verb == "percent":
            return [float(percent) for percent in range(5, 100, 5)]
        largest = max(float(np.quantile(self._bags.sizes, 0.9)), 2)
        return np.unique(np.geomspace(2, largest, 96).round()).tolist()

    def cells(self, subject: Subject) -> Floats:
        """One value for each row, or for a summary, each bag."""
        if subject.statistic:
            return Summary(subject.statistic, subject.column, ">", 0).measure(self._bags)
        return self._bags.values(subject.column)

    @cached_property
    def concepts(self) -> list[list[list[Near]]]:
        """Each concept's variants, by number of terms and then by radius."""
        return [
            [radii_of(near, self._bags, self._target) for near in lengths] for lengths in self._fit_concepts()
        ]

    def _extremes(self, subject: Subject) -> tuple[Floats, Floats]:
        if subject.statistic:
            cells = self.cells(subject)
            return cells, cells
        return extremes(*self._bags.stored(subject.column), self._bags.sizes)

    def _cuts(self, subject: Subject) -> Cuts:
        return choose_cuts(self.cells(subject), *self._extremes(subject), self._target, self._n_cuts)

    def _relevance(self, subject: Subject) -> float:
        """How well it tells the classes apart on its own: above zero, unless it is constant."""
        if subject.column and self.column(subject.column).kind == "level":
            scores = self._level_scores(subject.column).values()
            return max(map(abs, scores)) + _FAINT if len(scores) > 1 else 0.0
        lows, highs = self._extremes(subject)
        if not np.fmin.reduce(lows) < np.fmax.reduce(highs):
            return 0.0
        return max(separation(lows, self._target), separation(highs, self._target)) + _FAINT

    def _score_levels(self, name: str) -> dict[str, float]:
        """The levels whose presence in a bag says most, by rising `separation` with its sign."""
        codes, levels = self._bags.values(name), self._bags.column(name).levels or ()
        pairs = np.unique((self._bags.owners * len(levels) + codes)[codes != MISSING_LEVEL])
        bags, held = np.divmod(pairs, len(levels) or 1)
        sides = self._target, ~self._target
        positive, negative = (np.bincount(held, side[bags], len(levels)) / side.sum() for side in sides)
        share = (positive + negative) / 2
        scores = (positive - negative) / np.sqrt(share * (1 - share) + _FAINT)
        # By name on a tie, since the order of the codes depends on bags outside the training set.
        seen = sorted(np.flatnonzero(share).tolist(), key=lambda code: (-abs(scores[code]), levels[code]))
        kept = sorted(seen[: self._n_cuts * LEVELS_PER_CUT], key=lambda code: scores[code])
        return {levels[code]: float(scores[code]) for code in kept}


@kernel()
def separation(values: Floats, target: Mask) -> float:
    """The distance between the classes' means, in standard deviations of an even mixture of the two."""
    counts, means, squares = np.zeros(2), np.zeros(2), np.zeros(2)
    for bag in range(len(values)):
        if not np.isnan(values[bag]):
            side, step = int(target[bag]), values[bag] - means[int(target[bag])]
            counts[side] += 1
            means[side] += step / counts[side]
            squares[side] += step * (values[bag] - means[side])
    if counts[0] == 0 or counts[1] == 0:
        return 0.0
    gap = abs(means[1] - means[0])
    variance = (squares[0] / counts[0] + squares[1] / counts[1]) / 2 + gap * gap / 4
    return gap / np.sqrt(variance) if 0 < variance < np.inf else 0.0
