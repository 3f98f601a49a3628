"""The space in which concepts are sought, and the way between it and the data's own units."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd.kernels import LARGEST, Doubles, Singles, Task
from dd.table import Table

Normalize = bool | Literal["robust"]

LANES = 32  # rows are padded to a multiple of this, so that vector loops leave no remainder
FAR, LEAP = (
    4,
    2,
)  # an outlier's least distance from the median, in usual reaches and in the next nearer cell's
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Hypothesis(NamedTuple):
    """A concept in the units of a `Space`."""

    point: Doubles
    scale: Doubles
    loss: float  # the weighted negative log-likelihood
    row: int | None = None  # the row of the data that the point lies on, if any


@dataclass(frozen=True, eq=False)
class Concept:
    """A point and a scaling in the data's units, with one entry for each column.

    A row belongs to it with probability exp(−Σ (scale × (cell − point))²). In a nominal column the point is
    a level's code, and cell − point counts as 1 for any other level.
    """

    point: Doubles
    scale: Doubles
    row: int | None = None  # the training row that it is centred on, counted through all bags from 0


@dataclass(frozen=True, eq=False)
class Space:
    """Training rows with missing cells filled, constant columns left out and repeated rows stored once."""

    table: Table
    fill: Doubles  # per column of the data: the mean, or the commonest level
    kept: NDArray[np.intp]  # the columns of the data that vary; the fields below have one entry for each
    origin: Doubles
    unit: Doubles
    caps: Singles
    cells: Singles
    members: NDArray[np.uint32]

    @classmethod
    def of(cls, table: Table, target: NDArray[np.bool_], normalize: Normalize = "robust") -> "Space":
        """With `normalize`, each numeric column spans [0, 1]; if "robust", all but its outliers do."""
        nominal = np.array([levels is not None for levels in table.levels], dtype=bool)
        fill, origin, unit = np.zeros(len(nominal)), np.zeros(len(nominal)), np.ones(len(nominal))
        cells, kept = np.empty((len(nominal), table.offsets[-1]), np.float32), list[int]()
        for place in range(len(nominal)):
            column = table.column(place)
            present = column[~np.isnan(column)]
            if not len(present) or (low := present.min()) == (high := present.max()):
                fill[place] = present[0] if len(present) else 0
                continue
            if nominal[place]:
                fill[place] = np.bincount(present.astype(np.intp)).argmax()
            else:
                if normalize == "robust":
                    present = _without_outliers(column, table.offsets, target)
                    low, high = present.min(), present.max()
                fill[place], origin[place] = np.clip((present / len(present)).sum(), low, high), low
                unit[place] = min(float(high) - float(low), np.finfo(float).max) if normalize else 1
            cells[len(kept)] = _placed(filled(column, fill[place]), origin[place], unit[place])
            kept.append(place)
        caps = np.where(nominal[kept], 1, LARGEST).astype(np.float32)
        distinct, members = _distinct(cells[: len(kept)])
        return cls(table, fill, np.array(kept, np.intp), origin[kept], unit[kept], caps, distinct, members)

    def task(
        self, target: NDArray[np.bool_], weights: Doubles, *, noisy_or: bool = True, one_sided: bool = False
    ) -> Task:
        offsets, target, weights = self.table.offsets.copy(), target.copy(), weights.astype(np.float64)
        return Task(self.cells, self.caps, self.members, offsets, target, weights, noisy_or, one_sided)

    def concepts(self, hypotheses: list[Hypothesis]) -> list[Concept]:
        """Translate to the data's units. A point on a row takes that row's own cells, free of rounding."""
        points = np.tile(self.fill, (len(hypotheses), 1))
        scales = np.zeros_like(points)
        on_row = [number for number, each in enumerate(hypotheses) if each.row is not None]
        rows = [hypotheses[number].row for number in on_row]
        with np.errstate(over="ignore"):
            for number, each in enumerate(hypotheses):
                points[number, self.kept] = np.nan_to_num(self.origin + each.point * self.unit)
                scales[number, self.kept] = np.nan_to_num(np.abs(each.scale) / self.unit)
        for place in self.kept if rows else ():
            points[on_row, place] = filled(self.table.column(place)[np.array(rows)], self.fill[place])
        return list(map(Concept, points, scales, (self.table.number(each.row) for each in hypotheses)))

    def hypothesis(self, concept: Concept) -> Hypothesis:
        point = _placed(concept.point[self.kept], self.origin, self.unit)
        return Hypothesis(point, concept.scale[self.kept] * self.unit, np.nan, concept.row)


def filled(column: Doubles, fill: float) -> Doubles:
    return np.where(np.isnan(column), fill, column)


def padded(cells: Singles, rows: NDArray[np.integer]) -> Singles:
    """The given rows, repeated from the start up to a multiple of `LANES`."""
    return cells.take(np.resize(rows, -(-len(rows) // LANES) * LANES), axis=1)


def _without_outliers(column: Doubles, offsets: NDArray[np.int64], target: NDArray[np.bool_]) -> Doubles:
    """The cells, of at least two values, up to the first far one that a gap parts from all nearer ones.

    A long tail has no such gap. The usual reach takes in four in five of the distinct values, so that a code
    such as 99999 counts only once, and three in four of either class's bags, since a far cell that marks a
    class is the very thing sought. A column that is flat in that many bags has too little to judge by.
    """
    rising = np.sort(column[~np.isnan(column)])
    middle, distinct = rising[len(rising) // 2], rising[np.append(True, rising[1:] != rising[:-1])]
    with np.errstate(over="ignore"):
        distances, steps = np.abs(column - middle), np.sort(np.abs(distinct - middle))[1:]
        by_bag = np.fmax.reduceat(np.nan_to_num(distances), offsets[:-1])
        reach = max(np.quantile(by_bag[target == side], 0.75, method="lower") for side in np.unique(target))
        reach = max(reach, np.quantile(steps, 0.8, method="lower")) if reach else np.inf
        leaps = steps[:-1][(steps[1:] > FAR * reach) & (steps[1:] > LEAP * steps[:-1])]
    return column[distances <= leaps.min(initial=np.inf)]


def _placed(cells: Doubles, origin: Doubles | float, unit: Doubles | float) -> Doubles:
    with np.errstate(over="ignore"):
        return np.clip((cells - origin) / unit, -np.sqrt(LARGEST), np.sqrt(LARGEST))


def _distinct(cells: Singles) -> tuple[Singles, NDArray[np.uint32]]:
    """The distinct rows in order of appearance, and each row's place among them.

    Rows are compared by a 64-bit hash, which spares sorting a copy of them.
    """
    hashes = np.zeros(cells.shape[1], np.uint64)
    for column in cells:
        hashes = (hashes ^ column.view(np.uint32)) * _ODD
        hashes ^= hashes >> np.uint64(29)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    rows, places = np.unique(first, return_inverse=True)
    return padded(cells, rows), places[inverse].astype(np.uint32)
