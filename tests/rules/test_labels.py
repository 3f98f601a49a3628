"""Cases and labels from raw rows, against the same made by hand."""

import logging

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import g3p
from g3p.cli.main import main
from g3p.errors import DataError, RuleError
from g3p.evaluation.splits import make_splits

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
CHURN = "NO row IN THE NEXT 10 DAYS"
NAMES = {"bag": "id", "time": "time"}


def trips(count=600, hours=6):
    """Over 100 days, on so few times that some fall on the edges of a horizon."""
    random = np.random.default_rng(0)
    times = START + pd.to_timedelta(hours * random.integers(0, 2400 // hours, count), "h")
    return pd.DataFrame(
        {"id": random.integers(0, 60, count), "time": times, "spend": random.integers(1, 9, count)}
    )


def dates(cases):
    return [str(each.date()) for each in cases["as_of"].unique()]


@pytest.mark.parametrize(
    ("label", "by_hand"),
    [
        (CHURN, lambda past, ahead: int(ahead(10).empty)),
        (f"IF {CHURN} THEN left ELSE stayed", lambda past, ahead: "left" if ahead(10).empty else "stayed"),
        (
            "SUM OF spend (IN THE NEXT 10 DAYS, WHERE spend > 2)",
            lambda _, ahead: ahead(10)[ahead(10) > 2].sum(),
        ),
        ("MAX OF spend (IN THE NEXT 10 DAYS)", lambda past, ahead: ahead(10).max()),
        (
            "COUNT OF rows (IN THE NEXT 10 DAYS) / COUNT OF rows > 0.4 AND (NO row IN THE NEXT 2 DAYS)",
            lambda past, ahead: int(len(ahead(10)) / len(past) > 0.4 and ahead(2).empty),
        ),
    ],
)
def test_labels_equal_those_made_by_hand(label, by_hand):
    rows, expected = trips(), {}
    for (key, own), as_of in (
        (group, START + days * DAY) for group in rows.groupby("id") for days in (5, 40)
    ):
        past, later = own[own["time"] < as_of], own[own["time"] >= as_of].set_index("time")["spend"]
        if (past["spend"] > 1).any():
            expected[key, as_of] = by_hand(
                past, lambda days, at=as_of, of=later: of[of.index < at + days * DAY]
            )
    cases = g3p.make_cases(
        rows, **NAMES, label=label, as_of=["2024-01-06", START + 40 * DAY], where="spend > 1"
    )
    assert cases.set_index(["id", "as_of"])["label"].to_dict() == pd.Series(expected).dropna().to_dict()
    assert (cases["label_end"] - cases["as_of"] == 10 * DAY).all()


def test_an_id_is_no_case_before_its_first_row():
    rows = trips()
    cases = g3p.make_cases(rows, **NAMES, label=CHURN, as_of="2024-01-04", where="NO row IN THE LAST 1 DAY")
    assert len(cases) > 0 and set(cases["id"]) < set(rows["id"][rows["time"] < "2024-01-04"])


@pytest.mark.parametrize("stray", [[], ["2099-01-01"]])
def test_an_as_of_whose_horizon_runs_past_the_data_is_left_out(stray, caplog):
    rows = pd.concat([trips(hours=24), trips(len(stray)).assign(time=pd.to_datetime(stray))])  # to 9 April
    asked = {"label": CHURN, "as_of": ["2024-03-31", "2024-04-01"], **NAMES}
    with caplog.at_level(logging.INFO):
        assert dates(g3p.make_cases(rows, **asked)) == ["2024-03-31"]
    assert "runs past the end of the data, 2024-04-10, for the as-of '2024-04-01'" in caplog.text
    assert dates(g3p.make_cases(rows, **asked, until="2024-04-11")) == asked["as_of"]
    with pytest.raises(DataError, match="The latest as-of with a whole horizon is 2024-03-31"):
        g3p.make_cases(rows, **asked | {"as_of": "2024-04-01"})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"label": CHURN}, ["2024-03-31"]),
        ({}, ["2024-04-10"]),
        ({"as_of": "2025-01-01"}, ["2025-01-01"]),
        ({"label": CHURN, "every": "40 DAYS"}, ["2024-01-11", "2024-02-20", "2024-03-31"]),
        ({"label": CHURN, "every": "month"}, ["2024-02-01", "2024-03-01"]),
        (
            {"label": CHURN, "every": "1 MONTH", "as_of": "2024-01-31"},
            ["2024-01-31", "2024-02-29", "2024-03-31"],
        ),
        ({"every": "1 week", "as_of": ["2024-02-01", "2024-02-09"]}, ["2024-02-01", "2024-02-08"]),
    ],
)
def test_the_as_of_times(options, expected):
    cases = g3p.make_cases(trips(hours=24), **NAMES, **options)
    assert dates(cases) == expected
    assert ("label" in cases) == ("label" in options)


