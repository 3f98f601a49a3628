"""Explanations and tables of predictions for cases: as-of times, empty bags, features and text."""

import csv
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from g3p.data import bags as containers
from g3p.data.bags import Bags, Histories, Store
from g3p.data.columns import Clock, Column
from g3p.data.reading import read
from g3p.errors import DataError
from g3p.explaining import explanations
from g3p.explaining.explanations import explain
from g3p.explaining.score import score, without_each_part
from g3p.export.spreadsheet import safe_csv
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import Boosting, Concept, ConceptModel, NumericAxis
from g3p.models.model import RuleModel
from g3p.models.predictions import predict_rows, prediction_table
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.parsing import parse_rule
from tests.rules.dated import conditions_and_cases
from tests.rules.doses import model_of

ROWS = """id,time,dose,note
a,2024-01-01,9,felt dizzy after the walk
a,2024-02-20,2,slept well through the night
a,2024-02-25,7,dizzy again in the morning
a,2024-03-05,9,seen again after the fall
"""
CASES = """id,as_of,age,name,label
a,2024-02-01,70,Ann,well
a,2024-03-01,70,Ann,ill
b,2024-03-01,40,Bo,well
"""
BAGS, Y = read(
    pd.read_csv(io.StringIO(ROWS)),
    bag="id",
    bag_table=pd.read_csv(io.StringIO(CASES)),
    time="time",
    as_of="as_of",
    text=["note"],
    ignore=["name"],
)


def test_each_case_has_its_as_of_its_rows_and_when_the_rule_first_held():
    model = model_of('age > 60 AND (AT LEAST 2 rows HAVE note CONTAINS "dizzy")')
    assert safe_csv(prediction_table(model, BAGS)).splitlines() == [
        "bag,as_of,prediction",
        "a,2024-02-01,well",
        "a,2024-03-01,ill",
        "b,2024-03-01,well",
    ]
    table = explain(model, BAGS)
    assert table["rows"].tolist() == ["1", "1, 3", ""]
    assert table["first_held"].isna().tolist() == [True, False, True]
    assert table["first_held"][1] == pd.Timestamp("2024-02-25")
    assert 'row 3: time = 2024-02-25, note = "dizzy again in the morning"' in table["values"][1]
    assert "age = 40" in table["reason"][2]
    assert table["name"].tolist() == ["Ann", "Ann", "Bo"]


def test_a_value_is_stated_with_the_row_that_gives_it():
    table = explain(model_of("DAYS SINCE LAST row (WHERE dose > 8) > 45"), BAGS)
    subject = "DAYS SINCE LAST row (WHERE dose > 8) is"
    assert table["reason"].tolist() == [f"{subject} 31", f"{subject} 60", f"{subject} missing"]
    assert table["values"].tolist() == ["row 1: time = 2024-01-01, dose = 9"] * 2 + [""]
    computed = explain(model_of("SOME row HAS age / dose > 20"), BAGS)["values"][1]
    assert computed == "row 2: time = 2024-02-20, age = 70, dose = 2, age / dose is 35"


def test_a_date_that_has_not_passed_is_neither_shown_nor_used():
    store = BAGS._store
    left = np.full(3, pd.Timestamp("2024-02-22").value / 1000)
    columns = (*store.columns, Column("left", kind="date", scope="bag"))
    bags = Bags(replace(store, columns=columns, values={**store.values, "left": left}))
    table = explain(model_of("DAYS SINCE left < 30"), bags)
    assert table["reason"][:2].tolist() == [
        "DAYS SINCE left is missing (left is missing)",
        "DAYS SINCE left is 8 (left = 2024-02-22)",
    ]
    assert table["first_held"].tolist() == [pd.NaT, pd.Timestamp("2024-02-25"), pd.Timestamp("2024-03-01")]


