"""Terminal samplers: the leaves that a template allows on one data set, and how to draw and nudge them."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, combinations, product
from operator import itemgetter
from random import Random
from typing import Any, NamedTuple

from g3p.grammar.candidates import Candidates
from g3p.grammar.templates import AnyOf, column_holes, constants_of, filters_of
from g3p.records import replace
from g3p.rules.conditions import And, join
from g3p.rules.predicates import Between, Compare, Contains, In, IsMissing, Near
from g3p.rules.values import Aggregate, Call, Field, Value

_STEPS = (-4, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 4)  # of a nudge, among cuts or lengths
Events = Iterable[tuple[int, Any]]  # conditions, each after its rank from 0


class Detail(NamedTuple):
    """The most entries that a listing gives for each value, amount or length of time."""

    cuts: int = 16
    amounts: int = 4
    spans: int = 10


def any_of(things: Sequence[Any], rng: Random) -> Any:
    """Some times faster than `Random.choice`."""
    return things[math.floor(rng.random() * len(things))]


def spread(things: Sequence[Any], count: int) -> list[Any]:
    """At most `count` of them, from the middles of equal stretches."""
    count = min(count, len(things))
    return [things[(2 * place + 1) * len(things) // (2 * count)] for place in range(count)]


def mostly_small(rising: Sequence[float], count: int) -> list[float]:
    """At most `count` amounts. A few rows more or less mean little among many."""
    return sorted({rising[round((len(rising) - 1) * (step / count) ** 2)] for step in range(count)})


def _neighbour(things: Sequence[Any], place: int, rng: Random) -> Any:
    return things[min(max(place + any_of(_STEPS, rng), 0), len(things) - 1)]


def _place(rising: Sequence[float], number: float) -> int:
    return max(bisect_right(rising, number) - 1, 0)


class Sampler:
    """Any of some things. If they come from the data, `admitted` says what else may stand in their place."""

    width: float = 0  # the columns that it can use, by which alternatives share their odds

    def __init__(self, things: Iterable[Any], admitted: Callable[[Any], bool] | None = None) -> None:
        self.things, self.spelt = list(things), admitted is None  # whether the grammar spells them out
        self.admits = admitted or set(self.things).__contains__

    def draw(self, rng: Random) -> Any:
        return any_of(self.things, rng)

    def nudge(self, leaf: Any, rng: Random) -> Any:
        """A leaf like this one."""
        return self.draw(rng)

    def listed(self, detail: Detail) -> list[Any]:
        """Its leaves, thinned evenly. Those that hold several numbers are too many to list."""
        return self.things

    def events(self, rare: int) -> Events:
        """Conditions that may mark a kind of row, whatever the labels."""
        return ((rare * (rare + place), leaf) for place, leaf in enumerate(self.listed(Detail())) if leaf)


def events(samplers: Iterable[Sampler], count: int, rare: int) -> list[Any]:
    """The likeliest of several samplers. A category or a word comes `rare` times sooner than a threshold."""
    ranked = sorted((each for sampler in samplers for each in sampler.events(rare)), key=itemgetter(0))
    return list(dict.fromkeys(leaf for _, leaf in ranked))[:count]


class Rising(Sampler):
    """Amounts, lengths of time or the radii of concepts, of which a nudge takes a near one."""

    def nudge(self, leaf: Any, rng: Random) -> Any:
        known = leaf in self.things
        return _neighbour(self.things, self.things.index(leaf), rng) if known else self.draw(rng)

    def listed(self, detail: Detail) -> list[Any]:
        if isinstance(self.things[0], float):
            return mostly_small(self.things, detail.amounts)
        return [] if isinstance(self.things[0], Near) else spread(self.things, detail.spans)


class Values:
    """The values of a template, which has a slot for each column, window and condition of a WHERE.

    Each value costs a pass over the rows. So only those that the best choices of each slot make are `listed`,
    and the others are computed when a nudge reaches them.
    """

    def __init__(self, template: Any, slots: Sequence[Sampler], candidates: Candidates) -> None:
        self._template, self._slots, self._candidates = template, slots, candidates
        settings, counts = candidates.settings, [len(slot.things) for slot in slots]
        self.first = self._filled(slot.things[0] for slot in slots)
        per_row = candidates.per_row(self.first)
        self._movable = not per_row and [type(slot.things[0]) for slot in slots] not in ([], [str])
        ornate = slots[2:] or isinstance(template, Call) or getattr(template, "function", "") == "distinct"
        most = settings.row_values if per_row else settings.ornate_values if ornate else settings.values
        while len(slots) > 1 and math.prod(counts) > most:
            counts[counts.index(max(counts))] -= 1
        best = (
            spread(slot.things, count) if isinstance(slot, Rising) else slot.things[:count]
            for slot, count in zip(slots, counts, strict=True)
        )
        self.listed = list(map(self._filled, product(*best)))

    def admits(self, value: Any) -> bool:
        choices = list(_choices(value))
        fitting = (slot.admits(each) for slot, each in zip(self._slots, choices, strict=True))
        if len(choices) != len(self._slots) or not all(fitting):
            return False
        return _without_units(value) == _without_units(_fill(self._template, iter(choices)))

    def nudge(self, value: Value, rng: Random) -> Value:
        """Half of the time, the value with another choice in one slot; unless it has only a column."""
        if not self._movable or rng.random() < 0.5:
            return value
        choices, place = list(_choices(value)), int(rng.random() * len(self._slots))
        choices[place] = self._slots[place].nudge(choices[place], rng)
        return other if _is_sensible(other := self._filled(choices)) else value

    def _filled(self, choices: Iterable[Any]) -> Value:
        return self._candidates.with_units(_fill(self._template, iter(choices)))


def _fill(template: Any, choices: Iterator[Any]) -> Any:
    """A value's template with the next of the choices in each slot."""
    if isinstance(template, Field | AnyOf):
        return Field(next(choices)) if isinstance(template, Field) else next(choices)
    if isinstance(template, Call):
        return replace(template, arguments=tuple(_fill(each, choices) for each in template.arguments))
    if not isinstance(template, Aggregate):
        return template
    value, window = _fill(template.value, choices), template.window and next(choices)
    where = template.where and join(And, [_fill(each, choices) for each in filters_of(template)])
    return replace(template, value=value, window=window, where=where)


