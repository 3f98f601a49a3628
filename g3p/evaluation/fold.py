"""One learner on one fold: fit on the training bags, measure on the test bags."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.errors import G3PError
from g3p.evaluation.estimators import class_codes, class_scores, model_size, seeded, weight_parameter
from g3p.evaluation.splits import Split
from g3p.evaluation.stopwatch import cpu_seconds
from g3p.metrics.counts import Confusion
from g3p.metrics.curves import auc

Scorer = Callable[[Any, Bags, NDArray[Any]], float]

RATES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "train_accuracy")
COSTS = ("size", "seconds")
MEASURES = (*RATES, *COSTS)
FOLD_COLUMNS = ("data", "learner", "repeat", "fold", "train_bags", "test_bags", "error")  # all but measures


@dataclass(frozen=True)
class Examples:
    bags: Bags
    y: NDArray[Any]
    classes: tuple[Label, ...]  # with two: the negative, then the positive
    weights: NDArray[np.float64] | None


@dataclass(frozen=True)
class Outcome:
    """The measures of a finished fold, or the reason why it failed."""

    measures: Mapping[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error: str | None = None


def run_fold(examples: Examples, scoring: Mapping[str, Scorer], task: tuple[Any, Split]) -> Outcome:
    """Never raises, so that one failed fold loses no other. Warnings are kept, to be given once for all."""
    estimator, split = task
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            measures = _measure(seeded(estimator, split.seed), examples, split, scoring)
    except G3PError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    return Outcome(measures, tuple(dict.fromkeys(str(warning.message) for warning in caught)))


def _measure(
    estimator: Any, examples: Examples, split: Split, scoring: Mapping[str, Scorer]
) -> dict[str, float]:
    train, test, classes = split.train, split.test, examples.classes
    train_bags, train_y = examples.bags[train], examples.y[train]
    test_bags, test_y = examples.bags[test], examples.y[test]
    if (train_y == train_y[0]).all():
        raise G3PError("The training bags are all of one class.")
    weights = {} if examples.weights is None else {str(weight_parameter(estimator)): examples.weights[train]}
    seconds = cpu_seconds(lambda: estimator.fit(train_bags, train_y, **weights))

    actual = class_codes(test_y, classes)
    confusion = Confusion.of(actual, class_codes(estimator.predict(test_bags), classes), len(classes))
    scores = class_scores(estimator, test_bags, classes)
    return {
        **{rate: getattr(confusion, rate) for rate in RATES[:4]},
        "auc": math.nan if scores is None else auc(actual, scores),
        "train_accuracy": float(np.mean(estimator.predict(train_bags) == train_y)),
        "size": float(model_size(estimator)),
        "seconds": seconds,
        **{name: float(scorer(estimator, test_bags, test_y)) for name, scorer in scoring.items()},
    }
