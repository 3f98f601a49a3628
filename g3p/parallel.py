"""Independent tasks, run here, in joblib's processes or on a Dask cluster, with the same results."""

import asyncio
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import ThreadpoolController

from g3p.errors import G3PError

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 5

logger = logging.getLogger(__name__)


def run_all(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    if_fatal: Callable[[Task], Result] | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Yield each task's index and `function(task)`, in the order in which they finish.

    `jobs` counts processes, -1 for one per core; a `scheduler` address takes their place. Tasks bring their
    own seeds. The work of a process that dies is done again. A task that keeps killing its process gets
    `if_fatal(task)` as its result, or else is an error. Closing the generator cancels what is left.
    """
    if jobs == 0:
        raise G3PError("The number of jobs cannot be 0: give 1 or more, or -1 for one per core.")
    pending = dict(enumerate(tasks))
    work = partial(_on_one_thread, function)
    fatal = if_fatal or _refuse
    processes = min(effective_n_jobs(jobs), len(pending))
    if scheduler is not None and pending:
        yield from _on_dask(work, pending, scheduler, fatal)
    elif processes > 1:
        yield from _on_joblib(work, pending, processes, fatal)
    else:
        for index, task in pending.items():
            yield work(index, task)


def _on_one_thread(function: Callable[[Task], Result], index: int, task: Task) -> tuple[int, Result]:
    return index, on_one_thread(function, task)


def on_one_thread(function: Callable[[Task], Result], task: Task) -> Result:
    # Besides oversubscribing the cores, a threaded BLAS sums in an order that varies with its thread count.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return function(task)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the native libraries takes longer than a small fit, and only an import can add one."""
    return ThreadpoolController()


def _refuse(task: object) -> Any:
    raise G3PError("A worker process died on the same task again and again; it may be out of memory.")


def _on_joblib(
    work: Callable[[int, Task], tuple[int, Result]],
    pending: dict[int, Task],
    processes: int,
    fatal: Callable[[Task], Result],
) -> Iterator[tuple[int, Result]]:
    alone = False  # one death breaks the whole pool, so the oldest task is then tried by itself
    while pending:
        batch = list(pending)[:1] if alone else list(pending)
        try:
            with closing(_pool(processes)(delayed(work)(index, pending[index]) for index in batch)) as done:
                for index, result in done:
                    del pending[index]
                    yield index, result
        except TerminatedWorkerError:
            if alone:
                yield batch[0], fatal(pending.pop(batch[0]))
            alone = not alone
        else:
            alone = False


def _pool(processes: int) -> Parallel:
    warnings.filterwarnings("ignore", r".*You could benefit from adjusting the input task iterator")
    return Parallel(
        processes,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        inner_max_num_threads=1,
        # Ctrl-C reaches the whole process group, and what it means is for the parent to decide.
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )


def _on_dask(
    work: Callable[[int, Task], tuple[int, Result]],
    pending: dict[int, Task],
    address: str,
    fatal: Callable[[Task], Result],
) -> Iterator[tuple[int, Result]]:
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        _require_g3p(client, address)
        if not client.nthreads():
            logger.info("The Dask scheduler at %s has no workers yet; waiting for one.", address)
        # The function carries the data, so it travels once. As a task's result, unlike scattered data, it
        # outlives the worker that holds it. `partial` keeps Dask from looking for tasks inside our values.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(partial(_same, work), key=f"g3p-data-{client.id}")
        futures = {
            client.submit(partial(_apply, index, task), shared, key=f"g3p-{client.id}-{index}"): index
            for index, task in pending.items()
        }
        for future in as_completed(futures, loop=client.loop):
            index = futures.pop(future)
            if future.cancelled():
                raise G3PError(f"The connection to the Dask scheduler at {address} was lost.")
            try:
                finished = future.result()
            except KilledWorker:
                finished = index, fatal(pending[index])
            yield finished


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise G3PError('A scheduler needs Dask, which is an extra: pip install "g3p[dask]"') from error
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, _greet(address)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise G3PError(
            f"No Dask scheduler answered at {address} within {CONNECT_SECONDS} seconds."
        ) from error
    except ValueError as error:
        raise G3PError(f"{address!r} is not a scheduler's address, such as tcp://HOST:8786.") from error


def _require_g3p(client: Any, address: str) -> None:
    """The scheduler too unpickles each task. A local function is pickled whole, so it runs without g3p."""

    def lacks_g3p() -> bool:
        try:
            __import__("g3p.parallel")
        except ImportError:
            return True
        return False

    if client.run_on_scheduler(lacks_g3p):
        lacking = [f"scheduler at {address}"]
    else:
        answers = client.run(lacks_g3p, on_error="ignore")
        lacking = [f"worker at {worker}" for worker, lacks in answers.items() if lacks]
    if lacking:
        raise G3PError(
            f"The Dask {lacking[0]} cannot import g3p. The scheduler and every worker need it installed."
        )


async def _greet(address: str) -> None:
    """A client's own timeout ends once the port is open, so another kind of server would hold it forever."""
    from distributed import Security
    from distributed.comm import connect

    greeting = connect(address, timeout=CONNECT_SECONDS, **Security().get_connection_args("client"))
    (await asyncio.wait_for(greeting, CONNECT_SECONDS)).abort()


def _same(value: Result) -> Result:
    return value


def _apply(index: int, task: Task, work: Callable[[int, Task], Result]) -> Result:
    return work(index, task)
