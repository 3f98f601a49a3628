"""Held-out figures for all that can be picked: what the same choice scored in each fold.

A fold finds other rules than the whole data does, so it is the choice that is repeated and not the rule. Only
the fold's training figures decide what the same choice is.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, assert_never

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from g3p.metrics.answers import Answers, pooled
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import Estimate
from g3p.metrics.guessing import chance_of_guessing
from g3p.models.card_model import Card, Cutoff, NumericCard, ScorecardModel
from g3p.models.front import pick, pick_nearest
from g3p.models.model import Candidate, Model, OneVsRestModel
from g3p.records import replace


class Test(Protocol):
    """Bags that are held out."""

    @property
    def ids(self) -> Any:
        """Per bag; or just their number, if the answers are merged."""

    def answers(self, model: Model) -> Any: ...


@dataclass(frozen=True)
class Folds:
    """Each fold's model, and the bags that it never saw."""

    models: Sequence[Any]
    tests: Sequence[Test]
    split: str = ""  # as in an estimate
    very_model: bool = False

    def assess(self, model: Model, choice: int | dict[str, float] | None = None) -> tuple[Model, Answers]:
        """The model after any pick, with its own and its candidates' estimates; and its held-out answers."""
        model, folds = self._carried(self._with_front(model)), self
        if isinstance(choice, int):
            folds, model = self._same_as(model, choice), pick(model, choice)
        elif choice is not None:  # each fold meets the needs as well as it can
            folds = replace(self, models=[pick_nearest(each, choice) for each in self.models])
            model = folds._carried(pick(model, None, **choice))
        return model, pooled(folds._answers)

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
        """For the model's own choice, a fold's own; else its longest card or nearest rule, no longer."""
        if index == model.chosen:
            return self
        match entry := model.candidates[index]:
            case Candidate():
                same = [each.at(_nearest_rule(entry, each.candidates)) for each in self.models]
            case Card() | NumericCard():
                same = [pick_nearest(each, {"max_size": entry.size}) for each in self.models]
            case _:
                assert_never(entry)
        return replace(self, models=same)

    def _with_cutoffs(self, cutoffs: Sequence[Cutoff]) -> tuple[Cutoff, ...]:
        """Each stands for the cut-off of a fold's card that is nearest in sensitivity and specificity."""
        found = np.zeros((len(cutoffs), 4), np.int64)
        for card, test in zip(self.models, self.tests, strict=True):
            own = card.candidate.cutoffs
            limits = np.array([each.total for each in own])[_nearest(cutoffs, own)]
            said = test.answers(card)
            totals, places = np.unique(said.totals, return_inverse=True)
            sides = np.bincount(2 * places + said.actual, said.counts, 2 * len(totals)).reshape(-1, 2)
            below = np.vstack([[0, 0], sides.cumsum(axis=0)]).astype(np.int64)
            (tn, fn), (negatives, positives) = below[np.searchsorted(totals, limits)].T, below[-1]
            found += np.column_stack([positives - fn, negatives - tn, tn, fn])
        return tuple(
            replace(each, held_out=Counts(*row)) for each, row in zip(cutoffs, found.tolist(), strict=True)
        )

    def _carried(self, model: Any) -> Model:
        """The model with these folds' estimate as its own, and as that of the candidate that it is."""
        estimate, entries = self._estimate(model), list(model.candidates)
        index = model.chosen
        if index is not None and model.training == entries[index].counts:  # no cut-off moved
            entries[index] = replace(entries[index], held_out=estimate)
        return replace(model.with_candidates(tuple(entries)), origin=replace(model.origin, held_out=estimate))

    def _estimate(self, model: Model) -> Estimate:
        used = Counter(name for each in self.models for name in each.columns)
        each_ids = [test.ids for test in self.tests]
        ids = pd.factorize(np.concatenate(each_ids))[0] if np.ndim(each_ids[0]) else sum(each_ids)
        return pooled(self._answers).estimate(
            len(self.tests),
            split=self.split,
            very_model=self.very_model,
            p_value=chance_of_guessing(self._answers, ids),
            columns={name: used[name] for name in model.columns},
        )

    @cached_property
    def _answers(self) -> list[Answers]:
        return [test.answers(each) for each, test in zip(self.models, self.tests, strict=True)]


def _nearest_rule(wanted: Any, candidates: Sequence[Any]) -> int:
    sizes = np.array([each.size for each in candidates])
    fitting = np.flatnonzero(sizes <= max(wanted.size, sizes.min()))
    return int(fitting[_nearest([wanted], [candidates[index] for index in fitting.tolist()])[0]])


def _nearest(wanted: Sequence[Any], offered: Sequence[Any]) -> NDArray[np.intp]:
    """For each that is wanted, the one on offer that is nearest in training sensitivity and specificity."""
    points = (
        [(each.counts.sensitivity, each.counts.specificity) for each in side] for side in (wanted, offered)
    )
    return cdist(*points).argmin(axis=1)
