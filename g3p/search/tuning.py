"""Trying each amount and length of time of a condition at the other values that the data offers."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from g3p.grammar.productions import SETTINGS
from g3p.grammar.values import Values
from g3p.records import replace
from g3p.rules.conditions import Condition, Followed, Quantified
from g3p.rules.editing import part_at, with_leaf
from g3p.rules.rounding import Floats
from g3p.search.scoring import Programs, Scorer

_NEAREST_AMOUNTS = 20


def tuned(
    scorer: Scorer,
    values: Values,
    condition: Condition,
    fixed: Container[Any],
    merits: Callable[[Programs], Floats],
) -> Condition:
    """One pass. The first program that `merits` is given is the condition as it stands.

    Of values that tie, the middle one is taken, which leaves a margin on both sides.
    """
    for path in scorer.index.program(condition)[1]:
        for name in reversed(SETTINGS) if isinstance(part_at(condition, path), Quantified | Followed) else ():
            node = part_at(condition, path)
            if (value := getattr(node, name, None)) is None or value in fixed:
                continue
            others = _nearest(values.amounts(node.kind), value) if name == "amount" else values.spans(name)
            trials = [with_leaf(condition, path, replace(node, **{name: other})) for other in others]
            own, *scores = merits(scorer.compile([condition, *trials]))
            best = [trial for trial, score in zip(trials, scores, strict=True) if score == max(own, *scores)]
            condition = best[(len(best) - 1) // 2] if best else condition
    return condition


def _nearest(rising: list[float], amount: float) -> list[float]:
    start = max(int(np.searchsorted(rising, amount)) - _NEAREST_AMOUNTS // 2, 0)
    return rising[start : start + _NEAREST_AMOUNTS]
