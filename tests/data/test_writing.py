import logging

import numpy as np
import pandas as pd
import pytest
import scipy.io.arff

from g3p.data.reading import read
from g3p.data.writing import write
from g3p.errors import DataError, G3PWarning
from tests.data.tables import awkward_frame, content, model_of, read_for

FRAME = pd.DataFrame(
    {"mol": list("aab"), "x": [1, 2.5, np.nan], "y": [3.0, 4, 5], "smell": ["yes", "yes", "no"]}
)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "arff"])
@pytest.mark.parametrize("seed", range(8))
def test_what_is_written_reads_back(tmp_path, suffix, seed):
    frame = awkward_frame(seed)
    frame["bag_weight"] = frame["bag"].str.len() / 3
    bags, y = read(frame if seed % 4 else frame.drop(columns="bag"))
    write(bags, y, str(path := tmp_path / f"out.{suffix}"))
    again, labels = read(path)
    assert content(again, labels) == content(bags, y)
    assert (again.fingerprint(), again.weights.tolist()) == (bags.fingerprint(), bags.weights.tolist())


def test_csv_needs_no_options_and_leaves_out_what_was_ignored(capsys):
    write(*read(FRAME.assign(junk=0), bag="mol", ignore="junk"), "-")
    assert capsys.readouterr().out == "bag,x,y,smell\na,1.0,3,yes\na,2.5,4,yes\nb,,5,no\n"


def test_another_reader_opens_our_arff(tmp_path):
    write(*read(FRAME, bag="mol"), str(path := tmp_path / "out.arff"))
    data, about = scipy.io.arff.loadarff(path)
    assert (data["bag"][0].tolist(), about["smell"][1]) == ([(1, 3), (2.5, 4)], ("no", "yes"))


@pytest.mark.parametrize(("name", "message"), [("out.doc", "format"), ("nowhere/out.csv", "no folder")])
def test_a_bad_target_is_refused(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        write(*read(FRAME, bag="mol"), str(tmp_path / name))


ROWS = pd.DataFrame(
    {"id": list("aabb"), "note": ["it's 50%, up", "two\nlines", None, "?!"], "x": [1.5, 2, np.nan, 4]}
)
CASES = pd.DataFrame(
    {"id": list("ab"), "age": [60, 35], "born": pd.to_datetime(["1964", "1989"]), "cost": [10.0, 20]}
)
TIMES = {
    "days": pd.date_range("2024-01-01", periods=6),
    "zoned": pd.date_range("2024-01-01", periods=6, freq="90s", tz="Europe/Oslo"),
    "fine": pd.date_range("2024-01-01", periods=6, freq="500ms") + pd.to_timedelta([0, 0, 7, 0, 0, 0], "us"),
    "numbers": np.arange(6) / 4,
}
OPTIONS = {"time": "when", "as_of": "cut", "text": "note", "numeric": "cost"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arff"])
@pytest.mark.parametrize("times", TIMES)
def test_a_bag_table_keeps_its_columns_times_and_text(tmp_path, caplog, suffix, times):
    rows, cases = ROWS.assign(when=TIMES[times][:4]), CASES.assign(cut=TIMES[times][4:])
    bags, y = read(rows, bag="id", bag_table=cases, **OPTIONS)
    with caplog.at_level(logging.INFO, "g3p"):
        write(bags, y, str(path := tmp_path / f"out.{suffix}"))
    assert "give --time when --as-of cut --numeric cost --text note" in caplog.text
    again, labels = read(path, **OPTIONS)
    assert (content(again, labels), again.as_of.tolist()) == (content(bags, y), bags.as_of.tolist())
    assert (again.column("age").scope, labels.dtype.kind) == ("bag", "f")
    assert again.column("born").kind == "date"


@pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "arff"])
@pytest.mark.parametrize("times", TIMES)
def test_a_case_with_no_rows_keeps_its_features(tmp_path, suffix, times):
    cases = pd.DataFrame({"id": list("caa"), "age": [7, 40, 41], "sex": list("mff"), "label": list("yny")})
    rows, cases = ROWS.assign(when=TIMES[times][:4]), cases.assign(cut=TIMES[times][[5, 1, 4]])
    bags, y = read(rows, bag="id", bag_table=cases, time="when", as_of="cut")
    write(bags, y, str(path := tmp_path / f"out.{suffix}"))
    again, labels = read(path, time="when", as_of="cut")
    assert (again.ids.tolist(), again.sizes.tolist()) == (["c#case1", "a#case1", "a#case2"], [0, 1, 2])
    assert (again.as_of.tolist(), labels.tolist()) == (bags.as_of.tolist(), y.tolist())
    assert (again.per_bag("age").tolist(), again.per_bag("sex").tolist()) == ([7, 40, 41], list("mff"))


def test_the_end_of_each_label_is_kept_for_a_split_by_time(tmp_path):
    cases = CASES.assign(as_of=5, label_end=[8, 9])
    write(
        *read(ROWS.assign(when=range(4)), bag="id", bag_table=cases, time="when", label="cost"),
        str(path := tmp_path / "out.csv"),
    )
    again, _ = read(path, time="when", label="cost")
    assert again.per_bag("label_end").tolist() == [8, 9] and "label_end" not in again.to_frame()


def test_a_model_finds_the_features_of_a_lone_case_with_no_rows():
    joined = pd.DataFrame({"bag": list("aab"), "when": [1, 2, None], "age": [40, 40, 7], "label": [0, 0, 1]})
    bags, _ = read_for(model_of(joined, ["age"], time="when"), joined[2:])
    assert (bags.sizes.tolist(), bags.feature("age").tolist()) == ([0], [7])


def test_without_a_time_one_table_cannot_hold_a_case_with_no_rows(tmp_path):
    bags, y = read(ROWS, bag="id", bag_table=pd.DataFrame({"id": list("abc"), "label": list("yny")}))
    with pytest.raises(DataError, match=r"no rows: 'c'.* --bag-table-output"):
        write(bags, y, str(tmp_path / "out.csv"))
    with pytest.warns(G3PWarning, match="no rows: 'c'. Left out 1 case"):
        write(bags, y, str(path := tmp_path / "out.arff"))
    assert read(path)[0].ids.tolist() == ["a", "b"]
