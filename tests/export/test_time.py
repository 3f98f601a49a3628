"""The exports see the rows that `predict` sees: as-of times, windows, zones and ties."""

import re
import warnings
from datetime import date

import pandas as pd
import pytest

from g3p.errors import G3PError
from g3p.export.formats import export
from tests.export.engines import Sqlite, connected, plain_rows, python_module, rule_on

TIMED = {"time": "time", "as_of": "as_of"}
ZONED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "time": [
            "2024-01-01T13:00:00+01:00",
            "2024-01-01 12:59:59.999+01:00",
            "2024-01-01 06:30:00-05:30",
            "2024-01-01 17:29:00+05:30",
            None,
        ],
        "as_of": "2024-01-01T12:00:00Z",
        "x": 1.0,
    }
)


def typed(frame, zoned=False):
    times = [name for name in ("time", "as_of") if name in frame]
    return frame.assign(**{name: pd.to_datetime(frame[name], format="ISO8601", utc=zoned) for name in times})


def by_python(model, rows, cases):
    return python_module(model)["predict_all"](plain_rows(rows), plain_rows(cases))


@pytest.mark.parametrize("zoned", [False, True])
def test_a_day_has_24_hours_and_hours_are_those_of_utc(every_engine, zoned):
    """The clocks of the engines' sessions went forward on 10 March."""
    times = ["2024-03-09 11:59:59", "2024-03-09 12:00", "2024-03-09 12:30", "2024-03-11 12:00"]
    rows = typed(pd.DataFrame({"id": range(4), "time": times, "x": 1.0}), zoned)
    cases = typed(pd.DataFrame({"id": range(4), "as_of": "2024-03-11 12:00"}), zoned)
    for text, expected in {
        "SOME row IN THE LAST 2 DAYS": [0, 1, 1, 0],
        "DAYS SINCE LAST row >= 2": [1, 1, 0, 0],
        "SOME row HAS HOUR OF time = 12": [0, 1, 1, 0],
    }.items():
        model, predicted = rule_on(text, rows, bag_table=cases, **TIMED)
        assert (
            every_engine.predict(model, rows, cases) == by_python(model, rows, cases) == predicted == expected
        )


def test_times_may_be_stored_as_dates(engine):
    days = [date(2024, 3, day) for day in (8, 9, 10, 11)]
    rows = pd.DataFrame({"id": range(4), "time": days, "x": 1.0})
    cases = pd.DataFrame({"id": range(4), "as_of": days[-1]})
    text = "(SOME row IN THE LAST 2 DAYS) AND DAYS SINCE LAST row > 1.5"
    model, predicted = rule_on(text, typed(rows), bag_table=typed(cases), **TIMED)
    engine.load("data", rows, time="DATE")
    engine.load("cases", cases, as_of="DATE")
    assert engine.predict(model) == by_python(model, rows, cases) == predicted == [0, 1, 0, 0]


@pytest.mark.parametrize("bag_table", [True, False])
@pytest.mark.parametrize(
    ("times", "as_of", "zone"),
    [
        (["2024-03-30", "2024-03-31"], "2024-03-31 06:00", None),
        (["2024-02", "2024-03"], "2024-03-31 06:00", None),
        (["2024-03-30", "2024-03-31"], "2024-03-31 00:30", "+09:00"),
        (["2024-03-31", "2024-04-01"], "2024-04-01 00:00", "Europe/Berlin"),  # after a day of 23 hours
    ],
)
def test_a_day_or_a_month_counts_only_once_it_is_over(engine, times, as_of, zone, bag_table):
    rows = pd.DataFrame({"id": [1, 2], "time": times, "x": 1.0})
    cases = pd.DataFrame({"id": [1, 2], "as_of": as_of, "opened": times})
    rows, cases = (rows, cases) if bag_table else (rows.assign(as_of=as_of), None)

    def stored(frame):
        frame = typed(frame).assign(**{"opened": pd.to_datetime(times)} if "opened" in frame else {})
        zoned = (name for name in TIMED if name in frame and zone)
        return frame.assign(**{name: frame[name].dt.tz_localize(zone) for name in zoned})

    for text in ["SOME row", "DAYS SINCE opened > 0"][: 1 + bag_table]:
        model, predicted = rule_on(text, rows, bag_table=cases, time_zone=zone, **TIMED)
        if zone == "Europe/Berlin" and engine.dialect != "default":
            with pytest.raises(G3PError, match="clocks of Europe/Berlin"):
                engine.predict(model)
        else:
            assert (
                engine.predict(model, stored(rows), stored(cases) if bag_table else None)
                == predicted
                == [1, 0]
            )


