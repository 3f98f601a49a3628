"""What `accuracy.py` and `papers.py` share: the public sets, and cells whose folds are saved in one place."""

import argparse
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

import dd
from g3p.data.coercion import as_bags
from g3p.data.reading import read
from g3p.evaluation.comparing import compare
from g3p.evaluation.comparison import Comparison
from g3p.export import markdown
from g3p.files import write_text
from reports.papers_bound import best_on_test

HERE = Path(__file__).parent
FOLDS = 10
NOT_RUN = "not run"

THE_EIGHT = ("musk1", "musk2", "atoms", "bonds", "chains", "elephant", "fox", "tiger")
_FILES = {name: f"mutagenesis3_{name}" for name in ("atoms", "bonds", "chains")}
_NOMINAL = dict.fromkeys(["mutagenesis_easy", "mutagenesis_hard"], ("quanta1", "quanta2", "bondtype"))


@dataclass(frozen=True, eq=False)
class Cell:
    """One learner on one data set. Every cell of a data set has the same folds."""

    folder: Path
    data: str
    label: str
    learner: Any
    repeats: int

    @property
    def planned(self) -> int:
        return FOLDS * self.repeats

    def run(self, folds: int | None = None, *, jobs: int = 1) -> Comparison:
        """The saved folds, after running more until there are `folds` of them, or all."""
        wanted = self.planned if folds is None else folds
        return compare(
            {self.label: self.learner},
            *examples(self.folder, self.data),
            folds=FOLDS,
            repeats=self.repeats,
            scoring={"best_on_test": best_on_test} if self.learner == "rule" else None,
            name=self.data,
            store=store_of(self.label),
            jobs=jobs,
            progress=lambda done, planned: done >= wanted,
        )

    def saved(self) -> pd.DataFrame:
        return self.run(0).folds


def store_of(label: str) -> Path:
    return HERE / "runs" / "folds" / re.sub(r"\W+", "-", label.lower())


@cache
def examples(folder: Path, name: str) -> tuple[Any, Any]:
    """A public set; or `maron`, whose other random draws are `maron-1` and so on."""
    if name.startswith("maron"):
        arrays, y = dd.make_maron(random_state=int(name.partition("-")[2] or 0))
        return as_bags(arrays), y
    return read(folder / "bags" / f"{_FILES.get(name, name)}.csv", nominal=_NOMINAL.get(name, ()))


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds bags/musk1.csv")
    parser.add_argument("--jobs", type=int, default=1, help="processes that run folds")
    return parser


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown.table(header, rows, "l" + "r" * (len(header) - 1))


def percent(rates: pd.Series) -> str:
    """Mean ± deviation over folds."""
    return f"{100 * rates.mean():.1f}" + (f" ± {100 * rates.std():.1f}" if len(rates) > 1 else "")


def machine() -> str:
    return f"{platform.machine()} {platform.system()}, Python {platform.python_version()}"


def write_report(name: str, paragraphs: Iterable[str]) -> None:
    write_text(HERE / name, "\n\n".join(paragraphs) + "\n")
    print(f"Wrote reports/{name}")
