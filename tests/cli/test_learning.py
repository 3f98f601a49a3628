"""evolve, dd, scorecard and report, as a user calls them."""

import inspect
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import g3p
from g3p.cli import terminal
from g3p.cli.learner_commands import evolve, scorecard
from g3p.learners.estimators import RuleClassifier, ScorecardClassifier
from g3p.models.front import pick
from g3p.models.storage import load_model
from g3p.records import replace
from g3p.report.results import Results
from tests.cases import cases, raw_tables
from tests.cli.runs import EVOLVED, RESULT, SMALL, invoke, machines, names, snapshot, summary
from tests.report.examples import AWKWARD, Example


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return machines(tmp_path_factory.mktemp("data") / "machines.csv")


@pytest.fixture(scope="module")
def unseen(data):
    return machines(data.with_name("unseen.csv"), seed=1, n_bags=50)


@pytest.fixture(scope="module")
def evolved(data):
    """A finished run's folder, and what it printed."""
    out = data.with_name("run")
    return out, invoke("evolve", data, *SMALL, "--out", out)


@pytest.fixture
def earlier(evolved, tmp_path):
    return shutil.copytree(evolved[0], tmp_path / "run")


def small_search(**parameters):
    return RuleClassifier(population=40, archive=10, generations=4, random_state=0, **parameters)


def test_evolve_prints_the_rule_then_its_results_then_the_front(evolved):
    out, result = evolved
    model = load_model(out)
    assert names(out) == EVOLVED
    printed = result.stdout.partition("Rule for fail")[2].partition("It has")[0]
    assert g3p.parse_rule(printed) == model.rule
    assert (
        result.stdout.index("Rule for") < result.stdout.index("Held out") < result.stdout.index("The front")
    )
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["Held", "out,", "5", "folds", "60", f"{model.origin.held_out.accuracy:.1%}"] in [
        each[:6] for each in lines
    ]
    front = pd.read_csv(out / "front.csv")
    (chosen,) = front[front["chosen"]].itertuples()
    assert ["Training", "60", f"{chosen.accuracy:.1%}"] in [each[:3] for each in lines]
    assert all(rule[3:].partition(" THEN")[0][:30] in result.stdout for rule in front["rule"].iloc[[0, -1]])
    assert "4/4" in result.stderr and str(out) in result.stderr


def test_a_run_without_a_seed_is_the_estimator_with_seed_0(evolved, data):
    unassessed = tuple(replace(each, held_out=None) for each in load_model(evolved[0]).candidates)
    assert unassessed == small_search().fit(*g3p.read(data)).model_.candidates


@pytest.mark.parametrize(("command", "learner"), [(evolve, RuleClassifier), (scorecard, ScorecardClassifier)])
def test_each_parameter_has_a_flag_with_the_same_default(command, learner):
    defaults = command.make_context("g3p", []).params | {"only_keep": None}  # that is `g3p refit`
    assert defaults["jobs"] == -1  # a command has the machine to itself, where an estimator may not
    renamed, defaults["n_jobs"] = {"random_state": "seed", "seed_rules": "seed_rule"}, 1
    for name, parameter in inspect.signature(learner).parameters.items():
        given = defaults[renamed.get(name, name)]
        assert (given or None) == (parameter.default or None), name


def test_json_holds_the_figures_and_test_data_has_no_part_in_the_fit(evolved, data, unseen, tmp_path):
    found = summary(
        "evolve", data, *SMALL, "--cv", 0, "--test", unseen, "--out", tmp_path, "--figures", "svg"
    )
    model, (bags, y) = load_model(evolved[0]), g3p.read(unseen)
    assert (found["rule"], found["positive"], found["held_out_accuracy"]) == (str(model.rule), "fail", None)
    assert found["test"]["accuracy"] == np.mean(model.predict(bags) == y)
    assert {"pareto.svg", "front-on-test.svg", "thresholds-1.svg"} <= names(tmp_path / "report-figures")


def test_a_pick_is_repeated_inside_each_of_the_users_folds(data, tmp_path):
    flags = ["--pick", "sensitivity>=0.8", "--fold-column", "site", "--class-weight", "fail=2, ok=1"]
    found = summary("evolve", data, *SMALL, *flags, "--out", tmp_path)
    bags, y = g3p.read(data, ignore=["site"])
    right = 0
    for train, test in PredefinedSplit(np.arange(60) % 6).split():
        picked = small_search(class_weight={"fail": 2}).fit(bags[train], y[train]).pick(min_sensitivity=0.8)
        right += np.sum(picked.predict(bags[test]) == y[test])
    assert found["training"]["sensitivity"] >= 0.8
    assert (found["held_out"]["folds"], found["held_out_accuracy"]) == (6, right / 60)


def test_the_estimate_holds_out_whole_groups(data, tmp_path):
    found = summary("dd", data, "--group", "site", "--cv", 6, "--as-rule", "--out", tmp_path)
    bags, y = g3p.read(data, ignore=["site"])
    learner = g3p.load(tmp_path)
    predicted = cross_val_predict(learner, bags, y, cv=PredefinedSplit(np.arange(60) % 6))
    assert found["held_out_accuracy"] == np.mean(predicted == y)
    assert g3p.parse_rule(found["rule"]) == learner.model_.rule and "site" not in found["rule"]


