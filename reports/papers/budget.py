"""Spending a limited amount of CPU time on cells whose costs differ a thousandfold."""

import math
from collections.abc import Iterable

import pandas as pd

from reports.sets import FOLDS, Cell, examples

_PROBING_SHARE = 0.1


def spend(cells: Iterable[Cell], seconds: float) -> None:
    """Add whole repeats, every cell's first before any second and cheapest first, until `seconds` are used.

    Saved folds count as spent, so a resumed run stops where an unbroken one would.
    """
    results = _probed(cells, _PROBING_SHARE * seconds)

    def left() -> float:
        return seconds - sum(folds["seconds"].sum() for folds in results.values())

    while open_cells := [cell for cell, folds in results.items() if _next_cost(cell, folds) <= left()]:
        cell = min(open_cells, key=lambda each: _priority(results[each]))
        results[cell] = folds = cell.run(_goal(results[cell]))
        print(f"{cell.data}, {cell.label}: {len(folds)} folds, {folds['accuracy'].mean():.1%}", flush=True)


def _probed(cells: Iterable[Cell], seconds: float) -> dict[Cell, pd.DataFrame]:
    """Learn the cells' costs from one fold each, from the smallest data up, for as long as `seconds` last."""
    results = {}
    for cell in sorted(cells, key=_data_size):
        results[cell] = cell.run(1 if seconds > 0 else 0)
        seconds -= results[cell]["seconds"][:1].sum()
    return results


def _data_size(cell: Cell) -> int:
    bags, _ = examples(cell.study.data, cell.data)
    return bags.n_rows * len(bags.columns)


def _priority(folds: pd.DataFrame) -> tuple[bool, float]:
    return len(folds) >= FOLDS, folds["seconds"].mean() * _goal(folds)


def _goal(folds: pd.DataFrame) -> int:
    return (len(folds) // FOLDS + 1) * FOLDS


def _next_cost(cell: Cell, folds: pd.DataFrame) -> float:
    """NaN, which no budget covers, for a cell that is finished, has failed or was never tried."""
    if len(folds) == cell.planned or (folds["error"] != "").any():
        return math.nan
    return folds["seconds"].mean() * (_goal(folds) - len(folds))
