"""Figures of a search: its Pareto front, and what the front is made of."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from g3p.data.bags import Label
from g3p.errors import ModelError
from g3p.metrics.counts import Counts
from g3p.models.model import Model
from g3p.models.rule import RuleModel
from g3p.report.scoring import recount
from g3p.report.style import (
    BLUE,
    GREY,
    INK,
    LITERAL,
    ORANGE,
    PALE,
    SMALL,
    canvas,
    clipped,
    legend,
    name_axes,
    whole_ticks,
)
from g3p.report.subject import best_by_size, columns_shown, labelled, of_kind, two_class
from g3p.rules.tree import Rule

POINTS = "rules"  # the label of the markers that stand for `RuleModel.candidates`, in their order
_CLOUD_CELLS = 90  # along each axis
_SHORT_FRONTS = {3: "--", 1: ":"}
_LABEL_GAP = 4.5  # between numbered rules, in hundredths of an axis
_MOST_COLUMNS = 10
_BOXED = {
    "frameon": True,
    "edgecolor": PALE,
    "borderpad": 0.6,
    "framealpha": 0.92,
    "fontsize": 8,
}  # lest a key be taken for a rule


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training bags, over a sample of the rules that it dominates.

    A marker's area and shade give the rule's size, its number is the rule's index, and a ring marks the
    chosen rule. Broken lines are the fronts of much shorter rules.
    """
    searched = _searched(two_class(model, label))
    ax = canvas(ax)
    kept = _rates([each.counts for each in searched.candidates])
    sizes = np.array([each.rule.size for each in searched.candidates])
    points, on_front = kept[: len(searched.front)], sizes[: len(searched.front)]
    low = _frame(ax, points, "Training specificity (%)", "Training sensitivity (%)")
    entries = [*_ring_chosen(ax, searched, kept), *_size_keys(on_front)]
    ax.plot(*points.T, drawstyle="steps-post", color=INK, lw=0.9)
    areas, shades = _size_marks(on_front)
    ax.scatter(
        points[:, 0], points[:, 1], s=areas, c=shades, edgecolors=INK, linewidths=0.5, zorder=3, label=POINTS
    )
    for cap, dashes in _SHORT_FRONTS.items():
        if sizes.min() <= cap < np.median(on_front):
            (line,) = ax.plot(
                *_staircase(kept[sizes <= cap]).T, drawstyle="steps-post", color=BLUE, lw=1, ls=dashes
            )
            entries.append((line, f"best at size ≤ {cap}"))
    if searched.cloud:
        (dots,) = ax.plot(*_thinned(searched.cloud, low).T, ".", color=PALE, ms=3.5, mew=0, zorder=1)
        entries.append((dots, "dominated"))
    _number(ax, points, searched)
    legend(ax, entries, loc="lower left", **_BOXED)
    return ax


