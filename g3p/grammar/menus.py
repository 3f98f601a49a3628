"""The leaves that a pattern allows on one data set, and how to draw and nudge them."""

import itertools
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from random import Random
from typing import Any, Generic, TypeVar

from g3p.grammar.productions import is_exact_amount
from g3p.grammar.values import Subject, Values
from g3p.rules.tree import Between, Comparison, Near, OneOf, Summary, Test

Value = Test | Summary | float  # a float is the amount of AT LEAST
Thing = TypeVar("Thing")

MAX_SET_SIZE = 8  # a set counts as one comparison, so it has to stay readable
_STEPS = (-4, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 4)


class Odds(Generic[Thing]):
    """A weighted draw, some times faster than `Random.choices`."""

    def __init__(self, things: Iterable[Thing], weights: Iterable[float]) -> None:
        self.things = list(things)
        *self._bounds, self._total = itertools.accumulate(weights)

    def draw(self, rng: Random) -> Thing:
        return self.things[bisect_right(self._bounds, rng.random() * self._total)]


def any_of(things: Sequence[Thing], rng: Random) -> Thing:
    return things[int(rng.random() * len(things))]


def _neighbour(things: Sequence[Thing], place: int, rng: Random) -> Thing:
    return things[min(max(place + any_of(_STEPS, rng), 0), len(things) - 1)]


def _just_above(cut: float) -> float:
    """`cell < _just_above(cut)` is `cell <= cut`, so that one bitset serves all four inequalities."""
    return math.nextafter(cut, math.inf)


class Menu(ABC):
    n_columns = 0

    @abstractmethod
    def draw(self, rng: Random) -> Value: ...

    @abstractmethod
    def admits(self, value: Value) -> bool: ...

    def nudge(self, value: Any, rng: Random) -> Value:
        """A value like this one."""
        return self.draw(rng)


class Listed(Menu):
    """A few leaves that leave nothing to tune."""

    def __init__(self, values: Iterable[Value], n_columns: int = 0) -> None:
        self.values, self.n_columns = list(values), n_columns

    def draw(self, rng: Random) -> Value:
        return any_of(self.values, rng)

    def admits(self, value: Value) -> bool:
        return value in self.values


class Amounts(Menu):
    def __init__(self, rising: list[float]) -> None:
        self._rising = rising

    def draw(self, rng: Random) -> Value:
        return any_of(self._rising, rng)

    def nudge(self, value: float, rng: Random) -> Value:
        return _neighbour(self._rising, bisect_right(self._rising, value) - 1, rng)

    def admits(self, value: Value) -> bool:
        return isinstance(value, float | int) and is_exact_amount(value)


class _OverColumns(Menu):
    """Half of the draws treat all columns alike, and half favour those that tell the classes apart."""

    def __init__(self, values: Values, subjects: list[Subject], operators: tuple[Any, ...] = ()) -> None:
        self._values, self._operators, self._allowed = values, operators, set(subjects)
        varying = [subject for subject in subjects if values.relevance(subject)] or subjects
        merits = [values.relevance(subject) ** 2 for subject in varying]
        mean = sum(merits) / len(merits) or 1
        self._subjects = Odds(varying, [1 + merit / mean for merit in merits])
        self.n_columns = len(varying) if subjects[0].column else 0


class Thresholds(_OverColumns):
    def draw(self, rng: Random) -> Value:
        subject = self._subjects.draw(rng)
        return self._leaf(
            subject, any_of(self._operators, rng), any_of(self._values.cuts(subject).common, rng)
        )

    def nudge(self, value: Any, rng: Random) -> Value:
        subject = subject_of(value)
        cuts = self._values.cuts(subject).distinct
        return self._leaf(subject, value.operator, _neighbour(cuts, bisect_right(cuts, value.value) - 1, rng))

    def admits(self, value: Value) -> bool:
        if not isinstance(value, Comparison | Summary):
            return False
        return value.operator in self._operators and subject_of(value) in self._allowed

    @staticmethod
    def _leaf(subject: Any, operator: Any, cut: float) -> Value:
        return threshold(subject, operator, cut if operator in ("<=", ">") else _just_above(cut))


