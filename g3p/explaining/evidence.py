"""Why a condition holds of a bag or fails to: the rows behind it, or the row that came nearest."""

from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.table import counted
from g3p.rules.conditions import And, Condition, Followed, Near, Or, Quantified
from g3p.rules.node import own_columns, own_rows
from g3p.rules.printing import (
    cell_text,
    condition_text,
    followed_text,
    level_text,
    span_text,
    statistic_text,
    term_text,
)
from g3p.rules.row_tests import RowTest
from g3p.rules.timing import run_lengths
from g3p.rules.tree import Summary, stated
from g3p.rules.windows import Mask

LEADING = 3  # the rules or concepts whose rows a one-line explanation shows
_TIE_BREAK = 1e-3  # distance only orders the rows that fail equally many comparisons


class Finding(NamedTuple):
    """What one clause or concept says of one bag."""

    subject: str  # the clause or the concept
    note: str
    rows: tuple[int, ...] = ()  # places among the rows of all the bags
    columns: tuple[str, ...] = ()  # those worth showing of these rows
    failed: str = ""  # what the first of the rows, or else the bag, failed
    gap: float = 0.0  # about the number of comparisons that the bag is short of
    title: str = ""  # which of a model's parts this belongs to, ready to go before the subject


class Account(NamedTuple):
    """Why a model predicts what it does for one bag."""

    reason: str
    leading: list[Finding]  # what most caused the prediction; for a negative, the nearest miss comes first
    others: Callable[[], list[Finding]] = list  # everything else that counted


Accountant = Callable[[int], Account]
Finder = Callable[[int], list[Finding]]


