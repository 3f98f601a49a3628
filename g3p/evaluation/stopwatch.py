"""The CPU time of a fit."""

import threading
import time
from collections.abc import Callable

from numba.core import event


def cpu_seconds(work: Callable[[], object]) -> float:
    """Run `work` and time it, less numba's compiling and loading, which only a process's first fit pays."""
    # A Dask worker runs several tasks on the threads of one process.
    alone = threading.current_thread() is threading.main_thread()
    clock = time.process_time if alone else time.thread_time
    compiling = _Compiling(None if alone else threading.current_thread())
    with event.install_listener("numba:compiler_lock", compiling):
        start = clock()
        work()
        return max(clock() - start - compiling.seconds, 0.0)


class _Compiling(event.Listener):
    """Adds up the CPU time spent under numba's lock, which is re-entrant, by one thread or by all."""

    def __init__(self, thread: threading.Thread | None) -> None:
        self.seconds = 0.0
        self._thread = thread
        self._starts: dict[int, list[float]] = {}

    def on_start(self, _: event.Event) -> None:
        if self._thread in (None, threading.current_thread()):
            self._starts.setdefault(threading.get_ident(), []).append(time.thread_time())

    def on_end(self, _: event.Event) -> None:
        if starts := self._starts.get(threading.get_ident()):
            start = starts.pop()
            if not starts:
                self.seconds += time.thread_time() - start
