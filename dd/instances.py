"""The instances (rows) of bags: read from any form, and normalised to the space in which concepts lie."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import psutil
from numpy.typing import NDArray

from dd import memory_limit
from dd.kernels import LARGEST, DensityTask, Doubles, Singles, aligned
from dd.settings import SETTINGS

Categories = tuple[str, ...] | None
Mask = NDArray[np.bool_]
Normalize = bool | Literal["robust"]

LANES = 32  # rows are padded to a multiple of this, so that vector loops leave no remainder
ROW_BYTES = 64  # the indices, hashes and working copies that are held for each row
_ODD = np.uint64(0x9E3779B97F4A7C15)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Instances:
    """The rows of some bags. Columns are fetched one at a time, so that large data is never copied whole."""

    column: Callable[[int], Doubles]  # NaN where missing; a categorical column holds category codes
    offsets: NDArray[np.int64]  # bag b holds rows offsets[b]:offsets[b + 1]
    categories: tuple[Categories, ...]  # per column; None for a numeric one
    names: tuple[str, ...] | None = None
    unusable: tuple[str, ...] = ()  # columns of text, of times or of another table; they read as missing
    source: Any = None  # the `g3p.Bags` that the columns are read from, if any

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def occupied(self) -> Mask:
        """Per bag, whether it has a row. An empty bag holds no concept."""
        return np.diff(self.offsets) > 0

    def announce_omissions(self) -> None:
        if self.unusable:
            names = ", ".join(map(repr, self.unusable))
            logger.info(
                f"Concepts (Diverse Density) leave out {names}, since they use only the numbers and "
                "categories in the rows of a bag."
            )
        if not self.occupied.all():
            logger.info("Concepts (Diverse Density) are fitted only to the cases that have rows.")

    def only(self, kept: Mask) -> "Instances":
        """The bags that a mask keeps. The rows of the others are never read."""
        if kept.all():
            return self
        if self.source is not None:
            return _from_bags(self.source[kept])
        rows, offsets = rows_of(self.offsets, np.flatnonzero(kept)), offsets_of(np.diff(self.offsets)[kept])
        return replace(self, column=lambda place: self.column(place)[rows], offsets=offsets)

    def check_memory(self, n_columns: int) -> None:
        """Raise ValueError if that many columns in single precision cannot fit in memory.

        Cases that share a history count its rows once each, so a small file can stand for billions of rows.
        """
        n_rows, available = int(self.offsets[-1]), min(psutil.virtual_memory().available, memory_limit())
        if (needed := n_rows * (ROW_BYTES + 4 * n_columns)) > available:
            raise ValueError(
                f"These {len(self):,} bags hold {n_rows:,} rows in all. Diverse Density needs about "
                f"{needed / 1e9:,.1f} GB of memory for them, and {available / 1e9:,.1f} GB is available. "
                "Use fewer bags or shorter histories."
            )

    def like(self, categories: tuple[Categories, ...], names: tuple[str, ...] | None, model: str) -> Self:
        """These bags in the column order and category codes of the training data."""
        places: Sequence[int] = range(count := len(categories))
        if names is not None and self.names is not None:
            by_name = {name: place for place, name in enumerate(self.names)}
            if absent := [name for name in names if name not in by_name]:
                raise ValueError(f"The bags lack the column {absent[0]!r}, which the model was trained on.")
            places = [by_name[name] for name in names]
        elif (have := len(self.categories)) != count:
            raise ValueError(f"X has {have} features, but {model} is expecting {count} features as input")
        for number, (place, known) in enumerate(zip(places, categories, strict=True)):
            if (known is None) != (self.categories[place] is None):
                kind = "numeric" if known is None else "categorical"
                raise ValueError(f"Column {names[number] if names else number!r} was {kind} in training.")

        def column(number: int) -> Doubles:
            values, own = self.column(places[number]), self.categories[places[number]]
            if own is None:
                return values
            codes = {category: code for code, category in enumerate(categories[number] or ())}
            recoded = [codes.get(category, -1) for category in own]  # -1 for one that is new
            return np.append(recoded, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]

        return type(self)(column, self.offsets, categories, names)


def as_instances(bags: Any) -> Instances:
    """Take a `g3p.Bags`, a sequence of 2-D arrays or DataFrames, or one table, whose rows are the bags."""
    if hasattr(bags, "unshared"):
        return _from_bags(bags)
    if hasattr(bags, "__len__") and getattr(bags, "ndim", None) != 2:
        bags = list(bags)
        if not bags or any(np.ndim(bag[:1] if isinstance(bag, list) else bag) > 1 for bag in bags):
            return _from_arrays(bags)
    from sklearn.utils import check_array  # for the errors that it expects; `g3p.Bags` need not wait for it

    values = check_array(bags, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    whole = _from_arrays([bags if hasattr(bags, "columns") else values])
    return replace(whole, offsets=np.arange(values.shape[0] + 1, dtype=np.int64))


def offsets_of(sizes: Any) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def rows_of(offsets: NDArray[np.int64], bags: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows of the given bags, in that order."""
    sizes = np.diff(offsets)[bags]
    return np.repeat(offsets[bags] - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def _from_bags(bags: Any) -> Instances:
    bags, columns = bags.unshared(), bags.columns
    unusable = tuple(
        each.name
        for each in columns
        if each.kind not in ("number", "level") or (each.scope == "row" and each.table != bags.table)
    )

    def column(place: int) -> Doubles:
        if columns[place].name in unusable:
            return np.full(bags.n_rows, np.nan)
        values = bags.values(columns[place].name)
        missing = np.isin(values, columns[place].special) if categories[place] is None else values < 0
        return np.where(missing, np.nan, values)

    categories = tuple(each.categories if each.kind == "level" else None for each in columns)
    return Instances(column, bags.offsets, categories, tuple(each.name for each in columns), unusable, bags)


def _from_arrays(bags: list[Any]) -> Instances:
    if not bags:
        raise ValueError("There are no bags.")
    names = getattr(bags[0], "columns", None)
    arrays = [_numbers(bag, place, names) for place, bag in enumerate(bags)]
    width = arrays[0].shape[1]
    for place, rows in enumerate(arrays):
        if rows.shape[1] != width:
            raise ValueError(f"Bag {place} has {rows.shape[1]} columns, but bag 0 has {width}.")
    values = np.concatenate(arrays)
    offsets = offsets_of([len(rows) for rows in arrays])
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise ValueError(f"Bag {np.searchsorted(offsets, row, 'right') - 1} is infinite in column {column}.")
    named = None if names is None else tuple(map(str, names))
    return Instances(lambda place: values[:, place].copy(), offsets, (None,) * width, named)


def _numbers(bag: Any, place: int, names: Any) -> Doubles:
    if names is not None and hasattr(bag, "columns") and not bag.columns.equals(names):
        if set(bag.columns) != set(names):
            raise ValueError(f"Bag {place} has other column names than bag 0.")
        bag = bag[names]
    try:
        rows = np.asarray(bag.toarray() if hasattr(bag, "toarray") else bag, dtype=np.float64)
    except (TypeError, ValueError) as error:
        cure = "Use g3p.read for categorical columns."
        raise ValueError(f"Bag {place} is not a table of numbers ({error}). {cure}") from None
    if rows.ndim != 2 or rows.size == 0:
        raise ValueError(f"Bag {place} has shape {rows.shape}, but needs at least one row and one column.")
    return rows


class Hypothesis(NamedTuple):
    """A concept in the units of a `FeatureSpace`.

    A row belongs to it with probability exp(−Σ (scale × (value − point))²). In a categorical column the point
    is a category's code, and value − point counts as 1 for any other category.
    """

    point: Doubles
    scale: Doubles
    loss: float  # the weighted negative log-likelihood
    row: int | None = None  # the row of the data that the point lies on, if any


class FeatureSpace:
    """Training rows with missing values filled, constant columns left out and repeated rows stored once."""

    def __init__(self, every: Instances, used: Mask, target: Mask, normalize: Normalize = "robust") -> None:
        """Of the bags that are `used`. Each numeric column spans [0, 1]; if "robust", but for outliers."""
        self.instances = instances = every.only(used)
        instances.check_memory(len(instances.categories) - len(instances.unusable))
        self.numbers = rows_of(every.offsets, np.flatnonzero(used))  # of its rows, among those of every bag
        categorical = np.array([categories is not None for categories in instances.categories], dtype=bool)
        fill, origin, unit = np.zeros(len(categorical)), np.zeros(len(categorical)), np.ones(len(categorical))
        values, kept = np.empty((len(categorical), instances.offsets[-1]), np.float32), list[int]()
        for place in range(len(categorical)):
            column = instances.column(place)
            present = column[~np.isnan(column)]
            if not len(present) or (low := present.min()) == (high := present.max()):
                fill[place] = present[0] if len(present) else 0
                continue
            if categorical[place]:
                fill[place] = np.bincount(present.astype(np.intp)).argmax()
            else:
                if normalize == "robust":
                    present = _without_outliers(column, instances.offsets, target)
                    low, high = present.min(), present.max()
                fill[place], origin[place] = np.clip((present / len(present)).sum(), low, high), low
                unit[place] = min(float(high) - float(low), np.finfo(float).max) if normalize else 1
            values[len(kept)] = _placed(np.nan_to_num(column, nan=fill[place]), origin[place], unit[place])
            kept.append(place)
        self.fill = fill  # per column of the data: the mean, or the most frequent category
        self.kept = np.array(kept, np.intp)  # the columns that vary; the rest have one entry for each
        self.origin, self.unit = origin[kept], unit[kept]
        self.caps = np.where(categorical[kept], 1, LARGEST).astype(np.float32)
        self.values, self.members = _distinct(values[: len(kept)])

    def task(self, target: Mask, weights: Doubles, noisy_or: bool = True) -> DensityTask:
        labelled = self.instances.offsets.copy(), target.copy(), weights.astype(np.float64)
        return DensityTask(self.values, self.caps, self.members, *labelled, noisy_or, False)

    def concepts(self, hypotheses: list[Hypothesis]) -> tuple[Doubles, Doubles]:
        """The points and the scales in the data's units. A point on a row takes that row's exact values."""
        points = np.tile(self.fill, (len(hypotheses), 1))
        scales = np.zeros_like(points)
        on_row = [number for number, each in enumerate(hypotheses) if each.row is not None]
        rows: Any = [hypotheses[number].row for number in on_row]
        with np.errstate(over="ignore"):
            for number, each in enumerate(hypotheses):
                points[number, self.kept] = np.nan_to_num(self.origin + each.point * self.unit)
                scales[number, self.kept] = np.nan_to_num(np.abs(each.scale) / self.unit)
        for place in self.kept if rows else ():
            points[on_row, place] = np.nan_to_num(self.instances.column(place)[rows], nan=self.fill[place])
        return points, scales

    def hypothesis(self, point: Doubles, scale: Doubles) -> Hypothesis:
        """A concept that is given in the data's units."""
        placed = _placed(point[self.kept], self.origin, self.unit)
        return Hypothesis(placed, scale[self.kept] * self.unit, np.nan)


def padded(values: Singles, rows: NDArray[np.integer]) -> Singles:
    """The given rows, repeated from the start up to a multiple of `LANES`."""
    rows = np.resize(rows, -(-len(rows) // LANES) * LANES)
    room = aligned(len(values) * len(rows)).reshape(len(values), len(rows))
    return values.take(rows, axis=1, out=room, mode="clip")  # the default mode would fill a copy first


def _without_outliers(column: Doubles, offsets: NDArray[np.int64], target: Mask) -> Doubles:
    """The values that lie nearer to the median than the first outlier. At least two of them differ.

    An outlier is far beyond the column's usual reach, and also far beyond the next nearer value, which a long
    tail is not. A column that is constant in most bags of both classes has no usual reach, and no outliers.
    """
    rising = np.sort(column[~np.isnan(column)])
    middle, distinct = rising[len(rising) // 2], rising[np.append(True, rising[1:] != rising[:-1])]
    with np.errstate(over="ignore"):
        distances, steps = np.abs(column - middle), np.sort(np.abs(distinct - middle))[1:]
        by_bag = np.fmax.reduceat(np.nan_to_num(distances), offsets[:-1])
        classes = (by_bag[target == side] for side in np.unique(target))
        reach = max(np.quantile(each, SETTINGS.usual_bags, method="lower") for each in classes)
        reach = max(reach, np.quantile(steps, SETTINGS.usual_values, method="lower")) if reach else np.inf
        far = steps[1:] > SETTINGS.outlier_reaches * reach
        leaps = steps[:-1][far & (steps[1:] > SETTINGS.outlier_leap * steps[:-1])]
    return column[distances <= leaps.min(initial=np.inf)]


def _placed(values: Doubles, origin: Doubles | float, unit: Doubles | float) -> Doubles:
    limit = np.sqrt(LARGEST)
    with np.errstate(over="ignore"):
        return np.clip((values - origin) / unit, -limit, limit)


def _distinct(values: Singles) -> tuple[Singles, NDArray[np.uint32]]:
    """The distinct rows in order of appearance, and each row's place among them.

    Rows are compared by a 64-bit hash, which spares sorting a copy of them.
    """
    hashes = np.zeros(values.shape[1], np.uint64)
    for column in values:
        hashes = (hashes ^ column.view(np.uint32)) * _ODD
        hashes ^= hashes >> np.uint64(29)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    rows, places = np.unique(first, return_inverse=True)
    return padded(values, rows), places[inverse].astype(np.uint32)


def make_maron(
    n_positive: int = 25, n_negative: int = 25, *, bag_size: int = 50, random_state: Any = None
) -> tuple[list[Doubles], NDArray[np.int64]]:
    """The artificial bags of Foulds & Frank, after Maron & Lozano-Pérez, and their labels: 1s, then 0s.

    Points are drawn uniformly from [0, 100]². A bag is positive when one of its points lies in the 5 × 5
    square around (50, 50). The paper fits this set with `normalize=False`.
    """
    if bag_size < 1 or min(n_positive, n_negative) < 0:
        raise ValueError("A bag needs at least one row, and the numbers of bags cannot be negative.")
    random = random_state if hasattr(random_state, "uniform") else np.random.RandomState(random_state)
    labels = np.repeat([1, 0], [n_positive, n_negative])
    bags = []
    for positive in labels.astype(bool):
        # Whole bags are drawn until one is positive. A negative one has its points in the target drawn again.
        bags.append(rows := random.uniform(0, 100, (bag_size, 2)))
        while (inside := (np.abs(rows - 50) <= 2.5).all(axis=1)).any() != positive:
            again = inside | positive
            rows[again] = random.uniform(0, 100, (again.sum(), 2))
    return bags, labels
