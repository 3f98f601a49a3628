"""Bags of rows: the container that every learner and model takes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dd import label_key
from g3p.data.columns import MISSING_LEVEL as MISSING_LEVEL
from g3p.data.columns import Column, Kind
from g3p.errors import DataError, suggestion
from g3p.lazy import pd

Label = str | int | float | bool
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Store:
    """The cells of a whole data set, column by column, with the rows of each bag side by side."""

    columns: tuple[Column, ...]
    cells: Mapping[str, NDArray[Any]]  # one per stored row; for a column of scope "bag", one per bag
    offsets: Integers  # bag b has offsets[b + 1] - offsets[b] rows, which may be none
    ids: NDArray[Any]  # one per bag, as in the source; several cases may share one
    source_rows: Integers | None = None  # each stored row's place in the source, from 0; None: unmoved
    aside: pd.DataFrame | None = None  # per stored row: columns that are shown but never learnt from
    source_names: tuple[str, ...] = ()  # every column of the source, in its order
    named: bool = True  # False: the source had no column names, and these are x1, x2, ...
    weights: NDArray[np.float64] | None = None  # per bag, as the source gave them
    positive: Label | None = None  # settled on the whole data set, so that no fold flips it
    tabular: bool = False  # the source had no bags: each row stands alone
    reading: Mapping[str, Any] = field(default_factory=dict)  # JSON-ready options that read such data again
    starts: Integers | None = None  # each bag's first stored row, where bags share rows; None: `offsets`
    as_of: Integers | None = None  # per bag, in ticks; all its rows are earlier
    own_aside: pd.DataFrame | None = None  # per bag: what was set aside of a bag table
    labels: NDArray[Any] | None = None  # as `read` gave them; only ever compared with those given to a fit
    checked: frozenset[Column] = frozenset()  # the columns of a schema that it has been compared with


class Bags:
    """A sequence of bags with named columns. Where there is a time, each bag's rows are in its order.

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
        chosen = self._places[key]
        if np.ndim(chosen) == 0:
            return Bags(self._store, np.array([chosen])).to_frame()
        return Bags(self._store, chosen)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Bags: {len(self)} bags, {self.n_rows} rows, {len(self.columns)} attributes>"

    @property
    def ids(self) -> NDArray[Any]:
        return self._per_bag(self._store.ids)

    @property
    def weights(self) -> NDArray[np.float64] | None:
        return None if self._store.weights is None else self._per_bag(self._store.weights)

    @property
    def numeric_label(self) -> bool:
        """Whether these bags were read with a label that is a number to predict."""
        return self._store.labels is not None and self._store.labels.dtype.kind == "f"

    def positive_in(self, y: NDArray[Any], given: Any = None) -> Any:
        """The class given, or else the data's positive one, as the labels `y` of these bags have it.

        scikit-learn's ensembles number the classes in sorted order before they call `fit`.
        """
        label = self.positive if given is None else given
        if self._store.labels is None or y.dtype.kind not in "iu" or given in y.tolist():
            return label
        classes, codes = np.unique(self._store.labels, return_inverse=True)
        names = list(map(label_key, classes.tolist()))
        numbered = label_key(label) in names and np.array_equal(self._per_bag(codes), y)
        return names.index(label_key(label)) if numbered else label

    @cached_property
    def sizes(self) -> Integers:
        return self._per_bag(np.diff(self._store.offsets))

    @cached_property
    def offsets(self) -> Integers:
        """Bag b holds the entries offsets[b]:offsets[b + 1] of any per-row array."""
        return offsets_of(self.sizes)

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def owners(self) -> Integers:
        """Per row, the position of its bag."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def source_rows(self) -> Integers:
        """Each row's place among the source's data rows, from 0."""
        places = self._store.source_rows
        return self._stored_rows() if places is None else places[self._rows]

    @cached_property
    def time(self) -> Column | None:
        return next(iter(self.of_kind("time")), None)

    @property
    def times(self) -> Integers:
        """Per row, in ticks of the time column's clock."""
        if self.time is None:
            raise DataError("The data has no time column. Name it with --time.")
        return self.values(self.time.name)

    @property
    def as_of(self) -> Integers | None:
        return None if self._store.as_of is None else self._per_bag(self._store.as_of)

    @cached_property
    def ends(self) -> Integers:
        """Per bag, the first tick that its windows leave out: its as-of, or the one after its last row."""
        return self.reduce(np.maximum, self.times, empty=0) + 1 if self.as_of is None else self.as_of

    @property
    def aside(self) -> pd.DataFrame:
        """The set-aside columns, one row per row."""
        if self._store.aside is None:
            return pd.DataFrame(index=pd.RangeIndex(self.n_rows))
        return self._store.aside.iloc[self._rows].reset_index(drop=True)

    @property
    def own_aside(self) -> pd.DataFrame:
        """The set-aside columns of a bag table, one row per bag."""
        if self._store.own_aside is None:
            return pd.DataFrame(index=pd.RangeIndex(len(self)))
        return self._store.own_aside.iloc[self._places].reset_index(drop=True)

    def per_bag(self, name: str) -> NDArray[Any]:
        """Each bag's value in a set-aside column, such as its site or fold, or in the bag column."""
        aside, own = self.aside, self.own_aside
        known = [*aside, *own]
        if name not in known and name.isdecimal():
            name = dict(enumerate(self._store.source_names, 1)).get(int(name), name)
        by_folded = {str(each).casefold(): each for each in [self.reading.get("bag"), *known] if each}
        found = name if name in known else by_folded.get(name.casefold())
        if found is None:
            raise DataError(f"No column {name!r} was set aside.{suggestion(name, known)}")
        if found not in known:
            return self.ids
        codes, values = pd.factorize(own[found] if found in own else aside[found])
        codes = codes if found in own else self._shared(found, codes, MISSING_LEVEL)
        if codes.min() < 0:
            raise self._unsettled(found, int(codes.argmin()), "lacks a value")
        return np.asarray(values)[codes]

    def of_kind(self, *kinds: Kind) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind in kinds)

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise DataError(f"The data has no column {name!r}.{suggestion(name, self._by_name)}")
        return self._by_name[name]

    def values(self, name: str) -> NDArray[Any]:
        """One column over all rows: floats with NaN where missing, or level codes with -1 where missing."""
        if self.column(name).scope == "bag":
            return np.repeat(self.own(name), self.sizes)
        return self._store.cells[name][self._rows]

    def own(self, name: str) -> NDArray[Any]:
        """One column over all bags, in each of which it must be constant."""
        column = self.column(name)
        if column.scope == "bag":
            return self._per_bag(self._store.cells[name])
        return self._shared(name, self.values(name), np.nan if column.kind == "number" else MISSING_LEVEL)

    def stored(self, name: str) -> tuple[NDArray[Any], Integers]:
        """A column of the rows without a copy: all stored cells, and where each bag starts among them."""
        if self.column(name).scope == "bag":
            return self.values(name), self.offsets[:-1]
        return self._store.cells[name], self._starts

    def reduce(
        self, ufunc: np.ufunc, per_row: NDArray[Any], *, empty: Any, dtype: Any = None
    ) -> NDArray[Any]:
        """Per bag, `ufunc` over the entries of its rows, or `empty` if it has none."""
        return reduced(ufunc, per_row, self.offsets, empty, dtype)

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
            if column.scope == "bag" and not self.sizes.all():
                digest.update(self.own(column.name).tobytes())
        if self.as_of is not None:
            digest.update(self.as_of.tobytes())
        return digest.hexdigest()

    def until(self, sizes: Integers, as_of: Integers | None = None) -> Bags:
        """Each bag as it was when it had only its first `sizes` rows, which are all before `as_of`."""
        return self._derived(np.arange(len(self)), sizes, starts=self._starts, as_of=as_of)

    def single_rows(self) -> Bags:
        """Each row as a bag, with the id, as-of and own columns of the bag that it is in."""
        return self._derived(self.owners, np.ones(self.n_rows, np.int64), starts=self._stored_rows())

    def regrouped(self, rows: Integers, sizes: Integers, parents: Integers) -> Bags:
        """New bags of any of these `rows`, each with the id, as-of and own columns of its parent.

        A row keeps its distance in time from the end of its bag.
        """
        moved = {}
        if self.time is not None:
            times = (self.times - self.ends[self.owners])[rows] + np.repeat(self.ends[parents], sizes)
            order = np.lexsort((times, np.repeat(np.arange(len(sizes)), sizes)))
            rows, moved = rows[order], {self.time.name: times[order]}
        stored = self._stored_rows()[rows]
        cells = {
            each.name: self._store.cells[each.name][stored] for each in self.columns if each.scope == "row"
        }
        about = {"starts": None, "source_rows": self.source_rows[rows], "aside": None}
        return self._derived(parents, sizes, cells | moved, **about)

    def with_cells(self, cells: Mapping[str, NDArray[Any]]) -> Bags:
        """Bags that were just `regrouped`, with other cells in some columns."""
        return Bags(replace(self._store, cells={**self._store.cells, **cells}))

    def _derived(self, parents: Integers, sizes: Integers, cells: Any = None, **changes: Any) -> Bags:
        like = self[parents]
        own = {each.name: like.own(each.name) for each in self.columns if each.scope == "bag"}
        kept = {name: getattr(like, name) for name in ("ids", "weights", "as_of", "own_aside")}
        changes["labels"] = None
        cells = {**(cells or self._store.cells), **own}
        return Bags(replace(self._store, cells=cells, offsets=offsets_of(sizes), **kept | changes))

    def _shared(self, name: str, per_row: NDArray[Any], empty: Any) -> NDArray[Any]:
        shared = self.reduce(np.maximum, per_row, empty=empty)
        if (odd := differ(np.repeat(shared, self.sizes), per_row)).any():
            raise self._unsettled(name, int(self.owners[odd.argmax()]), "has several values")
        return shared

    def _unsettled(self, name: str, bag: int, problem: str) -> DataError:
        return DataError(
            f"Column {name!r} must have one value per bag, but bag {str(self.ids[bag])!r} {problem}."
        )

    def _per_bag(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self._selection is None else array[self._selection]

    def _stored_rows(self) -> Integers:
        return np.repeat(self._starts - self.offsets[:-1], self.sizes) + np.arange(self.n_rows)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.arange(len(self)) if self._selection is None else self._selection

    @cached_property
    def _starts(self) -> Integers:
        return self._per_bag(self._store.offsets[:-1] if self._store.starts is None else self._store.starts)

    @cached_property
    def _rows(self) -> slice | Integers:
        return slice(None) if self._selection is None and self._store.starts is None else self._stored_rows()


def offsets_of(sizes: NDArray[Any]) -> Integers:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def reduced(
    ufunc: np.ufunc, cells: NDArray[Any], offsets: Integers, empty: Any, dtype: Any = None
) -> NDArray[Any]:
    """`reduceat`, which by itself would give an empty run the first cell of the next."""
    filled = offsets[:-1] < offsets[1:]
    found = ufunc.reduceat(cells, offsets[:-1][filled], dtype=dtype)
    if filled.all():
        return found
    result = np.full((len(filled), *found.shape[1:]), empty, np.result_type(found, empty))
    result[filled] = found
    return result


def differ(cells: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Where two arrays differ. One gap is the same as another."""
    return (cells != others) & ~(np.isnan(cells) & np.isnan(others))
