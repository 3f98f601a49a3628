"""What the figures share: colours that survive colour blindness, and text that stays text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from g3p.models.model import Model

# From Okabe & Ito's palette. Shape, fill or position always repeats what a colour says.
BLUE = "#0072b2"
ORANGE = "#d55e00"
INK = "#222222"
GREY = "#666666"
PALE = "#c9ccd1"
BAND = "#f0e442"

SIZE = (4.8, 3.6)  # inches: one column of a paper, or the width of a phone
SMALL = 8.5  # points
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# A key with a frame, lest it be taken for a point.
BOXED: dict[str, Any] = {
    "frameon": True,
    "edgecolor": PALE,
    "borderpad": 0.6,
    "framealpha": 0.92,
    "fontsize": 8,
}
POINTS = "rules"  # the label of the markers that stand for a model's candidates, in their order


def canvas(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    """The caller's axes, or those of a new figure that pyplot knows nothing of."""
    if ax is None:
        ax = Figure(figsize=(SIZE[0], height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def ring(ax: Axes, model: Model, points: NDArray[Any]) -> list[tuple[Any, str]]:
    """Ring the chosen one among the candidates' points, and give its legend entry."""
    if (index := model.chosen) is None:
        return []
    (drawn,) = ax.plot(*points[index], "o", ms=12, mfc="none", mec=ORANGE, mew=1.8, zorder=4)
    return [(drawn, f"chosen, size {model.size}")]


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    # The labels go in afterwards, since a legend drops one that starts with an underscore.
    defaults: dict[str, Any] = {"fontsize": SMALL, "frameon": False, "handletextpad": 0.5}
    box = ax.legend([handle for handle, _ in entries], ["?"] * len(entries), **defaults | options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def clipped(text: object, length: int) -> str:
    """Text on one line, with its middle left out if it is longer than `length`."""
    line = "".join(character if character.isprintable() else " " for character in str(text))
    tail = length // 3
    return line if len(line) <= length else f"{line[: length - tail - 1]}…{line[-tail:]}"
