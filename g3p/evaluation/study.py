"""`compare`: repeated cross-validation of several learners on the same folds."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from g3p.arrays import Array
from g3p.data.bags import Bags, Examples
from g3p.data.ids import by_id
from g3p.data.labels import is_numeric
from g3p.data.reading import as_bags
from g3p.errors import DataError, G3PError, notice, warn
from g3p.evaluation.bag_summary import BagSummary
from g3p.evaluation.comparison import COSTS, FOLD_COLUMNS, Comparison
from g3p.evaluation.cross_validation import Outcome, Trial, cross_validate, until_stopped
from g3p.evaluation.learner_names import labelled_learners, parse_learner
from g3p.evaluation.saved_folds import SavedFolds, package_of
from g3p.evaluation.splits import Split, make_splits
from g3p.learners.problem import Progress
from g3p.tasks import classifier_task
from g3p.tasks.numeric import Numeric
from g3p.tasks.task import Labelled, Task, case_weights, checked_classes, checked_weights

Scorer = Callable[[Any, Bags, Array], float]
Fold = tuple[str, Split]  # a learner's name, and a split

# No tag tells an estimator of tables from one of bags: scikit-learn marks them all as taking a 2-D array.
_TABLE_PACKAGES = {"sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "scipy", "numpy", "builtins"}
_OUR_PACKAGES = {"g3p", "dd"}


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
    given, bags, scorers = labelled_learners(learners), as_bags(X), dict(scoring or {})
    y, sample_weight, groups, fold_ids = (by_id(bags, each) for each in (y, sample_weight, groups, fold_ids))
    sample_weight = bags.weights if sample_weight is None else sample_weight
    task, labels = _task_and_labels(list(given.values()), bags, y, positive)
    weights = checked_weights(sample_weight, bags)
    case_weights(labels, weights, None)  # bad weights are refused once, and not in every fold
    examples = Examples(bags, labels, None if sample_weight is None else weights)
    cases, measures = task.labelled(bags, labels), _measures(task, scorers)
    estimators = {label: _prepared(label, each, examples, task) for label, each in given.items()}
    design = {"seed": seed, "groups": groups, "fold_ids": fold_ids, "by_time": by_time}
    splits = make_splits(task.strata(cases.actual), folds=folds, repeats=repeats, bags=bags, **design)
    if splits[-1].repeat and len({split.test.tobytes() for split in splits}) <= splits[-1].fold + 1:
        notice(f"{name}: every repeat would have the same folds, so only one is run.")
        splits = [split for split in splits if not split.repeat]  # the t-test would take more for evidence

    # They run fold by fold, so that the learners of an unfinished study can still be paired.
    planned, outcomes = [(label, split) for split in splits for label in estimators], dict[Fold, Outcome]()
    if store is not None:
        saved = SavedFolds(Path(store), examples, task.classes, {x: (estimators[x], scorers) for x in given})
        outcomes = {fold: outcome for fold in planned if (outcome := saved.get(*fold, measures))}
    if outcomes:
        notice(f"{name}: {len(outcomes)} of the {len(planned)} folds were saved earlier.")
    waiting = [fold for fold in planned if fold not in outcomes]
    trials = [_trial(estimators[label], split) for label, split in waiting]
    measure = partial(_measured, cases, labels, scorers)
    running = cross_validate(examples, trials, measure, jobs=jobs, scheduler=scheduler)
    for index, outcome in until_stopped(running, progress, len(outcomes), len(planned)):
        outcomes[waiting[index]] = outcome
        if store is not None:
            saved.put(*waiting[index], outcome)

    rows = [_row(name, fold, outcomes[fold]) for fold in product(estimators, splits) if fold in outcomes]
    _warn_of_troubles(name, outcomes, len(splits))
    table = pd.DataFrame(rows, columns=[*FOLD_COLUMNS[:-1], *measures, FOLD_COLUMNS[-1]])
    return Comparison(table.astype(dict.fromkeys(measures, float)))


def _task_and_labels(learners: list[Any], bags: Bags, y: Any, positive: Any) -> tuple[Task, Array]:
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


def _prepared(label: str, learner: Any, examples: Examples, task: Task) -> Any:
    """An unfitted estimator that takes these bags, and whose positive class no fold can flip."""
    estimator = parse_learner(learner, task) if isinstance(learner, str) else clone(learner)
    for path, value in _settings(estimator, "grammar").items():
        if isinstance(value, str | Path) and Path(value).is_file():  # a worker may be in another folder
            estimator.set_params(**{path: str(Path(value).absolute())})
    undecided = [path for path, value in _settings(estimator, "positive").items() if value is None]
    if len(task.classes) == 2 and undecided:
        estimator.set_params(**{min(undecided, key=len): task.classes[1]})
    if examples.weights is not None and not _weight_keyword(estimator):
        raise G3PError(f"The learner {label!r} cannot use weights: its fit takes no sample_weight.")
    parts = [estimator, *(x for x in estimator.get_params().values() if hasattr(x, "fit") or callable(x))]
    packages, tabular = set(map(package_of, parts)), examples.bags.tabular
    if not (packages.isdisjoint(_OUR_PACKAGES) if tabular else packages <= _TABLE_PACKAGES):
        return estimator
    reads_columns = tabular and any(isinstance(part, ColumnTransformer) for part in parts)
    table = FunctionTransformer(Bags.to_frame) if reads_columns else BagSummary()
    return Pipeline([("table", table), ("learner", estimator)])


def _trial(estimator: Any, split: Split) -> Trial:
    """The estimator gets the fold's seed wherever it has none of its own."""
    seeds = {path: split.seed for path, own in _settings(estimator, "random_state").items() if own is None}
    return Trial(clone(estimator).set_params(**seeds), split, _weight_keyword(estimator))


