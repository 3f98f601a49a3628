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
from g3p.report.subject import columns_shown, labelled, of_kind, rules_of, two_class
from g3p.rules.counts import Counts
from g3p.rules.model import Model
from g3p.rules.rule_model import RuleModel
from g3p.rules.tree import Rule

POINTS = "rules"  # the label of the markers that stand for `RuleModel.candidates`, in their order
_CLOUD_STEP = 0.8  # percentage points; closer dots would only paint over each other
_LABEL_GAP = 4.5  # percentage points between numbered rules
_MOST_COLUMNS = 10
_BOXED = {"frameon": True, "edgecolor": PALE, "borderpad": 0.6}  # lest a key be taken for a rule


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training bags, over a sample of the rules that it dominates.

    A marker's area and shade give the rule's size, its number is the rule's index, and a ring marks the
    chosen rule.
    """
    searched = _searched(two_class(model, label))
    ax = canvas(ax)
    points = _rates([each.counts for each in searched.front])
    sizes = np.array([each.rule.size for each in searched.front])
    entries = []
    if searched.cloud:
        cloud = np.unique(np.round(100 * np.array(searched.cloud) / _CLOUD_STEP), axis=0) * _CLOUD_STEP
        (dots,) = ax.plot(cloud[:, 1], cloud[:, 0], ".", color=PALE, ms=3.5, mew=0, zorder=1)
        entries.append((dots, "dominated"))
    ax.plot(*points.T, drawstyle="steps-post", color=GREY, lw=0.8, zorder=2)
    areas, shades = _size_marks(sizes, sizes)
    ax.scatter(*points.T, s=areas, c=shades, edgecolors=INK, linewidths=0.5, zorder=3, label=POINTS)
    entries += _size_keys(sizes)
    entries += _ring_chosen(ax, searched, _rates([each.counts for each in searched.candidates]))
    _number(ax, points, searched)
    _frame(ax, "Training specificity (%)", "Training sensitivity (%)")
    legend(ax, entries[::-1], loc="lower left", **_BOXED)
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
    test = ax.scatter(*on_front.T, s=22, marker="s", color=BLUE, linewidths=0, zorder=3, label=POINTS)
    ring = _ring_chosen(ax, model, after)
    _number(ax, on_front, model)
    _frame(ax, "Specificity (%)", "Sensitivity (%)")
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
    best = _record_holders(points)
    others = ax.scatter(*points.T, s=14, color=PALE, linewidths=0, label=POINTS)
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


def _column_users(model: Model) -> list[Rule]:
    return (
        [each.rule for each in model.front]
        if isinstance(model, RuleModel) and model.front
        else rules_of(model)
    )


def _searched(model: Model) -> RuleModel:
    searched = of_kind(model, RuleModel, "a RuleClassifier, which keeps a front of rules")
    if not searched.front:
        raise ModelError("This figure needs a front, and the model's rule did not come from a search.")
    return searched


def _rates(counts: Sequence[Counts]) -> NDArray[np.float64]:
    return 100 * np.array([(each.specificity, each.sensitivity) for each in counts])


def _frame(ax: Axes, x: str, y: str) -> None:
    ax.set(xlim=(-3, 107), ylim=(-3, 107), xticks=range(0, 101, 20), yticks=range(0, 101, 20))
    ax.spines[["left", "bottom"]].set_bounds(0, 100)
    name_axes(ax, x, y)


def _size_marks(shown: NDArray[np.int64], sizes: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Marker areas and colours for the sizes `shown`, on the scale that `sizes` span."""
    share = (shown - sizes.min()) / np.ptp(sizes) if np.ptp(sizes) else np.full(len(shown), 0.4)
    return 16 + 54 * share, colormaps["Blues"](0.2 + 0.75 * share)


def _size_keys(sizes: NDArray[np.int64]) -> list[tuple[Line2D, str]]:
    shown = np.unique(np.linspace(sizes.min(), sizes.max(), 3).round().astype(np.int64))[::-1]
    return [
        (Line2D([], [], ls="", marker="o", ms=area**0.5, mfc=shade, mec=INK, mew=0.5), f"size {size}")
        for size, area, shade in zip(shown, *_size_marks(shown, sizes), strict=True)
    ]


def _ring_chosen(ax: Axes, model: RuleModel, points: NDArray[np.float64]) -> list[tuple[Line2D, str]]:
    """Ring the chosen rule among the candidates' points, and give its legend entry."""
    for index, candidate in enumerate(model.candidates):
        if candidate.rule == model.rule:
            (ring,) = ax.plot(*points[index], "o", ms=13, mfc="none", mec=ORANGE, mew=1.8, zorder=4)
            return [(ring, f"chosen: rule {index}, size {model.size}")]
    return []


def _number(ax: Axes, points: NDArray[np.float64], model: RuleModel) -> None:
    """Write indices beside as many points as have room, the chosen rule's first."""
    chosen = [each.rule == model.rule for each in model.front]
    placed: list[int] = []
    for index in sorted(np.flatnonzero(np.isfinite(points).all(axis=1)), key=lambda each: not chosen[each]):
        if all(np.hypot(*(points[index] - points[other])) > _LABEL_GAP for other in placed):
            placed.append(index)
            x, y = points[index] + (2.6 if chosen[index] else 1.5)
            ax.text(x, y, str(index), fontsize=7, color=ORANGE if chosen[index] else GREY)


def _record_holders(points: NDArray[np.float64]) -> list[int]:
    """The rules, shortest first, that are more accurate than every shorter one."""
    holders: list[int] = []
    for index in np.lexsort((-points[:, 1], points[:, 0])).tolist():
        if not holders or points[index, 1] > points[holders[-1], 1]:
            holders.append(index)
    return holders
