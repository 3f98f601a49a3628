"""What a user has edited in a run's folder is neither ignored nor lost."""

import re
import shutil
from pathlib import Path

import pytest

import g3p
from g3p.models.storage import load_model
from tests.cli.runs import SMALL, invoke, machines

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return machines(tmp_path_factory.mktemp("data") / "machines.csv")


@pytest.fixture(scope="module")
def finished(data):
    invoke("evolve", data, *SMALL, "--cv", 0, "--out", data.parent / "run")
    return data.parent / "run"


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_folder_whose_rule_was_edited_is_not_taken_for_its_model(run):
    model, text = load_model(run), (run / "rules.txt").read_text("utf-8")
    (run / "rules.txt").write_text(f"# Signed off.\n{text.replace('SOME', 'some')}", "utf-8")
    assert load_model(run) == model
    (run / "rules.txt").write_text("SOME row HAS heat > 1", "utf-8")
    with pytest.raises(g3p.ModelError, match=r"rules\.txt has been edited"):
        load_model(run)


@pytest.mark.parametrize(("old", "new"), [("+2", "+3"), ("yes, against no", "no, against yes")])
def test_nor_is_one_whose_card_was(tmp_path, old, new):
    text = "Scorecard for yes, against no\n+2 IF x > 1\nLog-odds: -1 + 1 × total\n"
    (tmp_path / "rules.txt").write_text(text, "utf-8")
    g3p.load(tmp_path / "rules.txt").save(tmp_path)
    assert load_model(tmp_path).size == 1
    (tmp_path / "rules.txt").write_text(text.replace(old, new), "utf-8")
    with pytest.raises(g3p.ModelError, match="no longer the model"):
        load_model(tmp_path)


def test_nor_is_one_whose_line_of_options_was(tmp_path):
    (tmp_path / "card.txt").write_text("Scorecard for yes, against no\n+2 IF x > 1\nLog-odds: -1 + 1 x total")
    (card := g3p.load(tmp_path / "card.txt")).save(tmp_path)
    (tmp_path / "rules.txt").write_text(card.export(), "utf-8")
    assert load_model(tmp_path) == card.model_ and card.positive == "yes"
    edited = card.export().replace('"respected": {}', '"respected": {"increasing": ["x"]}')
    (tmp_path / "rules.txt").write_text(edited, "utf-8")
    with pytest.raises(g3p.ModelError, match="no longer the model"):
        load_model(tmp_path)


@pytest.mark.parametrize("kind", ["rules_vs_rest", "concept", "boosted", "concepts_vs_rest"])
def test_nor_is_one_of_any_other_kind(tmp_path, kind):
    model = g3p.load(shutil.copy(STORED / f"models_v1/{kind}.json", tmp_path / "model.json"))
    (tmp_path / "rules.txt").write_text(model.export().replace(" THEN ", " then "), "utf-8")
    assert load_model(tmp_path) == model.model_
    (tmp_path / "rules.txt").write_text(model.export().replace("IF ", "IF extra > 1 OR ", 1), "utf-8")
    with pytest.raises(g3p.ModelError, match="no longer the model"):
        load_model(tmp_path)


def test_the_folder_of_a_card_from_the_first_release_opens(tmp_path):
    shutil.copy(STORED / "models_v1/scorecard.json", tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(
        "# Scorecard for ill\n1  +5  IF dose > 9 THEN ill ELSE well\n", "utf-8"
    )
    assert load_model(tmp_path) == load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("name", "old", "new"), [("rules.txt", r"\Z", "# Signed off.\n"), ("model.json", '"heat"', '"warmth"')]
)
def test_another_run_keeps_an_edited_file(data, run, name, old, new):
    (run / name).write_text(edited := re.sub(old, new, (run / name).read_text("utf-8")), "utf-8")
    invoke("evolve", data, *SMALL, "--cv", 0, "--out", run)
    assert (
        (run / name.replace(".", "-earlier.")).read_text("utf-8") == edited != (run / name).read_text("utf-8")
    )
