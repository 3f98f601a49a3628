"""Inputs that could let the future into a case, each with the right result."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import g3p
from g3p.data.reading import conform, read
from g3p.errors import DataError, G3PWarning
from g3p.export.formats import export
from g3p.models.card_parser import parse_card
from g3p.records import replace
from tests.data.tables import excluded, model_of, read_for

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

DAY, EPOCH = pd.Timedelta(days=1), 1_709_251_200
RANDOM = np.random.default_rng(0)
CASES = pd.DataFrame(
    {"id": range(60), "as_of": pd.Timestamp("2024-03-01") + RANDOM.integers(0, 90, 60) * DAY}
)
CASES["label"] = CASES["id"] % 2
ROWS = pd.DataFrame({"id": np.repeat(range(60), 4), "x": RANDOM.random(240)})
ROWS["time"] = CASES["as_of"].repeat(4).to_numpy() + np.tile([-30, -20, -10, 5], 60) * DAY


def one_case(times, as_of, **options):
    rows = pd.DataFrame({"bag": "a", "time": times, "x": range(len(times))})
    return read(rows, time="time", as_of=as_of, label="none", **options)[0]


def exported_count(bags, times, as_of):
    """The rows that an exported module counts."""
    lines = "".join(f"+1 IF COUNT OF rows >= {count}\n" for count in range(1, len(times) + 1))
    card = parse_card(f"Scorecard for x\nBase value: 0\n{lines}")
    card = replace(card, schema=bags.columns, origin=replace(card.origin, reading=bags.reading))
    exec(export(card, "python"), module := {})
    return module["predict"]([{"time": each} for each in times], as_of=as_of)


@pytest.mark.parametrize(
    ("times", "as_of", "count"),
    [
        (["2024-02-28", "2024-02-29", "2024-03-01"], "2024-03-01 06:00", 2),
        (["2024-02-28", "2024-02-29", "2024-03-01"], "2024-03-02", 3),
        (["28/02/2024", "01/03/2024"], "2024-03-01 23:59:59", 1),
        ([date(2024, 2, 29), date(2024, 3, 1)], "2024-03-01 06:00", 1),
        ([datetime(2024, 2, 29), datetime(2024, 3, 1)], "2024-03-01 06:00", 1),
        (["2024-02-29 10:00", "2024-03-01 00:00", "2024-03-01 05:59"], "2024-03-01 06:00", 3),
        (["2024-02-29", "2024-03-01", "2024-03-01 05:59"], "2024-03-01 06:00", 2),
        (["2024-01", "2024-02"], "2024-02-29 12:00", 1),
        (["Jan 2024", "Feb 2024"], "2024-03-01", 2),
        (["2024-01-15", "2024-02", "2024-02-01"], "2024-02-02", 2),
        (pd.period_range("2024-01", periods=2, freq="M"), "2024-02-02", 1),
        (pd.period_range("2023Q4", periods=2, freq="Q"), "2024-03-31", 1),
        (["2024-W04", "2024-W05"], "2024-02-04", 1),
        (["2024-01-31+09:00", "2024-02-01+09:00"], "2024-02-01 23:00", 1),
        (["2024-01-31T23:30+09:00", "2024-02-01T08:30+09:00"], "2024-02-01", 1),
        (["2024-01-31T23:30-05:00", "2024-02-01T00:30-05:00"], "2024-02-01", 1),
        (
            pd.to_datetime(["2024-06-30 23:30", "2024-07-01 00:30"]).tz_localize("Europe/Berlin"),
            "2024-07-01",
            1,
        ),
    ],
)
def test_a_row_counts_once_its_whole_period_has_passed_in_its_own_zone(times, as_of, count):
    bags = one_case(times, as_of)
    assert bags.n_rows == count == exported_count(bags, times, as_of)


def test_a_date_of_the_as_ofs_own_day_is_not_yet_known():
    table = pd.DataFrame({"bag": list("ab"), "closed": ["2024-02-29", "2024-03-01"]})
    for time, as_of in (
        ("2024-01-01 10:00", "2024-03-01 06:00"),
        ("2024-01-01T10:00-08:00", "2024-03-01 20:00"),
    ):
        bags = one_case([time], as_of, bag_table=table)
        assert g3p.parse_rule("closed IS MISSING").condition.holds(bags).tolist() == [False, True]


@pytest.mark.parametrize(
    ("times", "as_of"),
    [
        (["2024-01-01T10:00+01:00", "2024-06-30T23:30+02:00", "2024-07-01T00:30+02:00"], "2024-07-01"),
        (["2024-01-01 10:00", "2024-06-30 23:30", "2024-07-01 00:30"], "2024-06-30T22:00Z"),
    ],
)
def test_a_zone_that_is_unclear_is_asked_for(times, as_of):
    with pytest.raises(DataError, match=r"times with none.*--time-zone"):
        one_case(times, as_of)
    bags = one_case(times, as_of, time_zone="Europe/Berlin")
    assert bags.n_rows == 2 == exported_count(bags, times, as_of)
    with pytest.raises(DataError, match="not 'Berlin'"):
        one_case(times, as_of, time_zone="Berlin")


@pytest.mark.parametrize(
    ("times", "as_of", "message"),
    [
        ([EPOCH - 5, EPOCH + 5], 1000 * EPOCH, "in seconds, but .* in milliseconds"),
        ([10**9 * EPOCH - 5000], 10**6 * EPOCH, "in nanoseconds, but .* in microseconds"),
        ([EPOCH - 5], EPOCH // 86400, "in seconds, but .* numbers up to 19783"),
        ([EPOCH - 5, 1000 * EPOCH], EPOCH, "mixes Unix times in seconds and milliseconds"),
    ],
)
def test_unix_times_of_different_units_are_not_compared(times, as_of, message):
    with pytest.raises(DataError, match=message):
        one_case(times, as_of)


def test_a_counter_may_pass_through_the_sizes_of_unix_times():
    assert one_case([5, EPOCH, 10**11], 1000 * EPOCH).n_rows == 3
    assert one_case([5, 6], EPOCH).n_rows == 2


@pytest.mark.parametrize("written", [lambda end: end.dt.strftime("%Y%m%d").astype(int), lambda end: end])
def test_the_end_of_a_rows_validity_is_unknown_until_it_has_passed(written):
    rows = ROWS.assign(valid_to=written(ROWS["time"] + 15 * DAY))
    bags, _ = read(rows, bag_table=CASES, time="time")
    assert g3p.parse_rule("COUNT OF rows (WHERE valid_to IS MISSING) = 1").condition.holds(bags).all()


def test_other_unix_times_are_not_learnt_from():
    rows = pd.DataFrame({"bag": 1, "time": [EPOCH - 9], "valid_to": [EPOCH + 9], "revenue": [2 * EPOCH]})
    bags, _ = read(rows, time="time", as_of=EPOCH, label="none")
    assert list(excluded(bags)) == ["valid_to"]


def test_sparks_end_of_time_stays_in_the_future(tmp_path):
    times = pa.array([datetime(2024, 1, 1, 9), datetime(9999, 12, 31)], pa.timestamp("us"))
    table = pa.table({"bag": ["a", "a"], "time": times})
    pq.write_table(
        table, tmp_path / "part-0.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    for source in tmp_path, tmp_path / "part-0.parquet":
        assert read(source, time="time", as_of="2024-06-01", label="none")[0].n_rows == 1


class TestAForgottenAsOf:
    def test_an_obvious_one_is_used_in_training_and_in_prediction(self):
        assert read(ROWS, bag_table=CASES, time="time")[0].n_rows == 180
        assert read(ROWS.merge(CASES), bag="id", time="time")[0].n_rows == 180
        model = model_of(ROWS, ["x"], bag_table=CASES.drop(columns="as_of"), time="time")
        assert read_for(model, ROWS, bag_table=CASES)[0].n_rows == 180
        grouped, _ = read(ROWS, bag_table=CASES, time="time", ignore="as_of")  # as --group as_of reads it
        assert grouped.n_rows == 180 and (grouped.per_bag("as_of") == CASES["as_of"]).all()
        with pytest.raises(DataError, match="Give --time and --as-of as_of"):
            read(ROWS, bag_table=CASES)

    @pytest.mark.parametrize("time", ["time", None])
    @pytest.mark.parametrize("form", ["%F", "%d/%m/%Y", "%Y%m%d"])
    def test_another_date_that_rows_run_past_stops_the_run(self, time, form):
        table = CASES.drop(columns="as_of").assign(snapshot=CASES["as_of"].dt.strftime(form))
        model = model_of(ROWS, ["x"], bag_table=CASES.drop(columns="as_of"), time=time)
        for reader in (
            lambda: read(ROWS, bag_table=table, time=time),
            lambda: read_for(model, ROWS, bag_table=table),
        ):
            with pytest.raises(DataError, match=r"60 of the cases run past .*--as-of snapshot.*--as-of none"):
                reader()

    @pytest.mark.parametrize(
        ("origin", "snapshot"),
        [(EPOCH, EPOCH), (EPOCH, 1000 * EPOCH), (EPOCH, pd.Timestamp(EPOCH, unit="s")), (40, 40)],
    )
    def test_so_does_one_beside_plain_numbers_in_any_unit(self, origin, snapshot):
        rows = ROWS.assign(time=origin + np.tile([-9, -5, -1, 5], 60) * (1 if origin < 99 else 86400))
        table = CASES[["id", "label"]].assign(snapshot=snapshot)
        with pytest.raises(DataError, match="run past their 'snapshot'"):
            read(rows, bag_table=table, time="time")

    def test_so_does_a_unix_time_beside_dates(self):
        table = CASES[["id", "label"]].assign(cutoff_ms=CASES["as_of"].astype("M8[ms]").astype(int))
        with pytest.raises(DataError, match="run past their 'cutoff_ms'"):
            read(ROWS, bag_table=table, time="time")

    def test_a_birth_is_no_as_of_and_the_model_remembers_that_there_is_none(self):
        table = CASES.drop(columns="as_of").assign(born=CASES["as_of"] - 9000 * DAY)
        assert read(ROWS, bag_table=table, time="time")[0].n_rows == 240
        model = model_of(ROWS, ["x"], bag_table=CASES, time="time", as_of="none")
        assert read_for(model, ROWS, bag_table=CASES)[0].n_rows == 240


@pytest.mark.parametrize("ends", [0 * DAY, RANDOM.integers(0, 30, 60) * DAY])
def test_an_as_of_that_gives_the_label_away_stops_the_run(ends):
    table = CASES.assign(as_of=CASES["as_of"].where(CASES["label"] == 1, pd.Timestamp("2024-12-01") + ends))
    with pytest.raises(DataError, match=r"The as-of gives the label away.*--trust as_of"):
        read(ROWS, bag_table=table, time="time")
    assert len(read(ROWS, bag_table=table, time="time", trust="as_of")[0]) == 60


@pytest.mark.parametrize(("classes", "copies"), [(3, 1), (2, 2)])
def test_so_does_one_among_more_classes_or_more_cases_of_each_id(classes, copies):
    table = CASES.assign(label=CASES["id"] % classes)
    table["as_of"] = table["as_of"].where(table["label"] > 0, pd.Timestamp("2024-12-01"))
    table = pd.concat(table.assign(as_of=table["as_of"] - copy * DAY) for copy in range(copies))
    with pytest.raises(DataError, match="The as-of gives the label away"):
        read(ROWS, bag_table=table, time="time")


def test_the_label_among_the_rows_is_not_learnt_from_in_any_letter_case():
    assert list(
        excluded(read(ROWS.assign(Label=ROWS["id"] % 2), bag_table=CASES, bag="id", time="time")[0])
    ) == ["Label"]


def test_weights_among_the_rows_are_neither_overlooked_nor_learnt_from():
    rows = ROWS.assign(bag_weight=ROWS["id"] % 3)
    with pytest.raises(DataError, match="Weights belong in the bag table"):
        read(rows, bag_table=CASES, time="time")
    assert read(rows, bag_table=CASES, time="time", ignore="bag_weight")[0].weights is None


def test_an_age_may_predict_the_label():
    rows, table = ROWS.assign(time=0), CASES.assign(as_of=CASES["id"] + 1, label=CASES["id"] > 30)
    assert len(read(rows, bag_table=table, time="time")[0]) == 60


def test_one_case_cannot_have_two_labels():
    table = pd.concat([CASES, CASES[:1].assign(label=1)], ignore_index=True)
    with pytest.raises(DataError, match="the case '0' twice, with different labels"):
        read(ROWS, bag_table=table, time="time")
    assert len(read(ROWS, bag_table=table.assign(offer=range(61)), time="time")[0]) == 61


class TestNewData:
    ROWS = ROWS.assign(time=(ROWS["time"] - pd.Timestamp(0)).dt.total_seconds())
    CASES = CASES.assign(as_of=(CASES["as_of"] - pd.Timestamp(0)).dt.total_seconds())

    @pytest.fixture
    def model(self):
        return model_of(self.ROWS, ["x"], bag_table=self.CASES, time="time")

    @pytest.mark.parametrize(("factor", "now"), [(1000, "in milliseconds"), (1 / 86400, "not Unix times")])
    def test_another_unit_is_an_error(self, model, factor, now):
        rows, table = self.ROWS.eval(f"time = time * {factor}"), self.CASES.eval(f"as_of = as_of * {factor}")
        with pytest.raises(DataError, match=f"{now}, but the model's were in seconds"):
            read_for(model, rows, bag_table=table)
        with pytest.raises(DataError, match=now):
            conform(read(rows, bag_table=table, time="time")[0], model.schema, ["x"])

    def test_unix_times_are_an_error_after_training_on_days(self):
        rows, table = self.ROWS.eval("time = time / 86400"), self.CASES.eval("as_of = as_of / 86400")
        with pytest.raises(DataError, match="Unix times in seconds, but the model's were other numbers"):
            read_for(model_of(rows, ["x"], bag_table=table, time="time"), self.ROWS, bag_table=self.CASES)

    @pytest.mark.parametrize("form", ["C{}", "{:04}", "cust-{:03}", "x{}y"])
    def test_ids_that_do_not_match_are_an_error(self, model, form):
        with pytest.raises(DataError, match="--trust"):
            read_for(model, self.ROWS, bag_table=self.CASES.assign(id=self.CASES["id"].map(form.format)))

    def test_rows_that_end_long_before_the_as_of_draw_a_warning(self, model):
        read_for(model, self.ROWS, bag_table=self.CASES)
        with pytest.warns(G3PWarning, match=r"The rows end at .* long before the as-of"):
            read_for(model, self.ROWS, bag_table=self.CASES.eval("as_of = as_of + 200 * 86400"))


@pytest.mark.parametrize("ids", [["100000", "100000.0"], ["1e+05", "100000.00"], [1e5, 1e5]])
def test_a_whole_number_is_one_id_however_it_is_stored(ids):
    rows, table = pd.DataFrame({"id": ids, "x": [1, 2]}), pd.DataFrame({"id": [100_000, 7], "label": [0, 1]})
    assert read(rows, bag_table=table)[0].sizes.tolist() == [2, 0]
    assert read(rows, bag="id", label="none")[0].sizes.tolist() == [2]


def test_one_id_that_is_spelt_another_way_is_an_error_among_many_that_do_not_match():
    rows = pd.DataFrame({"id": ["1", "002", *"abcde"], "x": 1.0})
    table = pd.DataFrame({"id": range(1, 9), "label": [0, 1] * 4})
    with pytest.raises(DataError, match="spell 1 id differently, such as '002', '2'"):
        read(rows, bag_table=table)
    assert read(rows, bag_table=table, trust="id")[0].n_rows == 1


@pytest.mark.parametrize("rounded", ["4.00012E+15", 2.0**60])
def test_an_id_that_has_lost_digits_is_an_error(rounded):
    with pytest.raises(DataError, match="has lost its last digits"):
        read(pd.DataFrame({"bag": [rounded], "x": 1}), label="none")


class TestLabelsIndexedById:
    @pytest.fixture(params=[[f"c{n}" for n in range(20)], range(100, 120)])
    def cases(self, request):
        rows = pd.DataFrame({"bag": request.param, "x": [0, 1, 1, 0] * 5})
        return g3p.read(rows, label="none")[0], rows.set_index("bag")["x"].rename_axis(None)

    def test_they_are_aligned_in_any_order(self, cases):
        bags, y = cases
        shuffled = y.sample(frac=1, random_state=0)
        model = g3p.RuleClassifier(population=20, generations=2, random_state=0).fit(bags, shuffled)
        assert model.score(bags, shuffled) == model.score(bags[5:], shuffled) == model.score(bags, y) == 1
        assert g3p.score("SOME row HAS x > 0", bags, shuffled).to_dict()["accuracy"] == 1

    def test_read_aligns_them_too_even_if_pandas_holds_the_ids_as_a_range(self):
        rows = pd.DataFrame({"bag": np.arange(100, 120)[::-1], "x": 1.0})
        bags, y = read(rows, labels=pd.Series([0, 1] * 10, pd.RangeIndex(100, 120)))
        assert (bags.ids % 2 == y).all()

    def test_where_there_are_no_ids_they_go_by_position(self):
        table = pd.DataFrame({"x": np.arange(20.0)}).sample(frac=1, random_state=0)
        bags, y = read(table, labels=table["x"].astype(int) % 2)
        assert len(bags) == 20 and (bags.values("x") % 2 == y).all()

    def test_the_id_may_be_one_level_of_the_index(self, cases):
        bags, y = cases
        shuffled = pd.concat({"2024": y}, names=["year", "bag"]).sample(frac=1, random_state=0)
        assert g3p.score("SOME row HAS x > 0", bags, shuffled).to_dict()["accuracy"] == 1

    def test_those_of_other_cases_are_an_error(self, cases):
        bags, y = cases
        with pytest.raises(DataError, match="indexed by id, but the index lacks"):
            g3p.score("SOME row HAS x > 0", bags[:10], y.iloc[5:15])


def test_a_case_as_its_rows_arrived_does_not_know_later_dates():
    rows = pd.DataFrame({"bag": 1, "time": ["2024-01-01", "2024-03-01"], "closed": "2024-02-01"})
    bags, _ = g3p.read(rows, time="time", as_of="2024-06-01", label="none")
    known = g3p.parse_rule("SOME row HAS DAYS SINCE closed > -1000").condition
    assert known.holds(bags.prefixes()).tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("end_month", [202312, 202402, 202409]),
        ("until", ["12/2023", "02/2024", "7/2025"]),
        ("thru", [20240120120000, 20240601120000, 99991231235959]),
        ("closed", [20240120, 0, 20240701]),
        ("gone", [20240120, 99999999, 20240701]),
        ("ended", ["2024-01-20", "open", "2024-07-01"]),
    ],
)
def test_a_date_is_unknown_until_it_has_passed_however_it_is_written(name, values):
    rows = pd.DataFrame({"bag": [1, 2, 3], "time": "2023-06-01", name: values})
    bags, _ = read(rows, time="time", as_of="2024-02-15", label="none")
    known = g3p.parse_rule(f"SOME row HAS DAYS SINCE {name} > -1e9").condition
    assert known.holds(bags).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("closed", [1716968800, 0, 1726968900], False),
        ("cancel_year", [2024, 2025, 2026], False),
        ("valid_to", [3, 40, 500], False),
        ("date_unregistration", [3, 40, 500], False),
        ("day_of_death", [3, 40, 500], False),
        ("hospitaldischargeoffset", [3, 40, 500], False),
        ("revenue", [1716968800, 400000000, 3726968900], True),
        ("birth_year", [1960, 1975, 2001], True),
    ],
)
def test_numbers_that_are_times_to_come_are_not_learnt_from(name, values, kept):
    rows = pd.DataFrame({"bag": 1, "time": [1, 2, 3], name: values})
    assert (name in read(rows, time="time", as_of=10, label="none")[0].to_frame()) == kept


def test_a_snapshot_date_on_every_row_stops_the_run():
    rows = pd.DataFrame(
        {"bag": [1, 1, 2, 2], "time": ["2024-01-01", "2024-04-01"] * 2, "taken": "2024-03-01"}
    )
    with pytest.raises(DataError, match="run past their 'taken'"):
        read(rows, time="time", label="none")
