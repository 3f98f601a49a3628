import json
import re

import pandas as pd
import pytest
from sklearn.base import clone

import g3p
from tests.cli.runs import invoke, machines


def edited_card(folder, data):
    invoke("scorecard", data, "--ignore", "site", "--max-size", 1, "--cv", 0, "--out", folder / "run")
    text = (folder / "run" / "rules.txt").read_text("utf-8")
    edited = re.sub(r"(?s)# No\..*?\n\n", "1  +1  IF NO row HAS heat > 85\n\n", text, count=1)
    (folder / "card.txt").write_text(edited, "utf-8")
    return folder / "card.txt"


def test_an_edited_line_stays_as_written_and_gets_the_risk_that_the_data_shows(tmp_path):
    data = machines(tmp_path / "machines.csv", n_bags=400)
    result = invoke("refit", edited_card(tmp_path, data), data, "--out", tmp_path / "again")
    model, (bags, y) = g3p.load(tmp_path / "again"), g3p.read(data, ignore=["site"])
    assert "has been edited" not in result.output
    assert list(map(str, model.rules_)) == ["IF NO row HAS heat > 85 THEN ok ELSE fail"]
    assert clone(model).fit(bags, y).rules_ == model.rules_
    assert (model.points_, model.model_.origin.held_out) == ([-1], None)
    for chance, fails in pd.Series(y == "fail").groupby(model.predict_proba(bags)[:, 0]):
        assert chance == pytest.approx(fails.mean(), abs=0.01)


def test_a_numeric_card_and_a_card_for_each_class_refit_too(tmp_path):
    rows = pd.read_csv(machines(tmp_path / "machines.csv", n_bags=120)).drop(columns="site")
    hottest = rows.groupby("bag").heat.transform("max")
    for name, labels in [
        ("cost", hottest / 7),
        ("grade", pd.cut(hottest, [0, 70, 90, 100], labels=[*"abc"])),
    ]:
        rows.assign(label=labels).to_csv(data := tmp_path / f"{name}.csv", index=False)
        invoke("scorecard", data, "--max-size", 1, "--cv", 0, "--out", tmp_path / name)
        invoke("refit", tmp_path / name / "rules.txt", data, "--out", tmp_path / f"{name}2")
        before, after = g3p.load(tmp_path / name), g3p.load(tmp_path / f"{name}2")
        assert (type(after), after.rules_) == (type(before), before.rules_)


def test_only_a_card_can_be_refitted(tmp_path):
    data = machines(tmp_path / "machines.csv")
    g3p.RuleClassifier(population=20, generations=1).fit(*g3p.read(data)).save(tmp_path / "rule.json")
    assert "is not a scorecard" in invoke("refit", tmp_path / "rule.json", data, status=1).output


def test_a_refit_of_the_text_keeps_the_bands_the_constraints_and_the_class_weights(tmp_path):
    data, asked = (
        machines(tmp_path / "machines.csv", n_bags=200),
        ("--increasing", "heat", "--class-weight", "balanced"),
    )
    invoke(
        "scorecard",
        data,
        "--ignore",
        "site",
        *asked,
        "--max-variables",
        1,
        "--cv",
        0,
        "--out",
        tmp_path / "run",
    )
    rows = pd.read_csv(data)
    rows.assign(heat=rows.heat.max() + rows.heat.min() - rows.heat).to_csv(
        tmp_path / "reversed.csv", index=False
    )
    invoke("refit", tmp_path / "run" / "rules.txt", tmp_path / "reversed.csv", "--out", tmp_path / "again")
    before, after = (g3p.load(tmp_path / name).model_ for name in ("run", "again"))
    assert (
        after.origin.respected
        == before.origin.respected
        == {"increasing": ["heat"], "class_weight": "balanced"}
    )
    assert (after.variables[0].edges, after.weighted) == (before.variables[0].edges, True)
    assert sorted(after.variables[0].points) == list(after.variables[0].points)


