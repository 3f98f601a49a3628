"""The public sets, and one learner's folds on one of them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

import dd
import g3p
from g3p.data.reading import as_bags
from reports.harness import Study
from reports.papers.bound import best_on_test

FOLDS = 10
THE_EIGHT = ("musk1", "musk2", "atoms", "bonds", "chains", "elephant", "fox", "tiger")
TABLES = ("german", "pima", "sick", "tictactoe", "heloc")

_FILES = {name: f"bags/mutagenesis3_{name}" for name in ("atoms", "bonds", "chains")}
_FILES |= {name: f"tables/{name}" for name in TABLES}
_POSITIVE = {"heloc": "Bad"}
_NOMINAL = dict.fromkeys(["mutagenesis_easy", "mutagenesis_hard"], ("quanta1", "quanta2", "bondtype"))


@dataclass(frozen=True, eq=False)
class Cell:
    """One learner on one data set. Every cell of a data set has the same folds."""

    study: Study
    data: str
    label: str
    learner: Any
    repeats: int

    @property
    def planned(self) -> int:
        return FOLDS * (self.study.repeats or self.repeats)

    def run(self, folds: int | None = None) -> pd.DataFrame:
        """The saved folds, after running more until there are `folds` of them, or all."""
        wanted = self.planned if folds is None else folds
        return g3p.compare(
            {self.label: self.learner},
            *examples(self.study.data, self.data),
            folds=FOLDS,
            repeats=self.planned // FOLDS,
            scoring={"best_on_test": best_on_test} if self.learner == "rule" else None,
            name=self.data,
            store=self.study.store(self.label),
            jobs=self.study.jobs,
            progress=lambda done, planned: done >= wanted,
        ).folds


@cache
def examples(folder: Path, name: str) -> tuple[Any, Any]:
    """A public set; or `maron`, whose other random draws are `maron-1` and so on."""
    if name.startswith("maron"):
        arrays, y = dd.make_maron(random_state=int(name.partition("-")[2] or 0))
        return as_bags(arrays), y
    return g3p.read(path_of(folder, name), nominal=_NOMINAL.get(name, ()), positive=_POSITIVE.get(name))


def path_of(folder: Path, name: str) -> Path:
    path = folder / f"{_FILES.get(name, f'bags/{name}')}.csv"
    return path if path.exists() else path.with_suffix(".csv.gz")


def percent(rates: pd.Series) -> str:
    """Mean ± deviation over folds."""
    return f"{100 * rates.mean():.1f} ± {100 * rates.std():.1f}"
