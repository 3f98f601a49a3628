"""Scoring many rules at once on the training bags."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers, Mask, offsets_of, positions
from g3p.data.bags import Bags
from g3p.grammar.candidates import Candidates, ConceptSource, Observer
from g3p.grammar.primitives import Graft, Language, Tree
from g3p.grammar.productions import Grammar
from g3p.metrics.counts import Counts, effective_count
from g3p.parallel import shared_out
from g3p.rules.conditions import Condition
from g3p.rules.functions import Direction
from g3p.rules.special import Specials
from g3p.search import instructions as op
from g3p.search import kernel
from g3p.search.index import Index, within_budget
from g3p.search.instructions import Layout, Tables
from g3p.settings import SearchSettings

# The columns of a table of points. Brevity is minus the complexity, and plainness minus the ornate nodes.
SENSITIVITY, SPECIFICITY, BREVITY, PLAINNESS = range(4)
_WORDS_WORTH_A_THREAD = 2_000_000
_VERDICTS_AT_ONCE = 2**26  # of the clauses of programs that are run by clause
_UNWEIGHTED, _UNLISTED = np.empty((0, 2)), np.empty((0, 0), bool)


class Programs(NamedTuple):
    codes: Integers
    spans: Integers  # programs × (start, end)
    digests: Integers  # 64-bit hashes, by which twins are found
    heights: Integers
    sizes: Integers
    complexities: Integers  # the size, plus the further categories of an IN and operands of a ratio
    ornaments: Integers
    agrees: Mask  # whether some part can move with a monotonic constraint
    opposes: Mask  # and against one

    @property
    def embellishments(self) -> Integers:
        """What there is to read beyond plain comparisons: ornate nodes, categories and operands."""
        return self.ornaments + self.complexities - self.sizes

    @staticmethod
    def of(programs: Sequence[bytes]) -> "Programs":
        codes = np.frombuffer(bytearray().join(programs), np.int64)
        bounds = offsets_of(np.fromiter(map(len, programs), np.int64, len(programs))) // 8
        spans, (*counts, flags) = np.column_stack([bounds[:-1], bounds[1:]]), kernel.measure(codes, bounds)
        return Programs._make([codes, spans, *counts, flags & op.AGREES > 0, flags & op.OPPOSES > 0])

    @staticmethod
    def of_trees(trees: Iterable[Tree | Graft]) -> "Programs":
        return Programs.of([tree.codes for tree in trees])

    def take(self, chosen: Any) -> "Programs":
        return Programs(self.codes, *(each[chosen] for each in self[1:]))


class Scorer:
    def __init__(self, index: Index, target: Mask, weights: Floats | None, threads: int = 1) -> None:
        self._index, self._threads = index, threads
        self._class_sizes = int(target.sum()), int((~target).sum())
        self.prevalence = float(np.average(target, weights=weights))
        self.evidence = len(target) if weights is None else effective_count(weights)  # in equal bags
        self._weights = _UNWEIGHTED  # weights that only differ between the classes change neither rate
        if weights is not None and (np.ptp(weights[target]) or np.ptp(weights[~target])):
            self._weights = np.column_stack([weights * target, weights * ~target])[index.cases.layout.cases]
        everyone = Programs.of([op.packed(op.instruction(op.LEAF, op.VERDICTS))])
        self._totals = self._run(everyone, self._weights)[0]

    def compile(self, conditions: Iterable[Condition]) -> Programs:
        return Programs.of(list(map(self._index.codes, conditions)))

    def points(self, programs: Programs) -> Floats:
        """Programs × (sensitivity, specificity, brevity, plainness), with the cases weighted."""
        rates = self._run(programs, self._weights) / self._totals
        return np.column_stack([rates[:, 0], 1 - rates[:, 1], -programs.complexities, -programs.ornaments])

    def points_of(self, conditions: Iterable[Condition]) -> Floats:
        return self.points(self.compile(conditions))

    def accuracy(self, points: Floats) -> Floats:
        """Weighted, and rounded so that equal counts tie."""
        return (points[:, :BREVITY] @ [self.prevalence, 1 - self.prevalence]).round(12)

    def counts(self, conditions: Iterable[Condition]) -> list[Counts]:
        """Numbers of bags, whatever their weights."""
        (positives, negatives), fired = self._class_sizes, self._run(self.compile(conditions), _UNWEIGHTED)
        return [Counts(tp, fp, negatives - fp, positives - tp) for tp, fp in fired.astype(int).tolist()]

    def sums(self, programs: Programs, weights: Floats) -> Floats:
        """Programs × 2: the sums of `weights` (cases × 2) over the cases that each holds of."""
        return self._run(programs, weights[self._index.cases.layout.cases])

    def verdicts(self, programs: Programs) -> Mask:
        """Programs × cases: whether each holds of each."""
        fired = np.empty((len(programs.spans), sum(self._class_sizes)), bool)
        self._run(programs, _UNWEIGHTED, fired)
        return fired

    def _run(self, programs: Programs, weights: Floats, fired: Mask = _UNLISTED) -> Floats:
        cases = self._index.cases
        if not self._index.by_clause:
            return self._on(cases.tables, cases.layout, programs.codes, programs.spans, weights, fired)
        step, totals = _VERDICTS_AT_ONCE // (sum(self._class_sizes) * programs.sizes.max(initial=1)) + 1, []
        for start in range(0, len(programs.spans) or 1, step):
            spans, own = programs.spans[start : start + step], fired[start : start + step]
            codes = self._joined(programs.codes, spans)
            totals.append(self._on(cases.tables, cases.layout, codes, spans, weights, own))
        return np.concatenate(totals)

    def _joined(self, codes: Integers, spans: Integers) -> Integers:
        """Run each new clause on its own table, and put in the place of each the bitset of its verdicts."""
        index, codes, spans = self._index, codes.copy(), kernel.find_clauses(codes, spans)
        slots, new = index.clause_slots(codes, spans)
        heads, bits = codes[spans[new, 0]], index.cases.bits.table
        numbers = np.where(heads & op.OPCODE_MASK == op.CASE_LEAF, -1, heads >> op.SECOND_SHIFT)
        for number in np.unique(numbers).tolist():
            table, own = [*index.rows.values(), index.cases][number], new[numbers == number]
            layout = table.layout._replace(cases=index.cases.layout.verdicts[table.layout.cases])
            fired = np.zeros((len(own), 64 * bits.shape[1]), bool)
            self._on(table.tables, layout, codes, spans[own], _UNWEIGHTED, fired)
            bits[slots[own]] = np.packbits(fired, axis=1, bitorder="little").view("<u8")
        codes[positions(spans[:, 0], spans[:, 1] - spans[:, 0])] = op.SAME  # which does nothing
        codes[spans[:, 0]] = op.LEAF | slots << op.FIRST_SHIFT
        return codes

    def _on(
        self, tables: Tables, layout: Layout, codes: Integers, spans: Integers, weights: Floats, fired: Mask
    ) -> Floats:
        """Threads share out the programs, so their number changes no sum."""

        def run(spans: Integers, fired: Mask) -> Floats:
            return kernel.run(codes, spans, tables, layout, weights, fired)

        visits = len(spans) * (8 * fired.shape[1] + len(weights))  # to cases, in the time of a word
        work = self._threads > 1 and np.diff(spans).sum() * layout.block_words[-1] + visits
        return shared_out(run, self._threads if work > _WORDS_WORTH_A_THREAD else 1, spans, fired)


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
        self.index = Index(self.candidates, constraints or {}, by_clause)
        self.language = Language(grammar, self.candidates, self.index.encode)
        self.scorer = Scorer(self.index, target, weights, threads)

    def close(self) -> None:
        """Free the index now. Cycles would keep it until a collection, by when the next fold has its own."""
        self.candidates.close()
        for maker in self.language.makers:
            maker.leaf.cache_clear()
        for part in {self.index.cases, *self.index.rows.values()}:
            vars(part).clear()
