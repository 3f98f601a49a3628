"""What an exported Python module computes with. `python_source` copies what it needs of this."""

import math
from typing import Any

from g3p.export.python_cells import Row, _is_missing


def _penalty(cell: str | None, level: str, penalty: float) -> float:
    if cell is None:
        return math.nan
    return 0.0 if cell == level else penalty


def _recent(rows: list[Row], length: int) -> list[Row]:
    return [row for row in rows if row[None] <= length]


def _followed(rows: list[Row], firsts: list[Row], thens: list[Row], within: int | None) -> list[Row]:
    """Those of `firsts` that one of `thens` follows."""
    is_first, is_then = set(map(id, firsts)), set(map(id, thens))
    found, following = [], None
    for row in reversed(rows):
        if (
            id(row) in is_first
            and following is not None
            and (within is None or row[None] - following[None] <= within)
        ):
            found.append(row)
        following = row if id(row) in is_then else following
    return found[::-1]


def _burst(rows: list[Row], within: int) -> int:
    """The most rows of which the last is at most `within` after the first."""
    most = 0
    for place, row in enumerate(rows):
        most += rows[place - most][None] - row[None] <= within
    return most


def _present(cells: Any) -> list[Any]:
    return [cell for cell in cells if not _is_missing(cell)]


def _mean(cells: list[float]) -> float:
    return _sum(cells) / max(len(cells), 1)


def _sum(cells: list[float]) -> float:
    return _added(cells) if cells else math.nan


def _last(cells: list[float]) -> float:
    return cells[-1] if cells else math.nan


def _change(cells: list[float]) -> float:
    return cells[-1] - cells[0] if cells else math.nan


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


def _noisy_or(rows: list[Row], concept: dict[str, Any]) -> float:
    return 1 - math.prod(1 - _belonging(row, concept) for row in rows)


def _most_likely_cause(rows: list[Row], concept: dict[str, Any]) -> float:
    return max((_belonging(row, concept) for row in rows), default=0.0)


def _belonging(row: Row, concept: dict[str, Any]) -> float:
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
