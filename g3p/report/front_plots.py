"""Figures of a front of rules or cards: its trade-offs, its sizes and the columns that it uses."""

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
from g3p.metrics.intervals import mixed_interval
from g3p.models.model import Model, RuleModel
from g3p.report.results import NAMES, Evidence, Result, Scored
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
from g3p.rules.conditions import Rule
from g3p.rules.rounding import Floats

_CLOUD_CELLS = 90  # along each axis
_SHORT_FRONTS = {3: "--", 1: ":"}
_LABEL_GAP = 4.5  # between numbered rules, in hundredths of an axis
_MOST_COLUMNS = 10
_KEY_ROOM = 25  # points of each axis, left free so that the legend hides no held-out figure


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training cases, over a sample of the rules that it dominates.

    A marker's area and shade give the rule's size, its number is the rule's index, and a ring marks the
    chosen rule. Broken lines are the fronts of much shorter rules. Diamonds are the held-out figures.
    """
    searched = _searched(member_of(model, label))
    ax = canvas(ax)
    kept = _rates([each.counts for each in searched.candidates])
    sizes = np.array([each.rule.size for each in searched.candidates])
    points, on_front = kept[: len(searched.front)], sizes[: len(searched.front)]
    entries = [*_ring(ax, searched, kept), *_size_keys(on_front)]
    if found := Evidence(searched).front(searched).get("held-out"):
        entries = [(handle, f"training, {text}") for handle, text in entries] + _held_out(ax, searched, found)
        both = np.vstack([points, _rates([each.counts for each in found[: len(points)]])])
        low = _frame(ax, both - _KEY_ROOM, "Specificity (%)", "Sensitivity (%)")
    else:
        low = _frame(ax, points, "Training specificity (%)", "Training sensitivity (%)")
    x, y = points.T
    ax.step(x, y, where="post", color=INK, lw=0.9)
    areas, shades = _size_marks(on_front)
    ax.scatter(x, y, s=areas, c=shades, edgecolors=INK, linewidths=0.5, zorder=3, label=POINTS)
    for cap, dashes in _SHORT_FRONTS.items():
        if sizes.min() <= cap < np.median(on_front):
            (line,) = ax.step(*_staircase(kept[sizes <= cap]), where="post", color=BLUE, lw=1, ls=dashes)
            entries.append((line, f"best at size ≤ {cap}"))
    if searched.cloud:
        (dots,) = ax.plot(*_thinned(searched.cloud, low).T, ".", color=PALE, ms=3.5, mew=0, zorder=1)
        entries.append((dots, "dominated"))
    _number(ax, points, searched)
    legend(ax, entries, loc="lower left", labelspacing=0.3, **BOXED | {"fontsize": 7.5})
    return ax


def plot_front_on_test(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each rule of the front on the training cases, joined to the same rule on the cases given."""
    searched = _searched(member_of(model, label))
    test = Scored(model_of(model), labelled(model, X, y, columns_shown(searched)))
    return draw_front_on_test(Evidence(test.model, test=test), searched, ax)


