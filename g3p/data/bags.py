"""Cases and their tables of rows: the container that every learner and model takes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd import label_key
from g3p.data.columns import MISSING_CATEGORY, ROWS, Column, Kind
from g3p.data.ranges import Integers, offsets_of, positions, reduce_ranges
from g3p.errors import DataError, suggestion
from g3p.runtime import pd

Label = str | int | float | bool

BATCH_ROWS = 2**21


@dataclass(frozen=True, eq=False)
class Histories:
    """Each case's range in one table of rows, which is sorted by key and then by time."""

    starts: Integers
    sizes: Integers
    shared: bool = False  # whether several cases may have one key; their ranges then have one start
    source_rows: Integers | None = None  # each stored row's place in the source, from 0; None: unmoved
    excluded: pd.DataFrame | None = None  # per stored row: columns that are shown but never learnt from


def one_table(offsets: Integers) -> dict[str, Histories]:
    """The tables of data in which case c has the rows offsets[c]:offsets[c + 1]."""
    return {ROWS: Histories(offsets[:-1], np.diff(offsets))}


@dataclass(frozen=True, eq=False)
class Store:
    """A whole data set, column by column. Nothing is stored for each pair of case and row."""

    columns: tuple[Column, ...]  # of the cases and of every table; no two have one name
    values: Mapping[str, NDArray[Any]]  # one per row of the column's table; for a feature, one per case
    tables: Mapping[str, Histories]
    ids: NDArray[Any]  # one per case, as in the source; several cases may share one
    source_names: tuple[str, ...] = ()  # every column of the source, in its order
    named: bool = True  # False: the source had no column names, and these are x1, x2, ...
    weights: NDArray[np.float64] | None = None  # per case, as the source gave them
    positive: Label | None = None  # settled on the whole data set, so that no fold flips it
    tabular: bool = False  # the source had no bags: each row stands alone
    reading: Mapping[str, Any] = field(default_factory=dict)  # JSON-ready options that read such data again
    as_of: Integers | None = None  # per case, in ticks; all its rows are earlier
    excluded_features: pd.DataFrame | None = None  # per case: the excluded columns of a bag table
    labels: NDArray[Any] | None = None  # as `read` gave them; only ever compared with those given to a fit
    checked: frozenset[Column] = frozenset()  # the columns of a schema that it has been compared with


class _Layout(NamedTuple):
    """The rows that some cases have, as runs of the stored rows, each a history."""

    heads: Integers
    lengths: Integers
    history: Integers  # per case, its run


