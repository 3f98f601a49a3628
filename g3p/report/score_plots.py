"""Figures of how well a model predicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from g3p.data.bags import Label
from g3p.errors import DataError, ModelError
from g3p.metrics.estimates import COVERAGE, HeldOut
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally, NumberTally
from g3p.models.card_model import NumericCardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.wording import percent
from g3p.report.results import Kind
from g3p.report.style import (
    BAND,
    BLUE,
    BOXED,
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

_LINES: dict[Kind, dict[str, Any]] = {
    "test": {"color": BLUE, "ls": "-", "zorder": 4},
    "held-out": {"color": ORANGE, "ls": (0, (6, 1.2)), "zorder": 3},
    "training": {"color": GREY, "ls": ":", "mfc": "white", "zorder": 2},
}
_ROC_STEPS = 500
_MOST_NUMBERED_CLASSES = 12
_FENCE = 3  # times the span of the middle nine tenths; a label farther out is drawn at the edge


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix on the cases given; without cases, that of the model's held-out estimate."""
    fitted = model_of(model)
    if X is None and not isinstance(fitted.origin.held_out, HeldOut):
        raise ModelError("The model holds no held-out estimate, so this figure needs cases and labels.")
    found: Any = fitted.origin.held_out if X is None else _tally(model, X, y)
    ax, classes, confusion = canvas(ax), fitted.classes, found.metrics.confusion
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
    """The ROC curve of a scorecard or a concept model on the cases given, with the area under it."""
    return draw_roc(_ranking(model, X, y, label), ax, named=False)


def draw_roc(rankings: Mapping[Kind, Ranking], ax: Axes | None, named: bool = True) -> Axes:
    ax = _with_diagonal(ax, "False positive rate (%)", "Sensitivity (%)")
    entries = []
    for kind, ranking in rankings.items():
        if not ranking.has_both_classes:
            raise DataError("A ROC curve needs cases of both classes.")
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
    """The share of positive cases against the probability that the model gave them."""
    return draw_calibration(_ranking(model, X, y, label), ax, named=False)


def draw_calibration(rankings: Mapping[Kind, Ranking], ax: Axes | None, named: bool = True) -> Axes:
    ax, entries, top = _with_diagonal(ax, "Predicted probability (%)", "Found positive (%)"), list[Any](), 0.0
    for kind, ranking in rankings.items():
        predicted, found, _ = ranking.calibration()
        entries.append((*ax.plot(100 * predicted, 100 * found, lw=1, marker="o", ms=5, **_LINES[kind]), kind))
        top = max(top, *predicted, *found)
    ax.set(xlim=(-3 * top, 108 * top), ylim=(-3 * top, 108 * top))
    if named:
        legend(ax, entries, loc="upper left")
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


def _ranking(model: Any, X: Any, y: Any, label: Label | None) -> Mapping[Kind, Ranking]:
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


def plot_predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted number against the actual one, on the cases given, with the model's interval."""
    card = of_kind(model_of(model), NumericCardModel, "a card for a numeric label")
    tally = labelled(card, X, y).tally(card)
    assert isinstance(tally, NumberTally)
    return draw_predictions(tally, card.interval, ax)


def draw_predictions(tally: NumberTally, interval: tuple[float, float] | None, ax: Axes | None) -> Axes:
    ax = canvas(ax)
    _, actual, predicted = tally.examples.T
    low, high = np.quantile([*actual, *predicted], [0.05, 0.95], method="nearest")
    placed = actual.clip(low - _FENCE * (high - low), high + _FENCE * (high - low)) if high > low else actual
    ends, far = np.array([min(*placed, *predicted), max(*placed, *predicted)]), placed != actual
    dots = ax.scatter(placed[~far], predicted[~far], s=11, color=BLUE, alpha=0.45, linewidths=0, zorder=3)
    entries: list[Any] = [(dots, f"{len(actual):,} cases at random")] * (len(actual) < tally.cases)
    if far.any():
        entries.append((ax.scatter(placed[far], predicted[far], marker="x", color=BLUE), "far off the scale"))
    entries.append((*ax.plot(ends, ends, color=GREY, lw=0.8), "exact"))
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_xlim())
    if interval:
        band = ax.fill_betweenx(ends, ends + interval[0], ends + interval[1], color=BAND, alpha=0.3, lw=0)
        entries.append((band, f"{COVERAGE:.0%} interval"))
    name_axes(ax, "Actual", "Predicted")
    legend(ax, entries, loc="upper left", **BOXED)
    return ax
