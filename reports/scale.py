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
CASES = (
    Case("evolve", MILLION, "under 2 GB"),
    Case("evolve", TEN_MILLION, "at most 12 times 1M; under 12 GB", MILLION),
    Case("evolve", SPARSE, "under 2 GB"),
    Case("evolve", LEVELS, "under 2 GB"),
    Case("dd", SMALL, ""),
    Case("dd", MILLION, "about 10 times 100,000 or less; under 4 GB", SMALL),
    Case("scorecard", SMALL, ""),
    Case("scorecard", MILLION, "about 10 times 100,000 or less; under 4 GB", SMALL),
)
_PLANTED = {SPARSE: planted.SPARSE_COLUMNS, LEVELS: planted.LEVELS_COLUMNS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: this benchmark generates its files")
    parser.parse_args()
    seconds: dict[tuple[str, str | None], float] = {}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for command in ("evolve", "dd", "scorecard"):  # so that no timed run compiles
            _run([command, "--cv", "2", "--out", str(folder / "run")])
        for case in CASES:
            path = in_new_process(_written, case.data, folder)
            seconds[case.command, case.data], peak = _run(
                [case.command, str(path), "--out", str(folder / "run")]
            )
            own, other = seconds[case.command, case.data], seconds.get((case.command, case.baseline))
            figures = [f"{own:.1f}", f"{own / other:.1f}" if other else "", f"{peak:.2f}"]
            found = in_new_process(_found, case, folder / "run")
            rows.append([f"`g3p {case.command}`", case.data, *figures, *found, case.target])
            print(*rows[-1], flush=True)
    header = ["command", "data", "s", "time ratio", "peak GB", "held out, %", "planted rule", "target"]
    method = (
        f"Made by `python -m reports.scale` on {machine()}. Each line is one whole command with its "
        "defaults, on one thread: start-up, reading a Parquet file, the fit, the five further fits of the "
        "held-out estimate, and the report. `planted.py` generates the data. The planted rule counts as "
        "found when the chosen rule has just its columns, once each, and the held-out accuracy is at "
        "least 99.9%."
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
    model: Any = g3p.load(run).model_
    accuracy, columns = model.origin.held_out.accuracy, _PLANTED.get(case.data, planted.DENSE_COLUMNS)
    exact = set(model.columns) == columns and model.size == len(columns) and accuracy >= 0.999
    return [f"{100 * accuracy:.2f}", "" if case.command != "evolve" else "found" if exact else "not found"]


if __name__ == "__main__":
    main()
