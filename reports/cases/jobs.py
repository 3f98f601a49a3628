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
    rows, options = _source(folder)
    if like is not None:
        return g3p.read(rows, bag_table=folder / "test.csv", like=like)
    return g3p.read(rows, **options)


def options_of(folder: Path) -> list[Any]:
    """What gives a command the training cases."""
    rows, options = _source(folder)
    return [rows, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]


def _source(folder: Path) -> tuple[Path, dict[str, Any]]:
    home = folder if folder.name in JOBS else folder.parent
    options = CASES.get(home.name, {"schema": home / "schema.toml", "as_of": "as_of"})
    return home / "rows.csv.gz" if home.name in CASES else home, options | {"bag_table": folder / "train.csv"}
