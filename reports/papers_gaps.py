"""The cells that lie far from Foulds & Frank's, and the experiments that look into them."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import dd
from reports.papers_foulds import FAR, Results, as_in_the_paper, gap, is_far, published_accuracy
from reports.papers_unguarded import UnguardedPWDD
from reports.studies import FOLDS, NOT_RUN, Cell, percent, table

_ITERATIVE = "PWDD Iterative"
_ON_MARON = {"PWDD No Scaling": dd.PWDD("none"), "EM-DD Scaling Only": dd.EMDD("only")}
_DRAWS = 10


def run(folder: Path, jobs: int) -> None:
    for cell in (*_unguarded(folder), *(cell for column in _ON_MARON for cell in _draws(folder, column))):
        cell.run(jobs=jobs)


def _unguarded(folder: Path) -> Iterator[Cell]:
    for data in ("atoms", "bonds", "chains"):
        yield Cell(folder, data, "unguarded", as_in_the_paper(UnguardedPWDD("iterative"), data), 3)


def _draws(folder: Path, column: str) -> Iterator[Cell]:
    for draw in range(1, _DRAWS + 1):
        yield Cell(folder, f"maron-{draw}", column, as_in_the_paper(_ON_MARON[column], "maron"), 1)


def sections(folder: Path, results: Results) -> Iterator[str]:
    run_cells = {
        cell: folds for cell, folds in results.items() if len(folds) >= FOLDS and cell[1] != "No boosting"
    }
    far = {cell: folds for cell, folds in run_cells.items() if is_far(folds, *cell)}
    yield f"### Cells more than {FAR} points from the paper"
    yield f"""\
These are {len(far)} of the {len(run_cells)} cells that were run. One repeat on one set varies by 2 to 3
points, so chance alone puts a few cells of 10 or 20 folds here."""
    rows = (
        [f"{column} on {data}", f"{gap(x, data, column):+.1f}", str(len(x))]
        for (data, column), x in far.items()
    )
    yield table(["", "Gap", "Folds"], rows)
    yield f"""\
**{_ITERATIVE}.** Averaging the bags' best rows can lower the likelihood. `dd.PWDD` stops before an iteration
that does, and the paper describes no such guard. Here is the same search without it, on 3×{FOLDS} folds."""
    yield table(
        ["", "Published", "With the guard", "Without"], (_guard_row(x, results) for x in _unguarded(folder))
    )
    yield """\
The guard accounts for the gap on atoms. It does not on chains, where the cause is unknown. There the paper's
Iterative is 15 points below its Scaling Last, which is the first iteration; ours stays level."""
    yield """\
**PWDD Scaling First.** On atoms and bonds it does worse than guessing the larger class (66.5), both here
and in the paper, whose folds on bonds deviate by 17 points. The two agree that it fails there; why they
differ on how badly is not known. On chains ours fails in the same way, while the paper's is level with
guessing; the cause of that is not known either."""
    yield f"""\
**maron.** The paper's 50 bags are one random draw and ours are another. Here is the range of the accuracy
over {_DRAWS} further draws, on {FOLDS} folds each."""
    yield table(["", "Published", "Lowest", "Mean", "Highest"], (_draw_row(folder, x) for x in _ON_MARON))
    yield """\
The draw is enough to account for EM-DD Scaling Only. PWDD No Scaling is near chance in both, and the
published figure lies just above our range."""


def _guard_row(cell: Cell, results: Results) -> list[str]:
    both = (results[cell.data, _ITERATIVE][: cell.planned], cell.saved())
    figures = (percent(folds["accuracy"]) if len(folds) == cell.planned else NOT_RUN for folds in both)
    return [cell.data, str(published_accuracy(cell.data, _ITERATIVE)), *figures]


def _draw_row(folder: Path, column: str) -> list[str]:
    draws = [cell.saved() for cell in _draws(folder, column)]
    means = pd.Series([100 * folds["accuracy"].mean() for folds in draws if len(folds) == FOLDS])
    figures = (
        f"{x:.1f}" if len(means) == _DRAWS else NOT_RUN for x in (means.min(), means.mean(), means.max())
    )
    return [column, str(published_accuracy("maron", column)), *figures]
