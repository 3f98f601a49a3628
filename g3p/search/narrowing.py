"""Trying every test as one more that a rule's rows must pass.

Among many columns, evolution can take long to stumble on the one that a nearly right rule lacks.
"""

from typing import Any

import numpy as np

from g3p.grammar.menus import Detail, spread
from g3p.rules.conditions import And, Condition, Near, Quantified, join
from g3p.rules.editing import Path, part_at, with_leaf
from g3p.search import instructions as op
from g3p.search.hunt import Gain
from g3p.search.scoring import Programs
from g3p.search.space import Space

_CUTS, _MOST_TESTS, _TRIED = 5, 1500, 5


class Narrower:
    def __init__(self, space: Space) -> None:
        listed = (test for menu in space.language.menus("test") for test in menu.listed(Detail(_CUTS)))
        tests: list[Any] = [test for test in dict.fromkeys(listed) if test and not isinstance(test, Near)]
        self._space, self._tests = space, spread(tests, _MOST_TESTS)
        self._codes = [space.index.encode(test, "test") for test in self._tests]

    def takes(self, condition: Condition) -> bool:
        return self._space.values.tabular or (isinstance(condition, Quantified) and bool(condition.parts))

    def best(self, condition: Condition, gain: Gain, least: float) -> Condition | None:
        """The narrower rule that gains the most, if that is more than `least` and the grammar allows it."""
        path, bases = Path(), [condition]
        if isinstance(condition, Quantified):  # a count of loosely chosen rows may stand in for one exact row
            path, bases = (0,), [condition, Quantified("some", condition.condition, window=condition.window)]
        bases = list(dict.fromkeys(bases))
        gains = gain(Programs.of_codes([codes for base in bases for codes in self._programs(base, path)]))
        for place in np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains > least), _TRIED)]:
            base, test = bases[place // len(self._tests)], self._tests[place % len(self._tests)]
            if self._space.deriver.derive(
                rule := with_leaf(base, path, join(And, [part_at(base, path), test]))
            ):
                return rule
        return None

    def _programs(self, condition: Condition, path: Path) -> list[list[int]]:
        codes, places = self._space.index.program(condition)
        return [op.joined(codes, places[path], "and", [code]) for code in self._codes]