def plot_front_on_test(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each rule of the front on the training bags, joined to the same rule on the bags given."""
    searched = _searched(two_class(model, label))
    data = labelled(model, X, y, columns_shown(searched))
    return draw_front_on_test(searched, recount(searched, data), ax)


def draw_front_on_test(model: RuleModel, tested: Sequence[Counts], ax: Axes | None) -> Axes:
    ax = canvas(ax)
    before, after = _rates([each.counts for each in model.front]), _rates(tested)
    on_front = after[: len(before)]
    ax.add_collection(LineCollection(list(np.stack([before, on_front], axis=1)), colors=PALE, lw=0.7))
    (training,) = ax.plot(*before.T, "o", mfc="white", mec=GREY, ms=4.5)
    test = ax.scatter(
        on_front[:, 0], on_front[:, 1], s=22, marker="s", color=BLUE, linewidths=0, zorder=3, label=POINTS
    )
    ring = _ring_chosen(ax, model, after)
    _frame(ax, np.vstack([before, on_front]), "Specificity (%)", "Sensitivity (%)")
    _number(ax, on_front, model)
    legend(ax, [*ring, (test, "test"), (training, "training")], loc="lower left", **_BOXED)
    return ax


def plot_size(
    model: Any, X: Any = None, y: Any = None, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """The training accuracy of every kept rule against its size; with bags, the best ones' accuracy there."""
    searched = _searched(two_class(model, label))
    tested = None if X is None else recount(searched, labelled(model, X, y, columns_shown(searched)))
    return draw_size(searched, tested, ax)


def draw_size(model: RuleModel, tested: Sequence[Counts] | None, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    points = np.array([(each.rule.size, 100 * each.counts.accuracy) for each in model.candidates])
    best = best_by_size(model)
    others = ax.scatter(points[:, 0], points[:, 1], s=14, color=PALE, linewidths=0, label=POINTS)
    (steps,) = ax.plot(*points[best].T, "o-", drawstyle="steps-post", color=INK, ms=4, lw=1)
    entries = [*_ring_chosen(ax, model, points), (steps, "best of at most this size, training")]
    if tested is not None:
        accuracy = [100 * tested[index].accuracy for index in best]
        (test,) = ax.plot(points[best, 0], accuracy, "s--", color=BLUE, ms=4, lw=1)
        entries.append((test, "the same rules, test"))
    whole_ticks(ax)
    ax.margins(0.06)
    name_axes(ax, "Size (comparisons)", "Accuracy (%)")
    legend(ax, [*entries, (others, "other kept rules")], loc="best", **_BOXED)
    return ax


def plot_hypervolume(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The area under the training front after each generation."""
    searched = _searched(two_class(model, label))
    ax = canvas(ax)
    ax.plot(searched.hypervolume, color=BLUE, marker="o", ms=4, markevery=slice(-1, None))
    whole_ticks(ax)
    name_axes(ax, "Generation", "Hypervolume of the training front")
    return ax


def plot_columns(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The columns that most rules use: of a front, a scorecard, or the summaries of boosted concepts."""
    member = two_class(model, label)
    rules, on_front = _column_users(member), isinstance(member, RuleModel) and bool(member.front)
    uses = Counter(name for rule in rules for name in rule.columns).most_common(_MOST_COLUMNS)
    ax = canvas(ax, columns_height(member))
    chosen = [on_front and name in member.columns for name, _ in uses]
    colours = [ORANGE if is_chosen else BLUE for is_chosen in chosen]
    ax.barh(range(len(uses)), [count for _, count in uses], height=0.26, color=colours)
    for row, (name, _) in enumerate(uses):
        text = clipped(name, 36) + ("  (in the chosen rule)" if chosen[row] else "")
        ax.text(0, row - 0.18, text, va="bottom", fontsize=SMALL, **LITERAL)
    ax.set(ylim=(len(uses) - 0.5, -0.9), yticks=[])
    ax.spines["left"].set_visible(False)
    whole_ticks(ax)
    name_axes(ax, f"Rules that use the column, of {len(rules)}{' on the front' if on_front else ''}", "")
    return ax


def columns_height(model: Model) -> float:
    """The inches that `plot_columns` needs."""
    used = {name for rule in _column_users(model) for name in rule.columns}
    return 0.7 + 0.29 * min(len(used), _MOST_COLUMNS)


def _column_users(model: Model) -> Sequence[Rule]:
    return (
        [each.rule for each in model.front] if isinstance(model, RuleModel) and model.front else model.rules
    )


def _searched(model: Model) -> RuleModel:
    searched = of_kind(model, RuleModel, "a RuleClassifier, which keeps a front of rules")
    if not searched.front:
        raise ModelError("This figure needs a front, and the model's rule did not come from a search.")
    return searched


def _rates(counts: Sequence[Counts]) -> NDArray[np.float64]:
    return 100 * np.array([(each.specificity, each.sensitivity) for each in counts])


def _frame(ax: Axes, points: NDArray[np.float64], x: str, y: str) -> int:
    """Set equal axes up to 100 that hold the points, and give the percentage at which they start."""
    low = int(np.clip(np.nanmin(points) // 20 * 20, 0, 40))
    limits, ticks = (low - 0.03 * (100 - low), 100 + 0.07 * (100 - low)), range(low, 101, 10 if low else 20)
    ax.set(xlim=limits, ylim=limits, xticks=ticks, yticks=ticks)
    ax.spines[["left", "bottom"]].set_bounds(low, 100)
    name_axes(ax, x, y)
    return low


def _thinned(cloud: Sequence[tuple[float, float]], low: int) -> NDArray[np.float64]:
    """The cloud's dots within the axes, without those that would only paint over another."""
    dots = 100 * np.array(cloud)[:, ::-1]
    dots = dots[(dots >= low).all(axis=1)]
    return dots[np.unique((dots * _CLOUD_CELLS / (100 - low)).round(), axis=0, return_index=True)[1]]


def _staircase(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The points that no other dominates, by falling specificity."""
    ordered = points[np.lexsort((-points[:, 1], -points[:, 0]))]
    return ordered[ordered[:, 1] == np.maximum.accumulate(ordered[:, 1])]


def _size_marks(sizes: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Marker areas, in step with the size, and shades, which bring out small differences too."""
    shade = 0.25 + 0.7 * (sizes - sizes.min()) / max(np.ptp(sizes), 3)
    return 8 + 48 * sizes / max(sizes.max(), 4), colormaps["Blues"](shade)


def _size_keys(sizes: NDArray[np.int64]) -> list[tuple[Line2D, str]]:
    shown = np.unique([sizes.min(), sizes.max()])[::-1]
    return [
        (Line2D([], [], ls="", marker="o", ms=area**0.5, mfc=shade, mec=INK, mew=0.5), f"size {size}")
        for size, area, shade in zip(shown, *_size_marks(shown), strict=True)
    ]


def _ring_chosen(ax: Axes, model: RuleModel, points: NDArray[np.float64]) -> list[tuple[Line2D, str]]:
    """Ring the chosen rule among the candidates' points, and give its legend entry."""
    for index, candidate in enumerate(model.candidates):
        if candidate.rule == model.rule:
            (ring,) = ax.plot(*points[index], "o", ms=12, mfc="none", mec=ORANGE, mew=1.8, zorder=4)
            return [(ring, f"chosen, size {model.size}")]
    return []


def _number(ax: Axes, points: NDArray[np.float64], model: RuleModel) -> None:
    """Write indices beside as many points as have room, the chosen rule's first."""
    chosen = [each.rule == model.rule for each in model.front]
    placed: list[int] = []
    step = np.ptp(ax.get_xlim()) / 110
    drawn = np.flatnonzero(np.isfinite(points).all(axis=1)).tolist()
    for index in sorted(drawn, key=lambda each: not chosen[each]):
        if all(np.hypot(*(points[index] - points[other])) > _LABEL_GAP * step for other in placed):
            placed.append(index)
            x, y = points[index] + step * (2.6 if chosen[index] else 1.5)
            ax.text(x, y, str(index), fontsize=7, color=ORANGE if chosen[index] else GREY)
