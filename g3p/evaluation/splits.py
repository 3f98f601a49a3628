"""Dividing cases into folds: stratified, by group, by time, or as the user says. No id is on both sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold

from g3p.data.bags import Bags
from g3p.data.class_names import is_numeric
from g3p.data.clock import NO_TIME, Ticks
from g3p.data.ids import entities
from g3p.data.options import LABEL_END
from g3p.data.times import ticks_on
from g3p.errors import DataError, G3PError

NEVER_TESTED = -1
LATEST_SHARE = 0.2

Codes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Split:
    """One fold of one repeat, both counted from 0."""

    repeat: int
    fold: int
    assignment: Codes  # per case, its fold in this repeat
    seed: int  # for a learner that has none of its own
    late: NDArray[np.bool_] | None = None  # by time: only these cases are tested
    early: NDArray[np.bool_] | None = None  # and only these are trained on

    @property
    def test(self) -> Codes:
        return np.flatnonzero((self.assignment == self.fold) & (self.late is None or self.late))

    @property
    def train(self) -> Codes:
        return np.flatnonzero((self.assignment != self.fold) & (self.early is None or self.early))


def make_splits(
    y: NDArray[Any],
    *,
    folds: int,
    repeats: int,
    seed: int,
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
    classes, units, late, early = pd.factorize(y)[0], units_of(ids, groups), None, None
    streams = [np.random.default_rng([seed, repeat]) for repeat in range(repeats)]
    if fold_ids is not None:
        assignments = [_as_given(fold_ids, ids)]
    elif by_time:
        late = _times(bags) >= _starts(_times(bags), [LATEST_SHARE])[0]
        early = _known_before(bags, late)
        assignments = [_deal_latest(classes, units, late, folds, streams[0])]
    else:
        if (found := units.max() + 1) < folds:
            name = unit_name(units, groups)
            raise DataError(f"{folds} folds need at least {folds} {name}, and the data has {found}.")
        deal = _stratified if groups is None else _grouped
        assignments = [deal(classes, units, folds, stream) for stream in streams]
    return [
        Split(repeat, fold, assignment, _seed(seed, repeat, fold), late, early)
        for repeat, assignment in enumerate(assignments)
        for fold in range(assignment.max() + 1)
    ]


class EntityKFold(BaseCrossValidator):
    """Stratified folds of `Bags`, for scikit-learn's `cv=`, in which the cases of one id stay together.

    So do those of one group, if `split` is given `groups`. A numeric label is stratified by its fifths.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, n_splits: int = 5, *, random_state: int = 0) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Bags, y: Any = None, groups: Any = None) -> Iterator[tuple[Codes, Codes]]:
        if not isinstance(X, Bags):
            raise DataError("EntityKFold takes the ids from Bags, which g3p.read gives.")
        strata = np.zeros(len(X), int) if y is None else np.asarray(y)
        if is_numeric(strata):
            strata = np.searchsorted(np.quantile(strata, [0.2, 0.4, 0.6, 0.8]), strata)
        design: dict[str, Any] = {"folds": self.n_splits, "repeats": 1, "seed": self.random_state}
        yield from ((each.train, each.test) for each in make_splits(strata, bags=X, groups=groups, **design))


class TimeSplit(BaseCrossValidator):
    """Folds of `Bags`, for scikit-learn's `cv=`, that each test on one period and train on earlier cases.

    The cases are divided by their as-of, or else their last row, into `n_splits` + 1 periods of about equal
    size. A case is not trained on if its label was still open when the test period began. That is told by
    a column `label_end` in the bag table, or by `horizon`: a length such as "60 days", or a plain number.
    """

    def __init__(self, n_splits: int = 3, *, horizon: Any = None) -> None:
        self.n_splits, self.horizon = n_splits, horizon

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Bags, y: Any = None, groups: Any = None) -> Iterator[tuple[Codes, Codes]]:
        if self.n_splits < 1:
            raise G3PError(f"n_splits must be 1 or more, not {self.n_splits}.")
        times = _times(X)
        starts = _starts(times, np.arange(self.n_splits, 0, -1) / (self.n_splits + 1))
        for start, stop in zip(starts, [*starts[1:], times.max() + 1], strict=True):
            test = (start <= times) & (times < stop)
            yield np.flatnonzero(_known_before(X, test, self.horizon)), np.flatnonzero(test)


def units_of(ids: NDArray[Any], groups: Any) -> Codes:
    """For each case, a number that it shares with those of its id or group, which must stay together."""
    owners = pd.factorize(entities(ids))[0]
    if groups is None:
        return owners
    members = _codes(groups, len(ids), "group")
    firsts = members[np.unique(owners, return_index=True)[1]]  # an id in two groups makes them one
    links = coo_array((np.ones(len(ids)), (members, firsts[owners])), shape=(members.max() + 1,) * 2)
    return connected_components(links, directed=False)[1].astype(np.intp)[members]


def unit_name(units: Codes, groups: Any) -> str:
    if groups is not None:
        return "groups" if units.max() + 1 == len(set(groups)) else "groups that share no id"
    return "ids" if units.max() + 1 < len(units) else "cases"


def _seed(seed: int, repeat: int, fold: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(repeat, fold)).generate_state(1)[0] >> 1)


