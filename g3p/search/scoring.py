"""Scoring many rules at once on the training bags."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.ranges import Integers, positions
from g3p.grammar.candidates import Candidates, ConceptSource, Observer
from g3p.grammar.primitives import Language, Tree
from g3p.grammar.productions import Grammar
from g3p.metrics.counts import Counts, effective_count
from g3p.rules.conditions import Condition
from g3p.rules.functions import Direction
from g3p.rules.rounding import Floats
from g3p.rules.special import Specials
from g3p.rules.windows import Mask
from g3p.search import instructions as op
from g3p.search.index import Index, within_budget
from g3p.search.kernel import Tables, count_fired, find_clauses, list_fired, measure, weigh_fired
from g3p.settings import SearchSettings

# The columns of a table of points. Brevity is minus the complexity, and plainness minus the ornate nodes.
SENSITIVITY, SPECIFICITY, BREVITY, PLAINNESS = range(4)
_WORDS_WORTH_A_THREAD = 2_000_000
_VERDICTS_AT_ONCE = 2**23
_CLAUSE_BITS_AT_ONCE = 2**28
_SHARES_PER_THREAD = 8  # so that a slow thread does not hold up the others


@dataclass(frozen=True)
class Programs:
    codes: Integers
    spans: Integers  # programs × (start, end)
    heights: Integers
    sizes: Integers
    complexities: Integers  # the size, plus the further categories of an IN and operands of a ratio
    ornaments: Integers
    flags: Integers

    @property
    def embellishments(self) -> Integers:
        """What there is to read beyond plain comparisons: ornate nodes, categories and operands."""
        return self.ornaments + self.complexities - self.sizes

    @property
    def agrees(self) -> Mask:
        """Whether some part of each can move with a monotonic constraint."""
        return self.flags & op.AGREES > 0

    @property
    def opposes(self) -> Mask:
        """Whether some part of each can move against one."""
        return self.flags & op.OPPOSES > 0

    @classmethod
    def of_trees(cls, trees: Sequence[Tree]) -> Self:
        return cls._of(trees, np.frombuffer(bytearray().join([tree.codes for tree in trees]), np.int64))

    @classmethod
    def of_codes(cls, programs: Sequence[list[int]]) -> Self:
        return cls._of(programs, np.fromiter(chain.from_iterable(programs), np.int64))

    @classmethod
    def _of(cls, programs: Any, codes: Integers) -> Self:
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
            self._weights = np.column_stack([weights * target, weights * ~target])[index.layout.cases]
        self._totals = self._fired(Programs.of_codes([[op.leaf(op.VERDICTS)]]))[0]

    def points(self, programs: Programs) -> Floats:
        """Programs × (sensitivity, specificity, brevity, plainness), with the cases weighted."""
        rates = self._fired(programs) / self._totals
        return np.column_stack([rates[:, 0], 1 - rates[:, 1], -programs.complexities, -programs.ornaments])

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
        """Programs × 2: the sums of `weights` (cases × 2) over the cases that each holds of."""
        return self._total(weigh_fired, programs, weights[self.index.layout.cases])

    def verdicts(self, programs: Programs) -> Mask:
        """Programs × cases: whether each holds of each."""
        fired = np.empty((len(programs.spans), len(self.index.layout.verdicts)), bool)
        self._run(list_fired, programs, fired)
        return fired

    def compile(self, conditions: Sequence[Condition]) -> Programs:
        return Programs.of_codes(list(map(self.index.codes, conditions)))

    def _fired(self, programs: Programs) -> Floats:
        if self._weights is None:
            return self._total(count_fired, programs, op.POSITIVES)
        return self._total(weigh_fired, programs, self._weights)

    def _total(self, tally: Callable[..., Floats], programs: Programs, against: Any) -> Floats:
        """The blocks' sums are added in order, so the number of threads changes nothing."""
        shares = (
            self._shares(len(programs.spans), _CLAUSE_BITS_AT_ONCE) if self.index.parts else [slice(None)]
        )
        return np.concatenate(
            [np.concatenate(self._run(tally, programs[each], against)).sum(0) for each in shares]
        )

    def _shares(self, programs: int, verdicts: int) -> list[slice]:
        step = verdicts // len(self.index.layout.verdicts) + 1
        return [slice(start, start + step) for start in range(0, programs or 1, step)]

    def _run(self, tally: Callable[..., Any], programs: Programs, against: Any) -> list[Any]:
        depth = int(programs.sizes.max(initial=0))
        codes = self._joined(programs, depth) if self.index.parts else programs.codes
        return self._by_blocks(
            tally, codes, programs.spans, self.index.tables, self.index.layout, against, depth
        )

    def _joined(self, programs: Programs, depth: int) -> Integers:
        """Run each new clause on its own table, and put in the place of each the bitset of its verdicts."""
        index, codes = self.index, programs.codes.copy()
        spans = find_clauses(codes, programs.spans)
        slots, new = index.clause_slots(codes, spans)
        heads, bits = codes[spans[new, 0]], index.tables.bits
        numbers = np.where(heads & op.OPCODE_MASK == op.CASE_LEAF, -1, heads >> op.SECOND_SHIFT)
        for number in np.unique(numbers).tolist():
            part, own = [*index.parts, index][number], new[numbers == number]
            layout = part.layout._replace(cases=index.layout.verdicts[part.layout.cases])
            for chosen in (own[each] for each in self._shares(len(own), _VERDICTS_AT_ONCE)):
                fired = np.zeros((len(chosen), 64 * bits.shape[1]), bool)
                self._by_blocks(list_fired, codes, spans[chosen], part.tables, layout, fired, depth)
                bits[slots[chosen]] = np.packbits(fired, axis=1, bitorder="little").view("<u8")
        codes[positions(spans[:, 0], spans[:, 1] - spans[:, 0])] = op.SAME  # which does nothing
        codes[spans[:, 0]] = op.LEAF | slots << op.FIRST_SHIFT
        return codes

    def _by_blocks(
        self,
        tally: Callable[..., Any],
        codes: Integers,
        spans: Integers,
        tables: Tables,
        layout: op.Layout,
        against: Any,
        depth: int,
    ) -> list[Any]:
        """What a kernel gives for each share of the blocks."""
        blocks = np.arange(len(layout.block_words) - 1)

        def run(share: Integers) -> Any:
            return tally(codes, spans, tables, layout, share, against, depth)

        if self._threads == 1 or len(codes) * layout.n_words < _WORDS_WORTH_A_THREAD:
            return [run(blocks)]
        with ThreadPoolExecutor(self._threads) as pool:
            shares = np.array_split(blocks, min(len(blocks), _SHARES_PER_THREAD * self._threads))
            return list(pool.map(run, shares))


class Space:
    """A grammar on one set of training cases: the rules that may be made, and the means to score them."""

    def __init__(
        self,
        grammar: Grammar,
        bags: Bags,
        target: Mask,
        settings: SearchSettings,
        weights: Floats | None = None,
        concepts: ConceptSource = tuple,
        threads: int = 1,
        constraints: Mapping[str, Direction] | None = None,
        observe: Observer | None = None,
        specials: Specials = lambda name: (),
    ) -> None:
        """`concepts` is called only if the grammar has NEAR. `constraints` are the monotonic ones."""
        self.settings = within_budget(settings, bags, grammar)
        self.candidates = Candidates(bags, target, self.settings, concepts, observe, specials)
        by_clause = len(bags.tables) > 1 or (grammar.joins_clauses and not bags.tabular)
        self.index = Index(bags, self.candidates, target, constraints or {}, by_clause=by_clause)
        self.language = Language(grammar, self.candidates, self.index.encode)
        self.scorer = Scorer(self.index, target, weights, threads)

    def close(self) -> None:
        """Free the index now. Cycles would keep it until a collection, by when the next fold has its own."""
        self.index.close()
        self.candidates.close()
