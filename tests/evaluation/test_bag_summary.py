import numpy as np
import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.evaluation.bag_summary import MAX_CATEGORIES, BagSummary
from tests.cases import cases

TABLE = pd.DataFrame(
    {
        "bag": [1, 1, 1, 2, 3, 4, 4],
        "x": [1, 3, np.nan, 10, np.nan, 900, 700],
        "kind": ["c", "n", "c", "c", None, "o", "n"],
        "label": [1, 1, 1, 0, 0, 1, 1],
    }
)


def test_categories_and_fill_values_come_from_the_training_bags_alone():
    bags, _ = read(TABLE, nominal=["kind"])
    summary = BagSummary().fit(bags[:2])
    table = summary.transform(bags)
    assert table["size"].tolist() == [3, 1, 1, 2]
    assert table["min(x)"].tolist() == [1, 10, 5.5, 700]
    assert table["max(x)"].tolist() == [3, 10, 6.5, 900]
    assert table["mean(x)"].tolist() == [2, 10, 6, 800]
    assert table["mean(kind = n)"].tolist() == pytest.approx([1 / 3, 0, 0, 1 / 2])
    assert "mean(kind = o)" not in table
    assert summary.get_feature_names_out().tolist() == table.columns.tolist()


def test_new_data_matches_categories_by_name():
    summary = BagSummary().fit(read(TABLE, nominal=["kind"])[0])
    table = summary.transform([pd.DataFrame({"kind": ["o", "z"], "x": [1.0, 2.0]})])
    assert table[["mean(kind = o)", "mean(kind = c)", "max(x)"]].to_numpy().tolist() == [[0.5, 0, 2]]


def test_a_plain_table_keeps_its_columns():
    table = BagSummary().fit_transform(TABLE[["x", "kind"]])
    assert table.columns.tolist() == ["x", "kind = c", "kind = n", "kind = o"]
    assert table["x"].tolist() == [1, 3, 10, 10, 10, 900, 700]


def test_only_the_commonest_categories_get_a_column():
    table = BagSummary().fit_transform(
        pd.DataFrame({"word": [f"w{i % 150}" for i in range(600)] + ["zz"] * 5})
    )
    assert table.shape[1] == MAX_CATEGORIES
    assert table["word = zz"].sum() == 5


def test_cases_keep_their_features_and_get_ages_last_values_and_words():
    bags = cases()
    table = BagSummary().fit(bags[:80]).transform(bags)
    assert not bags.sizes.all() and table.notna().all(axis=None)
    assert table["plan = gold"].tolist() == (bags.feature("plan") == 1).tolist()
    assert table["rows(message has login)"].tolist() == [
        bag["message"].str.contains("login").sum() for bag in bags
    ]
    place = int(bags.sizes.argmax())
    assert table["last(spend)"][place] == bags[place]["spend"].dropna().iloc[-1]
    assert table["since last(time)"][place] * 1e6 == bags.as_of[place] - bags[[place]].times[-1]


def test_shared_histories_give_what_copies_of_the_rows_give():
    bags = cases(most_rows=5)
    assert bags.shared
    tables = [BagSummary().fit_transform(each) for each in (bags, bags.unshared())]
    pd.testing.assert_frame_equal(*tables, check_exact=True, check_like=True)
    has_word = [bag["message"].str.contains("node").any() for bag in bags]
    assert (tables[0]["rows(message has node)"] > 0).tolist() == has_word
