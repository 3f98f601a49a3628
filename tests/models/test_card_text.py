"""A card's text parses back whole, also after a person has edited it."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import g3p
from g3p.cli.main import main
from g3p.data.reading import conform
from g3p.errors import G3PWarning, ModelError, RuleError
from g3p.export.formats import export
from g3p.models.card_parser import parse_card
from g3p.models.front import pick
from g3p.models.predictions import prediction_table
from g3p.models.storage import load_model
from g3p.records import replace
from tests.data.tables import read_for
from tests.models.cards import BAGS, FRAME, LABELS, card_of, numeric_card, scorecard
from tests.rules.awkward import cases

MODEL = scorecard()
TEXT = export(MODEL)
DOSE, AGE, ARM = FRAME.dose.to_numpy(), FRAME.age.to_numpy(), FRAME.arm.to_numpy()


def unedited(text):
    with warnings.catch_warnings(action="error"):
        return parse_card(text)


def edited(old, new):
    assert old in TEXT
    with pytest.warns(G3PWarning, match="has been edited"):
        return parse_card(TEXT.replace(old, new, 1))


@pytest.mark.parametrize("kind", ["scorecard", "scorecards-vs-rest"])
def test_any_card_comes_back(kind):
    for model, bags in cases(kind, 8):
        back = unedited(export(model))
        assert prediction_table(back, bags).equals(prediction_table(model, bags))
        assert (back.rules, back.tabular) == (model.rules, model.tabular)
        assert [(each.name, each.kind) for each in back.schema] == [
            (each.name, each.kind) for each in model.schema
        ]
        assert (back.classes, back.origin.reading) == (model.classes, model.origin.reading)
        assert unedited(export(back)) == back


@pytest.mark.parametrize(
    "model",
    [
        *(pick(MODEL, min_sensitivity=floor) for floor in (0.95, 1)),
        replace(MODEL, weighted=True),
        *(card_of({}, intercept, 1e-6) for intercept in (-1.099, 0, 1.099)),
        card_of({"dose > 1": 1}, 1.099, 1e-6),
        numeric_card(),
        replace(numeric_card(), variables=(), base=-1e-9),
    ],
)
def test_cutoffs_weights_flat_cards_and_numbers_come_back(model):
    back = unedited(export(model))
    assert prediction_table(back, BAGS).equals(prediction_table(model, BAGS))
    assert ("Class weights have moved" in export(back)) == getattr(model, "weighted", False)
    assert "1098999" not in export(model)


def test_what_an_editor_does_to_a_file_is_no_edit():
    windows = "\ufeff" + TEXT.replace("\n", " \r\n").replace("    2      +2", "2.\t+2").replace("×", "*")
    assert unedited(windows) == unedited(TEXT.replace("\n", "\r")) == unedited(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("age > 60", "age > 50  # as the clinic has it", 2 * ((AGE > 50) & (AGE <= 60))),
        ("+3  IF", "−1  IF", -4 * (DOSE >= 5)),
        (re.findall(".*IF arm = b.*\n", TEXT)[0], "", 2 * (ARM == "b")),
        ("    3      -2", "#   3      -2", 2 * (ARM == "b")),
        ("\nCut-off", "+4 if dose = 7\nCut-off", 4 * (DOSE == 7)),
        ("\nCut-off", "  9  5  IF arm IN {a, c} THEN ill\nCut-off", 5 * (ARM != "b")),
    ],
)
def test_an_edit_counts(old, new, change):
    model = edited(old, new)
    assert model.totals(BAGS).tolist() == (MODEL.totals(BAGS) + change).tolist()
    assert (model.cutoff, model.intercept, model.slope) == (MODEL.cutoff, MODEL.intercept, MODEL.slope)
    assert (model.training, model.front, model.origin.held_out) == (None, (), None)
    assert "%" not in export(model)


def test_the_cutoff_and_the_link_can_be_edited():
    assert edited("total of 3", "total of 5").decide(BAGS).tolist() == (MODEL.totals(BAGS) >= 5).tolist()
    assert edited("-2.1 + 0.9", "0 + 1").probability_at(0) == 0.5


def test_a_level_that_an_edit_names_is_matched_in_any_spelling_and_a_typo_is_noticed():
    text = "Scorecard for ill, against well\n+1 IF grade = 3\n+2 IF smokes = True\nLog-odds: -2.5 + 1 x total"
    frame = pd.DataFrame({"grade": [3, np.nan, 3], "smokes": ["TRUE", "TRUE", "FALSE"]})
    assert g3p.score(text, frame, ["ill", "well", "well"]).accuracy == 1
    with pytest.raises(RuleError, match="as training did: 'True'"):
        parse_card(export(parse_card(text)).replace("Log-odds", "+1 IF smokes != TRUE\nLog-odds"))
    with pytest.warns(G3PWarning, match="No row has 'bb' in column 'arm'"):
        g3p.score(text.replace("grade = 3", "arm = bb"), frame.assign(arm="b"), ["ill", "well", "well"])


def test_a_card_can_be_typed_from_nothing():
    text = "Scorecard for ill, against well\n+2 dose >= 5\n-1 arm = b\nLog-odds: -1 + 1 x total"
    expected = np.where((DOSE >= 5) & (ARM != "b"), "ill", "well")
    assert g3p.score(text, FRAME, LABELS).accuracy == np.mean(expected == LABELS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      +3  IF", "  IF", "Line 6: Cannot read '1  IF dose"),
        ("+3  IF", "+2.5  IF", "Line 6: Points are whole numbers"),
        ("+3  IF", "+1e9  IF", "come to more than"),
        ("dose >= 5", "dose => 5", "Line 6: "),
        ("dose >= 5", "dose >= 5\n AND age > 1", "Line 7: Cannot read 'AND age"),
        ("dose >= 5", "arm >= 5", "Line 6: .*holds categories"),
        ("dose >= 5", "dose >= 5 THEN well", "Line 6: .*no THEN"),
        ("Scorecard for ill, against well", "", "starts with its title"),
        (", against well", "", "does not go with the title"),
        ("means ill, and less means well", "means well, and less means ill", "in the same order"),
        ("Log-odds", "# Log-odds", "lacks its line 'Log-odds"),
        ("+ 0.9", "+ -0.9", "slope must be above zero"),
        (" + 0.9 × total", "", "log-odds of a point"),
        ("Log-odds", "Log-odds: 1 + 1 × total\nLog-odds", "second line"),
        ('"tabular": true', '"tabular": 7', "At \\$.tabular"),
        ("Data", "Scorecard for a, against b\nLog-odds: 0\nData", "each be for one class"),
    ],
)
def test_an_edit_that_cannot_be_read_is_named(old, new, message):
    assert old in TEXT
    with pytest.raises(RuleError, match=re.compile(message, re.DOTALL)):
        parse_card(TEXT.replace(old, new, 1))


def test_every_command_takes_the_text(tmp_path):
    card, data = tmp_path / "card.txt", tmp_path / "data.csv"
    card.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    FRAME.assign(label=LABELS).to_csv(data, index=False)
    g3p.load(card).save(tmp_path)
    for command, *rest in [("score", data), ("predict", data), ("explain", data), ("export", "--format=sql")]:
        of_text, of_json = (
            CliRunner().invoke(main, [command, *map(str, [each, *rest])]) for each in (card, tmp_path)
        )
        assert (of_text.exit_code, of_text.stdout) == (0, of_json.stdout)
    assert g3p.load(card).predict(FRAME).tolist() == MODEL.predict(BAGS).tolist()
    assert g3p.score(TEXT, BAGS, LABELS).to_dict() == g3p.score(MODEL, BAGS, LABELS).to_dict()


@pytest.mark.parametrize(("content", "message"), [(b"IF x > 1", "nor a card's text"), (b"\xff\xfe", "UTF-8")])
def test_text_that_is_no_card(tmp_path, content, message):
    (tmp_path / "rules.txt").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "rules.txt")


VISITS = "id,{time},spend,store\na,{0},10,north\na,{1},30,south\nb,{0},80,north\n"
CUSTOMERS = "id,as_of,limit,born,left\na,{2},100,1950-06-01,2024-02-01\nb,{2},100,2000-06-01,2024-06-01\n"
DATES, STEPS = ("2024-01-01", "2024-02-25", "2024-03-01"), (1, 56, 61)


@pytest.mark.parametrize("time", ["time", "when"])
@pytest.mark.parametrize(
    ("rule", "times", "kinds"),
    [
        ("SOME row IN THE LAST 30 DAYS HAS spend > 5", DATES, {"time": "time", "spend": "number"}),
        ("SOME row IN THE LAST 30", STEPS, {"time": "time"}),
        ("SOME row IN THE LAST 30 CYCLES", STEPS, {"time": "time"}),
        ("DAYS SINCE LAST row < 30", DATES, {"time": "time"}),
        ("TIME SINCE LAST row < 30", STEPS, {"time": "time"}),
        ("YEARS SINCE born > 60", DATES, {"time": "time", "born": "date"}),
        ("DAYS SINCE left < 60", DATES, {"time": "time", "left": "date"}),
        ("SOME row HAS MONTH OF left > 1", DATES, {"left": "date"}),
        ("COUNT OF DISTINCT store >= 2", DATES, {"store": "level"}),
        ("SUM OF spend / limit < 0.5", DATES, {"spend": "number", "limit": "number"}),
        ("limit > 50 AND MAX OF spend < 50", DATES, {"spend": "number", "limit": "number"}),
        ("MEAN OF spend (IN THE LAST 1 ROW) < 50", DATES, {"spend": "number"}),
    ],
)
def test_a_typed_card_takes_its_schema_from_its_rules(tmp_path, rule, times, kinds, time):
    card, rows, customers = (tmp_path / name for name in ("card.txt", "rows.csv", "customers.csv"))
    card.write_text(f"Scorecard for y, against n\n+1 IF {rule}\nLog-odds: -1 + 2 x total")
    rows.write_text(VISITS.format(*times, time=time))
    customers.write_text(CUSTOMERS.format(*times))
    model = load_model(card)
    assert {each.name: each.kind for each in model.schema} == kinds
    assert unedited(export(model)) == model
    options = {"bag": "id", "bag_table": customers, "time": time, "as_of": "as_of"}
    for bags, _ in (read_for(model, rows, **options), g3p.read(rows, label="none", **options)):
        assert model.predict(conform(bags, model.schema, model.columns)).tolist() == ["y", "n"]


def test_a_typed_card_with_a_window_loads_and_finds_a_column_named_time(tmp_path):
    rule = "SOME row IN THE LAST 30 DAYS HAS MONTH OF time > 1"
    (tmp_path / "card.txt").write_text(f"Scorecard for y, against n\n+1 IF {rule}\nLog-odds: -1 + 2 x total")
    (tmp_path / "rows.csv").write_text(VISITS.format(*DATES, time="time"))
    card = g3p.load(tmp_path / "card.txt")
    assert card.predict(g3p.read(tmp_path / "rows.csv", bag="id", like=card)[0]).tolist() == ["y", "n"]


def test_the_data_line_carries_a_declared_unit_of_time():
    rows = pd.DataFrame({"id": [*"aabb"], "t": [1, 9, 1, 2], "x": [1, 0, 1, 0], "label": [*"yynn"]})
    bags, _ = g3p.read(rows, bag="id", time="t", time_unit="cycles")
    card = card_of({"SOME row IN THE LAST 5 CYCLES HAS x > 0": 1}, -0.5)
    card = replace(card, schema=bags.columns, origin=replace(card.origin, reading=bags.reading))
    again = unedited(export(card))
    assert again.schema[bags.columns.index(bags.time)].clock.unit == "cycles"
    assert again.predict(read_for(again, rows)[0]).tolist() == ["well", "ill"]
