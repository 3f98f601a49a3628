"""The results of a study: every fold, the t-tests between learners, and their tables."""

import io
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import scipy
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from g3p.errors import G3PError, suggestion
from g3p.export.documents import latex, markdown
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.rules.printing import visible
from g3p.tasks.classification import Classification

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLES, FIGURES = ("folds.csv", "summary.md", "summary.tex"), ("comparison.png", "comparison.pdf")
FOLD_COLUMNS = ("data", "learner", "repeat", "fold", "train_bags", "test_bags", "error")  # all but metrics
RATES = (*Classification.COMPARED, "train_accuracy")  # these are shown as percentages
COSTS = ("size", "seconds")
ALPHA = 0.05
HIGHER, LOWER, UNDEFINED = "▲", "▼", "–"

_LOWER_IS_BETTER = ("mae", "baseline_mae", *COSTS)
_HEADINGS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced acc.",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "train_accuracy": "Training accuracy",
    "r2": "R²",
    "mae": "Mean abs. error",
    "baseline_mae": "Error of the mean",
    "train_r2": "Training R²",
    "size": "Size",
    "seconds": "Fit seconds",
}
_ARROWS = {HIGHER: r"\ensuremath{\uparrow}", LOWER: r"\ensuremath{\downarrow}"}
_UNLIMITED = 10_000


class Comparison:
    """What `compare` returns. `folds` is a DataFrame with a row for each data set, learner, repeat and fold.

    Wherever there is a `metric`, it is the one on which wins and losses are counted: by default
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

        Each metric has its mean over the finished folds, its deviation (`_std`), and the corrected t-test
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
        return _markdown(self._layout(metric))

    def to_latex(self, metric: str | None = None) -> str:
        return _latex(self._layout(metric))

    def to_text(self, metric: str | None = None, width: int | None = None) -> str:
        """The table for a terminal, with its entries wrapped if it would be wider than `width`."""
        return _text(self._layout(metric), width)

    def plot(self, metric: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """One metric of every learner on every data set: the folds, their mean and their deviation."""
        from g3p.evaluation.comparison_figure import draw_measure  # a study needs no matplotlib

        return draw_measure(self.folds, self.summary(metric), self._metric(metric), ax)

    def save(self, folder: str | os.PathLike[str], metric: str | None = None) -> None:
        """Write `folds.csv`, `summary.md`, `summary.tex`, `comparison.png` and `comparison.pdf`."""
        from g3p.evaluation.comparison_figure import write_figure

        out, layout = Path(folder), self._layout(metric)
        out.mkdir(parents=True, exist_ok=True)
        texts = (safe_csv(self.folds), _markdown(layout), _latex(layout))
        for name, text in zip(TABLES, texts, strict=True):
            write_text(out / name, text)
        write_figure(self.folds, self.summary(metric), self._metric(metric), [out / name for name in FIGURES])

    def __repr__(self) -> str:
        return "<Comparison: no folds>" if self.folds.empty else self.to_text()

    @property
    def _measures(self) -> list[str]:
        return [column for column in self.folds if column not in FOLD_COLUMNS]

    def _metric(self, metric: str | None) -> str:
        metric = metric or self._measures[0]
        if metric not in self._measures:
            raise G3PError(f"There is no metric {metric!r}.{suggestion(metric, self._measures)}")
        return metric

    def _layout(self, metric: str | None) -> "_Layout":
        if self.folds.empty:
            raise G3PError("The study was stopped before any fold finished.")
        return _lay_out(self.summary(metric), self._measures, self._metric(metric))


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
    return "win" if (row[f"{metric}_t"] > 0) != (metric in _LOWER_IS_BETTER) else "loss"


def corrected_t_test(differences: Any, test_to_train: float) -> tuple[float, float]:
    """The statistic t and its two-sided p-value, from two learners' differences on the same folds.

    Training folds overlap, so the n differences are not independent. Nadeau & Bengio (2003) take the variance
    of their mean as (1/n + test_to_train) s², where `test_to_train` is the ratio of the folds' sizes.
    Fewer than two differences give NaN.
    """
    differences = np.asarray(differences, dtype=float)
    n = len(differences)
    if n < 2:
        return math.nan, math.nan
    mean = float(differences.mean())
    error = math.sqrt((1 / n + test_to_train) * differences.var(ddof=1))
    if error == 0:
        return (0.0, 1.0) if mean == 0 else (math.copysign(math.inf, mean), 0.0)
    return mean / error, float(2 * scipy.special.stdtr(n - 1, -abs(mean / error)))


@dataclass(frozen=True)
class _Layout:
    """The first two columns name the data and the learner; the rest hold figures."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def heading(measure: str) -> str:
    return _HEADINGS.get(measure, measure)