class Bags:
    """A sequence of cases, each with features of its own and a range of rows in each table.

    Indexing with a slice, a mask or positions gives a view that shares the values, so a fold costs no copy.
    Indexing with one integer gives that case's rows as a DataFrame.

    What is said of rows here is of one table: the first, or the one given to `on`. An array with an entry
    for each row covers the rows that these cases have, and case c has its entries starts[c]:stops[c], in
    order of time. If cases share a history, its rows are there only once.
    """

    def __init__(
        self,
        store: Store,
        selection: NDArray[np.intp] | None = None,
        table: str | None = None,
        *,
        share: bool = True,
    ) -> None:
        self._store, self._selection, self._share = store, selection, share
        self.table = table or next(iter(store.tables))
        self._histories = store.tables[self.table]
        self.columns = store.columns  # a view keeps all categories, also those that its rows lack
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
            return self[[key]].to_frame()
        return Bags(self._store, chosen, self.table, share=self._share)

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
        return self._per_bag(self._histories.sizes)

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(self._store.tables)

    def on(self, table: str | None) -> Bags:
        """The same cases, with the rows of another table."""
        if table is None or table == self.table:
            return self
        if table not in self._views:
            if table not in self.tables:
                raise DataError(f"The data has no table {table!r}.{suggestion(table, self.tables)}")
            self._views[table] = Bags(self._store, self._selection, table, share=self._share)
        return self._views[table]

    @cached_property
    def starts(self) -> Integers:
        return self.histories[self._layout.history]

    @cached_property
    def stops(self) -> Integers:
        return self.starts + self.sizes

    @cached_property
    def shared(self) -> bool:
        """Whether some row is in several of these cases."""
        return self.n_rows < int(self.sizes.sum())

    @cached_property
    def histories(self) -> Integers:
        """Where each distinct history starts among the rows, and then the number of rows."""
        return offsets_of(self._layout.lengths)

    @property
    def history(self) -> Integers:
        """Per case, the place of its history among `histories`."""
        return self._layout.history

    def varies_within_history(self, name: str) -> bool:
        """Whether a feature differs between cases that share rows."""
        return self.shared and bool(
            differ(self._by_history(name)[self._layout.history], self.feature(name)).any()
        )

    def unshared(self) -> Bags:
        """The cases, each with its own copy of its rows. That can be far more rows: see `batches`."""
        return Bags(self._store, self._selection, self.table, share=False) if self.shared else self

    def batches(self) -> Iterator[Bags]:
        """The cases in order and `unshared`, a few million rows at a time."""
        if not self.shared:
            yield self
            return
        breaks = np.flatnonzero(np.diff(offsets_of(self.sizes)[:-1] // BATCH_ROWS)) + 1
        yield from (self[places].unshared() for places in np.split(np.arange(len(self)), breaks))

    @cached_property
    def offsets(self) -> Integers:
        """Of cases that share no row: their starts, and then the number of rows."""
        assert not self.shared
        return offsets_of(self.sizes)

    @cached_property
    def n_rows(self) -> int:
        return int(self._layout.lengths.sum())

    @property
    def owners(self) -> Integers:
        """Of cases that share no row: per row, the position of its case."""
        assert not self.shared
        return np.repeat(np.arange(len(self)), self.sizes)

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
        return self._stored_rows() if places is None else places[self._rows]

    @cached_property
    def time(self) -> Column | None:
        return next((each for each in self.of_kind("time") if each.table == self.table), None)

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
        if self.as_of is not None:
            return self.as_of
        return np.where(self.sizes > 0, np.append(self.times, 0)[self.stops - 1], 0) + 1

    @property
    def excluded(self) -> pd.DataFrame:
        """The excluded columns, one row per row."""
        if self._histories.excluded is None:
            return pd.DataFrame(index=pd.RangeIndex(self.n_rows))
        return self._histories.excluded.iloc[self._rows].reset_index(drop=True)

    @property
    def excluded_features(self) -> pd.DataFrame:
        """The excluded columns of a bag table, one row per bag."""
        if self._store.excluded_features is None:
            return pd.DataFrame(index=pd.RangeIndex(len(self)))
        return self._store.excluded_features.iloc[self._places].reset_index(drop=True)

    def per_bag(self, name: str) -> NDArray[Any]:
        """Each case's value in an excluded column, such as its site or fold, in a date, or in the id."""
        excluded, features = self.excluded, self.excluded_features
        dates = {column.name: column for column in self.of_kind("date")}
        known = [*excluded, *features, *dates]
        if name not in known and name.isdecimal():
            name = dict(enumerate(self._store.source_names, 1)).get(int(name), name)
        by_folded = {str(each).casefold().rpartition(".")[2]: each for each in features.columns[::-1]}
        by_folded |= {str(each).casefold(): each for each in [self.reading.get("bag"), *known] if each}
        found = name if name in known else by_folded.get(name.casefold())
        if found is None:
            raise DataError(f"No column {name!r} was excluded.{suggestion(name, known)}")
        if found not in known:
            return self.ids
        if found in dates:
            codes, values = pd.factorize(dates[found].decoded(self.feature(found)))
        elif found in features:
            codes, values = pd.factorize(features[found])
        else:
            codes, values = pd.factorize(excluded[found])
            codes = self._constant(found, codes, MISSING_CATEGORY)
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
        """One column over its table's rows: floats with NaN where missing, or category codes with -1."""
        if (column := self.column(name)).scope == "bag":
            assert not self.varies_within_history(name)
            return np.repeat(self._by_history(name), self._layout.lengths)
        return self._store.values[name][self.on(column.table)._rows]

    def feature(self, name: str) -> NDArray[Any]:
        """One column over all cases, in each of which it must be constant."""
        column = self.column(name)
        if column.scope == "bag":
            return self._per_bag(self._store.values[name])
        missing = np.nan if column.kind in ("number", "date") else MISSING_CATEGORY
        return self.on(column.table)._constant(name, self.values(name), missing)

    def reduce(
        self, ufunc: np.ufunc, per_row: NDArray[Any], *, empty: Any, dtype: Any = None
    ) -> NDArray[Any]:
        """Per bag, `ufunc` over the entries of its rows, or `empty` if it has none."""
        return reduce_ranges(ufunc, per_row, self.starts, self.stops, empty, dtype)

    def to_frame(self, names: Sequence[str] | None = None) -> pd.DataFrame:
        """Each case's rows as one table, with categorical columns as pandas' categoricals."""
        columns = [each for each in self.columns if each.scope == "bag" or each.table == self.table]
        columns, cases = columns if names is None else list(map(self.column, names)), self.unshared()
        values = {column.name: column.decoded(cases.values(column.name)) for column in columns}
        return pd.DataFrame(values, index=pd.RangeIndex(cases.n_rows))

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
        return Bags(replace(self._store, **changes), self._selection, self.table, share=self._share)

    def only(self, columns: tuple[Column, ...]) -> Bags:
        """The same cases, with no other table than this one and no other columns than these."""
        return self.with_store(columns=columns, tables={self.table: self._histories})

    def until(self, sizes: Integers, as_of: Integers | None = None) -> Bags:
        """Each case as it was when it had only its first `sizes` rows, which are all before `as_of`."""
        earlier = replace(self._histories, starts=self._stored_starts, sizes=sizes)
        return self._derived(np.arange(len(self)), earlier, as_of=as_of)

    def prefixes(self) -> Bags:
        """For each row, its case as it was when that row arrived. Any as-of becomes that row's time."""
        owners = self.owners
        sizes = np.arange(1, self.n_rows + 1) - self.starts[owners]
        so_far = replace(self._histories, starts=self._stored_starts[owners], sizes=sizes, shared=True)
        as_of = None if self.as_of is None else self.times  # a date must stay unknown until it has passed
        return Bags(self._derived(owners, so_far, as_of=as_of)._store, None, self.table)

    def single_rows(self) -> Bags:
        """Each row as a case, with the id, as-of and features of the case that it is in."""
        ones = np.ones(self.n_rows, np.int64)
        alone = replace(self._histories, starts=self._stored_rows(), sizes=ones, shared=False)
        return self._derived(self.owners, alone)

    def _derived(self, parents: Integers, histories: Histories, **changes: Any) -> Bags:
        """New cases with these rows, and all else from their parents."""
        like = self[parents]
        features = {each.name: like.feature(each.name) for each in self.columns if each.scope == "bag"}
        tables = {
            name: replace(
                each, starts=like._per_bag(each.starts), sizes=like._per_bag(each.sizes), shared=True
            )
            for name, each in self._store.tables.items()
        }
        kept = {
            name: getattr(like, name) for name in ("ids", "weights", "as_of", "excluded_features")
        } | changes
        values, tables[self.table] = {**self._store.values, **features}, histories
        store = replace(self._store, values=values, tables=tables, labels=None, **kept)
        return Bags(store, None, self.table, share=self._share)

    def _constant(self, name: str, per_row: NDArray[Any], empty: Any) -> NDArray[Any]:
        """Per case, the value that all its rows have."""
        changes = offsets_of(differ(per_row, np.roll(per_row, 1)))
        if (odd := changes[self.stops] > changes[np.minimum(self.starts + 1, self.stops)]).any():
            raise self._unsettled(name, int(odd.argmax()), "has several values")
        return self.reduce(np.maximum, per_row, empty=empty)

    def _by_history(self, name: str) -> NDArray[Any]:
        """A feature of one case of each history."""
        cases = np.empty(len(self._layout.heads), np.intp)
        cases[self._layout.history] = np.arange(len(self))
        return self.feature(name)[cases]

    def _unsettled(self, name: str, bag: int, problem: str) -> DataError:
        return DataError(
            f"Column {name!r} must have one value per bag, but bag {str(self.ids[bag])!r} {problem}."
        )

    def _per_bag(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self._selection is None else array[self._selection]

    def _stored_rows(self) -> Integers:
        return positions(self._layout.heads, self._layout.lengths)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.arange(len(self)) if self._selection is None else self._selection

    @cached_property
    def _views(self) -> dict[str, Bags]:
        return {}

    @cached_property
    def _stored_starts(self) -> Integers:
        return self._per_bag(self._histories.starts)

    @cached_property
    def _layout(self) -> _Layout:
        if self._share and self._histories.shared:
            # An empty history starts where the next one does, so each is kept apart.
            keys = np.where(self.sizes > 0, self._stored_starts, -1 - np.arange(len(self)))
            heads, history = np.unique(keys, return_inverse=True)
            np.maximum.at(lengths := np.zeros(len(heads), np.int64), history, self.sizes)
            if lengths.sum() < self.sizes.sum():
                return _Layout(heads.clip(0), lengths, history)
        return _Layout(self._stored_starts, self.sizes, np.arange(len(self)))

    @cached_property
    def _rows(self) -> slice | Integers:
        """A slice where that will do, since it costs no copy."""
        heads, lengths, _ = self._layout
        return slice(self.n_rows) if np.array_equal(heads, offsets_of(lengths)[:-1]) else self._stored_rows()


def differ(cells: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Where two arrays differ. One missing value is the same as another."""
    return (cells != others) & ~(np.isnan(cells) & np.isnan(others))