def _stratified(classes: Codes, units: Codes, folds: int, rng: np.random.Generator) -> Codes:
    """Deal shuffled units like cards, by their rarest class. Unlike StratifiedKFold, it can leave one out."""
    rarest_first = np.argsort(np.bincount(classes)[classes], kind="stable")
    suits = classes[rarest_first[np.unique(units[rarest_first], return_index=True)[1]]]
    order = np.lexsort((rng.permutation(len(suits)), suits))
    return (np.argsort(order) % folds)[units]


def _times(bags: Any) -> Ticks:
    if not isinstance(bags, Bags) or bags.time is None:
        raise DataError("A split by time needs a time column. Name it with --time.")
    return bags.ends


def _starts(times: Ticks, later_shares: Any) -> list[int]:
    """Rising times from which about these shares of the cases follow. Cases of one time are never parted."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) <= len(later_shares):
        have = "all have the same" if len(distinct) == 1 else f"have only {len(distinct)}"
        raise DataError(
            f"A split by time needs cases of {len(later_shares) + 1} different times, and these {have}."
        )
    later, places = 1 - counts.cumsum()[:-1] / len(times), [0]
    for left, share in zip(range(len(later_shares) - 1, -1, -1), later_shares, strict=True):
        places.append(places[-1] + 1 + int(np.abs(later[places[-1] : len(later) - left] - share).argmin()))
    return distinct[places[1:]].tolist()


def _known_before(bags: Any, test: NDArray[np.bool_], horizon: Any = None) -> NDArray[np.bool_]:
    """The cases whose labels were known when the first of the `test` cases was judged."""
    clock, start, ends = bags.time.clock, bags.ends[test].min(), bags.ends
    if horizon is not None:
        if clock.dated == isinstance(horizon, int | float | np.number):
            wanted = 'a length such as "60 days"' if clock.dated else "a plain number, as the times are"
            raise G3PError(f"The horizon must be {wanted}, not {horizon!r}.")
        ends = ends + clock.ticks(pd.Timedelta(horizon).total_seconds() if clock.dated else horizon)
    for name, values in bags.excluded_features.items():
        if name.casefold() == LABEL_END and (ticks := ticks_on(clock, name, values, sure=True)) is not None:
            ends = np.where(ticks == NO_TIME, start + 1, np.maximum(ends, ticks))
    if not (known := (bags.ends < start) & (ends <= start)).any():
        raise DataError(
            f"No label is known by {clock.shown(start)}, when the test period begins. A split by time needs "
            "cases whose as-of times lie further apart than the label looks ahead."
        )
    return known


def _deal_latest(
    classes: Codes, units: Codes, late: NDArray[np.bool_], folds: int, rng: np.random.Generator
) -> Codes:
    """One fold; but where units have early cases too, several, so that each can be kept from its own past."""
    tested, members = np.unique(units[late], return_inverse=True)
    folds = folds if np.isin(units[~late], tested).any() else 1
    by_unit = np.full(units.max() + 1, NEVER_TESTED)
    by_unit[units[late]] = _stratified(classes[late], members, folds, rng)
    return by_unit[units]


def _grouped(classes: Codes, groups: Codes, folds: int, rng: np.random.Generator) -> Codes:
    if groups.max() + 1 == folds:
        return groups
    # If a class has fewer cases than there are folds, the splitter warns or refuses, so balance sizes only.
    strata = classes if np.bincount(classes).min() >= folds else np.zeros_like(classes)
    shuffled = rng.permutation(groups.max() + 1)[groups]  # before 1.8, its own shuffle loses the strata
    assignment = np.empty_like(classes)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(folds).split(strata, strata, shuffled)):
        assignment[test] = fold
    return np.unique(assignment, return_inverse=True)[1]  # it can leave a fold empty


def _as_given(fold_ids: Any, ids: NDArray[Any]) -> Codes:
    """Each value is a test fold in turn; but the pair `train` and `test` is a single split."""
    codes = _codes(fold_ids, len(ids), "fold")
    if (parted := pd.Series(codes).groupby(ids).nunique() > 1).any():
        raise DataError(
            f"The id {str(parted.idxmax())!r} is in two of the folds given, which would leak from training "
            "into the test. Give all of an id's cases one fold, or use --split-by-time."
        )
    words = np.array([str(value).casefold() for value in fold_ids])
    if set(words) == {"train", "test"}:
        return np.where(words == "test", 0, NEVER_TESTED)
    if codes.max() == 0:
        raise DataError("Every case is in the same fold, which leaves none to train on.")
    return codes


def _codes(values: Any, n_cases: int, kind: str) -> Codes:
    """Number the distinct values in their natural order, so that the user's fold 10 follows their fold 9."""
    if np.shape(values) != (n_cases,):
        raise DataError(f"There are {n_cases} cases, but the {kind}s have the shape {np.shape(values)}.")
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    if (codes < 0).any():
        raise DataError(f"Case number {np.argmin(codes) + 1} has no {kind}.")
    texts = pd.Series(distinct).astype(str)
    order = np.lexsort((texts.to_numpy(str), pd.to_numeric(texts, errors="coerce")))
    return np.argsort(order)[codes]
