"""What the figures share: colours that survive colour blindness, text that stays text, and saving."""

import io
import os
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from g3p.errors import G3PError
from g3p.files import FIGURE_MARK, replacing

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
# A legend has a frame where it could be taken for a point.
BOXED: dict[str, Any] = {
    "frameon": True,
    "edgecolor": PALE,
    "borderpad": 0.6,
    "framealpha": 0.92,
    "fontsize": 8,
}
POINTS = "rules"  # the label of the markers that stand for a model's candidates, in their order
# No dates, so that the same run gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_NO_METADATA = dict.fromkeys(["Date", "Creator", "Format", "Type"])
_PRINT_DPI, _MOST_PIXELS_ACROSS = 300, 3600
_HOUSE_STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
}
_settings_lock = threading.RLock()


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


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a PNG, SVG or PDF, as the path's suffix says, fit for print."""
    _save(figure, path, {})


def save_marked(figure: Figure, path: Path) -> None:
    """Save one of a command's own figures, which a later command may replace."""
    path.parent.mkdir(exist_ok=True)
    _save(figure, path, {"Creator": FIGURE_MARK})


def _save(figure: Figure, path: str | os.PathLike[str], metadata: dict[str, str]) -> None:
    format_ = Path(path).suffix.lower().removeprefix(".")
    if format_ not in _METADATA:
        raise G3PError(f"Cannot save a figure as {Path(path).name!r}: end the name in .png, .svg or .pdf.")
    dpi = min(_PRINT_DPI, _MOST_PIXELS_ACROSS / figure.get_figwidth())
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with _settings({"pdf.fonttype": 42, "svg.hashsalt": "g3p"}), replacing(path) as scratch:
        figure.savefig(scratch, format=format_, dpi=dpi, metadata=_METADATA[format_] | metadata)


def inline_svg(figure: Figure, name: str) -> str:
    """An <svg> element whose text is text, and whose ids differ from those under any other name."""
    buffer = io.StringIO()
    with _settings({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing", UserWarning)  # the browser has its own fonts
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    svg = buffer.getvalue()
    return re.sub(r"<[^>]*>\s*", _lean_tag, svg[svg.index("<svg") :])


def house_style() -> AbstractContextManager[None]:
    """The look of a run's own figures, whatever the caller's matplotlibrc says."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return _settings(defaults | _HOUSE_STYLE)


@contextmanager
def _settings(settings: Any) -> Iterator[None]:
    """matplotlib's settings are global, so threads take turns with them."""
    with _settings_lock, matplotlib.rc_context(settings):
        yield


def _lean_tag(match: re.Match[str]) -> str:
    """A tag without group ids, which would repeat, or namespaces and digits that a page has no use for."""
    tag = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"| target="_blank"|xlink:', "", match[0].rstrip())
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))
