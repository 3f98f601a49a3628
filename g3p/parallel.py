"""Running independent tasks in this process, in others or on a Dask cluster, with the same results."""

import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from g3p.errors import G3PError, notice

Job = TypeVar("Job")
Result = TypeVar("Result")
_Work = Callable[[int, Any], tuple[int, Any]]  # from a task's index and the task, to the index and the result
_Running = Generator[Any, None, None]  # it yields None once the tasks are handed out, and then the results

CAN_FORK = sys.platform == "linux"  # elsewhere system libraries do not survive a fork
CONNECT_SECONDS = 5
_DIE_WITH_PARENT = 1  # prctl's PR_SET_PDEATHSIG
_inherited: Any = None  # in a forked process, its work and the tasks


def cores(jobs: int | None) -> int:
    """The number of processes or threads that `jobs` stands for, where -1 is one for each core."""
    from joblib import effective_n_jobs  # using a model seldom needs it

    if jobs == 0:
        raise G3PError("The number of jobs cannot be 0: give 1 or more, or -1 for one per core.")
    return effective_n_jobs(jobs)


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the cycle collector, for work that makes many small objects and no cycles.

    A full collection walks every object of every library, which would take a fifth of a search's time.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def run_all(
    function: Callable[[Job], Result],
    tasks: Iterable[Job],
    *,
    jobs: int | None = 1,
    scheduler: str | None = None,
    fork: bool = False,
    if_fatal: Result | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Start the tasks, and give a generator of each one's index and `function(task)` as they finish.

    `jobs` counts processes, with -1 for one per core, and a `scheduler` address takes their place. With one
    job, a task runs when its result is asked for. Only a command should `fork`: the processes then share its
    data and libraries, begin at once, and yield the cores to it.

    Tasks bring their own seeds. The work of a process that dies is done again. A task that keeps killing its
    process gets `if_fatal` as its result, or is an error. Closing the generator cancels the rest.
    """
    pending, work = dict(enumerate(tasks)), partial(_on_one_thread, function)
    pool, fewest = (_forked, 1) if fork and CAN_FORK else (_spawned, 2)  # tasks that are worth a process
    if scheduler is not None and pending:
        running = _on_dask(work, pending, scheduler, if_fatal)
    elif jobs != 1 and cores(jobs) > 1 and len(pending) >= fewest:
        running = _in_processes(partial(pool, work, min(cores(jobs), len(pending))), pending, if_fatal)
    else:
        return (work(index, task) for index, task in pending.items())
    next(running)
    return running


def in_order(function: Callable[[Job], Result], tasks: Sequence[Job], jobs: int) -> list[Result]:
    """The results of a command's tasks, which are too short to be worth any processes but forked ones."""
    found = dict(run_all(function, tasks, jobs=jobs if CAN_FORK and len(tasks) > 1 else 1, fork=True))
    return [found[index] for index in range(len(tasks))]


def shared_out(kernel: Callable[..., Any], threads: int, *arrays: Any) -> Any:
    """What a kernel gives for these arrays, of which each thread takes one stretch."""
    if threads == 1:
        return kernel(*arrays)
    own, *others = zip(*(np.array_split(each, threads) for each in arrays), strict=True)
    with futures.ThreadPoolExecutor(threads - 1) as pool:
        begun = [pool.submit(kernel, *each) for each in others]
        return np.concatenate([kernel(*own), *(each.result() for each in begun)])


