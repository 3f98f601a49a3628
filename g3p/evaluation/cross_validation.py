"""Fitting learners to training folds: for a run's held-out estimate, and for a comparison of learners."""

import copy
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from numba.core.event import install_timer

from g3p.arrays import Array, Floats
from g3p.data.bags import Bags
from g3p.errors import G3PError, muted
from g3p.evaluation.splits import Split
from g3p.parallel import run_all


class Examples(NamedTuple):
    """What `fit` is given. The weights have no part in the metrics."""

    bags: Bags
    y: Array
    weights: Floats | None = None


class Trial(NamedTuple):
    """One learner on one fold."""

    learner: Any
    split: Split
    weight_keyword: str = "sample_weight"


class Outcome(NamedTuple):
    """What was kept of a finished trial, or the reason why it failed."""

    result: Any = None
    warnings: tuple[str, ...] = ()
    error: str = ""


Assess = Callable[[Any, Split, float], Any]  # from a fitted learner, its split and the fit's CPU seconds
Running = Generator[tuple[int, Outcome], None, None]


def cross_validate(examples: Examples, trials: Sequence[Trial], assess: Assess, **workers: Any) -> Running:
    """Start the trials, and give each one's index and outcome as it finishes. `workers` go to `run_all`."""
    died = Outcome(error="Its worker process died every time; it may be out of memory.")
    return run_all(partial(_run, examples, assess), trials, if_fatal=lambda: died, **workers)


def until_stopped(running: Running, progress: Any, done: int, planned: int) -> Iterator[tuple[int, Outcome]]:
    """The outcomes, until there are no more or `progress` returns True. The other trials are cancelled."""
    with closing(running):
        while not (progress and progress(done, planned)) and done < planned:
            yield next(running)
            done += 1


def _run(examples: Examples, assess: Assess, trial: Trial) -> Outcome:
    """This never raises, so one failed fold loses no other. Warnings are kept, to be given once for all."""
    learner, train = copy.deepcopy(trial.learner), trial.split.train
    bags, y = examples.bags[train], examples.y[train]
    weights = {} if examples.weights is None else {trial.weight_keyword: examples.weights[train]}
    if (y == y[0]).all():
        return Outcome(error="The training cases all have the same label.")
    try:
        with warnings.catch_warnings(record=True) as caught, muted():
            warnings.simplefilter("always", UserWarning)
            result = assess(learner, trial.split, cpu_seconds(lambda: learner.fit(bags, y, **weights)))
    except G3PError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    return Outcome(result, tuple(dict.fromkeys(str(each.message) for each in caught)))


def cpu_seconds(work: Callable[[], object]) -> float:
    """Run `work` and time it, less numba's compiling and loading, which only a process's first fit pays."""
    # A Dask worker runs several tasks on the threads of one process.
    clock = time.process_time if threading.current_thread() is threading.main_thread() else time.thread_time
    start, compiling = clock(), list[float]()
    with install_timer("numba:compiler_lock", compiling.append):
        work()
    return max(clock() - start - sum(compiling), 0.0)
