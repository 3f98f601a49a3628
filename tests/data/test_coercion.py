import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from g3p.data.columns import Column
from g3p.data.reading import as_bags, conform, read
from g3p.errors import DataError

MATRIX = np.array([[1.0, 0], [0, np.nan], [3, 4], [5, 6]])
SCHEMA = (Column("dose"), Column("code", ()))


@pytest.mark.parametrize(
    ("X", "sizes"),
    [
        (MATRIX, None),
        (MATRIX.tolist(), None),
        (MATRIX.astype(object), None),
        (np.asfortranarray(MATRIX, dtype=np.float32), None),
        (sparse.csr_matrix(MATRIX), None),
        (pd.DataFrame(MATRIX), None),
        (pd.DataFrame(MATRIX).astype("Int64"), None),
        (MATRIX.reshape(2, 2, 2), [2, 2]),
        ([MATRIX[:3], MATRIX[3:]], [3, 1]),
        ([MATRIX[:3].tolist(), MATRIX[3:].tolist()], [3, 1]),
        (np.array([MATRIX[:3], MATRIX[3:]], dtype=object), [3, 1]),
        ([sparse.csr_array(MATRIX[:3]), sparse.csr_array(MATRIX[3:])], [3, 1]),
        ([pd.DataFrame(MATRIX[:3]), pd.DataFrame(MATRIX[3:])], [3, 1]),
    ],
)
def test_every_container_gives_the_same_cells(X, sizes):
    bags = as_bags(X)
    np.testing.assert_array_equal(bags.to_frame()[["x1", "x2"]], MATRIX)
    assert (bags.tabular, bags.sizes.tolist()) == (sizes is None, sizes or [1] * 4)
    assert bags.values("x1").flags.c_contiguous and bags.values("x1").flags.writeable


def test_the_callers_data_is_left_alone():
    frame = pd.DataFrame({"x": [1.0, -9.0], "label": [0, 1]})
    bags, _ = read(frame, missing="-9")
    frame.loc[0, "x"] = 5
    assert (frame["x"].tolist(), bags.values("x")[0]) == ([5, -9], 1)


def test_a_frames_types_are_kept():
    frame = pd.DataFrame(
        {"n": [1, 2], "code": pd.Categorical([1, 2]), "flag": [True, False], "word": ["a", None]}
    )
    assert [column.categories for column in as_bags(frame).columns] == [
        None,
        ("1", "2"),
        ("False", "True"),
        ("a",),
    ]


def test_bags_survive_being_taken_apart():
    bags, _ = read(pd.DataFrame({"bag": [1, 1, 2], "code": [3, 4, 3]}), nominal="code", label="none")
    assert as_bags(list(bags)).fingerprint() == bags.fingerprint()


def test_a_list_of_arrays_is_read_with_its_labels():
    bags, y = read([MATRIX[:3], MATRIX[3:]], labels=["no", "yes"], nominal=[2])
    assert (bags.positive, y.tolist(), bags.column("x2").kind) == ("yes", ["no", "yes"], "level")


def test_an_index_can_be_the_bag_id():
    frame = pd.DataFrame({"x": [1, 2, 3], "label": [1, 1, 0]}, index=pd.Index(list("aab"), name="mol"))
    assert read(frame, bag="mol")[0].sizes.tolist() == [2, 1]


def test_a_bag_column_that_is_not_used_is_an_error():
    with pytest.raises(DataError, match=r"g3p\.read"):
        as_bags(pd.DataFrame({"bag": [1, 1], "x": [1, 2]}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.arange(3), "Reshape your data"),
        ([], "2-D"),
        (np.empty((0, 2)), "has no rows"),
        (np.empty((2, 0)), r"0 feature\(s\)"),
        ([[1, 2], [3]], "different lengths"),
        ([MATRIX, MATRIX[:0]], "bag 2 .* is empty"),
        ([MATRIX, MATRIX[:, :1]], "bag 2 .* has 1 columns"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "differ in the columns 'a', 'b'"),
        (np.array([[1, np.inf]]), "row 1: column 'x2' holds an infinity"),
        (np.array([[1j]]), "Complex data not supported"),
        (np.array([[{}], [1]]), "must be a string or a number"),
        ("data.csv", r"g3p\.read"),
    ],
)
def test_unusable_input_is_refused(X, message):
    with pytest.raises(DataError, match=message):
        as_bags(X)


@pytest.mark.parametrize(
    "X",
    [
        np.array([[0.5, 7]]),
        pd.DataFrame({"extra": ["u"], "Code": [7], "dose": ["0.5"]}),
        as_bags(np.array([[0.5, 7]])),
        read(pd.DataFrame({"code": [7], "dose": [0.5]}), label="none", ignore="code")[0],
    ],
)
def test_new_data_takes_the_names_and_kinds_of_the_schema(X):
    assert conform(X, SCHEMA, ["dose", "code"]).to_frame(["dose", "code"]).to_numpy().tolist() == [[0.5, "7"]]


def test_bags_that_conform_are_not_copied():
    bags = as_bags(pd.DataFrame({"dose": [0.5]}))
    assert conform(bags, SCHEMA, ["dose"])._store.values["dose"] is bags._store.values["dose"]


@pytest.mark.parametrize("wrap", [np.asarray, as_bags])
def test_unnamed_columns_must_all_be_there(wrap):
    with pytest.raises(DataError, match="X has 1 features, but g3p is expecting 2 features as input"):
        conform(wrap(MATRIX[:, :1]), as_bags(MATRIX).columns, ["x1"])


def test_a_frame_serves_a_model_of_unnamed_columns():
    frame = pd.DataFrame({"u": [1], "v": [2]})
    assert conform(frame, as_bags(MATRIX).columns, ["x2"]).values("x2").tolist() == [2]


@pytest.mark.parametrize(
    ("columns", "digest"),
    [(["x"], "d34c06cdfc6d92c0"), (["x", "it's"], "c48a920107ac1662")],
)
def test_the_fingerprint_is_the_one_that_stored_checkpoints_hold(columns, digest):
    frame = pd.DataFrame({"bag": [1, 2, 1], "x": [0.5, np.nan, 0.5], "it's": ["ü", None, "a"]})
    assert read(frame[["bag", *columns]], label="none")[0].fingerprint()[:16] == digest
