"""Explanations as tables: per bag, the prediction and the rows behind it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.explaining.accounts import accountant
from g3p.explaining.evidence import Account, Evidence, Finding
from g3p.models.model import Model
from g3p.models.predictions import prediction_table, with_aside
from g3p.models.rule import RuleModel
from g3p.parallel import in_order
from g3p.rules.printing import cell_text, name_text, number_text
from g3p.rules.replay import first_held
from g3p.runtime import uncollected

_BATCH_ROWS = 50_000  # evidence holds a number per row for every node of every rule
_ROWS_WITH_VALUES = 5
_CELL_LENGTH = 16_000  # Excel holds 32,767 UTF-16 units in a cell, and Python's csv reads 131,072 characters
_VALUE_LENGTH = 1_000
_BRIEF = ["reason", "rows", "values", "failed"]
_DETAILED = ["subject", "note", "row", "values", "failed"]


def explain(model: Model, bags: Bags, *, detail: bool = False, jobs: int = 1) -> pd.DataFrame:
    """One line per bag: its prediction, the `reason`, and the `rows` behind it with their `values`.

    For a negative, `rows` starts with the nearest miss, and `failed` is what that row failed. Rows are
    numbered as in the source, from 1, and their set-aside columns come last. `detail` gives instead one
    line for each row and each clause, rule or concept that it counts for, with no row left out. Where the
    data has times, a single rule also gets `first_held`.
    """
    spread = cache(partial(_spread, bags))
    write, batches = partial(_written, model, spread, detail), list(_batches(bags))
    with uncollected():
        found = in_order(write, batches, jobs)
    owners = np.concatenate([np.zeros(0, np.intp), *(each for each, _, _ in found)])
    lines, aside_lines = ([line for each in found for line in each[part]] for part in (1, 2))
    table = prediction_table(model, bags).iloc[owners].reset_index(drop=True)
    table = table.join(pd.DataFrame(lines, columns=_DETAILED if detail else _BRIEF))
    if detail:
        table["row"] = table["row"].astype("Int64")
    if isinstance(model, RuleModel) and bags.time is not None:
        table["first_held"] = _first_held(model, bags, bags.time).iloc[owners].array
    table = with_aside(table, pd.DataFrame(aside_lines, columns=bags[:0].excluded.columns))
    return with_aside(table, bags.excluded_features.iloc[owners].reset_index(drop=True))


def _written(
    model: Model, spread: Callable[[str], float], detail: bool, batch: tuple[int, Bags]
) -> tuple[list[int], list[Any], list[Any]]:
    """For each line: the place of its bag, its own cells, and those that were set aside."""
    (start, bags), owners, lines, aside_lines = batch, [], [], []
    account_of, writer = accountant(model, Evidence(bags, spread)), _Writer(bags)
    for bag in range(len(bags)):
        account = account_of(bag)
        for line, rows in writer.detailed(account) if detail else [writer.brief(account)]:
            owners.append(start + bag)
            lines.append(
                [_clipped(x, _CELL_LENGTH) if type(x) is str and x[_CELL_LENGTH:] else x for x in line]
            )
            aside_lines.append(writer.aside(rows))
    return owners, lines, aside_lines


def _first_held(model: RuleModel, bags: Bags, time: Column) -> pd.Series:
    """Per bag, the time of the row after which the rule first held; the as-of if it has held only since."""
    rows = first_held(model.rule.condition, bags)
    ticks, known = np.append(bags.times, 0)[rows], rows >= 0
    if bags.as_of is not None:
        ticks, known = np.where(known, ticks, bags.as_of), known | model.decide(bags).astype(bool)
    return pd.Series(time.decoded(ticks)).convert_dtypes().where(known)


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _listed(cells: list[str]) -> str:
    """As many as one cell has room for, and the number of the rest."""
    if len(text := ", ".join(cells)) <= _CELL_LENGTH:
        return text
    ends = np.cumsum([len(cell) + 2 for cell in cells])
    fitting = max(int(np.searchsorted(ends, _CELL_LENGTH - 30)), 1)
    shown = _clipped(", ".join(cells[:fitting]), _CELL_LENGTH - 30)
    return f"{shown}, and {len(cells) - fitting} more" if cells[fitting:] else shown


def _batches(bags: Bags) -> Iterator[tuple[int, Bags]]:
    starts = np.unique(bags.offsets[:-1] // _BATCH_ROWS, return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], len(bags)], strict=False):
        yield start, bags[start:end]


def _spread(bags: Bags, name: str) -> float:
    with np.errstate(over="ignore"):
        deviation = pd.Series(bags.values(name)).std()
    return deviation if 0 < deviation < np.inf else 1.0


class _Writer:
    """Turns accounts into lines of text, each with the rows that it speaks of."""

    def __init__(self, bags: Bags) -> None:
        self._bags = bags
        self._numbers = (bags.source_rows + 1).tolist()
        self._aside = bags.excluded.astype(object).fillna("").to_numpy()
        self._texts = cache(self._column_texts)

    def brief(self, account: Account) -> tuple[list[Any], list[int]]:
        shown: dict[int, dict[str, None]] = {}  # rows and their columns, both in order of first mention
        for finding in account.leading:
            for row in finding.rows:
                shown.setdefault(row, {}).update(dict.fromkeys(finding.columns))
        rows = list(shown)
        values = [
            f"row {self._numbers[row]}: {self._cells(row, shown[row])}" for row in rows[:_ROWS_WITH_VALUES]
        ]
        if len(rows) > _ROWS_WITH_VALUES:
            values.append(f"and {len(rows) - _ROWS_WITH_VALUES:,} more")
        numbers = _listed([str(self._numbers[row]) for row in rows])
        failed = next((finding.title + finding.failed for finding in account.leading if finding.failed), "")
        return [account.reason, numbers, "; ".join(values), failed], rows

    def detailed(self, account: Account) -> Iterator[tuple[list[Any], list[int]]]:
        for finding in account.leading + account.others() or [Finding("", account.reason)]:
            start = [finding.title + finding.subject, finding.note]
            if not finding.rows:
                yield [*start, None, "", finding.failed], []
            for place, row in enumerate(finding.rows):
                failed = "" if place else finding.failed
                yield [*start, self._numbers[row], self._cells(row, finding.columns), failed], [row]

    def aside(self, rows: list[int]) -> list[str]:
        """Each set-aside column over the rows; a value that they all share is given once."""
        if not self._aside.size:
            return [""] * self._aside.shape[1]
        texts = ([str(cell) for cell in column] for column in self._aside[rows].T)
        return [_listed(cells[:1] if len(set(cells)) == 1 else cells) for cells in texts]

    def _cells(self, row: int, names: Iterable[str]) -> str:
        return ", ".join([self._texts(name)(row) for name in names])

    def _column_texts(self, name: str) -> Callable[[int], str]:
        column, cells = self._bags.column(name), self._bags.values(name)
        if column.kind == "number":  # the commonest kind, whose cells seldom repeat
            lead, numbers, gap = (
                f"{name_text(name)} = "[:_VALUE_LENGTH],
                cells.tolist(),
                cell_text(column, np.nan),
            )
            return lambda row: lead + number_text(cell) if (cell := numbers[row]) == cell else gap
        text = cache(lambda cell: _clipped(cell_text(column, cell), _VALUE_LENGTH))
        return lambda row: text(cells[row])
