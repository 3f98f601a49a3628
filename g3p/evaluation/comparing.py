"""Repeated cross-validation of several learners on the same folds."""

import logging
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from g3p.data.bags import Bags
from g3p.data.coercion import as_bags
from g3p.data.labels import is_numeric, positive_class
from g3p.errors import DataError, G3PError, G3PWarning
from g3p.evaluation.comparison import Comparison
from g3p.evaluation.estimators import for_bags, weight_parameter
from g3p.evaluation.fold import FOLD_COLUMNS, Examples, Scorer
from g3p.evaluation.learner_names import labelled_learners, named_learners
from g3p.evaluation.objectives import Classes, Numbers
from g3p.evaluation.saved_folds import SavedFolds
from g3p.evaluation.splits import Split, make_splits
from g3p.evaluation.study import Study
from g3p.learners.problem import Progress
from g3p.learners.targets import bag_weights, checked_labels
from g3p.models.labelled import Labelled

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
    """Cross-validate learners on the same stratified folds of bags, and test each against the first.

    `learners` is a list, or a dict from the names to show. A learner is a name with options, as in
    `"rule:generations=50"`, or any scikit-learn classifier or regressor; one that reads tables gets a
    `BagSummary`. Cases that share an id stay in one fold, and `by_time` tests on the latest fifth alone.
    `groups` (kept in one fold), `fold_ids` (your own split) and `sample_weight` (for fitting only) have a
    value per bag. `scoring` adds measures, each a function of the fitted estimator, the test bags and their
    labels. `name` is that of the data in the results.

    Folds are saved in the folder `store` as they finish, and are not run again. They run in `jobs` processes,
    or on the Dask cluster at `scheduler`, with the same results. `progress` is called with the folds done and
    planned, and ends the study with those done by returning True.
    """
    given, bags = labelled_learners(learners), as_bags(X)
    numeric = _asks_for_numbers(list(given.values()), bags, y, positive)
    examples = _examples(bags, y, sample_weight, positive, numeric)
    scorers = _checked_scoring(scoring or {}, examples)
    named = named_learners(given, numeric=numeric)
    estimators = {label: _prepared(label, each, examples) for label, each in named.items()}
    design: dict[str, Any] = {"groups": groups, "fold_ids": fold_ids, "by_time": by_time, "seed": seed}
    strata = examples.objective.strata(examples.y)
    splits = make_splits(strata, folds=folds, repeats=repeats, bags=bags, **design)
    _remark_on(splits, examples, name)

    study = Study(name, examples, estimators, splits, scorers)
    if store is not None:
        study.resume(SavedFolds(store))
    study.run(jobs, scheduler, progress)
    study.warn_of_troubles()
    return Comparison(study.table())


def _asks_for_numbers(learners: list[Any], bags: Bags, y: Any, positive: Any) -> bool:
    """Estimators say so themselves, and a name serves whichever the labels are."""
    kinds = {is_regressor(each) for each in learners if isinstance(each, BaseEstimator)}
    if len(kinds) > 1:
        raise G3PError("Classifiers and regressors cannot be compared with each other.")
    if kinds or positive is not None or not is_numeric(y):
        return any(kinds)
    return bags.numeric_label or bool(np.any(np.asarray(y) % 1 > 0))


def _examples(bags: Bags, y: Any, sample_weight: Any, positive: Any, numeric: bool) -> Examples:
    if numeric:
        labels = Labelled.of(bags, y, ()).actual
    else:
        labels = checked_labels(y, len(bags), positive, numeric=bags.numeric_label)
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    bag_weights(labels, weights, None)  # refuses bad weights once, rather than in every fold
    if numeric:
        if positive is not None:
            raise DataError(f"positive={positive!r} is for classifiers, and these learners predict a number.")
        return Examples(bags, labels, Numbers(), weights)
    classes = np.unique(labels).tolist()
    if len(classes) > 2:
        if positive is not None:
            raise DataError(f"positive={positive!r} needs two classes, but there are {len(classes)}.")
    else:
        given = bags.positive if positive is None and bags.positive in classes else positive
        chosen = positive_class(labels, given)
        classes.sort(key=lambda label: label == chosen)
    return Examples(bags, labels, Classes(tuple(classes)), weights)


def _checked_scoring(scoring: Mapping[str, Scorer], examples: Examples) -> dict[str, Scorer]:
    for measure, scorer in scoring.items():
        if measure in (*examples.measures, *FOLD_COLUMNS):
            raise G3PError(f"The results already have a column {measure!r}; give the scorer another name.")
        if not callable(scorer):
            raise G3PError(f"The scorer {measure!r} must be a function of an estimator, bags and labels.")
    return dict(scoring)


def _prepared(label: str, estimator: Any, examples: Examples) -> Any:
    classes = examples.objective.classes
    positive = classes[1] if len(classes) == 2 else None
    prepared = for_bags(estimator, examples.bags, positive)
    if examples.weights is not None and weight_parameter(prepared) is None:
        raise G3PError(f"The learner {label!r} cannot use bag weights: its fit takes no sample_weight.")
    return prepared


def _remark_on(splits: list[Split], examples: Examples, name: str) -> None:
    n_classes = len(examples.objective.classes)
    partial_folds = sum(len(set(examples.y[split.test])) < n_classes for split in splits)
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
