"""Where the two classes lie relative to each threshold, tolerance or level that a rule tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import inf, nextafter

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.report.subject import Labelled
from g3p.rules.evaluate import distance, matches, numbers, per_bag_sum, summarise
from g3p.rules.printing import condition_text, name_text, term_text
from g3p.rules.tree import (
    And,
    Between,
    Clause,
    Comparison,
    Condition,
    Near,
    NominalTerm,
    NumericTerm,
    Or,
    Quantified,
    QuantifierKind,
    Summary,
    Test,
)

_BINS = 32
_TAIL = 0.02  # this share at each end is gathered into the last bin, lest an outlier flatten the rest
_FAR = 5.0  # times a NEAR's reach; farther rows share the last bin
_QUANTIFIERS = {"no": "NO row: ", "every": "EVERY row: "}
_VALUES = ("each bag's lowest", "each bag's highest", "all rows")
_DISTANCES = ("distance of the nearest row", "distance of the farthest row", "distance of each row")
_MOST_ROWS, _MOST_BAGS = 50_000, 5_000  # of each class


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
    """Few enough bags to draw quickly, with the class of each."""

    bags: Bags
    target: NDArray[np.bool_]

    @property
    def row_target(self) -> NDArray[np.bool_]:
        return np.repeat(self.target, self.bags.sizes)

    @property
    def single_rows(self) -> bool:
        return self.bags.n_rows == len(self.bags)


def drawable(data: Labelled) -> Labelled:
    return data.sample(_MOST_ROWS, _MOST_BAGS)


def quantified_leaves(
    condition: Condition, kind: QuantifierKind = "some"
) -> Iterator[tuple[Test | Clause, QuantifierKind]]:
    """All that has a threshold: the tests, the summaries, and the clauses that count rows."""
    match condition:
        case And(operands) | Or(operands):
            for operand in operands:
                yield from quantified_leaves(operand, kind)
        case Quantified():
            if condition.amount is not None:
                yield condition, condition.kind
            yield from quantified_leaves(condition.condition, condition.kind)
        case _:
            yield condition, kind


def leaf_spread(leaf: Test | Clause, kind: QuantifierKind, sample: Sample, prefix: str = "") -> Spread:
    """The distribution that decides a test: under SOME, of the one row of each bag that comes closest."""
    if isinstance(leaf, Quantified):
        return _count_spread(prefix + condition_text(leaf), leaf, sample)
    if isinstance(leaf, Summary):
        values = summarise(leaf.statistic, leaf.column, sample.bags)
        return Spread(prefix + condition_text(leaf), "bags", histogram(values, sample.target, _inside(leaf)))
    text = _near_title(leaf) if isinstance(leaf, Near) else condition_text(leaf)
    title = prefix + _QUANTIFIERS.get(kind, "") + text
    kind = "count" if sample.single_rows else kind
    if isinstance(leaf, Between):
        return _interval_spread(title, leaf, sample)
    if isinstance(leaf, Near):
        reach = np.minimum(np.sqrt(distance(leaf, sample.bags)), _FAR)
        return _limit_spread(title, reach, (-inf, nextafter(1, inf)), kind, sample, _DISTANCES)
    if isinstance(leaf, Comparison) and leaf.operator not in ("=", "!="):
        return _limit_spread(title, numbers(sample.bags, leaf.column), _inside(leaf), kind, sample, _VALUES)
    return _share_spread(title, leaf, kind, sample)


def term_spread(term: NumericTerm | NominalTerm, sample: Sample) -> Spread:
    """A NEAR term's tolerance, or its level, against all rows."""
    title = term_text(term)
    if isinstance(term, NominalTerm):
        return _share_spread(title, Comparison(term.column, "=", term.level), "count", sample)
    return _interval_spread(
        title, Between(term.column, term.centre - term.width, term.centre + term.width), sample
    )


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
    counts = per_bag_sum(matches(clause.condition, sample.bags), sample.bags).astype(float)
    values, measure = (
        (100 * counts / sample.bags.sizes, "% of rows") if clause.kind == "percent" else (counts, "such rows")
    )
    return Spread(title, measure, histogram(values, sample.target, (float(clause.amount or 0), inf)))


def _limit_spread(
    title: str,
    values: NDArray[np.float64],
    inside: tuple[float, float],
    kind: QuantifierKind,
    sample: Sample,
    measures: tuple[str, str, str],
) -> Spread:
    if kind in ("count", "percent"):
        return Spread(title, measures[2], histogram(values, sample.row_target, inside))
    highest = (inside[1] == inf) != (kind == "every")
    per_bag = (np.fmax if highest else np.fmin).reduceat(values, sample.bags.offsets[:-1])
    return Spread(title, measures[highest], histogram(per_bag, sample.target, inside))


def _interval_spread(title: str, test: Between, sample: Sample) -> Spread:
    inside = (test.low, nextafter(test.high, inf))
    return Spread(title, "all rows", histogram(numbers(sample.bags, test.column), sample.row_target, inside))


def _share_spread(title: str, test: Test, kind: QuantifierKind, sample: Sample) -> Spread:
    passes, target, measure = matches(test, sample.bags), sample.row_target, "rows that pass"
    if kind == "every":
        passes, target = per_bag_sum(passes, sample.bags) == sample.bags.sizes, sample.target
        measure = "bags whose rows all pass"
    elif kind in ("some", "no"):
        passes, target, measure = per_bag_sum(passes, sample.bags) > 0, sample.target, "bags with such a row"
    negative, positive = (passes[side].sum() / max(side.sum(), 1) for side in (~target, target))
    return Spread(title, measure, (negative, positive))


def _near_title(near: Near) -> str:
    names = [name_text(term.column) for term in near.terms]
    return f"NEAR ({', '.join(names[:2])}{', …' if len(names) > 2 else ''})"
