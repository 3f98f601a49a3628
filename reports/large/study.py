"""Commands on data that is larger than the memory that they are allowed."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from reports import planted
from reports.harness import Study, in_new_process

NAMES = ("common", "rare")
MEMORY = "2GB"
RUNS = {  # commands, with their millions of rows
    "common": [("evolve", 4), ("evolve", 40), ("scorecard", 40)],
    "rare": [("evolve", 40)],
}


def run(study: Study) -> None:
    for name in study.chosen:
        with tempfile.TemporaryDirectory() as scratch:
            for command, millions in RUNS[name]:
                measure = partial(_measured, command, millions, name == "rare", Path(scratch))
                cells = study.saved(name, f"{command} {millions}", measure)
                study.fill("Data larger than memory", [f"`{command}`", f"{millions}M", name], cells)


def _measured(command: str, millions: int, rare: bool, scratch: Path) -> list[str]:
    data, out = scratch / f"{millions}", scratch / f"{command}-{millions}"
    if not data.exists():
        in_new_process(partial(planted.write_narrow, rare=rare), data, millions * 10**6)
    seconds, peak = _watched([sys.executable, "-m", "g3p", command, data, "--out", out, "--memory", MEMORY])
    return [f"{seconds:.0f}", f"{peak:.2f}", *in_new_process(_found, out)]


def _watched(command: list[Any]) -> tuple[float, float]:
    """The seconds, and the most GB that a process and all its descendants held at once."""
    started, process, peak = time.perf_counter(), psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"This failed: {command}")
    return time.perf_counter() - started, peak / 1e9


def _found(run: Path) -> list[str]:
    import g3p
    from g3p.rules.printing import condition_text

    model = g3p.load(run).model_
    counts = model.origin.held_out.counts
    lines = "; ".join(f"`{condition_text(rule.condition)}`" for rule in model.rules)
    return [
        f"{counts.tp:,} of {counts.tp + counts.fn:,}",
        f"{counts.fp:,} of {counts.fp + counts.tn:,}",
        lines,
    ]
