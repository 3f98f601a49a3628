"""Figures of where the two classes lie relative to each threshold, tolerance or category of a rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf, nextafter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from g3p.data.bags import Bags, Label
from g3p.data.ranges import reduce_ranges
from g3p.errors import ModelError
from g3p.models.model import Model
from g3p.models.wording import percent
from g3p.records import replace
from g3p.report.style import BAND, BLUE, GREY, INK, LITERAL, ORANGE, PALE, SMALL, canvas, clipped, legend
from g3p.report.subject import labelled, member_of
from g3p.rules.conditions import (
    Between,
    CategoricalTerm,
    Compare,
    Condition,
    Followed,
    Near,
    NumericTerm,
    Predicate,
    Quantified,
    Rule,
    features_of,
    thresholds_of,
)
from g3p.rules.printing import condition_text, name_text, term_text
from g3p.rules.rounding import Floats
from g3p.rules.values import Aggregate, Field, table_of
from g3p.rules.windows import Mask, burst_lengths, in_window, window_starts
from g3p.tasks.task import Labelled

_BINS = 32
_TAIL = 0.02  # this share at each end is gathered into the last bin, lest an outlier flatten the rest
_FAR = 5.0  # times a NEAR's reach; farther rows share the last bin
_MOST_ROWS, _MOST_CASES, _FEWEST_CASES = 50_000, 5_000, 20  # of each side

Clause = Quantified | Aggregate
# One unit of height holds one strip: its title, then the positive class above a line and the negative below.
_TITLE, _LINE, _REACH = 0.17, 0.5, 0.27
_STRIP_INCHES, _LEGEND_UNITS = 1.1, 0.25
_LINE_LENGTH = 70  # characters


@dataclass(frozen=True)
class Histogram:
    edges: Floats
    shares: Floats  # [negative, positive] × bins; each class sums to 1, or to 0 if it is absent
    inside: tuple[float, float]  # the condition is true from the first value up to, but not at, the second


@dataclass(frozen=True)
class Spread:
    title: str
    measure: str  # what one entry of the distribution is
    shape: Histogram | tuple[float, float]  # or the share of the negative and the positive class that passes
    percent: bool = False  # whether the entries are shares


@dataclass(frozen=True)
class Sample:
    """Few enough cases to draw quickly, in random order, each on one of two sides."""

    bags: Bags
    target: Mask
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
        order = np.random.default_rng(0).permutation(len(target))
        places = np.concatenate([order[side[order]][:_MOST_CASES] for side in (~target, target)])
        sample = Sample(data.bags[places], target[places], sides)
        return sample if sample.bags.shared else sample.unshared()

    def unshared(self) -> "Sample":
        """As many of the cases as can each have a copy of their rows."""
        chosen = []
        for side in map(np.flatnonzero, (~self.target, self.target)):
            fitting = int(np.searchsorted(self.bags.sizes[side].cumsum(), _MOST_ROWS))
            chosen.append(side[: max(_FEWEST_CASES, fitting)])
        places = np.concatenate(chosen)
        return Sample(self.bags[places].unshared(), self.target[places], self.sides)


def placed_leaves(node: Condition, clause: Clause | None = None) -> Iterator[tuple[Condition, Clause | None]]:
    """All that gets a strip, each with the quantifier or the aggregate that it stands in."""
    counts_rows = isinstance(node, Quantified) and node.amount is not None
    if counts_rows or node.comparisons or node.is_sequence:
        yield node, clause
    for part in node.parts:
        yield from placed_leaves(part, node if isinstance(node, Quantified) else clause)
    for value in node.value.descendants() if isinstance(node, Predicate) else ():
        if isinstance(value, Aggregate) and value.where:
            yield from placed_leaves(value.where, value)


def leaf_spread(leaf: Condition, clause: Clause | None, sample: Sample, prefix: str = "") -> Spread:
    """The distribution that decides a condition: under SOME, of each case's row that comes closest."""
    title, kind = condition_text(leaf), getattr(clause, "kind", None) if clause else "some"
    if isinstance(leaf, Near):
        names = [name_text(term.column) for term in leaf.terms]
        title = f"NEAR ({', '.join(names[:2])}{', …' if len(names) > 2 else ''})"
    quantifier = {"no": "NO row: ", "every": "EVERY row: "}.get(kind or "", "")
    return _spread(prefix + quantifier + title, leaf, clause, kind, sample)


def term_spread(term: NumericTerm | CategoricalTerm, sample: Sample) -> Spread:
    """A NEAR term's tolerance, or its category, against all rows."""
    if isinstance(term, CategoricalTerm):
        return _spread(term_text(term), Compare(Field(term.column), "=", term.category), None, None, sample)
    tolerance = Between(Field(term.column), term.centre - term.width, term.centre + term.width)
    return _spread(term_text(term), tolerance, None, None, sample)


