"""The held-out estimate of a learner's command: planned before the fit, and made after it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.cli.data_options import Dataset
from g3p.cli.progress import progress_bar
from g3p.cli.run_options import RunOptions
from g3p.cli.signals import Interruption
from g3p.errors import G3PError, G3PWarning
from g3p.evaluation.held_out import held_out, held_out_splits
from g3p.report.scoring import Evidence, Forecast


def planned(data: Dataset, options: RunOptions) -> dict[str, Any] | None:
    """The arguments of `held_out`, checked; None if there are no folds."""
    columns = {"groups": options.group, "fold_ids": options.fold_column}
    given = {key: data.bags.per_bag(column) for key, column in columns.items() if column is not None}
    folds: dict[str, Any] = {"y": data.y, "folds": options.cv, "seed": options.seed, **given}
    if not held_out_splits(**folds):
        return None
    return {"bags": data.bags, "sample_weight": data.weights, "jobs": options.jobs, **folds}


def with_estimate(
    evidence: Evidence, estimator: Any, plan: dict[str, Any], actual: NDArray[np.intp], stop: Interruption
) -> Evidence:
    """Add the estimate, and any out-of-fold probabilities. A failure or a signal here costs only those."""
    model, estimate, forecast = evidence.model, None, None

    def keep(tested: NDArray[np.intp], probabilities: NDArray[np.float64]) -> None:
        nonlocal forecast
        order = [estimator.classes_.tolist().index(label) for label in model.classes]
        forecast = Forecast("held-out", probabilities[:, order], actual[tested])

    try:
        with progress_bar("Held-out folds", stop) as progress, stop.abandoning():
            estimate = held_out(estimator, **plan, progress=progress, scores=keep)
    except G3PError as error:
        warnings.warn(f"No held-out estimate, since a fold failed. {error}", G3PWarning, stacklevel=1)
    if estimate is None:
        return evidence
    return replace(
        evidence, model=replace(model, origin=replace(model.origin, held_out=estimate)), held_out=forecast
    )
