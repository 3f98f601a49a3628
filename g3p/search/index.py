"""The bitset index of the training bags, and the instructions by which rules refer to it."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any, assert_never

import numpy as np

from g3p.data.bags import Bags
from g3p.evaluation.comparison import Comparison
from g3p.grammar.menus import Value
from g3p.grammar.productions import SETTINGS, Grammar, Operation, Role, Verb
from g3p.grammar.summaries import most_subjects
from g3p.grammar.values import CUTS, LEVELS_PER_CUT, Values
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Followed, IsMissing, Or, Quantified
from g3p.rules.editing import Path
from g3p.rules.node import Trend
from g3p.rules.row_tests import OneOf, RowTest
from g3p.rules.tree import Summary
from g3p.rules.windows import Mask, Span, in_window
from g3p.search import instructions as op
from g3p.search.kernel import Tables
from g3p.search.layout import lay_out
from g3p.search.packing import pack_mask
from g3p.search.shelf import Shelf

logger = logging.getLogger(__name__)

INDEX_BYTES = 2 * 2**30
_FEWEST_CUTS, _CONCEPT_SLOTS = 6, 500


class Index:
    def __init__(self, bags: Bags, values: Values, target: Mask, trends: Mapping[str, Trend]) -> None:
        self.layout = layout = lay_out(bags.sizes, bags.tabular)
        self._bags, self._own, self._trends = bags, values.own, trends
        ones, places = np.ones(len(bags), np.int64), np.arange(len(bags))
        of_rows = (lambda test: test.matches(bags), lambda subject: bags.stored(subject.column), values.cuts)
        of_bags = (
            lambda leaf: leaf.holds(bags),
            lambda subject: (values.cells(subject), places),
            values.cuts,
        )
        self.per_row = Shelf(bags.sizes, layout.firsts, layout.n_words, *of_rows)
        self.per_bag = Shelf(ones, places, len(bags) // 64 + 1, *of_bags)
        bits = self.per_row.bits
        pack_mask(np.ones(len(bags), bool), ones, layout.verdicts, bits[op.VERDICTS])
        pack_mask(target, ones, layout.verdicts, bits[op.POSITIVES])
        bits[op.EVERYTHING] = bits[op.ALL] | bits[op.VERDICTS]
        self._times, self._delays = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._delay = cache(self._add_delay)

    @property
    def tables(self) -> Tables:
        return Tables(self.per_row.bits, self.per_bag.bits, self._times, self._delays)

    def close(self) -> None:
        self.per_row.bits = self.per_bag.bits = np.zeros((0, 0), np.uint64)
        self._times = self._times[:0].copy()

    def encode(self, node: Value | Operation, role: Role) -> int:
        """The instruction of one node."""
        match node:
            case Comparison() | RowTest() | Summary():  # an exact class is quicker to match
                return self._leaf(node, role) | (self._trend_flags(node) if self._trends else 0)
            case Operation(verb, arguments):
                return self._operation(verb, len(arguments))
            case Span() if role == "window":
                return op.setting(
                    op.WINDOW, self.per_row.mask(node, lambda span: in_window(span, self._bags))
                )
            case Span():
                return op.setting(op.WITHIN, self._delay(node))
            case float() | int():
                return op.setting(op.AMOUNT, round(node * op.AMOUNT_UNIT))
            case None:
                return op.leaf(op.ALL)
            case _:
                assert_never(node)

    def program(self, condition: Condition) -> tuple[list[int], dict[Path, slice]]:
        """A condition's instructions, and where each of its parts lies among them."""
        codes, places = list[int](), dict[Path, slice]()

        def add(part: Condition, path: Path, role: Role) -> None:
            places[path] = start = slice(len(codes))
            if role == "clause" and self._reads_as_some(part):
                codes.append(op.operation("some", 1))
                role, start = "test", slice(len(codes))
            codes.extend(self._head(part, role))
            for place, inner in enumerate(part.parts):
                add(inner, (*path, place), "test" if isinstance(part, Quantified) else role)
            places[path] = slice(start.stop, len(codes))

        add(condition, (), "test" if self._bags.tabular else "clause")
        return codes, places

    def _reads_as_some(self, part: Condition) -> bool:
        """Whether a part outside any quantifier is about one row, as `holds` reads it."""
        if isinstance(part, And):
            return part.needs_one_row(self._own)
        return isinstance(part, RowTest | Followed) and not part.is_own(self._own)

    def _head(self, part: Condition, role: Role) -> list[int]:
        match part:
            case And(operands) | Or(operands):
                return [op.operation("and" if isinstance(part, And) else "or", len(operands))]
            case Quantified() | Followed():
                given = [(getattr(part, name, None), name) for name in SETTINGS]
                codes = [self.encode(value, name) for value, name in given if value is not None]
                codes += [] if part.parts else [self.encode(None, "test")]
                verb: Any = part.kind if isinstance(part, Quantified) else "followed"
                return [self._operation(verb, len(codes) + len(part.parts)), *codes]
            case RowTest() | Summary():
                return [self.encode(part, role)]
            case _:
                assert_never(part)

    def _leaf(self, leaf: RowTest | Summary, role: Role) -> int:
        opcode, shelf = (op.LEAF, self.per_row) if role == "test" else (op.BAG_LEAF, self.per_bag)
        if isinstance(leaf, Comparison | IsMissing):
            denies = isinstance(leaf, Comparison) and leaf.operator == "!="
            return op.leaf(*shelf.slots(leaf), opcode=opcode) | op.ORNATE * denies
        extra = len(leaf.categories) - 1 if isinstance(leaf, OneOf) else 0
        return op.leaf(*shelf.slots(leaf), leaf.comparisons, extra, opcode) | op.ORNATE

    def _operation(self, verb: Verb, arity: int) -> int:
        if verb == "followed":
            self._lay_out_times()
        return op.operation(verb, arity)

    def _add_delay(self, span: Span) -> int:
        self._lay_out_times()
        self._delays = np.append(self._delays, span.ticks(self._bags))
        return len(self._delays) - 1

    def _lay_out_times(self) -> None:
        if not len(self._times):
            bags, self._times = self._bags, np.full(64 * self.layout.n_words, op.NEVER)
            bits = np.repeat(self.layout.firsts - bags.offsets[:-1], bags.sizes) + np.arange(bags.n_rows)
            self._times[bits] = 0 if bags.time is None else bags.times

    def _trend_flags(self, leaf: RowTest | Summary) -> int:
        flags = 0
        for column in self._trends.keys() & leaf.columns:
            wanted, found = self._trends[column], leaf.trend(column)
            flags |= op.AGREES * (found in (wanted, "mixed")) | op.OPPOSES * (found not in (wanted, "none"))
        return flags


