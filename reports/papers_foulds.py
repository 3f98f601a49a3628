"""Tables 2 to 10 of Foulds & Frank. A column that several tables share is fitted once."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone

import dd
from g3p.evaluation.comparison import Comparison
from g3p.evaluation.tables import HIGHER, LOWER, mark
from reports.papers_budget import spend
from reports.papers_published import ACCURACY, FOULDS_SETS, MILES, TIME
from reports.studies import FOLDS, NOT_RUN, Cell, percent, table

REPEATS = 10
FAR = 4  # points from the published accuracy

_CHEAP = {
    "QuickDD No Scaling": dd.QuickDD("none"),
    "QuickDD Scaling Once": dd.QuickDD("once"),
    "QuickDD Iterative": dd.QuickDD("iterative"),
    "PWDD No Scaling": dd.PWDD("none"),
    "PWDD Scaling Last": dd.PWDD("last"),
    "PWDD Iterative": dd.PWDD("iterative"),
    "EM-DD": dd.EMDD(),
    "EM-DD Scaling Only": dd.EMDD("only"),
}
_BOOSTED = {
    "10 rounds": dd.BoostedDD(rounds=10, shrinkage=1.0),
    "100 rounds, shrinkage 0.5": dd.BoostedDD(rounds=100, shrinkage=0.5),
}
_EXHAUSTIVE = {
    "maxDD, 3 bags": dd.MaxDD(start_bags=3),
    "QuickDD Scaling Only": dd.QuickDD("only"),
    "PWDD Scaling First": dd.PWDD("first"),
    "maxDD": dd.MaxDD(),
}
_SAME_FITS = {"No boosting": "QuickDD Scaling Once"}
_MUTAGENESIS = ("atoms", "bonds", "chains")

# The number of the table of accuracies, whose times are in the next; its subject; its columns.
_TABLES = {
    2: (
        "EM-DD, maxDD and PWDD",
        ["EM-DD", "maxDD", "PWDD Scaling First", "PWDD Iterative", "PWDD Scaling Last", "PWDD No Scaling"],
    ),
    4: ("EM-DD and maxDD from three random bags", ["EM-DD", "maxDD, 3 bags"]),
    6: (
        "QuickDD's variants and EM-DD",
        [
            "EM-DD",
            "QuickDD No Scaling",
            "QuickDD Scaling Only",
            "QuickDD Iterative",
            "EM-DD Scaling Only",
            "QuickDD Scaling Once",
        ],
    ),
    8: ("PWDD Scaling Last and QuickDD Scaling Once", ["PWDD Scaling Last", "QuickDD Scaling Once"]),
}

Results = dict[tuple[str, str], pd.DataFrame]  # the saved folds, by data set and column


def run(folder: Path, exhaustive_minutes: float, jobs: int) -> None:
    """The cheap cells' later repeats come last, so that a run cut short has some folds of most cells."""
    for cell in cells(folder, _CHEAP | _BOOSTED):
        cell.run(FOLDS, jobs=jobs)
    spend(cells(folder, _EXHAUSTIVE), 60 * exhaustive_minutes, jobs)
    spend(cells(folder, _CHEAP | _BOOSTED), math.inf, jobs)


def cells(folder: Path, algorithms: dict[str, Any]) -> Iterator[Cell]:
    for column, algorithm in algorithms.items():
        for data in FOULDS_SETS[: len(ACCURACY[column])]:
            yield Cell(folder, data, column, as_in_the_paper(algorithm, data), REPEATS)


def as_in_the_paper(algorithm: Any, data: str) -> Any:
    """The paper's own settings by data set. With no seed of its own, each fold draws other starting bags."""
    scale = 100.0 if isinstance(algorithm, dd.BoostedDD) and data in _MUTAGENESIS else 1.0
    return clone(algorithm).set_params(initial_scale=scale, normalize=data != "maron", random_state=None)


def saved_results(folder: Path) -> Results:
    every = cells(folder, _CHEAP | _BOOSTED | _EXHAUSTIVE)
    results = {(cell.data, cell.label): cell.saved() for cell in every}
    for column, source in _SAME_FITS.items():
        results |= {(data, column): results[data, source].assign(learner=column) for data in FOULDS_SETS[:-1]}
    return results


