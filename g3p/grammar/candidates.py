"""The thresholds, categories, words, counts, lengths and concepts that the training cases offer."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from dd import kernel
from g3p.arrays import Array, Floats, Integers, Mask, bisect_ranges
from g3p.data.bags import Bags
from g3p.grammar.relevance import FAINT, Presence, separation, vocabulary
from g3p.records import replace
from g3p.rules.conditions import And, features_of, join
from g3p.rules.predicates import CategoricalTerm, Compare, Near, NumericTerm
from g3p.rules.rounding import shortest_between
from g3p.rules.special import Specials, guarded, guards
from g3p.rules.values import Aggregate, Call, Field, KnownValue, Places, Value, table_of
from g3p.rules.windows import BY_ROWS, SECONDS, Span, clock_of, time_of, window_starts
from g3p.settings import SearchSettings

ConceptSource = Callable[[], Sequence[Near]]
Observer = Callable[[Value, Floats], Any]  # of each numeric value of a case as it is first computed
_Lengths = dict[str | None, Sequence[float]]

_SIXTIETHS = (1, 2, 3, 5, 10, 15, 20, 30, 45)
_DELAYS: _Lengths = {
    "seconds": _SIXTIETHS,
    "minutes": _SIXTIETHS,
    "hours": (1, 2, 3, 4, 6, 8, 12, 18),
    "days": (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365, 730, 1825, 3650),
    None: [float(f"{lead}e{power}") for power in range(-6, 16) for lead in (1, 1.5, 2, 3, 4, 5, 7)],
}
_WINDOWS: _Lengths = {
    "seconds": (1, 5, 10, 30),
    "minutes": (1, 5, 10, 30),
    "hours": (1, 3, 6, 12),
    "days": (1, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825, 3650),
    None: [float(f"{lead}e{power}") for power in range(-6, 16) for lead in (1, 2, 5)],
}
_CACHED_NUMBERS = 2**23
_OPEN: WeakSet[Any] = WeakSet()  # a forked fold finds here the `Candidates` of the fit to all the cases


class Cuts(NamedTuple):
    """The thresholds of one value, rising. Each is the roundest number in a gap between training values."""

    at_most: list[float]  # for <= and >
    below: list[float]  # for < and >=, which then part the values alike; among whole numbers it is 1 more
    draws: list[int]  # their places, each as often as it deserves to be drawn
    whole: bool
    extent: tuple[float, float]  # the least and the greatest value

    def of(self, operator: str) -> list[float]:
        return self.at_most if operator in ("<=", ">") else self.below


class Candidates:
    def __init__(
        self,
        bags: Bags,
        target: Mask,
        settings: SearchSettings,
        concepts: ConceptSource,
        observe: Observer | None = None,
        specials: Specials = lambda name: (),
    ) -> None:
        self._observe, self.specials = observe, specials
        self.columns, self.column, self.time, self.rows = bags.columns, bags.column, time_of(bags), bags.on
        self.tabular, self.features, self.settings = bags.tabular, features_of(bags.columns), settings
        self.tables = [table for table in bags.tables if bags.on(table).n_rows] or [bags.table]
        self.bags, self.target, self._fit_concepts = bags, target, concepts
        kept = max(_CACHED_NUMBERS // max(bags.on(table).n_rows + 1 for table in self.tables), 4)
        self._by_row = lru_cache(kept)(self._evaluate)
        self._by_case = lru_cache(max(2 * _CACHED_NUMBERS // len(bags), 4))(self._evaluate)
        self.cuts, self.relevance = cache(self._cuts), cache(self._relevance)
        self.spans, self.amounts = cache(self._spans), cache(self._amounts)
        self.categories = cache(self._categories)
        self.words = cache(lambda name: vocabulary(bags, name, self._presence_of(name), settings))
        self._presence = cache(lambda table: Presence(bags.on(table), target, of_rows=table is not None))
        self._window_starts = cache(lambda window, table: window_starts(window, bags.on(table)))
        self._selected = lru_cache(kept // 2)(self._select)
        self._date_unit = cache(self._unit_of_date)
        self._wider = [(each, places) for each in _OPEN if (places := bags.places_in(each.bags)) is not None]
        _OPEN.add(self)

    def evaluate(self, value: Value) -> Array:
        return (self._by_row if self.per_row(value) else self._by_case)(value)

    def close(self) -> None:
        _OPEN.discard(self)
        for cached in (self._by_row, self._by_case, self._selected):
            cached.cache_clear()

    def table_of(self, node: Any) -> str:
        """The table of a quantifier, an aggregate, or a value or condition of one row."""
        return table_of(node, self.bags).table

    def per_row(self, value: Value) -> bool:
        """Whether it has a result for each row, and not one for each case."""
        return not value.aggregated and not self.features.issuperset(value.columns)

    def differs_by_case(self, node: Any, table: str | None = None) -> bool:
        """Whether, on a row that several cases share, it can differ between them."""
        rows = self.rows(table or self.table_of(node))
        return rows.shared and node.depends_on_case(rows)

    def screened(self, names: Iterable[str], kept: Container[str] = ()) -> list[str]:
        """The most relevant columns first, and of wide data only those and any that must be `kept`."""
        ranked = enumerate(sorted(names, key=lambda name: -self.relevance(Field(name))))
        return [name for place, name in ranked if place < self.settings.columns or name in kept]

    def has_missing(self, name: str) -> bool:
        return bool(self.column(name).is_missing(self.evaluate(Field(name))).any())

    def repeats(self, name: str) -> bool:
        """Whether a text's values recur as categories do, like the wordy names of laboratory tests."""
        counts = np.bincount(self.evaluate(Field(name)) + 1)[1:]
        commonest = np.sort(counts)[-self.settings.categories :].sum()
        return bool(2 * commonest > max(counts.sum(), 4 * np.count_nonzero(counts)))

    def with_units(self, value: Any) -> Any:
        """The value with the data's natural unit wherever a grammar says just TIME."""
        if isinstance(value, Call):
            value = replace(value, arguments=tuple(map(self.with_units, value.arguments)))
        if not isinstance(value, Call | Aggregate) or "{unit}" not in value.record.words or value.unit:
            return value
        if not (clock := clock_of(self.bags)).dated:
            return replace(value, unit=clock.unit or None)
        if isinstance(value, Call) and isinstance(value.arguments[0], Field):
            return replace(value, unit=self._date_unit(value))
        table = self.table_of(value.arguments[0] if isinstance(value, Call) else value)
        return replace(value, unit=[Span(1, "days"), *self.spans("window", table)][-1].unit)

    @cached_property
    def n_conditions(self) -> int:
        """The plain conditions to choose from: each cut, category and word, for and against."""
        columns = self.bags.of_kind("number", "level", "text")
        useful = [each for each in columns if not each.identifier and self.relevance(Field(each.name))]
        numeric = [each.name for each in useful if each.kind == "number"]
        tried = self.screened(numeric)  # the others were tried too, when they were screened out
        cuts = sum(len(self.cuts(Field(name)).at_most) for name in tried) * len(numeric) // max(len(tried), 1)
        offers: Any = {"level": self.categories, "text": self.words}
        return 2 * max(cuts + sum(len(offers[x.kind](x.name)) for x in useful if x.kind in offers), 1)

    @cached_property
    def concepts(self) -> list[Near]:
        """Each concept at rising radii: its own, and others halfway between two cases."""
        found = []
        for near in (each for each in self._fit_concepts() if not self.differs_by_case(each)):
            rows = table_of(near, self.bags)
            nearest = np.unique(_sorted(rows.reduce(np.fmin, near.distance(rows), empty=np.nan)))
            halfway = _quantiles((nearest[1:] + nearest[:-1]) / 2, self.settings.radii + 2)[1:-1].tolist()
            found += [Near(tuple(_widened(x, each) for x in near.terms)) for each in sorted({1, *halfway})]
        return found

    def landmarks(self, value: Value) -> list[float]:
        """Round thresholds near the median, the upper and lower tenths, and the quartiles."""
        rising, shares = _sorted(self.evaluate(value)), np.array([0.5, 0.9, 0.1, 0.75, 0.25])
        if not len(rising):
            return []
        lows, highs = np.quantile(rising, [shares - 0.05, shares + 0.05], method="lower")
        cuts = shortest_between(np.minimum(lows, self.cuts(value).at_most[-1]), highs)
        return list(dict.fromkeys((np.floor(cuts) if self.cuts(value).whole else cuts).tolist()))

    def _evaluate(self, value: Value) -> Array:
        """For each row or for each case, whichever it has. A special value counts as missing."""
        for wider, places in self._wider if value.aggregated else ():  # no aggregate looks at other cases
            if all(self.specials(x) == wider.specials(x) for x in value.columns):
                return wider.evaluate(value)[places]
        found = self._computed(guarded(value, self.specials))
        if tests := guards(value, self.specials):
            per_row = self.per_row(value)
            ordinary = join(And, tests).truth(table_of(value, self.bags) if per_row else self.bags, per_row)
            return np.where(ordinary, found, np.nan)
        return found

    def _computed(self, value: Value) -> Array:
        """Aggregates share their windows and inputs."""
        if isinstance(value, Call) and value.aggregated and not any(map(self.per_row, value.arguments)):
            return value.applied(list(map(self.evaluate, value.arguments)), self.bags)
        if not isinstance(value, Aggregate) and not self.per_row(value):
            return value.evaluate(self.bags)
        rows = table_of(value, self.bags)
        if not isinstance(value, Aggregate) or self.differs_by_case(value):
            return value.evaluate(rows, self.per_row(value))
        function = "sum" if value.record.takes == "number" else value.function  # any such selects alike
        selected = self._selected(replace(value, function=function, window=None))
        return value.reduce(*selected, self._window_starts(value.window, rows.table), rows, reduce_by_tree)

    def _select(self, aggregate: Aggregate) -> tuple[Floats, Places]:
        """Many filters cut one computed value, such as a ratio."""
        rows, test = table_of(aggregate, self.bags), aggregate.where
        if isinstance(test, Compare) and isinstance(test.value, Call) and self.per_row(test.value):
            known = KnownValue(self.evaluate(test.value), test.value.result(self.column))
            aggregate = replace(aggregate, where=replace(test, value=known))
        return aggregate.selected(rows)

    def _presence_of(self, name: str) -> Presence:
        return self._presence(None if name in self.features else self.column(name).table)

    def _extremes(self, value: Value) -> tuple[Floats, Floats]:
        """Per case, its least and its greatest."""
        found = self.evaluate(value)
        if self.tabular or not self.per_row(value):
            return found, found
        rows = table_of(value, self.bags)
        ranges = found.astype(float, copy=False), rows.starts, rows.stops, np.nan
        return reduce_by_tree(np.minimum, *ranges), reduce_by_tree(np.maximum, *ranges)

    def _cuts(self, value: Value) -> Cuts:
        """SOME and EVERY depend on a bag's extremes, which the rows' quantiles miss when bags are large."""
        rising, count, target = _sorted(self.evaluate(value)), self.settings.cuts, self.target
        distinct = rising[np.append(True, rising[1:] != rising[:-1])[: len(rising)]]
        if len(distinct) < 2:
            only = float(rising[0]) if len(rising) else 0.0
            return Cuts([only], [math.nextafter(only, math.inf)], [0], False, (only, only))
        share = int(count * self.settings.extreme_cuts / 4) * self.per_row(value)
        drawn = [_quantiles(rising, count - 4 * share)]
        for ends in self._extremes(value) if share else ():
            drawn += [_quantiles(_sorted(ends[side]), share) for side in (target, ~target)]
        ranks = np.searchsorted(distinct, np.concatenate(drawn)).tolist()
        if (room := count - len(set(ranks))) > 0:  # a sparse column's quantiles are nearly all zero
            ranks += _ranks(len(distinct), min(room, len(distinct))).tolist()
        # No value lies above the greatest, so the cut just under it takes its place.
        places = np.array(sorted({min(rank, len(distinct) - 2) for rank in set(ranks)}))
        draws = np.searchsorted(places[:-1], ranks)
        lows, highs = distinct[places], distinct[places + 1]
        whole, cuts = not (distinct > np.floor(distinct)).any(), shortest_between(lows, highs)
        below = np.minimum(np.floor(cuts) + 1, highs) if whole else cuts
        at_most, below = np.floor(cuts) if whole else cuts, np.where(below > lows, below, highs)
        extent = float(distinct[0]), float(distinct[-1])
        return Cuts(at_most.tolist(), below.tolist(), draws.tolist(), whole, extent)

    def _relevance(self, value: Value) -> float:
        """How well it tells the classes apart on its own: above zero, unless it is of no use."""
        column = value.result(self.column)
        if column.identifier:  # which says more than a count of rows only if some case has it twice
            sizes = self.rows(column.table).sizes if self.per_row(value) else None
            return FAINT * (sizes is not None and (self.evaluate(Aggregate("distinct", value)) < sizes).any())
        if column.kind == "text":
            return max(map(abs, self.words(column.name).values()), default=0) + FAINT
        if column.kind == "level":
            leanings = self.categories(column.name).values()
            return max(map(abs, leanings)) + FAINT if len(leanings) > 1 else 0.0
        if column.kind == "date" and self.per_row(value) and self.differs_by_case(value):
            return FAINT  # it is known to some of the row's cases, and still to come for others
        if any(map(self._is_idle, value.descendants())):
            return 0.0
        lows, highs = self._extremes(value)
        if not np.fmin.reduce(lows) < np.fmax.reduce(highs):
            return 0.0
        if self._observe and value.aggregated:
            self._observe(guarded(value, self.specials), lows)
        ends = [lows] if lows is highs else [lows, highs]
        return max(separation(each, self.target) for each in ends) + FAINT

    def _is_idle(self, node: Any) -> bool:
        """Whether it only counts rows in disguise: an aggregate of a constant, or distinct measurements."""
        if not isinstance(node, Aggregate) or not isinstance(node.value, Field):
            return False
        distinct = node.function == "distinct" and self.column(node.value.name).kind == "number"
        return not self.relevance(node.value) or (distinct and not self.cuts(node.value).whole)

    def _unit_of_date(self, since: Call) -> str:
        days = _sorted(self.evaluate(replace(since, unit="days")))
        return "years" if len(days) and np.median(days) * SECONDS["days"] > 5 * SECONDS["years"] else "days"

    def _categories(self, name: str) -> dict[str, float]:
        """The leanings of those whose presence says most, from the commonest."""
        presence, names = self._presence_of(name), self.column(name).categories or ()
        leanings, counts = presence.leanings(presence.entries(name), len(names))
        # By name on a tie, since the order of the codes depends on cases outside the training set.
        seen = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-abs(leanings[code]), names[code]))
        kept = sorted(seen[: self.settings.categories], key=lambda code: -counts[code])
        return {names[code]: float(leanings[code]) for code in kept}

    def _amounts(self, quantifier: str, table: str) -> list[float]:
        """The numbers worth trying in a quantifier, rising."""
        if quantifier == "percent":
            return [float(percent) for percent in range(5, 100, 5)]
        largest = max(float(np.quantile(self.rows(table).sizes, 0.9)), 2)
        counts = np.unique(np.geomspace(2, largest, 2 * self.settings.cuts).round())
        return (counts - (quantifier == "most")).tolist()

    def _spans(self, role: str, table: str) -> list[Span]:
        """Round lengths for a "window", for "within", or in "rows"."""
        bags = self.rows(table)
        if role == BY_ROWS:
            most = self.amounts("count", table)[-1]
            return [Span(float(count), BY_ROWS) for count in self.settings.row_windows if count < most]
        times, filled = bags.times, bags.sizes > 0
        if role == "within":  # from the shorter gaps between neighbouring rows, to the length of a long bag
            gaps = np.diff(times, prepend=0)
            gaps[bags.starts[filled]] = 0
            return self._round_lengths(_DELAYS, gaps, 0.01, bags.reduce(np.add, gaps, empty=0), 0.75)
        # From a window in which a few cases have a row, to one that leaves out only the oldest rows.
        now, starts = (bags.ends - (bags.as_of is None))[filled], bags.starts[filled]
        earlier = bisect_ranges(times, starts, bags.stops[filled], now)
        youngest, oldest = (now - times[earlier - 1]) * (earlier > starts), now - times[starts]
        lengths = self._round_lengths(_WINDOWS, youngest, 0.05, oldest, 0.75)
        return _quantiles(np.array(lengths, object), min(len(lengths), self.settings.windows)).tolist()

    def _round_lengths(
        self, lengths: _Lengths, short: Integers, low: float, long: Integers, high: float
    ) -> list[Span]:
        """Those from a quantile of `short` to one of `long`, or else the one just under that range.

        Of any that act alike on these times, the first is kept.
        """
        if not short.any():
            return []
        clock = clock_of(self.bags)
        shortest, longest = np.quantile(short[short > 0], low), np.quantile(long[long > 0], high)
        by_units = clock.dated or clock.unit in lengths
        units = [unit for unit in lengths if (unit is not None) == by_units]
        spans = (Span(float(each), unit or clock.unit or None) for unit in units for each in lengths[unit])
        fitting = {span: ticks for span in spans if 0 < (ticks := span.on(clock)) <= longest}
        step, distinct = int(np.gcd.reduce(np.append(short, long))), dict[int, Span]()
        for span in [span for span in fitting if fitting[span] >= shortest] or list(fitting)[-1:]:
            distinct.setdefault(fitting[span] // step, span)
        return list(distinct.values())


def _sorted(values: Floats) -> Floats:
    """The finite ones."""
    return np.sort(values[np.isfinite(values)])


def _quantiles(rising: Array, count: int) -> Array:
    """Evenly spaced, from the first to the last."""
    return rising[_ranks(len(rising), count)]


@lru_cache(maxsize=256)
def _ranks(length: int, count: int) -> Integers:
    shares = np.arange(count) * (length - 1) // (count - 1) if count > 1 else np.array([length // 2])
    return shares[: count * bool(length)]


def _widened(term: NumericTerm | CategoricalTerm, squared_radius: float) -> NumericTerm | CategoricalTerm:
    if isinstance(term, CategoricalTerm):
        return replace(term, penalty=float(f"{term.penalty / squared_radius:.3g}"))
    return replace(term, width=float(f"{term.width * math.sqrt(squared_radius):.3g}"))


def reduce_by_tree(way: np.ufunc, values: Floats, starts: Integers, stops: Integers, empty: float) -> Floats:
    """`reduce_ranges` in numba, for the thousands of aggregates of a search. The extremes pass over NaN."""
    return _reduced((np.add, np.minimum, np.maximum).index(way), values, starts, stops, empty)


@kernel(inline="always")
def _joined(way: int, left: float, right: float) -> float:
    return left + right if way == 0 else np.fmin(left, right) if way == 1 else np.fmax(left, right)


@kernel()
def _reduced(way: int, values: Floats, starts: Integers, stops: Integers, empty: float) -> Floats:
    """By a segment tree, whose sums are pairwise. Node k joins 2k and 2k + 1, down to the values."""
    count, found = len(values), np.full(len(starts), empty)
    filled = np.arange(len(starts))[starts < stops]  # np.flatnonzero would import scipy.linalg
    if way and sum(stops - starts) <= 2 * count:  # the tree would cost more, and an extreme needs no order
        for case in filled:
            total = np.nan
            for value in values[starts[case] : stops[case]]:
                total = _joined(way, total, value)
            found[case] = total
        return found
    nodes, end = np.concatenate((values, values)), count
    while end > 1:  # level by level, so that the loop vectorises
        start = (end + 1) // 2
        parents, children, end = nodes[start:end], nodes[2 * start :], start
        for node in range(np.uint64(len(parents))):
            parents[node] = _joined(way, children[node + node], children[node + node + np.uint64(1)])
    for case in filled:
        total, low, high = values[starts[case]], starts[case] + count + 1, stops[case] + count
        while low < high:
            total = _joined(way, total, nodes[low]) if low & 1 else total
            total = _joined(way, total, nodes[high - 1]) if high & 1 else total
            low, high = (low + 1) >> 1, high >> 1
        found[case] = total
    return found
