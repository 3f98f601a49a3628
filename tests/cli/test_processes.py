"""No lost work, and a quick start, with real processes."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import dd
import g3p
from g3p.cli.main import COMMANDS
from g3p.models.storage import load_model
from tests.cli.forks import PATIENCE, running
from tests.cli.runs import EVOLVED, RESULT, SMALL, invoke, machines, names, snapshot

ENDLESS = 10**6
CHECKPOINTS = "unfinished-run/search-checkpoint/search-*"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return machines(tmp_path_factory.mktemp("data") / "machines.csv", n_bags=200)


@pytest.fixture(scope="module")
def finished(data):
    invoke("evolve", data, *SMALL, "--cv", 0, "--out", data.with_name("run"))
    return data.with_name("run")


@pytest.fixture
def earlier(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def python(*arguments, status=0, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stderr
    return done


def test_ctrl_c_keeps_and_reports_the_best_so_far_and_the_search_goes_on_from_there(data, tmp_path):
    command = ["evolve", data, *SMALL, "--out", tmp_path, "--generations"]
    with running(*command, ENDLESS) as process:
        process.wait_for_files(tmp_path, CHECKPOINTS)
        printed, _ = process.stop(signal.SIGINT)
    model = load_model(tmp_path)
    assert names(tmp_path) == EVOLVED and model.origin.interrupted and model.origin.held_out is None
    assert str(model.rule) in printed and "stopped early" in printed

    generations = len(model.hypervolume) + 5
    invoke(*command, generations, "--resume", "--cv", 0)
    unbroken = g3p.RuleClassifier(population=40, archive=10, generations=generations, random_state=0)
    assert load_model(tmp_path).candidates == unbroken.fit(*g3p.read(data)).model_.candidates
    assert not load_model(tmp_path).origin.interrupted


def test_sigterm_keeps_and_reports_the_concepts_boosted_so_far(tmp_path):
    with running("dd", "--rounds", ENDLESS, "--shrinkage", 0.001, "--json", "--out", tmp_path) as process:
        process.wait_for_text("Rounds")
        found = json.loads(process.stop(signal.SIGTERM)[0])
    model = load_model(tmp_path)
    assert found["interrupted"] and found["rules"] == [str(each.summary) for each in model.merged()] != []
    assert names(tmp_path) == RESULT


def test_ctrl_c_keeps_a_scorecard_even_when_it_has_ended_the_reader_of_the_output(tmp_path):
    with running("scorecard", "--jobs", 1, "--out", tmp_path) as process:
        process.wait_for_text("/33")
        process.stdout.close()
        process.stderr.close()
        process.signal(signal.SIGINT)
        process.process.join(PATIENCE)
    model = load_model(tmp_path)
    assert names(tmp_path) >= RESULT and model.origin.interrupted and model.variables


def test_a_signal_during_the_estimate_keeps_the_whole_search(data, finished, tmp_path):
    with running("evolve", data, *SMALL, "--cv", 80, "--out", tmp_path) as process:
        process.wait_for_text("Held-out folds")
        printed, _ = process.stop(signal.SIGTERM)
    assert load_model(tmp_path) == load_model(finished)
    assert "no held-out estimate" in printed and "stopped early" not in printed


def test_after_kill_9_the_earlier_result_stands_and_resume_gives_the_unbroken_front(data, earlier, tmp_path):
    command = ["evolve", data, *SMALL, "--generations", 200, "--seed", 5, "--checkpoint-every", 7, "--cv", 0]
    before = snapshot(earlier)
    with running(*command, "--out", earlier) as process:
        process.wait_for_files(earlier, CHECKPOINTS)
        process.signal(signal.SIGKILL)
    assert snapshot(earlier, without="unfinished-run") == before

    resumed = invoke(*command, "--out", earlier, "--resume")
    assert "Resuming after" in resumed.stderr and "after generation 200" not in resumed.stderr
    invoke(*command, "--out", tmp_path / "unbroken")
    for name in ("front.csv", "model.json", "pareto.png"):
        assert (earlier / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    assert names(earlier) == EVOLVED


def test_a_disk_that_fills_up_costs_neither_the_earlier_result_nor_the_new_model(data, earlier):
    def limit_file_size():
        most = (earlier / "pareto.png").stat().st_size // 2
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    before = snapshot(earlier)
    command = ["evolve", data, *SMALL, "--seed", 1, "--cv", 0, "--out", earlier]
    with running(*command, prepare=limit_file_size) as process:
        _, notices = process.finish(1)
    assert "File too large" in notices
    assert str(earlier / "unfinished-run") in notices.partition("Error:")[2]
    assert snapshot(earlier, without="unfinished-run") == before
    assert load_model(earlier / "unfinished-run").origin.seed == 1
    assert not list(earlier.rglob("*.png"))[1:], "half a figure was left behind"


def test_an_unwritable_folder_is_found_before_the_search(data):
    failed = invoke("evolve", data, "--generations", ENDLESS, "--out", data / "run", status=1)
    assert "Cannot write to" in failed.stderr


def test_fits_agree_from_two_threads_after_a_fork_and_under_spawn(data):
    found = json.loads(python(Path(__file__).with_name("fit_everywhere.py"), data).stdout)
    assert all("IF " in text for text in found["alone"])
    assert found["threads"] == found["alone"] * 2
    assert found["fork"] == found["spawn"] == found["alone"]


def test_a_read_only_install_with_no_home_compiles_and_draws(finished, tmp_path):
    # Files where the caches would go stop even root, whom permissions do not.
    install, wall = tmp_path / "install", tmp_path / "wall"
    wall.touch()
    for package in (g3p, dd):
        source = Path(package.__file__).parent
        shutil.copytree(source, install / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for module in install.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    environment = {"HOME": str(wall), "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    before = snapshot(install)
    script = """
