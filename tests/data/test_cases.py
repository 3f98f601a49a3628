"""Reading a bag table, times and text."""

import logging

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from g3p.cli.main import main
from g3p.cli.options import Reading
from g3p.data.reading import Options, Training, conform, read, read_like
from g3p.errors import DataError, G3PWarning
from tests.cases import cases, raw_tables
from tests.data.tables import excluded, model_of, read_for

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

ROWS = """id,day,spend,shop
a,2024-03-01,9,later
b,2024-01-15,1,north
a,2024-02-01,2,north
z,2024-01-01,oops,nobody's
a,2024-01-20,3,south
a,2024-01-20,4,south
"""
CASES = """id,cutoff,age,label
c,2024-02-01,30,no
a,2024-03-01,41,yes
b,2024-02-01,52,no
a,2024-02-01,40,no
"""
OPTIONS = {"bag": "id", "time": "day", "as_of": "cutoff"}


@pytest.fixture
def files(saved):
    return saved(ROWS, "rows.csv"), saved(CASES, "cases.csv")


def spends(bags):
    return [bag["spend"].tolist() for bag in bags]


def test_a_case_has_its_own_columns_and_its_earlier_rows_in_order(files, caplog):
    caplog.set_level(logging.INFO, "g3p")
    bags, y = read(files[0], bag_table=files[1], **OPTIONS)
    assert (bags.ids.tolist(), y.tolist()) == (list("caba"), ["no", "yes", "no", "no"])
    assert spends(bags) == [[], [3, 4, 2], [1], [3, 4]]
    assert bags.unshared().source_rows.tolist() == [4, 5, 2, 1, 4, 5]
    assert bags.feature("age").tolist() == [30, 41, 52, 40]
    assert bags.column("shop").categories == ("north", "south")
    assert bags.n_rows == 4
    assert "1 row of" in caplog.text and "in no case" in caplog.text


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("as_of", [True, False])
@pytest.mark.parametrize("as_files", [True, False])
def test_raw_tables_read_back_as_the_same_cases(saved, dated, as_of, as_files):
    made = cases(1, dated=dated, as_of=as_of)
    rows, table = raw_tables(made)
    rows = rows.sort_values("time", ascending=False, kind="stable")
    if as_files:
        rows, table = saved(rows.to_csv(index=False), "rows.csv"), saved(table.to_csv(index=False))
    bags, _ = read(rows, bag_table=table, time="time", as_of="as_of" if as_of else None, label="none")
    assert bags.unshared().fingerprint() == made.unshared().fingerprint()


@pytest.mark.parametrize(
    "as_of", ["2024-02-01", "1 Feb 2024", pd.Timestamp("2024-02-01"), np.datetime64("2024-02-01")]
)
def test_one_as_of_may_serve_all(files, as_of):
    bags, _ = read(files[0], bag_table=files[1], **OPTIONS | {"as_of": as_of})
    assert spends(bags) == [[], [3, 4], [1], [3, 4]]


def test_a_single_file_may_hold_the_as_of():
    rows = pd.DataFrame({"bag": list("aabb"), "t": [1, 5, 5, 6], "spend": [1, 2, 3, 4], "end": 5})
    bags, y = read(rows.assign(label=[None, "yes", "no", "no"]), time="t", as_of="end")
    assert (spends(bags), y.tolist()) == ([[1], []], ["yes", "no"])
    with pytest.raises(DataError, match=r"bag 'a' disagree.*--bag-table"):
        read(rows.assign(end=[4, 5, 5, 5]), time="t", as_of="end", label="none")


def test_columns_that_are_constant_within_every_bag_are_its_own():
    rows = pd.DataFrame(
        {"bag": list("abab"), "x": [1, 2, 3, 2], "age": [7, None, 7, None], "sex": list("fmfm")}
    )
    bags, _ = read(rows, label="none")
    assert [column.scope for column in bags.columns] == ["row", "bag", "bag"]
    assert (bags.feature("sex").tolist(), bags.values("sex").tolist()) == ([0, 1], [0, 0, 1, 1])


def test_a_bag_tables_columns_take_the_options(files, saved):
    table = saved("ID;site;grade;w;cutoff;sick\na;x;1;2,5;01.03.2024;1\nb;y;2;1;15.02.2024;0\n")
    bags, y = read(
        files[0], bag_table=table, ignore="site,shop", nominal="grade", weight_column="w", **OPTIONS
    )
    assert (bags.per_bag("site").tolist(), bags.weights.tolist(), y.tolist()) == (
        ["x", "y"],
        [2.5, 1],
        [1, 0],
    )
    assert (bags.column("grade").categories, list(excluded(bags))) == (("1", "2"), ["shop"])


