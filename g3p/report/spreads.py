"""Where the two classes lie relative to each threshold, tolerance or level that a rule tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import inf, nextafter
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.models.model import Model
from g3p.records import replace
from g3p.rules.node import own_columns, own_rows, per_bag_sum
from g3p.rules.printing import condition_text, name_text, term_text
from g3p.rules.row_tests import Between, Comparison, Near, NominalTerm, NumericTerm, RowTest, Test, numbers
from g3p.rules.timing import in_window
from g3p.rules.tree import And, Clause, Condition, Followed, Or, Quantified, Summary
from g3p.tasks.task import Labelled

_BINS = 32
_TAIL = 0.02  # this share at each end is gathered into the last bin, lest an outlier flatten the rest
_FAR = 5.0  # times a NEAR's reach; farther rows share the last bin
_QUANTIFIERS = {"no": "NO row: ", "every": "EVERY row: "}
_VALUES = ("each bag's lowest", "each bag's highest", "all rows")
_DISTANCES = ("distance of the nearest row", "distance of the farthest row", "distance of each row")
_COUNTING = ("count", "percent", "most")  # no one row decides these
_MOST_ROWS, _MOST_BAGS, _FEWEST_BAGS = 50_000, 5_000, 20  # of each side

Leaf = Test | Clause | Followed


@dataclass(frozen=True)
class Histogram:
    edges: NDArray[np.float64]
    shares: NDArray[np.float64]  # [negative, positive] × bins; each class sums to 1, or to 0 if it is absent
    inside: tuple[float, float]  # the test is true from the first value up to, but not at, the second


@dataclass(frozen=True)
class Spread:
    title: str
    measure: str  # what one entry of the distribution is
    shape: Histogram | tuple[float, float]  # or the share of the negative and the positive class that passes


@dataclass(frozen=True)
class Sample:
    """Few enough bags to draw quickly, each on one of two sides."""

    bags: Bags
    target: NDArray[np.bool_]
    sides: tuple[Label, ...] = ()

    @staticmethod
    def of(data: Labelled, member: Model) -> "Sample":
        """The sides are the classes, or the labels up to the median and those above it."""
        if member.classes:
            target, sides = data.target(member), member.classes
        else:
            middle = np.quantile(data.actual, 0.5, method="lower")
            middle = min(middle, data.actual[data.actual < data.actual.max()].max(initial=data.actual.min()))
            target, sides = data.actual > middle, (f"≤ {middle:g}", f"> {middle:g}")
        order, chosen = np.random.default_rng(0).permutation(len(target)), []
        for side in (~target, target):
            drawn = order[side[order]][:_MOST_BAGS]
            fitting = int(np.searchsorted(data.bags.sizes[drawn].cumsum(), _MOST_ROWS))
            chosen.append(drawn[: max(_FEWEST_BAGS, fitting)])
        places = np.sort(np.concatenate(chosen))
        return Sample(data.bags[places], target[places], sides)

    @property
    def row_target(self) -> NDArray[np.bool_]:
        return np.repeat(self.target, self.bags.sizes)

    def seen_by(self, clause: Clause | None) -> "Sample":
        """Only the rows in the clause's window."""
        if clause is None or clause.window is None:
            return self
        inside, bags = in_window(clause.window, self.bags), self.bags
        kept = bags.regrouped(np.flatnonzero(inside), per_bag_sum(inside, bags), np.arange(len(bags)))
        return Sample(kept, self.target)


def placed_leaves(condition: Condition, clause: Clause | None = None) -> Iterator[tuple[Leaf, Clause | None]]:
    """All that gets a strip, each with the clause that it stands in."""
    match condition:
        case And() | Or():
            for part in condition.parts:
                yield from placed_leaves(part, clause)
        case Followed():
            yield condition, clause
            for part in condition.parts:
                yield from placed_leaves(part, clause)
        case Quantified():
            if condition.amount is not None or condition.condition is None:
                yield condition, None
            for part in condition.parts:
                yield from placed_leaves(part, condition)
        case Summary():
            yield condition, None
            if condition.where:
                yield from placed_leaves(condition.where, condition)
        case RowTest():
            yield condition, clause
        case _:
            assert_never(condition)


def leaf_spread(leaf: Leaf, clause: Clause | None, sample: Sample, prefix: str = "") -> Spread:
    """The distribution that decides a test: under SOME, of the one row of each bag that comes closest."""
    text = _near_title(leaf) if isinstance(leaf, Near) else condition_text(leaf)
    title = prefix + text
    if isinstance(leaf, Quantified):
        return _count_spread(title, leaf, sample)
    if isinstance(leaf, Summary):
        if not leaf.bounds:
            return Spread(title, "bags that pass", _shares(leaf.holds(sample.bags), sample.target))
        return Spread(title, "bags", histogram(leaf.measure(sample.bags), sample.target, _inside(leaf)))
    kind = "some" if clause is None else clause.kind if isinstance(clause, Quantified) else "count"
    title = prefix + _QUANTIFIERS.get(kind, "") + text
    if leaf.is_own(own_columns(sample.bags.columns)):
        own = Sample(own_rows(sample.bags, leaf.columns), sample.target)
        spread = _row_spread(title, leaf, "count", own)
        return replace(spread, measure=spread.measure.replace("all rows", "rows").replace("row", "bag"))
    single = (sample.bags.sizes == 1).all()
    spread = _row_spread(title, leaf, "count" if single else kind, sample.seen_by(clause))
    return replace(spread, measure=f"{spread.measure}, in window") if clause and clause.window else spread


