"""Figures of where the two classes lie relative to each threshold, tolerance or category of a rule."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, nextafter
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Floats, Mask, reduce_ranges
from g3p.data.bags import Bags, Label
from g3p.errors import ModelError
from g3p.metrics.tallies import upper_half
from g3p.models.model import Model
from g3p.records import Record
from g3p.report.figures import BLUE, GREY, INK, LITERAL, ORANGE, YELLOW, Axes, canvas, clipped
from g3p.report.results import labelled, member_of
from g3p.rules.conditions import Condition, Quantified, features_of
from g3p.rules.predicates import Between, CategoricalTerm, Compare, Near, Predicate
from g3p.rules.printing import condition_text, term_text
from g3p.rules.values import Aggregate, Field, table_of
from g3p.rules.windows import in_window, window_starts
from g3p.tasks.task import Labelled

STRIP_INCHES = 1.1
_BINS = 32
_TAIL = 0.02  # this share at each end is gathered into the last bin, lest an outlier flatten the rest
_FAR = 5.0  # times a NEAR's reach; farther rows share the last bin
_MOST_ROWS, _MOST_CASES, _FEWEST_CASES = 50_000, 5_000, 20  # of each side
_TITLE, _LINE, _REACH = 0.17, 0.5, 0.27  # from the top of a strip, whose height is 1; and the tallest bar


class Sample(Record, dict=True):
    """Few enough cases to draw quickly, in random order, each on one of two sides."""

    bags: Bags
    target: Mask
    sides: tuple[Label, ...] = ()

    @staticmethod
    def of(data: Labelled, member: Model) -> "Sample":
        """The sides are the classes, or the labels below and above the median."""
        target = data.target(member) if member.classes else upper_half(data.actual)
        order = np.random.default_rng(0).permutation(len(target))
        places = np.concatenate([order[side[order]][:_MOST_CASES] for side in (~target, target)])
        return Sample(data.bags[places], target[places], member.classes or ("low", "high"))

    @cached_property
    def unshared(self) -> "Sample":
        """As many of the cases as can each have a copy of their rows."""
        sizes, chosen = np.sum([self.bags.on(table).sizes for table in self.bags.tables], axis=0), []
        for side in map(np.flatnonzero, (~self.target, self.target)):
            chosen.append(side[: max(_FEWEST_CASES, int(np.searchsorted(sizes[side].cumsum(), _MOST_ROWS)))])
        places = np.concatenate(chosen)
        return Sample(self.bags[places].unshared(), self.target[places], self.sides)


class Strip(NamedTuple):
    """The distribution that decides one condition, on each side."""

    title: str
    measure: str  # what one entry of the distribution is
    edges: Floats
    shares: Floats  # [negative, positive] × bins; each side sums to 1, or to 0 if it is absent
    inside: tuple[float, float]  # the condition is true from the first value up to, but not at, the second
    scaled: bool  # if not, there are just two bins, for false and true


def plot_thresholds(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each comparison of a rule over the two classes' distributions, one strip each.

    `rule` is a place, from 0, among a scorecard's rules or a model's concepts; the default counts most.
    """
    condition, sample = _subject(model, label, rule, X, y)
    return draw_strips(list(threshold_strips(condition, sample)), sample.sides, ax)


