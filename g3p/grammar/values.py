"""The thresholds, levels, words, counts, lengths and concepts that the training bags offer to a grammar."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from typing import assert_never

import numpy as np

from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY
from g3p.grammar.concepts import radii_of
from g3p.grammar.cuts import Cuts, choose_cuts, extremes, round_quantiles
from g3p.grammar.relevance import FAINT, leaning, separation
from g3p.grammar.spans import delays_of, windows_of
from g3p.grammar.subjects import Subject, Summariser
from g3p.grammar.vocabulary import vocabulary
from g3p.rules.conditions import Near
from g3p.rules.node import own_columns
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask

ConceptSource = Callable[[], Sequence[Sequence[Near]]]  # gives each concept at several lengths, rising

CUTS, LEVELS_PER_CUT = 48, 5
_STEADY = 0.02  # of its mean, the deviation of a column such as a temperature in kelvin


class Values:
    def __init__(self, bags: Bags, target: Mask, n_cuts: int, concepts: ConceptSource) -> None:
        self.columns, self.column, self.tabular, self.time = (
            bags.columns,
            bags.column,
            bags.tabular,
            bags.time,
        )
        self.own = own_columns(bags.columns)
        self._bags, self._target, self._n_cuts, self._fit_concepts = bags, target, n_cuts, concepts
        self._summaries, self._level_counts = (
            lru_cache(4)(Summariser(bags).measure),
            cache(self._count_levels),
        )
        self.cuts, self.categories, self.amounts = (
            cache(self._cuts),
            cache(self._levels),
            cache(self._amounts),
        )
        self.relevance, self.is_whole = cache(self._relevance), cache(self._is_whole)
        self._is_steady = cache(self._barely_varies)
        self.words = cache(lambda name: vocabulary(bags, name, target))
        self.spans = cache(lambda role: windows_of(bags) if role == "window" else delays_of(bags))
        self.round_cuts = cache(lambda subject: round_quantiles(self.cells(subject), self.is_whole(subject)))

    def has_missing(self, name: str) -> bool:
        return bool(self.column(name).is_missing(self.cells(Subject(name))).any())

    def cells(self, subject: Subject) -> Floats:
        """One value for each row; or for each bag, of a summary or of a column of its own."""
        if subject.statistic:
            return self._summaries(subject)
        return (self._bags.feature if subject.column in self.own else self._bags.values)(subject.column)

    def common_levels(self, name: str) -> list[str]:
        """The levels worth testing, from that in the most bags down."""
        return sorted(self.categories(name), key=lambda level: -self._level_counts(name)[level][1])

    @cached_property
    def n_tests(self) -> int:
        """How many plain tests there are to choose from: each cut, level and word, for and against."""
        varying = (each for each in self._bags.of_kind("number") if self.relevance(Subject(each.name)))
        cuts = sum(len(self.cuts(Subject(each.name)).distinct) for each in varying)
        levels = sum(len(self.categories(each.name)) for each in self._bags.of_kind("level"))
        return 2 * max(
            cuts + levels + sum(len(self.words(each.name)) for each in self._bags.of_kind("text")), 1
        )

    @cached_property
    def concepts(self) -> list[list[list[Near]]]:
        """Each concept's variants, by number of terms and then by radius."""
        return [
            [radii_of(near, self._bags, self._target) for near in lengths] for lengths in self._fit_concepts()
        ]

    def _amounts(self, verb: str) -> list[float]:
        """The numbers worth trying in a quantifier, rising."""
        if verb == "percent":
            return [float(percent) for percent in range(5, 100, 5)]
        largest = max(float(np.quantile(self._bags.sizes, 0.9)), 2)
        return (np.unique(np.geomspace(2, largest, 96).round()) - (verb == "most")).tolist()

    def _is_whole(self, subject: Subject) -> bool:
        return not (np.abs(np.modf(self.cells(subject))[0]) > 0).any()

    def _barely_varies(self, name: str) -> bool:
        cells = self.cells(Subject(name))
        return bool(np.nanstd(cells) < _STEADY * abs(np.nanmean(cells)))

    def _extremes(self, subject: Subject) -> tuple[Floats, Floats]:
        if subject.statistic or subject.column in self.own:
            cells = self.cells(subject)
            return cells, cells
        return extremes(*self._bags.stored(subject.column), self._bags.sizes)

    def _cuts(self, subject: Subject) -> Cuts:
        if subject.statistic:
            cells = subject.settled(self.cells(subject))
            return choose_cuts(cells, cells, cells, self._target, self._n_cuts)
        return choose_cuts(self.cells(subject), *self._extremes(subject), self._target, self._n_cuts)

    def _relevance(self, subject: Subject) -> float:
        """How well it tells the classes apart on its own: above zero, unless it is constant."""
        if subject.statistic and subject.column is not None and not self.relevance(Subject(subject.column)):
            return 0.0
        if subject.statistic == "sum" and self._is_steady(subject.column):
            return 0.0  # its sum is the count or the mean in disguise, and either is easier to read
        match kind := self.column(subject.column).kind if subject.column is not None else "number":
            case "level":
                scores = [abs(score) for score, _ in self._level_counts(subject.column).values()]
                return max(scores) + FAINT if len(scores) > 1 else 0.0
            case "text":
                return max(map(abs, self.words(subject.column).values()), default=0) + FAINT
            case "number" | "time" | "date":
                lows, highs = self._extremes(subject)
                if not np.fmin.reduce(lows) < np.fmax.reduce(highs):
                    return 0.0
                return max(separation(lows, self._target), separation(highs, self._target)) + FAINT
            case _:
                assert_never(kind)

    def _levels(self, name: str) -> list[str]:
        """The levels worth testing, from the most negative to the most positive."""
        return list(self._level_counts(name))

    def _count_levels(self, name: str) -> dict[str, tuple[float, int]]:
        """The levels whose presence says most, by rising `leaning`: that, and the bags that have each."""
        codes, levels = self.cells(Subject(name)), self.column(name).categories or ()
        owners = np.arange(len(codes)) if name in self.own else self._bags.owners
        pairs = np.unique((owners * len(levels) + codes)[codes != MISSING_CATEGORY]).astype(np.int64)
        bags, held = np.divmod(pairs, len(levels) or 1)
        positive, negative = (
            np.bincount(held, side[bags], len(levels)) for side in (self._target, ~self._target)
        )
        scores, counts = leaning(positive, negative, self._target), positive + negative
        # By name on a tie, since the order of the codes depends on bags outside the training set.
        seen = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-abs(scores[code]), levels[code]))
        kept = sorted(seen[: self._n_cuts * LEVELS_PER_CUT], key=lambda code: scores[code])
        return {levels[code]: (float(scores[code]), int(counts[code])) for code in kept}
