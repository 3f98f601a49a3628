"""The candidates for a card: every value that the grammar lists, and rules for what the card gets wrong."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, cast

import numpy as np

from g3p.arrays import Floats, Mask
from g3p.cards.pool import Pool
from g3p.data.bags import Bags
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import Grammar
from g3p.grammar.samplers import Detail
from g3p.models.variables import missing_without_rows
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Quantified, join
from g3p.rules.editing import map_leaves
from g3p.rules.predicates import Between, Compare, In, IsMissing, Near
from g3p.rules.rounding import shortest_between
from g3p.rules.special import guarded, guards
from g3p.rules.values import Aggregate, Call, Field, Value, table_name
from g3p.search.evolution import Evolution
from g3p.search.local_search import LocalSearch, Merit, luck
from g3p.search.scoring import BREVITY, Programs, Space
from g3p.search.starts import starting_rules
from g3p.settings import CardSettings, SearchSettings
from g3p.tasks.task import Objective


def one_idea(grammar: Grammar) -> Grammar:
    """The grammar without its open-ended chains of OR. On a card, each alternative is a variable."""
    kept = (each for each in grammar.productions if not (each.kind == "or" and each.symbol in each.arguments))
    return replace(grammar, productions=tuple(kept))


def search_settings(settings: CardSettings, bags: Bags) -> SearchSettings:
    """The tables share the budget of values."""
    search, shares = settings.search, math.sqrt(len(bags.tables))
    values, ornate = (round(each / shares) for each in (search.values, search.ornate_values))
    return replace(search, values=values, ornate_values=ornate)


def candidate_values(bags: Bags, guide: Mask, grammar: Grammar, observe: Any) -> list[Value]:
    """The values that a card of these training cases could have, before any search."""
    settings = search_settings(CardSettings(), bags)
    with closing(Space(one_idea(grammar), bags, guide, settings, observe=observe)) as space:
        return banded_values(space)


def banded_values(space: Space) -> list[Value]:
    return list(dict.fromkeys(value for maker in banded_leaves(space) for value in maker.sampler.things))


def banded_leaves(space: Space) -> list[Any]:
    """The grammar's leaves that compare a value of the case with any constant, and can be a whole rule."""
    whole: list[Any] = [option for _, option in space.language.choices(space.language.pset.ret)]
    return [
        maker
        for maker in space.language.makers
        if maker in whole
        and isinstance(getattr(maker.sampler, "template", None), Compare | Between | In)
        and not maker.sampler.spelt
    ]


