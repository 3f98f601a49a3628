"""Random rules of a grammar, to show its author what it allows."""

from random import Random
from typing import Any

import numpy as np

from g3p.data.bags import Bags
from g3p.grammar.productions import Grammar
from g3p.grammar.stand_in import CONCEPT, made_up_bags, spelt_out
from g3p.grammar.thresholds import round_thresholds
from g3p.learners.problem import Problem, go_on
from g3p.learners.spaces import space_for
from g3p.rules.conditions import Condition, Rule
from g3p.search.growth import Grower
from g3p.search.settings import MAX_DEPTH, MAX_SIZE
from g3p.search.space import Space

_MOST_SPARE = 4  # comparisons beyond the fewest, so that a sample is quick to read


def sample_rules(grammar: Grammar, data: tuple[Bags, Any] | None, count: int, seed: int) -> list[Rule]:
    if data is None:
        grammar = spelt_out(grammar)
        bags = made_up_bags(grammar)
        space = Space(grammar, bags, np.arange(len(bags)) % 2 == 0, concepts=lambda: [[CONCEPT]])
        return [Rule(each, "yes", "no") for each in _conditions(space, count, seed)]
    bags, y = data
    classes = np.unique(y).tolist()
    positive = classes[0] if bags.positive is None else bags.positive
    others = [label for label in classes if label != positive]
    pair = others[0] if len(others) == 1 else f"non-{positive}", positive
    problem = Problem(bags, y == positive, None, pair, seed, go_on)
    return list(map(problem.rule, _conditions(space_for(grammar, problem, _MOST_SPARE), count, seed)))


def _conditions(space: Space, count: int, seed: int) -> list[Condition]:
    language = space.language
    language.check_fits(MAX_DEPTH, MAX_SIZE)
    grower = Grower(language, Random(seed), MAX_DEPTH, language.sizes[language.pset.ret] + _MOST_SPARE)
    conditions = [tree.condition() for tree in grower.ramped_half_and_half(count)]
    return round_thresholds(space.values, conditions, language.fixed)