def term_spread(term: NumericTerm | NominalTerm, sample: Sample) -> Spread:
    """A NEAR term's tolerance, or its level, against all rows."""
    match term:
        case NominalTerm():
            test: RowTest = Comparison(term.column, "=", term.level)
        case NumericTerm():
            test = Between(term.column, term.centre - term.width, term.centre + term.width)
        case _:
            assert_never(term)
    return _row_spread(term_text(term), test, "count", sample)


def histogram(
    values: NDArray[np.float64], target: NDArray[np.bool_], inside: tuple[float, float]
) -> Histogram:
    """Bins that never straddle a limit, so that every value is drawn on its true side."""
    present = ~np.isnan(values)
    values, target = values[present], target[present]
    edges = _edges(values[np.isfinite(values)], [limit for limit in inside if np.isfinite(limit)])
    bins = np.searchsorted(edges[1:-1], values, side="right")
    counts = np.array([np.bincount(bins[side], minlength=len(edges) - 1) for side in (~target, target)])
    return Histogram(edges, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), inside)


def _edges(values: NDArray[np.float64], limits: list[float]) -> NDArray[np.float64]:
    bulk = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest").tolist() if len(values) else []
    low, high = min(bulk + limits), max(bulk + limits)
    step = max(high - low, 1e-9 * abs(high)) / _BINS or 1.0
    stops = [min(low, limits[0] - step), *limits, max(high, limits[-1] + step)]
    runs = [np.linspace(a, b, max(1, round((b - a) / step)), endpoint=False) for a, b in pairwise(stops)]
    return np.concatenate([*runs, stops[-1:]])


def _inside(test: Comparison | Summary) -> tuple[float, float]:
    limit = float(test.value)
    limit = nextafter(limit, inf) if test.operator in ("<=", ">") else limit
    return (-inf, limit) if test.operator[0] == "<" else (limit, inf)


def _count_spread(title: str, clause: Quantified, sample: Sample) -> Spread:
    counts = clause.tally(sample.bags).astype(float)
    if clause.kind == "percent":
        rows = clause.rows(sample.bags)
        values, limit = 100 * counts / np.where(rows > 0, rows, np.nan), float(clause.amount or 0)
        return Spread(title, "% of rows", histogram(values, sample.target, (limit, inf)))
    limit = float(clause.needed(sample.bags)[0])
    inside = (-inf, limit) if clause.forbids else (limit, inf)
    return Spread(
        title, "greatest burst" if clause.within else "such rows", histogram(counts, sample.target, inside)
    )


def _row_spread(title: str, test: RowTest | Followed, kind: str, sample: Sample) -> Spread:
    """A test with a scale of its own is drawn on it, and any other as the share that passes."""
    if isinstance(test, Between):
        values, inside = numbers(sample.bags, test.column), (test.low, nextafter(test.high, inf))
        return Spread(title, "all rows", histogram(values, sample.row_target, inside))
    if isinstance(test, Near):
        reach = np.minimum(np.sqrt(test.distance(sample.bags)), _FAR)
        return _limit_spread(title, reach, (-inf, nextafter(1, inf)), kind, sample, _DISTANCES)
    if isinstance(test, Comparison) and test.bounds:
        return _limit_spread(title, numbers(sample.bags, test.column), _inside(test), kind, sample, _VALUES)
    passes = test.matches(sample.bags)
    if kind in _COUNTING:
        return Spread(title, "rows that pass", _shares(passes, sample.row_target))
    found = per_bag_sum(passes, sample.bags)
    if kind == "every":
        return Spread(title, "bags whose rows all pass", _shares(found == sample.bags.sizes, sample.target))
    return Spread(title, "bags with such a row", _shares(found > 0, sample.target))


def _limit_spread(
    title: str,
    values: NDArray[np.float64],
    inside: tuple[float, float],
    kind: str,
    sample: Sample,
    measures: tuple[str, str, str],
) -> Spread:
    if kind in _COUNTING:
        return Spread(title, measures[2], histogram(values, sample.row_target, inside))
    highest = (inside[1] == inf) != (kind == "every")
    per_bag = sample.bags.reduce(np.fmax if highest else np.fmin, values, empty=np.nan)
    return Spread(title, measures[highest], histogram(per_bag, sample.target, inside))


def _shares(passes: NDArray[np.bool_], target: NDArray[np.bool_]) -> tuple[float, float]:
    negative, positive = (passes[side].sum() / max(side.sum(), 1) for side in (~target, target))
    return negative, positive


def _near_title(near: Near) -> str:
    names = [name_text(term.column) for term in near.terms]
    return f"NEAR ({', '.join(names[:2])}{', …' if len(names) > 2 else ''})"
