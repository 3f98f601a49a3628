"""Boosting evolved rules, with all of them refitted after each."""

import math
from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from g3p.cards.moves import moves
from g3p.cards.regression import Fit, regress
from g3p.cards.scout import Scout
from g3p.rules.tree import Condition
from g3p.tasks.task import Objective

MOST_ROUNDS = 12  # for a card that only serves as a teacher or as a yardstick
_HUNT_EVERY = 4  # rounds, since one hunt brings several rules
_BREVITY = 0.25  # the power of its size by which a rule's saving is divided


def boosted(
    scout: Scout,
    objective: Objective,
    least: float,
    lines: tuple[int, ...] = (),
    allowed: Callable[[Condition], bool] = lambda _: True,
    *,
    rough: bool = False,
) -> Iterator[tuple[tuple[int, ...], Fit]]:
    """The lines and their fit, at first and after each round, for as long as a rule saves `least` nats.

    `rough` lines are not made fit to print.
    """
    pool = scout.pool
    fit = regress(pool.fired(lines), objective)
    for number in count():
        yield lines, fit
        if number % (_HUNT_EVERY if rough else round(_HUNT_EVERY / scout.leisure)) == 0:
            scout.hunt(objective, fit.scores)
        merits = moves(pool, objective, lines, fit).savings[0] / pool.sizes**_BREVITY
        ranked = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > least)].tolist()
        if (best := next((place for place in ranked if allowed(pool.conditions[place])), None)) is None:
            return
        lines = (*lines, best)
        fit = regress(pool.fired(lines), objective, np.append(fit.worths, 0))
        if (settled := (lines, fit) if rough else scout.settle(lines, fit, objective, least / 4)) is None:
            return
        lines, fit = settled


def bound_on_loss(scout: Scout, objective: Objective) -> float:
    """The loss that a short card from the labels alone would not exceed on new bags.

    Each comparison pays the nats that it takes to name one in the pool, which is all that luck can gain.
    """
    price = math.log(len(scout.pool) + 1)
    rounds = islice(boosted(scout, objective, price), 1 + MOST_ROUNDS)
    return min(fit.loss + price * int(scout.pool.sizes[list(lines)].sum()) for lines, fit in rounds)
