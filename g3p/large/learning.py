"""Learning from a sample of large data, and testing on the rest."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.reading import Training, Understood, read_labels, read_like, understand
from g3p.evaluation.same_choice import Folds
from g3p.large.budget import Budget
from g3p.large.census import Census, Choice, as_folds
from g3p.large.parts import Parts, hashed
from g3p.large.sample import Plan, is_plentiful, strata_of
from g3p.large.workers import Workers
from g3p.models.labelled import Labelled
from g3p.models.model import Model
from g3p.records import replace
from g3p.report.subject import columns_shown, labelled

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """What goes with the bags that a search is given."""

    counts: NDArray[np.int64] | None  # per bag, how many it stands for; None if all stand for as many
    test: Callable[[Model, Choice], Folds | None]  # on the bags that are held out


def sample_in_memory(bags: Bags, y: NDArray[Any], seed: int) -> tuple[NDArray[np.intp], Sample] | None:
    """The places of a sample, if the bags are so many that the others will do in the place of folds."""
    if not is_plentiful(strata := strata_of(y)):
        return None
    plan = Plan.of(strata, seed)
    weights, held = plan.weights(bags.ids, y), np.flatnonzero(plan.held_out(bags.ids))
    places = np.flatnonzero(weights)
    if not (strata_of(y[held]).keys() == strata_of(y[places]).keys() == strata.keys()):
        return None  # a few ids have all the cases

    def test(model: Model, _: Choice) -> Folds:
        data = labelled(model, bags[held], y[held], columns_shown(model))
        return as_folds(model, replace(data, mean=_mean(model, y[places])))

    return places, Sample(_uneven(weights[places]), test)


def sample_of_parts(parts: Parts, workers: Workers, budget: Budget, seed: int) -> tuple[Understood, Sample]:
    strata = sum(workers.run("Counting", partial(_strata, parts), parts.filled), Counter[str]())
    plan = Plan.of(strata, seed, budget.sample / parts.size * strata.total())
    taken = list(zip(*workers.run("Sampling", partial(_taken, parts, plan), parts.filled), strict=True))
    workers.close()  # the search needs their memory
    rows, cases = ([piece for pieces in side for piece in pieces] for side in taken)
    del taken
    options = replace(parts.options, bag_table=parts.cases and parts.cases.table(cases))
    found = understand(parts.rows.table(rows, f"the sample of {parts.rows.heading.source}"), options)
    pa.default_memory_pool().release_unused()
    assert found.y is not None
    weights = plan.weights(found.bags.ids, found.y).clip(1)
    announce(len(weights), strata.total(), _uneven(weights), "The data does not fit in memory")

    def test(model: Model, choice: Choice) -> Folds | None:
        count = partial(_census, parts, plan, model, choice, _mean(model, found.y))
        total = None
        for census in filter(None, workers.run("Testing", count, parts.filled)):
            total = total + census if total else census
        workers.close()
        return as_folds(model, total) if total else None

    return found, Sample(_uneven(weights), test)


def announce(taken: int, total: int, counts: NDArray[np.int64] | None, why: str) -> None:
    uneven = (
        ""
        if counts is None
        else f" It favours the rare class: each bag of the commonest counts as {counts.max():,}."
    )
    logger.info(f"{why}, so the search has a sample of {taken:,} of its {total:,} bags.{uneven}")


def _strata(parts: Parts, part: int) -> Counter[str]:
    return strata_of(read_labels(*parts.open(part))[1])


def _taken(parts: Parts, plan: Plan, part: int) -> tuple[list[pa.Table], list[pa.Table]]:
    ids, y = read_labels(*parts.open(part))
    among = hashed(ids[plan.weights(ids, y) > 0])
    rows, cases = (_packed(side.rows(part, among)) if side else [] for side in (parts.rows, parts.cases))
    return rows, cases


def _packed(pieces: list[pa.Table]) -> list[pa.Table]:
    """As few tables as their types allow, since each costs time to send."""
    runs = groupby(pieces, lambda piece: piece.schema)
    return [pa.concat_tables(run).combine_chunks() for _, run in runs]


def _census(
    parts: Parts, plan: Plan, model: Model, choice: Choice, mean: float | None, part: int
) -> Census | None:
    needed = columns_shown(model)
    bags, y = read_like(Training.behind(model), *parts.open(part), needed, need_labels=True)
    if y is None or not (held := plan.held_out(bags.ids)).any():
        return None
    # Judging them all, and then counting only some, is quicker than gathering those.
    data = replace(Labelled.of(bags, y, model.classes), mean=mean, counts=held.astype(np.int64))
    return Census.of(model, choice, data)


def _mean(model: Model, y: Any) -> float | None:
    return None if model.classes else float(y.mean())


def _uneven(weights: NDArray[np.int64]) -> NDArray[np.int64] | None:
    return weights if np.ptp(weights) else None
