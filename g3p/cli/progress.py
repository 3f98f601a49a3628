"""The progress bar, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_PAUSE, _FEW_STEPS = 0.2, 50  # seconds between drawings, unless the steps are so few that each is drawn


@contextmanager
def progress_bar(label: str, stop: object = False) -> Iterator[Callable[[int, int], bool]]:
    """A callable that takes the steps done and planned, and answers whether `stop` has become true."""
    columns = (
        TextColumn(f"{label:<15}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(compact=True, elapsed_when_finished=True),
    )
    # With no thread of its own to draw it, a command can fork while the bar is up.
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, auto_refresh=False) as bar:
        task, drawn = bar.add_task(label, total=None, visible=bar.console.is_terminal), 0.0

        def advance(done: int, planned: int) -> bool:
            nonlocal drawn
            due = done != bar.tasks[0].completed or not drawn
            if due := due and (planned < _FEW_STEPS or time.monotonic() - drawn > _PAUSE):
                drawn = time.monotonic()
            bar.update(task, completed=done, total=planned, visible=True, refresh=due)
            return bool(stop)

        try:
            yield advance
        except Exception:
            bar.update(task, visible=False)  # leave the last line to the error
            raise
        if not stop:  # work can end early, or take no steps at all
            done = bar.tasks[0].completed
            bar.update(task, total=done, completed=done, visible=done > 0)
