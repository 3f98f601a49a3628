"""Terminal samplers: the leaves that a template allows on one data set, and how to draw and nudge them."""

import itertools
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from random import Random
from typing import Any, Generic, NamedTuple, TypeVar

from g3p.grammar.candidates import Candidates
from g3p.grammar.templates import AnyOf
from g3p.records import replace
from g3p.rules.conditions import INEQUALITIES, And, Between, Compare, Contains, In, Near, Predicate, join
from g3p.rules.values import Aggregate, Call, Field, Value
from g3p.settings import SearchSettings

Thing = TypeVar("Thing")

_STEPS = (-4, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 4)  # of a nudge, among cuts or lengths


class Detail(NamedTuple):
    """The most entries that a listing gives for each value, amount or length of time."""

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


def _neighbour(things: Sequence[Thing], place: int, rng: Random) -> Thing:
    return things[min(max(place + any_of(_STEPS, rng), 0), len(things) - 1)]


def _place(rising: Sequence[float], number: float) -> int:
    return max(bisect_right(rising, number) - 1, 0)


def _favouring(things: Iterable[Thing], relevances: Iterable[float], odds: float) -> Odds[Thing]:
    """A mixture of a fair draw and, at these odds, one in proportion to the squared relevance."""
    merits = [relevance**2 for relevance in relevances]
    mean = sum(merits) / len(merits) or 1
    return Odds(things, [1 + odds * merit / mean for merit in merits])


class Sampler(ABC):
    width: float = 0  # the columns that it can use, by which alternatives share their odds

    @abstractmethod
    def draw(self, rng: Random) -> Any: ...

    @abstractmethod
    def admits(self, leaf: Any) -> bool: ...

    def nudge(self, leaf: Any, rng: Random) -> Any:
        """A leaf like this one."""
        return self.draw(rng)

    def listed(self, detail: Detail) -> list[Any]:
        """Its leaves, thinned evenly. Those that hold several numbers are too many to list."""
        return []

    def events(self, rare: int) -> Iterable[tuple[int, Any]]:
        """Conditions that may mark a kind of row, whatever the labels, each with its rank from 0."""
        return ((rare * (rare + place), leaf) for place, leaf in enumerate(self.listed(Detail())))


def events(samplers: Iterable[Sampler], count: int, settings: SearchSettings) -> list[Any]:
    ranked = sorted(
        (each for sampler in samplers for each in sampler.events(settings.rarity)), key=lambda each: each[0]
    )
    return list(dict.fromkeys(leaf for _, leaf in ranked))[:count]


class Listed(Sampler):
    """Any of some things. If `admitted` is given, it says what else may stand in their place."""

    def __init__(self, things: Iterable[Any], admitted: Callable[[Any], bool] | None = None) -> None:
        self.things, self.fixed = list(things), admitted is None
        self._admitted = admitted or set(self.things).__contains__

    def draw(self, rng: Random) -> Any:
        return any_of(self.things, rng)

    def admits(self, leaf: Any) -> bool:
        return self._admitted(leaf)

    def listed(self, detail: Detail) -> list[Any]:
        return self.things

    def best(self, count: int) -> list[Any]:
        return self.things[:count]


class Rising(Listed):
    """Amounts or lengths of time, of which a nudge takes a near one."""

    def nudge(self, leaf: Any, rng: Random) -> Any:
        known = leaf in self.things
        return _neighbour(self.things, self.things.index(leaf), rng) if known else self.draw(rng)

    def listed(self, detail: Detail) -> list[Any]:
        """Most amounts are small, since few rows more or less mean little among many."""
        if not isinstance(self.things[0], float):
            return self.best(detail.spans)
        places = {
            round((len(self.things) - 1) * (step / detail.amounts) ** 2) for step in range(detail.amounts)
        }
        return [self.things[place] for place in sorted(places)]

    def best(self, count: int) -> list[Any]:
        return spread(self.things, count)


