"""MATLAB, Parquet and Excel."""

import datetime
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from g3p.data.reading import read
from g3p.errors import DataError
from tests.data.tables import content

ROWS = np.array([[1.5, 0], [0, 2], [3, 4]])
BAGS = {"ids": [1, 2], "sizes": [2, 1], "x1": [1.5, 0, 3], "x2": [0, 2, 4]}
FRAME = pd.DataFrame({"bag": ["007", "7"], "x": [0.1, 1.125], "label": ["a", "b"]})


def cell_array(*rows):
    cells = np.empty((len(rows), len(rows[0])), dtype=object)
    for place, row in enumerate(rows):
        cells[place] = np.fromiter(row, dtype=object)
    return cells


def matlab(**variables):
    buffer = io.BytesIO()
    scipy.io.savemat(buffer, variables)
    return buffer.getvalue()


def with_unknown_number_type(data):
    """Damage that crashes scipy outright."""
    return data.replace(b"features\x09\x00", b"features\x00\x00")


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def test_matlab_features_with_labels_per_row(saved):
    data = matlab(
        features=sparse.csc_array(ROWS), bag_ids=[1, 1, 2], labels=sparse.csc_array([[-1.0, 1, -1]])
    )
    assert content(*read(saved(data, "a.mat"))) == BAGS | {"y": [1, -1]}


def test_matlab_cell_per_bag(saved):
    data = matlab(data=cell_array((ROWS[:2], 1), (ROWS[2:], 0)))
    assert content(*read(saved(data, "c.mat"))) == BAGS | {"y": [1, 0]}


def test_matlab_prtools_data_set(saved):
    dataset = {
        "data": ROWS,
        "nlab": [[2], [2], [1]],
        "lablist": cell_array((np.array(["negative", "positive"]), 0)),
        "ident": {"milbag": [[1], [1], [2]]},
    }
    assert content(*read(saved(matlab(x=dataset), "p.mat"))) == BAGS | {"y": ["positive", "negative"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (matlab(other=ROWS), "no bags in its variables 'other'.*save it again"),
        (matlab(features=ROWS, bag_ids=[1, 2]), "3 rows of features, but 2 bag"),
        (matlab(data=cell_array((ROWS, 1), (ROWS[:0], 0))), "bag 2 .* is empty"),
        (matlab(features=ROWS, bag_ids=[1, 1, 2])[:-30], "truncated"),
        (with_unknown_number_type(matlab(features=ROWS, bag_ids=[1, 1, 2])), "damaged"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (FRAME.to_parquet()[:-30], "truncated"),
        (workbook(data=[["x", "label"], [1, "a"]])[:-30], "truncated"),
        (workbook(data=[["x", "label"], [1, "a"], [], ["1x", "b"], [2, "b"]]), "line 4 .*'1x'"),
        (workbook(data=[["x", "label"], ["1.250", "a"], [980, "b"]]), "ambiguous"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"Save it as \.xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_gets_one_clear_message(saved, data, message):
    with pytest.raises(DataError, match=message):
        read(saved(data))


def test_a_sheet_is_found_behind_a_cover_and_below_a_title(saved):
    day = datetime.date(2024, 1, 5)
    rows = [["Doses"], [], [None, "bag", "x", "day", "label"], [None, "007", 0.1, day, "a"], []]
    path = saved(
        workbook(cover=[["Read me"]], data=[*rows, [None, 7, 1.125, day, "b"]], more=[["u", "v"], [1, 2]])
    )
    bags, y = read(path, decimal=",")
    assert content(bags, y) == content(*read(FRAME)) | {"day": [pd.Timestamp(day)] * 2}
    assert read(path, sheet="more")[0].columns[0].name == "u"


def test_the_index_in_a_parquet_file_is_not_the_label(saved):
    frame = FRAME.rename(columns={"label": "outcome"}).set_axis(pd.Index([9, 4], name="row"))
    assert content(*read(saved(frame.to_parquet()))) == content(*read(FRAME))


def test_a_missing_extra_is_named(saved, monkeypatch):
    path = saved(workbook(data=[[1]]))
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DataError, match=r"g3p\[excel\]"):
        read(path)


@pytest.mark.parametrize("shape", [(1, 2), (2, 1)])
@pytest.mark.parametrize(
    ("labels", "y"), [([1, 0], [1, 0]), (np.array(["yes", "no"], object), ["yes", "no"])]
)
def test_matlab_vector_of_bags_beside_its_labels(saved, shape, labels, y):
    data = matlab(bags=cell_array((ROWS[:2], ROWS[2:])).reshape(shape), sizes=[2, 1], labels=labels)
    assert content(*read(saved(data))) == BAGS | {"y": y}


def test_matlab_version_4(tmp_path):
    variables = {"features": ROWS, "bag_ids": [1.0, 1, 2], "labels": [1.0, 1, 0]}
    scipy.io.savemat(path := tmp_path / "old.mat", variables, format="4")
    assert content(*read(path)) == BAGS | {"ids": ["1", "2"], "y": [1, 0]}
