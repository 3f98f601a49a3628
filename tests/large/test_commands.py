"""Data that is read part by part gives what it would if it were read whole."""

import json
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import g3p
from g3p.large import sample
from g3p.large.budget import Budget, Workers
from g3p.models.storage import load_model
from g3p.parallel import uncollected
from tests.cli.runs import SMALL, invoke, machines, summary

SEARCH = ("--population", 100, "--generations", 10)


@pytest.fixture
def tight(in_this_process):
    return "--memory", "400kB"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Bags whose rows lie in several files, of both formats."""
    path = tmp_path_factory.mktemp("machines")
    rows = pd.read_csv(machines(path / "all.csv", n_bags=2000, noise=0.02)).sample(frac=1, random_state=0)
    (path / "rows").mkdir()
    rows[:3000].to_parquet(path / "rows" / "a.parquet", index=False, row_group_size=1000)
    rows[3000:].to_csv(path / "rows" / "b.csv", index=False)
    return path / "rows"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The arguments for dated rows with text, and a bag table with two cases of each id."""
    path, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 200, 6000), "D")
    notes = [
        f"{word} of order {n} at the till"
        for n, word in enumerate(random.choice(["refund", "sale"], 6000, p=[0.1, 0.9]))
    ]
    rows = pd.DataFrame({"id": random.integers(0, 750, 6000), "day": days, "note": notes})
    cases = pd.DataFrame(
        {"id": np.tile(np.arange(800), 2), "as_of": np.repeat(["2024-04-01", "2024-06-01"], 800)}
    )
    cases["age"] = random.integers(20, 80, len(cases))
    bags, _ = g3p.read(rows, bag="id", bag_table=cases, time="day", as_of="as_of", label="none")
    refunded = g3p.parse_rule('SOME row HAS note CONTAINS "refund"').condition.holds(bags)
    cases["label"] = (40 * refunded + 10 * (cases["age"] > 50) + random.normal(0, 3, len(cases))).round(2)
    rows.to_csv(path / "rows.csv", index=False)
    cases.to_csv(path / "cases.csv", index=False)
    return (
        path / "rows.csv",
        "--bag",
        "id",
        "--bag-table",
        path / "cases.csv",
        "--time",
        "day",
        "--as-of",
        "as_of",
    )


@pytest.fixture(scope="module")
def card(folder, tmp_path_factory):
    invoke("scorecard", folder, "--max-size", 3, "--cv", 0, "--out", out := tmp_path_factory.mktemp("card"))
    return out


def printed(*arguments):
    return invoke(*arguments).stdout


@pytest.mark.parametrize("command", [["predict"], ["predict", "--rows"], ["explain", "--detail"], ["score"]])
def test_answers_are_those_of_the_whole(folder, card, tight, command):
    assert printed(*command, card, folder, *tight) == printed(*command, card, folder)


def test_so_are_a_typed_rules_weighted_score_and_an_inspection(folder, tight):
    scoring = "score", "SOME row HAS heat > 80 AND load > 0.1", folder, "--weight-column", "site"
    assert printed(*scoring, *tight) == printed(*scoring)
    assert summary("inspect", folder, *tight) == summary("inspect", folder)


def test_a_plain_table_keeps_its_order_and_its_row_numbers(folder, card, tight):
    command = "predict", card, folder, "--bag", "none"
    assert printed(*command, *tight) == printed(*command)


def test_every_kept_rule_is_counted_on_the_bags_outside_the_sample(folder, tight, tmp_path):
    result = invoke("evolve", folder, *SEARCH, *tight, "--out", tmp_path, "--json")
    found, model, (bags, y) = json.loads(result.stdout), load_model(tmp_path), g3p.read(folder)
    assert f"a sample of {found['training']['bags']:,} of its 2,000 cases" in result.stderr
    assert found["training"]["bags"] + found["held_out"]["bags"] == 2000
    assert found["held_out_accuracy"] > 0.95
    for each in model.candidates:
        whole, sampled, held = (
            g3p.score(each.rule, bags, y).counts,
            each.counts,
            each.held_out.counts,
        )
        assert (sampled.tp + held.tp, sampled.fp + held.fp) == (whole.tp, whole.fp)