def test_sqlite_compares_times_and_not_their_text():
    rows = pd.DataFrame(
        {"id": [1, 2, 3], "time": ["2024-02-01", "2024-02-01T01:00+02:00", "2024-01-31T23:59"]}
    )
    cases = pd.DataFrame({"id": [1, 2, 3], "as_of": "2024-02-01 00:00:00"})
    model, _ = rule_on("SOME row", typed(rows[2:]).assign(x=1.0), bag_table=typed(cases), **TIMED)
    assert connected(Sqlite, "sqlite").predict(model, rows, cases) == [0, 1, 1]
    with pytest.raises(Exception, match="must be TEXT in ISO 8601"):
        connected(Sqlite, "sqlite").predict(model, rows.assign(time=1_706_000_000), cases)


def test_fractions_of_time_fall_on_a_window_s_edge(every_engine):
    rows = pd.DataFrame({"id": [1, 2], "time": [0.3, 0.299999], "x": 1.0})
    cases = pd.DataFrame({"id": [1, 2], "as_of": 20.3})
    model, predicted = rule_on("SOME row IN THE LAST 20", rows, bag_table=cases, **TIMED)
    assert every_engine.predict(model, rows, cases) == by_python(model, rows, cases) == predicted == [1, 0]
    rows = typed(rows.assign(time=["2024-01-01 00:00:00.75", "2024-01-01 00:00:00.749"]))
    cases = typed(cases.assign(as_of="2024-01-01 00:00:01"))
    model, predicted = rule_on("SOME row IN THE LAST 0.25 SECONDS", rows, bag_table=cases, **TIMED)
    assert every_engine.predict(model, rows, cases) == by_python(model, rows, cases) == predicted == [1, 0]


def test_one_table_with_zones_and_a_column_for_the_as_of(engine):
    model, predicted = rule_on("SOME row", ZONED, **TIMED)
    found = engine.score(model, typed(ZONED, zoned=True))
    assert list(found) == ["bag", "as_of", "prediction"]
    assert found["prediction"].tolist() == predicted == [0, 1, 0, 1, 0]
    assert engine.predict(model, as_of="2024-01-01 13:00+01:00") == predicted
    assert engine.predict(model, as_of="2025-01-01") == [1, 1, 1, 1, 0]


def test_python_reads_zones_and_takes_another_as_of():
    model, predicted = rule_on("SOME row", ZONED, **TIMED)
    predict = python_module(model)["predict"]
    assert [predict([row]) for row in plain_rows(ZONED)] == predicted
    assert predict(plain_rows(ZONED)[:1], as_of="2025-01-01") == 1
    with pytest.raises(ValueError, match="needs an as-of"):
        predict(plain_rows(ZONED.assign(as_of=None)))


def test_the_training_date_is_never_built_in(engine):
    rows = typed(
        pd.DataFrame({"id": [1, 2, 3], "time": ["2019-01-01", "2021-01-01", "2199-01-01"], "x": 1.0})
    )
    model, predicted = rule_on("SOME row IN THE LAST 90000 DAYS", rows, time="time", as_of="2020-02-02")
    assert predicted == [1, 0, 0]
    assert "2020" not in export(model, "sql", dialect=engine.dialect) + export(model, "python")
    assert engine.predict(model, rows) == [1, 1, 0]  # as of today
    query = export(model, "sql", dialect=engine.dialect, as_of="?")
    assert engine.query(query, "2020-02-02").sort_values("bag")["prediction"].tolist() == predicted


def test_python_does_not_even_read_the_values_of_a_later_row():
    rows = pd.DataFrame({"id": 1, "time": [1, 9], "x": [1.0, 2.0]})
    predict = python_module(rule_on("SOME row HAS x > 0", rows, time="time", as_of="7")[0])["predict"]
    garbled = [{"time": 1, "x": 1}, {"time": 9, "x": "?!"}]
    assert predict(garbled, as_of=7) == 1
    with pytest.raises(ValueError, match="not a number"):
        predict(garbled, as_of=10)


def test_python_asks_for_an_as_of_that_training_was_given():
    rows = [{"id": 1, "time": 5, "x": 1.0}]
    model, _ = rule_on("SOME row", pd.DataFrame(rows), time="time", as_of="7")
    with pytest.raises(ValueError, match="as_of="):
        python_module(model)["predict"](rows)
    assert python_module(model)["predict"](rows, as_of=6) == 1
    assert python_module(model, as_of=5)["predict"](rows) == 0


def test_an_as_of_that_is_a_plain_number_is_a_parameter(engine):
    rows = pd.DataFrame({"id": [1, 2, 3], "time": [1, 5, 9], "x": 1.0})
    model, _ = rule_on("SOME row IN THE LAST 3", rows, time="time", as_of="7")
    engine.load("data", rows)
    found = engine.query(export(model, "sql", dialect=engine.dialect), 10)
    assert found.sort_values("bag")["prediction"].tolist() == [0, 0, 1]
    assert engine.predict(model, as_of=7) == [0, 1, 0]


