"""Figures of how well a model predicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from g3p.data.bags import Label
from g3p.errors import DataError, ModelError
from g3p.metrics.counts import Confusion
from g3p.metrics.estimates import HeldOut
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally
from g3p.models.concept_model import ConceptModel
from g3p.models.wording import percent
from g3p.report.results import Kind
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
from g3p.report.subject import labelled, member_of, model_of, of_kind

Forecasts = Mapping[Kind, Ranking]

_LINES: dict[Kind, dict[str, Any]] = {
    "test": {"color": BLUE, "ls": "-", "zorder": 4},
    "held-out": {"color": ORANGE, "ls": (0, (6, 1.2)), "zorder": 3},
    "training": {"color": GREY, "ls": ":", "mfc": "white", "zorder": 2},
}
_ROC_STEPS = 500
_MOST_NUMBERED_CLASSES = 12


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix on the bags given; without bags, that of the model's held-out estimate."""
    fitted = model_of(model)
    if X is not None:
        return draw_confusion(_tally(model, X, y).confusion, fitted.classes, ax)
    if not isinstance(fitted.origin.held_out, HeldOut):
        raise ModelError("The model holds no held-out estimate, so this figure needs bags and labels.")
    return draw_confusion(Confusion(fitted.origin.held_out.confusion), fitted.classes, ax)


def draw_confusion(confusion: Confusion, classes: Sequence[Label], ax: Axes | None) -> Axes:
    ax = canvas(ax)
    n, cells = len(classes), np.array(confusion.cells)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", lw=1.5 if n < 20 else 0)
    if n <= _MOST_NUMBERED_CLASSES:
        for (row, column), count in np.ndenumerate(cells):
            share = shares[row, column]
            text = f"{count:,}\n{percent(share)}" if n <= 3 else str(count or "")
            look: dict[str, Any] = {"color": "white" if share > 0.6 else INK, "size": 11 if n <= 3 else 8}
            ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", **look, **LITERAL)
    names = [clipped(label, 20 if n == 2 else 12) for label in classes]
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right"} if n * max(map(len, names)) > 40 else {}
    ax.set_xticks(np.arange(n) + 0.5, names, size=SMALL, **slanted, **LITERAL)
    ax.set_yticks(np.arange(n) + 0.5, names, size=SMALL, rotation=90 * (n == 2), va="center", **LITERAL)
    ax.set_ylim(n, 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    name_axes(ax, "Predicted class", "Actual class")
    return ax


def plot_roc(model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve of a scorecard or a concept model on the bags given, with the area under it."""
    return draw_roc(_forecast(model, X, y, label), ax, named=False)


def draw_roc(forecasts: Forecasts, ax: Axes | None, *, named: bool = True) -> Axes:
    ax = _with_diagonal(ax, "False positive rate (%)", "Sensitivity (%)")
    entries = []
    for kind, ranking in forecasts.items():
        if not ranking.has_both_classes:
            raise DataError("A ROC curve needs bags of both classes.")
        curve = ranking.roc.T
        _, corners = np.unique((curve * _ROC_STEPS).round(), axis=0, return_index=True)
        (line,) = ax.plot(*100 * curve[corners].T, **_LINES[kind])
        area = f"AUC {ranking.auc:.3f}"
        entries.append((line, f"{kind}, {area}" if named else area))
    legend(ax, entries, loc="lower right")
    return ax


def plot_calibration(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """The share of positive bags against the probability that the model gave them."""
    return draw_calibration(_forecast(model, X, y, label), ax, named=False)


def draw_calibration(forecasts: Forecasts, ax: Axes | None, *, named: bool = True) -> Axes:
    ax = _with_diagonal(ax, "Predicted probability (%)", "Found positive (%)")
    entries = []
    for kind, ranking in forecasts.items():
        predicted, found, counts = ranking.calibration()
        look, areas = _LINES[kind], 12 + 110 * counts / counts.max()
        (line,) = ax.plot(100 * predicted, 100 * found, lw=1, **look)
        marks = {"fc": look.get("mfc", look["color"]), "ec": look["color"], "zorder": look["zorder"]}
        ax.scatter(*line.get_data(), s=areas, clip_on=False, **marks)
        entries.append((line, kind))
    if named:
        legend(ax, entries, loc="best")
    return ax


def plot_rounds(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The training accuracy of boosted concepts after each round; round 0 is the prior alone."""
    boosted = of_kind(member_of(model, label), ConceptModel, "boosted concepts")
    if boosted.boosting is None:
        raise ModelError("This figure needs boosted concepts, and the model is a single one.")
    ax = canvas(ax)
    accuracy = 100 * np.array(boosted.boosting.accuracy)
    (line,) = ax.plot(accuracy, marker="o" if len(accuracy) < 30 else "", ms=4, **_LINES["training"])
    entries = [(line, "training")]
    if isinstance(estimate := boosted.origin.held_out, HeldOut) and label is None:
        (last,) = ax.plot(len(accuracy) - 1, 100 * estimate.accuracy, "s", color=ORANGE)
        entries.append((last, "held out, after the last round"))
    whole_ticks(ax)
    name_axes(ax, "Boosting round", "Accuracy (%)")
    legend(ax, entries, loc="lower right")
    return ax


def _tally(model: Any, X: Any, y: Any) -> ClassTally:
    if not isinstance(tally := labelled(model, X, y).tally(model_of(model)), ClassTally):
        raise ModelError("This figure needs classes, and the model predicts a number.")
    return tally


def _forecast(model: Any, X: Any, y: Any, label: Label | None) -> Forecasts:
    """The whole model's probabilities of the class to draw."""
    member, found = member_of(model, label), _tally(model, X, y)
    if not found.rankings:
        raise ModelError("This figure needs probabilities, and a rule only says yes or no.")
    place = model_of(model).classes.index(member.classes[1])
    return {"test": found.rankings[place]}


def _with_diagonal(ax: Axes | None, x: str, y: str) -> Axes:
    ax = canvas(ax)
    ax.plot([0, 100], [0, 100], color=PALE, lw=0.8, zorder=0)
    ax.set(xlim=(-3, 103), ylim=(-3, 103))
    name_axes(ax, x, y)
    return ax
