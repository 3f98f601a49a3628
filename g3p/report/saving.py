"""Figures as files, and as SVG that can stand inside a page."""

import io
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from g3p.errors import G3PError
from g3p.files import FIGURE_MARK, replacing
from g3p.report.style import GREY, INK, SMALL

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


@contextmanager
def house_style() -> Iterator[None]:
    """The look of a run's own figures, whatever the caller's matplotlibrc says."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _settings(defaults | _HOUSE_STYLE):
        yield


@contextmanager
def _settings(settings: Any) -> Iterator[None]:
    """matplotlib's settings are global, so threads take turns with them."""
    with _settings_lock, matplotlib.rc_context(settings):
        yield


def _lean_tag(match: re.Match[str]) -> str:
    """A tag without group ids, which would repeat, or namespaces and digits that a page has no use for."""
    tag = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"| target="_blank"|xlink:', "", match[0].rstrip())
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))