class Evidence:
    """Findings on some bags. `spread` gives a column's typical deviation, by which misses are compared.

    All that can be worked out for every bag at once is, when a condition is first asked about.
    """

    def __init__(self, bags: Bags, spread: Callable[[str], float]) -> None:
        self.bags = bags
        self._spread = spread
        self._own = set() if bags.tabular else own_columns(bags.columns)
        self.holds = cache(lambda condition: condition.holds(bags))
        self.finder, self._failing = cache(self._finder), cache(self._failures)
        self._gaps = cache(self._row_gaps)
        self._followers = cache(lambda node: node.followers(bags))
        self._of_own = cache(lambda names: Evidence(own_rows(bags, names), spread))

    def _finder(self, condition: Condition) -> Finder:
        """For a bag, a finding for each clause that goes the way that the whole condition does."""
        meant = stated(condition, self._own)
        if isinstance(meant, Quantified):
            return self._of_clause(meant, condition_text(condition))
        if isinstance(meant, Summary):
            return self._of_summary(meant)
        if not meant.speaks_of_bags:
            return self._of_own(self._shown(meant))._of_own_columns(meant)
        outcomes = self.holds(meant)
        parts = [((self.holds(part) == outcomes).tolist(), self.finder(part)) for part in meant.parts]
        return lambda bag: [each for agrees, find in parts if agrees[bag] for each in find(bag)]

    def _of_own_columns(self, tests: Condition) -> Finder:
        """Here each bag is one row."""
        columns = [(self.bags.column(name), self.bags.feature(name)) for name in self._shown(tests)]
        text, failures, gaps = condition_text(tests), self._failing(tests), self._gaps(tests).tolist()

        def find(bag: int) -> list[Finding]:
            cells = ", ".join(cell_text(column, cells[bag]) for column, cells in columns)
            return [Finding(text, cells, failed=failures[bag], gap=gaps[bag])]

        return find

    def _of_summary(self, summary: Summary) -> Finder:
        values, held = summary.measure(self.bags).tolist(), self.holds(summary).tolist()
        text, name, columns = condition_text(summary), statistic_text(summary), self._shown(summary)
        levels = self.bags.column(summary.test.column).categories if isinstance(summary.value, str) else None
        among = self._among(summary.counted(self.bags))

        def find(bag: int) -> list[Finding]:
            value, rows = values[bag], among(bag)
            shown = (
                "missing" if value != value else level_text(levels[int(value)]) if levels else f"{value:.10g}"
            )
            ends = {"last": rows[-1:], "change": (*rows[:1], *rows[1:][-1:])}
            rows = ends.get(summary.statistic, rows if summary.filtered else ())
            return [Finding(text, f"{name} is {shown}", rows, columns, *(() if held[bag] else (text, 1)))]

        return find

    def _of_clause(self, clause: Quantified, text: str) -> Finder:
        bags, columns, held = self.bags, self._shown(clause), self.holds(clause).tolist()
        ends, sizes, wanted = (
            each.tolist() for each in (bags.offsets[1:], clause.rows(bags), clause.needed(bags))
        )
        among, tally = self._among(mask := clause.counted(bags)), cache(partial(self._tally, clause))
        runs = run_lengths(mask, clause.within, bags) if clause.within else None
        tests, forbids, every = clause.condition, clause.forbids, clause.kind == "every"
        gaps, failures = (self._gaps(tests).tolist(), self._failing(tests)) if tests else ([], [])

        def find(bag: int) -> list[Finding]:
            counting = matching = among(bag)
            end, size, needed = ends[bag], int(sizes[bag]), int(wanted[bag])
            note = tally(len(matching), size)
            if runs is not None and clause.within:
                own = runs[list(matching)]
                counting = matching and matching[own.argmax() + 1 - own.max() : own.argmax() + 1]
                note += f", at most {len(counting):,} of them within {span_text(clause.within).lower()}"
            rows = self._with_followers(tests, counting)
            if held[bag]:
                return [Finding(text, note, rows, columns)]
            if forbids:
                note += f", and {f'only {needed - 1:,}' if needed > 1 else 'none'} may"
                return [Finding(text, note, rows, columns, text, len(counting) + 1 - needed)]
            note = f"{note}, short of {needed:,}" if needed > 1 else note
            if clause.within or len(matching) == size:  # no row is to blame
                return [Finding(text, note, rows, columns, text, needed - len(counting))]
            missing = sorted(range(end - size, end), key=gaps.__getitem__)[len(matching) :]
            gap = gaps[missing[0]] + needed - len(matching) - 1
            return [
                Finding(
                    text, note, tuple(missing if every else missing[:1]), columns, failures[missing[0]], gap
                )
            ]

        return find

    def _among(self, mask: Mask) -> Callable[[int], tuple[int, ...]]:
        """For a bag, its rows in the mask."""
        places = np.flatnonzero(mask)
        rows, bounds = tuple(places.tolist()), np.searchsorted(places, self.bags.offsets).tolist()
        return lambda bag: rows[bounds[bag] : bounds[bag + 1]]

    def _with_followers(self, condition: Condition | None, rows: tuple[int, ...]) -> tuple[int, ...]:
        if not isinstance(condition, Followed):
            return rows
        followers = tuple(self._followers(condition)[list(rows)].tolist())
        return tuple(sorted({*rows, *self._with_followers(condition.then, followers)}))

    def _shown(self, condition: Condition) -> tuple[str, ...]:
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

    def _failures(self, condition: Condition) -> Any:
        """Per row, the fewest tests that it would have to pass as well, in words."""
        found: Any
        match condition:
            case And(operands):
                found = reduce(_both, map(self._failing, operands))
            case Or(operands):
                nearest = np.argmin(list(map(self._gaps, operands)), axis=0)
                found = np.array(list(map(self._failing, operands)))[nearest, np.arange(len(nearest))]
            case Followed(first, then):
                found = self._failing(first).copy()
                found[found == ""] = f"{followed_text(condition)} {condition_text(then)}"
            case Near(terms):
                distances, texts = (
                    np.array([term.distance(self.bags) for term in terms]),
                    list(map(term_text, terms)),
                )
                worst = zip(distances.argmax(axis=0).tolist(), distances.sum(axis=0).tolist(), strict=True)
                found = np.array([_too_far(texts[term], total) for term, total in worst], object)
            case _:
                found = np.array(condition_text(condition), object)
        return np.where(self._gaps(condition) == 0, "", found)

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


def _both(first: Any, second: Any) -> Any:
    return first + np.where((first != "") & (second != ""), " AND ", "").astype(object) + second


def _too_far(term: str, total: float) -> str:
    why = "a missing cell at" if np.isnan(total) else f"distance {total:.4g}, most of all from"
    return f"NEAR ({why} {term})"