def draw_front_on_test(evidence: Evidence, model: RuleModel, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    before = _rates([each.counts for each in model.front])
    after = _rates([each.counts for each in evidence.front(model)["test"]])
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
    front = model.front if isinstance(model, RuleModel) else ()
    return [each.rule for each in front] or model.rules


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


def _rates(counts: Sequence[Counts]) -> Floats:
    return 100 * np.array([(each.specificity, each.sensitivity) for each in counts])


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


def _staircase(points: Floats) -> Any:
    """The x and the y of the points that no other dominates, by falling specificity."""
    ordered = points[np.lexsort((-points[:, 1], -points[:, 0]))]
    return ordered[ordered[:, 1] == np.maximum.accumulate(ordered[:, 1])].T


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


def _held_out(ax: Axes, model: RuleModel, found: Sequence[Result]) -> list[tuple[Any, str]]:
    """The front's held-out rates, with faint intervals; and boldly, the chosen rule's."""

    def crosses(results: Sequence[Result], **look: Any) -> Any:
        x, y = _rates([each.counts for each in results]).T
        across = 100 * np.array([each.interval("specificity") for each in results]).T
        up = 100 * np.array([each.interval("sensitivity") for each in results]).T
        return ax.errorbar(x, y, abs(up - y), abs(across - x), marker="D", ls="", color=ORANGE, mew=0, **look)

    front = found[: len(model.front)]
    entries = [(crosses(front, ms=4, ecolor=ORANGE + "28", lw=0.7), "held out, 95% intervals")]
    if (index := model.chosen) is not None:
        entries.append((crosses([found[index]], ms=7, lw=1.4, zorder=5), "held out, chosen"))
    return entries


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
    """Accuracy, or a numeric label's error, against size: in training, held out and on the cases given.

    Accuracy is weighted as the classes were in the fit.
    """
    whole, member = model_of(model), member_of(model, label)
    if not member.candidates:
        raise ModelError("This figure needs a front, which only a fitted rule or scorecard keeps.")
    test = None if X is None else Scored(whole, labelled(model, X, y, columns_shown(member)))
    return draw_size(Evidence(whole, test=test), member, ax)


def draw_size(evidence: Evidence, member: Model, ax: Axes | None, figure: str | None = None) -> Axes:
    ax, front, name = canvas(ax), evidence.front(member), figure or ("accuracy" if member.classes else "mae")
    title, scale = NAMES[name][0], 100 if name == "accuracy" else 1
    counts: Any = member.candidates[0].counts
    if share := evidence.positives_share(member, counts) if name == "accuracy" else None:
        title = "Balanced accuracy" if share == 0.5 else "Weighted accuracy"
    sizes = np.array([each.size for each in member.candidates])
    values = {
        kind: scale * np.array([each.counts.mixed(share) if share else each.figures[name] for each in found])
        for kind, found in front.items()
    }
    of_rules = isinstance(member, RuleModel)
    best = evidence.short_rules(member) if isinstance(member, RuleModel) else list(range(len(sizes)))
    others = ax.scatter(sizes, values["training"], s=14, color=PALE, linewidths=0, label=POINTS)
    (steps,) = ax.step(sizes[best], values["training"][best], "o-", where="post", color=INK, ms=3, lw=1)
    entries: list[Any] = _ring(ax, member, np.column_stack([sizes, values["training"]]))
    entries.append((steps, "training" + ", best of at most this size" * of_rules))
    if "held-out" in front:
        shown = sorted({*best, best[0] if member.chosen is None else member.chosen}, key=sizes.__getitem__)
        held_out = [front["held-out"][index] for index in shown]
        intervals = [
            mixed_interval(each.counts, share) if share else each.interval(name) for each in held_out
        ]
        low, high = scale * np.array(intervals).T
        band = ax.fill_between(sizes[shown], low, high, color=ORANGE, alpha=0.13, lw=4 * (len(shown) == 1))
        (line,) = ax.plot(sizes[shown], values["held-out"][shown], "D-", color=ORANGE, ms=3.5, lw=1.2)
        entries.append(((band, line), "held out, with its 95% interval"))
    if "test" in front:
        entries.append((*ax.plot(sizes[best], values["test"][best], "s--", color=BLUE, ms=3.5, lw=1), "test"))
    if not member.classes:
        baseline = front.get("held-out", front["training"])[0].figures["baseline_mae"]
        entries.append((ax.axhline(baseline, color=GREY, ls=":", lw=1), "always answering the mean"))
    whole_ticks(ax)
    ax.margins(0.06)
    if of_rules:  # the ends of a front are far less accurate, and would flatten the lines
        lowest, top = min(each[best].min() for each in values.values()), ax.get_ylim()[1]
        ax.set_ylim(bottom=max(ax.get_ylim()[0], lowest - (top - lowest)))
    name_axes(ax, "Size (comparisons)", title + " (%)" * (scale == 100))
    legend(ax, [*entries, *[(others, "other kept rules")] * of_rules], loc="best", **BOXED)
    return ax
