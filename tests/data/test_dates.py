"""Columns of dates other than the time and the as-of, and the unit of a plain time."""

import logging

import numpy as np
import pandas as pd
import pytest

from g3p.data.columns import Column
from g3p.data.options import Options
from g3p.data.reading import Training, conform, read, read_like
from g3p.errors import DataError, G3PWarning
from tests.data.tables import excluded, model_of, read_for

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

BORN = pd.Series(pd.to_datetime(["1975-03-14", None, "2001-12-01", "1988-07-30"]))
FRAME = pd.DataFrame({"x": [1, 2, 3, 4], "label": list("abba")})
OPEN = ["01/02/2024", "03/04/2024", None, "03/04/2024"]
FORMS = ("%F", "%FT%TZ", "%d/%m/%y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%Y", "%Y%m%d", "%c")


def days(bags, name):
    return [None if pd.isna(each) else str(each.date()) for each in bags.to_frame()[name]]


@pytest.mark.parametrize(
    "written",
    [
        BORN,
        BORN.dt.date,
        *(BORN.dt.strftime(form) for form in FORMS),
        (BORN - pd.Timestamp("1899-12-30")).dt.days,
        pd.Series(["1975-03-14", "NA", "37226", "1988-07-30"]),
    ],
)
def test_a_date_is_the_same_however_it_is_written(saved, written):
    frame, wanted = FRAME.assign(birth_date=written), ["1975-03-14", None, "2001-12-01", "1988-07-30"]
    model = model_of(FRAME.assign(birth_date=BORN), ["birth_date"])
    for source in frame, saved(frame.to_csv(index=False)):
        bags, _ = read(source)
        assert (bags.column("birth_date").kind, bags.values("birth_date").dtype) == ("date", np.float64)
        assert days(bags, "birth_date") == days(read_for(model, source)[0], "birth_date") == wanted


@pytest.mark.parametrize("written", [BORN, BORN.dt.strftime("%F"), BORN.dt.strftime("%F").fillna("NA")])
@pytest.mark.parametrize("missing", ["2001-12-01", "born=2001-12-01"])
def test_a_date_may_be_a_marker_of_a_missing_one(written, missing):
    bags, _ = read(FRAME.assign(born=written), missing=missing)
    assert days(bags, "born") == ["1975-03-14", None, None, "1988-07-30"]


def test_numbers_that_only_resemble_dates_stay_numbers():
    bags, _ = read(FRAME.assign(salary=[45304, 45400] * 2, price=[20240101, 20240231] * 2))
    assert not bags.of_kind("date")
    assert not read(FRAME.assign(batch=pd.Categorical([20240101, 20240102] * 2)))[0].of_kind("date")


def test_an_ambiguous_date_is_excluded_unless_something_settles_it(caplog):
    caplog.set_level(logging.INFO, "g3p")
    frame = FRAME.assign(due=OPEN)
    assert list(excluded(read(frame)[0])) == ["due"] and "--date-order dmy" in caplog.text
    assert days(read(frame, date_order="mdy")[0], "due")[0] == "2024-01-02"
    assert days(read(frame.assign(sent="13/01/2024"), time="sent")[0], "due")[0] == "2024-02-01"


def test_new_dates_follow_the_model_and_stop_it_only_if_it_needs_them():
    model = model_of(FRAME.assign(due="01/13/2024"), ["due"])
    assert days(read_for(model, FRAME.assign(due=OPEN))[0], "due")[0] == "2024-01-02"
    assert days(conform(read(FRAME.assign(due=OPEN))[0], model.schema, ["due"]), "due")[0] == "2024-01-02"
    with pytest.raises(DataError, match="'soon', which is not a date"):
        read_for(model, FRAME.assign(due="soon"))
    assert list(excluded(read_for(model, FRAME.assign(due="soon"), needed=["x"])[0])) == ["due"]


