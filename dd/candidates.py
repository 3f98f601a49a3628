"""The rows of positive bags as candidates for a concept's point: choosing them, and scanning them."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dd import kernels
from dd.kernels import Doubles, Singles, Task
from dd.space import LANES, padded
from dd.table import rows_of

Rows = NDArray[np.intp]
Map = Callable[..., Iterator[Any]]

MAX_PAIRS = 2**28  # of a candidate and a row, in one scan
MIN_CANDIDATES = 1024  # however many rows there are
FEW_CANDIDATES = 256  # the same for a brief scan
EXP_COST = 32  # a row's probability takes as long as reading this many cells
KEPT_GAINS = 2**26  # the most entries, of four bytes, in a scan that is kept
BLOCK_GAINS = 2**24  # the same for one block of a scan
BLOCK_CELLS = 2**15  # a block's candidates should stay in the processor's cache

logger = logging.getLogger(__name__)


def candidate_limit(task: Task, max_candidates: int | None = None, *, kept: bool = False) -> int:
    """The limit given, or one that keeps a scan's time linear in the rows and its memory bounded."""
    if max_candidates is not None:
        return max_candidates
    limit = max(MAX_PAIRS // len(task.members), MIN_CANDIDATES)
    return min(limit, max(KEPT_GAINS // len(task.target), LANES)) if kept else limit


def brief_limit(task: Task, cells: int) -> int:
    """A limit for a scan that should read about so many cells, but that still has room for a typical bag."""
    least = np.clip(np.median(np.diff(task.offsets)), FEW_CANDIDATES, MIN_CANDIDATES)
    return int(max(cells // (len(task.members) * (len(task.caps) + EXP_COST)), least))


def distinct_rows(task: Task, bags: NDArray[np.intp]) -> Rows:
    """The rows of the given bags, in that order, less those that repeat an earlier one."""
    rows = rows_of(task.offsets, bags)
    return rows[np.sort(np.unique(task.members[rows], return_index=True)[1])]


def candidate_rows(task: Task, limit: int, random: np.random.RandomState) -> tuple[Rows, bool]:
    """The distinct rows of the positive bags, or a sample of them; and whether it is a sample.

    Half of a sample is whole bags, since each is sure to hold a row of the concept, however rare those are.
    The rest is drawn row by row, for variety.
    """
    bags = np.flatnonzero(task.target)
    rows = distinct_rows(task, bags)
    if len(rows) <= limit:
        return rows, False
    drawn = distinct_rows(task, random.permutation(bags))
    owners = np.searchsorted(task.offsets, drawn, "right")
    whole = np.flatnonzero(owners == owners[limit // 2])[-1] + 1
    ordered = np.concatenate([random.permutation(drawn[:whole]), random.permutation(drawn[whole:])])
    return np.sort(ordered[:limit]), True


def announce_sample(limit: int) -> None:
    logger.info(f"The data is large, so a sample of {limit:,} rows is tried as the centre of a concept.")


def scan_blocks(task: Task, rows: Rows, scale: Doubles, spread: Map = map) -> Iterator[Singles]:
    """`kernels.scan` of the rows, block by block. The blocks do not depend on how they are `spread`."""
    fitting = min(BLOCK_GAINS // len(task.target), max(BLOCK_CELLS // max(len(scale), 1), 4 * LANES))
    size = max(fitting // LANES, 1) * LANES

    def block(start: int) -> Singles:
        members = task.members[rows[start : start + size]]
        return np.ascontiguousarray(kernels.scan(task, padded(task.cells, members), scale)[:, : len(members)])

    return spread(block, range(0, len(rows), size))


def log_densities(blocks: Iterator[Singles] | list[Singles], weights: Doubles) -> Doubles:
    """Per candidate of a scan, the logarithm of its diverse density: its weighted log-likelihood."""
    return np.concatenate([kernels.weighted_sum(gains, weights) for gains in blocks])
