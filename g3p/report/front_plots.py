"""Figures of a front of rules or cards: its trade-offs, its sizes and the columns that it uses."""

from collections import Counter
from typing import Any

import numpy as np

from g3p.data.bags import Label
from g3p.errors import ModelError
from g3p.models.model import Model, RuleModel
from g3p.models.wording import NAMES
from g3p.report.figures import BLUE, GREY, INK, LITERAL, ORANGE, PALE, Axes, canvas, clipped, with_legend
from g3p.report.results import Front, columns_shown, front_of, labelled, member_of

_RATES = ("specificity", "sensitivity")
_LABEL_GAP = 0.04  # between numbered rules, as a share of an axis
_LEGEND_ROOM = 25  # points of each axis, left free so that the legend hides no held-out figure
_MOST_COLUMNS = 10


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training cases, over a sample of the rules that it dominates.

    A marker's area gives the rule's size, and its number is the rule's index. A ring marks the chosen rule,
    and a diamond what the same choice scored on held-out cases, with its 95% intervals.
    """
    searched, ax = _searched(model, label), canvas(ax, "Specificity (%)", "Sensitivity (%)")
    front, sizes = searched.front_metrics, np.array([each.size for each in searched.front])
    points = _rates(front["training"])
    x, y = points[: len(sizes)].T
    areas, lowest = 8 + 48 * sizes / max(sizes.max(), 4), points[: len(sizes)].min()
    ax.scatter(x, y, areas, BLUE, ec="white", lw=0.4, zorder=3, label="the front, in training")
    ax.step(x, y, where="post", color=BLUE, lw=0.9)
    if "held-out" in front and searched.chosen is not None:
        held_out = front["held-out"][searched.chosen]
        x, y = centre = _rates([held_out]).T
        xerr, yerr = abs(100 * np.array([held_out.intervals[name] for name in _RATES]) - centre)[:, :, None]
        ax.errorbar(x, y, yerr, xerr, "D", color=ORANGE, ms=5, lw=1.1, zorder=5, label="chosen, held out")
        lowest = min(lowest, centre.min() - _LEGEND_ROOM)
    cloud = np.unique((100 * np.reshape(searched.cloud, (-1, 2))).round(), axis=0)
    ax.plot(cloud[:, 1], cloud[:, 0], ".", color=PALE, ms=3.5, mew=0, zorder=1)
    return _finish_front(ax, searched, points, lowest)


def plot_front_on_test(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each rule of the front on the training cases, joined to the same rule on the cases given."""
    searched = _searched(model, label)
    return draw_front_on_test(
        searched, front_of(searched, labelled(model, X, y, columns_shown(searched))), ax
    )


def draw_front_on_test(model: RuleModel, front: Front, ax: Axes | None) -> Axes:
    ax = canvas(ax, "Specificity (%)", "Sensitivity (%)")
    before, after = both = np.array(
        [_rates(front[kind][: len(model.front)]) for kind in ("training", "test")]
    )
    ax.scatter(after[:, 0], after[:, 1], 22, BLUE, marker="s", lw=0, zorder=3, label="test")
    ax.plot(both[:, :, 0], both[:, :, 1], color=PALE, lw=0.7)
    ax.plot(*before.T, "o", mfc="white", mec=GREY, ms=4.5, label="training")
    return _finish_front(ax, model, _rates(front["test"]), np.nanmin(both))