def test_a_pick_that_fails_keeps_the_search_and_the_earlier_result(data, earlier):
    before = snapshot(earlier)
    failed = invoke("evolve", data, *SMALL, "--seed", 1, "--pick", "accuracy>=1", "--out", earlier, status=1)
    assert "The nearest is" in failed.stderr and "is kept in" in failed.stderr
    assert snapshot(earlier, without="unfinished-run") == before
    assert load_model(earlier / "unfinished-run").origin.seed == 1
    again = invoke("evolve", data, *SMALL, "--seed", 1, "--pick", 0, "--resume", "--out", earlier)
    assert "after generation 4" in again.stderr and "Held out" in again.stdout
    assert load_model(earlier).rule == load_model(earlier).front[0].rule
    assert load_model(earlier).origin.held_out == load_model(earlier).front[0].held_out


def test_more_generations_extend_a_finished_run(data, earlier):
    result = invoke("evolve", data, *SMALL, "--generations", 9, "--resume", "--cv", 0, "--out", earlier)
    unbroken = small_search().set_params(generations=9).fit(*g3p.read(data))
    assert "after generation 4" in result.stderr
    assert load_model(earlier).candidates == unbroken.model_.candidates
    assert names(earlier) == EVOLVED


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--resume", "--grammar", "dnf"], "other grammar"),
        (["--resume", "--ignore", "load"], "other data"),
        (["--grammar", "absent.lark"], "absent.lark"),
        (["--seed-rule", "SOME row HAS haet > 1"], "Did you mean"),
        (["--population", 0], "population"),
        (["--pick", "speed>=1"], "Cannot pick"),
        (["--group", "load"], "load"),
        (["--class-weight", "broken=2"], "broken"),
    ],
)
def test_a_refused_run_leaves_the_folder_as_it_was(data, earlier, flags, message):
    before = snapshot(earlier)
    assert message in invoke("evolve", data, *SMALL, *flags, "--out", earlier, status=1).stderr
    assert snapshot(earlier) == before and names(earlier) == EVOLVED


@pytest.mark.parametrize("flags", [["--cv", 1], ["--jobs", 0], ["--class-weight", "heavy"]])
def test_a_bad_flag_is_named(flags):
    assert flags[0] in invoke("scorecard", *flags, status=2).stderr


def test_absent_test_data_stops_a_run_before_the_fit(tmp_path):
    stderr = invoke("scorecard", "--test", "absent", "--out", tmp_path / "run", status=1).stderr
    assert "There is no file absent" in stderr and "Cards" not in stderr


def test_another_kind_of_run_leaves_no_stale_files(data, earlier):
    (earlier / "notes.txt").write_text("mine")
    (earlier / "report-figures").mkdir()
    result = invoke("dd", data, "--rounds", 3, "--cv", 0, "--out", earlier)
    assert names(earlier) == RESULT | {"notes.txt"}
    assert "Weight  Summary" in result.stdout


def test_the_roc_curve_is_drawn_from_held_out_probabilities_too(data, tmp_path):
    invoke("dd", data, "--fold-column", "site", "--out", tmp_path)
    bags, y = g3p.read(data, ignore=["site"])
    folds = PredefinedSplit(np.arange(60) % 6)
    of_failing = cross_val_predict(g3p.load(tmp_path), bags, y == "fail", cv=folds, method="predict_proba")[
        :, 1
    ]
    expected = f"held-out, AUC {roc_auc_score(y == 'fail', of_failing):.3f}"
    assert expected in (tmp_path / "report.html").read_text("utf-8")


def test_a_scorecard_is_printed_whole_and_set_beside_its_peers(data, tmp_path):
    result = invoke("scorecard", data, "--max-variables", 3, "--cv", 2, "--out", tmp_path)
    model = load_model(tmp_path)
    assert 1 <= len(model.variables) <= 3 and names(tmp_path) >= RESULT
    assert "scored on the same 60 held-out cases" in (tmp_path / "report.html").read_text("utf-8")
    bands = [band.band for each in model.variables for band in each.listing()[each.is_rule :]]
    assert all(text in result.stdout for text in [*bands, *(each.name[:30] for each in model.variables)])
    assert f"A total of {model.cutoff} or more" in " ".join(result.stdout.split())