@contextmanager
def beside(jobs: int) -> Iterator[Callable[..., Callable[[], Any]]]:
    """Like `partial`, but each call begins at once in one forked process, and what is returned awaits it."""
    if cores(jobs) == 1 or not CAN_FORK:
        yield partial
        return
    try:
        with _fork_pool(1) as pool:
            yield lambda function, *arguments: pool.submit(function, *arguments).result
    except futures.BrokenExecutor:
        raise G3PError("A worker process died; it may be out of memory.") from None


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """The address of a new Dask cluster on this machine, which listens on the loopback interface only."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # its HTTP server would otherwise listen on every interface
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address


def _on_one_thread(function: Callable[[Job], Result], index: int, task: Job) -> tuple[int, Result]:
    # Besides oversubscribing the cores, a threaded BLAS sums in an order that varies with its thread count.
    with threadpool_limits(1):
        return index, function(task)


def _given_up(result: Any) -> Any:
    if result is None:
        raise G3PError("A worker process died on the same task again and again; it may be out of memory.")
    return result


def _in_processes(pool: Callable[..., Any], pending: dict[int, Any], if_fatal: Any) -> _Running:
    begun = alone = False  # one death breaks the whole pool, so the oldest task is then tried by itself
    while pending:
        batch = dict(islice(pending.items(), 1 if alone else None))
        try:
            with pool(batch) as finished:
                if not begun:
                    begun = True
                    yield None
                for index, result in finished:
                    del pending[index]
                    yield index, result
            alone = False
        except futures.BrokenExecutor:
            if alone:
                del pending[index := next(iter(batch))]
                yield index, _given_up(if_fatal)
            alone = not alone


@contextmanager
def _spawned(work: _Work, processes: int, batch: dict[int, Any]) -> Iterator[Iterator[Any]]:
    from joblib import Parallel, delayed

    warnings.filterwarnings("ignore", r".*You could benefit from adjusting the input task iterator")
    pool = Parallel(
        processes,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        inner_max_num_threads=1,
        initializer=signal.signal,  # Ctrl-C reaches the whole process group, but only the parent acts on it
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    with closing(pool(delayed(work)(*each) for each in batch.items())) as finished:
        yield finished


@contextmanager
def _forked(work: _Work, processes: int, batch: dict[int, Any]) -> Iterator[Iterator[Any]]:
    with _fork_pool(processes, work, batch) as pool:
        submitted = [pool.submit(_run_inherited, index) for index in batch]
        yield (future.result() for future in futures.as_completed(submitted))


@contextmanager
def _fork_pool(processes: int, *inherited: Any) -> Iterator[futures.Executor]:
    """Its processes are killed at the end of the block, with whatever they are still doing."""
    others, context = set(multiprocessing.active_children()), multiprocessing.get_context("fork")
    with futures.ProcessPoolExecutor(processes, context, _begin_child, inherited) as pool:
        pool.submit(int)  # the first task forks them all
        children = set(multiprocessing.active_children()) - others
        try:
            yield pool
        finally:
            for child in children:
                child.kill()


def _begin_child(*inherited: Any) -> None:
    global _inherited
    _inherited = inherited
    ctypes.CDLL(None).prctl(_DIE_WITH_PARENT, signal.SIGKILL)
    for number in signal.SIGINT, signal.SIGTERM:  # only the parent acts on these, and it may still need us
        signal.signal(number, signal.SIG_IGN)
    sys.stderr = sys.__stderr__
    os.nice(10 if inherited else 0)  # tasks yield the cores to the caller, but a call that it awaits does not
    gc.freeze()  # a collection would write to every inherited page, and so copy it
    gc.enable()


def _run_inherited(index: int) -> Any:
    work, batch = _inherited
    return work(index, batch[index])


def _on_dask(work: _Work, pending: dict[int, Any], address: str, if_fatal: Any) -> _Running:
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        # The scheduler too unpickles each task. A lambda is pickled whole, so it runs without g3p.
        found = client.run(lambda: bool(find_spec("g3p")), on_error="ignore")
        if not (all(found.values()) and client.run_on_scheduler(lambda: bool(find_spec("g3p")))):
            raise G3PError(f"The Dask scheduler at {address}, or one of its workers, cannot import g3p.")
        if not client.nthreads():
            notice(f"The Dask scheduler at {address} has no workers yet; waiting for one.")
        # The function carries the data, so it travels once. As a task's result, unlike scattered data, it
        # outlives the worker that holds it. The lambdas keep Dask from looking for tasks in our values.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(lambda: work, key=f"g3p-data-{client.id}")
        submitted = {
            client.submit(lambda run, job=job: run(*job), shared, key=f"g3p-{client.id}-{job[0]}"): job[0]
            for job in pending.items()
        }
        yield None
        for future in as_completed(submitted, loop=client.loop):
            index = submitted.pop(future)
            if future.cancelled():
                raise G3PError(f"The connection to the Dask scheduler at {address} was lost.")
            killed = isinstance(future.exception(), KilledWorker)
            yield (index, _given_up(if_fatal)) if killed else future.result()


def _connect(address: str) -> Any:
    import asyncio

    try:
        from distributed import Client, Security, comm
    except ImportError as error:
        raise G3PError('A scheduler needs Dask, which is an extra: pip install "g3p[dask]"') from error

    async def greet() -> None:
        """A client's own timeout ends once the port is open, so another kind of server would hang it."""
        greeting = comm.connect(address, timeout=CONNECT_SECONDS, **Security().get_connection_args("client"))
        (await asyncio.wait_for(greeting, CONNECT_SECONDS)).abort()

    try:
        with futures.ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            thread.submit(asyncio.run, greet()).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise G3PError(f"No Dask scheduler answered at {address} in {CONNECT_SECONDS} seconds.") from error
    except ValueError as error:
        raise G3PError(f"{address!r} is not a scheduler's address, such as tcp://HOST:8786.") from error
