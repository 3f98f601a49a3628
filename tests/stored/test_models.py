"""Models and card texts that the releases stored must open and predict as they did."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import g3p
from tests.cli.runs import invoke

pytestmark = pytest.mark.filterwarnings("error::g3p.G3PWarning")

STORED = Path(__file__).parent
RECORDS = {
    f"{index.parent.name}/{name}": record
    for index in sorted(STORED.glob("*/index.json"))
    for name, record in json.loads(index.read_text("utf-8")).items()
}


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch):
    monkeypatch.chdir(STORED / "data")


def check(model, data, recorded, *options):
    """Check a model's predictions and its held-out estimate against what its release gave."""
    result = invoke("predict", model, *data, *options)
    assert "Warning" not in result.stderr
    found = pd.read_csv(io.StringIO(result.stdout), dtype=str)
    expected = pd.read_csv(STORED / recorded["predictions"], dtype=str)
    assert list(found) == list(expected)
    for column in expected:
        if column.startswith("probability"):  # the last digits of exp differ between machines
            probabilities = expected[column].astype(float).tolist()
            assert found[column].astype(float).tolist() == pytest.approx(probabilities, abs=1e-9)
        else:
            assert found[column].tolist() == expected[column].tolist()

    exported = json.loads(invoke("export", model, "--format", "json", *options).stdout)
    estimate = exported["origin"]["held_out"]
    if recorded["held_out"] is None:
        assert estimate is None
    else:
        assert {name: estimate[name] for name in recorded["held_out"]} == recorded["held_out"]


def test_every_stored_model_has_a_record():
    files = [*STORED.glob("models_v*/*.json"), *STORED.glob("cards_v*/*.txt")]
    assert {f"{path.parent.name}/{path.name}" for path in files if path.stem != "index"} == set(RECORDS)
    assert {name.partition("/")[0] for name in RECORDS} >= {"models_v1", "models_v2", "cards_v1"}


@pytest.mark.parametrize("name", RECORDS)
def test_a_stored_model_predicts_as_it_did_also_when_saved_again(name, tmp_path):
    record, saved = RECORDS[name], tmp_path / "model.json"
    g3p.load(STORED / name).save(saved)
    for model in (STORED / name, saved):
        check(model, record["data"], record)
    for pick, picked in record["picks"].items():
        check(saved, record["data"], picked, "--pick", pick)


@pytest.mark.parametrize("name", [name for name in RECORDS if name.startswith("cards")])
def test_a_stored_card_text_can_be_written_and_read_again(name, tmp_path):
    text = tmp_path / "rules.txt"
    text.write_text(g3p.load(STORED / name).export("text"), "utf-8")
    check(text, RECORDS[name]["data"], RECORDS[name])
