"""Figures of a fitted model.

Each function takes a fitted estimator and an optional `ax`, and returns the `Axes` that it drew on. With more
than two classes, `label` says which class to draw.
"""

# ruff: noqa: F401  # these are the public names
from g3p.report.figures import save_figure
from g3p.report.plots import (
    plot_calibration,
    plot_columns,
    plot_confusion,
    plot_front,
    plot_front_on_test,
    plot_hypervolume,
    plot_predictions,
    plot_roc,
    plot_rounds,
    plot_size,
)
from g3p.report.threshold_plots import plot_concept, plot_thresholds

__all__ = [name for name in dir() if name.startswith(("plot_", "save_"))]
