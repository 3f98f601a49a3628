"""Bags of rows: the container that every learner and model takes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.columns import MISSING_LEVEL as MISSING_LEVEL
from g3p.data.columns import Column, Kind
from g3p.errors import DataError, suggestion

Label = str | int | float | bool
_GROUPING = ("offsets", "ids", "source_rows", "weights", "positive", "tabular", "reading")


@dataclass(frozen=True, eq=False)
class Store:
    """The cells of a whole data set, column by column, with the rows of each bag side by side."""

    columns: tuple[Column, ...]
    cells: Mapping[str, NDArray[Any]]
    offsets: NDArray[np.int64]  # bag b holds rows offsets[b]:offsets[b + 1]; none is empty
    ids: NDArray[Any]  # one per bag, as in the source
    source_rows: NDArray[np.int64] | None = None  # each row's place in the source, from 0; None: unmoved
    aside: pd.DataFrame | None = None  # per row: columns that are shown but never learnt from
    source_names: tuple[str, ...] = ()  # every column of the source, in its order
    named: bool = True  # False: the source had no column names, and these are x1, x2, ...
    weights: NDArray[np.float64] | None = None  # per bag, as the source gave them
    positive: Label | None = None  # settled on the whole data set, so that no fold flips it
    tabular: bool = False  # the source had no bags: each row stands alone
    reading: Mapping[str, Any] = field(default_factory=dict)  # JSON-ready options that read such data again


class Bags:
    """A sequence of bags with named columns.

    Indexing with a slice, a mask or positions gives a view that shares the cells, so a fold costs no copy.
    Indexing with one integer gives that bag's rows as a DataFrame.
    """

    def __init__(self, store: Store, selection: NDArray[np.intp] | None = None) -> None:
        self._store, self._selection = store, selection
        self.columns = store.columns  # a view keeps all levels, also those that its rows lack
        self.positive, self.tabular, self.named = store.positive, store.tabular, store.named
        self.reading = store.reading

    def __len__(self) -> int:
        return len(self._store.ids if self._selection is None else self._selection)

    @property
    def shape(self) -> tuple[int, int]:
        """Bags and attributes. scikit-learn's splitters keep a container only if it has a shape."""
        return len(self), len(self.columns)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):  # scikit-learn indexes with [positions, ...]
            key = key[0]
        chosen = (np.arange(len(self)) if self._selection is None else self._selection)[key]
        if np.ndim(chosen) == 0:
            return Bags(self._store, np.array([chosen])).to_frame()
        return Bags(self._store, chosen)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Bags: {len(self)} bags, {self.n_rows} rows, {len(self.columns)} attributes>"

    def of_kind(self, *kinds: Kind) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind in kinds)

    @property
    def ids(self) -> NDArray[Any]:
        return self._per_bag(self._store.ids)

    @property
    def weights(self) -> NDArray[np.float64] | None:
        return None if self._store.weights is None else self._per_bag(self._store.weights)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return self._per_bag(np.diff(self._store.offsets))

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Bag b holds the entries offsets[b]:offsets[b + 1] of any per-row array."""
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def source_rows(self) -> NDArray[np.int64]:
        """Each row's place among the source's data rows, from 0."""
        places = self._store.source_rows
        return (np.arange(self._store.offsets[-1]) if places is None else places)[self._rows]

    @property
    def aside(self) -> pd.DataFrame:
        """The set-aside columns, one row per row."""
        if self._store.aside is None:
            return pd.DataFrame(index=pd.RangeIndex(self.n_rows))
        return self._store.aside.iloc[self._rows].reset_index(drop=True)

    def per_bag(self, name: str) -> NDArray[Any]:
        """Each bag's value in a set-aside column, such as its site or fold, or in the bag column."""
        aside = self.aside
        if name not in aside and name.isdecimal():
            name = dict(enumerate(self._store.source_names, 1)).get(int(name), name)
        by_folded = {str(known).casefold(): known for known in [self.reading.get("bag"), *aside] if known}
        found = name if name in aside else by_folded.get(name.casefold())
        if found is None:
            raise DataError(f"No column {name!r} was set aside.{suggestion(name, aside)}")
        if found not in aside:
            return self.ids
        codes, values = pd.factorize(aside[found])
        firsts = codes[self.offsets[:-1]]
        if (unsettled := (codes < 0) | (codes != np.repeat(firsts, self.sizes))).any():
            bag = str(np.repeat(self.ids, self.sizes)[unsettled.argmax()])
            problem = "lacks a value" if codes[unsettled.argmax()] < 0 else "has several values"
            raise DataError(f"Column {found!r} must have one value per bag, but bag {bag!r} {problem}.")
        return np.asarray(values)[firsts]

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise DataError(f"The data has no column {name!r}.{suggestion(name, self._by_name)}")
        return self._by_name[name]

    def values(self, name: str) -> NDArray[Any]:
        """One column over all rows: floats with NaN where missing, or level codes with -1 where missing."""
        return self._store.cells[self.column(name).name][self._rows]

    def stored(self, name: str) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """A column without a copy: all stored cells, and where each of these bags starts among them."""
        return self._store.cells[self.column(name).name], self._starts

    def to_frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """The rows as a table, with nominal columns as categoricals."""
        columns = self.columns if names is None else [self.column(name) for name in names]
        cells = {column.name: column.decoded(self.values(column.name)) for column in columns}
        return pd.DataFrame(cells, index=pd.RangeIndex(self.n_rows))

    def fingerprint(self) -> str:
        """A digest of the columns, the cells and their grouping into bags."""
        # Checkpoints and saved folds hold this digest, so the text must never change.
        listed = ", ".join(f"Column(name={each.name!r}, levels={each.levels!r})" for each in self.columns)
        digest = hashlib.sha256(f"(({listed}{',' * (len(self.columns) == 1)}), {self.tabular})".encode())
        digest.update(np.ascontiguousarray(self.sizes).data)
        for column in self.columns:
            digest.update(np.ascontiguousarray(self.values(column.name)).data)
        return digest.hexdigest()

    def with_cells_of(self, rows: "Bags") -> "Bags":
        """These bags, holding the columns of a table that has a row for each of theirs."""
        grouping = {name: getattr(self, name) for name in _GROUPING}
        return Bags(replace(rows._store, **grouping))

    def _per_bag(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self._selection is None else array[self._selection]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return self._per_bag(self._store.offsets[:-1])

    @cached_property
    def _rows(self) -> slice | NDArray[np.int64]:
        if self._selection is None:
            return slice(None)
        return np.repeat(self._starts - self.offsets[:-1], self.sizes) + np.arange(self.n_rows)
