"""Dealing bags into folds: stratified, by group, or as the user says."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from g3p.errors import DataError, G3PError

NEVER_TESTED = -1


@dataclass(frozen=True, eq=False)
class Split:
    """One fold of one repeat, both counted from 0."""

    repeat: int
    fold: int
    assignment: NDArray[np.intp]  # per bag, its fold in this repeat
    seed: int  # for a learner that has none of its own

    @property
    def test(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.assignment == self.fold)

    @property
    def train(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.assignment != self.fold)


def make_splits(
    y: NDArray[Any], *, folds: int, repeats: int, seed: int, groups: Any = None, fold_ids: Any = None
) -> list[Split]:
    """The splits of every repeat. A repeat does not depend on how many follow, so a study can be extended.

    `groups` and `fold_ids` have a value per bag. Fold ids fix one repeat, whatever `folds` and `repeats` are.
    """
    if groups is not None and fold_ids is not None:
        raise G3PError("Give groups or a fold column, not both: a fold column already fixes the split.")
    if folds < 2 or repeats < 1:
        raise G3PError(f"Cross-validation needs at least 2 folds and 1 repeat, not {folds} and {repeats}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise G3PError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
    if fold_ids is not None:
        assignments = [_as_given(fold_ids, len(y))]
    else:
        classes = pd.factorize(y)[0]
        members = None if groups is None else _codes(groups, len(y), "group")
        streams = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
        assignments = [_deal(classes, members, folds, stream) for stream in streams]
    return [
        Split(repeat, fold, assignment, _seed(seed, repeat, fold))
        for repeat, assignment in enumerate(assignments)
        for fold in range(assignment.max() + 1)
    ]


def _seed(seed: int, repeat: int, fold: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(repeat, fold)).generate_state(1)[0] >> 1)


def _deal(
    classes: NDArray[np.intp], groups: NDArray[np.intp] | None, folds: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    units, name = (len(classes), "bags") if groups is None else (groups.max() + 1, "groups")
    if units < folds:
        raise DataError(f"{folds} folds need at least {folds} {name}, and the data has {units}.")
    return _stratified(classes, folds, rng) if groups is None else _grouped(classes, groups, folds, rng)


def _stratified(classes: NDArray[np.intp], folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Deal shuffled bags like cards, class by class. Unlike StratifiedKFold, this can leave one out."""
    order = np.lexsort((rng.permutation(len(classes)), classes))
    return np.argsort(order) % folds


def _grouped(
    classes: NDArray[np.intp], groups: NDArray[np.intp], folds: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    if groups.max() + 1 == folds:
        return groups
    # Where a class has fewer bags than there are folds, the splitter warns or refuses: balance sizes instead.
    strata = classes if np.bincount(classes).min() >= folds else np.zeros_like(classes)
    shuffled = rng.permutation(groups.max() + 1)[
        groups
    ]  # its own shuffle loses the stratification before 1.8
    assignment = np.empty_like(classes)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(folds).split(strata, strata, shuffled)):
        assignment[test] = fold
    return np.unique(assignment, return_inverse=True)[1]  # it can leave a fold empty


def _as_given(fold_ids: Any, n_bags: int) -> NDArray[np.intp]:
    """Each value is a test fold in turn; but the pair `train` and `test` is a single split."""
    codes = _codes(fold_ids, n_bags, "fold")
    words = np.array([str(value).casefold() for value in fold_ids])
    if set(words) == {"train", "test"}:
        return np.where(words == "test", 0, NEVER_TESTED)
    if codes.max() == 0:
        raise DataError("Every bag is in the same fold, which leaves none to train on.")
    return codes


def _codes(values: Any, n_bags: int, kind: str) -> NDArray[np.intp]:
    """Number the distinct values in their natural order, so that the user's fold 10 follows their fold 9."""
    if np.shape(values) != (n_bags,):
        raise DataError(f"There are {n_bags} bags, but the {kind}s have the shape {np.shape(values)}.")
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    if (codes < 0).any():
        raise DataError(f"Bag number {np.argmin(codes) + 1} has no {kind}.")
    texts = pd.Series(distinct).astype(str)
    order = np.lexsort((texts.to_numpy(str), pd.to_numeric(texts, errors="coerce")))
    return np.argsort(order)[codes]