def cuts_within_budget(bags: Bags, grammar: Grammar) -> int:
    """The cuts per column that keep the index within INDEX_BYTES, with a notice if they are fewer."""
    numeric, coded = len(bags.of_kind("number")), bags.of_kind("level", "text")
    summaries = {
        replace(each, operators=()) for each in grammar.patterns if each.statistic and not bags.tabular
    }
    subjects = sum(most_subjects(each, numeric, bags.time is not None) for each in summaries)
    row_bits = bags.n_rows + (0 if bags.tabular else len(bags))

    def bits(cuts: int) -> int:
        levels = sum(min(len(column.categories or ()), cuts * LEVELS_PER_CUT) + 1 for column in coded)
        others = levels + _CONCEPT_SLOTS * ("near" in grammar.forms)
        return (cuts + 1) * (numeric * row_bits + subjects * len(bags)) + others * row_bits

    cuts = next(
        (cuts for cuts in range(CUTS, _FEWEST_CUTS, -1) if bits(cuts) <= 8 * INDEX_BYTES), _FEWEST_CUTS
    )
    if cuts < CUTS:
        logger.info(
            f"To keep its index near {INDEX_BYTES / 2**30:g} GiB, the search tries {cuts} cuts per column "
            f"instead of {CUTS}. The best rules' thresholds are still refined on the exact values."
        )
    return cuts
