"""One learner on one fold: fit on the training bags, measure on the test bags."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.errors import G3PError
from g3p.evaluation.estimators import model_size, seeded, weight_parameter
from g3p.evaluation.objectives import Classes, Objective
from g3p.evaluation.splits import Split
from g3p.evaluation.stopwatch import cpu_seconds

Scorer = Callable[[Any, Bags, NDArray[Any]], float]

RATES = Classes.MEASURES  # shown as percentages
COSTS = ("size", "seconds")
LOWER_IS_BETTER = ("mae", "baseline_mae", *COSTS)
FOLD_COLUMNS = ("data", "learner", "repeat", "fold", "train_bags", "test_bags", "error")  # all but measures


@dataclass(frozen=True)
class Examples:
    bags: Bags
    y: NDArray[Any]
    objective: Objective
    weights: NDArray[np.float64] | None

    @property
    def measures(self) -> tuple[str, ...]:
        return (*self.objective.MEASURES, *COSTS)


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
    train, test = split.train, split.test
    train_bags, train_y = examples.bags[train], examples.y[train]
    test_bags, test_y = examples.bags[test], examples.y[test]
    if (train_y == train_y[0]).all():
        raise G3PError("The training bags are all of one class.")
    weights = {} if examples.weights is None else {str(weight_parameter(estimator)): examples.weights[train]}
    seconds = cpu_seconds(lambda: estimator.fit(train_bags, train_y, **weights))

    figures = examples.objective.measure(estimator, (train_bags, train_y), (test_bags, test_y))
    measured = dict(zip(examples.measures, [*figures, float(model_size(estimator)), seconds], strict=True))
    return measured | {name: float(scorer(estimator, test_bags, test_y)) for name, scorer in scoring.items()}
