"""The memory and the cores that a command may use, whether some data fits, and workers within them."""

import gc
import importlib.util
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from dd import memory_limit
from g3p.errors import G3PError, Held, add_to, holding, muted, warn
from g3p.records import Record

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_LEAST, _ANY_MACHINE = 10_000, 2**24  # bytes; for less than the second, its memory need not be looked up
_WORKING_ROOM = 2  # reading and fitting take this many times the data's own size, or more
_PARTS_IN_MEMORY, _LARGEST_PART = 20, 2**28
_SAMPLES_IN_MEMORY = 10
_MOST_GARBAGE = 2**25  # bytes that a worker may keep from its finished tasks
_WORKER_BYTES, _PARTS_IN_HAND = 250_000_000, 5  # what a worker takes when idle, and then at work


def parse_size(text: str) -> int:
    """Bytes, from the likes of `2GB` and `500 MiB`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    size = found and float(found[1]) * (1024 if found[3] else 1000) ** _UNITS[found[2] or ""]
    if not size or size < _LEAST:
        raise G3PError(f"--memory takes a size such as 2GB or 500MB, not {text!r}.")
    return int(size)


class Budget(Record):
    given: int | None = None  # bytes
    jobs: int = -1
    scheduler: str | None = None

    @property
    def memory(self) -> int:
        return self.given or memory_limit() // 2

    @property
    def part(self) -> int:
        """The bytes that a worker takes on at a time."""
        return min(self.memory // _PARTS_IN_MEMORY, _LARGEST_PART)

    @property
    def sample(self) -> int:
        """The bytes that a search is given."""
        return self.memory // _SAMPLES_IN_MEMORY

    def is_exceeded_by(self, *sources: Any) -> bool:
        """Whether these sources, of which any may be None, must be read part by part."""
        from g3p.data.formats.folders import size_of

        sizes = [size_of(source) for source in sources if source is not None]
        needed = (size := sum(sizes)) * _WORKING_ROOM
        if not all(sizes) or needed <= (self.given or _ANY_MACHINE) or needed <= self.memory:
            return False
        if importlib.util.find_spec("distributed"):
            return True
        problem = (
            f"The data takes about {size / 1e9:.2g} GB, too much to work on in {self.memory / 1e9:.2g} GB. "
            'Reading it part by part needs Dask, which is an extra: pip install "g3p[dask]"'
        )
        if self.given or size > memory_limit():
            raise G3PError(problem)
        warn(f"{problem}. Meanwhile it is read whole.")
        return False


class Workers:
    """Runs passes on Dask. A local cluster starts with the first, and `close` ends it until the next.

    `bar` takes the name of a pass, and is a context whose callable is told the parts done and planned.
    """

    def __init__(self, budget: Budget, bar: Any) -> None:
        self.budget, self._bar, self._cluster, self._address = budget, bar, ExitStack(), budget.scheduler

    def run(
        self, name: str, work: Callable[[Any], Any], tasks: Sequence[Any], told: Held | None = None
    ) -> Iterator[Any]:
        """The results, in order. What the tasks have to say is added up in `told`, if that is wanted."""
        import pyarrow as pa

        from g3p.parallel import cores, local_cluster, run_all

        def quietly(task: Any) -> tuple[Any, Held]:
            with muted(), holding() as held:
                result = work(task)
            if pa.total_allocated_bytes() > _MOST_GARBAGE:
                gc.collect()  # tables hold cycles, and a task makes too few objects to start a collection
            pa.default_memory_pool().release_unused()
            return result, held

        room = self.budget.memory // (_WORKER_BYTES + _PARTS_IN_HAND * self.budget.part)
        workers = max(min(cores(self.budget.jobs), room), 1)
        self._address = self._address or self._cluster.enter_context(local_cluster(workers))
        early, running = dict[int, Any](), run_all(quietly, tasks, scheduler=self._address)
        with closing(running), self._bar(name) as progress:
            for place in range(len(tasks)):
                while place not in early:
                    early.update([next(running)])
                    progress(place + len(early), len(tasks))
                result, held = early.pop(place)
                add_to({} if told is None else told, held)
                yield result

    def close(self) -> None:
        self._cluster.close()
        self._address = self.budget.scheduler
