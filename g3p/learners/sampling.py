"""Random rules of a grammar, to show its author what it allows."""

from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from g3p.data.bags import Bags
from g3p.grammar.primitives import Language
from g3p.grammar.productions import Grammar
from g3p.grammar.stand_in import StandInValues, spelt_out
from g3p.learners.problem import Problem, go_on
from g3p.learners.spaces import space_for
from g3p.rules.tree import Condition, Rule
from g3p.search.editing import map_leaves
from g3p.search.growth import Grower
from g3p.search.settings import MAX_DEPTH, MAX_SIZE
from g3p.search.thresholds import bounds_of, round_thresholds

_MOST_SPARE = 4  # comparisons beyond the fewest, so that a sample is quick to read


def sample_rules(grammar: Grammar, data: tuple[Bags, Any] | None, count: int, seed: int) -> list[Rule]:
    if data is None:
        grammar = spelt_out(grammar)
        language = Language(grammar, StandInValues(grammar), lambda node: 0)
        conditions = _conditions(language, count, seed)
        return [
            Rule(map_leaves(each, lambda leaf: leaf if leaf in language.fixed else _whole(leaf)), "yes", "no")
            for each in conditions
        ]
    bags, y = data
    classes = np.unique(y).tolist()
    positive = classes[0] if bags.positive is None else bags.positive
    others = [label for label in classes if label != positive]
    pair = others[0] if len(others) == 1 else f"non-{positive}", positive
    problem = Problem(bags, y == positive, None, pair, seed, go_on)
    space = space_for(grammar, problem, _MOST_SPARE)
    conditions = _conditions(space.language, count, seed)
    return [problem.rule(each) for each in round_thresholds(space.values, conditions, space.language.fixed)]


def _conditions(language: Language, count: int, seed: int) -> list[Condition]:
    language.check_fits(MAX_DEPTH, MAX_SIZE)
    grower = Grower(language, Random(seed), MAX_DEPTH, language.sizes[language.pset.ret] + _MOST_SPARE)
    return [tree.condition() for tree in grower.ramped_half_and_half(count)]


def _whole(leaf: Any) -> Any:
    return replace(
        leaf, **{bound.field: float(round(getattr(leaf, bound.field))) for bound in bounds_of(leaf)}
    )