def plot_size(
    model: Any, X: Any = None, y: Any = None, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """A rule's balanced accuracy, or a card's AUC or error, by size: in training, held out and on X."""
    if not (member := member_of(model, label)).candidates:
        raise ModelError("This figure needs a front, which only a fitted rule or scorecard keeps.")
    test = None if X is None else labelled(model, X, y, columns_shown(member))
    return draw_size(member, front_of(member, test), ax)


def draw_size(member: Model, front: Front, ax: Axes | None) -> Axes:
    name = "balanced_accuracy" if isinstance(member, RuleModel) else "auc" if member.classes else "mae"
    ax, sizes = (
        canvas(ax, "Size (comparisons)", NAMES[name][0]),
        np.array([x.size for x in member.candidates]),
    )
    best = member.best_by_size if isinstance(member, RuleModel) else list(range(len(sizes)))
    if len(best) > 2 and not sizes[best[0]]:  # the empty card would flatten the lines
        best = best[1:]
    values = {kind: np.array([each.figures[name] for each in found]) for kind, found in front.items()}
    for kind, line, colour in ("training", "o-", INK), ("held-out", "D-", ORANGE), ("test", "s--", BLUE):
        if kind in values:
            ax.plot(sizes[best], values[kind][best], line, color=colour, ms=3.5, lw=1, label=kind)
    if "held-out" in front:
        low, high = np.array([front["held-out"][index].intervals[name] for index in best]).T
        ax.fill_between(sizes[best], low, high, color=ORANGE, alpha=0.13, lw=1, label="its 95% interval")
    _ring(ax, member, np.column_stack([sizes, values["training"]]))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return with_legend(ax, "best")


def plot_hypervolume(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The area under the training front after each generation."""
    ax = canvas(ax, "Generation", "Hypervolume of the training front")
    ax.plot(_searched(model, label).hypervolume, color=BLUE, marker="o", ms=4, markevery=slice(-1, None))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return ax


def plot_columns(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The columns that most rules use: of a front, a scorecard, or the summaries of boosted concepts."""
    member = member_of(model, label)
    front = [each.rule for each in member.front] if isinstance(member, RuleModel) else []
    rules = front or member.rules
    uses = dict(Counter(name for rule in rules for name in rule.columns).most_common(_MOST_COLUMNS))
    among = f"{len(rules)} on the front" if front else len(rules)
    ax = canvas(ax, f"Rules that use the column, of {among}", height=0.7 + 0.29 * len(uses))
    ax.barh(range(len(uses)), list(uses.values()), height=0.6, color=BLUE)
    ax.set_yticks(range(len(uses)), [clipped(name, 24) for name in uses], **LITERAL)
    ax.invert_yaxis()
    ax.locator_params("x", integer=True)
    return ax


def _searched(model: Any, label: Label | None) -> RuleModel:
    if not isinstance(member := member_of(model, label), RuleModel) or not member.front:
        raise ModelError("This figure needs a front of rules, which only a fitted RuleClassifier keeps.")
    return member


def _rates(results: Any) -> Any:
    return 100 * np.array([[each.figures[name] for name in _RATES] for each in results])


def _ring(ax: Axes, model: Model, points: Any) -> None:
    """Ring the chosen one among the candidates' points."""
    if (index := model.chosen) is not None:
        name = f"chosen, size {model.size}"
        ax.plot(*points[index], "o", ms=12, mfc="none", mec=ORANGE, mew=1.8, zorder=4, label=name)


def _finish_front(ax: Axes, model: RuleModel, points: Any, lowest: float) -> Axes:
    """Set equal axes up to 100, and number as many points as have room, the chosen rule's first."""
    low, chosen = int(np.clip(lowest // 20 * 20, 0, 40)), model.chosen
    span, ticks = 100 - low, range(low, 101, 10 if low else 20)
    limits = low - 0.03 * span, 100 + 0.07 * span
    ax.set(xlim=limits, ylim=limits, xticks=ticks, yticks=ticks)
    _ring(ax, model, points)
    numbered: list[Any] = []
    for index in sorted(range(len(model.front)), key=lambda index: index != chosen):
        if all(np.hypot(*(points[index] - other)) > _LABEL_GAP * span for other in numbered):
            numbered.append(points[index])
            offset, colour = (6, ORANGE) if index == chosen else (3, GREY)
            ax.annotate(
                str(index), points[index], (offset, offset), "data", "offset points", size=7, c=colour
            )
    return with_legend(ax, "lower left")
