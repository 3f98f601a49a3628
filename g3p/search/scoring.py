"""Scoring many rules at once on the training bags."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.grammar.primitives import Tree
from g3p.grammar.subjects import subject_of
from g3p.metrics.counts import Counts, effective_count
from g3p.rules.conditions import Condition
from g3p.rules.editing import Path, part_at
from g3p.rules.node import Bound
from g3p.rules.windows import Mask
from g3p.search import instructions as op
from g3p.search.index import Index
from g3p.search.kernel import Floats, Ints, count_fired, list_fired, measure, weigh_fired
from g3p.search.packing import pack_limits, pivots

# The columns of a table of points. Brevity is minus the cost, and plainness minus the ornate nodes.
SENSITIVITY, SPECIFICITY, BREVITY, PLAINNESS = range(4)
_WORDS_WORTH_A_THREAD = 2_000_000
_VERDICTS_AT_ONCE = 2**23
_SHARES_PER_THREAD = 8  # so that a slow thread does not hold up the others


@dataclass(frozen=True)
class Programs:
    codes: Ints
    spans: Ints  # programs × (start, end)
    heights: Ints
    sizes: Ints
    costs: Ints  # the size, with each level of an IN counted
    ornaments: Ints
    trends: Ints

    @property
    def frills(self) -> Ints:
        """What there is to read beyond plain comparisons: ornate nodes, and the further levels of a set."""
        return self.ornaments + self.costs - self.sizes

    @property
    def agrees(self) -> Mask:
        """Whether some part of each can move with a trend that was asked for."""
        return self.trends & op.AGREES > 0

    @property
    def opposes(self) -> Mask:
        """Whether some part of each can move against one."""
        return self.trends & op.OPPOSES > 0

    @classmethod
    def of_trees(cls, trees: Sequence[Tree]) -> Self:
        return cls._of(trees, np.frombuffer(bytearray().join([tree.codes for tree in trees]), np.int64))

    @classmethod
    def of_codes(cls, programs: Sequence[list[int]]) -> Self:
        return cls._of(programs, np.fromiter(chain.from_iterable(programs), np.int64))

    @classmethod
    def _of(cls, programs: Sequence[list[Any]], codes: Ints) -> Self:
        bounds = np.zeros(len(programs) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, programs), np.int64, len(programs)), out=bounds[1:])
        return cls(codes, np.column_stack([bounds[:-1], bounds[1:]]), *measure(codes, bounds))

    def __getitem__(self, chosen: NDArray[Any] | slice) -> Self:
        return type(self)(self.codes, *(getattr(self, each.name)[chosen] for each in fields(self)[1:]))


class Scorer:
    def __init__(self, index: Index, target: Mask, weights: Floats | None, threads: int = 1) -> None:
        self.index, self._threads = index, threads
        self._class_sizes = int(target.sum()), int((~target).sum())
        self.prevalence = float(np.average(target, weights=weights))
        self.evidence = len(target) if weights is None else effective_count(weights)  # in equal bags
        self._weights = None  # weights that only differ between the classes change neither rate
        if weights is not None and (np.ptp(weights[target]) or np.ptp(weights[~target])):
            self._weights = np.column_stack([weights * target, weights * ~target])
        self._totals = self._fired(Programs.of_codes([[op.leaf(op.VERDICTS)]]))[0]

    def points(self, programs: Programs) -> Floats:
        """Programs × (sensitivity, specificity, brevity, plainness), with the bags weighted."""
        rates = self._fired(programs) / self._totals
        return np.column_stack([rates[:, 0], 1 - rates[:, 1], -programs.costs, -programs.ornaments])

    def points_of(self, conditions: Sequence[Condition]) -> Floats:
        return self.points(self.compile(conditions))

    def accuracy(self, points: Floats) -> Floats:
        """Weighted, and rounded so that equal counts tie."""
        return (points[:, :BREVITY] @ [self.prevalence, 1 - self.prevalence]).round(12)

    def counts(self, conditions: Sequence[Condition]) -> list[Counts]:
        """Numbers of bags, whatever their weights."""
        positives, negatives = self._class_sizes
        fired = self._total(count_fired, self.compile(conditions), op.POSITIVES).astype(int).tolist()
        return [Counts(tp, fp, negatives - fp, positives - tp) for tp, fp in fired]

    def sums(self, programs: Programs, weights: Floats) -> Floats:
        """Programs × 2: the sums of `weights` (bags × 2) over the bags that each holds of."""
        return self._total(weigh_fired, programs, weights)

    def verdicts(self, programs: Programs) -> Mask:
        """Programs × bags: whether each holds of each."""
        fired = np.empty((len(programs.spans), len(self.index.layout.verdicts)), bool)
        self._run(list_fired, programs, fired)
        return fired

    def packed_verdicts(self, programs: Programs) -> NDArray[np.uint8]:
        """As `np.packbits` would make of the verdicts, which are never held all at once."""
        step = _VERDICTS_AT_ONCE // len(self.index.layout.verdicts) + 1
        shares = (programs[start : start + step] for start in range(0, len(programs.spans) or 1, step))
        return np.concatenate([np.packbits(self.verdicts(share), axis=1) for share in shares])

    def turning_points(self, condition: Condition, path: Path, bound: Bound) -> tuple[Floats, bool]:
        """Per bag, the limit of one threshold from which the verdict is another, or NaN; and that verdict.

        A verdict turns at most once as a limit rises, so each bag bisects its own cells, all in step.
        """
        leaf, (codes, places) = part_at(condition, path), self.index.program(condition)
        opcode = codes[places[path].start] & op.OPCODE_MASK
        shelf = self.index.per_row if opcode == op.LEAF else self.index.per_bag
        probe, cells = [op.leaf(op.SCRATCH, opcode=opcode)], shelf.cells(subject_of(leaf))
        if leaf.bounds[1:]:
            probe = [
                op.operation("and", 2),
                op.leaf(*shelf.slots(bound.moved(leaf, np.inf)), opcode=opcode),
                *probe,
            ]
        codes[places[path]] = probe
        programs = Programs.of_codes([codes])

        def fired(limits: Floats) -> Mask:
            pack_limits(cells, bound.sign, limits, shelf.bits[op.SCRATCH])
            return self.verdicts(programs)[0]

        lows = np.full(len(cells.sizes), -np.inf)
        before, after = fired(lows), fired(-lows)
        highs = np.where(before != after, np.inf, np.nan)
        while not np.isnan(limits := pivots(cells, bound.sign, lows, highs)).all():
            turned = (fired(limits) != before) & ~np.isnan(limits)
            lows, highs = (
                np.where(turned, lows, np.nan_to_num(limits, nan=np.inf)),
                np.where(turned, limits, highs),
            )
        return subject_of(leaf).settled(highs), bool((after & ~before).any())

    def compile(self, conditions: Sequence[Condition]) -> Programs:
        return Programs.of_codes([self.index.program(condition)[0] for condition in conditions])

    def _fired(self, programs: Programs) -> Floats:
        if self._weights is None:
            return self._total(count_fired, programs, op.POSITIVES)
        return self.sums(programs, self._weights)

    def _total(self, tally: Callable[..., Floats], programs: Programs, against: Any) -> Floats:
        """The blocks' sums are added in order, so the number of threads changes nothing."""
        return np.concatenate(self._run(tally, programs, against)).sum(axis=0)

    def _run(self, tally: Callable[..., Any], programs: Programs, against: Any) -> list[Any]:
        """What a kernel gives for each share of the blocks."""
        tables, layout, depth = self.index.tables, self.index.layout, int(programs.sizes.max(initial=0))
        blocks = np.arange(len(layout.block_words) - 1)

        def run(share: Ints) -> Any:
            return tally(programs.codes, programs.spans, tables, layout, share, against, depth)

        if self._threads == 1 or len(programs.codes) * layout.n_words < _WORDS_WORTH_A_THREAD:
            return [run(blocks)]
        with ThreadPoolExecutor(self._threads) as pool:
            shares = np.array_split(blocks, min(len(blocks), _SHARES_PER_THREAD * self._threads))
            return list(pool.map(run, shares))
