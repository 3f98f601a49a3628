"""Repeated cross-validation of several learners on the same folds."""

import logging
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from g3p.data.coercion import as_bags
from g3p.data.labels import positive_class
from g3p.errors import DataError, G3PError, G3PWarning
from g3p.evaluation.comparison import Comparison
from g3p.evaluation.estimators import for_bags, weight_parameter
from g3p.evaluation.fold import FOLD_COLUMNS, MEASURES, Examples, Scorer
from g3p.evaluation.learner_names import named_learners
from g3p.evaluation.saved_folds import SavedFolds
from g3p.evaluation.splits import Split, make_splits
from g3p.evaluation.study import Study
from g3p.learners.problem import Progress
from g3p.learners.targets import bag_weights, checked_labels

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

    study = Study(name, examples, estimators, splits, scorers)
    if store is not None:
        study.resume(SavedFolds(store))
    study.run(jobs, scheduler, progress)
    study.warn_of_troubles()
    return Comparison(study.table())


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
