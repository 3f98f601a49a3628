"""Figures of what each further comparison buys, for a front of rules or of cards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from g3p.data.bags import Label
from g3p.errors import ModelError
from g3p.metrics.intervals import mixed_interval
from g3p.models.model import Model, RuleModel
from g3p.report.results import NAMES, Evidence, Result, Scored
from g3p.report.style import (
    BLUE,
    BOXED,
    GREY,
    INK,
    ORANGE,
    PALE,
    POINTS,
    canvas,
    legend,
    name_axes,
    ring,
    whole_ticks,
)
from g3p.report.subject import columns_shown, labelled, member_of, model_of


@dataclass(frozen=True)
class _Measure:
    name: str
    value: Callable[[Result], float]
    interval: Callable[[Result], tuple[float, float]]
    scale: int = 100


def plot_size(
    model: Any, X: Any = None, y: Any = None, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Accuracy, or for a numeric label the error, against size: in training, held out, and on any bags given.

    Accuracy is weighted as the classes were in the fit.
    """
    whole, member = model_of(model), member_of(model, label)
    if not member.candidates:
        raise ModelError("This figure needs a front, which only a fitted rule or scorecard keeps.")
    test = None if X is None else Scored(whole, labelled(model, X, y, columns_shown(member)))
    return draw_size(Evidence(whole, test=test), member, ax)


def draw_size(evidence: Evidence, member: Model, ax: Axes | None, figure: str | None = None) -> Axes:
    ax, front, measure = canvas(ax), evidence.front(member), _measure(evidence, member, figure)
    sizes = np.array([each.size for each in member.candidates])
    values = {kind: measure.scale * np.array([*map(measure.value, found)]) for kind, found in front.items()}
    of_rules = isinstance(member, RuleModel)
    best = evidence.short_rules(member) if isinstance(member, RuleModel) else list(range(len(sizes)))
    others = ax.scatter(sizes, values["training"], s=14, color=PALE, linewidths=0, label=POINTS)
    (steps,) = ax.plot(
        sizes[best], values["training"][best], "o-", drawstyle="steps-post", color=INK, ms=3, lw=1
    )
    entries: list[Any] = ring(ax, member, np.column_stack([sizes, values["training"]]))
    entries.append((steps, "training" + ", best of at most this size" * of_rules))
    if "held-out" in front:
        shown = sorted({*best, best[0] if member.chosen is None else member.chosen}, key=sizes.__getitem__)
        low, high = (
            measure.scale * np.array([measure.interval(front["held-out"][index]) for index in shown]).T
        )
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
    name_axes(ax, "Size (comparisons)", measure.name + " (%)" * (measure.scale == 100))
    legend(ax, [*entries, *[(others, "other kept rules")] * of_rules], loc="best", **BOXED)
    return ax


def _measure(evidence: Evidence, member: Any, figure: str | None) -> _Measure:
    name = figure or ("accuracy" if member.classes else "mae")
    if name == "accuracy" and (share := evidence.positives_share(member, member.candidates[0].counts)):
        title = "Balanced accuracy" if share == 0.5 else "Weighted accuracy"
        return _Measure(
            title, lambda each: each.counts.mixed(share), lambda each: mixed_interval(each.counts, share)
        )
    scale = 100 if name == "accuracy" else 1
    return _Measure(NAMES[name][0], lambda each: each.figures[name], lambda each: each.interval(name), scale)
