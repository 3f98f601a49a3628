"""Cross-validate each learner of one rule or of concepts on the eight sets, beside a forest."""

import numpy as np
import pandas as pd

import g3p
from reports.harness import Study
from reports.sets import THE_EIGHT, Cell

REPEATS = 5
YARDSTICK = "forest"
NAMES = ("rule", "rich", "dd", "dd:as_rule", "boosted-dd", YARDSTICK)


def run(study: Study) -> None:
    for learner in study.chosen:
        cells = _cells(study, learner)
        record = "" if learner == YARDSTICK else _record(_cells(study, YARDSTICK) + cells)
        study.fill("Accuracy", f"`{learner}`", [*_means(cells, "accuracy", 100), record])
        study.fill("Size", f"`{learner}`", _means(cells, "size"))
        if learner == "rich":
            easy = Cell(study, "mutagenesis_easy", learner, learner, REPEATS).run()
            figures = 100 * easy["accuracy"].mean(), easy["size"].mean()
            study.fill("Counting rows", f"`{learner}`", (f"{figure:.1f}" for figure in figures))


def _cells(study: Study, learner: str) -> list[pd.DataFrame]:
    return [Cell(study, data, learner, learner, REPEATS).run() for data in THE_EIGHT]


def _means(cells: list[pd.DataFrame], measure: str, scale: float = 1) -> list[str]:
    """A failed fold makes its set's figure NaN, and is not passed over."""
    means = [scale * folds[measure].mean(skipna=False) for folds in cells]
    return [f"{mean:.1f}" for mean in (*means, np.mean(means))]


def _record(cells: list[pd.DataFrame]) -> str:
    verdicts = g3p.Comparison.concat(map(g3p.Comparison, cells)).summary()["verdict"]
    return "/".join(str((verdicts == verdict).sum()) for verdict in ("win", "tie", "loss"))
