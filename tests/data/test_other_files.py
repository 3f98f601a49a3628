"""Ordinary files from other programs, each with the one right reading."""

import datetime
import io
import json
import logging
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import g3p
from g3p import DataError, read
from g3p.data.formats.pieces import parquet_size
from g3p.data.formats.source import Source
from g3p.data.meaning import read_number
from g3p.data.reading import conform
from tests.data.tables import content

DAYS = ["2024-02-29", "2024-03-01", "2024-03-01"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": DAYS, "Time": ["23:00:00", "08:30:00", "14:00:00"]},
        {"Date": pd.to_datetime(DAYS), "Time": [datetime.time(23), datetime.time(8, 30), datetime.time(14)]},
        {"Date": pd.to_datetime(DAYS).date, "Time": pd.to_timedelta([23, 8.5, 14], "h")},
        {"day": ["29/02/2024", "01/03/2024", "01/03/2024"], "clock": ["11:00 PM", "8:30 AM", "2:00 PM"]},
        {"day": DAYS, "hhmm": [2300, 830, 1400]},
        {"year": 2024, "month": [2, 3, 3], "day": [29, 1, 1], "hour": [23, 8, 14], "minute": [0, 30, 0]},
    ],
)
def test_a_time_may_be_in_several_columns(columns):
    rows, time = pd.DataFrame({"bag": "a", **columns, "x": [1, 2, 3]}), ",".join(columns)
    bags, _ = read(rows, time=time, as_of="2024-03-01 12:00", label="none")
    assert list(map(str, bags[0][time])) == ["2024-02-29 23:00:00", "2024-03-01 08:30:00"]
    assert [column.name for column in bags.columns] == [time, "x"]


@pytest.mark.parametrize(
    ("name", "years", "expected"),
    [
        ("expiry", [23, 26, 45], [2023, 2026, 2045]),
        ("card", [22, 26, 29], [2022, 2026, 2029]),
        ("since", [26, 55, 99], [1926, 1955, 1999]),
        ("born", [26, 30, 35], [1926, 1930, 1935]),
    ],
)
def test_a_two_digit_year_may_lie_ahead(name, years, expected):
    rows = pd.DataFrame({"bag": 1, "time": "2024-01-01", name: [f"25/03/{year}" for year in years]})
    bags, _ = read(rows, time="time", as_of="2024-06-01", label="none")
    assert bags[0][name].dt.year.tolist() == expected


def test_periods_in_parquet_are_dates(tmp_path):
    months = pd.period_range("2024-01", periods=3, freq="M")
    pd.DataFrame({"bag": 1, "time": months, "x": [1, 2, 3]}).to_parquet(tmp_path / "rows.parquet")
    bags, _ = read(tmp_path / "rows.parquet", time="time", as_of="2024-02-15", label="none")
    assert bags[0]["x"].tolist() == [1]


def test_the_size_of_parquet_is_that_of_its_decoded_text(tmp_path):
    pd.DataFrame({"note": ["a" * 400, "b" * 400] * 5000}).to_parquet(path := tmp_path / "notes.parquet")
    assert parquet_size(Source("notes", path)) == pytest.approx(4e6, rel=0.05)


@pytest.mark.parametrize("names", [["1", "2", "3"], ["Fiat", "Ford", "Saab"]])
def test_rs_row_names_have_no_heading(saved, names):
    lines = [f'"{name}",{x},"{label}"' for name, x, label in zip(names, (5, 7, 9), "aab", strict=True)]
    bags, y = read(saved("\n".join(['"x","label"', *lines, ""])))
    assert (bags.to_frame()["x"].tolist(), y.tolist()) == ([5, 7, 9], list("aab"))


def test_unquoted_decimal_commas_are_not_row_names(saved):
    with pytest.raises(DataError, match="line 2 has 3 fields"):
        read(saved("x,label\n4,5,yes\n7,25,no\n2,5,no\n"))


RECORDS = [
    {"bag": 2**60 + 1, "x": 0.1, "tags": ["a"], "label": "yes"},
    {"label": "no", "bag": 2**60 + 2, "x": None},
]


