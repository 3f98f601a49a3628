"""Cases that share a history, and columns that a concept cannot use."""

import logging
import tracemalloc

import numpy as np
import pytest

import dd
from g3p.data import bags as bags_module
from g3p.data.bags import Bags, Histories, Store
from g3p.data.columns import ROWS, Column
from tests.dd import plain


def prefixes(n_cases, n_keys, length):
    """Each case has the first rows of its key's history, and is positive if one of them has a high `x`."""
    random = np.random.default_rng(0)
    x, z = random.random((2, n_keys * length))
    starts, sizes = random.integers(0, n_keys, n_cases) * length, random.integers(0, length, n_cases)
    high = np.append(0, np.cumsum(x > 1 - 1.5 / length))
    columns = (Column("x"), Column("z"), Column("age", scope="bag"))
    values = {"x": x, "z": z, "age": random.random(n_cases)}
    store = Store(columns, values, {ROWS: Histories(starts, sizes, shared=True)}, np.arange(n_cases))
    return Bags(store), high[starts + sizes] > high[starts]


@pytest.mark.parametrize("estimator", [dd.QuickDD(), dd.EMDD(), dd.BoostedDD(3)], ids=repr)
def test_shared_histories_give_the_model_of_their_copies(estimator, monkeypatch):
    bags, y = prefixes(60, 12, 8)
    assert bags.shared
    copies = [rows.to_numpy() for rows in bags[bags.sizes > 0]]
    expected = estimator.fit(copies, y[bags.sizes > 0]).predict_proba(copies)
    monkeypatch.setattr(bags_module, "BATCH_ROWS", 50)
    assert np.array_equal(estimator.fit(bags, y).predict_proba(bags)[bags.sizes > 0], expected)


def test_the_finder_samples_cases_before_it_expands_a_column(monkeypatch):
    plain.with_budgets(monkeypatch, sample_rows=2000, min_sample_bags=20)
    bags, y = prefixes(40_000, 200, 500)
    dd.ConceptFinder(*plain.planted()).best()  # loads the kernels
    tracemalloc.start()
    try:
        (concept,) = dd.ConceptFinder(bags, y).best()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert concept.columns
    assert peak < bags.sizes.sum()  # one expanded column takes eight bytes a row


def test_histories_that_cannot_fit_in_memory_are_refused():
    bags, y = prefixes(1_000_000, 1, 1_000_000)
    with pytest.raises(ValueError, match=r"bags hold [\d,]{15} rows in all.* GB is available"):
        dd.QuickDD().fit(bags, y)


@pytest.mark.parametrize(
    "unusable", [Column("due", kind="date"), Column("due", table="loans")], ids=["date", "other table"]
)
def test_dates_and_other_tables_are_left_out_with_a_notice(unusable, caplog):
    arrays, y = plain.planted(width=2)
    rows, sizes = np.vstack(arrays), np.full(len(y), 4)
    values = {"x": rows[:, 0], "z": rows[:, 1], "due": np.repeat(y, 4)}
    tables = dict.fromkeys([ROWS, unusable.table], Histories(np.arange(len(y)) * 4, sizes))
    bags = Bags(Store((Column("x"), Column("z"), unusable), values, tables, np.arange(len(y))))
    with caplog.at_level(logging.INFO, "dd"):
        model = dd.QuickDD().fit(bags, y)
    assert "leave out 'due'" in caplog.text
    assert model.scale_.tolist() == [*dd.QuickDD().fit(arrays, y).scale_, 0]
