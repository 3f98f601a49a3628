"""Why a condition or a concept holds of a case or fails to: the rows behind it, or the nearest miss."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from g3p.data.bags import Bags
from g3p.data.columns import ROWS
from g3p.data.ranges import Integers
from g3p.data.table import counted
from g3p.models.concept_model import Concept, ConceptModel, NumericAxis, distance
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    Followed,
    Near,
    Or,
    Predicate,
    Quantified,
    explicit,
    features_of,
)
from g3p.rules.printing import (
    condition_text,
    followed_text,
    name_text,
    number_text,
    result_text,
    span_text,
    term_text,
    value_text,
)
from g3p.rules.rounding import Floats
from g3p.rules.values import Aggregate, Call, Constant, Expression, Field, Value, table_of
from g3p.rules.windows import Mask, burst_lengths, in_window

_TIE_BREAK = 1e-3  # distance only orders the rows that fail equally many comparisons

Rows = tuple[int, ...]  # places among the rows of all the cases, plus TABLE_STRIDE times that of their table
TABLE_STRIDE = 2**40


class Finding(NamedTuple):
    """What one clause or concept says of one case."""

    subject: str  # the clause or the concept
    note: str
    rows: Rows = ()
    values: tuple[Value, ...] = ()  # those worth showing for these rows
    failed: str = ""  # what the first of the rows, or else the case, failed
    shortfall: float = 0.0  # roughly, the number of comparisons that the case would have to pass as well
    title: str = ""  # which part of the model this belongs to, ready to go before the subject


Finder = Callable[[int], list[Finding]]  # takes the place of a case


class Evidence:
    """Findings on cases that share no rows. When a condition is first asked about, all cases are evaluated.

    `spread` gives the standard deviation of a value, by which misses on different scales are compared.
    """

    def __init__(self, bags: Bags, spread: Callable[[Value], float]) -> None:
        self.bags, self._spread = bags, spread
        self._features = set() if bags.tabular else features_of(bags.columns)
        self.holds = cache(lambda condition: condition.holds(bags))
        self.finder = cache(self._finder)
        self._followers = cache(lambda node: node.followers(bags))
        self.on = cache(
            lambda table: self if table == bags.table else Evidence(bags.on(table).unshared(), spread)
        )

    def _finder(self, condition: Condition) -> Finder:
        """A case gets a finding for each clause that has the same outcome as the whole condition."""
        meant = explicit(condition, self._features)
        if isinstance(meant, Quantified):
            own = self._for(meant)
            find = own._of_quantifier(meant, condition_text(condition))
            return (
                (lambda case: [_placed(each, own.bags) for each in find(case)])
                if _first_row(own.bags)
                else find
            )
        if isinstance(meant, Predicate) or not meant.aggregated:
            return self._of_case_values(meant)
        outcomes = self.holds(meant)
        parts = [((self.holds(part) == outcomes).tolist(), self.finder(part)) for part in meant.parts]
        return lambda case: [each for agrees, find in parts if agrees[case] for each in find(case)]

    def _for(self, node: Quantified | Aggregate) -> "Evidence":
        return self.on(table_of(node, self.bags).table)

    def _of_case_values(self, condition: Condition) -> Finder:
        """For a condition on features and aggregates: each value that it compares, followed by its parts."""
        compared: list[Any] = [value for leaf in condition.leaves() for value in leaf.children]
        parts = dict.fromkeys(part for value in compared for part in _parts(value) if part not in compared)
        aggregates = [each for each in (*compared, *parts) if isinstance(each, Aggregate)]
        sources = [self._for(each)._sources(each) for each in aggregates]
        shown = tuple(value for each in aggregates for value in self._for(each)._shown(each))
        stated, further = (
            [statements(each, self.bags, per_row=False) for each in values]
            for values in (dict.fromkeys(compared), [part for part in parts if not self._is_row_date(part)])
        )
        text, shortfalls = condition_text(condition), self._shortfalls(condition, False).tolist()
        failures = self._failures(condition, False, np.arange(len(self.bags)))

        def find(case: int) -> list[Finding]:
            note = ", ".join([state(case) for state in stated])
            if further:
                note += f" ({', '.join([state(case) for state in further])})"
            rows = sources[0](case) if len(sources) == 1 else _merged(*(each(case) for each in sources))
            return [Finding(text, note, rows, shown, failures[case], shortfalls[case])]

        return find

    def _is_row_date(self, value: Value) -> bool:
        """Whether it is a date that is shown anyway, with the row that gives it."""
        return value.aggregated and value.result(self.bags.column).kind == "date"

    def _sources(self, aggregate: Aggregate) -> Callable[[int], Rows]:
        """For a case, the rows that give an aggregate its result."""
        mask, first = aggregate.counted(self.bags), _first_row(self.bags)
        if (choose := aggregate.record.sources) is None:
            return self._among(mask, first)
        places, values = np.flatnonzero(mask), aggregate.inputs(self.bags)[0][mask]
        bounds = np.searchsorted(places, self.bags.offsets).tolist()
        places += first

        def sources(case: int) -> Rows:
            own = slice(bounds[case], bounds[case + 1])
            return _merged(tuple(map(places[own].item, choose(values[own])))) if own.start < own.stop else ()

        return sources

    def _of_quantifier(self, clause: Quantified, text: str) -> Finder:
        bags, inner, shown = self.bags, clause.condition, self._shown(clause)
        mask, inside = clause.counted(bags), in_window(clause.window, bags)
        sizes = bags.reduce(np.add, inside, empty=0, dtype=np.int64)
        figures = list(
            zip(self.holds(clause).tolist(), sizes.tolist(), clause.needed(sizes).tolist(), strict=True)
        )
        among, tally = self._among(mask), cache(partial(self._tally, clause))
        bursts = burst_lengths(mask, clause.within, bags) if clause.within else None
        misses = cache(lambda: self._misses(inner, inside & ~mask, every=clause.kind == "every"))

        def find(case: int) -> list[Finding]:
            counting = matching = among(case)
            held, size, needed = figures[case]
            note = tally(len(matching), size)
            if bursts is not None and clause.within:
                own = bursts[list(matching)]
                counting = matching and matching[own.argmax() + 1 - own.max() : own.argmax() + 1]
                note += f", at most {len(counting):,} of them within {span_text(clause.within).lower()}"
            rows, lacking = self._with_followers(inner, counting), needed - len(counting)
            if held:
                return [Finding(text, note, rows, shown)]
            if clause.forbids:
                note += f", and {f'only {needed - 1:,}' if needed > 1 else 'none'} may"
                return [Finding(text, note, rows, shown, text, 1 - lacking)]
            note = f"{note}, short of {needed:,}" if needed > 1 else note
            if clause.within or len(matching) == size:  # no row is to blame
                return [Finding(text, note, rows, shown, text, lacking)]
            rows, failed, shortfall = misses()(case)
            return [Finding(text, note, rows, shown, failed, shortfall + lacking - 1)]

        return find

    def _misses(self, condition: Any, failing: Mask, every: bool) -> Callable[[int], tuple[Rows, str, float]]:
        """For a case with `failing` rows: the nearest or `every` one, what it failed, and its shortfall."""
        bags, shortfalls = self.bags, np.where(failing, self._shortfalls(condition, True), np.inf)
        least = bags.reduce(np.minimum, shortfalls, empty=np.inf)
        places = np.where(shortfalls == least[bags.owners], np.arange(bags.n_rows), bags.n_rows)
        nearest = bags.reduce(np.minimum, places, empty=0)
        found = list(
            zip(zip(nearest.tolist()), self._failures(condition, True, nearest), least.tolist(), strict=True)
        )
        if not every:
            return found.__getitem__
        among = self._among(failing)
        return lambda case: (tuple(sorted(among(case), key=shortfalls.item)), *found[case][1:])

    def _among(self, mask: Mask, first: int = 0) -> Callable[[int], Rows]:
        """For a case, its rows in the mask."""
        places = np.flatnonzero(mask)
        rows, bounds = tuple((first + places).tolist()), np.searchsorted(places, self.bags.offsets).tolist()
        return lambda case: rows[bounds[case] : bounds[case + 1]]

    def _with_followers(self, condition: Condition | None, rows: Rows) -> Rows:
        if not isinstance(condition, Followed):
            return rows
        followers = tuple(self._followers(condition)[list(rows)].tolist())
        return _merged(rows, self._with_followers(condition.then, followers))

    def _shown(self, node: Quantified | Aggregate) -> tuple[Value, ...]:
        """The time of the rows, the columns that the node reads, and what it computes from them."""
        names = [time.name for time in [self.bags.time] if time] + list(node.columns)
        holders = (each for each in node.descendants() if isinstance(each, Predicate | Aggregate))
        return (*map(Field, names), *(each.value for each in holders if isinstance(each.value, Call)))

    def _tally(self, clause: Quantified, matching: int, size: int) -> str:
        window = f" in the last {span_text(clause.window).lower()}" if clause.window else ""
        rows = counted(size, "row") + f" of {self.bags.table}" * (self.bags.table != ROWS) + window
        if clause.condition is None or not size:
            return rows
        if self.bags.tabular:
            return "the row matches" if matching else "the row does not match"
        return f"{matching:,} of {rows} {'matches' if 1 in (matching, size) else 'match'}"

    def _failures(self, condition: Condition, per_row: bool, places: Integers) -> Any:
        """For some rows or cases, the fewest comparisons that each would have to pass as well, in words."""
        parts = (self._failures(part, per_row, places) for part in condition.parts)
        match condition:
            case And():
                return np.array(
                    [" AND ".join(filter(None, each)) for each in zip(*parts, strict=True)], object
                )
            case Or(operands):
                nearest = np.argmin([self._shortfalls(each, per_row)[places] for each in operands], axis=0)
                return np.array(list(parts))[nearest, np.arange(len(places))]
            case Followed(_, then):
                found = [each or f"{followed_text(condition)} {condition_text(then)}" for each in next(parts)]
            case Near(terms):
                distances = np.array([term.distance(self.bags, per_row)[places] for term in terms])
                worst = np.array(list(map(term_text, terms)), object)[distances.argmax(axis=0)]
                found = list(map(_too_far, worst, distances.sum(axis=0).tolist()))
            case _:
                found = [condition_text(condition)]
        return np.where(condition.truth(self.bags, per_row)[places], "", np.array(found, object))

    def _shortfalls(self, condition: Condition, per_row: bool) -> Floats:
        """Per row or case, the number of comparisons that it fails, and a little for their distance."""
        parts = (self._shortfalls(part, per_row) for part in condition.parts)
        with np.errstate(over="ignore", invalid="ignore"):
            match condition:
                case And() | Or():
                    return reduce(np.add if isinstance(condition, And) else np.minimum, parts)
                case Followed():
                    return np.where(condition.matches(self.bags), 0, next(parts) + 1)
                case Near():
                    distances = np.sqrt(condition.distance(self.bags, per_row))
                case Compare(value, _, float() | int()) | Between(value):
                    found = value.evaluate(self.bags, per_row)
                    limits = [getattr(condition, each) for each in condition.thresholds]
                    distances = np.abs(found - found.clip(limits[0], limits[-1])) / self._spread(value)
                case _:
                    distances = np.ones(1)
            closeness = np.nan_to_num(1 / (1 + distances))
        return np.where(condition.truth(self.bags, per_row), 0, 1 + _TIE_BREAK * (1 - closeness))


class ConceptEvidence:
    """Findings on one concept of a Diverse Density model, for cases that share no rows."""

    def __init__(self, model: ConceptModel, concept: Concept, bags: Bags) -> None:
        self._bags = bags = table_of(concept.summary.condition, bags).unshared()
        self.concept, self.presence = concept, model.presence(concept, bags)
        self._offsets, self._distances = bags.offsets, distance(concept.axes, bags)
        self._worst_axes = cache(
            lambda: np.column_stack([axis.distance(bags) for axis in concept.axes]).argmax(axis=1)
        )
        read = {axis.column for axis in concept.axes}
        self._shown = tuple(Field(name) for name in concept.summary.columns if name in read)
        # Under noisy-or, a row is a cause if it is at least half as likely to belong as the best one.
        self._reach = np.log(2) if model.combine == "noisy-or" else 0

    def finding(self, case: int, missed: bool) -> Finding:
        return _placed(self._finding(case, missed), self._bags)

    def _finding(self, case: int, missed: bool) -> Finding:
        subject, (start, end) = "NEAR the concept", self._offsets[case : case + 2]
        if start == end:
            return Finding(subject, "no rows, so the concept is absent", shortfall=np.inf)
        rows = start + np.argsort(self._distances[start:end], kind="stable")
        least = self._distances[rows[0]]
        note = f"the concept is present with probability {self.presence[case]:.3f}"
        if missed and self.concept.axes:
            axis = self.concept.axes[self._worst_axes()[rows[0]]]
            centre = f", centred at {axis.centre:.6g}" if isinstance(axis, NumericAxis) else ""
            failed = f"distance {least:.4g}, most of all from {name_text(axis.column)}{centre}"
            return Finding(subject, note, (int(rows[0]),), (Field(axis.column), *self._shown), failed, least)
        causes = rows[self._distances[rows] <= least + self._reach]
        return Finding(subject, note, tuple(causes.tolist()), self._shown)


def statements(value: Value, bags: Bags, *, per_row: bool) -> Callable[[int], str]:
    """For a row or a case, a value as the model sees it: `dose = 9`, or `MEAN OF dose is 4.5`."""
    column, found = value.result(bags.column), value.evaluate(bags, per_row)
    if column.kind == "date" and not column.name and bags.time:  # the time of a row
        column = bags.time
    elif per_row and bags.time and value == Field(bags.time.name):
        found = bags.times  # floats would lose the last digits
    name, stored = value_text(value), isinstance(value, Field)
    opening = f"{name} {'=' if stored else 'is'} "

    @cache
    def statement(result: Any) -> str:
        return f"{name} is missing" if column.is_missing(result) else opening + result_text(column, result)

    def of_number(place: int) -> str:  # the commonest kind, whose values seldom repeat
        if math.isnan(result := found.item(place)):
            return statement(math.nan)
        return opening + (number_text(result) if stored else f"{result:z.10g}")

    return of_number if column.kind == "number" else lambda place: statement(found.item(place))


def _first_row(bags: Bags) -> int:
    return TABLE_STRIDE * bags.tables.index(bags.table)


def _placed(finding: Finding, bags: Bags) -> Finding:
    """With its rows marked as those of this table."""
    first = _first_row(bags)
    return finding._replace(rows=tuple([first + row for row in finding.rows]))


def _parts(value: Expression) -> Iterator[Any]:
    """The values of the case that a value is computed from, other than constants."""
    for argument in value.arguments if isinstance(value, Call) else ():
        if not isinstance(argument, Constant):
            yield from (argument, *_parts(argument))


def _merged(*rows: Rows) -> Rows:
    return tuple(sorted(set().union(*rows)))


def _too_far(term: str, total: float) -> str:
    why = "a missing value at" if np.isnan(total) else f"distance {total:.4g}, most of all from"
    return f"NEAR ({why} {term})"