def test_a_rule_that_holds_of_no_rows_first_held_at_the_as_of():
    table = explain(model_of("NO row IN THE LAST 20 DAYS HAS dose > 0"), BAGS)
    assert table["first_held"].isna().tolist() == [False, True, False]
    assert table["first_held"].dropna().tolist() == table["as_of"][[0, 2]].tolist()


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("AT LEAST 2 rows IN THE LAST 10 DAYS", [0, 0, 1, 1]),
        ("AT MOST 1 row HAS dose > 5", [0, 0, 1, 0]),
        ("EVERY row IN THE LAST 10 DAYS HAS dose > 5", [1, 1, 0, 1]),
        ("SOME row HAS dose < 5 FOLLOWED BY dose > 5", [0, 0, 1, 0]),
        ("SUM OF dose (IN THE LAST 10 DAYS) > 5", [0, 0, 0, 1]),
        ("MAX OF dose (IN THE LAST 10 DAYS) < 5", [0, 0, 1, 0]),
        ("SHARE OF rows (IN THE LAST 10 DAYS, WHERE dose > 5) < 50%", [0, 0, 1, 0]),
        ("age / MEAN OF dose > 9", [0, 0, 1, 1]),
        ("DAYS SINCE LAST row < 20", [0, 0, 1, 1]),
        ("age > 60 AND (AT LEAST 2 rows WITHIN 2 DAYS HAVE dose > 5)", [1, 1, 0, 1]),
    ],
)
def test_a_row_is_marked_by_what_it_counts_for_in_its_own_bag(text, marked):
    table = predict_rows(model_of(text), BAGS)
    assert table["row"].tolist() == [1, 1, 2, 3]
    assert (table["prediction"] == "ill").tolist() == marked
    assert table.columns.tolist() == ["bag", "as_of", "prediction", "row", "name"]


def models_of(conditions):
    items = tuple(Variable.rule(each, points) for each, points in zip(conditions, (2, -1, 1), strict=False))
    concept = Concept(
        (NumericAxis("spend", 50, 0.1, 0),), True, 1, parse_rule("NEAR (spend = 50 ± 9)"), None, None
    )
    yield from (RuleModel(classes=(0, 1), rule=Rule(each)) for each in conditions[3:])
    yield ScorecardModel(classes=(0, 1), variables=items, intercept=-0.5, slope=1)
    yield NumericCardModel(variables=items, base=0.5)
    yield (lone := ConceptModel(classes=(0, 1), concepts=(concept,)))
    yield replace(lone, boosting=Boosting(0.1, 20, False))


def test_every_kind_of_model_explains_and_scores_any_case():
    for conditions, bags in conditions_and_cases(6, ids=8):
        for model in models_of(conditions):
            predicted = model.predict(bags)
            assert explain(model, bags)["prediction"].tolist() == predicted.tolist()
            assert len(explain(model, bags, detail=True)) >= len(bags)
            assert predict_rows(model, bags)["row"].tolist() == (bags.unshared().source_rows + 1).tolist()
            figures = score(model, bags, predicted).to_dict()
            assert figures["accuracy"] == 1 if model.classes else figures["mae"] == 0


def test_sharing_a_history_changes_no_result(monkeypatch):
    monkeypatch.setattr(containers, "BATCH_ROWS", 30)
    for conditions, bags in conditions_and_cases(25, ids=8):
        for model in [*models_of(conditions)][: None if bags.shared else 0]:
            if model.classes:
                shared, apart = (list(without_each_part(model, each)) for each in (bags, bags.unshared()))
                np.testing.assert_equal(shared, apart)
            pd.testing.assert_frame_equal(
                prediction_table(model, bags), prediction_table(model, bags.unshared())
            )


