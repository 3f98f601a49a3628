"""`g3p inspect`, `g3p convert`, and the loading that every command shares."""

import json

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from g3p.cli.main import main
from g3p.cli.options import Reading
from g3p.data.columns import Spelling
from g3p.data.reading import read
from g3p.errors import DataError
from g3p.models import storage
from g3p.records import replace
from tests.data.tables import CLEAN, CLEAN_CONTENT, content, model_of

WEIGHTED = "bag,x,bag_weight,label\na,1,2.5,yes\nb,2,1,no\n"


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_inspect_reports_each_choice_as_json():
    data = ("Title\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252")
    about = json.loads(run("inspect", "-", "--json", "--encoding", "windows-1252", input=data).stdout)
    assert [about[key] for key in ("bags", "instances", "attributes", "positive")] == [3, 5, 3, "yes"]
    assert about["classes"] == {"no": 2, "yes": 1}
    assert list(about["layout"].values()) == ["delimited text", "windows-1252", ";", ",", 2]
    assert about["columns"][0] == {"name": "dose", "type": "numeric", "missing": 1, "min": -0.25, "max": 3}


def test_inspect_keeps_the_users_text_as_text(saved):
    shown = run("inspect", saved(CLEAN.replace("dose", '"[red]do\nse"')), "--ignore", "mass").stdout
    assert "'[red]do\\nse'" in shown and "yes: 1 (positive)" in shown
    assert shown.splitlines()[-1].split() == ["mass", "excluded", "ignored"]


def test_a_value_may_begin_with_a_minus(saved):
    about = json.loads(run("inspect", saved(CLEAN), "--json", "--missing=-0.25", "--missing", "-9").stdout)
    assert about["columns"][0]["missing"] == 2


def test_bad_input_ends_with_a_message(saved):
    result = run("inspect", saved(CLEAN), "--bag", "bga")
    assert result.exit_code == 1 and "no column 'bga' for --bag" in result.stderr


def test_convert_says_what_it_chose(saved, tmp_path):
    result = run("convert", saved(CLEAN), tmp_path / "out.arff")
    assert "The positive class is 'yes'" in result.stderr
    assert content(*read(tmp_path / "out.arff")) == CLEAN_CONTENT


def test_without_data_musk1_is_loaded():
    musk = Reading().training(None)
    assert (musk.bags.shape, musk.bags.n_rows) == ((92, 166), 476)
    assert (musk.bags.positive, (musk.y == "musk").sum(), (musk.y == "non-musk").sum()) == ("musk", 47, 45)


def test_weights_count_unless_they_are_turned_off(saved):
    path = str(saved(WEIGHTED))
    unweighted = Reading(weight_column="none").training(path)
    assert unweighted.weights is None and len(unweighted.bags.columns) == 1
    assert Reading().training(path).weights.tolist() == [2.5, 1]
    with pytest.raises(DataError, match="has no weights"):
        Reading(weights=True).training(None)


def test_training_needs_two_classes(saved):
    with pytest.raises(DataError, match="only one class, 'no'"):
        Reading().training(str(saved(CLEAN.replace("yes", "no"))))


class TestTypedTables:
    ROWS = """Who,day,spend,shop,note
007,13/01/2024,"$1,200",North,x
7,01/02/2024,n/k,South,x
007,01/06/2024,$3.50,,x
nobody,,$4,North,x
"""
    CASES = "Who,cut,born,label\n007,01/03/2024,05/06/1970,yes\n007,01/02/2024,,no\n8,01/02/2024,,no\n"
    OPTIONS = ("--time", "day", "--as-of", "cut", "--missing", "n/k", "--ignore", "note")

    def convert(self, saved, rows, cases, suffix, *options):
        rows, cases = saved(rows, "rows.csv"), saved(cases, "cases.csv")
        outputs = [rows.with_name(f"{name}.{suffix}") for name in "ab"]
        result = run(
            "convert", rows, outputs[0], "--bag-table", cases, "--bag-table-output", outputs[1], *options
        )
        assert result.exit_code == 0, result.stderr
        return outputs

    def test_every_row_is_written_once_under_its_own_names(self, saved):
        rows, cases = self.convert(saved, self.ROWS, self.CASES, "csv", *self.OPTIONS)
        assert rows.read_text().splitlines() == [
            "Who,day,spend,shop",
            "007,2024-01-13,1200.0,North",
            "7,2024-02-01,,South",
            "007,2024-06-01,3.5,",
            "nobody,,4.0,North",
        ]
        assert cases.read_text().splitlines()[1:3] == ["007,2024-03-01,1970-06-05,yes", "007,2024-02-01,,no"]

    def test_parquet_has_real_types_and_ids_that_join(self, saved):
        rows = self.ROWS.replace("007", "9.0").replace("nobody", "")
        paths = self.convert(saved, rows, self.CASES.replace("007", "9"), "parquet", *self.OPTIONS)
        rows, cases = map(pq.read_table, paths)
        types = [str(each).removeprefix("large_") for each in (*rows.schema.types, *cases.schema.types[:3])]
        assert types == ["int64", "timestamp[us]", "double", "string", "int64", *["timestamp[us]"] * 2]
        assert (rows["Who"].to_pylist(), rows["spend"].null_count) == ([9, 7, 9, None], 1)

    def test_a_model_settles_how_they_are_read(self, saved, monkeypatch):
        options = {
            "time": "day",
            "as_of": "cut",
            "missing": "n/k",
            "bag_table": saved(self.CASES, "train.csv"),
        }
        model = model_of(saved(self.ROWS.replace("nobody,,", "7,01/01/2024,")), ["shop"], **options)
        spelling = Spelling(categories=("North", "South"), complete=True)
        model.schema = [
            replace(each, spelling=spelling) if each.name == "shop" else each for each in model.schema
        ]
        monkeypatch.setattr(storage, "load_model", lambda _: model)
        new = "who,day,spend,shop\n007,03/02/2024,n/k,NORTH\n007,04/02/2024,$5,NULL\n"
        rows, _ = self.convert(saved, new, self.CASES, "csv", "--like", "model.json")
        assert rows.read_text().splitlines()[1:] == ["007,2024-02-03,,North", "007,2024-02-04,5,"]

    def test_the_bag_table_is_never_overwritten_or_forgotten(self, saved, tmp_path):
        cases = saved(self.CASES, "cases.csv")
        command = "convert", saved(self.ROWS), tmp_path / "out.csv", "--bag-table", cases
        assert "is the bag table itself" in run(*command, "--bag-table-output", cases).stderr
        assert "--bag-table-output together" in run(*command, "--typed").stderr


@pytest.mark.parametrize(
    "words",
    [
        ["convert", "-", "--time", "time"],
        ["cases", "--bag", "bag", "--time", "time", "--as-of", "2024-02-01"],
    ],
)
def test_a_table_on_stdout_is_utf_8_whatever_the_locale(saved, words):
    path = saved("bag,time,x,label\nŁódź,2024-01-01,1,yes\nBern,2024-01-02,2,no\n")
    result = CliRunner(charset="cp1252").invoke(main, [words[0], str(path), *words[1:]])
    assert "\nŁódź,".encode() in result.stdout_bytes