@pytest.mark.parametrize("text", ["\r\n\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=1)])
@pytest.mark.parametrize("comment", ["", "# Exported on Monday\n"])
def test_json_records(saved, text, comment):
    found = content(*read(saved(comment + text, "events.jsonl")))
    assert found == {"ids": [2**60 + 1, 2**60 + 2], "sizes": [1, 1], "y": ["yes", "no"], "x": [0.1, None]}


def test_a_faulty_json_record_is_named_by_its_line(saved):
    with pytest.raises(DataError, match="line 3 is not a JSON record"):
        read(saved('{"x": 1}\n{"x": 2}\n{"x": '))


def workbook(path, rows, change=lambda xml: xml):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(plain := path / "plain.xlsx")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path / "book.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode("latin-1")).encode("latin-1"))
    return path / "book.xlsx"


def test_an_error_cell_is_missing_and_escapes_are_text(tmp_path, saved):
    rows = [["age", "note", "label"], [40, "one_x000D_\ntwo", 1], ["#VALUE!", "#REF!", 0]]
    found = content(*read(workbook(tmp_path, rows)))
    assert (found["age"], found["note"]) == ([40, None], ["one\r\ntwo", None])
    assert content(*read(saved("age,label\n40,1\n#DIV/0!,0\n")))["age"] == [40, None]


@pytest.mark.parametrize("value", ["", "0"])
def test_formulas_that_were_never_calculated_are_an_error(tmp_path, value):
    rows = [["x", "double", "label"], [1, "=2*A2", 1], [2, "=2*A3", 0]]
    path = workbook(tmp_path, rows, lambda xml: re.sub(r"<v ?/>|<v></v>", f"<v>{value}</v>", xml))
    with pytest.raises(DataError, match="never calculated, in 'B2', 'B3'"):
        read(path)
    assert content(*read(path, ignore=["double"]))["x"] == [1, 2]


def cells(*shapes):
    held = np.empty((1, len(shapes)), object)
    held[0] = [np.arange(rows * columns, dtype=float).reshape(rows, columns) for rows, columns in shapes]
    return held


def test_matlab_bags_may_hold_their_instances_as_columns(tmp_path):
    scipy.io.savemat(tmp_path / "d.mat", {"D": cells((3, 2), (3, 4)), "L": [0, 1]})
    found = content(*read(tmp_path / "d.mat"))
    assert (found["sizes"], found["x2"]) == ([2, 4], [2, 3, 4, 5, 6, 7])


def test_matlab_bags_that_are_left_out_are_counted(tmp_path, caplog):
    test = {"testBags": cells((1, 3), (1, 3)), "testLabels": [1, 0]}
    scipy.io.savemat(tmp_path / "d.mat", test | {"bags": cells((2, 3), (4, 3)), "labels": [0, 1]})
    with caplog.at_level(logging.INFO):
        bags, y = read(tmp_path / "d.mat")
    assert (bags.sizes.tolist(), y.tolist()) == ([2, 4], [0, 1])
    assert "left out the 2 bags in 'testBags'" in caplog.text


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/0.commit", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", ["", "data", "data/*.csv"])
def test_a_table_with_a_log_of_deletions_is_refused(tmp_path, log, given):
    for name in log, "data/old.csv", "data/new.csv":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x,label\n1,a\n")
    with pytest.raises(DataError, match="also hold deleted rows"):
        read(tmp_path / given)


def test_numbers_may_carry_their_unit():
    masses = pd.DataFrame({"mass": ["89.3 kg", "70 kg", "101.5kg", "NA"], "label": [1, 0, 1, 0]})
    bags, y = read(masses)
    assert content(bags, y)["mass"] == [89.3, 70, 101.5, None]
    assert read_number("80 kg", bags.columns[0].spelling.description) == 80
    with pytest.raises(DataError, match="'150 lb', which is not a number"):
        conform(pd.DataFrame({"mass": ["150 lb"]}), bags.columns, ["mass"])


@pytest.mark.parametrize(("low", "trust", "cases"), [(0, (), 27), (0, "label", 30), (-900, (), 30)])
def test_a_row_of_nines_far_from_other_labels_is_no_label(low, trust, cases):
    labels = np.where(np.arange(30) % 10, np.linspace(low, 40, 30), -999)
    assert len(read(pd.DataFrame({"x": np.arange(30) % 4, "label": labels}), trust=trust)[1]) == cases


def test_the_weights_of_a_file_are_used():
    rows = pd.DataFrame({"x": [1, 1, 1, 0], "bag_weight": [100, 1, 1, 1], "label": ["yes", "no", "no", "no"]})
    bags, y = read(pd.concat([rows] * 10))
    assert g3p.score("x > 0", bags, y).to_dict()["tp"] == 1000
    model = g3p.RuleClassifier(population=20, generations=2, random_state=0).fit(bags, y)
    assert model.predict(bags[:4]).tolist() == ["yes", "yes", "yes", "no"]


def test_a_time_of_day_that_is_a_number_has_lost_its_zeros():
    rows = pd.DataFrame({"bag": 1, "day": "2024-01-05", "hhmm": [5, 30, 130, 1430]})
    times = read(rows, time="day,hhmm", label="none")[0][0]["day,hhmm"]
    assert times.dt.strftime("%H:%M").tolist() == ["00:05", "00:30", "01:30", "14:30"]


@pytest.mark.parametrize(("length", "as_of"), [("h", "2024-01-01 01:30"), ("2M", "2024-04-15")])
def test_a_period_of_any_length_counts_once_it_is_over(length, as_of):
    rows = pd.DataFrame(
        {"bag": 1, "time": pd.period_range("2024-01-01", periods=2, freq=length), "x": [1, 2]}
    )
    assert read(rows, time="time", as_of=as_of, label="none")[0][0]["x"].tolist() == [1]


def test_lone_surrogates_are_kept_as_escapes(saved):
    odd = "caf\udce9"
    frame = pd.DataFrame([[odd, "a"], ["tea", "b"]], columns=pd.Index([odd, "label"], object), dtype=object)
    records = saved(json.dumps(frame.to_dict("records")))
    for source in frame, records, io.StringIO(f"{odd},label\n{odd},a\ntea,b\n"):
        assert read(source, header=1)[0].column(r"caf\udce9").categories == (r"caf\udce9", "tea")


def test_hives_own_delimiter_and_null(tmp_path):
    (tmp_path / "000000_0").write_text("1.5\x01a\n\\N\x01b\n3\x01a\n")
    assert content(*read(tmp_path))["x1"] == [1.5, None, 3]


def test_a_reading_among_words_is_never_dropped_for_its_digit_groups():
    results = [*map(str, np.arange(20) / 4), "low", "high", "trace", "1,200"]
    with pytest.raises(DataError, match="row 24: column 'result' holds '1,200', but numbers among words"):
        read(pd.DataFrame({"result": results}), label="none")


def test_two_common_words_among_readings_are_results_too():
    results = pd.DataFrame({"result": [*map(str, np.arange(40) / 4), *["neg", "pos"] * 9, "<30"]})
    found = content(*read(results, label="none"))
    assert (found["result"][39:41], found["result.text"][39:41]) == ([9.75, None], ["9.75", "neg"])
