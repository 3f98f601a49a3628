"""Dividing cases into folds: stratified, by group, by time, or as the user says. No id is on both sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from g3p.arrays import Array, Integers, Mask, pd
from g3p.data.bags import Bags
from g3p.data.columns import NO_TIME
from g3p.data.ids import by_id, entities
from g3p.data.options import LABEL_END
from g3p.data.stored import factorize
from g3p.data.times import ticks_on
from g3p.errors import DataError, G3PError
from g3p.records import Record
from g3p.tasks import task_of_labels

_NEVER_TESTED = -1
_LATEST_SHARE = 0.2

Codes = NDArray[np.signedinteger]


class Split(Record, eq=False):
    """One fold of one repeat, both counted from 0."""

    repeat: int
    fold: int
    assignment: Codes  # per case, its fold in this repeat
    seed: int  # for a learner that has none of its own
    early: Mask | None = None  # by time: only these cases are trained on
    late: Mask | None = None  # and only these are tested

    @property
    def test(self) -> Codes:
        return np.flatnonzero((self.assignment == self.fold) & (self.late is None or self.late))

    @property
    def train(self) -> Codes:
        return np.flatnonzero((self.assignment != self.fold) & (self.early is None or self.early))


def make_splits(
    y: Array,
    *,
    folds: int,
    repeats: int = 1,
    seed: int = 0,
    bags: Bags | None = None,
    groups: Any = None,
    fold_ids: Any = None,
    by_time: bool = False,
) -> list[Split]:
    """The splits of every repeat. A repeat does not depend on how many follow, so a study can be extended.

    `y` is what the folds should share evenly; it, `groups` and `fold_ids` have a value per case. `bags` gives
    the ids and the times. Fold ids and time each fix one repeat.
    """
    if fold_ids is not None and (groups is not None or by_time):
        other = "a split by time" if by_time else "groups"
        raise G3PError(f"Give {other} or a fold column, not both: a fold column already fixes the split.")
    if folds < 2 or repeats < 1:
        raise G3PError(f"Cross-validation needs at least 2 folds and 1 repeat, not {folds} and {repeats}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise G3PError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
    ids = np.arange(len(y)) if bags is None else entities(bags.ids)
    classes, (units, unit_name), early, late = factorize(y)[0], units_of(ids, groups), None, None
    streams = [np.random.default_rng([seed, repeat]) for repeat in range(repeats)]
    if fold_ids is not None:
        assignments = [_as_given(fold_ids, ids)]
    elif by_time:
        ((early, late),) = _periods(bags, [_LATEST_SHARE])
        assignments = [_latest(classes, units, late, folds, streams[0])]
    elif (found := units.max() + 1) < folds:
        raise DataError(f"{folds} folds need at least {folds} {unit_name}, and the data has {found}.")
    else:
        deal = _stratified if groups is None else _grouped
        assignments = [deal(classes, units, folds, stream) for stream in streams]
    return [
        Split(repeat, fold, assignment, _seed(seed, repeat, fold), early, late)
        for repeat, assignment in enumerate(assignments)
        for fold in range(assignment.max() + 1)
    ]


@dataclass
class EntityKFold:
    """Stratified folds for scikit-learn's `cv=`, in which the cases of one id stay together.

    So do those of one group, if `split` is given `groups`. A numeric label is stratified by its fifths.
    """

    n_splits: int = 5
    random_state: int = 0

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Bags, y: Any = None, groups: Any = None) -> Iterator[tuple[Codes, Codes]]:
        if not isinstance(X, Bags):
            raise DataError("EntityKFold takes the ids from Bags, which g3p.read gives.")
        labels, groups = _by_position(X, y), by_id(X, groups)
        strata = (task := task_of_labels(labels)).strata(task.encode(labels))
        for split in make_splits(strata, folds=self.n_splits, seed=self.random_state, bags=X, groups=groups):
            yield split.train, split.test


@dataclass
class TimeSplit:
    """Folds for scikit-learn's `cv=`, which each test on one period and train on earlier cases.

    The cases are divided by their as-of, or else their last row, into `n_splits` + 1 periods of about equal
    size. A case is not trained on if its label was still open when the test period began. That is told by
    a column `label_end` in the bag table.
    """

    n_splits: int = 3

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Bags, y: Any = None, groups: Any = None) -> Iterator[tuple[Codes, Codes]]:
        if self.n_splits < 1:
            raise G3PError(f"n_splits must be 1 or more, not {self.n_splits}.")
        _by_position(X, y)
        for train, test in _periods(X, np.arange(self.n_splits, 0, -1) / (self.n_splits + 1)):
            yield np.flatnonzero(train), np.flatnonzero(test)


def _by_position(bags: Bags, y: Any) -> Array:
    if by_id(bags, y) is not y:
        raise DataError("scikit-learn takes labels by position, and these are by id. Pass y.loc[bags.ids].")
    return np.zeros(len(bags), bool) if y is None else np.asarray(y)


def units_of(ids: Array, groups: Any) -> tuple[Codes, str]:
    """For each case, a number that it shares with those that must stay with it; and what those are called."""
    owners = factorize(entities(ids))[0]
    if groups is None:
        return owners, "ids" if owners.max() + 1 < len(ids) else "cases"
    members = _codes(groups, len(ids), "group")
    firsts, size = members[np.unique(owners, return_index=True)[1]], members.max() + 1
    links = scipy.sparse.coo_array((np.ones(len(ids)), (members, firsts[owners])), shape=(size, size))
    count, joined = scipy.sparse.csgraph.connected_components(links, directed=False)  # by ids in two groups
    return joined.astype(np.intp)[members], "groups" if count == size else "groups that share no id"


def _periods(bags: Any, later_shares: Any) -> Iterator[tuple[Mask, Mask]]:
    """For each period, the cases whose labels were known when it began, and its own cases.

    The periods begin where about these falling shares of the cases follow. One time is never parted.
    """
    if not isinstance(bags, Bags) or bags.time is None:
        raise DataError("A split by time needs a time column. Name it with --time.")
    times, counts = np.unique(bags.ends, return_counts=True)
    if len(times) <= (count := len(later_shares)):
        have = "all have the same" if len(times) == 1 else f"have only {len(times)}"
        raise DataError(f"A split by time needs cases of {count + 1} different times, and these {have}.")
    later, places = 1 - counts.cumsum()[:-1] / len(bags), [0]
    for done, share in enumerate(later_shares, 1):
        free = later[places[-1] : len(later) - count + done]  # each later period needs a time of its own
        places.append(places[-1] + 1 + int(np.abs(free - share).argmin()))
    known_from = _label_ends(bags)
    for start, stop in zip(times[places[1:]], [*times[places[2:]], times[-1] + 1], strict=True):
        if not (known := (bags.ends < start) & (known_from <= start)).any():
            raise DataError(
                f"No label is known by {bags.time.clock.shown(start)}, when the test period begins. A split "
                "by time needs cases whose as-of times lie further apart than the label looks ahead."
            )
        yield known, (start <= bags.ends) & (bags.ends < stop)


def _label_ends(bags: Any) -> Integers:
    """When each case's label was known, as far as the bag table says. One with no such time never was."""
    for column in (each for each in bags.exclusions if each.name.casefold() == LABEL_END):
        values = column.decoded(bags.feature(column.name))
        ticks: Any = ticks_on(bags.time.clock, column.name, values, sure=True)
        return np.where(ticks == NO_TIME, np.iinfo(np.int64).max, ticks)
    return bags.ends


