"""What the figures share: colours that survive colour blindness, text that stays text, and saving.

matplotlib is imported only where a figure is made, so that a run can leave that to another process.
"""

import gc
import io
import math
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from g3p.errors import G3PError
from g3p.files import FIGURE_MARK, check_replaceable, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any

Draw = Callable[..., object]  # it is given `ax`

# From Okabe & Ito's palette. Shape, fill or position always repeats what a colour says.
BLUE, ORANGE, YELLOW = "#0072b2", "#d55e00", "#f0e442"
INK, GREY, PALE = "#222222", "#666666", "#c9ccd1"
WIDTH, HEIGHT = 4.8, 3.6  # inches: one column of a paper, or the width of a phone
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for the user's own text

_HOUSE_STYLE = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
}
# No dates, so that the same run gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_NO_METADATA = dict.fromkeys(["Date", "Creator", "Format", "Type"])
_PRINT_DPI, _MOST_PIXELS_ACROSS = 300, 3600
_settings_lock = threading.RLock()


def canvas(ax: Axes | None, x: str = "", y: str = "", height: float = HEIGHT) -> Axes:
    """The caller's axes, or those of a new figure that pyplot knows nothing of, with these labels."""
    from matplotlib.figure import Figure

    ax = ax or Figure(figsize=(WIDTH, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def legend(ax: Axes, place: str) -> Axes:
    ax.legend(loc=place, fontsize=8, edgecolor=PALE, borderpad=0.6, framealpha=0.9)  # type: ignore[call-overload]
    return ax


def clipped(text: object, length: int) -> str:
    """Text on one line, with its middle left out if it is longer than `length`."""
    line = "".join(character if character.isprintable() else " " for character in str(text))
    tail = length // 3
    return line if len(line) <= length else f"{line[: length - tail - 1]}…{line[-tail:]}"


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a PNG, SVG or PDF, as the path's suffix says, fit for print."""
    save_marked(figure, Path(path), {})


def save_marked(figure: Figure, path: Path, mark: Mapping[str, str] = {"Creator": FIGURE_MARK}) -> None:
    """Save a figure with the mark by which a later command knows that it may replace the file."""
    if (format_ := path.suffix.lower().removeprefix(".")) not in _METADATA:
        raise G3PError(f"Cannot save a figure as {path.name!r}: end the name in .png, .svg or .pdf.")
    dpi = min(_PRINT_DPI, _MOST_PIXELS_ACROSS / figure.get_figwidth())
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with _settings({"pdf.fonttype": 42, "svg.hashsalt": "g3p"}), replacing(path) as scratch:
        figure.savefig(scratch, format=format_, dpi=dpi, metadata={**_METADATA[format_], **mark})


def house_style() -> Any:
    """A context with the look of a command's own figures, whatever the user's matplotlibrc says."""
    import matplotlib

    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return _settings(defaults | _HOUSE_STYLE)


@contextmanager
def _settings(settings: Any) -> Iterator[None]:
    """matplotlib's settings are global, so threads take turns with them."""
    import matplotlib

    with _settings_lock, matplotlib.rc_context(settings):
        yield


@dataclass
class Painter:
    """Draws each figure of a page once, and keeps it in `folder` too if there is a `suffix`."""

    start: Callable[..., Callable[[], Any]] = partial  # or `parallel.beside`'s, to draw in another process
    folder: Path = Path()
    suffix: str | None = None
    _begun: dict[str, Callable[[], str]] = field(default_factory=dict)

    def svg(self, name: str, draw: Draw, height: float = HEIGHT) -> Callable[[], str]:
        """Begin the figure, and give what waits for its <svg> element."""
        if name not in self._begun:
            file = self.folder / f"{name}.{self.suffix}" if self.suffix else None
            self._begun[name] = self.start(_inline_svg, name, draw, height, file)
        return self._begun[name]


def warm_up() -> None:
    """Load matplotlib and its fonts, before there is anything to draw."""
    _inline_svg("", canvas, HEIGHT, None)
    gc.freeze()  # or a figure would wait while the collector walks all that was loaded


def save_grid(draws: Mapping[str, Draw], path: Path) -> None:
    """Save some plots, by their titles, as one figure."""
    with house_style():
        save_marked(_grid(draws, HEIGHT), path)


def _grid(draws: Mapping[str, Draw], height: float) -> Figure:
    """The margins are fixed, since working them out would take as long as drawing."""
    from matplotlib.figure import Figure

    across = math.ceil(math.sqrt(len(draws)))
    down = math.ceil(len(draws) / across)
    figure = Figure(figsize=(WIDTH * across, height * down))
    for place, (title, draw) in enumerate(draws.items()):
        row, column = divmod(place, across)
        left, bottom = (column + 0.13) / across, 1 - (row + 0.865) / down
        ax = figure.add_axes((left, bottom, 0.85 / across, (0.77 if title else 0.84) / down))
        draw(ax=ax)
        ax.set_title(title, y=1, **LITERAL)
        if not ax.axison:
            ax.set_position((0.01, 0, 0.98, 1))
    return figure


def _inline_svg(name: str, draw: Draw, height: float, file: Path | None) -> str:
    """An element whose text is text, and whose ids differ from those under any other name."""
    with house_style():
        figure, buffer = _grid({"": draw}, height), io.StringIO()
        if file:
            check_replaceable(file)
            file.parent.mkdir(exist_ok=True)
            save_marked(figure, file)
        with _settings({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
            figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    svg = buffer.getvalue()
    return re.sub(r"<[^>]*>\s*", _lean_tag, svg[svg.index("<svg") :])


def _lean_tag(match: re.Match[str]) -> str:
    """A tag without group ids, which would repeat, or namespaces and digits that a page has no use for."""
    tag = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"|xlink:', "", match[0].rstrip())
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))
