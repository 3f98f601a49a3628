"""Data and drivers for the tests of the commands that learn."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from g3p.cli.main import main
from g3p.report.figures import warm_up

warm_up()  # or the process that draws each run's figures would load matplotlib anew

SMALL = ("--population", 40, "--archive", 10, "--generations", 4)
RESULT = {"model.json", "rules.txt", "report.html"}
EVOLVED = RESULT | {"front.csv", "pareto.png", "search-checkpoint"}


def machines(path, *, seed=0, n_bags=60, noise=0.15):
    """Write bags that fail when a row is hot, but for some noise, with each bag's site and fold."""
    rng = np.random.default_rng(seed)
    bag = np.repeat(np.arange(n_bags), 4)
    table = pd.DataFrame({"bag": bag, "heat": rng.integers(0, 100, len(bag)), "load": rng.random(len(bag))})
    fails = (table.groupby("bag")["heat"].max().to_numpy() > 85) ^ (rng.random(n_bags) < noise)
    table.assign(site=bag % 6, label=np.where(fails, "fail", "ok")[bag]).round(3).to_csv(path, index=False)
    return path


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def summary(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


def names(folder):
    return {path.name for path in folder.iterdir()}


def snapshot(folder, *, without=None):
    """Each file's bytes and time, so that one that was only rewritten shows too."""
    files = (path for path in folder.rglob("*") if path.is_file() and without not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