def test_a_label_among_the_rows_is_not_learnt_from():
    rows = pd.DataFrame({"id": [1, 2], "x": [1, 2], "label": [0, 1]})
    assert read(rows, bag="id", bag_table=rows[["id", "label"]])[0].shape == (2, 1)


def test_a_name_that_both_tables_have_gives_two_columns():
    rows = pd.DataFrame({"id": [1, 2], "x": [1, 2]})
    table = rows.assign(x=[5, 6], label=[0, 1])
    bags, y = read(rows, bag="id", bag_table=table)
    for found in bags, read_like(Training.of(bags, y), rows, Options(bag_table=table), (), False)[0]:
        assert (found.feature("x").tolist(), found.values("rows.x").tolist()) == ([5, 6], [1, 2])


def test_ids_match_however_they_are_stored(saved):
    rows = saved("id,x\n7.0,1\n,2\n8.0,3\n009,4\n")
    table = pd.DataFrame({"id": [8, 7, 9], "label": [0, 1, 0]})
    with pytest.raises(DataError, match=r"such as '009', '9'.*--trust"):
        read(rows, bag_table=table)
    bags, _ = read(rows, bag_table=table, trust="id")
    assert (bags.values("x").tolist(), bags.sizes.tolist()) == ([3, 1], [1, 1, 0])


def test_a_row_without_a_time_is_left_out_with_a_warning(files, saved):
    with pytest.warns(G3PWarning, match="1 row of .* with no time"):
        bags, _ = read(saved(ROWS + "b,,5,north\n"), bag_table=files[1], **OPTIONS)
    assert spends(bags)[2] == [1]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CASES, {"time": None}, "Name that column with --time"),
        (CASES, {"bag": "none"}, "by their id. Name it with --bag"),
        (CASES, {"as_of": "cutof"}, "Did you mean 'cutoff'"),
        (CASES, {"ignore": "agee"}, "Did you mean 'age'"),
        (CASES, {"as_of": "2024-13-01"}, "--as-of names no column, .* not a date"),
        (CASES, {"as_of": "17"}, "plain numbers, but the times in 'day' are dates"),
        (CASES, {"as_of": "2020-01-01"}, "No row .* before the as-of"),
        (CASES, {"labels": [1, 0]}, "--labels cannot go with --bag-table"),
        (CASES.replace("b,2024-02-01", "b,"), {}, r"line 4 .*needs an as-of"),
        (CASES.replace("id,", "who,"), {}, "no column 'id' for --bag. If its id is 'who'"),
        ("id,cutoff,label\nq,2024-01-01,no\n", {}, "belongs to a case: its ids are like 'a', and .* 'q'"),
    ],
)
def test_what_is_wrong_is_named(files, saved, table, options, message):
    with pytest.raises(DataError, match=message):
        read(files[0], bag_table=saved(table), **OPTIONS | options)


def test_separate_labels_name_the_columns_that_they_ignore(caplog):
    caplog.set_level(logging.INFO, "g3p")
    read(pd.DataFrame({"bag": [1], "x": [1]}), labels=pd.DataFrame({"bag": [1], "age": [3], "label": [1]}))
    assert "--labels ignores 'age'" in caplog.text


