"""Whole commands, from start to exit, beside those of an earlier release."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from reports import planted
from reports.cases.jobs import folder_of, options_of
from reports.harness import Study, in_new_process, timed
from reports.sets import path_of

_REPEATS = {"small": 5, "churn": 3, "wide": 1, "large_bag": 1, "million": 1, "explain": 1}
NAMES = tuple(_REPEATS)
_MILLION = 1_000_000


def run(study: Study) -> None:
    if study.release is None:
        raise SystemExit("This needs --release, the Python of an environment that has the earlier release.")
    pythons = [study.release, Path(sys.executable)]
    with tempfile.TemporaryDirectory() as folder:
        scratch, musk = Path(folder), path_of(study.data, "musk1").resolve()
        for place, python in enumerate(pythons):  # so that no timed run compiles, and each has a model
            timed("-m", "g3p", "evolve", musk, "--cv=0", f"--out={scratch / f'musk{place}'}", python=python)
            timed("-m", "g3p", *_churn(study), "--cv=0", f"--out={scratch / 'card'}", python=python)
        for name in study.chosen:
            for row, arguments in _runs(name, musk, scratch, study).items():
                measure = partial(_measured, pythons, arguments, study.repeats or _REPEATS[name])
                (old, old_peak), (new, new_peak) = study.saved(name, row, measure)
                cells = f"{old:.2f}", f"{new:.2f}", f"{old / new:.1f}", f"{old_peak:.2f}", f"{new_peak:.2f}"
                study.fill("Speed of the commands", row, cells)


def _runs(name: str, musk: Path, scratch: Path, study: Study) -> dict[str, list[Any]]:
    """`{}` in an argument stands for the number of the release."""
    out, model, data = f"--out={scratch}/{name}{{}}", f"{scratch}/musk{{}}", scratch / f"{name}.parquet"
    if name == "small":
        using = {f"`{each}` on Musk1": [each, model, musk] for each in ("predict", "score")}
        others: dict[str, list[Any]] = {
            "`inspect` on Musk1": ["inspect", musk],
            "`export`": ["export", model],
        }
        return {"`evolve` on Musk1": ["evolve", musk, out], **using, **others}
    if name == "churn":
        return {"`scorecard` on churn, with its folds": [*_churn(study), out]}
    if name in ("wide", "large_bag"):
        in_new_process(_write_awkward, data, name == "wide")
        shape = "75 bags × 5,900 sparse columns" if name == "wide" else "one bag of 50,000 rows among 200"
        learners = "evolve", "evolve --grammar=rich", "scorecard"
        return {f"`{each} --cv=0`, {shape}": [*each.split(), "--cv=0", data, out] for each in learners}
    if name == "million":
        in_new_process(planted.write_dense, data, _MILLION)
        return {"`evolve`, 1M rows × 50": ["evolve", data, out]}
    in_new_process(_write_table, data, _MILLION)
    in_new_process(_write_table, few := scratch / "few.parquet", 20_000)
    timed("-m", "g3p", "evolve", few, "--cv=0", f"--out={scratch / 'table'}", python=str(study.release))
    return {"`explain`, 1M bags of one row": ["explain", scratch / "table", data]}


def _churn(study: Study) -> list[Any]:
    return ["scorecard", *options_of(folder_of(study, "churn"))]


def _write_awkward(path: Path, wide: bool) -> None:
    (planted.sparse(0, 750, 5900) if wide else planted.one_large_bag()).to_parquet(path)


def _write_table(path: Path, rows: int) -> None:
    table = planted.narrow(rows).iloc[:, 1:13]
    fires = ((table["f3"] > 0.8) & (table["f7"] <= -0.5)) | (table["f11"] > 1)
    table.assign(label=fires.astype(int)).to_parquet(path)


def _measured(pythons: list[Path], arguments: list[Any], repeats: int) -> list[list[float]]:
    def once(place: int) -> tuple[float, float]:
        given = (str(each).replace("{}", str(place)) for each in arguments)
        return timed("-m", "g3p", *given, python=pythons[place])

    found = [[once(place) for place in range(len(pythons))] for _ in range(repeats)]
    return [list(map(median, zip(*runs, strict=True))) for runs in zip(*found, strict=True)]
