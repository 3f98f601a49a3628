"""Cases and their tables of rows: the container that every learner and model takes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dd import label_key
from g3p.arrays import Array, Floats, Integers, Mask, offsets_of, pd, positions, reduce_ranges
from g3p.data.columns import ROWS, Column, Kind
from g3p.errors import DataError, suggestion
from g3p.records import Record, replace

Label = str | int | float | bool

BATCH_ROWS = 2**21


class Histories(Record, eq=False):
    """Each case's range in one table of rows, which is sorted by key and then by time."""

    starts: Integers
    sizes: Integers
    shared: bool = False  # whether several cases may have one key; their ranges then have one start
    source_rows: Any = None  # each stored row's place in the source, from 0; None: unmoved


def one_table(offsets: Integers) -> dict[str, Histories]:
    """The tables of data in which case c has the rows offsets[c]:offsets[c + 1]."""
    return {ROWS: Histories(offsets[:-1], np.diff(offsets))}


class Store(Record, eq=False):
    """A whole data set, column by column. Nothing is stored for each pair of case and row."""

    columns: tuple[Column, ...]  # of the cases and of every table; no two have one name
    values: Mapping[str, Array]  # one per row of the column's table; for a feature, one per case
    tables: Mapping[str, Histories]
    ids: Array  # one per case, as in the source; several cases may share one
    source_names: tuple[str, ...] = ()  # every column of the source, in its order
    named: bool = True  # False: the source had no column names, and these are x1, x2, ...
    weights: Floats | None = None  # per case, as the source gave them
    positive: Label | None = None  # settled on the whole data set, so that no fold flips it
    tabular: bool = False  # the source had no bags: each row stands alone
    reading: Mapping[str, Any] = {}  # JSON-ready options that read such data again
    as_of: Integers | None = None  # per case, in ticks; all its rows are earlier
    excluded: Mapping[Column, str] = {}  # shown but never learnt from, and why
    labels: Array | None = None  # as `read` gave them; only ever compared with those given to a fit
    checked: frozenset[Column] = frozenset()  # the columns of a schema that it has been compared with


