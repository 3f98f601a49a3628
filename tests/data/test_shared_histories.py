"""Cases that share rows, and cases with two tables."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from g3p.data import bags as bags_module
from g3p.data.bags import Bags, Histories, Store
from g3p.data.columns import Column
from g3p.data.drift import checksum, described
from g3p.data.inspection import describe
from g3p.data.options import Options
from g3p.data.reading import conform, read, understand
from g3p.data.writing import typed_tables
from g3p.errors import DataError, G3PWarning
from g3p.records import replace
from tests.cases import cases

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

OPTIONS = {"bag": "id", "time": "time", "as_of": "as_of"}


@pytest.mark.parametrize("chosen", [slice(None), slice(None, None, -3), [5, 5, 9]])
def test_a_shared_row_is_held_once_and_every_case_finds_its_own(chosen, monkeypatch):
    bags = cases()[chosen]
    apart, spend = bags.unshared(), bags.values("spend")
    assert bags.shared and len(spend) == len(set(apart.source_rows)) < apart.n_rows
    for case, (start, stop) in enumerate(zip(bags.starts, bags.stops, strict=True)):
        np.testing.assert_array_equal(spend[start:stop], apart.values("spend")[apart.owners == case])
    shortest = [bags.sizes[(bags.starts <= row) & (row < bags.stops)].min() for row in range(bags.n_rows)]
    assert (bags.starts[bags.holders] <= np.arange(bags.n_rows)).all()
    assert bags.sizes[bags.holders].tolist() == shortest
    assert apart.holders.tolist() == apart.owners.tolist()
    monkeypatch.setattr(bags_module, "BATCH_ROWS", 2)
    batches = [each.values("spend") for each in bags.batches()]
    assert len(batches) > 1
    np.testing.assert_array_equal(np.concatenate(batches), apart.values("spend"))


def two_tables():
    columns = {
        Column("spend", table="trips"): np.array([1.0, 2, 3]),
        Column("topic", ("bill", "fault"), table="calls"): np.array([0, 0, 0, 1], np.int32),
        Column("age", scope="bag"): np.array([30.0, 40, 50]),
    }
    tables = {
        "trips": Histories(np.array([0, 2, 3]), np.array([2, 1, 0])),
        "calls": Histories(np.array([0, 0, 3]), np.array([1, 3, 1]), shared=True),
    }
    values = {column.name: each for column, each in columns.items()}
    return Bags(Store(tuple(columns), values, tables, np.array(list("abc"))))


def test_each_table_has_its_own_ranges():
    bags = two_tables()[[2, 1, 0]]
    calls = bags.on("calls")
    assert (bags.sizes.tolist(), bags.shared) == ([0, 1, 2], False)
    assert (calls.sizes.tolist(), calls.shared, calls.n_rows) == ([1, 3, 1], True, 4)
    assert bags.reduce(np.add, bags.values("spend"), empty=0).tolist() == [0, 3, 3]
    assert calls.reduce(np.add, bags.values("topic") == 0, empty=0).tolist() == [0, 3, 1]
    assert calls[0].to_dict("list") == {"topic": ["fault"], "age": [50]}
    assert bags.feature("topic").tolist() == [1, 0, 0]
    with pytest.raises(DataError, match="Did you mean 'calls'"):
        bags.on("call")


def test_a_column_of_another_table_is_profiled_and_conformed():
    bags = two_tables()
    topic = described(bags.column("topic"), bags, ["bill"], ["bill"])
    assert (set(topic.profile.seen), topic.profile.phrases[0].share) == (
        {checksum("bill"), checksum("fault")},
        0.667,
    )
    known = replace(topic, profile=None, spelling=replace(topic.spelling, categories=("Bill", "Fault")))
    conformed = conform(bags, [known], ["topic"])
    assert conformed.on("calls")[2]["topic"].tolist() == ["Fault"]


def growing(rows):
    """Each id has an as-of after each of its rows."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(range(4), rows), "time": np.tile(range(rows), 4)})
    table = frame.assign(as_of=frame.pop("time") + 1, label=random.integers(0, 2, 4 * rows))
    return frame.assign(time=table["as_of"] - 1, x=random.random(4 * rows), note="a b"), table


def test_memory_does_not_grow_with_the_pairs_of_case_and_row():
    rows, table = growing(3000)  # 18 million pairs
    options = Options(**OPTIONS, bag_table=table, text="note")
    tracemalloc.start()
    try:
        found = understand(rows, options)
        schema = [
            described(each, found.bags, (), ["a"] * (each.kind == "text")) for each in found.bags.columns
        ]
        conform(found.bags, schema, ["x", "note"])
        counts = describe(found)["instances"], len(typed_tables(rows, options)[0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counts == (12_000, 12_000) and peak < 17e6


def test_a_column_leaks_only_if_it_tells_the_label_of_every_case_that_has_the_row():
    rows = pd.DataFrame({"id": np.repeat(range(40), 2), "time": [0, 1] * 40}).eval("x = id % 2")
    table = rows.rename(columns={"x": "label"}).assign(as_of=rows["time"] + 1).drop(columns="time")
    with pytest.warns(G3PWarning, match="'x' alone gives away the label"):
        read(rows, bag_table=table, **OPTIONS)
    rows["x"] = table["label"] = table["as_of"] - 1  # the first row is in a case of each class
    assert read(rows, bag_table=table, **OPTIONS)[0].shared
