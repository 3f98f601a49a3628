"""Time `dd.BoostedDD` beside a vectorised numpy and scipy version."""

from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import dd
from reports.baselines import plain_boosted_dd as plain
from reports.harness import Study, cpu_seconds
from reports.sets import examples

Arrays = list[NDArray[np.float64]]

SCALES = {"musk1": 1.0, "musk2": 1.0, "elephant": 1.0, "bonds": 100.0}  # the paper's
NAMES = tuple(SCALES)
ROUNDS, STEPS = 100, 30
REPEATS, FOLDS = 3, 5


def ours(bags: Arrays, y: NDArray[Any], scale: float) -> dd.BoostedDD:
    return dd.BoostedDD(
        ROUNDS, 0.5, initial_scale=scale, max_steps=STEPS, early_stop=False, normalize=True
    ).fit(bags, y)


def baseline_predictions(bags: Arrays, y: NDArray[Any], scale: float, new: Arrays) -> NDArray[np.bool_]:
    """The baseline scores only its training bags, so note the concepts that it fits, and apply them."""
    rows, points, results = np.vstack(bags), [], []
    span = np.ptp(rows, axis=0)
    rows, unseen = ((each - rows.min(0))[:, span > 0] / span[span > 0] for each in (rows, np.vstack(new)))
    fit_scale, minimize = plain.fit_scale, plain.minimize

    def noted_minimize(*arguments: Any, **options: Any) -> Any:
        results.append(result := minimize(*arguments, **options))
        return result

    def noted_fit(squares: NDArray[np.float64], *arguments: Any) -> Any:
        points.append(rows[squares.sum(axis=1).argmin()])
        return fit_scale(squares, *arguments)

    with mock.patch.multiple(plain, minimize=noted_minimize, fit_scale=noted_fit):
        plain.fit(bags, y, scale, ROUNDS, 0.5, STEPS)
    starts, n = np.cumsum([0, *map(len, new[:-1])]), len(y)
    score = np.full(len(new), 0.5 * np.log((y.sum() + 1) / (n - y.sum() + 1)))
    for first in range(0, len(points), 2):
        vote = int(results[first + 1].fun <= results[first].fun)
        absent = plain.log_absent((unseen - points[first + vote]) ** 2 @ results[first + vote].x ** 2, starts)
        p = (n * -np.expm1(absent) + 1) / (n + 2)
        score += (2 * vote - 1) * 0.25 * np.log(p / (1 - p))
    return score > 0


def held_out(bags: Arrays, y: NDArray[Any], scale: float) -> NDArray[np.float64]:
    """The baseline's accuracy and ours, in percent, on the same folds."""
    right = np.zeros(2)
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(y, y):
        seen, new = [bags[place] for place in train], [bags[place] for place in test]
        predicted = baseline_predictions(seen, y[train], scale, new), ours(seen, y[train], scale).predict(new)
        right += [(each == y[test]).sum() for each in predicted]
    return 100 * right / len(y)


def measure(folder: Path, name: str, repeats: int) -> list[float]:
    named, y = examples(folder, name)
    bags, scale = [rows.to_numpy(float) for rows in named], SCALES[name]
    fits = partial(plain.fit, bags, y, scale, ROUNDS, 0.5, STEPS), partial(ours, bags, y, scale)
    theirs, mine = np.median([[cpu_seconds(fit) for fit in fits] for _ in range(repeats)], axis=0)
    return [theirs, mine, theirs / mine, *held_out(bags, y, scale)]


def run(study: Study) -> None:
    ours(*dd.make_maron(random_state=0), 1.0)  # compiles the kernels
    with threadpool_limits(1):
        for name in study.chosen:
            figures = study.saved(name, "fit", partial(measure, study.data, name, study.repeats or REPEATS))
            cells = map(format, figures, (".2f", ".2f", ".1f", ".1f", ".1f"))
            study.fill("Speed of boosted Diverse Density", name, cells)
