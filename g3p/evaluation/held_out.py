"""A run's held-out estimate, for its model and for every candidate that can be picked from it.

A fold finds other rules than the whole data does, so it is the choice that is repeated and not the rule. Only
the fold's training metrics decide what the same choice is.
"""

import logging
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import clone

from g3p.data.bags import Bags
from g3p.data.table import counted
from g3p.errors import G3PError
from g3p.evaluation.cross_validation import Examples, Outcome, Trial, cross_validate
from g3p.evaluation.splits import Split, make_splits, unit_name, units_of
from g3p.learners.problem import Progress
from g3p.metrics.estimates import Estimate
from g3p.metrics.tallies import added
from g3p.models.card_model import Cutoff, ScorecardModel
from g3p.models.front import pick, pick_nearest
from g3p.models.model import Model, OneVsRestModel, RuleModel
from g3p.records import replace
from g3p.report.results import Scored
from g3p.tasks.lookup import task_of, task_of_labels
from g3p.tasks.task import Labelled

Choice = int | dict[str, float] | None  # what --pick asks for: an index, or constraints

logger = logging.getLogger(__name__)


def held_out_splits(bags: Bags, y: NDArray[Any], *, folds: int = 5, seed: int, **design: Any) -> list[Split]:
    """As many of the folds as the data allows, with a notice if that is fewer or none."""
    if folds == 0:
        return []
    task, units = task_of_labels(y), units_of(bags.ids, design.get("groups"))
    actual = task.encode(y)
    limits = {f"cases of the class {str(label)!r}": size for label, size in task.class_sizes(actual).items()}
    limits[unit_name(units, design.get("groups"))] = int(units.max() + 1)
    scarce, limit = min(limits.items(), key=lambda pair: pair[1])
    if limit < 2:
        logger.info("There is no held-out estimate: that needs at least 2 %s.", scarce)
        return []
    if limit < folds and design.get("fold_ids") is None and not design.get("by_time"):
        logger.info("The held-out estimate uses %d folds, as there are only %d %s.", limit, limit, scarce)
    strata = task.strata(actual)
    splits = make_splits(strata, folds=min(folds, limit), repeats=1, seed=seed, bags=bags, **design)
    if any(len(np.unique(actual[split.train])) < max(len(task.classes), 2) for split in splits):
        logger.info("There is no held-out estimate: all the cases of one class lie in the same fold.")
        return []
    if not np.ptp(actual[np.concatenate([split.test for split in splits])]):
        logger.info("There is no held-out estimate: the cases to be held out all have the same label.")
        return []
    return splits


