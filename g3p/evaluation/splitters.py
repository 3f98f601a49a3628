"""Our splits of `Bags`, for scikit-learn's `cv=`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from g3p.data.bags import Bags
from g3p.data.labels import is_numeric
from g3p.errors import DataError, G3PError
from g3p.evaluation.splits import Codes, make_splits, periods


class EntityKFold(BaseCrossValidator):
    """Stratified folds in which the cases of one id stay together.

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
        for split in make_splits(strata, folds=self.n_splits, seed=self.random_state, bags=X, groups=groups):
            yield split.train, split.test


class TimeSplit(BaseCrossValidator):
    """Folds that each test on one period and train on earlier cases.

    The cases are divided by their as-of, or else their last row, into `n_splits` + 1 periods of about equal
    size. A case is not trained on if its label was still open when the test period began. That is told by
    a column `label_end` in the bag table.
    """

    def __init__(self, n_splits: int = 3) -> None:
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Bags, y: Any = None, groups: Any = None) -> Iterator[tuple[Codes, Codes]]:
        if self.n_splits < 1:
            raise G3PError(f"n_splits must be 1 or more, not {self.n_splits}.")
        for train, test in periods(X, np.arange(self.n_splits, 0, -1) / (self.n_splits + 1)):
            yield np.flatnonzero(train), np.flatnonzero(test)
