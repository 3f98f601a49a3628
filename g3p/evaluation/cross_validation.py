"""Fitting learners to training folds: for a comparison of learners, and for a run's held-out estimate."""

import copy
import math
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_timer

from g3p.data.bags import Examples
from g3p.errors import G3PError, counted, muted, notice
from g3p.evaluation.splits import Split, make_splits, units_of
from g3p.metrics.tallies import Estimate, added
from g3p.models.card_model import Cutoff, ScorecardModel
from g3p.models.front import pick, pick_nearest
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.parallel import cores, run_all
from g3p.records import replace
from g3p.report.results import Scored
from g3p.tasks import task_of, task_of_labels
from g3p.tasks.task import Labelled, Task

Choice = int | dict[str, float] | None  # what --pick asks for: an index, or constraints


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
    return run_all(partial(_run, examples, assess), trials, if_fatal=died, **workers)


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


class FoldFits:
    """Copies of a g3p learner, fitted to each training fold. With several `jobs`, the process forks.

    `design` goes to `make_splits`. Small data gets fewer `splits` than `folds`, or none, with a notice.
    """

    def __init__(self, learner: Any, data: Examples, jobs: int = 1, folds: int = 5, **design: Any) -> None:
        self._learner, self._data, self._cores = copy.copy(learner), data, cores(jobs)
        self._learner.n_jobs = 1
        self._running: Running | None = None
        self.splits = _splits(data, folds, design) if folds else []

    def begin(self) -> Running:
        """Start the fits beside the caller's own work, if there are cores for that."""
        if self._running is None:
            trials = [Trial(self._learner, split) for split in self.splits]
            # Five folds on two cores go as three and two, where two, two and one would leave a core idle.
            jobs = max(math.ceil(len(trials) / max(len(trials) // self._cores, 1)), self._cores)
            self._running = cross_validate(self._data, trials, lambda x, *_: x.model_, jobs=jobs, fork=True)
        return self._running

    def close(self) -> None:
        if self._running:
            self._running.close()

    def cases(self, task: Task, counts: Any = None) -> Iterator[tuple[Labelled, Labelled]]:
        """Each fold's training and test cases. In an uneven sample, each case stands for its `counts`."""
        cases = replace(task.labelled(self._data.bags, self._data.y), weights=counts)
        for split in self.splits:
            training = cases.subset(split.train)
            yield training, cases.subset(split.test).after(training)

    def wait(self, model: Model, progress: Any = None, counts: Any = None) -> "Folds | None":
        """The fitted folds, or None if there are none or `progress` asks to stop."""
        models = {}
        for index, outcome in until_stopped(self.begin(), progress, 0, len(self.splits)):
            if outcome.error:
                raise G3PError(outcome.error)
            models[index] = outcome.result
        if not models or len(models) < len(self.splits):
            return None
        tests, late = [test for _, test in self.cases(task_of(model), counts)], self.splits[0].late
        split = "" if late is None else f"the latest {counted(int(late.sum()), 'case')}"
        return Folds([models[index] for index in sorted(models)], tests, split=split)


def _splits(examples: Examples, folds: int, design: dict[str, Any]) -> list[Split]:
    task, (units, unit_name) = task_of_labels(examples.y), units_of(examples.bags.ids, design.get("groups"))
    actual = task.encode(examples.y)
    limits = {f"cases of the class {str(label)!r}": size for label, size in task.class_sizes(actual).items()}
    scarce, limit = min([*limits.items(), (unit_name, int(units.max() + 1))], key=lambda pair: pair[1])
    if limit < 2:
        notice(f"There is no held-out estimate: that needs at least 2 {scarce}.")
        return []
    if limit < folds and design.get("fold_ids") is None and not design.get("by_time"):
        notice(f"The held-out estimate uses {limit} folds, as there are only {limit} {scarce}.")
    splits = make_splits(task.strata(actual), folds=min(folds, limit), bags=examples.bags, **design)
    if any(len(np.unique(actual[split.train])) < max(len(task.classes), 2) for split in splits):
        notice("There is no held-out estimate: all the cases of one class lie in the same fold.")
        return []
    if not np.ptp(actual[np.concatenate([split.test for split in splits])]):
        notice("There is no held-out estimate: the cases to be held out all have the same label.")
        return []
    return splits


class Folds(Scored):
    """Each fold's model, and the cases that it never saw.

    A fold finds other rules than the whole data does, so it is the choice that is repeated and not the rule.
    Only the fold's training metrics decide what the same choice is.
    """

    split: str = ""  # as in an estimate

    def assess(self, model: Model, choice: Choice = None) -> tuple[Model, Scored]:
        """The model after any pick, with its own and its candidates' estimates; and its held-out cases."""
        model, folds = self._with_estimate(self._with_front(model)), self
        if isinstance(choice, int):
            folds, model = self._same_as(model, choice), pick(model, choice)
        elif choice is not None:  # each fold meets the constraints as well as it can
            picked, limits = pick(model, None, **choice), dict(choice)
            if limits.pop("cutoff", None) is not None:  # the folds' cards have points of their own
                limits["probability"] = float(picked.probability_at(picked.cutoff - 0.5))
            folds = replace(self, models=[pick_nearest(each, limits) for each in self.models])
            model = folds._with_estimate(picked)
        return model, folds

    def _with_front(self, model: Any) -> Any:
        """The model with an estimate for each of its candidates."""
        if isinstance(model, OneVsRestModel):
            members = []
            for label, member in zip(model.classes, model.members, strict=True):
                same = [each.members[each.classes.index(label)] for each in self.models]
                members.append(replace(self, models=same)._with_front(member))
            return replace(model, members=tuple(members))
        entries = []
        for index, entry in enumerate(model.candidates):
            folds = self._same_as(model, index)
            if isinstance(model, ScorecardModel):
                entry = replace(entry, cutoffs=folds._with_cutoffs(entry.cutoffs))
            entries.append(replace(entry, held_out=folds._estimate(model.at(index))))
        return model.with_candidates(tuple(entries))

    def _same_as(self, model: Model, index: int) -> "Folds":
        """Each fold's longest card or nearest rule that is no longer; for the model's own, its own."""
        if index == model.chosen:
            return self
        entry: Any = model.candidates[index]
        if not isinstance(model, RuleModel):
            limits: Any = {"max_variables": len(entry.variables)}
            return replace(self, models=[pick_nearest(each, limits) for each in self.models])
        same = []
        for fold, sizes, rates in self._fronts:
            gaps = np.linalg.norm(rates - _rates([entry]), axis=1)
            same.append(fold.at(int(np.where(sizes <= max(entry.size, sizes.min()), gaps, np.inf).argmin())))
        return replace(self, models=same)

    def _with_cutoffs(self, cutoffs: Sequence[Cutoff]) -> tuple[Cutoff, ...]:
        """Each stands for the cut-off of a fold's card that is nearest in sensitivity and specificity."""
        by_fold = []
        for card, test in zip(self.models, self.parts, strict=True):
            own = card.candidate.cutoffs
            nearest = np.linalg.norm(_rates(cutoffs)[:, None] - _rates(own), axis=2).argmin(axis=1)
            chances = card.probability_at([own[index].total for index in nearest])
            by_fold.append(test.tally(card).rankings[1].counts_at(chances))
        return tuple(replace(x, held_out=added(found)) for x, *found in zip(cutoffs, *by_fold, strict=True))

    def _with_estimate(self, model: Any) -> Model:
        """The model with these folds' estimate as its own, and as that of the candidate that it is."""
        estimate, entries, index = self._estimate(model), list(model.candidates), model.chosen
        if index is not None and model.training == entries[index].counts:  # no cut-off moved
            entries[index] = replace(entries[index], held_out=estimate)
        return replace(model.with_candidates(tuple(entries)), origin=replace(model.origin, held_out=estimate))

    def _estimate(self, model: Model) -> Estimate:
        used = Counter(name for each in self.models for name in _columns_read(each))
        columns = {name: used[name] for name in _columns_read(model)}
        about = {"split": self.split, "very_model": self.very_model, "columns": columns}
        return self.tally.estimate(len(self.parts), **about)

    @cached_property
    def _fronts(self) -> list[tuple[Any, Any, Any]]:
        """Each fold's model, with the sizes and the rates of its candidates."""
        return [(x, np.array([y.size for y in x.candidates]), _rates(x.candidates)) for x in self.models]


def _rates(entries: Sequence[Any]) -> Any:
    return np.array([(each.counts.sensitivity, each.counts.specificity) for each in entries])


def _columns_read(model: Model) -> list[str]:
    """With the time column, which a window or a recency reads without naming it."""
    timed = any(rule.condition.needs_time for rule in model.rules)
    times = [column.name for column in model.schema if column.kind == "time"] if timed else []
    return list(dict.fromkeys([*model.columns, *times]))
