"""`g3p inspect`, `g3p convert`, and the loading that every command shares."""

import json

import pytest
from click.testing import CliRunner

from g3p.cli.data_options import Reading, load_training
from g3p.cli.main import main
from g3p.data.reading import read
from g3p.errors import DataError
from tests.data.tables import CLEAN, CLEAN_CONTENT, content

WEIGHTED = "bag,x,bag_weight,label\na,1,2.5,yes\nb,2,1,no\n"


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_inspect_reports_each_choice_as_json():
    data = ("Title\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252")
    about = json.loads(run("inspect", "-", "--json", input=data).stdout)
    assert [about[key] for key in ("bags", "instances", "attributes", "positive")] == [3, 5, 3, "yes"]
    assert about["classes"] == {"no": 2, "yes": 1}
    assert list(about["layout"].values()) == ["delimited text", "windows-1252", ";", ",", 2]
    assert about["columns"][0] == {"name": "dose", "type": "numeric", "missing": 1, "min": -0.25, "max": 3}


def test_inspect_keeps_the_users_text_as_text(saved):
    shown = run("inspect", saved(CLEAN.replace("dose", '"[red]do\nse"')), "--ignore", "mass").stdout
    assert "'[red]do\\nse'" in shown and "yes: 1 (positive)" in shown
    assert shown.splitlines()[-1].split() == ["mass", "set", "aside", "ignored"]


def test_bad_input_ends_with_a_message(saved):
    result = run("inspect", saved(CLEAN), "--bag", "bga")
    assert result.exit_code == 1 and "no column 'bga' for --bag" in result.stderr


def test_convert_says_what_it_chose(saved, tmp_path):
    result = run("convert", saved(CLEAN), tmp_path / "out.arff")
    assert "The positive class is 'yes'" in result.stderr
    assert content(*read(tmp_path / "out.arff")) == CLEAN_CONTENT


def test_without_data_musk1_is_loaded():
    musk = load_training(None, Reading())
    assert (musk.name, musk.bags.shape, musk.bags.n_rows) == ("musk1", (92, 166), 476)
    assert (musk.bags.positive, (musk.y == "musk").sum(), (musk.y == "non-musk").sum()) == ("musk", 47, 45)


def test_weights_count_only_when_asked_for(saved):
    path = str(saved(WEIGHTED))
    assert load_training(path, Reading()).weights is None
    assert load_training(path, Reading(weights=True)).weights.tolist() == [2.5, 1]
    with pytest.raises(DataError, match="has none"):
        load_training(None, Reading(weights=True))


def test_training_needs_two_classes(saved):
    with pytest.raises(DataError, match="only one class, 'no'"):
        load_training(str(saved(CLEAN.replace("yes", "no"))), Reading())