def plot_concept(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each term of a NEAR against the spread of the rows. `rule` is as in `plot_thresholds`."""
    condition, sample = _subject(model, label, rule, X, y)
    if not (strips := list(term_strips(condition, sample))):
        raise ModelError("This figure needs a concept, and the rule has no NEAR.")
    return draw_strips(strips, sample.sides, ax)


def threshold_strips(node: Condition, sample: Sample, clause: Any = None) -> Iterator[Strip]:
    """One for each comparison and count. `clause` is the quantifier or aggregate that the node stands in."""
    if node.comparisons or node.is_sequence or (isinstance(node, Quantified) and node.amount is not None):
        kind = getattr(clause, "kind", "") if clause else "some"
        quantifier = f"{kind.upper()} row: " if kind in ("no", "every") else ""
        yield _strip(quantifier + condition_text(node), node, sample, clause, kind)
    for part in node.parts:
        yield from threshold_strips(part, sample, node if isinstance(node, Quantified) else clause)
    for value in node.value.descendants() if isinstance(node, Predicate) else ():
        if isinstance(value, Aggregate) and value.where:
            yield from threshold_strips(value.where, sample, value)


def term_strips(condition: Condition, sample: Sample) -> Iterator[Strip]:
    """One for the tolerance, or the category, of each term of a NEAR."""
    for term in (term for leaf in condition.leaves() if isinstance(leaf, Near) for term in leaf.terms):
        if isinstance(term, CategoricalTerm):
            yield _strip(term_text(term), Compare(Field(term.column), "=", term.category), sample)
        else:
            tolerance = Between(Field(term.column), term.centre - term.width, term.centre + term.width)
            yield _strip(term_text(term), tolerance, sample)


def _strip(title: str, leaf: Condition, sample: Sample, clause: Any = None, kind: str = "") -> Strip:
    """Where a single row decides a case, as under SOME, the case's entry is that row's."""
    per_row = not leaf.aggregated and not leaf.only_reads(features_of(sample.bags.columns))
    drawn, window = sample.unshared if per_row else sample, clause.window if clause and per_row else None
    bags, target, measure = table_of(clause or leaf, drawn.bags), drawn.target, "cases"
    values, limits = _measured(leaf, bags, per_row)
    if per_row and kind in ("some", "no", "every") and not isinstance(leaf, Between) and bags.sizes.max() > 1:
        highest = (limits is None or limits[1] == inf) != (kind == "every")
        starts, empty = window_starts(window, bags), np.nan if limits else not highest
        values = reduce_ranges(np.fmax if highest else np.fmin, values, starts, bags.stops, empty)
        measure = f"each case's {'highest' if highest else 'lowest'}" if limits else measure
    elif per_row:
        seen = in_window(window, bags)
        values, target, measure = values[seen], target[bags.owners[seen]], "rows"
    notes = {"distance": isinstance(leaf, Near), measure: True, "in window": window}
    notes[f"of {len(bags):,} cases"] = len(bags) < len(sample.bags)
    present = ~np.isnan(values)
    edges = _edges(values[np.isfinite(values)], limits) if limits else np.arange(3.0)
    bins = np.searchsorted(edges[1:-1], values, side="right")
    counts = np.array([np.bincount(bins[present & side], None, len(edges) - 1) for side in (~target, target)])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return Strip(title, ", ".join(filter(notes.get, notes)), edges, shares, limits or (1, inf), bool(limits))


def _measured(leaf: Condition, bags: Bags, per_row: bool) -> tuple[Any, tuple[float, float] | None]:
    """What a condition measures, and the range of that in which it is true; or else just its truth."""
    match leaf:
        case Near():
            return np.minimum(np.sqrt(leaf.distance(bags, per_row)), _FAR), (-inf, nextafter(1, inf))
        case Between(value, low, high):
            return value.evaluate(bags, per_row), (low, nextafter(high, inf))
        case Compare(value, operator, constant) if leaf.thresholds:
            limit = nextafter(float(constant), inf) if operator in ("<=", ">") else float(constant)
            return value.evaluate(bags, per_row), (-inf, limit) if operator[0] == "<" else (limit, inf)
    return leaf.truth(bags, per_row), None


def _edges(values: Floats, inside: tuple[float, float]) -> Floats:
    """Of bins that never straddle a limit, so that every value is drawn on its true side."""
    limits = [limit for limit in inside if np.isfinite(limit)]
    bulk = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest").tolist() if len(values) else []
    low, high = min(bulk + limits), max(bulk + limits)
    step = max(high - low, 1e-9 * abs(high)) / _BINS or 1.0
    stops = [min(low, limits[0] - step), *limits, max(high, limits[-1] + step)]
    runs = [np.linspace(a, b, max(1, round((b - a) / step)), endpoint=False) for a, b in pairwise(stops)]
    return np.concatenate([*runs, stops[-1:]])


def draw_strips(strips: Sequence[Strip], sides: Sequence[Label], ax: Axes | None) -> Axes:
    """The positive side is above each strip's line, and the range that passes is shaded."""
    ax = canvas(ax, height=STRIP_INCHES * len(strips))
    ax.set(xlim=(0, 1), ylim=(len(strips), 0))
    ax.set_axis_off()
    for top, (title, measure, edges, shares, inside, scaled) in enumerate(strips):
        line, (low, high), (negative, positive) = top + _LINE, edges[[0, -1]], (clipped(x, 13) for x in sides)
        start, end = np.clip((np.array(inside) - low) / (high - low), 0, 1)
        box = [start, end, end, start], line + _REACH * np.array([-1, -1, 1, 1])
        ax.fill(*box, facecolor=YELLOW + "55", edgecolor=GREY, lw=0.4)
        heights = np.maximum(_REACH * shares / (shares.max() or 1), 0.01 * (shares > 0))  # a lone case shows
        for bars, colour in (heights[0], BLUE), (-heights[1], ORANGE):
            ax.fill(np.repeat((edges - low) / (high - low), 2), line + np.pad(np.repeat(bars, 2), 1), colour)
        passing = shares[:, (inside[0] <= edges[:-1]) & (edges[:-1] < inside[1])].sum(axis=1)
        ends = [f"{end:z,.5g}" for end in (low, high)] if scaled else ["false", "true"]
        key = f"{passing[1]:.0%} of {positive} (above) and {passing[0]:.0%} of {negative} pass"
        ax.text(0, top + _TITLE, clipped(title, 62 - len(measure)), size=9, color=INK, **LITERAL)
        ax.text(1, top + _TITLE, measure, size=7.5, color=GREY, ha="right", **LITERAL)
        for x, text, side in (0, ends[0], "left"), (0.5, key, "center"), (1, ends[1], "right"):
            ax.text(x, line + _REACH + 0.11, text, size=7.5, color=GREY, ha=side, **LITERAL)
    return ax


def _subject(model: Any, label: Label | None, index: int | None, X: Any, y: Any) -> tuple[Condition, Sample]:
    member = member_of(model, label)
    if not (rules := member.rules):
        raise ModelError("The model has no rule to draw.")
    if index is not None and not 0 <= index < len(rules):
        raise ModelError(f"The model's rules go from 0 to {len(rules) - 1}, so there is no rule {index}.")
    points = [abs(each) for _, each in getattr(member, "steps", ())] or [0]
    rule = rules[int(np.argmax(points)) if index is None else index]
    return rule.condition, Sample.of(labelled(model, X, y, rule.columns), member)
