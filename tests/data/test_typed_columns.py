"""A column means the same in a frame, an Arrow or Polars table, and a Parquet file."""

import io
import logging
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow.parquet import ParquetFile

from g3p.data.reading import as_bags, read
from tests.data.tables import content, excluded

CONTAINERS = {
    "pandas": lambda frame: frame,
    "pandas on Arrow": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": pa.table,
    "Polars": lambda frame: pl.from_arrow(pa.table(frame)),
    "Parquet": lambda frame: io.BytesIO(frame.to_parquet()),
}
FRAME = pd.DataFrame(
    {
        "bag": [7, 7, 9, 9],
        "x": [1.5, None, 3, 4],
        "count": pd.array([1, None, 3, 3], "Int64"),
        "town": ["NA", None, "York", "York"],
        "kind": pd.Categorical(["1", "2", None, "2"]),
        "seen": [True, False, True, True],
        "label": ["a", "a", "b", "b"],
    }
)


@pytest.fixture(params=CONTAINERS)
def held(request):
    return CONTAINERS[request.param]


def test_a_table_reads_the_same_in_any_container(held):
    assert content(*read(held(FRAME))) == content(*read(FRAME))


@pytest.mark.parametrize("convert", [CONTAINERS["Arrow"], CONTAINERS["Polars"]])
def test_an_estimator_takes_them_as_a_table_or_as_bags(convert):
    frame = FRAME[["x", "town", "kind"]]
    assert content(as_bags(convert(frame)), None) == content(as_bags(frame), None)
    bags = as_bags([convert(frame[:1]), convert(frame[1:])])
    assert (bags.sizes.tolist(), bags.column("kind").categories) == ([1, 3], ("1", "2"))


@pytest.mark.parametrize("first", [2**60, -(2**60), 2**53])
@pytest.mark.parametrize("last", [0, None])
def test_long_codes_stay_apart(held, first, last):
    codes = pd.array([first, first + 1, first, last], "Int64")
    levels = read(held(FRAME.assign(device=codes)))[0].column("device").categories
    assert {str(first), str(first + 1)} <= set(levels)


def test_a_categorical_of_numbers_is_nominal_in_parquet():
    frame = FRAME.assign(kind=pd.Categorical([1, 7, None, 7]))
    assert read(CONTAINERS["Parquet"](frame))[0].column("kind").categories == ("1", "7")


@pytest.mark.parametrize("cell", [[1.0, 2.0], {"a": 1}])
def test_a_column_of_lists_is_set_aside_by_name(held, cell, caplog):
    with caplog.at_level(logging.INFO, "g3p"):
        bags, _ = read(held(FRAME.assign(v=[cell, None, cell, cell])))
    assert list(excluded(bags)) == ["v"]
    assert "'v' as lists" in caplog.text


@pytest.mark.parametrize(
    ("moment", "shown"),
    [
        (date(2024, 1, 5), "2024-01-05"),
        (datetime(2024, 1, 5, 10, 30), "2024-01-05 10:30:00"),
        (datetime(2024, 1, 5, 10, 30, tzinfo=UTC), "2024-01-05 10:30:00+00:00"),
        (time(0, 1, 30), "90"),
    ],
)
def test_dates_are_dates(held, moment, shown):
    frame = FRAME.assign(when=pd.Series([moment] * 4, dtype=object))
    dates = read(held(frame))[0].to_frame().get("when")
    assert dates is None if isinstance(moment, time) else (dates == pd.Timestamp(shown)).all()
    bags, _ = read(held(frame), time="when")
    assert bags.time.clock.shown(bags.times[0]) == shown


def test_intervals_are_categories():
    frame = FRAME.assign(band=pd.IntervalIndex.from_arrays([0, 0, 1, 1], [1, 1, 2, 2]))
    for source in frame, CONTAINERS["Parquet"](frame):
        assert read(source)[0].column("band").categories == ("(0, 1]", "(1, 2]")


def test_periods_are_dates():
    bags, _ = read(FRAME.assign(when=pd.period_range("2024-01", periods=4, freq="M")), time="when")
    assert bags.time.clock.shown(bags.times[1]) == "2024-02-01"


def test_a_frame_is_left_as_it_was():
    frame = FRAME.assign(x=np.array([1.5, -999, 3, 4]))
    assert np.isnan(read(frame, missing="-999")[0].values("x")[1])
    assert frame["x"][1] == -999


def test_a_wide_parquet_file_has_its_schema_built_no_more_often_than_a_narrow_one(tmp_path, monkeypatch):
    built, schema = [], ParquetFile.schema_arrow.fget
    monkeypatch.setattr(ParquetFile, "schema_arrow", property(lambda file: built.append(1) or schema(file)))

    def times(width):
        frame = pd.DataFrame({f"x{place}": [0.5, 1.5] for place in range(width)})
        frame.assign(label=["a", "b"]).to_parquet(tmp_path / "wide.parquet")
        built.clear()
        read(tmp_path / "wide.parquet")
        return len(built)

    assert times(30) == times(2) > 0


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_32_bit_float_is_its_shortest_decimal(dtype, tmp_path):
    doses = [0.3, np.nan, 1e-7, 16.1]
    frame = pd.DataFrame({"dose": doses}).astype(dtype)
    frame.to_parquet(tmp_path / "1.parquet")
    frame.assign(dose=doses).to_parquet(tmp_path / "2.parquet")
    for source in (frame, pa.table(frame), tmp_path / "1.parquet", tmp_path):
        np.testing.assert_array_equal(read(source, label="none")[0].values("dose")[:4], doses)
    assert read(frame, label="none", nominal="dose")[0].column("dose").categories == ("0.3", "16.1", "1e-07")