class TestWithoutAnAsOf:
    RANDOM = np.random.default_rng(0)
    TABLE = pd.DataFrame({"id": range(80), "label": RANDOM.integers(0, 2, 80)})
    ROWS = pd.DataFrame({"id": np.arange(2400) % 80, "x": RANDOM.random(2400)})
    ROWS["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 365, 2400), "D")
    LAPSED = ROWS[~(ROWS["day"].dt.month.isin([6, 7, 8]) & (ROWS["id"].map(TABLE["label"]) == 1))]

    @pytest.mark.parametrize("time", ["day", None])
    def test_dates_that_tell_the_label_stop_the_run(self, time):
        read(self.ROWS, bag_table=self.TABLE, time=time)
        with pytest.raises(DataError, match=r"dates alone give away the label.* from 2024-06.*--as-of"):
            read(self.LAPSED, bag_table=self.TABLE, time=time)
        read(self.LAPSED, bag_table=self.TABLE, time=time, as_of="none")
        with pytest.warns(G3PWarning, match="dates alone give away the label"):
            noisy = self.TABLE["label"].mask(self.TABLE.index < 8, 1 - self.TABLE["label"])
            read(self.LAPSED, bag_table=self.TABLE.assign(label=noisy), time=time)


@pytest.mark.parametrize(
    ("name", "form", "kind"),
    [
        ("message", "Served block {} to the client", "text"),
        ("note", "login failed user={}", "text"),
        ("token", "a1f{}-9c", None),
        ("address", "{} High Street, Leeds", None),
        ("trial_name", "trial of drug {}", None),
    ],
)
def test_sentences_are_text_and_identifiers_are_not(name, form, kind):
    rows = pd.DataFrame({"x": 1.0, name: [form.format(row) for row in range(30)]})
    assert [column.kind for column in read(rows, label="none")[0].columns[1:]] == [kind] * bool(kind)
    assert read(rows, label="none", text=name)[0].column(name).kind == "text"


def test_a_few_numbers_and_a_band_are_levels():
    assert read(pd.DataFrame({"people": [*"1234" * 9, "5+"]}), label="none")[0].columns[0].kind == "level"


def test_inspect_shows_the_cases(files):
    options = ["--bag-table", str(files[1]), "--time", "day", "--as-of", "cutoff"]
    shown = " ".join(CliRunner().invoke(main, ["inspect", str(files[0]), *options]).stdout.split())
    assert "As of 2024-02-01 to 2024-03-01 Cases 4 Ids 3 Cases with no rows 1" in shown
    assert "day time 0 2024-01-15 to 2024-02-01" in shown and "age numeric, feature" in shown


def test_a_second_bag_table_is_a_test_set(files, saved):
    rows, reading = str(files[0]), Reading(**OPTIONS | {"bag_table": files[1]})
    training = reading.training(rows)
    test = reading.test(rows, str(saved("id,cutoff,age,label\na,2024-04-01,old,YES\n")), training)
    assert (spends(test.bags), test.y.tolist(), test.bags.positive) == ([[3, 4, 2, 9]], ["yes"], "yes")
    with pytest.raises(DataError, match="'age' holds 'old'"):
        conform(test.bags, training.bags.columns, ["age"])
    with pytest.raises(DataError, match="no label column"):
        reading.test(rows, str(saved("id,cutoff\na,2024-04-01\n")), training)


class TestNewData:
    @pytest.fixture
    def model(self, files):
        return model_of(files[0], ("spend", "age"), bag_table=files[1], **OPTIONS)

    def test_it_is_cut_as_the_training_data_was(self, model, files, saved):
        bags, y = read_for(
            model, files[0], bag_table=saved("Age,CUTOFF,id\n45,2024-01-21,a\n45,2024-01-21,new\n")
        )
        assert (spends(bags), bags.feature("age").tolist(), y) == ([[3, 4], []], [45, 45], None)

    def test_it_must_have_an_as_of(self, model, files, saved):
        table = saved("id,age\na,45\n")
        with pytest.raises(DataError, match="trained with an as-of"):
            read_for(model, files[0], bag_table=table)
        assert spends(read_for(model, files[0], bag_table=table, as_of="2024-01-21")[0]) == [[3, 4]]
        uncut, _ = read(files[0], bag_table=table, time="day", label="none")
        for X in (uncut, uncut.to_frame(), list(uncut)):
            with pytest.raises(DataError, match="trained with an as-of"):
                conform(X, model.schema, model.columns)

    def test_there_may_be_no_rows_at_all(self, model, files, saved):
        for rows in (saved("id,day,spend\n"), pd.read_csv(files[0])[:0]):
            with pytest.warns(G3PWarning, match="has no rows"):
                bags, _ = read_for(model, rows, bag_table=files[1])
            assert (spends(bags), bags.feature("age").tolist()) == ([[]] * 4, [30, 41, 52, 40])

    def test_a_forgotten_bag_table_is_named(self, model, files):
        with pytest.raises(DataError, match=r"lacks the column 'age'.*--bag-table"):
            read_for(model, files[0])

    def test_frames_are_put_in_order_of_time(self):
        frame = pd.DataFrame({"t": [3, 1, 2], "spend": [1, 2, 3]})
        model = model_of(frame.assign(bag=1, label=1), ("spend",), time="t")
        assert spends(conform([frame], model.schema, model.columns)) == [[2, 3, 1]]
        with pytest.raises(DataError, match="needs the rows' time"):
            conform(read(frame, label="none")[0], model.schema, model.columns)


@pytest.mark.parametrize(("as_of", "shown"), [(33, "33"), (33.5, "33.5")])
def test_a_plain_as_of_is_given_back_as_it_was_written(as_of, shown):
    rows = pd.DataFrame({"id": [1, 2], "time": [0.5, 2], "x": [1, 2]})
    table = pd.DataFrame({"id": [1, 2], "as_of": as_of, "label": [0, 1]})
    bags, _ = read(rows, bag="id", bag_table=table, time="time", as_of="as_of")
    assert str(bags.time.decoded(bags.as_of)[0]) == shown
