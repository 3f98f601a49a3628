"""Compare QuickDD Scaling Once with concepts that Weka fitted, and write reports/dd_weka.md."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import dd
from dd.kernels import FLOOR
from g3p.data.reading import read
from reports.studies import table, write_report

SETS = ("musk1", "musk2", "elephant", "mutagenesis3_bonds")
STEPS = 2000
Floats = NDArray[np.float64]


def plain_loss(distances: Floats, starts: NDArray[np.int64], positive: NDArray[np.bool_]) -> float:
    """The noisy-or negative log-likelihood in double precision, with none of `dd`'s kernels."""
    absent = np.add.reduceat(np.log(np.maximum(-np.expm1(-distances), FLOOR)), starts)
    return -np.where(positive, np.log(np.maximum(-np.expm1(absent), FLOOR)), absent).sum()


def compare(folder: Path, name: str) -> list[str]:
    bags, y = read(folder / "bags" / f"{name}.csv")
    weka = pd.read_csv(folder / "weka_quickdd" / f"{name}.csv")
    model = dd.QuickDD(max_steps=STEPS).fit(bags, y)
    rows = bags.to_frame().to_numpy(float)
    span = np.ptp(rows, axis=0)
    gaps = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1) - weka["point"].to_numpy()
    their_row = np.square(gaps).sum(axis=1).argmin()
    theirs, ours = (
        plain_loss(np.square(scaled).sum(axis=1), bags.offsets[:-1], y == 1)
        for scaled in (gaps * weka["scale"].to_numpy(), (rows - model.point_) * model.scale_)
    )
    return [name, str(their_row), str(model.row_), f"{theirs:.2f}", f"{ours:.2f}", f"{ours - theirs:+.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with bags/ and weka_quickdd/")
    folder = parser.parse_args().data
    header = ["set", "Weka's row", "our row", "Weka's loss", "our loss", "difference"]
    method = (
        f"`python -m reports.dd_weka --data FOLDER` fits `dd.QuickDD(max_steps={STEPS})` to each whole set, "
        "beside the concept from Weka's QuickDDIterative with one iteration, min-max normalisation and "
        "scale 1. Weka's concepts are read from `weka_quickdd/SET.csv` (columns `point` and `scale`, "
        "normalised, to four decimals). Rows count from 0. The loss is the negative log-likelihood, worked "
        "out for both by one plain function. The target is the same row, and a difference of at most +0.5."
    )
    rows = [compare(folder, name) for name in SETS]
    write_report("dd_weka.md", ["# Scaling Once against Weka", method, table(header, rows)])


if __name__ == "__main__":
    main()
