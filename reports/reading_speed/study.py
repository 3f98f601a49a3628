"""How fast `g3p.read` loads a million rows, and in how much memory, beside pandas on the same file."""

import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from g3p.data.reading import read
from reports.harness import MAXRSS_BYTES, Study, in_new_process

ROWS, BAG_SIZE, REPEATS = 1_000_000, 20, 3
FILES = {
    "numeric.csv": "50 numeric columns",
    "narrow.csv": "8 numeric columns",
    "mixed.csv": "10 numeric columns with gaps, 2 nominal; text ids; rows shuffled",
    "numeric.parquet": "50 numeric columns, Parquet",
}
NAMES = tuple(FILES)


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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
    return time.perf_counter() - wall, time.process_time() - cpu, peak / 1e9


def compare(path: Path, repeats: int) -> list[str]:
    readers = (pd.read_parquet if path.suffix == ".parquet" else pd.read_csv, read)
    runs = [[in_new_process(measure, reader, path) for reader in readers] for _ in range(repeats)]
    theirs, ours = np.median(runs, axis=0)
    figures = (theirs[0], ours[0], ours[0] / theirs[0], ours[1] / theirs[1], theirs[2], ours[2])
    return [f"{path.stat().st_size / 1e6:.0f}", *(f"{figure:.2f}" for figure in figures)]


def run(study: Study) -> None:
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(make_files, Path(folder), ROWS)
        for name in study.chosen:
            cells = study.saved(name, "load", partial(compare, Path(folder, name), study.repeats or REPEATS))
            study.fill("Reading speed", FILES[name], cells)