def _choices(value: Any) -> Iterator[Any]:
    """What fills each of its slots, in their order."""
    if isinstance(value, Field):
        yield value.name
    elif isinstance(value, Aggregate):
        yield from filter(None, [*_choices(value.value), value.window, *filters_of(value)])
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
    """Conditions that compare a template's values, its `things`, with categories, words or fixed numbers."""

    def __init__(self, template: Any, values: Values, candidates: Candidates) -> None:
        self.template, self._values, self._candidates = template, values, candidates
        self.spelt = not any(word.placeholders for word in constants_of(template))
        self._is_named = not any(word.placeholders for word, _, _ in column_holes(template))
        self._on, self.admits = cache(self._leaves_on), self._admits
        always = isinstance(self, Thresholds | Intervals)  # every value has cuts, which are dear to find
        usable = [value for value in values.listed if always or self._on(value)]
        merit: Any = bool if self.spelt else candidates.relevance
        useful = sorted(filter(merit, filter(_is_sensible, usable)), key=merit, reverse=True)
        self.things, lean = useful or usable, candidates.settings.relevance
        squares = [merit(each) ** 2 for each in self.things]
        extra = lean * len(squares) / (sum(squares) or 1)
        self._odds = list(accumulate(1 + extra * each for each in squares))
        columns = {each for value in self.things for each in _choices(value) if isinstance(each, str)}
        self.width = len(columns) * (1 if useful else 1e-6)

    def draw(self, rng: Random) -> Any:
        return any_of(self._on(self._any_value(rng)), rng)

    def nudge(self, leaf: Any, rng: Random) -> Any:
        return any_of(self._on(self._values.nudge(leaf.value, rng)) or [leaf], rng)

    def listed(self, detail: Detail) -> list[Any]:
        return [leaf for value in self.things for leaf in self._on(value)]

    def events(self, rare: int) -> Events:
        if isinstance(self.template, Contains) or getattr(self.template, "operator", None) == ("=",):
            return (pair for value in self.things for pair in enumerate(self._on(value)))
        return super().events(rare)

    def _any_value(self, rng: Random) -> Value:
        """Some draws are fair, and the others favour what tells the classes apart on its own."""
        return self.things[bisect_right(self._odds, rng.random() * self._odds[-1])]

    def _admits(self, leaf: Any) -> bool:
        """In a threshold that the search tunes, `<` serves for `<=`, and `>=` for `>`."""
        if type(leaf) is not type(self.template) or not self._values.admits(leaf.value):
            return False
        if self.spelt:
            return leaf in self._on(leaf.value)
        return not isinstance(leaf, Compare) or leaf.operator[0] in [x[0] for x in self.template.operator]

    def _leaves_on(self, value: Value) -> list[Any]:
        candidates, words = self._candidates, constants_of(self.template)
        column = value.result(candidates.column)
        match self.template:
            case IsMissing(Field()) if not self._is_named and not candidates.has_missing(column.name):
                return []
            case IsMissing():
                return [IsMissing(value)]
            case Contains():
                return [Contains(value, text) for text in words[0].literals or candidates.words(column.name)]
            case Between():
                return [Between(value, *ends) for ends in product(words[0].numbers, words[1].numbers)]
            case In() if self.spelt:
                listed = tuple(word.literals[0] for word in words)
                return [In(value, listed)] if set(listed) & set(column.codes) else []
            case In():
                return [In(value, tuple(sorted(each))) for each in self._sets(column.name)]
        constants: Any
        if column.kind == "number":  # whose categories are its special values
            constants = words[0].numbers if self.spelt else candidates.specials(column.name)
        elif self.spelt:
            constants = filter(words[0].spells, column.codes)
        else:
            constants = candidates.categories(column.name)
        return [Compare(value, sign, each) for each in constants for sign in self.template.operator]

    def _sets(self, name: str) -> list[Sequence[str]]:
        """Every set of a few categories; of many, the most positive and the most negative ones."""
        leanings, most = self._candidates.categories(name), self._candidates.settings.set_size
        ranked, sizes = sorted(leanings, key=leanings.__getitem__), range(2, min(len(leanings) - 1, most) + 1)
        if len(ranked) > most + 1:
            return [end for size in sizes for end in (ranked[:size], ranked[-size:])]
        # With two categories, a set says no more than = does.
        return [each for size in sizes or [1] * self._is_named for each in combinations(ranked, size)]