def _seed(seed: int, repeat: int, fold: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(repeat, fold)).generate_state(1)[0] >> 1)


def _stratified(classes: Codes, units: Codes, folds: int, rng: np.random.Generator) -> Codes:
    """Deal shuffled units like cards, by their rarest class. Unlike StratifiedKFold, it can leave one out."""
    rarest_first = np.argsort(np.bincount(classes)[classes], kind="stable")
    suits = classes[rarest_first[np.unique(units[rarest_first], return_index=True)[1]]]
    order = np.lexsort((rng.permutation(len(suits)), suits))
    return (np.argsort(order) % folds)[units]


def _latest(classes: Codes, units: Codes, late: Mask, folds: int, rng: np.random.Generator) -> Codes:
    """One fold; but where units have early cases too, several, so that each can be kept from its own past."""
    tested, members = np.unique(units[late], return_inverse=True)
    folds = folds if np.isin(units[~late], tested).any() else 1
    by_unit = np.full(units.max() + 1, _NEVER_TESTED)
    by_unit[units[late]] = _stratified(classes[late], members, folds, rng)
    return by_unit[units]


def _grouped(classes: Codes, groups: Codes, folds: int, rng: np.random.Generator) -> Codes:
    """The largest groups first, each to the fold that has least of its classes, or else the smallest."""
    shares = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(shares, (groups, classes), 1 / np.bincount(classes)[classes])
    filled, fold_of = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), np.intp)
    for group in np.lexsort((rng.permutation(len(shares)), -np.bincount(groups))):
        fold_of[group] = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
        filled[fold_of[group]] += shares[group]
    return fold_of[groups]


def _as_given(fold_ids: Any, ids: Array) -> Codes:
    """Each value is a test fold in turn; but the pair `train` and `test` is a single split."""
    codes = _codes(fold_ids, len(ids), "fold")
    if (parted := pd.Series(codes).groupby(ids).nunique() > 1).any():
        raise DataError(
            f"The id {str(parted.idxmax())!r} is in two of the folds given, which would leak from training "
            "into the test. Give all of an id's cases one fold, or use --split-by-time."
        )
    words = np.array([str(value).casefold() for value in fold_ids])
    if set(words) == {"train", "test"}:
        return np.where(words == "test", 0, _NEVER_TESTED)
    if codes.max() == 0:
        raise DataError("Every case is in the same fold, which leaves none to train on.")
    return codes


def _codes(values: Any, n_cases: int, kind: str) -> Codes:
    """Number the distinct values in their natural order, so that the user's fold 10 follows their fold 9."""
    if np.shape(values) != (n_cases,):
        raise DataError(f"There are {n_cases} cases, but the {kind}s have the shape {np.shape(values)}.")
    codes, distinct = factorize(np.asarray(values, dtype=object))
    if (codes < 0).any():
        raise DataError(f"Case number {np.argmin(codes) + 1} has no {kind}.")
    texts = pd.Series(distinct).astype(str)
    order = np.lexsort((texts.to_numpy(str), pd.to_numeric(texts, errors="coerce")))
    return np.argsort(order)[codes]
