"""Time and memory of a whole default card, beside the analyst's script and on ten times the data."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from reports.baselines import aggregates
from reports.cases.jobs import CASES, folder_of
from reports.harness import Study, in_new_process, timed

COPIES = 10
_RUNS = {  # and the run that each is compared with
    "`aggregates.py`": None,
    "g3p": "`aggregates.py`",
    "g3p, ten times the rows": "g3p",
    "g3p, ten times the cases": "g3p",
}


def run(study: Study) -> None:
    _card(folder_of(study, "churn"))  # so that no timed run compiles
    for job in ("churn", "hdfs"):
        found = {}
        for row, other in _RUNS.items():
            found[row] = study.saved("time", f"{job} {row}", partial(_measured, row, folder_of(study, job)))
            ratios = (
                [f"{a / b:.1f}" for a, b in zip(found[row], found[other], strict=True)] if other else ["", ""]
            )
            study.fill(
                "Time and memory", [job, row], [f"{found[row][0]:.1f}", f"{found[row][1]:.2f}", *ratios]
            )


def _measured(row: str, folder: Path) -> tuple[float, float]:
    if "aggregates" in row:
        return timed(aggregates.__file__, folder)
    if row == "g3p":
        return _card(folder)
    with tempfile.TemporaryDirectory() as scratch:
        return _card(in_new_process(_enlarged, folder, Path(scratch, folder.name), row.endswith("cases")))


def _card(folder: Path) -> tuple[float, float]:
    options = [f"--{name.replace('_', '-')}={value}" for name, value in CASES[folder.name].items()]
    tables = folder / "rows.csv.gz", f"--bag-table={folder / 'train.csv'}"
    with tempfile.TemporaryDirectory() as out:
        return timed("-m", "g3p", "scorecard", *tables, *options, "--cv=0", f"--out={out}")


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