class Generator:
    """Fills a pool with the grammar's values, and adds each rule that is found in its plainest form."""

    def __init__(self, space: Space, pool: Pool) -> None:
        self.space, self.pool, self._specials = space, pool, pool.specials
        pool.luck = luck(space.candidates.n_conditions)
        for value in banded_values(space):
            self._add_value(value)

    def add_concepts(self, concepts: Sequence[Near], fold: int = 0) -> None:
        """Those that the grammar allows, for one fold or for the whole run."""
        candidates = self.space.candidates
        for near in (each for each in concepts if not candidates.differs_by_case(each)):
            some = Quantified("some", near, table=table_name(candidates.table_of(near)))
            if self.space.language.derive(rule := near if candidates.tabular else some):
                self.pool.add(guarded(rule, self._specials), fold=fold)

    def absence(self, candidate: int) -> int:
        """The place of a rule that says that a value is missing, if the grammar has one."""
        value, candidates = self.pool.candidates[candidate].subject, self.space.candidates
        rule: Condition = IsMissing(value)
        if rows := missing_without_rows(value):
            table = table_name(candidates.table_of(rows))
            rule = Quantified("some", rows.where, window=rows.window, table=table)
        return self.add(rule) if self.space.language.derive(rule) else candidate

    def add(self, condition: Condition) -> int:
        """A rule that only cuts a value, or counts rows, stands for that value. NO stands for SOME."""
        if isinstance(condition, Quantified) and condition.kind == "no":
            some = replace(condition, kind="some")
            condition = some if self.space.language.derive(some) else condition
        if condition.parts and any(map(self._tests_for_missing, condition.leaves())):
            return -1
        if value := self._value_of(condition):
            return self._add_value(value)
        safe, scorer = guarded(condition, self._specials), self.space.scorer
        known = safe is not condition or safe in self.pool
        return self.pool.add(safe, None if known else scorer.verdicts(scorer.compile([safe]))[0])

    def _tests_for_missing(self, leaf: Any) -> bool:
        """A missing value fails `!=`, so a rule with one may mean only that the value is there."""
        if not (isinstance(leaf, Compare) and leaf.operator == "!=" and isinstance(leaf.value, Field)):
            return False
        return self.space.candidates.has_missing(leaf.value.name) and not self.space.language.spells(leaf)

    def _value_of(self, condition: Any) -> Any:
        language = self.space.language
        if isinstance(condition, Compare | Between | In):
            return None if language.spells(condition) else condition.value
        if isinstance(condition, And) and all(isinstance(x, Compare | Between) for x in condition.parts):
            values = set(map(self._value_of, condition.parts))
            return None if len(values) > 1 else values.pop()
        if not isinstance(condition, Quantified) or condition.within:
            return None
        kind, inner, window, table = condition.kind, condition.condition, condition.window, condition.table
        if condition.amount is not None:
            if language.spells(condition.amount) or (inner and inner.is_sequence):
                return None
            where = inner and map_leaves(inner, self._rounded)
            return Aggregate("share" if kind == "percent" else "count", None, where, window, table)
        if isinstance(inner, Compare) and inner.thresholds:
            function = "max" if (inner.operator[0] == ">") != (kind == "every") else "min"
            extreme = Aggregate(function, inner.value, None, window)
            return extreme if language.derive(Compare(extreme, ">", inner.constant)) else None
        return None

    def _add_value(self, value: Any) -> int:
        """A sum that follows the number of its rows is a count in disguise."""
        candidates, safe = self.space.candidates, guarded(value, self._specials)
        if isinstance(value, Call) and guards(value, self._specials):
            return -1
        if safe is value and value.aggregated and value not in self.pool:
            self.pool.prepare(value, candidates.evaluate(value))
        if isinstance(safe, Aggregate) and safe.function in ("sum", "distinct"):
            count = replace(safe, function="count", value=None, table=table_name(candidates.table_of(safe)))
            if self.pool.mimics(safe, count):
                return -1
        return self.pool.add(safe)

    def _rounded(self, leaf: Any) -> Condition:
        """A filter's threshold, as the roundest number between the cuts on either side of it."""
        if not (isinstance(leaf, Compare) and leaf.thresholds) or self.space.language.spells(leaf):
            return leaf
        cuts = self.space.candidates.cuts(leaf.value)
        place, constant = int(np.searchsorted(cuts.at_most, leaf.constant)), cast(float, leaf.constant)
        if cuts.whole or not 0 < place < len(cuts.at_most) - 1:
            return leaf
        reach = min(constant - cuts.at_most[place - 1], cuts.at_most[place + 1] - constant)
        return replace(leaf, constant=float(shortest_between(constant - 2 * reach, constant + 2 * reach)))


