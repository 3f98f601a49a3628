"""Typing a table's columns one at a time and packing them into `Bags`, with no second copy of the whole."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Column, Store
from g3p.data.cells import Cells, Numbers
from g3p.data.grouping import Grouping
from g3p.data.guards import reason_to_set_aside
from g3p.data.options import Options
from g3p.data.roles import Roles
from g3p.data.table import Table, listing
from g3p.data.text import Text
from g3p.errors import DataError

log = logging.getLogger(__name__)


@dataclass
class Assembly:
    """The columns taken from a table so far, still in the source's row order."""

    table: Table
    options: Options
    roles: Roles
    attributes: dict[str, Numbers | Text] = field(default_factory=dict)
    aside: dict[str, pd.Series] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # why each column in `aside` is there

    def __post_init__(self) -> None:
        table, roles = self.table, self.roles
        table.load([roles.bag, roles.label, *roles.of_kind("level")])
        self._taken: dict[str, pd.Series] = {}
        if roles.bag is not None:
            self.grouping = Grouping.by_column(table, roles.bag)
        elif table.sizes is not None:
            self.grouping = Grouping.by_sizes(table.sizes)
        else:
            first = self._taken[table.names[0]] = table.take(table.names[0])
            self.grouping = Grouping.row_by_row(len(first))
        if not len(self.grouping.ids):
            raise DataError(f"{table.source} has no rows of data.")

    def take(self, name: str) -> Cells:
        series = self._taken.pop(name) if name in self._taken else self.table.take(name)
        return Cells(self.table, name, series, self.options)

    def infer_attributes(self) -> None:
        """Type the columns for training, and set aside those that nothing should be learnt from."""
        for name in self.roles.others(self.table):
            cells = self.take(name)
            if name in self.roles.ignore:
                self._set_aside(cells, "ignored")
            elif name in self.roles.kinds:
                self.attributes[name] = cells.as_kind(self.roles.kinds[name])
            else:
                self._add_as_inferred(cells)
        self._tell_what_was_set_aside()
        if not self.attributes:
            raise DataError(
                f"{self.table.source} has no attribute to learn from; its columns are "
                f"{listing(self.table.names)}."
                + (" If that should be several, give --delimiter." if len(self.table.names) == 1 else "")
            )

    def follow_schema(self, needed: Collection[str]) -> None:
        """Type the columns as a model's were. A fault in one that the model does not need stops nothing."""
        for name in self.roles.others(self.table):
            cells = self.take(name)
            try:
                if name in self.roles.ignore:
                    self._set_aside(cells, "not in the model")
                else:
                    self.attributes[name] = cells.as_kind(self.roles.kinds[name])
            except DataError:
                if name in needed:
                    raise

    def bags(self, **about: Any) -> Bags:
        """Finish. `about` are the fields of `Store` that do not come from the cells."""
        grouping, weights = self.grouping, self._weights()
        columns, cells = [], {}
        for name in list(self.attributes):
            typed = self.attributes.pop(name)
            levels = None
            if isinstance(typed, Text):
                typed, levels = typed.sorted()
            columns.append(Column(name, levels))
            cells[name] = grouping.arranged(typed)
        aside = pd.DataFrame(self.aside) if self.aside else None
        if aside is not None and grouping.order is not None:
            aside = aside.iloc[grouping.order].reset_index(drop=True)
        store = Store(
            columns=tuple(columns),
            cells=cells,
            offsets=grouping.offsets,
            ids=grouping.ids,
            source_rows=grouping.order,
            aside=aside,
            named=self.table.named,
            source_names=tuple(self.table.names),
            weights=weights,
            tabular=grouping.tabular,
            **about,
        )
        return Bags(store)

    def _add_as_inferred(self, cells: Cells) -> None:
        if cells.series.dtype.kind in "Mm":
            return self._set_aside(cells, "dates or times")
        typed = cells.inferred()
        nameless = cells.name in self.table.blank
        if nameless and not isinstance(typed, Text) and np.isnan(typed).all():
            return None  # a spacer in a spreadsheet
        if reason := reason_to_set_aside(cells.name, typed, self.grouping, unnamed=nameless):
            return self._set_aside(cells, reason, typed if isinstance(typed, Text) else None)
        self.attributes[cells.name] = typed
        return None

    def _set_aside(self, cells: Cells, reason: str, text: Text | None = None) -> None:
        series = cells.series
        if series.dtype.kind == "O":
            series = (text or Text.of(series.map(str, na_action="ignore"))).to_series()
        self.aside[cells.name] = series.reset_index(drop=True)
        self.reasons[cells.name] = reason

    def _tell_what_was_set_aside(self) -> None:
        unasked = pd.Series(self.reasons).drop(list(self.roles.ignore), errors="ignore")
        for reason, names in unasked.groupby(unasked, sort=False).groups.items():
            log.info("Set aside %s as %s. --nominal or --numeric keeps a column.", listing(names), reason)

    def _weights(self) -> NDArray[np.float64] | None:
        if self.roles.weight is None:
            return None
        per_row = self.take(self.roles.weight).as_numbers()
        weights = self.grouping.largest(per_row)
        agreed = weights[self.grouping.bag_of_row]
        if (wrong := ~(agreed >= 0) | (per_row < agreed)).any():
            row = int(wrong.argmax())
            raise DataError(
                f"{self.table.where(row)}: {self.grouping.name(row)} needs one weight of zero or more "
                f"in {self.roles.weight!r}."
            )
        return weights
