"""Tables 2 to 10 of Foulds & Frank. A column that several tables share is fitted once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from sklearn.base import clone

import dd
import g3p
from g3p.evaluation.comparison import mark
from reports.harness import Study
from reports.papers.budget import spend
from reports.papers.published import ACCURACY, FOULDS_SETS, TIME
from reports.sets import FOLDS, Cell, percent

REPEATS = 10
FAR = 4  # points from the published accuracy
EXHAUSTIVE_SECONDS = 1200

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
ALGORITHMS = _CHEAP | _BOOSTED | _EXHAUSTIVE
_SAME_FITS = {"No boosting": "QuickDD Scaling Once"}
MUTAGENESIS = ("atoms", "bonds", "chains")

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
    10: ("boosted QuickDD", [*_SAME_FITS, *_BOOSTED]),
}


def run(study: Study) -> None:
    """The cheap cells' later repeats come last, so that a run cut short has some folds of most cells."""
    chosen = [column for column in ALGORITHMS if column in study.chosen]
    tested_against = [
        _fitted(columns[0]) for _, columns in _TABLES.values() if set(map(_fitted, columns)) & set(chosen)
    ]
    cells = list(_cells(study, dict.fromkeys(tested_against + chosen)))
    cheap = [cell for cell in cells if cell.label not in _EXHAUSTIVE]
    try:
        for cell in cheap:
            cell.run(FOLDS)
        spend([cell for cell in cells if cell.label in _EXHAUSTIVE], EXHAUSTIVE_SECONDS)
        spend(cheap, math.inf)
    finally:
        _fill(study, {(cell.data, cell.label): cell.run(0) for cell in cells})


def as_in_the_paper(algorithm: Any, data: str) -> Any:
    """The paper's own settings by data set. With no seed of its own, each fold draws other starting bags."""
    scale = 100.0 if isinstance(algorithm, dd.BoostedDD) and data in MUTAGENESIS else 1.0
    return clone(algorithm).set_params(initial_scale=scale, normalize=data != "maron", random_state=None)


def _fitted(column: str) -> str:
    return _SAME_FITS.get(column, column)


def _cells(study: Study, columns: Iterable[str]) -> Iterator[Cell]:
    for column in columns:
        for data in FOULDS_SETS[: len(ACCURACY[column])]:
            yield Cell(study, data, column, as_in_the_paper(ALGORITHMS[column], data), REPEATS)


def _fill(study: Study, results: dict[tuple[str, str], pd.DataFrame]) -> None:
    """The cells that were asked for and have a whole repeat."""
    for number, (subject, columns) in _TABLES.items():
        for column in (column for column in columns if _fitted(column) in study.chosen):
            for data in FOULDS_SETS[: len(ACCURACY[column])]:
                folds, first = results[data, _fitted(column)], results.get((data, _fitted(columns[0])))
                if len(folds) < FOLDS:
                    continue
                accuracy, time = _texts(folds, None if column == columns[0] else first, data, column)
                study.fill(f"Table {number}: accuracy of {subject}", data, {column: accuracy})
                if columns[-1] in TIME:
                    study.fill(f"Table {number + 1}: training time of {subject}", data, {column: time})


def _texts(folds: pd.DataFrame, first: pd.DataFrame | None, data: str, column: str) -> list[str]:
    place, seconds = FOULDS_SETS.index(data), folds["seconds"].mean()
    count = "" if len(folds) == FOLDS * REPEATS else f"n={len(folds)}"
    published = ACCURACY[column][place]
    far = "†" if abs(100 * folds["accuracy"].mean() - published) > FAR else ""
    accuracy = [percent(folds["accuracy"]), _mark(first, folds, "accuracy"), f"({published})", count, far]
    theirs = f"({TIME[column].split()[place]})" if column in TIME else ""
    time = [f"{seconds:.2g}s" if seconds < 10 else f"{seconds:.0f}s", _mark(first, folds, "seconds")]
    return [" ".join(filter(None, parts)) for parts in (accuracy, [*time, theirs, count])]


def _mark(first: pd.DataFrame | None, folds: pd.DataFrame, measure: str) -> str:
    if first is None or len(first) < FOLDS:
        return ""
    summary = g3p.Comparison.concat([g3p.Comparison(first), g3p.Comparison(folds)]).summary()
    return mark(summary.iloc[1].to_dict(), measure)
