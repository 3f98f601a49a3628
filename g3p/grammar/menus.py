"""The leaves that a pattern allows on one data set, and how to draw and nudge them."""

import itertools
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any, Generic, NamedTuple, TypeVar

from g3p.evaluation.same_choice import Test
from g3p.grammar.productions import is_exact_amount
from g3p.rules.tree import Summary
from g3p.rules.windows import Span

Value = Test | Summary | Span | float | None  # a float is a quantifier's amount, and None its lack of a test
Thing = TypeVar("Thing")

RARE = 4  # levels and words mark a kind of row so many times more often than other tests
_STEPS = (-4, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 4)


class Detail(NamedTuple):
    """The most values that a listing gives for each column, amount or length of time."""

    cuts: int = 16
    amounts: int = 4
    spans: int = 10


class Odds(Generic[Thing]):
    """A weighted draw, some times faster than `Random.choices`."""

    def __init__(self, things: Iterable[Thing], weights: Iterable[float]) -> None:
        self.things = list(things)
        *self._bounds, self._total = itertools.accumulate(weights)

    def draw(self, rng: Random) -> Thing:
        return self.things[bisect_right(self._bounds, rng.random() * self._total)]


def any_of(things: Sequence[Thing], rng: Random) -> Thing:
    return things[int(rng.random() * len(things))]


def spread(things: Sequence[Thing], count: int) -> list[Thing]:
    """At most `count` of them, from the middles of equal stretches."""
    count = min(count, len(things))
    return [things[(2 * place + 1) * len(things) // (2 * count)] for place in range(count)]


def neighbour(things: Sequence[Thing], place: int, rng: Random) -> Thing:
    return things[min(max(place + any_of(_STEPS, rng), 0), len(things) - 1)]


def nudged(rising: Sequence[Any], value: Any, rng: Random) -> Any:
    return neighbour(rising, bisect_right(rising, value) - 1, rng)


class Menu(ABC):
    n_columns = 0

    @abstractmethod
    def draw(self, rng: Random) -> Value: ...

    @abstractmethod
    def admits(self, value: Any) -> bool: ...

    def nudge(self, value: Any, rng: Random) -> Value:
        """A value like this one."""
        return self.draw(rng)

    def listed(self, detail: Detail) -> list[Value]:
        """Its values, thinned evenly. Those that hold several numbers are too many to list."""
        return []

    def landmarks(self) -> Iterable[tuple[int, Value]]:
        """Tests that may mark a kind of row, whatever the labels, each with its rank from 0."""
        return ((RARE * (RARE + place), test) for place, test in enumerate(self.listed(Detail())))


def landmarks(menus: Iterable[Menu], count: int) -> list[Value]:
    ranked = sorted((each for menu in menus for each in menu.landmarks()), key=lambda each: each[0])
    return list(dict.fromkeys(test for _, test in ranked))[:count]


class Listed(Menu):
    """A few leaves that leave nothing to tune."""

    def __init__(self, values: Iterable[Value], n_columns: int = 0) -> None:
        self.values, self.n_columns = list(values), n_columns

    def draw(self, rng: Random) -> Value:
        return any_of(self.values, rng)

    def admits(self, value: Value) -> bool:
        return value in self.values

    def listed(self, detail: Detail) -> list[Value]:
        return self.values


class Amounts(Menu):
    def __init__(self, rising: list[float]) -> None:
        self._rising = rising

    def draw(self, rng: Random) -> Value:
        return any_of(self._rising, rng)

    def nudge(self, value: float, rng: Random) -> Value:
        return nudged(self._rising, value, rng)

    def admits(self, value: Value) -> bool:
        return isinstance(value, float | int) and is_exact_amount(value)

    def listed(self, detail: Detail) -> list[Value]:
        """Most are small, since few rows more or less mean little among many."""
        places = {
            round((len(self._rising) - 1) * (step / detail.amounts) ** 2) for step in range(detail.amounts)
        }
        return [self._rising[place] for place in sorted(places)]


class Spans(Menu):
    def __init__(self, rising: list[Span]) -> None:
        self._rising = rising

    def draw(self, rng: Random) -> Value:
        return any_of(self._rising, rng)

    def nudge(self, value: Span, rng: Random) -> Value:
        known = value in self._rising
        return neighbour(self._rising, self._rising.index(value), rng) if known else self.draw(rng)

    def admits(self, value: Value) -> bool:
        return isinstance(value, Span)

    def listed(self, detail: Detail) -> list[Value]:
        return spread(self._rising, detail.spans)
