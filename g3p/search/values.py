"""The thresholds, levels, counts and concepts that the training bags offer to a grammar."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from dd import kernel
from g3p.data.bags import MISSING_LEVEL, Bags
from g3p.grammar.productions import Grammar
from g3p.grammar.values import Cuts, Subject
from g3p.rules.evaluate import missing, summarise
from g3p.rules.tree import Near
from g3p.search.concepts import radii_of
from g3p.search.cuts import choose_cuts, extremes
from g3p.search.kernel import Floats

ConceptSource = Callable[[], Sequence[Sequence[Near]]]  # gives each concept at several lengths, rising

logger = logging.getLogger(__name__)

INDEX_BYTES = 2 * 2**30
CUTS, FEWEST_CUTS = 48, 6
LEVELS_PER_CUT = 5
_CONCEPT_SLOTS = 500
_FAINT = 1e-9  # the relevance of a column that varies, but alike in both classes


class TrainingValues:
    def __init__(self, bags: Bags, target: NDArray[np.bool_], n_cuts: int, concepts: ConceptSource) -> None:
        self.columns, self.tabular = bags.columns, bags.tabular
        self._bags, self._target, self._n_cuts, self._fit_concepts = bags, target, n_cuts, concepts
        self.cuts, self.relevance = cache(self._cuts), cache(self._relevance)
        self._level_scores = cache(self._score_levels)
        self.levels = cache(lambda column: list(self._level_scores(column)))

    def has_missing(self, column: str) -> bool:
        return bool(missing(self._bags, column).any())

    def row_counts(self) -> list[float]:
        largest = max(float(np.quantile(self._bags.sizes, 0.9)), 2)
        return np.unique(np.geomspace(2, largest, 96).round()).tolist()

    def concepts(self) -> list[list[list[Near]]]:
        return self._concepts

    def cells(self, subject: Subject) -> Floats:
        """One value for each row, or for a summary, each bag."""
        if subject.statistic:
            return summarise(subject.statistic, subject.column, self._bags)
        return self._bags.values(str(subject.column))

    @cached_property
    def _concepts(self) -> list[list[list[Near]]]:
        return [
            [radii_of(near, self._bags, self._target) for near in lengths] for lengths in self._fit_concepts()
        ]

    def _extremes(self, subject: Subject) -> tuple[Floats, Floats]:
        if subject.statistic:
            cells = self.cells(subject)
            return cells, cells
        return extremes(*self._bags.stored(str(subject.column)), self._bags.sizes)

    def _cuts(self, subject: Subject) -> Cuts:
        return choose_cuts(self.cells(subject), *self._extremes(subject), self._target, self._n_cuts)

    def _relevance(self, subject: Subject) -> float:
        if subject.column and self._bags.column(subject.column).nominal:
            scores = self._level_scores(subject.column).values()
            return max(map(abs, scores)) + _FAINT if len(scores) > 1 else 0.0
        lows, highs = self._extremes(subject)
        if not np.fmin.reduce(lows) < np.fmax.reduce(highs):
            return 0.0
        return max(separation(lows, self._target), separation(highs, self._target)) + _FAINT

    def _score_levels(self, name: str) -> dict[str, float]:
        """The levels whose presence in a bag says most, by rising `separation` with its sign."""
        codes, levels = self._bags.values(name), self._bags.column(name).levels or ()
        owners = np.repeat(np.arange(len(self._bags)), self._bags.sizes)
        bags, held = np.divmod(
            np.unique((owners * len(levels) + codes)[codes != MISSING_LEVEL]), len(levels) or 1
        )
        positive, negative = (np.bincount(held, side[bags], len(levels)) / side.sum() for side in self._sides)
        share = (positive + negative) / 2
        scores = (positive - negative) / np.sqrt(share * (1 - share) + _FAINT)
        # By name on a tie, since the order of the codes depends on bags outside the training set.
        seen = sorted(np.flatnonzero(share).tolist(), key=lambda code: (-abs(scores[code]), levels[code]))
        kept = sorted(seen[: self._n_cuts * LEVELS_PER_CUT], key=lambda code: scores[code])
        return {levels[code]: float(scores[code]) for code in kept}

    @property
    def _sides(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        return self._target, ~self._target


@kernel()
def separation(values: Floats, target: NDArray[np.bool_]) -> float:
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


def cuts_within_budget(bags: Bags, grammar: Grammar) -> int:
    """The cuts per column that keep the index within INDEX_BYTES, with a notice if they are fewer."""
    forms = grammar.forms
    ladders = 1 + (0 if bags.tabular else len(forms & {"mean", "sum"}))
    slots = INDEX_BYTES * 8 // (bags.n_rows + (0 if bags.tabular else len(bags)))

    def needed(cuts: int) -> int:
        return _CONCEPT_SLOTS * ("near" in forms) + sum(
            min(len(column.codes), cuts * LEVELS_PER_CUT) + 1 if column.nominal else ladders * (cuts + 1)
            for column in bags.columns
        )

    cuts = next((cuts for cuts in range(CUTS, FEWEST_CUTS, -1) if needed(cuts) <= slots), FEWEST_CUTS)
    if cuts < CUTS:
        logger.info(
            f"To keep its index near {INDEX_BYTES / 2**30:g} GiB, the search tries {cuts} cuts per column "
            f"instead of {CUTS}. The best rules' thresholds are still refined on the exact values."
        )
    return cuts
