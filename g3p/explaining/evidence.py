"""Why a condition holds of a bag or fails to: the rows behind it, or the row that came nearest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.models.wording import counted
from g3p.rules.node import Mask, own_columns, own_rows
from g3p.rules.printing import (
    cell_text,
    condition_text,
    followed_text,
    level_text,
    span_text,
    statistic_text,
    term_text,
)
from g3p.rules.row_tests import Near, RowTest
from g3p.rules.timing import run_lengths
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Summary, stated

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
        self._own = set() if bags.tabular else own_columns(bags.columns)
        self.holds = cache(lambda condition: condition.holds(bags))
        self._gaps = cache(self._row_gaps)
        self._text = cache(condition_text)
        self._stated = cache(lambda condition: stated(condition, self._own))
        self._shown = cache(self._columns_to_show)
        self._of = cache(lambda method, node: method(node, bags))  # any array that a node gives
        self._runs = cache(lambda clause: run_lengths(clause.counted(bags), clause.within, bags))
        self._of_own = cache(lambda names: Evidence(own_rows(bags, names), spread))

    def findings(self, condition: Condition, bag: int) -> Iterator[Finding]:
        """One for each clause that goes the way that the whole condition does."""
        meant, text = self._stated(condition), self._text(condition)
        if isinstance(meant, Quantified):
            yield self._of_clause(meant, text, bag)
        elif isinstance(meant, Summary):
            yield self._of_summary(meant, bag)
        elif not meant.speaks_of_bags:
            yield self._of_own(self._shown(meant))._of_own_columns(meant, bag)
        else:
            outcome = self.holds(meant)[bag]
            for operand in meant.parts:
                if self.holds(operand)[bag] == outcome:
                    yield from self.findings(operand, bag)

    def _of_own_columns(self, tests: Condition, bag: int) -> Finding:
        """Here each bag is one row."""
        cells = (cell_text(self.bags.column(name), self.bags.own(name)[bag]) for name in self._shown(tests))
        failed = " AND ".join(self._failures(tests, bag))
        return Finding(self._text(tests), ", ".join(cells), failed=failed, gap=self._gaps(tests)[bag])

    def _of_summary(self, summary: Summary, bag: int) -> Finding:
        value, text = self._of(Summary.measure, summary)[bag], self._text(summary)
        shown = "missing" if np.isnan(value) else f"{value:.10g}"
        if isinstance(summary.value, str) and not np.isnan(value):
            shown = level_text((self.bags.column(summary.test.column).levels or ())[int(value)])
        rows = self._among(self._of(Summary.counted, summary), bag)
        ends = {"last": rows[-1:], "change": (*rows[:1], *rows[1:][-1:])}
        rows = ends.get(summary.statistic, rows if summary.filtered else ())
        found = Finding(text, f"{statistic_text(summary)} is {shown}", rows, self._shown(summary))
        return found if self.holds(summary)[bag] else replace(found, failed=text, gap=1)

    def _of_clause(self, clause: Quantified, text: str, bag: int) -> Finding:
        end, size = int(self.bags.offsets[bag + 1]), int(self._of(Quantified.rows, clause)[bag])
        counting = matching = self._among(self._of(Quantified.counted, clause), bag)
        if clause.within and matching:
            runs = self._runs(clause)[list(matching)]
            counting = matching[runs.argmax() + 1 - runs.max() : runs.argmax() + 1]
        needed, note = int(self._of(Quantified.needed, clause)[bag]), self._tally(clause, len(matching), size)
        if clause.within:
            note += f", at most {len(counting):,} of them within {span_text(clause.within).lower()}"
        found = Finding(text, note, self._with_followers(clause.condition, counting), self._shown(clause))
        if self.holds(clause)[bag]:
            return found
        if clause.forbids:
            note += f", and {f'only {needed - 1:,}' if needed > 1 else 'none'} may"
            return replace(found, note=note, failed=text, gap=len(counting) + 1 - needed)
        found = replace(found, note=f"{note}, short of {needed:,}" if needed > 1 else note)
        if clause.within or len(matching) == size:  # no row is to blame
            return replace(found, failed=text, gap=needed - len(counting))
        gaps = self._gaps(clause.parts[0])[end - size : end]
        missing = np.argsort(gaps, kind="stable")[len(matching) :]
        rows = tuple((end - size + (missing if clause.kind == "every" else missing[:1])).tolist())
        failed = " AND ".join(self._failures(clause.parts[0], rows[0]))
        return replace(found, rows=rows, failed=failed, gap=gaps[missing[0]] + needed - len(matching) - 1)

    def _among(self, mask: Mask, bag: int) -> tuple[int, ...]:
        start, end = self.bags.offsets[bag : bag + 2]
        return tuple((start + np.flatnonzero(mask[start:end])).tolist())

    def _with_followers(self, condition: Condition | None, rows: tuple[int, ...]) -> tuple[int, ...]:
        if not isinstance(condition, Followed):
            return rows
        followers = tuple(self._of(Followed.followers, condition)[list(rows)].tolist())
        return tuple(sorted({*rows, *self._with_followers(condition.then, followers)}))

    def _columns_to_show(self, condition: Condition) -> tuple[str, ...]:
        times = self.bags.of_kind("time") if condition.speaks_of_bags else ()
        return (*(time.name for time in times), *condition.columns)

    def _tally(self, clause: Quantified, matching: int, size: int) -> str:
        rows = counted(size, "row") + (
            f" in the last {span_text(clause.window).lower()}" if clause.window else ""
        )
        if clause.condition is None or not size:
            return rows
        if self.bags.tabular:
            return "the row matches" if matching else "the row does not match"
        return f"{matching:,} of {rows} {'matches' if 1 in (matching, size) else 'match'}"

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
            case Followed(first, then):
                failed = " AND ".join(self._failures(first, row))
                yield failed or f"{followed_text(condition)} {self._text(then)}"
            case Near(terms):
                distances = np.array([self._of(type(term).distance, term)[row] for term in terms])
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
        if isinstance(condition, Followed):
            return np.where(condition.matches(self.bags), 0, self._gaps(condition.first) + 1)
        assert isinstance(condition, RowTest)
        with np.errstate(over="ignore", invalid="ignore"):
            closeness = np.nan_to_num(1 / (1 + condition.miss(self.bags, self._spread)))
        return np.where(condition.matches(self.bags), 0, 1 + _TIE_BREAK * (1 - closeness))
