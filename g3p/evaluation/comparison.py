"""The results of a study: every fold, the t-tests between learners, and their tables and figure."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from g3p.errors import G3PError, suggestion
from g3p.export.documents import latex, markdown
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.models.wording import NAMES
from g3p.report import figures
from g3p.report.figures import BLUE, GREY, INK, LITERAL, ORANGE, Axes, canvas, clipped
from g3p.rules.printing import visible

FILES = ("folds.csv", "summary.md", "summary.tex", "comparison.png", "comparison.pdf")
FOLD_COLUMNS = ("data", "learner", "repeat", "fold", "train_bags", "test_bags", "error")  # all but metrics
COSTS = ("size", "seconds")
ALPHA = 0.05
HIGHER, LOWER = "▲", "▼"

_PERCENTAGES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "train_accuracy")
_LOWER_IS_BETTER = ("mae", "baseline_mae", *COSTS)
_HEADINGS = {name: full for name, (full, _) in NAMES.items()} | {"size": "Size", "seconds": "Fit seconds"}
_MARKERS = {"": ("o", INK), HIGHER: ("^", BLUE), LOWER: ("v", ORANGE)}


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
        metric, rows = self._metric(metric), []
        for data, study in self.folds.groupby("data", sort=False):
            first = study[study["learner"] == self.folds["learner"].iloc[0]]
            for learner, folds in study.groupby("learner", sort=False):
                failed = int((folds["error"] != "").sum())
                row = {"data": data, "learner": learner, "folds": len(folds) - failed, "failed": failed}
                for measure in self._measures:
                    row |= _statistics(measure, folds, first)
                rows.append(row | {"verdict": _verdict(row, metric)})
        return pd.DataFrame(rows)

    def to_text(self, metric: str | None = None, width: int | None = None) -> str:
        """The table for a terminal, in several blocks of columns if it would be wider than `width`."""
        header, rows, notes = self._table(metric)
        frame = pd.DataFrame([map(visible, row) for row in rows], columns=list(map(visible, header)))
        text = frame.set_index(header[:2]).to_string(line_width=width, index_names=False)
        return "\n".join([*map(str.rstrip, text.splitlines()), "", *map(visible, notes)])

    def to_markdown(self, metric: str | None = None) -> str:
        header, rows, notes = self._table(metric)
        table = markdown.table(header, rows, "l" * len(header))
        return "\n".join([table, "", *(f"- {markdown.escape(note)}" for note in notes), ""])

    def to_latex(self, metric: str | None = None) -> str:
        """A float to paste into a paper. Where the paper loads graphicx, it is scaled to the text's width."""
        header, rows, notes = self._table(metric)
        lines = [
            r"\begin{table}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            r"\providecommand{\resizebox}[3]{#3}\resizebox{\linewidth}{!}{%",
            latex.table(header, rows, "l" * len(header)) + "}",
            rf"\caption{{{latex.escape(' '.join(notes))}}}",
            "\\end{table}\n",
        ]
        text = "\n".join(lines).replace(latex.escape(HIGHER), r"\ensuremath{\uparrow}")
        return text.replace(latex.escape(LOWER), r"\ensuremath{\downarrow}")

    def plot(self, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
        """One metric of every learner on every data set: the folds, their mean and their deviation."""
        metric, rows = self._metric(metric), self.summary().to_dict("records")
        scale, heading = 100 if metric in _PERCENTAGES else 1, _HEADINGS.get(metric, metric)
        ax = canvas(ax, f"{heading} (%)" if scale > 1 else heading, height=1 + 0.3 * len(rows))
        folds = self.folds.groupby(["data", "learner"])[metric]
        for place, row in enumerate(rows):
            values = scale * folds.get_group((row["data"], row["learner"]))
            ax.plot(values, place + np.linspace(-0.25, 0.25, len(values)), ".", color=GREY, alpha=0.35, mew=0)
            marker, colour = _MARKERS[mark(row, metric)]
            ax.errorbar(values.mean(), place, xerr=values.std(), marker=marker, color=colour, ms=6, lw=1.3)
        names = [f"{clipped(row['data'], 16)}: {clipped(row['learner'], 28)}" for row in rows]
        ax.set_yticks(range(len(rows)), names, **LITERAL)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        return ax

    def save(self, folder: str | os.PathLike[str], metric: str | None = None) -> None:
        """Write `folds.csv`, `summary.md`, `summary.tex`, `comparison.png` and `comparison.pdf`."""
        from matplotlib.figure import Figure

        texts = safe_csv(self.folds), self.to_markdown(metric), self.to_latex(metric)
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in zip(FILES, texts, strict=False):
            write_text(Path(folder, name), text)
        shown = list(dict.fromkeys([self._metric(metric), *COSTS]))
        with figures.house_style():
            figure = Figure(figsize=(9, 1.2 + 0.3 * len(self.summary())), layout="constrained")
            for ax, measure in zip(figure.subplots(1, len(shown), sharey=True), shown, strict=True):
                self.plot(measure, ax=ax)
            key = f"Each fold, their mean and their deviation. {HIGHER} higher, {LOWER} lower than the first."
            figure.supxlabel(key, size="small", color=GREY)
            for name in FILES[len(texts) :]:
                figures.save_marked(figure, Path(folder, name))

    def __repr__(self) -> str:
        return "<Comparison: no folds>" if self.folds.empty else self.to_text()

    @property
    def _measures(self) -> list[str]:
        return [column for column in self.folds if column not in FOLD_COLUMNS]

    def _metric(self, metric: str | None) -> str:
        if metric and metric not in self._measures:
            raise G3PError(f"There is no metric {metric!r}.{suggestion(metric, self._measures)}")
        return metric or self._measures[0]

    def _table(self, metric: str | None) -> tuple[list[str], list[list[str]], list[str]]:
        """The header, the rows and the notes."""
        if self.folds.empty:
            raise G3PError("The study was stopped before any fold finished.")
        summary, metric = self.summary(metric), self._metric(metric)
        shown = [x for x in self._measures if x == metric or x not in ("train_accuracy", "train_r2")]
        rows = [[x["data"], x["learner"], *(_cell(x, each) for each in shown)] for _, x in summary.iterrows()]
        return ["Data", "Learner", *(_HEADINGS.get(x, x) for x in shown)], rows, [*_notes(summary, metric)]


def corrected_t_test(differences: Any, test_to_train: float) -> tuple[float, float]:
    """The statistic t and its two-sided p-value, from two learners' differences on the same folds.

    Training folds overlap, so the n differences are not independent. Nadeau & Bengio (2003) take the variance
    of their mean as (1/n + test_to_train) s², where `test_to_train` is the ratio of the folds' sizes.
    Fewer than two differences give NaN.
    """
    if (n := len(differences)) < 2:
        return math.nan, math.nan
    mean = float(np.mean(differences))
    error = math.sqrt((1 / n + test_to_train) * np.var(differences, ddof=1))
    if error == 0:
        return (0.0, 1.0) if mean == 0 else (math.copysign(math.inf, mean), 0.0)
    return mean / error, float(2 * scipy.special.stdtr(n - 1, -abs(mean / error)))


def mark(row: Mapping[Any, Any], measure: str) -> str:
    """How a row of the summary differs from the first learner's, if significantly."""
    if row[f"{measure}_p"] < ALPHA:
        return HIGHER if row[f"{measure}_t"] > 0 else LOWER
    return ""


def _statistics(measure: str, folds: pd.DataFrame, first: pd.DataFrame) -> dict[str, float]:
    values, t, p = folds[measure], math.nan, math.nan
    if not folds.index.equals(first.index):
        own, other = (each.set_index(["repeat", "fold"])[measure] for each in (folds, first))
        t, p = corrected_t_test((own - other).dropna(), folds["test_bags"].sum() / folds["train_bags"].sum())
    return {measure: values.mean(), f"{measure}_std": values.std(), f"{measure}_t": t, f"{measure}_p": p}


def _verdict(row: dict[str, Any], metric: str) -> str | None:
    if not mark(row, metric):
        return None if np.isnan(row[f"{metric}_p"]) else "tie"
    return "win" if (mark(row, metric) == LOWER) == (metric in _LOWER_IS_BETTER) else "loss"


def _cell(row: Mapping[Any, Any], measure: str) -> str:
    scale = 100 if measure in _PERCENTAGES else 1
    mean, deviation = scale * row[measure], scale * row[f"{measure}_std"]
    if math.isnan(mean):
        return "–"
    # Other figures get three significant digits.
    decimals = 1 if scale > 1 or measure == "size" else sum(abs(mean) < bound for bound in (1, 10, 100))
    spread = "" if math.isnan(deviation) else f" ± {deviation:.{decimals}f}"
    return f"{mean:.{decimals}f}{spread} {mark(row, measure)}".rstrip()


def _notes(summary: pd.DataFrame, metric: str) -> Iterator[str]:
    folds = " to ".join(map(str, sorted({summary["folds"].min(), summary["folds"].max()})))
    rates = "; rates are percentages" if "accuracy" in summary else ""
    yield f"Mean ± deviation over {folds} test fold{'' if folds == '1' else 's'}{rates}."
    if not (tested := summary.dropna(subset="verdict")).empty:
        first = summary["learner"].iloc[0]
        yield f"{HIGHER} higher, {LOWER} lower than {first} (corrected resampled t-test, p < {ALPHA})."
    for learner, verdicts in tested.groupby("learner", sort=False)["verdict"]:
        tally = "/".join(str((verdicts == verdict).sum()) for verdict in ("win", "tie", "loss"))
        yield f"{_HEADINGS.get(metric, metric)} of {learner}, wins/ties/losses: {tally}."
    for row in summary[summary["failed"] > 0].itertuples():
        yield f"{row.learner} failed on {row.failed} of {row.folds + row.failed} folds of {row.data}."
