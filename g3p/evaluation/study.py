"""`compare`: repeated cross-validation of several learners on the same folds."""

import logging
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from g3p.data.bags import Bags
from g3p.data.class_names import is_numeric
from g3p.data.ids import by_id
from g3p.data.reading import as_bags
from g3p.errors import DataError, G3PError, G3PWarning
from g3p.evaluation.bag_summary import BagSummary
from g3p.evaluation.comparison import COSTS, FOLD_COLUMNS, Comparison
from g3p.evaluation.cross_validation import Examples, Outcome, Trial, cross_validate, unset, weight_parameter
from g3p.evaluation.learner_names import labelled_learners, named_learners
from g3p.evaluation.saved_folds import SavedFolds, data_key, fold_key, learner_key, package_of
from g3p.evaluation.splits import Split, make_splits
from g3p.learners.problem import Progress
from g3p.tasks.classification import case_weights, checked_classes
from g3p.tasks.lookup import classifier_task
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Labelled, Task

Scorer = Callable[[Any, Bags, NDArray[Any]], float]

# No tag tells an estimator of tables from one of bags: scikit-learn marks them all as taking a 2-D array.
_TABLE_PACKAGES = {"sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "scipy", "numpy", "builtins"}
_OUR_PACKAGES = {"g3p", "dd"}

logger = logging.getLogger(__name__)


def compare(
    learners: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    *,
    folds: int = 10,
    repeats: int = 5,
    seed: int = 0,
    groups: Any = None,
    fold_ids: Any = None,
    by_time: bool = False,
    sample_weight: Any = None,
    positive: Any = None,
    scoring: Mapping[str, Scorer] | None = None,
    name: str = "data",
    store: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate learners on the same stratified folds, and test each against the first.

    `learners` is a list, or a dict from the names to show. A learner is a name with options, as in
    `"rule:generations=50"`, or any scikit-learn classifier or regressor; one that reads tables gets a
    `BagSummary`. Cases that share an id stay in one fold, and `by_time` tests on the latest fifth alone.
    `groups` (kept in one fold), `fold_ids` (your own split) and `sample_weight` (for fitting only) have a
    value per case. `scoring` adds metrics, each a function of the fitted estimator, the test cases and their
    labels. `name` is that of the data in the results.

    Folds are saved in the folder `store` as they finish, and are not run again. They run in `jobs` processes,
    or on the Dask cluster at `scheduler`, with the same results. `progress` is called with the folds done and
    planned, and ends the study with those done by returning True.
    """
    given, bags = labelled_learners(learners), as_bags(X)
    y, sample_weight, groups, fold_ids = (by_id(bags, each) for each in (y, sample_weight, groups, fold_ids))
    task, labels = _task_and_labels(list(given.values()), bags, y, positive)
    examples = Examples(bags, labels, None if sample_weight is None else np.asarray(sample_weight, float))
    case_weights(labels, examples.weights, None)  # bad weights are refused once, and not in every fold
    estimators = {
        label: _prepared(label, each, examples, task) for label, each in named_learners(given, task).items()
    }
    cases, design = task.labelled(bags, labels), {"groups": groups, "fold_ids": fold_ids, "by_time": by_time}
    splits = make_splits(
        task.strata(cases.actual), folds=folds, repeats=repeats, seed=seed, bags=bags, **design
    )
    study = _Study(name, examples, cases, estimators, _reviewed(splits, cases, name), dict(scoring or {}))
    if store is not None:
        study.resume(SavedFolds(store))
    study.run(progress, jobs=jobs, scheduler=scheduler)
    study.warn_of_troubles()
    return Comparison(study.table())


def _task_and_labels(learners: list[Any], bags: Bags, y: Any, positive: Any) -> tuple[Task, NDArray[Any]]:
    """Estimators say what they predict, and a learner's name serves whichever the labels are."""
    regressors = {is_regressor(each) for each in learners if isinstance(each, BaseEstimator)}
    if len(regressors) > 1:
        raise G3PError("Classifiers and regressors cannot be compared with each other.")
    if not regressors and positive is None and is_numeric(y):
        regressors = {bags.numeric_label or bool(np.any(np.asarray(y) % 1 > 0))}
    if not any(regressors):
        labels = checked_classes(y, bags, positive)
        return classifier_task(bags, labels, positive), labels
    if positive is not None:
        raise DataError(f"positive={positive!r} is for classifiers, and these learners predict a number.")
    return Numeric(), Numeric().labelled(bags, y).actual


def _prepared(label: str, estimator: Any, examples: Examples, task: Task) -> Any:
    """An unfitted copy that takes these bags, and whose positive class no fold can flip."""
    estimator, tabular = clone(estimator), examples.bags.tabular
    for path, value in estimator.get_params().items():  # a worker may be in another folder
        if path.rpartition("__")[2] == "grammar" and isinstance(value, str | Path) and Path(value).is_file():
            estimator.set_params(**{path: str(Path(value).absolute())})
    if len(task.classes) == 2 and (undecided := unset(estimator, "positive")):
        estimator.set_params(**{min(undecided, key=len): task.classes[1]})
    if examples.weights is not None and weight_parameter(estimator) is None:
        raise G3PError(f"The learner {label!r} cannot use weights: its fit takes no sample_weight.")
    parts = [estimator, *(x for x in estimator.get_params().values() if hasattr(x, "fit") or callable(x))]
    packages = set(map(package_of, parts))
    if not (packages.isdisjoint(_OUR_PACKAGES) if tabular else packages <= _TABLE_PACKAGES):
        return estimator
    reads_columns = tabular and any(isinstance(part, ColumnTransformer) for part in parts)
    table = FunctionTransformer(Bags.to_frame) if reads_columns else BagSummary()
    return Pipeline([("table", table), ("learner", estimator)])


def _reviewed(splits: list[Split], cases: Labelled, name: str) -> list[Split]:
    """Repeats of the very same folds are dropped, since the t-test would take them for more evidence."""
    if splits[-1].repeat and len({split.test.tobytes() for split in splits}) <= splits[-1].fold + 1:
        logger.info("%s: every repeat would have the same folds, so only one is run.", name)
        splits = [split for split in splits if not split.repeat]
    if lacking := sum(0 in cases.task.class_sizes(cases.actual[each.test]).values() for each in splits):
        logger.info(
            f"{name}: {lacking} of the {len(splits)} test folds lack a class. A rate is averaged over the "
            "folds that define it."
        )
    return splits


def _measure(
    cases: Labelled, y: NDArray[Any], scorers: Mapping[str, Scorer], fitted: Any, split: Split, seconds: float
) -> Outcome:
    task, train = cases.task, cases.subset(split.train)
    test = cases.subset(split.test).after(train)
    found, fit = task.compared(fitted, test), task.compared(fitted, train)[task.HEADLINE[0]]
    figures = [*(found[name] for name in task.COMPARED), fit, _model_size(fitted), seconds]
    figures += [scorer(fitted, test.bags, y[split.test]) for scorer in scorers.values()]
    return Outcome(dict(zip([*_measures(task), *scorers], map(float, figures), strict=True)))


def _measures(task: Task) -> tuple[str, ...]:
    return *task.COMPARED, f"train_{task.HEADLINE[0]}", *COSTS


def _model_size(fitted: Any) -> float:
    """Comparisons and terms: a tree has one for each split. NaN for a model that has no such parts."""
    if isinstance(fitted, Pipeline):
        return _model_size(fitted[-1])
    if hasattr(fitted, "best_estimator_"):
        return _model_size(fitted.best_estimator_)
    if package_of(getattr(fitted, "model_", None)) == "g3p":
        return fitted.model_.size
    if hasattr(fitted, "tree_"):
        return fitted.tree_.node_count // 2
    if hasattr(fitted, "estimators_"):
        rows = (row if isinstance(row, np.ndarray) else [row] for row in fitted.estimators_)
        return sum(_model_size(member) for row in rows for member in row)
    return math.nan


@dataclass
class _Entry:
    learner: str
    split: Split
    key: str | None = None  # None for a fold that is not to be saved
    outcome: Outcome | None = None


@dataclass
class _Study:
    """Every learner on every fold of one data set."""

    name: str
    examples: Examples
    cases: Labelled
    estimators: Mapping[str, Any]
    splits: list[Split]
    scorers: Mapping[str, Scorer]
    saved: SavedFolds | None = None

    def __post_init__(self) -> None:
        for measure, scorer in self.scorers.items():
            if measure in (*_measures(self.cases.task), *FOLD_COLUMNS):
                raise G3PError(
                    f"The results already have a column {measure!r}; give the scorer another name."
                )
            if not callable(scorer):
                raise G3PError(f"The scorer {measure!r} must be a function of an estimator, bags and labels.")
        # They run fold by fold, so that the learners of an unfinished study can still be paired.
        self._entries = [_Entry(learner, split) for split in self.splits for learner in self.estimators]

    def resume(self, saved: SavedFolds) -> None:
        """Take the folds that are saved, and save the others there as they finish."""
        self.saved, data = saved, data_key(self.examples, self.cases.task.classes)
        self._keys = {learner: learner_key(each, self.scorers) for learner, each in self.estimators.items()}
        for learner in (learner for learner, key in self._keys.items() if key is None):
            logger.info("The folds of %s are not saved, as a change to its code could not be seen.", learner)
        for entry in self._entries:
            if key := self._keys[entry.learner]:
                entry.key = fold_key(data, key, entry.split)
                entry.outcome = saved.get(entry.key, _measures(self.cases.task))
        if found := len(self._finished()):
            logger.info("%s: %d of the %d folds were saved earlier.", self.name, found, len(self._entries))

    def run(self, progress: Progress | None, **workers: Any) -> None:
        waiting, planned = [entry for entry in self._entries if entry.outcome is None], len(self._entries)
        trials = [
            Trial(self.estimators[entry.learner], entry.split, quiet=place >= len(self.estimators))
            for place, entry in enumerate(waiting)
        ]
        measure = partial(_measure, self.cases, self.examples.y, self.scorers)
        with closing(cross_validate(self.examples, trials, measure, **workers)) as finished:
            for done in range(planned - len(waiting), planned + 1):
                if (progress and progress(done, planned)) or done == planned:
                    break
                index, outcome = next(finished)
                self._record(waiting[index], outcome)

    def warn_of_troubles(self) -> None:
        """Warn once of each failure and warning, with the number of folds that had it."""
        troubles: Counter[tuple[str, str, str]] = Counter()
        for entry, outcome in self._finished():
            troubles.update((entry.learner, "warned", text) for text in outcome.warnings)
            if outcome.error is not None:
                troubles[entry.learner, "failed", outcome.error] += 1
        for (learner, verb, text), count in troubles.items():
            message = f"{self.name}: {learner} {verb} on {count} of {len(self.splits)} folds. {text}"
            warnings.warn(message, G3PWarning, stacklevel=3)

    def table(self) -> pd.DataFrame:
        """A row for each fold that was run, learner by learner."""
        order = list(self.estimators)
        rows = [
            self._place(entry)
            | {"train_bags": len(entry.split.train), "test_bags": len(entry.split.test)}
            | {**outcome.measures, "error": outcome.error or ""}
            for entry, outcome in sorted(self._finished(), key=lambda pair: order.index(pair[0].learner))
        ]
        measures = [*_measures(self.cases.task), *self.scorers]
        table = pd.DataFrame(rows, columns=[*FOLD_COLUMNS[:-1], *measures, FOLD_COLUMNS[-1]])
        return table.astype(dict.fromkeys(measures, float))

    def _record(self, entry: _Entry, outcome: Outcome) -> None:
        """A failed fold is not saved, so that the next run tries it again."""
        entry.outcome = outcome
        if self.saved is None or entry.key is None or outcome.error is not None:
            return
        if learner_key(self.estimators[entry.learner], self.scorers) != self._keys[entry.learner]:
            raise G3PError(f"The grammar or code of {entry.learner} changed during the study. Run it again.")
        self.saved.put(entry.key, outcome, self._place(entry))

    def _finished(self) -> list[tuple[_Entry, Outcome]]:
        return [(entry, entry.outcome) for entry in self._entries if entry.outcome is not None]

    def _place(self, entry: _Entry) -> dict[str, Any]:
        repeat, fold = entry.split.repeat + 1, entry.split.fold + 1
        return {"data": self.name, "learner": entry.learner, "repeat": repeat, "fold": fold}
