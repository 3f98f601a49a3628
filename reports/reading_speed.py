"""How fast `g3p.read` loads a million rows, and in how much memory, beside pandas on the same file."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from g3p.data.reading import read

BAG_SIZE = 20
CASES = {
    "50 numeric columns": "numeric.csv",
    "8 numeric columns": "narrow.csv",
    "10 numeric columns with gaps, 2 nominal; text ids; rows shuffled": "mixed.csv",
    "50 numeric columns, Parquet": "numeric.parquet",
}


def make_files(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    bag = np.arange(rows) // BAG_SIZE
    label = random.integers(0, 2, bag[-1] + 1)[bag]
    numbers = {f"f{place}": random.normal(size=rows).round(4) for place in range(1, 51)}
    numeric = pd.DataFrame({"bag": bag, **numbers, "label": label}, copy=False)
    numeric.to_parquet(folder / "numeric.parquet")
    mixed = numeric.iloc[:, 1:11].mask(random.random((rows, 10)) < 0.05)
    mixed.insert(0, "bag", "m" + numeric["bag"].astype(str))
    mixed["element"] = random.choice(["c", "h", "n", "o"], rows)
    mixed["site"] = "s" + pd.Series(random.integers(0, 500, rows)).astype(str)
    mixed["label"] = np.where(label, "active", "inactive")
    narrow, shuffled = numeric.iloc[:, [*range(9), -1]], mixed.sample(frac=1, random_state=0)
    for name, frame in {"numeric.csv": numeric, "narrow.csv": narrow, "mixed.csv": shuffled}.items():
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), folder / name)


def measure(reader: Callable[[Path], Any], path: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the process's peak memory in GB."""
    wall, cpu = time.perf_counter(), time.process_time()
    reader(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - wall, time.process_time() - cpu, peak / 1e9


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(case: str, path: Path, repeats: int) -> list[str]:
    readers = (pd.read_parquet if path.suffix == ".parquet" else pd.read_csv, read)
    runs = [[in_new_process(measure, reader, path) for reader in readers] for _ in range(repeats)]
    theirs, ours = np.median(runs, axis=0)
    figures = (theirs[0], ours[0], ours[0] / theirs[0], ours[1] / theirs[1], theirs[2], ours[2])
    return [case, f"{path.stat().st_size / 1e6:.0f}", *(f"{figure:.2f}" for figure in figures)]


def main() -> None:
    from reports.studies import machine, table, write_report  # here, so that the measured processes stay lean

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: this benchmark generates its files")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(make_files, Path(folder), options.rows)
        rows = [compare(case, Path(folder, name), options.repeats) for case, name in CASES.items()]
    header = ["file", "MB", "pandas, s", "g3p, s", "time ratio", "CPU ratio", "pandas, GB", "g3p, GB"]
    method = (
        f"`python -m reports.reading_speed` generates {options.rows:,} rows in bags of {BAG_SIZE}, and loads "
        "them with `g3p.read` and with `pandas.read_csv` or `pandas.read_parquet`, all with default options. "
        "`g3p.read` also keeps ids as text, groups the rows and runs every check. Both use "
        "several threads. Each load has a new process, whose peak "
        f"memory includes its imports. Figures are medians of {options.repeats} on {machine()}, with pandas "
        f"{pd.__version__}. The target for CSV is a time ratio of at most 2."
    )
    write_report("reading_speed.md", ["# Reading speed", method, table(header, rows)])


if __name__ == "__main__":
    main()
