import logging

import numpy as np
import pandas as pd
import pytest
import scipy.io.arff

from g3p.data.reading import read
from g3p.data.writing import write
from g3p.errors import DataError, G3PWarning
from tests.data.tables import awkward_frame, content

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


def test_what_one_table_cannot_hold_is_said(tmp_path):
    cases = pd.DataFrame({"id": list("aac"), "cut": [1, 2, 2], "label": list("yny")})
    bags, y = read(ROWS.assign(when=range(4)), bag="id", bag_table=cases, time="when", as_of="cut")
    write(bags, y, str(path := tmp_path / "out.csv"))
    with pytest.warns(G3PWarning, match="1 row .* with no time"):
        again, labels = read(path, time="when", as_of="cut")
    assert (again.sizes.tolist(), again.as_of.tolist()) == ([1, 2, 0], bags.as_of.tolist())
    assert labels.tolist() == y.tolist()
    featured, _ = read(ROWS.assign(when=range(4)), bag="id", bag_table=cases, time="when")  # `cut` is one
    with pytest.raises(DataError, match=r"none: 'c'.* --bag-table-output"):
        write(featured, y, str(path))
    with pytest.warns(G3PWarning, match="none: 'c'. Left out 1 case"):
        write(bags, y, str(path := tmp_path / "out.arff"))
    again, labels = read(path, time="when", as_of="cut")
    assert (again.ids.tolist(), again.sizes.tolist(), labels.tolist()) == (
        ["a#case1", "a#case2"],
        [1, 2],
        ["y", "n"],
    )
