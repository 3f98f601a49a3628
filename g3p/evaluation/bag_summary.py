"""Bags as an ordinary table, so that any scikit-learn classifier can be compared with ours."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from g3p.arrays import Array, Integers
from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.data.drift import cells_of
from g3p.data.reading import as_bags, conform
from g3p.rules.conditions import features_of
from g3p.rules.predicates import Compare
from g3p.rules.values import Aggregate, Field

MAX_CATEGORIES, MAX_WORDS = 100, 500
_WORDS: dict[str, Any] = {"binary": True, "token_pattern": r"[^\W\d_]{2,}"}  # digits are mostly ids


class BagSummary(TransformerMixin, BaseEstimator):
    """One row per bag: each column's minimum, maximum and mean, and the number of rows.

    A categorical column becomes an indicator for each of its `MAX_CATEGORIES` commonest training categories,
    and a text column a count of the rows with each of its `MAX_WORDS` commonest words. With a time column
    there are also each number's last value, and the ages of the first and the last row. The columns of a
    plain table or of a bag table are kept. Missing values are skipped, and an aggregate of no values takes
    the training median.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        bags = as_bags(X)
        self.schema_ = tuple(column.bare() for column in bags.columns)
        self.categories_ = {column.name: _commonest(column, bags) for column in bags.of_kind("level")}
        self.words_ = {column.name: _commonest_words(column, bags) for column in bags.of_kind("text")}
        self.features_ = features_of(bags.columns) if bags.reading.get("bag_table") else set()
        self.tabular_, self.n_features_in_ = bags.tabular, len(bags.columns)
        self.medians_ = self._table(bags).median().fillna(0.0)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = self._table(conform(X, self.schema_, [column.name for column in self.schema_]))
        return table.mask(table.isna(), np.broadcast_to(self.medians_, table.shape))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return self.medians_.index.to_numpy(dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []  # it gives a DataFrame
        return tags

    def _table(self, bags: Bags) -> pd.DataFrame:
        table: dict[str, Array] = {} if self.tabular_ else {"size": bags.sizes}
        for column in (bags.column(each.name) for each in self.schema_):
            table.update(self._columns(column, bags.on(column.table) if column.scope == "row" else bags))
        return pd.DataFrame(np.column_stack(list(table.values())).astype(float), columns=list(table))

    def _columns(self, column: Column, bags: Bags) -> Iterator[tuple[str, Array]]:
        name, field = column.name, Field(column.name)
        kept = self.tabular_ or name in self.features_
        single = name in self.features_ or (self.tabular_ and (bags.sizes == 1).all())
        if column.kind == "number" and kept:
            yield name, (field if single else Aggregate("mean", field)).evaluate(bags)
        elif column.kind == "number":
            for function in ("min", "max", "mean", "last") if bags.time else ("min", "max", "mean"):
                yield f"{function}({name})", Aggregate(function, field).evaluate(bags)
        elif column.kind == "time":
            for end in ("first", "last"):
                time = Aggregate(f"{end}_time").evaluate(bags)
                yield f"since {end}({name})", (bags.ends - time) / column.clock.ticks(1)
        for category in self.categories_.get(name, ()):
            equal, title = Compare(field, "=", category), f"{name} = {category}"
            share = equal.truth(bags, False) if single else Aggregate("share", where=equal).evaluate(bags)
            if not kept:
                yield from [(f"min({title})", np.floor(share)), (f"max({title})", np.ceil(share))]
            yield title if kept else f"mean({title})", share
        if words := self.words_.get(name):
            codes, texts = _texts(column, bags)
            found = CountVectorizer(**_WORDS, vocabulary=words).transform(texts or [""]).tocsc()
            for place, word in enumerate(words):
                has = found[:, place].toarray().ravel()[codes]
                counts = bags.reduce(np.add, has, empty=0) if column.scope == "row" else has
                yield f"rows({name} has {word})", counts


def _texts(column: Column, bags: Bags) -> tuple[Integers, list[str]]:
    """Each entry's place among the distinct texts, and those. A text is split once, however many have it."""
    codes, places = np.unique(cells_of(column, bags), return_inverse=True)
    return places, ["" if code == MISSING_CATEGORY else (column.categories or ())[code] for code in codes]


def _commonest(column: Column, bags: Bags) -> list[str]:
    places, texts = _texts(column, bags)
    ranked = sorted(zip(-np.bincount(places), texts, strict=True))
    return [text for _, text in ranked if text][:MAX_CATEGORIES]


def _commonest_words(column: Column, bags: Bags) -> list[str]:
    places, texts = _texts(column, bags)
    try:
        found = (splitter := CountVectorizer(**_WORDS)).fit_transform(texts)
    except ValueError:  # there is no word at all
        return []
    order = np.argsort(-(np.bincount(places) @ found), kind="stable")
    return splitter.get_feature_names_out()[order[:MAX_WORDS]].tolist()
