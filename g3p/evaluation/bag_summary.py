"""Bags as an ordinary table, so that any scikit-learn classifier can be compared with ours."""

from collections.abc import Iterable, Iterator
from typing import Any, Self, assert_never

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.data.reading import as_bags, conform
from g3p.rules.node import own_columns, own_rows, per_bag_sum
from g3p.rules.tree import Summary

MAX_LEVELS, MAX_WORDS = 100, 500
_WORDS: dict[str, Any] = {"binary": True, "token_pattern": r"[^\W\d_]{2,}"}  # digits are mostly ids

Features = Iterator[tuple[str, NDArray[Any]]]


class BagSummary(TransformerMixin, BaseEstimator):
    """One row per bag: each column's minimum, maximum and mean, and the number of rows.

    A column of levels becomes an indicator for each of its `MAX_LEVELS` commonest training levels, and one of
    text a count of the rows with each of its `MAX_WORDS` commonest words. With a time column there are also
    each number's last value, and the ages of the first and the last row. The columns of a plain table or of a
    bag table are kept. Missing cells are skipped, and a summary of no cells takes the training median.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        bags = as_bags(X)
        self.schema_ = tuple(column.bare() for column in bags.columns)
        self.levels_ = {column.name: _commonest(bags, column) for column in bags.of_kind("level")}
        self.words_ = {column.name: _commonest_words(bags, column) for column in bags.of_kind("text")}
        self.own_ = own_columns(bags.columns) if bags.reading.get("bag_table") else set()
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
        table: dict[str, NDArray[Any]] = {} if self.tabular_ else {"size": bags.sizes}
        for column in self.schema_:
            source = own_rows(bags, [column.name]) if column.name in self.own_ else bags
            table.update(self._features(column, source, whole=self.tabular_ or column.name in self.own_))
        return pd.DataFrame(np.column_stack(list(table.values())).astype(float), columns=list(table))

    def _features(self, column: Column, bags: Bags, *, whole: bool) -> Features:
        """`whole`: a bag has one cell of the column."""
        name, cells = column.name, bags.values(column.name)
        match column.kind:
            case "number":
                yield from _spread(name, cells, bags, whole)
                if bags.time and not whole:
                    yield f"last({name})", Summary("last", name, ">", 0).measure(bags)
            case "level":
                for level in self.levels_[name]:
                    code = bags.column(name).codes.get(level, np.nan)  # no cell equals NaN
                    yield from _spread(f"{name} = {level}", (cells == code).astype(float), bags, whole)
            case "text":
                if words := self.words_[name]:
                    counts = _word_counts(bags, name, CountVectorizer(**_WORDS, vocabulary=words)).toarray()
                    yield from (
                        (f"rows({name} has {word})", each) for word, each in zip(words, counts.T, strict=True)
                    )
            case "time":
                ages = (np.repeat(bags.ends, bags.sizes) - cells) / bags.column(name).clock.ticks(1)
                yield f"since first({name})", bags.reduce(np.fmax, ages, empty=np.nan)
                yield f"since last({name})", bags.reduce(np.fmin, ages, empty=np.nan)
            case "date":
                pass
            case _:
                assert_never(column.kind)


def _spread(name: str, cells: NDArray[np.float64], bags: Bags, whole: bool) -> Features:
    present = ~np.isnan(cells)
    with np.errstate(invalid="ignore"):
        mean = bags.reduce(np.add, np.where(present, cells, 0.0), empty=0.0) / per_bag_sum(present, bags)
    if not whole:
        yield f"min({name})", bags.reduce(np.fmin, cells, empty=np.nan)
        yield f"max({name})", bags.reduce(np.fmax, cells, empty=np.nan)
    yield name if whole else f"mean({name})", mean


def _commonest(bags: Bags, column: Column) -> list[str]:
    cells = bags.feature(column.name) if column.scope == "bag" else bags.values(column.name)
    counts = pd.Series(column.decoded(cells)).value_counts(sort=False)
    return _first(counts.items(), MAX_LEVELS)


def _commonest_words(bags: Bags, column: Column) -> list[str]:
    """By the bags that have them."""
    source, splitter = (
        own_rows(bags, [column.name]) if column.scope == "bag" else bags,
        CountVectorizer(**_WORDS),
    )
    try:
        counts = _word_counts(source, column.name, splitter)
    except ValueError:  # there is no word at all
        return []
    return _first(zip(splitter.get_feature_names_out(), (counts > 0).sum(axis=0), strict=True), MAX_WORDS)


def _first(counts: Iterable[tuple[Any, int]], most: int) -> list[str]:
    return [name for _, name in sorted((-count, name) for name, count in counts if count)[:most]]


def _word_counts(bags: Bags, name: str, splitter: CountVectorizer) -> csr_array:
    """Bags × words: the rows that have each. A text is split once, however many rows hold it."""
    cells, levels = bags.values(name), bags.column(name).categories or ()
    codes, places = np.unique(cells, return_inverse=True)
    words = splitter.fit_transform(
        ["" if code == MISSING_CATEGORY else levels[code] for code in codes] or [""]
    )
    texts = csr_array((np.ones(len(cells)), (bags.owners, places)), shape=(len(bags), words.shape[0]))
    return texts @ csr_array(words)
