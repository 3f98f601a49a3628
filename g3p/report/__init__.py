"""Figures of a fitted model.

Each function takes a fitted estimator and an optional `ax`, and returns the `Axes` that it drew on. With more
than two classes, `label` says which class to draw.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from g3p.report.front_plots import (
        plot_columns,
        plot_front,
        plot_front_on_test,
        plot_hypervolume,
        plot_size,
    )
    from g3p.report.score_plots import (
        plot_calibration,
        plot_confusion,
        plot_predictions,
        plot_roc,
        plot_rounds,
    )
    from g3p.report.style import save_figure
    from g3p.report.threshold_plots import plot_concept, plot_thresholds

__all__ = [
    "plot_calibration",
    "plot_columns",
    "plot_concept",
    "plot_confusion",
    "plot_front",
    "plot_front_on_test",
    "plot_hypervolume",
    "plot_predictions",
    "plot_roc",
    "plot_rounds",
    "plot_size",
    "plot_thresholds",
    "save_figure",
]


def __getattr__(name: str) -> Any:
    """matplotlib loads with the first figure, so that a run's tables do not wait for it."""
    for home in ("style", "front_plots", "score_plots", "threshold_plots") if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"g3p.report.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'g3p.report' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
