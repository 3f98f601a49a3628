import numpy as np
import pandas as pd
import pytest
import scipy.io.arff

from g3p.data.reading import read
from g3p.data.writing import write
from g3p.errors import DataError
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
