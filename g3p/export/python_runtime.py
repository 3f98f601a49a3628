"""Functions whose source is copied into exported Python modules.

Each may use only `math` and the functions below it.
"""

import math
from typing import Any


def _read(rows: Any, columns: dict[str, Any]) -> list[dict[str, Any]]:
    read = [
        {name: _as_number(row[name], columns["missing numbers"]) for name in columns["numeric"]}
        | {name: _as_level(row[name], columns["missing levels"]) for name in columns["nominal"]}
        for row in ([rows] if isinstance(rows, dict) else rows)
    ]
    if not read:
        raise ValueError("A bag needs at least one row.")
    return read


def _as_number(cell: Any, missing: list[str | float]) -> float:
    if _is_missing(cell) or str(cell).strip() in missing or float(cell) in missing:
        return math.nan
    return float(cell)


def _as_level(cell: Any, missing: list[str]) -> str | None:
    level = cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")
    return None if _is_missing(cell) or level in missing else level


def _is_missing(cell: Any) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "NaN", "<NA>"))


def _penalty(cell: str | None, level: str, penalty: float) -> float:
    if cell is None:
        return math.nan
    return 0.0 if cell == level else penalty


def _mean(rows: list[dict[str, Any]], name: str) -> float:
    return _sum(rows, name) / max(sum(not math.isnan(row[name]) for row in rows), 1)


def _sum(rows: list[dict[str, Any]], name: str) -> float:
    present = [row[name] for row in rows if not math.isnan(row[name])]
    return _added(present) if present else math.nan


def _added(numbers: Any) -> float:
    total = 0.0
    for number in numbers:  # the built-in sum rounds differently from one Python to the next
        total += number
    return total


def _vote(presence: float, concept: dict[str, Any], n_bags: int, one_sided: bool) -> float:
    if one_sided:
        presence = (1 + presence) / 2
    smoothed = (n_bags * presence + 1) / (n_bags + 2)
    return concept["weight"] * math.log(smoothed / (1 - smoothed)) / 2


def _noisy_or(rows: list[dict[str, Any]], concept: dict[str, Any]) -> float:
    return 1 - math.prod(1 - _belonging(row, concept) for row in rows)


def _most_likely_cause(rows: list[dict[str, Any]], concept: dict[str, Any]) -> float:
    return max(_belonging(row, concept) for row in rows)


def _belonging(row: dict[str, Any], concept: dict[str, Any]) -> float:
    distance = 0.0
    for name, centre, scale, fill in concept["numeric"]:
        distance += _square(scale * ((fill if math.isnan(row[name]) else row[name]) - centre))
    for name, costs, other, missing in concept["nominal"]:
        distance += missing if row[name] is None else costs.get(row[name], other)
    return math.exp(-distance)


def _square(number: float) -> float:
    return number * number  # ** would raise on overflow


def _logistic(log_odds: float) -> float:
    return 0.0 if log_odds < -700 else 1 / (1 + math.exp(-log_odds))
