from collections import Counter

import numpy as np
import pandas as pd
import pytest
from g3p.rules.logic import caught_alone, negation

from g3p.data.bags import Bags
from g3p.data.reading import read
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.editing import plainly
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, rule_lines
from tests.rules.awkward import Awkward

FRAME = pd.DataFrame(
    {
        "bag": [1, 1, 2, 2, 3, 4],
        "x": [0.4, 1.5, 2.5, 7.0, 3.0, 9.0],
        "n": [0, 1, 1, 2, 0, 1],
        "gappy": [1, None, 2, 3, 4, 5],
        "c": list("ababba"),
        "label": [0, 0, 1, 1, 0, 1],
    }
)


@pytest.fixture(scope="module")
def bags():
    return read(FRAME)[0]


def condition(text, bags):
    return bind_rule(parse_rule(text), bags.columns).condition


def raised(bags, name, rng):
    cells = bags._store.values
    higher = cells[name] + rng.choice([0, 0.25, 1, 100], len(cells[name]))
    return Bags(replace(bags._store, values={**cells, name: higher}))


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
        ("NEAR (x = 1 ± 2)", "mixed"),
    ],
)
def test_which_way_a_condition_moves(text, expected):
    assert parse_rule(text).condition.trend("x") == expected


def test_raising_cells_moves_a_condition_only_as_its_trend_says():
    rng, moved = np.random.default_rng(0), Counter()
    for seed in range(300):
        awkward = Awkward(seed)
        rule, bags = awkward.rule().condition, awkward.bags()
        for name in [*awkward.numeric, awkward.summed]:
            change = rule.holds(raised(bags, name, rng)).astype(int) - rule.holds(bags)
            allowed = {"up": {0, 1}, "down": {0, -1}, "none": {0}, "mixed": {-1, 0, 1}}[rule.trend(name)]
            assert set(change) <= allowed
            moved[rule.trend(name)] += change.any()
    assert min(moved["up"], moved["down"]) > 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SOME row HAS gappy > 1", "NO row HAS gappy > 1"),
        ("x > 1 AND c = a", "NO row HAS x > 1 AND c = a"),
        ("EVERY row HAS x > 1 AND c = a", "SOME row HAS x <= 1 OR c != a"),
        ("(NO row HAS x > 1) AND MEAN OF x <= 2", "(SOME row HAS x > 1) OR MEAN OF x > 2"),
        ("EVERY row HAS gappy > 1", None),
        ("EVERY row HAS x BETWEEN 1 AND 2", None),
        ("AT LEAST 50% OF rows HAVE x > 1", None),
    ],
)
def test_a_negation_is_plain_or_there_is_none(bags, text, expected):
    found = negation(condition(text, bags), bags)
    assert (found and condition_text(found)) == expected


def test_negations_are_exact():
    found = 0
    for seed in range(300):
        awkward = Awkward(seed, tabular=seed % 5 == 0)
        rule, bags = awkward.rule().condition, awkward.bags(seed % 9 + 1)
        if opposite := negation(rule, bags):
            assert (opposite.holds(bags) != rule.holds(bags)).all()
            assert opposite.size == rule.size
            assert not any(node.fault() for node in opposite.walk())
            found += 1
    assert found > 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NEAR (x = 2.2 ± 0.9)", "x BETWEEN 1.3 AND 3.1"),
        ("NEAR (c = a (else +1.5), x = 2 ± 1)", "c = a AND x BETWEEN 1 AND 3"),
        ("SOME row HAS x > 1 AND NEAR (n = 1 ± 0.4, c = b)", "SOME row HAS x > 1 AND n = 1.0 AND c = b"),
        ("NEAR (c = a, x = 2 ± 1, n = 1 ± 3)", "c = a AND NEAR (x = 2 ± 1, n = 1 ± 3)"),
        ("n BETWEEN 1 AND 1", "n = 1.0"),
        ("NEAR (c = a (else +0.5), x = 2 ± 1)", None),
        ("NEAR (x = 3 ± 0.5, n = 1 ± 3)", None),
        ("NEAR (x = 0.3 ± 0.1)", None),  # in floats, the cell 0.4 is just outside it
    ],
)
def test_a_near_that_is_really_an_and(bags, text, expected):
    assert condition_text(plainly(condition(text, bags), bags)) == (expected or text)


def test_alternatives_are_laid_out_with_what_each_alone_catches(bags):
    rule = parse_rule("IF SOME row HAS n < 2 AND (x > 8 OR x < 1 OR (c = a AND x > 2)) THEN 1")
    counts = caught_alone(rule.condition, bags)
    lines = rule_lines(rule, notes=[f"{count} alone" for count in counts])
    assert lines == [
        "IF SOME row HAS",
        "  n < 2",
        "  AND (x > 8               # 0 alone",
        "    OR x < 1               # 1 alone",
        "    OR (c = a AND x > 2))  # 1 alone",
        "THEN 1",
    ]


def test_any_layout_parses_back():
    for seed in range(60):
        rule = Awkward(seed).rule(("no", "yes"))
        assert parse_rule("\n".join(rule_lines(rule, seed, ["a note"] * (seed % 4)))) == rule


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("<= 0", "NO row IN THE LAST 3"),
        ("< 1", "NO row IN THE LAST 3"),
        ("> 0", "SOME row IN THE LAST 3"),
        (">= 1", "SOME row IN THE LAST 3"),
        ("<= 1", None),
        (">= 0", None),
    ],
)
def test_a_count_of_none_is_said_with_no(test, expected):
    timed = read(FRAME, bag="bag", time="x", as_of=8)[0]
    counted = condition(text := f"COUNT OF rows (IN THE LAST 3) {test}", timed)
    plain = plainly(counted, timed)
    assert condition_text(plain) == (expected or text)
    assert plain.holds(timed).tolist() == counted.holds(timed).tolist()
