"""Rules for the first population, of kinds that evolution would seldom stumble on."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from g3p.arrays import Floats
from g3p.grammar.primitives import Tree
from g3p.grammar.samplers import Detail, Thresholds, events, mostly_small
from g3p.rules.conditions import And, Condition, Followed, Quantified, explicit
from g3p.rules.editing import denied
from g3p.rules.values import Field, table_name
from g3p.search.local_search import LocalSearch
from g3p.search.scoring import BREVITY, Programs, Space


def starting_rules(space: Space) -> list[Tree]:
    """The best computed value of each alternative, and the best pairs and bursts of common events.

    Where only order or timing tells the classes apart, no part of the right rule scores above chance.
    """
    groups = (each for table in space.candidates.tables for each in _sequences(space, table))
    sequences = list(islice(_best_of_each(space, groups), space.settings.shortlist))
    best = (each.condition() for each in sequences[: space.settings.extended])
    tuned = (space.language.derive(LocalSearch(space).tuned(each, partial(_lead, space))) for each in best)
    return [*_best_of_each(space, _values(space)), *sequences, *filter(None, tuned)]


def _lead(space: Space, programs: Programs) -> Floats:
    """How far each is above chance."""
    return space.scorer.points(programs)[:, :BREVITY].sum(axis=1) - 1


def _best_of_each(space: Space, groups: Iterable[list[Condition]]) -> Iterator[Tree]:
    """Best first, and as it is or denied, whichever speaks for the positive class."""
    trials, seen = [(number, each) for number, group in enumerate(groups) for each in group], set[int]()
    leads = _lead(space, space.scorer.compile(each for _, each in trials))
    for place in np.argsort(-np.abs(leads), kind="stable").tolist():
        number, trial = trials[place]
        found = None if number in seen else trial if leads[place] > 0 else denied(trial)
        if tree := found and space.language.derive(found):
            seen.add(number)
            yield tree


def _values(space: Space) -> Iterator[list[Condition]]:
    """For each alternative that computes a value, thresholds on the values that are most relevant."""
    candidates = space.candidates
    for sampler in (maker.sampler for maker in space.language.makers):
        if isinstance(sampler, Thresholds) and not isinstance(sampler.template.value, Field):
            leaves = sampler.listed(Detail(), sampler.things[: space.settings.leads])
            yield leaves if candidates.tabular else [explicit(each, candidates.features) for each in leaves]


def _sequences(space: Space, table: str) -> Iterator[list[Any]]:
    """For each pair of events its delays, and for each event its bursts, where the grammar has them."""
    settings, some = space.settings, partial(Quantified, "some", table=table_name(table))
    options: list[Any] = [each for each in space.language.options.values() if each.table == table]
    count = round(settings.events / math.sqrt(len(space.candidates.tables)))  # as many pairs in all
    if not count or not any(each.kind in ("followed", "within") for each in options):
        return
    common = events((each.sampler for each in options if each.kind == "row"), count, settings.rarity)
    # A threshold holds of many rows, so it is slow to try, and it seldom marks an event.
    spare = [each for each in common if each.thresholds][count // 3 :]
    common = [each for each in common if each not in spare]

    def delays(count: int) -> list[Any]:
        samplers = (each.sampler for each in options if each.kind == "within")
        return [delay for sampler in samplers for delay in sampler.listed(Detail(spans=count))]

    if any(each.kind == "followed" for each in options):
        tried = [None, *delays(3)]
        yield from ([some(Followed(x, y, each)) for each in tried] for x, y in product(common, repeat=2))
    # Two events on one row are tried too, or a sequence would be taken for that.
    yield from ([some(And(pair))] for pair in combinations(common, 2))
    if any(each.kind in ("count", "most") and "within" in each.settings for each in options):
        bursts = list(product(mostly_small(space.candidates.amounts("count", table), 8), delays(6)))
        for event in [None, *common]:
            yield [Quantified("count", event, n, None, delay, table_name(table)) for n, delay in bursts]
