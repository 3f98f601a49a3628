"""The results of a study: every fold, and what follows from them."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from g3p.errors import G3PError, suggestion
from g3p.evaluation.fold import FOLD_COLUMNS, LOWER_IS_BETTER
from g3p.evaluation.t_test import ALPHA, corrected_t_test
from g3p.evaluation.tables import Layout, lay_out, to_latex, to_markdown, to_text
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLES, FIGURES = ("folds.csv", "summary.md", "summary.tex"), ("comparison.png", "comparison.pdf")


class Comparison:
    """What `compare` returns. `folds` is a DataFrame with a row for each data set, learner, repeat and fold.

    Wherever there is a `metric`, it is the measure on which wins and losses are counted: by default
    `accuracy`, or `r2` for a numeric label.
    """

    def __init__(self, folds: pd.DataFrame) -> None:
        self.folds = folds

    @classmethod
    def concat(cls, comparisons: Iterable["Comparison"]) -> Self:
        """One study out of several, on other data sets, or of other learners on the same folds."""
        folds = pd.concat([each.folds for each in comparisons], ignore_index=True)
        if folds.duplicated(["data", "learner", "repeat", "fold"]).any():
            raise G3PError("A learner appears twice on one data set. Give `compare` each data set's `name`.")
        return cls(folds)

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each data set and learner.

        Each measure has its mean over the finished folds, its deviation (`_std`), and the corrected t-test
        against the first learner (`_t`, `_p`). `verdict` is `win`, `loss` or `tie`, or missing with no test.
        """
        metric = self._metric(metric)
        rows = []
        for data, study in self.folds.groupby("data", sort=False):
            first = study[study["learner"] == self.folds["learner"].iloc[0]]
            for learner, folds in study.groupby("learner", sort=False):
                failed = int((folds["error"] != "").sum())
                row = {"data": data, "learner": learner, "folds": len(folds) - failed, "failed": failed}
                for measure in self._measures:
                    row |= _statistics(measure, folds, first)
                rows.append(row | {"verdict": _verdict(row, metric)})
        return pd.DataFrame(rows)

    def to_markdown(self, metric: str | None = None) -> str:
        return to_markdown(self._layout(metric))

    def to_latex(self, metric: str | None = None) -> str:
        return to_latex(self._layout(metric))

    def to_text(self, metric: str | None = None, width: int | None = None) -> str:
        """The table for a terminal, with its cells folded if it would be wider than `width`."""
        return to_text(self._layout(metric), width)

    def plot(self, metric: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """One measure of every learner on every data set: the folds, their mean and their deviation."""
        from g3p.evaluation.figure import draw_measure  # a study needs no matplotlib

        return draw_measure(self.folds, self.summary(metric), self._metric(metric), ax)

    def save(self, folder: str | os.PathLike[str], metric: str | None = None) -> None:
        """Write `folds.csv`, `summary.md`, `summary.tex`, `comparison.png` and `comparison.pdf`."""
        from g3p.evaluation.figure import write_figure

        out, layout = Path(folder), self._layout(metric)
        out.mkdir(parents=True, exist_ok=True)
        texts = (safe_csv(self.folds), to_markdown(layout), to_latex(layout))
        for name, text in zip(TABLES, texts, strict=True):
            write_text(out / name, text)
        write_figure(self.folds, self.summary(metric), self._metric(metric), [out / name for name in FIGURES])

    def __repr__(self) -> str:
        return "<Comparison: no folds>" if self.folds.empty else self.to_text()

    @property
    def _measures(self) -> list[str]:
        return [column for column in self.folds if column not in FOLD_COLUMNS]

    def _metric(self, metric: str | None) -> str:
        metric = metric or ("accuracy" if "accuracy" in self._measures else "r2")
        if metric not in self._measures:
            raise G3PError(f"There is no measure {metric!r}.{suggestion(metric, self._measures)}")
        return metric

    def _layout(self, metric: str | None) -> Layout:
        if self.folds.empty:
            raise G3PError("The study was stopped before any fold finished.")
        return lay_out(self.summary(metric), self._measures, self._metric(metric))


def _statistics(measure: str, folds: pd.DataFrame, first: pd.DataFrame) -> dict[str, float]:
    t = p = math.nan
    if not folds.index.equals(first.index):
        pairs = folds.merge(first, on=["repeat", "fold"], suffixes=("", "_first"))
        differences = (pairs[measure] - pairs[f"{measure}_first"]).dropna()
        t, p = corrected_t_test(differences, folds["test_bags"].sum() / folds["train_bags"].sum())
    values = folds[measure]
    return {measure: values.mean(), f"{measure}_std": values.std(), f"{measure}_t": t, f"{measure}_p": p}


def _verdict(row: dict[str, Any], metric: str) -> str | None:
    if np.isnan(row[f"{metric}_p"]):
        return None
    if row[f"{metric}_p"] >= ALPHA:
        return "tie"
    return "win" if (row[f"{metric}_t"] > 0) != (metric in LOWER_IS_BETTER) else "loss"
