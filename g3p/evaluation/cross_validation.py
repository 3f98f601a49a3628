"""Fitting estimators to training folds: for a run's held-out estimate, and for a comparison of learners."""

import threading
import time
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from g3p.data.bags import Bags
from g3p.errors import G3PError
from g3p.evaluation.splits import Split
from g3p.parallel import run_all
from g3p.runtime import muted


@dataclass(frozen=True)
class Examples:
    """What `fit` is given. The weights have no part in the metrics."""

    bags: Bags
    y: NDArray[Any]
    weights: NDArray[np.float64] | None = None


class Trial(NamedTuple):
    """One learner on one fold."""

    estimator: Any
    split: Split
    quiet: bool = True  # whether to hide its notices


@dataclass(frozen=True)
class Outcome:
    """The metrics or the model of a finished trial, or the reason why it failed."""

    measures: Mapping[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error: str | None = None
    model: Any = None


Assess = Callable[[Any, Split, float], Outcome]
"""Called in the worker, with the fitted estimator, its split, and the CPU seconds of the fit."""


def cross_validate(
    examples: Examples, trials: Sequence[Trial], assess: Assess, **workers: Any
) -> Generator[tuple[int, Outcome], None, None]:
    """Start the trials, and give each one's index and outcome as it finishes. `workers` go to `run_all`."""
    died = Outcome(error="Its worker process died every time; it may be out of memory.")
    return run_all(partial(_run, examples, assess), trials, if_fatal=lambda _: died, **workers)


def _run(examples: Examples, assess: Assess, trial: Trial) -> Outcome:
    """This never raises, so one failed fold loses no other. Warnings are kept, to be given once for all."""
    try:
        with warnings.catch_warnings(record=True) as caught, muted() if trial.quiet else nullcontext():
            warnings.simplefilter("always", UserWarning)
            outcome = assess(*_fit(examples, trial.estimator, trial.split))
    except G3PError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    heard = tuple(dict.fromkeys(str(each.message) for each in caught))
    return Outcome(outcome.measures, heard, model=outcome.model)


def _fit(examples: Examples, template: Any, split: Split) -> tuple[Any, Split, float]:
    """A copy of the estimator gets the fold's seed wherever it has none of its own."""
    estimator = clone(template).set_params(**dict.fromkeys(unset(template, "random_state"), split.seed))
    train = split.train
    bags, y = examples.bags[train], examples.y[train]
    if (y == y[0]).all():
        raise G3PError("The training cases all have the same label.")
    weights = {} if examples.weights is None else {str(weight_parameter(estimator)): examples.weights[train]}
    return estimator, split, cpu_seconds(lambda: estimator.fit(bags, y, **weights))


def unset(estimator: Any, name: str) -> list[str]:
    """The paths of the parameters of this name that are None, in an estimator and in its parts."""
    settings = estimator.get_params()
    return [path for path, value in settings.items() if path.rpartition("__")[2] == name and value is None]


def weight_parameter(estimator: Any) -> str | None:
    """The name under which `fit` takes the cases' weights, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (inner := weight_parameter(last)) and f"{step}__{inner}"
    takes_weights = has_fit_parameter(estimator, "sample_weight") or has_fit_parameter(estimator, "params")
    return "sample_weight" if takes_weights else None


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
