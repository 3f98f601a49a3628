"""Whole commands on large generated data: time, peak memory, and whether the planted rule is found."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import g3p
from reports import planted
from reports.harness import Study, in_new_process, timed

SMALL, MILLION, TEN_MILLION = "100,000 × 50", "1M × 50", "10M × 50"
SPARSE, LEVELS = "2,000 × 6,000, sparse", "500,000 rows, 50,000 levels"
NAMES = ("evolve", "dd", "scorecard")
# A command, its data, and the data of the run that its time is compared with.
RUNS = (
    ("evolve", MILLION, None),
    ("evolve --cv 0", MILLION, None),
    ("evolve --cv 0", TEN_MILLION, MILLION),
    ("evolve", SPARSE, None),
    ("evolve", LEVELS, None),
    ("dd --cv 0", SMALL, None),
    ("dd --cv 0", MILLION, SMALL),
    ("scorecard --cv 0", SMALL, None),
    ("scorecard --cv 0", MILLION, SMALL),
)
_FRESH_SEED = 999


def run(study: Study) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in study.chosen:
            timed("-m", "g3p", name, "--cv", "0", "--out", Path(scratch, name))  # so no timed run compiles
            seconds = {}
            for command, data, other in (each for each in RUNS if each[0].startswith(name)):
                measure = partial(_measured, command, data, Path(scratch))
                seconds[command, data], peak, *found = study.saved(name, f"{command} {data}", measure)
                ratio = f"{seconds[command, data] / seconds[command, other]:.1f}" if other else ""
                cells = [f"{seconds[command, data]:.0f}", ratio, f"{peak:.2f}", *found]
                study.fill("Scale", [f"`{command}`", data], cells)


def _measured(command: str, data: str, scratch: Path) -> list[Any]:
    path, out = in_new_process(_written, data, scratch), Path(tempfile.mkdtemp(dir=scratch))
    return [*timed("-m", "g3p", *command.split(), path, "--out", out), *in_new_process(_found, data, out)]


def _written(data: str, folder: Path) -> Path:
    writers: dict[str, Callable[[Path], Any]] = {
        SMALL: lambda path: planted.write_dense(path, 100_000),
        MILLION: lambda path: planted.write_dense(path, 1_000_000),
        TEN_MILLION: lambda path: planted.write_dense(path, 10_000_000),
        SPARSE: lambda path: planted.sparse().to_parquet(path),
        LEVELS: lambda path: planted.many_levels().to_parquet(path),
    }
    path = folder / f"{list(writers).index(data)}.parquet"
    if not path.exists():
        writers[data](path)
    return path


def _found(data: str, run: Path) -> list[str]:
    if data == SPARSE:
        fresh, columns = planted.sparse(_FRESH_SEED), planted.SPARSE_COLUMNS
    elif data == LEVELS:
        fresh, columns = planted.many_levels(_FRESH_SEED), planted.LEVELS_COLUMNS
    else:
        fresh, columns = planted.dense(200_000, _FRESH_SEED), planted.DENSE_COLUMNS
    learner = g3p.load(run)
    accuracy, model = learner.score(*g3p.read(fresh)), learner.model_
    exact = set(model.columns) == columns and model.size == len(columns) and accuracy >= 0.99
    return [f"{100 * accuracy:.2f}", "found" if exact else "not found"]
