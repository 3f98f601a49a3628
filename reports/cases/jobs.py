"""The public jobs, and how each is read."""

from pathlib import Path
from typing import Any

import g3p
from reports.harness import Study

CASES: dict[str, dict[str, Any]] = {
    "churn": {"bag": "id", "time": "time", "as_of": "as_of"},
    "hdfs": {"bag": "id", "time": "time"},
    "turbofan": {"bag": "id", "time": "time", "as_of": "as_of"},
    "factor_xa": {"bag": "id"},
    "thrombin": {"bag": "id"},
    "tweets": {"bag": "id"},
}
JOBS = (*CASES, "berka", "stack", "flights", "f1", "f1/top3", "f1/position", "oulad", "eicu")


def folder_of(study: Study, job: str) -> Path:
    """That of its bag tables."""
    return (study.data / ("cases" if job in CASES else "databases") / job).resolve()


def read(folder: Path, like: Any = None) -> tuple[Any, Any]:
    """The training cases; or for a model, the test cases."""
    home = folder if folder.name in JOBS else folder.parent
    rows = home / "rows.csv.gz" if home.name in CASES else home
    if like is not None:
        return g3p.read(rows, bag_table=folder / "test.csv", like=like)
    options = CASES.get(home.name, {"schema": home / "schema.toml", "as_of": "as_of"})
    return g3p.read(rows, bag_table=folder / "train.csv", **options)
