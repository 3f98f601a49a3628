"""Whole commands on large generated data: time, peak memory, and whether the planted rule is found."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import g3p
from reports import planted
from reports.reading_speed import in_new_process
from reports.studies import machine, table, write_report


@dataclass(frozen=True)
class Case:
    command: str
    data: str
    target: str
    baseline: str | None = None  # the data of the run that its time is compared with


SMALL, MILLION, TEN_MILLION = "100,000 × 50", "1M × 50", "10M × 50"
SPARSE, LEVELS = "2,000 × 6,000, sparse", "500,000 rows, 50,000 levels"
NEAR_LINEAR = "about 10 times 100,000, or less; under 4 GB"
CASES = (
    Case("evolve", MILLION, "under 2 GB"),
    Case("evolve --cv 0", MILLION, ""),
    Case("evolve --cv 0", TEN_MILLION, "at most 12 times 1M; under 12 GB", MILLION),
    Case("evolve", SPARSE, "under 2 GB"),
    Case("evolve", LEVELS, "under 2 GB"),
    Case("dd --cv 0", SMALL, ""),
    Case("dd --cv 0", MILLION, NEAR_LINEAR, SMALL),
    Case("scorecard --cv 0", SMALL, ""),
    Case("scorecard --cv 0", MILLION, NEAR_LINEAR, SMALL),
)
_FRESH_SEED = 999


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    seconds: dict[tuple[str, str | None], float] = {}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, run = Path(scratch), Path(scratch, "run")
        for command in ("evolve", "dd", "scorecard"):  # so that no timed run compiles
            _run([command, "--cv", "0", "--out", str(run)])
        for case in CASES:
            path = in_new_process(_written, case.data, folder)
            own, peak = _run([*case.command.split(), str(path), "--out", str(run)])
            seconds[case.command, case.data], other = own, seconds.get((case.command, case.baseline))
            figures = [f"{own:.0f}", f"{own / other:.1f}" if other else "", f"{peak:.2f}"]
            rows.append(
                [f"`{case.command}`", case.data, *figures, *in_new_process(_found, case, run), case.target]
            )
            print(*rows[-1], flush=True)
    header = ["command", "data", "s", "time ratio", "peak GB", "new data, %", "planted rule", "target"]
    method = (
        f"Made by `python -m reports.scale` on {machine()}. Each line is one run of a whole command with its "
        "defaults, on one thread: start-up, reading a Parquet file, the fit, the report, and without "
        "`--cv 0` the five further fits of the held-out estimate. `planted.py` generates the data, and a new "
        "sample for the accuracy. The planted rule counts as found when the model has just its columns, once "
        "each, and is right on at least 99% of the new bags."
    )
    write_report("scale.md", ["# Scale", method, table(header, rows)])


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


def _run(arguments: list[str]) -> tuple[float, float]:
    """Elapsed seconds, and peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "g3p", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"g3p {' '.join(arguments)} failed")
    return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _found(case: Case, run: Path) -> list[str]:
    if case.data == SPARSE:
        fresh, columns = planted.sparse(_FRESH_SEED), planted.SPARSE_COLUMNS
    elif case.data == LEVELS:
        fresh, columns = planted.many_levels(_FRESH_SEED), planted.LEVELS_COLUMNS
    else:
        fresh, columns = planted.dense(200_000, _FRESH_SEED), planted.DENSE_COLUMNS
    learner = g3p.load(run)
    accuracy, model = learner.score(*g3p.read(fresh)), learner.model_
    exact = set(model.columns) == columns and model.size == len(columns) and accuracy >= 0.99
    return [f"{100 * accuracy:.2f}", "found" if exact else "not found"]


if __name__ == "__main__":
    main()
