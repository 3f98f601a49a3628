"""Repeated cross-validation of several learners on the same folds."""

import logging
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from g3p.data.coercion import as_bags
from g3p.data.labels import positive_class
from g3p.errors import DataError, G3PError, G3PWarning
from g3p.evaluation import keys
from g3p.evaluation.comparison import FOLD_COLUMNS, Comparison
from g3p.evaluation.estimators import for_bags, weight_parameter
from g3p.evaluation.fold import MEASURES, Examples, Outcome, Scorer, run_fold
from g3p.evaluation.learner_names import named_learners
from g3p.evaluation.saved_folds import SavedFolds
from g3p.evaluation.splits import Split, make_splits
from g3p.learners.problem import Progress
from g3p.learners.targets import bag_weights, checked_labels
from g3p.parallel import run_all

logger = logging.getLogger(__name__)


@dataclass
class _Trial:
    learner: str
    estimator: Any
    split: Split
    key: str = ""
    outcome: Outcome | None = None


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
    sample_weight: Any = None,
    positive: Any = None,
    scoring: Mapping[str, Scorer] | None = None,
    name: str = "data",
    store: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate learners on the same stratified folds of bags, and test each against the first.

    `learners` is a list, or a dict from the names to show. A learner is a name with options, as in
    `"rule:generations=50"`, or any scikit-learn classifier; one that reads tables gets a `BagSummary`.
    `groups` (kept in one fold), `fold_ids` (your own split) and `sample_weight` (for fitting only) have a
    value per bag. `scoring` adds measures, each a function of the fitted estimator, the test bags and their
    labels. `name` is that of the data in the results.

    Folds are saved in the folder `store` as they finish, and are not run again. They run in `jobs` processes,
    or on the Dask cluster at `scheduler`, with the same results. `progress` is called with the folds done and
    planned, and ends the study with those done by returning True.
    """
    examples = _examples(X, y, sample_weight, positive)
    scorers = _checked_scoring(scoring or {})
    estimators = {label: _prepared(label, each, examples) for label, each in named_learners(learners).items()}
    splits = make_splits(
        examples.y, folds=folds, repeats=repeats, seed=seed, groups=groups, fold_ids=fold_ids
    )
    _remark_on(splits, examples, name)

    # Fold by fold, so that the learners of an unfinished study can still be paired.
    trials = [_Trial(label, estimator, split) for split in splits for label, estimator in estimators.items()]
    saved = None if store is None else SavedFolds(store)
    if saved:
        _recall(trials, saved, examples, scorers, name)
    waiting = [trial for trial in trials if trial.outcome is None]
    tasks = [(trial.estimator, trial.split) for trial in waiting]
    work = partial(run_fold, examples, scorers)
    with closing(run_all(work, tasks, jobs=jobs, scheduler=scheduler, if_fatal=_fatal)) as finished:
        done = len(trials) - len(waiting)
        while not (progress and progress(done, len(trials))) and (result := next(finished, None)):
            _record(waiting[result[0]], result[1], saved, name)
            done += 1
    _pass_on_troubles(trials, name)
    return Comparison(_table(sorted(trials, key=lambda t: list(estimators).index(t.learner)), name, scorers))


def _examples(X: Any, y: Any, sample_weight: Any, positive: Any) -> Examples:
    bags = as_bags(X)
    labels = checked_labels(y, len(bags))
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    bag_weights(labels, weights, None)  # refuses bad weights once, rather than in every fold
    classes = np.unique(labels).tolist()
    if len(classes) > 2:
        if positive is not None:
            raise DataError(f"positive={positive!r} needs two classes, but there are {len(classes)}.")
    else:
        given = bags.positive if positive is None and bags.positive in classes else positive
        chosen = positive_class(labels, given)
        classes.sort(key=lambda label: label == chosen)
    return Examples(bags, labels, tuple(classes), weights)


def _checked_scoring(scoring: Mapping[str, Scorer]) -> dict[str, Scorer]:
    for measure, scorer in scoring.items():
        if measure in (*MEASURES, *FOLD_COLUMNS):
            raise G3PError(f"The results already have a column {measure!r}; give the scorer another name.")
        if not callable(scorer):
            raise G3PError(f"The scorer {measure!r} must be a function of an estimator, bags and labels.")
    return dict(scoring)


def _prepared(label: str, estimator: Any, examples: Examples) -> Any:
    positive = examples.classes[1] if len(examples.classes) == 2 else None
    prepared = for_bags(estimator, examples.bags, positive)
    if examples.weights is not None and weight_parameter(prepared) is None:
        raise G3PError(f"The learner {label!r} cannot use bag weights: its fit takes no sample_weight.")
    return prepared


def _remark_on(splits: list[Split], examples: Examples, name: str) -> None:
    partial_folds = sum(len(set(examples.y[split.test])) < len(examples.classes) for split in splits)
    if partial_folds:
        logger.info(
            "%s: %d of the %d test folds lack a class. A rate is averaged over the folds that define it.",
            name,
            partial_folds,
            len(splits),
        )
    if splits[-1].repeat and len({split.test.tobytes() for split in splits}) <= splits[-1].fold + 1:
        warnings.warn(
            f"{name}: every repeat has the same folds, so repeats add little and the t-test overstates "
            "the evidence. Use one repeat.",
            G3PWarning,
            stacklevel=3,
        )


def _recall(
    trials: list[_Trial], saved: SavedFolds, examples: Examples, scorers: dict[str, Scorer], name: str
) -> None:
    data = keys.data_key(examples)
    estimators = {trial.learner: trial.estimator for trial in trials}
    learners = {label: keys.learner_key(estimator, scorers) for label, estimator in estimators.items()}
    for trial in trials:
        trial.key = keys.fold_key(data, learners[trial.learner], keys.split_key(trial.split))
        trial.outcome = saved.get(trial.key)
    if found := sum(trial.outcome is not None for trial in trials):
        logger.info(
            "%s: %d of the %d folds were saved earlier, and are not run again.", name, found, len(trials)
        )


def _fatal(task: object) -> Outcome:
    return Outcome(error="Its worker process died every time; it may be out of memory.")


def _record(trial: _Trial, outcome: Outcome, saved: SavedFolds | None, name: str) -> None:
    trial.outcome = outcome
    if saved and outcome.error is None:  # a failed fold is tried again by the next run
        saved.put(trial.key, outcome, _place(trial, name))


def _place(trial: _Trial, name: str) -> dict[str, str | int]:
    return {
        "data": name,
        "learner": trial.learner,
        "repeat": trial.split.repeat + 1,
        "fold": trial.split.fold + 1,
    }


def _pass_on_troubles(trials: list[_Trial], name: str) -> None:
    """Warn once of each failure and warning, with the number of folds that had it."""
    troubles: Counter[tuple[str, str, str]] = Counter()
    for trial in trials:
        outcome = trial.outcome or Outcome()
        troubles.update((trial.learner, "warned", text) for text in outcome.warnings)
        if outcome.error is not None:
            troubles[trial.learner, "failed", outcome.error] += 1
    planned = Counter(trial.learner for trial in trials)
    for (learner, verb, text), count in troubles.items():
        message = f"{name}: {learner} {verb} on {count} of {planned[learner]} folds. {text}"
        warnings.warn(message, G3PWarning, stacklevel=3)


def _table(trials: list[_Trial], name: str, scorers: dict[str, Scorer]) -> pd.DataFrame:
    rows = [
        {
            **_place(trial, name),
            "train_bags": len(trial.split.train),
            "test_bags": len(trial.split.test),
            **trial.outcome.measures,
            "error": trial.outcome.error or "",
        }
        for trial in trials
        if trial.outcome is not None
    ]
    measures = [*MEASURES, *scorers]
    table = pd.DataFrame(rows, columns=[*FOLD_COLUMNS[:-1], *measures, FOLD_COLUMNS[-1]])
    return table.astype(dict.fromkeys(measures, float))
