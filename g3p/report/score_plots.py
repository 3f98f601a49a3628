"""Figures of how well a model predicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from g3p.data.bags import Label
from g3p.errors import DataError, ModelError
from g3p.metrics.estimates import COVERAGE
from g3p.metrics.histograms import Ranking
from g3p.models.card_model import NumericCardModel
from g3p.models.wording import percent
from g3p.report.figures import (
    BLUE,
    GREY,
    INK,
    LITERAL,
    ORANGE,
    PALE,
    YELLOW,
    Axes,
    canvas,
    clipped,
    with_legend,
)
from g3p.report.results import labelled, member_of, model_of

_LINES: dict[str, dict[str, Any]] = {
    "test": {"color": BLUE, "ls": "-", "zorder": 4},
    "held-out": {"color": ORANGE, "ls": (0, (6, 1.2)), "zorder": 3},
    "training": {"color": GREY, "ls": ":", "mfc": "white", "zorder": 2},
}
_MOST_NUMBERED_CLASSES = 12
_FENCE = 3  # times the span of the middle nine tenths; a label farther out is drawn at the edge


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix on the cases given; without cases, that of the model's held-out estimate."""
    fitted = _classifier(model)
    if (found := fitted.origin.held_out if X is None else labelled(model, X, y).tally(fitted)) is None:
        raise ModelError("The model holds no held-out estimate, so this figure needs cases and labels.")
    ax, cells = canvas(ax, "Predicted class", "Actual class"), np.array(found.metrics.confusion.cells)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares) if len(cells) <= _MOST_NUMBERED_CLASSES else ():
        text = f"{cells[row, column]:,}" + (f"\n{percent(share)}" if len(cells) <= 3 else "")
        ax.text(column, row, text, ha="center", va="center", c="white" if share > 0.6 else INK, **LITERAL)
    names = [clipped(label, 14) for label in fitted.classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0, **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    return ax


def plot_roc(model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve of a scorecard or a concept model on the cases given, with the area under it."""
    return draw_roc({"": _ranking(model, X, y, label)}, ax)


def draw_roc(rankings: Mapping[str, Ranking], ax: Axes | None) -> Axes:
    ax = canvas(ax, "False positive rate (%)", "Sensitivity (%)")
    ax.axline((0, 0), slope=1, color=PALE, lw=0.8)
    for kind, ranking in rankings.items():
        if not ranking.has_both_classes:
            raise DataError("A ROC curve needs cases of both classes.")
        name = f"{kind}, AUC {ranking.auc:.3f}".removeprefix(", ")
        ax.plot(*100 * ranking.roc, **_LINES[kind or "test"], label=name)
    return with_legend(ax, "lower right")


def plot_calibration(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """The share of positive cases against the probability that the model gave them."""
    return draw_calibration({"": _ranking(model, X, y, label)}, ax)


def draw_calibration(rankings: Mapping[str, Ranking], ax: Axes | None) -> Axes:
    ax = canvas(ax, "Predicted probability (%)", "Found positive (%)")
    for kind, ranking in rankings.items():
        predicted, found, _ = ranking.calibration()
        ax.plot(100 * predicted, 100 * found, lw=1, marker="o", ms=5, **_LINES[kind or "test"], label=kind)
    top = max(ax.dataLim.max)
    ax.plot([0, top], [0, top], color=PALE, lw=0.8, label="exact")
    return with_legend(ax, "upper left")


def plot_rounds(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The training accuracy of boosted concepts after each round; round 0 is the prior alone."""
    boosted = member_of(model, label)
    if getattr(boosted, "boosting", None) is None:
        raise ModelError("This figure needs boosted concepts.")
    ax, accuracy = canvas(ax, "Boosting round", "Accuracy (%)"), 100 * np.array(boosted.boosting.accuracy)
    ax.plot(accuracy, marker="o" if len(accuracy) < 30 else "", ms=4, **_LINES["training"], label="training")
    if estimate := boosted.origin.held_out:
        ax.plot(len(accuracy) - 1, 100 * estimate.accuracy, "s", color=ORANGE, label="held out, at the end")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return with_legend(ax, "lower right")


def plot_predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted number against the actual one, on the cases given, with the model's interval."""
    if not isinstance(card := model_of(model), NumericCardModel):
        raise ModelError("This figure needs a card for a numeric label.")
    return draw_predictions(labelled(card, X, y).tally(card), card.interval, ax)


def draw_predictions(tally: Any, interval: tuple[float, float] | None, ax: Axes | None) -> Axes:
    ax, (_, actual, predicted) = canvas(ax, "Actual", "Predicted"), tally.examples.T
    low, high = np.quantile([*actual, *predicted], [0.05, 0.95], method="nearest")
    placed = actual.clip(low - _FENCE * (high - low), high + _FENCE * (high - low)) if high > low else actual
    ends, far = np.array([min(*placed, *predicted), max(*placed, *predicted)]), placed != actual
    name = f"{len(actual):,} of {tally.cases:,} cases" if len(actual) < tally.cases else "cases"
    ax.scatter(placed[~far], predicted[~far], s=11, color=BLUE, alpha=0.45, lw=0, zorder=3, label=name)
    if far.any():
        ax.scatter(placed[far], predicted[far], marker="x", color=BLUE, label="far off the scale")
    ax.plot(ends, ends, color=GREY, lw=0.8, label="exact")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_xlim())
    if interval:
        name = f"{COVERAGE:.0%} interval"
        ax.fill_betweenx(
            ends, ends + interval[0], ends + interval[1], color=YELLOW, alpha=0.3, lw=0, label=name
        )
    return with_legend(ax, "upper left")


def _classifier(model: Any) -> Any:
    if not model_of(model).classes:
        raise ModelError("This figure needs classes, and the model predicts a number.")
    return model_of(model)


def _ranking(model: Any, X: Any, y: Any, label: Label | None) -> Ranking:
    """By the whole model's probability of the class to draw."""
    fitted, member = _classifier(model), member_of(model, label)
    tally: Any = labelled(model, X, y).tally(fitted)
    if not tally.rankings:
        raise ModelError("This figure needs probabilities, and a rule only says yes or no.")
    return tally.rankings[fitted.classes.index(member.classes[1])]