def test_a_date_may_be_a_feature_of_the_case_and_can_group_the_cases():
    rows = pd.DataFrame({"bag": list("aab"), "x": [1, 2, 3], "seen": BORN[[0, 0, 2]].to_numpy()})
    bags, _ = read(
        rows, bag_table=pd.DataFrame({"bag": list("ab"), "born": BORN[2:], "label": [0, 1]}), as_of="none"
    )
    assert [each.scope for each in bags.of_kind("date")] == ["row", "bag"]
    assert (bags.per_bag("Born") == BORN[2:]).all() and (bags.per_bag("seen") == BORN[[0, 2]]).all()


def test_a_date_that_gives_away_the_label_draws_a_warning_once_it_has_passed():
    rows = pd.DataFrame({"id": range(40), "time": "2023-01-01"})
    table = rows[["id"]].assign(left=["2024-03-01", None] * 20, label=[1, 0] * 20)
    read(rows, bag_table=table, time="time", as_of="2024-01-01")
    with pytest.warns(G3PWarning, match="'left' alone gives away the label"):
        read(rows, bag_table=table, time="time", as_of="2024-06-01")


class TestTimeUnit:
    ROWS = FRAME.assign(bag=list("abbc"), t=[1, 2, 3, 4])

    def test_the_model_carries_it_to_new_data(self):
        model = model_of(self.ROWS, ["x"], time="t", time_unit="Minute")
        assert read_for(model, self.ROWS)[0].time.clock.unit == "minutes"
        assert conform(read(self.ROWS, time="t")[0], model.schema, ["x"]).time.clock.unit == "minutes"
        lengths = self.ROWS.assign(t=pd.to_timedelta([1, 2, 3, 4], "h"))
        assert read_for(model, lengths)[0].to_frame()["t"].tolist() == [60, 120, 180, 240]
        with pytest.raises(DataError, match="count hours, but the model's count minutes"):
            read_for(model, self.ROWS, time_unit="hours")

    @pytest.mark.parametrize(
        ("time", "unit", "message"),
        [("day", "days", "'day' holds dates"), (None, "days", "with --time"), ("t", "5 min", "one word")],
    )
    def test_a_misuse_is_refused(self, time, unit, message):
        with pytest.raises(DataError, match=message):
            read(self.ROWS.assign(day="2024-01-01"), time=time, time_unit=unit)


def born_in(years, as_of):
    rows = pd.DataFrame(
        {"bag": range(len(years)), "time": "2001-01-01", "born": [f"25/03/{y}" for y in years]}
    )
    return rows, {"label": "none", "time": "time", "as_of": as_of}


def years_of(bags):
    return bags.to_frame()["born"].dt.year.tolist()


def test_a_two_digit_year_is_not_after_the_latest_as_of():
    rows, keywords = born_in(["55", "24", "25", "99"], "2024-06-01")
    bags, _ = read(rows, **keywords)
    assert years_of(bags) == [1955, 2024, 1925, 1999]
    assert years_of(read(rows, **keywords | {"as_of": None})[0]) == [1955, 1924, 1925, 1999]


@pytest.mark.parametrize(("as_of", "years"), [("2010-01-01", [2024, 1925]), ("2026-01-01", [2024, 2025])])
def test_a_two_digit_year_of_new_data_is_not_before_the_century_of_training(as_of, years):
    rows, keywords = born_in(["24", "25"], "2024-06-01")
    training = Training.of(read(rows, **keywords)[0], np.array([0, 1]))
    assert years_of(read_like(training, rows, Options(as_of=as_of), ["born"], False)[0]) == years


def test_the_fingerprint_covers_dates():
    one, other = (born_in(["55", year], "2024-06-01") for year in ("60", "61"))
    assert read(one[0], **one[1])[0].fingerprint() != read(other[0], **other[1])[0].fingerprint()


def test_the_time_serves_a_schema_that_calls_it_a_date():
    rows, keywords = born_in(["55", "60"], None)
    bags, _ = read(rows, **keywords)
    assert conform(bags, [Column("time", kind="date")], ["time"]).time == bags.time
