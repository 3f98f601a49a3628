"""Generating the candidates for a card: every value that the grammar lists, and rules said plainly."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import Any, cast

import numpy as np

from g3p.arrays import Mask
from g3p.cards.pool import Pool
from g3p.data.bags import Bags
from g3p.grammar.productions import Grammar
from g3p.models.variables import missing_without_rows
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    In,
    IsMissing,
    Near,
    Quantified,
    thresholds_of,
)
from g3p.rules.editing import map_leaves
from g3p.rules.rounding import shortest_between
from g3p.rules.special import guarded, guards
from g3p.rules.values import Aggregate, Call, Field, Value, table_name
from g3p.search.local_search import luck
from g3p.search.scoring import Space
from g3p.settings import CardSettings, SearchSettings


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
        if isinstance(inner, Compare) and thresholds_of(inner):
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
        if not (isinstance(leaf, Compare) and thresholds_of(leaf)) or self.space.language.spells(leaf):
            return leaf
        cuts = self.space.candidates.cuts(leaf.value)
        place, constant = int(np.searchsorted(cuts.at_most, leaf.constant)), cast(float, leaf.constant)
        if cuts.whole or not 0 < place < len(cuts.at_most) - 1:
            return leaf
        reach = min(constant - cuts.at_most[place - 1], cuts.at_most[place + 1] - constant)
        return replace(leaf, constant=float(shortest_between(constant - 2 * reach, constant + 2 * reach)))
