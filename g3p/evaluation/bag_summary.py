"""Bags as an ordinary table, so that any scikit-learn classifier can be compared with ours."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from g3p.data.bags import Bags, Column
from g3p.data.coercion import as_bags, conform

MAX_LEVELS = 100


class BagSummary(TransformerMixin, BaseEstimator):
    """One row per bag: each column's minimum, maximum and mean, and the number of rows.

    A nominal column becomes an indicator for each of its `MAX_LEVELS` commonest training levels. Missing
    cells are skipped, and a summary of no cells takes the training median. A plain table keeps its columns.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        bags = as_bags(X)
        self.schema_ = tuple(Column(column.name, () if column.nominal else None) for column in bags.columns)
        self.levels_ = {column.name: _commonest(bags, column) for column in bags.columns if column.nominal}
        self.tabular_, self.n_features_in_ = bags.tabular, len(bags.columns)
        self.medians_ = self._summaries(bags).median().fillna(0.0)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = self._summaries(conform(X, self.schema_, [column.name for column in self.schema_]))
        return table.mask(table.isna(), np.broadcast_to(self.medians_, table.shape))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_is_fitted(self)
        return self.medians_.index.to_numpy(dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []  # it gives a DataFrame
        return tags

    def _summaries(self, bags: Bags) -> pd.DataFrame:
        starts = bags.offsets[:-1]
        table: dict[str, NDArray[Any]] = {} if self.tabular_ else {"size": bags.sizes}
        for name, cells in self._numeric_columns(bags):
            if self.tabular_:
                table[name] = _mean(cells, starts)
            else:
                table[f"min({name})"] = np.fmin.reduceat(cells, starts)
                table[f"max({name})"] = np.fmax.reduceat(cells, starts)
                table[f"mean({name})"] = _mean(cells, starts)
        return pd.DataFrame(np.column_stack(list(table.values())), columns=list(table))

    def _numeric_columns(self, bags: Bags) -> Iterator[tuple[str, NDArray[np.float64]]]:
        for column in self.schema_:
            cells = bags.values(column.name)
            if not column.nominal:
                yield column.name, cells
            for level in self.levels_.get(column.name, ()):
                code = bags.column(column.name).codes.get(level, np.nan)  # no cell equals NaN
                yield f"{column.name} = {level}", (cells == code).astype(float)


def _commonest(bags: Bags, column: Column) -> list[str]:
    counts = bags.to_frame([column.name])[column.name].value_counts(sort=False)
    ranked = sorted((-count, level) for level, count in counts.items() if count)
    return [level for _, level in ranked[:MAX_LEVELS]]


def _mean(cells: NDArray[np.float64], starts: NDArray[np.int64]) -> NDArray[np.float64]:
    present = ~np.isnan(cells)
    totals = np.add.reduceat(np.where(present, cells, 0.0), starts)
    with np.errstate(invalid="ignore"):
        return totals / np.add.reduceat(present, starts, dtype=np.int64)
