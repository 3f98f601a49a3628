"""Counting a model, and all that can be picked from it, on the bags that its search never saw."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from g3p.evaluation.same_choice import Folds
from g3p.metrics.answers import Answers, pooled
from g3p.metrics.counts import Counts
from g3p.models.card_model import Card
from g3p.models.front import pick_nearest
from g3p.models.labelled import Labelled
from g3p.models.model import Model, OneVsRestModel, members_of
from g3p.models.wording import unit
from g3p.records import replace

Choice = int | dict[str, float] | None


@dataclass(frozen=True)
class Census:
    """Merged answers, whose size does not grow with the bags."""

    found: Mapping[Hashable, Answers]
    ids: int

    @staticmethod
    def of(model: Model, choice: Choice, data: Labelled) -> "Census":
        found = {_key(each): data.answers(each).merged() for each in _asked_about(model, choice)}
        return Census(
            found, pd.Series(data.ids if data.counts is None else data.ids[data.counts > 0]).nunique()
        )

    def answers(self, model: Model) -> Answers:
        return self.found[_key(model)]

    def __add__(self, other: "Census") -> "Census":
        found = {key: pooled([each, other.found[key]]).merged() for key, each in self.found.items()}
        return Census(found, self.ids + other.ids)


def as_folds(model: Model, test: Census | Labelled) -> Folds:
    """One fold, whose model is the model itself."""
    bags = test.answers(model).tally.cases
    return Folds([model], [test], f"{bags:,} {unit(model)}s that the search never saw", very_model=True)


def in_proportion(model: Any, data: Labelled) -> Model:
    """The model with its training counts as they would be, had the sample not favoured a rare class."""
    if data.counts is None:
        return model
    if isinstance(model, OneVsRestModel):
        members: Any = tuple(in_proportion(member, data) for member in model.members)
        return replace(model, members=members)
    yes, no = (data.counts[data.target(model) == side].mean() for side in (True, False))

    def scaled(entry: Any) -> Any:
        old = entry.counts
        new = Counts(*(round(each) for each in (old.tp * yes, old.fp * no, old.tn * no, old.fn * yes)))
        cutoffs = {"cutoffs": tuple(map(scaled, entry.cutoffs))} if isinstance(entry, Card) else {}
        return replace(entry, counts=new, **cutoffs)

    return model.with_candidates(tuple(map(scaled, model.candidates)))


def _asked_about(model: Model, choice: Choice) -> Iterator[Model]:
    yield model
    if isinstance(choice, dict):
        yield pick_nearest(model, choice)
    for member in members_of(model):
        yield from map(member.at, range(len(member.candidates)))


def _key(model: Model) -> Hashable:
    """What tells apart the models of one front."""
    return tuple(
        (each.classes, getattr(each, "items", each.rules), getattr(each, "cutoff", None))
        for each in members_of(model)
    )
