import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from click.testing import CliRunner

from g3p.cli.cv import cv as command
from g3p.cli.main import main
from tests.evaluation.toys import planted_table, without_times

FOREST = ["--learner", "forest:trees=5"]
QUICK = ["--folds", "3", "--repeats", "1", "--jobs", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted_table().to_csv("one.csv", index=False)
    planted_table(seed=1).to_csv("two.csv", index=False)
    return tmp_path


def cv(*arguments):
    return CliRunner().invoke(main, ["cv", *arguments], catch_exceptions=False)


def test_a_study_of_two_sets_and_its_second_run(folder):
    arguments = ["one.csv", "two.csv", "--learner", "rule:population=40,generations=4", *FOREST, *QUICK]
    table, again = cv(*arguments), cv(*arguments, "--json")
    rows = json.loads(again.stdout)
    assert [(row["data"], row["learner"][:4]) for row in rows] == [
        (data, learner) for data in ("one", "two") for learner in ("rule", "fore")
    ]
    assert all(
        0.7 < row["accuracy"] <= 1 and f"{100 * row['accuracy']:.1f} ±" in table.stdout for row in rows
    )
    assert (rows[0]["auc"], rows[0]["verdict"], rows[1]["verdict"]) == (None, None, "tie")
    assert "two: 6 of the 6 folds were saved earlier" in again.stderr
    assert len(pd.read_csv("g3p-cv/folds.csv")) == 12
    written = {"folds.csv", "summary.md", "summary.tex", "comparison.png", "comparison.pdf", "saved"}
    assert {path.name for path in (folder / "g3p-cv").iterdir()} == written


@pytest.mark.parametrize("option", ["--fold-column", "--group"])
def test_a_column_that_splits_is_no_attribute(option):
    needs_part = "rule:seed_rule='part > 0',population=10,generations=1"
    result = cv("one.csv", option, "part", *FOREST, "--learner", needs_part, *QUICK)
    folds = pd.read_csv("g3p-cv/folds.csv")
    assert folds["test_bags"][:3].tolist() == [14, 14, 12]
    assert folds["error"][3:].str.contains("no column 'part'").all()
    assert result.exit_code == 1
    assert "failed on every fold" in result.stderr


@pytest.mark.parametrize(
    ("line", "learners", "data"),
    [
        (
            "a.csv --learner rule --generations 5 --prune --folds 3",
            ["rule --generations 5 --prune"],
            ["a.csv"],
        ),
        ("--learner=dd:method=emdd --max-terms=4 a.csv", ["dd:method=emdd --max-terms=4"], ["a.csv"]),
        ("--learner scorecard --increasing a,b one.csv", ['scorecard --increasing "a,b"'], ["one.csv"]),
        ("--learner dd --as-rule one.csv --seed 1", ["dd --as-rule"], ["one.csv"]),
        ("--learner rule --grammar two.csv one.csv", ["rule --grammar two.csv"], ["one.csv"]),
        ("--learner rule --grammar rich --learner dd", ["rule --grammar rich", "dd"], []),
    ],
)
def test_options_and_learners_may_follow_without_quotes(line, learners, data):
    given = command.make_context("cv", line.split()).params
    assert (list(given["learner"]), list(given["data"])) == (learners, data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one.csv"], "--learner"),
        (["one.csv", "--learner", "rules"], "Did you mean 'rule'"),
        (["one.csv", *FOREST, "--repeat", "3"], "--repeats"),
        (["one.csv", "absent.csv", *FOREST], "absent.csv"),
        (["one.csv", "one.csv", *FOREST], "given twice"),
        (["one.csv", *FOREST, "--group", "part"], "one: 10 folds need at least 10 groups"),
        (["one.csv", *FOREST, "--group", "a"], "'a'"),
        (["one.csv", *FOREST, "--group", "site", "--fold-column", "part"], "not both"),
        (["one.csv", *FOREST, "--out", "one.csv/below"], "Cannot write to"),
    ],
)
def test_bad_input_is_refused_before_any_fold(arguments, message, folder):
    result = cv(*arguments)
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert message in result.stderr
    assert not (folder / "g3p-cv").exists()


def test_ctrl_c_keeps_the_finished_folds(folder):
    arguments = ["one.csv", "--learner", "forest:trees=3", "--folds", "4", "--jobs", "1"]
    line = [sys.executable, "-m", "g3p", "cv", *arguments, "--repeats", "200", "--jobs", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while len(list(folder.glob("g3p-cv/saved/[!.]*.json"))) < 3 and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does, to the workers too
        notices = process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert "The same command resumes" in notices
    assert "Traceback" not in notices
    assert "Warning" not in notices

    assert "were saved earlier" in cv(*arguments, "--repeats", "2").stderr
    cv(*arguments, "--repeats", "2", "--out", "unbroken")
    resumed, unbroken = (without_times(pd.read_csv(f"{out}/folds.csv")) for out in ("g3p-cv", "unbroken"))
    pd.testing.assert_frame_equal(resumed, unbroken)