class Thresholds(Predicates):
    """Inequalities whose threshold the search tunes."""

    def draw(self, rng: Random) -> Any:
        value, sign = self._any_value(rng), any_of(self.template.operator, rng)
        cuts = self._candidates.cuts(value)
        return Compare(value, sign, cuts.of(sign)[any_of(cuts.draws, rng)])

    def nudge(self, leaf: Any, rng: Random) -> Any:
        """A near threshold; or one of the same rank on a value that differs in one slot."""
        value, sign = self._values.nudge(leaf.value, rng), leaf.operator
        cuts, others = self._candidates.cuts(leaf.value).of(sign), self._candidates.cuts(value).of(sign)
        place = _place(cuts, leaf.constant) * len(others) // len(cuts)
        return Compare(value, sign, _neighbour(cuts, place, rng) if value is leaf.value else others[place])

    def listed(self, detail: Detail, values: Sequence[Value] | None = None) -> list[Any]:
        return [
            Compare(value, sign, cut)
            for value in (self.things if values is None else values)
            for sign in self.template.operator
            for cut in spread(self._candidates.cuts(value).of(sign), detail.cuts)
        ]

    def events(self, rare: int) -> Events:
        """The medians of the best values come first, and any that is computed comes late."""
        best = self.things[: 2 * rare]
        for place, value in enumerate(best):
            rarity = rare if isinstance(value, Field) else rare**3
            for stage, cut in enumerate(self._candidates.landmarks(value)):
                rank = rarity * (stage * len(best) + place + (rarity > rare))
                yield from ((rank, Compare(value, sign, cut)) for sign in self.template.operator)


class Intervals(Predicates):
    """Ranges whose ends the search tunes."""

    def draw(self, rng: Random) -> Any:
        places = range(len(self._candidates.cuts(value := self._any_value(rng)).below))
        return self._between(value, any_of(places, rng), any_of(places, rng))

    def nudge(self, leaf: Any, rng: Random) -> Any:
        cuts = self._candidates.cuts(leaf.value)
        ends = [_place(cuts.below, leaf.low), _place(cuts.at_most, leaf.high)]
        moved = ends.pop(rng.random() < 0.5)
        return self._between(leaf.value, _neighbour(range(len(cuts.below)), moved, rng), ends[0])

    def _between(self, value: Value, one: int, other: int) -> Between:
        cuts = self._candidates.cuts(value)
        low, high = sorted((one, other)) if one != other else (max(one - 1, 0), max(one, 1))
        top = cuts.at_most[min(high, len(cuts.at_most) - 1)]
        return Between(value, min(cuts.below[low], top), top)
