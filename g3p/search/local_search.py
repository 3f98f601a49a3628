"""Improving one rule by small moves within the grammar: dropping a part, moving a number, or adding a part.

Each move is judged by a *merit*, which is given the rule as it stands and then the alternatives to it.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from functools import cache, cached_property, partial
from itertools import combinations, compress, groupby, islice, product
from typing import Any, Literal

import numpy as np

from g3p.grammar.candidates import Candidates
from g3p.grammar.primitives import Operator, Tree
from g3p.grammar.productions import SETTINGS, Setting
from g3p.grammar.samplers import Detail, Thresholds, events, spread
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    Followed,
    In,
    Near,
    Or,
    Predicate,
    Quantified,
    explicit,
    join,
    thresholds_of,
)
from g3p.rules.editing import Path, denied, part_at, with_part, without_part
from g3p.rules.rounding import Floats, shortest_between
from g3p.rules.values import Aggregate, Field, table_name
from g3p.rules.windows import BY_ROWS
from g3p.search import instructions as op
from g3p.search.scoring import SENSITIVITY, SPECIFICITY, Programs, Space
from g3p.settings import SearchSettings

Merit = Callable[[Programs], Floats]
_Trial = tuple[list[int], Callable[[], Condition]]  # a program, and what makes its condition


def luck(choices: int) -> float:
    """The nats that the best of so many useless choices may gain by chance. Only more than this counts."""
    return math.log(max(choices, 1))


class LocalSearch:
    def __init__(self, space: Space, written: Container[Any] = (), unlisted: Container[Any] = ()) -> None:
        """The numbers of the grammar, and of the leaves, amounts and lengths in `written`, never move.

        No leaf of the makers in `unlisted` is tried as one more clause.
        """
        self._unlisted = unlisted
        self._space, self._index, self._derive = space, space.index, space.language.derive
        self._is_fixed = lambda part: part in space.language.fixed or part in written
        self._conditions = cache(self._row_trials)

    @property
    def _settings(self) -> SearchSettings:
        return self._space.settings

    def simplified(self, condition: Condition, merit: Merit, slack: float = 0) -> Condition:
        """The condition without the operands and other details that each add at most `slack` to the merit."""
        while simpler := self._best(condition, list(self._simplifications(condition)), merit, -slack):
            condition = simpler
        return condition

    def tuned(self, condition: Condition, merit: Merit, slack: float = 0) -> Condition:
        """One pass over its numbers. A threshold may give up `slack` of the merit to be rounder."""
        for path in self._index.program(condition)[1]:
            if not self._is_fixed(part := part_at(condition, path)):
                for field in thresholds_of(part):
                    condition = self._with_best_threshold(condition, path, field, merit, slack)
            for name in reversed(SETTINGS) if isinstance(part, Quantified | Followed) else ():
                condition = self._with_best_setting(condition, path, name, merit)
        return condition

    def extended(self, condition: Condition, merit: Merit, scale: float = 1) -> Condition | None:
        """The rule with the best further comparison, if that gains more than luck would, at `scale` a nat.

        Evolution seldom stumbles on the one that rids a nearly right rule of its last errors.
        """
        if condition.size >= self._settings.max_size:
            return None
        trials = list(self._additions(condition))
        return self._best(condition, trials, merit, scale * luck(len(trials)) + 1e-9)

    def starting_rules(self) -> list[Tree]:
        """Rules for the first population, of kinds that evolution would seldom stumble on.

        They are the best computed value of each alternative, and the best pairs and bursts of common events.
        Where only order or timing tells the classes apart, no part of the right rule scores above chance.
        """
        groups = [each for table in self._space.candidates.tables for each in self._sequence_groups(table)]
        sequences = islice(self._best_of_each(groups), self._settings.shortlist)
        found = [
            *self._best_of_each(list(self._value_groups())),
            *(self.tuned(each, self._lead) for each in sequences),
        ]
        return list(filter(None, map(self._derive, found)))

    def first_generation(self) -> list[Tree]:
        """The starting rules, and the best pairs of them. Alone, half of a rule may not survive."""
        trees = self.starting_rules()
        if not (trees and self._space.language.grammar.joins_clauses):
            return trees
        ranked = np.argsort(-self._lead(Programs.of_trees(trees)), kind="stable")[: self._settings.paired]
        pairs = product(combinations((trees[place].condition() for place in ranked), 2), (And, Or))
        groups = [[self._trial(join(connective, pair))] for pair, connective in pairs]
        best = islice(self._best_of_each(groups), self._settings.shortlist)
        return [*trees, *filter(None, map(self._derive, best))]

    def _lead(self, programs: Programs) -> Floats:
        """How far each is above chance."""
        return self._space.scorer.points(programs)[:, [SENSITIVITY, SPECIFICITY]].sum(axis=1) - 1

    def _best_of_each(self, groups: Sequence[Sequence[_Trial]]) -> Iterator[Condition]:
        """Best first, and as it is or denied, whichever speaks for the positive class."""
        trials = [(number, *each) for number, group in enumerate(groups) for each in group]
        leads, seen = self._lead(Programs.of_codes([codes for _, codes, _ in trials])), set[int]()
        for place in np.argsort(-np.abs(leads), kind="stable").tolist():
            number, _, make = trials[place]
            if number not in seen and (found := make() if leads[place] > 0 else denied(make())):
                seen.add(number)
                yield from [found] if self._derive(found) else ()

    def _trial(self, condition: Condition) -> _Trial:
        return self._index.codes(condition), lambda: condition

    def _value_groups(self) -> Iterator[list[_Trial]]:
        """For each alternative that computes a value, thresholds on the values that are most relevant."""
        candidates, count = self._space.candidates, self._settings.leads
        for maker in self._space.language.makers:
            if isinstance(sampler := maker.sampler, Thresholds) and not isinstance(
                sampler.values.things[0], Field
            ):
                leaves = sampler.on(
                    sorted(sampler.values.things, key=candidates.relevance, reverse=True)[:count], Detail()
                )
                rules = (
                    leaves if candidates.tabular else [explicit(each, candidates.features) for each in leaves]
                )
                yield list(map(self._trial, rules))

    def _best(
        self, condition: Condition, trials: list[_Trial], merit: Merit, least: float
    ) -> Condition | None:
        """The trial of the most merit that gains at least so much and is allowed; of equals, the plainest."""
        programs = Programs.of_codes([self._index.codes(condition), *(codes for codes, _ in trials)])
        gains = (merits := merit(programs))[1:] - merits[0]
        order = np.lexsort([programs.embellishments[1:], programs.sizes[1:], -gains])
        for place in order[gains[order] >= least][: self._settings.shortlist]:
            tree = self._derive(found := trials[place][1]())
            if tree and Programs.of_trees([tree]).heights[0] <= self._settings.max_depth:
                return found
        return None

    def _simplifications(self, whole: Condition) -> Iterator[_Trial]:
        codes, places = self._index.program(whole)
        for path, place in places.items():
            parent = part_at(whole, path[:-1])
            if path and isinstance(parent, And | Or):  # a constant with no effect stands for its absence
                idle = op.leaf(op.EVERYTHING if isinstance(parent, And) else op.NOTHING)
                yield [*codes[: place.start], idle, *codes[place.stop :]], partial(without_part, whole, path)
            part = part_at(whole, path)
            for plainer in (*self._plainer(part), *_bare_counts(part, self._space.candidates)):
                yield self._trial(with_part(whole, path, plainer))

    def _plainer(self, part: Any) -> Iterator[Condition]:
        """The part less an end of a range, a category, a denial, a filter, an event or a count."""
        candidates = self._space.candidates
        if isinstance(part, Between):
            cuts = candidates.cuts(part.value)
            above = dict(zip(cuts.below, cuts.at_most, strict=True)).get(part.low)
            yield Compare(part.value, ">=", part.low) if above is None else Compare(part.value, ">", above)
            yield Compare(part.value, "<=", part.high)
        if isinstance(part, In) and part.categories[1:]:
            for fewer in combinations(part.categories, len(part.categories) - 1):
                yield In(part.value, fewer) if fewer[1:] else Compare(part.value, "=", fewer[0])
        if isinstance(part, Compare) and part.operator == "!=" and isinstance(part.constant, str):
            others = candidates.categories(part.value.result(candidates.column).name)
            yield from (
                Compare(part.value, "=", each)
                for each in others
                if len(others) <= candidates.settings.set_size
            )
        if isinstance(part, Predicate) and isinstance(part.value, Aggregate):
            filters = (name for name in ("window", "where") if getattr(part.value, name))
            yield from (replace(part, value=replace(part.value, **{name: None})) for name in filters)  # type: ignore[misc]
        yield from (
            replace(part, **{name: None}) for name in ("window", "within") if getattr(part, name, None)
        )
        if isinstance(part, Followed):
            yield from part.parts
            yield from () if part.then.is_sequence else [join(And, part.parts)]
        if isinstance(part, Quantified) and part.amount is not None and part.within is None:
            yield replace(part, kind="no" if part.forbids else "some", amount=None)

    def _with_best_threshold(
        self, condition: Condition, path: Path, field: str, merit: Merit, slack: float
    ) -> Condition:
        """Zoom in on both ends of the best stretch of thresholds, and take the roundest number in it."""
        leaf, (codes, places) = part_at(condition, path), self._index.program(condition)
        cuts, now, at = self._space.candidates.cuts(leaf.value), getattr(leaf, field), places[path].start

        def merits(thresholds: list[float]) -> Floats:
            tried = [codes[at], *self._index.trials(codes, at, leaf, field, thresholds)]
            found = merit(Programs.of_codes([[*codes[:at], each, *codes[at + 1 :]] for each in tried]))
            return found[1:] - found[0]

        low = leaf.low if field == "high" else cuts.extent[0]
        high = leaf.high if field == "low" else cuts.extent[1]
        tried, gains = [low, *spread(cuts.at_most, op.TRIAL_CUTS - 2), high], {now: 0.0}
        for _ in range(1 + self._settings.zooms):
            rounded = np.round(tried).tolist() if cuts.whole else tried
            if fresh := sorted({each for each in rounded if low <= each <= high} - set(gains)):
                gains |= zip(fresh, merits(fresh).tolist(), strict=True)
            grid, first, last = _best_stretch(gains, now, slack)
            edges = (grid[max(first - 1, 0)], grid[first]), (grid[last], grid[min(last + 1, len(grid) - 1)])
            tried = [
                each for edge in edges for each in np.linspace(*edge, op.TRIAL_CUTS // 2 + 1)[1:-1].tolist()
            ]
        reach = grid[last] / 2 - grid[first] / 2  # which makes the whole stretch the middle half
        best = float(shortest_between(grid[first] - reach, grid[last] + reach))
        best = float(math.floor(best)) if cuts.whole else best
        # The stretch was sampled, so a rounder number may lie just beyond it, and the merit may dip in it.
        near = [each for each in _cut_short(best) if slack and low <= each <= high] + [best]
        good = compress(near, merits(near) >= max(gains.values()) - slack)
        return next((with_part(condition, path, replace(leaf, **{field: each})) for each in good), condition)

    def _with_best_setting(self, condition: Condition, path: Path, name: Setting, merit: Merit) -> Condition:
        """Of amounts or lengths that tie, the middle one is taken, which leaves a margin on both sides."""
        node, candidates = part_at(condition, path), self._space.candidates
        if (now := getattr(node, name, None)) is None or self._is_fixed(now):
            return condition
        within = (part_at(condition, path[:end]) for end in range(len(path)))
        table = candidates.table_of(next((each for each in within if isinstance(each, Quantified)), node))
        if name == "amount":
            amounts = candidates.amounts(node.kind, table)
            start = max(int(np.searchsorted(amounts, now)) - self._settings.shortlist // 2, 0)
            others: Sequence[Any] = amounts[start : start + self._settings.shortlist]
        else:
            others = candidates.spans(BY_ROWS if now.unit == BY_ROWS else name, table)
        trials = [with_part(condition, path, replace(node, **{name: other})) for other in others]
        own, *merits = merit(self._space.scorer.compile([condition, *trials]))
        best = [trial for trial, each in zip(trials, merits, strict=True) if each == max(own, *merits)]
        return best[(len(best) - 1) // 2] if best else condition

    def _additions(self, whole: Condition) -> Iterator[_Trial]:
        """One more alternative; or one more demand of the rule, of an alternative, or of a clause's rows."""
        codes, places = self._index.program(whole)
        alternatives = [(place,) for place in range(len(whole.parts))] if isinstance(whole, Or) else []
        moves: list[tuple[Path, Literal["and", "or"]]] = [(path, "and") for path in [(), *alternatives]]
        if any(each.verb == "or" for each in self._space.language.operators):
            moves.insert(0, ((), "or"))
        if not (self._space.candidates.tabular or whole.aggregated):
            moves = []
        inner = [
            path
            for path in places
            if path
            and isinstance(part_at(whole, path[:-1]), Quantified)
            and not part_at(whole, path).is_sequence
        ]

        def table_at(path: Path) -> str:
            return self._space.candidates.table_of(part_at(whole, path[:-1]))

        for (path, how), (added, make) in [
            *product(moves, self._clauses),
            *(((each, "and"), trial) for each in inner for trial in self._conditions(table_at(each))),
        ]:
            at = places[path].start
            yield (
                [*codes[:at], op.operation(how, 2), *added, *codes[at:]],
                partial(_joined, whole, path, how, make),
            )

    @cached_property
    def _clauses(self) -> list[_Trial]:
        trees = self._space.language.simplest(Detail(4, 2, 3), self._settings.additions, self._unlisted)
        return [(np.frombuffer(tree.codes, np.int64).tolist(), tree.condition) for tree in trees]

    def _row_trials(self, table: str) -> list[_Trial]:
        samplers = self._space.language.samplers("row", table)
        listed = (leaf for sampler in samplers for leaf in sampler.listed(Detail(4)))
        leaves = [leaf for leaf in dict.fromkeys(listed) if leaf and not isinstance(leaf, Near)]
        chosen = spread(leaves, self._settings.additions // 2)
        return [([self._index.encode(leaf, "row", table)], partial(join, And, [leaf])) for leaf in chosen]

    def _sequence_groups(self, table: str) -> Iterator[list[_Trial]]:
        """For each pair of events its delays, and for each event its bursts, where the grammar has them."""
        language, named = self._space.language, table_name(table)
        count = round(
            self._settings.events / math.sqrt(len(self._space.candidates.tables))
        )  # as many pairs in all
        operators = [each for each in language.operators if each.table == table]
        ordering = [each for each in operators if each.verb == "followed"]
        bursting = [each for each in operators if each.verb != "followed" and "within" in each.settings]
        if not (count and (ordering or bursting)):
            return
        common = [each for each in events(language.samplers("row", table), count, self._settings) if each]
        # A threshold holds of many rows, so it is slow to try, and it seldom marks an event.
        spare = [each for each in common if thresholds_of(each)][count // 3 :]
        common = [each for each in common if each not in spare]

        def listed(operator: Operator, setting: Setting, detail: Detail) -> list[Any]:
            if setting not in operator.settings:
                return [None]
            return language.pset.terminals[operator.args[operator.settings.index(setting)]][0].sampler.listed(
                detail
            )

        delays = dict.fromkeys(
            delay for each in ordering for delay in listed(each, "within", Detail(spans=3))
        )
        bursts = dict.fromkeys(
            (amount + (each.verb == "most"), None, delay)
            for each in bursting
            for amount in listed(each, "amount", Detail(amounts=8))
            for delay in listed(each, "within", Detail(spans=6))
        )
        # Pairs are many, and their programs differ only in the last two instructions.
        codes = {each: self._index.encode(each, "row", table) for each in common}
        heads = {
            delay: self._trial(_in_order(each, each, delay, named))[0][:-2]
            for each in common[:1]
            for delay in delays
        }
        for one, other in product(common, repeat=2):
            yield [
                ([*head, codes[one], codes[other]], partial(_in_order, one, other, delay, named))
                for delay, head in heads.items()
            ]
        for pair in combinations(common, 2):  # on one row, or a sequence would be taken for that
            yield [self._trial(Quantified("some", And(pair), table=named))]
        for event in [None, *common]:
            yield [self._trial(Quantified("count", event, *burst, named)) for burst in bursts]


def _bare_counts(part: Any, candidates: Candidates) -> Iterator[Condition]:
    """What a clause comes to if it only counts rows in disguise, as AT LEAST 5 rows HAVE x <= 99 may."""
    if isinstance(part, Quantified) and part.parts and part.kind in ("count", "most"):
        yield replace(part, condition=None)
        if not (part.window or part.within):
            yield Compare(
                Aggregate("count", table=part.table),
                "<=" if part.forbids else ">",
                (part.amount or 0) - (not part.forbids),
            )
    clause = part.value if isinstance(part, Predicate) else part if part.parts else None
    if window := getattr(clause, "window", None):
        where = clause.where if isinstance(clause, Aggregate) else None
        table = table_name(candidates.table_of(clause))
        yield from (Quantified(kind, where, window=window, table=table) for kind in ("some", "no"))


def _best_stretch(gains: dict[float, float], now: float, slack: float) -> tuple[list[float], int, int]:
    """The thresholds tried, rising, and the ends of the run of good ones around the best nearest `now`."""
    grid, most = sorted(gains), max(gains.values())
    peak = min(
        (place for place, each in enumerate(grid) if gains[each] == most), key=lambda at: abs(grid[at] - now)
    )
    runs = (list(run) for _, run in groupby(range(len(grid)), lambda at: gains[grid[at]] >= most - slack))
    run = next(run for run in runs if peak in run)
    return grid, run[0], run[-1]


def _cut_short(number: float) -> list[float]:
    """The number rounded down and up at one digit fewer."""
    written = Decimal(repr(number)).normalize()
    unit = Decimal(1).scaleb(int(written.as_tuple().exponent) + 1)
    ways = (ROUND_DOWN, ROUND_UP) if len(written.as_tuple().digits) > 1 else ()
    return [float(written.quantize(unit, way)) for way in ways]


def _in_order(first: Condition, then: Condition, within: Any, table: str | None) -> Quantified:
    return Quantified("some", Followed(first, then, within), table=table)


def _joined(whole: Condition, path: Path, how: str, make: Callable[[], Condition]) -> Condition:
    return with_part(whole, path, join(And if how == "and" else Or, [part_at(whole, path), make()]))
