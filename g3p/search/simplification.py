"""Dropping the parts of rules that do no good on the training bags, without leaving the grammar.

That covers whatever is redundant or contradictory in logic, and also what is so only on this data.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from g3p.evaluation.comparison import Comparison
from g3p.grammar.row_tests import MAX_SET_SIZE
from g3p.records import replace
from g3p.rules.conditions import And, Between, Condition, Followed, Or, Quantified
from g3p.rules.editing import part_at, with_leaf, without_part
from g3p.rules.row_tests import OneOf
from g3p.search import instructions as op
from g3p.search.kernel import Floats
from g3p.search.scoring import Programs
from g3p.search.space import Space

Merits = Callable[[Programs], Floats]  # programs × merits, of which none may fall
Trial = tuple[list[int], Callable[[], Condition]]  # a program, and what makes its condition


def simplify(space: Space, conditions: Sequence[Condition], merits: Merits | None = None) -> list[Condition]:
    """Each condition without the operands and other details whose loss lowers neither rate."""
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
        parent = part_at(whole, path[:-1])
        if path and isinstance(parent, And | Or):  # a constant with no effect stands for its absence
            idle = op.leaf(op.EVERYTHING if isinstance(parent, And) else op.NOTHING, size=0)
            yield [*codes[: place.start], idle, *codes[place.stop :]], partial(without_part, whole, path)
        for plainer in _plainer(space, part_at(whole, path)):
            changed = partial(with_leaf, whole, path, plainer)
            yield space.index.program(changed())[0], changed


def _plainer(space: Space, part: Any) -> Iterator[Condition]:
    """The part with one thing less: an end of a range, a level, a denial, a length, an event or a count."""
    if isinstance(part, Between):
        yield Comparison(part.column, ">", math.nextafter(part.low, -math.inf))
        yield Comparison(part.column, "<=", part.high)
    if isinstance(part, OneOf) and part.categories[1:]:
        for levels in combinations(part.categories, len(part.categories) - 1):
            yield OneOf(part.column, levels) if levels[1:] else Comparison(part.column, "=", levels[0])
    if isinstance(part, Comparison) and part.operator == "!=" and isinstance(part.value, str):
        others = space.values.categories(part.column)
        yield from (Comparison(part.column, "=", level) for level in others if len(others) <= MAX_SET_SIZE)
    for name in ("window", "within", "where"):
        if getattr(part, name, None):
            yield replace(part, **{name: None})
    if isinstance(part, Followed):
        yield from part.parts
    if isinstance(part, Quantified) and part.amount is not None and part.within is None:
        yield replace(part, kind="no" if part.forbids else "some", amount=None)
