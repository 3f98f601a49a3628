import numpy as np
import pandas as pd
import pytest

from g3p.errors import DataError
from tests.cases import cases, raw_tables

BAGS = cases()


def test_a_case_holds_its_ids_rows_from_before_its_as_of():
    rows, table = raw_tables(BAGS)
    assert (BAGS.sizes == 0).any() and table["id"].duplicated().any()
    for bag, case in zip(BAGS, table.itertuples(), strict=True):
        earlier = rows[(rows["id"] == case.id) & (rows["time"] < case.as_of)].reset_index(drop=True)
        pd.testing.assert_frame_equal(bag.drop(columns=["age", "plan"]), earlier.drop(columns="id"))
        np.testing.assert_array_equal(bag["age"], case.age)


def test_a_reduction_gives_empty_bags_their_own_value():
    view = BAGS[np.argsort(-BAGS.sizes)]
    for bags in (BAGS, view, view[-2:]):
        plain = [bag["spend"].max() for bag in bags]
        np.testing.assert_array_equal(bags.reduce(np.fmax, bags.values("spend"), empty=np.nan), plain)
        assert bags.reduce(np.add, bags.times > 0, empty=0).tolist() == bags.sizes.tolist()


def test_only_a_constant_column_has_a_value_for_the_bag():
    with pytest.raises(DataError, match=r"'spend' must have one value per bag, but bag '\d+' has several"):
        BAGS.feature("spend")
    bags = BAGS.unshared()
    np.testing.assert_array_equal(bags.single_rows().feature("spend"), bags.values("spend"))
    np.testing.assert_array_equal(bags.single_rows().feature("age"), bags.values("age"))


def test_without_an_as_of_windows_end_just_after_the_last_row():
    bags = cases(dated=False, as_of=False)
    bags = bags[bags.sizes > 0]
    assert (bags.ends - 1).tolist() == [bags.time.clock.ticks(bag["time"].max()) for bag in bags]
