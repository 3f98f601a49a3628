"""Bags that might have been, on which a teacher shows a card what it has learnt."""

import numpy as np

from g3p.data.bags import Bags, Integers, offsets_of
from g3p.rules.node import Floats

_MOST_BAGS, _FEWEST_BAGS, _PER_REAL_BAG = 1500, 400, 20
_MOST_CELLS = 4_000_000
_TRADED = (0.1, 0.5)  # the share of a bag's rows, or of its own cells, that come from another
_LOST, _SWAPPED = 0.1, 0.15  # in a bag that trades no rows: of its rows, and of its measured cells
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
    row_odds = shares if bags.tabular else np.where(trading, 0, _SWAPPED)[owners[order]]
    cells = {}
    for column in bags.of_kind("number", "level", "text"):
        if column.scope == "bag":
            cells[column.name] = _swapped(both.own(column.name), shares, random)
        elif bags.tabular or (column.kind == "number" and _is_measured(bags.values(column.name))):
            cells[column.name] = _swapped(both.values(column.name), row_odds, random)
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


def _is_measured(cells: Floats) -> bool:
    return len(np.unique(cells[:: len(cells) // 10_000 + 1])) > _FEW_VALUES
