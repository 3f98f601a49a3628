"""Learning from a sample of large data, and testing on the other cases.

A hash of the id decides which cases are sampled and which are held out, so all passes over the data agree.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from dd import label_key
from g3p.arrays import Array, Floats, Integers, Mask, pd
from g3p.data.bags import Bags
from g3p.data.ids import entities
from g3p.data.reading import Understood, read_like
from g3p.data.roles import Training
from g3p.errors import Findings, Held, notice, release
from g3p.evaluation.cross_validation import Choice, Folds
from g3p.large.budget import Workers
from g3p.large.parts import Hashes, Parts, among, hashed
from g3p.metrics.counts import Counts
from g3p.models.card_model import Card
from g3p.models.front import pick_nearest
from g3p.models.model import Model, OneVsRestModel, members_of
from g3p.models.wording import unit
from g3p.records import Record, replace
from g3p.report.results import columns_shown, labelled
from g3p.tasks import task_of, task_of_labels
from g3p.tasks.task import Labelled

_ALL = ""  # the one stratum of labels that have no classes
_MOST_SHARE = 0.8  # of a class, as in one of five folds
_ENOUGH_CASES = 100_000  # to place a threshold more finely than anyone would write it
_ENOUGH_HELD_OUT = 1000  # of a class, to give its rate to within 3 points at worst
_RARE_ROOM = 0.25  # of the sample, which is shared among the classes whatever their sizes


def strata_of(y: Array) -> Counter[str]:
    """The number of cases in each class."""
    task, counts = task_of_labels(y), Counter[str]()
    for label, size in task.class_sizes(task.encode(y)).items():
        counts[label_key(label)] += size
    return counts or Counter({_ALL: len(y)})


def strata_of_parts(parts: Parts, workers: Workers, told: Held | None = None) -> Counter[str]:
    counts = workers.run("Counting", lambda part: strata_of(parts.labels(part)[1]), parts.all, told)
    return sum(counts, Counter[str]())


def is_plentiful(strata: Mapping[str, int]) -> bool:
    """Whether the cases that one fold holds out would give an estimate that four more could add little to."""
    fewest = min(*strata.values(), sum(strata.values()) / 2)
    return round(fewest * (1 - _MOST_SHARE)) >= _ENOUGH_HELD_OUT


class Plan(Record):
    share: float  # of the ids, from which the sample comes; all the others are held out
    thinning: Mapping[str, int]  # of those, one in so many is taken of each class
    seed: int

    @classmethod
    def of(cls, strata: Mapping[str, int], seed: int, room: float = math.inf) -> Self:
        """For a sample of about `room` cases at most. A rare class is thinned less than the others."""
        total, room = sum(strata.values()), max(min(room, _ENOUGH_CASES), 1)
        if _ALL in strata:  # some parts may have had too few distinct numbers to tell
            strata = {_ALL: total}
        least = _RARE_ROOM * room / len(strata)
        shares = {key: min(max(room / total, least / count), _MOST_SHARE) for key, count in strata.items()}
        top = max(shares.values())
        return cls(top, {key: round(top / share) for key, share in shares.items()}, seed)

    def weights(self, ids: Array, y: Array) -> Integers:
        """How many cases each stands for in the sample, or 0. The cases of one id go together."""
        codes, labels = pd.factorize(y if max(self.thinning.values()) > 1 else np.zeros(len(y)))
        own = np.array([self.thinning.get(label_key(label), 1) for label in labels.tolist()], np.int64)
        thinning = pd.Series(own[codes]).groupby(ids).transform("min").to_numpy()
        return np.where(self._draws(ids) * thinning < self.share, thinning, 0)

    def held_out(self, ids: Array) -> Mask:
        """These have the classes in their true proportions, whatever the sample has."""
        return self._draws(ids) >= self.share

    def _draws(self, ids: Array) -> Floats:
        return pd.util.hash_array(hashed(entities(ids)) ^ np.uint64(self.seed)) / 2.0**64


class Sample(Record):
    """What goes with the cases that a search is given."""

    counts: Integers | None  # per case, how many it stands for; None if all stand for as many
    test: Callable[[Model, Choice], Folds | None]  # on the cases that are held out


def sample_in_memory(bags: Bags, y: Array, seed: int) -> tuple[Integers, Sample] | None:
    """The positions of a sample, if the cases are so many that the others can take the place of folds."""
    if not is_plentiful(strata := strata_of(y)):
        return None
    plan = Plan.of(strata, seed)
    weights, held = plan.weights(bags.ids, y), np.flatnonzero(plan.held_out(bags.ids))
    places = np.flatnonzero(weights)
    if not (strata_of(y[held]).keys() == strata_of(y[places]).keys() == strata.keys()):
        return None  # a few ids have all the cases

    def test(model: Model, _: Choice) -> Folds:
        cases = labelled(model, bags, y, columns_shown(model))
        return _as_folds(model, cases.subset(held).after(cases.subset(places)))

    return places, Sample(_uneven(weights[places]), test)


def sample_of_parts(parts: Parts, workers: Workers, seed: int) -> tuple[Understood, Sample]:
    strata = strata_of_parts(parts, workers, told := Held())
    release({key: each for key, each in told.items() if each})  # no sample can mend a fault of the whole
    plan = Plan.of(strata, seed, workers.budget.sample / parts.size * strata.total())

    def sampled(part: int) -> Hashes:
        ids, y = parts.labels(part)
        return parts.cases.hashes_of(ids[plan.weights(ids, y) > 0])

    taken = np.concatenate(list(workers.run("Sampling", sampled, parts.all)))
    workers.close()  # the search needs their memory
    found, held = parts.sample(among(taken))
    release({key: each for key, each in held.items() if not (each and key in told)})
    assert found.y is not None
    weights = plan.weights(found.bags.ids, found.y).clip(1)
    announce(len(weights), strata.total(), _uneven(weights), "The data does not fit in memory")

    def test(model: Model, choice: Choice) -> Folds | None:
        baseline = float(task_of(model).labelled(found.bags, found.y).actual.mean())
        count = partial(_tally_part, parts, plan, model, choice, baseline)
        total = sum(workers.run("Testing", count, parts.all), Findings()).counts
        workers.close()
        return _as_folds(model, SimpleNamespace(tally=lambda each: total[_key(each)])) if total else None

    return found, Sample(_uneven(weights), test)


def announce(taken: int, total: int, counts: Integers | None, why: str) -> None:
    favour = "" if counts is None else f" It favours the rare class, up to {counts.max():,} times."
    notice(f"{why}, so the search has a sample of {taken:,} of its {total:,} cases.{favour}")


def in_proportion(model: Any, data: Labelled) -> Model:
    """The model with its training counts as they would be, had the sample not favoured a rare class."""
    if data.weights is None:
        return model
    if isinstance(model, OneVsRestModel):
        members: Any = tuple(in_proportion(member, data) for member in model.members)
        return replace(model, members=members)
    yes, no = (data.weights[data.target(model) == side].mean() for side in (True, False))

    def scaled(entry: Any) -> Any:
        old = entry.counts
        new = Counts(*(round(each) for each in (old.tp * yes, old.fp * no, old.tn * no, old.fn * yes)))
        cutoffs = {"cutoffs": tuple(map(scaled, entry.cutoffs))} if isinstance(entry, Card) else {}
        return replace(entry, counts=new, **cutoffs)

    return model.with_candidates(tuple(map(scaled, model.candidates)))


def _uneven(weights: Integers) -> Integers | None:
    return weights if np.ptp(weights) else None


def _as_folds(model: Model, test: Any) -> Folds:
    """One fold, whose model is the model itself."""
    split = f"{test.tally(model).metrics.cases:,} {unit(model)}s that the search never saw"
    return Folds([model], [test], very_model=True, split=split)


def _tally_part(parts: Parts, plan: Plan, model: Model, choice: Choice, baseline: Any, part: int) -> Any:
    """The tallies of a model and of all that can be picked from it, which stand in for the cases."""
    needed = columns_shown(model)
    bags, y = read_like(Training.needed_by(model, needed), *parts.open(part), needed, need_labels=True)
    if y is None or not (held := plan.held_out(bags.ids)).any():
        return Findings()
    # Predicting for them all, and then counting only some, is quicker than gathering those.
    cases = replace(task_of(model).labelled(bags, y), weights=held.astype(np.int64), baseline=baseline)
    models = [model, *([pick_nearest(model, choice)] if isinstance(choice, dict) else [])]
    models += [member.at(index) for member in members_of(model) for index in range(len(member.candidates))]
    return Findings({_key(each): cases.tally(each) for each in models})


def _key(model: Model) -> Hashable:
    """What tells apart the models of one front."""
    return tuple((each.classes, each.terms, getattr(each, "cutoff", None)) for each in members_of(model))