@pytest.mark.parametrize("text", ["SOME row", "SOME row IN THE LAST 3"])
def test_one_as_of_is_not_stored_since_postgresql_would_then_read_no_table_in_parallel(text):
    model, _ = rule_on(text, pd.DataFrame({"id": [1], "time": [5], "x": 1.0}), time="time", as_of="7")
    (step,) = set(re.findall(r"CROSS JOIN (\w+)", query := export(model, "sql")))
    assert f"{step} AS NOT MATERIALIZED (" in query


def test_a_feature_in_the_rows_is_unknown_until_the_first_row(engine):
    rows = pd.DataFrame({"id": [1, 1, 2, 2, 3], "time": [1, 2, 3, 4, 9], "x": [1.0, 2, 3, 4, 5]})
    rows["size"] = [3.0, 3.0, 30.0, 30.0, 1.0]
    model, predicted = rule_on("size IS MISSING OR size / SUM OF x <= 1", rows, time="time", as_of="7")
    predict = python_module(model, as_of=7)["predict"]
    by_id = [predict(plain_rows(own)) for _, own in rows.groupby("id")]
    assert engine.predict(model, rows, as_of=7) == by_id == predicted == [1, 0, 1]


def test_a_case_that_is_listed_twice_is_scored_twice_and_counts_its_rows_once(engine):
    rows = pd.DataFrame({"id": ["a", "a", "b"], "time": [1, 2, 1], "x": [1.0, 2.0, 5.0]})
    cases = pd.DataFrame({"id": ["a", "a", "a", "c"], "as_of": [2, 3, 3, 3]})
    model, _ = rule_on("SUM OF x = 3", rows, bag_table=cases.drop_duplicates(), **TIMED)
    assert engine.predict(model, rows, cases) == by_python(model, rows, cases) == [0, 1, 1, 0]


def test_a_case_with_no_as_of_gets_no_result(engine):
    rows, cases = (
        pd.DataFrame({"id": [1, 2], "time": 1, "x": 1.0}),
        pd.DataFrame({"id": [1, 2], "as_of": 5.0}),
    )
    model, _ = rule_on("NO row", rows, bag_table=cases, **TIMED)
    assert engine.score(model, rows, cases.assign(as_of=[None, 5.0]))["bag"].tolist() == [2]


def test_a_column_may_order_the_rows_of_one_time(engine):
    rows = pd.DataFrame({"id": 7, "time": 1, "step": [2, 1], "x": [1.0, 2.0]})
    model, _ = rule_on("LAST OF x < 1.5", rows, time="time")
    assert engine.predict(model, rows, order="step") == [1]
    if engine.keeps_order:
        assert engine.predict(model, order="none") == [0]
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert engine.predict(model, order=None) == [0]
        assert len(caught) == (engine.dialect == "default")  # which may be run on PostgreSQL
    else:
        with pytest.raises(G3PError, match=r"share a time.*does not keep.*--order"):
            export(model, "sql", dialect=engine.dialect)


def test_sqlite_joins_the_tables_through_an_index():
    rows, cases = typed(ZONED.drop(columns="as_of"), True), typed(ZONED[["id", "as_of"]], True)
    model, _ = rule_on("SOME row", rows, bag_table=cases, **TIMED)
    engine = connected(Sqlite, "sqlite")
    engine.score(model, rows, cases)
    plan = engine.query(f"EXPLAIN QUERY PLAN {export(model, 'sql', dialect='sqlite')}")
    assert plan["detail"].str.startswith("SEARCH r USING AUTOMATIC").any()


@pytest.mark.parametrize(
    ("order", "layout"),
    [
        (None, "%Y-%m-%dT%H:%M:%SZ"),
        (None, "%Y/%m/%d %I:%M:%S %p"),
        ("dmy", "%d.%m.%y %H:%M"),
        ("mdy", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_python_reads_dates_as_training_did(order, layout):
    ends = pd.to_datetime(["2024-03-01 00:00", "2000-02-29 12:00", "2023-01-02 23:00"])
    times = [(case, end - pd.Timedelta(minutes=n)) for case, end in enumerate(ends) for n in range(3)]
    rows = pd.DataFrame(
        [(case, time.strftime(layout), 1.0) for case, time in times], columns=["id", "time", "x"]
    )
    cases = pd.DataFrame({"id": range(3), "as_of": ends.strftime(layout)})
    text = "COUNT OF rows = 2 AND COUNT OF rows (IN THE LAST 1 MINUTE) = 1"
    model, predicted = rule_on(text, rows, bag_table=cases, date_order=order, **TIMED)
    assert by_python(model, rows, cases) == predicted == [1, 1, 1]


def test_python_puts_a_two_digit_year_in_the_century_that_the_model_does():
    born = ["25/03/55", "25/03/20"]
    rows = pd.DataFrame({"id": [1, 2], "time": "2001-01-01", "as_of": "2024-06-01", "born": born})
    model, predicted = rule_on("YEARS SINCE born > 60", rows, time="time", as_of="as_of")
    predict = python_module(model)["predict"]
    assert [predict([row]) for row in rows.to_dict("records")] == predicted == [1, 0]