import pkgutil, importlib, numpy, dd, g3p
for package in dd, g3p:  # a kernel looks for its cache when it is defined
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(g3p.__file__, g3p.search.spea2.raw_fitness(numpy.array([[1.0, 0.0]])))
g3p.cli.main.main()
"""
    command = "report", finished, "--out", tmp_path / "page.html"
    printed = python("-c", script, *command, cwd=install, env=environment).stdout
    assert printed.startswith(str(install)) and "[0 1]" in printed
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")
    assert snapshot(install) == before


def test_help_loads_no_heavy_library():
    script = """
import sys
from g3p.cli.main import COMMANDS, main
for command in [[], *([name] for name in COMMANDS)]:
    main([*command, "--help"], standalone_mode=False)
print(sorted({"numba", "sklearn", "matplotlib", "pandas", "scipy"} & set(sys.modules)))
"""
    printed = python("-c", script).stdout
    assert printed.count("Usage:") == 1 + len(COMMANDS) and printed.endswith("\n[]\n")


def test_using_a_model_loads_neither_the_learners_nor_the_figures(data, finished):
    script = """
import sys
from g3p.cli.main import main
for command in ("predict", "explain", "score"):
    main([command, *sys.argv[1:]], standalone_mode=False)
main(["export", sys.argv[1]], standalone_mode=False)
print(sorted({"numba", "sklearn", "matplotlib", "scipy.stats"} & set(sys.modules)))
"""
    assert python("-c", script, finished, data).stdout.endswith("\n[]\n")
    assert "| pandas\n" not in re.sub(
        " +", " ", python("-X", "importtime", "-m", "g3p", "export", finished).stderr
    )


def test_small_files_are_answered_with_numpy_and_pyarrow_alone(data, finished, tmp_path):
    rows = pd.read_csv(data).assign(kind=["a", "b", None, "a"] * 200, gaps=[1, None] * 400, done=True)
    rows["day"] = pd.date_range("2024-01-01", periods=len(rows), freq="h")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.astype({"load": "float32", "kind": "category"}).to_parquet(tmp_path / "rows.parquet")
    script = """
import sys
from g3p.cli.main import main
for file in sys.argv[2:]:
    for command in (["predict", sys.argv[1]], ["score", sys.argv[1]], ["inspect"]):
        main([*command, file, "--time", "day", "--as-of", "2024-06-01"], standalone_mode=False)
print(sorted({"pandas", "scipy", "sklearn", "numba", "joblib", "lark", "rich", "psutil"} & set(sys.modules)))
"""
    printed = python("-c", script, finished, tmp_path / "rows.csv", tmp_path / "rows.parquet").stdout
    assert printed.count("prediction") == 2 and printed.endswith("\n[]\n")


def test_a_second_run_compiles_nothing_and_evolve_loads_only_what_it_needs(data, tmp_path):
    script = """
import sys
from numba.core.event import install_recorder
from g3p.cli.main import main
with install_recorder("numba:compile") as compilations:
    for command in ("evolve --generations 2", "dd --rounds 2 --cv 0", "scorecard --max-rules 2 --cv 0"):
        main([*command.split(), *sys.argv[1:]], standalone_mode=False)
        if command.startswith("evolve"):
            libraries = {"sklearn", "pandas", "scipy.linalg", "scipy.stats"} & set(sys.modules)
print(sorted({event.data["dispatcher"].__name__ for _, event in compilations.buffer} | libraries))
"""

    def compiled():
        return python("-c", script, data, "--out", tmp_path).stdout.splitlines()[-1]

    if compiled() != "[]":  # that was a first run
        assert compiled() == "[]"
