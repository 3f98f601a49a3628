"""Dropping the parts of rules that do no good on the training bags, without leaving the grammar.

That covers whatever is redundant or contradictory in logic, and also what is so only on this data.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from g3p.rules.editing import part_at, with_leaf, without_part
from g3p.rules.tree import And, Between, Comparison, Condition, Or
from g3p.search import instructions as op
from g3p.search.kernel import Floats
from g3p.search.scoring import Programs
from g3p.search.space import Space

Merits = Callable[[Programs], Floats]  # programs × merits, of which none may fall
Trial = tuple[list[int], Callable[[], Condition]]  # a program, and what makes its condition


def simplify(space: Space, conditions: Sequence[Condition], merits: Merits | None = None) -> list[Condition]:
    """Each condition without the operands, and the ends of ranges, whose loss lowers neither rate."""
    simplest, unsettled = list(conditions), list(range(len(conditions)))
    while unsettled:
        trials = [list(_trials(space, simplest[number])) for number in unsettled]
        programs = Programs.of_codes([codes for each in trials for codes, _ in each])
        scores = np.split(
            (merits or space.scorer.points)(programs), np.cumsum([len(each) for each in trials])
        )
        simplified = {
            number: simpler
            for number, tried, scored in zip(unsettled, trials, scores, strict=False)
            if (simpler := _best_harmless(space, tried, scored))
        }
        for number, simpler in simplified.items():
            simplest[number] = simpler
        unsettled = list(simplified)
    return simplest


def _best_harmless(space: Space, trials: list[Trial], scores: Floats) -> Condition | None:
    harmless = np.flatnonzero((scores[1:] >= scores[0]).all(axis=1)) + 1
    best_first = sorted(harmless.tolist(), key=lambda place: (-scores[place]).tolist())
    return next(filter(space.deriver.derive, (trials[place][1]() for place in best_first)), None)


def _trials(space: Space, whole: Condition) -> Iterator[Trial]:
    """The condition itself, then each way to make it simpler."""
    codes, places = space.index.program(whole)
    yield codes, lambda: whole
    for path, place in places.items():
        part, parent = part_at(whole, path), part_at(whole, path[:-1])
        before, after = codes[: place.start], codes[place.stop :]
        if path and isinstance(parent, And | Or):  # a constant with no effect stands for its absence
            truth = op.ALL_VERDICTS if part.speaks_of_bags else op.ALL_ROWS
            idle = op.leaf(truth if isinstance(parent, And) else op.NOTHING, size=0)
            yield [*before, idle, *after], partial(without_part, whole, path)
        for half in _halves(part) if isinstance(part, Between) else ():
            yield [*before, space.index.encode(half), *after], partial(with_leaf, whole, path, half)


def _halves(between: Between) -> tuple[Comparison, Comparison]:
    under_low = math.nextafter(between.low, -math.inf)
    return Comparison(between.column, ">", under_low), Comparison(between.column, "<=", between.high)