def tables(results: Results) -> Iterator[str]:
    for number, (subject, columns) in _TABLES.items():
        yield f"### Table {number}: accuracy of {subject}"
        yield table(["", *columns], _rows(results, columns, FOULDS_SETS, "accuracy"))
        yield f"### Table {number + 1}: training time of {subject}"
        yield table(["", *columns], _rows(results, columns, FOULDS_SETS, "seconds"))
    columns = [*_SAME_FITS, *_BOOSTED]
    rows = _rows(results, columns, FOULDS_SETS[:-1], "accuracy")
    yield "### Table 10: accuracy of boosted QuickDD"
    yield table(["", *columns, "Best MILES"], ([*row, f"({x})"] for row, x in zip(rows, MILES, strict=True)))


def _rows(results: Results, columns: list[str], sets: tuple[str, ...], measure: str) -> Iterator[list[str]]:
    figure = _accuracy if measure == "accuracy" else _time
    for data in sets:
        baseline, row = results[data, columns[0]], [data]
        for column in columns:
            folds = results[data, column]
            marked = _mark(baseline, folds, measure) if column != columns[0] else ""
            row.append(" ".join(filter(None, figure(folds, data, column, marked))))
        yield row


def _mark(baseline: pd.DataFrame, folds: pd.DataFrame, measure: str) -> str:
    if min(len(baseline), len(folds)) < FOLDS:
        return ""
    summary = Comparison.concat([Comparison(baseline), Comparison(folds)]).summary()
    return mark(summary.iloc[1].to_dict(), measure)


def _accuracy(folds: pd.DataFrame, data: str, column: str, marked: str) -> list[str]:
    published = f"({published_accuracy(data, column)})"
    if len(folds) < FOLDS:
        return [NOT_RUN, published]
    return [percent(folds["accuracy"]), marked, published, _count(folds), "†" * is_far(folds, data, column)]


def _time(folds: pd.DataFrame, data: str, column: str, marked: str) -> list[str]:
    published = f"({TIME[column].split()[FOULDS_SETS.index(data)]})"
    if folds.empty:
        return [NOT_RUN, published]
    seconds = folds["seconds"].mean()
    return [f"{seconds:.2g}s" if seconds < 10 else f"{seconds:.0f}s", marked, published, _count(folds)]


def _count(folds: pd.DataFrame) -> str:
    return "" if len(folds) == FOLDS * REPEATS else f"n={len(folds)}"


def published_accuracy(data: str, column: str) -> float:
    return ACCURACY[column][FOULDS_SETS.index(data)]


def is_far(folds: pd.DataFrame, data: str, column: str) -> bool:
    return len(folds) >= FOLDS and bool(abs(gap(folds, data, column)) > FAR)


def gap(folds: pd.DataFrame, data: str, column: str) -> float:
    return 100 * folds["accuracy"].mean() - published_accuracy(data, column)


def method(results: Results) -> str:
    minutes = {
        column: sum(folds["seconds"].sum() for (_, each), folds in results.items() if each == column) / 60
        for column in _CHEAP | _BOOSTED | _EXHAUSTIVE
    }
    exhaustive = sum(minutes[column] for column in _EXHAUSTIVE)
    return f"""\
Each cell has our figure, then the published one in parentheses. Accuracy is in percent, as mean ± deviation
over {REPEATS}×{FOLDS} folds; `n=` gives the number of folds where there are fewer, and an accuracy needs
one whole repeat. {HIGHER} and {LOWER} mark a figure significantly higher or lower than our first column's, by
the corrected resampled t-test on the folds that both have. † marks a gap of more than {FAR} points from the
paper.

The settings are the paper's: columns scaled to [0, 1] except on maron, an initial scale of 1 (100 for
boosting on the mutagenesis sets), and at most 10 iterations. The optimiser stops after `dd`'s default of
{dd.QuickDD().max_steps} steps ({dd.BoostedDD().max_steps} in boosting), where Weka's runs to
convergence. Our maron is a new draw from the paper's recipe.

The fits took {sum(minutes.values()):.0f} CPU minutes, {exhaustive:.0f} of them for maxDD, Scaling Only and
Scaling First, whose repeats went to the cheapest cells first."""
