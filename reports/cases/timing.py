"""Time and memory of a whole default card, beside the analyst's script and on ten times the data."""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from reports.baselines import aggregates, relational
from reports.cases.jobs import CASES, JOBS, folder_of, options_of
from reports.harness import Study, in_new_process, timed

COPIES = 10


def run(study: Study) -> None:
    _card(folder_of(study, "churn"))  # so that no timed run compiles
    for job in JOBS:
        folder = folder_of(study, job)
        script = aggregates if job in CASES else relational
        theirs = study.saved("time", f"{job} script", partial(timed, str(script.__file__), folder))
        ours = study.saved("time", f"{job} card", partial(_card, folder))
        study.fill("Time and memory", job, [f"{theirs[0]:.1f}", f"{theirs[1]:.2f}", *_cells(ours, theirs)])
        for more in ("rows", "cases") if job in ("churn", "hdfs") else ():
            larger = study.saved("time", f"{job} {more}", partial(_on_more, folder, more == "cases"))
            study.fill("Ten times the data", [job, more], _cells(larger, ours))


def _cells(run: Sequence[float], other: Sequence[float]) -> list[str]:
    return [f"{run[0]:.1f}", f"{run[1]:.2f}", *(f"{a / b:.1f}" for a, b in zip(run, other, strict=True))]


def _on_more(folder: Path, cases: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        return _card(in_new_process(_enlarged, folder, Path(scratch, folder.name), cases))


def _card(folder: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as out:
        return timed("-m", "g3p", "scorecard", *options_of(folder), "--cv=0", f"--out={out}")


def _enlarged(folder: Path, target: Path, more_cases: bool) -> Path:
    """Copies of the rows, under the same ids or with copies of the cases under new ones."""

    def copies(name: str) -> pd.DataFrame:
        table, parts = pd.read_csv(folder / name, dtype=str), []
        for copy in range(COPIES):
            distinct = [x for x in ("id", "message") if x in table and (more_cases or x == "message")]
            parts.append(table.assign(**{column: table[column] + f"-{copy}" for column in distinct}))
        return pd.concat(parts)

    target.mkdir()
    copies("rows.csv.gz").to_csv(target / "rows.csv.gz", index=False)
    if more_cases:
        copies("train.csv").to_csv(target / "train.csv", index=False)
    else:
        shutil.copy(folder / "train.csv", target)
    return target
