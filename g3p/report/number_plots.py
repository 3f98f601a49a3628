"""Figures of how well a model predicts a number."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from g3p.metrics.estimates import COVERAGE
from g3p.metrics.tallies import NumberTally
from g3p.models.card_model import NumericCardModel
from g3p.report.style import BAND, BLUE, BOXED, GREY, canvas, legend, name_axes
from g3p.report.subject import labelled, model_of, of_kind

_FENCE = 3  # times the span of the middle nine tenths; a label farther out is drawn at the edge


def plot_predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted number against the actual one, on the bags given, with the model's interval."""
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
