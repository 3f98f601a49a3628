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
from g3p.data.guards import is_prose, reason_to_set_aside
from g3p.data.options import Options, Order
from g3p.data.roles import Roles
from g3p.data.table import Table, listing
from g3p.data.text import Text
from g3p.data.times import holds_dates, holds_durations, read_dates
from g3p.errors import DataError
from g3p.records import replace

log = logging.getLogger(__name__)

UNREADABLE_DATES = "dates that are ambiguous or unreadable"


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
    dates: list[Cells] = field(default_factory=list)  # that `add_dates` has yet to read

    def take(self, name: str) -> Cells:
        return Cells(self.table, name, self.table.take(name), self.options)

    def infer(self, names: Iterable[str], *, lenient: bool = False) -> None:
        """Type columns, and exclude those not to be learnt from. If `lenient`, so are faulty ones."""
        for cells in map(self.take, names):
            try:
                if cells.name in self.roles.ignore:
                    self.set_aside(cells, "ignored")
                elif cells.name in self.roles.kinds:
                    self.attributes.update([cells.as_kind(self.roles.kinds[cells.name])])
                else:
                    self._add_as_inferred(cells)
            except DataError:
                if not lenient:
                    raise
                self.set_aside(cells, "unreadable")

    def add_dates(self, order: Order | None, *, last: bool) -> None:
        """Read the columns of dates. One that still cannot be read at the `last` try is excluded."""
        waiting, self.dates = self.dates, []
        for cells in waiting:
            try:
                self.attributes.update([read_dates(cells, order)])
            except DataError as error:
                if last:
                    log.info("Excluded %r, whose dates cannot be read. %s", cells.name, error)
                    self.set_aside(cells, UNREADABLE_DATES)
                else:
                    self.dates.append(cells)
        places = {name: place for place, name in enumerate(self.table.names)}
        self.attributes = dict(sorted(self.attributes.items(), key=lambda pair: places[pair[0].name]))

    def follow(
        self, names: Iterable[str], schema: Sequence[Column], needed: Collection[str], order: Order | None
    ) -> None:
        """Read columns as a model's were. A fault in one that the model does not need stops nothing."""
        known = {column.name: column for column in schema if column.kind != "time"}
        for cells in map(self.take, names):
            try:
                if column := known.get(cells.name):
                    self.attributes.update([read_as(cells, column, order)])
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

    def tell_what_was_set_aside(self) -> None:
        unasked = pd.Series(self.reasons).drop(list(self.roles.ignore), errors="ignore")
        for reason, names in unasked.groupby(unasked, sort=False).groups.items():
            if reason != UNREADABLE_DATES:
                log.info(
                    "Set aside %s as %s. --nominal, --numeric or --text keeps a column.",
                    listing(names),
                    reason,
                )

    def _add_as_inferred(self, cells: Cells) -> None:
        if cells.series.dtype == object and _holds_lists(cells.series):
            return self.set_aside(cells, "lists or records")
        if holds_dates(cells):
            return self.dates.append(cells)
        if holds_durations(cells):
            return self.set_aside(cells, "durations or times of day")
        if cells.series.dtype.kind == "O" and is_prose(cells.name, cells.text):
            return self.attributes.update([cells.as_kind("text")])
        typed = cells.inferred()
        nameless = cells.name in self.table.blank
        if nameless and not isinstance(typed, Text) and np.isnan(typed).all():
            return None  # a spacer in a spreadsheet
        if reason := reason_to_set_aside(cells.name, typed, self.grouping, unnamed=nameless):
            return self.set_aside(cells, reason, typed if isinstance(typed, Text) else None)
        return self.attributes.update([cells.stored(typed, "level")])


def read_as(cells: Cells, column: Column, order: Order | None = None) -> tuple[Column, NDArray[Any]]:
    """Read a column as a model's was. `order` is that of the other dates beside it."""
    cells = replace(cells, known=column.spelling)
    return (
        read_dates(cells, column.clock.order or order)
        if column.kind == "date"
        else cells.as_kind(column.kind)
    )


def _holds_lists(cells: pd.Series) -> bool:
    filled = cells.dropna()
    return len(filled) > 0 and all(map(pd.api.types.is_list_like, filled))
