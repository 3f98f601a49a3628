"""The four public jobs, and the options that read each."""

from pathlib import Path
from typing import Any

from reports.harness import Study

JOBS: dict[str, dict[str, Any]] = {
    "churn": {"bag": "id", "time": "time", "as_of": "as_of"},
    "hdfs": {"bag": "id", "time": "time"},
    "turbofan": {"bag": "id", "time": "time", "as_of": "as_of"},
    "factor_xa": {"bag": "id"},
}


def folder_of(study: Study, job: str) -> Path:
    return study.data / "cases" / job
