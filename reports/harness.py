"""What every study shares: results that are saved as they come, and a page whose tables they fill in."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from g3p.files import write_text

HERE = Path(__file__).parent
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Study:
    name: str
    chosen: tuple[str, ...]  # the learners or parts to run
    data: Path
    repeats: int | None = None
    jobs: int = 1
    peers: Path | None = None
    release: Path | None = None

    def store(self, learner: str) -> Path:
        return HERE / "runs" / self.name / _slug(learner)

    def forget(self) -> None:
        for learner in self.chosen:
            shutil.rmtree(self.store(learner), ignore_errors=True)

    def saved(self, learner: str, key: str, measure: Callable[[], Any]) -> Any:
        """What `measure` gave in an earlier run, or else gives now. It must suit JSON."""
        path = self.store(learner) / f"{_slug(key)}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(measure()))
        return json.loads(path.read_bytes())

    def fill(self, heading: str, row: str | Sequence[str], cells: Mapping[str, str] | Iterable[str]) -> None:
        """Write one row of the table under a heading of the study's page, and say so."""
        path = HERE / self.name / "README.md"
        key = [row] if isinstance(row, str) else list(row)
        given = dict(cells) if isinstance(cells, Mapping) else list(cells)
        write_text(path, filled(path.read_text("utf-8"), heading, key, given))
        print(heading, *key, given, sep=": ", flush=True)


def filled(page: str, heading: str, key: list[str], cells: dict[str, str] | list[str]) -> str:
    """The page with cells set, by column or in order, in the row that starts with `key` or in a new one."""
    found = re.search(rf"^#+ {re.escape(heading)}\n(?:.*\n)*?((?:\|.*\n)+)", page, re.MULTILINE)
    if not found:
        raise LookupError(f"The page has no table under {heading!r}.")
    rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in found[1].splitlines()]
    row = next((each for each in rows[2:] if each[: len(key)] == key), None)
    if row is None:
        alike = [place for place, each in enumerate(rows) if each[0] == key[0]] or [len(rows)]
        rows.insert(alike[-1] + 1, row := key + [""] * (len(rows[0]) - len(key)))
    named = cells.items() if isinstance(cells, dict) else zip(rows[0][len(key) :], cells, strict=True)
    for column, text in named:
        row[rows[0].index(column)] = text
    table = "".join(f"| {' | '.join(each)} |\n" for each in rows)
    return page[: found.start(1)] + table + page[found.end(1) :]


def calibration_slope(truth: Any, chances: Any) -> float:
    """Of the labels' log-odds on the predicted ones."""
    from scipy.special import logit
    from sklearn.linear_model import LogisticRegression

    odds = logit(chances.clip(1e-9, 1 - 1e-9))[:, None]
    return float(LogisticRegression(C=1e9).fit(odds, truth).coef_.item())


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """A child's peak memory starts from its parent's, so whoever measures one must itself stay lean."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(*arguments: str | Path, python: str | Path = sys.executable) -> tuple[float, float]:
    """The elapsed seconds and the peak memory in GB of Python with these arguments."""
    started = time.perf_counter()
    process = subprocess.Popen([python, "-P", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {process.args!r}")
    return time.perf_counter() - started, usage.ru_maxrss * MAXRSS_BYTES / 1e9


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower())