class Intervals(_OverColumns):
    def draw(self, rng: Random) -> Value:
        subject = self._subjects.draw(rng)
        cuts = self._values.cuts(subject).distinct
        return self._leaf(subject.column, any_of(cuts, rng), any_of(cuts, rng))

    def nudge(self, value: Between, rng: Random) -> Value:
        cuts = self._values.cuts(Subject(value.column)).distinct
        moved, kept = (value.low, value.high) if rng.random() < 0.5 else (value.high, value.low)
        other = cuts[max(bisect_right(cuts, kept) - 1, 0)]
        return self._leaf(value.column, _neighbour(cuts, bisect_right(cuts, moved) - 1, rng), other)

    def admits(self, value: Value) -> bool:
        return isinstance(value, Between) and Subject(value.column) in self._allowed

    def _leaf(self, column: Any, one: float, other: float) -> Value:
        if one == other:
            cuts = self._values.cuts(Subject(column)).distinct
            place = bisect_right(cuts, one) - 1
            other = cuts[place - 1] if place else cuts[min(1, len(cuts) - 1)]
        low, high = sorted((one, other))
        return Between(column, min(_just_above(low), high), high)


class Levels(_OverColumns):
    def draw(self, rng: Random) -> Value:
        return self._on(self._subjects.draw(rng).column, rng)

    def nudge(self, value: Comparison, rng: Random) -> Value:
        return self._on(value.column, rng)

    def admits(self, value: Value) -> bool:
        if not isinstance(value, Comparison) or not isinstance(value.value, str):
            return False
        return value.operator in self._operators and Subject(value.column) in self._allowed

    def _on(self, column: Any, rng: Random) -> Value:
        return Comparison(column, any_of(self._operators, rng), any_of(self._values.levels(column), rng))


class LevelSets(_OverColumns):
    def __init__(self, values: Values, subjects: list[Subject]) -> None:
        super().__init__(values, subjects)
        self._sets: Callable[[Any], list[OneOf]] = cache(lambda name: _level_sets(name, values.levels(name)))

    def draw(self, rng: Random) -> Value:
        return any_of(self._sets(self._subjects.draw(rng).column), rng)

    def nudge(self, value: OneOf, rng: Random) -> Value:
        return any_of(self._sets(value.column), rng)

    def admits(self, value: Value) -> bool:
        return isinstance(value, OneOf) and Subject(value.column) in self._allowed


def _level_sets(column: str, ranked: list[str]) -> list[OneOf]:
    """Every set of a few levels; of many, the most positive and the most negative ones."""
    sizes = range(2, min(len(ranked) - 1, MAX_SET_SIZE) + 1)
    sets: list[Sequence[str]]
    if len(ranked) <= 5:
        sets = [chosen for size in sizes for chosen in itertools.combinations(ranked, size)]
    else:
        sets = [end for size in sizes for end in (ranked[:size], ranked[-size:])]
    return [OneOf(column, tuple(sorted(chosen))) for chosen in sets or [[level] for level in ranked]]


class Concepts(Menu):
    """NEAR tests. A nudge changes the radius, or the number of terms."""

    def __init__(self, concepts: Sequence[Sequence[Sequence[Near]]]) -> None:
        self._concepts = concepts
        self._places = {
            near: (concept, length, radius)
            for concept in concepts
            for length, radii in enumerate(concept)
            for radius, near in enumerate(radii)
        }

    def draw(self, rng: Random) -> Value:
        return any_of(any_of(any_of(self._concepts, rng), rng), rng)

    def nudge(self, value: Near, rng: Random) -> Value:
        if value not in self._places:  # the user's own
            return self.draw(rng)
        concept, length, radius = self._places[value]
        return _neighbour(
            concept[length] if rng.random() < 0.5 else _neighbour(concept, length, rng), radius, rng
        )

    def admits(self, value: Value) -> bool:
        return isinstance(value, Near)


def subject_of(leaf: Comparison | Between | Summary) -> Subject:
    return Subject(leaf.column, leaf.statistic) if isinstance(leaf, Summary) else Subject(leaf.column)


def threshold(subject: Any, operator: Any, value: float) -> Comparison | Summary:
    column, statistic = subject
    return Summary(statistic, column, operator, value) if statistic else Comparison(column, operator, value)