class Values(Sampler):
    """The values of a template, which has a `slots` entry for each column, window and condition of a WHERE.

    Each value costs a pass over the rows. So draws are from those that the best choices of each slot make,
    and the others are computed only when a nudge reaches them.
    """

    def __init__(self, template: Any, slots: Sequence[Listed], candidates: Candidates) -> None:
        self._template, self._slots, self._candidates = template, slots, candidates
        settings, counts = candidates.settings, [len(slot.things) for slot in slots]
        per_row = candidates.per_row(self._filled([slot.things[0] for slot in slots]))
        self.movable = not per_row and (
            len(slots) > 1 or any(not isinstance(slot.things[0], str) for slot in slots)
        )
        ornate = (
            len(slots) > 2 or isinstance(template, Call) or getattr(template, "function", "") == "distinct"
        )
        most = settings.row_values if per_row else settings.ornate_values if ornate else settings.values
        while len(slots) > 1 and math.prod(counts) > most:
            counts[counts.index(max(counts))] -= 1
        chosen = itertools.product(*(slot.best(count) for slot, count in zip(slots, counts, strict=True)))
        self.built = list(map(self._filled, chosen))
        useful = [value for value in self.built if _is_sensible(value) and candidates.relevance(value)]
        self.things = useful or self.built
        self._odds = _favouring(self.things, map(candidates.relevance, self.things), settings.relevance)
        columns = {each for value in self.things for each in _choices(value) if isinstance(each, str)}
        self.width = len(columns) * (1 if useful else 1e-6)

    def draw(self, rng: Random) -> Value:
        return self._odds.draw(rng)

    def admits(self, leaf: Any) -> bool:
        choices = list(_choices(leaf))
        fitting = len(choices) == len(self._slots) and all(map(Listed.admits, self._slots, choices))
        return fitting and _without_units(leaf) == _without_units(fill(self._template, iter(choices)))

    def nudge(self, leaf: Any, rng: Random) -> Value:
        """The value with another choice in one slot."""
        choices, place = list(_choices(leaf)), int(rng.random() * len(self._slots))
        choices[place] = self._slots[place].nudge(choices[place], rng)
        return value if _is_sensible(value := self._filled(choices)) else leaf

    def _filled(self, choices: Iterable[Any]) -> Value:
        return self._candidates.with_units(fill(self._template, iter(choices)))


def fill(template: Any, choices: Iterator[Any]) -> Any:
    """A value's template with the next of the choices in each slot."""
    if isinstance(template, Field | AnyOf):
        return Field(next(choices)) if isinstance(template, Field) else next(choices)
    if isinstance(template, Call):
        return replace(template, arguments=tuple(fill(each, choices) for each in template.arguments))
    if not isinstance(template, Aggregate):
        return template
    value, window = template.value and fill(template.value, choices), template.window and next(choices)
    where = template.where and join(And, [fill(each, choices) for each in template.where.parts])
    return replace(template, value=value, window=window, where=where)


def _choices(value: Any) -> Iterator[Any]:
    """What fills each of its slots, in their order."""
    if isinstance(value, Field):
        yield value.name
    elif isinstance(value, Aggregate):
        yield from _choices(value.value)
        yield from filter(None, [value.window])
        yield from value.where.parts if isinstance(value.where, And) else filter(None, [value.where])
    elif isinstance(value, Call):
        yield from (choice for each in value.arguments for choice in _choices(each))


def _without_units(value: Any) -> Any:
    if isinstance(value, Call):
        return replace(value, arguments=tuple(map(_without_units, value.arguments)), unit=None)
    return replace(value, unit=None) if isinstance(value, Aggregate) else value


def _is_sensible(value: Value) -> bool:
    """Whether no function is given one argument twice, and no WHERE one condition."""
    nodes = (each for each in value.descendants() if isinstance(each, Call | And))
    return all(len(set(each.children)) == len(each.children) for each in nodes)


