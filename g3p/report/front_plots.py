"""Figures of a front of rules or cards: its trade-offs, its sizes and the columns that it uses."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from g3p.data.bags import Label
from g3p.errors import ModelError
from g3p.metrics.counts import Metrics
from g3p.models.model import Model, RuleModel
from g3p.models.wording import NAMES
from g3p.report.results import Evidence, Scored
from g3p.report.style import (
    BLUE,
    BOXED,
    GREY,
    INK,
    LITERAL,
    ORANGE,
    PALE,
    POINTS,
    SMALL,
    canvas,
    clipped,
    legend,
    name_axes,
    whole_ticks,
)
from g3p.report.subject import columns_shown, labelled, member_of, model_of, of_kind
from g3p.rules.rounding import Floats

_CLOUD_CELLS = 90  # along each axis
_AXES = ("specificity", "sensitivity")
_LABEL_GAP = 4.5  # between numbered rules, in hundredths of an axis
_MOST_COLUMNS = 10
_KEY_ROOM = 25  # points of each axis, left free so that the legend hides no held-out figure


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training cases, over a sample of the rules that it dominates.

    A marker's area gives the rule's size, and its number is the rule's index. A ring marks the chosen rule,
    and a diamond what the same choice scored on held-out cases, with its 95% intervals.
    """
    searched, ax = _searched(member_of(model, label)), canvas(ax)
    kept = _rates(searched.front_metrics["training"])
    points, sizes = kept[: len(searched.front)], np.array([each.size for each in searched.front])
    entries, shown = _ring(ax, searched, kept), points
    ax.step(*points.T, where="post", color=BLUE, lw=0.9)
    areas = 8 + 48 * sizes / max(sizes.max(), 4)
    markers = ax.scatter(points[:, 0], points[:, 1], areas, BLUE, ec="white", lw=0.4, zorder=3, label=POINTS)
    entries.insert(0, (markers, "the front, in training"))
    if (found := searched.front_metrics.get("held-out")) and (index := searched.chosen) is not None:
        held_out = _rates([found[index]])
        x, y = (
            abs(100 * np.array(found[index].intervals[name]) - at)[:, None]
            for name, at in zip(_AXES, held_out[0], strict=True)
        )
        entries.append(
            (
                ax.errorbar(
                    held_out[:, 0], held_out[:, 1], y, x, fmt="D", color=ORANGE, ms=5, lw=1.1, zorder=5
                ),
                "chosen, held out",
            )
        )
        shown = np.vstack([points, held_out - _KEY_ROOM])
    low = _frame(ax, shown, "Specificity (%)", "Sensitivity (%)")
    if searched.cloud:
        ax.plot(*_thinned(searched.cloud, low).T, ".", color=PALE, ms=3.5, mew=0, zorder=1)
    _number(ax, points, searched)
    legend(ax, entries, loc="lower left", **BOXED)
    return ax


