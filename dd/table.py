"""Bags as columns of numbers, from whatever form the caller holds them in."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

Levels = tuple[str, ...] | None
UNSEEN_LEVEL = -1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """Columns are fetched one at a time, so that a large data set is never copied whole."""

    column: Callable[[int], NDArray[np.float64]]  # NaN where missing; a nominal column holds level codes
    offsets: NDArray[np.int64]  # bag b holds rows offsets[b]:offsets[b + 1]
    levels: tuple[Levels, ...]  # per column; None for a numeric one
    names: tuple[str, ...] | None = None
    rows: NDArray[np.intp] | None = None  # after `only`: each row's number among all the bags given
    unusable: tuple[str, ...] = ()  # the columns of text or time, which are given as missing throughout

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def occupied(self) -> NDArray[np.bool_]:
        """Per bag, whether it has a row. One that has none holds no concept, wherever that lies."""
        return np.diff(self.offsets) > 0

    def announce_omissions(self) -> None:
        if self.unusable:
            names = ", ".join(map(repr, self.unusable))
            logger.info(f"Concepts (Diverse Density) cannot use text or time, so they leave out {names}.")
        if not self.occupied.all():
            logger.info("Concepts (Diverse Density) leave out the bags with no rows, which can hold none.")

    def only(self, kept: NDArray[np.bool_]) -> "Table":
        """The bags that a mask keeps."""
        if kept.all():
            return self
        sizes = np.diff(self.offsets)
        rows = np.flatnonzero(np.repeat(kept, sizes))
        offsets = offsets_of(sizes[kept])
        return Table(lambda place: self.column(place)[rows], offsets, self.levels, self.names, rows)

    def number(self, row: int | None) -> int | None:
        """A row's number among all the bags given, also those that were left out."""
        return row if row is None or self.rows is None else int(self.rows[row])

    def like(self, levels: tuple[Levels, ...], names: tuple[str, ...] | None, model: str) -> "Table":
        """These bags in the column order and level codes of the training data."""
        places = self._places(len(levels), names, model)
        for number, (place, known) in enumerate(zip(places, levels, strict=True)):
            if (known is None) != (self.levels[place] is None):
                kind = "numeric" if known is None else "nominal"
                raise ValueError(f"Column {names[number] if names else number!r} was {kind} in training.")

        def column(number: int) -> NDArray[np.float64]:
            cells, known = self.column(places[number]), levels[number]
            return cells if known is None else _recoded(cells, self.levels[places[number]] or (), known)

        return Table(column, self.offsets, levels, names)

    def _places(self, count: int, names: tuple[str, ...] | None, model: str) -> Sequence[int]:
        if names is None or self.names is None:
            if (have := len(self.levels)) != count:
                raise ValueError(f"X has {have} features, but {model} is expecting {count} features as input")
            return range(count)
        places = {name: place for place, name in enumerate(self.names)}
        if absent := [name for name in names if name not in places]:
            raise ValueError(f"The bags lack the column {absent[0]!r}, which the model was trained on.")
        return [places[name] for name in names]


def as_table(bags: Any) -> Table:
    """Take a `g3p.Bags`, a sequence of 2-D arrays or DataFrames, or one table, whose rows are the bags."""
    if hasattr(bags, "offsets") and not sparse.issparse(bags):
        return _from_bags(bags)
    if hasattr(bags, "__len__") and getattr(bags, "ndim", None) != 2:
        bags = list(bags)
        if not bags or any(np.ndim(bag[:1] if isinstance(bag, list) else bag) > 1 for bag in bags):
            return _from_arrays(bags)
    cells = check_array(bags, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    whole = _from_arrays([bags if hasattr(bags, "columns") else cells])
    return replace(whole, offsets=np.arange(cells.shape[0] + 1, dtype=np.int64))


def offsets_of(sizes: Any) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def rows_of(offsets: NDArray[np.int64], bags: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows of the given bags, in that order."""
    sizes = np.diff(offsets)[bags]
    return np.repeat(offsets[bags] - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def _from_bags(bags: Any) -> Table:
    columns = bags.columns
    unusable = tuple(each.name for each in columns if each.kind not in ("number", "level"))

    def column(place: int) -> NDArray[np.float64]:
        if columns[place].name in unusable:
            return np.full(bags.n_rows, np.nan)
        cells = bags.values(columns[place].name)
        return cells if levels[place] is None else np.where(cells < 0, np.nan, cells)

    levels = tuple(each.categories if each.kind == "level" else None for each in columns)
    return Table(column, bags.offsets, levels, tuple(each.name for each in columns), unusable=unusable)


def _from_arrays(bags: list[Any]) -> Table:
    if not bags:
        raise ValueError("There are no bags.")
    names = getattr(bags[0], "columns", None)
    arrays = [_numbers(bag, place, names) for place, bag in enumerate(bags)]
    width = arrays[0].shape[1]
    for place, rows in enumerate(arrays):
        if rows.shape[1] != width:
            raise ValueError(f"Bag {place} has {rows.shape[1]} columns, but bag 0 has {width}.")
    cells = np.concatenate(arrays)
    offsets = offsets_of([len(rows) for rows in arrays])
    if np.isinf(cells).any():
        row, column = np.argwhere(np.isinf(cells))[0]
        raise ValueError(f"Bag {np.searchsorted(offsets, row, 'right') - 1} is infinite in column {column}.")
    named = None if names is None else tuple(map(str, names))
    return Table(lambda place: cells[:, place].copy(), offsets, (None,) * width, named)


def _numbers(bag: Any, place: int, names: Any) -> NDArray[np.float64]:
    if names is not None and hasattr(bag, "columns") and not bag.columns.equals(names):
        if set(bag.columns) != set(names):
            raise ValueError(f"Bag {place} has other column names than bag 0.")
        bag = bag[names]
    try:
        rows = np.asarray(bag.toarray() if sparse.issparse(bag) else bag, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Bag {place} is not a table of numbers ({error}). Read nominal columns with g3p.read."
        ) from None
    if rows.ndim != 2 or rows.size == 0:
        raise ValueError(
            f"Bag {place} has shape {rows.shape}, but needs rows × columns, at least one of each."
        )
    return rows


def _recoded(cells: NDArray[np.float64], levels: Sequence[str], known: Sequence[str]) -> NDArray[np.float64]:
    codes = {level: code for code, level in enumerate(known)}
    by_code = np.array([*(codes.get(level, UNSEEN_LEVEL) for level in levels), np.nan])
    return by_code[np.nan_to_num(cells, nan=-1).astype(np.intp)]
