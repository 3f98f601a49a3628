"""Tasks in forked processes, which share the caller's data and libraries and so begin at once."""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Generic, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

CAN_FORK = sys.platform == "linux"  # elsewhere system libraries do not survive a fork
_DIE_WITH_PARENT = 1  # prctl's PR_SET_PDEATHSIG
_inherited: Any = None  # in a child, its function and the tasks


class Forked(Generic[Task, Result]):
    """The tasks run while the caller goes on, and yield the cores to it. Only a command should fork."""

    def __init__(self, function: Callable[[Task], Result], tasks: Sequence[Task], processes: int) -> None:
        self._function, self._tasks = function, tasks
        for stream in sys.stdout, sys.stderr:
            stream.flush()
        context = multiprocessing.get_context("fork")
        others = set(multiprocessing.active_children())
        self._pool = ProcessPoolExecutor(processes, context, _begin, (function, tasks))
        self._futures = {self._pool.submit(_run, index): index for index in range(len(tasks))}
        self._children = set(multiprocessing.active_children()) - others

    def finished(self) -> Generator[tuple[int, Result], None, None]:
        """Each task's index and result, as they come. The tasks of a process that dies are done here."""
        try:
            for future in as_completed(self._futures):
                index = self._futures.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                yield index, self._function(self._tasks[index]) if died else future.result()
        finally:
            self.close()

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._pool.shutdown()


def in_order(function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int) -> list[Result]:
    """The results, from `jobs` processes if they can be forked; -1 stands for one per core."""
    if jobs == 1 or len(tasks) < 2 or not CAN_FORK:
        return list(map(function, tasks))
    from joblib import effective_n_jobs

    found = dict(Forked(function, tasks, min(effective_n_jobs(jobs), len(tasks))).finished())
    return [found[index] for index in range(len(tasks))]


def _begin(*inherited: Any) -> None:
    global _inherited
    _inherited = inherited
    ctypes.CDLL(None).prctl(_DIE_WITH_PARENT, signal.SIGKILL)
    # Ctrl-C reaches the whole process group, and what it means is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.stderr = sys.__stderr__
    os.nice(10)
    gc.freeze()  # a collection would write to every inherited page, and so copy it
    gc.enable()


def _run(index: int) -> Any:
    function, tasks = _inherited
    return function(tasks[index])
