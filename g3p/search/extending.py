"""Trying every clause of one comparison as an addition to a rule.

Evolution seldom stumbles on the one clause that rids a nearly right rule of a few errors.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Literal

import numpy as np

from g3p.grammar.menus import Detail, spread
from g3p.rules.conditions import And, Condition, Or, join
from g3p.rules.editing import Path, part_at, with_leaf
from g3p.search import instructions as op
from g3p.search.scoring import Programs
from g3p.search.settings import Settings
from g3p.search.space import Space

_DETAIL, _MOST_CLAUSES, _TRIED = Detail(4, 2, 3), 3000, 20
_Move = tuple[Path, Literal["and", "or"]]  # the part that a clause joins, and how


def extensions(space: Space, settings: Settings, condition: Condition) -> Iterator[Condition]:
    """Ever longer rules within the grammar, while a clause puts more bags right than luck would.

    Naming one of n additions costs log n nats, and a bag that is put right is worth one at least.
    """
    trees = spread(space.language.simplest(_DETAIL), _MOST_CLAUSES)
    clauses = [np.frombuffer(tree.codes, np.int64).tolist() for tree in trees]
    while condition.size < settings.max_size:
        codes, places = space.index.program(condition)
        alternatives = range(len(condition.parts)) if isinstance(condition, Or) else ()
        moves: list[_Move] = [((), "or"), ((), "and"), *(((place,), "and") for place in alternatives)]
        moves = [move for move in moves if space.values.tabular or part_at(condition, move[0]).speaks_of_bags]
        spliced = (op.joined(codes, places[path], how, each) for (path, how), each in product(moves, clauses))
        programs = Programs.of_codes([codes, *spliced])
        accuracy = space.scorer.accuracy(space.scorer.points(programs))
        gains = ((accuracy - accuracy[0]) * ~programs.opposes)[1:]
        least = math.log(len(accuracy)) / space.scorer.evidence
        best = np.lexsort([programs.frills[1:], -gains])[: min(np.count_nonzero(gains > least), _TRIED)]
        longer = (
            _with_clause(condition, moves[place // len(trees)], trees[place % len(trees)].condition())
            for place in best
        )
        if (found := next((each for each in longer if _allowed(space, settings, each)), None)) is None:
            return
        yield (condition := found)


def _allowed(space: Space, settings: Settings, condition: Condition) -> bool:
    tree = space.deriver.derive(condition)
    return tree is not None and Programs.of_trees([tree]).heights[0] <= settings.max_depth


def _with_clause(condition: Condition, move: _Move, clause: Condition) -> Condition:
    path, how = move
    return with_leaf(condition, path, join(And if how == "and" else Or, [part_at(condition, path), clause]))
