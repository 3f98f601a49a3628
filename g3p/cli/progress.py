"""The progress bar, and Ctrl-C or SIGTERM as a request to stop that keeps the work done so far."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_PAUSE, _FEW_STEPS = 0.2, 50  # seconds between drawings, unless the steps are so few that each is drawn
_ECHO_SECONDS = 1.0  # wrappers such as `timeout` and `uv run` can deliver one signal twice


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """In `g3p evolve 2>&1 | tee log`, Ctrl-C ends `tee` first, and the work must still be saved."""
        self.quiet = True


@contextmanager
def progress_bar(label: str, stop: object = False) -> Iterator[Callable[[int, int], bool]]:
    """A callable that takes the steps done and planned, and answers whether `stop` has become true."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(compact=True, elapsed_when_finished=True)
    name, console = TextColumn("{task.description:<15}", markup=False), _Console(stderr=True)
    # With no thread of its own to draw it, a command can fork while the bar is up.
    with Progress(name, *columns, console=console, redirect_stdout=False, auto_refresh=False) as bar:
        task, drawn = bar.add_task(label, total=None, visible=console.is_terminal), 0.0

        def advance(done: int, planned: int) -> bool:
            nonlocal drawn
            moved = done != bar.tasks[0].completed
            bar.update(task, completed=done, total=planned, visible=True)
            if (moved and planned < _FEW_STEPS) or time.monotonic() - drawn > _PAUSE:
                drawn = time.monotonic()
                bar.refresh()
            return bool(stop)

        try:
            yield advance
        except Exception:
            bar.update(task, visible=False)  # leave the last line to the error
            raise
        if not stop:  # work can end early, or take no steps at all
            done = bar.tasks[0].completed
            bar.update(task, total=done, completed=done, visible=done > 0)


class Interruption:
    """Whether a signal has come. A later Ctrl-C, from a user who will not wait, raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._since = 0.0
        self._abandoning = False

    def __bool__(self) -> bool:
        return self.signal is not None

    def exit_if_signalled(self) -> None:
        """End with the status by which a shell knows that a command was cut short."""
        if self.signal is not None:
            sys.exit(128 + self.signal)

    @contextmanager
    def abandoning(self) -> Iterator[None]:
        """A block whose partial result is worth nothing, and which a signal therefore ends at once."""
        try:
            self._abandoning = True
            yield
        except BaseException:  # compiled code can dress the KeyboardInterrupt as another error
            if not self:
                raise
        finally:
            self._abandoning = False

    def handle(self, number: int, _frame: object) -> None:
        if self:
            if number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
                raise KeyboardInterrupt
            return
        self.signal, self._since = number, time.monotonic()
        with suppress(OSError):  # not `print`, which may be the very thing that was interrupted
            os.write(2, b"\nStopping, and saving the work so far. Ctrl-C again quits at once.\n")
        if self._abandoning:
            raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[Interruption]:
    stop = Interruption()
    with _handled(signal.SIGINT, stop.handle), _handled(signal.SIGTERM, stop.handle):
        yield stop


def exiting_on_sigterm() -> AbstractContextManager[None]:
    """Let SIGTERM unwind the block, whose scratch files may be as large as the data."""
    return _handled(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@contextmanager
def _handled(number: int, handler: Callable[[int, Any], None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