def _spread(title: str, leaf: Condition, clause: Clause | None, kind: str | None, sample: Sample) -> Spread:
    """A condition with a scale of its own is drawn on it, and any other as the share that passes."""
    per_row = not leaf.aggregated and not leaf.only_reads(features_of(sample.bags.columns))
    drawn = replace(sample, bags=table_of(clause or leaf, sample.bags))
    one_decides = (
        kind in ("some", "no", "every") and not isinstance(leaf, Between) and drawn.bags.sizes.max() > 1
    )
    by_pairs = isinstance(leaf, Quantified | Followed) or (per_row and not one_decides)
    of_rows = [leaf] if per_row else [each for each in leaf.descendants() if isinstance(each, Aggregate)]
    if by_pairs or any(each.depends_on_case(drawn.bags) for each in of_rows):
        drawn = drawn.unshared()
    bags, target, window = drawn.bags, drawn.target, clause.window if clause and per_row else None
    entries, inside = _entries(leaf, bags, per_row)
    if not per_row:
        measure = (
            "cases" if not isinstance(leaf, Quantified) else "greatest burst" if leaf.within else "such rows"
        )
    elif one_decides:
        highest = (inside is None or inside[1] == inf) != (kind == "every")
        empty = np.nan if inside else not highest
        entries = reduce_ranges(
            np.fmax if highest else np.fmin, entries, window_starts(window, bags), bags.stops, empty
        )
        passing = "cases with such a row" if highest else "cases whose rows all pass"
        measure = f"each case's {'highest' if highest else 'lowest'}" if inside else passing
    else:
        seen = in_window(window, bags)
        entries, target, measure = entries[seen], target[bags.owners[seen]], "rows"
    measure = "distance, " * isinstance(leaf, Near) + measure + ", in window" * bool(window)
    measure += f", of {len(bags):,} cases" * (len(bags) < len(sample.bags))
    if inside is None:
        negative, positive = (entries[side].sum() / max(side.sum(), 1) for side in (~target, target))
        return Spread(title, measure, (negative, positive))
    value = getattr(leaf, "value", None)
    shares = value.record.percent if isinstance(value, Aggregate) else getattr(leaf, "kind", "") == "percent"
    return Spread(title, measure, histogram(entries, target, inside), shares)


def _entries(leaf: Condition, bags: Bags, per_row: bool) -> tuple[Any, tuple[float, float] | None]:
    """What a condition measures, and the range of that in which it is true; or else just its truth."""
    match leaf:
        case Quantified(kind, _, amount, window, within):
            counted, rows = leaf.counted(bags), bags.stops - window_starts(window, bags)
            if within:
                counts = bags.reduce(np.maximum, burst_lengths(counted, within, bags), empty=0.0)
            else:
                counts = bags.reduce(np.add, counted, empty=0.0, dtype=float)
            if kind == "percent":
                return counts / np.where(rows > 0, rows, np.nan), ((amount or 0) / 100, inf)
            limit = float(leaf.needed(rows)[0])
            return counts, (-inf, limit) if leaf.forbids else (limit, inf)
        case Near():
            return np.minimum(np.sqrt(leaf.distance(bags, per_row)), _FAR), (-inf, nextafter(1, inf))
        case Between(value, low, high):
            return value.evaluate(bags, per_row), (low, nextafter(high, inf))
        case Compare(value, operator, constant) if thresholds_of(leaf):
            limit = nextafter(float(constant), inf) if operator in ("<=", ">") else float(constant)
            return value.evaluate(bags, per_row), (-inf, limit) if operator[0] == "<" else (limit, inf)
    return leaf.truth(bags, per_row), None


def histogram(values: Floats, target: Mask, inside: tuple[float, float]) -> Histogram:
    """Bins that never straddle a limit, so that every value is drawn on its true side."""
    present = ~np.isnan(values)
    values, target = values[present], target[present]
    edges = _edges(values[np.isfinite(values)], [limit for limit in inside if np.isfinite(limit)])
    bins = np.searchsorted(edges[1:-1], values, side="right")
    counts = np.array([np.bincount(bins[side], minlength=len(edges) - 1) for side in (~target, target)])
    return Histogram(edges, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), inside)


def _edges(values: Floats, limits: list[float]) -> Floats:
    bulk = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest").tolist() if len(values) else []
    low, high = min(bulk + limits), max(bulk + limits)
    step = max(high - low, 1e-9 * abs(high)) / _BINS or 1.0
    stops = [min(low, limits[0] - step), *limits, max(high, limits[-1] + step)]
    runs = [np.linspace(a, b, max(1, round((b - a) / step)), endpoint=False) for a, b in pairwise(stops)]
    return np.concatenate([*runs, stops[-1:]])


