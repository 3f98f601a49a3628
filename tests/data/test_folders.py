import logging

import numpy as np
import pandas as pd
import pytest

from g3p import DataError, read
from g3p.data.formats.folders import Heading
from g3p.data.options import Options

ROWS = pd.DataFrame(
    {
        "site": ["a b", "a b", "a b", "c", "c", "c"],
        "bag": ["7", "007", "8", "7", "9", "8"],
        "dose": [1, 2, 3, 4.5, np.nan, 6],
        "code": ["1", "2", "1", "01", "2", "x"],
        "label": ["ill", "ill", "well", "ill", "well", "well"],
    }
)


def same(source, expected=ROWS, **options):
    (found, labels), (wanted, truth) = read(source, **options), read(expected, **options)
    assert (found.ids.tolist(), labels.tolist()) == (wanted.ids.tolist(), truth.tolist())
    assert found.source_rows.tolist() == wanted.source_rows.tolist()
    pd.testing.assert_frame_equal(found.to_frame(), wanted.to_frame())


def test_a_folder_of_unlike_files_reads_as_one_table(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    ROWS[:2].astype({"dose": int}).to_csv(tmp_path / "part9.csv.gz", index=False, sep=";")
    ROWS[:0].to_csv(tmp_path / "part10.csv", index=False)
    ROWS[2:4].iloc[:, ::-1].to_parquet(tmp_path / "part11.parquet", index=False)
    ROWS[4:].rename(columns=str.upper).to_csv(tmp_path / "part12.csv", index=False, encoding="utf-8-sig")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "part8.csv").touch()
    ROWS[:0].to_csv(tmp_path / "part7.csv", index=False)
    same(tmp_path)
    same(str(tmp_path / "part*"))
    assert "Left out 'part8.csv'" in caplog.text


@pytest.mark.parametrize("number", ['"1,500"', "1.500"])
def test_a_decimal_comma_in_one_file_is_not_assumed_of_another(tmp_path, number):
    (tmp_path / "a.csv").write_text("bag;x;label\n1;2,5;a\n2;3,25;b\n")
    (tmp_path / "b.csv").write_text(f"bag,x,label\n3,{number},a\n4,3,b\n")
    with pytest.raises(DataError, match=r"Only one of .* has semicolons.*--decimal"):
        read(tmp_path)


def test_the_names_of_partitions_are_columns(tmp_path):
    ROWS.to_parquet(tmp_path / "rows", partition_cols=["site"], index=False)
    same(tmp_path / "rows")
    same(str(tmp_path / "rows" / "**" / "*.parquet"))


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "*/*"])
def test_files_are_those_that_pyarrow_lists(tmp_path, caplog, pattern):
    root = tmp_path / "rows"
    for folder, rows in {"rows/site=a b": ROWS[:3], "linked": ROWS[3:], "rows/_temporary": ROWS}.items():
        (tmp_path / folder).mkdir(parents=True)
        rows.drop(columns="site").to_csv(tmp_path / folder / "part.csv", index=False)
    (root / "site=c").symlink_to(tmp_path / "linked")
    with caplog.at_level(logging.INFO, "g3p"):
        same(root / pattern)
    assert "Left out '_temporary/part.csv'" in caplog.text


def test_a_file_is_read_once_however_many_links_lead_to_it(tmp_path):
    (tmp_path / "2024").mkdir()
    ROWS.to_csv(tmp_path / "2024" / "part.csv", index=False)
    (tmp_path / "latest").symlink_to("2024")
    same(tmp_path)
    same(str(tmp_path / "*" / "*.csv"))


def test_files_need_no_suffix(tmp_path):
    ROWS[:3].to_parquet(tmp_path / "20240131_101500_00042_x7k2p_0b1c-4d", index=False)
    ROWS[3:].to_csv(tmp_path / "20240131_101500_00042_x7k2p_9e8f-1a.gz", index=False)
    (tmp_path / "README").write_text("These are the rows.")
    same(tmp_path)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (ROWS.drop(columns="dose"), "b.csv lacks 'dose', unlike .*a.csv"),
        (ROWS.assign(extra=1), "b.csv has 'extra', unlike"),
        (ROWS.assign(bag=["1", "2", "", "3", "4", "5"]), r"b.csv, line 4 \(row 3\): the bag id"),
    ],
)
def test_a_fault_names_its_file(tmp_path, other, message):
    ROWS.to_csv(tmp_path / "a.csv", index=False)
    other.to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(DataError, match=message):
        read(tmp_path)


def test_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(DataError, match="no Parquet or CSV file"):
        read(tmp_path)
    with pytest.raises(DataError, match="no Parquet or CSV file"):
        read(tmp_path / "*.csv")


def test_pieces_of_a_csv_end_outside_quotes_and_name_the_lines_of_the_whole(tmp_path):
    notes = [f'line one\n"{number}", two' for number in range(300)]
    text = "A title\n\n" + pd.DataFrame({"bag": range(300), "note": notes, "label": 1}).to_csv(index=False)
    (path := tmp_path / "rows.csv").write_text(text)
    heading = Heading.of(str(path), Options())
    pieces = list(heading.pieces(heading.files[0], heading.table(), 500))
    assert len(pieces) > 10
    assert [note for piece in pieces for note in piece[1].to_pylist()] == notes
    path.write_text(text + "5,x,1\n" * 2000 + "6\n")
    with pytest.raises(DataError, match="line 2604 has 1 field"):
        list(heading.pieces(heading.files[0], heading.table(), 500))
