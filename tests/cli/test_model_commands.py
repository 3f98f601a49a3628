"""g3p predict, explain, score and export."""

import json

import pytest
from click.testing import CliRunner

from g3p.cli.main import main
from g3p.data.columns import Column
from g3p.metrics.counts import Counts
from g3p.models.base import Origin
from g3p.models.model import Candidate
from g3p.models.storage import save_model
from g3p.records import replace
from g3p.rules.parsing import parse_rule
from tests.rules.doses import CSV, RULE, model_of

OTHER = "IF SOME row HAS größe > 0 THEN ill ELSE well"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, *rows = CSV.splitlines()
    (tmp_path / "data.csv").write_text("\n".join([f"größe,{header}", *(f"1,{row}" for row in rows)]), "utf-8")
    front = (
        Candidate(parse_rule(RULE), Counts(1, 1, 1, 1)),
        Candidate(parse_rule(OTHER), Counts(2, 2, 0, 0)),
    )
    schema = (Column("größe"), Column("dose"), Column("arm", ()))
    origin = Origin(reading={"bag": "bag", "label": "label"})
    (tmp_path / "run").mkdir()
    save_model(replace(model_of(RULE), front=front, schema=schema, origin=origin), "run")
    return tmp_path


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_predict_keeps_ids_and_their_order():
    assert run("predict", "run", "data.csv") == "bag,prediction\n007,ill\nb,well\n'=c,well\nd,ill\n"


def test_predict_needs_only_the_rule_s_columns(folder):
    (folder / "new.csv").write_text("arm,dose,bag\n7,6,z\n")
    assert run("predict", "run/model.json", "new.csv") == "bag,prediction\nz,ill\n"


def test_predict_rows():
    lines = run("predict", "run", "data.csv", "--rows").splitlines()
    assert (lines[0], lines[7]) == ("bag,prediction,row,time", "'=c,well,7,'=t7")


def test_explain_holds_no_formula():
    assert "'=c,well,0 of 1 row matches,7,\"row 7: dose = 8, arm = 1\",arm = 7,'=t7\n" in run(
        "explain", "run", "data.csv"
    )
    assert len(run("explain", "run", "data.csv", "--detail").splitlines()) == 6


def test_a_model_its_rule_and_a_file_score_alike(folder):
    (folder / "rules.txt").write_text(run("export", "run"))
    for subject in ["run", RULE, "rules.txt", "arm IN {7} AND dose > 5 THEN ill" + " " * 300]:
        figures = json.loads(run("score", subject, "data.csv", "--json"))
        assert [figures[key] for key in ("tp", "fp", "tn", "fn", "accuracy", "size")] == [1, 1, 1, 1, 0.5, 2]
    assert "95% interval 9.5% to 90.5%" in run("score", "run", "data.csv")


def test_every_command_can_pick():
    pick = ("--pick", "sensitivity>=0.95")
    assert run("export", "run", *pick) == f"{OTHER}\n"
    assert "well" not in run("predict", "run", "data.csv", *pick)
    assert "größe = 1" in run("explain", "run", "data.csv", "--pick", "1")
    assert json.loads(run("score", "run", "data.csv", "--json", *pick))["fp"] == 2


def test_sql_takes_its_names():
    query = run("export", "run", "--format", "sql", "--table", "lab.doses", "--bag", "patient")
    assert "FROM lab.doses" in query
    assert "patient AS bag" in query


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["score", "dose > 5 ADN arm = 7", "data.csv"],
            "Did you mean 'AND'?\n  dose > 5 ADN arm = 7\n           ^",
        ),
        (["score", "doze > 5", "data.csv"], "Did you mean 'dose'?"),
        (["score", "arm IZ MISSING", "data.csv"], "Unexpected 'IZ'"),
        (["score", "runs/seed=3", "data.csv"], "There is no model at runs/seed=3."),
        (["score", "runn", "data.csv"], "There is no model at runn."),
        (["score", RULE, "data.csv", "--pick", "1"], "cannot go with a typed rule"),
        (["predict", "data.csv", "run"], "Cannot load data.csv"),
        (
            ["export", "run", "--pick", "specificity>=0.9"],
            f"The nearest is rule 0, with sensitivity 0.5, specificity 0.5, size 2:\n  {RULE}",
        ),
        (["export", "run", "--format", "tex"], "There is no format 'tex'"),
    ],
)
def test_bad_input(arguments, message):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.stderr
    assert result.stdout == ""