class FoldFits:
    """Copies of a g3p estimator, fitted to each training fold. With several `jobs`, the process forks."""

    def __init__(self, estimator: Any, examples: Examples, splits: list[Split], jobs: int = 1) -> None:
        self._examples, self._splits, self._jobs = examples, splits, jobs
        self._template = clone(estimator).set_params(n_jobs=1)
        self._running: Generator[tuple[int, Outcome], None, None] | None = None

    def begin(self) -> Generator[tuple[int, Outcome], None, None]:
        """Start the fits beside the caller's own work, if there are cores for that."""
        if self._running is None:
            trials = [Trial(self._template, split) for split in self._splits]
            # Five folds on two cores go as three and two, where two, two and one would leave a core idle.
            rounds = max(len(trials) // effective_n_jobs(self._jobs), 1)
            jobs = -(-len(trials) // rounds)
            self._running = cross_validate(self._examples, trials, _keep_model, jobs=jobs, fork=True)
        return self._running

    def close(self) -> None:
        if self._running:
            self._running.close()

    def cases(self, model: Model, counts: Any = None) -> Iterator[tuple[Labelled, Labelled]]:
        """Each fold's training and test cases."""
        cases = replace(task_of(model).labelled(self._examples.bags, self._examples.y), weights=counts)
        for split in self._splits:
            yield (training := cases.subset(split.train)), cases.subset(split.test).after(training)

    def folds(self, model: Model, progress: Progress | None = None, counts: Any = None) -> "Folds | None":
        """Wait for the fits, or give None if `progress` asks to stop.

        In an uneven sample, `counts` has the number of cases that each stands for.
        """
        models, splits = dict[int, Model](), self._splits
        with closing(self.begin()) as finished:
            while not (progress and progress(len(models), len(splits))) and len(models) < len(splits):
                index, outcome = next(finished)
                if outcome.error is not None:
                    raise G3PError(outcome.error)
                models[index] = outcome.model
        if len(models) < len(splits):
            logger.info("There is no held-out estimate: it was interrupted.")
            return None
        tests = [test for _, test in self.cases(model, counts)]
        split = "" if (late := splits[0].late) is None else f"the latest {counted(int(late.sum()), 'case')}"
        return Folds([models[index] for index in range(len(splits))], tests, split)


def fit_folds(
    estimator: Any, bags: Bags, y: NDArray[Any], splits: list[Split], sample_weight: Any = None, **more: Any
) -> "Folds | None":
    """The folds of an estimator that is already fitted, each with its positive class."""
    classes = estimator.model_.classes
    template = clone(estimator).set_params(**({"positive": classes[1]} if len(classes) == 2 else {}))
    return FoldFits(template, Examples(bags, y, sample_weight), splits).folds(estimator.model_, **more)


def _keep_model(estimator: Any, split: Split, seconds: float) -> Outcome:
    return Outcome(model=estimator.model_)


class HeldOutCases(Protocol):
    def tally(self, model: Model) -> Any: ...


@dataclass(frozen=True)
class Folds:
    """Each fold's model, and the cases that it never saw."""

    models: Sequence[Any]
    tests: Sequence[HeldOutCases]
    split: str = ""  # as in an estimate
    very_model: bool = False

    def assess(self, model: Model, choice: Choice = None) -> tuple[Model, Scored]:
        """The model after any pick, with its own and its candidates' estimates; and its held-out cases."""
        model, folds = self._carried(self._with_front(model)), self
        if isinstance(choice, int):
            folds, model = self._same_as(model, choice), pick(model, choice)
        elif choice is not None:  # each fold meets the constraints as well as it can
            picked, limits = pick(model, None, **choice), dict(choice)
            if limits.pop("cutoff", None) is not None:  # the folds' cards have points of their own
                limits["probability"] = float(picked.probability_at(picked.cutoff - 0.5))
            folds = replace(self, models=[pick_nearest(each, limits) for each in self.models])
            model = folds._carried(picked)
        return model, folds._scored

    def _with_front(self, model: Any) -> Any:
        if isinstance(model, OneVsRestModel):
            members = [self._for_class(each)._with_front(each) for each in model.members]
            return replace(model, members=tuple(members))
        entries = []
        for index, entry in enumerate(model.candidates):
            folds, picked = self._same_as(model, index), model.at(index)
            if isinstance(picked, ScorecardModel):
                entry = replace(entry, cutoffs=folds._with_cutoffs(entry.cutoffs))
            entries.append(replace(entry, held_out=folds._estimate(picked)))
        return model.with_candidates(tuple(entries))

    def _for_class(self, member: Model) -> "Folds":
        return replace(
            self, models=[each.members[each.classes.index(member.classes[1])] for each in self.models]
        )

    def _same_as(self, model: Model, index: int) -> "Folds":
        """Each fold's longest card or nearest rule that is no longer; for the model's own, its own."""
        if index == model.chosen:
            return self
        entry: Any = model.candidates[index]
        if isinstance(model, RuleModel):
            same = [each.at(_nearest_rule(entry, each.candidates)) for each in self.models]
        else:
            same = [pick_nearest(each, {"max_variables": len(entry.variables)}) for each in self.models]
        return replace(self, models=same)

    def _with_cutoffs(self, cutoffs: Sequence[Cutoff]) -> tuple[Cutoff, ...]:
        """Each stands for the cut-off of a fold's card that is nearest in sensitivity and specificity."""
        by_fold = []
        for card, test in zip(self.models, self.tests, strict=True):
            own = card.candidate.cutoffs
            limits = [own[index].total for index in _nearest(cutoffs, own)]
            by_fold.append(test.tally(card).totals.counts_at(limits))
        return tuple(
            replace(each, held_out=added(found)) for each, *found in zip(cutoffs, *by_fold, strict=True)
        )

    def _carried(self, model: Any) -> Model:
        """The model with these folds' estimate as its own, and as that of the candidate that it is."""
        estimate, entries = self._estimate(model), list(model.candidates)
        index = model.chosen
        if index is not None and model.training == entries[index].counts:  # no cut-off moved
            entries[index] = replace(entries[index], held_out=estimate)
        return replace(model.with_candidates(tuple(entries)), origin=replace(model.origin, held_out=estimate))

    def _estimate(self, model: Model) -> Estimate:
        used = Counter(name for each in self.models for name in _columns_read(each))
        columns = {name: used[name] for name in _columns_read(model)}
        return self._scored.tally.estimate(
            len(self.tests), split=self.split, very_model=self.very_model, columns=columns
        )

    @cached_property
    def _scored(self) -> Scored:
        return Scored("held-out", self.models, self.tests)


def _nearest_rule(wanted: Any, candidates: Sequence[Any]) -> int:
    sizes = np.array([each.size for each in candidates])
    fitting = np.flatnonzero(sizes <= max(wanted.size, sizes.min()))
    return int(fitting[_nearest([wanted], [candidates[index] for index in fitting.tolist()])[0]])


def _nearest(wanted: Sequence[Any], offered: Sequence[Any]) -> NDArray[np.intp]:
    """For each that is wanted, the one on offer that is nearest in training sensitivity and specificity."""
    here, there = (
        np.array([(each.counts.sensitivity, each.counts.specificity) for each in side])
        for side in (wanted, offered)
    )
    return np.linalg.norm(here[:, None] - there, axis=2).argmin(axis=1)


def _columns_read(model: Model) -> list[str]:
    """With the time column, which a window or a recency reads without naming it."""
    timed = any(rule.condition.needs_time for rule in model.rules)
    times = [column.name for column in model.schema if timed and column.kind == "time"]
    return list(dict.fromkeys([*model.columns, *times]))
