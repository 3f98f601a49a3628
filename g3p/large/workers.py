"""Passes over the parts of some data, on Dask."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from joblib import effective_n_jobs

from g3p.errors import G3PWarning
from g3p.large.budget import Budget
from g3p.notices import muted
from g3p.parallel import run_all

Task = TypeVar("Task")
Result = TypeVar("Result")
Bar = Callable[[str], AbstractContextManager[Callable[[int, int], Any]]]
"""From a name for a pass, to a callable that is told the parts done and planned."""

_WORKER_BYTES, _PARTS_IN_HAND = 250_000_000, 5  # what a worker takes when idle, and then at work


class Workers:
    """A cluster of our own starts with the first pass, and `close` ends it until the next."""

    def __init__(self, budget: Budget, bar: Bar) -> None:
        self._budget, self._bar, self._cluster = budget, bar, ExitStack()
        self._address, self._said = budget.scheduler, set[str]()

    def run(self, name: str, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """The results, in order. Of warnings that differ only in their numbers, the first is given."""
        early: dict[int, tuple[Result, list[str]]] = {}
        with self._bar(name) as progress:
            progress(0, len(tasks))
            self._address = self._address or self._cluster.enter_context(self._local())
            with closing(run_all(partial(_heard, function), tasks, scheduler=self._address)) as finished:
                for place in range(len(tasks)):
                    while place not in early:
                        early.update([next(finished)])
                        progress(place + len(early), len(tasks))
                    result, heard = early.pop(place)
                    self._repeat(heard)
                    yield result

    def close(self) -> None:
        self._cluster.close()
        self._address = self._budget.scheduler

    def _repeat(self, heard: list[str]) -> None:
        for message in heard:
            if (kind := re.sub(r"such as .*|[\d.,]+", "", message)) not in self._said:
                self._said.add(kind)
                warnings.warn(f"In a part of the data: {message}", G3PWarning, stacklevel=2)

    @contextmanager
    def _local(self) -> Iterator[str]:
        from distributed import LocalCluster

        room = self._budget.memory // (_WORKER_BYTES + _PARTS_IN_HAND * self._budget.part)
        with LocalCluster(
            n_workers=max(min(effective_n_jobs(self._budget.jobs), room), 1),
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # its HTTP server would otherwise listen on every interface
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster:
            yield cluster.scheduler_address


def _heard(function: Callable[[Task], Result], task: Task) -> tuple[Result, list[str]]:
    """The result, and the warnings on the way to it."""
    import pyarrow

    with muted(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", G3PWarning)
        result = function(task)
    pyarrow.default_memory_pool().release_unused()
    return result, [str(each.message) for each in caught if issubclass(each.category, G3PWarning)]
