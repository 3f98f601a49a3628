"""A model's answers beside the truth, for classes or for numbers. All figures on data follow from these."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import log_loss

from g3p.metrics.counts import Confusion, positives
from g3p.metrics.curves import Floats, auc
from g3p.metrics.errors import Errors
from g3p.metrics.estimates import COVERAGE, HeldOut, HeldOutErrors
from g3p.metrics.intervals import margin
from g3p.records import replace

Calls = Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]
"""Yes-or-no questions about each bag: the truth, and the side to which the model leans."""


_MOST_DRAWN = 200_000


@dataclass(frozen=True, kw_only=True)
class _Answers:
    counts: NDArray[Any] | None = None  # per line, the bags that it stands for; None where each is one bag

    def merged(self) -> Self:
        """With like lines made one, which has their mean, so that any number of bags takes little room."""
        keys = self._likeness()
        counts = np.ones(len(keys[0]), np.int64) if self.counts is None else self.counts
        groups = np.zeros(len(kept := np.flatnonzero(counts)), np.intp)
        for key in keys:
            codes, distinct = pd.factorize(key[kept])
            groups = pd.factorize(groups * len(distinct) + codes)[0]
        arrays = {name: cells[kept] for name, cells in self._arrays().items() if name != "counts"}
        totals = np.bincount(groups, counts := counts[kept])
        firsts = np.searchsorted(np.maximum.accumulate(groups), np.arange(len(totals)))

        def mean(cells: NDArray[Any]) -> NDArray[Any]:
            if cells.ndim > 1:
                return np.column_stack(list(map(mean, cells.T)))
            if cells.dtype.kind != "f":
                return cells[firsts]
            gaps = np.bincount(groups, counts * (cells - cells[firsts][groups])) / totals
            return cells[firsts] + gaps

        return replace(self, counts=totals.astype(np.int64), **{k: mean(v) for k, v in arrays.items()})

    def drawn(self) -> Self:
        """With a line for each bag, or for an even sample of them, as a figure needs."""
        if self.counts is None:
            return self
        ends = np.cumsum(self.counts)
        count = min(round(ends[-1]), _MOST_DRAWN)
        lines = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        return replace(
            self, **{name: cells[lines] for name, cells in self._arrays().items()} | {"counts": None}
        )

    def _likeness(self) -> list[NDArray[Any]]:
        raise NotImplementedError

    def _arrays(self) -> dict[str, Any]:
        return {each.name: cells for each in fields(self) if np.ndim(cells := getattr(self, each.name))}


@dataclass(frozen=True)
class Decisions(_Answers):
    actual: NDArray[np.intp]  # per bag, the place of its class
    predicted: NDArray[np.intp]
    n_classes: int
    probabilities: Floats | None = None  # bags × classes
    totals: NDArray[np.int64] | None = None  # of a card's points

    @cached_property
    def tally(self) -> Confusion:
        return Confusion.of(self.actual, self.predicted, self.n_classes, self.counts)

    @cached_property
    def of_scores(self) -> dict[str, Any]:
        """The figures that need probabilities."""
        if self.probabilities is None:
            return {}
        loss = log_loss(
            self.actual, self.probabilities, labels=range(self.n_classes), sample_weight=self.counts
        )
        return {"auc": auc(self.actual, self.probabilities, self.counts), "log_loss": float(loss)}

    def calls(self) -> Calls:
        """A probability leans to yes if it is above the mean, as a rare class's may never reach a half."""
        for place in positives(self.n_classes):
            scores = None if self.probabilities is None else self.probabilities[:, place]
            said = (
                self.predicted == place
                if scores is None
                else scores > np.average(scores, weights=self.counts)
            )
            yield self.actual == place, said

    def estimate(self, folds: int, **about: Any) -> HeldOut:
        tally = self.tally
        return HeldOut(folds, tally.accuracy, tally.balanced_accuracy, tally.cells, **self.of_scores, **about)

    def _likeness(self) -> list[NDArray[Any]]:
        if self.totals is not None or self.probabilities is None:
            return [self.actual, self.predicted, *([] if self.totals is None else [self.totals])]
        return [self.actual, self.predicted, *_steps(self.probabilities, 64 / (self.n_classes - 1) ** 2).T]


@dataclass(frozen=True)
class Amounts(_Answers):
    actual: Floats
    predicted: Floats
    mean: Floats  # per bag, the answer of a model that knows only the mean

    @cached_property
    def tally(self) -> Errors:
        return replace(Errors.of(self.predicted, self.actual, self.counts, mean=self.mean), cases=self._cases)

    @property
    def mae_margin(self) -> float:
        return margin(np.abs(self.actual - self.predicted), self.counts)

    @property
    def interval(self) -> tuple[float, float]:
        """The errors that a further one falls between with a chance of `COVERAGE`, if there are enough."""
        beyond = max(math.floor(round((self._cases + 1) * (1 - COVERAGE) / 2, 9)), 1)
        low, high = self._ranked(self.actual - self.predicted, [beyond, self._cases + 1 - beyond])
        return float(low), float(high)

    def calls(self) -> Calls:
        middle = self._ranked(self.actual, [(self._cases + 1) // 2, self._cases // 2 + 1]).mean()
        above, below = self.actual > middle, self.actual < middle  # the rest join the smaller side
        truth = above if np.average(1.0 * above - below, weights=self.counts) >= 0 else ~below
        yield truth, self.predicted > np.average(self.predicted, weights=self.counts)

    def estimate(self, folds: int, **about: Any) -> HeldOutErrors:
        found = self.tally
        figures = found.cases, found.r2 or 0.0, found.mae, found.baseline_mae, self.mae_margin, self.interval
        return HeldOutErrors(folds, *figures, **about)

    @property
    def _cases(self) -> int:
        return len(self.actual) if self.counts is None else round(self.counts.sum())

    def _ranked(self, values: Floats, ranks: list[int]) -> Floats:
        """The values of the bags that have these ranks, from 1."""
        order = np.argsort(values)
        ends = np.arange(1, len(order) + 1) if self.counts is None else np.cumsum(self.counts[order])
        return values[order[np.searchsorted(ends, ranks)]]

    def _likeness(self) -> list[NDArray[Any]]:
        sides = self.actual - self.mean, self.actual - self.predicted
        return [*map(np.sign, sides), _steps(sides[0], 8), _steps(sides[1], 16)]


Answers = Decisions | Amounts


def pooled(folds: Sequence[Answers]) -> Answers:
    """The answers of all the folds, one after another."""
    arrays = [fold._arrays() for fold in folds]
    joined: dict[str, Any] = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
    return replace(folds[0], **joined)


def _steps(values: Floats, to_a_doubling: float) -> Floats:
    """Each magnitude's place on a logarithmic scale."""
    return np.floor(np.log2(np.abs(values).clip(1e-300)) * to_a_doubling)
