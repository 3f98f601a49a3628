"""Dropping the parts of rules that do no good on the training bags, without leaving the grammar.

That covers whatever is redundant or contradictory in logic, and also what is so only on this data.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from g3p.rules.tree import And, Between, Comparison, Condition, Or, Quantified, speaks_of_bags
from g3p.search import instructions as op
from g3p.search.editing import Path, parts_of, with_leaf, without_part
from g3p.search.kernel import Floats
from g3p.search.scoring import Programs
from g3p.search.space import Space

Merits = Callable[[Programs], Floats]  # programs × merits, of which none may fall
Trial = tuple[
    list[int], Callable[[], Condition]
]  # a program, and what makes the condition that it stands for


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
    codes = space.index.program(whole)
    yield codes, lambda: whole
    for path, part, parent, start, end in _parts(whole, None, (), 0):
        if isinstance(parent, And | Or):  # a constant with no effect stands for the operand's absence
            truth = op.ALL_VERDICTS if speaks_of_bags(part) else op.ALL_ROWS
            idle = op.leaf(truth if isinstance(parent, And) else op.NOTHING, size=0)
            yield [*codes[:start], idle, *codes[end:]], partial(without_part, whole, path)
        for half in _halves(part) if isinstance(part, Between) else ():
            yield (
                [*codes[:start], space.index.encode(half), *codes[end:]],
                partial(with_leaf, whole, path, half),
            )


def _halves(between: Between) -> tuple[Comparison, Comparison]:
    under_low = math.nextafter(between.low, -math.inf)
    return Comparison(between.column, ">", under_low), Comparison(between.column, "<=", between.high)


def _parts(
    condition: Condition, parent: Condition | None, path: Path, start: int
) -> list[tuple[Path, Condition, Condition | None, int, int]]:
    """A condition and all within it, each with its path, its parent and its bounds in the program."""
    end, within = start + 1 + (isinstance(condition, Quantified) and condition.amount is not None), []
    for place, part in enumerate(parts_of(condition)):
        found = _parts(part, condition, (*path, place), end)
        end = found[0][-1]
        within += found
    return [(path, condition, parent, start, end), *within]
