"""Figures of a rule's thresholds and a concept's tolerances over the two classes' distributions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from g3p.data.bags import Label
from g3p.errors import ModelError
from g3p.models.model import Model
from g3p.models.wording import percent
from g3p.report.spreads import (
    Histogram,
    Sample,
    Spread,
    leaf_spread,
    placed_leaves,
    term_spread,
)
from g3p.report.style import BAND, BLUE, GREY, INK, LITERAL, ORANGE, PALE, SMALL, canvas, clipped, legend
from g3p.report.subject import labelled, member_of, weightiest
from g3p.rules.conditions import Near, Rule

# One unit of height holds one strip: its title, then the positive class above a line and the negative below.
_TITLE, _LINE, _REACH = 0.17, 0.5, 0.27
_STRIP_INCHES, _LEGEND_UNITS = 1.1, 0.25
_LINE_LENGTH = 70  # characters


def plot_thresholds(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each comparison of a rule over the two classes' distributions, one strip each.

    `rule` is a place, from 0, among a scorecard's rules or a model's concepts; the default counts most.
    """
    member = member_of(model, label)
    shown, sample = _rule_and_sample(model, member, rule, X, y)
    spreads = [leaf_spread(leaf, clause, sample) for leaf, clause in placed_leaves(shown.condition)]
    return draw_spreads(spreads, sample.sides, ax)


def plot_concept(
    model: Any, X: Any, y: Any, *, rule: int | None = None, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each term of a NEAR against the spread of the rows. `rule` is as in `plot_thresholds`."""
    member = member_of(model, label)
    shown, sample = _rule_and_sample(model, member, rule, X, y)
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


def _rule_and_sample(model: Any, member: Model, index: int | None, X: Any, y: Any) -> tuple[Rule, Sample]:
    rules = member.rules
    if not rules:
        raise ModelError("The model has no rule to draw.")
    if index is not None and not 0 <= index < len(rules):
        raise ModelError(f"The model's rules go from 0 to {len(rules) - 1}, so there is no rule {index}.")
    rule = rules[weightiest(member)[0] if index is None else index]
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