class Bags:
    """A sequence of cases, each with features of its own and a range of rows in each table.

    Indexing with a slice, a mask or positions gives a view that shares the values, so a fold costs no copy.
    Indexing with one integer gives that case's rows as a DataFrame.

    What is said of rows here is of one table: the first, or the one given to `on`. An array with an entry
    for each row covers the rows that these cases have, and case c has its entries starts[c]:stops[c], in
    order of time. If cases share a history, its rows are there only once.
    """

    def __init__(self, store: Store, chosen: Any = slice(None), table: str | None = None) -> None:
        self._store, self._chosen, self._views = store, chosen, dict[str, Bags]()
        self.tables, self.table = tuple(store.tables), table or next(iter(store.tables))
        self.columns = store.columns  # a view keeps all categories, also those that its rows lack
        self.positive, self.tabular, self.named = store.positive, store.tabular, store.named
        self.reading, self.exclusions = store.reading, store.excluded
        self._histories = store.tables[self.table]
        self._places = np.arange(len(store.ids)) if isinstance(chosen, slice) else chosen
        self.ids: Array = store.ids[chosen]
        self.sizes: Integers = self._histories.sizes[chosen]
        self.as_of: Integers | None = None if store.as_of is None else store.as_of[chosen]
        self.weights: Floats | None = None if store.weights is None else store.weights[chosen]
        self.numeric_label = store.labels is not None and store.labels.dtype.kind == "f"
        # `history` is each case's place among the distinct histories.
        self._heads, self._lengths, self.history = self._distinct_histories()
        self.histories = offsets_of(self._lengths)  # where each starts among the rows, and then their number
        self.starts: Integers = self.histories[self.history]
        self.stops: Integers = self.starts + self.sizes
        self.n_rows = int(self.histories[-1])
        self.shared = self.n_rows < int(self.sizes.sum())  # whether some row is in several of these cases

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def shape(self) -> tuple[int, int]:
        """Bags and attributes. scikit-learn's splitters keep a container only if it has a shape."""
        return len(self), len(self.columns)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):  # scikit-learn indexes with [positions, ...]
            key = key[0]
        chosen = self._places[key]
        return self[[key]].to_frame() if np.ndim(chosen) == 0 else Bags(self._store, chosen, self.table)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Bags: {len(self)} bags, {self.n_rows} rows, {len(self.columns)} attributes>"

    def positive_in(self, y: Array, given: Any = None) -> Any:
        """The class given, or else the data's positive one, as the labels `y` of these bags have it.

        scikit-learn's ensembles number the classes in sorted order before they call `fit`.
        """
        label = self.positive if given is None else given
        if self._store.labels is None or y.dtype.kind not in "iu" or given in y.tolist():
            return label
        classes, codes = np.unique(self._store.labels, return_inverse=True)
        names = list(map(label_key, classes.tolist()))
        numbered = label_key(label) in names and np.array_equal(codes[self._chosen], y)
        return names.index(label_key(label)) if numbered else label

    def places_in(self, other: Bags) -> Integers | None:
        """Where these cases are among the others, if both are views of one data set and it has them all."""
        if self._store is not other._store:
            return None
        places = np.full(len(self._store.ids), -1)
        places[other._places] = np.arange(len(other))
        return None if (places[self._places] < 0).any() else places[self._places]

    def on(self, table: str | None) -> Bags:
        """The same cases, with the rows of another table."""
        if table is None or table == self.table:
            return self
        if table not in self.tables:
            raise DataError(f"The data has no table {table!r}.{suggestion(table, self.tables)}")
        if table not in self._views:
            self._views[table] = Bags(self._store, self._chosen, table)
        return self._views[table]

    def varies_within_history(self, name: str) -> bool:
        """Whether a feature differs between cases that share rows."""
        return self.shared and bool(differ(self._by_history(name)[self.history], self.feature(name)).any())

    def unshared(self) -> Bags:
        """The cases, each with its own copy of its rows. That can be far more rows: see `batches`."""
        apart = {name: replace(each, shared=False) for name, each in self._store.tables.items()}
        return self.with_store(tables=apart) if self.shared else self

    def batches(self) -> Iterator[Bags]:
        """The cases in order and `unshared`, a few million rows at a time."""
        if not self.shared:
            return iter([self])
        breaks = np.flatnonzero(np.diff(offsets_of(self.sizes)[:-1] // BATCH_ROWS)) + 1
        return (self[places].unshared() for places in np.split(np.arange(len(self)), breaks))

    @property
    def offsets(self) -> Integers:
        """Of cases that share no row: their starts, and then the number of rows."""
        assert not self.shared
        return self.histories

    @property
    def owners(self) -> Integers:
        """Of cases that share no row: per row, the position of its case."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def holders(self) -> Integers:
        """Per row, the position of a case that has it: of several, the one with the shortest history."""
        filled = np.flatnonzero(self.sizes)
        order = filled[np.argsort(self.stops[filled], kind="stable")]
        return np.repeat(order, np.diff(self.stops[order], prepend=0))

    @property
    def source_rows(self) -> Integers:
        """Each row's place among the source's data rows, from 0."""
        places = self._histories.source_rows
        return positions(self._heads, self._lengths) if places is None else places[self._rows]

    @cached_property
    def time(self) -> Column | None:
        return next((each for each in self.of_kind("time") if each.table == self.table), None)

    @property
    def times(self) -> Integers:
        """Per row, in ticks of the time column's clock."""
        if self.time is None:
            raise DataError("The data has no time column. Name it with --time.")
        return self.values(self.time.name)

    @cached_property
    def ends(self) -> Integers:
        """Per bag, the first tick that its windows leave out: its as-of, or the one after its last row."""
        if self.as_of is not None:
            return self.as_of
        return np.where(self.sizes > 0, np.append(self.times, 0)[self.stops - 1], 0) + 1

    def per_bag(self, key: str, *, complete: bool = True) -> Array:
        """Each case's id, as-of, or value in a column as a user names it. If `complete`, none may lack it."""
        if key.isdecimal() and key not in self._by_name:
            key = dict(enumerate(self._store.source_names, 1)).get(int(key), key)
        if key.casefold() == str(self.reading.get("bag")).casefold():
            return self.ids
        if self.time and self.as_of is not None and key == self.reading.get("as_of"):
            return np.asarray(self.time.decoded(self.as_of))
        alike = (each for each in self._by_name if f".{each}".casefold().endswith(f".{key}".casefold()))
        column = self.column(key if key in self._by_name else min(alike, key=len, default=key))
        values = self.feature(column.name)
        self._refuse(column.is_missing(values) & complete, column.name, "lacks a value")
        return np.asarray(column.decoded(values))

    def of_kind(self, *kinds: Kind) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind in kinds)

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise DataError(f"The data has no column {name!r}.{suggestion(name, self._by_name)}")
        return self._by_name[name]

    def values(self, name: str) -> Array:
        """One column over its table's rows: floats with NaN where missing, or category codes with -1."""
        if (column := self.column(name)).scope == "bag":
            assert not self.varies_within_history(name)
            return np.repeat(self._by_history(name), self._lengths)
        return self._store.values[name][self.on(column.table)._rows]

    def feature(self, name: str) -> Array:
        """One column over all cases, in each of which it must be constant."""
        if (column := self.column(name)).scope == "bag":
            return self._store.values[name][self._chosen]
        rows, values = self.on(column.table), self.values(name)
        changes = offsets_of(differ(values, np.roll(values, 1)))
        varies = changes[rows.stops] > changes[np.minimum(rows.starts + 1, rows.stops)]
        self._refuse(varies, name, "has several values")
        return rows.reduce(np.maximum, values, empty=column.missing)

    def reduce(self, ufunc: np.ufunc, per_row: Array, *, empty: Any, dtype: Any = None) -> Array:
        """Per bag, `ufunc` over the entries of its rows, or `empty` if it has none."""
        return reduce_ranges(ufunc, per_row, self.starts, self.stops, empty, dtype)

    def to_frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Each case's rows as one table, with categorical columns as pandas' categoricals."""
        own = (each for each in self.columns if each.scope == "bag" or each.table == self.table)
        cases, columns = self.unshared(), own if names is None else map(self.column, names)
        values = {column.name: column.decoded(cases.values(column.name)) for column in columns}
        return pd.DataFrame(values, pd.RangeIndex(cases.n_rows))

    def fingerprint(self) -> str:
        """A digest of the columns, the values and their grouping into cases."""
        columns = self.columns  # checkpoints and saved folds hold this digest, so its form must not change
        listed = ", ".join(f"Column(name={each.name!r}, levels={each.categories!r})" for each in columns)
        digest = hashlib.sha256(f"(({listed}{',' * (len(columns) == 1)}), {self.tabular})".encode())
        for table in map(self.on, self.tables):
            digest.update(np.ascontiguousarray([table.sizes, table.starts][: 1 + table.shared]).data)
        for column in columns:
            if column.scope == "row" or not self.shared:
                digest.update(np.ascontiguousarray(self.values(column.name)).data)
            if column.scope == "bag" and (self.shared or not self.sizes.all()):
                digest.update(self.feature(column.name).tobytes())
        if self.as_of is not None:
            digest.update(self.as_of.tobytes())
        return digest.hexdigest()

    def with_store(self, **changes: Any) -> Bags:
        """The same cases, with some fields of the `Store` replaced."""
        return Bags(replace(self._store, **changes), self._chosen, self.table)

    def only(self, columns: tuple[Column, ...]) -> Bags:
        """The same cases, with no other table than this one and no other columns than these."""
        return self.with_store(columns=columns, tables={self.table: self._histories})

    def prefixes(self) -> Bags:
        """For each row, its case as it was when that row arrived. Any as-of becomes that row's time."""
        as_of = None if self.as_of is None else self.times  # a date must stay unknown until it has passed
        return self._per_row(as_of, sizes=positions(np.ones_like(self.sizes), self.sizes))

    def single_rows(self) -> Bags:
        """Each row as a case, with the id, as-of and features of the case that it is in."""
        as_of = None if self.as_of is None else self.as_of[self.owners]
        starts = positions(self._heads, self._lengths)
        return self._per_row(as_of, starts=starts, sizes=np.ones_like(starts), shared=False)

    def _per_row(self, as_of: Integers | None, **histories: Any) -> Bags:
        """For each row, a case that is like its own, but for its as-of and these fields of `Histories`."""
        store, chosen = self._store, self._places[self.owners]
        tables = {
            name: replace(each, starts=each.starts[chosen], sizes=each.sizes[chosen], shared=True)
            for name, each in store.tables.items()
        }
        tables[self.table] = replace(tables[self.table], **histories)
        features = (name for name, column in self._by_name.items() if column.scope == "bag")
        own = {name: store.values[name][chosen] for name in features}
        weights = None if store.weights is None else store.weights[chosen]
        store = replace(store, ids=store.ids[chosen], weights=weights, as_of=as_of, labels=None)
        return Bags(replace(store, values={**store.values, **own}, tables=tables), table=self.table)

    def _by_history(self, name: str) -> Array:
        """A feature of one case of each history."""
        cases = np.empty(len(self._lengths), np.intp)
        cases[self.history] = np.arange(len(self))
        return self.feature(name)[cases]

    def _refuse(self, wrong: Mask, name: str, problem: str) -> None:
        if wrong.any():
            bag = str(self.ids[wrong.argmax()])
            raise DataError(f"Column {name!r} must have one value per bag, but bag {bag!r} {problem}.")

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in (*self.exclusions, *self.columns)}

    def _distinct_histories(self) -> tuple[Integers, Integers, Integers]:
        """Each distinct history's start among the stored rows, and its length; and each case's history."""
        starts = self._histories.starts[self._chosen]
        if self._histories.shared:
            # An empty history starts where the next one does, so each is kept apart.
            keys = np.where(self.sizes > 0, starts, -1 - np.arange(len(self)))
            heads, history = np.unique(keys, return_inverse=True)
            np.maximum.at(lengths := np.zeros(len(heads), np.int64), history, self.sizes)
            if lengths.sum() < self.sizes.sum():
                return heads.clip(0), lengths, history
        return starts, self.sizes, np.arange(len(self))

    @cached_property
    def _rows(self) -> slice | Integers:
        """The stored rows that these cases have: a slice where that will do, since it costs no copy."""
        in_place = np.array_equal(self._heads, self.histories[:-1])
        return slice(self.n_rows) if in_place else positions(self._heads, self._lengths)


def differ(values: Array, others: Array) -> Mask:
    """Where two arrays differ. One missing value is the same as another."""
    return (values != others) & ~(np.isnan(values) & np.isnan(others))


class Examples(NamedTuple):
    """What `fit` is given. The weights have no part in the metrics."""

    bags: Bags
    y: Any  # None only where no labels were needed
    weights: Any = None