def plot_front_on_test(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each rule of the front on the training cases, joined to the same rule on the cases given."""
    searched = _searched(member_of(model, label))
    return draw_front_on_test(_tested(model, searched, X, y), searched, ax)


def _tested(model: Any, member: Model, X: Any, y: Any) -> Evidence:
    test = None if X is None else Scored("test", [member], [labelled(model, X, y, columns_shown(member))])
    return Evidence(model_of(model), test=test)


def draw_front_on_test(evidence: Evidence, model: RuleModel, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    front = evidence.front(model)
    before, after = _rates(front["training"][: len(model.front)]), _rates(front["test"])
    on_front = after[: len(before)]
    ax.add_collection(LineCollection(list(np.stack([before, on_front], axis=1)), colors=PALE, lw=0.7))
    (training,) = ax.plot(*before.T, "o", mfc="white", mec=GREY, ms=4.5)
    test = ax.scatter(on_front[:, 0], on_front[:, 1], 22, BLUE, marker="s", lw=0, zorder=3, label=POINTS)
    chosen = _ring(ax, model, after)
    _frame(ax, np.vstack([before, on_front]), "Specificity (%)", "Sensitivity (%)")
    _number(ax, on_front, model)
    legend(ax, [*chosen, (test, "test"), (training, "training")], loc="lower left", **BOXED)
    return ax


def plot_hypervolume(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The area under the training front after each generation."""
    searched = _searched(member_of(model, label))
    ax = canvas(ax)
    ax.plot(searched.hypervolume, color=BLUE, marker="o", ms=4, markevery=slice(-1, None))
    whole_ticks(ax)
    name_axes(ax, "Generation", "Hypervolume of the training front")
    return ax


def plot_columns(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The columns that most rules use: of a front, a scorecard, or the summaries of boosted concepts."""
    member = member_of(model, label)
    on_front = member.front if isinstance(member, RuleModel) else ()
    rules = [each.rule for each in on_front] or member.rules
    uses = Counter(name for rule in rules for name in rule.columns).most_common(_MOST_COLUMNS)
    ax = canvas(ax, 0.7 + 0.29 * len(uses))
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


def _ring(ax: Axes, model: Model, points: Floats) -> list[tuple[Any, str]]:
    """Ring the chosen one among the candidates' points, and give its legend entry."""
    if (index := model.chosen) is None:
        return []
    (drawn,) = ax.plot(*points[index], "o", ms=12, mfc="none", mec=ORANGE, mew=1.8, zorder=4)
    return [(drawn, f"chosen, size {model.size}")]


def _searched(model: Model) -> RuleModel:
    searched = of_kind(model, RuleModel, "a RuleClassifier, which keeps a front of rules")
    if not searched.front:
        raise ModelError("This figure needs a front, and the model's rule did not come from a search.")
    return searched


def _rates(results: Sequence[Metrics]) -> Floats:
    return 100 * np.array([[each.figures[name] for name in _AXES] for each in results])


def _frame(ax: Axes, points: Floats, x: str, y: str) -> int:
    """Set equal axes up to 100 that hold the points, and give the percentage at which they start."""
    low = int(np.clip(np.nanmin(points) // 20 * 20, 0, 40))
    limits, ticks = (low - 0.03 * (100 - low), 100 + 0.07 * (100 - low)), range(low, 101, 10 if low else 20)
    ax.set(xlim=limits, ylim=limits, xticks=ticks, yticks=ticks)
    ax.spines[["left", "bottom"]].set_bounds(low, 100)
    name_axes(ax, x, y)
    return low


def _thinned(cloud: Sequence[tuple[float, float]], low: int) -> Floats:
    """The cloud's dots within the axes, without those that would only paint over another."""
    dots = 100 * np.array(cloud)[:, ::-1]
    dots = dots[(dots >= low).all(axis=1)]
    return dots[np.unique((dots * _CLOUD_CELLS / (100 - low)).round(), axis=0, return_index=True)[1]]


def _number(ax: Axes, points: Floats, model: RuleModel) -> None:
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


def plot_size(
    model: Any, X: Any = None, y: Any = None, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """A rule's balanced accuracy, or a card's AUC or error, by size: in training, held out and on X."""
    if not (member := member_of(model, label)).candidates:
        raise ModelError("This figure needs a front, which only a fitted rule or scorecard keeps.")
    return draw_size(_tested(model, member, X, y), member, ax)


def draw_size(evidence: Evidence, member: Model, ax: Axes | None) -> Axes:
    ax, front, of_rules = canvas(ax), evidence.front(member), isinstance(member, RuleModel)
    name = "balanced_accuracy" if of_rules else "auc" if member.classes else "mae"
    sizes = np.array([each.size for each in member.candidates])
    values = {kind: np.array([each.figures[name] for each in found]) for kind, found in front.items()}
    best = member.best_by_size if isinstance(member, RuleModel) else list(range(len(sizes)))
    best = best[len(best) > 2 and not sizes[best[0]] :]  # the empty card would flatten the lines
    entries: list[Any] = [
        (*ax.plot(sizes[best], values["training"][best], "o-", color=INK, ms=3, lw=1), "training")
    ]
    if "held-out" in front:
        low, high = np.array([front["held-out"][index].intervals[name] for index in best]).T
        band = ax.fill_between(sizes[best], low, high, color=ORANGE, alpha=0.13, lw=4 * (len(best) == 1))
        (line,) = ax.plot(sizes[best], values["held-out"][best], "D-", color=ORANGE, ms=3.5, lw=1.2)
        entries.append(((band, line), "held out, 95% interval"))
    if "test" in front:
        entries.append((*ax.plot(sizes[best], values["test"][best], "s--", color=BLUE, ms=3.5, lw=1), "test"))
    entries += _ring(ax, member, np.column_stack([sizes, values["training"]]))
    whole_ticks(ax)
    ax.margins(0.06)
    name_axes(ax, "Size (comparisons)", NAMES[name][0])
    legend(ax, entries, loc="best", **BOXED)
    return ax
