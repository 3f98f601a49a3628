"""Dropping the parts of rules that do no good on the training bags, without leaving the grammar.

That covers whatever is redundant or contradictory in logic, and also what is so only on this data.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from g3p.rules.tree import And, Condition, Or, Quantified, speaks_of_bags
from g3p.search import instructions as op
from g3p.search.editing import Path, parts_of, without_part
from g3p.search.kernel import Floats
from g3p.search.scoring import Programs
from g3p.search.space import Space

Merits = Callable[[Programs], Floats]  # programs × merits, of which none may fall


def simplify(space: Space, conditions: Sequence[Condition], merits: Merits | None = None) -> list[Condition]:
    """Each condition without the operands whose loss lowers neither sensitivity nor specificity."""
    simplest, unsettled = list(conditions), list(range(len(conditions)))
    while unsettled:
        trials = [_trials(space, simplest[number]) for number in unsettled]
        programs = Programs.of_codes([codes for each in trials for codes in each.values()])
        scores = np.split(
            (merits or space.scorer.points)(programs), np.cumsum([len(each) for each in trials])
        )
        shortened = {
            number: shorter
            for number, paths, scored in zip(unsettled, trials, scores, strict=False)
            if (shorter := _best_drop(space, simplest[number], list(paths), scored))
        }
        for number, shorter in shortened.items():
            simplest[number] = shorter
        unsettled = list(shortened)
    return simplest


def _best_drop(space: Space, condition: Condition, paths: list[Path], scores: Floats) -> Condition | None:
    """The first row of `scores` is the whole condition's."""
    harmless = np.flatnonzero((scores[1:] >= scores[0]).all(axis=1)) + 1
    for place in sorted(harmless.tolist(), key=lambda place: (-scores[place]).tolist()):
        if space.deriver.derive(shorter := without_part(condition, paths[place])):
            return shorter
    return None


def _trials(space: Space, condition: Condition) -> dict[Path, list[int]]:
    """The whole program, then one for each operand, with a constant that has no effect in its place."""
    codes = space.index.program(condition)
    operands = list(_operands(condition, (), 0))
    return {(): codes} | {path: [*codes[:start], idle, *codes[end:]] for path, start, end, idle in operands}


def _operands(condition: Condition, path: Path, start: int) -> Iterator[tuple[Path, int, int, int]]:
    """Each operand's path, its bounds in the program, and the constant that stands for its absence."""
    start += 1 + (isinstance(condition, Quantified) and condition.amount is not None)
    for place, part in enumerate(parts_of(condition)):
        end = start + _length(part)
        if isinstance(condition, And | Or):
            truth = op.ALL_VERDICTS if speaks_of_bags(part) else op.ALL_ROWS
            yield (
                (*path, place),
                start,
                end,
                op.leaf(truth if isinstance(condition, And) else op.NOTHING, size=0),
            )
        if end > start + 1:
            yield from _operands(part, (*path, place), start)
        start = end


def _length(condition: Condition) -> int:
    counted = isinstance(condition, Quantified) and condition.amount is not None
    return 1 + counted + sum(map(_length, parts_of(condition)))