def _settings(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, in an estimator and in its parts."""
    return {path: value for path, value in estimator.get_params().items() if path.rpartition("__")[2] == name}


def _weight_keyword(estimator: Any) -> str:
    """The name under which `fit` takes the cases' weights, if it takes them."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (inner := _weight_keyword(last)) and f"{step}__{inner}"
    takes_weights = has_fit_parameter(estimator, "sample_weight") or has_fit_parameter(estimator, "params")
    return "sample_weight" if takes_weights else ""


def _measures(task: Task, scorers: Mapping[str, Scorer]) -> list[str]:
    ours = [*task.COMPARED, f"train_{task.HEADLINE[0]}", *COSTS]
    for name, scorer in scorers.items():
        if name in (*ours, *FOLD_COLUMNS):
            raise G3PError(f"The results already have a column {name!r}; give the scorer another name.")
        if not callable(scorer):
            raise G3PError(f"The scorer {name!r} must be a function of an estimator, bags and labels.")
    return [*ours, *scorers]


def _measured(
    cases: Labelled, y: Array, scorers: Mapping[str, Scorer], fitted: Any, split: Split, seconds: float
) -> dict[str, float]:
    task, train = cases.task, cases.subset(split.train)
    test = cases.subset(split.test).after(train)
    found, fit = task.compared(fitted, test), task.compared(fitted, train)[task.HEADLINE[0]]
    figures = [*(found[name] for name in task.COMPARED), fit, _model_size(fitted), seconds]
    figures += [scorer(fitted, test.bags, y[split.test]) for scorer in scorers.values()]
    return dict(zip(_measures(task, scorers), map(float, figures), strict=True))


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


def _row(name: str, fold: Fold, outcome: Outcome) -> dict[str, Any]:
    learner, split = fold
    about = name, learner, split.repeat + 1, split.fold + 1, len(split.train), len(split.test), outcome.error
    return dict(zip(FOLD_COLUMNS, about, strict=True)) | (outcome.result or {})


def _warn_of_troubles(name: str, outcomes: Mapping[Fold, Outcome], folds: int) -> None:
    """Warn once of each failure and warning, with the number of folds that had it."""
    troubles = Counter[tuple[str, str, str]]()
    for (learner, _), outcome in outcomes.items():
        troubles.update((learner, "warned", text) for text in outcome.warnings)
        if outcome.error:
            troubles[learner, "failed", outcome.error] += 1
    for (learner, verb, text), count in troubles.items():
        warn(f"{name}: {learner} {verb} on {count} of {folds} folds. {text}")
