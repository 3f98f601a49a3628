"""A study as a figure: a row for each learner on each data set, and a panel for each metric."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from g3p.evaluation.comparison import ALPHA, COSTS, HIGHER, LOWER, RATES, heading, mark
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
    house_style,
    name_axes,
    save_marked,
)

_LOOKS = {"": ("o", INK), HIGHER: ("^", BLUE), LOWER: ("v", ORANGE)}
_ROW_INCHES = 0.26


def write_figure(folds: pd.DataFrame, summary: pd.DataFrame, metric: str, paths: Iterable[Path]) -> None:
    with house_style():
        figure = _panels(folds, summary, metric)
        for path in paths:
            save_marked(figure, path)


def _panels(folds: pd.DataFrame, summary: pd.DataFrame, metric: str) -> Figure:
    """The metric beside what it costs."""
    costs = [cost for cost in COSTS if cost != metric and (summary[cost] > 0).any()]
    figure = Figure(figsize=(5 + 1.8 * len(costs), _height(summary) + 0.3), layout="constrained")
    panels = figure.subplots(1, 1 + len(costs), squeeze=False, width_ratios=[2, *[1] * len(costs)])[0]
    for ax, measure in zip(panels, [metric, *costs], strict=True):
        draw_measure(folds, summary, measure, ax).tick_params(labelleft=measure == metric)
    key = "Each fold, their mean and their deviation."
    if summary["learner"].nunique() > 1:
        key += f" {HIGHER} higher, {LOWER} lower than the first learner (p < {ALPHA})."
    figure.supxlabel(key, size=SMALL, color=GREY)
    return figure


def draw_measure(folds: pd.DataFrame, summary: pd.DataFrame, measure: str, ax: Axes | None) -> Axes:
    ax = canvas(ax, _height(summary))
    labels: list[tuple[str, bool]] = []
    for data, rows in summary.groupby("data", sort=False):
        labels.append((str(data), True))
        for row in rows.to_dict("records"):
            own = folds[(folds["data"] == data) & (folds["learner"] == row["learner"])]
            _draw_row(ax, len(labels), own[measure].dropna().to_numpy(), row, measure)
            labels.append((row["learner"], False))
    ax.set_yticks(range(len(labels)), [clipped(text, 32) for text, _ in labels], size=SMALL, **LITERAL)
    for tick, (_, is_data) in zip(ax.get_yticklabels(), labels, strict=True):
        tick.set_fontweight("bold" if is_data else "normal")
    ax.set_ylim(len(labels) - 0.4, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.tick_params(axis="x", labelsize=SMALL)
    ax.grid(axis="x", color=PALE, lw=0.4)
    if measure in COSTS and summary[measure].max() > 20 * summary[measure].min() > 0:
        _logarithmic(ax)
    name_axes(ax, heading(measure) + " (%)" * (measure in RATES), "")
    return ax


def _draw_row(ax: Axes, place: int, values: Any, row: Mapping[Any, Any], measure: str) -> None:
    scale = 100 if measure in RATES else 1
    spread = 0.56 * ((np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5)  # even, so that equal folds all show
    ax.plot(scale * values, place + spread, ".", color=GREY, alpha=0.35, ms=4, mew=0)
    marker, colour = _LOOKS[mark(row, measure)]
    deviation = scale * row[f"{measure}_std"]
    ax.errorbar(scale * row[measure], place, xerr=deviation, marker=marker, color=colour, ms=6, lw=1.3)


def _logarithmic(ax: Axes) -> None:
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(numticks=5))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def _height(summary: pd.DataFrame) -> float:
    return 0.8 + _ROW_INCHES * (len(summary) + summary["data"].nunique())
