import gzip

import pandas as pd
import pytest
from scipy import sparse

from g3p.data import table
from g3p.data.formats import source
from g3p.data.reading import read
from g3p.errors import DataError

TABLE = "x,y,label\n" + "0,0,a\n0,0,b\n" * 5000


def test_input_that_unpacks_out_of_proportion_is_refused(saved, monkeypatch):
    path = saved(gzip.compress(TABLE.encode()))
    assert len(read(path)[0]) == 10_000
    monkeypatch.setattr(table, "ALWAYS_UNPACKED", 1000)
    with pytest.raises(DataError, match="unpacks to more than"):
        read(path)


@pytest.mark.parametrize(
    "data",
    [
        TABLE,
        pd.DataFrame({"x": [0] * 500, "label": 1}).to_parquet(),
        "@relation r\n@attribute x real\n@attribute y real\n@data\n" + "{}\n" * 500,
    ],
    ids=["csv", "parquet", "sparse arff"],
)
def test_too_many_cells_are_refused(saved, monkeypatch, data):
    monkeypatch.setattr(table, "MAX_VALUES", 999)
    with pytest.raises(DataError, match="the limit is 999"):
        read(saved(data))


def test_a_huge_sparse_matrix_is_refused_before_it_is_filled():
    with pytest.raises(DataError, match="the limit is"):
        read(sparse.coo_array((10**7, 10**4)))


def test_an_endless_line_is_refused(saved, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE", 100)
    with pytest.raises(DataError, match="line longer than"):
        read(saved("x," * 100))