def test_a_horizon_must_cover_the_months_that_rows_are_dated_by():
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "time": ["2024-02", "2024-03", "2024-02", "2024-06"]})
    cases = g3p.make_cases(rows, **NAMES, label="NO row IN THE NEXT 31 DAYS", as_of="2024-03-01")
    assert cases["label"].tolist() == [0, 1]
    for days, as_of in [(30, "2024-03-01"), (60, "2024-03-01"), (31, "2024-03-15")]:
        with pytest.raises(DataError, match="dated by month"):
            g3p.make_cases(rows, **NAMES, label=f"NO row IN THE NEXT {days} DAYS", as_of=as_of)


def test_as_of_times_are_midnights_of_the_rows_zone():
    rows = trips().assign(time=lambda rows: rows["time"].dt.tz_localize("Europe/Berlin"))
    cases = g3p.make_cases(
        rows, **NAMES, label="NO row IN THE NEXT 5 DAYS", as_of="2024-02-01", every="month"
    )
    assert list(map(str, cases["as_of"].unique()))[1:] == [
        "2024-03-01 00:00:00+01:00",
        "2024-04-01 00:00:00+02:00",
    ]


def test_a_split_by_time_trains_on_no_label_that_reaches_into_the_test_period():
    cases = g3p.make_cases(trips(), **NAMES, label="NO row IN THE NEXT 20 DAYS", every="1 WEEK")
    bags, y = g3p.read(trips(), **NAMES, bag_table=cases)
    assert "label_end" not in [each.name for each in bags.columns]
    for split in make_splits(y, folds=3, repeats=1, seed=0, bags=bags, by_time=True):
        assert cases["as_of"][split.test].min() - cases["label_end"][split.train].max() == DAY


def test_time_may_be_a_plain_number():
    rows = pd.DataFrame({"id": [1] * 30 + [2] * 12, "time": [*range(30), *range(12)]})
    cases = g3p.make_cases(rows, **NAMES, label="COUNT OF rows (IN THE NEXT 5)", every=15)
    assert cases.values.tolist() == [[1, 10, 5, 15], [2, 10, 2, 15], [1, 25, 5, 30], [2, 25, 0, 30]]


def test_a_database_s_cases_begin_with_their_own_row():
    users = pd.DataFrame({"id": range(60), "joined": START + DAY * np.arange(60)})
    schema = {
        "links": ["cases.user -> users.id", "trips.id -> users.id"],
        "times": {"users": "joined", "trips": "time"},
    }
    rows = trips()
    cases = g3p.make_cases(
        {"users": users, "trips": rows},
        schema=schema,
        label="SOME trips IN THE NEXT 9 DAYS",
        as_of="2024-01-21",
    )
    active = set(rows["id"][rows["time"].between("2024-01-21", "2024-01-30", "left")])
    assert dict(zip(cases["user"], cases["label"], strict=True)) == {key: key in active for key in range(20)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "NO row IN THE LAST 9 DAYS"}, "must speak of the future"),
        ({"label": "NO row IN THE NEXT 9 ROWS"}, "takes a length of time"),
        ({"label": "SUM OF spnd (IN THE NEXT 9 DAYS)"}, "Did you mean 'spend'"),
        ({"label": "DAYS SINCE FIRST row (IN THE NEXT 9 DAYS)"}, "date in the future"),
        ({"where": "SOME row IN THE NEXT 9 DAYS"}, "cannot see the future"),
        ({"where": "spend > 99"}, "No id is a case"),
        ({"every": "1 SECOND"}, "Take a longer one"),
        ({"every": "30"}, "needs a unit"),
        ({"time": None}, "id and time"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises((DataError, RuleError), match=message):
        g3p.make_cases(trips(), **NAMES | options)


def test_the_command_writes_a_bag_table(tmp_path):
    trips().to_csv(rows := tmp_path / "trips.csv", index=False)
    options = ["--bag", "id", "--time", "time", "--label", CHURN, "--as-of", "2024-02-01,2024-03-01"]
    assert (
        CliRunner().invoke(main, ["cases", str(rows), *options, "-o", str(tmp_path / "c.csv")]).exit_code == 0
    )
    _, y = g3p.read(rows, **NAMES, bag_table=tmp_path / "c.csv", as_of="as_of")
    made = g3p.make_cases(rows, **NAMES, label=CHURN, as_of=["2024-02-01", "2024-03-01"])
    assert y.tolist() == made["label"].tolist()