def mark(row: Mapping[Any, Any], measure: str) -> str:
    """How a row of the summary differs from the first learner's, if significantly."""
    if row[f"{measure}_p"] < ALPHA:
        return HIGHER if row[f"{measure}_t"] > 0 else LOWER
    return ""


def _lay_out(summary: pd.DataFrame, measures: list[str], metric: str) -> _Layout:
    shown = [each for each in measures if each == metric or each not in ("train_accuracy", "train_r2")]
    rows = [
        [row["data"], row["learner"], *(_cell(row, measure) for measure in shown)]
        for row in summary.to_dict("records")
    ]
    return _Layout(["Data", "Learner", *map(heading, shown)], rows, _notes(summary, metric))


def _cell(row: Mapping[Any, Any], measure: str) -> str:
    mean, deviation = row[measure], row[f"{measure}_std"]
    if math.isnan(mean):
        return UNDEFINED
    scale = 100 if measure in RATES else 1
    decimals = 1 if measure in RATES else _decimals(mean, 1 if measure == "size" else 3)
    spread = "" if math.isnan(deviation) else f" ± {scale * deviation:.{decimals}f}"
    return f"{scale * mean:.{decimals}f}{spread} {mark(row, measure)}".rstrip()


def _decimals(number: float, most: int) -> int:
    """Enough for three significant digits."""
    return min(sum(abs(number) < bound for bound in (1, 10, 100)), most)


def _notes(summary: pd.DataFrame, metric: str) -> list[str]:
    fewest, most = summary["folds"].min(), summary["folds"].max()
    folds = f"{most}" if fewest == most else f"{fewest} to {most}"
    rates = "; rates are percentages" * ("accuracy" in summary)
    notes = [f"Mean ± deviation over {folds} test fold{'' if most == 1 else 's'}{rates}."]
    tested = summary.dropna(subset="verdict")
    if not tested.empty:
        first = summary["learner"].iloc[0]
        notes.append(
            f"{HIGHER} higher, {LOWER} lower than {first} (corrected resampled t-test, p < {ALPHA})."
        )
        for learner, verdicts in tested.groupby("learner", sort=False)["verdict"]:
            tally = "/".join(str((verdicts == verdict).sum()) for verdict in ("win", "tie", "loss"))
            notes.append(f"{heading(metric)} of {learner}, wins/ties/losses: {tally}.")
    notes += [
        f"{row.learner} failed on {row.failed} of {row.folds + row.failed} folds of {row.data}."
        for row in summary[summary["failed"] > 0].itertuples()
    ]
    return notes


def _text(layout: _Layout, width: int | None) -> str:
    """Each data set is a table of its own. If they are too wide they are turned, to a column per learner."""
    grids = [
        [[data, *layout.header[2:]], *(row[1:] for row in layout.rows if row[0] == data)]
        for data in dict.fromkeys(row[0] for row in layout.rows)
    ]
    console = Console(file=io.StringIO(), width=_UNLIMITED, color_system=None)
    if width is not None:
        if any(console.measure(_terminal_table(grid)).maximum > width for grid in grids):
            grids = [[list(line) for line in zip(*grid, strict=True)] for grid in grids]
        console.width = width
    with console.capture() as captured:
        for grid in grids:
            console.print(_terminal_table(grid), "")
        for note in layout.notes:
            console.print(Text(visible(note)))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _terminal_table(grid: list[list[str]]) -> Table:
    header, *rows = ([Text(visible(cell)) for cell in line] for line in grid)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for cell in header:
        table.add_column(cell, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _markdown(layout: _Layout) -> str:
    table = markdown.table(layout.header, layout.rows, "l" * len(layout.header))
    return "\n".join([table, "", *(f"- {markdown.escape(note)}" for note in layout.notes), ""])


def _latex(layout: _Layout) -> str:
    """A float to paste into a paper. Where the paper loads graphicx, it is scaled to the text's width."""
    tabular = latex.table(layout.header, layout.rows, "l" * len(layout.header))
    lines = [
        r"\begin{table}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        r"\providecommand{\resizebox}[3]{#3}\resizebox{\linewidth}{!}{%",
        tabular + "}",
        rf"\caption{{{latex.escape(' '.join(layout.notes))}}}",
        r"\end{table}",
    ]
    text = "\n".join(lines) + "\n"
    for symbol, command in _ARROWS.items():
        text = text.replace(latex.escape(symbol), command)
    return text
