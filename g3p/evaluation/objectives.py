"""What is to be predicted, classes or numbers: all that cross-validation must know of the difference."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.errors import G3PError
from g3p.metrics.counts import Confusion
from g3p.metrics.curves import auc
from g3p.metrics.errors import Errors

_BANDS = 5


@dataclass(frozen=True)
class Classes:
    MEASURES = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "train_accuracy")
    classes: tuple[Label, ...]  # with two: the negative, then the positive

    def strata(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def measure(self, fitted: Any, train: tuple[Bags, Any], test: tuple[Bags, Any]) -> list[float]:
        bags, actual = test[0], self._places(test[1])
        found = Confusion.of(actual, self._places(fitted.predict(bags)), len(self.classes))
        scores = self._scores(fitted, bags)
        area = math.nan if scores is None else auc(actual, scores)
        fit = float(np.mean(fitted.predict(train[0]) == train[1]))
        return [found.accuracy, found.balanced_accuracy, found.sensitivity, found.specificity, area, fit]

    def _places(self, labels: Any) -> NDArray[np.intp]:
        places = {label: place for place, label in enumerate(self.classes)}
        try:
            return np.array([places[label] for label in np.asarray(labels).tolist()], dtype=np.intp)
        except KeyError as error:
            raise G3PError(f"{error.args[0]!r} is not one of the data's classes.") from None

    def _scores(self, fitted: Any, bags: Bags) -> NDArray[np.float64] | None:
        """Bags × classes, higher for a likelier class; None for a model that only says yes or no."""
        if hasattr(fitted, "predict_proba"):
            given = fitted.predict_proba(bags)
        elif hasattr(fitted, "decision_function"):
            margins = fitted.decision_function(bags)
            given = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        else:
            return None
        scores = np.zeros((len(bags), len(self.classes)))  # a class not trained on ranks no bag above another
        scores[:, self._places(fitted.classes_)] = given
        return scores


@dataclass(frozen=True)
class Numbers:
    MEASURES = ("r2", "mae", "baseline_mae", "train_r2")
    classes: tuple[Label, ...] = ()

    def strata(self, y: NDArray[Any]) -> NDArray[Any]:
        """Bands of equal size, from the lowest labels to the highest."""
        return (pd.Series(y).rank(method="first").to_numpy(np.intp) - 1) * _BANDS // len(y)

    def measure(self, fitted: Any, train: tuple[Bags, Any], test: tuple[Bags, Any]) -> list[float]:
        found, fit = (
            Errors.of(np.ravel(fitted.predict(X)), y, mean=train[1].mean()) for X, y in (test, train)
        )
        return [math.nan if x is None else x for x in (found.r2, found.mae, found.baseline_mae, fit.r2)]


Objective = Classes | Numbers
