"""Why a condition holds of a bag or fails to: the rows behind it, or the row that came nearest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.models.wording import counted
from g3p.rules.printing import condition_text, statistic_text, term_text
from g3p.rules.row_tests import Near, RowTest
from g3p.rules.tree import And, Condition, Or, Quantified, Summary

LEADING = 3  # the rules or concepts whose rows a one-line explanation shows
_TIE_BREAK = 1e-3  # distance only orders the rows that fail equally many comparisons


@dataclass(frozen=True)
class Finding:
    """What one clause or concept says of one bag."""

    subject: str  # the clause or the concept
    note: str
    rows: tuple[int, ...] = ()  # places among the rows of all the bags
    columns: tuple[str, ...] = ()  # those worth showing of these rows
    failed: str = ""  # what the first of the rows, or else the bag, failed
    gap: float = 0.0  # about the number of comparisons that the bag is short of
    title: str = ""  # which of a model's parts this belongs to, ready to go before the subject


@dataclass(frozen=True)
class Account:
    """Why a model predicts what it does for one bag."""

    reason: str
    leading: list[Finding]  # what most caused the prediction; for a negative, the nearest miss comes first
    others: Callable[[], list[Finding]] = list  # everything else that counted


Accountant = Callable[[int], Account]


class Evidence:
    """Findings on some bags. `spread` gives a column's typical deviation, by which misses are compared."""

    def __init__(self, bags: Bags, spread: Callable[[str], float]) -> None:
        self.bags = bags
        self._spread = spread
        self.holds = cache(lambda condition: condition.holds(bags))
        self._gaps = cache(self._row_gaps)
        self._text = cache(condition_text)
        self._columns = cache(lambda condition: condition.columns)
        self._term_distance = cache(lambda term: term.distance(bags))
        self._needed = cache(lambda clause: clause.needed(bags))
        self._statistic = cache(lambda summary: summary.measure(bags))

    def findings(self, condition: Condition, bag: int) -> Iterator[Finding]:
        """One for each clause that goes the way that the whole condition does."""
        if not condition.speaks_of_bags:
            yield self._of_clause(Quantified("some", condition), self._text(condition), bag)
        elif isinstance(condition, Quantified):
            yield self._of_clause(condition, self._text(condition), bag)
        elif isinstance(condition, Summary):
            yield self._of_summary(condition, bag)
        elif isinstance(condition, And | Or):
            outcome = self.holds(condition)[bag]
            for operand in condition.operands:
                if self.holds(operand)[bag] == outcome:
                    yield from self.findings(operand, bag)

    def _of_summary(self, summary: Summary, bag: int) -> Finding:
        value, text = self._statistic(summary)[bag], self._text(summary)
        note = f"{statistic_text(summary)} is {'missing' if np.isnan(value) else f'{value:.10g}'}"
        return Finding(text, note) if self.holds(summary)[bag] else Finding(text, note, failed=text, gap=1)

    def _of_clause(self, clause: Quantified, text: str, bag: int) -> Finding:
        start, end = self.bags.offsets[bag : bag + 2].tolist()
        gaps, shown = self._gaps(clause.parts[0])[start:end], self._columns(clause)
        matching = tuple((start + np.flatnonzero(gaps == 0)).tolist())
        note = self._tally(len(matching), end - start)
        if self.holds(clause)[bag]:
            return Finding(text, note, matching, shown)
        if clause.kind == "no":
            return Finding(text, f"{note}, and none may", matching, shown, text, len(matching))
        needed = int(self._needed(clause)[bag])
        if needed > 1:
            note += f", short of {needed:,}"
        missing = np.argsort(gaps, kind="stable")[len(matching) :]
        if not len(missing):  # the bag is too small
            return Finding(text, note, matching, shown, text, needed - len(matching))
        rows = tuple((start + (missing if clause.kind == "every" else missing[:1])).tolist())
        failed = " AND ".join(self._failures(clause.parts[0], rows[0]))
        return Finding(text, note, rows, shown, failed, gaps[missing[0]] + needed - len(matching) - 1)

    def _tally(self, matching: int, size: int) -> str:
        if self.bags.tabular:
            return "the row matches" if matching else "the row does not match"
        return f"{matching:,} of {counted(size, 'row')} {'matches' if 1 in (matching, size) else 'match'}"

    def _failures(self, condition: Condition, row: int) -> Iterator[str]:
        """The fewest tests that the row would have to pass as well."""
        if self._gaps(condition)[row] == 0:
            return
        match condition:
            case And(operands):
                for operand in operands:
                    yield from self._failures(operand, row)
            case Or(operands):
                yield from self._failures(min(operands, key=lambda each: self._gaps(each)[row]), row)
            case Near(terms):
                distances = np.array([self._term_distance(term)[row] for term in terms])
                worst, total = term_text(terms[distances.argmax()]), distances.sum()
                why = "a missing cell at" if np.isnan(total) else f"distance {total:.4g}, most of all from"
                yield f"NEAR ({why} {worst})"
            case _:
                yield self._text(condition)

    def _row_gaps(self, condition: Condition) -> NDArray[np.float64]:
        """Per row, the number of tests that it fails and a little for their distance; 0 if it matches."""
        if isinstance(condition, And | Or):
            combine = np.add if isinstance(condition, And) else np.minimum
            return reduce(combine, map(self._gaps, condition.operands))
        assert isinstance(condition, RowTest)
        with np.errstate(over="ignore", invalid="ignore"):
            closeness = np.nan_to_num(1 / (1 + condition.miss(self.bags, self._spread)))
        return np.where(condition.matches(self.bags), 0, 1 + _TIE_BREAK * (1 - closeness))
