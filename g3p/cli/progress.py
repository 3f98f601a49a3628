"""The progress bar, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(label: str, stop: object = False) -> Iterator[Callable[[int, int], bool]]:
    """A callable that takes the steps done and planned, and answers whether `stop` has become true."""
    columns = (
        TextColumn(f"{label:<15}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(compact=True, elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=5) as bar:
        task = bar.add_task(label, total=None, visible=bar.console.is_terminal)

        def advance(done: int, planned: int) -> bool:
            bar.update(task, completed=done, total=planned, visible=True)
            return bool(stop)

        try:
            yield advance
        except Exception:
            bar.update(task, visible=False)  # leave the last line to the error
            raise
        if not stop:  # work can end early, or take no steps at all
            done = bar.tasks[0].completed
            bar.update(task, total=done, completed=done, visible=done > 0)