def test_cases_that_share_a_history_are_not_expanded(monkeypatch):
    monkeypatch.setattr(containers, "BATCH_ROWS", 5000)
    monkeypatch.setattr(explanations, "_BATCH_ROWS", 5000)
    count = 800
    steps, columns = np.arange(count), (Column("t", kind="time", clock=Clock(False, 1)), Column("x"))
    histories = {"rows": Histories(np.zeros(count, np.int64), steps + 1, shared=True)}
    bags = Bags(Store(columns, {"t": steps, "x": steps % 7.0}, histories, np.zeros(count), as_of=steps + 1))
    model = model_of("LAST OF x > 4 AND (SOME row IN THE LAST 3 HAS x < 5)")
    peaks = []
    for _ in range(3):  # any one run may pay for an import, or for a table of the interpreter's that grows
        tracemalloc.start()
        table = explain(model, bags)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (table["prediction"] == "ill").tolist() == (steps % 7 > 4).tolist()
    assert min(peaks) < 8 * bags.sizes.sum()  # one float for each pair of case and row


def test_each_table_lends_its_own_rows():
    columns = (Column("trips.x", table="trips"), Column("calls.y", table="calls"))
    tables = {
        "trips": Histories(np.array([0, 1]), np.array([1, 1])),
        "calls": Histories(np.array([0, 3]), np.array([3, 1])),
    }
    values = {"trips.x": np.array([1.0, 2]), "calls.y": np.array([5.0, 6, 7, 0])}
    bags = Bags(Store(columns, values, tables, np.arange(2)))
    model = model_of("(SOME calls HAS y > 5) AND MAX OF calls.y / MAX OF trips.x > 6")
    assert explain(model, bags).loc[0, ["rows", "values"]].tolist() == [
        "calls 2, calls 3, trips 1",
        "calls row 2: calls.y = 6; calls row 3: calls.y = 7; trips row 1: trips.x = 1",
    ]
    assert "2 of 3 rows of calls match" in explain(model, bags)["reason"][0]
    detail = explain(model, bags[:1], detail=True)
    assert detail[["table", "row"]].values.tolist() == [
        ["calls", 2],
        ["calls", 3],
        ["calls", 3],
        ["trips", 1],
    ]
    with pytest.raises(DataError, match="no row can be judged alone"):
        predict_rows(model, bags)
    assert [rest.tolist() for _, rest in without_each_part(model, bags)] == [[True, False]] * 2


def test_no_cases_give_no_lines():
    model = model_of("MAX OF dose > 5")
    assert explain(model, BAGS[:0]).columns.equals(explain(model, BAGS).columns)
    assert len(explain(model, BAGS[:0])) == len(predict_rows(model, BAGS[:0])) == 0


def test_no_cell_is_too_long_for_a_spreadsheet():
    count = 30_000
    notes = ["😀 " * 40_000, *(f"a note on line {n}" for n in range(1, count))]
    frame = pd.DataFrame({"bag": "a", "dose": 9, "note": notes, "copy": notes})
    bags, _ = read(frame, label="none", ignore=["copy"], text=["note"])
    model = model_of('SOME row HAS dose > 5 AND note CONTAINS " "')
    for table in (explain(model, bags), explain(model, bags, detail=True)[:2]):
        cells = [cell for row in csv.reader(io.StringIO(safe_csv(table))) for cell in row]
        assert max(len(cell.encode("utf-16-le")) // 2 for cell in cells) <= 32_767
    *listed, rest = explain(model, bags)["rows"][0].split(", ")
    assert listed == list(map(str, np.arange(len(listed)) + 1))
    assert rest == f"and {count - len(listed)} more"


def test_dates_are_shown_beside_their_rows_and_cases():
    rows = pd.DataFrame({"id": [*"aab"], "dose": [9, 8, 1], "seen": ["2024-01-05", "2024-01-07", None]})
    table = pd.DataFrame({"id": [*"ab"], "born": ["1950-03-01", "1980-04-02"], "label": ["ill", "well"]})
    bags, _ = read(rows, bag="id", bag_table=table)
    assert [each.name for each in bags.of_kind("date")] == ["seen", "born"]
    model = model_of("SOME row HAS dose > 5")
    found = explain(model, bags)
    assert found["seen"].tolist() == ["2024-01-05, 2024-01-07", ""]
    assert found["born"].tolist() == pd.to_datetime(table["born"]).tolist()
    assert safe_csv(predict_rows(model, bags)).splitlines()[1] == "a,ill,1,2024-01-05,1950-03-01"
