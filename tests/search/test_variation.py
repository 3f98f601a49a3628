import random
from collections import Counter

import pytest
from deap import gp

from g3p.grammar.primitives import Tree
from g3p.search.evolution import Evolution
from g3p.search.variation import binary_tournament, breed, make_toolbox
from tests.generated import space_of


def well_typed(tree, start):
    wanted = [start]
    for node in tree:
        if not wanted or node.ret is not wanted.pop():
            return False
        wanted += reversed(node.args) if node.arity else []
    return not wanted


@pytest.mark.parametrize("grammar", ["mi", "conjunctive", "dnf", "rich"])
def test_offspring_stay_within_the_grammar_and_leave_their_parents_alone(grammar):
    space, rng = space_of(grammar), random.Random(0)
    toolbox = make_toolbox(space.language, rng, 8, 100)
    parents = toolbox.population(200)
    before = [tree.condition() for tree in parents]
    offspring = [child.grown() for child in breed(toolbox, rng, parents, 0.95, 0.5)]
    assert all(tree.codes == Tree.of(tree).codes for tree in offspring)
    assert all(
        isinstance(tree, gp.PrimitiveTree) and well_typed(tree, space.language.pset.ret) for tree in offspring
    )
    assert all(space.language.derive(tree.condition()) for tree in offspring)
    assert [tree.condition() for tree in parents] == before
    assert len({tree.condition() for tree in offspring} - set(before)) > 100


@pytest.mark.parametrize("grammar", ["mi", "dnf", "rich"])
def test_no_survivor_is_too_deep_or_too_large(grammar):
    evolution = Evolution(space_of(grammar, population=200, max_depth=6, max_size=4), "0")
    for _ in range(10):
        evolution.step()
    survivors = evolution.archive.plus(evolution.hall_of_fame)
    assert max(tree.height for tree in survivors.trees) <= 6
    assert max(tree.condition().size for tree in survivors.trees) == 4


def test_the_first_population_is_ramped_over_every_depth():
    population = make_toolbox(space_of("mi").language, random.Random(0), 15, 100).population(280)
    assert Counter(tree.height for tree in population[::2]) == dict.fromkeys(range(2, 16), 10)


def test_a_tournament_has_the_odds_of_the_better_of_two():
    wins = Counter(binary_tournament(random.Random(0), ["first", "second", "third"], 18_000))
    assert [round(wins[place] / 2000) for place in ("first", "second", "third")] == [5, 3, 1]


def test_the_hall_of_fame_covers_everything_that_was_scored(monkeypatch):
    evolution, seen = Evolution(space_of("mi", population=100, archive=3), "0"), []
    score = evolution.score
    monkeypatch.setattr(evolution, "score", lambda trees: seen.append(score(trees)) or seen[-1])
    for _ in range(12):
        evolution.step()
    hall = evolution.hall_of_fame.points[:, :3]
    assert all((hall >= point[:3]).all(axis=1).any() for scored in seen for point in scored.points)
    assert evolution.hypervolume == sorted(evolution.hypervolume)