@pytest.mark.parametrize(("recorded", "reverses"), [("", False), (', "respected": {}', True)])
def test_a_text_that_does_not_record_its_constraints_keeps_its_directions(tmp_path, recorded, reverses):
    data = pd.DataFrame({"x": [0, 1] * 40, "z": [0, 0, 1, 1] * 20, "label": [*"ynyy"] * 20})
    data.to_csv(tmp_path / "data.csv", index=False)
    lines = "Scorecard for y, against n\n+1 IF x > 0.5\n+1 IF z > 0.5\nLog-odds: 0 + 1 x total\n"
    (tmp_path / "card.txt").write_text(f'{lines}Data: {{"tabular": true, "columns": ["x", "z"]{recorded}}}')
    invoke("refit", tmp_path / "card.txt", tmp_path / "data.csv", "--out", tmp_path / "again")
    points = {each.name: each.points[1] for each in g3p.load(tmp_path / "again").model_.variables}
    assert (points["x > 0.5"] < 0) == reverses and points["z > 0.5"] > 0


def refitted(folder, data, *options, reading=None, status=0, **more):
    """Refit a card of `x` and `z` whose Data line has these entries."""
    entries = {
        "columns": ["x", "z"],
        "reading": {"label": "label", **(reading or {})},
        "respected": {},
    } | more
    lines = "Scorecard for y, against n\n+1 IF x > 0.5\n+1 IF z > 0.5\nLog-odds: 0 + 1 x total\n"
    (folder / "card.txt").write_text(f"{lines}Data: {json.dumps(entries)}")
    data.to_csv(folder / "data.csv", index=False)
    paths = folder / "card.txt", folder / "data.csv", "--out", folder / "again"
    result = invoke("refit", *paths, *options, status=status)
    return result.output if status else g3p.load(folder / "again" / "rules.txt").model_


def test_a_refit_adds_what_it_is_asked_to_what_the_card_was_asked(tmp_path):
    data = pd.DataFrame({"x": [0, 1] * 40, "z": [0, "lost", 1, 1] * 20, "label": [*"ynyy"] * 20})
    reading = {"ignore": ["bag_weight"]}  # as --weight-column none leaves it
    before = {"reading": reading, "respected": {"increasing": ["x"]}, "question": "Will it fail?"}
    options = "--increasing", "z", "--missing", "lost"
    origin = refitted(tmp_path, data.assign(bag_weight=2), *options, **before).origin
    assert (origin.respected, origin.question) == ({"increasing": ["x", "z"]}, "Will it fail?")
    assert origin.reading == {"bag": None, "label": "label", "missing": ["lost"], **reading}
    assert "weighted by 'w'" in refitted(tmp_path, data, *options, reading={"weight_column": "w"}, status=1)


@pytest.mark.parametrize(
    ("lines", "breaks"),
    [
        ("-1 IF x > 0.5", True),
        ("+1 IF x BETWEEN 0.2 AND 0.7", True),
        ("BY x\n0 up to 0.2, or missing\n+2 over 0.2 to 0.7\n+1 over 0.7", True),
        ("BY x\n0 up to 0.5\n+2 over 0.5\n-3 missing\n+5 -9", False),
        ("-1 IF x <= 0.5 AND z > 0.5", False),
    ],
)
def test_an_edit_must_keep_to_the_constraints_until_it_is_refitted(tmp_path, lines, breaks):
    entries = {"tabular": True, "columns": ["x", "z"], "respected": {"increasing": ["x"]}}
    text = f"Scorecard for y, against n\n{lines}\nLog-odds: 0 + 1 x total\nData: {json.dumps(entries)}"
    (card := tmp_path / "card.txt").write_text(text)
    data = pd.DataFrame({"x": [0, 0.4, 0.6, 1] * 20, "z": [0, 1] * 40, "label": [*"nnyy"] * 20})
    data.to_csv(path := tmp_path / "data.csv", index=False)
    assert ("constraint on 'x'" in invoke("predict", card, path, status=int(breaks)).output) == breaks
    if "BETWEEN" not in lines:
        invoke("refit", card, path, "--out", tmp_path / "again")
        assert g3p.load(tmp_path / "again" / "rules.txt").model_.origin.respected == entries["respected"]


def test_the_folds_of_a_refit_keep_the_groups_of_the_fit(tmp_path):
    data, out = machines(tmp_path / "machines.csv", n_bags=120), tmp_path / "run"
    invoke("scorecard", data, "--group", "site", "--max-size", 1, "--cv", 0, "--out", out)
    for name, options in {"told": ("--group", "site"), "untold": ()}.items():
        invoke("refit", out / "rules.txt", data, "--cv", 3, *options, "--out", tmp_path / name)
    told, untold = (g3p.load(tmp_path / name).model_.origin for name in ("told", "untold"))
    assert (untold.held_out, untold.reading["group"]) == (told.held_out, "site")
