"""Typing a table's columns one at a time, with no second copy of the whole."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.cells import Cells
from g3p.data.columns import Column
from g3p.data.grouping import Grouping
from g3p.data.guards import DATES, is_prose, reason_to_set_aside
from g3p.data.options import Options
from g3p.data.roles import Roles
from g3p.data.table import Table, listing
from g3p.data.text import Text
from g3p.errors import DataError
from g3p.records import replace

log = logging.getLogger(__name__)


@dataclass
class Sheet:
    """The rows, or a bag table, and the columns taken from it so far, still in the source's order."""

    table: Table
    options: Options
    roles: Roles
    grouping: Grouping  # by id
    attributes: dict[Column, NDArray[Any]] = field(default_factory=dict)
    aside: dict[str, pd.Series] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # why each column in `aside` is there

    def take(self, name: str) -> Cells:
        return Cells(self.table, name, self.table.take(name), self.options)

    def infer(self, names: Iterable[str]) -> None:
        """Type columns for training, and set aside those that nothing should be learnt from."""
        for cells in map(self.take, names):
            if cells.name in self.roles.ignore:
                self.set_aside(cells, "ignored")
            elif cells.name in self.roles.kinds:
                self.attributes.update([cells.as_kind(self.roles.kinds[cells.name])])
            else:
                self._add_as_inferred(cells)

    def follow(self, names: Iterable[str], schema: Sequence[Column], needed: Collection[str]) -> None:
        """Read columns as a model's were. A fault in one that the model does not need stops nothing."""
        known = {column.name: column for column in schema if column.kind != "time"}
        for cells in map(self.take, names):
            try:
                if column := known.get(cells.name):
                    self.attributes.update([replace(cells, known=column.spelling).as_kind(column.kind)])
                else:
                    self.set_aside(cells, "not in the model")
            except DataError:
                if cells.name in needed:
                    raise
                self.set_aside(cells, "unreadable")

    def set_aside(self, cells: Cells, reason: str, text: Text | None = None) -> None:
        series = cells.series
        if series.dtype.kind == "O":
            is_text = isinstance(series.dtype, pd.StringDtype | pd.ArrowDtype)
            series = (text or Text.of(series if is_text else series.map(str, na_action="ignore"))).to_series()
        self.aside[cells.name] = series.reset_index(drop=True)
        self.reasons[cells.name] = reason

    def tell_what_was_set_aside(self, dates_cure: str) -> None:
        unasked = pd.Series(self.reasons).drop(list(self.roles.ignore), errors="ignore")
        for reason, names in unasked.groupby(unasked, sort=False).groups.items():
            cure = dates_cure if reason == DATES else "--nominal, --numeric or --text keeps a column."
            log.info("Set aside %s as %s. %s", listing(names), reason, cure)

    def _add_as_inferred(self, cells: Cells) -> None:
        if cells.series.dtype.kind in "Mm":
            return self.set_aside(cells, DATES)
        if cells.series.dtype == object and _holds_lists(cells.series):
            return self.set_aside(cells, "lists or records")
        if cells.series.dtype.kind == "O" and is_prose(cells.name, cells.text):
            return self.attributes.update([cells.as_kind("text")])
        typed = cells.inferred()
        nameless = cells.name in self.table.blank
        if nameless and not isinstance(typed, Text) and np.isnan(typed).all():
            return None  # a spacer in a spreadsheet
        if reason := reason_to_set_aside(cells.name, typed, self.grouping, unnamed=nameless):
            return self.set_aside(cells, reason, typed if isinstance(typed, Text) else None)
        return self.attributes.update([cells.stored(typed, "level")])


def _holds_lists(cells: pd.Series) -> bool:
    filled = cells.dropna()
    return len(filled) > 0 and all(map(pd.api.types.is_list_like, filled))