def test_three_classes_of_a_plain_table_get_a_rule_each(tmp_path):
    length = np.arange(45)
    pd.DataFrame({"length": length, "label": np.repeat(["s", "m", "l"], 15)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    found = summary("evolve", tmp_path / "t.csv", *SMALL, "--cv", 2, "--out", tmp_path / "run")
    assert len(found["rules"]) == 3 and found["positive"] is None
    assert np.sum(found["held_out"]["confusion"]) == 45 and names(tmp_path / "run") == EVOLVED


def test_report_scores_new_data_and_leaves_the_run_alone(evolved, unseen, tmp_path):
    out, page = evolved[0], tmp_path / "new" / "page.html"
    before = snapshot(out)
    invoke("report", out, unseen, "--pick", 0, "--out", page)
    scored = json.loads(invoke("score", out, unseen, "--pick", 0, "--json").stdout)
    assert f"Accuracy</td><td>{scored['accuracy']:.1%} (" in page.read_text("utf-8")
    assert snapshot(out) == before


@pytest.mark.parametrize("command", [["evolve", *SMALL], ["dd", "--as-rule"]])
def test_training_data_with_cases_of_no_weight_is_not_taken_for_test_data(command, data, tmp_path):
    table = pd.read_csv(data)
    table.assign(bag_weight=table["bag"] % 3).to_csv(weighted := tmp_path / "weighted.csv", index=False)
    invoke(*command, weighted, "--cv", 0, "--out", tmp_path)
    assert "shown as training data" in invoke("report", tmp_path, weighted, "--out", tmp_path).stderr


def test_report_knows_the_training_data_and_reports_drift_without_labels(evolved, data, tmp_path):
    assert "shown as training data" in invoke("report", evolved[0], data, "--out", tmp_path).stderr
    pd.read_csv(data).drop(columns="label").to_csv(tmp_path / "bare.csv", index=False)
    assert "on drift" in invoke("report", evolved[0], tmp_path / "bare.csv", "--out", tmp_path).stderr
    assert "greatest shift is a small one (PSI 0.000)" in (tmp_path / "report.html").read_text("utf-8")
    assert names(tmp_path) == {"report.html", "bare.csv"}


@pytest.mark.parametrize("kind", ["rule", "concept", "boosted", "scorecard"])
def test_the_terminal_shows_markup_and_escape_codes_as_text(kind, capsys):
    terminal.print_result(Results(getattr(Example(("[red]\x1b[2J", *AWKWARD[1:])), kind)()))
    printed = capsys.readouterr().out
    assert "[red]\\u001b[2J" in printed and "\x1b" not in printed


@pytest.mark.parametrize("kind", ["rule", "boosted", "scorecard"])
def test_the_result_fits_a_small_screen(kind, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "72")
    terminal.print_result(Results(getattr(Example(), kind)()))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 72 and len(lines) <= 36


def test_a_model_of_noise_says_first_and_everywhere_that_it_does_not_beat_guessing(evolved, tmp_path):
    noise, warning = machines(tmp_path / "noise.csv", noise=0.5), "This model does not beat guessing."
    assert invoke("evolve", noise, *SMALL, "--out", tmp_path).stdout.startswith(warning)
    assert (tmp_path / "rules.txt").read_text().startswith(f"# {warning}")
    assert warning in (tmp_path / "report.html").read_text("utf-8").partition("<header>")[0]
    assert summary("dd", noise, "--out", tmp_path)["better_than_guessing"] is False
    assert load_model(evolved[0]).origin.held_out.better_than_guessing and warning not in evolved[1].stdout


def test_front_csv_and_a_later_pick_have_the_same_held_out_figures(evolved):
    model = load_model(evolved[0])
    for row in pd.read_csv(evolved[0] / "front.csv")[: len(model.front)].itertuples():
        counts = pick(model, row.Index).origin.held_out.counts
        assert (row.held_out_sensitivity, row.held_out_specificity) == pytest.approx(
            (counts.sensitivity, counts.specificity)
        )


@pytest.mark.parametrize(("labels", "message"), [({}, "label"), ({"label": "broken"}, "broken")])
def test_test_data_that_cannot_be_scored_is_refused_before_the_fit(data, tmp_path, labels, message):
    pd.read_csv(data).drop(columns="label").assign(**labels).to_csv(tmp_path / "t.csv", index=False)
    flags = ["--generations", 10**6, "--test", tmp_path / "t.csv", "--out", tmp_path]
    assert message in invoke("evolve", data, *flags, status=1).stderr.partition("Error:")[2]


def test_cases_are_tested_on_a_second_bag_table_and_held_out_by_time(tmp_path):
    bags = cases()
    rows, table = raw_tables(bags)
    table["label"] = np.where(bags.sizes > 3, "yes", "no")
    for name, frame in {"rows": rows, "train": table[:90], "test": table[90:]}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    reading = [tmp_path / "rows.csv", "--bag", "id", "--time", "time", "--as-of", "as_of"]
    reading += ["--bag-table", tmp_path / "train.csv"]
    tested = [*reading, "--test", tmp_path / "test.csv", "--out", tmp_path]
    found = summary("evolve", *tested, *SMALL, "--grammar", "rich", "--split-by-time", "--cv", 2)
    assert (found["training"]["bags"], found["test"]["bags"]) == (90, 30) and 15 < found["held_out"][
        "bags"
    ] < 21
    invoke("report", tmp_path, *tested)
    assert "Cases</td><td>90</td><td>30</td>" in (tmp_path / "report.html").read_text("utf-8")
    (row,) = summary(
        "cv", *reading, "--learner", "forest:trees=5", "--split-by-time", "--folds", 2, "--out", tmp_path
    )
    assert row["folds"] == 2 and row["accuracy"] > 0.7
