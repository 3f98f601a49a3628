"""Compare QuickDD Scaling Once with concepts that Weka fitted."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import dd
from dd.kernels import FLOOR
from g3p.data.reading import read
from reports.harness import Study

NAMES = ("musk1", "musk2", "elephant", "mutagenesis3_bonds")
STEPS = 2000
Floats = NDArray[np.float64]


def plain_loss(distances: Floats, starts: NDArray[np.int64], positive: NDArray[np.bool_]) -> float:
    """The noisy-or negative log-likelihood in double precision, with none of `dd`'s kernels."""
    absent = np.add.reduceat(np.log(np.maximum(-np.expm1(-distances), FLOOR)), starts)
    return -np.where(positive, np.log(np.maximum(-np.expm1(absent), FLOOR)), absent).sum()


def compare(folder: Path, name: str) -> list[str]:
    bags, y = read(folder / "bags" / f"{name}.csv")
    weka = pd.read_csv(folder / "weka_quickdd" / f"{name}.csv")
    model = dd.QuickDD(max_steps=STEPS, normalize=True).fit(bags, y)
    rows = bags.to_frame().to_numpy(float)
    span = np.ptp(rows, axis=0)
    gaps = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1) - weka["point"].to_numpy()
    their_row = np.square(gaps).sum(axis=1).argmin()
    theirs, ours = (
        plain_loss(np.square(scaled).sum(axis=1), bags.offsets[:-1], y == 1)
        for scaled in (gaps * weka["scale"].to_numpy(), (rows - model.point_) * model.scale_)
    )
    return [str(their_row), str(model.row_), f"{theirs:.2f}", f"{ours:.2f}", f"{ours - theirs:+.2f}"]


def run(study: Study) -> None:
    for name in study.chosen:
        cells = study.saved(name, "fit", partial(compare, study.data, name))
        study.fill("Scaling Once against Weka", name, cells)
