"""Bags that might have been, on which a teacher shows a card what it has learnt."""

import numpy as np

from g3p.data.bags import Bags
from g3p.data.ranges import Integers, offsets_of
from g3p.rules.rounding import Floats

_MOST_BAGS, _FEWEST_BAGS, _PER_REAL_BAG = 1500, 400, 20
_MOST_CELLS = 4_000_000
_TRADED = (0.1, 0.5)  # the share of a bag's rows, or of its own cells, that come from another
_LOST = 0.1  # of its rows, in a bag that trades none
_SWAPPED, _RIVALS = 0.5, 100  # of a row's measured cells, for those of the nearest of so many other rows
_FEW_VALUES = 12  # a column with no more is a code or a count, which makes no sense in another row


def with_made_up(bags: Bags, weights: Floats, random: np.random.Generator) -> tuple[Bags, Integers]:
    """The bags followed by made-up ones, and for each the real bag that it takes after."""
    affordable = _MOST_CELLS * len(bags) // max(bags.n_rows * len(bags.columns), 1)
    count = min(int(np.clip(affordable, _FEWEST_BAGS, _MOST_BAGS)), _PER_REAL_BAG * len(bags))
    parents, partners = _drawn(weights, count, random), _drawn(weights, count, random)
    shares = random.uniform(*_TRADED, count)
    trading = (np.arange(count) % 2 == 1) & (not bags.tabular)
    own, owners = _some_rows(bags, parents, 1 - np.where(trading, shares, _LOST), random, keep_one=True)
    lent, borrowers = _some_rows(bags, partners, trading * shares, random, keep_one=False)
    owners = np.append(owners, borrowers)
    order = np.argsort(owners, kind="stable")
    like = np.append(np.arange(len(bags)), parents)
    both = bags.regrouped(
        np.append(np.arange(bags.n_rows), np.append(own, lent)[order]),
        np.append(bags.sizes, np.bincount(owners, minlength=count)),
        like,
    )
    cells = {
        column.name: _swapped(
            (both.feature if column.scope == "bag" else both.values)(column.name), shares, random
        )
        for column in bags.of_kind("number", "level", "text")
        if column.scope == "bag" or bags.tabular
    }
    numeric = (column.name for column in bags.of_kind("number") if column.name not in cells)
    measured = {name: both.values(name) for name in numeric if _is_measured(bags.values(name))}
    cells |= _blurred(measured, bags.owners[np.append(own, lent)[order]], random)
    return both.with_cells(cells), like


def _drawn(weights: Floats, count: int, random: np.random.Generator) -> Integers:
    """Bags in proportion to their weights, as evenly as can be."""
    bounds = np.cumsum(weights) / weights.sum()
    return random.permutation(np.searchsorted(bounds[:-1], (np.arange(count) + random.random()) / count))


def _some_rows(
    bags: Bags, chosen: Integers, odds: Floats, random: np.random.Generator, *, keep_one: bool
) -> tuple[Integers, Integers]:
    """Rows of each chosen bag, taken with its odds; and for each row, its place in `chosen`."""
    sizes = bags.sizes[chosen]
    owners = np.repeat(np.arange(len(chosen)), sizes)
    within = np.arange(len(owners)) - offsets_of(sizes)[owners]
    taken = random.random(len(owners)) < odds[owners]
    if keep_one:
        taken |= within == (random.random(len(chosen)) * sizes).astype(np.int64)[owners]
    return (bags.offsets[chosen][owners] + within)[taken], owners[taken]


def _swapped(cells: np.ndarray, odds: Floats, random: np.random.Generator) -> np.ndarray:
    """The last cells, one for each of the odds, give way with those odds to any of the cells before them."""
    real = len(cells) - len(odds)
    places = real + np.flatnonzero(random.random(len(odds)) < odds)
    cells[places] = cells[random.integers(real, size=len(places))]
    return cells


def _blurred(columns: dict[str, Floats], sources: Integers, random: np.random.Generator) -> dict[str, Floats]:
    """The last rows, which came from the bags in `sources`, take some cells of a like row of another bag.

    A row at random would make one that could never occur, about which a teacher knows nothing.
    """
    if not columns or not len(sources):
        return columns
    rows = np.column_stack([cells[-len(sources) :] for cells in columns.values()])
    places = np.column_stack([_ranks(column) for column in rows.T])
    donors = np.empty(len(rows), np.intp)
    for some in np.array_split(random.permutation(len(rows)), len(rows) // (2 * _RIVALS) + 1):
        rivals = random.integers(len(rows), size=_RIVALS)
        distances = (places[rivals] ** 2).sum(axis=1) - 2 * places[some] @ places[rivals].T
        distances[sources[some, None] == sources[rivals]] = np.inf
        donors[some] = rivals[distances.argmin(axis=1)]
    for cells, last in zip(columns.values(), rows.T, strict=True):
        cells[-len(rows) :] = np.where(random.random(len(rows)) < _SWAPPED, last[donors], last)
    return columns


def _ranks(cells: Floats) -> np.ndarray:
    """Roughly, from 0 to 1. A gap ranks last."""
    marks = np.sort(cells[:: len(cells) // _RIVALS + 1])
    return (marks.searchsorted(cells) / len(marks)).astype(np.float32)


def _is_measured(cells: Floats) -> bool:
    return len(np.unique(cells[:: len(cells) // 10_000 + 1])) > _FEW_VALUES
