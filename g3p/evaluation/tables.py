"""A study's summary as a table, laid out once and then written for a terminal, Markdown or LaTeX."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from g3p.evaluation.fold import RATES
from g3p.evaluation.t_test import ALPHA
from g3p.export.documents import latex, markdown
from g3p.rules.printing import visible

HIGHER, LOWER, UNDEFINED = "▲", "▼", "–"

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


@dataclass(frozen=True)
class Layout:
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


def lay_out(summary: pd.DataFrame, measures: list[str], metric: str) -> Layout:
    shown = [each for each in measures if each == metric or each not in ("train_accuracy", "train_r2")]
    rows = [
        [row["data"], row["learner"], *(_cell(row, measure) for measure in shown)]
        for row in summary.to_dict("records")
    ]
    return Layout(["Data", "Learner", *map(heading, shown)], rows, _notes(summary, metric))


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


def to_text(layout: Layout, width: int | None) -> str:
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


def to_markdown(layout: Layout) -> str:
    table = markdown.table(layout.header, layout.rows, "l" * len(layout.header))
    return "\n".join([table, "", *(f"- {markdown.escape(note)}" for note in layout.notes), ""])


def to_latex(layout: Layout) -> str:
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