class Predicates(Sampler):
    """Conditions of one class on the values of a template. A subclass supplies the constants."""

    def __init__(self, template: Predicate, values: Values, candidates: Candidates) -> None:
        self._template: Any = template
        self.values, self._candidates, self.width = values, candidates, values.width

    def draw(self, rng: Random) -> Any:
        return self._on(self.values.draw(rng), rng)

    def nudge(self, leaf: Any, rng: Random) -> Any:
        moved = self.values.movable and rng.random() < 0.5
        return self._on(self.values.nudge(leaf.value, rng) if moved else leaf.value, rng)

    def admits(self, leaf: Any) -> bool:
        return type(leaf) is type(self._template) and self.values.admits(leaf.value)

    def listed(self, detail: Detail) -> list[Any]:
        return [leaf for value in self.values.things for leaf in self._all_on(value)]

    def _on(self, value: Value, rng: Random) -> Any:
        return any_of(self._all_on(value), rng)

    def _all_on(self, value: Value) -> list[Any]:
        return []

    def _column(self, value: Value) -> str:
        return value.result(self._candidates.column).name


class Thresholds(Predicates):
    def _on(self, value: Value, rng: Random) -> Compare:
        operators, cuts = self._template.operator, self._candidates.cuts(value)
        operator, draws = operators[int(rng.random() * len(operators))], cuts.draws
        return Compare(value, operator, cuts.of(operator)[draws[int(rng.random() * len(draws))]])

    def nudge(self, leaf: Any, rng: Random) -> Compare:
        """A near threshold; or one of the same rank on a value that differs in one slot."""
        value, cuts = leaf.value, self._candidates.cuts(leaf.value).of(leaf.operator)
        place = _place(cuts, leaf.constant)
        if not (self.values.movable and rng.random() < 0.5):
            return Compare(value, leaf.operator, _neighbour(cuts, place, rng))
        others = self._candidates.cuts(value := self.values.nudge(value, rng)).of(leaf.operator)
        return Compare(value, leaf.operator, others[place * len(others) // len(cuts)])

    def admits(self, leaf: Any) -> bool:
        """`<` serves for `<=`, and `>=` for `>`."""
        ways = [operator[0] for operator in self._template.operator]
        return super().admits(leaf) and leaf.operator[0] in ways

    def listed(self, detail: Detail) -> list[Any]:
        return self.on(self.values.things, detail)

    def on(self, values: Iterable[Value], detail: Detail) -> list[Any]:
        return [
            Compare(value, operator, cut)
            for value in values
            for operator in self._template.operator
            for cut in spread(self._candidates.cuts(value).of(operator), detail.cuts)
        ]

    def events(self, rare: int) -> Iterable[tuple[int, Any]]:
        best = sorted(self.values.things, key=lambda each: -self._candidates.relevance(each))[: 2 * rare]
        for place, value in enumerate(best):
            rarity = rare if isinstance(value, Field) else rare**3
            for stage, cut in enumerate(self._candidates.landmarks(value)):
                rank = rarity * (stage * len(best) + place + (rarity > rare))
                yield from ((rank, Compare(value, operator, cut)) for operator in self._template.operator)


class Intervals(Predicates):
    def _on(self, value: Value, rng: Random) -> Between:
        places = range(len(self._candidates.cuts(value).at_most))
        return self._between(value, any_of(places, rng), any_of(places, rng))

    def nudge(self, leaf: Any, rng: Random) -> Between:
        cuts = self._candidates.cuts(leaf.value)
        ends = [_place(cuts.below, leaf.low), _place(cuts.at_most, leaf.high)]
        moved = ends.pop(rng.random() < 0.5)
        return self._between(leaf.value, _neighbour(range(len(cuts.below)), moved, rng), ends[0])

    def _between(self, value: Value, one: int, other: int) -> Between:
        cuts = self._candidates.cuts(value)
        low, high = sorted((one, other)) if one != other else (max(one - 1, 0), max(one, 1))
        top = cuts.at_most[min(high, len(cuts.at_most) - 1)]
        return Between(value, min(cuts.below[low], top), top)


class Categories(Predicates):
    def _on(self, value: Value, rng: Random) -> Compare:
        categories = list(self._candidates.categories(self._column(value)))
        return Compare(value, self._template.operator, any_of(categories, rng))

    def _all_on(self, value: Value) -> list[Any]:
        categories = self._candidates.categories(self._column(value))
        return [Compare(value, self._template.operator, category) for category in categories]

    def admits(self, leaf: Any) -> bool:
        return super().admits(leaf) and leaf.operator == self._template.operator

    def events(self, rare: int) -> Iterable[tuple[int, Any]]:
        for value in self.values.things:
            counts = self._candidates.categories(self._column(value))
            for place, leaf in enumerate(
                sorted(self._all_on(value), key=lambda each: -counts[each.constant][1])
            ):
                yield place if leaf.operator == "=" else rare * (rare + place), leaf


class CategorySets(Predicates):
    def __init__(self, template: Predicate, values: Values, candidates: Candidates) -> None:
        super().__init__(template, values, candidates)
        self._sets = cache(self._sets_of)

    def _all_on(self, value: Value) -> list[Any]:
        return [In(value, categories) for categories in self._sets(self._column(value))]

    def _sets_of(self, name: str) -> list[tuple[str, ...]]:
        """Every set of a few categories; of many, the most positive and the most negative ones."""
        ranked, most = list(self._candidates.categories(name)), self._candidates.settings.set_size
        sizes = range(2, min(len(ranked) - 1, most) + 1)
        sets: list[Sequence[str]] = [end for size in sizes for end in (ranked[:size], ranked[-size:])]
        if len(ranked) <= most + 1:
            sets = [chosen for size in sizes for chosen in itertools.combinations(ranked, size)]
        return [tuple(sorted(chosen)) for chosen in sets or [[category] for category in ranked]]


class Words(Predicates):
    def __init__(self, template: Predicate, values: Values, candidates: Candidates) -> None:
        super().__init__(template, values, candidates)
        odds = candidates.settings.relevance
        self._words = cache(
            lambda name: _favouring(candidates.words(name), candidates.words(name).values(), odds)
        )

    def _on(self, value: Value, rng: Random) -> Contains:
        return Contains(value, self._words(self._column(value)).draw(rng))

    def _all_on(self, value: Value) -> list[Any]:
        return [Contains(value, word) for word in self._candidates.words(self._column(value))]

    def events(self, rare: int) -> Iterable[tuple[int, Any]]:
        return (pair for value in self.values.things for pair in enumerate(self._all_on(value)))


class Concepts(Sampler):
    """NEAR conditions. A nudge changes the radius, or the number of terms."""

    def __init__(self, concepts: list[list[list[Near]]]) -> None:
        self._concepts = concepts
        self._places = {
            near: (concept, length, radius)
            for concept in concepts
            for length, radii in enumerate(concept)
            for radius, near in enumerate(radii)
        }

    def draw(self, rng: Random) -> Near:
        return any_of(any_of(any_of(self._concepts, rng), rng), rng)

    def nudge(self, leaf: Near, rng: Random) -> Near:
        if leaf not in self._places:  # the user's own
            return self.draw(rng)
        concept, length, radius = self._places[leaf]
        radii = concept[length] if rng.random() < 0.5 else _neighbour(concept, length, rng)
        return _neighbour(radii, radius, rng)

    def admits(self, leaf: Any) -> bool:
        return isinstance(leaf, Near)


def predicates_of(template: Any) -> type[Predicates]:
    """The sampler of a template whose constants are left to the search."""
    if isinstance(template, Compare):
        return Thresholds if template.operator[0] in INEQUALITIES else Categories
    kinds: dict[type, type[Predicates]] = {Between: Intervals, In: CategorySets, Contains: Words}
    return kinds[type(template)]
