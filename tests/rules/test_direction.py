"""The way in which a condition moves as a column's values rise, which monotonic constraints rely on."""

from collections import Counter

import numpy as np
import pytest

from g3p.data.bags import Bags
from g3p.records import replace
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.parsing import parse_rule
from g3p.rules.values import Aggregate, Field
from tests.cases import cases
from tests.rules.awkward import Awkward
from tests.rules.dated import conditions_and_cases


def raised(bags, name, rng):
    values = bags._store.values
    higher = values[name] + rng.choice([0, 0.25, 1, 100], len(values[name]))
    return Bags(replace(bags._store, values={**values, name: higher}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 1 AND y < 2", "up"),
        ("y > 1 OR x IS MISSING", "none"),
        ("NO row HAS x > 1", "down"),
        ("EVERY row HAS x <= 1", "down"),
        ("(NO row HAS x < 1) OR MEAN OF x > 3", "up"),
        ("(SOME row HAS x > 1) AND SUM OF x < 9", "mixed"),
        ("x BETWEEN 1 AND 2", "mixed"),
        ("x = 1.0", "mixed"),
        ("y - MAX OF x > 1", "down"),
        ("MIN OF (y + x) - MEAN OF (1 - x) > 1", "up"),
        ("x / y > 1", "mixed"),
        ("SHARE OF rows (WHERE x < 1) < 5%", "up"),
        ("SUM OF y (WHERE x > 1) > 1", "mixed"),
        ("STD OF x > 1", "mixed"),
        ("NEAR (x = 1 ± 2)", "mixed"),
    ],
)
def test_which_way_a_condition_moves(text, expected):
    assert parse_rule(text).condition.direction("x") == expected


def awkward_trials():
    for awkward in map(Awkward, range(150)):
        yield awkward.rule().condition, awkward.bags(), [*awkward.numeric, awkward.summed]


def dated_trials():
    for conditions, bags in conditions_and_cases(60):
        yield from ((condition, bags, ["spend", "age"]) for condition in conditions)


@pytest.mark.parametrize("trials", [awkward_trials, dated_trials])
def test_raising_values_moves_a_condition_only_in_its_direction(trials):
    rng, moved = np.random.default_rng(0), Counter()
    for condition, bags, names in trials():
        before = condition.holds(bags)
        for name in names:
            change, direction = (
                condition.holds(raised(bags, name, rng)).astype(int) - before,
                condition.direction(name),
            )
            assert set(change) <= {"up": {0, 1}, "down": {0, -1}, "none": {0}, "mixed": {-1, 0, 1}}[direction]
            moved[direction] += change.any()
    assert min(moved["up"], moved["down"]) > 5


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_moves_as_its_record_says(name):
    record, grid = FUNCTIONS[name], np.array([-1e15, -7, -0.5, 0.25, 1, 3, 4e12, 9e13, 1e15])
    arguments = np.meshgrid(*[grid] * len(record.takes), indexing="ij")
    found = record.compute(*[2e15] * record.from_as_of, *arguments)
    for axis, direction in enumerate(record.monotonic):
        steps = np.diff(found, axis=axis)
        assert direction == ("up" if (steps >= 0).all() else "down" if (steps <= 0).all() else "mixed")


@pytest.mark.parametrize(
    "name", [name for name, each in AGGREGATORS.items() if each.takes in ("number", "any")]
)
def test_an_aggregate_moves_as_its_record_says(name):
    bags, rng, aggregate = cases(), np.random.default_rng(0), Aggregate(name, Field("spend"))
    steps = np.array(
        [aggregate.evaluate(raised(bags, "spend", rng)) for _ in range(20)]
    ) - aggregate.evaluate(bags)
    assert aggregate.direction("spend") == ("mixed" if (steps < 0).any() else "up")