def plot_thresholds(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each comparison of a rule over the two classes' distributions, one strip each.

    `rule` is a place, from 0, among a scorecard's rules or a model's concepts; the default counts most.
    """
    shown, sample = _rule_and_sample(model, label, rule, X, y)
    spreads = [leaf_spread(leaf, clause, sample) for leaf, clause in placed_leaves(shown.condition)]
    return draw_spreads(spreads, sample.sides, ax)


def plot_concept(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each term of a NEAR against the spread of the rows. `rule` is as in `plot_thresholds`."""
    shown, sample = _rule_and_sample(model, label, rule, X, y)
    terms = [term for leaf in shown.condition.leaves() if isinstance(leaf, Near) for term in leaf.terms]
    if not terms:
        raise ModelError("This figure needs a concept, and the rule has no NEAR.")
    return draw_spreads([term_spread(term, sample) for term in terms], sample.sides, ax)


def spreads_height(count: int) -> float:
    """The inches that so many strips need."""
    return _STRIP_INCHES * (count + _LEGEND_UNITS)


def draw_spreads(spreads: Sequence[Spread], classes: Sequence[Label], ax: Axes | None) -> Axes:
    ax = canvas(ax, spreads_height(len(spreads)))
    ax.set(xlim=(0, 1), ylim=(len(spreads), -_LEGEND_UNITS))
    ax.set_axis_off()
    for top, spread in enumerate(spreads):
        title = clipped(spread.title, _LINE_LENGTH - 8 - len(spread.measure))
        ax.text(0, top + _TITLE, title, size=SMALL + 0.5, color=INK, **LITERAL)
        ax.text(1, top + _TITLE, spread.measure, size=7.5, color=GREY, ha="right", **LITERAL)
        if isinstance(spread.shape, Histogram):
            _draw_histogram(ax, spread.shape, top + _LINE, spread.percent)
        else:
            _draw_shares(ax, spread.shape, top + _LINE)
    negative, positive = (clipped(each, 13) for each in classes)
    keys = [(ORANGE, f"{positive} (above)"), (BLUE, f"{negative} (below)")]
    if any(isinstance(spread.shape, Histogram) for spread in spreads):
        keys.append((BAND + "66", "passes"))
    entries = [(Patch(color=colour, lw=0), text) for colour, text in keys]
    legend(
        ax, entries, loc="upper left", ncols=3, borderaxespad=0, borderpad=0, handlelength=1, columnspacing=1
    )
    return ax


def _rule_and_sample(
    model: Any, label: Label | None, index: int | None, X: Any, y: Any
) -> tuple[Rule, Sample]:
    member = member_of(model, label)
    if not (rules := member.rules):
        raise ModelError("The model has no rule to draw.")
    if index is not None and not 0 <= index < len(rules):
        raise ModelError(f"The model's rules go from 0 to {len(rules) - 1}, so there is no rule {index}.")
    points = [abs(item.points) for item in getattr(member, "items", ())] or [0]
    rule = rules[int(np.argmax(points)) if index is None else index]
    return rule, Sample.of(labelled(model, X, y, rule.columns), member)


def _draw_histogram(ax: Axes, histogram: Histogram, line: float, in_percent: bool) -> None:
    low, high = histogram.edges[[0, -1]]
    edges = np.repeat((histogram.edges - low) / (high - low), 2)
    heights = _REACH * histogram.shares / (histogram.shares.max() or 1)
    heights[heights > 0] = np.maximum(heights[heights > 0], 0.008)  # a lone case must still show
    outlines = [
        np.column_stack([edges, line + side * np.pad(np.repeat(height, 2), 1)])
        for side, height in zip((1, -1), heights, strict=True)
    ]
    start, end = np.clip((np.array(histogram.inside) - low) / (high - low), 0, 1)
    top, bottom = line - _REACH - 0.01, line + _REACH + 0.01
    shapes = [_box(start, end, top, bottom), *outlines]
    ax.add_collection(PolyCollection(shapes, facecolors=[BAND + "55", BLUE, ORANGE], lw=0), autolim=False)
    limits = [[(x, top), (x, bottom)] for x in (start, end) if 0 < x < 1]
    ax.add_collection(LineCollection([[(0, line), (1, line)], *limits], colors=INK, lw=0.6), autolim=False)
    for x, value, side in ((0, low, "left"), (1, high, "right")):
        text = f"{value:.0%}" if in_percent else _rounded(value, high - low)
        ax.text(x, bottom + 0.1, text, size=7.5, color=GREY, ha=side, **LITERAL)


def _draw_shares(ax: Axes, shares: tuple[float, float], line: float) -> None:
    width, depth = 0.88, 0.17
    spans = [(line + 0.01, line + depth), (line - depth, line - 0.01)]
    tracks = [_box(0, width, *span) for span in spans]
    bars = [_box(0, width * share, *span) for share, span in zip(shares, spans, strict=True)]
    colours = [PALE + "55", PALE + "55", BLUE, ORANGE]
    ax.add_collection(PolyCollection(tracks + bars, facecolors=colours, lw=0), autolim=False)
    for share, span in zip(shares, spans, strict=True):
        ax.text(1, sum(span) / 2, percent(share), size=SMALL, color=INK, ha="right", va="center", **LITERAL)


def _box(left: float, right: float, top: float, bottom: float) -> Any:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def _rounded(value: float, span: float) -> str:
    """The value to about a hundredth of the span."""
    return f"{round(value, 2 - int(np.floor(np.log10(span)))) + 0:.12g}"