class RuleFinder:
    """Finds what enumeration cannot reach: filters, conjunctions, sequences, sets of categories and words."""

    def __init__(self, generator: Generator, seed: int) -> None:
        self.generator, self._space, self._seed = generator, generator.space, seed
        self.pool, self.settings = generator.pool, generator.pool.settings
        space = generator.space
        banded = () if space.candidates.tabular else banded_leaves(space)
        self._search = LocalSearch(space, unlisted=banded)
        self._main_effects: list[Condition] = []
        self._searches, self._paid = 0, False  # whether an evolved rule has been on the card
        self._settled: set[int] = set()
        self.evolved: set[int] = set()  # the places of what only evolution found
        listed = space.language.simplest(Detail(12, 4, 4), self.settings.simplest, without=banded)
        self._trees = listed + starting_rules(space)
        self._programs = Programs.of_trees(self._trees)

    def search(self, objective: Objective, scores: Floats, ridge: float) -> None:
        """Add rules for what these scores get wrong: the best of the simplest, and evolved ones."""
        gain = partial(self._gains, np.column_stack(objective.derivatives(scores)), ridge)
        gains = gain(self._programs) * (1 - 2 * self.settings.ornament_share * self._programs.embellishments)
        leads = [self._trees[number] for number in np.argsort(-gains, kind="stable")[: self.settings.leads]]
        found = [lead.condition() for lead in leads]
        for each in [*found, *filter(self._space.language.derive, self._category_sets(found, gain))]:
            self.generator.add(each)
        self._searches += 1
        if self._space.candidates.tabular and self._searches == 1:
            # Columns that interact mostly tell something alone too, but no longer once they are on the card.
            distinct = dict[Any, Condition]()
            for each in found:
                distinct.setdefault((each.columns, getattr(each, "operator", None)), each)
            self._main_effects = list(distinct.values())[: self.settings.main_effects]
        known = len(self.pool)
        for each in dict.fromkeys(self._evolved_rules(leads, gain)):
            if self._interacts(each, gain) and self._space.language.derive(each):
                self.generator.add(each)
        self.evolved |= set(range(known, len(self.pool)))

    def _gains(self, derivatives: Floats, ridge: float, programs: Programs) -> Floats:
        """What a Newton step on each side of each rule would save, unless a constraint forbids it."""
        inside, total = self._space.scorer.sums(programs, derivatives), derivatives.sum(axis=0)
        sides = inside.T, (total - inside).T, total
        savings = [pull**2 / (curvature.clip(0) + ridge) / 2 for pull, curvature in sides]
        rising = inside[:, 0] * total[1] > total[0] * inside[:, 1]
        return (savings[0] + savings[1] - savings[2]) * ~np.where(rising, programs.opposes, programs.agrees)

    def _evolved_rules(self, leads: list[Tree], gain: Merit) -> Iterator[Condition]:
        """The best of each size, and what local search makes of the most promising."""

        def points(programs: Programs) -> Floats:
            gains = gain(programs).clip(0)
            return np.column_stack([gains, np.ones(len(gains)), -programs.complexities, -programs.ornaments])

        if self._paid:
            self._space.settings = replace(self._space.settings, patience=self.settings.persistence)
        evolution = Evolution(self._space, f"{self._seed}/{self._searches}", leads, points)
        while not evolution.finished and self._space.settings.generations:
            evolution.step()
        hall = evolution.hall_of_fame
        merits = hall.points[:, 0] + luck(len(self.pool) + len(self._trees)) * hall.points[:, BREVITY]
        yield from (evolved := [hall.trees[place].condition() for place in np.argsort(-merits)])
        count = self.settings.row_starts if self._searches == 1 else 1
        rows = list(dict.fromkeys(self._some_rows(leads)))[:count]
        plain = islice(filter(_is_plain, evolved), 1)
        for start in [*plain, *rows, *self._main_effects]:
            if start.size > 1:  # on the search's few cuts, several thresholds look worse than they are
                yield self._tuned(start, gain, 0)
            while longer := self._search.extended(start, gain):
                yield (start := self._tuned(longer, gain, 0))
            if isinstance(start, Quantified) and isinstance(start.condition, And):  # how many may say more
                counted = replace(start, kind="count", amount=2, within=None)
                yield self._tuned(counted, gain, 0) if self._space.language.derive(counted) else start

    def _some_rows(self, leads: list[Tree]) -> Iterator[Condition]:
        """An aggregate of loosely chosen rows may stand in for one row that meets several conditions."""
        for lead in filter(_is_plain, map(Tree.condition, leads)):
            clause = getattr(lead, "value", lead)
            if rows := getattr(clause, "where", None) or getattr(clause, "condition", None):
                table = table_name(self._space.candidates.table_of(clause))
                yield Quantified("some", rows, window=clause.window, table=table)

    def _category_sets(self, leads: list[Condition], gain: Merit) -> Iterator[Condition]:
        """The best leads that look for one category, each with the further categories that add the most."""
        space, settings = self._space, self.settings

        def ranked(rule: Any, sets: list[tuple[str, ...]]) -> list[Any]:
            trials = [replace(rule, condition=In(rule.condition.value, each)) for each in sets]
            return [trials[place] for place in np.argsort(-gain(space.scorer.compile(trials)), kind="stable")]

        singles: list[Any] = [each for each in leads if _seeks_category(each)]
        for rule in singles[: settings.set_starts]:
            names = space.candidates.categories(rule.condition.value.name)
            listed, others = {rule.condition.constant}, list(names)
            while len(listed) < min(space.settings.set_size, len(names) - 1):
                trials = ranked(rule, [tuple(sorted({*listed, x})) for x in others if x not in listed])
                listed = set(trials[0].condition.categories)
                others = sorted({x for each in trials[: settings.leads] for x in each.condition.categories})
                yield trials[0]

    def _interacts(self, rule: Condition, gain: Merit) -> bool:
        """Parts that say no more together than apart are better as variables. A list of NOs is one idea."""
        if not isinstance(rule, And) or all(getattr(each, "kind", "") == "no" for each in rule.parts):
            return True
        groups: dict[Any, list[Condition]] = {}  # the two ends of a range are one part
        for part in rule.parts:
            groups.setdefault(getattr(part, "value", part), []).append(part)
        whole, *parts = gain(self._space.scorer.compile([rule, *(join(And, x) for x in groups.values())]))
        return bool(whole > self.settings.synergy * sum(parts))

    def settle(self, candidate: int, gains: Floats, price: float) -> int:
        """The place of what a rule becomes once it is simplified and its numbers are rounded.

        `gains` has what each case gains where the rule holds. Each detail must save the price of a cut.
        """
        condition, both = self.pool.candidates[candidate].subject, np.column_stack([gains, gains])
        if candidate in self._settled:
            return candidate

        def merit(programs: Programs) -> Floats:
            return self._space.scorer.sums(programs, both)[:, 0]

        simplest = self._search.simplified(condition, merit, price)
        rounded = self._tuned(simplest, merit, 2 * self.settings.digit * price)
        self._settled.add(place := self.generator.add(map_leaves(rounded, self._inclusive)))
        if candidate in self.evolved:
            self.evolved.add(place)
            self._paid = True
        return place

    def _tuned(self, condition: Condition, merit: Merit, slack: float) -> Condition:
        """Thresholds hem each other in, so several take several passes."""
        several = sum(len(leaf.thresholds) for leaf in condition.leaves()) > 1
        for _ in range(self._space.settings.refinements if several else 1):
            before, condition = condition, self._search.tuned(condition, merit, slack)
            if condition == before:
                break
        return condition

    def _inclusive(self, leaf: Any) -> Condition:
        """`>= 2` for `> 1`, where the values are whole."""
        if getattr(leaf, "operator", None) != ">" or self._space.language.spells(leaf):
            return leaf
        least = float(math.floor(leaf.constant) + 1)  # a huge float has no next
        whole = self._space.candidates.cuts(leaf.value).whole and least > leaf.constant
        return Compare(leaf.value, ">=", least) if whole else leaf


def _seeks_category(rule: Condition) -> bool:
    match rule:
        case Quantified(kind="some", condition=Compare(Field(), "=", str())):
            return True
    return False


def _is_plain(condition: Condition) -> bool:
    return not any(isinstance(node, Near | Call) for node in condition.descendants())