def test_cases_with_time_text_and_a_numeric_label(shop, tight, tmp_path):
    found = summary("scorecard", *shop, "--max-size", 2, *tight, "--out", tmp_path)
    assert set(load_model(tmp_path).columns) == {"note", "age"}
    assert found["held_out_r2"] > 0.95
    for command in "predict", "explain":
        assert printed(command, tmp_path, *shop, *tight) == printed(command, tmp_path, *shop)
    parted, whole = (summary("score", tmp_path, *shop, *how) for how in (tight, ()))
    for name in "cases", "r2", "mae", "baseline_mae", "coverage":
        assert parted[name] == pytest.approx(whole[name], rel=1e-9)
    gains = [[each["gain"] for each in found["contributions"]] for found in (parted, whole)]
    assert gains[0] == pytest.approx(gains[1], rel=1e-9)


def test_a_rare_class_is_found_and_its_training_figures_are_in_proportion(folder, tight, tmp_path):
    rows = pd.read_csv(folder.parent / "all.csv")
    rows["label"] = ((rows["heat"] > 89) & (rows["load"] > 0.95)).groupby(rows["bag"]).transform("any")
    rows.to_csv(tmp_path / "rare.csv", index=False)
    roomier = "--memory", "300kB"
    result = invoke("evolve", tmp_path / "rare.csv", *SEARCH, *roomier, "--out", tmp_path / "run")
    model = load_model(tmp_path / "run")
    assert "favours the rare class" in result.stderr
    assert set(model.columns) >= {"heat", "load"}
    counts = model.training
    assert (counts.tp + counts.fn) / counts.confusion.cases == pytest.approx(rows["label"].mean(), rel=0.35)


def test_a_task_run_again_as_after_a_death_changes_nothing(folder, tight, in_this_process, tmp_path):
    command = "evolve", folder, *SMALL, *tight
    invoke(*command, "--out", tmp_path / "calm")
    in_this_process.runs = 2
    invoke(*command, "--out", tmp_path / "rough")
    assert load_model(tmp_path / "rough") == load_model(tmp_path / "calm")


def test_a_cluster_of_its_own_gives_the_same_and_leaves_no_files(folder, card, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert printed("predict", card, folder, "--memory", "500kB", "--jobs", 1) == printed(
        "predict", card, folder
    )
    assert not list(tmp_path.glob("g3p-*"))


def test_without_dask_the_error_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "g3p[dask]"' in invoke("inspect", folder, "--memory", "100kB", status=1).stderr


def test_plentiful_data_in_memory_is_fitted_once_and_resumes_as_it_began(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_ENOUGH_HELD_OUT", 100)
    command = "evolve", folder, *SMALL, "--pick", "sensitivity>=0.99"
    found = summary(*command, "--out", tmp_path / "sampled")
    assert found["held_out"]["folds"] == 1
    assert found["training"]["bags"] + found["held_out"]["bags"] == 2000
    assert summary(*command, "--cv", 0, "--out", tmp_path / "whole")["training"]["bags"] == 2000
    for name, bags in ("sampled", found["training"]["bags"]), ("whole", 2000):
        assert summary(*command, "--resume", "--out", tmp_path / name)["training"]["bags"] == bags


def test_a_worker_does_not_keep_the_tables_of_its_finished_tasks(in_this_process):
    def work(_):
        cycle = [pa.repeat(0.5, 5_000_000)]
        cycle.append(cycle)

    workers = Workers(Budget(), lambda name: nullcontext(lambda *_: None))
    with uncollected():
        before = pa.total_allocated_bytes()
        list(workers.run("Reading", work, range(3)))
        assert pa.total_allocated_bytes() < before + 10**6
